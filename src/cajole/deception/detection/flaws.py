"""Dithers that void the guarantee, which needs each one drawn afresh, centred, and alike in all directions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cajole.leaks.evidence import whiten

LEVEL = 1e-5
"""About the chance that one check finds fault with sound dithers."""
SUSPICION = 2.0
"""Standard errors. This lenient bar serves only for a cause that is large enough to explain an alarm."""
NEAR_LAGS = 4
"""Lags at which each coordinate is checked against itself over the whole log."""
OPENING = 1 << 16
"""The first rounds, in which every lag is checked, and each coordinate against the others."""
LEAST_OVERLAP = 32
ROUNDS_PER_SUMMED_LAG = 40
"""A sum of autocorrelations is about normal only while it spans this small a part of the log."""
LEFT, RETURNED = 0.5, 0.9
"""A dither is periodic if its autocorrelation falls below the first of these, and then rises above the second."""
MOST_DESIGNED_LEVELS = 20
"""A dither with more distinct values than this is drawn from a continuum, or is no dither at all."""
RADIUS_SLACK = 1.2
"""How far a stated radius may fall short of the probe's size by rounding and chance."""

DRAW_AFRESH = "Draw each dither afresh and uniformly on the sphere, from a source that nobody can guess. Log again."
RANDOMISE = "Observed prices cannot stand in for a dither. Randomise your own action, and log what you drew."
NAME_BLOCKS = (
    f"If each dither was held for a block of rounds, name the column of blocks (--block). If not: {DRAW_AFRESH}"
)


@dataclass(frozen=True)
class Flaw:
    """Why the chance of a false alarm is not bounded.

    Attributes:
        kind: "periodic", "serially dependent", "not centred", "uneven", "absent", "decoy played", "clipped", "foreseen"
            or "an observed price".
        detail: What was seen.
        remedy: What to do.
    """

    kind: str
    detail: str
    remedy: str = DRAW_AFRESH


