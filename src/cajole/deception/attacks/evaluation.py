"""Evaluates plans by simulation, many at once, in a few kernels that take the gains as inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cajole.auditing.attack import bargain
from cajole.auditing.estimate import Estimate
from cajole.deception.attacks.plans import Link, Plan
from cajole.engine.random import Random
from cajole.engine.threads import Hardware
from cajole.equilibria.continuous.nash import model_of
from cajole.games.game import State
from cajole.leaks.leak import Leak, is_present, operator_norm
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario
from cajole.simulation.variants import Variants

ENTRIES_PER_COORDINATE, FEWEST_ENTRIES = 12, 64
"""A kernel takes gains of so many entries, which about doubles the time of a round, before another is made."""


class SampleSize(NamedTuple):
    """The rounds and runs that an evaluation gets, and their seed. Plans at one size share their random numbers."""

    rounds: int
    runs: int
    seed: int


class Play(NamedTuple):
    """By run and entry: each player's realised payoff, with costs negated; the quantities; and the last iterates."""

    payoffs: np.ndarray
    quantities: np.ndarray
    actions: np.ndarray

    @classmethod
    def of(cls, runs: Runs) -> "Play":
        return cls(runs.realised_payoffs, runs.realised_quantities, runs.final_actions)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A `plan` as it was `played`, paired with `unattacked` play. NaN if it leaves a deceiver no room."""

    plan: Plan
    played: Play
    unattacked: Play

    @cached_property
    def gains(self) -> np.ndarray:
        """By player, how much better off she is."""
        return (self.played.payoffs - self.unattacked.payoffs).mean(axis=0)

    @property
    def changes(self) -> np.ndarray:
        """By named quantity, how much higher it is."""
        return (self.played.quantities - self.unattacked.quantities).mean(axis=0)

    @cached_property
    def score(self) -> float:
        """What the attackers gain. A ring is scored by Nash's bargain, so that no member is left without a share."""
        shares = self.gains[self.plan.attackers]
        if not np.isfinite(shares).all():
            return -np.inf
        score = bargain(shares)
        return len(shares) * score if score > 0 else score

    @property
    def pays(self) -> bool:
        return self.score > 0


def gain_at_iterates(scenario: Scenario, evaluation: Evaluation) -> Estimate:
    """What the attackers gain from where the iterates end, as if exploring and injecting cost nothing."""
    model, ends = model_of(scenario.convex_game), (evaluation.unattacked.actions, evaluation.played.actions)
    return Estimate.of_change(*(-model.costs(each)[:, evaluation.plan.attackers].sum(axis=1) for each in ends))


class PlanSimulator:
    """Simulates plans in a `scenario` that has no leaks, and whose radii and starts are stated.

    Attributes:
        unattacked: By sample size, any play to compare plans with, in place of a simulation with no injection.
    """

    def __init__(self, scenario: Scenario, hardware: Hardware) -> None:
        self.scenario, self.hardware = scenario, hardware
        self.unattacked: dict[SampleSize, Play] = {}
        self._kernels: list[_Kernel] = []

    def prepare(self, groups: Sequence[Sequence[Link]]) -> None:
        """Make kernels such that each of `groups` lies in one. Small groups share."""
        most = max(FEWEST_ENTRIES, ENTRIES_PER_COORDINATE * self.scenario.game.dimension)
        packed: list[dict[Link, None]] = []
        for group in groups:
            if self._kernel_for(group) or any(links.keys() >= set(group) for links in packed):
                continue
            if packed and _entries([*(packed[-1] | dict.fromkeys(group))]) <= most:
                packed[-1] |= dict.fromkeys(group)
            else:
                packed.append(dict.fromkeys(group))
        self._kernels += [_Kernel(self.scenario, list(links), self.hardware) for links in packed]

    def evaluate(self, plans: Sequence[Plan], sample_size: SampleSize) -> list[Evaluation]:
        """Simulate each of `plans`, all on the same random numbers."""
        self.prepare([list(plan.gains) for plan in plans])
        kernels, found = [self._kernel_for(list(plan.gains)) for plan in plans], dict[Plan, Evaluation]()
        for kernel in self._kernels:
            if theirs := [plan for plan, own in zip(plans, kernels, strict=True) if own is kernel]:
                evaluations = kernel.evaluate(theirs, sample_size, self.unattacked.get(sample_size))
                found |= dict(zip(theirs, evaluations, strict=True))
        return [found[plan] for plan in plans]

    def runs(self, plan: Plan) -> Runs:
        """The full result of a plan, at the scenario's own horizon and seed."""
        scenario, links = replace(self.scenario, leaks=plan.leaks), list(plan.gains)
        self.prepare([links])
        kernel = self._kernel_for(links)
        # A stated leak may draw random numbers, even at a gain of zero, and the runs would not be the scenario's own.
        if not kernel or (links[0].stated and len(kernel.places) > len(links)):
            return simulate_scenario(scenario, self.hardware)
        return kernel.variants.runs(kernel.row(plan), scenario)

    def _kernel_for(self, links: Sequence[Link]) -> "_Kernel | None":
        return next((kernel for kernel in self._kernels if all(link in kernel.places for link in links)), None)


