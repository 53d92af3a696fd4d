"""Profiles that one payer might buy, and what holding the learners at each would cost her."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Targets:
    """Every array has a first axis over the targets. A *regret* is what a player would gain by a best reply.

    Attributes:
        profiles: By coordinate.
        payoffs: What the payer earns there before paying.
        regrets: By payee.
        own_regrets: The regret of the payer's own learner.
        slopes: By coordinate, the slope that a learner in a convex set feels, and that payments must cancel.
        swings: By payee, how far her reward moves over a dither, if it cancels her slopes.
        own_swings: The same for all the fines on the payer's own learner.
        fines: What her learner must be fined in all for straying, if it is a bandit. One that follows slopes has 0.
    """

    profiles: np.ndarray
    payoffs: np.ndarray
    regrets: np.ndarray
    own_regrets: np.ndarray
    slopes: np.ndarray
    swings: np.ndarray
    own_swings: np.ndarray
    fines: np.ndarray

    def __len__(self) -> int:
        return len(self.profiles)

    def take(self, rows: np.ndarray | list[int]) -> Self:
        """Some of the targets."""
        return type(self)(*(getattr(self, part.name)[rows] for part in fields(self)))

    @cached_property
    def shares(self) -> np.ndarray:
        """By payee, her share of the fines. One who is paid much leaves most room for fines below their mean."""
        weights = self.regrets + self.own_regrets[:, None] / self.regrets.shape[1]
        weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def prices(self) -> np.ndarray:
        """By payee, the least that she must get at the target. It covers her regret, and stays above 0 under dither."""
        return np.maximum(self.regrets, self._whole_swings)

    @cached_property
    def kept(self) -> np.ndarray:
        """The payer's payoff less the prices."""
        return self.payoffs - self.prices.sum(axis=1)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The least cap that allows each price, with its swing and its share of a fine on top."""
        return (self.prices + self._whole_swings + self.shares * self.fines[:, None]).max(axis=1)

    @cached_property
    def _whole_swings(self) -> np.ndarray:
        return np.hypot(self.swings, self.shares * self.own_swings[:, None])
