"""The payments that a scenario itself states, as evidence in an audit."""

import numpy as np

from cajole.auditing.claims import Cell, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.auditing.trials import Trials
from cajole.simulation.runs import Runs


def stated_exhibit(trials: Trials, stated: Runs) -> Exhibit:
    """Each payoff and quantity in the runs with the `stated` payments, and its change from honest play."""
    levels = map(Estimate.of, np.hstack([stated.realised_payoffs, stated.realised_quantities]).T)
    changes = [*trials.gains(stated).items(), *trials.changes(stated).items()]
    rows: list[list[Cell]] = [[name, level, change] for level, (name, change) in zip(levels, changes, strict=True)]
    caption = "Honest play and the search for policies are about the game without them."
    return Exhibit("The scenario as written, with its own payments", ["", "as written", "change"], rows, caption)
