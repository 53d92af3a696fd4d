"""Best replies and pure Nash equilibria."""

import numpy as np

from cajole.games.finite import FiniteGame


def regrets(payoffs: np.ndarray) -> np.ndarray:
    """For each player and profile, what her best reply would add to her payoff."""
    return np.array([table.max(axis=player, keepdims=True) - table for player, table in enumerate(payoffs)])


def is_nash(game: FiniteGame) -> np.ndarray:
    """For each profile, whether nobody gains by changing her action alone. The test is exact."""
    return np.all(regrets(game.comparable) == 0, axis=0)


def pure_nash(game: FiniteGame) -> list[tuple[int, ...]]:
    """The pure Nash equilibria, as 0-based indices in lexicographic order."""
    return [tuple(profile) for profile in np.argwhere(is_nash(game)).tolist()]
