"""Defences: what a victim does so that a leak says less about the direction that she plays."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cajole.checks import as_count, as_number, settle
from cajole.engine.random import Random
from cajole.engine.symbolic import is_symbolic
from cajole.errors import InputError
from cajole.games.game import State
from cajole.learners.learner import Feedback, Learner, Seat, Turn
from cajole.learners.traits import reset_stale_traits

MOST_DELAY = 100


@dataclass(frozen=True, eq=False)
class Defence:
    """No defence. Subclass it with your own `init` and `step`, which may not lengthen the dither past its bound."""

    name: ClassVar[str] = "none"
    reads_profile: ClassVar[bool] = False
    """Whether `adjusted` reads `feedback.profile`, which is then averaged over any block of rounds like the payoff."""
    redraws: ClassVar[bool] = False
    """Whether it serves a player on a menu by having her learner choose again, in the rounds that `redrawn` picks."""
    _rule_methods: ClassVar[tuple[str, ...]] = ("step", "redrawn", "adjusted")
    """A subclass that overrides one of these is another defence, and inherits neither its name nor `surviving`."""

    def __init_subclass__(cls) -> None:
        reset_stale_traits(cls, cls._rule_methods, {"name": "custom", "surviving": None})
        reset_stale_traits(cls, ("step",), {"redraws": False})

    def begin(self, seat: Seat) -> State:
        """The state before the first round. Override it in place of `init` to know more than her dimension."""
        return self.init(seat.actions.dimension)

    def init(self, dimension: int) -> State:
        """The first state, for a player with so many coordinates."""
        return {}

    def step(self, state: State, dither: Any, random: Random) -> tuple[State, Any]:
        """The direction to play, chosen after `dither` has leaked."""
        return state, dither

    def redrawn(self, state: State, random: Random) -> tuple[State, Any]:
        """On a menu, whether she plays a fresh choice in place of the one that leaked. Asked only if it `redraws`."""
        raise NotImplementedError

    def watch(self, state: State, cost: Any, learner: Learner, turn: Turn) -> State:
        """Take note of the cost that the round brought."""
        return state

    def adjusted(self, state: State, feedback: Feedback, turn: Turn) -> tuple[State, Feedback]:
        """What her learner is told of the round."""
        return state, feedback

    def check(self, learner: Learner, seat: Seat) -> None:
        """Raise an `InputError` if it cannot defend this learner."""
        leaves_her_move = not is_symbolic(self.surviving) and self.surviving == 1
        if leaves_her_move:
            return
        if learner.opaque:
            raise InputError("a black-box agent plays its own actions. Build the defence into it, or use a delay.")
        if seat.actions.finite and not self.redraws:
            raise InputError(f"the defence {self.name} changes a dither, and she picks from a list. Choose another.")

    @property
    def surviving(self) -> Any:
        """The correlation of that direction with the dither; None if unknown, which leaves only simulation."""
        return 1.0

    @property
    def lag(self) -> int:
        """How many rounds late a leak arrives."""
        return 0


@dataclass(frozen=True, eq=False)
class Refresh(Defence):
    """Draw the dither again. The discarded one is a decoy for whoever saw it.

    On a menu her learner chooses again, on fresh random numbers. One that draws none, such as UCB, chooses the same.

    Attributes:
        probability: The chance of doing so in a round.
    """

    probability: Any = 1.0

    name = "refresh"
    redraws = True

    def __post_init__(self) -> None:
        settle(self, probability=as_number(self.probability, "probability", 0, 1))

    def init(self, dimension: int) -> State:
        return {"refreshed": 0.0}

    def step(self, state: State, dither: Any, random: Random) -> tuple[State, Any]:
        state, refreshed = self.redrawn(state, random)
        return state, np.where(refreshed, random.sphere(len(dither)), dither)

    def redrawn(self, state: State, random: Random) -> tuple[State, Any]:
        refreshed = random.bernoulli(self.probability)
        return {"refreshed": refreshed}, refreshed

    @property
    def surviving(self) -> Any:
        return 1 - self.probability


@dataclass(frozen=True, eq=False)
class Mask(Defence):
    """Flip the dither's sign by a private coin.

    Attributes:
        flip: The chance of a flip. A half removes the coupling, and more reverses it.
    """

    flip: Any = 0.5

    name = "mask"

    def __post_init__(self) -> None:
        settle(self, flip=as_number(self.flip, "flip", 0, 1))

    def step(self, state: State, dither: Any, random: Random) -> tuple[State, Any]:
        return state, (1 - 2 * random.bernoulli(self.flip)) * dither

    @property
    def surviving(self) -> Any:
        return 1 - 2 * self.flip


@dataclass(frozen=True, eq=False)
class Delay(Defence):
    """Let leaks arrive late. This fails when old dithers foretell new ones, as in two-point learners.

    Attributes:
        rounds: How late.
    """

    rounds: int = 1

    name = "delay"

    def __post_init__(self) -> None:
        settle(self, rounds=as_count(self.rounds, "the delay", 1, MOST_DELAY))

    @property
    def lag(self) -> int:
        return self.rounds
