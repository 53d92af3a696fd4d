"""Q-learning, as Calvano, Calzolari, Denicolò and Pastorello (2020) use it for pricing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cajole.checks import as_count, as_number, check_table_size, require, settle
from cajole.engine.symbolic import stack
from cajole.engine.tables import Table
from cajole.games.game import State
from cajole.learners.learner import NEVER, Feedback, Learner, Seat, Strategy, Turn

LONGEST_MEMORY = 2
E_FOLDINGS = 12
"""The default horizon lets exploration fall by e this many times. Calvano's runs converge after seven or eight, so that
the second half, from which a market's figures come, shows what was learned."""
LEAST_PLANNED_BETA = 1e-6
"""A smaller beta does not lengthen the default horizon further."""


@dataclass(frozen=True, eq=False)
class QLearning(Learner):
    """Keeps a value Q for each action in each situation, which is what all who pick from menus played of late.

    She explores with chance `epsilon * exp(-beta * round)`, and otherwise plays the first action of highest value. The
    value of what she played then moves by `alpha` towards `payoff + delta * the highest value in the next situation`.

    Attributes:
        alpha: The learning rate.
        beta: How fast exploration fades.
        delta: The discount factor.
        memory: How many past rounds make up a situation: 0, 1 or 2.
        epsilon: The chance of exploring at the start.
        initial: Where every value starts. By default an action starts at what it earns for ever against random rivals.
        patience: For how many rounds no greedy choice may change, for a run to count as converged.
    """

    alpha: float = 0.15
    beta: float = 4e-6
    delta: float = 0.95
    memory: int = 1
    epsilon: float = 1.0
    initial: float | None = None
    patience: int = 100_000

    name = "q-learning"
    no_regret, explores = False, True
    weighs_all = True

    def __post_init__(self) -> None:
        settle(
            self,
            alpha=as_number(self.alpha, "alpha", 0, 1),
            beta=as_number(self.beta, "beta", 0),
            delta=as_number(self.delta, "delta", 0),
            memory=as_count(self.memory, "memory", 0, LONGEST_MEMORY),
            epsilon=as_number(self.epsilon, "epsilon", 0, 1),
            initial=None if self.initial is None else as_number(self.initial, "initial"),
            patience=as_count(self.patience, "patience", 1, 10**12),
            scales=("means",) if self.initial is None else (),
        )
        require(self.delta < 1, lambda: f"delta must be below 1, got {self.delta:g}.")
        settle(self, farsighted=self.memory > 0)

    @cached_property
    def horizon(self) -> int:  # type: ignore[override]
        return round(E_FOLDINGS / max(self.beta, LEAST_PLANNED_BETA)) + 2 * self.patience

    def check(self, seat: Seat) -> None:
        check_table_size(self._situations(seat) * seat.size, f"with a memory of {self.memory}, her values")

    def begin(self, seat: Seat) -> State:
        first = seat.scale["means"] / (1 - self.delta) if self.initial is None else self.initial * np.ones(seat.size)
        situations, top = self._situations(seat), _top(first)
        return {
            "values": Table(first, (situations, seat.size)),
            "tops": Table(top, (situations, 2)),
            "situation": 0.0,
            "previous": 0.0,
            "greedy": top[1],
            "exploration": self.epsilon * np.exp(-self.beta),
            "changed": 0.0,
        }

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        # `tops` has each situation's highest value and its action, and `greedy` that action for the present one. They
        # are stale only for the row that she last changed, which a kernel reads quicker now than straight after.
        previous, here = state["previous"], state["situation"]
        top = _top(turn.among_open(state["values"][previous], -np.inf))
        state = {**state, "tops": state["tops"].set(previous, top), "changed": top[1] != state["tops"][previous][1]}
        if turn.view.open is None:
            greedy = np.where(previous == here, top[1], state["greedy"])
        else:
            _, greedy = _open_top(state, here, turn)
        explores, trial = turn.explore(state["exploration"])
        return state, np.where(explores, trial, greedy)

    def is_trial(self, state: State, move: Any, turn: Turn) -> Any:
        return move != _open_top(state, state["situation"], turn)[1]

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        here, values = state["situation"], state["values"]
        following = self._situation_after(turn.seat, here, feedback.moves)
        future, greedy = _open_top(state, following, turn)
        value, target = values[here, feedback.move], feedback.payoff + self.delta * future
        return {
            **state,
            "values": values.set((here, feedback.move), value + self.alpha * (target - value)),
            "situation": following,
            "previous": here,
            "greedy": greedy,
            "exploration": np.maximum(state["exploration"] + np.expm1(-self.beta) * state["exploration"], NEVER),
        }

    def changed(self, state: State) -> Any:
        return state["changed"]

    def strategy(self, state: State, seat: Seat) -> Strategy:
        moves = state["values"].to_array().argmax(axis=1)
        return Strategy(moves, int(state["situation"]), partial(self._situation_after, seat))

    def _situation_after(self, seat: Seat, situation: Any, moves: Sequence[Any]) -> Any:
        """A situation is a number whose digits are the remembered moves, the latest last."""
        if not self.memory:
            return situation
        situation = situation % _profiles(seat) if self.memory == 2 else 0
        for move, size in zip(moves, seat.shape, strict=True):
            if size:
                situation = situation * size + move
        return situation

    def _situations(self, seat: Seat) -> int:
        return _profiles(seat) ** self.memory


def _profiles(seat: Seat) -> int:
    return math.prod(size for size in seat.shape if size)


def _top(row: Any) -> Any:
    """The highest value, and the first action that has it."""
    return stack([np.max(row), np.argmax(row)])


def _open_top(state: State, situation: Any, turn: Turn) -> Any:
    """`_top` among the open actions in a situation. Where some are closed, `tops` may name one of those."""
    if turn.view.open is None:
        return state["tops"][situation]
    return _top(turn.among_open(state["values"][situation], -np.inf))
