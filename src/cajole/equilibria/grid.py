"""The pure equilibria of a market on a grid. They can lie well away from those of the market itself."""

import math
from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.pure import is_nash
from cajole.errors import InputError
from cajole.games.finite import MOST_PLAYERS
from cajole.games.game import Game

MOST_PAYOFFS = 2_000_000
"""A table of so many takes about a second."""


@dataclass(frozen=True, eq=False)
class GridEquilibria:
    """Every profile of a grid from which nobody gains by moving alone, in lexicographic order.

    Attributes:
        moves: The index of each player's action, shape (equilibria, players).
        actions: The same by coordinate, shape (equilibria, coordinates).
        objectives: Each player's cost or payoff, with the sign that it was written in, shape (equilibria, players).
    """

    moves: np.ndarray
    actions: np.ndarray
    objectives: np.ndarray


def equilibria_on_grid(game: Game) -> GridEquilibria | None:
    """None unless every player has a grid, and the table of payoffs is defined and cheap to have."""
    players = len(game.names)
    cheap = game.finite and players <= MOST_PLAYERS and players * math.prod(game.shape) <= MOST_PAYOFFS
    if not cheap or (game.obstacle and not game.tabulated):
        return None
    try:
        table = game.table()
    except InputError:
        return None
    moves = np.argwhere(is_nash(table))
    actions = np.hstack([menu.points[own] for menu, own in zip(game.sets, moves.T, strict=True)])
    return GridEquilibria(moves, actions, -game.signs * table.payoffs[:, *moves.T].T)
