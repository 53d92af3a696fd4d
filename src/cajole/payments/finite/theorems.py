"""Lemma 5 and Theorems 3 to 6 of Kolumbus, Halpern and Tardos, as corrected. Each says what had to change.

`play` is where the learners end without payments: a profile, or a distribution over profiles. A function that
returns a policy returns None if its hypothesis fails, or if the policy would pay someone more than `cap`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.pure import is_nash, regrets
from cajole.equilibria.finite.stackelberg import pure_stackelberg
from cajole.errors import InputError
from cajole.games.finite import FiniteGame
from cajole.payments.finite.buying import (
    DEFAULT_MARGIN,
    Profile,
    best_reply_values,
    buy_outcome,
    outcome_values,
    stake,
    tolerance,
)
from cajole.payments.finite.guarantees import Guarantee, checked_policy


def profitable_purchase(
    game: FiniteGame, payer: int | str, play: Any, target: Profile, cap: float | None = None
) -> Guarantee | None:
    """Lemma 5: a policy that buys `target` and leaves the payer better off than `play` does.

    One exists exactly when the gain in welfare exceeds the sum of the others' comparative regrets.
    """
    payer, target = game.index(payer), game.profile(target)
    margin = _margin(game, payer, outcome_values(game, payer)[target] - game.expected(play)[payer])
    return _within(buy_outcome(game, payer, target, margin), cap) if margin else None


def pareto_values(game: FiniteGame, payer: int | str, payoffs: np.ndarray) -> np.ndarray:
    """For each profile, what the payer keeps if she buys it and tops up each other player to her entry of `payoffs`."""
    payer = game.index(payer)
    owed = np.maximum(game.payoffs + regrets(game.payoffs), np.reshape(payoffs, (-1,) + (1,) * len(game.shape)))
    return game.payoffs[payer] - np.delete(owed - game.payoffs, payer, axis=0).sum(axis=0)


def pareto_purchase(
    game: FiniteGame, payer: int | str, play: Any, target: Profile | None = None, cap: float | None = None
) -> Guarantee | None:
    """Theorem 3: a policy that buys `target`, by default a profile of highest welfare, and leaves everyone better off.

    Buying the optimum can hurt others, contrary to the paper, so the policy adds a constant top-up for each. With two
    players a payer who gains from a rise in welfare can always afford it; with more she may not.
    """
    payer, before = game.index(payer), game.expected(play)
    values = pareto_values(game, payer, before)
    if target is None:
        optimal = game.welfare >= game.welfare.max() - tolerance(game, payer)
        target = [int(action) for action in np.unravel_index(np.where(optimal, values, -np.inf).argmax(), game.shape)]
    target = game.profile(target)
    if not (margin := _margin(game, payer, values[target] - before[payer])):
        return None
    policy = buy_outcome(game, payer, target, margin)
    top_ups = np.maximum(before + margin - (game.payoffs + policy.payments)[:, *target], 0)
    top_ups[payer] = 0
    payments = policy.payments + top_ups.reshape((-1,) + (1,) * len(game.shape))
    return _within(replace(policy, payments=payments, value=policy.value - top_ups.sum()), cap)


def better_equilibrium(game: FiniteGame, cap: float | None = None) -> tuple[np.ndarray, Guarantee] | None:
    """Theorem 4 and Corollary 1: the equilibrium of least welfare, and a policy that gains by buying a better one.

    The game is then unstable for some learners. The better equilibrium must be pure, which the paper does not say, and
    only those who get more there can gain by buying it.
    """
    nash = is_nash(game)
    if not nash.any():
        return None
    target = [int(action) for action in np.unravel_index(np.where(nash, game.welfare, -np.inf).argmax(), game.shape)]
    worst = CoarseCorrelated(game).minimize(game.welfare).distribution
    for payer in np.argsort(game.expected(worst) - game.expected(target)).tolist():
        if policy := profitable_purchase(game, payer, worst, target, cap):
            return worst, policy
    return None


def refund(game: FiniteGame, payer: int | str, payments: Any) -> np.ndarray:
    """Theorem 5: the policy with which the other of two players hands back all that the payer pays her.

    It restores the unpaid game within the same cap. So where it is allowed, and learners see only net payoffs, no
    equilibrium between the payers leaves a player worse off than no payments do. The improvement is weak only.
    """
    _check_two_players(game, "Theorem 5")
    return checked_policy(game, game.index(payer), payments)[::-1].copy()


def profitable_commitment(game: FiniteGame, cap: float | None = None) -> Guarantee | None:
    """Theorem 6: a policy that makes its payer a pure Stackelberg leader, and gains against all no-regret learners.

    It needs her value as leader to exceed her payoff in every equilibrium, strictly. The paper's hypothesis, one
    equilibrium and two different Stackelberg outcomes, is not enough when that equilibrium is mixed.
    """
    _check_two_players(game, "Theorem 6")
    equilibria = CoarseCorrelated(game)
    for leader in (0, 1):
        commitment = pure_stackelberg(game, leader)
        target = [int(commitment.strategy.argmax()), commitment.reply][:: 1 - 2 * leader]
        best = equilibria.maximize(game.payoffs[leader]).distribution
        if policy := profitable_purchase(game, leader, best, target, cap):
            return policy
    return None


def mixed_target_value(game: FiniteGame, payer: int | str, row: Any, column: Any) -> float:
    """The most that a payer keeps while making two mixed strategies a Nash equilibrium of the paid game.

    Her own agent must be indifferent over all that it plays, so this can fall short of her mixed Stackelberg value.
    """
    _check_two_players(game, "A mixed target")
    payer, strategies = game.index(payer), (np.asarray(row, dtype=float), np.asarray(column, dtype=float))
    play = game.distribution(np.outer(*strategies))
    own = np.tensordot(game.payoffs[payer], strategies[1 - payer], (1 - payer, 0))
    left = game.expected(play).sum() - best_reply_values(game, play)[1 - payer]
    return float(min(own[strategies[payer] > 0].min(), left))


def _margin(game: FiniteGame, payer: int, gain: float) -> float:
    """A margin that leaves at least half of a gain; 0 if there is none to speak of."""
    margin = min(DEFAULT_MARGIN * stake(game, payer), gain / (2 * len(game.shape)))
    return margin if gain > tolerance(game, payer) else 0.0


def _within(policy: Guarantee, cap: float | None) -> Guarantee | None:
    return policy if cap is None or policy.payments.max() <= cap else None


def _check_two_players(game: FiniteGame, subject: str) -> None:
    if len(game.shape) != 2:
        raise InputError(f"{subject} is about two players, and this game has {len(game.shape)}.")
