"""Whether a field is monotone over the whole of the sets: exactly for quadratic costs, and otherwise by a search."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.matrices import interruptible, symmetric
from cajole.equilibria.continuous.model import ERROR_MARGIN, Model
from cajole.equilibria.continuous.quadratic import ROUNDING
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.replies import has_jumps

MOST_CORNER_COORDINATES = 8
"""Up to so many coordinates every corner is sampled, of which there are then 256."""
SEARCH_ENTRIES = 100_000
"""How many entries of Jacobians the first sample may work out."""
FEWEST_SAMPLES, FEWEST_SAMPLES_IF_LARGE, MOST_SAMPLES = 8, 2, 256
"""The bounds on that sample's profiles. A game is large past `MOST_WEIGHED`, where each eigenvalue is dear."""
ENTRIES_BY_VALUES, MOST_SAMPLES_BY_VALUES = 1000, 64
"""The same where each entry takes calls of Python. The fewest are then those of a large game."""
NEARBY_SHARE, NEARBY_SPREADS = 1 / 4, (0.1, 10)
"""A wide box says little of where play is, so this share of samples is added, so many lengths from the equilibrium."""
REFINEMENTS, MOST_REFINED = 6, 20
"""So many rounds of local sampling follow it, in a game of up to so many coordinates."""
CLOUD_POINTS, FIRST_CLOUD, CLOUD_SHRINKAGE = 32, 0.25, 0.4
"""Each such round draws so many points. Their spread starts at this share of the sets, and ends near a hundredth of
that, which places a smooth minimum well enough for its sign."""
MOST_WEIGHED = 200
"""Past this many coordinates, the first guess at the weights is not improved on."""
BALANCING_STEPS, ASCENT_STEPS = 60, 80
"""The steps towards the first guess at the weights, and the most that improve on it. Each is cheap."""
ASCENT_JACOBIANS = 16
"""The ascent follows only so many Jacobians, the worst, which is where the verdict is decided."""
CLEAR_MARGIN = 1e-3
"""A least eigenvalue, under a diagonal of ones, that no error of a derivative could account for."""
ASCENT_DECAY, LEVEL_SLOPE = 0.94, 1e-9
"""Steps of the ascent shrink by this factor, so the last changes a weight by under 1%. It ends at a slope so slight."""
LEAST_LINK = 1e-6
"""Each player counts as affecting the others by this much in all, so one who stands alone gets a finite weight."""


@dataclass(frozen=True, eq=False)
class Monotonicity:
    """How monotone a field is over the whole of the sets.

    Attributes:
        modulus: The least eigenvalue of its Jacobian's symmetric part, in the game's own units.
        holds: The verdict, which has no units: whether the field is strongly monotone under some `weights` on the
            players' costs (Rosen's condition). That is enough for one equilibrium, which learners reach.
        exact: Whether these are proved. A search can only refute monotonicity.
        weights: By player.
        weak: Whether it is monotone under those weights, though flat in some direction.
    """

    modulus: float
    holds: bool
    exact: bool
    weights: np.ndarray
    weak: bool = False


