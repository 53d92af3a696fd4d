"""A stand-in for a game with a state, for what needs derivatives."""

from typing import Any

from cajole.engine.symbolic import stack
from cajole.games.continuous import ContinuousGame, OfProfile
from cajole.games.game import Game
from cajole.games.player import Player
from cajole.games.sets import Box


def opening_round(game: Game) -> ContinuousGame:
    """The first round of `game` under one draw of its values, with each menu widened to the box around it."""
    sets = [Box(actions.lower, actions.upper) if actions.finite else actions for actions in game.sets]
    players = [
        Player(name, actions, coordinates=game.coordinates[own])
        for name, actions, own in zip(game.names, sets, game.slices, strict=True)
    ]

    def payoffs(profile: Any) -> Any:
        _, objectives, _ = game.step(game.init(), game.sample_values(), profile)
        return -game.signs * stack(objectives)

    return ContinuousGame(players, payoffs=OfProfile(payoffs))
