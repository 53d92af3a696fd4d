"""What one player's payments earn her against all no-regret learners, and what no payments of hers can pass.

A policy is an array `payments` with a table for each player: `payments[j][s]` is what the payer gives `j` at `s`.
If the game has an error, every bound holds for all the tables within it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_number
from cajole.equilibria.finite.column_generation import ACCURACY
from cajole.equilibria.finite.correlated import RobustCoarseCorrelated
from cajole.equilibria.finite.deviations import FixedDeviations, fixed_deviations
from cajole.equilibria.finite.optimum import Optimum
from cajole.errors import InputError
from cajole.games.finite import FiniteGame, HasTable, as_table
from cajole.games.payoff_arrays import OUTLIER_RATIO
from cajole.payments.finite.exact_table import net_payoffs, widened_by_cap


@dataclass(frozen=True, eq=False)
class Guarantee:
    """A policy, and the least that it earns its payer in any coarse correlated equilibrium of the paid game.

    Attributes:
        payer: Her name.
        payments: What she pays each player at each profile, in the shape of the game's payoffs.
        value: What she is sure of in a round, in the long run, net of her payments.
        weights: The proof: a weight for each action of each player.
        target: The profile that she buys, if the policy has only one equilibrium by design.
    """

    payer: str
    payments: np.ndarray
    value: float
    weights: np.ndarray
    target: tuple[int, ...] | None = None

    def net_payoffs(self, game: FiniteGame) -> np.ndarray:
        """The payoffs of `game` after these payments, in the same shape."""
        return net_payoffs(game.payoffs, game.index(self.payer), self.payments)


@dataclass(frozen=True, eq=False)
class UpperBound(Optimum):
    """What no policy of one player can pass.

    Attributes:
        value: The bound.
        distribution: The play at which it is met, in the game's shape. No policy need reach it.
        weights: The proof: a weight for each action of each player.
        by_cap: Whether it rests on how little capped payments can change the learners' incentives.
    """

    by_cap: bool = False


def with_policy(game: HasTable, payer: str, payments: ArrayLike) -> FiniteGame:
    """The game net of one player's payments, with no digit lost.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.
        payments: What she pays each player at each profile: shape (players, *game.shape), with zeros for herself.

    Returns:
        The paid game.
    """
    game = as_table(game)
    index = game.index(payer)
    policy = checked_policy(game, index, payments)
    net = game.net_of((index, payee, amounts) for payee, amounts in enumerate(policy))
    return replace(net, title=f"{game.title or 'A game'}, with payments by {payer}")


def guarantee(game: HasTable, payer: str, payments: ArrayLike) -> Guarantee:
    """Exactly what a policy earns its payer against every no-regret learner, by linear programming.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.
        payments: What she pays each player at each profile: shape (players, *game.shape), with zeros for herself.

    Returns:
        The policy with its `value`, her lowest payoff in a coarse correlated equilibrium of the paid game.
    """
    game = as_table(game)
    index = game.index(payer)
    payments = checked_policy(game, index, payments)
    centred, offsets = without_offsets(game)
    paid = paid_in_floats(centred, index, payments)
    objective = paid.lowest_payoffs[index]
    weights = RobustCoarseCorrelated(paid, paid.error).minimize(objective).weights
    value = dual_bound(fixed_deviations(paid.payoffs, paid.error), objective, weights)
    return Guarantee(payer, payments, offsets[index] + value, weights)


def upper_bound(game: HasTable, payer: str, cap: float | None = None) -> UpperBound:
    """What no policy of the payer can pass, whatever the no-regret learners.

    Any other player ends without regret, so she must have been paid at least the regret that she would have had.
    A cap gives a second bound: no learner, the payer's included, forgoes a gain that the payments cannot make up.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.
        cap: The most that she may pay one player at one profile. By default there is no limit.

    Returns:
        The lower of the two bounds as `value`, with its proof.
    """
    game = as_table(game)
    index, cap = game.index(payer), checked_cap(cap)
    objective = game.highest_payoffs[index]
    # She can steer her own agent for nothing, so its incentives are left out.
    payoffs = game.written.copy()
    payoffs[index] = 0
    others = RobustCoarseCorrelated(FiniteGame(payoffs), game.error)
    by_regret = others.maximize_with_regret(objective, 1.0, np.inf if cap is None else cap)
    by_regret.weights[FixedDeviations(payoffs).owners == index] = 0
    if cap is not None and cap < game.ranges.max():
        reach = widened_by_cap(game.error, game.ranges.tolist(), index, cap, game.shape)
        by_cap = RobustCoarseCorrelated(game, reach).maximize(objective)
        if by_cap.value < by_regret.value - ACCURACY * game.ordinary_ranges[index]:
            return UpperBound(**vars(by_cap), by_cap=True)
    return UpperBound(**vars(by_regret))


def paid_in_floats(game: FiniteGame, payer: int, payments: np.ndarray) -> FiniteGame:
    """The paid game for a solver, which has no use for the digits that `with_policy` keeps."""
    return FiniteGame(net_payoffs(game.payoffs, payer, payments), error=game.error)


def dual_bound(deviations: FixedDeviations, objective: np.ndarray, weights: np.ndarray) -> float:
    """A number that the mean of `objective` reaches in every coarse correlated equilibrium, for any weights >= 0.

    No deviation gains on average there, so adding the weighted gains cannot raise the mean.
    """
    return float((objective + deviations.weighted(weights)).min())


def without_offsets(game: FiniteGame) -> tuple[FiniteGame, list[float]]:
    """The game less any large constant in a player's payoffs, which would cost precision, and those constants."""
    smallest = np.abs(game.payoffs).reshape(len(game.shape), -1).min(axis=1)
    has_offset = smallest > OUTLIER_RATIO * game.ranges
    if not has_offset.any():
        return game, [0.0] * len(game.shape)
    tables, denominator = game.integer_payoffs
    offsets = [table.min() if is_far else 0 for table, is_far in zip(tables, has_offset, strict=True)]
    payoffs = np.array([(table - offset) / denominator for table, offset in zip(tables, offsets, strict=True)], float)
    return replace(game, payoffs=payoffs), [float(offset / denominator) for offset in offsets]


def checked_cap(cap: float | None) -> float | None:
    """`cap` as a float of at least 0, or None for no cap."""
    return None if cap is None else as_number(cap, "the cap on payments", 0)


def checked_policy(game: FiniteGame, payer: int, payments: ArrayLike) -> np.ndarray:
    """`payments` as floats, once they are known to be a policy of the player of index `payer`."""
    try:
        amounts = np.asarray(payments, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"a policy is an array of shape {game.payoffs.shape}, got {payments!r:.60}.") from None
    if amounts.shape != game.payoffs.shape:
        raise InputError(
            f"a policy has a table for each player: expected shape {game.payoffs.shape}, got {amounts.shape}."
        )
    if not (np.isfinite(amounts).all() and amounts.min() >= 0):
        raise InputError("payments must be finite and not negative.")
    if amounts[payer].any():
        raise InputError(f"{game.players[payer]} cannot pay herself: make her own table zero.")
    return amounts
