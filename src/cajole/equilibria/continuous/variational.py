"""Variational inequalities: the profile from which a field points nowhere but out of the region."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from cajole.equilibria.continuous.batch import ALL, Rows, at_rows, batches
from cajole.equilibria.continuous.derivatives import LEAST_COMPACT
from cajole.equilibria.continuous.matrices import Matrices, as_matrices
from cajole.equilibria.continuous.newton import Newton, Tactics, natural_steps, residuals_of
from cajole.equilibria.continuous.region import Region

TOLERANCE = 1e-10
POLISH = 1e-14
"""The defaults of an `Inequality`'s `tolerance` and `polish`."""
MOST_ITERATIONS = 150
"""Damped steps follow the learners' flow, and so need several times as many as Newton's."""
QUICK_ITERATIONS = 30
"""Newton's method needs about ten steps where it works at all, and two more for each kink or bound on its way."""
DIFFERENCE = 1e-5
"""The width, in units, of the differences that stand in for a missing Jacobian."""
RAMP_WIDTHS = (0.2, 0.1, 0.04, 0.01, 2e-3, 2e-4, 1e-5)
"""The stages, in units, by which a kink is sharpened when Newton's method fails on the kink itself."""
ROUNDING = 1e-15
"""What is left of an exact zero after a solve, in units."""
PATIENCE, LONG_PATIENCE = 0.7, 0.93
"""See `Tactics`. The allowance for a worse error halves in two steps or, as a last resort, in ten."""

Evaluator = Callable[[np.ndarray, Rows], np.ndarray]

QUICK = Tactics(active_set=True, descending=True, patience=PATIENCE)
RETRIES = (
    Tactics(active_set=False, descending=True, patience=PATIENCE),
    Tactics(active_set=False, descending=False, patience=LONG_PATIENCE),
)


@dataclass(frozen=True, eq=False)
class Solution:
    """What the solver found at each point.

    Attributes:
        actions: By point and coordinate; NaN where the solver failed.
        residuals: The length of a projected step against the field, sized by the curvature, in the region's units.
        converged: Whether the solver succeeded.
    """

    actions: np.ndarray
    residuals: np.ndarray
    converged: np.ndarray

    @classmethod
    def failed(cls, points: int, coordinates: int) -> Self:
        """No solution at any point."""
        return cls(np.full((points, coordinates), np.nan), np.full(points, np.inf), np.zeros(points, bool))

    def take(self, rows: Rows) -> Self:
        """The solution at some of the points."""
        return type(self)(*(part[rows] for part in vars(self).values()))

    def updated(self, rows: np.ndarray, other: "Solution") -> Self:
        """This solution, with `other` in place of its `rows`."""
        parts = [part.copy() for part in vars(self).values()]
        for part, replacement in zip(parts, vars(other).values(), strict=True):
            part[rows] = replacement
        return type(self)(*parts)


class Kinks(NamedTuple):
    """What the solver needs to know of a field that jumps, each jump being a steep ramp.

    Attributes:
        width: That of the ramps, in units.
        rounded: Gives the same problem with ramps of another width.
        distances: By point and kink, how far a profile is from the middle of the ramp, in half widths, with a sign.
            None if the kinks' places are unknown.
        supports: By kink and coordinate, whether that distance depends on the coordinate.
    """

    width: float
    rounded: Callable[[float], "Inequality"]
    distances: Evaluator | None = None
    supports: np.ndarray = np.zeros((0, 0), bool)


