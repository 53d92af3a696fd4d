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
LEANING = 2.0
"""Standard errors by which a mean is off zero before it is discounted. Discounting always would cost some power."""
MEMORY = 512
"""Rounds after which a running mean has forgotten its start, to rounding."""
SHORTEST_STRETCH, LONGEST_STRETCH = 32, 128
"""Rounds that one small product of matrices takes in."""
FILTER_STRETCH = 16
"""Rounds of a running mean that one such product takes in."""
MARKS = np.unique(np.rint(10 ** np.linspace(0, 12, 481))).astype(np.int64)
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
    share_filled = 1 - np.exp(round * math.log(1 - RATE))
    return surprise / np.sqrt(np.where(spread > 0, spread, 1.0)) * np.sqrt(share_filled)


def whiten(dither: Any) -> Any:
    """The dither's direction, at the length that gives each coordinate variance 1."""
    square_length = np.sum(dither * dither, axis=0)
    return dither * np.sqrt(len(dither) / np.where(square_length > 0, square_length, 1.0))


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


def centred(score: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score and the weight about the means, from those of responses whose first is the constant 1."""
    means = (weight[1:, 0] / np.maximum(weight[0, 0], 1))[:, None]
    return score[1:] - means * score[0], weight[1:, 1:] - means * weight[0, 1:]


class Surprises:
    """How far each of some series lies from the running mean of its earlier values."""

    def __init__(self, size: int) -> None:
        self.rounds = 0
        self._last, self._surprise, self._spread = np.zeros((3, size, 1))

    def advance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The surprises, the running means of their squares, and the surprises standardised."""
        # Built from differences, so that a series that stands still gives exact zeros at any level.
        steps = np.empty_like(values)
        steps[:, :1] = (values[:, :1] - self._last) if self.rounds else 0.0
        np.subtract(values[:, 1:], values[:, :-1], out=steps[:, 1:])
        surprises = _fading_sums(steps, self._surprise)
        spreads = _fading_sums(RATE * surprises**2, self._spread)
        rounds = np.arange(values.shape[1]) + self.rounds + 1 if self.rounds < MEMORY else MEMORY
        self._last, self._surprise, self._spread = (array[:, -1:].copy() for array in (values, surprises, spreads))
        self.rounds += values.shape[1]
        return surprises, spreads, standardise(surprises, spreads, rounds)


class Evidence:
    """The test as it runs. It rings, for good, when the log evidence reaches `threshold`.

    It is never more than `log_evidence`, which bounds false alarms exactly if the dither is fair. It is less where
    that would count what a slightly biased dither shares with a rival's trend.

    Args:
        shape: The number of responses, and of the dither's coordinates.
        threshold: From `alarm_threshold`.

    Attributes:
        score: The sum of each response times the dither. The first response is the constant 1.
        weight: The sum of each response times each other.
        latest: The log evidence after the last round.
        first_alarm_round: When it first reached the threshold, counted from 1.
    """

    def __init__(self, shape: tuple[int, int], threshold: float) -> None:
        self.threshold = threshold
        responses, coordinates = shape
        self.score, self.weight = np.zeros((1 + responses, coordinates)), np.zeros((1 + responses, 1 + responses))
        self.rounds, self.latest = 0, 0.0
        self.first_alarm_round: int | None = None
        self._kept: dict[int, float] = {}

    def advance(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        """Take in standardised responses and whitened dithers, as if the evidence were checked after each round."""
        # A round without a dither says nothing, so it must not add to the weight.
        probed = dithers.any(axis=0)
        regressors = np.empty((1 + len(responses), dithers.shape[1]))
        regressors[0] = probed
        np.multiply(responses, probed / math.sqrt(len(responses)), out=regressors[1:])
        # The bound that spares most of the checks is tight only while the weight grows by a modest factor.
        start = 0
        while start < dithers.shape[1]:
            stop = start + max(self.rounds, 4 * SHORTEST_STRETCH)
            self._advance(regressors[:, start:stop], dithers[:, start:stop])
            start = stop

    def history(self) -> tuple[np.ndarray, np.ndarray]:
        """Log-spaced rounds, with that of the alarm and the last, and the log evidence at each."""
        rounds, values = zip(*sorted({**self._kept, self.rounds: self.latest}.items()), strict=True)
        return np.array(rounds), np.array(values)

    def _advance(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        """The evidence is worked out only in the rounds that are kept, or where a bound cannot rule out an alarm."""
        first, last = self.rounds + 1, self.rounds + dithers.shape[1]
        # The evidence moves with the score over the root of the rounds, so later stretches may be longer.
        rough_root = 2 ** (self.rounds.bit_length() // 2)
        length = min(max(SHORTEST_STRETCH, rough_root // 2), LONGEST_STRETCH)
        responses, dithers = _stretches(responses, length), _stretches(dithers, length)
        scores, weights = _starts(self.score, responses, dithers), _starts(self.weight, responses, responses)

        marks = MARKS[(first <= MARKS) & (last >= MARKS)].tolist()
        checked = np.zeros(dithers.shape[1:], bool)
        checked.put(np.array([*marks, last]) - first, True)
        if self.first_alarm_round is None and last > first:
            near = np.flatnonzero(_rough_ceiling(scores, weights, responses) >= self.threshold)
            if len(near):
                ceiling = _ceiling(scores[1:, :, near], weights[1:, 1:, near], responses[1:, near], dithers[:, near])
                checked[near] |= ceiling >= self.threshold
            # What follows the last round is only filling.
            checked.flat[last - first + 1 :] = False

        stretches, places = np.nonzero(checked)
        scores = _totals_at(scores, responses, dithers, stretches, places)
        weights = _totals_at(weights, responses, responses, stretches, places)
        self.score, self.weight = scores[..., -1].copy(), weights[..., -1].copy()
        rounds, evidence = first + np.flatnonzero(checked), _discounted(scores, weights)

        if self.first_alarm_round is None and evidence.max() >= self.threshold:
            self.first_alarm_round = int(rounds[np.argmax(evidence >= self.threshold)])
            marks.append(self.first_alarm_round)
        self._kept.update(zip(marks, evidence[rounds.searchsorted(marks)].tolist(), strict=True))
        self.rounds, self.latest = last, float(evidence[-1])


def _discounted(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log evidence, but no more than that about the means in rounds where a dither and a response both lean."""
    evidence = log_evidence(scores[1:], weights[1:, 1:])
    dither_leans = (scores[0] ** 2 > LEANING**2 * weights[0, 0]).any(axis=0)
    response_leans = (weights[0, 1:] ** 2 > LEANING**2 * np.diagonal(weights).T[1:]).any(axis=0)
    if (both := dither_leans & response_leans).any():
        evidence[both] = np.minimum(evidence[both], log_evidence(*centred(scores[..., both], weights[..., both])))
    return evidence


def _rough_ceiling(scores: np.ndarray, weights: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """The most that the log evidence can reach in each stretch: the weight only grows, and the score only so fast."""
    size, coordinates, length = len(responses) - 1, scores.shape[1], responses.shape[2]
    root = np.linalg.cholesky(weights[1:, 1:, 0] + PRIOR * np.eye(size))
    shrink = np.linalg.inv(root)
    start = np.linalg.norm(np.tensordot(shrink, scores[1:], 1), axis=(0, 1))
    last_growth = responses[1:, -1] @ responses[1:, -1].T
    growth = np.concatenate([np.diff(weights[1:, 1:], axis=-1), last_growth[..., None]], axis=-1)
    travel = np.sqrt(np.maximum(np.tensordot(shrink.T @ shrink, growth, 2), 0) * coordinates * length)
    return ((start + travel) ** 2 - coordinates * np.log(root.diagonal() ** 2 / PRIOR).sum()) / 2


def _ceiling(scores: np.ndarray, weights: np.ndarray, responses: np.ndarray, dithers: np.ndarray) -> np.ndarray:
    """A closer bound, by stretch and round. It is exact for moves along the score at the start of the stretch."""
    coordinates, length = len(dithers), dithers.shape[2]
    scores, weights = scores.transpose(2, 0, 1), weights.transpose(2, 0, 1) + PRIOR * np.eye(len(weights))
    responses, dithers, inverses = responses.swapaxes(0, 1), dithers.swapaxes(0, 1), np.linalg.inv(weights)
    tilts = inverses @ scores
    start = np.sum(tilts * scores, axis=(1, 2)) - coordinates * np.linalg.slogdet(weights / PRIOR)[1]
    along = np.cumsum(np.sum(responses * (tilts @ dithers), axis=1), axis=1)
    travel = np.cumsum(np.sum(responses * (inverses @ responses), axis=1), axis=1) * np.arange(1, length + 1)
    return (start[:, None] + 2 * along + coordinates * travel) / 2


def _totals_at(
    starts: np.ndarray, left: np.ndarray, right: np.ndarray, stretches: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """The sums of outer products up to each of these rounds, given those at the start of every stretch."""
    totals = np.empty((*starts.shape[:2], len(stretches)))
    for stretch in np.unique(stretches):
        here = stretches == stretch
        first, last = places[here][[0, -1]]
        before = starts[..., stretch] + left[:, stretch, :first] @ right[:, stretch, :first].T
        products = left[:, None, stretch, first : last + 1] * right[:, stretch, first : last + 1]
        totals[..., here] = before[..., None] + np.cumsum(products, axis=-1)[..., places[here] - first]
    return totals


def _stretches(series: np.ndarray, length: int) -> np.ndarray:
    """The rounds by stretch and place in it. Zeros fill up the last of several."""
    rows, count = series.shape
    if count > length and count % length:
        series = np.concatenate([series, np.zeros((rows, -count % length))], axis=1)
    return series.reshape(rows, -1, min(count, length))


def _starts(before: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`before` plus the outer products of all rounds that precede each stretch."""
    totals = left[:, :-1].swapaxes(0, 1) @ right[:, :-1].transpose(1, 2, 0)
    return np.ascontiguousarray(np.cumsum(np.concatenate([before[None], totals]), axis=0).transpose(1, 2, 0))


def _fading_sums(terms: np.ndarray, before: np.ndarray, kept: float = 1 - RATE) -> np.ndarray:
    """Running sums of `terms`, which it overwrites, begun at `before`. A share is `kept` from round to round.

    This is `scipy.signal.lfilter` as products of small matrices. Those are twice as quick, and importing that module
    takes longer than reading and testing a million rounds.
    """
    stretches = _stretches(terms, FILTER_STRETCH)
    length = stretches.shape[2]
    powers = _powers(kept)[:length, :length]
    if stretches.shape[1] > 1:
        # What each stretch leaves to the next is itself such a series.
        ends = _fading_sums(stretches[:, :-1] @ powers[:, -1], before, kept**length)
        before = np.concatenate([before, ends], axis=1)
    stretches[..., 0] += kept * before
    return (stretches @ powers).reshape(len(terms), -1)[:, : terms.shape[1]]


@cache
def _powers(kept: float) -> np.ndarray:
    """What is left in round j of a term of round i."""
    rounds = np.arange(FILTER_STRETCH)
    return np.triu(kept ** abs(rounds - rounds[:, None]))
