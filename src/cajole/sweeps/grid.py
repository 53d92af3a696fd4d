"""The grid of a sweep: which keys of the scenario vary, over which values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cajole.checks import as_array, as_count, as_dictionary
from cajole.errors import InputError, at, choose, unknown
from cajole.simulation.document import PLAYER_SETTINGS

MOST_POINTS = 1_000_000

_OPEN_TABLES = ("parameters", "actions", "quantities")
"""Tables that take any key, where a misspelt one would be a new entry and not an error."""


def as_axes(vary: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The values for each path: numbers or names, given as a sequence, as `"START:STOP:COUNT"` or as `"a,b,c"`."""
    if not as_dictionary(vary, "vary"):
        raise InputError("nothing varies. Name a key of the scenario and its values.")
    axes = {}
    for path, values in vary.items():
        with at(path):
            if not isinstance(path, str):
                raise InputError('a path is text, as in "leaks.0.gain".')
            if "/" in path:
                raise InputError("netCDF allows no / in the name of a dimension. Rename that part of the scenario.")
            axes[path] = _values(_parse(values) if isinstance(values, str) else values)
    if (points := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"the grid has {points:,} points, and the limit is {MOST_POINTS:,}. Use a coarser one.")
    return axes


def edited(document: Mapping[str, Any], changes: Mapping[str, Any]) -> Any:
    """A copy of a scenario's document, with the value at each path replaced. Shorter paths go first."""
    keys = {path: _keys_of(path) for path in changes}
    for path in sorted(changes, key=lambda path: len(keys[path])):
        with at(path):
            value = changes[path]
            value = value.item() if isinstance(value, np.generic) else value
            document = _inheriting(document, keys[path])
            for place in _places(document, keys[path]):
                document = _replaced(document, place, value, "")
    return document


def _keys_of(path: str) -> list[str]:
    """A path may leave out the `learning` before a setting of all players, as `learner.step` does."""
    keys = path.split(".")
    return ["learning", *keys] if keys[0] in PLAYER_SETTINGS else keys


def _names_its_players(document: Mapping[str, Any]) -> bool:
    """Whether the game has players who need no table of their own."""
    return not document.keys().isdisjoint({"market", "auction", "game"})


def _inheriting(document: Any, keys: list[str]) -> Any:
    """A player whose learner or defence is to vary in part first gets her own copy of the common one."""
    match keys:
        case ["players", name, setting, _, *_] if setting in document.get("learning", {}):
            players = document.get("players", {})
            if isinstance(own := players.get(name, {} if _names_its_players(document) else None), Mapping):
                return {**document, "players": {**players, name: {setting: document["learning"][setting], **own}}}
    return document


def _places(document: Mapping[str, Any], keys: list[str]) -> list[list[str]]:
    """What is set under `learning` holds for every player, also for one who has a setting of her own."""
    players = document.get("players", {})
    if keys[0] == "players" and keys[1:] and not _names_its_players(document):
        choose("player", keys[1], players)
    if keys[0] != "learning" or len(keys) < 2:
        return [keys]
    own = [
        ["players", name, *keys[1:]]
        for name, table in players.items()
        if isinstance(table, Mapping) and keys[1] in table
    ]
    return [keys, *own]


def _replaced(node: Any, keys: Sequence[str], value: Any, parent: str) -> Any:
    if not keys:
        # Whole numbers are counts, seeds or players wherever the scenario does not want a float.
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
    key, *rest = keys
    if isinstance(node, list | tuple) or (isinstance(node, np.ndarray) and node.ndim):
        if not (key.isdecimal() and int(key) < len(node)):
            raise InputError(f"{parent} has {len(node)} entries, numbered from 0, and none is {key!r}.")
        return [_replaced(item, rest, value, key) if index == int(key) else item for index, item in enumerate(node)]
    if isinstance(node, str) and parent in ("learner", "defence"):
        node = {"name": node}
    if not isinstance(node, Mapping):
        raise InputError(f"{parent} has no parts to vary. End the path there.")
    if key not in node and parent in _OPEN_TABLES:
        raise unknown("key", key, node)
    return {**node, key: _replaced(node.get(key, [] if key in ("leaks", "payments") else {}), rest, value, key)}


def _parse(text: str) -> Sequence[Any] | np.ndarray:
    words = [word.strip() for word in text.split(":" if ":" in text else ",")]
    try:
        numbers = list(map(float, words))
    except ValueError:
        numbers = []
    if ":" not in text:
        truths = {"true": True, "false": False}
        return numbers or [truths.get(word.lower(), word) for word in words]
    if len(numbers) != 3:
        raise InputError(f"a range is START:STOP:COUNT, three numbers, got {text!r}.")
    start, stop = as_array(numbers[:2], "an end of the range")
    # Rounded, so that 0:1:11 holds 0.3 itself, as a tick or a reserve may need to.
    return [float(f"{value:.15g}") for value in np.linspace(start, stop, as_count(numbers[2], "COUNT", 1, MOST_POINTS))]


def _values(given: Any) -> np.ndarray:
    try:
        values = np.array(list(given))
    except (TypeError, ValueError):  # It is no list, or one of lists of different lengths.
        values = np.array([])
    if values.ndim != 1 or not values.size or values.dtype.kind not in "biufU" or "" in values.tolist():
        raise InputError("give a list of numbers or of names.")
    if len(np.unique(values)) < len(values):
        raise InputError("a value occurs twice. Give each once.")
    return as_array(values, "a value") if values.dtype.kind == "f" else values
