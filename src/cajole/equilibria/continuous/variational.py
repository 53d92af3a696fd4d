"""Variational inequalities: the profile from which a field points nowhere but out of the region.

The solver is Newton's method on the normal map `z - P(z) + S F(P(z))`, whose root projects to the solution, so the
field is only ever evaluated inside the region. `S` divides each row by its own curvature, which frees every decision
of units. Where a Newton step fails, it is damped into an implicit step of the learners' own flow.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cajole.equilibria.continuous.region import ALL, Region, Rows, pick

TOLERANCE = 1e-10
MOST_ITERATIONS = 150
DIFFERENCE = 1e-5
LEAST_DAMPING = 1e-13
BATCH_ENTRIES = 1 << 19
WIDTHS = (0.2, 0.1, 0.04, 0.01, 2e-3, 2e-4, 1e-5)
ROUGH_ITERATIONS = 20
LONG_CALL = 1200

Evaluator = Callable[[np.ndarray, Rows], np.ndarray]


class Attempt(NamedTuple):
    """Whether to treat every cost as convex, and the share of an old error that a step may still return to."""

    descending: bool
    patience: float


ATTEMPTS = (Attempt(True, 0.7), Attempt(False, 0.93), Attempt(True, 0.85))


@dataclass(frozen=True, eq=False)
class Solution:
    """Points by coordinates, NaN where the solver failed.

    A residual is the length of a projected step against the field, sized by the curvature, as a share of the set.
    """

    actions: np.ndarray
    residuals: np.ndarray
    converged: np.ndarray

    @staticmethod
    def failed(points: int, coordinates: int) -> "Solution":
        return Solution(np.full((points, coordinates), np.nan), np.full(points, np.inf), np.zeros(points, bool))

    def take(self, rows: Rows) -> "Solution":
        return Solution(*(part[rows] for part in vars(self).values()))

    def mended(self, rows: np.ndarray, other: "Solution") -> "Solution":
        """This solution with `rows` taken from `other`."""
        parts = [part.copy() for part in vars(self).values()]
        for part, replacement in zip(parts, vars(other).values(), strict=True):
            part[rows] = replacement
        return Solution(*parts)


class Kinks(NamedTuple):
    """A field's kinks are ramps of this `width`, as a share of the sets. The problem can be `rounded` over more."""

    width: float
    rounded: Callable[[float], "Inequality"]


