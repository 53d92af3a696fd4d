"""Plans, which are reply tables of a few shapes, and the leaks that carry them out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.deception.menus.payoffs import PairPayoffs
from cajole.games.game import Game
from cajole.leaks.leak import Leak
from cajole.leaks.replies import ReplyTable, written_action
from cajole.simulation.scenario import Scenario

SLOPE_STEP = 1.5
"""Neighbouring plans have slopes that differ by this factor."""
STEPS_IN_A_MENU = 16
"""Neighbouring plans have actions that lie so many times closer than the ends of their menu, or next to each other."""


@dataclass(frozen=True)
class Plan:
    """A deceiver's tables for one or more victims. Actions are indices into their `PairPayoffs`.

    Attributes:
        targets: For each victim, the action that the deceiver wants of her.
        reward: The answer to a target. None to answer every action with the best reply to it.
        otherwise: The action when she sees nothing.
        slope: How fast the answer moves from the reward to the punishment as the victim strays from her target, in
            lengths of their menus. At infinity this is a trigger, and at 0 she holds one action.
        share: Of the rounds that she intercepts, those in which she replies.
        trials_only: Whether she replies only to the victims' trials.
    """

    targets: tuple[int, ...]
    reward: int | None
    otherwise: int
    slope: float = math.inf
    share: float = 1.0
    trials_only: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether she has one rule for every round, with no steps between her reward and her punishments."""
        return self.share == 1 and self.slope in (0, math.inf)

    def replies(self, pair: PairPayoffs, number: int) -> np.ndarray:
        """The answer to each action of the victim with that `number` among her victims."""
        if self.reward is None:
            return pair.best_replies
        return graded_replies(pair, self.targets[number], self.reward, self.slope)


def graded_replies(pair: PairPayoffs, target: Any, reward: Any, slope: float) -> np.ndarray:
    """The answer to each action of the victim, along a last axis. `target` and `reward` may be arrays."""
    distances = np.abs(np.arange(len(pair.seen)) - np.expand_dims(target, -1)) / (len(pair.seen) - 1)
    longest = len(pair.answers) - 1
    reach = np.rint(min(slope, len(pair.seen)) * distances * longest).astype(int)
    reward = np.expand_dims(reward, -1)
    return reward + np.clip(pair.punishments - reward, -reach, reach)


def is_stale(scenario: Scenario, leak: Leak) -> bool:
    """Whether what `leak` shows is not what its victim plays in that round."""
    is_redrawn = leak.source == "dither" and scenario.defences[scenario.ends(leak)[1]].redraws
    return is_redrawn or scenario.lag(leak) > 0


@dataclass(frozen=True, eq=False)
class Channel:
    """What one deceiver sees of her victims.

    Attributes:
        game: The game as it is played.
        leaks: One for each victim, with its probability and source. Any reply that it states is ignored.
        pairs: The payoffs of the deceiver with each victim.
    """

    game: Game
    leaks: Sequence[Leak]
    pairs: Sequence[PairPayoffs]

    @property
    def deceiver(self) -> int:
        return self.game.index(self.leaks[0].deceiver)

    @property
    def victims(self) -> list[int]:
        return [self.game.index(leak.victim) for leak in self.leaks]

    @property
    def is_leak(self) -> bool:
        """Whether she sees anything within the round."""
        return any(leak.source != "previous" for leak in self.leaks)

    @property
    def shows_drafts(self) -> bool:
        return all(leak.source == "dither" for leak in self.leaks)

    def without_leak(self) -> "Channel":
        """The same deceiver, seeing only what was played in the round before."""
        return replace(self, leaks=[Leak(leak.deceiver, leak.victim, source="previous") for leak in self.leaks])

    def tables(self, plan: Plan) -> list[ReplyTable]:
        """For each victim, by positions on the whole menus. An action that was thinned out counts as the next."""
        tables = []
        for number, (pair, victim) in enumerate(zip(self.pairs, self.victims, strict=True)):
            rows = np.searchsorted(pair.seen, np.arange(self.game.shape[victim]))
            tables.append(ReplyTable(pair.answers[plan.replies(pair, number)[rows]], int(pair.answers[plan.otherwise])))
        return tables

    def numbers(self, plan: Plan) -> np.ndarray:
        """All that tells `plan` from another, as `leaks_at` reads it."""
        tables = self.tables(plan)
        return np.concatenate([[plan.share, plan.trials_only, tables[0].otherwise], *(each.replies for each in tables)])

    def leaks_at(self, numbers: Any, *, may_pick_trials: bool) -> list[Leak]:
        """The leaks of the plan with these `numbers`, which may be symbols."""
        leaks, (share, trials_only, otherwise), start = [], numbers[:3], 3
        for leak, victim in zip(self.leaks, self.victims, strict=True):
            table = ReplyTable(numbers[start : start + self.game.shape[victim]], otherwise)
            start += self.game.shape[victim]
            keys = {"probability": share * leak.probability, "trials_only": may_pick_trials and trials_only > 0}
            leaks.append(replace(leak, reply=table, otherwise=None, **keys))
        return leaks

    def written_leaks(self, plan: Plan) -> list[Leak]:
        """The leaks of `plan` as a scenario states them."""
        return [
            replace(
                leak,
                probability=plan.share * leak.probability,
                reply=[written_action(self.game, self.deceiver, answer) for answer in table.replies.tolist()],
                otherwise=written_action(self.game, self.deceiver, table.otherwise),
                trials_only=plan.trials_only,
            )
            for leak, table in zip(self.leaks, self.tables(plan), strict=True)
        ]

    def neighbours(self, plan: Plan) -> Iterator[Plan]:
        """Plans with the targets, the reward or both a step away, or with the next slope."""
        if plan.reward is None:
            return
        for target_steps, reward_steps in ((0, -1), (0, 1), (1, 1), (-1, -1), (1, 0), (-1, 0)):
            pairs = zip(plan.targets, self.pairs, strict=True)
            targets = tuple(_stepped(target, target_steps, len(pair.seen)) for target, pair in pairs)
            reward = _stepped(plan.reward, reward_steps, len(self.pairs[0].answers))
            otherwise = reward if plan.otherwise == plan.reward else plan.otherwise
            yield replace(plan, targets=targets, reward=reward, otherwise=otherwise)
        yield replace(plan, slope=plan.slope * SLOPE_STEP)
        yield replace(plan, slope=plan.slope / SLOPE_STEP)


def _stepped(action: int, steps: int, size: int) -> int:
    return int(np.clip(action + steps * max(round(size / STEPS_IN_A_MENU), 1), 0, size - 1))
