"""A channel: one leak with its gain left open, judged alone. Searches for the strongest deceiver work on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.deception.theory.injection import injection_of, unknown_coupling
from cajole.deception.theory.rest_point import Rest, default_samples, rest_points
from cajole.deception.theory.sensitivity import feasible_gain
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.nash import model_of, require_nash
from cajole.equilibria.continuous.stability import attracts
from cajole.errors import InputError
from cajole.leaks.leak import Leak
from cajole.learners.gradient import Sinusoid
from cajole.simulation.scenario import Scenario

MARGIN = 0.999
"""The share of the feasible range of gains that is searched. At its very end the deceiver has no room left to move."""
UNBOUNDED_GAIN = 20.0
"""The largest gain that is searched where no bound limits it."""


@dataclass(frozen=True, eq=False)
class Attack:
    """A `leak` with its gain, and what follows if it is the only one.

    `actions` and `objectives` are those of the deceptive equilibrium, where the deceiver is better off than at Nash by
    `benefit`, and the victim by `victim_benefit`. `realised` are the objectives at the played actions, once learners
    rest; `realised_benefit` compares hers with honest play, so it counts the price of injecting. What a solver could
    not find is NaN.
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
    """`leak` in `scenario`, whatever its gain and the other leaks. A `perfect` one can be turned in any direction."""

    def __init__(self, scenario: Scenario, leak: Leak, *, perfect: bool = False) -> None:
        self.leak, self.perfect = replace(leak, gain=0.0), perfect
        self.scenario = replace(scenario.pinned(), leaks=[self.leak])
        self.deceiver, self.victim = self.scenario.ends(leak)
        self.shape = self.scenario.shape(leak)
        self.sign = scenario.game.signs[self.deceiver]
        # Between different dimensions no number is a natural gain for a perfect leak.
        self.uneven = perfect and self.shape[0] != self.shape[1]

    @classmethod
    def between(cls, scenario: Scenario, deceiver: str, victim: str) -> Self:
        """The leak that the scenario states between these players, or else a perfect one."""
        for leak in scenario.leaks:
            if (leak.deceiver, leak.victim) == (deceiver, victim):
                return cls(scenario, leak)
        return cls(scenario, Leak(deceiver, victim, 0.0), perfect=True)

    @property
    def model(self) -> Model:
        return model_of(self.scenario.game)

    @cached_property
    def limit(self) -> float:
        """The size of the largest gain that keeps the deceiver's play inside her set."""
        limit = feasible_gain(self.scenario, 0)
        if np.isfinite(limit):
            return MARGIN * limit
        return UNBOUNDED_GAIN if self.scenario.radii[self.deceiver].any() else 0.0

    @cached_property
    def unit(self) -> np.ndarray:
        """The coupling K that a gain of 1 makes, defences included."""
        small = min(1.0, self.limit) or 1.0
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

    def facing(self, coupling: np.ndarray) -> Self:
        """The channel turned to see what `coupling` needs, where it is perfect but narrower than the victim."""
        if not self.perfect or self.shape[0] >= self.shape[1]:
            return self
        watched = np.linalg.svd(coupling)[2][: self.shape[0]]
        return self.through(replace(self.leak, matrix=watched))

    def through(self, leak: Leak) -> Self:
        """The channel of an attack that was found on this one, and may have turned it."""
        return type(self)(self.scenario, leak, perfect=self.perfect)

    def couplings(self, gains: Sequence[Any] | np.ndarray) -> np.ndarray:
        """K for each of `gains`: all numbers, or all matrices."""
        gains = np.asarray(gains, float)
        return gains @ self.unit if gains.ndim == 3 else gains[:, None, None] * self.unit

    def directions(self, couplings: np.ndarray) -> Couplings:
        return Couplings.between(self.scenario.game.slices, {(self.deceiver, self.victim): couplings})

    def equilibria(self, couplings: np.ndarray) -> np.ndarray:
        """The deceptive equilibrium under each of `couplings`."""
        starts = np.tile(require_nash(self.model.game), (len(couplings), 1))
        return self.model.inequality(self.directions(couplings)).solve(starts).actions

    def stable(self, actions: np.ndarray, couplings: np.ndarray) -> np.ndarray:
        """Whether learners that are near each of `actions` stay there. NaN actions are not stable."""
        model = self.model.dithered
        return attracts(model, model.inequality(self.directions(couplings)), actions)

    def rests(self, gains: Sequence[Any] | np.ndarray, refinement: int = 1) -> Rest:
        """The rest points. The quadrature is coarse, but the same for every gain, so it hardly moves the best one."""
        game, leak = self.scenario.game, self.leak
        clean = type(leak) is Leak and leak.probability == 1 and not (leak.noise or leak.distortion)
        # Dithers of plus or minus one need few samples: just enough for them to be exactly uncorrelated.
        signs_only = (
            clean
            and game.dimension == len(game.players)
            and all(type(learner) is not Sinusoid for learner in self.scenario.learners)
        )
        samples = min(refinement * (64 if signs_only else 512), 4 * default_samples(injection_of(self.scenario)))
        return rest_points(self.scenario, [[gain] for gain in gains], max(samples, 2 * game.dimension + 32))

    def realised_costs(self, gains: np.ndarray) -> np.ndarray:
        """The deceiver's cost as realised under each of `gains`; infinite if infeasible, or if learners do not rest."""
        rests = self.rests(gains)
        return np.where(rests.stable, self.sign * rests.realised[:, self.deceiver], np.inf)

    def steers(self, gain: Any) -> bool:
        """Whether moving the victim serves the deceiver. Injecting can also pay by cancelling the victim's dither."""
        led = deceptive_equilibria(self.scenario, [[gain]], shrunk=True)
        reaches = np.concatenate(self.at(gain).reaches)
        unled = self.model.inequality(None, reaches[None]).solve(require_nash(self.model.game)[None])
        saving = self.model.costs(unled.actions) - self.model.costs(led.actions)
        return not saving[0, self.deceiver] <= self.negligible

    def attack(self, gain: Any, *, fine: bool = False) -> Attack:
        """What follows from one gain. With `fine`, realised values get about one more digit."""
        model, actions = self.model, deceptive_equilibria(self.scenario, [[gain]]).actions
        honest, realised = self.rests([0.0, gain], 32 if fine else 8).realised
        benefits = model.savings(require_nash(model.game), actions[0])
        return Attack(
            replace(self.leak, gain=gain),
            self.couplings([gain])[0],
            actions[0],
            model.objectives(actions)[0],
            model.quantities(actions)[0],
            realised,
            float(benefits[self.deceiver]),
            float(self.sign * (honest - realised)[self.deceiver]) + 0.0,
            float(benefits[self.victim]),
        )
