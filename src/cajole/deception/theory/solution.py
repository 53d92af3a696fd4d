"""The result of solving a continuous game."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.auditing.claims import Claim
from cajole.deception.attacks.strongest import GainCurve, gain_curve
from cajole.deception.theory.bounds import Bounds, Constants
from cajole.deception.theory.claims import (
    accuracy_claims,
    equilibrium_claims,
    leak_claims,
    monotonicity_claims,
    omission_claims,
)
from cajole.deception.theory.error_law import ErrorLaw
from cajole.deception.theory.rest_point import Rest
from cajole.deception.theory.sensitivity import Sensitivity
from cajole.equilibria.continuous.nash import ContinuousEquilibria, Equilibrium
from cajole.equilibria.grid import GridEquilibria
from cajole.results import Result
from cajole.simulation.scenario import Scenario

if TYPE_CHECKING:
    from cajole.deception.menus.solution import ReplySolution


@dataclass(frozen=True, eq=False)
class LeakTheory:
    """One leak, judged alone. A range is None where it was not worked out.

    Attributes:
        sensitivity: What a small gain does.
        feasible: Gains are feasible below this size.
        sufficient: They meet condition (13) below this size.
        monotone: The range of gains that keep the true modulus positive.
        guaranteed: The same with the costs suitably weighted, which does not depend on their units.
        profitable: The range of gains that help the deceiver.
    """

    sensitivity: Sensitivity
    feasible: float
    sufficient: float
    monotone: tuple[float, float] | None
    guaranteed: tuple[float, float] | None
    profitable: tuple[float, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class DeceptionSolution(Result):
    """What theory says of a continuous game. What it cannot say is None, and `omitted` gives the reason.

    Attributes:
        scenario: As it was given.
        theory: As it was solved: on convex sets, net of any payments, and with its radii and starts stated.
        traced: Whether derivatives are exact. Otherwise they are finite differences.
        equilibria: All the Nash equilibria that were found, or the reason why none was.
        nash: The one that the learners reach from their start.
        others: The rest under "nash", and any further deceptive equilibria under "deceptive".
        jumps: Whether the formulas show that a cost may jump.
        accuracy: The distance that numbers of rounds are quoted for.
        gains: The gain at which each leak is taken.
        deceptive: The deceptive equilibrium.
        shrunken: That on the shrunken sets.
        rests: Where the iterates converge: the scenario's own rest point first, and that of honest play last.
        benefits: By player, how much better off she is at the deceptive equilibrium than at Nash.
        constants: The paper's constants.
        bounds: The paper's bounds.
        sharp_bounds: The same on the true modulus.
        error_law: How the iterates scatter about the rest point.
        leaks: What each leak does alone.
        omitted: What was left out, and why.
        on_grid: If all players have a grid that is not too large, its own pure equilibria.
        replies: If there are leaks between players on a grid, where their reply tables lead.
    """

    scenario: Scenario
    theory: Scenario
    traced: bool
    equilibria: ContinuousEquilibria
    nash: Equilibrium | None
    others: Mapping[str, Sequence[Equilibrium]]
    jumps: bool
    accuracy: float
    gains: Sequence[Any] = ()
    deceptive: Equilibrium | None = None
    shrunken: Equilibrium | None = None
    rests: Rest | None = None
    benefits: np.ndarray | None = None
    constants: Constants | None = None
    bounds: Bounds | None = None
    sharp_bounds: Bounds | None = None
    error_law: ErrorLaw | None = None
    leaks: Sequence[LeakTheory] = ()
    omitted: Sequence[str] = ()
    on_grid: GridEquilibria | None = None
    replies: "ReplySolution | None" = None

    kind = "deception_solution"

    @property
    def guarantee(self) -> str:
        """Is "global" if the learners' field is monotone, "local" if only its equilibrium is stable, else "none"."""
        point = self.deceptive if self.theory.leaks else self.nash
        if not (point and self.constants and point.stability == "stable"):
            return "none"
        return "global" if self.constants.deceived.holds else "local"

    @property
    def claims(self) -> list[Claim]:
        """All that it asserts, each marked as proved, estimated or unknown."""
        topics = equilibrium_claims, leak_claims, accuracy_claims, monotonicity_claims, omission_claims
        return [claim for topic in topics for claim in topic(self)]

    @cached_property
    def curve(self) -> GainCurve | None:
        """The equilibria against the strength of the first leak, if it was judged. Solved when first asked for."""
        if not (self.leaks and self.traced):
            return None
        return gain_curve(self.theory, self.theory.leaks[0].deceiver, self.theory.leaks[0].victim)

    def summary(self) -> dict[str, Any]:
        law, constants = self.error_law, self.constants
        points = {"nash": self.nash, "deceptive": self.deceptive, "shrunken": self.shrunken}
        if not self.gains and (constants or not self.theory.leaks):
            del points["deceptive"]
        return {
            **{name: point and self._described(point) for name, point in points.items()},
            "reason": self.equilibria.reason,
            "continuum": self.nash and self._continuum(self.nash),
            "other_equilibria": {name: list(map(self._described, found)) for name, found in self.others.items()},
            "all_equilibria_found": self.equilibria.complete or None,
            "rest_point": self._rest(0),
            "honest_rest_point": self._rest(-1),
            "radii": self.theory.named_radii,
            "guarantee": self.guarantee,
            "leaks": [self._leak(number, constants) for number in range(len(self.gains))] if constants else [],
            "constants": constants and self._constants(constants),
            "bounds": self._bounds(self.bounds),
            "sharp_bounds": self._bounds(self.sharp_bounds),
            "error_law": law and {"mean_square_times_rounds": law.mean_square(1), "decay": law.decay},
            "derivatives": "exact" if self.traced else "finite differences",
            "claims": [{"basis": claim.basis, "text": claim.text} for claim in self.claims],
            "omitted": list(self.omitted),
            **(self._grid(self.on_grid) if self.on_grid else {}),
            **(self.replies.summary() if self.replies else {}),
        }

    def _grid(self, found: GridEquilibria) -> dict[str, Any]:
        outcomes = list(map(self._outcome, found.actions, found.objectives))
        return {"shape": self.scenario.played.shape, "pure_nash": found.moves, "grid_nash": outcomes}

    def _by_player(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.theory.game.names, values, strict=True))

    def _outcome(self, actions: np.ndarray, objectives: np.ndarray) -> dict[str, Any]:
        coordinates = self.theory.game.coordinates
        return {"actions": dict(zip(coordinates, actions, strict=True)), "objectives": self._by_player(objectives)}

    def _described(self, point: Equilibrium) -> dict[str, Any]:
        game = self.theory.game
        return {
            **self._outcome(point.actions, point.objectives),
            "quantities": dict(zip(game.quantities, point.quantities, strict=True)),
            "residual": point.residual,
            "stability": point.stability,
            "on_boundary": [game.coordinates[index] for index in np.flatnonzero(point.on_boundary)],
            "continuum": self._continuum(point),
        }

    def _continuum(self, point: Equilibrium) -> dict[str, Any] | None:
        """The lowest and the highest value of each coordinate that varies."""
        if point.extent is None:
            return None
        pairs = zip(self.theory.game.coordinates, point.extent, strict=True)
        return {name: ends for name, ends in pairs if ends[0] != ends[1]}

    def _rest(self, row: int) -> dict[str, Any] | None:
        if not (rests := self.rests) or not rests.converged[row]:
            return None
        return {
            **self._outcome(rests.actions[row], rests.objectives[row]),
            "realised_objectives": self._by_player(rests.realised[row]),
            "realised_quantities": dict(zip(self.theory.game.quantities, rests.quantities[row], strict=True)),
            "residual": rests.residuals[row],
        }

    def _leak(self, number: int, constants: Constants) -> dict[str, Any]:
        leak = self.theory.leaks[number]
        described = {
            "deceiver": leak.deceiver,
            "victim": leak.victim,
            "gain": self.gains[number],
            "lipschitz": constants.cross[self.theory.ends(leak)],
            "matrix_bound": constants.matrix_bounds[number],
            "noise_bound": constants.noise_bounds[number],
        }
        if number < len(self.leaks):
            theory = self.leaks[number]
            slopes = theory.sensitivity
            described |= {
                "immune": slopes.immune,
                "immune_to_matrices": slopes.immune_to_matrices,
                "sensitivity": {**self._outcome(slopes.actions, slopes.objectives), "one_sided": slopes.one_sided},
                "feasible_gain": theory.feasible,
                "sufficient_gain": theory.sufficient,
                "monotone_gains": theory.monotone,
                "guaranteed_gains": theory.guaranteed,
                "profitable_gains": theory.profitable,
            }
        return described

    def _constants(self, constants: Constants) -> dict[str, Any]:
        return {
            "exact": constants.exact,
            "modulus": constants.honest.modulus,
            "margin": constants.margin,
            "true_modulus": constants.deceived.modulus,
            "monotone": constants.honest.holds,
            "monotone_when_deceived": constants.deceived.holds,
            "lipschitz": self._by_player(constants.own),
            "feasibility_radii": self._by_player(constants.reaches),
            "diameter": constants.diameter,
        }

    def _bounds(self, bounds: Bounds | None) -> dict[str, Any] | None:
        if bounds is None:
            return None
        return {**asdict(bounds), "biases": self._by_player(bounds.biases), "vacuous": bounds.vacuous}
