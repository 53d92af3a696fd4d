"""The programs of small games, solved in integers: slower than floats, but no spread of payoffs is too wide."""

from fractions import Fraction

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations
from cajole.equilibria.finite.optimum import ExactSolution, Optimum
from cajole.equilibria.finite.polytopes import Basis
from cajole.errors import SolverError
from cajole.games.exact import fraction, fractions, scaled_to_integers


def rational_optimum(
    deviations: FixedDeviations, objective: np.ndarray, prices: np.ndarray, allowance: float
) -> Optimum:
    """The highest mean of `objective` less each player's regret at her price. No regret passes `allowance`.

    The deviations are in exact numbers. The variables are the profiles' probabilities, then the players' regrets.
    """
    players, rows, profiles = len(deviations.shape), len(deviations.owners), objective.size
    total = [np.ones((1, profiles), int), np.zeros((1, players), int)]
    gains = [deviations.block(np.arange(rows), np.arange(profiles)), -np.eye(players, dtype=int)[deviations.owners]]
    blocks = [total, gains]
    if allowance < np.inf:
        blocks.append([np.full((players, profiles), -fraction(allowance)), np.eye(players, dtype=int)])
    # The total is at most 1 and every other row at most 0, so the origin is feasible. The objective is shifted to be
    # positive, so that the optimum fills the total.
    values = fractions(objective).ravel()
    shift = 1 - values.min()
    costs = np.concatenate([values + shift, -fractions(prices)])
    program = scaled_to_integers(fractions(np.vstack([np.block(blocks), costs])))
    matrix, scale = program[:-1], program[0, 0]
    bounds = np.array([1] + [0] * (len(matrix) - 1))
    basis, duals = Basis.origin(matrix, bounds).maximize(program[-1])

    point = basis.positive_variables()
    masses = np.array([Fraction(point.get(profile, 0) * scale, basis.determinant) for profile in range(profiles)])
    if masses.sum() != 1:
        raise SolverError("no distribution meets the constraints of a linear program.")
    exact = ExactSolution(masses.reshape(objective.shape), np.array(duals[1 : rows + 1]))
    return Optimum(float(duals[0] - shift), exact.distribution.astype(float), exact.weights.astype(float), exact)
