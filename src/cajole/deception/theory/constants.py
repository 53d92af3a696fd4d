"""The constants that the guarantees rest on: exact for quadratic costs, and otherwise the worst that a search finds."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from cajole.equilibria.continuous.field import Model
from cajole.equilibria.continuous.stability import (
    highest,
    least_eigenvalues,
    rosen_weights,
    symmetric,
    weighted_margins,
)
from cajole.games.sets import Box, Budget

MOST_CORNER_COORDINATES = 8
SEARCH_ENTRIES = 100_000


@dataclass(frozen=True, eq=False)
class Monotonicity:
    """How monotone a field is over the whole of the sets.

    `modulus` is the least eigenvalue of its Jacobian's symmetric part, in the game's own units. `holds` is the verdict,
    which has no units: whether the field is monotone under some `weights` on the players' costs (Rosen's condition).
    That is enough for one equilibrium, which learners reach. A search can refute it, but only an `exact` one proves it.
    """

    modulus: float
    holds: bool
    exact: bool
    weights: np.ndarray


def monotonicity(model: Model, directions: np.ndarray | None = None) -> Monotonicity:
    """That of the honest field, or of the deceptive one with these `directions`."""
    region, (profiles, rounds) = model.region, search_plan(model)

    def jacobian(actions: np.ndarray) -> np.ndarray:
        return sampled if actions is profiles else model.jacobian(actions, directions)

    def least_margin(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shortfall, place = highest(lambda x: -weighted_margins(jacobian(x), weights), profiles, region, rounds)
        return -shortfall, place

    with np.errstate(all="ignore"):
        sampled = model.jacobian(profiles, directions)
        least, _ = highest(lambda x: -least_eigenvalues(jacobian(x)), profiles, region, rounds)
        weights = rosen_weights(sampled, region)
        margin, worst = least_margin(weights)
        if margin <= 0 and rounds:
            weights = rosen_weights(np.concatenate([sampled, jacobian(worst[None])]), region)
            margin, _ = least_margin(weights)
        if margin <= 0 < -least:
            weights = np.ones(len(weights))
            margin, _ = least_margin(weights)
    holds = bool(margin > 10 * model.tolerance ** (1 if model.exact else 0.7))
    holds = holds and _monotone_between(model, directions, weights, profiles)
    return Monotonicity(0.0 - least, holds, model.quadratic, weights[region.firsts] / weights.max())


def lipschitz_constant(model: Model, player: int, mover: int) -> float:
    """That of the gradient of `player`'s cost in `mover`'s action (the paper's L_ij)."""
    rows = np.eye(len(model.owners))[None, model.game.slices[mover]]
    profiles, rounds = search_plan(model)
    players = np.full(rows.shape[1], player)
    return highest(lambda x: _norms(model.bend(x, players, rows)), profiles, model.region, rounds)[0]


def own_lipschitz_constants(model: Model) -> np.ndarray:
    """Each player's L_ii. In a large game they share one sample of profiles, with no search beyond it."""
    profiles, rounds = search_plan(model)
    if rounds:
        return np.array([lipschitz_constant(model, player, player) for player in range(len(model.game.players))])
    jacobians = model.jacobian(profiles)
    return np.array([_norms(jacobians[:, own]).max() for own in model.game.slices])


def largest_cost(model: Model) -> float:
    """The greatest size of anyone's cost that a search finds."""
    profiles = np.vstack([_corners(model), model.region.scatter(64)[0]])
    return highest(lambda x: np.abs(model.costs(_inside(model, x))).max(axis=1), profiles, model.region, 6)[0]


def diameter(model: Model) -> float:
    """The greatest distance between two profiles; for a user's own set, that of the ball around it."""
    squares = []
    for actions in model.game.sets:
        sides = actions.upper - actions.lower
        corner_to_corner = isinstance(actions, Budget) and actions.dimension > 1
        squares.append(sides @ sides if isinstance(actions, Box) else (1 + corner_to_corner) * sides.max() ** 2)
    return math.sqrt(sum(squares))


def monotone_gains(model: Model, unit: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float] | None:
    """The open range of gains that keep the modulus positive, where a gain of 1 gives the directions `unit`.

    With `weights` on the players' costs, it is the weighted game's modulus. None if that is not positive at gain 0.
    """
    profiles, rounds = search_plan(model)
    scale = 1.0 if weights is None else weights[model.owners, None]

    def stretches(actions: np.ndarray) -> np.ndarray:
        # The Jacobian is linear in the gain, so the ends are eigenvalues of its slope relative to the honest one.
        honest = scale * model.jacobian(actions)
        root = np.linalg.cholesky(symmetric(honest))
        slope = symmetric(scale * model.jacobian(actions, unit) - honest)
        return np.linalg.eigvalsh(np.linalg.solve(root, np.linalg.solve(root, slope).mT))

    try:
        up, _ = highest(lambda x: stretches(x)[:, -1], profiles, model.region, rounds)
        down, _ = highest(lambda x: -stretches(x)[:, 0], profiles, model.region, rounds)
    except np.linalg.LinAlgError:
        return None
    negligible = 10 * model.tolerance * max(up, down, 1.0)
    return -1 / up if up > negligible else -math.inf, 1 / down if down > negligible else math.inf


def search_plan(model: Model) -> tuple[np.ndarray, int]:
    """The profiles at which to look at second derivatives first, and how many rounds of closer looks to take."""
    size, centre = len(model.owners), model.region.centre
    if model.quadratic:
        return centre, 0
    if not model.exact:
        return np.vstack([centre, model.region.scatter(int(np.clip(1000 // size**2, 2, 64)))[0]]), 0
    count = int(np.clip(SEARCH_ENTRIES // size**2, 2 if size > 200 else 8, 256))
    return np.vstack([centre, _corners(model), model.region.scatter(count)[0]]), 6 if size <= 20 else 0


def _monotone_between(model: Model, directions: np.ndarray | None, weights: np.ndarray, profiles: np.ndarray) -> bool:
    """The definition itself, on all pairs of `profiles`. Unlike second derivatives, it sees a kink that bends down."""
    fields = weights * model.field(profiles, directions)
    products = (fields[:, None] - fields) * (profiles[:, None] - profiles)
    blur = 100 * model.tolerance * np.abs(fields * model.region.units).sum(axis=1)
    return not (products.sum(axis=2) < -(blur + blur[:, None])).any()


def _corners(model: Model) -> np.ndarray:
    """Every corner of the bounding box in a small game, and otherwise the lowest and the highest."""
    region, size = model.region, len(model.owners)
    ends = list(product([False, True], repeat=size)) if size <= MOST_CORNER_COORDINATES else [(False,), (True,)]
    return region.project(region.centre + np.where(ends, region.spans, -region.spans))


def _inside(model: Model, profiles: np.ndarray) -> np.ndarray:
    """A hair inside, since a cost need have no value on the very edge."""
    return profiles + 1e-13 * (model.region.centre - profiles)


def _norms(matrices: np.ndarray) -> np.ndarray:
    return np.sqrt(np.linalg.eigvalsh(np.nan_to_num(matrices @ matrices.mT, nan=0.0))[:, -1])
