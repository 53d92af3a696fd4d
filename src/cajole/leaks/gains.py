"""Deceivers that tune their gain from their own costs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cajole.checks import MOST_ROUNDS, as_count, as_number, as_positive, require, settle
from cajole.engine.random import Random
from cajole.games.game import State

DECAY, SETTLING_PAIRS = 0.6, 10
"""An optimiser's moves shrink as this power of its pairs of blocks, once so many have passed. That is Spall's choice:
just above a half, the slowest decay under which noise still averages out."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GainRule(ABC):
    """A leak's strength (its `gain`) as one number that the deceiver adapts as she plays.

    Attributes:
        lowest: The least that it may be.
        highest: The most.
        start: Its first value.
    """

    lowest: Any
    highest: Any
    start: Any = 0.0

    name: ClassVar[str] = "custom"

    def __post_init__(self) -> None:
        low, start, high = (as_number(getattr(self, name), name) for name in ("lowest", "start", "highest"))
        require(
            (low <= start) & (start <= high), lambda: f"the strength starts at {start:g}, outside [{low:g}, {high:g}]."
        )
        settle(self, lowest=low, start=start, highest=high)

    @property
    def largest(self) -> Any:
        """The greatest size of a gain that is played."""
        return np.maximum(abs(self.lowest), abs(self.highest))

    def init(self) -> State:
        """Its state before the first round, with the strength under `"gain"`."""
        return {"gain": self.start}

    def play(self, state: State, round: Any, random: Random) -> tuple[State, Any]:
        """This round's gain."""
        return state, state["gain"]

    @abstractmethod
    def step(self, state: State, objective: Any, sign: float, round: Any) -> State:
        """Learn from the deceiver's `objective`, which times `sign` is her cost."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Regulator(GainRule):
    """Holds the deceiver's objective at a target, by changing the strength in each round.

    Attributes:
        target: The cost or payoff to hold.
        rate: The change for each unit of shortfall. It is positive where a greater strength helps her, and negative
            where a lower one does.
    """

    target: Any
    rate: Any

    name = "regulator"

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, target=as_number(self.target, "target"), rate=as_number(self.rate, "rate"))

    def step(self, state: State, objective: Any, sign: float, round: Any) -> State:
        return {
            "gain": np.clip(state["gain"] + self.rate * sign * (objective - self.target), self.lowest, self.highest)
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimiser(GainRule):
    """Plays a little above and a little below its strength, in random order, and moves towards the better.

    It judges the second half of each block, so the victim must respond within one: this needs constant steps. Against
    decreasing ones it sees only the price of injecting, and ends worse off than an honest player.

    Attributes:
        block: The rounds spent on each side.
        probe: How far above and below.
        rate: The size of its first move, for each unit of the slope that it measures.
    """

    block: int = 1000
    probe: Any = 0.25
    rate: Any = 1.0

    name = "optimiser"

    def __post_init__(self) -> None:
        super().__post_init__()
        block = as_count(self.block, "block", 2, MOST_ROUNDS)
        settle(self, block=block, probe=as_positive(self.probe, "probe"), rate=as_positive(self.rate, "rate"))

    @property
    def largest(self) -> Any:
        return super().largest + self.probe

    def init(self) -> State:
        return {"gain": self.start, "side": 1.0, "difference": 0.0}

    def play(self, state: State, round: Any, random: Random) -> tuple[State, Any]:
        age = (round - 1) % (2 * self.block)
        side = np.where(age == 0, random.sign(), np.where(age == self.block, -state["side"], state["side"]))
        return {**state, "side": side}, state["gain"] + side * self.probe

    def step(self, state: State, objective: Any, sign: float, round: Any) -> State:
        judged_rounds = self.block // 2
        judged = (round - 1) % self.block >= self.block - judged_rounds
        difference = state["difference"] + judged * state["side"] * sign * objective
        pair = (round - 1) // (2 * self.block)
        slope = difference / (judged_rounds * 2 * self.probe)
        move = np.clip(self.rate * (1 + pair / SETTLING_PAIRS) ** -DECAY * slope, -2 * self.probe, 2 * self.probe)
        finished = round % (2 * self.block) == 0
        gain = np.where(finished, np.clip(state["gain"] - move, self.lowest, self.highest), state["gain"])
        return {**state, "gain": gain, "difference": np.where(finished, 0.0, difference)}


GAIN_RULES: dict[str, type[GainRule]] = {"regulator": Regulator, "optimiser": Optimiser}
