"""Settings of a scenario that take one value for all players, or one for each."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from cajole.checks import as_array, require
from cajole.errors import InputError, at
from cajole.games.game import Game

T = TypeVar("T")

ROUNDING = 1e-9
"""A start that is outside its set by this share of their size counts as on its edge."""


def each_player(game: Game, setting: Any, resolve: Callable[[Any, int], T]) -> list[T]:
    """For each player, what `resolve` makes of her part of `setting` and her position. Its errors name her."""
    given = setting if isinstance(setting, Mapping) else dict.fromkeys(game.names, setting)
    for name in given:
        game.index(name)
    values = []
    for player, name in enumerate(game.names):
        with at(f"players.{name}"):
            values.append(resolve(given.get(name), player))
    return values


def learner_by_player(game: Game, given: Any) -> Mapping[str, Any]:
    """The setting `learner` as a dictionary by name. It may also be a list, or one learner's own settings."""
    names = game.names
    if isinstance(given, list | tuple):
        if len(given) != len(names):
            raise InputError(
                f"learner: there are {len(names)} players but {len(given)} learners. Give one for all, or one for each."
            )
        return dict(zip(names, given, strict=True))
    return named_by_player(game, given)


def named_by_player(game: Game, given: Any) -> Mapping[str, Any]:
    """A learner or a defence as a dictionary by player. A dictionary with a `name` holds the settings of all."""
    by_player = isinstance(given, Mapping) and ("name" not in given or "name" in game.names)
    return given if by_player else dict.fromkeys(game.names, given)


def first_iterate(given: Any, actions: Any) -> Any:
    """A player's stated `start`, once it is known to lie in her set. None on a menu, or if she states none."""
    if actions.finite or given is None:
        return None
    start = as_array(given, "start", (actions.dimension,))
    distance = np.linalg.norm(actions.project(start) - start)
    inside = distance <= ROUNDING * (actions.inner_radius + np.linalg.norm(start))
    require(inside, lambda: f"start {start.tolist()} lies outside the action set. Move it inside.")
    return start
