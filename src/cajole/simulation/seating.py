"""Seats a scenario's learners, with the defaults that come from the game."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cajole.leaks.defences import Defence
from cajole.leaks.leak import is_present
from cajole.leaks.replies import Holding
from cajole.learners.learner import Seat
from cajole.learners.schedules import Schedule
from cajole.simulation.bots import Bot, DitheringBot, MenuBot
from cajole.simulation.scenario import Scenario


def seated_bots(scenario: Scenario, defaults: Mapping[str, Any], rounds: int, precision: str = "float64") -> list[Bot]:
    """A bot for each player. `defaults` is shaped as `blank_defaults(scenario)`, and may hold symbols."""
    reaches = scenario.reaches_at(scenario.gains)
    return [
        _menu_bot(scenario, player, defaults, rounds)
        if actions.finite
        else _dithering_bot(scenario, player, defaults, rounds, reaches[player], precision)
        for player, actions in enumerate(scenario.played.sets)
    ]


def _menu_bot(scenario: Scenario, player: int, defaults: Mapping[str, Any], rounds: int) -> Bot:
    name, seat, every = scenario.game.names[player], scenario.bare_seat(player), scenario.block_lengths[player]
    marks_trials = any(leak.victim == name and is_present(leak.trials_only) for leak in scenario.leaks)
    if player in scenario.held_moves:
        # Her learner would never be heeded, so a round is spared its work.
        return MenuBot(Holding(scenario.held_moves[player]), Defence(), [seat], marks_trials, every=every)
    seats = _seats(scenario, seat, defaults, rounds)
    return MenuBot(scenario.learners[player], scenario.defences[player], seats, marks_trials, every=every)


def _dithering_bot(
    scenario: Scenario, player: int, defaults: Mapping[str, Any], rounds: int, reach: Any, precision: str
) -> Bot:
    learner, radius, seat = scenario.learners[player], scenario.radii[player], scenario.bare_seat(player)
    seat = replace(
        seat,
        start=seat.actions.shrunk(reach, float(np.finfo(precision).eps))(scenario.starts[player]),
        radius=radius + 1.0 * ~seat.actions.free,
        schedule=learner.step_size
        or Schedule.unchecked(defaults["step"][scenario.game.slices[player]], defaults["offset"]),
    )
    seats, every = _seats(scenario, seat, defaults, rounds), scenario.block_lengths[player]
    return DitheringBot(learner, scenario.defences[player], seats, radius, precision, every=every)


def _seats(scenario: Scenario, seat: Seat, defaults: Mapping[str, Any], rounds: int) -> list[Seat]:
    """`seat` for each private value that she may have, with her turns and the scale of her payoffs there."""
    scales, calibrated = defaults["scales"][seat.player], defaults["calibrated"][seat.player]
    turns = math.ceil(rounds / scenario.block_lengths[seat.player])
    chances = scenario.game.contexts[seat.player] if scenario.learners[seat.player].by_value else [1.0]
    return [
        replace(seat, rounds=turns * chance, scale={name: scales[name][context] for name in scales} | calibrated)
        for context, chance in enumerate(chances)
    ]
