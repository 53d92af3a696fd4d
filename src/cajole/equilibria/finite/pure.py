"""Best replies and pure Nash equilibria."""

import numpy as np

from cajole.games.finite import FiniteGame, HasTable, as_table


def regrets(payoffs: np.ndarray) -> np.ndarray:
    """For each player and profile, what her best reply would add to her payoff."""
    return np.array([table.max(axis=player, keepdims=True) - table for player, table in enumerate(payoffs)])


def is_nash(game: FiniteGame) -> np.ndarray:
    """For each profile, whether nobody gains by changing her action alone. The test is exact."""
    return np.all(regrets(game.comparable) == 0, axis=0)


def pure_nash(game: HasTable) -> list[tuple[int, ...]]:
    """Every pure Nash equilibrium, by exact comparison.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.

    Returns:
        The equilibria in lexicographic order. Each holds the position, from 0, of each player's action.
    """
    return [tuple(profile) for profile in np.argwhere(is_nash(as_table(game))).tolist()]
