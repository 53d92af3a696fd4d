"""What a simulation of a table or an auction counts besides payoffs: the actions played, and each player's regret."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.engine.tables import Table
from cajole.games.game import Game, State
from cajole.learners.learner import Feedback, Turn

MOST_JOINT_PROFILES, MOST_JOINT_PLAYERS = 250_000, 32
"""The counts of so many profiles take 2 MB, and an array has room for an axis for each of so many players."""
MOST_JOINT_ENTRIES = 1 << 25
"""Each run counts its own profiles, so many runs of a large game do without."""


def is_tallied(game: Game) -> bool:
    """A market on a grid is reported as a market, by its mean actions."""
    return game.finite and game.continuous is None


def has_joint(shape: Sequence[int]) -> bool:
    """Whether a game of this shape is small enough for its profiles to be counted."""
    return math.prod(shape) <= MOST_JOINT_PROFILES and len(shape) <= MOST_JOINT_PLAYERS


@dataclass(frozen=True, eq=False)
class Tally:
    """The counts of `runs` runs. Regret needs every action's payoff in every round, so it is kept only if asked for."""

    game: Game
    runs: int
    regret: bool

    def init(self) -> State:
        game, profiles = self.game, math.prod(self.game.shape)
        state: State = {"played": [Table(0.0, (size,)) for size in game.shape]}
        if has_joint(game.shape) and profiles * self.runs <= MOST_JOINT_ENTRIES:
            state["joint"] = Table(0.0, game.shape)
        if self.regret:
            state["regret"] = np.zeros(len(game.shape))
            # What each action would have earned so far, and last the most of those.
            state["scores"] = [
                Table(0.0, (len(chances), size + 1)) if len(chances) > 1 else np.zeros(size + 1)
                for chances, size in zip(game.contexts, game.shape, strict=True)
            ]
        return state

    def step(self, state: State, feedbacks: Sequence[Feedback], payoffs: Any, turns: Sequence[Turn]) -> State:
        """Count a round in which each player got her entry of `payoffs`, whatever noise she saw it through."""
        moves, state = tuple(feedbacks[0].moves), dict(state)
        state["played"] = [table.set(move, table[move] + 1) for table, move in zip(state["played"], moves, strict=True)]
        if "joint" in state:
            state["joint"] = state["joint"].set(moves, state["joint"][moves] + 1)
        if self.regret:
            state["scores"], rises = zip(*map(_scored, state["scores"], feedbacks, turns), strict=True)
            state["regret"] = state["regret"] + np.stack(rises) - payoffs
        return state


def _scored(scores: Any, feedback: Feedback, turn: Turn) -> tuple[Any, Any]:
    """Her scores after the round, and by how much it raised the best of them."""
    by_context = isinstance(scores, Table)
    before = scores[turn.view.context] if by_context else scores
    earned = before[:-1] + feedback.payoffs
    after = np.concatenate([earned, np.max(turn.among_open(earned, -np.inf)).reshape(1)])
    return scores.set(turn.view.context, after) if by_context else after, after[-1] - before[-1]