def monotonicity(model: Model, couplings: Couplings | None = None) -> Monotonicity:
    """How monotone the field of a single game is: the honest one, or that under one row of `couplings`."""
    region, (profiles, rounds) = model.region, search_plan(model)

    def jacobian(actions: np.ndarray) -> np.ndarray:
        return sampled if actions is profiles else free_jacobian(model, actions, couplings)

    def least_margin(weights: np.ndarray) -> tuple[float, np.ndarray]:
        by_row = weights[model.owners[region.free]]
        shortfall, place = highest(lambda x: -_margins(jacobian(x), by_row), profiles, region, rounds)
        return -shortfall, place

    if not region.free.any():
        return Monotonicity(np.inf, True, True, np.ones(len(region.firsts)))
    with np.errstate(all="ignore"):
        sampled = free_jacobian(model, profiles, couplings)
        least, _ = highest(lambda x: -_least_eigenvalues(jacobian(x)), profiles, region, rounds)
        weights = _rosen_weights(sampled, region)
        margin, worst = least_margin(weights)
        if margin <= 0 and rounds:
            weights = _rosen_weights(np.concatenate([sampled, jacobian(worst[None])]), region)
            margin, _ = least_margin(weights)
        if margin <= 0:
            unweighted_margin, _ = least_margin(np.ones(len(weights)))
            if unweighted_margin > margin:
                weights, margin = np.ones(len(weights)), unweighted_margin
        # A cost that jumps has no field to speak of, whatever its slopes do elsewhere.
        unrefuted = not has_jumps(model) and _monotone_between(model, couplings, weights[model.owners], profiles)
    error = model.curvature_error
    weak = bool(abs(margin) <= error and model.quadratic)
    modulus = 0.0 if weak and abs(least) <= error * np.abs(sampled).max() else 0.0 - least
    return Monotonicity(modulus, bool(margin > error and unrefuted), model.quadratic, weights / weights.max(), weak)


def free_jacobian(model: Model, actions: np.ndarray, couplings: Couplings | None = None) -> np.ndarray:
    """The field's Jacobians without the rows and columns of fixed coordinates."""
    jacobians, free = model.jacobian(actions, couplings), model.region.free
    return jacobians if free.all() else jacobians[:, free][:, :, free]


