"""What a whole log says: the coupling and its errors, tests at a fixed horizon, and what it could have shown.

Each keeps sums of a fixed size, so a log of any length streams through. Rounds are on the last axis.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cajole.leaks.evidence import PRIOR, RATE

POWER = 0.9
"""The chance of an alarm at the smallest coupling that a log could have shown."""
MOST_PAIRED = 3
"""The most coordinates for which the sandwich keeps a sum for every pair, whose number grows with their square."""
BLOCK = 16_384
"""The rounds worked on at once: few enough to stay in the processor's cache."""
_POWER_QUANTILE = NormalDist().inv_cdf(POWER)
_NOISE_STRIDE = 32
"""In a full block, one round in this many shows the size of the noise well enough for two digits."""
_EXPONENTS = 2100
"""More than the binary exponents that a float can have."""
_OCTAVE_OF_ONE = _EXPONENTS - 1025
"""The place of the exponent 0 among those. No float has one above 1024."""
_SINGULAR = 1e-10
"""An eigenvalue below this share of the largest is rounding, and stands for a direction in which nothing moved."""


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
    moved = sizes > _SINGULAR * sizes[-1]
    return FixedTest(float(np.sum((axes.T @ score)[moved] ** 2 / sizes[moved, None])), score[moved].size)


class Regression:
    """Least squares of responses on dithers and a constant, with errors robust to heteroscedasticity (the sandwich).

    So that a log streams through, each block's residuals are those of the fit up to its end. For a wide dither, the
    size of the residuals may vary with time and with its length, but is taken not to vary with its direction.

    Attributes:
        count: The rounds taken in.
    """

    def __init__(self, responses: int, dithers: int) -> None:
        self.count = self._probed = 0
        self._gram = np.zeros((dithers + 1, dithers + 1))
        self._cross = np.zeros((responses, dithers + 1))
        self._pairs = np.triu_indices(dithers + 1) if dithers <= MOST_PAIRED else None
        self._squares = np.zeros((responses, len(self._pairs[0]) if self._pairs else 1))
        self._unit = 0.0

    def add(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        """Take in a block of rounds."""
        self.count += dithers.shape[1]
        self._probed += int(np.count_nonzero(dithers.any(axis=0)))
        # The constant is of the dither's own size, so that no unit makes either negligible beside the other.
        self._unit = self._unit or abs(dithers).max(initial=0)
        regressors = np.vstack([dithers, np.full(dithers.shape[1], self._unit)])
        self._gram += regressors @ regressors.T
        self._cross += responses @ regressors.T
        residuals = self._cross @ np.linalg.pinv(self._gram, hermitian=True) @ regressors
        residuals -= responses
        residuals *= residuals
        if self._pairs:
            self._squares += residuals @ (regressors[self._pairs[0]] * regressors[self._pairs[1]]).T
        else:
            self._squares[:, 0] += residuals @ np.einsum("ij,ij->j", dithers, dithers)

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The slopes on a dither whose mean square length is 1, and the covariance of each row of them.

        Rounds without a dither do not count in that mean. Both results are NaN if the dithers are too few, or leave a
        direction out.
        """
        responses, size = len(self._cross), len(self._gram) - 1
        if self.count <= size + 1 or np.linalg.matrix_rank(self._gram, hermitian=True, rtol=_SINGULAR) <= size:
            return np.full((responses, size), np.nan), np.full((responses, size, size), np.nan)
        inverse = np.linalg.inv(self._gram)[:, :size]
        square_length = np.trace(self._gram[:size, :size]) / self._probed
        if self._pairs:
            middle, (left, right) = np.zeros((responses, size + 1, size + 1)), self._pairs
            middle[:, left, right] = middle[:, right, left] = self._squares
        else:
            middle = np.multiply.outer(self._squares[:, 0] / np.trace(self._gram[:size, :size]), self._gram)
        covariances = inverse.T @ middle @ inverse * (square_length * self.count / (self.count - size - 1))
        return self._cross @ inverse * math.sqrt(square_length), covariances


class Noise:
    """How large each response's surprises have been: the rounds in each octave of their running mean square."""

    def __init__(self, responses: int) -> None:
        self._counts, self._sums = np.zeros((2, responses, _EXPONENTS))
        self._anchors = np.zeros(responses)

    def add(self, spreads: np.ndarray) -> None:
        """Take in a block of running mean squares."""
        stride = _NOISE_STRIDE if spreads.shape[1] == BLOCK else 1
        for index, row in enumerate(spreads[:, ::stride]):
            # Octaves are counted from the first spread, so that units do not decide where they begin. The factor
            # of pi keeps that spread itself off an edge.
            if not self._anchors[index] and row.any():
                self._anchors[index] = math.frexp(math.pi * row[np.argmax(row > 0)])[0]
            octaves = np.where(row > 0, np.frexp(row / (self._anchors[index] or 1))[1] + _OCTAVE_OF_ONE, 0)
            self._counts[index] += stride * np.bincount(octaves, minlength=_EXPONENTS)
            self._sums[index] += stride * np.bincount(octaves, row, _EXPONENTS)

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
        """Take in a block of gradient estimates, and which of their rounds were refreshed."""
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
    # The correlation rises smoothly with the signal's logarithm, so a table of it is read backwards.
    least, most = np.log(noises[noises > 0][[0, -1]])
    signals = np.linspace(least - 15, most + 5, 1000)
    reached = shares @ (1 / np.hypot(1, noises[:, None] / np.exp(signals)))
    return math.exp(np.interp(correlation, reached, signals))
