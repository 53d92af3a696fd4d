"""Means over runs, and the one rule that says when such a mean is more than noise."""

import math
from dataclasses import dataclass

import numpy as np

from cajole.results import standard_error

LEVEL = 0.00135
"""The chance that noise alone passes for a gain: that of three standard errors of a normal."""

ROUNDING = 1e-9
"""Differences below this share of what is compared are rounding, however steady they are."""


@dataclass(frozen=True)
class Estimate:
    """A mean over independent runs.

    Attributes:
        mean: The mean.
        error: Its standard error. NaN for a single run.
        margin: How far the truth may lie from the mean on either side, by Student's t at `LEVEL`.
    """

    mean: float
    error: float
    margin: float

    @classmethod
    def of(cls, samples: np.ndarray) -> "Estimate":
        """From one number for each run."""
        return cls(float(samples.mean()), float(standard_error(samples)), float(margin_of_error(samples)))

    @classmethod
    def of_change(cls, before: np.ndarray, after: np.ndarray) -> "Estimate":
        """`after` less `before`, where each run of one had the random numbers of that run of the other."""
        change = cls.of(after - before)
        return cls(change.mean, change.error, change.margin + ROUNDING * float(np.abs([before, after]).max()))

    def less(self, other: "Estimate") -> "Estimate":
        """The difference from an estimate whose runs are not paired with its own."""
        errors, margins = math.hypot(self.error, other.error), math.hypot(self.margin, other.margin)
        return Estimate(self.mean - other.mean, errors, margins)

    @property
    def positive(self) -> bool:
        """Whether it is above zero by more than noise explains."""
        return self.mean > self.margin

    @property
    def negative(self) -> bool:
        """Whether it is below zero by more than noise explains."""
        return self.mean < -self.margin

    @property
    def significant(self) -> bool:
        """Whether it is either."""
        return self.positive or self.negative


def margin_of_error(samples: np.ndarray) -> np.ndarray:
    """The margin of the mean over the first axis. A single run says nothing of its spread, and has an infinite one."""
    from scipy.special import stdtrit

    if len(samples) < 2:
        return np.full(samples.shape[1:], math.inf)
    return stdtrit(len(samples) - 1, 1 - LEVEL) * standard_error(samples)
