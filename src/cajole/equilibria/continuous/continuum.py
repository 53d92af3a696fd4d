"""Whether an equilibrium is one of a continuum, and how far that extends."""

import numpy as np

from cajole.equilibria.continuous.batch import ALL, finite
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.quadratic import is_convex
from cajole.equilibria.continuous.replies import FARTHEST, on_jumps
from cajole.equilibria.continuous.search import SAME, STATIONARY, check, polished
from cajole.equilibria.continuous.stability import STABILITY_RAMP, flow_matrices

SHORTEST, SHORTEST_BY_VALUES = 0.02, 0.1
"""A continuum must extend so many lengths. Any nearer, an isolated equilibrium's losses are lost in the tolerance."""
MOST_STUDIED, MOST_STUDIED_BY_VALUES = 12, 2
"""The most coordinates whose range is worked out."""
GRID = 7
"""The points that one zoom tests in a batch."""
ZOOMS, ZOOMS_BY_VALUES = 6, 2
"""After a first pass along a ray, each zoom narrows the stretch in which the continuum ends to one of `GRID` parts."""
SHIFT = 1e-10
"""Added to the diagonal of the flow's matrix, whose inverse then magnifies a flat direction by one over this."""
FLAT_MAGNIFICATION, FLAT_MAGNIFICATION_BY_VALUES = 1e6, 1e3
"""A coordinate that is magnified more than this may be flat. Differences leave a flat direction some curvature."""
FIRST_GRID = 3 * GRID
"""The first pass along a ray spans up to 14 powers of ten, so it takes more points than a zoom."""
END_ACCURACY, END_ACCURACY_BY_SEARCH = 1e-5, 1e-3
"""In lengths, to what the ends are rounded. A loss is of second order, so a search for gains places them less well
than convexity and slopes do."""
KINK_SLOPE = 1e-2
"""In stakes a length. A slope on both sides of an equilibrium that is steeper than this is a kink, and no error."""
MOST_PULLED_BACK = 10
"""In a set that is no box, the projection may lead straight back. A member must keep one over this of its move."""


