"""Counter-payments, which turn a payer's commitment against her.

A payer holds her agent to one action by fining the others. The payee can refund some of those fines, and hold her own
agent to an action that makes the payer's choice a poor one.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cajole.games.game import Game
from cajole.games.payment import Payment, Transfer, profiles_of
from cajole.payments.families import Policy
from cajole.payments.profiles import amount_table, offers_of
from cajole.simulation.scenario import Scenario

MOST_PROFILES = 4_000_000
# The policies tried grow with the square of this, and each takes a simulation.
ACTIONS_TRIED = 5


def counters(scenario: Scenario, profile: Sequence[Policy], player: int, commonest: Sequence[int]) -> Iterator[Policy]:
    """The counters of the player at that position to each who pays her, given everyone's commonest action."""
    game = scenario.played.game
    if not commonest or game.dimension != len(game.names):
        return
    for (payer, payee), offer in offers_of(scenario, profile).items():
        if payee == player:
            yield from _counters_to(scenario, payer, payee, offer, commonest[payer])


def _counters_to(scenario: Scenario, payer: int, payee: int, offer: Any, held: int) -> Iterator[Policy]:
    game = scenario.played.game
    rival, herself = game.names[payer], game.names[payee]
    transfer = Transfer(Payment(rival, herself, offer), game, scenario.parameters)
    if math.prod(game.shape[reader] for reader in transfer.players) > MOST_PROFILES:
        return
    largest = transfer.amounts(profiles_of(game.shape, transfer.players)).max()
    fine = float(largest if scenario.cap is None else scenario.cap)
    complies = _condition(game, payer, "==", held)
    occasions = {f"unless she plays {game.action_label(payer, held)}": _condition(game, payer, "!=", held)}
    for cut in _evenly_spaced(game.shape[payer])[1:-1]:
        occasions[f"when she plays below {game.action_label(payer, cut)}"] = _condition(game, payer, "<", cut)
    for occasion, condition in occasions.items():
        if isinstance(offer, str):
            refund = Payment(herself, rival, f"({offer}) * {condition}")
        else:
            refund = Payment(herself, rival, offer * amount_table(scenario, payer, payee, condition))
        yield Policy(f"refund {rival} {occasion}", [refund])
        for action in _evenly_spaced(game.shape[payee]):
            binding = Payment(herself, rival, f"{fine!r} * {complies} * {_condition(game, payee, '!=', action)}")
            answer = f"answer {game.action_label(payer, held)} with {game.action_label(payee, action)}"
            yield Policy(f"refund {rival} {occasion}, and {answer}", [refund, binding])


def _condition(game: Game, player: int, comparison: str, action: int) -> str:
    """The formula that compares what a player does with one of her actions."""
    return f"({game.coordinates[player]} {comparison} {float(game.sets[player].points[action, 0])!r})"


def _evenly_spaced(count: int) -> list[int]:
    """A few of `count` actions, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, ACTIONS_TRIED).round()).astype(int).tolist()
