"""Expected feedback: a player's payoffs against the mixed strategies of the rivals who also learn from expectations."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from cajole.engine.symbolic import is_symbolic, stack
from cajole.engine.tables import lookup
from cajole.errors import InputError
from cajole.games.game import State
from cajole.games.paid import Paid
from cajole.games.payment import Transfer
from cajole.learners.learner import Feedback
from cajole.simulation.hedge.description import Description, Sale
from cajole.simulation.hedge.games import describe

MOST_TERMS = 500_000
"""Each is an operation of the compiled round, and so many take half a minute to compile."""
MOST_AMOUNTS = 10_000_000
"""A payment's amounts are tabulated first, since most profiles give the same ones, and then count once."""


def expected_payoffs(
    game: Paid, state: State, values: State, feedback: Feedback, player: int, chances: Mapping[int, Any]
) -> Any:
    """What each of her actions pays on average, shape (actions,).

    Args:
        game: The game, net of payments.
        state: Its state before the round.
        values: The round's private values.
        feedback: What she would be told with full feedback.
        player: Her position.
        chances: By position, the mixed strategy of each player who shows hers. The others count as they played.
    """
    mixed = {rival: strategy for rival, strategy in chances.items() if rival != player}
    if not mixed:
        return feedback.payoffs
    view = game.view(state, values, player)
    described = describe(Paid(game.game, ())) if game.auction else None
    if described and described.sale:
        payoffs = _in_sale(described, described.sale, player, view.context, feedback.moves, mixed)
    else:
        payoffs = _in_any_game(game, state, values, feedback.profile, player, mixed)
    for transfer in game.transfers:
        if player in (transfer.payer, transfer.payee):
            amounts = _expected_amounts(game, transfer, state, values, feedback.profile, player, mixed)
            payoffs = payoffs + (amounts if player == transfer.payee else -amounts)
    # A payment need not be defined at the actions that are closed to her.
    return payoffs if view.open is None else np.where(view.open, payoffs, 0.0)


def _expected_amounts(
    game: Paid, transfer: Transfer, state: State, values: State, profile: Any, player: int, mixed: Mapping[int, Any]
) -> Any:
    """What a payment comes to on average for each of her actions, over the `mixed` strategies that it depends on."""
    rivals = [rival for rival in mixed if transfer.reads_winners or rival in transfer.players]
    varied = [*rivals, player]
    _check_size(game, varied, MOST_AMOUNTS)
    # An axis for each rival that is averaged over, and a last one for her own action.
    axes = dict(zip(varied, np.indices([game.shape[each] for each in varied], sparse=True), strict=True))
    actions = list(profile)
    for each, axis in axes.items():
        actions[game.slices[each]] = [column[axis] for column in game.sets[each].points.T]
    expecting_ties = {**values, "luck": None} if game.auction else values
    amounts = transfer.amount_in(expecting_ties, actions, state) + np.zeros([game.shape[each] for each in varied])
    if transfer.drawn:
        for rival in rivals:
            # A closed bid has no chance, but an amount that is undefined there would still spoil the average.
            if (open_bids := game.view(state, values, rival).open) is not None:
                amounts = np.where(open_bids[axes[rival]], amounts, 0.0)
    return _average(amounts.reshape(-1, game.shape[player]), [mixed[rival] for rival in rivals])


def _in_any_game(game: Paid, state: State, values: State, profile: Any, player: int, mixed: Mapping[int, Any]) -> Any:
    _check_size(game, [*mixed, player], MOST_TERMS)
    actions, rows = [profile[own] for own in game.slices], []
    actions[player] = game.sets[player].points[0]
    for moves in np.ndindex(*(game.shape[rival] for rival in mixed)):
        for rival, move in zip(mixed, moves, strict=True):
            actions[rival] = game.sets[rival].points[move]
        rows.append(game.game.counterfactuals(state, values, np.concatenate(actions), player))
    return -game.signs[player] * _average(stack(rows), list(mixed.values()))


def _in_sale(
    game: Description, sale: Sale, player: int, own_type: Any, moves: Sequence[Any], mixed: Mapping[int, Any]
) -> Any:
    """A sale depends on the rivals only through the chance that each bids below a tick, or on it."""
    ticks = np.arange(game.shape[player])
    below, at_most = {}, {}
    for rival in set(range(len(moves))) - {player}:
        if rival in mixed:
            at_most[rival] = np.cumsum(mixed[rival])[np.minimum(ticks, game.shape[rival] - 1)]
        else:
            at_most[rival] = 1.0 * (ticks >= moves[rival])
        below[rival] = np.concatenate([[0.0], at_most[rival][:-1]])

    def product(factors: Any) -> Any:
        return reduce(np.multiply, factors)

    if sale.split_ties:
        # With a uniform number x of her own, she wins if each rival bids lower, or the same and draws below x.
        # That chance is a polynomial in x, which Gauss's rule integrates exactly.
        nodes, weights = np.polynomial.legendre.leggauss((len(moves) + 1) // 2)
        wins = sum(
            weight / 2 * product(below[rival] + (node + 1) / 2 * (at_most[rival] - below[rival]) for rival in below)
            for node, weight in zip(nodes, weights, strict=True)
        )
    else:
        wins = product(below[rival] if rival < player else at_most[rival] for rival in below)
    surplus = lookup(np.asarray(game.players[player].values, float), own_type) - sale.prices[ticks]
    payoffs = wins * surplus
    if sale.second_price:
        none_higher, all_below = product(at_most.values()), product(below.values())
        # She wins wherever the best rival tick is up to hers, but for the ties that she loses.
        payoffs = np.cumsum((none_higher - all_below) * surplus) - (none_higher - wins) * surplus
    return payoffs * (ticks >= sale.lowest_winning)


def _average(rows: Any, strategies: Sequence[Any]) -> Any:
    """The mean of `rows`, which has one for each profile of the rivals who play `strategies`."""
    weights = reduce(lambda first, second: np.multiply.outer(first, second).ravel(), strategies, np.ones(1))
    if is_symbolic(weights) and not is_symbolic(rows):
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        weights = stack([weights[np.flatnonzero(places == place)].sum() for place in range(len(rows))])
    if rows.size > MOST_TERMS:
        raise _too_large(rows.size, MOST_TERMS)
    return weights @ rows


def _check_size(game: Paid, players: Sequence[int], most: int) -> None:
    if (size := math.prod(game.shape[player] for player in players)) > most:
        raise _too_large(size, most)


def _too_large(size: int, most: int) -> InputError:
    return InputError(
        f"expected-hedge would average over about 10^{math.log10(size):.1f} profiles in each round, and the limit is "
        f"{most:,}. Use hedge, which samples them."
    )