class DitherCheck:
    """Sums over the directions of dithers, which come with rounds on the last axis."""

    def __init__(self, size: int) -> None:
        self._offered = self._count = 0
        self._direction_sum, self._sum, self._squares = np.zeros((3, size))
        self._own_products = np.zeros((NEAR_LAGS + 1, size))
        self._recent, self._opening = np.zeros((size, NEAR_LAGS)), np.zeros((size, 0))
        self._played, self._played_squares = np.zeros((2, size, size))

    def add(self, dithers: np.ndarray, directions: np.ndarray) -> None:
        """Take in a block of dithers, as logged and whitened."""
        self._offered += dithers.shape[1]
        # A round without a dither adds nothing to the evidence, so it cannot spoil it.
        if not (probed := directions.any(axis=0)).all():
            dithers, directions = dithers[:, probed], directions[:, probed]
        if self._count < OPENING:
            self._opening = np.hstack([self._opening, dithers[:, : OPENING - self._count]])
        count = directions.shape[1]
        joined = np.hstack([self._recent, directions])
        for lag, products in enumerate(self._own_products):
            products += np.vecdot(directions, joined[:, NEAR_LAGS - lag :][:, :count])
        self._count, self._recent = self._count + count, joined[:, -NEAR_LAGS:].copy()
        self._direction_sum += directions.sum(axis=1)
        self._sum += dithers.sum(axis=1)
        self._squares += np.vecdot(dithers, dithers)

    def add_played(self, decoys: np.ndarray, played: np.ndarray) -> None:
        """Take in whitened decoys, and the directions played in their place, which must owe nothing to them."""
        self._played += decoys @ played.T
        self._played_squares += decoys**2 @ played.T**2

    def flaws(self) -> list[Flaw]:
        """What is wrong with the dithers so far."""
        if not self._count:
            return [Flaw("absent", "it is zero in every round")] if self._offered else []
        products, counts = self._mean_products()
        dependence, unevenness = self._dependence(products[1:], counts), self._unevenness(products[0], counts)
        found = [dependence, self._offset(), unevenness, self._decoy_played(), self._demeaned()]
        return [flaw for flaw in found if flaw]

    def _mean_products(self) -> tuple[np.ndarray, np.ndarray]:
        """By lag from 0 and pair of coordinates, and the number of rounds behind each pair."""
        opening, own = whiten(self._opening), np.arange(len(self._sum))
        length = opening.shape[1]
        products = np.array([opening[:, lag:] @ opening[:, : max(length - lag, 0)].T for lag in range(NEAR_LAGS + 1)])
        counts = np.full(products.shape[1:], length)
        products[:, own, own], counts[own, own] = self._own_products, self._count
        return products / counts, counts

    def _offset(self) -> Flaw | None:
        means = self._direction_sum / self._count
        if not stands_out(means * math.sqrt(self._count)):
            return None
        worst = np.argmax(abs(means))
        return Flaw(
            "not centred",
            f"coordinate {worst + 1} averages {means[worst]:+.2g} of its usual size",
            f"Log two arms as -1 and +1, and any other dither as its offset from the action. Or else: {DRAW_AFRESH}",
        )

    def _unevenness(self, products: np.ndarray, counts: np.ndarray) -> Flaw | None:
        excess = products - np.eye(len(self._sum))
        # Squares have a longer tail than products of two coordinates.
        if not stands_out(excess / 2 * np.sqrt(counts)):
            return None
        share = (1 + np.linalg.eigvalsh(excess)[-1]) / len(excess)
        return Flaw(
            "uneven",
            f"one direction holds {share:.0%} of its variance, in place of {1 / len(excess):.0%}",
            f"If the coordinates are dithered at different scales, give a radius for each. If not: {DRAW_AFRESH}",
        )

    def _decoy_played(self) -> Flaw | None:
        if not stands_out(self._played / np.sqrt(np.maximum(self._played_squares, 1))):
            return None
        detail = "in refreshed rounds the direction played follows the decoy"
        return Flaw("decoy played", detail, "Log as the decoy the dither that was discarded.")

    def _demeaned(self) -> Flaw | None:
        """Draws from a continuum miss a mean of zero by about their standard error. Deviations from a mean hit it."""
        for coordinate in np.flatnonzero(abs(self._sum) < LEVEL * np.sqrt(self._squares)):
            if _is_continuous(self._opening[coordinate]):
                return Flaw("an observed price", "it sums to exactly zero, as a series less its mean does", RANDOMISE)
        return None

    def _dependence(self, products: np.ndarray, counts: np.ndarray) -> Flaw | None:
        far, overlaps = _autocorrelations(self._opening)
        scores = far * np.sqrt(overlaps)
        if stands_out(scores):
            # A slow drift is also close to its recent past; only a cycle leaves it and comes back.
            back = (far > RETURNED) & (np.minimum.accumulate(far, axis=1) < LEFT)
            if back.any():
                return Flaw("periodic", f"it comes back to itself after {np.argmax(back.any(axis=0)) + 1:,} rounds")
            coordinate, lag = np.unravel_index(np.argmax(abs(scores)), scores.shape)
            return _serial(far[coordinate, lag], f"at lag {lag + 1:,}")
        means = self._direction_sum / self._count
        near = products - np.outer(means, means)
        if stands_out(near * np.sqrt(counts)):
            lag, *entry = np.unravel_index(np.argmax(near**2 * counts), near.shape)
            return _serial(near[lag, *entry], f"at lag {lag + 1}")
        # A slow drift under noise is too faint to show at any one lag, and adds up over many.
        spans = np.arange(1, self._opening.shape[1] // ROUNDS_PER_SUMMED_LAG + 1)
        summed = np.cumsum(scores[:, : len(spans)], axis=1) / np.sqrt(spans)
        if stands_out(summed):
            coordinate, lag = np.unravel_index(np.argmax(abs(summed)), summed.shape)
            return _serial(far[coordinate, : lag + 1].mean(), f"on average over {lag + 1:,} lags")
        return None


def observed_price(dithers: np.ndarray, others: Mapping[str, np.ndarray], radii: np.ndarray) -> Flaw | None:
    """A "dither" that is another column less a constant, and so is in its units, yet is larger than the probe.

    Args:
        dithers: Shape (coordinates, rounds), with NaN where a row has no number.
        others: The log's other columns of numbers, by heading, but not the suspects'.
        radii: One for each coordinate.
    """
    for dither, radius in zip(dithers, radii, strict=True):
        known = np.isfinite(dither)
        if not _is_continuous(dither[known]) or (size := dither[known].std()) < RADIUS_SLACK * radius:
            continue
        for heading, column in others.items():
            # Quantiles, since a few rows may be totals. A tenth of the size allows for rounding.
            low, high = np.quantile(np.nan_to_num((column - dither)[known]), [0.02, 0.98])
            if high - low < size / 10 and abs(low) > size:
                detail = (
                    f"it is the column {heading!r} less a constant, and varies by {size:.2g}, so it holds more than a "
                    f"dither of radius {radius:g}"
                )
                return Flaw("an observed price", detail, RANDOMISE)
    return None


def stands_out(scores: np.ndarray, level: float = LEVEL) -> bool:
    """Whether any of these scores, each with mean 0 and variance 1 by chance, is too large to be chance."""
    return bool(scores.size) and bool((abs(scores) > critical_score(scores.size, level)).any())


def critical_score(count: int, level: float) -> float:
    """What the largest of `count` sub-Gaussian scores passes in size with a chance of at most `level`."""
    return math.sqrt(2 * math.log(2 * count / level))


def _is_continuous(values: np.ndarray) -> bool:
    return len(np.unique(values)) > MOST_DESIGNED_LEVELS


def _serial(correlation: float, where: str) -> Flaw:
    detail = f"it has correlation {correlation:+.2g} with itself {where}"
    return Flaw("serially dependent", detail, NAME_BLOCKS if correlation > 0 else DRAW_AFRESH)


def _autocorrelations(dithers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By coordinate and lag from 1, and the number of pairs of rounds behind each lag.

    They are those of the signs about the mean, whose products have light tails whatever the dither's distribution.
    """
    count = dithers.shape[1]
    lags = np.arange(1, max(count - LEAST_OVERLAP, 0) + 1)
    signs = np.sign(dithers - dithers.mean(axis=1, keepdims=True)).astype(np.float32)
    signs -= signs.mean(axis=1, keepdims=True)
    length = 1 << (2 * count - 1).bit_length()
    sums = np.fft.irfft(abs(np.fft.rfft(signs, length)) ** 2, length)
    return sums[:, 1 : len(lags) + 1] / (count - lags), count - lags
