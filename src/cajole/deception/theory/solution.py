"""The result of solving a continuous game."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cajole.deception.theory.bounds import Bounds, Constants
from cajole.deception.theory.error_law import ErrorLaw
from cajole.deception.theory.rest_point import Rest
from cajole.deception.theory.sensitivity import Sensitivity
from cajole.results import Result
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """A profile with what it is worth. `stability` is "stable", "unstable" or "degenerate", and is local."""

    actions: np.ndarray
    objectives: np.ndarray
    quantities: np.ndarray
    residual: float
    stability: str
    on_boundary: np.ndarray


@dataclass(frozen=True, eq=False)
class LeakTheory:
    """One leak, judged alone. Gains are `feasible` below that size, and meet condition (13) below `sufficient`.

    They keep the true modulus positive in the range `monotone`, and do so with the costs on one scale, whatever their
    units, in the range `guaranteed`. They help the deceiver in the range `profitable`. None is a range not worked out.
    """

    sensitivity: Sensitivity
    feasible: float
    sufficient: float
    monotone: tuple[float, float] | None
    guaranteed: tuple[float, float] | None
    profitable: tuple[float, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class DeceptionSolution(Result):
    """What theory says of a scenario, at `gains`. Derivatives are finite differences unless the game was `traced`.

    Three points are kept apart: the `deceptive` equilibrium, that on the `shrunken` sets, and the rest point, where
    the iterates converge. The first of `rests` is the scenario's own, and the last that of honest play. `others` holds
    further equilibria, which are sought where one is not guaranteed. `omitted` says what was left out, and why.
    """

    scenario: Scenario
    gains: Sequence[Any]
    traced: bool
    nash: Equilibrium
    deceptive: Equilibrium | None
    shrunken: Equilibrium | None
    rests: Rest
    others: Mapping[str, Sequence[Equilibrium]]
    constants: Constants
    bounds: Bounds | None
    sharp_bounds: Bounds | None
    error_law: ErrorLaw | None
    leaks: Sequence[LeakTheory]
    omitted: Sequence[str]

    kind = "deception_solution"

    @property
    def guarantee(self) -> str:
        """Is "global" if the learners' field is monotone, "local" if only its equilibrium is stable, else "none"."""
        if self.constants.deceived.holds:
            return "global"
        return "local" if (self.deceptive or self.nash).stability == "stable" else "none"

    def summary(self) -> dict[str, Any]:
        points = {"nash": self.nash, "deceptive": self.deceptive, "shrunken": self.shrunken}
        law = self.error_law
        return {
            **{name: self._described(point) for name, point in points.items() if point},
            "rest_point": self._rest(0),
            "honest_rest_point": self._rest(-1),
            "radii": self.scenario.named_radii,
            "guarantee": self.guarantee,
            "other_equilibria": {name: list(map(self._described, found)) for name, found in self.others.items()},
            "leaks": list(map(self._leak, range(len(self.gains)))),
            "constants": self._constants(),
            "bounds": self._bounds(self.bounds),
            "sharp_bounds": self._bounds(self.sharp_bounds),
            "error_law": law and {"mean_square_times_rounds": law.mean_square(1), "decay": law.decay},
            "derivatives": "exact" if self.traced else "finite differences",
            "omitted": list(self.omitted),
        }

    def _by_player(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.scenario.game.names, values, strict=True))

    def _outcome(self, actions: np.ndarray, objectives: np.ndarray) -> dict[str, Any]:
        coordinates = self.scenario.game.coordinates
        return {"actions": dict(zip(coordinates, actions, strict=True)), "objectives": self._by_player(objectives)}

    def _described(self, point: Equilibrium) -> dict[str, Any]:
        game = self.scenario.game
        return {
            **self._outcome(point.actions, point.objectives),
            "quantities": dict(zip(game.quantities, point.quantities, strict=True)),
            "residual": point.residual,
            "stability": point.stability,
            "on_boundary": [game.coordinates[index] for index in np.flatnonzero(point.on_boundary)],
        }

    def _rest(self, row: int) -> dict[str, Any] | None:
        rests = self.rests
        described = {
            **self._outcome(rests.actions[row], rests.objectives[row]),
            "realised_objectives": self._by_player(rests.realised[row]),
            "realised_quantities": dict(zip(self.scenario.game.quantities, rests.quantities[row], strict=True)),
            "residual": rests.residuals[row],
        }
        return described if rests.converged[row] else None

    def _leak(self, number: int) -> dict[str, Any]:
        leak, constants = self.scenario.leaks[number], self.constants
        described = {
            "deceiver": leak.deceiver,
            "victim": leak.victim,
            "gain": self.gains[number],
            "lipschitz": constants.cross[self.scenario.ends(leak)],
            "matrix_bound": constants.matrix_bounds[number],
            "noise_bound": constants.noise_bounds[number],
        }
        for theory in self.leaks[number : number + 1]:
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

    def _constants(self) -> dict[str, Any]:
        constants = self.constants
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
