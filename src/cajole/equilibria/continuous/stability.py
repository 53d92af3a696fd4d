"""Whether a field is monotone, and whether its flow returns to a solution. No verdict here depends on units."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cajole.equilibria.continuous.region import ALL, Region, Rows
from cajole.equilibria.continuous.variational import BATCH_ENTRIES, Inequality, Solution, interruptible

MOST_EIGENVALUES = 200
"""Past this many coordinates, the symmetric part is tried first, since its extremes are far quicker to find."""
KRYLOV_STEPS = 40
BALANCING_STEPS = 60
ASCENT_STEPS = 80
FLOW_STEPS = 100


def stability_signs(problem: Inequality, actions: np.ndarray, rows: Rows = ALL) -> np.ndarray:
    """By point: 1 if learners whose steps suit their curvature return to `actions`, -1 if they leave, else 0."""
    _, rates = _local_flow(problem, actions, rows)
    slowest = rates.real.min(axis=1)
    return np.sign(slowest) * (np.abs(slowest) > 10 * problem.tolerance * np.abs(rates).max(axis=1))


def seek_stable(problem: Inequality, solution: Solution, starts: np.ndarray) -> Solution:
    """`solution` with each point that learners would leave replaced by a stable one that they reach from `starts`.

    Newton's method finds unstable solutions as readily as stable ones. One stays if the flow leads to no better.
    """
    solved, size = np.flatnonzero(solution.converged), max(1, BATCH_ENTRIES // starts.shape[1] ** 2)
    for rows in (solved[first : first + size] for first in range(0, len(solved), size)):
        rows = rows[stability_signs(problem, solution.actions[rows], rows) < 0]
        if not rows.size:
            continue
        region = problem.region.take(rows)
        steps, rates = _local_flow(problem, solution.actions[rows], rows)
        steps = 0.7 * steps / np.maximum(np.abs(rates).max(axis=1, keepdims=True), 1)
        # The nudge breaks any symmetry that would hold the flow on the ridge.
        actions = starts[rows] + 1e-3 * (region.scatter(1)[:, 0] - starts[rows])
        for _ in range(FLOW_STEPS):
            move = np.nan_to_num(steps * problem.field(actions, rows))
            length = region.largest_by_set(np.abs(move) / region.units)
            actions = region.project(actions - move / np.maximum(5 * length, 1))
        found = problem.solve(actions, rows, restarts=0)
        good = found.converged.copy()
        if good.any():
            good[good] = stability_signs(problem, found.actions[good], rows[good]) > 0
        solution = solution.mended(rows[good], found.take(good))
    return solution


def flow_matrix(
    jacobian: np.ndarray, steps: np.ndarray, region: Region, actions: np.ndarray, field: np.ndarray
) -> np.ndarray:
    """A matrix whose eigenvalues are the rates at which errors decay under `steps`; 1 where a constraint binds."""
    roots, identity = np.sqrt(steps), np.eye(steps.shape[1])
    excess = roots[..., None] * jacobian * roots[:, None] - identity
    free = region.times_slope(identity[None], actions - steps * field)
    if region.boxed.all():
        kept = np.einsum("pii->pi", free)
        return excess * kept[..., None] * kept[:, None] + identity
    return free @ excess @ free + identity


def decay_rates(matrices: np.ndarray) -> np.ndarray:
    """The eigenvalues; or, for large matrices whose symmetric parts show that all decay, a sample that spans theirs."""
    matrices = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    if matrices.shape[-1] > MOST_EIGENVALUES:
        parts = symmetric(matrices)
        values = np.array([_ritz_values(part) for part in parts])
        with suppress(np.linalg.LinAlgError):
            interruptible(np.linalg.cholesky, parts - 1e-9 * np.abs(values).max() * np.eye(parts.shape[-1]))
            return values
    return interruptible(np.linalg.eigvals, matrices)


def symmetric(matrices: np.ndarray) -> np.ndarray:
    return (matrices + matrices.mT) / 2


def least_eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """Of the symmetric parts; minus infinity for a matrix that is not finite."""
    finite = np.isfinite(matrices).all(axis=(1, 2))
    values = interruptible(np.linalg.eigvalsh, symmetric(np.where(finite[:, None, None], matrices, 0.0)))[:, 0]
    return np.where(finite, values, -np.inf)


def weighted_margins(jacobians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The least eigenvalues once rows are weighted and the diagonal is brought to one, which keeps their signs."""
    return least_eigenvalues(_unit_diagonal(weights[:, None] * jacobians))


