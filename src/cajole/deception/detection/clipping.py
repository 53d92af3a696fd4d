"""Dithers that were cut at a limit of the action before they were logged.

Near an upper limit only the downward probes are left. The dither then moves with whatever brought the victim there,
and so does a rival who feels the same demand. The log does not show what was drawn, so an alarm stands only if it
would whatever the cut dithers were.
"""

import math

import numpy as np

from cajole.deception.detection.flaws import SUSPICION, Flaw
from cajole.leaks.evidence import PRIOR, Evidence, log_evidence

SAME_LENGTH = 0.9
"""A dither whose square length is this share of the longest is of full length, but for rounding."""
LEAST_FULL_SHARE = 0.5
"""With this share at full length, dithers are meant to be of one length. Those of a continuum have far fewer there."""


class Clipping:
    """Sums that bound how much of each score may be due to clipping. Rounds are on the last axis."""

    def __init__(self, responses: int, dithers: int) -> None:
        self._reach = np.zeros((responses, dithers))
        self._maybe_cut = self._agreement = self._pairs = 0
        self._lengths_vary = False

    def add(self, responses: np.ndarray, dithers: np.ndarray) -> None:
        """Take in a block of standardised responses, and of dithers as logged."""
        squares = np.einsum("ij,ij->j", dithers, dithers)
        short = (squares > 0) & (squares < SAME_LENGTH * squares.max(initial=0))
        self._lengths_vary |= bool(short.any())
        # At a limit every other probe is cut to zero, so a run of zeros counts as two. A long pause counts no more.
        zero = dithers == 0
        first_zero = zero[:, 1:] & ~zero[:, :-1]
        # A shorter dither keeps its direction only if it has one coordinate.
        may_turn = len(dithers) > 1 and 0 < short.sum() < (1 - LEAST_FULL_SHARE) * np.count_nonzero(squares)
        turned = short if may_turn else np.zeros_like(short)
        rounds = 1 + np.flatnonzero(first_zero.any(axis=0) | turned[1:])
        if not len(rounds):
            return
        shares = np.maximum(2.0 * first_zero[:, rounds - 1], turned[rounds])
        self._reach += abs(responses[:, rounds]) @ shares.T
        self._maybe_cut += len(rounds)
        # While the action stays at a limit, the probes before and after a zero both point away from it.
        for dither in dithers[first_zero.any(axis=1)]:
            probed = np.flatnonzero(dither)
            signs = np.sign(dither[probed])
            across = (signs[1:] * signs[:-1])[np.diff(probed) > 1]
            self._agreement += int(across.sum())
            self._pairs += len(across)

    def flaw(self, test: Evidence, rows: slice) -> Flaw | None:
        """The flaw in the alarm of a `test` on these `rows` of the responses, if clipping may have rung it."""
        one_sided = self._agreement > SUSPICION * math.sqrt(self._pairs)
        if test.first_alarm_round is None or not self._maybe_cut or not (self._lengths_vary or one_sided):
            return None
        score, weight, reach = test.score[1:], test.weight[1:, 1:], self._reach[rows]
        least = np.maximum(abs(score) - reach / math.sqrt(len(reach)), 0) * np.sign(score)
        # A few stray zeros cannot move the score by a good part of its standard error.
        material = np.linalg.norm(score - least) > math.sqrt((np.trace(weight) + PRIOR) * score.shape[1]) / 4
        if not material or log_evidence(least, weight) >= test.threshold:
            return None
        return Flaw(
            "clipped",
            f"it looks cut at a limit in {self._maybe_cut:,} rounds or runs of rounds, which could explain the alarm",
            "Log the dither as it was drawn, before any limit cut it. If those rounds were planned so, leave them out.",
        )
