"""Buying a pure outcome: Lemma 4 of Kolumbus, Halpern and Tardos, with its construction repaired.

The paper's flat penalty on the payer's other actions ignores the inducements that she herself pays, so her own agent
may prefer the penalty. Here each penalty is sized against her payoff net of those inducements.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cajole.equilibria.finite.correlated import needs_integers
from cajole.equilibria.finite.deviations import FixedDeviations, by_action
from cajole.equilibria.finite.pure import regrets
from cajole.errors import InputError
from cajole.games.finite import FiniteGame
from cajole.payments.finite.guarantees import Guarantee, net_payoffs

DEFAULT_MARGIN = 1e-3
TOLERANCE = 1e-7
# A margin below this share of the payoffs would be lost to rounding.
LEAST_MARGIN = 1e-13

Profile = Sequence[int | str]


def best_reply_values(game: FiniteGame, play: Any) -> np.ndarray:
    """What each player's best fixed action earns against a profile or a distribution over profiles."""
    deviations = FixedDeviations(game.payoffs)
    gains = deviations.split(deviations.regrets(game.distribution(play)))
    return game.expected(play) + [own.max() for own in gains]


def comparative_regret(game: FiniteGame, play: Any, alternative: Any) -> np.ndarray:
    """R(x, y) of Definition 2: each player's best reply to `alternative` less her payoff in `play`. It can be < 0."""
    return best_reply_values(game, alternative) - game.expected(play)


def implementation_cost(game: FiniteGame, target: Profile) -> float:
    """k(y): what an outsider must pay in the long run to make `target` dominant. It is the sum of the regrets there."""
    return float(regrets(game.payoffs).sum(axis=0)[game.profile(target)])


def outcome_costs(game: FiniteGame, payer: int | str) -> np.ndarray:
    """For each profile, the least that the payer must pay to make it the only outcome: the others' regrets there."""
    return np.delete(regrets(game.payoffs), game.index(payer), axis=0).sum(axis=0)


def outcome_values(game: FiniteGame, payer: int | str) -> np.ndarray:
    """V(y): for each profile, what the payer keeps if she buys it. Strict incentives cost a margin more."""
    return game.payoffs[game.index(payer)] - outcome_costs(game, payer)


def buy_outcome(
    game: FiniteGame,
    payer: int | str,
    target: Profile,
    margin: float | None = None,
    *,
    deterrent: float | None = None,
    dominant: bool = False,
) -> Guarantee:
    """The policy that makes `target` the only coarse correlated equilibrium.

    The payer's action becomes strictly dominant, and each other player's given hers or, with `dominant`, outright.
    At the target each prefers her action by `margin` (a thousandth of the payer's range of payoffs by default).
    Elsewhere the preference is `deterrent` (`margin` by default), which costs nothing in the long run and speeds
    learning. With both equal to d, N players and no range above D, no payment passes N (D + d) / (N - 1), or
    (2N - 1) (D + d) / (N - 1) with `dominant`.
    """
    payer, target = game.index(payer), game.profile(target)
    margin = DEFAULT_MARGIN * stake(game, payer) if margin is None else margin
    deterrent = margin if deterrent is None else deterrent
    if len(game.shape) < 2 or not 0 < margin <= deterrent < np.inf:
        raise InputError("buying an outcome takes a second player, and a margin above 0 and at most the deterrent.")
    margins = np.full(game.shape, deterrent, dtype=float)
    margins[target] = margin
    margins = np.maximum(margins, LEAST_MARGIN * np.abs(game.payoffs).max())
    others = [player for player in range(len(game.shape)) if player != payer]
    payments = np.zeros(game.payoffs.shape)
    for player in others:
        table, action = game.payoffs[player], target[player]
        temptation = np.delete(table, action, axis=player).max(axis=player, keepdims=True, initial=-np.inf)
        where = _plays(game, player, action) & (dominant | _plays(game, payer, target[payer]))
        payments[player] = np.where(where, np.maximum(temptation - table + margins, 0), 0)
    kept = by_action(game.payoffs[payer] - payments.sum(axis=0), payer)
    penalties = np.maximum(kept - kept[target[payer]] + margins.max(), 0).max(axis=1)
    penalties[target[payer]] = 0
    payments[others] += _along(game, payer, penalties) / len(others)
    # Digits far below the margin are the noise of floats, which would only lengthen a certificate.
    places = 8 - math.floor(math.log10(margins[target]))
    return _proved(game, payer, target, payments.round(places) if abs(places) <= 22 else payments)


def stake(game: FiniteGame, player: int) -> float:
    """The unit of a player's margins: her range of payoffs or, if she has none, the game's.

    A few vast payoffs are left out where the game is solved in integers, unless the rest is lost in their rounding.
    """
    ordinary = needs_integers(game) & (game.ordinary_ranges > 10 * LEAST_MARGIN * game.ranges)
    ranges = np.where(ordinary, game.ordinary_ranges, game.ranges)
    return float(ranges[player] or ranges.max() or 1.0)


def tolerance(game: FiniteGame, player: int) -> float:
    """The difference in a player's payoff that counts as none."""
    return max(TOLERANCE * stake(game, player), LEAST_MARGIN / 10 * game.ranges[player])


def _along(game: FiniteGame, player: int, values: np.ndarray) -> np.ndarray:
    return values.reshape([-1 if axis == player else 1 for axis in range(len(game.shape))])


def _plays(game: FiniteGame, player: int, action: int) -> np.ndarray:
    return _along(game, player, np.arange(game.shape[player]) == action)


def _proved(game: FiniteGame, payer: int, target: tuple[int, ...], payments: np.ndarray) -> Guarantee:
    """Weigh the deviations to the target heavily enough to lift every other profile above it. No program is needed."""
    net = net_payoffs(game.payoffs, payer, payments)
    deviations, value = FixedDeviations(net), net[payer][target]
    weights = np.zeros(len(deviations.owners))
    weights[deviations.starts[:-1] + target] = 1
    own = deviations.owners == payer
    complying = np.broadcast_to(_plays(game, payer, target[payer]), game.shape)
    shortfall = value - net[payer]
    for rows, profiles in ((~own, complying), (own, ~complying)):
        gains = deviations.weighted(weights * rows)
        lifted = profiles & (gains > 0)
        weight = 2 * (shortfall[lifted] / gains[lifted]).max(initial=0.5)
        weights[rows] *= weight
        shortfall -= weight * gains
    return Guarantee(payer, payments, float(value), weights, target)
