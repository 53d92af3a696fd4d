"""Coarse correlated equilibria that mix hundreds of profiles, by Mehrotra's interior-point method.

Their programs are large and dense, which is the simplex method's worst case. Here a step costs a few products of the
payoff tables and one factorisation with a row for each action, however many profiles are mixed.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations, by_action

MOST_ROWS = 3000
MOST_STEPS = 80
GAP = 1e-12
ACCURACY = 1e-9
DAMPING = 0.995

Answer = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A distribution, the weights of the deviations, and each player's regret."""


def interior_work(shape: Sequence[int]) -> float:
    """About what the method costs for a game of this shape, in the units of `LinearProgram.work`."""
    rows = sum(shape)
    return 4e8 + math.prod(shape) * (10 * rows + 1500 * len(shape)) + rows**3 if rows <= MOST_ROWS else math.inf


def interior_optimum(deviations: FixedDeviations, costs: np.ndarray, charges: np.ndarray) -> Answer | None:
    """The highest mean of `costs`, less each player's regret at her charge. None if rounding stops the method short."""
    masses, weights = _converge(deviations, costs, charges)
    if not masses.any():
        return None
    distribution = masses.reshape(deviations.shape) / masses.sum()
    regrets = np.array([own.max(initial=0) for own in deviations.split(deviations.regrets(distribution))])
    weights /= np.maximum(np.bincount(deviations.owners, weights) / charges, 1)[deviations.owners]
    gap = (costs - deviations.weighted(weights).ravel()).max() - costs @ distribution.ravel() + charges @ regrets
    return (distribution, weights, regrets) if gap <= ACCURACY * (1 + charges.sum()) else None


def _converge(deviations: FixedDeviations, costs: np.ndarray, charges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    system = _System(deviations)
    prices = np.concatenate([-costs, np.zeros(system.rows), charges])
    point = np.concatenate([np.full(len(costs), 1 / len(costs)), np.full(system.rows, 0.1), 0.1 / (1 + charges)])
    reduced, duals = 1 + prices, np.zeros(system.rows + 1)
    for _ in range(MOST_STEPS):
        if (gap := point @ reduced) < GAP:
            break
        ratios = point / reduced
        try:
            factor = cho_factor(system.normal(ratios), overwrite_a=True, check_finite=False)
        except LinAlgError:
            break
        infeasibility = prices - system.transposed(duals) - reduced
        aims = np.zeros(len(point))
        for correcting in (False, True):
            ahead = aims / reduced - ratios * infeasibility
            turn = cho_solve(factor, system.totals - system.times(ahead), check_finite=False)
            change = infeasibility - system.transposed(turn)
            move = aims / reduced - point - ratios * change
            far, deep = _room(point, move), _room(reduced, change)
            if not correcting:
                left = (point + far * move) @ (reduced + deep * change) / gap
                aims = left**2 * gap / len(point) - move * change
        point, reduced, duals = point + far * move, reduced + deep * change, duals + deep * turn
    return np.where(point > reduced, point, 0)[: len(costs)], np.maximum(-duals[:-1], 0)


class _System:
    """The equations gains + slack - regret = 0 and total = 1, in the profiles, the slacks and the players' regrets."""

    def __init__(self, deviations: FixedDeviations) -> None:
        self.deviations, self.owners, self.rows = deviations, deviations.owners, len(deviations.owners)
        self.ends = np.cumsum([math.prod(deviations.shape), self.rows])
        self.totals = np.append(np.zeros(self.rows), 1)

    def times(self, point: np.ndarray) -> np.ndarray:
        masses, slacks, regrets = np.split(point, self.ends)
        gains = self.deviations.regrets(masses.reshape(self.deviations.shape))
        return np.append(gains + slacks - regrets[self.owners], masses.sum())

    def transposed(self, duals: np.ndarray) -> np.ndarray:
        weights, total = duals[:-1], duals[-1]
        gains = self.deviations.weighted(weights).ravel()
        return np.concatenate([gains + total, weights, -np.bincount(self.owners, weights)])

    def normal(self, ratios: np.ndarray) -> np.ndarray:
        """The matrix times the diagonal `ratios` times its transpose."""
        masses, slacks, regrets = np.split(ratios, self.ends)
        masses, owners = masses.reshape(self.deviations.shape), self.owners
        gains = _gram(self.deviations, masses) + np.diag(slacks) + (owners[:, None] == owners) * regrets[owners]
        edge = self.deviations.regrets(masses)
        matrix = np.block([[gains, edge[:, None]], [edge, masses.sum()]])
        # Ties among payoffs make the matrix singular in the limit.
        matrix[np.diag_indices(len(matrix))] += 1e-15 * matrix.diagonal().max()
        return matrix


def _gram(deviations: FixedDeviations, masses: np.ndarray) -> np.ndarray:
    """For each two deviations, the sum over profiles of `masses` times both gains."""
    payoffs, owners = deviations.payoffs, deviations.owners
    rows = [slice(*deviations.starts[player : player + 2]) for player in range(len(payoffs))]
    # First the products of the payoffs after deviating. Those with the payoffs before are then taken away.
    after = np.empty((len(owners), len(owners)))
    for player, table in enumerate(payoffs):
        table = by_action(table, player) * np.sqrt(masses.sum(axis=player).ravel())
        after[rows[player], rows[player]] = table @ table.T
    for first, second in combinations(range(len(payoffs)), 2):
        one, other, both = (
            np.moveaxis(table, (first, second), (-2, -1)).reshape(-1, masses.shape[first], masses.shape[second])
            for table in (payoffs[first], payoffs[second], masses)
        )
        block = np.tensordot(one, both.swapaxes(1, 2) @ other, ((0, 2), (0, 1)))
        after[rows[first], rows[second]], after[rows[second], rows[first]] = block, block.T
    weighed = payoffs * masses
    mixed = np.array([deviations.regrets(table) for table in weighed])[owners]
    before = weighed.reshape(len(payoffs), -1) @ payoffs.reshape(len(payoffs), -1).T
    return after - mixed - mixed.T - before[np.ix_(owners, owners)]


def _room(values: np.ndarray, changes: np.ndarray) -> float:
    """The share of a step, at most all of it, that keeps `values` positive."""
    return DAMPING / max(DAMPING, -(changes / values).min())
