"""Whether a field is monotone, and whether its flow returns to a solution. No verdict here depends on units."""

from collections.abc import Callable

import numpy as np

from cajole.equilibria.region import Region

MOST_EIGENVALUES = 200
"""Past this many coordinates, the symmetric part is tried first, since its eigenvalues are far quicker to find."""
BALANCING_STEPS = 60
ASCENT_STEPS = 80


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
    """The eigenvalues; or, for large matrices, those of the symmetric parts if these show that all decay."""
    matrices = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    if matrices.shape[-1] > MOST_EIGENVALUES:
        values = np.linalg.eigvalsh(symmetric(matrices))
        if (values > 0).all():
            return values
    return np.linalg.eigvals(matrices)


def symmetric(matrices: np.ndarray) -> np.ndarray:
    return (matrices + matrices.mT) / 2


def least_eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """Of the symmetric parts; minus infinity for a matrix that is not finite."""
    finite = np.isfinite(matrices).all(axis=(1, 2))
    values = np.linalg.eigvalsh(symmetric(np.where(finite[:, None, None], matrices, 0.0)))[:, 0]
    return np.where(finite, values, -np.inf)


def weighted_margins(jacobians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The least eigenvalues once rows are weighted and the diagonal is brought to one, which keeps their signs."""
    return least_eigenvalues(_unit_diagonal(weights[:, None] * jacobians))


def rosen_weights(jacobians: np.ndarray, region: Region) -> np.ndarray:
    """By coordinate, weights on the players' costs that make all of `jacobians` monotone, if any are found.

    The first guess makes each pair's effects on one another as equal as they can be, which is exact for potential games.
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
