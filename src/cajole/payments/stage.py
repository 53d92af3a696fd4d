"""One round of a game with payments, in plain NumPy, for loops and environments outside the simulator."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cajole.checks import as_count
from cajole.errors import InputError, at
from cajole.games.auction import Auction
from cajole.games.payment import Game
from cajole.payments.scenario import PaymentScenario


class Round(NamedTuple):
    """Each player's net payoff, and what each action open to her would have paid against the others' actions."""

    payoffs: np.ndarray
    counterfactuals: tuple[np.ndarray, ...]


def draw_values(game: Game, generator: np.random.Generator) -> tuple[float, ...] | None:
    """This round's value for each bidder; None for a finite game."""
    if not isinstance(game, Auction):
        return None
    return tuple(float(generator.choice(each.values, p=each.probabilities)) for each in game.distributions)


def play_round(scenario: PaymentScenario, profile: Sequence[int], values: Sequence[float] | None = None) -> Round:
    """The round in which `profile` is played: an action index, or a bid in ticks, for each player.

    An auction with random values needs this round's `values`. A random tie counts as its expectation.
    """
    game = scenario.game
    held = _values(game, values)
    counts = [game.bid_count(value) for value in held] if isinstance(game, Auction) else game.shape
    if len(profile) != len(counts):
        raise InputError(f"a profile has one action for each of the {len(counts)} players, got {len(profile)}.")
    triples = zip(profile, game.players, counts, strict=True)
    played = [as_count(action, f"the action of {name}", 0, count - 1) for action, name, count in triples]
    rows = []
    for player, count in enumerate(counts):
        profiles: list[int | np.ndarray] = [*played[:player], np.arange(count), *played[player + 1 :]]
        if isinstance(game, Auction):
            chances, price = game.sale(profiles)
            row = chances[player] * (held[player] - price) + 0.0
        else:
            row = game.payoffs[player][tuple(profiles)]
        for number, transfer in enumerate(scenario.transfers, 1):
            if player in (transfer.payer, transfer.payee):
                with at(f"payment {number}"):
                    row = row + transfer.checked_amounts(profiles) * (1 if player == transfer.payee else -1)
        rows.append(row)
    return Round(np.array([row[action] for row, action in zip(rows, played, strict=True)]), tuple(rows))


def _values(game: Game, given: Sequence[float] | None) -> Sequence[float]:
    if not isinstance(game, Auction):
        return ()
    if given is None and not game.has_random_values:
        return [each.values[0] for each in game.distributions]
    if given is None or len(given) != len(game.shape):
        raise InputError(f"give this round's value for each of the {len(game.shape)} bidders, as draw_values does.")
    for value, name, each in zip(given, game.players, game.distributions, strict=True):
        if value not in each.values:
            raise InputError(f"{name} never has the value {value}. Give one of her values.")
    return given
