"""Whether a response follows the dither of an earlier round, or foretells that of a later one."""

import math
from dataclasses import dataclass

import numpy as np

from cajole.deception.detection.flaws import LEVEL, SUSPICION, Flaw, critical_score
from cajole.leaks.evidence import RATE

MOST_LAG = 24
"""A day of hourly rounds."""
MOST_NUMBERS = 1 << 17
"""Lags are tried until this many numbers of the wider side have passed, which shows a correlation of 0.02 to 0.1."""
LAG_LEVEL = 0.01
"""The most chance of reporting any lag that nobody follows, in a log of a preset length."""
CLEAR = 3.0
"""Standard errors, about as many as an alarm takes."""


@dataclass(frozen=True, eq=False)
class Lag:
    """Following of an earlier round's dither.

    Attributes:
        rounds: How many rounds later the response comes.
        slopes: A row for each response, and a column for each coordinate of the dither.
        standard_errors: Of the same shape.
    """

    rounds: int
    slopes: np.ndarray
    standard_errors: np.ndarray

    @property
    def size(self) -> float:
        """The root of the sum of the squared slopes."""
        return float(np.linalg.norm(self.slopes))


class _Products:
    """For each lag from 1, the sums of a regression of some series on the dither."""

    def __init__(self, responses: int, dithers: int) -> None:
        self._cross = np.zeros((MOST_LAG, responses, dithers))
        self._sums, self._squares = np.zeros((2, MOST_LAG, responses))
        self._square_lengths = np.zeros(MOST_LAG)

    def add(self, lag: int, series: np.ndarray, dithers: np.ndarray, square_lengths: np.ndarray) -> None:
        self._cross[lag - 1] += series @ dithers.T
        self._sums[lag - 1] += series.sum(axis=1)
        self._squares[lag - 1] += (series * series) @ square_lengths
        self._square_lengths[lag - 1] += square_lengths.sum()

    def slopes(self, mean_dither: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By lag, response and coordinate, with their standard errors if the series ignore the dither."""
        size = len(mean_dither)
        variation = np.where(self._square_lengths > 0, self._square_lengths / size, np.inf)[:, None, None]
        slopes = (self._cross - self._sums[..., None] * mean_dither) / variation
        return slopes, np.broadcast_to(np.sqrt(self._squares / size)[..., None] / variation, slopes.shape)


class Lags:
    """Sums over surprises and dithers some rounds apart. Rounds are on the last axis.

    Attributes:
        rounds: How many of the first rounds the sums hold.
    """

    def __init__(self, responses: int, dithers: int) -> None:
        self._later, self._earlier = _Products(responses, dithers), _Products(responses, dithers)
        self._past_surprises, self._past_dithers = np.zeros((responses, MOST_LAG)), np.zeros((dithers, MOST_LAG))
        self.rounds = self._probed = 0
        self._sum, self._square_sum = np.zeros(dithers), 0.0
        self._repeats = np.zeros((MOST_LAG, dithers))

    def add(self, surprises: np.ndarray, dithers: np.ndarray) -> None:
        """Take in a block of rounds."""
        if self.rounds * max(len(surprises), len(dithers)) >= MOST_NUMBERS:
            return
        count = dithers.shape[1]
        all_surprises = np.hstack([self._past_surprises, surprises])
        all_dithers = np.hstack([self._past_dithers, dithers])
        squares = np.einsum("ij,ij->j", all_dithers, all_dithers)
        # A dither that is followed at once stays in the running mean, and so shows in later surprises. The response to
        # an earlier dither is therefore measured from the running mean as it stood before that dither.
        response = surprises
        for lag in range(1, MOST_LAG + 1):
            then = slice(MOST_LAG - lag, MOST_LAG - lag + count)
            response = response + RATE * all_surprises[:, then]
            self._later.add(lag, response, all_dithers[:, then], squares[then])
            self._earlier.add(lag, all_surprises[:, then], dithers, squares[MOST_LAG:])
            self._repeats[lag - 1] += np.vecdot(dithers, all_dithers[:, then])
        self._past_surprises, self._past_dithers = all_surprises[:, count:].copy(), all_dithers[:, count:].copy()
        self.rounds += count
        self._probed += int(np.count_nonzero(squares[MOST_LAG:]))
        self._sum += dithers.sum(axis=1)
        self._square_sum += squares[MOST_LAG:].sum()

    def followed(self, rows: slice) -> list[Lag]:
        """The lags at which these responses follow the dither, with slopes on a dither of mean square length 1."""
        if not self._probed:
            return []
        slopes, errors = self._later.slopes(self._sum / self.rounds)
        clear = abs(slopes) > critical_score(slopes.size, LAG_LEVEL) * errors
        length = math.sqrt(self._square_sum / self._probed)
        lags = np.flatnonzero(clear[:, rows].any(axis=(1, 2))).tolist()
        return [Lag(lag + 1, slopes[lag, rows] * length, errors[lag, rows] * length) for lag in lags]

    def foreseen(self) -> Flaw | None:
        """Nothing that happened earlier can go with a dither that is drawn afresh."""
        slopes, errors = self._earlier.slopes(self._sum / max(self.rounds, 1))
        scores = np.divide(abs(slopes), errors, out=np.zeros(slopes.shape), where=errors > 0).max(axis=(1, 2))
        if scores.max() <= critical_score(slopes.size, LEVEL):
            return None
        return Flaw(
            "foreseen",
            f"play moves with it {np.argmax(scores) + 1} round(s) before it is drawn",
            "If the rows are not oldest first, name the column of rounds or times (--order), and check that the "
            "columns are aligned. Otherwise the dither depends on the market, or is known in advance.",
        )

    def explanation(self, rows: slice, slopes: np.ndarray, errors: np.ndarray) -> Flaw | None:
        """Whether a dither that repeats itself, too little to be faulted, explains an alarm with these `slopes`."""
        if not self._probed:
            return None
        mean, mean_square = self._sum / self.rounds, self._square_sum / self.rounds / len(self._sum)
        autocorrelations = (self._repeats / self.rounds - mean**2) / mean_square
        error = np.linalg.norm(errors)

        # Following an earlier dither looks like following this one, as far as the two are alike.
        echo = sum(
            (lag.slopes * autocorrelations[lag.rounds - 1] for lag in self.followed(rows)), np.zeros(slopes.shape)
        )
        if np.linalg.norm(echo) > error / 2 and np.linalg.norm(slopes - echo) < CLEAR * error:
            return Flaw("serially dependent", "it repeats itself enough for following at a lag to explain the alarm")

        # Where the dither and the play merely drift alike, the round before shows as much as the round itself.
        drifts = (autocorrelations.sum(axis=0) > SUSPICION * math.sqrt(MOST_LAG / self.rounds)).any()
        before = self._earlier.slopes(mean)[0][0, rows] * math.sqrt(self._square_sum / self._probed)
        weights = np.divide(slopes, errors**2, out=np.zeros(slopes.shape), where=errors > 0)
        if drifts and np.vdot(weights, before) > np.vdot(weights, slopes) / 2:
            return Flaw("serially dependent", "it drifts, and play moves with it before it is drawn as much as after")
        return None
