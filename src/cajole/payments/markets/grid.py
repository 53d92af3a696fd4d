"""What the solvers for payoff tables prove of a market on a grid."""

import math
from dataclasses import dataclass, replace

from cajole.auditing.claims import PAYMENTS_PAPER, Claim, Exhibit
from cajole.auditing.units import Units
from cajole.errors import InputError
from cajole.payments.finite.certificates import Certificate
from cajole.payments.finite.certify import certify
from cajole.payments.finite.statements import bounds_exhibit, verdict_claim
from cajole.payments.finite.verdict import Stability, stability
from cajole.simulation.scenario import Scenario

MOST_PROFILES = 4096
"""Up to this size, the linear programs take a few seconds at most."""


@dataclass(frozen=True, eq=False)
class GridProof:
    """The verdict on the grid's payoff table, against all no-regret learners.

    Attributes:
        theory: The verdict, with each player's bounds.
        certificate: Its proof.
        covers_learners: Whether the scenario's learners are known to be no-regret.
    """

    theory: Stability
    certificate: Certificate
    covers_learners: bool

    def claim(self, units: Units) -> Claim:
        claim = verdict_claim(self.theory, units, exactly=self.certificate.exact)
        text = f"{claim.text} That is about this grid, and says nothing of actions between its points."
        if not self.covers_learners:
            text += " Your learners are not known to be no-regret, so it does not cover them."
        return replace(claim, text=text, paper=claim.paper if self.covers_learners else PAYMENTS_PAPER)

    def exhibit(self) -> Exhibit:
        return bounds_exhibit(self.theory, PAYMENTS_PAPER)


def proof_on_grid(scenario: Scenario) -> GridProof:
    """The verdict on the scenario's grid.

    Raises:
        InputError: If it has no payoff table, or one that is too large. The message is a clause that says which.
        SolverError: If a program fails.
    """
    game = scenario.played
    if not game.finite:
        raise InputError("not every player has a grid")
    if not game.deterministic:
        raise InputError("a game with a state or with random values has no one payoff table")
    if (profiles := math.prod(game.shape)) > MOST_PROFILES:
        raise InputError(f"the grid has {profiles:,} outcomes, and an audit proves nothing past {MOST_PROFILES:,}")
    theory = stability(scenario)
    return GridProof(theory, certify(theory), scenario.no_regret)
