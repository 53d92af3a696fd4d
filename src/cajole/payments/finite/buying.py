"""Buying a pure outcome: Lemma 4 of Kolumbus, Halpern and Tardos, with its construction repaired.

The paper's flat fine on the payer's other actions ignores the inducements that she herself pays, so her own agent
may prefer the fine. Here each fine is sized against her payoff net of those inducements.

If the game has an error, costs and policies are those that suffice in every table within it.
"""

import math

import numpy as np

from cajole.checks import as_positive
from cajole.equilibria.finite.column_generation import ACCURACY
from cajole.equilibria.finite.correlated import needs_integers
from cajole.equilibria.finite.deviations import FixedDeviations, by_action, fixed_deviations
from cajole.errors import InputError
from cajole.games.finite import FiniteGame, HasTable, Play, Profile, as_table
from cajole.payments.finite.guarantees import Guarantee, paid_in_floats

DEFAULT_MARGIN = 1e-3
"""What makes an incentive strict, as a share of the payer's range of payoffs: too little to show in three digits."""
# A margin below this share of the payoffs would be lost to rounding.
LEAST_MARGIN = 1e-13
# Digits this far below the margin are the noise of floats, which would only lengthen a certificate.
DIGITS_BELOW_THE_MARGIN = 8
# Rounding to more places than this goes wrong, since floats hold no higher power of ten exactly.
MOST_PLACES = 22
# Beside an outlier, the tolerance could swallow the ordinary payoffs, and a gain among them with it. A gain is ruled
# out only if the tolerance is below this share of them.
COARSEST_TOLERANCE = 1e-2


def best_reply_values(game: FiniteGame, play: Play) -> np.ndarray:
    """What each player's best fixed action earns against a profile or a distribution over profiles."""
    deviations = FixedDeviations(game.payoffs)
    gains = deviations.split(deviations.regrets(game.distribution(play)))
    return game.expected(play) + [own.max() for own in gains]


def comparative_regret(game: HasTable, play: Play, alternative: Play) -> np.ndarray:
    """R(x, y) of Definition 2: each player's best reply to one play, less her payoff in another.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        play: x, a profile or a distribution of the game's shape.
        alternative: y, likewise.

    Returns:
        A number for each player, which can be negative.
    """
    game = as_table(game)
    return best_reply_values(game, alternative) - game.expected(play)


def implementation_cost(game: HasTable, target: Profile) -> float:
    """k(y): what an outsider must pay in the long run to make a profile dominant.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        target: An action for each player, by label or by position from 0.

    Returns:
        The sum of the players' regrets there.
    """
    game = as_table(game)
    profile = game.profile(target)
    return float(sum(_regret(game, player)[profile] for player in range(len(game.shape))))


def outcome_costs(game: HasTable, payer: str) -> np.ndarray:
    """The least that one player must pay to make each profile the only outcome.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.

    Returns:
        The sum of the others' regrets at each profile, in the game's shape.
    """
    game = as_table(game)
    return sum((_regret(game, player) for player in other_players(game, game.index(payer))), np.zeros(game.shape))


def outcome_values(game: HasTable, payer: str) -> np.ndarray:
    """V(y): what one player keeps if she buys each profile. Strict incentives cost a margin more.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.

    Returns:
        Her payoff less `outcome_costs`, in the game's shape.
    """
    game = as_table(game)
    return game.lowest_payoffs[game.index(payer)] - outcome_costs(game, payer)


def buy_outcome(
    game: HasTable,
    payer: str,
    target: Profile,
    margin: float | None = None,
    *,
    deterrent: float | None = None,
    dominant: bool = False,
) -> Guarantee:
    """The policy that makes one profile the only coarse correlated equilibrium.

    The payer's action becomes strictly dominant, and each other player's given hers. With N players, no range of
    payoffs above D, and margin and deterrent equal to d, no payment passes N (D + d) / (N - 1).

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        payer: Her name.
        target: An action for each player, by label or by position from 0.
        margin: By how much each player prefers her action at the target. By default, a thousandth of the payer's
            range of payoffs.
        deterrent: The same preference elsewhere, by default the margin. A larger one costs nothing in the long run,
            and speeds learning.
        dominant: Make every action of the target dominant outright. Payments then reach (2N - 1) (D + d) / (N - 1).

    Returns:
        The policy, and what it guarantees the payer.
    """
    game = as_table(game)
    index, target = game.index(payer), game.profile(target)
    margin = DEFAULT_MARGIN * payoff_scale(game, index) if margin is None else as_positive(margin, "the margin")
    deterrent = margin if deterrent is None else as_positive(deterrent, "the deterrent")
    if len(game.shape) < 2 or margin > deterrent:
        raise InputError("buying an outcome takes a second player, and a margin that is at most the deterrent.")
    margins = np.full(game.shape, deterrent)
    margins[target] = margin
    margins = np.maximum(margins, LEAST_MARGIN * np.abs(game.payoffs).max())

    payments = np.zeros(game.payoffs.shape)
    for payee in other_players(game, index):
        earns_it = _plays(game, payee, target[payee])
        if not dominant:
            earns_it = earns_it & _plays(game, index, target[index])
        inducement = _temptation(game, payee) - game.lowest_payoffs[payee] + margins
        payments[payee] = np.where(earns_it, np.maximum(inducement, 0), 0)
    payments += fines(game, index, target[index], payments.sum(axis=0), margins.max())

    places = DIGITS_BELOW_THE_MARGIN - math.floor(math.log10(margins[target]))
    if abs(places) <= MOST_PLACES:
        payments = payments.round(places)
    return _with_proof(game, index, target, payments)