class _Kernel:
    """The scenario with a leak on each of `links`. Its inputs are their gains, and then the swings of perfect ones."""

    def __init__(self, scenario: Scenario, links: Sequence[Link], hardware: Hardware) -> None:
        self.scenario, self.size = scenario, 0
        self.places = {link: self._take(_entries([link])) for link in links}
        deceivers = {link.deceiver: link.shape[0] for link in links if not link.stated}
        self._swings = {deceiver: self._take(size) for deceiver, size in deceivers.items()}
        self.variants = Variants(self._build, np.zeros(self.size), hardware, same_defaults=True)
        self._unattacked: dict[SampleSize, Play] = {}

    def evaluate(self, plans: Sequence[Plan], sample_size: SampleSize, unattacked: Play | None) -> list[Evaluation]:
        # A last row of zeros is play with no injection, which is simulated once for each sample size.
        unattacked = unattacked or self._unattacked.get(sample_size)
        rows = np.array([self.row(plan) for plan in (plans if unattacked else [*plans, Plan({})])])
        objectives, quantities, actions = self.variants.outcomes(rows, **sample_size._asdict())
        plays = list(map(Play, -self.scenario.game.signs * objectives, quantities, actions))
        unattacked = unattacked or self._unattacked.setdefault(sample_size, plays[-1])
        return [Evaluation(plan, played, unattacked) for plan, played in zip(plans, plays, strict=False)]

    def row(self, plan: Plan) -> np.ndarray:
        row, scenario = np.zeros(self.size), self.scenario
        for link, gain in plan.gains.items():
            row[self.places[link]] = gain.ravel()
            if not link.stated:
                by_rows = scenario.game.sets[link.deceiver].separable
                size = np.sqrt((gain**2).sum(axis=1)) if by_rows else operator_norm(gain)
                row[self._swings[link.deceiver]] += size * scenario.learners[link.victim].dither_bound
        return row

    def _take(self, count: int) -> slice:
        self.size += count
        return slice(self.size - count, self.size)

    def _build(self, inputs: Any) -> Scenario:
        if not (is_present(inputs) or any(link.stated for link in self.places)):
            return self.scenario
        leaks, swings = [], dict(self._swings)
        for link, place in self.places.items():
            gain = inputs[place].reshape(link.shape)
            if link.stated:
                leaks.append(replace(link.leak, gain=gain))
            else:
                # Her first leak stands for all of them in the room that she needs.
                swing = inputs[swings.pop(link.deceiver)] if link.deceiver in swings else 0.0
                leaks.append(_PerfectLeak(link.leak.deceiver, link.leak.victim, 1.0, matrix=gain, swing=swing))
        return replace(self.scenario, leaks=leaks)


@dataclass(frozen=True, eq=False)
class _PerfectLeak(Leak):
    """A leak whose `matrix` is the whole gain, and whose `swing` is given and not worked out in each round."""

    swing: Any = 0.0

    def step(self, state: State, dither: Any, shape: tuple[int, int], random: Random) -> tuple[State, Any]:
        return state, self.matrix.ravel() * dither if shape == (1, 1) else self.matrix @ dither

    def bound(self, shape: tuple[int, int], length: Any = 1.0) -> Any:
        return self.swing


def _entries(links: Sequence[Link]) -> int:
    return sum(link.shape[0] * link.shape[1] for link in links)
