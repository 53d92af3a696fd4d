"""The anytime-valid test that a response does not follow a dither.

Arrays have rounds on their last axis. The plain functions also serve a single round, of numbers or of symbols.
"""

import math
from typing import Any

import numpy as np

from cajole.engine.checks import as_number
from cajole.errors import InputError

RATE = 0.1
"""How fast running means forget."""
PRIOR = 10.0
"""The precision of the Gaussian mixture over alternatives (rho)."""
MEMORY = 512
"""Rounds after which a running mean has forgotten a value, to rounding."""
MARKS = np.unique(np.rint(10 ** np.linspace(0, 12, 1201))).astype(np.int64)
"""The rounds at which the evidence is kept for a figure."""


def as_level(alpha: Any) -> float:
    """`alpha` as the chance of a false alarm."""
    if not 0 < as_number(alpha, "alpha") < 1:
        raise InputError(f"alpha must lie strictly between 0 and 1, got {alpha:g}. For 5%, give 0.05.")
    return float(alpha)


def alarm_threshold(alpha: float, suspects: int = 1) -> float:
    """By Ville's inequality, honest play ever reaches this log evidence with a chance of at most alpha in all."""
    return math.log(suspects) - math.log(alpha)


def standardise(surprise: Any, spread: Any, round: Any) -> Any:
    """`surprise` in units of its recent size. `spread` is the running mean of its square, begun at zero.

    That mean includes this round, which bounds the result. Taking only the sign would be as valid, but blind where a
    suspect's own dither of +-1 outweighs what she injects.
    """
    return surprise * np.sqrt(1 - np.exp(round * math.log(1 - RATE))) / np.sqrt(np.where(spread > 0, spread, 1.0))


def whiten(dither: Any) -> Any:
    """The dither's direction, at the length that gives each coordinate variance 1."""
    square = np.sum(dither * dither, axis=0)
    return dither * np.sqrt(len(dither) / np.where(square > 0, square, 1.0))


def log_evidence(score: Any, weight: Any) -> Any:
    """tr(S' (V + rho I)^-1 S) / 2 - n log det(I + V / rho) / 2 for the `score` S, of n columns, and the `weight` V.

    Its exponential is a supermartingale that starts at 1, as long as each whitened dither is sub-Gaussian with variance
    1 given the response and the past. Gaussian elimination, written out, serves many rounds at once.
    """
    total = 0.0
    while True:
        pivot, row = weight[0, 0] + PRIOR, score[0]
        total = total + (np.sum(row * row, axis=0) / pivot - len(row) * np.log(pivot / PRIOR)) / 2
        if len(score) == 1:
            return total
        ratios = (weight[1:, 0] / pivot)[:, None]
        score, weight = score[1:] - ratios * row, weight[1:, 1:] - ratios * weight[0, 1:]


class Surprises:
    """How far each of some series lies from the running mean of its earlier values."""

    def __init__(self, size: int) -> None:
        self.rounds = 0
        self._last, self._surprise, self._spread = np.zeros((3, size, 1))

    def advance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The surprises, the running means of their squares, and the surprises standardised."""
        # Built from differences, so that a series that stands still gives exact zeros at any level.
        earlier = np.concatenate([self._last if self.rounds else values[:, :1], values[:, :-1]], axis=1)
        surprises = _fade(values - earlier, self._surprise)
        spreads = _fade(RATE * surprises**2, self._spread)
        rounds = np.arange(self.rounds + 1, self.rounds + values.shape[1] + 1)
        self._last, self._surprise, self._spread = (array[:, -1:].copy() for array in (values, surprises, spreads))
        self.rounds += values.shape[1]
        return surprises, spreads, standardise(surprises, spreads, np.minimum(rounds, MEMORY))


class Evidence:
    """The test as it runs. It rings, for good, when the log evidence reaches `threshold`."""

    def __init__(self, shape: tuple[int, int], threshold: float) -> None:
        self.threshold = threshold
        self.score, self.weight = np.zeros(shape), np.zeros((shape[0], shape[0]))
        self.rounds, self.latest = 0, 0.0
        self.first_alarm_round: int | None = None
        self._kept: dict[int, float] = {}

    def advance(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        """Take in standardised responses and whitened dithers, and check the evidence after each round."""
        responses = responses / math.sqrt(len(responses))
        scores = self.score[..., None] + np.cumsum(responses[:, None] * dithers, axis=-1)
        weights = self.weight[..., None] + np.cumsum(responses[:, None] * responses, axis=-1)
        evidence, first = log_evidence(scores, weights), self.rounds + 1
        kept = MARKS[slice(*MARKS.searchsorted([first, first + len(evidence)]))].tolist()
        if self.first_alarm_round is None and evidence.max() >= self.threshold:
            self.first_alarm_round = first + int(np.argmax(evidence >= self.threshold))
            kept.append(self.first_alarm_round)
        self._kept |= {round: float(evidence[round - first]) for round in kept}
        self.score, self.weight = scores[..., -1].copy(), weights[..., -1].copy()
        self.rounds, self.latest = self.rounds + len(evidence), float(evidence[-1])

    def history(self) -> tuple[np.ndarray, np.ndarray]:
        """Log-spaced rounds, with that of the alarm and the last, and the log evidence at each."""
        rounds, values = zip(*sorted({**self._kept, self.rounds: self.latest}.items()), strict=True)
        return np.array(rounds), np.array(values)


def _fade(terms: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Sums, in place, in which each term fades at `RATE`. Each pass doubles the number of rounds that they span."""
    terms[:, :1] += (1 - RATE) * before
    span = 1
    while span < min(terms.shape[1], MEMORY):
        terms[:, span:] += (1 - RATE) ** span * terms[:, :-span]
        span *= 2
    return terms
