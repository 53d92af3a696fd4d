"""Convex action sets. Their methods are NumPy code that can be traced."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cajole.checks import as_array, as_positive, require, settle
from cajole.engine.symbolic import Symbolic, is_symbolic, lift, stack
from cajole.errors import InputError

MOST_COORDINATES = 5_000
ROUNDING_ROOM = 1024
"""Spare room between a probe and the edge of its set, in rounding errors of the probe, so that none is ever clipped."""


class ActionSet(ABC):
    """A closed convex set of actions.

    Attributes:
        centre: A point well inside the set (the paper's p), with an entry for each coordinate.
        inner_radius: The radius of a ball around `centre` that the set holds (the paper's r).
        lower: For each coordinate, a bound that no action is below.
        upper: For each coordinate, a bound that no action is above.
        separable: Whether each coordinate has its own bounds and no other limit, so that each may have its own units.
        flat: Whether it lies in a plane, such as that of an exact total. Its inner ball then lies in that plane.
    """

    centre: Any
    inner_radius: Any
    lower: Any
    upper: Any
    separable: ClassVar[bool] = False
    flat: ClassVar[bool] = False

    finite = False

    @property
    def dimension(self) -> int:
        """The number of coordinates."""
        return len(self.centre)

    @property
    def free(self) -> np.ndarray:
        """For each coordinate, whether it can take more than one value."""
        return np.ones(self.dimension, bool)

    @property
    def room(self) -> Any:
        """For each coordinate, the reach of probes at which the shrunken set is down to a point. It may be infinite."""
        return self.inner_radius * np.ones(self.dimension)

    @property
    def span(self) -> Any:
        """For each coordinate, a finite width for a first look at the set: its own, where that is finite."""
        return self.upper - self.lower

    @property
    def diameter(self) -> Any:
        """The greatest distance between two of its points; for a set of your own, that of the ball around it."""
        return np.max(self.upper - self.lower)

    @abstractmethod
    def project(self, point: Any) -> Any:
        """The point of the set nearest to `point`."""

    def along(self, offset: Any) -> Any:
        """The part of `offset` that stays in the plane of a `flat` set. In any other set that is all of it."""
        return offset

    def shrunk(self, reach: Any, rounding: float = 0.0) -> Callable[[Any], Any]:
        """The projection onto the part of the set that leaves room for probes.

        That part is the set contracted towards its centre.

        Args:
            reach: For each coordinate, its radius times the greatest length of an offset. It must be below `room`.
            rounding: The relative error of the arithmetic in which probes are played.
        """
        farthest = np.max(np.maximum(abs(self.lower), abs(self.upper)))
        margin = np.max(reach) * (1 + ROUNDING_ROOM * rounding) + 4 * self.dimension * rounding * farthest
        factor = np.maximum(1 - margin / self.inner_radius, rounding)

        def project(point: Any) -> Any:
            stretched = self.centre + (point - self.centre) / factor
            return self.centre + factor * (self.project(stretched) - self.centre)

        return project


@dataclass(frozen=True, eq=False)
class Box(ActionSet):
    """Each coordinate between its bounds: `Box(0, 8)`, or `Box([0, 0], [5, inf])`.

    Args:
        lower: A number for each coordinate, or one for all. `-inf` is no bound.
        upper: The same, where `inf` is no bound. A coordinate whose bounds are equal is fixed.
    """

    lower: Any
    upper: Any
    _free: np.ndarray = field(init=False, repr=False)
    _finite_bounds: tuple[Any, Any] = field(init=False, repr=False)

    separable = True

    def __post_init__(self) -> None:
        lower, no_floor = as_bounds(self.lower, "lower")
        upper, no_ceiling = as_bounds(self.upper, "upper")
        if not (lower.size and upper.size):
            raise InputError("the bounds are empty. Give a lower and an upper bound for each coordinate.")
        shape = (max(lower.size, upper.size),)
        lower, upper = as_array(lower, "the lower bounds", shape), as_array(upper, "the upper bounds", shape)
        no_floor, no_ceiling = np.broadcast_to(no_floor, shape), np.broadcast_to(no_ceiling, shape)
        # An open end gets a stand-in, two units or twice the other bound's size away, which only a first look uses.
        both = no_floor & no_ceiling
        low = filled(filled(lower, no_floor, upper - 2 * np.maximum(abs(upper), 1)), both, -1.0)
        high = filled(filled(upper, no_ceiling, lower + 2 * np.maximum(abs(lower), 1)), both, 1.0)
        free = known_values(high - low) != 0

        def reversed_bounds() -> str:
            index = np.argmax(low > high)
            return f"the bounds [{low[index]:g}, {high[index]:g}] leave no room. Put the lower bound first."

        require((low < high)[free], reversed_bounds)
        settle(self, lower=filled(lower, no_floor, -math.inf), upper=filled(upper, no_ceiling, math.inf))
        settle(self, centre=(low + high) / 2, _free=free, _finite_bounds=(low, high))
        settle(self, inner_radius=np.min(self.span[free]) / 2 if free.any() else 0.0)

    @property
    def free(self) -> np.ndarray:
        return self._free

    @cached_property
    def room(self) -> Any:
        return (self.upper - self.lower) / 2

    @cached_property
    def span(self) -> Any:
        low, high = self._finite_bounds
        return high - low

    @property
    def diameter(self) -> Any:
        return np.linalg.norm(self.upper - self.lower)

    def project(self, point: Any) -> Any:
        return np.minimum(np.maximum(point, self.lower), self.upper)

    def shrunk(self, reach: Any, rounding: float = 0.0) -> Callable[[Any], Any]:
        """In a box, each coordinate keeps its own reach away from each of its bounds."""
        at_lower, at_upper = (
            self.free * (reach * (1 + ROUNDING_ROOM * rounding) + 4 * rounding * abs(bound))
            for bound in self._finite_bounds
        )
        lower, upper = self.lower + at_lower, self.upper - at_upper
        return lambda point: np.minimum(np.maximum(point, lower), upper)


@dataclass(frozen=True, eq=False)
class Ball(ActionSet):
    """The points within a distance of a centre.

    Attributes:
        centre: A number for each coordinate.
        radius: The distance.
    """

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
class ConvexSet(ActionSet):
    """Your own convex set.

    Attributes:
        projection: A function from any point to the nearest one of the set, both of shape (coordinates,).
        centre: A point well inside it.
        inner_radius: The set holds the ball of this radius around the centre.
        outer_radius: The set lies in the ball of this radius around the centre.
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


def as_bounds(values: Any, side: str, what: str = "") -> tuple[Any, np.ndarray]:
    """The "lower" or "upper" bounds with 0 in place of each open end, and where those are."""
    open_end = -math.inf if side == "lower" else math.inf
    what = what or f"the {side} bound"
    if is_symbolic(values):
        bounds = lift(values)
        unbounded = known_values(bounds) == open_end
        return filled(bounds, unbounded, 0.0), unbounded
    entries = np.array(values, dtype=object)
    unbounded = np.array([isinstance(entry, float) and entry == open_end for entry in entries.flat], bool)
    unbounded = unbounded.reshape(entries.shape)
    return as_array(np.where(unbounded, 0.0, entries).tolist(), what), unbounded


def known_values(values: Any) -> np.ndarray:
    """The values as numbers, with NaN for those that a sweep varies."""
    if not isinstance(values, Symbolic):
        return values
    known = [float(entry) if entry.is_constant() else math.nan for entry in values.column.elements()]
    return np.reshape(known, values.shape)


def filled(values: Any, places: np.ndarray, others: Any) -> Any:
    """`values`, with `others` at `places`."""
    return stack(np.where(places, others, values)) if places.any() else values


def _as_centre(values: Any) -> Any:
    centre = as_array(values, "the centre").ravel()
    if not centre.size:
        raise InputError("the centre is empty. Give a number for each coordinate.")
    return centre
