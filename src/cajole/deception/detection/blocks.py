"""Switchback tests, in which each dither is held for a block of rows. The block is then the round."""

import math
from collections.abc import Iterator

import numpy as np

from cajole.auditing.estimate import ROUNDING
from cajole.deception.detection.flaws import MOST_DESIGNED_LEVELS

LEAST_REPEATS = 30
"""A fair coin repeats itself in this many given places once in a billion logs."""
MOST_SINGLE_ROWS = 0.25
"""Of the runs of equal dithers. A coin that is tossed for each row leaves half of them a single row long."""
HOUR, DAY, WEEK = 3600, 86_400, 604_800
FIRST_MONDAY = 4 * DAY


def is_held(dithers: np.ndarray) -> bool:
    """Whether these dithers, with a row for each round, stay the same for longer than fresh draws would."""
    starts = _run_starts(dithers)
    lengths = np.diff(starts, append=len(dithers))[dithers[starts].any(axis=1)]
    if len(dithers) - len(starts) < LEAST_REPEATS or not len(lengths):
        return False
    return bool(np.mean(lengths == 1) < MOST_SINGLE_ROWS)


def find_blocks(dithers: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    """The first row of each block, or None if the dithers show no blocks.

    Two blocks in a row may draw the same side of a coin, so a change of dither does not mark every block. The blocks
    are the longest, of equal length in rows or in time, within which the dither never changes.

    Args:
        dithers: A row for each round.
        times: A row for each round, and a column for each clock that the log has: rounds, or times in seconds.
    """
    if not is_held(dithers):
        return None
    runs = _run_starts(dithers)
    if len(np.unique(dithers[runs], axis=0)) > MOST_DESIGNED_LEVELS:
        return runs
    clocks = [np.arange(len(dithers), dtype=float), *times.T]
    tried = (
        _run_starts(np.floor((ticks - phase) / period + ROUNDING)[:, None])
        for ticks in clocks
        for period, phase in _periods(ticks[runs[1:]])
    )
    fitting = [starts for starts in tried if np.isin(runs, starts).all()]
    fewest = min(fitting, key=len, default=None)
    return fewest if fewest is not None and len(dithers) - len(fewest) >= LEAST_REPEATS else None


def block_means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The mean of each column over each block."""
    # Measured from the block's first row, so that what stands still keeps its exact value.
    lengths = np.diff(starts, append=len(values))
    moves = values - np.repeat(values[starts], lengths, axis=0)
    return values[starts] + np.add.reduceat(moves, starts) / lengths[:, None]


def first_change_within(dithers: np.ndarray, starts: np.ndarray) -> int | None:
    """The first row at which the dither changes although no block begins."""
    inside = np.setdiff1d(_run_starts(dithers), starts)
    return int(inside[0]) if len(inside) else None


def delay_in_block(played: np.ndarray, dithers: np.ndarray, starts: np.ndarray) -> int:
    """How many rows after a switch of the dither the suspect has made half of her answer to it.

    Args:
        played: Her actions, with a row for each round.
        dithers: Likewise.
        starts: The first row of each block.
    """
    lengths, switches = np.diff(starts, append=len(played))[1:], np.diff(dithers[starts], axis=0)
    before = played[starts[1:] - 1]
    whole = (block_means(played, starts)[1:] - before).T @ switches
    # Each action counts in units of its own spread, so that no unit decides.
    weights = whole / np.maximum(played.var(axis=0), np.finfo(float).tiny)[:, None]
    for delay in range(lengths.max(initial=0)):
        so_far = (played[starts[1:] + np.minimum(delay, lengths - 1)] - before).T @ switches
        if np.vdot(weights, so_far) >= np.vdot(weights, whole) / 2:
            return delay
    return 0


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, (values[1:] != values[:-1]).any(axis=1)))


def _periods(switches: np.ndarray) -> Iterator[tuple[float, float]]:
    """Lengths of a block that may fit these times of switching, each with the time at which some block begins."""
    gaps, counts = np.unique(np.diff(switches), return_counts=True)
    commonest = gaps[np.argsort(-counts, kind="stable")[:3]].tolist()
    for period in {*commonest, float(math.gcd(*map(round, commonest)))} - {0.0}:
        phases, counts = np.unique(switches % period, return_counts=True)
        yield period, phases[np.argmax(counts)]
    yield from [(HOUR, 0), (DAY, 0), (WEEK, FIRST_MONDAY)]
