"""Whether learners who descend a field return to a solution of it. No verdict here depends on units."""

from enum import IntEnum
from typing import Any

import numpy as np

from cajole.equilibria.continuous.batch import ALL, Rows, at_rows, batches, finite
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.matrices import Dense, Matrices, as_matrices, interruptible, solve_linear
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.variational import Inequality, Solution

MOST_EIGENVALUES = 64
"""Past this many coordinates, only the extreme eigenvalues are worked out."""
DENSE_OPERATIONS = 1e7
"""But all are for a few matrices, which takes less time than loading SciPy's solver."""
STABILITY_RAMP = 1e-4
"""Kinks are rounded over so many units here, so that rates along a kink are not lost beside the rate across it."""
FLOW_STEPS = 40
"""Enough for steps that lengthen to cross a wide box. Newton's method does the rest."""
LEAST_RATE = 1e-8
"""With exact derivatives, a rate below this share of the fastest is zero. Rounding moves a double eigenvalue so far."""
LEAST_PRESSURE = 1e-7
"""A limit binds only if the field would push an action more than so many units past it."""
FLAT = 1e-11
"""A direction is flat if its curvature is less than this share of a coordinate's own."""
UNBALANCED = 1e-6
"""A push that least squares misses by more than this share is balanced by no move. Rounding leaves far less."""
PERTURBATION = 1e-2
"""In units, a move off an unstable start, which breaks any symmetry that would hold the flow on the ridge."""
FIRST_PACE, PACE_FALL, PACE_RISE = 0.3, 0.5, 1.5
"""The flow's first step, as a share of one over the curvature, and its factors where the way turns and where it does
not. Their product is below 1, so that a zigzag dies out."""
STEPS_PER_LENGTH = 3
"""The flow takes at least so many steps to cross a length, or the way back to where the scale was taken."""
PLATEAU = 1e-6
"""A coordinate feels nothing if its curvature and its push are below this share of the game's own stiffness."""
ROUGH_EIGENVALUE, FINE_EIGENVALUE, CLEAR_RATE = 1e-2, 1e-10, 0.05
"""ARPACK's tolerances. The rough one decides the sign of a rate that is several times further from zero."""
MOST_RESTARTS = 30
"""ARPACK gives way to the dense solver after so many, since a spectrum that needs more is clustered."""


class Stability(IntEnum):
    """What learners do near a solution, to first order. Each steps by one over her own curvature."""

    UNSTABLE = 0
    """Some error grows."""
    UNDAMPED = 1
    """Some error turns, and neither grows nor decays; or no error decays at all."""
    NEUTRAL = 2
    """All errors decay but those along a flat direction, such as a shift between plants of equal cost."""
    STABLE = 3
    """All errors decay."""


