"""The radius of each coordinate's dither: how users state it, and how results show it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cajole.checks import as_array, as_number, as_positive, check_known, require
from cajole.engine.symbolic import stack
from cajole.errors import at
from cajole.games.game import Game


def stated_radii(game: Game, setting: Any) -> list[list[Any]]:
    """The radii that a scenario's `radius` states.

    Args:
        game: The game whose players and coordinates the setting names.
        setting: None; a number or a list, which holds for every player; or a dictionary whose keys are players or
            coordinates. A player's value is a number, a list, or a dictionary by her coordinates.

    Returns:
        For each player, an entry for each of her coordinates: 0 if it is fixed, and None if nothing is stated.

    Raises:
        InputError: If a name is unknown, a list has the wrong length, or a free coordinate's radius is not above 0.
    """
    given = setting if isinstance(setting, Mapping) else dict.fromkeys(game.names, setting)
    names = set(game.names)
    with at("radius"):
        check_known("player or coordinate", given, [*game.names, *game.coordinates])
    radii = []
    for player, actions, own in zip(game.names, game.sets, game.slices, strict=True):
        coordinates = game.coordinates[own]
        by_coordinate = {name: given.get(name) for name in coordinates if name not in names}
        with at(f"players.{player}"):
            by_coordinate |= _by_coordinate(coordinates, given.get(player))
            is_dithered = np.zeros(len(coordinates), bool) if actions.finite else actions.free
            pairs = zip(coordinates, is_dithered, strict=True)
            radii.append([_checked(by_coordinate.get(name), free=free) for name, free in pairs])
            if not actions.finite and actions.flat:
                _check_alike([radius for radius, free in zip(radii[-1], actions.free, strict=True) if free])
    return radii


def shared_radius(radii: np.ndarray) -> float | None:
    """The one radius of all the coordinates that are not fixed, or None if they differ."""
    largest = radii.max()
    return float(largest) if ((radii == largest) | (radii == 0)).all() else None


def radii_by_player(
    owners: Sequence[str], coordinates: Sequence[str], radii: np.ndarray
) -> dict[str, float | dict[str, float]]:
    """Radii as results show them.

    Args:
        owners: The name of each coordinate's player.
        coordinates: The coordinates' names.
        radii: A radius for each coordinate.

    Returns:
        By player: a number if her coordinates share one radius, and otherwise a dictionary by coordinate.
    """
    tables: dict[str, dict[str, float]] = {}
    for owner, coordinate, radius in zip(owners, coordinates, radii.tolist(), strict=True):
        tables.setdefault(str(owner), {})[str(coordinate)] = radius
    shared = {owner: shared_radius(np.array(list(table.values()))) for owner, table in tables.items()}
    return {owner: tables[owner] if radius is None else radius for owner, radius in shared.items()}


def _by_coordinate(coordinates: Sequence[str], given: Any) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        return dict(zip(coordinates, as_array(given, "radius", (len(coordinates),)), strict=True))
    with at("radius"):
        check_known("coordinate", given, coordinates)
    return given


def _check_alike(radii: Sequence[Any]) -> None:
    message = "amounts with an exact total share one radius. Give one number for all of them."
    if any(radius is not None for radius in radii):
        require(all(radius is not None for radius in radii) and stack(radii) == radii[0], lambda: message)


def _checked(radius: Any, *, free: bool) -> Any:
    if free:
        return None if radius is None else as_positive(radius, "radius")
    if radius is not None:
        as_number(radius, "radius", 0)
    return 0.0
