"""The scale of each player's payoffs, from which learners on a menu take settings that do not depend on units."""

import math
from typing import Any

import numpy as np

from cajole.engine.random import Stream, stream_starts
from cajole.games.game import Game
from cajole.simulation.scenario import Scenario

MOST_PROFILES_TABULATED = 1_000_000
SAMPLED_ROUNDS = 256


def payoff_scales(scenario: Scenario) -> list[dict[str, np.ndarray]]:
    """For each player, the figures that her learner's `scales` names, with a first axis over her private values."""
    game = scenario.played
    tabulated = game.finite and math.prod(game.shape) <= MOST_PROFILES_TABULATED and game.deterministic
    table = game.table().payoffs if tabulated else None
    scales = []
    for player, learner in enumerate(scenario.learners):
        figures: dict[str, Any] = {}
        if learner.scales:
            size = game.shape[player]
            rows = _sampled(game, player) if table is None else np.moveaxis(table[player], player, -1).reshape(-1, size)
            figures = {"lowest": rows.min(), "highest": rows.max(), "means": rows.mean(axis=0)}
            figures["spread"] = np.ptp(rows, axis=1).max()
        count = len(game.contexts[player])
        scales.append({name: np.array([figures[name]] * count) for name in learner.scales})
    return scales


def _sampled(game: Game, player: int) -> np.ndarray:
    """Her payoff for each action, in rounds in which the others play at random."""
    random, rows = Stream(stream_starts(0, range(1))[:, 0]), []
    for _ in range(SAMPLED_ROUNDS):
        actions = [
            each.at(np.floor(random.uniform() * each.size)) if each.finite else each.centre for each in game.sets
        ]
        rows.append(game.counterfactuals(game.init(), game.draw(random), np.concatenate(actions), player))
    return -game.signs[player] * np.array(rows)
