"""The product of the action sets at many points of a family, with its projection and that projection's slope."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.engine.vectorise import vectorised
from cajole.games.sets import ActionSet, Box

Rows = np.ndarray | slice
"""Which points of a batch the first axis of an array stands for."""

ALL = slice(None)
PROJECTION_STEP = 1e-7


def pick(array: np.ndarray, rows: Rows, ndim: int = 2) -> np.ndarray:
    """The `rows` of per-point data, shaped to broadcast against `ndim` axes. A single row serves all points."""
    chosen = array if len(array) == 1 else array[rows]
    return chosen.reshape(len(chosen), *(1,) * (ndim - array.ndim), *array.shape[1:])


def side_by_side(*arrays: np.ndarray) -> np.ndarray:
    """The last axes joined, after broadcasting the others."""
    shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    return np.concatenate([np.broadcast_to(array, (*shape, array.shape[-1])) for array in arrays], axis=-1)


class Batched:
    """Expressions as a function of arrays, one for each of `inputs`, whose leading axes broadcast."""

    def __init__(self, inputs: Sequence[Any], outputs: Any) -> None:
        self._shape = lift(outputs).shape
        self._function = vectorised(
            lift(np.concatenate([lift(part).ravel() for part in inputs])), lift(outputs).ravel()
        )

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        joined = side_by_side(*arrays)
        shape = (*joined.shape[:-1], *self._shape)
        return self._function(joined.reshape(math.prod(joined.shape[:-1]), joined.shape[-1])).reshape(shape)


def tabulate(expression: Any, parameters: Symbolic, values: np.ndarray) -> np.ndarray:
    """`expression` at each row of `values`; a single row if it holds no symbols."""
    traced = lift(expression)
    if traced.column.is_constant():
        return casadi.evalf(traced.column).full().reshape(1, *traced.shape)
    return Batched([parameters], traced)(values)


class Region:
    """Action sets whose numbers may be `parameters`, with a row of `values` for each point.

    `units` is how far each coordinate can go from the centre: the yardstick that makes tolerances free of units.
    """

    def __init__(self, sets: Sequence[ActionSet], parameters: Symbolic, values: np.ndarray, *, traced: bool) -> None:
        self.sets, self.values, self._parameters, self._traced = sets, values, parameters, traced
        sizes = [actions.dimension for actions in sets]
        self.owners = np.repeat(np.arange(len(sets)), sizes)
        self.firsts = np.cumsum([0, *sizes[:-1]])
        self.boxed = np.array([isinstance(actions, Box) for actions in sets])[self.owners]
        self.centre, self.lower, self.upper = (
            tabulate(np.concatenate([getattr(actions, name) for actions in sets]), parameters, values)
            for name in ("centre", "lower", "upper")
        )
        self.free = np.concatenate([actions.free for actions in sets])
        self.room, self.spans = (
            tabulate(np.concatenate([getattr(actions, name) for actions in sets]), parameters, values)
            for name in ("room", "span")
        )
        self.units = np.where(self.free, np.where(self.boxed, self.spans / 2, self.room), 1.0)
        self.factors = np.ones((1, len(self.owners)))
        if traced and not self.boxed.all():
            self._projections = self._trace_projection()

    def take(self, rows: Rows) -> Self:
        """The region at some of its points."""
        other = copy.copy(self)
        for name in ("values", "centre", "lower", "upper", "room", "spans", "units", "factors"):
            setattr(other, name, pick(getattr(self, name), rows))
        return other

    def fits(self, reaches: np.ndarray) -> np.ndarray:
        """By point, whether the sets have room for probes of these `reaches`, which are by point and coordinate."""
        return np.asarray((reaches < self.room)[:, self.free].all(axis=1))

    def shrunk(self, reaches: np.ndarray) -> Self:
        """The region that leaves room for probes of these `reaches`. A set that has none keeps a speck."""
        other = copy.copy(self)
        reaches = np.fmin(self.largest_by_set(reaches), (1 - 1e-6) * self.room)
        other.lower, other.upper = self.lower + self.boxed * reaches, self.upper - self.boxed * reaches
        other.factors = 1 - np.divide(reaches, self.room, out=np.zeros_like(reaches), where=~self.boxed)
        return other

    def project(self, points: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """The nearest profiles of the region."""
        centre, factors = pick(self.centre, rows, points.ndim), pick(self.factors, rows, points.ndim)
        stretched = self._stretched(points, rows)
        nearest = self._project_whole(stretched, rows)
        return np.where(nearest == stretched, points, nearest + (1 - factors) * (centre - nearest))

    def times_slope(self, matrices: np.ndarray, points: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """`matrices` times the Jacobian of the projection at `points`."""
        stretched = self._stretched(points, rows)
        inside = (self._clipped(stretched, rows) == stretched) & self.free
        matrices = matrices * (inside | ~self.boxed)[:, None, :]
        if self.boxed.all():
            return matrices
        if self._traced:
            _, entries, places = self._projections
            slopes = np.zeros((len(points), len(self.owners), len(self.owners)))
            slopes[:, *places] = entries(stretched, pick(self.values, rows))
            return matrices @ slopes
        steps = PROJECTION_STEP * pick(self.units, rows)
        moves = steps[:, None] * np.eye(len(self.owners))
        ahead, behind = (self._project_whole(stretched[:, None] + side * moves, rows) for side in (1, -1))
        return matrices @ ((ahead - behind).mT / (2 * steps[:, None]))

    def touches(self, profiles: np.ndarray) -> np.ndarray:
        """Which coordinates are on a bound; in a set that is no box, all of them if the action is on its boundary."""
        beyond = profiles + 1e-6 * (profiles - self.centre)
        return self.largest_by_set(np.abs(self.project(beyond) - beyond) / self.units) > 1e-9

    def largest_by_set(self, values: np.ndarray) -> np.ndarray:
        """`values` made equal within each set that is no box: only in a box may coordinates be scaled apart."""
        return np.where(self.boxed, values, np.maximum.reduceat(values, self.firsts, axis=-1)[..., self.owners])

    def scatter(self, count: int, rows: Rows = ALL) -> np.ndarray:
        """Points by `count` profiles, always the same, spread over the inside and the boundary."""
        random = np.random.default_rng(0)
        # Many independent coordinates average out, so each profile also has a lean that all of them share.
        lean, own = random.uniform(-1, 1, (count, 1)), random.uniform(-1, 1, (count, len(self.owners)))
        shares = 0.5 + 0.5 * lean + 0.6 * own * random.uniform(0, 1.5, (count, 1))
        spans, lower = pick(self.spans, rows, 3), pick(self.lower, rows, 3)
        lower = np.where(self.boxed, pick(self.centre, rows, 3) - spans / 2, lower)
        return self.project(lower + spans * shares, rows)

    def _stretched(self, points: np.ndarray, rows: Rows) -> np.ndarray:
        centre, factors = pick(self.centre, rows, points.ndim), pick(self.factors, rows, points.ndim)
        return points + (1 / factors - 1) * (points - centre)

    def _clipped(self, points: np.ndarray, rows: Rows) -> np.ndarray:
        return np.clip(points, pick(self.lower, rows, points.ndim), pick(self.upper, rows, points.ndim))

    def _project_whole(self, points: np.ndarray, rows: Rows) -> np.ndarray:
        if self.boxed.all():
            return self._clipped(points, rows)
        points = np.where(self.boxed, self._clipped(points, rows), points)
        if self._traced:
            return self._projections[0](points, pick(self.values, rows, points.ndim))
        return np.apply_along_axis(self._project_one, -1, points)

    def _project_one(self, point: Any) -> Any:
        starts = zip(self.sets, self.firsts, strict=True)
        return np.concatenate([each.project(point[first : first + each.dimension]) for each, first in starts])

    def _trace_projection(self) -> tuple[Batched, Batched, tuple[list[int], list[int]]]:
        """The traced projection, the entries of its Jacobian that are not always zero, and their places."""
        point = symbols("z", len(self.owners))
        nearest = lift(self._project_one(point))
        slope = casadi.jacobian(nearest.column, point.column)
        entries = Symbolic(casadi.vec(slope.nz[:]), (slope.nnz(),))
        inputs = [point, self._parameters]
        return Batched(inputs, nearest), Batched(inputs, entries), slope.sparsity().get_triplet()
