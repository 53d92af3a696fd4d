"""One round of a game of menus, in plain NumPy, for a user's own loop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cajole.checks import as_count
from cajole.engine.random import STREAM_WORDS, Stream
from cajole.errors import InputError
from cajole.games.game import Game, State
from cajole.simulation.scenario import Scenario


class RoundPayoffs(NamedTuple):
    """What a round paid.

    Attributes:
        payoffs: Each player's payoff, net of payments.
        counterfactuals: For each player, what each action open to her would have paid against the others' actions.
    """

    payoffs: np.ndarray
    counterfactuals: tuple[np.ndarray, ...]


def draw_values(game: Game, generator: np.random.Generator) -> tuple[float, ...] | None:
    """Draw this round's private values.

    Args:
        game: An auction, or any other game.
        generator: The source of randomness.

    Returns:
        A value for each bidder; None for a game without such values.
    """
    values = game.draw(Stream(generator.bit_generator.random_raw(STREAM_WORDS)))
    seen = [game.view(game.init(), values, player).value for player in range(len(game.names))]
    return None if None in seen else tuple(map(float, seen))


def play_round(scenario: Scenario, profile: Sequence[int], values: Sequence[float] | None = None) -> RoundPayoffs:
    """Play one round. A random tie counts as its expectation.

    Args:
        scenario: A table, an auction or a market on a grid, with its payments.
        profile: For each player, the index of her action. In an auction that is her bid in ticks.
        values: This round's value for each bidder, where values are random.

    Returns:
        Each player's payoff, and what her other actions would have paid.
    """
    game = scenario.played
    if not game.finite:
        raise InputError("play_round needs players who pick from lists of actions. Give the scenario a grid.")
    if len(profile) != len(game.names):
        raise InputError(f"a profile has one action for each of the {len(game.names)} players, got {len(profile)}.")
    state, drawn = game.init(), game.auction.values_for(values) if game.auction else game.sample_values()
    views = [game.view(state, drawn, player) for player in range(len(game.names))]
    counts = [size if view.open is None else int(view.open.sum()) for size, view in zip(game.shape, views, strict=True)]
    moves = [
        as_count(move, f"the action of {name}", 0, count - 1)
        for move, name, count in zip(profile, game.names, counts, strict=True)
    ]
    rows = counterfactual_payoffs(game, state, drawn, moves)
    rows = [row[:count] for row, count in zip(rows, counts, strict=True)]
    return RoundPayoffs(np.array([row[move] for row, move in zip(rows, moves, strict=True)]), tuple(rows))


def counterfactual_payoffs(game: Game, state: State, values: State, moves: Sequence[int]) -> list[np.ndarray]:
    """For each player, what each of her actions would have paid against the others' `moves`."""
    profile = np.concatenate([menu.at(move) for menu, move in zip(game.sets, moves, strict=True)])
    game.check_defined(profile)
    return [
        -sign * game.counterfactuals(state, values, profile, player) + 0.0 for player, sign in enumerate(game.signs)
    ]
