"""The learners of finite games and auctions: their names, their guarantees and their step sizes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from cajole.checks import as_number, as_positive, settle
from cajole.errors import InputError, choose, unknown
from cajole.learners.copies import reseeded_copy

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
class FiniteLearner:
    """A learning rule. `step` multiplies its standard step, sqrt(8 ln K / t) over the spread of the payoffs.

    With the "anytime" schedule t is the current round, and with the "fixed" one the planned number of rounds.
    """

    name: str = "hedge"
    step: float = 1.0
    schedule: str | None = None

    def __post_init__(self) -> None:
        schedules = choose("learner", str(self.name), TRAITS).schedules
        if not schedules and (self.step != 1 or self.schedule):
            raise InputError(f"{self.name} has no step. Leave out step and schedule.")
        settle(self, step=as_number(as_positive(self.step, "the step"), "the step", 0, MOST_STEP))
        if schedules:
            settle(self, schedule=self.schedule or schedules[0])
            if self.schedule not in schedules:
                raise unknown(f"schedule of {self.name}", self.schedule, schedules)

    def __str__(self) -> str:
        changed = [f"{key} {value}" for key, value in self.settings().items() if key != "name"]
        return f"{self.name} ({', '.join(changed)})" if changed else self.name

    @property
    def no_regret(self) -> bool:
        """Whether its average regret vanishes against any opponents."""
        return TRAITS[self.name].no_regret

    @property
    def mean_based(self) -> bool:
        """Whether it all but stops playing an action whose average payoff so far trails another's."""
        return TRAITS[self.name].mean_based

    @property
    def feedback(self) -> str:
        """What it is told: every action's payoff ("full"), their expectations ("expected"), or its own ("bandit")."""
        return TRAITS[self.name].feedback

    def settings(self) -> dict[str, Any]:
        """The name, and whatever differs from the defaults."""
        default = FiniteLearner(self.name)
        changed = {key: value for key, value in vars(self).items() if value != getattr(default, key)}
        return {"name": self.name, **changed}

    def first_step(self, actions: int) -> float:
        """The step at t = 1, for payoffs of spread 1."""
        variance = actions / 2 if self.feedback == "bandit" else 1 / 8
        return self.step * math.sqrt(math.log(actions) / variance)


@runtime_checkable
class AskTell(Protocol):
    """Any agent that can be asked for an action, and told what each of its actions would have paid."""

    def ask(self) -> int: ...

    def tell(self, payoffs: np.ndarray) -> None: ...


@dataclass(frozen=True)
class BlackBox:
    """A user's own agent, of which theory knows nothing, or a function `(actions, seed)` that makes one.

    Each run plays a new agent, or a copy whose random generators are seeded afresh.
    """

    agent: AskTell | Callable[[int, int], AskTell] | None = field(default=None, hash=False)
    name = "black-box"
    no_regret = False
    mean_based = False
    feedback = "full"

    def __str__(self) -> str:
        return self.name

    def settings(self) -> dict[str, Any]:
        return {"name": self.name}

    def new_agent(self, actions: int, seed: int) -> AskTell:
        if isinstance(self.agent, AskTell) and not isinstance(self.agent, type):
            return reseeded_copy(self.agent, seed)
        if not callable(self.agent):
            raise InputError(
                "a black-box learner is a Python object, which no file holds. Pass the agent as a learner."
            )
        made = self.agent(actions, seed)
        if not isinstance(made, AskTell):
            raise InputError(
                f"the function given as a learner must return an agent with ask() and tell(), got {made!r:.60}."
            )
        return made


Learner = FiniteLearner | BlackBox


def as_learner(given: Any) -> Learner:
    """The learner for a name, for settings such as `{"name": "hedge", "step": 4}`, or for an ask/tell object."""
    if isinstance(given, str):
        given = {"name": given}
    if isinstance(given, Mapping):
        for key in given.keys() - vars(FiniteLearner()).keys():
            raise unknown("key", key, vars(FiniteLearner()))
        return BlackBox() if given == BlackBox().settings() else FiniteLearner(**given)
    if isinstance(given, Learner):
        return given
    if isinstance(given, AskTell) or callable(given):
        return BlackBox(given)
    raise InputError(f"a learner is a name, a FiniteLearner, or an object with ask() and tell(), got {given!r:.60}.")
