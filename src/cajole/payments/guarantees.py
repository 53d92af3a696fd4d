"""What one player's payments earn her against all no-regret learners, and what no payments of hers can pass.

A policy is an array `payments` with a table for each player: `payments[j][s]` is what the payer gives `j` at `s`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.equilibria.correlated import CoarseCorrelated, Optimum
from cajole.equilibria.deviations import FixedDeviations
from cajole.errors import InputError
from cajole.games.exact import fractions
from cajole.games.finite import FiniteGame


@dataclass(frozen=True, eq=False)
class Guarantee:
    """A policy and the least that it earns its payer in any coarse correlated equilibrium of the paid game.

    `weights`, one for each action of each player, prove it (see `floor`). `target` is the profile bought, if one is.
    """

    payer: int
    payments: np.ndarray
    value: float
    weights: np.ndarray
    target: tuple[int, ...] | None = None


def net_payoffs(payoffs: np.ndarray, payer: int, payments: np.ndarray) -> np.ndarray:
    """Everyone's payoffs after the payments, in floats or in exact numbers."""
    net = payoffs + payments
    net[payer] -= payments.sum(axis=0)
    return net


def with_policy(game: FiniteGame, payer: int | str, payments: Any) -> FiniteGame:
    """The paid game, with no digit lost."""
    payer = game.index(payer)
    net = net_payoffs(game.exact, payer, fractions(checked_policy(game, payer, payments)))
    return FiniteGame(
        net, game.players, game.actions, f"{game.title or 'A game'}, with payments by {game.players[payer]}"
    )


def floor(payoffs: np.ndarray, objective: np.ndarray, weights: np.ndarray) -> Any:
    """A number that the mean of `objective` reaches in every coarse correlated equilibrium, for any weights >= 0.

    No deviation gains on average there, so adding the weighted gains cannot raise the mean.
    """
    return (objective + FixedDeviations(payoffs).weighted(weights)).min()


def guarantee(game: FiniteGame, payer: int | str, payments: Any) -> Guarantee:
    """Exactly what a policy earns its payer against every no-regret learner: G(p), by linear programming."""
    payer = game.index(payer)
    payments = checked_policy(game, payer, payments)
    base = game.payoffs.min(axis=tuple(range(1, game.payoffs.ndim)), keepdims=True)
    net = net_payoffs(game.payoffs - base, payer, payments)
    weights = CoarseCorrelated(FiniteGame(net)).minimize(net[payer]).weights
    return Guarantee(payer, payments, float(base.flat[payer] + floor(net, net[payer], weights)), weights)


def upper_bound(game: FiniteGame, payer: int | str, cap: float | None = None) -> Optimum:
    """U: what no policy of the payer can pass, whatever the no-regret learners.

    Any other player ends without regret, so she must have been paid at least the regret that she would have had.
    """
    payer = game.index(payer)
    payoffs = game.payoffs.copy()
    payoffs[payer] = 0
    allowance = np.inf if cap is None else cap
    bound = CoarseCorrelated(FiniteGame(payoffs)).maximize_with_regret(game.payoffs[payer], 1.0, allowance)
    bound.weights[FixedDeviations(payoffs).owners == payer] = 0
    return bound


def checked_policy(game: FiniteGame, payer: int, payments: Any) -> np.ndarray:
    """`payments` as floats, once they are known to be a policy of this payer."""
    payments = np.asarray(payments, dtype=float)
    if payments.shape != game.payoffs.shape:
        raise InputError(
            f"a policy has a table for each player: expected shape {game.payoffs.shape}, got {payments.shape}."
        )
    if not (np.isfinite(payments).all() and payments.min() >= 0):
        raise InputError("payments must be finite and not negative.")
    if payments[payer].any():
        raise InputError(f"{game.players[payer]} cannot pay herself: make her own table zero.")
    return payments
