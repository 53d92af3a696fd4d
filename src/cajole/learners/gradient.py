"""Bandit gradient play: learners that see only their own cost, at an action moved by a random dither.

A learner is a pure `init` and `step` in NumPy style. Traced, they become part of the compiled round; called on plain
arrays, they drive a live agent. Subclass `BanditLearner` to write another.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cajole.checks import as_array, as_number, require, settle
from cajole.errors import InputError
from cajole.games.game import State
from cajole.learners.learner import Feedback, Learner, Seat, Turn
from cajole.learners.schedules import Schedule, as_schedule
from cajole.learners.traits import reset_stale_traits

LOWEST_FREQUENCY, FREQUENCY_BAND = 0.35, 0.31
"""In units of pi. The band of default frequencies is narrower than an octave, so no two add up to a third."""
GOLDEN_STEP = (math.sqrt(5) - 1) / 2
"""Steps of this share of the band spread any number of frequencies evenly over it."""


@dataclass(frozen=True, eq=False)
class BanditLearner(Learner):
    """A rule whose state is a dictionary of numbers and arrays, with its iterate under `"action"`.

    Attributes:
        step_size: A number, a `Schedule` or a function of the round. By default it comes from the game's curvature.
        averaging: If given, results report an average of the iterates that weighs round k by about k ** averaging.
    """

    step_size: Any = None
    averaging: Any = None

    finite = False
    fresh_dithers: ClassVar[bool | None] = True
    _rule_methods = (*Learner._rule_methods, "explore", "step")

    def __init_subclass__(cls) -> None:
        """What is known of a dither does not pass to a subclass that draws or plays another."""
        unknown = {"fresh_dithers": None, "dither_memory": BanditLearner.dither_memory}
        reset_stale_traits(cls, ("explore", "act", "aim"), unknown)
        super().__init_subclass__()

    def __post_init__(self) -> None:
        if self.step_size is not None:
            settle(self, step_size=as_schedule(self.step_size))
        if self.averaging is not None:
            settle(self, averaging=as_number(self.averaging, "averaging", 0))

    def begin(self, seat: Seat) -> State:
        return self.init(seat.start)

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        return self.explore(state, turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return self.step(state, feedback.move, -feedback.payoff, turn)

    def check(self, seat: Seat) -> None:
        if isinstance(self.step_size, Schedule) and np.ndim(self.step_size.scale):
            as_array(self.step_size.scale, "the step's scale", (len(seat.coordinates),))
            if not seat.actions.separable:
                raise InputError("only a box can have a step for each coordinate. Give one scale.")

    def init(self, start: Any) -> State:
        """The first state, from the first iterate."""
        return {"action": start}

    def explore(self, state: State, turn: Turn) -> tuple[State, Any]:
        """This round's dither (the paper's mu), as a leak would see it."""
        return state, turn.random.sphere(turn.dimension)

    @abstractmethod
    def step(self, state: State, direction: Any, cost: Any, turn: Turn) -> State:
        """Learn from the `cost` seen after playing `action + radius * direction`. The new action is then projected."""

    def dither_memory(self, lag: int, coordinates: range) -> Any:
        """The share of a coupling that works although the leak is `lag` rounds old, for each coordinate or for all."""
        if lag == 0:
            return 1.0
        return 0.0 if self.fresh_dithers else None


def descend(action: Any, signal: Any, direction: Any, step_size: Any, turn: Turn) -> Any:
    """A step against the gradient estimate `dimension / radius * signal * direction`."""
    return action - (step_size * (turn.dimension / turn.radius) * signal) * direction


@dataclass(frozen=True, eq=False)
class OnePoint(BanditLearner):
    """The paper's rule. Its noise grows with the level of the cost, so a fixed cost slows it."""

    name = "one-point"
    estimator = "one-point"

    def step(self, state: State, direction: Any, cost: Any, turn: Turn) -> State:
        return {"action": descend(state["action"], cost, direction, turn.step_size, turn)}


