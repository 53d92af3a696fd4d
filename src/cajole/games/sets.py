"""Action sets: compact and convex, each with a ball inside it. Their methods are NumPy code that can be traced."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_array, as_count, as_positive, require, settle
from cajole.errors import InputError

MOST_COORDINATES = 5_000


class ActionSet(ABC):
    """A set that holds the ball of `inner_radius` (the paper's r) around `centre` (p), within `lower` and `upper`."""

    centre: Any
    inner_radius: Any
    lower: Any
    upper: Any

    @property
    def dimension(self) -> int:
        return len(self.centre)

    @abstractmethod
    def project(self, point: Any) -> Any:
        """The point of the set nearest to `point`."""

    def project_shrunk(self, point: Any, factor: Any) -> Any:
        """Project onto the set contracted by `factor` towards its centre."""
        return self.centre + factor * (self.project(self.centre + (point - self.centre) / factor) - self.centre)


@dataclass(frozen=True, eq=False)
class Box(ActionSet):
    """Each coordinate between its bounds: `Box(0, 8)`, or `Box([0, 0], [5, 2])`."""

    lower: Any
    upper: Any

    def __post_init__(self) -> None:
        lower, upper = as_array(self.lower, "a lower bound"), as_array(self.upper, "an upper bound")
        shape = (max(lower.size, upper.size),)
        if not (lower.size and upper.size):
            raise InputError("the bounds are empty. Give a lower and an upper bound for each coordinate.")
        lower, upper = as_array(lower, "the lower bounds", shape), as_array(upper, "the upper bounds", shape)

        def reversed_bounds() -> str:
            index = np.argmax(lower >= upper)
            return f"the bounds [{lower[index]:g}, {upper[index]:g}] leave no room. Put the lower bound first."

        require(lower < upper, reversed_bounds)
        settle(self, lower=lower, upper=upper, centre=(lower + upper) / 2, inner_radius=np.min(upper - lower) / 2)

    def project(self, point: Any) -> Any:
        return np.minimum(np.maximum(point, self.lower), self.upper)

    def project_shrunk(self, point: Any, factor: Any) -> Any:
        half = factor * (self.upper - self.lower) / 2
        return np.minimum(np.maximum(point, self.centre - half), self.centre + half)


@dataclass(frozen=True, eq=False)
class Ball(ActionSet):
    """The points within `radius` of `centre`."""

    centre: Any
    radius: Any

    def __post_init__(self) -> None:
        centre, radius = _as_centre(self.centre), as_positive(self.radius, "the ball's radius")
        settle(self, centre=centre, radius=radius, inner_radius=radius, lower=centre - radius, upper=centre + radius)

    def project(self, point: Any) -> Any:
        offset = point - self.centre
        # The maximum comes before the root, whose slope at the centre is infinite.
        return self.centre + offset * (self.radius / np.sqrt(np.maximum(offset @ offset, self.radius**2)))


@dataclass(frozen=True, eq=False)
class Budget(ActionSet):
    """`size` amounts, none negative, that add up to at most `total`."""

    size: int
    total: Any

    def __post_init__(self) -> None:
        size = as_count(self.size, "the number of amounts", 1, MOST_COORDINATES)
        total = as_positive(self.total, "the budget")
        inner, ones = total / (size + math.sqrt(size)), np.ones(size)
        settle(
            self, size=size, total=total, inner_radius=inner, centre=inner * ones, lower=0 * ones, upper=total * ones
        )

    def project(self, point: Any) -> Any:
        # All amounts drop by one level: the highest that any set of the largest amounts needs to fit the budget.
        levels = (np.cumsum(np.sort(point)[::-1]) - self.total) / np.arange(1, self.size + 1)
        return np.maximum(point - np.maximum(np.max(levels), 0.0), 0.0)


@dataclass(frozen=True, eq=False)
class ConvexSet(ActionSet):
    """Your own set, given by its Euclidean `projection`.

    It must hold the ball of `inner_radius` around `centre`, and lie in that of `outer_radius`.
    """

    projection: Callable[[Any], Any]
    centre: Any
    inner_radius: Any
    outer_radius: Any

    def __post_init__(self) -> None:
        centre, inner = _as_centre(self.centre), as_positive(self.inner_radius, "inner_radius")
        outer = as_positive(self.outer_radius, "outer_radius")
        settle(self, centre=centre, inner_radius=inner, outer_radius=outer, lower=centre - outer, upper=centre + outer)
        directions = np.random.default_rng(0).normal(size=(64, len(centre)))
        for direction in directions / np.linalg.norm(directions, axis=1, keepdims=True):
            near = centre + inner * direction
            moved = as_array(self.projection(near), "what the projection returns", centre.shape) - near
            if np.linalg.norm(moved) > 1e-9 * inner:
                raise InputError(f"the projection moves {near}, so inner_radius is too large. Give a smaller one.")
            if np.linalg.norm(self.projection(centre + 2 * outer * direction) - centre) > outer * (1 + 1e-9):
                raise InputError("the set reaches beyond outer_radius. Give a larger one.")

    def project(self, point: Any) -> Any:
        return self.projection(point)


def _as_centre(values: Any) -> Any:
    centre = as_array(values, "the centre").ravel()
    if not centre.size:
        raise InputError("the centre is empty. Give a number for each coordinate.")
    return centre
