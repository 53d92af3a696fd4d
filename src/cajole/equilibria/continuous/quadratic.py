"""What can be proved where costs are quadratic: that a stationary profile is Nash, and that none is missed."""

from itertools import combinations

import numpy as np

from cajole.equilibria.continuous.batch import batches
from cajole.equilibria.continuous.matrices import BlocksPlusLowRank, Dense, Matrices, symmetric
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.stability import MOST_EIGENVALUES, decay_rates

MOST_ENUMERATED = 12
"""The most coordinates for which every face of the box is tried. Twelve have half a million."""
MOST_POINTS_ENUMERATED = 64
"""The faces are tried a point at a time, which in a larger family takes longer than one search of all its points."""
ROUNDING = 1e-9
"""What counts as zero, among numbers that are scaled to about 1."""
SNAP = 1e-3 * ROUNDING
"""In units. An action so near its bound or zero is put there, since rounding must not leave it looking tiny."""
LEAST_ROW = 1e-300
"""A row of zeros is divided by this, and stays one."""


def is_convex(model: Model) -> np.ndarray:
    """By point, whether each cost is known to be convex in its owner's action, which makes stationary profiles Nash."""
    if not model.quadratic:
        return np.zeros(model.points, bool)
    jacobians = _balanced(model)
    convex = np.asarray((jacobians.diagonal() >= -ROUNDING).all(axis=1))
    if wide := [own for own in model.game.slices if own.stop - own.start > 1]:
        entries = jacobians.dense()
        for own in wide:
            convex &= np.linalg.eigvalsh(entries[:, own, own])[:, 0] >= -ROUNDING
    return convex


def is_monotone(model: Model) -> np.ndarray:
    """By point, whether the field is known to be monotone, if only weakly. The equilibria then form one convex set."""
    if not model.quadratic:
        return np.zeros(model.points, bool)
    jacobians = _balanced(model)
    if len(model.owners) <= MOST_EIGENVALUES:
        return np.linalg.eigvalsh(symmetric(jacobians.dense()))[:, 0] >= -ROUNDING
    return decay_rates(_symmetric_part(jacobians)).real.min(axis=1) >= -ROUNDING


def can_enumerate(model: Model) -> bool:
    """Whether `stationary_profiles` serves this game, in a time that suits its number of points."""
    size = int(model.region.free.sum())
    return (
        model.quadratic
        and model.region.all_boxed
        and model.points * 3**size <= 3**MOST_ENUMERATED
        and model.points <= MOST_POINTS_ENUMERATED
    )


def stationary_profiles(model: Model) -> tuple[np.ndarray, bool]:
    """Every profile at which each slope is zero or pushes against a bound, found by trying each face of the box.

    Args:
        model: A single quadratic game on a box, with its scale.

    Returns:
        The profiles; and whether they are all, as they may not be if some face has a flat direction.
    """
    region, free = model.region, np.flatnonzero(model.region.free)
    origin, units, size = model.scale.actions[0], region.units[0, free], len(free)
    rows = 1 / (model.stiffness[0, free] * units)
    matrix = rows[:, None] * model.jacobian(origin[None])[0][np.ix_(free, free)] * units
    offset = rows * model.field(origin[None])[0, free]
    ends = (np.stack([region.lower[0], region.upper[0]], axis=1) - origin[:, None])[free] / units[:, None]
    found, whole = [np.zeros((0, size))], True
    for count in range(size + 1):
        all_bound = np.array(list(combinations(range(size), count)), int)
        # A column for each corner, whose binary digits say which coordinates are at their upper bounds.
        sides = (np.arange(2**count) >> np.arange(count)[:, None]) & 1
        for part in batches(len(all_bound), size * 2**count):
            bound, each = all_bound[part], np.arange(len(all_bound[part]))[:, None]
            systems = np.repeat(matrix[None], len(bound), axis=0)
            systems[each, bound] = np.eye(size)[bound]
            row_sizes = np.abs(systems).max(axis=2, keepdims=True).clip(LEAST_ROW)
            regular = np.abs(np.linalg.det(systems / row_sizes)) > ROUNDING
            whole &= bool(regular.all())
            systems[~regular] = np.eye(size)
            targets = np.tile(-offset[:, None], (len(bound), 1, 2**count))
            targets[each, bound] = ends[bound[..., None], sides]
            with np.errstate(invalid="ignore"):
                profiles = np.linalg.inv(systems) @ targets
                profiles[each, bound] = targets[each, bound]
                slack = ROUNDING * (1 + np.abs(profiles).max(axis=1, keepdims=True))
                inside = ((profiles >= ends[:, :1] - slack) & (profiles <= ends[:, 1:] + slack)).all(axis=1)
                faces, corners = np.nonzero(inside & regular[:, None] & np.isfinite(slack[:, 0]))
            profiles, pulls = profiles[faces, :, corners], 1 - 2 * sides[:, corners].T
            pressures = np.take_along_axis(profiles @ matrix.T + offset, bound[faces], axis=1) * pulls
            found.append(profiles[(pressures >= -slack[faces, :, corners]).all(axis=1)])
    steps = np.concatenate(found)
    profiles = np.tile(origin, (len(steps), 1))
    profiles[:, free] += steps * units
    for exact in (0.0, region.lower, region.upper):
        profiles = np.where(np.abs(profiles - exact) <= SNAP * region.units, exact, profiles)
    return region.project(profiles), whole


def _balanced(model: Model) -> Matrices:
    """The Jacobians with the units taken out, which keeps the signs of their definite parts."""
    weights = model.region.free / np.sqrt(model.stiffness)
    return model.jacobians(model.scale.actions).scaled(weights, weights, np.zeros(weights.shape))


def _symmetric_part(matrices: Matrices) -> Matrices:
    if isinstance(matrices, Dense):
        return Dense(symmetric(matrices.entries))
    left = np.concatenate([matrices.left, matrices.right.mT], axis=2) / 2
    right = np.concatenate([matrices.right, matrices.left.mT], axis=1)
    return BlocksPlusLowRank(symmetric(matrices.blocks), left, right, matrices.filled)
