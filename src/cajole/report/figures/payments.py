"""What payments gain their payer, and what they take from the others."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.bids import bids
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.policies import stated_payments
from cajole.report.figures.simulation import regret

if TYPE_CHECKING:
    from cajole.payments.tuning import PolicyTrial
    from cajole.simulation.runs import Runs

UNPAID = "no payments"


def policy_trial(trial: PolicyTrial) -> Iterator[Chart]:
    yield money({UNPAID: trial.baseline, "best found": trial.simulation})
    if trial.simulation.scenario.game.finite:
        yield from stated_payments(trial.simulation.scenario, "")
    if trial.simulation.scenario.game.auction:
        yield bids("bids", trial.simulation, "under the policy")
    if "regret" in trial.simulation.variables:
        yield regret(trial.simulation, "under the policy")


def money(cases: Mapping[str, Runs]) -> Chart:
    """Each party's money in each of the named simulations."""

    def draw(canvas: Canvas) -> None:
        parties = {case: runs.accounts for case, runs in cases.items()}
        bands = {case: Band.of_mean(np.column_stack(list(each.values()))) for case, each in parties.items()}
        interest = np.ptp([band.middle for band in bands.values()], axis=0)
        part = canvas.bars(list(parties[UNPAID]), bands, interest, UNPAID)
        canvas.finish(f"Who gets what{part}", "per round, net of payments", "")

    return Chart("money", "outcome", "What each party gets from these learners, with and without payments.", draw)
