"""What a whole log says: the coupling and its errors, tests at a fixed horizon, and what it could have shown.

Each keeps sums of a fixed size, so a log of any length streams through. Rounds are on the last axis.
"""

import math
from dataclasses import dataclass

import numpy as np

from cajole.leaks.evidence import PRIOR, RATE

POWER = 0.9
"""The chance of an alarm at the smallest coupling that a log could have shown."""
BLOCK = 16_384
"""The rounds worked on at once: few enough to stay in the processor's cache."""
_POWER_QUANTILE = 1.2816
_CACHED_NUMBERS = 1 << 15
_EXPONENTS = 2100
"""More than the binary exponents that a float can have."""


@dataclass(frozen=True)
class FixedTest:
    """A chi-square test, valid only if the length of the log was chosen without looking at it."""

    statistic: float
    degrees: int

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.degrees, self.statistic)) if self.degrees else 1.0

    def summary(self) -> dict[str, float]:
        return {"statistic": self.statistic, "degrees_of_freedom": self.degrees, "p_value": self.p_value}


def fixed_test(score: np.ndarray, weight: np.ndarray) -> FixedTest:
    """tr(S' V^-1 S), on the directions in which the response moved at all."""
    sizes, axes = np.linalg.eigh(weight)
    moved = sizes > 1e-10 * sizes[-1]
    return FixedTest(float(np.sum((axes.T @ score)[moved] ** 2 / sizes[moved, None])), score[moved].size)


class Regression:
    """Least squares of responses on dithers, with errors that are robust to heteroscedasticity (the sandwich).

    So that a log streams through, each batch's residuals are those of the fit up to its end.
    """

    def __init__(self, responses: int, dithers: int) -> None:
        self.count, self._size, self._pairs = 0, dithers, np.triu_indices(dithers)
        self._open = np.zeros((dithers + responses, 0))
        self._products = np.zeros((dithers + responses, dithers))
        self._squares = np.zeros((responses, len(self._pairs[0])))

    def add(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        self.count += dithers.shape[1]
        rounds = np.vstack([dithers, responses])
        self._open = np.hstack([self._open, rounds]) if self._open.size else rounds
        while self._open.shape[1] >= BLOCK:
            self._products, self._squares = self._sums_with(self._open[:, :BLOCK])
            self._open = self._open[:, BLOCK:]

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The slopes on a dither whose mean square length is 1, and the covariance of each row of them.

        Both are NaN if the dithers are too few, or leave a direction out.
        """
        size, (left, right) = self._size, self._pairs
        products, squares = self._sums_with(self._open)
        gram, cross = products[:size], products[size:]
        if self.count <= size or np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-10) < size:
            return np.full(cross.shape, np.nan), np.full((*cross.shape, size), np.nan)
        inverse, square_length = np.linalg.inv(gram), np.trace(gram) / self.count
        middle = np.zeros((*cross.shape, size))
        middle[:, left, right] = middle[:, right, left] = squares
        covariances = inverse @ middle @ inverse * (square_length * self.count / (self.count - size))
        return cross @ inverse * math.sqrt(square_length), covariances

    def _sums_with(self, rounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every series times each dither, and each squared residual times each pair of dithers, with these rounds."""
        size, (left, right) = self._size, self._pairs
        products, squares = self._products + rounds @ rounds[:size].T, self._squares.copy()
        slopes = products[size:] @ np.linalg.pinv(products[:size], hermitian=True)
        step = max(256, _CACHED_NUMBERS // len(left))
        for start in range(0, rounds.shape[1], step):
            dithers, responses = rounds[:size, start : start + step], rounds[size:, start : start + step]
            squares += (responses - slopes @ dithers) ** 2 @ (dithers[left] * dithers[right]).T
        return products, squares


class Noise:
    """How large each response's surprises have been: the rounds in each octave of their running mean square."""

    def __init__(self, responses: int) -> None:
        self._counts, self._sums = np.zeros((2, responses, _EXPONENTS))
        self._anchors = np.zeros(responses)

    def add(self, spreads: np.ndarray) -> None:
        for index, row in enumerate(spreads):
            # Octaves are counted from the first spread, so that units do not decide where they begin.
            if not self._anchors[index] and row.any():
                self._anchors[index] = math.frexp(math.pi * row[np.argmax(row > 0)])[0]
            octaves = np.where(row > 0, np.frexp(row / (self._anchors[index] or 1))[1] + _EXPONENTS - 1025, 0)
            self._counts[index] += np.bincount(octaves, minlength=_EXPONENTS)
            self._sums[index] += np.bincount(octaves, row, _EXPONENTS)

    def smallest_slope(self, rows: slice, dithers: int, threshold: float) -> float:
        """The size of a steady slope in `rows` that would have rung the alarm by now with a chance of about `POWER`.

        It is that of the noisiest row, and infinite if the log is too short for any.
        """
        counts, sums = self._counts[rows], self._sums[rows]
        if not (rounds := counts[0].sum()):
            return math.inf
        weight = rounds / len(counts)
        needed = 2 * threshold + len(counts) * dithers * math.log1p(weight / PRIOR)
        # A round's own surprise is part of the spread that it is divided by, which costs about RATE of the signal.
        correlation = (math.sqrt(needed * (1 + PRIOR / weight)) + _POWER_QUANTILE) / math.sqrt(rounds) / (1 - RATE)
        if correlation >= 1:
            return math.inf
        return math.sqrt(dithers) * max(map(_signal_for, counts, sums, [correlation] * len(counts)))


class Difference:
    """Whether a player's gradient estimate differs between the rounds that she refreshed and the others."""

    def __init__(self, size: int) -> None:
        self._counts, self._sums, self._squares = np.zeros(2), np.zeros((2, size)), np.zeros((2, size, size))

    def add(self, gradients: np.ndarray, refreshed: np.ndarray) -> None:
        for side, part in enumerate([gradients[:, ~refreshed], gradients[:, refreshed]]):
            self._counts[side] += part.shape[1]
            self._sums[side] += part.sum(axis=1)
            self._squares[side] += part @ part.T

    def test(self) -> FixedTest | None:
        """None unless there are rounds of both kinds."""
        if not self._counts.all():
            return None
        shares = np.array([1, -1]) / self._counts
        return fixed_test((shares @ self._sums)[:, None], np.tensordot(shares**2, self._squares, 1))


def _signal_for(counts: np.ndarray, sums: np.ndarray, correlation: float) -> float:
    """The size of a signal whose correlation with itself plus this noise is `correlation`, on average over rounds."""
    seen = counts > 0
    shares, noises = counts[seen] / counts.sum(), np.sqrt(sums[seen] / counts[seen])
    if shares[noises == 0].sum() >= correlation:
        return 0.0
    low, high = np.log(noises[noises > 0][[0, -1]]) + np.array([-40, 20])
    for _ in range(40):
        middle = (low + high) / 2
        reached = shares @ (1 / np.hypot(1, noises / math.exp(middle))) >= correlation
        low, high = (low, middle) if reached else (middle, high)
    return math.exp(high)
