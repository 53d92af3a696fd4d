"""Lemma 5 and Theorems 3 to 6 of Kolumbus, Halpern and Tardos, as corrected. Each says what had to change.

They are about one table, so they take a game's payoffs as exact even if it has an error.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_array
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.pure import is_nash, regrets
from cajole.equilibria.finite.stackelberg import pure_stackelberg
from cajole.games.finite import FiniteGame, HasTable, Play, Profile, as_table, check_two_players
from cajole.payments.finite.buying import (
    DEFAULT_MARGIN,
    best_reply_values,
    buy_outcome,
    other_players,
    outcome_values,
    payoff_scale,
    tolerance,
)
from cajole.payments.finite.guarantees import Guarantee, checked_cap, checked_policy


def profitable_purchase(
    game: HasTable, payer: str, play: Play, target: Profile, cap: float | None = None
) -> Guarantee | None:
    """Lemma 5: a policy that buys a profile and leaves the payer better off than she was.

    One exists exactly when the gain in welfare exceeds the sum of the others' comparative regrets.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.
        play: Where the learners end without payments: a profile, or a distribution of the game's shape.
        target: The profile to buy: an action for each player, by label or by position from 0.
        cap: The most that she may pay one player at one profile. By default there is no limit.

    Returns:
        The policy and its guarantee. None if there is no gain, or the policy would pass the cap.
    """
    game, cap = _as_exact_table(game), checked_cap(cap)
    index, target = game.index(payer), game.profile(target)
    margin = _margin(game, index, outcome_values(game, payer)[target] - game.expected(play)[index])
    return _if_within(buy_outcome(game, payer, target, margin), cap) if margin else None


def pareto_values(game: FiniteGame, payer: int, payoffs: np.ndarray) -> np.ndarray:
    """For each profile, what the payer keeps if she buys it and tops up each other player to her entry of `payoffs`."""
    owed = np.maximum(regrets(game.payoffs), _at_every_profile(payoffs) - game.payoffs)
    return game.payoffs[payer] - owed[other_players(game, payer)].sum(axis=0)


def pareto_purchase(
    game: HasTable, payer: str, play: Play, target: Profile | None = None, cap: float | None = None
) -> Guarantee | None:
    """Theorem 3: a policy that buys a profile and leaves everyone better off.

    Buying the optimum can hurt others, contrary to the paper, so the policy adds a constant top-up for each. With two
    players a payer who gains from a rise in welfare can always afford it; with more she may not.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.
        play: Where the learners end without payments: a profile, or a distribution of the game's shape.
        target: The profile to buy. By default, her best among those of highest welfare.
        cap: The most that she may pay one player at one profile. By default there is no limit.

    Returns:
        The policy and its guarantee. None if she cannot afford the top-ups, or the policy would pass the cap.
    """
    game, cap = _as_exact_table(game), checked_cap(cap)
    index, before = game.index(payer), game.expected(play)
    values = pareto_values(game, index, before)
    if target is None:
        is_optimal = game.welfare >= game.welfare.max() - tolerance(game, index)
        target = game.best_profile(np.where(is_optimal, values, -np.inf))
    target = game.profile(target)
    margin = _margin(game, index, values[target] - before[index])
    if not margin:
        return None
    policy = buy_outcome(game, payer, target, margin)
    top_ups = np.maximum(before + margin - (game.payoffs + policy.payments)[:, *target], 0)
    top_ups[index] = 0
    payments = policy.payments + _at_every_profile(top_ups)
    return _if_within(replace(policy, payments=payments, value=policy.value - top_ups.sum()), cap)


def better_equilibrium(game: HasTable, cap: float | None = None) -> tuple[np.ndarray, Guarantee] | None:
    """Theorem 4 and Corollary 1: the equilibrium of least welfare, and a policy that gains by buying a better one.

    The game is then unstable for some learners. The better equilibrium must be pure, which the paper does not say, and
    only those who get more there can gain by buying it.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        cap: The most that one player may pay another at one profile. By default there is no limit.

    Returns:
        That coarse correlated equilibrium, as a distribution of the game's shape, and the policy. None if no pure
        Nash equilibrium is better, or the policy would pass the cap.
    """
    game, cap = _as_exact_table(game), checked_cap(cap)
    nash = is_nash(game)
    if not nash.any():
        return None
    target = game.best_profile(np.where(nash, game.welfare, -np.inf))
    worst = CoarseCorrelated(game).minimize(game.welfare).distribution
    gains = game.expected(target) - game.expected(worst)
    for index in np.argsort(-gains):
        if policy := profitable_purchase(game, game.players[index], worst, target, cap):
            return worst, policy
    return None


def refund(game: HasTable, payer: str, payments: ArrayLike) -> np.ndarray:
    """Theorem 5: the policy with which the other of two players hands back all that the payer pays her.

    It restores the unpaid game within the same cap. So where it is allowed, and learners see only net payoffs, no
    equilibrium between the payers leaves a player worse off than no payments do. The improvement is weak only.

    Args:
        game: A game of two players, or a scenario of one, that has a payoff table.
        payer: The name of the player who pays first.
        payments: Her policy: shape (2, *game.shape), with zeros for herself.

    Returns:
        The other player's policy, of the same shape.
    """
    game = as_table(game)
    check_two_players(game, "Theorem 5")
    to_first, to_second = checked_policy(game, game.index(payer), payments)
    return np.array([to_second, to_first])


def profitable_commitment(game: HasTable, cap: float | None = None) -> Guarantee | None:
    """Theorem 6: a policy that makes its payer a pure Stackelberg leader, and gains against all no-regret learners.

    It needs her value as leader to exceed her payoff in every equilibrium, strictly. The paper's hypothesis, one
    equilibrium and two different Stackelberg outcomes, is not enough when that equilibrium is mixed.

    Args:
        game: A game of two players, or a scenario of one, that has a payoff table.
        cap: The most that one player may pay the other at one profile. By default there is no limit.

    Returns:
        The policy and its guarantee. None if neither player gains by leading, or the policy would pass the cap.
    """
    game, cap = _as_exact_table(game), checked_cap(cap)
    check_two_players(game, "Theorem 6")
    equilibria = CoarseCorrelated(game)
    for index, leader in enumerate(game.players):
        commitment = pure_stackelberg(game, leader)
        action = int(commitment.strategy.argmax())
        target = (action, commitment.reply) if index == 0 else (commitment.reply, action)
        best = equilibria.maximize(game.payoffs[index]).distribution
        if policy := profitable_purchase(game, leader, best, target, cap):
            return policy
    return None


def mixed_target_value(game: HasTable, payer: str, row: ArrayLike, column: ArrayLike) -> float:
    """The most that a payer keeps while making two mixed strategies a Nash equilibrium of the paid game.

    Her own agent must be indifferent over all that it plays, so this can fall short of her mixed Stackelberg value.

    Args:
        game: A game of two players, or a scenario of one, that has a payoff table.
        payer: Her name.
        row: The probability of each action of the first player.
        column: The probability of each action of the second.

    Returns:
        Her payoff in that equilibrium, net of the least payments that bring it about.
    """
    game = as_table(game)
    check_two_players(game, "a mixed target")
    own = game.index(payer)
    other = 1 - own
    strategies = as_array(row, "row", game.shape[:1]), as_array(column, "column", game.shape[1:])
    play = game.distribution(np.outer(*strategies))
    by_own_action = np.tensordot(game.payoffs[own], strategies[other], (other, 0))
    worst_action_played = by_own_action[strategies[own] > 0].min()
    left_after_paying = game.expected(play).sum() - best_reply_values(game, play)[other]
    return float(min(worst_action_played, left_after_paying))


def _as_exact_table(given: HasTable) -> FiniteGame:
    game = as_table(given)
    return game if game.error is None else replace(game, error=None)


def _at_every_profile(amounts: np.ndarray) -> np.ndarray:
    """An amount for each player, as an array that broadcasts to the shape of the payoffs."""
    return amounts.reshape(-1, *[1] * len(amounts))


def _margin(game: FiniteGame, payer: int, gain: float) -> float:
    """A margin that leaves at least half of a gain; 0 if there is none to speak of."""
    if gain <= tolerance(game, payer):
        return 0.0
    return min(DEFAULT_MARGIN * payoff_scale(game, payer), gain / (2 * len(game.shape)))


def _if_within(policy: Guarantee, cap: float | None) -> Guarantee | None:
    return policy if cap is None or policy.payments.max() <= cap else None
