"""What the markets of the catalogue share: a table of firms, its checks, and the `[market]` table that records it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from cajole.checks import as_array, as_list, check_one_spelling, require
from cajole.engine.symbolic import Symbolic, stack
from cajole.errors import InputError, at
from cajole.games.continuous import ContinuousGame, OfProfile
from cajole.games.player import Player
from cajole.games.sets import MOST_COORDINATES, Box, as_bounds, filled

PerFirm = Annotated[Any, "one value for all firms, or a list with an entry for each"]
"""Marks the arguments that are columns of a table of firms."""

Labels = Annotated[Any, "a name for each firm, which puts those with the same one together"]
"""Marks the columns that hold text."""

Names = Sequence[str] | None

OfRows = Callable[[Any], Any]
"""A function of all the actions, in the order of the rows."""


class Firms:
    """Named firms with their `columns`. A column that is None is left for the market to derive.

    With an `owner` column, each row is a plant or a product, and the rows of one owner are one player's coordinates.
    """

    def __init__(self, names: Names, **columns: Any) -> None:
        self.columns = {key: value for key, value in columns.items() if value is not None}
        lengths = {key: len(value) for key, value in self.columns.items() if _is_list(value)}
        if names is not None:
            names = as_list(names, "names")
            lengths["names"] = len(names)
        if not lengths:
            raise InputError("nothing says how many firms there are. Give names, or a list with a value for each firm.")
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{key} has {length}" for key, length in lengths.items())
            raise InputError(f"the lists differ in length ({counts}). Give one entry for each firm.")
        self.count = max(lengths.values())
        if not 1 <= self.count <= MOST_COORDINATES:
            raise InputError(f"there are {self.count:,} firms. A market has between 1 and {MOST_COORDINATES:,}.")
        self.names = [f"firm{index + 1}" for index in range(self.count)] if names is None else list(map(str, names))

    def numbers(self, key: str, default: Any = None) -> Any:
        """A column with one number for each firm."""
        return as_array(self.columns.get(key, default), key, (self.count,))

    def ceilings(self, key: str, default: Any = None) -> Any:
        """The same for an upper bound, where `inf` is none."""
        bounds, unbounded = as_bounds(self.columns.get(key, default), "upper", key)
        return filled(as_array(bounds, key, (self.count,)), np.broadcast_to(unbounded, self.count), np.inf)

    def entries(self, key: str) -> list[Any]:
        """Each firm's entry in a column, as it was given."""
        value = self.columns[key]
        return list(value) if _is_list(value) else [value] * self.count

    def arrays(self, key: str, shape: tuple[int, ...] | None = None) -> list[Any]:
        """A column whose entries are arrays."""
        return self._each(lambda entry: as_array(entry, key, shape), self.entries(key))

    def labels(self, key: str) -> list[str]:
        """A column of names. A row without one, or without the column, stands by itself under its own name."""
        entries = self.entries(key) if key in self.columns else [""] * self.count
        return [_as_label(entry) or name for entry, name in zip(entries, self.names, strict=True)]

    def groups(self, key: str) -> dict[str, list[int]]:
        """The rows under each label of a column, in the order of their first."""
        rows: dict[str, list[int]] = {}
        for row, label in enumerate(self.labels(key)):
            rows.setdefault(label, []).append(row)
        check_one_spelling(key, rows)
        return rows

    def require(self, holds: Any, fault: str) -> None:
        """Refuse the first firm for which a condition does not hold."""
        require(holds, lambda: f"{self.names[int(np.argmin(holds))]}: {fault}")

    def game(
        self,
        market: str,
        settings: Mapping[str, Any],
        lower: Any,
        upper: Any,
        quantities: Mapping[str, OfRows],
        action_noun: str = "action",
        **objectives: OfRows,
    ) -> ContinuousGame:
        """The game in which each firm picks from a box.

        Args:
            market: Its name in the catalogue.
            settings: The numbers that hold for the whole market.
            lower: Each row's lower bounds.
            upper: Each row's upper bounds.
            quantities: What else is measured, by name.
            action_noun: What pages call an action.
            **objectives: `costs` or `payoffs`, which gives one for each row.
        """
        boxes = self._each(Box, lower, upper)
        own = {key: self.entries(key) for key, value in self.columns.items() if _is_list(value)}
        common = {key: value for key, value in self.columns.items() if key not in own}
        firms = [{"name": name} | {key: own[key][index] for key in own} for index, name in enumerate(self.names)]
        table = {"name": market, **settings, **common, "firms": firms}
        if "owner" in self.columns:
            return self._owned(boxes, table, objectives["payoffs"], quantities, action_noun)
        functions: dict[str, Any] = {kind: OfProfile(function) for kind, function in objectives.items()}
        measured = {name: OfProfile(quantity) for name, quantity in quantities.items()}
        players = list(map(Player, self.names, boxes))
        return ContinuousGame(players, quantities=measured, market=table, action_noun=action_noun, **functions)

    def _owned(
        self,
        boxes: Sequence[Box],
        table: Mapping[str, Any],
        payoffs: OfRows,
        quantities: Mapping[str, OfRows],
        action_noun: str,
    ) -> ContinuousGame:
        """The game between the owners, in which a profile lists each one's rows together."""
        owners, counts = self.groups("owner"), Counter(self.names)
        # Several owners may each have a plant called "gas".
        coordinates = [
            name if counts[name] == 1 else f"{owner}_{name}"
            for owner, name in zip(self.labels("owner"), self.names, strict=True)
        ]
        players = [
            Player(owner, {coordinates[row]: (boxes[row].lower[0], boxes[row].upper[0]) for row in rows})
            for owner, rows in owners.items()
        ]
        if sum(len(player.coordinates) for player in players) < self.count:
            twice = next(name for name, count in Counter(coordinates).items() if count > 1)
            raise InputError(f"{twice!r} names two rows of one owner. Give each its own name.")
        places = np.argsort(np.concatenate(list(owners.values())))

        def totals(actions: Any) -> Any:
            by_row = payoffs(actions)
            return stack([by_row[rows].sum() for rows in owners.values()])

        def of_profile(function: OfRows) -> OfProfile:
            return OfProfile(lambda profile: function(profile[places]))

        measured = {name: of_profile(quantity) for name, quantity in quantities.items()}
        return ContinuousGame(
            players, payoffs=of_profile(totals), quantities=measured, market=table, action_noun=action_noun
        )

    def _each(self, make: Callable[..., Any], *columns: Any) -> list[Any]:
        made = []
        for name, *entries in zip(self.names, *columns, strict=True):
            with at(name):
                made.append(make(*entries))
        return made


def _as_label(entry: Any) -> str:
    """A cell as a name, or "" if it is missing, which a data frame marks with None, NaN or NA."""
    if entry is None or (not isinstance(entry, str) and str(entry) in ("nan", "<NA>")):
        return ""
    return " ".join(str(entry).split())


def _is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray | Symbolic):
        return value.ndim > 0
    return hasattr(value, "__len__") and not isinstance(value, str | Mapping)
