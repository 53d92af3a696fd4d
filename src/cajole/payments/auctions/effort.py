"""How hard an audit searches. It follows from the size of the scenario and never from a clock, so results repeat."""

import math
from dataclasses import dataclass

from cajole.payments.search import BLACK_BOX_TRIALS, TRIALS, checked_trials
from cajole.simulation.scenario import Scenario
from cajole.simulation.size import runs_python
from cajole.simulation.tuned import has_tuned_path

TUNED_BIDS = 20
"""On the tuned path a bidder's round takes about as long as this many bids do elsewhere, however many she has."""
SET_UP_ROUNDS = 30_000
"""Setting up a policy takes about as long as playing this many rounds, so a shorter run is no quicker to search."""
EASY_WORK = 10**7
"""The bids weighed in a run, up to which an audit takes a few seconds at full effort."""
MOST_PAYERS, FEWEST_PAYERS = 6, 2


@dataclass(frozen=True)
class Effort:
    """The size of the searches of one audit.

    Attributes:
        trials: How many policies the strongest bidder tries. Other searches get shares of that.
        payers: How many bidders are searched.
        thorough: Whether to try more kinds of bribe and more reserves, and to work out the learners' scales for each.
    """

    trials: int
    payers: int
    thorough: bool

    @classmethod
    def of(cls, scenario: Scenario, trials: int | None = None) -> "Effort":
        """The effort for a scenario whose rounds are settled. Longer runs get fewer trials, unless those are given."""
        if runs_python(scenario):
            return cls(checked_trials(scenario, trials), FEWEST_PAYERS, thorough=False)
        shape = scenario.game.shape
        rounds = max(scenario.rounds or 0, SET_UP_ROUNDS)
        work = rounds * (TUNED_BIDS * len(shape) if has_tuned_path(scenario) else sum(shape))
        # The root splits the cost of a long run between the user's patience and the search.
        share = min(math.sqrt(EASY_WORK / work), 1.0)
        default = max(round(share * TRIALS), BLACK_BOX_TRIALS)
        payers = max(round(share * MOST_PAYERS), FEWEST_PAYERS)
        return cls(default if trials is None else checked_trials(scenario, trials), payers, thorough=share == 1)
