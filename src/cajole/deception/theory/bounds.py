"""The paper's constants and bounds: condition (13), Theorem 1, Corollary 1, and inequalities (18), (28) and (29).

They are stated for two players with one radius. The forms here hold for any number, and reduce to the paper's.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from cajole.checks import as_positive
from cajole.deception.theory.constants import has_corners, largest_cost, lipschitz_constant, own_lipschitz_constants
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.deception.theory.injection import as_market, injection_of, unknown_coupling
from cajole.deception.theory.rest_point import with_resting_gains
from cajole.deception.theory.sensitivity import smooth_nash
from cajole.equilibria.continuous.monotone import Monotonicity, monotonicity
from cajole.errors import InputError, SolverError
from cajole.leaks.leak import operator_norm
from cajole.learners.schedules import Schedule
from cajole.simulation.radii import shared_radius
from cajole.simulation.scenario import Scenario

BEST_Q = 2.0
"""The q in the step q / (gamma_c k) that makes Theorem 1's constant least."""


@dataclass(frozen=True, eq=False)
class Constants:
    """A scenario's constants, in the game's own units. They are `exact`, or else the worst that a search found.

    Attributes:
        honest: How monotone the honest field is.
        deceived: How monotone the field is under the leaks.
        spill: The most that the leaks can take from the honest modulus.
        own: By player, the Lipschitz constant of her own gradient (L_ii).
        cross: By (mover, victim), that of the victim's gradient in the mover's action (L_vd).
        matrix_bounds: By leak, the greatest norm of its matrix (Lambda bar).
        noise_bounds: By leak, the greatest length of its noise (w bar).
        reaches: By player, the feasibility radius.
        largest_share: The most that a reach takes of the room in its set (d_c).
        largest_cost: The greatest size of a cost.
        diameter: The greatest distance between two profiles.
    """

    honest: Monotonicity
    deceived: Monotonicity
    spill: float
    own: np.ndarray
    cross: dict[tuple[int, int], float]
    matrix_bounds: np.ndarray
    noise_bounds: np.ndarray
    reaches: np.ndarray
    largest_share: float
    largest_cost: float
    diameter: float

    @property
    def exact(self) -> bool:
        return self.honest.exact

    @property
    def margin(self) -> float:
        """The honest modulus less the spill (gamma_c). Condition (13) asks that it be positive."""
        return self.honest.modulus - self.spill

    @property
    def lipschitz(self) -> float:
        """The Lipschitz constant of the deceptive field (L_c)."""
        return self.spill + float(np.linalg.norm(self.own))

    def refuted(self, *, honest: bool, deceived: bool) -> "Constants":
        """The constants, once a second equilibrium of either field has refuted what a search took for monotone."""
        same = self.deceived is self.honest
        return replace(
            self,
            honest=replace(self.honest, holds=False) if honest else self.honest,
            deceived=replace(self.deceived, holds=False) if deceived or (honest and same) else self.deceived,
        )


@dataclass(frozen=True, eq=False)
class Bounds:
    """What the paper guarantees.

    Theorem 1 bounds the mean squared error of the paper's learner, with the step q / (modulus k), by
    M / (radius^2 k) + R radius^2.

    Attributes:
        modulus: That of the deceptive field, on which the bounds rest.
        shift: A bound on the distance from Nash to the deceptive equilibrium (18).
        shift_from_end: The same, from the push at the deceptive equilibrium.
        shrinkage: A bound on the distance from there to the equilibrium on the shrunken sets (28).
        biases: By player, a bound on her smoothing bias (29).
        radius: The largest radius. The others keep their ratios to it.
        q: Theorem 1's constant of that name, as are `C`, `M` and `R`.
        diameter: The greatest distance between two profiles.
    """

    modulus: float
    shift: float
    shift_from_end: float
    shrinkage: float
    biases: np.ndarray
    radius: float
    q: float
    C: float
    M: float
    R: float
    diameter: float

    @property
    def alpha(self) -> float:
        return float(self.biases @ self.biases) / self.radius**2

    @property
    def floor(self) -> float:
        """The bound on the mean squared error in the limit."""
        return self.R * self.radius**2

    @property
    def vacuous(self) -> bool:
        """Whether even the limit says less than that both points lie in the sets."""
        return bool(self.floor >= self.diameter**2)

    def mean_square(self, rounds: float) -> float:
        """Theorem 1's bound (17)."""
        return self.M / (self.radius**2 * as_positive(rounds, "rounds")) + self.floor

    def budget(self, mean_square: float) -> tuple[float, float]:
        """The radius and the rounds that Corollary 1 asks for."""
        error = as_positive(mean_square, "mean_square")
        return math.sqrt(error / (2 * self.R)) if self.R else self.radius, 4 * self.M * self.R / error**2


