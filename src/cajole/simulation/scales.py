"""The scale of each player's payoffs, from which learners on a menu take settings that do not depend on units.

For each private value that a player may have, her payoffs are taken over all profiles of her rivals or, where those are
too many, over a sample that is rich in extreme ones. A sample may understate the spread and the range. That makes a
step larger, and leaves the regret vanishing.
"""

import contextlib
import math
from functools import cache
from typing import Any

import numpy as np

from cajole.engine.random import GivenRandom, SymbolicRandom
from cajole.engine.symbolic import stack
from cajole.games.finite import MOST_PLAYERS
from cajole.games.game import Game
from cajole.games.paid import Paid
from cajole.games.tabulate import at_each
from cajole.simulation.hedge.description import UnsuitedError
from cajole.simulation.hedge.games import describe
from cajole.simulation.scenario import Scenario

MOST_PROFILES_TABULATED = 1_000_000
SAMPLED_PAYOFFS = 500_000
"""For each player: about 50 ms of work."""
FEWEST_SAMPLED, MOST_SAMPLED = 32, 4096
"""The bounds on the sample for each private value. Python code that cannot be traced gets the fewest."""
DRAWS_PER_VALUE, MOST_DRAWS = 8, 1 << 14
"""Draws of private values are so many that the rarest is expected this often, within a limit."""

Figures = dict[str, np.ndarray]


def payoff_scales(scenario: Scenario) -> list[Figures]:
    """For each player, the figures that her learner's `scales` names, with a first axis over her private values."""
    game = scenario.played
    net_payoffs, searched = cache(game.net_payoffs), cache(lambda: _searched_spreads(game))
    scales = []
    for player, learner in enumerate(scenario.learners):
        figures = {}
        if learner.feedback != "bandit" and "spread" in learner.scales and searched():
            figures["spread"] = searched()[player]
        if set(learner.scales) - figures.keys():
            figures = (_from_table(net_payoffs(), player) if _has_table(game) else _sampled(game, player)) | figures
        scales.append({name: figures[name] for name in learner.scales})
    return scales


def _searched_spreads(game: Paid) -> list[np.ndarray]:
    """In a sale of one item, the spreads that the tuned path finds, so that Hedge has one step on either path."""
    if game.auction and (described := describe(game)):
        from cajole.simulation.hedge.layout import lay_out
        from cajole.simulation.hedge.spread import find_spreads

        with contextlib.suppress(UnsuitedError):
            layout, reads = lay_out(described)
            return np.split(find_spreads(described, layout, reads), layout.players["first_learner"][1:])
    return []


def _has_table(game: Paid) -> bool:
    small = game.finite and game.deterministic and math.prod(game.shape) <= MOST_PROFILES_TABULATED
    return game.game.is_table or (small and len(game.shape) <= MOST_PLAYERS)


def _from_table(payoffs: np.ndarray, player: int) -> Figures:
    rows = np.moveaxis(payoffs[player], player, -1).reshape(1, -1, payoffs.shape[1 + player])
    return _figures(rows, np.ones(rows.shape, bool), rows)


def _figures(rows: np.ndarray, is_open: np.ndarray, typical: np.ndarray) -> Figures:
    """From payoffs by private value, round and action. `typical` has those against rivals who play at random."""
    # A payoff that is undefined is for the simulation to explain, should it ever be played.
    counted = is_open & np.isfinite(rows)
    best, worst = rows.max(axis=2, initial=-np.inf, where=counted), rows.min(axis=2, initial=np.inf, where=counted)
    figures = {"lowest": worst.min(axis=1), "highest": best.max(axis=1), "spread": (best - worst).max(axis=1)}
    figures["means"] = typical.mean(axis=1)
    return {name: np.where(np.isfinite(figure), figure, 0.0) for name, figure in figures.items()}


def _sampled(game: Game, player: int) -> Figures:
    generator, values, size = np.random.default_rng(0), len(game.contexts[player]), game.shape[player]
    rounds = (
        FEWEST_SAMPLED
        if game.obstacle
        else int(np.clip(SAMPLED_PAYOFFS // (values * size), FEWEST_SAMPLED, MOST_SAMPLED))
    )
    uniforms = _uniforms_by_value(game, player, rounds, generator)
    profiles = np.broadcast_to(_profiles(game, rounds, generator), (values, rounds, game.dimension))

    def payoffs_and_open(point: Any) -> Any:
        drawn = game.draw(GivenRandom(point[game.dimension :]))
        payoffs = -game.signs[player] * game.counterfactuals(game.init(), drawn, point[: game.dimension], player)
        is_open = game.view(game.init(), drawn, player).open
        return stack([payoffs, np.ones(size) if is_open is None else 1.0 * is_open])

    points = np.concatenate([profiles, uniforms], axis=2).reshape(values * rounds, -1)
    rows, is_open = np.moveaxis(at_each(payoffs_and_open, points).reshape(values, rounds, 2, size), 2, 0)
    return _figures(rows, is_open > 0, rows[:, rounds // 2 :])


def _profiles(game: Game, rounds: int, generator: np.random.Generator) -> np.ndarray:
    """In a quarter all play alike, from lowest to highest. A quarter is rich in extremes, and the last half is even."""
    players, quarter = len(game.names), rounds // 4
    alike = np.tile(np.linspace(0, 1, quarter)[:, None], players)
    extreme = generator.uniform(-0.5, 1.5, (quarter, players)).clip(0, 1)
    count = rounds - 2 * quarter
    even = generator.permuted(np.tile((np.arange(count)[:, None] + 0.5) / count, players), axis=0)
    columns = []
    for actions, shares in zip(game.sets, np.vstack([alike, extreme, even]).T, strict=True):
        if actions.finite:
            columns.append(actions.points[np.minimum(shares * actions.size, actions.size - 1).astype(int)])
        else:
            columns.append(np.tile(actions.centre, (rounds, 1)))
    return np.hstack(columns)


def _uniforms_by_value(game: Game, player: int, rounds: int, generator: np.random.Generator) -> np.ndarray:
    """Random numbers with which the game draws each of her private values, shape (values, rounds, numbers)."""
    counter, chances = SymbolicRandom(), game.contexts[player]
    game.draw(counter)
    draws = int(np.clip(DRAWS_PER_VALUE / max(min(chances), 1 / MOST_DRAWS), rounds, MOST_DRAWS))
    uniforms = generator.random((draws, sum(drawn.size for drawn in counter.drawn)))
    if len(chances) == 1:
        return uniforms[None, :rounds]
    drawn = at_each(lambda numbers: game.view(game.init(), game.draw(GivenRandom(numbers)), player).context, uniforms)
    # A value too rare to have been drawn borrows the draws of the nearest one that was.
    seen = np.unique(drawn)
    nearest = seen[np.abs(np.arange(len(chances))[:, None] - seen).argmin(axis=1)]
    return np.array([uniforms[np.resize(np.flatnonzero(drawn == value), rounds)] for value in nearest])