def search_plan(model: Model) -> tuple[np.ndarray, int]:
    """The profiles at which to look at second derivatives first, and how many rounds of local sampling follow."""
    size, region, home = len(model.owners), model.region, model.scale.actions
    if model.quadratic:
        return home, 0
    if not model.exact:
        count = int(np.clip(ENTRIES_BY_VALUES // size**2, FEWEST_SAMPLES_IF_LARGE, MOST_SAMPLES_BY_VALUES))
        return np.vstack([home, region.scatter(count)[0]]), 0
    fewest = FEWEST_SAMPLES_IF_LARGE if size > MOST_WEIGHED else FEWEST_SAMPLES
    count = int(np.clip(SEARCH_ENTRIES // size**2, fewest, MOST_SAMPLES))
    close = region.around(home, np.geomspace(*NEARBY_SPREADS, int(NEARBY_SHARE * count)))[0]
    rounds = REFINEMENTS if size <= MOST_REFINED else 0
    return np.vstack([home, corners(region), region.scatter(count)[0], close]), rounds


def corners(region: Region) -> np.ndarray:
    """Every corner of the bounding box in a small game, and otherwise the lowest and the highest."""
    size = len(region.owners)
    sides = list(product([-1, 1], repeat=size)) if size <= MOST_CORNER_COORDINATES else [(-1,), (1,)]
    return region.project(region.centre + np.array(sides) * region.spans)


def highest(
    function: Callable[[np.ndarray], np.ndarray], profiles: np.ndarray, region: Region, rounds: int
) -> tuple[float, np.ndarray]:
    """The greatest value found, and where: among `profiles`, then in `rounds` ever smaller clouds around the best."""
    random, best, place = np.random.default_rng(0), -np.inf, profiles[0]
    for width in FIRST_CLOUD * CLOUD_SHRINKAGE ** np.arange(rounds + 1):
        values = np.nan_to_num(function(profiles), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        if values.max() > best:
            best, place = float(values.max()), profiles[values.argmax()]
        profiles = region.project(place + width * region.spans * random.normal(size=(CLOUD_POINTS, len(place))))
    return best, place


def _monotone_between(model: Model, couplings: Couplings | None, weights: np.ndarray, profiles: np.ndarray) -> bool:
    """The definition itself, on all pairs of `profiles`. Unlike second derivatives, it sees a concave kink."""
    fields = weights * model.field(profiles, couplings)
    products = (fields[:, None] - fields) * (profiles[:, None] - profiles)
    errors = ERROR_MARGIN * model.tolerance * np.abs(fields * model.region.units).sum(axis=1)
    return not (products.sum(axis=2) < -(errors + errors[:, None])).any()


def _least_eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """The least eigenvalue of each matrix's symmetric part; minus infinity for a matrix that is not finite."""
    defined = np.isfinite(matrices).all(axis=(1, 2))
    return np.where(defined, interruptible(np.linalg.eigvalsh, symmetric(finite(matrices)))[:, 0], -np.inf)


def _margins(jacobians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The least eigenvalues once rows are weighted and the diagonal is brought to one, which keeps their signs.

    A zero on the diagonal cannot be brought to one. Its row must then cancel against its column, as in a zero-sum game,
    or the symmetric part is indefinite, by a margin that is as large as one likes in suitable units.
    """
    weighted = weights[:, None] * jacobians
    margins = _least_eigenvalues(_unit_diagonal(weighted))
    points, flat = np.nonzero(np.einsum("pii->pi", weighted) == 0)
    rows, columns = weighted[points, flat], weighted[points, :, flat]
    indefinite = points[~np.isclose(rows, -columns, rtol=ROUNDING, atol=0).all(axis=1)]
    margins[indefinite] = np.minimum(margins[indefinite], -1.0)
    return margins


def _rosen_weights(jacobians: np.ndarray, region: Region) -> np.ndarray:
    """By player, weights on the costs that make all of `jacobians` monotone, if any are found.

    The first guess evens out each pair's effects on one another, which is exact for potential games.
    """
    units = region.units[0, region.free]
    movers, firsts, owners = np.unique(region.owners[region.free], return_index=True, return_inverse=True)
    squares = (finite(jacobians * units * units[:, None]) ** 2).mean(axis=0)
    blocks = np.add.reduceat(np.add.reduceat(squares, firsts, axis=0), firsts, axis=1)
    own = np.sqrt(np.where(np.diag(blocks) > 0, np.diag(blocks), 1.0))
    # With each cost divided by its own curvature, nothing below depends on units.
    links = blocks / own[:, None] ** 2 * (1 - np.eye(len(own))) + LEAST_LINK / len(own)
    weights = np.ones(len(own))
    for _ in range(BALANCING_STEPS):
        weights = np.sqrt(weights * np.sqrt((weights @ links) / (links @ (1 / weights))))
    weights = weights / own
    hopeless = (np.einsum("pii->pi", jacobians) <= 0).any() or not np.isfinite(jacobians).all()
    if not hopeless and len(units) <= MOST_WEIGHED:
        weights = _ascend(jacobians, weights, owners)
    everyone = np.full(len(region.firsts), weights.max())
    everyone[movers] = weights
    return everyone


def _ascend(jacobians: np.ndarray, weights: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Shift weight towards the players who add to the worst eigenvalue, until it is positive."""
    best, kept = -np.inf, weights
    jacobians = jacobians[np.argsort(_margins(jacobians, weights[owners]))[:ASCENT_JACOBIANS]]
    for step in range(ASCENT_STEPS):
        margins = _margins(jacobians, weights[owners])
        if margins.min() > best:
            best, kept = margins.min(), weights
        if best > CLEAR_MARGIN:
            break
        matrix = _unit_diagonal(weights[owners, None] * jacobians[margins.argmin()][None])[0]
        vector = np.linalg.eigh(symmetric(matrix)).eigenvectors[:, 0]
        slope = np.bincount(owners, vector * ((matrix - matrix.T) @ vector))
        if np.linalg.norm(slope) < LEVEL_SLOPE:
            break
        weights = weights * np.exp(slope / np.linalg.norm(slope) * ASCENT_DECAY**step)
    return kept


def _unit_diagonal(matrices: np.ndarray) -> np.ndarray:
    diagonal = np.abs(np.einsum("pii->pi", matrices))
    roots = np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    return matrices / roots[..., None] / roots[:, None]
