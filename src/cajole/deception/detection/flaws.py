"""Dithers that void the guarantee, which needs each one drawn afresh, centred, and alike in all directions."""

import math
from dataclasses import dataclass

import numpy as np

from cajole.leaks.evidence import whiten

LEVEL = 1e-5
"""About the chance that one check finds fault with sound dithers."""
NEAR_LAGS = 4
"""Lags that are checked over the whole log."""
OPENING = 1 << 16
"""The first rounds, in which every lag is checked."""
LEAST_OVERLAP = 32


@dataclass(frozen=True)
class Flaw:
    """`kind` is "periodic", "serially dependent", "not centred", "uneven", "absent" or "decoy played"."""

    kind: str
    detail: str


class DitherCheck:
    """Sums over the directions of dithers, which come with rounds on the last axis."""

    def __init__(self, size: int) -> None:
        self._offered, self._count, self._sum = 0, 0, np.zeros(size)
        self._products = np.zeros((NEAR_LAGS + 1, size, size))
        self._recent, self._opening = np.zeros((size, NEAR_LAGS)), [np.zeros((size, 0))]
        self._played, self._played_squares = np.zeros((2, size, size))

    def add(self, dithers: np.ndarray) -> None:
        self._offered += dithers.shape[1]
        # A round without a dither adds nothing to the evidence, so it cannot spoil it.
        dithers = dithers if (moved := dithers.any(axis=0)).all() else dithers[:, moved]
        if self._count < OPENING:
            self._opening.append(dithers[:, : OPENING - self._count].copy())
        directions = whiten(dithers)
        joined, count = np.concatenate([self._recent, directions], axis=1), directions.shape[1]
        for lag, products in enumerate(self._products):
            products += directions @ joined[:, NEAR_LAGS - lag :][:, :count].T
        self._count, self._recent = self._count + count, joined[:, -NEAR_LAGS:].copy()
        self._sum += directions.sum(axis=1)

    def add_played(self, decoys: np.ndarray, played: np.ndarray) -> None:
        """The directions played in place of these decoys, which must owe nothing to them."""
        decoys, played = whiten(decoys), whiten(played)
        self._played += decoys @ played.T
        self._played_squares += decoys**2 @ played.T**2

    def flaws(self) -> list[Flaw]:
        if not self._count:
            return [Flaw("absent", "it is zero in every round")] if self._offered else []
        found = [self._dependence(), self._offset(), self._unevenness(), self._decoy_played()]
        return [flaw for flaw in found if flaw]

    def _offset(self) -> Flaw | None:
        means = self._sum / self._count
        if _stands_out(means, self._count):
            worst = np.argmax(abs(means))
            return Flaw("not centred", f"coordinate {worst + 1} averages {means[worst]:+.2g} of its usual size")
        return None

    def _unevenness(self) -> Flaw | None:
        excess = self._products[0] / self._count - np.eye(len(self._sum))
        # Squares have a longer tail than products of two coordinates.
        if _stands_out(excess / 2, self._count):
            share = (1 + np.linalg.eigvalsh(excess)[-1]) / len(excess)
            return Flaw("uneven", f"one direction holds {share:.0%} of its variance, in place of {1 / len(excess):.0%}")
        return None

    def _decoy_played(self) -> Flaw | None:
        if _stands_out(self._played / np.sqrt(np.maximum(self._played_squares, 1)), 1):
            return Flaw("decoy played", "in refreshed rounds the direction played follows the decoy")
        return None

    def _dependence(self) -> Flaw | None:
        far, overlaps = _autocorrelations(np.concatenate(self._opening, axis=1))
        if _stands_out(far, overlaps):
            # A slow drift is also close to its recent past; only a cycle leaves it and comes back.
            back = (far > 0.9) & (np.minimum.accumulate(far, axis=1) < 0.5)
            if back.any():
                return Flaw("periodic", f"it comes back to itself after {np.argmax(back.any(axis=0)) + 1:,} rounds")
            return _serial(far.T, np.sqrt(overlaps)[:, None])
        means = self._sum / self._count
        near = self._products[1:] / self._count - np.outer(means, means)
        return _serial(near.reshape(NEAR_LAGS, -1), 1.0) if _stands_out(near, self._count) else None


def _serial(correlations: np.ndarray, weights: np.ndarray | float) -> Flaw:
    lag, entry = np.unravel_index(np.argmax(abs(correlations) * weights), correlations.shape)
    return Flaw(
        "serially dependent", f"it has correlation {correlations[lag, entry]:+.2g} with itself at lag {lag + 1:,}"
    )


def _stands_out(means: np.ndarray, counts: np.ndarray | int) -> bool:
    """Whether any of these means, of terms with variance 1, is too far from zero to be chance."""
    return bool(means.size) and bool((means**2 * counts > 2 * math.log(2 * means.size / LEVEL)).any())


def _autocorrelations(dithers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By coordinate and lag from 1, and the number of pairs of rounds behind each lag.

    They are those of the signs about the mean, whose products have light tails whatever the dither's distribution.
    """
    count = dithers.shape[1]
    lags = np.arange(1, max(count - LEAST_OVERLAP, 0) + 1)
    signs = np.sign(dithers - dithers.mean(axis=1, keepdims=True))
    signs -= signs.mean(axis=1, keepdims=True)
    length = 2 << count.bit_length()
    sums = np.fft.irfft(abs(np.fft.rfft(signs, length)) ** 2, length)
    return sums[:, lags] / (count - lags), count - lags