@dataclass(frozen=True, eq=False)
class Baseline(BanditLearner):
    """The default: the paper's rule on the cost less its running mean.

    The baseline does not depend on this round's dither, so the rest point is the paper's, with far less noise.

    Attributes:
        rate: The weight of the latest cost in the running mean.
    """

    rate: Any = 0.1

    name = "baseline"
    estimator = "baseline"

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, rate=as_number(self.rate, "rate", 0, 1))

    @property
    def baseline_rate(self) -> Any:
        """Its `rate`."""
        return self.rate

    def init(self, start: Any) -> State:
        return {"action": start, "baseline": 0.0}

    def step(self, state: State, direction: Any, cost: Any, turn: Turn) -> State:
        baseline = np.where(turn.round == 1, cost, state["baseline"])
        surprise = cost - baseline
        action = descend(state["action"], surprise, direction, turn.step_size, turn)
        return {"action": action, "baseline": baseline + self.rate * surprise}


@dataclass(frozen=True, eq=False)
class Residual(Baseline):
    """Residual feedback: the baseline is the last round's cost.

    Attributes:
        rate: As for `Baseline`. At 1 it remembers one round.
    """

    rate: Any = 1.0

    name = "residual"


@dataclass(frozen=True, eq=False)
class Averaged(Baseline):
    """The default rule, reporting an average of its iterates that favours the later ones.

    Attributes:
        averaging: Round k weighs about k ** averaging.
    """

    averaging: Any = 2.0

    name = "averaged"


@dataclass(frozen=True, eq=False)
class TwoPoint(BanditLearner):
    """Plays a direction and then its opposite, and steps on the difference. Its schedule counts pairs of rounds."""

    name = "two-point"
    estimator = "two-point"
    fresh_dithers = False
    cycle = 2

    def init(self, start: Any) -> State:
        return {"action": start, "dither": 0 * start, "direction": 0 * start, "cost": 0.0}

    def explore(self, state: State, turn: Turn) -> tuple[State, Any]:
        dither = np.where(turn.round % 2, turn.random.sphere(turn.dimension), -state["dither"])
        return {**state, "dither": dither}, dither

    def aim(self, state: State, direction: Any, turn: Turn) -> Any:
        return np.where(turn.round % 2, direction, -state["direction"])

    def step(self, state: State, direction: Any, cost: Any, turn: Turn) -> State:
        signal = np.where(turn.round % 2, 0.0, (cost - state["cost"]) / 2)
        action = descend(state["action"], signal, direction, turn.schedule(np.ceil(turn.round / 2)), turn)
        return {**state, "action": action, "direction": direction, "cost": cost}

    def dither_memory(self, lag: int, coordinates: range) -> Any:
        # In the second round of a pair, the last round's dither is the opposite of this one's.
        return {0: 1.0, 1: -0.5}.get(lag, 0.0)


@dataclass(frozen=True, eq=False)
class Sinusoid(Baseline):
    """Extremum seeking: each coordinate is dithered by a sine wave.

    Attributes:
        frequencies: Radians a round, one for each of her coordinates. By default all coordinates of the game get
            different ones, no two of which add up to a third.
    """

    frequencies: Any = None

    name = "sinusoid"
    fresh_dithers = False
    dither_bound = math.sqrt(2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frequencies is not None:
            given = as_array(self.frequencies, "frequencies").ravel()
            require((given > 0) & (given < math.pi), lambda: "frequencies must lie between 0 and pi radians a round.")
            settle(self, frequencies=given)

    def explore(self, state: State, turn: Turn) -> tuple[State, Any]:
        return state, math.sqrt(2 / turn.dimension) * np.sin(self.frequencies_of(turn.coordinates) * turn.round)

    def dither_memory(self, lag: int, coordinates: range) -> Any:
        # A delay only shifts the phase, and so does subtracting the baseline.
        frequencies = self.frequencies_of(coordinates)
        lead = self.rate * np.sin(frequencies) / ((2 - self.rate) * (1 - np.cos(frequencies)))
        return np.cos(lag * frequencies) + lead * np.sin(lag * frequencies)

    def frequencies_of(self, coordinates: range) -> Any:
        """The frequencies of a player with these positions in a profile."""
        if self.frequencies is not None:
            return as_array(self.frequencies, "frequencies", (len(coordinates),))
        return math.pi * (LOWEST_FREQUENCY + FREQUENCY_BAND * (np.array(coordinates) * GOLDEN_STEP % 1))


GRADIENT_RULES: dict[str, type[BanditLearner]] = {
    "baseline": Baseline,
    "one-point": OnePoint,
    "residual": Residual,
    "averaged": Averaged,
    "two-point": TwoPoint,
    "sinusoid": Sinusoid,
}
