"""The constants that the guarantees rest on: exact for quadratic costs, and otherwise the worst that a search finds."""

import math

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.matrices import symmetric
from cajole.equilibria.continuous.model import Model
from cajole.equilibria.continuous.monotone import corners, free_jacobian, highest, search_plan
from cajole.equilibria.continuous.replies import has_jumps

NARROW, WIDE = 1e-5, 1e-3
"""In lengths. A smooth slope changes a hundred times less across the first than the second, and a kinked one alike."""
OFF_THE_EDGE = 1e-13
"""A cost need have no value on the very edge of a set, so it is read so many lengths inside."""
SCATTERED_STARTS, CLIMBS = 64, 6
"""The search for the largest cost starts from the corners and so many other profiles, and narrows so many times."""


def lipschitz_constant(model: Model, player: int, mover: int) -> float:
    """The Lipschitz constant of the gradient of `player`'s cost in `mover`'s action (the paper's L_ij)."""
    profiles, rounds = search_plan(model)
    return highest(lambda x: _norms(model.hessian_rows(x, player, mover)), profiles, model.region, rounds)[0]


def own_lipschitz_constants(model: Model) -> np.ndarray:
    """Each player's L_ii. In a large game they share one sample of profiles, with no search beyond it."""
    profiles, rounds = search_plan(model)
    jacobians = model.jacobian(profiles)

    def of_player(own: slice) -> float:
        def norms(actions: np.ndarray) -> np.ndarray:
            return _norms((jacobians if actions is profiles else model.jacobian(actions))[:, own])

        return highest(norms, profiles, model.region, rounds)[0] if rounds else norms(profiles).max()

    return np.array(list(map(of_player, model.game.slices)))


def has_corners(model: Model) -> bool:
    """Whether a cost or a slope jumps where the formulas compare. `max(x, 0) ** 2` compares and is smooth."""
    if not (model.exact and (model.kinked or model.discontinuous)):
        return False
    home, units = model.scale.actions, model.region.units
    found = model.breakpoints(home)
    if has_jumps(model) or not len(found.coordinates):
        return True
    axes = found.coordinates[:, None] == np.arange(len(model.owners))
    at_breakpoints = np.where(axes, finite(found.values[0], home[0, found.coordinates])[:, None], home)

    def change_across(width: float) -> np.ndarray:
        before, after = (
            model.gradients(model.region.project(at_breakpoints + side * width * units * axes)) for side in (-1, 1)
        )
        return finite(np.abs(after - before) * units).max(axis=(1, 2))

    return bool((change_across(NARROW) > change_across(WIDE) / 2 + model.negligible.max()).any())


def largest_cost(model: Model) -> float:
    """The greatest size of anyone's cost that a search finds; infinite if a set has no bound."""
    region = model.region
    if not np.isfinite(region.room).all():
        return math.inf

    def sizes(profiles: np.ndarray) -> np.ndarray:
        return np.abs(model.costs(region.inside(profiles, OFF_THE_EDGE))).max(axis=1)

    return highest(sizes, np.vstack([corners(region), region.scatter(SCATTERED_STARTS)[0]]), region, CLIMBS)[0]


def monotone_gains(model: Model, unit: Couplings, weights: np.ndarray | None = None) -> tuple[float, float] | None:
    """The open range of gains that keep the modulus positive.

    Args:
        model: A single game.
        unit: The couplings at a gain of 1.
        weights: By player. With them, it is the modulus of the game whose costs are so weighted.

    Returns:
        The two ends, or None if the modulus is not positive at a gain of 0.
    """
    profiles, rounds = search_plan(model)
    by_row = 1.0 if weights is None else weights[model.owners[model.region.free], None]

    def stretches(actions: np.ndarray) -> np.ndarray:
        # The Jacobian is linear in the gain, so the ends are eigenvalues of its slope relative to the honest one.
        honest = by_row * free_jacobian(model, actions)
        root = np.linalg.cholesky(symmetric(honest))
        slope = symmetric(by_row * free_jacobian(model, actions, unit) - honest)
        return np.linalg.eigvalsh(np.linalg.solve(root, np.linalg.solve(root, slope).mT))

    try:
        up, _ = highest(lambda x: stretches(x)[:, -1], profiles, model.region, rounds)
        down, _ = highest(lambda x: -stretches(x)[:, 0], profiles, model.region, rounds)
    except (np.linalg.LinAlgError, IndexError):
        return None
    negligible = 10 * model.tolerance * max(up, down, 1.0)
    return -1 / up if up > negligible else -math.inf, 1 / down if down > negligible else math.inf


def _norms(matrices: np.ndarray) -> np.ndarray:
    return np.sqrt(np.linalg.eigvalsh(np.nan_to_num(matrices @ matrices.mT, nan=0.0))[:, -1])
