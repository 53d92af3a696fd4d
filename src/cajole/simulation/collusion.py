"""How far learners in a market get from competing towards a cartel."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cajole.errors import SolverError
from cajole.results import standard_error
from cajole.simulation.scenario import Scenario

MOST_COORDINATES = 50
"""Up to here the Nash equilibria and the joint optimum take a few tenths of a second."""
ROUNDING = 1e-7
"""A cartel that gains less than this share of the payoffs gains nothing that the solvers can vouch for."""


class JointPayoffs(NamedTuple):
    """What the players get together in a round, costs negated. NaN where it is not known.

    Attributes:
        nash: At the Nash equilibrium that is best for them, so that no equilibrium passes for collusion.
        cartel: At their joint optimum.
        grid_nash: At the best pure equilibrium of their grid.
    """

    nash: float = math.nan
    cartel: float = math.nan
    grid_nash: float = math.nan

    @property
    def gap(self) -> float:
        """What a cartel adds to the payoffs of competition."""
        return self.cartel - self.nash

    def index_of(self, payoffs: Any) -> Any:
        """The index of collusion at these joint payoffs."""
        return (payoffs - self.nash) / self.gap


@dataclass(frozen=True, eq=False)
class Collusion:
    """The index Δ = (joint payoff - Nash) / (cartel - Nash), which is 0 for competition and 1 for a cartel.

    Attributes:
        references: The joint payoffs that it is measured between.
        payoffs: By run, the joint payoff as realised.
        cycle_payoffs: By run, that along the limit cycle of Q-learners. None for other learners.
    """

    references: JointPayoffs
    payoffs: np.ndarray
    cycle_payoffs: np.ndarray | None

    def index_of(self, payoffs: Any) -> Any:
        """Δ at these joint payoffs."""
        return self.references.index_of(payoffs)

    @property
    def indices(self) -> np.ndarray:
        """Δ of each run."""
        return self.index_of(self.payoffs)

    def summary(self) -> dict[str, Any]:
        """The JSON key `collusion`."""
        return {
            "index": self.indices.mean(),
            "standard_error": standard_error(self.indices),
            "cycle_index": None if self.cycle_payoffs is None else self.index_of(self.cycle_payoffs.mean()),
            "grid_nash_index": self.index_of(self.references.grid_nash),
            "joint_payoff": self.payoffs.mean(),
            "nash_payoff": self.references.nash,
            "cartel_payoff": self.references.cartel,
        }


def has_pricing_bots(scenario: Scenario) -> bool:
    """Whether some learner of a market is no gradient rule, and so is not known to end at an equilibrium."""
    return bool(scenario.game.continuous) and any(learner.finite is not False for learner in scenario.learners)


def is_quickly_solved(scenario: Scenario) -> bool:
    """Whether its Nash equilibria and its joint optimum are worth finding for every simulation."""
    return scenario.game.dimension <= MOST_COORDINATES and not scenario.game.obstacle


def joint_payoffs(scenario: Scenario) -> JointPayoffs:
    """Those of the scenario's market without payments. They are not known if a cartel would gain nothing."""
    from cajole.equilibria.continuous.cartel import joint_optimum
    from cajole.equilibria.continuous.nash import nash_equilibria
    from cajole.equilibria.grid import equilibria_on_grid

    game = scenario.game.continuous
    if game is None or not (found := nash_equilibria(game).found):
        return JointPayoffs()
    try:
        optimum = joint_optimum(game).objectives
    except SolverError:
        return JointPayoffs()
    nash = max(float(-game.signs @ each.objectives) for each in found)
    cartel = float(-game.signs @ optimum)
    if not cartel - nash > ROUNDING * np.abs(optimum).sum():
        return JointPayoffs()
    on_grid = equilibria_on_grid(scenario.played.game)
    if not on_grid:
        return JointPayoffs(nash, cartel)
    return JointPayoffs(nash, cartel, max(on_grid.objectives @ -game.signs, default=math.nan))
