"""What a leader gets by committing first in a two-player game. The follower breaks ties in the leader's favour."""

from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.correlated import Correlated
from cajole.equilibria.finite.deviations import by_action
from cajole.errors import InputError
from cajole.games.finite import FiniteGame


@dataclass(frozen=True, eq=False)
class Commitment:
    """The leader's strategy and the follower's reply, with their payoffs `value` and `follower_value`."""

    leader: int
    strategy: np.ndarray
    reply: int
    value: float
    follower_value: float


def pure_stackelberg(game: FiniteGame, leader: int | str = 0) -> Commitment:
    """The best commitment to one action."""
    leader = _leader(game, leader)
    own, other = _tables(game.comparable, leader)
    actions, replies = np.nonzero(other == other.max(axis=1, keepdims=True))
    best = own[actions, replies].argmax()
    return _commitment(game, leader, 1.0 * (np.arange(len(own)) == actions[best]), replies[best])


def mixed_stackelberg(game: FiniteGame, leader: int | str = 0) -> Commitment:
    """The best commitment to a mixture of actions.

    It is the leader's best correlated equilibrium once her own incentives are dropped, so one program finds it.
    """
    leader = _leader(game, leader)
    own, other = _tables(game.payoffs, leader)
    play = Correlated(FiniteGame([np.zeros_like(own), other])).maximize(own).distribution
    reply = play.sum(axis=0).argmax()
    return _commitment(game, leader, play[:, reply] / play[:, reply].sum(), reply)


def _leader(game: FiniteGame, leader: int | str) -> int:
    if len(game.shape) != 2:
        raise InputError(
            f"a Stackelberg game has a leader and a follower, and this game has {len(game.shape)} players."
        )
    return game.index(leader)


def _tables(payoffs: np.ndarray, leader: int) -> tuple[np.ndarray, np.ndarray]:
    """The leader's and the follower's payoffs, with a row for each of the leader's actions."""
    return by_action(payoffs[leader], leader), by_action(payoffs[1 - leader], leader)


def _commitment(game: FiniteGame, leader: int, strategy: np.ndarray, reply: np.intp) -> Commitment:
    own, other = (float(strategy @ table[:, reply]) for table in _tables(game.payoffs, leader))
    return Commitment(leader, strategy, int(reply), own, other)
