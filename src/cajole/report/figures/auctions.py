"""The figures of an auction's audit."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.report.figures.bids import bids
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.payments import UNPAID, money
from cajole.report.figures.policies import stated_payments
from cajole.report.figures.simulation import regret
from cajole.report.figures.style import COLOURS, INK

if TYPE_CHECKING:
    from cajole.payments.auctions.audit import AuctionFinding

_ATTACKED: dict[str, Any] = {"marker": "v", "markersize": 5, "markerfacecolor": "white", "linestyle": "none"}


def auction_payments(finding: AuctionFinding) -> Iterator[Chart]:
    """The money, the leading policy with the bids that it brings about, and the rules that were compared."""
    worst = next((attack.runs for attack in finding.attacks if attack.confirmed), None)
    best = (finding.worst or finding.best).simulation
    cases = {"as stated": finding.stated, "worst attack": None if worst is finding.stated else worst}
    yield money({UNPAID: finding.baseline, **{case: runs for case, runs in cases.items() if runs}})
    occasion = "under the worst policy of one payer" if finding.worst else "under the best policy found"
    yield from stated_payments(best.scenario, f", {occasion}")
    yield bids("unpaid-bids", finding.baseline, "without payments")
    if finding.paper.policy.payments:
        yield bids("bids", finding.paper.simulation, "under the paper's policy")
    if best.scenario.payments:
        yield bids("best-bids", best, occasion)
    if "regret" in best.variables:
        yield regret(best, occasion if best.scenario.payments else "")
    if len(finding.risks) > 1:
        caption = (
            f"Each line is the {finding.auction.side.money} with no payments. A triangle shows it under the worst "
            "payments found, for the rules that were attacked."
        )
        yield Chart("reserve", "defences", caption, partial(_reserves, finding))


def _reserves(finding: AuctionFinding, canvas: Canvas) -> None:
    for name, colour in zip(dict.fromkeys(risk.format for risk in finding.risks), COLOURS, strict=False):
        risks = [risk for risk in finding.risks if risk.format == name]
        reserves = np.array([risk.reserve for risk in risks])
        unpaid = Band.of_errors(*np.transpose([risk.unpaid for risk in risks]))
        canvas.line(reserves, unpaid, colour, name, marker="o", markersize=3)
        canvas.line(reserves, Band.exact(np.array([risk.paid[0] for risk in risks])), colour, **_ATTACKED)
    canvas.key("under attack", **_ATTACKED)
    canvas.name("your reserve", canvas.ax.axvline(finding.auction.limit, color=INK, linewidth=1.1, linestyle=":"))
    if finding.design.changed:
        canvas.name("to adopt", canvas.ax.axvline(finding.design.reserve, color=INK, linewidth=1.1, linestyle="--"))
    word = finding.auction.side.money
    canvas.finish(f"{word.capitalize()} against the reserve", "reserve price", f"{word} per round")
