"""Bandits on a menu. Each keeps the mean payoff of every action, and they differ in how they explore.

Each first tries every open action once, in a random order of her own. A shared order would start rivals in step with
each other, and their estimates would carry that for a long time.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_flag, as_number, settle
from cajole.engine.branches import rarely
from cajole.engine.tables import Table
from cajole.engine.tree import when
from cajole.games.game import State
from cajole.learners.learner import Feedback, Learner, Seat, Turn

DEVIATIONS_IN_A_RANGE = 4
"""The rule of thumb for a standard deviation is a quarter of the range."""
TRIALS = 10_000
"""How many exploring rounds the default horizon of epsilon-greedy holds."""
LEAST_PLANNED_EPSILON = 0.001
"""A smaller epsilon does not lengthen the default horizon further."""
NO_TRIAL = -1.0


class _MeansLearner(Learner):
    """Keeps the mean payoff of every action. Any but the one with the best mean is a trial."""

    weighs_all = True

    def is_trial(self, state: State, move: Any, turn: Turn) -> Any:
        return move != turn.best(state["means"][:])


@dataclass(frozen=True, eq=False)
class EpsilonGreedy(_MeansLearner):
    """Plays the action with the best mean payoff so far or, with chance `epsilon`, any action.

    Attributes:
        epsilon: The chance of exploring in a round.
        explore_only: Whether only the rounds in which she explores count towards her means.
    """

    epsilon: float = 0.05
    explore_only: bool = False

    name = "epsilon-greedy"
    no_regret, explores = False, True

    def __post_init__(self) -> None:
        epsilon = as_number(self.epsilon, "epsilon", 0, 1)
        settle(self, epsilon=epsilon, explore_only=as_flag(self.explore_only, "explore_only"))

    @cached_property
    def horizon(self) -> int:  # type: ignore[override]
        return math.ceil(TRIALS / max(self.epsilon, LEAST_PLANNED_EPSILON))

    def begin(self, seat: Seat) -> State:
        return _no_samples(seat) | ({"trial": NO_TRIAL} if self.explore_only else {})

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        explores, trial = turn.explore(self.epsilon)
        move = _untried_or(np.where(explores, trial, turn.best(state["means"][:])), state, turn)
        if self.explore_only:
            state = {**state, "trial": np.where(explores | (state["counts"][move] == 0), move, NO_TRIAL)}
        return state, move

    def is_trial(self, state: State, move: Any, turn: Turn) -> Any:
        return state["trial"] != NO_TRIAL if self.explore_only else super().is_trial(state, move, turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        if not self.explore_only:
            return _with_sample(state, feedback)
        return when(feedback.move == state["trial"], lambda: _with_sample(state, feedback), state)


@dataclass(frozen=True, eq=False)
class UCB(_MeansLearner):
    """Plays the action with the highest upper confidence bound, `mean + c * sqrt(2 ln(round) / count)`.

    Attributes:
        c: The size of the bonus, in the units of her payoff. UCB1 has the whole range of her payoffs here. By default
            it is the noise or, if that is more, a quarter of the widest gap between two of her actions in a round.
    """

    c: float | None = None

    name = "ucb"
    no_regret, explores = False, True

    def __post_init__(self) -> None:
        if self.c is not None:
            settle(self, c=as_number(self.c, "c", 0))
        settle(self, scales=("spread",) if self.c is None else ())

    def begin(self, seat: Seat) -> State:
        return {**_no_samples(seat), "errors": Table(0.0, (seat.size,))}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        bounds = state["means"][:] + np.sqrt(2 * np.log(turn.round)) * state["errors"][:]
        return state, _untried_or(turn.best(bounds), state, turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return _with_error(_with_sample(state, feedback), feedback.move, _deviation(self.c, turn.seat))


@dataclass(frozen=True, eq=False)
class Thompson(_MeansLearner):
    """Draws a value `mean + sigma * Z / sqrt(count)` for each action, with Z standard normal, and plays the highest.

    Attributes:
        sigma: The standard deviation that she believes a payoff to have. Its default is that of `UCB`'s `c`.
    """

    sigma: float | None = None

    name = "thompson"
    horizon = 50_000
    no_regret, explores = False, True

    def __post_init__(self) -> None:
        if self.sigma is not None:
            settle(self, sigma=as_number(self.sigma, "sigma", 0))
        settle(self, scales=("spread",) if self.sigma is None else ())

    def begin(self, seat: Seat) -> State:
        return {**_no_samples(seat), "errors": Table(0.0, (seat.size,))}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        values = state["means"][:] + turn.random.normal(turn.seat.size) * state["errors"][:]
        return state, _untried_or(turn.best(values), state, turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return _with_error(_with_sample(state, feedback), feedback.move, _deviation(self.sigma, turn.seat))


def _no_samples(seat: Seat) -> State:
    return {"counts": Table(0.0, (seat.size,)), "means": Table(0.0, (seat.size,)), "tried": 0.0}


def _untried_or(move: Any, state: State, turn: Turn) -> Any:
    """Any open action that she has not tried or, once there is none, `move`."""
    untried = turn.among_open(1.0 * (state["counts"][:] == 0), 0.0)
    opening = np.where(untried.any(), turn.next_in_order(untried), move)
    return rarely(state["tried"] < turn.seat.size, opening, move)


def _with_sample(state: State, feedback: Feedback) -> State:
    """The state with this round's payoff in the mean of the action played."""
    move, counts, means = feedback.move, state["counts"], state["means"]
    count = counts[move] + 1
    return {
        **state,
        "counts": counts.set(move, count),
        "means": means.set(move, means[move] + (feedback.payoff - means[move]) * (1 / count)),
        "tried": state["tried"] + (count == 1),
    }


def _with_error(state: State, move: Any, deviation: Any) -> State:
    """The state with the standard error of that action's mean. Keeping these spares a root for every action."""
    return {**state, "errors": state["errors"].set(move, deviation * np.sqrt(1 / state["counts"][move]))}


def _deviation(stated: Any, seat: Seat) -> Any:
    """How much a payoff is taken to vary. Rivals make it vary even where there is no noise."""
    return np.maximum(seat.noise, seat.scale["spread"] / DEVIATIONS_IN_A_RANGE) if stated is None else stated
