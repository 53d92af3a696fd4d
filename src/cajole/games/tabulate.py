"""Any game of menus as a payoff table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cajole.engine.symbolic import Untraceable, lift, stack, symbols
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.game import Game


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
    labels = [[", ".join(f"{value:.6g}" for value in point) for point in menu.points] for menu in game.sets]
    return FiniteGame((-game.signs * objectives).T.reshape(-1, *game.shape), game.names, labels)


def at_each(function: Callable[[Any], Any], points: np.ndarray) -> np.ndarray:
    """`function` of each row of `points`: through one trace or, if it cannot be traced, one row at a time."""
    point = symbols("point", points.shape[1])
    try:
        return vectorised(point, lift(function(point)))(points)
    except Untraceable:
        with np.errstate(all="ignore"):
            return np.array([stack(function(row)) for row in points])
