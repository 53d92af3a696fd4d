"""Which payers and payees to examine, where a market has too many for all."""

from collections.abc import Sequence

import numpy as np

from cajole.equilibria.continuous.batch import finite
from cajole.payments.markets.market import Market
from cajole.payments.markets.payer import Payer

MOST_PLAYERS, MOST_COORDINATES = 10, 40
"""Up to so many players with so many coordinates in all, every payer is examined, and she may pay every rival."""
PAYERS_AMONG_MANY, PAYEES_AMONG_MANY = 2, 4
MOST_OWN_COORDINATES = 100
"""A player who has more is neither payer nor payee. The search for targets grows as the square of this."""


def allowed_payers(market: Market) -> list[int]:
    """Those whom the scenario lets pay, if there is anybody to pay and anything to steer."""
    scenario, names = market.scenario, market.game.names
    if scenario.cap == 0 or len(names) < 2 or not market.movable.any():
        return []
    return [player for player, name in enumerate(names) if scenario.may_pay(name)]


def examined_payers(market: Market, allowed: Sequence[int]) -> list[Payer]:
    """Those of `allowed` who are examined, each with her payees."""
    game = market.game
    sizes = np.bincount(game.owners, market.movable)
    if len(sizes) <= MOST_PLAYERS and sizes.sum() <= MOST_COORDINATES:
        players = range(len(sizes))
        return [Payer(market, position, [each for each in players if each != position]) for position in allowed]

    # To first order, moving a rival's coordinate gains a payer her slope in it, and costs a regret of half its
    # stiffness times the square of the move.
    slopes = finite(market.model.dithered.gradients(market.honest_profile[None])[0]) * market.movable
    gains = market.by_player(slopes**2 / (2 * market.stiffness))
    np.fill_diagonal(gains, 0.0)
    tractable = np.flatnonzero(sizes <= MOST_OWN_COORDINATES)
    payers = []
    for position in _leading(gains.sum(axis=1), np.intersect1d(allowed, tractable))[:PAYERS_AMONG_MANY]:
        payees = _leading(gains[position], tractable[tractable != position])[:PAYEES_AMONG_MANY]
        count = max(int((sizes[position] + np.cumsum(sizes[payees]) <= MOST_COORDINATES).sum()), 1)
        if payees and market.columns([position, *payees[:count]]).size:
            payers.append(Payer(market, position, sorted(payees[:count])))
    return payers


def _leading(scores: np.ndarray, players: np.ndarray) -> list[int]:
    """`players` from the highest score down. Rounding keeps the order of equals the same in every unit."""
    shares = np.round(scores[players] / (scores.max() or 1.0), 6)
    return players[np.argsort(-shares, kind="stable")].tolist()
