"""Minimisers for functions that are cheap in batches, have kinks, and are infinite where they have no value.

SciPy's ask for one point at a time, and a batch of rest points costs about as much as one.
"""

from collections.abc import Callable

import numpy as np

BatchCost = Callable[[np.ndarray], np.ndarray]

ZOOM_POINTS = 6
"""New points in each zoom. A batch of so many costs hardly more than one."""
DIFFERENCE = 1e-7
"""The width of a difference, as a share of a sensible move. It is narrow so as to stay on one side of a kink."""
PATIENCE = 5
"""How many steps together must gain too little before a descent ends, since one beside a kink may gain nothing."""
STEPS = 2.0 * 0.5 ** np.arange(10)
"""The multiples of a quasi-Newton step that one line search tries."""


def zoom(cost: BatchCost, grid: np.ndarray, values: np.ndarray, zooms: int) -> tuple[float, float]:
    """The place and value of the minimum near the best of a sorted `grid`, by ever finer grids around it."""
    for _ in range(zooms):
        best = int(np.argmin(values))
        around = slice(max(best - 1, 0), best + 2)
        finer = np.linspace(grid[around][0], grid[around][-1], ZOOM_POINTS + 2)[1:-1]
        grid, first = np.unique(np.concatenate([grid[around], finer]), return_index=True)
        values = np.concatenate([values[around], cost(finer)])[first]
    return float(grid[np.argmin(values)]), float(values.min())


def descend(cost: BatchCost, start: np.ndarray, scale: float, iterations: int, enough: float) -> np.ndarray:
    """A local minimum by BFGS, from a `start` of any shape where the cost is finite. `scale` is a sensible move.

    It stops when a few steps together gain less than `enough`. Each line search is one batch, and takes the longest
    step that gains, so as to cross kinks and learn their shape: the best gain often lies where a bound begins to bind.
    """

    def at(points: np.ndarray) -> np.ndarray:
        return cost(scale * points.reshape(len(points), *start.shape))

    def slope(point: np.ndarray) -> np.ndarray:
        ahead, behind = at(point + DIFFERENCE * np.concatenate([identity, -identity])).reshape(2, -1)
        known = np.isfinite(ahead) & np.isfinite(behind)
        return (np.where(known, ahead, 0.0) - np.where(known, behind, 0.0)) / (2 * DIFFERENCE)

    point, identity = start.ravel() / scale, np.eye(start.size)
    values, gradient = [at(point[None])[0]], slope(point)
    inverse = identity * (0.25 / (np.linalg.norm(gradient) or 1.0))
    for _ in range(iterations):
        if not gradient.any() or (len(values) > PATIENCE and values[-PATIENCE - 1] - values[-1] < enough):
            break
        moves = -STEPS[:, None] * (inverse @ gradient)
        costs = at(point + moves)
        gaining = costs < values[-1]
        move = moves[np.argmax(gaining)] if gaining.any() else moves[-1]
        change = slope(point + move) - gradient
        values.append(costs[np.argmax(gaining)] if gaining.any() else values[-1])
        if gaining.any():
            point, gradient = point + move, gradient + change
        if (curvature := move @ change) > 0:
            mix = identity - np.outer(move, change) / curvature
            inverse = mix @ inverse @ mix.T + np.outer(move, move) / curvature
    return scale * point.reshape(start.shape)
