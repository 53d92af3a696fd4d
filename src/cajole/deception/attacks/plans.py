"""Links, through which a deceiver can see a victim, and plans, which give some links a gain."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cajole.auditing.attack import Scope, scope_of
from cajole.checks import settle
from cajole.leaks.leak import Leak, operator_norm
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Link:
    """A leak whose gain is left open.

    Attributes:
        leak: The leak as it is stated, or a perfect one.
        deceiver: Her position among the players.
        victim: The same.
        shape: That of a gain: the deceiver's dimension, by the signal's. A perfect leak shows all of the victim's.
        stated: Whether the scenario states it.
    """

    leak: Leak
    deceiver: int
    victim: int
    shape: tuple[int, int]
    stated: bool

    @classmethod
    def perfect(cls, scenario: Scenario, deceiver: int, victim: int) -> Self:
        """The link through which the player at `deceiver` sees every draft of the one at `victim`."""
        leak = Leak(scenario.game.names[deceiver], scenario.game.names[victim], 0.0)
        return cls(leak, deceiver, victim, scenario.shape(leak), stated=False)

    @classmethod
    def of(cls, scenario: Scenario, leak: Leak) -> Self:
        """The link of a stated leak."""
        size = scenario.shape(leak)[0]
        return cls(leak, *scenario.ends(leak), (size, size), stated=True)

    @property
    def square(self) -> bool:
        """Whether a single number can be its gain."""
        return self.shape[0] == self.shape[1]

    def at(self, gain: np.ndarray) -> Leak:
        """The leak under a matrix `gain` of this link's shape."""
        rows, columns = self.shape
        if rows == columns:
            return replace(self.leak, gain=simplest(gain))
        if rows > columns:
            return replace(self.leak, gain=simplest(np.pad(gain, [(0, 0), (0, rows - columns)])))
        # A leak's own gain is square, so of a wider victim it is shown a few orthonormal combinations.
        watched, square = np.linalg.qr(gain.T)
        return replace(self.leak, gain=simplest(square.T), matrix=watched.T)

    def view(self, scenario: Scenario) -> np.ndarray:
        """The mean map from the victim's draft to the signal that a gain multiplies."""
        return self.leak.mean(scenario.shape(self.leak)) if self.stated else np.eye(self.shape[1])

    def coupling(self, scenario: Scenario, gain: np.ndarray) -> np.ndarray | None:
        """The paper's K under `gain`, were this the only leak. None if a learner or a defence does not say."""
        alone, leak = copy.copy(scenario), self.at(gain)
        # A new scenario would check every player again, and refuse a gain that leaves no room.
        settle(alone, leaks=(leak,), order=(0,), gains=[leak.gain])
        couplings = alone.couplings()
        return None if couplings is None else couplings[self.deceiver, self.victim]


@dataclass(frozen=True, eq=False)
class Plan:
    """An attack that has yet to be tried: a matrix of `gains` for each link that it uses."""

    gains: Mapping[Link, np.ndarray]

    @classmethod
    def of(cls, links: Sequence[Link], gains: Sequence[Any]) -> Self:
        """From a gain for each link: a matrix, or a number that stands for that multiple of the identity."""
        pairs = zip(links, gains, strict=True)
        return cls({link: gain if np.ndim(gain) else gain * np.eye(*link.shape) for link, gain in pairs})

    @classmethod
    def joining(cls, plans: Iterable["Plan"]) -> Self:
        """All of `plans` at once."""
        return cls({link: gain for plan in plans for link, gain in plan.gains.items()})

    @cached_property
    def attackers(self) -> list[int]:
        return sorted({link.deceiver for link in self.gains})

    @cached_property
    def victims(self) -> list[int]:
        return sorted({link.victim for link in self.gains})

    @property
    def scope(self) -> Scope:
        return scope_of(self.attackers, self.victims)

    @property
    def strength(self) -> float:
        """The size of its largest gain."""
        return max(float(operator_norm(gain)) for gain in self.gains.values())

    @property
    def leaks(self) -> list[Leak]:
        return [link.at(gain) for link, gain in self.gains.items()]

    def times(self, factor: float) -> "Plan":
        return Plan({link: factor * gain for link, gain in self.gains.items()})

    def at_unit_strength(self) -> "Plan":
        return self.times(1 / (self.strength or 1.0))


def simplest(gain: np.ndarray) -> float | np.ndarray:
    """A matrix, or its one number if it is a multiple of the identity."""
    is_square = gain.shape[0] == gain.shape[1]
    if gain.size == 1 or (is_square and (gain == gain[0, 0] * np.eye(len(gain))).all()):
        return float(gain[0, 0])
    return gain


def dithering_players(scenario: Scenario) -> list[int]:
    """The positions of those who can deceive and be deceived: they have a dither, and something to choose."""
    return [player for player, radii in enumerate(scenario.radii) if radii.any()]


def names_of(scenario: Scenario, players: Sequence[int]) -> list[str]:
    return [scenario.game.names[player] for player in players]
