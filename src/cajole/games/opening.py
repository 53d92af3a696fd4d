"""A stand-in for a game with a state, for what needs derivatives."""

from typing import Any

from cajole.engine.symbolic import stack
from cajole.games.continuous import ContinuousGame, Player
from cajole.games.game import Game
from cajole.games.sets import Box


def opening_round(game: Game) -> ContinuousGame:
    """The first round of `game` under one draw of its values, with each menu widened to the box around it."""
    players = [
        Player(
            name, Box(actions.lower, actions.upper) if actions.finite else actions, coordinates=game.coordinates[own]
        )
        for name, actions, own in zip(game.names, game.sets, game.slices, strict=True)
    ]

    def payoffs(x: Any) -> Any:
        return -game.signs * stack(game.step(game.init(), game.sample_values(), x)[1])

    return ContinuousGame(players, payoffs=payoffs)
