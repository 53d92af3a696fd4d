"""One round of a game of menus, in plain NumPy, for a user's own loop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cajole.checks import as_count, as_list, as_number
from cajole.engine.random import STREAM_WORDS, Stream
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.game import Game, State, as_game
from cajole.simulation.scenario import Scenario, as_scenario


class RoundPayoffs(NamedTuple):
    """What a round paid.

    Attributes:
        payoffs: Each player's payoff, net of payments.
        counterfactuals: For each player, what each action open to her would have paid against the others' actions.
    """

    payoffs: np.ndarray
    counterfactuals: tuple[np.ndarray, ...]


def draw_values(game: Game | Scenario, generator: np.random.Generator) -> tuple[float, ...] | None:
    """Draw this round's private values.

    Args:
        game: An auction or any other game, or a scenario of one.
        generator: The source of randomness.

    Returns:
        A value or a cost for each bidder; None for a game without such values.
    """
    game = as_game(game)
    if not isinstance(generator, np.random.Generator):
        raise InputError(f"expected a generator, as numpy.random.default_rng() makes, got {generator!r:.60}.")
    values = game.draw(Stream(generator.bit_generator.random_raw(STREAM_WORDS)))
    seen = [game.view(game.init(), values, player).value for player in range(len(game.names))]
    return None if None in seen else tuple(map(float, seen))


def play_round(
    scenario: Scenario | Game,
    profile: Sequence[int],
    values: Sequence[float] | None = None,
    *,
    state: State | None = None,
    luck: float | None = None,
) -> RoundPayoffs:
    """Play one round.

    Args:
        scenario: A table, an auction or a market on a grid, with its payments.
        profile: For each player, the index of her action. In an auction it indexes her row of `game.bids`.
        values: This round's value or cost for each bidder, where those are random.
        state: The game's state, such as its budgets, which is updated in place. Begin with `scenario.game.init()`.
            By default the round is the first.
        luck: A number in [0, 1) that settles a random tie, or goes to an auction's own rule. By default a tie counts as
            its expectation.

    Returns:
        Each player's payoff, and what her other actions would have paid.

    Raises:
        InputError: If an action is not open to its player, or a value is none of hers.
    """
    game, profile = as_scenario(scenario).played, as_list(profile, "the profile")
    if not game.finite:
        raise InputError("play_round needs players who pick from lists of actions. Give the scenario a grid.")
    if len(profile) != len(game.names):
        raise InputError(f"a profile has one action for each of the {len(game.names)} players, got {len(profile)}.")
    before = game.init() if state is None else state
    drawn = _as_drawn(game.auction, values, luck) if game.auction else game.sample_values()
    views = [game.view(before, drawn, player) for player in range(len(game.names))]
    counts = [
        size if view.open_count is None else int(view.open_count) for size, view in zip(game.shape, views, strict=True)
    ]
    moves = [
        as_count(move, f"the action of {name}", 0, count - 1)
        for move, name, count in zip(profile, game.names, counts, strict=True)
    ]
    for move, name, view in zip(moves, game.names, views, strict=True):
        if view.open is not None and not view.open[move]:
            raise InputError(f"the action {move} is not open to {name} in this round. Choose another.")
    played = np.concatenate([menu.at(move) for menu, move in zip(game.sets, moves, strict=True)])
    game.check_round(before, drawn, played)
    game.game.check_defined(played)
    rows = [
        -sign * game.counterfactuals(before, drawn, played, player)[:count] + 0.0
        for player, (sign, count) in enumerate(zip(game.signs, counts, strict=True))
    ]
    payoffs = np.array([row[move] for row, move in zip(rows, moves, strict=True)])
    if luck is not None or state is not None:
        after, objectives, _ = game.step(before, drawn, played)
        payoffs = -game.signs * objectives + 0.0
        before.update(after)
    return RoundPayoffs(payoffs, tuple(rows))


def _as_drawn(auction: Auction, given: Sequence[float] | None, luck: float | None) -> State:
    """What `draw` would return, had it drawn the `given` values."""
    if given is None and not auction.has_random_values:
        given = [each.values[0] for each in auction.distributions]
    if given is None or len(as_list(given, "the values")) != len(auction.names):
        raise InputError(f"give this round's value for each of the {len(auction.names)} bidders, as draw_values does.")
    for value, name, each in zip(given, auction.names, auction.distributions, strict=True):
        if value not in each.values:
            raise InputError(f"{name} never has the value {value}. Give one of her values.")
    if luck is None and not auction.mechanism.has_expectation:
        raise InputError("this auction's rule reads `luck`. Give a random number from 0 to 1.")
    if luck is not None and not 0 <= as_number(luck, "luck") < 1:
        raise InputError(f"luck must be at least 0 and below 1, got {luck:g}.")
    contexts = [each.values.index(value) for value, each in zip(given, auction.distributions, strict=True)]
    return auction.values_at(contexts, luck)
