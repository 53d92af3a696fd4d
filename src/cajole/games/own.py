"""Checks on what a user gives as a game, above all on her own subclass of `Game`."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from cajole.engine.symbolic import stack
from cajole.errors import InputError, at
from cajole.games.game import Game
from cajole.games.menu import Menu
from cajole.games.sets import ActionSet


def check_game(game: Any) -> None:
    """Refuse what is no game, and a user's own that does not keep to the protocol."""
    if isinstance(game, type) and issubclass(game, Game):
        raise InputError(f"{game.__name__} is a class. Give a game made from it: {game.__name__}().")
    if not isinstance(game, Game):
        raise InputError(f"a scenario needs a game, got {type(game).__name__}. cajole.load() reads a file.")
    if not type(game).step.__module__.startswith("cajole."):
        _check_own(game)


def _check_own(game: Game) -> None:
    """Name what is wrong with its `names` or its `sets`, or with what its `step` returns for one profile."""
    with at(type(game).__name__):
        names, sets = getattr(game, "names", ()), getattr(game, "sets", ())
        if not (_is_list_of(names, str) and len(set(names)) == len(names)):
            raise InputError('`names` must give each player a name of her own, as in ("north", "south").')
        if not (_is_list_of(sets, Menu | ActionSet) and len(sets) == len(names)):
            raise InputError(f"`sets` must have a Menu or a Box for each of the {len(game.names)} players.")
        middle = [actions.points[actions.size // 2] if actions.finite else actions.centre for actions in game.sets]
        before = dict(vars(game))
        with np.errstate(all="ignore"):
            result = game.step(game.init(), game.sample_values(), np.concatenate(middle))
        for name, value in vars(game).items():
            earlier = before.get(name, getattr(type(game), name, None))
            if isinstance(earlier, Number) and value != earlier:
                raise InputError(
                    f"`step` changes the attribute {name}, and is also called for actions that are not played. "
                    "Keep it in the state that `init` begins."
                )
        if not (isinstance(result, tuple) and len(result) == 3 and isinstance(result[2], Mapping)):
            raise InputError("`step` must return three things, as in `return state, payoffs, {}`.")
        if (shape := stack(result[1]).shape) != (len(game.names),):
            raise InputError(f"`step` must give {len(game.names)} payoffs, one for each player, got shape {shape}.")


def _is_list_of(given: Any, kind: Any) -> bool:
    is_list = isinstance(given, Sequence) and not isinstance(given, str)
    return is_list and len(given) > 0 and all(isinstance(each, kind) for each in given)