def extent_of(model: Model, actions: np.ndarray) -> np.ndarray | None:
    """The range of each coordinate over the continuum of equilibria through one of them.

    A coordinate is held away from the equilibrium while the others adjust, and the result is checked as any candidate.

    Args:
        model: A single game, with its scale near the equilibrium.
        actions: The equilibrium.

    Returns:
        None if it is isolated. Otherwise the lowest and the highest value of each coordinate, as an array of shape
        (coordinates, 2), with NaN for one that may vary and was not studied.
    """
    suspects = np.flatnonzero(_may_vary(model, actions))
    if not suspects.size:
        return None
    studied, region = suspects[: MOST_STUDIED if model.exact else MOST_STUDIED_BY_VALUES], model.region
    coordinates, sides = np.repeat(studied, 2), np.tile([-1.0, 1.0], len(studied))
    here, units = actions[coordinates], region.units[0, coordinates]
    ends = np.where(sides < 0, region.lower[0, coordinates], region.upper[0, coordinates])
    rooms = np.abs(ends - here) / units
    members = [actions[None]]

    def holds(rays: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """By ray and distance, whether an equilibrium lies there."""
        each = np.repeat(rays, distances.shape[1])
        found = _members(model, actions, coordinates[each], here[each] + sides[each] * units[each] * distances.ravel())
        good = np.isfinite(found).all(axis=1).reshape(distances.shape)
        members.append(found[np.logical_and.accumulate(good, axis=1).ravel()])
        return good

    shortest = SHORTEST if model.exact else SHORTEST_BY_VALUES
    rays, first = np.flatnonzero(rooms > 0), np.minimum(shortest, rooms)
    if (rooms >= shortest).any():
        rays = rays[holds(rays, first[rays, None])[:, 0]]
    if not (rooms[rays] >= shortest).any():
        return None
    good, bad = first[rays], np.minimum(rooms[rays], FARTHEST)
    each = np.arange(len(rays))
    for zoom in range(1 + (ZOOMS if model.exact else ZOOMS_BY_VALUES)):
        grid = np.geomspace(good, bad, GRID + 1 if zoom else FIRST_GRID, axis=1)
        reached = np.logical_and.accumulate(holds(rays, grid[:, 1:]), axis=1).sum(axis=1)
        good, bad = grid[each, reached], grid[each, np.minimum(reached + 1, grid.shape[1] - 1)]

    everything = np.concatenate(members)
    extent = np.stack([everything.min(axis=0), everything.max(axis=0)], axis=1)
    accuracy = END_ACCURACY if is_convex(model)[0] else END_ACCURACY_BY_SEARCH
    digits = 10.0 ** np.floor(np.log10(region.units[0, :, None] * accuracy))
    varies = np.ptp(extent, axis=1, keepdims=True) > SAME * region.units[0, :, None]
    extent = np.clip(np.round(extent / digits) * digits, region.lower[0, :, None], region.upper[0, :, None])
    extent = np.where(varies, extent, actions[:, None]) + 0.0
    endless = rays[good >= FARTHEST]
    extent[coordinates[endless], (sides[endless] > 0).astype(int)] = ends[endless]
    extent[suspects[len(studied) :]] = np.nan
    return extent


def _may_vary(model: Model, actions: np.ndarray) -> np.ndarray:
    """The coordinates on a kink or a jump, or along which the field is flat. Only those can lead to a continuum."""
    region, here = model.region, actions[None]
    problem, suspects = model.rounded(STABILITY_RAMP).inequality(), on_jumps(model, here)[0]
    if problem.kinks and problem.kinks.distances:
        suspects |= problem.kinks.supports[np.abs(problem.kinks.distances(here, ALL)[0]) <= 1].any(axis=0)
    if not model.exact:
        # Values show a kink as a slope on both sides, and a flat side as no curvature.
        scale = model.scale
        sloping = scale.slopes * scale.lengths > KINK_SLOPE * scale.stakes[:, model.owners]
        suspects |= ((sloping & ~region.touches(here)) | ((scale.curvatures == 0) & ~sloping))[0]
    steps = 1 / region.largest_by_set(model.stiffness)
    flow = flow_matrices(model.jacobians(here), steps, region, here, model.field(here))
    # One step of inverse iteration: all that a solve magnifies enormously is flat.
    ones, probe = np.ones(steps.shape), np.random.default_rng(0).normal(size=steps.shape)
    with np.errstate(all="ignore"):
        magnified = np.abs(finite(flow.scaled(ones, ones, SHIFT * ones).solve(probe), 1 / SHIFT))[0]
    flat = magnified > (FLAT_MAGNIFICATION if model.exact else FLAT_MAGNIFICATION_BY_VALUES)
    return (suspects | flat) & region.free


def _members(model: Model, actions: np.ndarray, coordinates: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An equilibrium near `actions` with each of `coordinates` at its one of `values`, or NaN."""
    held = coordinates[:, None] == np.arange(len(actions))
    local = model.take(np.zeros(len(values), int))
    moved = local.region.project(np.where(held, values[:, None], actions))
    profiles = polished(local, moved, held, reach=np.inf)
    replies = check(local, profiles)
    confirmed = replies.confirmed
    if is_convex(model)[0]:
        confirmed &= local.inequality().residuals(profiles) <= STATIONARY
    # Along a jump, slopes mislead the others: they may have to stay, as at a tie, or to follow by their best replies.
    for others in (moved, replies.actions):
        if model.discontinuous and not confirmed.all():
            rows = np.flatnonzero(~confirmed)
            profiles[rows] = np.where(model.region.largest_by_set(held), moved, others)[rows]
            confirmed[rows] = check(local.take(rows), profiles[rows]).confirmed
    moves = np.abs(profiles[held] - actions[coordinates])
    has_moved = moves >= np.abs(values - actions[coordinates]) / MOST_PULLED_BACK
    return np.where((confirmed & has_moved)[:, None], profiles, np.nan)
