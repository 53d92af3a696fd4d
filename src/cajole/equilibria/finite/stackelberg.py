"""What a leader gets by committing first in a two-player game. The follower breaks ties in the leader's favour."""

from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.correlated import Correlated
from cajole.equilibria.finite.deviations import by_action
from cajole.games.finite import FiniteGame, HasTable, as_table, check_two_players


@dataclass(frozen=True, eq=False)
class Commitment:
    """A Stackelberg equilibrium.

    Attributes:
        leader: The name of the player who commits.
        strategy: The probability of each of her actions.
        reply: The position, from 0, of the follower's action.
        value: The leader's payoff.
        follower_value: The follower's payoff.
    """

    leader: str
    strategy: np.ndarray
    reply: int
    value: float
    follower_value: float


def pure_stackelberg(game: HasTable, leader: str | None = None) -> Commitment:
    """The best commitment to one action.

    Args:
        game: A game of two players, or a scenario of one, that has a payoff table.
        leader: The name of the player who commits. By default, the first.

    Returns:
        Her action as a strategy, the follower's reply, and their payoffs.
    """
    game = as_table(game)
    index = _leader_index(game, leader)
    own, other = _tables(game.comparable, index)
    actions, replies = np.nonzero(other == other.max(axis=1, keepdims=True))
    best = own[actions, replies].argmax()
    strategy = np.zeros(len(own))
    strategy[actions[best]] = 1
    return _commitment(game, index, strategy, int(replies[best]))


def mixed_stackelberg(game: HasTable, leader: str | None = None) -> Commitment:
    """The best commitment to a mixture of actions.

    Args:
        game: A game of two players, or a scenario of one, that has a payoff table.
        leader: The name of the player who commits. By default, the first.

    Returns:
        Her strategy, the follower's reply, and their payoffs.
    """
    game = as_table(game)
    index = _leader_index(game, leader)
    own, other = _tables(game.payoffs, index)
    # It is the leader's best correlated equilibrium once her own incentives are dropped, so one program finds it.
    play = Correlated(FiniteGame([np.zeros_like(own), other])).maximize(own).distribution
    reply = int(play.sum(axis=0).argmax())
    return _commitment(game, index, play[:, reply] / play[:, reply].sum(), reply)


def _leader_index(game: FiniteGame, leader: str | None) -> int:
    check_two_players(game, "a Stackelberg equilibrium")
    return 0 if leader is None else game.index(leader)


def _tables(payoffs: np.ndarray, leader: int) -> tuple[np.ndarray, np.ndarray]:
    """The leader's and the follower's payoffs, with a row for each of the leader's actions."""
    return by_action(payoffs[leader], leader), by_action(payoffs[1 - leader], leader)


def _commitment(game: FiniteGame, leader: int, strategy: np.ndarray, reply: int) -> Commitment:
    own, other = (float(strategy @ table[:, reply]) for table in _tables(game.payoffs, leader))
    return Commitment(game.players[leader], strategy, reply, own, other)
