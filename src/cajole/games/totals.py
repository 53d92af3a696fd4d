"""Action sets of amounts that share a total: at most a budget, or exactly a demand to be routed or charged."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_array, as_count, as_positive, require, settle
from cajole.engine.symbolic import stack
from cajole.games.sets import MOST_COORDINATES, ActionSet, known_values

MOST_CAPPED = 200
"""With caps, a projection takes time in the square of the number of amounts."""


@dataclass(frozen=True, eq=False)
class _Amounts(ActionSet):
    size: int
    total: Any
    caps: Any = None

    def __post_init__(self) -> None:
        most = MOST_COORDINATES if self.caps is None else MOST_CAPPED
        size, total = as_count(self.size, "the number of amounts", 1, most), as_positive(self.total, "the total")
        upper = total * np.ones(size)
        if self.caps is not None:
            settle(self, caps=as_array(self.caps, "the caps", (size,)))
            require(self.caps >= 0, lambda: "a cap is negative. Give 0 for an amount that must stay at 0.")
            upper = np.minimum(self.caps, total)
        settle(self, size=size, total=total, lower=np.zeros(size), upper=upper)
        require(self.free.any(), lambda: "every cap is 0, which leaves no choice. Raise one.")

    @property
    def free(self) -> np.ndarray:
        return np.asarray(known_values(self.upper) != 0)

    @property
    def diameter(self) -> Any:
        return np.minimum(self.total * math.sqrt(min(self.size, 2)), np.linalg.norm(self.upper))

    def _lowered(self, point: Any, level: Any) -> Any:
        lowered = np.maximum(point - level, 0.0)
        return lowered if self.caps is None else np.minimum(lowered, self.upper)

    def _level(self, point: Any) -> Any:
        """By how much all amounts must drop so that, each kept between 0 and its cap, they add up to the total."""
        if self.caps is None:
            # It is the highest level that any number of the largest amounts needs.
            return np.max((np.cumsum(np.sort(point)[::-1]) - self.total) / np.arange(1, self.size + 1))
        # The sum is linear in the level between the corners, where an amount meets 0 or leaves its cap.
        leaves_cap = point - self.upper
        corners = np.concatenate([point, leaves_cap])
        sums = stack([np.sum(self._lowered(point, corner)) for corner in corners])
        corner = np.max(np.where(sums >= self.total, corners, np.min(corners)))
        capped, moving = leaves_cap > corner, (leaves_cap <= corner) & (point > corner)
        surplus = np.sum(np.where(capped, self.upper, np.where(moving, point - corner, 0.0))) - self.total
        return corner + surplus / np.maximum(np.sum(np.where(moving, 1.0, 0.0)), 1.0)


@dataclass(frozen=True, eq=False)
class Budget(_Amounts):
    """Amounts, none negative, that add up to at most a total.

    Args:
        size: How many there are.
        total: The most that they add up to.
        caps: The most that each may be, or one number for all. An amount with a cap of 0 is fixed.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        count = self.free.sum()
        inner = np.minimum(self.total / (count + math.sqrt(count)), np.min(self.upper[self.free]) / 2)
        # The ball could sit in the corner at 0. It moves out towards the middle of the caps while the total allows.
        spare, way_to_middle = self.total - inner * (count + math.sqrt(count)), self.free * (self.upper / 2 - inner)
        share = np.minimum(spare / (2 * np.sum(way_to_middle) + np.finfo(float).eps * self.total), 1.0)
        outwards = 0.0 if self.caps is None else share * way_to_middle
        settle(self, inner_radius=inner, centre=self.free * inner + outwards)

    def project(self, point: Any) -> Any:
        return self._lowered(point, np.maximum(self._level(point), 0.0))


@dataclass(frozen=True, eq=False)
class Simplex(_Amounts):
    """Amounts, none negative, that add up to exactly a total. A learner's probes keep that total too.

    Args:
        size: How many there are.
        total: What they add up to.
        caps: The most that each may be, or one number for all. An amount with a cap of 0 is fixed.
    """

    flat = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            np.sum(self.upper) > self.total,
            lambda: (
                f"a total of {self.total:g} leaves no choice in amounts that add up to at most "
                f"{np.sum(self.upper):g}. Lower the total, raise the caps or add an amount."
            ),
        )
        centre = self.upper * (self.total / np.sum(self.upper))
        # A move of length 1 that keeps the total changes no amount by more than this.
        longest = math.sqrt(1 - 1 / self.free.sum())
        settle(self, centre=centre, inner_radius=np.min(np.minimum(centre, self.upper - centre)[self.free]) / longest)

    def project(self, point: Any) -> Any:
        return self._lowered(point, self._level(point))

    def along(self, offset: Any) -> Any:
        return self.free * (offset - np.sum(offset[self.free]) / self.free.sum())
