"""Bounds on payoffs in exact arithmetic, from weights that anyone may supply.

Every bound rests on one fact: in a coarse correlated equilibrium no fixed deviation gains on average. So for weights
of at least 0, a payoff plus the weighted gains has a mean no higher than the payoff's own, and no lower than its
least value over the profiles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations, fixed_deviations
from cajole.games.exact import fraction, over_common_denominator
from cajole.games.finite import FiniteGame


def net_payoffs(payoffs: np.ndarray, payer: int, payments: np.ndarray) -> np.ndarray:
    """Everyone's payoffs after the payments of the player of index `payer`, in floats or in exact numbers."""
    net = payoffs + payments
    net[payer] -= payments.sum(axis=0)
    return net


def widened_by_cap(error: np.ndarray | None, ranges: Sequence[Any], payer: int, cap: Any, shape: Any) -> np.ndarray:
    """An error within which lies, but for constants, every table that the payer can make. In floats or fractions.

    What a player receives lies between 0 and the cap, so within half the cap of a constant. The payer may be paying
    all the others. More than a player's range of payoffs would change nothing.
    """
    most_paid = [cap * (len(ranges) - 1) if player == payer else cap for player in range(len(ranges))]
    halves = np.array([np.full(shape, min(amount, own) / 2) for amount, own in zip(most_paid, ranges, strict=True)])
    return halves if error is None else halves + error


@dataclass(frozen=True, eq=False)
class ExactTable:
    """A game's payoffs and their error, as numerators over one denominator."""

    payoffs: np.ndarray
    denominator: int
    error: np.ndarray | None = None

    @classmethod
    def of(cls, game: FiniteGame) -> "ExactTable":
        table = cls(*game.integer_payoffs)
        return table if game.error is None else table._with_error(game.error)

    @cached_property
    def deviations(self) -> FixedDeviations:
        """The least that each deviation gains in any table within the error."""
        return fixed_deviations(self.payoffs, self.error)

    @cached_property
    def best_case_deviations(self) -> FixedDeviations:
        """The most that each deviation gains in any table within the error."""
        return fixed_deviations(self.payoffs, None if self.error is None else -self.error)

    @cached_property
    def ranges(self) -> list[Fraction]:
        return [Fraction(table.max() - table.min(), self.denominator) for table in self.payoffs]

    def least_error(self, player: int) -> Fraction:
        """The smallest error of any of the player's payoffs."""
        return Fraction(0 if self.error is None else self.error[player].min(), self.denominator)

    def within_reach(self, payer: int, cap: Fraction) -> "ExactTable":
        """A table whose error covers every game that the payer can make within the cap."""
        if cap == 0:
            return self
        error = None if self.error is None else self.error * Fraction(1, self.denominator)
        return self._with_error(widened_by_cap(error, self.ranges, payer, cap, self.payoffs.shape[1:]))

    def paid(self, payer: int, amounts: np.ndarray, denominator: int) -> "ExactTable":
        """The table net of a policy, which is given as numerators over a denominator."""
        scaled = self._scaled(denominator)
        return replace(scaled, payoffs=net_payoffs(scaled.payoffs, payer, amounts * self.denominator))

    def worst_case(self, player: int, share: Any) -> np.ndarray:
        """The numerators of the least that `share` times a player's payoff can be at each profile."""
        values = share * self.payoffs[player]
        return values if self.error is None else values - abs(share) * self.error[player]

    def lower_bound(self, shares: np.ndarray, weights: np.ndarray, play: "ExactTable | None" = None) -> Fraction:
        """A lower bound on the players' payoffs weighted by `shares`, over the equilibria of `play` or this table."""
        play = play or self
        numbers, denominator = over_common_denominator(np.concatenate([shares, weights], dtype=object))
        total = play.deviations.weighted(numbers[len(shares) :])
        for player in np.flatnonzero(numbers[: len(shares)]).tolist():
            total += self.worst_case(player, numbers[player] * (play.denominator // self.denominator))
        return Fraction(total.min(), denominator * play.denominator)

    def lowest(self, player: int, weights: np.ndarray) -> Fraction:
        """A lower bound on a player's payoff in any equilibrium."""
        return self.lower_bound(self._only(player), weights)

    def highest(self, payer: int, weights: np.ndarray, cap: Fraction | None, by_cap: bool) -> Fraction:
        """An upper bound on a player's payoff under any policy of hers.

        Each other player's receipts cover her gain from any deviation, and so from any mixture of them. Weights that
        total more than a mixture's are paid for at the most that she can need: her range, or the cap.
        """
        if by_cap and cap is not None:
            return -self.lower_bound(-self._only(payer), weights, self.within_reach(payer, cap))
        weights = np.where(self.deviations.owners == payer, 0, weights)
        bound = -self.lower_bound(-self._only(payer), weights)
        for own, payoff_range in zip(self.deviations.split(weights), self.ranges, strict=True):
            excess = max(sum(map(fraction, own)) - 1, 0)
            bound += excess * (payoff_range if cap is None else min(cap, payoff_range))
        return bound

    def payoff_range(self, player: int, play: np.ndarray) -> tuple[Fraction, Fraction]:
        """The least and the most that a player gets under a distribution that is given in proportion."""
        masses, _ = over_common_denominator(play)
        used, total = masses != 0, masses.sum() * self.denominator
        least, negated_most = (Fraction(self.worst_case(player, sign)[used] @ masses[used], total) for sign in (1, -1))
        return least, -negated_most

    def regrets(self, play: np.ndarray) -> list[Fraction]:
        """The most regret that each player can have under a distribution that is given in proportion."""
        masses, _ = over_common_denominator(play)
        gains = self.deviations.split(self.best_case_deviations.regrets(masses))
        return [Fraction(own.max(), masses.sum() * self.denominator) for own in gains]

    def _scaled(self, factor: int) -> "ExactTable":
        error = None if self.error is None else self.error * factor
        return ExactTable(self.payoffs * factor, self.denominator * factor, error)

    def _with_error(self, error: np.ndarray) -> "ExactTable":
        numerators, own_denominator = over_common_denominator(error)
        common = math.lcm(self.denominator, own_denominator)
        return ExactTable(self.payoffs * (common // self.denominator), common, numerators * (common // own_denominator))

    def _only(self, player: int) -> np.ndarray:
        return np.eye(len(self.payoffs), dtype=int)[player].astype(object)