def stability_of(model: Model, problem: Inequality, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
    """The `Stability` of each solution.

    Args:
        model: The game, whose scale gives the learners' steps.
        problem: Its field, honest or not.
        actions: Solutions, by point and coordinate.
        rows: The points that they belong to.
    """
    rows = np.arange(len(actions)) if isinstance(rows, slice) else rows
    rounded = problem.kinks.rounded(STABILITY_RAMP) if problem.kinks else problem
    negligible = LEAST_RATE if model.exact else model.curvature_error
    verdicts = np.zeros(len(rows), int)
    for part in batches(len(rows), actions.shape[1] * min(actions.shape[1], MOST_EIGENVALUES)):
        local, here = problem.region.take(rows[part]), actions[part]
        jacobians = as_matrices(rounded.jacobian(here, rows[part]))
        usual = at_rows(model.stiffness, rows[part])
        stiffness = np.fmax(usual, np.abs(jacobians.diagonal()))
        steps = 1 / local.largest_by_set(stiffness)
        # Whether a bound binds is judged on the game's scale, since the curvature may be infinite on the bound.
        field = problem.field(here, rows[part]) * np.where(local.boxed, stiffness / usual, 1)
        rates = decay_rates(flow_matrices(jacobians, steps, local, here, field))
        error = negligible * np.maximum(np.abs(rates).max(axis=1, keepdims=True), 1)
        growing, lasting = rates.real < -error, np.abs(rates.real) <= error
        turning = lasting & (np.abs(rates) > np.sqrt(error))
        verdicts[part] = np.select(
            [growing.any(axis=1), turning.any(axis=1), lasting.any(axis=1)],
            [Stability.UNSTABLE, Stability.UNDAMPED, Stability.NEUTRAL],
            Stability.STABLE,
        )
    return verdicts


def attracts(model: Model, problem: Inequality, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
    """By point, whether learners near `actions` stay near. A profile that is NaN does not attract."""
    rows = np.arange(len(actions)) if isinstance(rows, slice) else rows
    verdicts = np.isfinite(actions).all(axis=1)
    verdicts[verdicts] = stability_of(model, problem, actions[verdicts], rows[verdicts]) >= Stability.NEUTRAL
    return verdicts


def solve_stably(
    model: Model, problem: Inequality, starts: np.ndarray, rows: np.ndarray
) -> tuple[Solution, np.ndarray]:
    """The solutions that learners reach from `starts`, at the points `rows`; and whether learners stay near each.

    Newton's method finds unstable solutions as readily as stable ones. One stays if the flow leads to no better.
    """
    solution = problem.solve(starts, rows, persistent=False)
    stable = attracts(model, problem, solution.actions, rows)
    if (left := np.flatnonzero(~stable)).size:
        perturbed = problem.region.take(rows[left]).around(starts[left], np.array([PERTURBATION]))[:, 0]
        ends = follow_flow(model, problem, perturbed, rows[left])
        found = problem.solve(ends, rows[left], persistent=False)
        if (lost := np.flatnonzero(~found.converged & ~solution.converged[left])).size:
            found = found.updated(lost, problem.solve(ends[lost], rows[left[lost]]))
        stable[left] = attracts(model, problem, found.actions, rows[left])
        better = stable[left] | ~solution.converged[left]
        solution = solution.updated(left[better], found.take(better))
    return solution, stable


def responses(model: Model, actions: np.ndarray, pushes: np.ndarray, couplings: Couplings | None = None) -> np.ndarray:
    """How a single game's equilibrium moves when a small vector is added to the field, with binding limits held.

    Args:
        model: The game.
        actions: The equilibrium.
        pushes: Vectors, one a row.
        couplings: Any under which `actions` is the equilibrium.

    Returns:
        The move for each push. Where the field is flat in some direction it is the least move that balances the push
        (least squares), and NaN if none does, since the equilibrium then leaps.
    """
    here, region = actions[None], model.region
    jacobians = model.jacobians(here, couplings)
    steps = 1 / region.largest_by_set(np.fmax(model.stiffness, np.abs(jacobians.diagonal())))
    roots, identity = np.sqrt(steps), np.eye(len(actions))
    pressing = np.where(region.boxed, 1 / model.stiffness, steps)
    slope = region.times_slope(identity[None], _outside(region, here, pressing * model.field(here, couplings)))[0]
    matrix = finite(jacobians.scaled(roots, roots, -np.ones(steps.shape)).dense()[0]) @ slope + identity
    targets = -(roots * pushes).T
    moves = solve_linear(matrix, np.hstack([targets, np.random.default_rng(0).normal(size=(len(actions), 1))]))
    if not np.abs(moves[:, -1]).max() < 1 / FLAT:
        moves = np.linalg.lstsq(matrix, targets, rcond=FLAT)[0]
        moves[:, np.abs(matrix @ moves - targets).max(axis=0) > UNBALANCED * np.abs(targets).max(axis=0)] = np.nan
    return roots * (slope @ moves[:, : len(pushes)]).T


def follow_flow(model: Model, problem: Inequality, starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Roughly where learners go from `starts`, at the points `rows`.

    Steps lengthen while the way keeps its direction, which crosses plateaus and wide boxes, and shorten where it turns.
    """
    region = problem.region.take(rows)
    steps, home = 1 / region.largest_by_set(at_rows(model.stiffness, rows)), at_rows(model.scale.actions, rows)
    actions, last, pace = region.project(starts), np.zeros(starts.shape), np.full((len(rows), 1), FIRST_PACE)
    with np.errstate(all="ignore"):
        for _ in range(FLOW_STEPS):
            move = finite(steps * problem.field(actions, rows))
            heading = (actions - region.project(actions - pace * move)) / region.units
            pace = pace * np.where((heading * last).sum(axis=1, keepdims=True) < 0, PACE_FALL, PACE_RISE)
            longest = (
                np.maximum((np.abs(actions - home) / region.units).max(axis=1, keepdims=True), 1) / STEPS_PER_LENGTH
            )
            length = (np.abs(move) / region.units * (heading != 0)).max(axis=1, keepdims=True)
            pace = np.fmin(pace, longest / length)
            actions, last = region.project(actions - pace * move), heading
    return actions


def feels_slopes(model: Model, problem: Inequality, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By solution, whether each coordinate feels a curvature or a push there.

    Where nobody buys, every slope has all but vanished. Learners stay on such a plateau, but nothing leads them to it.
    """
    curvatures = np.abs(as_matrices(problem.jacobian(actions, rows)).diagonal())
    pushes = np.abs(problem.field(actions, rows)) / at_rows(model.region.units, rows)
    feels = curvatures + pushes > PLATEAU * at_rows(model.stiffness, rows)
    return np.asarray((feels | ~model.region.free).all(axis=1))


def flow_matrices(
    jacobians: Matrices, steps: np.ndarray, region: Region, actions: np.ndarray, field: np.ndarray
) -> Matrices:
    """Matrices whose eigenvalues are the rates at which errors decay under `steps`; 1 where a limit binds."""
    roots, outside = np.sqrt(steps), _outside(region, actions, steps * field)
    if region.all_boxed:
        moving = region.unblocked(outside)
        return jacobians.scaled(roots * moving, roots * moving, 1.0 * ~moving)
    identity = np.eye(steps.shape[1])
    free = region.times_slope(identity[None], outside)
    return Dense(free @ jacobians.scaled(roots, roots, -np.ones(steps.shape)).dense() @ free + identity)


def decay_rates(matrices: Matrices) -> np.ndarray:
    """By point, the eigenvalues; or for large matrices, just the one of least real part and the largest."""
    count, size = matrices.diagonal().shape
    if size <= MOST_EIGENVALUES or count * size**3 <= DENSE_OPERATIONS:
        return np.linalg.eigvals(finite(matrices.dense()))
    return np.array([_extreme_eigenvalues(matrices.take(slice(row, row + 1))) for row in range(count)], complex)


def _outside(region: Region, actions: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Where `moves` against the field lead. A limit that only just binds holds nothing."""
    return actions - np.where(region.largest_by_set(np.abs(moves) / region.units) > LEAST_PRESSURE, moves, 0.0)


def _extreme_eigenvalues(matrix: Matrices) -> list[complex]:
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    size = matrix.diagonal().shape[1]
    start = np.random.default_rng(0).normal(size=(size,))

    def extreme(which: str, shift: float, tolerance: float) -> complex:
        shifted = LinearOperator(
            (size, size), lambda vector: matrix.times(vector[None])[0] + shift * vector, dtype=float
        )
        found: Any = eigs(
            shifted, 1, which=which, v0=start, tol=tolerance, maxiter=MOST_RESTARTS, return_eigenvectors=False
        )
        return complex(found[0]) - shift

    try:
        if np.isfinite(matrix.times(start[None])).all():
            # ARPACK's tolerance is relative, so the spectrum is moved away from zero. A rough value mostly decides.
            least = extreme("SR", 1.0, ROUGH_EIGENVALUE)
            if not abs(least.real) > CLEAR_RATE:
                least = extreme("SR", 1.0, FINE_EIGENVALUE)
            return [least, extreme("LM", 0.0, ROUGH_EIGENVALUE)]
    except ArpackError:
        pass
    values = interruptible(np.linalg.eigvals, finite(matrix.dense()))[0]
    return [values[values.real.argmin()], values[np.abs(values).argmax()]]
