"""The answer of a linear program over the equilibria of a game."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class ExactSolution(NamedTuple):
    """The distribution and the weights of an optimum, as fractions."""

    distribution: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Optimum:
    """The highest or lowest mean of an objective over some equilibria.

    Attributes:
        value: That mean.
        distribution: The equilibrium that attains it: a probability for each profile, in the game's shape.
        weights: The dual solution, a weight for each deviation. With the weighted gains subtracted (for a maximum) or
            added (for a minimum), the objective passes `value` at no profile.
        exact: The distribution and the weights as fractions, if they were found as such.
    """

    value: float
    distribution: np.ndarray
    weights: np.ndarray
    exact: ExactSolution | None = None

    @property
    def most_precise(self) -> "ExactSolution | Optimum":
        """The distribution and the weights as fractions if they are known as such, and else as floats."""
        return self.exact or self
