"""The learners of finite games and auctions: their names, their guarantees and their step sizes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cajole.checks import as_number, as_positive, settle
from cajole.documents import build
from cajole.errors import InputError, choose, unknown
from cajole.games.game import State
from cajole.learners.learner import Feedback, Learner, Seat, Turn

MOST_STEP = 1e6


class Traits(NamedTuple):
    """What theory knows of a rule, and the step schedules that it has, the default first."""

    no_regret: bool
    mean_based: bool
    schedules: tuple[str, ...] = ("anytime", "fixed")
    feedback: str = "full"


TRAITS = {
    "hedge": Traits(True, True),
    "expected-hedge": Traits(True, True, feedback="expected"),
    "optimistic-hedge": Traits(True, True),
    "linear-weights": Traits(True, True, ("fixed",)),
    "perturbed-leader": Traits(True, True),
    "exp3": Traits(True, True, feedback="bandit"),
    "regret-matching": Traits(True, False, ()),
    "regret-matching-plus": Traits(True, False, ()),
    "fictitious-play": Traits(False, True, ()),
    "swap-regret": Traits(True, False, ()),
}


@dataclass(frozen=True)
class FiniteLearner(Learner):
    """A learning rule. `step` multiplies its standard step, sqrt(8 ln K / t) over the spread of the payoffs.

    With the "anytime" schedule t is the current round, and with the "fixed" one the planned number of rounds.
    """

    name: str = "hedge"
    step: float = 1.0
    schedule: str | None = None

    tuned = True
    scales = ("spread",)

    def __post_init__(self) -> None:
        schedules = choose("learner", str(self.name), TRAITS).schedules
        if not schedules and (self.step != 1 or self.schedule):
            raise InputError(f"{self.name} has no step. Leave out step and schedule.")
        settle(self, step=as_number(as_positive(self.step, "the step"), "the step", 0, MOST_STEP))
        if schedules:
            settle(self, schedule=self.schedule or schedules[0])
            if self.schedule not in schedules:
                raise unknown(f"schedule of {self.name}", self.schedule, schedules)
        traits = TRAITS[self.name]
        settle(self, no_regret=traits.no_regret, mean_based=traits.mean_based, feedback=traits.feedback)
        settle(self, plans_ahead=self.schedule == "fixed")

    def __str__(self) -> str:
        changed = [f"{key} {value}" for key, value in self.settings().items() if key != "name"]
        return f"{self.name} ({', '.join(changed)})" if changed else self.name

    def begin(self, seat: Seat) -> State:
        if self.name != "hedge":
            raise InputError(f"{self.name} plays only tables and auctions, among other no-regret learners.")
        return {"scores": np.zeros(seat.size)}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        rounds = turn.seat.rounds if self.schedule == "fixed" else turn.round
        step = (
            self.step
            * np.sqrt(8 * np.log(1.0 * turn.open_count) / rounds)
            / np.maximum(turn.seat.scale["spread"], 1e-290)
        )
        scores = turn.among_open(state["scores"], -np.inf)
        return state, turn.draw(np.exp(step * (state["scores"] - np.max(scores))))

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return {"scores": state["scores"] + feedback.payoffs}

    def settings(self) -> dict[str, Any]:
        """The name, and whatever differs from the defaults."""
        default = FiniteLearner(self.name)
        changed = {
            key: getattr(self, key) for key in ("step", "schedule") if getattr(self, key) != getattr(default, key)
        }
        return {"name": self.name, **changed}

    def first_step(self, actions: int) -> float:
        """The step at t = 1, for payoffs of spread 1."""
        variance = actions / 2 if self.feedback == "bandit" else 1 / 8
        return self.step * math.sqrt(math.log(actions) / variance)


def as_learner(given: Any) -> FiniteLearner:
    """The learner for a name, or for settings such as `{"name": "hedge", "step": 4}`."""
    if isinstance(given, str):
        return FiniteLearner(given)
    return build(FiniteLearner, given) if isinstance(given, Mapping) else given
