"""What one player's payments earn her against all no-regret learners, and what no payments of hers can pass.

A policy is an array `payments` with a table for each player: `payments[j][s]` is what the payer gives `j` at `s`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_number
from cajole.equilibria.finite.correlated import ACCURACY, CoarseCorrelated, Optimum
from cajole.equilibria.finite.deviations import DearDeviations, FixedDeviations
from cajole.errors import InputError
from cajole.games.exact import fractions
from cajole.games.finite import VAST, FiniteGame
from cajole.payments.finite.certificates import sways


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


@dataclass(frozen=True, eq=False)
class Ceiling(Optimum):
    """An upper bound. With `by_cap`, its weights are those of deviations that pay the fees of `sways`."""

    by_cap: bool = False


class _WithinReach(CoarseCorrelated):
    """The distributions in which no deviation gains more than its player's fee for each change of action."""

    def __init__(self, game: FiniteGame, fees: np.ndarray) -> None:
        self.fees = fees
        super().__init__(game)

    def _deviations_in(self, payoffs: np.ndarray, units: np.ndarray) -> FixedDeviations:
        # A fee above one unit already forbids nothing, and a vast one would upset the solver.
        fees = fractions(self.fees) if payoffs.dtype == object else np.minimum(self.fees / units, 1e3)
        return DearDeviations(payoffs, fees)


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
    base, levels = grounded(game)
    net = net_payoffs(base.payoffs, payer, payments)
    weights = CoarseCorrelated(FiniteGame(net)).minimize(net[payer]).weights
    return Guarantee(payer, payments, float(levels[payer] + floor(net, net[payer], weights)), weights)


def upper_bound(game: FiniteGame, payer: int | str, cap: float | None = None) -> Ceiling:
    """U: what no policy of the payer can pass, whatever the no-regret learners.

    Any other player ends without regret, so she must have been paid at least the regret that she would have had.
    A cap gives a second bound: no learner, the payer's included, forgoes a gain that the payments cannot make up.
    """
    payer, cap = game.index(payer), checked_cap(cap)
    payoffs = game.written.copy()
    payoffs[payer] = 0
    others = CoarseCorrelated(FiniteGame(payoffs))
    bound = others.maximize_with_regret(game.payoffs[payer], 1.0, np.inf if cap is None else cap)
    bound.weights[FixedDeviations(payoffs).owners == payer] = 0
    if cap is not None and cap < game.ranges.max():
        reach = _WithinReach(game, sways(game.ranges, payer, cap)).maximize(game.payoffs[payer])
        if reach.value < bound.value - ACCURACY * game.ordinary_ranges[payer]:
            return Ceiling(**vars(reach), by_cap=True)
    return Ceiling(**vars(bound))


def grounded(game: FiniteGame) -> tuple[FiniteGame, list[float]]:
    """The game less any large constant in a player's payoffs, which would cost precision, and those constants."""
    far = np.abs(game.payoffs).reshape(len(game.shape), -1).min(axis=1) > VAST * game.ranges
    if not far.any():
        return game, [0.0] * len(far)
    tables, denominator = game.whole
    levels = [table.min() * int(moved) for table, moved in zip(tables, far, strict=True)]
    payoffs = np.array([(table - level) / denominator for table, level in zip(tables, levels, strict=True)], float)
    return FiniteGame(payoffs), [float(level / denominator) for level in levels]


def checked_cap(cap: float | None) -> float | None:
    return None if cap is None else as_number(cap, "the cap on payments", 0)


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