def rosen_weights(jacobians: np.ndarray, region: Region) -> np.ndarray:
    """By coordinate, weights on the players' costs that make all of `jacobians` monotone, if any are found.

    The first guess evens out each pair's effects on one another, which is exact for potential games.
    """
    units = region.units[0]
    squares = (np.nan_to_num(jacobians * units * units[:, None], posinf=0.0, neginf=0.0) ** 2).mean(axis=0)
    blocks = np.add.reduceat(np.add.reduceat(squares, region.firsts, axis=0), region.firsts, axis=1)
    own = np.sqrt(np.where(np.diag(blocks) > 0, np.diag(blocks), 1.0))
    # With each cost divided by its own curvature, nothing below depends on units.
    links = blocks / own[:, None] ** 2 * (1 - np.eye(len(own))) + 1e-6 / len(own)
    weights = np.ones(len(own))
    for _ in range(BALANCING_STEPS):
        weights = np.sqrt(weights * np.sqrt((weights @ links) / (links @ (1 / weights))))
    weights = (weights / own)[region.owners]
    hopeless = (np.einsum("pii->pi", jacobians) <= 0).any() or not np.isfinite(jacobians).all()
    return weights if hopeless or len(units) > MOST_EIGENVALUES else _ascend(jacobians, weights, region)


def highest(
    function: Callable[[np.ndarray], np.ndarray], profiles: np.ndarray, region: Region, rounds: int
) -> tuple[float, np.ndarray]:
    """The greatest value found, and where: among `profiles`, then in ever smaller clouds around the best."""
    random, best, place = np.random.default_rng(0), -np.inf, profiles[0]
    for width in 0.5 * 0.4 ** np.arange(rounds + 1):
        values = np.nan_to_num(function(profiles), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        if values.max() > best:
            best, place = float(values.max()), profiles[values.argmax()]
        profiles = region.project(place + width * region.units * random.normal(size=(32, len(place))))
    return best, place


def _ritz_values(matrix: np.ndarray) -> np.ndarray:
    """Lanczos's estimates of a symmetric matrix's eigenvalues, which are best at both ends."""
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(len(matrix), 1))).Q
    for _ in range(KRYLOV_STEPS):
        basis = np.linalg.qr(np.hstack([basis, matrix @ basis[:, -1:]])).Q
    return np.linalg.eigvalsh(basis.T @ matrix @ basis)


def _local_flow(problem: Inequality, actions: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Steps of one over each player's own curvature, and the rates at which errors decay under them."""
    field, jacobian, region = problem.field(actions, rows), problem.jacobian(actions, rows), problem.region.take(rows)
    floor = 1e-6 * np.maximum(np.abs(jacobian * region.units[:, None]).max(axis=2), np.abs(field)) / region.units
    curvatures = region.largest_by_set(np.maximum(np.abs(np.einsum("pii->pi", jacobian)), floor))
    steps = 1 / np.where(curvatures > 0, curvatures, 1.0)
    return steps, decay_rates(flow_matrix(jacobian, steps, region, actions, field))


def _ascend(jacobians: np.ndarray, weights: np.ndarray, region: Region) -> np.ndarray:
    """Shift weight towards the players who add to the worst eigenvalue, until it is positive."""
    best, kept = -np.inf, weights
    for step in range(ASCENT_STEPS):
        margins = weighted_margins(jacobians, weights)
        if margins.min() > best:
            best, kept = margins.min(), weights
        if best > 1e-3:
            break
        # Only the worst few are followed, which is where the verdict is decided.
        jacobians = jacobians[np.argsort(margins)[:16]] if step == 0 else jacobians
        matrix = _unit_diagonal(weights[:, None] * jacobians[0 if step == 0 else margins.argmin()][None])[0]
        vector = np.linalg.eigh(symmetric(matrix)).eigenvectors[:, 0]
        slope = np.add.reduceat(vector * ((matrix - matrix.T) @ vector), region.firsts)
        if np.linalg.norm(slope) < 1e-9:
            break
        weights = weights * np.exp(slope / np.linalg.norm(slope) * 0.94**step)[region.owners]
    return kept


def _unit_diagonal(matrices: np.ndarray) -> np.ndarray:
    diagonal = np.abs(np.einsum("pii->pi", matrices))
    roots = np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    return matrices / roots[..., None] / roots[:, None]
