"""Calls to a learner that name the usual mistakes in a user's own, before they can pass for results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cajole.checks import check_known
from cajole.engine.symbolic import is_symbolic
from cajole.errors import InputError, unknown
from cajole.games.game import State
from cajole.learners.learner import FEEDBACKS, SCALES, Feedback, Learner, Seat, Turn


def check_traits(learner: Learner) -> None:
    """Refuse a trait that cajole does not know, or that asks for a method which is missing."""
    if isinstance(learner.scales, str):
        raise InputError(f'{_named(learner, "scales")} must be a tuple. Write ("{learner.scales}",).')
    check_known("scale", learner.scales, SCALES)
    if learner.feedback not in FEEDBACKS:
        raise unknown("feedback", learner.feedback, FEEDBACKS)
    if learner.feedback == "expected" and type(learner).chances is Learner.chances:
        raise InputError(f'{_named(learner, "chances")} is missing, which "expected" feedback needs. Define it.')
    if learner.patience and type(learner).changed is Learner.changed:
        raise InputError(
            f"{_named(learner, 'patience')} tells cajole when her strategy has converged. "
            "Define `changed` and `strategy` too, or give the attribute another name."
        )


def begin(learner: Learner, seat: Seat) -> State:
    """`learner.begin`."""
    state = learner.begin(seat)
    if not (seat.actions.finite or (isinstance(state, Mapping) and "action" in state)):
        raise InputError(f'the first state of {type(learner).__name__} must hold its iterate under "action". Add it.')
    return state


def act(learner: Learner, state: State, turn: Turn) -> tuple[State, Any]:
    """`learner.act`. On a menu, a move that is not traced comes back as an integer."""
    result = learner.act(state, turn)
    if not (isinstance(result, tuple) and len(result) == 2) or isinstance(result[1], Mapping):
        raise InputError(f"{_named(learner, 'act')} must return the state and then the move, as in `return state, 0`.")
    following, move = result
    _check_state(learner, "act", following, state)
    return following, _as_move(learner, move, turn.seat.size) if turn.actions.finite else move


def learn(learner: Learner, state: State, feedback: Feedback, turn: Turn) -> State:
    """`learner.learn`."""
    following = learner.learn(state, feedback, turn)
    _check_state(learner, "learn", following, state)
    return following


def _as_move(learner: Learner, move: Any, size: int) -> Any:
    if np.ndim(move):
        got = f"an array of shape {np.shape(move)}"
    elif is_symbolic(move):
        return move
    elif np.asarray(move).dtype.kind in "biuf" and 0 <= move < size and move % 1 == 0:
        return int(move)
    else:
        got = f"{move!s:.40}"
    raise InputError(
        f"{_named(learner, 'act')} gave {got} as its move. A move is the index of an action, from 0 to {size - 1}, "
        "and not its value."
    )


def _check_state(learner: Learner, method: str, following: Any, state: Any) -> None:
    if isinstance(state, Mapping) and not isinstance(following, Mapping):
        raise InputError(f"{_named(learner, method)} must return the state, a dictionary, got {following!r:.40}.")


def _named(learner: Learner, member: str) -> str:
    return f"{type(learner).__name__}.{member}"
