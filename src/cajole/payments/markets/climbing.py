"""One step uphill from many points at once, by values alone, so that kinks, jumps and black boxes need no care."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cajole.equilibria.continuous.batch import finite

FLATTEST = 0.05
"""No curvature counts as less than this share of the usual one, which keeps a step along a flat direction finite."""
STEP_RATIO = 3.0
"""Each step that is tried is so many times shorter than the last. One of them is then within half of the best."""
MOMENTUM = 0.8
"""The share of the last move that is tried again. It carries a point along a ridge, where plain steps zigzag."""

Batched = Callable[[np.ndarray], np.ndarray]
"""A function of profiles by row, trial and coordinate."""


@dataclass(frozen=True, eq=False)
class Climb:
    """What each row of a batch may move.

    Attributes:
        columns: By row, the positions of the coordinates that move. A row with fewer than others repeats one.
        lengths: For each coordinate of a profile, the game's own unit of length.
        stiffness: For each, the usual curvature of a payoff.
        project: Gives the nearest profiles that are allowed.
    """

    columns: np.ndarray
    lengths: np.ndarray
    stiffness: np.ndarray
    project: Batched

    def trials(self, objective: Batched, points: np.ndarray, moves: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Profiles to try next, by row, trial and coordinate. The first trial of each row is its present point.

        Args:
            objective: What is to be maximised, or a stand-in that has its slopes at `points`. NaN where undefined.
            points: By row and coordinate.
            moves: The last move of each row, in the same shape.
            widths: By row, how far to each side the slopes are measured, in lengths.
        """
        step = np.zeros(points.shape)
        np.put_along_axis(step, self.columns, self._newton_steps(objective, points, widths), axis=1)
        # Coordinates that stand in for each other each take the whole step, which overshoots by up to their count.
        count = self.columns.shape[1]
        shares = STEP_RATIO ** -np.arange(-1.0, 2 + math.ceil(math.log(count, STEP_RATIO)))
        steps = shares[:, None] * step[:, None]
        kinds = [steps, steps + MOMENTUM * moves[:, None]] if count > 1 and moves.any() else [steps]
        return np.concatenate([points[:, None], self.project(points[:, None] + np.concatenate(kinds, axis=1))], axis=1)

    def _newton_steps(self, objective: Batched, points: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """By row and column, the step to the top of the parabola through a point and its neighbours on that axis."""
        rows, count = self.columns.shape
        axes = np.zeros((rows, count, points.shape[1]))
        np.put_along_axis(axes, self.columns[..., None], 1.0, axis=2)
        offsets = axes * self.lengths * widths[:, None, None]
        neighbours = self.project(points[:, None] + np.concatenate([offsets, -offsets], axis=1))
        values = objective(np.concatenate([points[:, None], neighbours], axis=1))

        runs = ((neighbours - points[:, None]).reshape(rows, 2, count, -1) * axes[:, None]).sum(axis=3)
        with np.errstate(all="ignore"):
            chords = (values[:, 1:] - values[:, :1]).reshape(rows, 2, count) / runs
            ahead, behind = np.moveaxis(np.where(np.isfinite(chords), chords, np.nan), 1, 0)
            curvatures = 2 * (behind - ahead) / (runs[:, 0] - runs[:, 1])
            slopes = ahead + curvatures * runs[:, 0] / 2
        # A bound, or a payoff that is undefined, leaves one chord and no curvature.
        usual = self.stiffness[self.columns]
        slopes = finite(slopes, finite(np.fmax(ahead, behind)))
        return slopes / np.maximum(finite(curvatures, usual), FLATTEST * usual)


def best_of(values: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    """For each row of `values`, the best trial's value and its entry in each of `arrays`. Ties go to the first."""
    rows, best = np.arange(len(values)), finite(values, -np.inf).argmax(axis=1)
    return [each[rows, best] for each in (values, *arrays)]
