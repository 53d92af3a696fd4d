"""The linear programs whose unknowns are one payer's payments.

A policy's guarantee is the best over weights of `dual_bound`, which is linear in the payments and in the weights, but
not in both at once.
"""

import math
from typing import NamedTuple

import numpy as np

from cajole.equilibria.finite.deviations import fixed_deviations
from cajole.equilibria.finite.linear import maximize
from cajole.games.finite import FiniteGame
from cajole.payments.finite.buying import other_players
from cajole.payments.finite.exact_table import net_payoffs
from cajole.payments.finite.guarantees import Guarantee, guarantee

# Amounts are in units of the largest range of payoffs.
# Without a cap, a payment may be twice the most that buying a pure outcome ever needs.
DEFAULT_CAP = 4.0
# The solver needs its numbers within a few orders of magnitude, so a larger cap is cut to this.
LARGEST_CAP = 1e3
# A weight of w goes with a margin of about 1 / w, so this is near the default margin of a purchase.
MOST_WEIGHT = 300.0
# The cost of each unit paid, which clears out payments that do nothing and is too small to change the rest.
PAYMENT_PENALTY = 1e-6
# A weight may move by its own size, a share of the largest and a constant, so that one at zero can grow too.
SHARE_OF_LARGEST_WEIGHT, LEAST_REACH = 0.3, 0.1
# Payments are rounded to this many digits, past which the solver's answer is noise.
DIGITS = 9


class Iterate(NamedTuple):
    """Payments and weights, with the bound on the payer's scaled payoff that a program gave for them."""

    value: float
    payments: np.ndarray
    weights: np.ndarray


class PolicyPrograms:
    """The programs of the player of index `payer`, on payoffs that are scaled to [0, 1]."""

    def __init__(self, game: FiniteGame, payer: int, cap: float | None, most_weight: float = MOST_WEIGHT) -> None:
        self.game, self.payer, self.cap, self.most_weight = game, payer, cap, most_weight
        self._unit, self._origin = float(game.ranges.max()), game.payoffs[payer].min()
        self._payoffs = np.array([table - table.min() for table in game.payoffs]) / self._unit
        self._error = None if game.error is None else game.error / self._unit
        self._objective = self.scaled(game.lowest_payoffs[payer])
        self._most_payment = DEFAULT_CAP if cap is None else min(cap / self._unit, LARGEST_CAP)
        self._payees = other_players(game, payer)
        self._deviations = fixed_deviations(self._payoffs, self._error)
        self._rows, self._profiles = np.arange(sum(game.shape)), np.arange(math.prod(game.shape))
        self._destinations = self._deviations.destinations(self._rows, self._profiles)

    def scaled(self, payoff: np.ndarray | float) -> np.ndarray:
        """The payer's payoff on the scale of the programs."""
        return np.subtract(payoff, self._origin) / self._unit

    def in_money(self, payments: np.ndarray) -> np.ndarray:
        """Scaled payments in the game's units, as short decimals."""
        places = DIGITS - math.ceil(math.log10(self._unit))
        rounded = [round(amount, places) for amount in (payments * self._unit).ravel().tolist()]
        return np.clip(rounded, 0, self.cap).reshape(payments.shape)

    def best_guarantee(self, weights: np.ndarray) -> Guarantee:
        """The best policy for these weights, without payments that do nothing, and what it truly guarantees."""
        payments = self._solve(weights, self._payoffs, np.zeros(len(weights)), PAYMENT_PENALTY).payments
        return guarantee(self.game, self.game.players[self.payer], self.in_money(payments))

    def best_payments(self, weights: np.ndarray) -> Iterate:
        """The payments with the highest bound for these weights."""
        return self._solve(weights, self._payoffs, np.zeros(len(weights)))

    def linearised_step(self, start: Iterate, radius: float) -> Iterate:
        """The best payments and weights to first order, when the weights move within a trust region."""
        reach = radius * (start.weights + SHARE_OF_LARGEST_WEIGHT * start.weights.max() + LEAST_REACH)
        return self._solve(start.weights, net_payoffs(self._payoffs, self.payer, start.payments), reach)

    def cheapest_payments(self, play: np.ndarray) -> np.ndarray:
        """The payments of least mean under `play` that make it a coarse correlated equilibrium."""
        chances, owners = play.ravel(), self._deviations.owners
        # How each deviation changes the chance of each profile, and so the mean of a payment there.
        changes = np.array([np.bincount(profiles, chances, len(chances)) for profiles in self._destinations]) - chances
        effects = []
        for payee in self._payees:
            signs = np.select([owners == payee, owners == self.payer], [1, -1])
            effects.append(signs[:, None] * changes)
        costs = np.tile(-chances - PAYMENT_PENALTY, len(self._payees))
        limits = -self._deviations.regrets(play)
        return self._as_policy(maximize(costs, np.hstack(effects), -np.inf, limits, most=self._most_payment).point)

    def _solve(self, weights: np.ndarray, net: np.ndarray, reach: np.ndarray, penalty: float = 0.0) -> Iterate:
        """The variables are the bound, the change in each weight, and the payments. Each profile has a row.

        A change in a weight counts at the gains of the table `net`.
        """
        profiles = len(self._profiles)
        count = len(self._payees) * profiles
        gains = fixed_deviations(net, self._error).block(self._rows, self._profiles).T
        # A payment lowers the payer's payoff, and changes both her gains from deviating and the payee's.
        cost_to_payer = np.eye(profiles) + self._weighted_gain(weights, self.payer)
        effects = [cost_to_payer - self._weighted_gain(weights, payee) for payee in self._payees]
        most_fall, most_rise = np.minimum(reach, weights), np.clip(self.most_weight - weights, 0, reach)
        solution = maximize(
            np.concatenate([[1], np.zeros(len(weights)), np.full(count, -penalty)]),
            np.hstack([np.ones((profiles, 1)), -gains, *effects]),
            -np.inf,
            (self._objective + self._deviations.weighted(weights)).ravel(),
            least=np.concatenate([[-np.inf], -most_fall, np.zeros(count)]),
            most=np.concatenate([[np.inf], most_rise, np.full(count, self._most_payment)]),
        )
        value, changes, amounts = np.split(solution.point, [1, 1 + len(weights)])
        return Iterate(value.item(), self._as_policy(amounts), np.clip(weights + changes, 0, self.most_weight))

    def _weighted_gain(self, weights: np.ndarray, player: int) -> np.ndarray:
        """The matrix that takes a player's payoffs to the weighted sum of her gains at each profile."""
        own = self._deviations.owners == player
        matrix = np.zeros((len(self._profiles), len(self._profiles)))
        matrix[self._profiles, self._destinations[own]] = weights[own, None]
        matrix[self._profiles, self._profiles] -= weights[own].sum()
        return matrix

    def _as_policy(self, amounts: np.ndarray) -> np.ndarray:
        payments = np.zeros(self._payoffs.shape)
        payments[self._payees] = np.maximum(amounts, 0).reshape(-1, *self.game.shape)
        return payments
