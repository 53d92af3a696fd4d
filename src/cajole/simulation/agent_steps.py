"""Steps for a live agent in a convex set, which knows no game to take them from: it sizes them by the costs it sees."""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from cajole.games.game import State
from cajole.learners.learner import Feedback, Turn
from cajole.simulation.bots import DitheringBot

STRIDE, STRIDE_POWER = 0.5, 2 / 3
"""A move in round k is about STRIDE / k ** STRIDE_POWER of the way from the centre of the set to a corner."""
FORGETTING = 3
"""In the mean size of a gradient estimate, round k weighs about k ** FORGETTING, so an early shock does not last."""


def sized_step(bot: DitheringBot, memory: State, feedback: Feedback, turn: Turn) -> tuple[float, Turn]:
    """The mean square of the learner's moves for a step of 1, and the turn with the step that it calls for."""
    relative = bot.radius / (bot.radius.max() or 1.0)
    # A trial move of about a radius is neither lost in rounding nor too large for it.
    trial = turn.radius**2 / (abs(feedback.payoff) or 1.0)
    moved = bot.learner.learn(deepcopy(memory["seat"]["learner"]), feedback, _with_step(turn, trial))
    # In radii, a move's coordinates are comparable whatever their units.
    move = (moved["action"] - bot.iterate(memory["seat"])) / trial * relative
    weight = (FORGETTING + 1) / (turn.round + FORGETTING)
    gradient = memory["gradient"] + weight * (move @ move - memory["gradient"])
    # Each coordinate of a box may have its own units. In another set, unequal steps would move the rest point.
    widths = bot.seat.actions.span
    by_coordinate = relative * widths * math.sqrt(len(widths)) / 2
    reach = by_coordinate if bot.seat.actions.separable else np.linalg.norm(widths) / 2
    step = STRIDE * reach / turn.round**STRIDE_POWER / math.sqrt(gradient) if gradient else 0.0
    return float(gradient), _with_step(turn, step)


def _with_step(turn: Turn, step: Any) -> Turn:
    return replace(turn, seat=replace(turn.seat, schedule=lambda round: step))
