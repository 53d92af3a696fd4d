"""The anytime-valid test that a response does not follow a dither.

Arrays have rounds on their last axis. The plain functions also serve a single round, of numbers or of symbols.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from cajole.checks import as_number
from cajole.errors import InputError

RATE = 0.1
"""How fast running means forget."""
PRIOR = 10.0
"""The precision of the Gaussian mixture over alternatives (rho)."""
MEMORY = 512
"""Rounds after which a running mean has forgotten its start, to rounding."""
STRETCH = 32
"""Rounds that one small product of matrices takes in."""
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
    1 given the response and the past.
    """
    # An elimination, written out to serve many rounds at once, or symbols.
    total = 0.0
    while True:
        pivot, row = weight[0, 0] + PRIOR, score[0]
        total = total + np.sum(row * row, axis=0) / pivot - len(row) * np.log(pivot / PRIOR)
        if len(score) == 1:
            return total / 2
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
        rounds = np.arange(values.shape[1]) + self.rounds + 1 if self.rounds < MEMORY else MEMORY
        self._last, self._surprise, self._spread = (array[:, -1:].copy() for array in (values, surprises, spreads))
        self.rounds += values.shape[1]
        return surprises, spreads, standardise(surprises, spreads, rounds)


class Evidence:
    """The test as it runs. It rings, for good, when the log evidence reaches `threshold`."""

    def __init__(self, shape: tuple[int, int], threshold: float) -> None:
        self.threshold = threshold
        self.score, self.weight = np.zeros(shape), np.zeros((shape[0], shape[0]))
        self.rounds, self.latest = 0, 0.0
        self.first_alarm_round: int | None = None
        self._kept: dict[int, float] = {}

    def advance(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        """Take in standardised responses and whitened dithers, as if the evidence were checked after each round.

        It is worked out only in the rounds that are kept, or where a bound cannot rule out an alarm.
        """
        # That bound is tight only while the weight grows by a modest factor.
        while dithers.shape[1] > (count := max(self.rounds, 4 * STRETCH)):
            self.advance(responses[:, :count], dithers[:, :count])
            responses, dithers = responses[:, count:], dithers[:, count:]
        first, last = self.rounds + 1, self.rounds + dithers.shape[1]
        responses, dithers = _stretches(responses / math.sqrt(len(responses))), _stretches(dithers)
        scores, weights = _starts(self.score, responses, dithers), _starts(self.weight, responses, responses)
        kept = np.append(MARKS[slice(*MARKS.searchsorted([first, last + 1]))], last)
        checked = np.zeros(dithers.shape[1:], bool)
        checked.put(kept - first, True)
        if self.first_alarm_round is None and last > first:
            checked[_ceiling(scores, self.weight, responses, dithers) >= self.threshold] = True
        wanted = checked.any(axis=1)
        responses, dithers = responses[:, wanted], dithers[:, wanted]
        scores = scores[..., wanted, None] + np.cumsum(responses[:, None] * dithers, axis=-1)
        weights = weights[..., wanted, None] + np.cumsum(responses[:, None] * responses, axis=-1)
        evidence = np.full(checked.shape, -np.inf)
        evidence[checked] = log_evidence(scores[..., checked[wanted]], weights[..., checked[wanted]])
        if self.first_alarm_round is None and evidence.max() >= self.threshold:
            self.first_alarm_round = first + int(np.argmax(evidence >= self.threshold))
            kept = np.append(self.first_alarm_round, kept)
        *marked, (self.rounds, self.latest) = zip(kept.tolist(), evidence.take(kept - first).tolist(), strict=True)
        self._kept.update(marked)
        self.score, self.weight = scores[..., -1, -1].copy(), weights[..., -1, -1].copy()

    def history(self) -> tuple[np.ndarray, np.ndarray]:
        """Log-spaced rounds, with that of the alarm and the last, and the log evidence at each."""
        rounds, values = zip(*sorted({**self._kept, self.rounds: self.latest}.items()), strict=True)
        return np.array(rounds), np.array(values)


def _ceiling(scores: np.ndarray, weight: np.ndarray, responses: np.ndarray, dithers: np.ndarray) -> np.ndarray:
    """The most that the log evidence can reach in each stretch: the `weight` only grows, and the score moves so far."""
    root = np.linalg.cholesky(weight + PRIOR * np.eye(len(weight)))
    shrink = np.linalg.inv(root)
    sizes, moves = np.tensordot(shrink, scores, 1), np.tensordot(shrink, responses, 1)
    size = np.sqrt(np.einsum("ijs,ijs->s", sizes, sizes))
    travel = np.sqrt(np.einsum("isk,isk->s", moves, moves) * len(dithers) * STRETCH)
    return ((size + travel) ** 2 - len(dithers) * np.log(root.diagonal() ** 2 / PRIOR).sum()) / 2


def _stretches(series: np.ndarray) -> np.ndarray:
    """The rounds by stretch and place in it. Zeros fill up the last of several."""
    rows, count = series.shape
    if count > STRETCH and count % STRETCH:
        series = np.concatenate([series, np.zeros((rows, -count % STRETCH))], axis=1)
    return series.reshape(rows, -1, min(count, STRETCH))


def _starts(before: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`before` plus the outer products of all rounds that precede each stretch."""
    totals = left[:, :-1].swapaxes(0, 1) @ right[:, :-1].transpose(1, 2, 0)
    return np.ascontiguousarray(np.cumsum(np.concatenate([before[None], totals]), axis=0).transpose(1, 2, 0))


def _fade(terms: np.ndarray, before: np.ndarray, decay: float = 1 - RATE) -> np.ndarray:
    """Running sums, begun at `before`, in which each term shrinks by `decay` a round."""
    stretches = _stretches(terms)
    length = stretches.shape[2]
    powers = _powers(decay)[: length + 1, : length + 1]
    sums = stretches @ powers[1:, 1:]
    if sums.shape[1] > 1:
        # The ends of the stretches are themselves such a series.
        before = np.concatenate([before, _fade(sums[:, :-1, -1], before, decay**STRETCH)], axis=1)
    sums += before[..., None] * powers[0, 1:]
    return sums.reshape(len(terms), -1)[:, : terms.shape[1]]


@cache
def _powers(decay: float) -> np.ndarray:
    """What is left in round j of a term of round i."""
    rounds = np.arange(STRETCH + 1)
    return np.triu(decay ** abs(rounds - rounds[:, None]))
