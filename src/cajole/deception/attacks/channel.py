"""What theory says of one leak under any gain, once learning is over. The audit simulates instead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.deception.theory.injection import as_market, injection_of, unknown_coupling
from cajole.deception.theory.rest_point import Rest, default_samples, rest_points
from cajole.deception.theory.sensitivity import feasible_gain, smooth_nash
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import model_of
from cajole.equilibria.continuous.stability import attracts
from cajole.errors import InputError
from cajole.leaks.leak import Leak, operator_norm
from cajole.simulation.scenario import Scenario

MARGIN = 0.999
"""The share of the feasible range of gains that is searched. At its very end the deceiver has no room left to move."""
COARSE_SAMPLES, CURVE_SAMPLES, FINE_SAMPLES = 512, 4096, 16_384
"""Quadrature nodes in a search, where only the differences between gains count; in a figure; and in a result."""
WIDEST_SWING, STRONGEST_COUPLING = 4.0, 100.0
"""No gain is searched that both swings by more lengths of the game, and couples more strongly, than these."""


@dataclass(frozen=True, eq=False)
class GainOutcome:
    """What follows from one leak, if it is the only one. What a solver could not find is NaN.

    Attributes:
        leak: The leak, with its gain.
        coupling: The paper's K, by the deceiver's coordinates and the victim's.
        actions: The deceptive equilibrium, by coordinate.
        objectives: By player, at that equilibrium.
        quantities: The game's named quantities there.
        realised: By player, her objective over what is played once learners rest.
        benefit: How much better off the deceiver is at the deceptive equilibrium than at Nash.
        realised_benefit: The same as played, which counts the price of injecting.
        victim_benefit: As `benefit`, for the victim.
    """

    leak: Leak
    coupling: np.ndarray
    actions: np.ndarray
    objectives: np.ndarray
    quantities: np.ndarray
    realised: np.ndarray
    benefit: float
    realised_benefit: float
    victim_benefit: float


class Channel:
    """`leak` in `scenario`, whatever its gain and the other leaks. A `perfect` one can be rotated at will.

    Its own `scenario` has that leak alone, and a game that is net of any payments.
    """

    def __init__(self, scenario: Scenario, leak: Leak, *, perfect: bool = False) -> None:
        self.leak, self.perfect = replace(leak, gain=0.0), perfect
        self.scenario = replace(scenario.pinned(), leaks=[self.leak]).on_convex_sets()
        self.deceiver, self.victim = self.scenario.ends(leak)
        self.shape = self.scenario.shape(leak)
        self.sign = scenario.game.signs[self.deceiver]

    @classmethod
    def between(cls, scenario: Scenario, deceiver: str, victim: str) -> Self:
        """The leak that the scenario states between these players, or else a perfect one."""
        scenario = as_market(scenario)
        for leak in scenario.leaks:
            if (leak.deceiver, leak.victim) == (deceiver, victim):
                return cls(scenario, leak)
        return cls(scenario, Leak(deceiver, victim, 0.0), perfect=True)

    @property
    def model(self) -> Model:
        return model_of(self.scenario.game)

    @cached_property
    def nash(self) -> np.ndarray:
        """The equilibrium that honest learners reach."""
        return smooth_nash(self.scenario)

    @cached_property
    def feasible(self) -> float:
        """The size of the largest gain that keeps the deceiver's play inside her set. It may be infinite."""
        return MARGIN * feasible_gain(self.scenario, 0) if self.scenario.radii[self.deceiver].any() else 0.0

    @cached_property
    def limit(self) -> float:
        """The size of the largest gain that is searched, which a bound far away does not move."""
        radii = self.scenario.radii[self.deceiver]
        lengths = self.model.region.units[0, self.scenario.game.slices[self.deceiver]]
        by_swing = WIDEST_SWING * (lengths / np.where(radii > 0, radii, np.inf)).max()
        return min(self.feasible, max(by_swing, STRONGEST_COUPLING / (operator_norm(self.unit) or np.inf)))

    @cached_property
    def unit(self) -> np.ndarray:
        """The coupling K that a gain of 1 makes, defences included."""
        small = min(1.0, self.feasible) or 1.0
        couplings = self.at(small).couplings()
        if couplings is None:
            raise InputError(f"theory does not cover this leak: {unknown_coupling(self.scenario)}. Audit it instead.")
        return couplings[self.deceiver, self.victim] / small

    @cached_property
    def negligible(self) -> float:
        """A change in the deceiver's objective too small to tell from rounding."""
        return float(self.model.negligible[self.deceiver])

    @cached_property
    def honest_cost(self) -> float:
        """The deceiver's realised cost when she injects nothing."""
        return float(self.sign * self.rests([0.0]).realised[0, self.deceiver])

    def at(self, gain: Any) -> Scenario:
        return replace(self.scenario, leaks=[replace(self.leak, gain=gain)])

    def rotated_for(self, coupling: np.ndarray) -> Self:
        """The channel rotated to show what `coupling` needs, where it is perfect but narrower than the victim."""
        if not self.perfect or self.shape[0] >= self.shape[1]:
            return self
        watched = np.linalg.svd(coupling)[2][: self.shape[0]]
        return type(self)(self.scenario, replace(self.leak, matrix=watched), perfect=True)

    def couplings(self, gains: Sequence[Any] | np.ndarray) -> np.ndarray:
        """K for each of `gains`: all numbers, or all matrices."""
        gains = np.asarray(gains, float)
        return gains @ self.unit if gains.ndim == 3 else gains[:, None, None] * self.unit

    def directions(self, couplings: np.ndarray) -> Couplings:
        return Couplings.between(self.scenario.game.slices, {(self.deceiver, self.victim): couplings})

    def equilibria(self, couplings: np.ndarray) -> np.ndarray:
        """The deceptive equilibrium under each of `couplings`."""
        starts = np.tile(self.nash, (len(couplings), 1))
        return self.model.inequality(self.directions(couplings)).solve(starts).actions

    def stable(self, actions: np.ndarray, couplings: np.ndarray) -> np.ndarray:
        """Whether learners that are near each of `actions` stay there. NaN actions are not stable."""
        model = self.model.dithered
        return attracts(model, model.inequality(self.directions(couplings)), actions)

    def rests(self, gains: Sequence[Any] | np.ndarray, samples: int = COARSE_SAMPLES) -> Rest:
        """The rest points. The quadrature is coarse, but the same for every gain, so it hardly moves the best one."""
        samples = min(samples, 4 * default_samples(injection_of(self.scenario)))
        return rest_points(self.scenario, [[gain] for gain in gains], samples)

    def realised_costs(self, gains: np.ndarray) -> np.ndarray:
        """The deceiver's cost as realised under each of `gains`; infinite if infeasible, or if learners do not rest."""
        rests = self.rests(gains)
        return np.where(rests.stable, self.sign * rests.realised[:, self.deceiver], np.inf)

    def outcome(self, gain: Any) -> GainOutcome:
        """What follows from one gain."""
        model, actions = self.model, deceptive_equilibria(self.scenario, [[gain]]).actions
        honest, realised = self.rests([0.0, gain], FINE_SAMPLES).realised
        benefits = model.savings(self.nash, actions[0])
        return GainOutcome(
            leak=replace(self.leak, gain=gain),
            coupling=self.couplings([gain])[0],
            actions=actions[0],
            objectives=model.objectives(actions)[0],
            quantities=model.quantities(actions)[0],
            realised=realised,
            benefit=float(benefits[self.deceiver]),
            realised_benefit=float(self.sign * (honest - realised)[self.deceiver]) + 0.0,
            victim_benefit=float(benefits[self.victim]),
        )
