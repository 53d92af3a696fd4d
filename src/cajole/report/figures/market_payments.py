"""The figures of an audit of side payments in a market. They only draw what the audit holds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, Chart, thinned
from cajole.report.figures.payments import UNPAID, money
from cajole.report.figures.style import INK, short

if TYPE_CHECKING:
    from cajole.payments.markets.audit import MarketFinding
    from cajole.simulation.runs import Runs


def market_payments(finding: MarketFinding) -> Iterator[Chart]:
    if not finding.attacks:
        return
    cases = {UNPAID: finding.unpaid}
    for attack in finding.attacks:
        is_stated = attack is finding.stated_payments
        cases["as stated" if is_stated else f"{short(attack.attackers[0])} pays"] = attack.runs
    # The figures of deception stand beside these, and have the plain names.
    yield replace(money(cases), name="payments-money", topic="steering")
    caption = "Each player's gain over honest play so far. A payer is ahead once her line stays above zero."
    yield Chart("payback", "evidence", caption, partial(_payback, finding.unpaid, finding.attacks[0].runs))


def _payback(unpaid: Runs, paid: Runs, canvas: Canvas) -> None:
    marks = thinned(paid["round"])
    band = Band.of_mean((paid.running_payoffs - unpaid.running_payoffs)[:, marks])
    canvas.lines(paid["round"][marks], band, paid["player"].tolist(), np.abs(band.middle[-1]))
    canvas.ax.axhline(0, color=INK, linewidth=0.8)
    canvas.logarithmic("x")
    canvas.finish("When paying pays", "round", "gain per round so far")
