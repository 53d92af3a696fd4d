"""Menus: finite action sets, such as the rows of a table, the bids of an auction or a grid of prices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_array, settle
from cajole.engine.symbolic import is_symbolic
from cajole.engine.tables import index_behind, row_of
from cajole.errors import InputError


@dataclass(frozen=True, eq=False)
class Menu:
    """A finite set of actions. A learner picks an index from 0, and the game sees the value there.

    Attributes:
        values: A number for each action, or a row of numbers where an action has several coordinates.

    >>> Menu([1.0, 1.5, 2.0]).at(1).tolist()
    [1.5]
    """

    values: Any

    finite = True

    def __post_init__(self) -> None:
        values = as_array(self.values, "a menu")
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(f"a menu is a list of numbers, or of rows of numbers, got shape {values.shape}.")
        settle(self, values=values)

    @cached_property
    def points(self) -> np.ndarray:
        """The values, by action and coordinate."""
        return self.values.reshape(self.size, -1)

    @property
    def size(self) -> int:
        """The number of actions."""
        return len(self.values)

    @property
    def dimension(self) -> int:
        """The number of coordinates of an action."""
        return self.points.shape[1]

    @property
    def lower(self) -> np.ndarray:
        """The least value of each coordinate."""
        return self.points.min(axis=0)

    @property
    def upper(self) -> np.ndarray:
        """The greatest value of each coordinate."""
        return self.points.max(axis=0)

    def at(self, index: Any) -> Any:
        """The coordinates of the action with that index."""
        return np.reshape(1.0 * index, (1,)) if self._counts_from_zero else row_of(self.points, index)

    def roughly_at(self, index: Any) -> Any:
        """`at(index)` up to rounding, which for even steps needs no look-up."""
        if self.dimension > 1 or not self._spacing:
            return self.at(index)
        return self.points[0] + self._spacing * index

    def move_behind(self, action: Any) -> Any:
        """In a compiled round, the index for which `at` gave `action`. None if that is not known."""
        return index_behind(self.points, action)

    def index_of(self, value: Any) -> Any:
        """The index of the action whose one coordinate is `value`."""
        if self._counts_from_zero:
            return value
        if (move := self.move_behind(value)) is not None:
            return move
        if self._spacing:
            return np.floor((value - self.points[0, 0]) / self._spacing + 0.5)
        return sum(index * (value == point) for index, point in enumerate(self.points[:, 0]))

    @cached_property
    def _counts_from_zero(self) -> bool:
        return isinstance(self.values, np.ndarray) and np.array_equal(self.values, np.arange(self.size))

    @cached_property
    def _spacing(self) -> float:
        """The step between evenly spaced values, and 0 for any others."""
        if is_symbolic(self.values):
            return 0.0
        steps = np.diff(self.points[:, 0])
        return float(steps.mean()) if steps.size and np.allclose(steps, steps[0], rtol=1e-9, atol=0) else 0.0
