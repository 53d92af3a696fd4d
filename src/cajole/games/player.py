"""A player of a continuous game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cajole.checks import settle
from cajole.documents import settings
from cajole.errors import InputError
from cajole.games.game import coordinate_names
from cajole.games.sets import ActionSet, Ball, Box
from cajole.games.totals import Budget, Simplex

Expression = str | Callable[..., Any]
"""A formula, or a function with arguments named after coordinates, players, parameters or `x`, the whole profile."""


@dataclass(frozen=True, eq=False)
class Player:
    """A player of a continuous game. Give her either a `cost` or a `payoff`.

    Attributes:
        name: Her name.
        actions: A set such as a `Box`, or `{coordinate: (lower, upper)}`.
        cost: What she minimises: a formula, or a function with arguments named after coordinates, players, parameters
            or `x`, the whole profile.
        payoff: What she maximises, likewise.
        coordinates: Names for those of a set. By default a single one is named as she is, and several are numbered.
    """

    name: str
    actions: Any
    cost: Expression | None = None
    payoff: Expression | None = None
    coordinates: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.actions, Mapping):
            bounds = [_as_pair(pair, name) for name, pair in self.actions.items()]
            box = Box([pair[0] for pair in bounds], [pair[1] for pair in bounds])
            settle(self, coordinates=tuple(self.actions), actions=box)
        if not isinstance(self.actions, ActionSet):
            raise InputError(
                f"the actions of {self.name} must be a set such as Box(0, 1), or {{name: (lower, upper)}}."
            )
        size = self.actions.dimension
        settle(self, coordinates=tuple(self.coordinates or coordinate_names(self.name, size)))
        if len(self.coordinates) != size:
            raise InputError(f"{self.name} names {len(self.coordinates)} coordinates for a set that has {size}.")

    def document(self) -> dict[str, Any]:
        """Her table in a scenario file."""
        actions, names = self.actions, list(self.coordinates)
        table: dict[str, Any]
        if type(actions) is Box:
            table = {"actions": {name: [actions.lower[at], actions.upper[at]] for at, name in enumerate(names)}}
        elif type(actions) is Ball:
            table = {"actions": names, "ball": settings(actions)}
        elif type(actions) in (Budget, Simplex):
            table = {"actions": names, "total" if actions.flat else "budget": actions.total, "caps": actions.caps}
        else:
            table = {"actions": names, "set": actions}
        return table | ({"cost": self.cost} if self.payoff is None else {"payoff": self.payoff})


def _as_pair(bounds: Any, coordinate: str) -> Sequence[Any]:
    """A lower and an upper bound, which the box checks further."""
    if isinstance(bounds, str | Mapping) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise InputError(f"[lower, upper] of {coordinate} must have shape (2,), got {bounds!r:.60}.")
    return list(bounds)
