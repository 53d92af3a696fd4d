"""Dominated actions. Comparisons between pure actions are exact."""

import numpy as np

from cajole.equilibria.finite.deviations import by_action
from cajole.equilibria.finite.linear import maximize
from cajole.games.finite import FiniteGame

# Dominance by a mixture is found in floating point, so it needs this margin, as a share of the payoffs' range.
MARGIN = 1e-8


def dominated_actions(game: FiniteGame, player: int | str, *, weakly: bool = False, mixed: bool = False) -> list[int]:
    """The actions of `player` that another always beats or, `weakly`, sometimes beats and never trails.

    With `mixed`, the other may be a mixture of actions.
    """
    player = game.index(player)
    table = by_action((game.payoffs if mixed else game.comparable)[player], player)
    return np.flatnonzero(_dominated(table, weakly, mixed)).tolist()


def undominated_actions(game: FiniteGame, *, mixed: bool = False) -> list[list[int]]:
    """Each player's actions that survive the repeated removal of strictly dominated ones.

    No Nash or correlated equilibrium uses any other, but a coarse correlated equilibrium may.
    """
    payoffs = game.payoffs if mixed else game.comparable
    alive = [np.arange(count) for count in game.shape]
    removing = True
    while removing:
        removing = False
        for player, table in enumerate(payoffs):
            beaten = _dominated(by_action(table[np.ix_(*alive)], player), False, mixed)
            alive[player] = alive[player][~beaten]
            removing |= bool(beaten.any())
    return [actions.tolist() for actions in alive]


def dominant_order(game: FiniteGame) -> list[tuple[int, int]] | None:
    """Pairs (player, action) in which each action is strictly dominant given the earlier ones, if all have one.

    That profile is then the only coarse correlated equilibrium. (Proposition 1 of Kolumbus, Halpern and Tardos asks
    only that the game be solvable by dominance, which is not enough.)
    """
    payoffs, fixed = game.comparable, dict[int, int]()
    while len(fixed) < len(game.shape):
        for player in (player for player in range(len(game.shape)) if player not in fixed):
            table = by_action(payoffs[player], player)
            best = int(table[:, 0].argmax())
            if (np.delete(table, best, axis=0) < table[best]).all():
                fixed[player] = best
                payoffs = payoffs.take([best], axis=player + 1)
                break
        else:
            return None
    return list(fixed.items())


def _dominated(table: np.ndarray, weakly: bool, mixed: bool) -> np.ndarray:
    # An action that is a best reply to something is not strictly dominated, which settles most at once.
    suspects = np.full(len(table), True) if weakly else ~(table == table.max(axis=0)).any(axis=1)
    beats = _mixture_beats if mixed else _action_beats
    for action in np.flatnonzero(suspects):
        suspects[action] = beats(table - table[action], weakly)
    return suspects


def _action_beats(advantages: np.ndarray, weakly: bool) -> bool:
    better = advantages > 0
    return bool(((advantages >= 0).all(axis=1) & better.any(axis=1) if weakly else better.all(axis=1)).any())


def _mixture_beats(advantages: np.ndarray, weakly: bool) -> bool:
    """Maximise the total advantage of a mixture that never trails or, for strict dominance, its least advantage."""
    actions, situations = advantages.shape
    advantages = advantages / (np.abs(advantages).max() or 1)
    matrix = np.block([[advantages.T, -np.ones((situations, 1))], [np.ones(actions), 0]])
    costs = [*advantages.sum(axis=1), 0] if weakly else [0] * actions + [1]
    return maximize(costs, matrix, [0] * situations + [1], [np.inf] * situations + [1]).value > MARGIN
