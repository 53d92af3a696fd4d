"""Any game of menus as a payoff table."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cajole.engine.random import Stream, stream_starts
from cajole.engine.symbolic import Untraceable, lift, stack, symbols
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.game import Game, State, Transform

DRAWS = 16
"""Enough to cut the noise of one draw to a quarter, and few enough to trace quickly."""


def tabulate(game: Game) -> FiniteGame:
    """The table of a game without state or luck. A cost becomes a negative payoff."""
    if not game.finite:
        raise InputError("only a game of finitely many actions has a payoff table. Give each player a `grid`.")
    if not game.deterministic:
        raise InputError("a game with a state or with random values has no payoff table. Simulate or audit it.")
    check_shape(game.shape)
    indices = np.indices(game.shape).reshape(len(game.shape), -1)
    profiles = np.hstack([menu.points[index] for menu, index in zip(game.sets, indices, strict=True)])
    objectives = at_each(lambda profile: game.step({}, {}, profile)[1], profiles)
    if not (defined := np.isfinite(objectives).all(axis=1)).all():
        game.check_defined(profiles[np.argmin(defined)])
    labels = [[game.action_label(player, each) for each in range(size)] for player, size in enumerate(game.shape)]
    return FiniteGame((-game.signs * objectives).T.reshape(-1, *game.shape), game.names, labels)


def opening_table(game: Game) -> FiniteGame:
    """A stand-in for the table of a game with a state or luck: its first round, averaged over some draws."""
    return tabulate(_OpeningRound(game))


class _OpeningRound(Transform):
    deterministic = True

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        starts = stream_starts(0, range(DRAWS if self.game.sample_values() else 1)).T
        outcomes = [self.game.step(self.game.init(), self.game.draw(Stream(start)), profile) for start in starts]
        return {}, sum(stack(objectives) for _, objectives, _ in outcomes) / len(outcomes), {}


def at_each(function: Callable[[Any], Any], points: np.ndarray) -> np.ndarray:
    """`function` of each row of `points`: through one trace or, if it cannot be traced, one row at a time."""
    point = symbols("point", points.shape[1])
    try:
        return vectorised(point, lift(function(point)))(points)
    except Untraceable:
        with np.errstate(all="ignore"):
            return np.array([stack(function(row)) for row in points])
