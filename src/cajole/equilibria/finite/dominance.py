"""Dominated actions. Comparisons between pure actions are exact."""

import numpy as np

from cajole.equilibria.finite.correlated import solved_in_integers
from cajole.equilibria.finite.deviations import by_action
from cajole.equilibria.finite.linear import FEASIBILITY, maximize
from cajole.equilibria.finite.polytopes import Basis
from cajole.games.exact import scaled_to_integers
from cajole.games.finite import FiniteGame, HasTable, as_table

# Dominance by a mixture is found in floats, so it must clear the solver's tolerance, as a share of the payoffs' range.
MARGIN = 10 * FEASIBILITY


def dominated_actions(game: HasTable, player: str, *, weakly: bool = False, mixed: bool = False) -> list[int]:
    """The actions of one player that another of her actions always beats.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        player: Her name.
        weakly: Count also an action that the other sometimes beats and never trails.
        mixed: Let the other be a mixture of actions.

    Returns:
        The positions of those actions, from 0.
    """
    game = as_table(game)
    every_action = [np.arange(count) for count in game.shape]
    return np.flatnonzero(_is_dominated(game, game.index(player), every_action, weakly=weakly, mixed=mixed)).tolist()


def undominated_actions(game: HasTable, *, mixed: bool = False) -> list[list[int]]:
    """The actions that survive the repeated removal of strictly dominated ones.

    No Nash or correlated equilibrium uses any other, but a coarse correlated equilibrium may.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
        mixed: Remove also what a mixture of actions dominates.

    Returns:
        For each player, the positions of her surviving actions, from 0.
    """
    game = as_table(game)
    surviving = [np.arange(count) for count in game.shape]
    removed_any = True
    while removed_any:
        removed_any = False
        for player in range(len(surviving)):
            dominated = _is_dominated(game, player, surviving, weakly=False, mixed=mixed)
            if dominated.any():
                surviving[player] = surviving[player][~dominated]
                removed_any = True
    return [actions.tolist() for actions in surviving]


def dominant_order(game: HasTable) -> dict[str, int] | None:
    """An order of the players in which each has a strictly dominant action, given the earlier ones' actions.

    That profile is then the only coarse correlated equilibrium. (Proposition 1 of Kolumbus, Halpern and Tardos asks
    only that the game be solvable by dominance, which is not enough.)

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.

    Returns:
        The position of each player's action, by her name and in that order. None if there is no such order.
    """
    game = as_table(game)
    payoffs = game.comparable
    order: dict[str, int] = {}
    while len(order) < len(game.players):
        for player, name in enumerate(game.players):
            action = None if name in order else _dominant_action(by_action(payoffs[player], player))
            if action is not None:
                order[name] = action
                payoffs = payoffs.take([action], axis=player + 1)
                break
        else:
            return None
    return order


def _dominant_action(table: np.ndarray) -> int | None:
    """The row that beats every other in every column, if one does."""
    best = int(table[:, 0].argmax())
    return best if (np.delete(table, best, axis=0) < table[best]).all() else None


def _is_dominated(game: FiniteGame, player: int, actions: list[np.ndarray], *, weakly: bool, mixed: bool) -> np.ndarray:
    """For each of her `actions`, whether it is dominated once all players are confined to theirs."""

    def her_table(payoffs: np.ndarray) -> np.ndarray:
        return by_action(payoffs[player][np.ix_(*actions)], player)

    table = her_table(game.comparable)
    # An action that is a best reply to something is not strictly dominated, which settles most at once.
    is_best_reply = (table == table.max(axis=0)).any(axis=1)
    candidates = np.arange(len(table)) if weakly else np.flatnonzero(~is_best_reply)
    dominated = np.full(len(table), False)
    for action in candidates:
        dominated[action] = _some_action_beats(table - table[action], weakly)
    undecided = candidates[~dominated[candidates]]
    if not (mixed and undecided.size):
        return dominated
    if solved_in_integers(game, rows=table.shape[1], columns=len(table)):
        table, beats = scaled_to_integers(her_table(game.integer_payoffs[0])), _some_exact_mixture_beats
    else:
        table, beats = her_table(game.payoffs), _some_mixture_beats
    for action in undecided:
        dominated[action] = beats(table - table[action], weakly)
    return dominated


def _some_action_beats(advantages: np.ndarray, weakly: bool) -> bool:
    """`advantages` holds what each action (row) earns over the one in question, against each profile of the others."""
    if weakly:
        return bool(((advantages >= 0).all(axis=1) & (advantages > 0).any(axis=1)).any())
    return bool((advantages > 0).all(axis=1).any())


def _some_mixture_beats(advantages: np.ndarray, weakly: bool) -> bool:
    """Maximise the total advantage of a mixture that never trails or, for strict dominance, its least advantage."""
    actions, situations = advantages.shape
    advantages = advantages / (np.abs(advantages).max() or 1)
    # The variables are the mixture, then its least advantage. The last row is the mixture's total.
    matrix = np.block([[advantages.T, -np.ones((situations, 1))], [np.ones(actions), 0]])
    costs = np.append(advantages.sum(axis=1), 0) if weakly else np.append(np.zeros(actions), 1)
    lower, upper = np.append(np.zeros(situations), 1), np.append(np.full(situations, np.inf), 1)
    return maximize(costs, matrix, lower, upper).value > MARGIN


def _some_exact_mixture_beats(advantages: np.ndarray, weakly: bool) -> bool:
    """The same program in integers. The mixture's total is at most 1, so that the origin is feasible."""
    actions, situations = advantages.shape
    matrix = np.block([[-advantages.T, np.ones((situations, 1), object)], [np.ones(actions, object), 0]])
    costs = [*advantages.sum(axis=1), 0] if weakly else [0] * actions + [1]
    _, duals = Basis.origin(matrix, np.array([0] * situations + [1])).maximize(np.array(costs, object))
    # Only the last row has a bound other than 0, so its dual value is the optimum.
    return duals[-1] > 0