@dataclass(frozen=True, eq=False)
class Inequality:
    """A variational inequality at each point of a batch.

    Attributes:
        field: A function of profiles, by point and coordinate, and of the rows of the batch that they stand for.
        jacobian: The same for the field's Jacobian, which may be approximate.
        region: Where solutions may lie.
        tolerance: The largest residual of a solution.
        iterations: The most steps in one attempt.
        polish: Steps go on past the tolerance while they help, down to this share of the actions' own size.
        kinks: None if the field is continuous.
        stride: A step longer than so many units is cut short, and then taken whatever it does to the error.
        reach: An attempt ends once it is more than so many units from its start.
    """

    field: Evaluator
    jacobian: Callable[[np.ndarray, Rows], np.ndarray | Matrices]
    region: Region
    tolerance: float = TOLERANCE
    iterations: int = MOST_ITERATIONS
    polish: float = POLISH
    kinks: Kinks | None = None
    stride: float = np.inf
    reach: float = np.inf

    def solve(self, starts: np.ndarray, rows: np.ndarray | None = None, *, persistent: bool = True) -> Solution:
        """Solve the problem from `starts`, which are by point and coordinate.

        Args:
            starts: A profile for each of `rows`.
            rows: The points to solve; by default, all.
            persistent: Whether to try slower and safer methods where the quick one fails.
        """
        rows = np.arange(len(starts)) if rows is None else rows
        solution = self._attempt(starts, rows, QUICK)
        if not persistent:
            return solution
        if self.kinks and (failed := np.flatnonzero(~solution.converged)).size:
            solution = solution.updated(failed, self._sharpen(self.kinks, starts[failed], rows[failed]))
        for tactics in RETRIES:
            if (failed := np.flatnonzero(~solution.converged)).size:
                solution = solution.updated(failed, self._attempt(starts[failed], rows[failed], tactics))
        return solution

    def approach(self, starts: np.ndarray, rows: np.ndarray, tactics: Tactics = QUICK) -> tuple[np.ndarray, np.ndarray]:
        """The profile with the least residual that one attempt comes to from each start, and that residual."""
        problem, size = self, starts.shape[1]
        if tactics.active_set:
            # Each of a player's coordinates may take a step to reach a bound, and one to leave it.
            enough = QUICK_ITERATIONS + 2 * np.bincount(self.region.owners).max()
            problem = replace(self, iterations=min(self.iterations, enough))
        actions, residuals = np.empty(starts.shape), np.empty(len(rows))
        with np.errstate(all="ignore"):
            for batch in batches(len(rows), size * min(size, LEAST_COMPACT)):
                actions[batch], residuals[batch] = Newton(problem, starts[batch], rows[batch], tactics).run()
        actions = np.where(np.abs(actions) > ROUNDING * at_rows(self.region.units, rows), actions, 0.0)
        return self.region.project(actions, rows), residuals

    def residuals(self, actions: np.ndarray) -> np.ndarray:
        """By point, how far `actions` are from being a solution, as `Solution.residuals` measures it."""
        with np.errstate(all="ignore"):
            field = self.field(actions, ALL)
            steps = natural_steps(field, as_matrices(self.jacobian(actions, ALL)), self.region)
            return residuals_of(actions, steps * field, self.region)[0]

    def within(self, region: Region) -> "Inequality":
        """The same field on another region."""
        kinks = self.kinks
        if kinks:
            rounded = kinks.rounded
            kinks = kinks._replace(rounded=lambda width: rounded(width).within(region))
        return replace(self, region=region, kinks=kinks)

    def pushed(self, pushes: np.ndarray, slopes: np.ndarray | None = None) -> "Inequality":
        """The problem with `pushes + slopes * actions` added to its field. Both are by point and coordinate."""

        def field(actions: np.ndarray, rows: Rows) -> np.ndarray:
            values = self.field(actions, rows) + at_rows(pushes, rows)
            return values if slopes is None else values + at_rows(slopes, rows) * actions

        def jacobian(actions: np.ndarray, rows: Rows) -> Matrices:
            matrices, ones = as_matrices(self.jacobian(actions, rows)), np.ones(actions.shape)
            return matrices if slopes is None else matrices.scaled(ones, ones, at_rows(slopes, rows))

        kinks = self.kinks
        if kinks:
            rounded = kinks.rounded
            kinks = kinks._replace(rounded=lambda width: rounded(width).pushed(pushes, slopes))
        return replace(self, field=field, jacobian=jacobian, kinks=kinks)

    def _attempt(self, starts: np.ndarray, rows: np.ndarray, tactics: Tactics) -> Solution:
        actions, residuals = self.approach(starts, rows, tactics)
        converged = residuals <= self.tolerance
        return Solution(np.where(converged[:, None], actions, np.nan), residuals, converged)

    def _sharpen(self, kinks: Kinks, starts: np.ndarray, rows: np.ndarray) -> Solution:
        """Follow the solution from wide ramps to the narrow ones, each stage starting where the last two point."""
        known, drift = starts, np.zeros(starts.shape)
        for before, width in pairwise([np.inf, *(each for each in RAMP_WIDTHS if each > kinks.width), kinks.width]):
            stage = replace(kinks.rounded(width), iterations=2 * QUICK_ITERATIONS, stride=width, kinks=None)
            found = stage._attempt(known + drift * min(before - width, 1), rows, RETRIES[0])
            drift = np.nan_to_num(found.actions - known) / (before - width)
            known = np.where(found.converged[:, None], found.actions, known)
        return found


def differenced(field: Evaluator, region: Region) -> Evaluator:
    """A Jacobian for a field that has none, from differences that stay inside `region`."""

    def jacobian(actions: np.ndarray, rows: Rows) -> np.ndarray:
        steps = DIFFERENCE * at_rows(region.units, rows) * at_rows(region.factors, rows)
        inside = region.inside(actions, 2 * DIFFERENCE, rows)
        here = field(inside, rows)
        changes = [field(inside + steps * axis, rows) - here for axis in np.diag(region.free)]
        return np.stack(changes, axis=-1) / steps[:, None]

    return jacobian
