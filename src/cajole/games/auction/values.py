"""Bidders' values or costs: fixed, drawn from a histogram, or drawn together as a row of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_array, settle
from cajole.engine.random import Random
from cajole.engine.tables import count_at_most, lookup
from cajole.errors import InputError

ROUNDED_PROBABILITIES = 0.02
"""How far from 1 probabilities may add up, as when they were rounded to two places."""
ROUNDING = 1e-9
"""How far from 1 rounding alone may leave their sum."""


@dataclass(frozen=True)
class RandomValue:
    """A value or a cost that is drawn afresh each round from a histogram.

    Attributes:
        values: What may be drawn. Repeated ones are merged, and those that never occur are left out.
        probabilities: A probability or a count for each. By default all are equally likely.
        notes: What a page should say of how it was read.

    >>> RandomValue([1, 2, 3, 1], [10, 20, 0, 10])
    RandomValue(values=(1.0, 2.0), probabilities=(0.5, 0.5))
    """

    values: Sequence[float]
    probabilities: Sequence[float] = ()
    notes: Sequence[str] = field(default=(), compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        values = as_array(self.values, "a value")
        if values.ndim != 1 or not values.size:
            raise InputError(f"a random value needs a list of one or more values, got {self.values!r:.60}.")
        chances = as_chances(self.probabilities, len(values), "values")
        total = np.sum(self.probabilities)
        if 0 < np.max(self.probabilities, initial=0) < 1 and abs(total - 1) > ROUNDED_PROBABILITIES:
            raise InputError(f"probabilities must add up to 1, and these add up to {total:.12g}. Or give counts.")
        # In the order given, on which the draws of a saved run depend.
        distinct, first, places = np.unique(values, return_index=True, return_inverse=True)
        merged = np.bincount(places, chances)
        kept = np.argsort(first)
        kept = kept[merged[kept] > 0]
        settle(self, values=tuple(distinct[kept].tolist()), probabilities=tuple(merged[kept].tolist()))

    @property
    def mean(self) -> float:
        """The expected value."""
        return float(np.dot(self.values, self.probabilities))

    def quantiles(self, levels: ArrayLike) -> np.ndarray:
        """For each level in [0, 1], the lowest value that is not exceeded with at least that probability."""
        levels = np.asarray(levels, float)
        return np.quantile(self.array, levels, weights=self.probabilities, method="inverted_cdf")

    def draw(self, random: Random) -> Any:
        """The position of this round's value."""
        return draw_index(self._thresholds, random)

    @cached_property
    def array(self) -> np.ndarray:
        """The values, as one array that every lookup shares."""
        return np.array(self.values)

    @cached_property
    def _thresholds(self) -> np.ndarray:
        return np.cumsum(self.probabilities)[:-1]


@dataclass(frozen=True, eq=False)
class JointValues:
    """All bidders' values or costs, drawn together each round as one row of a table, so that they may be correlated.

    Attributes:
        rows: Shape (draws, bidders).
        weights: A probability or a count for each row. By default all are equally likely.
        names: The bidders' names, where the table has them.
        absences: How many cells of the table were empty, and were read as a value of 0.
        notes: What a page should say of how it was read.
    """

    rows: Any
    weights: Any = ()
    names: Sequence[str] | None = field(default=None, kw_only=True)
    absences: int = field(default=0, repr=False, kw_only=True)
    notes: Sequence[str] = field(default=(), repr=False, kw_only=True)

    def __post_init__(self) -> None:
        rows = as_array(self.rows, "the table of draws")
        if rows.ndim != 2 or not rows.size:
            raise InputError(f"joint draws are rows with a number for each bidder, got shape {rows.shape}.")
        chances = as_chances(self.weights, len(rows), "rows")
        settle(self, rows=rows[chances > 0], weights=chances[chances > 0])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, JointValues)
            and np.array_equal(self.rows, other.rows)
            and np.array_equal(self.weights, other.weights)
        )

    def __hash__(self) -> int:
        return hash(self.rows.shape)

    def __len__(self) -> int:
        """How many bidders there are."""
        return self.rows.shape[1]

    @cached_property
    def marginals(self) -> tuple[RandomValue, ...]:
        """Each bidder's own distribution, with her values in rising order."""
        return tuple(
            RandomValue(np.unique(column).tolist(), np.bincount(places, self.weights).tolist())
            for column, places in zip(self.rows.T, self.contexts.T, strict=True)
        )

    @cached_property
    def contexts(self) -> np.ndarray:
        """The rows, with each value replaced by its position in its bidder's marginal."""
        return np.column_stack([np.unique(column, return_inverse=True)[1] for column in self.rows.T])

    def draw(self, random: Random) -> list[Any]:
        """The position of each bidder's value in this round."""
        return list(lookup(self.contexts, draw_index(self._thresholds, random)))

    @cached_property
    def _thresholds(self) -> np.ndarray:
        return np.cumsum(self.weights)[:-1]


def draw_index(thresholds: np.ndarray, random: Random) -> Any:
    """A position drawn by the running sums of all chances but the last. A certainty draws nothing."""
    return count_at_most(thresholds, random.uniform()) if len(thresholds) else 0


def as_chances(weights: Any, count: int, what: str) -> np.ndarray:
    """`weights` for `count` of `what`, scaled to add up to 1. Probabilities that do so already keep every digit."""
    weights = as_array(weights, "a probability")
    if not weights.size:
        return np.full(count, 1 / count)
    if weights.shape != (count,):
        raise InputError(f"there are {count} {what} but {weights.size} probabilities. Give one for each.")
    if weights.min() < 0:
        raise InputError(f"a probability or a count cannot be negative, got {weights.min():g}.")
    if not (total := weights.sum()):
        raise InputError("every probability or count is 0. Give at least one that is not.")
    return weights if abs(total - 1) <= ROUNDING else weights / total
