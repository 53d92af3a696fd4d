"""The exact ceiling on a payer's payoff under a cap, for small games. It can lie below `upper_bound`."""

import itertools
import math

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations
from cajole.equilibria.finite.linear import maximize
from cajole.games.finite import FiniteGame
from cajole.games.payoff_arrays import OUTLIER_RATIO
from cajole.payments.finite.guarantees import upper_bound

MOST_ENTRIES = 5_000_000


def has_ceiling(game: FiniteGame) -> bool:
    """Whether the program of `payoff_ceiling` is small enough to be solved whole."""
    return math.prod(game.shape) * 2 ** (len(game.shape) - 1) * sum(game.shape) <= MOST_ENTRIES


def payoff_ceiling(game: FiniteGame, payer: str, cap: float | None) -> float:
    """The most that a player can earn with any payments of at most `cap`, against no-regret learners.

    What a payee gains by always playing one action must be covered by what she is paid when she plays another. Under a
    cap, a payment is a mixture of nothing and the cap, so the unknowns are the chances of each profile together with
    each set of players who are paid in full there.
    """
    index, unit = game.index(payer), float(game.ranges.max()) or 1.0
    # This program is solved in floats and in one unit, in which her ordinary payoffs must not be lost.
    if cap is None or unit > OUTLIER_RATIO * game.ordinary_ranges[index]:
        return upper_bound(game, payer, cap).value
    deviations, profiles = FixedDeviations(game.payoffs / unit), np.arange(math.prod(game.shape))
    rows = np.flatnonzero(deviations.owners != index)
    gains, changes_action = deviations.block(rows, profiles), deviations.destinations(rows, profiles) != profiles
    top = game.payoffs[index].max()
    costs, regrets = [], []
    for is_paid in itertools.product([0, 1], repeat=len(game.shape) - 1):
        amounts = cap / unit * np.insert(is_paid, index, 0)
        costs.append((game.payoffs[index].ravel() - top) / unit - amounts.sum())
        regrets.append(gains - np.where(changes_action, amounts[deviations.owners[rows], None], 0))
    # The first row is the total of the chances.
    matrix = np.vstack([np.ones(len(costs) * len(profiles)), np.hstack(regrets)])
    lower, upper = np.append(1, np.full(len(rows), -np.inf)), np.append(1, np.zeros(len(rows)))
    return float(top + unit * maximize(np.concatenate(costs), matrix, lower, upper).value)
