"""The product of the action sets at many points of a family, with its projection and that projection's slope."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.equilibria.continuous.batch import ALL, Batched, Rows, at_rows, nonzeros, places_of, tabulate
from cajole.games.sets import ActionSet

PROJECTION_STEP = 1e-7
"""The width, in units, of the differences that give the slope of a projection that cannot be traced."""
LEAST_SHRUNKEN = 1e-6
"""The share of a set that is kept when probes leave it no room, so that its projection is still defined."""
TOUCHING_MARGIN, LEAST_MOVE = 1e-6, 1e-8
"""In units. An action touches a bound if keeping that margin moves it by more than rounding and a solver's error do."""
WIDEST_OWN_OFFSET = 1.8
"""Each sample scales its coordinates' own offsets by up to this, so some keep in step and some reach the boundary."""

_BY_POINT = ("values", "centre", "lower", "upper", "room", "spans", "units", "factors")


class Region:
    """Action sets whose numbers may be symbols. Its arrays are by point and coordinate; one row serves all points.

    Args:
        sets: Each player's set.
        parameters: The symbols that the sets may hold.
        values: A row of their values for each point.
        traced: Whether the sets' projections can be traced.

    Attributes:
        owners: For each coordinate, the position of its player.
        boxed: For each coordinate, whether its own bounds are all that limits it.
        free: For each coordinate, whether it can take more than one value.
        units: The yardstick that frees tolerances of the user's units. It starts as half the sets' width, and
            `with_units` puts the game's own scale in its place.
    """

    def __init__(self, sets: Sequence[ActionSet], parameters: Symbolic, values: np.ndarray, *, traced: bool) -> None:
        self.sets, self.values, self._parameters, self._traced = sets, values, parameters, traced
        sizes = [actions.dimension for actions in sets]
        self.owners = np.repeat(np.arange(len(sets)), sizes)
        self.firsts = np.cumsum([0, *sizes[:-1]])
        self.boxed = np.array([actions.separable for actions in sets])[self.owners]
        self.all_boxed = bool(self.boxed.all())
        self.free = np.concatenate([actions.free for actions in sets])
        self.centre, self.lower, self.upper, self.room, self.spans = (
            tabulate(np.concatenate([getattr(actions, name) for actions in sets]), parameters, values)
            for name in ("centre", "lower", "upper", "room", "span")
        )
        self.units = np.where(self.free, np.where(self.boxed, self.spans / 2, self.room), 1.0)
        self.factors = np.ones((1, len(self.owners)))
        if traced and not self.all_boxed:
            self._projections = self._trace_projection()

    def take(self, rows: Rows) -> Self:
        """The region at some of its points."""
        return self._changed(**{name: at_rows(getattr(self, name), rows) for name in _BY_POINT})

    def with_units(self, units: np.ndarray) -> Self:
        """The region with another yardstick."""
        return self._changed(units=units)

    def fits(self, reaches: np.ndarray) -> np.ndarray:
        """By point, whether the sets have room for probes of these `reaches`."""
        return np.asarray((reaches < self.room)[:, self.free].all(axis=1))

    def shrunk(self, reaches: np.ndarray) -> Self:
        """The region that leaves room for probes of these `reaches`, as `ActionSet.shrunk` does."""
        reaches = np.fmin(self.largest_by_set(reaches), (1 - LEAST_SHRUNKEN) * self.room)
        margins = np.where(self.boxed, reaches, 0.0)
        factors = np.maximum(self.factors - (reaches - margins) / np.where(self.boxed, 1.0, self.room), LEAST_SHRUNKEN)
        return self._changed(lower=self.lower + margins, upper=self.upper - margins, factors=factors)

    def holding(self, actions: np.ndarray, held: np.ndarray) -> Self:
        """The region with the coordinates `held` fixed at `actions`. A set that is no box is held whole."""
        held = self.largest_by_set(held)
        return self._changed(lower=np.where(held, actions, self.lower), upper=np.where(held, actions, self.upper))

    def project(self, points: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """The nearest profiles of the region."""
        lower, upper = at_rows(self.lower, rows, points.ndim), at_rows(self.upper, rows, points.ndim)
        clipped = np.minimum(np.maximum(points, lower), upper)
        if self.all_boxed:
            return clipped
        centre, factors = at_rows(self.centre, rows, points.ndim), at_rows(self.factors, rows, points.ndim)
        stretched = self._stretched(points, rows)
        nearest = self._project_whole(stretched, rows)
        nearest = np.where(nearest == stretched, points, nearest + (1 - factors) * (centre - nearest))
        return np.where(self.boxed | (lower == upper), clipped, nearest)

    def inside(self, profiles: np.ndarray, margins: Any, rows: Rows = ALL) -> np.ndarray:
        """The nearest profiles that are `margins` units away from the edges of the sets."""
        region = self.take(rows)
        return region.shrunk(margins * region.units).project(profiles)

    def unblocked(self, points: np.ndarray) -> np.ndarray:
        """Which coordinates no bound of their own stops from following `points`."""
        within = (self.lower <= points) & (points <= self.upper)
        return (within | ~self.boxed) & (self.lower < self.upper)

    def times_slope(self, matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`matrices` times the Jacobian of the projection at `points`."""
        matrices = matrices * self.unblocked(points)[:, None, :]
        if self.all_boxed:
            return matrices
        size, stretched = len(self.owners), np.where(self.boxed, self.centre, self._stretched(points, ALL))
        if self._traced:
            _, entries, places = self._projections
            slopes = np.zeros((len(stretched), size, size))
            slopes[:, *places] = entries(stretched, self.values)
            return matrices @ slopes
        steps = PROJECTION_STEP * self.units
        moves = steps[:, None] * np.eye(size)
        ahead, behind = (self._project_whole(stretched[:, None] + side * moves, ALL) for side in (1, -1))
        return matrices @ ((ahead - behind).mT / (2 * steps[:, None]))

    def touches(self, profiles: np.ndarray) -> np.ndarray:
        """Which coordinates are on a bound; in a set that is no box, all of them if the action is on its boundary."""
        moved = np.abs(self.inside(profiles, TOUCHING_MARGIN) - profiles) / self.units
        return self.largest_by_set(moved > LEAST_MOVE) & self.free

    def largest_by_set(self, values: np.ndarray) -> np.ndarray:
        """`values` made equal within each set that is no box: only in a box may coordinates be scaled apart."""
        return values if self.all_boxed else np.where(self.boxed, values, self.by_player(values)[..., self.owners])

    def least_by_set(self, values: np.ndarray) -> np.ndarray:
        """The same with the least value, among the coordinates that are not fixed."""
        return -self.largest_by_set(-np.where(self.free | self.boxed, values, np.inf))

    def by_player(self, values: np.ndarray) -> np.ndarray:
        """The largest of each player's entries in `values`, whose last axis is by coordinate."""
        return np.maximum.reduceat(values, self.firsts, axis=-1)

    def scatter(self, count: int) -> np.ndarray:
        """Points by `count` profiles, always the same, spread over the inside and the boundary of the sets."""
        lowest = np.where(self.boxed, self.centre - self.spans / 2, self.lower)
        return self.project(lowest[:, None] + self.spans[:, None] * (1 + self._pattern(count)) / 2)

    def around(self, actions: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """Points by profiles, always the same: one within about so many units of `actions` for each of `spreads`."""
        return self.project(actions[:, None] + self.units[:, None] * spreads[:, None] * self._pattern(len(spreads)))

    def _pattern(self, count: int) -> np.ndarray:
        """Offsets that mostly lie between -1 and 1."""
        random = np.random.default_rng(0)
        # Many independent coordinates average out, so each profile also has a lean that all of them share.
        lean, own = random.uniform(-1, 1, (count, 1)), random.uniform(-1, 1, (count, len(self.owners)))
        return lean + own * random.uniform(0, WIDEST_OWN_OFFSET, (count, 1))

    def _changed(self, **arrays: np.ndarray) -> Self:
        other = copy.copy(self)
        vars(other).update(arrays)
        return other

    def _stretched(self, points: np.ndarray, rows: Rows) -> np.ndarray:
        centre, factors = at_rows(self.centre, rows, points.ndim), at_rows(self.factors, rows, points.ndim)
        return points + (1 / factors - 1) * (points - centre)

    def _project_whole(self, points: np.ndarray, rows: Rows) -> np.ndarray:
        if self._traced:
            return self._projections[0](points, at_rows(self.values, rows, points.ndim))
        return np.apply_along_axis(self._project_one, -1, points)

    def _project_one(self, point: Any) -> Any:
        """The projection onto the sets that are no boxes. Coordinates of boxes stay as they are."""
        parts = []
        for actions, first in zip(self.sets, self.firsts, strict=True):
            own = point[first : first + actions.dimension]
            parts.append(own if actions.separable else actions.project(own))
        return np.concatenate(parts)

    def _trace_projection(self) -> tuple[Batched, Batched, tuple[np.ndarray, np.ndarray]]:
        """The traced projection, the entries of its Jacobian that are not always zero, and their places."""
        point = symbols("z", len(self.owners))
        nearest = lift(self._project_one(point))
        slope = casadi.jacobian(nearest.column, point.column)
        inputs = [point, self._parameters]
        return Batched(inputs, nearest), Batched(inputs, nonzeros(slope)), places_of(slope)
