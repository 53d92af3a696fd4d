"""Where the search for equilibria starts. Each function gives profiles together with the points that they are for."""

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.model import Model

MOST_STARTS, FEWEST_STARTS = 48, 2
"""For each point. A large game or a large family has fewer, so that the search takes about the same time."""
FAMILY_STARTS = 8
"""The fewest for the sake of a family's size alone."""
DECADES = 8
"""The sets may be up to so many powers of ten wider than the actions."""
START_COORDINATES, START_ENTRIES_BY_VALUES, FAMILY_BUDGET = 1000, 32, 2048
"""What the starts may add up to, for a search of steady length: in coordinates for one point; in entries of Jacobians
where those take calls of Python; and in starts for a whole family."""
OFF_CENTRE_PARTS = 10
"""A set around zero has its centre there, so starts lie towards a point that is off it by one such part of its span."""
FAR_EVERY = 3
"""One start in so many is scattered over the sets. As many skip the flow, so that unstable equilibria are found too."""
NEAR_SPREADS, JUMP_SPREADS = (0.5, 20), (0.3, 3)
"""In lengths, the range of the other starts, where a second equilibrium is likeliest; and of those that seek a jump."""
JUMP_WEIGHT = 3.0
"""Jumps and bounds hold an action more often than corners and peaks do, so a mixed start favours them so much."""


def start_count(model: Model) -> int:
    """How many starts each point of `model` gets."""
    size = len(model.owners)
    affordable = START_COORDINATES // size if model.exact else START_ENTRIES_BY_VALUES // size**2
    return int(np.clip(min(affordable, max(FAMILY_BUDGET // model.points, FAMILY_STARTS)), FEWEST_STARTS, MOST_STARTS))


def starts_at_many_scales(model: Model, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Starts for a game whose scale is not known yet: ever nearer to zero, or to the bound that is nearest zero.

    Returns:
        The rows, the starts, and units that suit each start.
    """
    count = min(DECADES, start_count(model))
    rows, shares = np.repeat(points, count), np.tile(np.geomspace(0.1, 0.1**DECADES, count), len(points))[:, None]
    region = model.region.take(rows)
    origin = region.project(np.zeros((len(rows), len(model.owners))))
    farthest = region.project(region.centre + region.spans / OFF_CENTRE_PARTS)
    return rows, region.project(origin + shares * (farthest - origin)), shares * region.units


def starts_near_and_far(model: Model, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Starts within a few lengths of where `model` has its scale, and all over the sets.

    Returns:
        The rows, the starts, and whether each should follow the learners' flow before Newton's method takes over.
    """
    count, region = start_count(model), model.region.take(points)
    scattered = count // FAR_EVERY
    far = np.broadcast_to(region.scatter(scattered), (len(points), scattered, len(model.owners)))
    close = region.around(model.scale.actions[points], np.geomspace(*NEAR_SPREADS, count - scattered))
    starts = np.concatenate([close, far], axis=1).reshape(-1, len(model.owners))
    return np.repeat(points, count), starts, np.tile(np.arange(count) % FAR_EVERY > 0, len(points))


def breakpoint_starts(model: Model, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Starts with some coordinates on a breakpoint or a bound, where a jump may hold them.

    Returns:
        The rows, the starts, and which coordinates are to be held there.
    """
    local, size, count = model.take(points), len(model.owners), start_count(model)
    here, region, random = local.scale.actions, local.region, np.random.default_rng(0)
    found = local.breakpoints(here)
    coordinates = np.concatenate([found.coordinates, np.arange(size)])
    values = np.concatenate([found.values, np.broadcast_to(region.lower, here.shape)], axis=1)
    # One breakpoint alone; every action at the value of one, as when rivals undercut each other; and mixtures.
    chosen = random.permutation(len(coordinates))[:count]
    alone = np.where(coordinates[chosen, None] == np.arange(size), values[:, chosen, None], np.nan)
    common = np.repeat(values[:, chosen, None], size, axis=2)
    likelihoods = np.where(np.append(found.jumps, np.ones(size, bool)), JUMP_WEIGHT, 1.0)
    draws = random.random((count, 1, len(coordinates))) * likelihoods * (coordinates == np.arange(size)[:, None])
    mixed = values[:, draws.argmax(axis=2)]
    mixed = np.where(random.random((count, size)) < random.random((count, 1)), mixed, np.nan)
    targets = np.concatenate([alone, common, mixed], axis=1)
    bases = np.broadcast_to(here[:, None], targets.shape)
    # Where a jump depends on several players, as at a threshold on their total, it is also met from elsewhere.
    if (jumps := np.flatnonzero(found.jumps)).size:
        elsewhere, picked = region.around(here, np.geomspace(*JUMP_SPREADS, count)), np.resize(jumps, count)
        there = local.take(np.repeat(np.arange(len(points)), count)).breakpoints(elsewhere.reshape(-1, size)).values
        there = there.reshape(len(points), count, -1)[:, np.arange(count), picked, None]
        targets = np.concatenate([targets, np.where(coordinates[picked, None] == np.arange(size), there, np.nan)], 1)
        bases = np.concatenate([bases, elsewhere], axis=1)
    starts = region.project(finite(targets, bases))
    return np.repeat(points, targets.shape[1]), starts.reshape(-1, size), np.isfinite(targets).reshape(-1, size)