@dataclass(frozen=True, eq=False)
class Inequality:
    """A `field` and its `jacobian` (which may be approximate), as functions of profiles and of their rows.

    A residual within `tolerance` is a solution. Steps go on while they help, down to `polish` of the actions' own size.
    A step longer than the share `stride` of the sets is cut short, and then taken whatever it does to the error. With
    `secants`, the Jacobian is only a first guess, which each step corrects (Broyden's method).
    """

    field: Evaluator
    jacobian: Evaluator
    region: Region
    tolerance: float = TOLERANCE
    iterations: int = MOST_ITERATIONS
    polish: float = 1e-14
    kinks: Kinks | None = None
    stride: float = np.inf
    secants: bool = False

    def solve(self, starts: np.ndarray, rows: np.ndarray | None = None, *, restarts: int = 2) -> Solution:
        """Solve the points `rows` (by default, all) from `starts`; those that fail, again from elsewhere."""
        rows = np.arange(len(starts)) if rows is None else rows
        if self.kinks:
            return self._solve_over_kinks(self.kinks, starts, rows, restarts)
        solution = self._solve_in_batches(starts, rows, ATTEMPTS[0])
        for attempt in range(restarts):
            failed = np.flatnonzero(~solution.converged)
            if not failed.size:
                break
            others = self.region.scatter(restarts, rows[failed])[:, attempt] if attempt else starts[failed]
            others = np.broadcast_to(others, starts[failed].shape)
            solution = solution.mended(failed, self._solve_in_batches(others, rows[failed], ATTEMPTS[attempt + 1]))
        return solution

    def linearise(self, actions: np.ndarray, rows: Rows = ALL) -> "Linearisation":
        """The normal map around `actions`."""
        field, jacobian = self.field(actions, rows), self.jacobian(actions, rows)
        steps = _steps(field, jacobian, self.region, rows)
        outside = actions - steps * field
        return Linearisation(steps, outside, _normal_slope(steps[..., None] * jacobian, outside, self.region, rows))

    def _solve_over_kinks(self, kinks: Kinks, starts: np.ndarray, rows: np.ndarray, restarts: int) -> Solution:
        """Newton's method leaps over a kink. Where it fails, the solution is followed as the kink is sharpened."""
        solution = replace(self, iterations=ROUGH_ITERATIONS)._solve_in_batches(starts, rows, ATTEMPTS[0])
        failed = np.flatnonzero(~solution.converged)
        if not failed.size:
            return solution
        known, drift = starts[failed], np.zeros(starts[failed].shape)
        for before, width in pairwise([np.inf, *(each for each in WIDTHS if each > kinks.width), kinks.width]):
            guess = known + drift * min(before - width, 1)
            stage = replace(kinks.rounded(width), iterations=3 * ROUGH_ITERATIONS, stride=width)
            found = stage._solve_in_batches(guess, rows[failed], ATTEMPTS[0])
            drift = np.nan_to_num(found.actions - known) / (before - width)
            known = np.where(found.converged[:, None], found.actions, known)
        solution = solution.mended(failed, found)
        if (failed := np.flatnonzero(~solution.converged)).size:
            plain = replace(self, kinks=None)
            solution = solution.mended(failed, plain.solve(starts[failed], rows[failed], restarts=restarts))
        return solution

    def _solve_in_batches(self, starts: np.ndarray, rows: np.ndarray, attempt: Attempt) -> Solution:
        size = max(1, BATCH_ENTRIES // starts.shape[1] ** 2)
        with np.errstate(all="ignore"):
            batches = [
                _Newton(self, starts[first : first + size], rows[first : first + size], attempt).run()
                for first in range(0, len(rows), size)
            ]
        actions, residuals = map(np.concatenate, zip(*batches, strict=True))
        converged = residuals <= self.tolerance
        # What is left of an exact zero is only rounding.
        actions = self.region.project(actions * (np.abs(actions) > 1e-16 * pick(self.region.units, rows)), rows) + 0.0
        return Solution(np.where(converged[:, None], actions, np.nan), residuals, converged)


@dataclass(frozen=True, eq=False)
class Linearisation:
    """The diagonal of S, the point z that projects to the solution, and the normal map's Jacobian there."""

    steps: np.ndarray
    outside: np.ndarray
    slope: np.ndarray


class _Newton:
    """The points of one batch that are still at work. Each array in `state` has a row for each of them."""

    def __init__(self, problem: Inequality, starts: np.ndarray, rows: np.ndarray, attempt: Attempt) -> None:
        self.problem, self.region, self.attempt = problem, problem.region, attempt
        self.actions = self.region.project(starts, rows)
        self.residuals = np.full(len(rows), np.inf)
        count, size = starts.shape
        self.state = {
            "place": np.arange(count),
            "rows": rows,
            "inside": self.actions.copy(),
            "normal": np.zeros((count, size)),
            "field": problem.field(self.actions, rows),
            "steps": np.ones((count, size)),
            "scaled": np.zeros((count, size, size)),
            "damping": np.full(count, LEAST_DAMPING),
            "allowed": np.zeros(count),
            "moved": np.ones(count, bool),
        }

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        """The best profile seen for each point, and its residual."""
        for _ in range(self.problem.iterations):
            self._retire()
            if not self.state["place"].size:
                break
            self._try_step()
        return self.actions, self.residuals

    def _retire(self) -> None:
        """Linearise where the last step was taken, and drop the points that are solved or lost."""
        state, region = self.state, self.region
        moved = np.flatnonzero(state["moved"])
        if moved.size:
            rows, inside, field = (state[name][moved] for name in ("rows", "inside", "field"))
            learnt = self.problem.secants and np.isfinite(self.residuals[state["place"][moved]]).all()
            jacobian = (
                state["scaled"][moved] / state["steps"][moved, :, None]
                if learnt
                else self.problem.jacobian(inside, rows)
            )
            steps = _steps(field, jacobian, region, rows)
            scaled = steps[..., None] * jacobian
            if self.attempt.descending:
                # Newton's method is drawn to a worst reply as much as to a best, unless costs look convex.
                own = np.einsum("pii->pi", scaled)
                np.abs(own, out=own)
            state["steps"][moved], state["scaled"][moved] = steps, scaled
        rows, inside, place = state["rows"], state["inside"], state["place"]
        gap = np.abs(inside - region.project(inside - state["steps"] * state["field"], rows))
        units, tolerance, best = pick(region.units, rows), self.problem.tolerance, self.residuals[place]
        residuals = (gap / units).max(axis=1)
        # A set may be far wider than the action in it, so go on past the tolerance for as long as steps still help.
        polished = (gap <= self.problem.polish * np.clip(np.abs(inside), 1e-9 * units, units)).all(axis=1)
        done = (np.minimum(best, residuals) <= tolerance) & (polished | ~(residuals < 0.8 * best))
        better = residuals < best
        self.actions[place[better]], self.residuals[place[better]] = inside[better], residuals[better]
        going = np.isfinite(residuals) & ~done & (state["damping"] < 1e12)
        if not going.all():
            self.state = {name: values[going] for name, values in state.items()}

    def _try_step(self) -> None:
        state, region = self.state, self.region
        rows, steps, damping = state["rows"], state["steps"], state["damping"][:, None]
        units = pick(region.units, rows)
        outside = state["inside"] + steps * state["normal"]
        error = steps * (state["normal"] + state["field"]) / units
        slope = _normal_slope(state["scaled"], outside, region, rows)
        np.einsum("pii->pi", slope)[:] += damping
        move = -solve_linear(slope, error[..., None])[..., 0]
        cut = np.minimum(self.problem.stride / np.abs(move).max(axis=1), 1)
        outside = outside + units * np.nan_to_num(cut[:, None] * move, nan=0.0, posinf=0.0, neginf=0.0)
        inside = region.project(outside, rows)
        field = self.problem.field(inside, rows)
        new_error = (outside - inside + steps * field) / units
        before, after, surprise = (np.linalg.norm(v, axis=1) for v in (error, new_error, new_error + damping * move))
        # The error may rise for a few steps, as it does while Newton's method sorts out which constraints bind.
        allowed = np.maximum(state["allowed"], before)
        taken = ((after < 0.9 * allowed) | (surprise < 0.5 * before) | (cut < 1)) & np.isfinite(move).all(axis=1)
        if self.problem.secants:
            self._learn_secant(inside - state["inside"], field - state["field"], units)
        for name, values in {"inside": inside, "normal": (outside - inside) / steps, "field": field}.items():
            state[name][taken] = values[taken]
        eased = np.maximum(state["damping"] * np.minimum(0.4, after / before), LEAST_DAMPING)
        state["damping"] = np.where(taken, eased, np.maximum(4 * state["damping"], 0.02))
        state["allowed"], state["moved"] = self.attempt.patience * allowed, taken

    def _learn_secant(self, moves: np.ndarray, changes: np.ndarray, units: np.ndarray) -> None:
        missed = self.state["steps"] * changes - (self.state["scaled"] @ moves[..., None])[..., 0]
        weights = moves / units**2 / ((moves / units) ** 2).sum(axis=1, keepdims=True)
        self.state["scaled"] += np.nan_to_num(missed[..., None] * weights[:, None], posinf=0.0, neginf=0.0)


def differenced(field: Evaluator, region: Region) -> Evaluator:
    """A Jacobian for a field that has none, from differences that stay inside `region`."""

    def jacobian(actions: np.ndarray, rows: Rows) -> np.ndarray:
        steps = DIFFERENCE * pick(region.units, rows) * pick(region.factors, rows)
        inside = actions + 2 * DIFFERENCE * (pick(region.centre, rows) - actions)
        here = field(inside, rows)
        changes = [field(inside + steps * axis, rows) - here for axis in np.eye(actions.shape[1])]
        return np.stack(changes, axis=-1) / steps[:, None]

    return jacobian


def solve_linear(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`np.linalg.solve` over a batch, with NaN in place of an error where a matrix is singular."""
    try:
        return interruptible(np.linalg.solve, matrices, right)
    except np.linalg.LinAlgError:
        singular = ~(np.linalg.slogdet(matrices).sign != 0)[:, None, None]
        return np.where(singular, np.nan, np.linalg.solve(np.where(singular, np.eye(right.shape[1]), matrices), right))


def interruptible(function: Callable[..., np.ndarray], matrices: np.ndarray, *more: np.ndarray) -> np.ndarray:
    """`function` of matrices. Ctrl-C cannot stop LAPACK, so a long call runs in a thread that can be left behind."""
    if matrices.shape[-1] < LONG_CALL:
        return function(matrices, *more)
    # The interpreter waits for this thread on leaving. It must, since OpenBLAS hangs if it is unloaded during a call.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, matrices, *more).result()
    finally:
        pool.shutdown(wait=False)


def _steps(field: np.ndarray, jacobian: np.ndarray, region: Region, rows: Rows) -> np.ndarray:
    """For each row of the field, the step that undoes its largest change across one set. A flat row gets a long one."""
    units = pick(region.units, rows)
    change = np.maximum((np.abs(jacobian) * units[:, None]).max(axis=2), 1e-3 * np.abs(field))
    stiffness = region.largest_by_set(change / units)
    return 1 / np.where(stiffness < 1e-290, 1.0, stiffness)


def _normal_slope(scaled: np.ndarray, outside: np.ndarray, region: Region, rows: Rows) -> np.ndarray:
    """The normal map's Jacobian, with actions in the region's units."""
    identity, units = np.eye(outside.shape[1]), pick(region.units, rows)
    return region.times_slope(scaled * (units[:, None] / units[..., None]) - identity, outside, rows) + identity
