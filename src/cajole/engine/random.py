"""Random numbers. Each distribution is arithmetic on uniform draws, so it serves symbols and plain numbers alike.

A run has its own SFC64 stream, whose first state is the run's block of Philox under the seed. A round splits 64-bit
words into two draws each, and discards a half that is left over.
"""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from cajole.engine.symbolic import Symbolic, reciprocal, symbols

TRUNCATION = 3.0
STREAM_WORDS = 4

# A minimax fit of the truncated normal's quantile over v, in powers of 1 - v^2, for v in (-1, 1). Its error, 2.4e-8, is
# below the spacing of 32-bit draws in the tails.
_QUANTILE_TOP = (
    2.999999976271819, 832.6323381910931, 70288.36266069356, 2095709.9905861546,
    21295085.087185774, 65792154.75265187, 48414160.895601206, 3910445.1788119315,
)  # fmt: skip
_QUANTILE_BOTTOM = (
    1.0, 295.7965367310461, 27259.923050852936, 918306.7188414388,
    11069375.109651402, 43799739.096478395, 47997484.1317885, 9456758.171212967,
)  # fmt: skip
SINE = tuple((-1) ** term / math.factorial(2 * term + 1) for term in range(8))
COSINE = tuple((-1) ** term / math.factorial(2 * term) for term in range(9))
"""Taylor series in the square of an angle, good to rounding up to pi / 4."""
NORMAL_TERMS = 6
"""So many terms of the cosine, and one fewer of the sine, place a normal draw to 1e-8 of its size."""


def polynomial(coefficients: Sequence[float], x: Any) -> Any:
    """Horner's rule, with the constant term first."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


class Random(ABC):
    """A source of random numbers for one round."""

    @abstractmethod
    def _draw(self, count: int) -> Any:
        """`count` numbers, uniform on (0, 1)."""

    def uniform(self, *shape: int) -> Any:
        """Uniform on (0, 1)."""
        return self._draw(math.prod(shape)).reshape(shape)

    def bernoulli(self, probability: Any) -> Any:
        """1 with `probability`, and otherwise 0. A certainty draws nothing."""
        if not isinstance(probability, Symbolic) and probability in (0, 1):
            return float(probability)
        return 1.0 * (self.uniform() < probability)

    def sign(self, *shape: int) -> Any:
        """1 or -1."""
        return np.where(self.uniform(*shape) < 0.5, -1.0, 1.0)

    def normal(self, count: int) -> Any:
        """Standard normal, by Box and Muller."""
        pairs = (count + 1) // 2
        length = np.sqrt(-2 * np.log(self.uniform(pairs)))
        return np.concatenate([length * side for side in self._circle(pairs, NORMAL_TERMS)])[:count]

    def truncated_normal(self, count: int) -> Any:
        """Standard normal, given that it lies within `TRUNCATION` of zero."""
        centred = 2 * self.uniform(count) - 1
        edge = 1 - centred * centred
        return centred * polynomial(_QUANTILE_TOP, edge) / polynomial(_QUANTILE_BOTTOM, edge)

    def sphere(self, dimension: int) -> Any:
        """Uniform on the unit sphere."""
        if dimension == 1:
            return self.sign(1)
        if dimension == 2:
            return np.concatenate(self._circle(1))
        normal = self.normal(dimension)
        return normal * reciprocal(np.sqrt(normal @ normal))

    def _circle(self, count: int, terms: int = len(COSINE)) -> tuple[Any, Any]:
        """The cosines and sines of uniform angles: a quarter of each angle, doubled twice, needs no branch."""
        quarter = (self.uniform(count) - 0.5) * (math.pi / 2)
        square = quarter * quarter
        cosine, sine = polynomial(COSINE[:terms], square), quarter * polynomial(SINE[: terms - 1], square)
        for _ in range(2):
            twice = 2 * sine
            cosine, sine = 1 - twice * sine, twice * cosine
        return cosine, sine


class SymbolicRandom(Random):
    """Hands out symbols, which a kernel fills from each run's stream in the same order."""

    def __init__(self) -> None:
        self.drawn: list[Symbolic] = []

    def _draw(self, count: int) -> Symbolic:
        self.drawn.append(symbols("uniform", count))
        return self.drawn[-1]


class Stream(Random):
    """The numbers that a kernel draws for one run, as plain numbers. Call `end_round` after each round."""

    def __init__(self, words: Sequence[int] | np.ndarray) -> None:
        self._generator = np.random.SFC64(0)
        self._generator.state = {**self._generator.state, "state": {"state": np.array(words, np.uint64)}}
        self._halves: list[int] = []

    @property
    def words(self) -> np.ndarray:
        """The state, from which another `Stream` carries on."""
        return self._generator.state["state"]["state"]

    def end_round(self) -> None:
        self._halves.clear()

    def _draw(self, count: int) -> np.ndarray:
        while len(self._halves) < count:
            self._halves.extend(divmod(int(self._generator.random_raw()), 2**32))
        drawn, self._halves = self._halves[:count], self._halves[count:]
        return _as_uniform(drawn)


class GivenRandom(Random):
    """Hands out the numbers that it was given."""

    def __init__(self, uniforms: Any) -> None:
        self._left = uniforms

    def _draw(self, count: int) -> Any:
        drawn, self._left = self._left[:count], self._left[count:]
        return drawn


class SystemRandom(Random):
    """Entropy from the operating system, which nobody can foretell from earlier draws."""

    def _draw(self, count: int) -> np.ndarray:
        return _as_uniform(np.frombuffer(secrets.token_bytes(4 * count), np.uint32))


def stream_starts(seed: int, runs: range) -> np.ndarray:
    """The first state of each run's stream: `STREAM_WORDS` rows, and a column for each run."""
    philox = np.random.Philox(key=seed, counter=runs.start)
    return np.ascontiguousarray(philox.random_raw((len(runs), STREAM_WORDS)).T)


def _as_uniform(halves: Any) -> np.ndarray:
    return (np.asarray(halves, float) + 0.5) / 2**32
