"""The programs of small games, solved in integers: slower than floats, but no spread of payoffs is too wide."""

from fractions import Fraction

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations
from cajole.equilibria.finite.polytopes import Corner
from cajole.games.exact import fraction, fractions, integers


def rational_optimum(
    deviations: FixedDeviations, objective: np.ndarray, price: float, allowance: float
) -> tuple[Fraction, np.ndarray, np.ndarray]:
    """The highest mean of `objective` less `price` times each player's regret, its distribution and its weights.

    The payoffs and the objective are exact numbers. No player's regret may pass `allowance`.
    """
    players, rows, profiles = len(deviations.shape), len(deviations.owners), objective.size
    gains = deviations.block(np.arange(rows), np.arange(profiles))
    blocks = [[np.ones((1, profiles), int), np.zeros((1, players), int)]]
    blocks += [[gains, -np.eye(players, dtype=int)[deviations.owners]]]
    if allowance < np.inf:
        blocks += [[np.full((players, profiles), -fraction(allowance)), np.eye(players, dtype=int)]]
    # Every row but the total is at most zero, so the origin is feasible. A positive objective then fills the total.
    lift = 1 - objective.min()
    costs = np.append(objective.ravel() + lift, [-fraction(price)] * players)
    exact = fractions(np.vstack([np.block(blocks), costs]))
    whole = integers(exact)
    scale = whole[0, 0]
    corner, duals = Corner.origin(whole[:-1], np.eye(len(whole) - 1, dtype=int)[0]).best(whole[-1])
    point = corner.positive()
    masses = np.array([Fraction(point.get(profile, 0) * scale, corner.determinant) for profile in range(profiles)])
    return duals[0] - lift, masses.reshape(objective.shape), np.array(duals[1 : rows + 1])