def game_constants(scenario: Scenario) -> Constants:
    """The constants of a scenario's game and leaks.

    Args:
        scenario: A continuous game with its leaks.

    Returns:
        The moduli of monotonicity, the Lipschitz constants, and the margin of the paper's condition (13).

    Raises:
        InputError: If a learner or a defence does not say how much of a leak survives it.
    """
    scenario = with_resting_gains(as_market(scenario))
    injection, couplings = injection_of(scenario), scenario.couplings()
    if couplings is None:
        raise InputError(f"theory does not cover these leaks: {unknown_coupling(scenario)}. Simulate them instead.")
    model, deceiving = injection.model, injection.at(injection.pack()).couplings
    cross = {(mover, victim): lipschitz_constant(model, victim, mover) for mover, victim in couplings}
    by_victim: dict[int, float] = defaultdict(float)
    for (mover, victim), matrix in couplings.items():
        by_victim[victim] += operator_norm(matrix) * cross[mover, victim]
    honest, reaches, region = monotonicity(model), scenario.reaches_at(scenario.gains), model.region
    matrix_bounds = np.array([leak.matrix_bound(scenario.shape(leak)) for leak in scenario.leaks])
    return Constants(
        honest=honest,
        deceived=honest if deceiving is None else monotonicity(model, deceiving),
        spill=math.hypot(*by_victim.values()),
        own=own_lipschitz_constants(model),
        cross=cross,
        matrix_bounds=matrix_bounds,
        noise_bounds=np.array([leak.bound(scenario.shape(leak)) for leak in scenario.leaks]) - matrix_bounds,
        reaches=np.array([reach.max() for reach in reaches]),
        largest_share=float((np.concatenate(reaches) / np.where(region.free, region.room[0], 1.0)).max()),
        largest_cost=largest_cost(model),
        diameter=math.hypot(*(actions.diameter for actions in model.game.sets)),
    )


def outside_bounds(scenario: Scenario) -> str | None:
    """What in the scenario breaks the paper's assumption of fresh dithers that leak directly, if anything."""
    for learner in scenario.learners:
        if not learner.fresh_dithers:
            return f"the {learner.name} learner, whose tests are not known to be fresh each round"
    if not all(map(shared_radius, scenario.radii)):
        return "a player who is fixed, or whose coordinates have different radii"
    if not all(np.isfinite(actions.room).all() for actions in scenario.game.sets):
        return "a set without a bound"
    if has_corners(injection_of(scenario).model):
        return "a cost with a kink or a jump"
    deceivers = {leak.deceiver for leak in scenario.leaks}
    if any(leak.source == "played" and leak.victim in deceivers for leak in scenario.leaks):
        return "a leak that passes through a deceiver's played action"
    return None


def error_bounds(scenario: Scenario, constants: Constants | None = None, *, sharp: bool = False) -> Bounds:
    """The paper's bounds for a scenario.

    Args:
        scenario: A continuous game with its leaks.
        constants: Its `game_constants`, if they are at hand.
        sharp: Whether to rest on the true modulus in place of the paper's gamma_c.

    Returns:
        The bounds on the equilibrium's shift, on the biases of the gradients, and on the learners' error.

    Raises:
        InputError: If that modulus is not positive, or the bounds do not cover the scenario.
    """
    scenario = with_resting_gains(as_market(scenario))
    constants = constants or game_constants(scenario)
    modulus = constants.deceived.modulus if sharp else constants.margin
    if reason := outside_bounds(scenario):
        raise InputError(f"the paper's bounds do not cover {reason}. Simulate the scenario instead.")
    if modulus <= 0:
        advice = "Use a weaker leak." if sharp else "Use a weaker leak, or the true modulus (sharp=True)."
        raise InputError(f"the paper's bounds need a positive modulus, and it is {modulus:.4g}. {advice}")
    injection, deceptive = injection_of(scenario), deceptive_equilibria(scenario)
    if not deceptive.converged[0]:
        raise SolverError("the deceptive equilibrium was not found.")
    model, radii = injection.model, np.array([radius.max() for radius in scenario.radii])
    ends = np.array([smooth_nash(scenario), deceptive.actions[0]])
    pushes = np.linalg.norm(model.field(ends, injection.at(injection.pack()).couplings) - model.field(ends), axis=1)

    slopes = constants.own.copy()
    for leak, gain, bound in zip(scenario.leaks, scenario.gains, constants.matrix_bounds, strict=True):
        mover, victim = scenario.ends(leak)
        slopes[victim] += radii[mover] / radii[victim] * operator_norm(gain) * bound * constants.cross[mover, victim]
    biases, share = slopes * constants.reaches.sum(), constants.largest_share
    shrinkage = share * (1 + constants.lipschitz / modulus) * float(np.linalg.norm(ends[1] - model.region.centre))

    noise = float((np.bincount(model.owners) / radii) ** 2 @ (constants.largest_cost**2 + np.square(scenario.noises)))
    q = _scenario_q(scenario, modulus)
    factor = max(q**2 / (q - 1), (modulus * constants.diameter / share) ** 2 * math.ceil(q) / noise)
    return Bounds(
        modulus=modulus,
        shift=pushes[0] / modulus,
        shift_from_end=pushes[1] / constants.honest.modulus if constants.honest.modulus > 0 else math.inf,
        shrinkage=shrinkage,
        biases=biases,
        radius=radii.max(),
        q=q,
        C=factor,
        M=2 * factor * noise * (radii.max() / modulus) ** 2,
        R=2 * (biases @ biases / modulus**2 + shrinkage**2) / radii.max() ** 2,
        diameter=constants.diameter,
    )


def _scenario_q(scenario: Scenario, modulus: float) -> float:
    """The scenario's own q, if all its players use the paper's rule with one step that Theorem 1 covers."""
    scales: set[float] = set()
    for learner in scenario.learners:
        steps = learner.step_size
        harmonic = isinstance(steps, Schedule) and (steps.offset, steps.power) == (0, 1)
        if not (harmonic and learner.estimator == "one-point"):
            return BEST_Q
        scales.update(np.ravel(steps.scale))
    q = float(scales.pop()) * modulus
    return q if q > 1 and not scales else BEST_Q
