"""The search for a deceiver's best plan, by simulation against the scenario's own learners."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cajole.auditing.trials import Trials
from cajole.deception.menus.plans import Channel, Plan, is_stale
from cajole.deception.menus.proposals import SHARES, proposals
from cajole.deception.menus.theory import best_trigger, is_covered
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.size import size_of
from cajole.simulation.variants import Variants

OPERATIONS = 2.8e9
"""Those of all rounds of one search. That is about 0.15 s of one core."""
FEWEST_RUNS, MOST_RUNS, SLOW_RUNS = 32, 512, 16
"""The bounds on the runs of a search in all, and their number where Python runs in every round.

A search has a multiple of the fewest, so that each of its stages fills the processor's vectors.
"""
MOST_CANDIDATES = 32
"""The most plans that the first stage evaluates. They take half the runs, and half of them are proposals."""
LEADERS, GENERATION = 2, 8
"""The rest are neighbours of so many leaders, tried so many at a time."""
FINALISTS = (8, 4)
"""How many plans go on to each further stage. One lucky run may capture a victim whom its plan seldom captures."""
PLAINNESS = 0.005
"""A plan that is harder to tell must earn more by this share of the range of the deceiver's payoffs."""


class Play(NamedTuple):
    """What some runs gave.

    Attributes:
        payoffs: By run and player.
        quantities: By run and named quantity.
    """

    payoffs: np.ndarray
    quantities: np.ndarray

    @classmethod
    def of(cls, runs: Runs) -> "Play":
        return cls(runs.realised_payoffs, runs.realised_quantities)

    def first(self, runs: int) -> "Play":
        """The first so many `runs`."""
        return Play(self.payoffs[:runs], self.quantities[:runs])


class Search:
    """Plans for one `channel`, played side by side in one kernel against the learners and defences of `scenario`.

    A plan is always played to the horizon, since a bandit who is captured early may yet break free.
    """

    def __init__(self, trials: Trials, scenario: Scenario, channel: Channel) -> None:
        self.trials, self.scenario, self.channel = trials, scenario, channel
        self._pick_trials = channel.shows_drafts and all(scenario.learners[i].explore_only for i in channel.victims)
        self._rounds = size_of(scenario)[0]
        self._handicap = PLAINNESS * float(np.ptp(channel.pairs[0].deceiver))
        example = channel.numbers(Plan((0,) * len(channel.victims), 0, 0))
        self._variants = Variants(self._scenario_at, example, trials.hardware, same_defaults=True)

    @property
    def is_stale(self) -> bool:
        """Whether what the deceiver sees is not what her victims play in that round."""
        return any(is_stale(self.scenario, leak) for leak in self.channel.leaks)

    def plays(self, plans: Sequence[Plan], runs: int, seed: int) -> list[Play]:
        """Each plan in so many `runs`."""
        numbers = np.array([self.channel.numbers(plan) for plan in plans])
        found = self._variants.outcomes(numbers, runs=runs, rounds=self._rounds, seed=seed)
        return list(map(Play, -self.scenario.game.signs * found.objectives, found.quantities))

    def best(self, first: Sequence[Plan] = ()) -> Plan:
        """The deceiver's best plan, on random numbers that no measurement uses. It starts from `first`."""
        budget = self._budget()
        candidates = min(budget // 2, MOST_CANDIDATES)
        runs, scores, known = budget // 2 // candidates, dict[Plan, float](), set[bytes]()
        proposed = [*first, *proposals(self.channel, stale=self.is_stale, pick_trials=self._pick_trials)]
        while len(scores) < candidates and not self._is_at_ceiling(scores):
            nearby = [plan for leader in _leaders(scores)[:LEADERS] for plan in self.channel.neighbours(leader)]
            waiting = [*proposed, *nearby] if len(scores) < candidates / 2 else [*nearby, *proposed]
            if not (new := self._unknown(waiting, known, min(candidates - len(scores), GENERATION))):
                break
            scores |= self._scores(new, runs, self.trials.search_seed(1))

        share = budget // 2 // len(FINALISTS)
        counts = [FINALISTS[-1]] if self._is_at_ceiling(scores) else FINALISTS
        for stage, count in enumerate(counts, 2):
            finalists, more = _leaders(scores)[: min(count, share)], max(share // count, 1)
            found = self._scores(finalists, more, self.trials.search_seed(stage))
            scores = {plan: (runs * scores[plan] + more * found[plan]) / (runs + more) for plan in finalists}
            runs += more
        return _leaders(scores)[0]

    def best_of_each(self, groups: Sequence[Sequence[Plan]]) -> list[Plan]:
        """From each group, the plan that earns the deceiver most in one run."""
        plans = list(dict.fromkeys(plan for group in groups for plan in group))
        scores = self._scores(plans, 1, self.trials.search_seed(1))
        return [max(group, key=scores.__getitem__) for group in groups]

    def _unknown(self, plans: Iterable[Plan], known: set[bytes], most: int) -> list[Plan]:
        """Up to `most` of the `plans` whose tables are not yet `known`, which they then are."""
        new = list[Plan]()
        for plan in plans:
            if len(new) < most and (key := self.channel.numbers(plan).tobytes()) not in known:
                known.add(key)
                new.append(plan)
        return new

    def _scores(self, plans: Sequence[Plan], runs: int, seed: int) -> dict[Plan, float]:
        plays = self.plays(plans, runs, seed)
        payoffs = np.nan_to_num([each.payoffs[:, self.channel.deceiver].mean() for each in plays], nan=-np.inf)
        pairs = zip(plans, payoffs, strict=True)
        return {plan: payoff if plan.is_plain else payoff - self._handicap for plan, payoff in pairs}

    def _is_at_ceiling(self, scores: Mapping[Plan, float]) -> bool:
        return max(scores.values(), default=-np.inf) >= self._ceiling - self._handicap

    @cached_property
    def _ceiling(self) -> float:
        """The most that theory allows against a victim who judges actions by their mean payoffs, if it applies."""
        (pair, *_), (leak, *_) = self.channel.pairs, self.channel.leaks
        applies = pair.exact and not self._pick_trials and is_covered(self.scenario.learners[self.channel.victims[0]])
        found = [best_trigger(pair, share * leak.probability) for share in SHARES] if applies else []
        return max((each.deceiver_payoff for each in found if each), default=np.inf)

    def _budget(self) -> int:
        """How many runs a search may play in all. It is counted, not timed, so that a result can be repeated."""
        if not (operations := self._variants.operations):
            return SLOW_RUNS
        affordable = min(OPERATIONS / (self._rounds * operations), MOST_RUNS)
        return FEWEST_RUNS * max(round(affordable / FEWEST_RUNS), 1)

    def _scenario_at(self, numbers: np.ndarray) -> Scenario:
        return replace(self.scenario, leaks=self.channel.leaks_at(numbers, may_pick_trials=self._pick_trials))


def _leaders(scores: Mapping[Plan, float]) -> list[Plan]:
    """Best first. Holding one action gains little but surely, so only the best way to do that keeps its place."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    holding = [plan for plan in ranked if plan.slope == 0]
    return sorted(ranked, key=lambda plan: plan in holding[1:])
