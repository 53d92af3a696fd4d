"""Bidders who follow a rule, and do not explore: one bids her value, and one paces her budget."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_positive, settle
from cajole.engine.tables import count_at_most
from cajole.errors import InputError
from cajole.games.game import State
from cajole.learners.learner import Feedback, Learner, Seat, Turn


@dataclass(frozen=True)
class Truthful(Learner):
    """Makes the open bid that is nearest to her value or, as a seller, to her cost. Payments do not move her."""

    name = "truthful"
    by_value = False
    explores = False

    def check(self, seat: Seat) -> None:
        if not seat.has_value:
            raise InputError(
                f"the learner {self.name} bids from her value, so she plays only auctions. Choose another."
            )

    def begin(self, seat: Seat) -> State:
        return {}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        return state, nearest_open_bid(_value_in(turn), turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return state


@dataclass(frozen=True)
class Pacing(Truthful):
    """Adaptive pacing (Balseiro and Gur, Management Science 65(9), 2019). Without a budget she is truthful.

    She bids her value over 1 + mu, as far as her budget allows. With a budget B for T rounds, mu starts at 0, and after
    each round moves by `step` / sqrt(T) times (spent / (B / T) - 1), but never below 0.

    Attributes:
        step: Multiplies the standard step. It does not depend on the unit of money.
    """

    step: float = 1.0

    name = "pacing"
    plans_ahead = True
    explores = False

    def __post_init__(self) -> None:
        settle(self, step=as_positive(self.step, "the step"))

    def begin(self, seat: Seat) -> State:
        return {"multiplier": 0.0}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        multiplier = state["multiplier"]
        if (purse := turn.view.purse) is not None:
            rounds = purse.refill or turn.seat.rounds
            overspent = purse.spent / (purse.budget / rounds) - 1
            multiplier = np.maximum(multiplier + self.step / np.sqrt(rounds) * overspent, 0.0)
        return {"multiplier": multiplier}, nearest_open_bid(_value_in(turn) / (1 + multiplier), turn)


def _value_in(turn: Turn) -> Any:
    if turn.view.value is None:
        raise InputError("she bids from her value, and the view has none. Give it one, as in View(value=2.0).")
    return turn.view.value


def nearest_open_bid(amount: Any, turn: Turn) -> Any:
    """The index of the bid nearest to `amount`, among those that are open to her."""
    bids = turn.actions.values
    direction = 1.0 if bids[-1] >= bids[0] else -1.0
    midpoints = direction * (bids[:-1] + bids[1:]) / 2
    nearest = count_at_most(midpoints, direction * amount)
    return nearest if turn.view.open_count is None else np.minimum(nearest, turn.view.open_count - 1)
