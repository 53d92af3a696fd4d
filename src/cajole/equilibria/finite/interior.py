"""Coarse correlated equilibria that mix hundreds of profiles, by Mehrotra's interior-point method.

Their programs are large and dense, which is the simplex method's worst case. Here a step costs a few products of the
payoff tables and one factorisation with a row for each action, however many profiles are mixed.
"""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations, by_action

MOST_ROWS = 3000
# The method needs a few dozen steps whatever the size, so one that takes more than this has stalled.
MOST_STEPS = 80
# The duality gap at which to stop, and the one that an answer must meet once it has been cleaned up.
TARGET_GAP = 1e-12
ACCEPTED_GAP = 1e-9
# The usual share of the way to the boundary that a step may go.
DAMPING = 0.995
# Where the slacks and regrets start: inside the orthant, and small beside gains of at most 1.
FIRST_SLACK = 0.1
# Added to the diagonal, as a share of its largest entry, since tied payoffs make the matrix singular in the limit.
REGULARISATION = 1e-15
# The method's time in units of `LinearProgram.work`: to start, for each entry of the matrix,
# and for each payoff.
WORK_TO_START, WORK_PER_ENTRY, WORK_PER_PAYOFF = 4e8, 10, 1500


class ScaledOptimum(NamedTuple):
    """The optimum of a program whose objective and gains are scaled to at most 1."""

    distribution: np.ndarray
    weights: np.ndarray
    regrets: np.ndarray


def interior_work(shape: Sequence[int]) -> float:
    """About what the method costs for a game of this shape, in the units of `LinearProgram.work`."""
    rows = sum(shape)
    if rows > MOST_ROWS:
        return math.inf
    return WORK_TO_START + math.prod(shape) * (WORK_PER_ENTRY * rows + WORK_PER_PAYOFF * len(shape)) + rows**3


def interior_optimum(deviations: FixedDeviations, costs: np.ndarray, penalties: np.ndarray) -> ScaledOptimum | None:
    """The highest mean of `costs`, less each player's regret at her penalty. None if rounding stalls the method."""
    masses, weights = _converge(deviations, costs, penalties)
    if not masses.any():
        return None
    # Both sides are made feasible, so that the gap between them bounds the error.
    distribution = masses.reshape(deviations.shape) / masses.sum()
    regrets = np.array([own.max(initial=0) for own in deviations.split(deviations.regrets(distribution))])
    weights /= np.maximum(np.bincount(deviations.owners, weights) / penalties, 1)[deviations.owners]
    primal = costs @ distribution.ravel() - penalties @ regrets
    dual = (costs - deviations.weighted(weights).ravel()).max()
    if dual - primal <= ACCEPTED_GAP * (1 + penalties.sum()):
        return ScaledOptimum(distribution, weights, regrets)
    return None


def _converge(deviations: FixedDeviations, costs: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The profiles' masses and the deviations' weights where the method ends.

    In standard form: minimise c x subject to A x = b and x >= 0, with the dual A'y + s = c and s >= 0.
    """
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    matrix, profiles = _ConstraintMatrix(deviations), len(costs)
    c = np.concatenate([-costs, np.zeros(matrix.rows), penalties])
    b = np.append(np.zeros(matrix.rows), 1)
    x = np.concatenate(
        [np.full(profiles, 1 / profiles), np.full(matrix.rows, FIRST_SLACK), FIRST_SLACK / (1 + penalties)]
    )
    y, s = np.zeros(len(b)), 1 + c

    def newton_step(factor: Any, target: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The step towards feasibility at which each product x s is `target`."""
        residual = c - matrix.transposed_times(y) - s
        dy = cho_solve(factor, b - matrix.times((target - x * residual) / s), check_finite=False)
        ds = residual - matrix.transposed_times(dy)
        return (target - x * ds) / s - x, dy, ds

    for _ in range(MOST_STEPS):
        gap = x @ s
        if gap < TARGET_GAP:
            break
        try:
            factor = cho_factor(matrix.normal_equations(x / s), overwrite_a=True, check_finite=False)
        except LinAlgError:
            break
        # The predictor shows how much of the gap a step can close, and the corrector centres the step to match.
        dx, dy, ds = newton_step(factor, 0.0)
        predicted_gap = (x + _step_length(x, dx) * dx) @ (s + _step_length(s, ds) * ds)
        centring = (predicted_gap / gap) ** 2
        dx, dy, ds = newton_step(factor, centring * gap / len(x) - dx * ds)
        primal_length, dual_length = _step_length(x, dx), _step_length(s, ds)
        x, y, s = x + primal_length * dx, y + dual_length * dy, s + dual_length * ds
    # In the limit one of x and s is zero in each entry.
    return np.where(x > s, x, 0)[:profiles], np.maximum(-y[:-1], 0)


class _ConstraintMatrix:
    """The rows gain + slack - regret = 0 and total = 1. The columns are the profiles, the slacks and the regrets."""

    def __init__(self, deviations: FixedDeviations) -> None:
        self.deviations, self.owners, self.rows = deviations, deviations.owners, len(deviations.owners)
        self._ends = np.cumsum([math.prod(deviations.shape), self.rows])

    def times(self, point: np.ndarray) -> np.ndarray:
        masses, slacks, regrets = np.split(point, self._ends)
        gains = self.deviations.regrets(masses.reshape(self.deviations.shape))
        return np.append(gains + slacks - regrets[self.owners], masses.sum())

    def transposed_times(self, duals: np.ndarray) -> np.ndarray:
        weights, total = duals[:-1], duals[-1]
        gains = self.deviations.weighted(weights).ravel()
        return np.concatenate([gains + total, weights, -np.bincount(self.owners, weights)])

    def normal_equations(self, diagonal: np.ndarray) -> np.ndarray:
        """The matrix, times a diagonal one, times its transpose."""
        masses, slacks, regrets = np.split(diagonal, self._ends)
        masses = masses.reshape(self.deviations.shape)
        same_player = self.owners[:, None] == self.owners
        corner = _gram(self.deviations, masses) + np.diag(slacks) + np.where(same_player, regrets[self.owners], 0)
        edge = self.deviations.regrets(masses)
        product = np.block([[corner, edge[:, None]], [edge, masses.sum()]])
        product[np.diag_indices(len(product))] += REGULARISATION * product.diagonal().max()
        return product


def _gram(deviations: FixedDeviations, masses: np.ndarray) -> np.ndarray:
    """For each two deviations, the sum over profiles of `masses` times both gains."""
    payoffs, owners = deviations.payoffs, deviations.owners
    rows = [slice(start, stop) for start, stop in pairwise(deviations.starts)]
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
    weighted = payoffs * masses
    cross = np.array([deviations.regrets(table) for table in weighted])[owners]
    before = weighted.reshape(len(payoffs), -1) @ payoffs.reshape(len(payoffs), -1).T
    return after - cross - cross.T - before[np.ix_(owners, owners)]


def _step_length(values: np.ndarray, changes: np.ndarray) -> float:
    """The share of a step, at most all of it, that keeps `values` positive."""
    return DAMPING / max(DAMPING, -(changes / values).min())