def fines(game: FiniteGame, payer: int, action: int, spent: np.ndarray, margin: float) -> np.ndarray:
    """The payments that make one action dominant for the payer's own agent, who also pays `spent` at each profile.

    The fine on each other action is shared evenly among the other players, whatever they do, so it sways none of them.
    """
    kept_by_complying = by_action(game.lowest_payoffs[payer] - spent, payer)[action]
    kept_otherwise = by_action(game.highest_payoffs[payer] - spent, payer)
    amounts = np.maximum(kept_otherwise - kept_by_complying + margin, 0).max(axis=1)
    amounts[action] = 0
    payees, payments = other_players(game, payer), np.zeros(game.payoffs.shape)
    payments[payees] = _along_axis(game, payer, amounts) / len(payees)
    return payments


def other_players(game: FiniteGame, player: int) -> list[int]:
    """The indices of all players but one."""
    return [other for other in range(len(game.shape)) if other != player]


def payoff_scale(game: FiniteGame, player: int) -> float:
    """The unit of a player's margins: her range of payoffs or, if she has none, the game's.

    Outliers are left out where the game is solved in integers, unless the rest is lost in their rounding.
    """
    ranges = game.ranges
    if needs_integers(game):
        survives_rounding = game.ordinary_ranges > 10 * LEAST_MARGIN * ranges
        ranges = np.where(survives_rounding, game.ordinary_ranges, ranges)
    return float(ranges[player] or ranges.max() or 1.0)


def tolerance(game: FiniteGame, player: int) -> float:
    """The difference in a player's payoff that counts as none: the solver's error, or that of rounding an outlier."""
    return max(ACCURACY * payoff_scale(game, player), LEAST_MARGIN / 10 * game.ranges[player])


def is_resolved(game: FiniteGame, player: int) -> bool:
    """Whether a player's `tolerance` is fine enough that a gain among her ordinary payoffs would show."""
    ordinary_range = game.ordinary_ranges[player]
    return not ordinary_range or tolerance(game, player) < COARSEST_TOLERANCE * ordinary_range


def _temptation(game: FiniteGame, player: int) -> np.ndarray:
    """At each profile, the most that the player can get by an action other than the one that she plays."""
    table = game.highest_payoffs[player]
    if game.shape[player] == 1:
        return np.full(game.shape, -np.inf)
    ranked = np.partition(table, -2, axis=player)
    best, second = ranked.take([-1], axis=player), ranked.take([-2], axis=player)
    return np.where(table == best, second, best)


def _regret(game: FiniteGame, player: int) -> np.ndarray:
    return np.maximum(_temptation(game, player) - game.lowest_payoffs[player], 0)


def _along_axis(game: FiniteGame, player: int, values: np.ndarray) -> np.ndarray:
    """A value for each of a player's actions, as an array that broadcasts to the game's shape."""
    return np.expand_dims(values, other_players(game, player))


def _plays(game: FiniteGame, player: int, action: int) -> np.ndarray:
    return np.broadcast_to(_along_axis(game, player, np.arange(game.shape[player]) == action), game.shape)


def _with_proof(game: FiniteGame, payer: int, target: tuple[int, ...], payments: np.ndarray) -> Guarantee:
    """Weigh the deviations to the target heavily enough to lift every other profile above it. No program is needed.

    The payees' deviations gain wherever the payer complies, and her own wherever she does not.
    """
    paid = paid_in_floats(game, payer, payments)
    deviations, value = fixed_deviations(paid.payoffs, paid.error), paid.lowest_payoffs[payer][target]
    weights = np.zeros(len(deviations.owners))
    weights[deviations.starts[:-1] + target] = 1
    is_hers, complies = deviations.owners == payer, _plays(game, payer, target[payer])
    shortfall = value - paid.lowest_payoffs[payer]
    for rows, profiles in ((~is_hers, complies), (is_hers, ~complies)):
        gains = deviations.weighted(np.where(rows, weights, 0))
        lifted = profiles & (gains > 0)
        # Twice the least weight that suffices leaves room for rounding.
        weight = max(1.0, 2 * (shortfall[lifted] / gains[lifted]).max(initial=0))
        weights[rows] *= weight
        shortfall -= weight * gains
    return Guarantee(game.players[payer], payments, float(value), weights, target)
