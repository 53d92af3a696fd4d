"""One learner of Hedge, who plays action a with probability proportional to exp(step * score[a]).

Scores drift slowly, so weights that are frozen at the start of a block of rounds serve as a proposal for all of it.
Let `ceiling` be at least the best score at the freeze, plus the best payoff of each round since. Then
`ceiling - score[a]` is never negative and can only grow, and the frozen weights use the block's smallest step, so the
true weight exp(-step * (ceiling - score[a])) never exceeds the frozen one. A candidate that is drawn by the frozen
weights, and accepted with probability true weight / frozen weight, is therefore an exact draw.

All candidates of a block are drawn at the freeze: one for each round, and spares to replace those that are rejected.
Until the next freeze, a round only has to keep the scores of these few up to date.

Each action of each learner has a *cell* in long arrays. The score of a cell is

    scores[cell] + rounds since the freeze * fixed[cell] + slope[cell] * sum(pending[first cell : cell + 1])

where `fixed` is what the action earns whatever the rivals do, and `pending` counts the rounds of a sale by the lowest
cell that would have won them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cajole.engine.random import STREAM_WORDS
from cajole.simulation.hedge.compiler import Integer, called, inlined, merged

# A longer block spreads the cost of a freeze over more rounds, and rejects more of its late candidates. These sizes
# were the fastest at 100 to 1,000 actions. LLVM makes vector code of loops of this length, and not of short ones.
BLOCK = 48
CANDIDATES = 64

# A frozen weight is rounded up to exp(-lag / LAGS_PER_UNIT) for a whole `lag`, which a table holds. Rounding rejects
# under 1% of the candidates. The last weight, e^-32, is far below what a random number can pick, and counts as 0.
LAGS_PER_UNIT = 64
NEGLIGIBLE_LAG = 32 * LAGS_PER_UNIT
_WEIGHTS = np.append(np.exp(-np.arange(NEGLIGIBLE_LAG) / LAGS_PER_UNIT), 0.0)
_LARGEST_LAG = 2.0**30

# Candidates are compared with this many boundaries between weights, all at once, before each is searched for alone.
_COMPARED_AT_ONCE = 32
# Positions under the weights are 31-bit integers, which processors compare eight or more at a time.
_POSITIONS = 2.0**31 - 1

# Vector loads and stores are slow where they straddle two cache lines. So the candidates' arrays come first, and a
# learner fills whole lines.
CACHE_LINE = 64
_STATE: list[Any] = [
    # For each candidate: its random word, its cell, its frozen lag, and the sum of `pending` up to its cell.
    ("candidate_word", "u8", CANDIDATES),
    ("candidate_cell", "u4", CANDIDATES),
    ("candidate_lag", "i4", CANDIDATES),
    ("candidate_wins", "f4", CANDIDATES),
    # A candidate is surely accepted if step * (ceiling - score) is within its margin.
    ("candidate_margin", "f8", CANDIDATES),
    ("inverse_step", "f8", BLOCK),
    # A stream for each candidate makes vector code, and gives a round's candidate the same word under any payments.
    ("streams", "u8", (STREAM_WORDS, CANDIDATES)),
    ("rounds_by_end_of_block", "i8"),
    ("rounds_since_freeze", "f8"),
    ("ceiling", "f8"),
    # Her wins and the prices that she paid in the sale, and what terms added to the cells that she played.
    ("wins", "f8"),
    ("spent", "f8"),
    ("earned_from_terms", "f8"),
    ("highest_pending", "u4"),
    ("next_candidate", "u4"),
    ("next_spare", "u4"),
]
_SCRATCH = [("position", "i4", CANDIDATES), ("boundary", "i4", CANDIDATES)]
_SETTINGS = [
    ("first_cell", "u4"),
    ("stop_cell", "u4"),
    ("first_tick", "u4"),
    ("type", "u4"),
    ("value", "f8"),
    # The step in round t is 1 / (inverse_first_step * sqrt(max(t, horizon))).
    ("inverse_first_step", "f8"),
    ("horizon", "f8"),
]
_PADDING = -np.dtype([*_SCRATCH, *_STATE, *_SETTINGS], align=True).itemsize % CACHE_LINE
LEARNER = np.dtype([*_SCRATCH, *_STATE, *_SETTINGS, ("padding", "u1", _PADDING)], align=True)
LEARNER_STATE = tuple(name for name, *_ in _STATE)
LEARNER_SETTINGS = tuple(name for name, _ in _SETTINGS)
Learner = Any
"""A record of type `LEARNER`."""


class Cells(NamedTuple):
    """A number for each cell in one run. After each learner's cells comes one for thresholds out of her reach."""

    fixed: np.ndarray
    slope: np.ndarray
    scores: np.ndarray
    pending: np.ndarray
    played: np.ndarray
    # Scratch space of a freeze.
    lags: np.ndarray
    weight_before: np.ndarray
    boundaries: np.ndarray


@inlined
def next_word(streams: np.ndarray, index: Integer) -> Integer:
    """Step the SFC64 stream in column `index`, as NumPy's generator of that name and the engine would."""
    a, b, c, counter = streams[0, index], streams[1, index], streams[2, index], streams[3, index]
    word = a + b + counter
    streams[0, index] = b ^ (b >> np.uint64(11))
    streams[1, index] = c + (c << np.uint64(3))
    streams[2, index] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
    streams[3, index] = counter + np.uint64(1)
    return word


@inlined
def _position(word: Integer) -> Integer:
    """The high bits of a candidate's word place it under the frozen weights."""
    return np.int32(word >> np.uint64(33))


@inlined
def _uniform(word: Integer) -> float:
    """The low bits decide whether it is accepted."""
    return (np.int32(word & np.uint64(2**31 - 1)) + 0.5) / 2**31


@merged
def choose(learner: Learner, cells: Cells) -> Integer:
    """The cell of this round's action."""
    if learner.next_candidate == BLOCK:
        _begin_block(learner)
        _freeze(learner, cells)
    candidate = learner.next_candidate
    inverse_step = learner.inverse_step[candidate]
    learner.next_candidate += 1
    while not _is_accepted(learner, cells, candidate, inverse_step):
        if learner.next_spare == CANDIDATES:
            _freeze(learner, cells)
        candidate = learner.next_spare
        learner.next_spare += 1
    return learner.candidate_cell[candidate]


@inlined
def _is_accepted(learner: Learner, cells: Cells, candidate: Integer, inverse_step: float) -> bool:
    """Whether -log(true weight / frozen weight) is below an exponential random number, -log(1 - uniform)."""
    cell = learner.candidate_cell[candidate]
    behind = learner.ceiling - learner.rounds_since_freeze * cells.fixed[cell] - cells.scores[cell]
    behind -= cells.slope[cell] * learner.candidate_wins[candidate]
    # Phrased so that a NaN is accepted, and cannot make the caller loop for ever.
    if not behind > learner.candidate_margin[candidate] * inverse_step:
        return True
    excess = behind / inverse_step - learner.candidate_lag[candidate] / LAGS_PER_UNIT
    uniform = _uniform(learner.candidate_word[candidate])
    # The exponential is at most uniform / sqrt(1 - uniform), which spares nearly all rejections the logarithm.
    return excess * excess * (1 - uniform) < uniform * uniform and excess < -math.log(1 - uniform)


@inlined
def add_sale(learner: Learner, cells: Cells, threshold: Integer, gain: float) -> None:
    """Add `gain` times its slope to the score of each cell from `threshold` on."""
    cells.pending[threshold] += gain
    learner.highest_pending = max(learner.highest_pending, threshold)
    # Single precision doubles the speed. It only ever sums one block's gains, and never reaches the scores.
    for candidate in range(CANDIDATES):
        wins = np.int32(learner.candidate_cell[candidate]) >= np.int32(threshold)
        learner.candidate_wins[candidate] += np.float32(gain) if wins else np.float32(0)


@inlined
def best_score(learner: Learner, cells: Cells) -> float:
    """The highest score. It changes nothing, so that recording a round cannot change how later ones are rounded."""
    wins, best = 0.0, -np.inf
    for cell in range(learner.first_cell, learner.stop_cell):
        wins += cells.pending[cell]
        best = max(
            best, cells.scores[cell] + learner.rounds_since_freeze * cells.fixed[cell] + cells.slope[cell] * wins
        )
    return best


@called
def _begin_block(learner: Learner) -> None:
    first_round, horizon = learner.rounds_by_end_of_block + 1.0, learner.horizon
    inverse_first_step = learner.inverse_first_step
    learner.rounds_by_end_of_block += BLOCK
    for candidate in range(BLOCK):
        learner.candidate_word[candidate] = next_word(learner.streams, candidate)
    for candidate in range(BLOCK):
        learner.inverse_step[candidate] = inverse_first_step * math.sqrt(max(first_round + candidate, horizon))
    learner.next_candidate = 0


@inlined
def _freeze(learner: Learner, cells: Cells) -> None:
    """Draw all candidates from the present scores. Those of the block's rounds keep their random words."""
    for candidate in range(BLOCK, CANDIDATES):
        learner.candidate_word[candidate] = next_word(learner.streams, candidate)
    learner.next_spare = BLOCK
    _update_scores(learner, cells)
    least = _measure_lags(learner, cells)
    first, stop = _write_boundaries(learner, cells, least)
    _place_candidates(learner, cells, first, stop)
    for candidate in range(CANDIDATES):
        learner.candidate_lag[candidate] = cells.lags[learner.candidate_cell[candidate]]
    for candidate in range(CANDIDATES):
        # The start of the series of -log(1 - uniform), which all but a few acceptances need no more of.
        uniform = _uniform(learner.candidate_word[candidate])
        exponential = uniform * (1 + uniform * (1 / 2 + uniform * (1 / 3 + uniform / 4)))
        learner.candidate_margin[candidate] = exponential
    for candidate in range(CANDIDATES):
        learner.candidate_lag[candidate] -= least
        learner.candidate_margin[candidate] += learner.candidate_lag[candidate] / LAGS_PER_UNIT
        learner.candidate_wins[candidate] = 0


@inlined
def _update_scores(learner: Learner, cells: Cells) -> None:
    """Move the rounds since the last freeze into `scores`."""
    rounds, highest, wins = learner.rounds_since_freeze, learner.highest_pending, 0.0
    for cell in range(learner.first_cell, highest):
        wins += cells.pending[cell]
        cells.pending[cell] = 0
        cells.scores[cell] += rounds * cells.fixed[cell] + wins * cells.slope[cell]
    wins += cells.pending[highest]
    cells.pending[highest] = 0
    # No sum is left to carry, so this loop, often the longer one, becomes vector code.
    for cell in range(highest, learner.stop_cell):
        cells.scores[cell] += rounds * cells.fixed[cell] + wins * cells.slope[cell]
    learner.rounds_since_freeze, learner.highest_pending = 0, learner.first_cell


@merged
def _measure_lags(learner: Learner, cells: Cells) -> Integer:
    """Write how far each score lags the ceiling, and lower the ceiling by the least lag, which is returned.

    The ceiling stands in for the best score, since Numba makes vector code of the least of integers but not of floats.
    """
    lags_per_score = LAGS_PER_UNIT / learner.inverse_step[BLOCK - 1]
    least = _write_lags(learner, cells, lags_per_score)
    if least > _LARGEST_LAG - NEGLIGIBLE_LAG:
        # Only a huge step leaves the ceiling so far above the scores that lags are cut off.
        learner.ceiling = best_score(learner, cells)
        least = _write_lags(learner, cells, lags_per_score)
    learner.ceiling -= least / lags_per_score
    return least


@inlined
def _write_lags(learner: Learner, cells: Cells, lags_per_score: float) -> Integer:
    ceiling, least = learner.ceiling, np.int32(_LARGEST_LAG)
    for cell in range(learner.first_cell, learner.stop_cell):
        lag = np.int32(min(_LARGEST_LAG, max(0.0, (ceiling - cells.scores[cell]) * lags_per_score)))
        cells.lags[cell] = lag
        least = min(least, lag)
    return least


@inlined
def _write_boundaries(learner: Learner, cells: Cells, least: Integer) -> tuple[Integer, Integer]:
    """Write the position at which each cell's frozen weight begins, and return the range of cells that have any."""
    first, stop = np.int32(learner.first_cell), np.int32(learner.stop_cell)
    from_first = from_stop = np.int32(0)
    for cell in range(learner.first_cell, learner.stop_cell):
        # All ones or 0. With a comparison in its place, this loop would not become vector code.
        has_weight = np.int32(cells.lags[cell] - least - NEGLIGIBLE_LAG) >> 31
        from_first = max(from_first, np.int32((cell - first) & has_weight))
        from_stop = max(from_stop, np.int32((stop - cell) & has_weight))
    first, last = stop - from_stop, first + from_first
    total = 0.0
    for cell in range(np.uint32(first), np.uint32(last + 1)):
        cells.weight_before[cell] = total
        total += _WEIGHTS[np.uint32(min(cells.lags[cell] - least, NEGLIGIBLE_LAG))]
    positions_per_weight = _POSITIONS / total
    for cell in range(np.uint32(first), np.uint32(last + 1)):
        cells.boundaries[cell] = np.int32(cells.weight_before[cell] * positions_per_weight + 0.5)
    return np.uint32(first), np.uint32(last + 1)


@inlined
def _place_candidates(learner: Learner, cells: Cells, first: Integer, stop: Integer) -> None:
    """Give each candidate the last cell whose weight begins before its position. Nothing here branches on it."""
    stride = 1
    while stride * _COMPARED_AT_ONCE < stop - first:
        stride *= 2
    # First count the boundaries, `stride` apart, that each position has passed.
    for candidate in range(CANDIDATES):
        learner.position[candidate] = _position(learner.candidate_word[candidate])
        learner.candidate_cell[candidate] = 0
    compared = np.uint32((stop - first - 1) // stride)
    for index in range(compared):
        learner.boundary[index] = cells.boundaries[np.uint32(first + stride * (index + 1))]
    for index in range(compared):
        # The remainder changes nothing, but shows LLVM that this entry is none of those that the loop writes.
        boundary = learner.boundary[index % _COMPARED_AT_ONCE]
        for candidate in range(CANDIDATES):
            learner.candidate_cell[candidate] += boundary < learner.position[candidate]
    for candidate in range(CANDIDATES):
        learner.candidate_cell[candidate] = first + stride * learner.candidate_cell[candidate]
    # Then search by halves. Looking up and comparing are separate loops, so that the second becomes vector code.
    last = np.uint32(stop - 1)
    while stride > 1:
        stride //= 2
        for candidate in range(CANDIDATES):
            further = min(np.uint32(learner.candidate_cell[candidate] + stride), last)
            learner.boundary[candidate] = cells.boundaries[further]
        for candidate in range(CANDIDATES):
            passed = learner.boundary[candidate] < learner.position[candidate]
            learner.candidate_cell[candidate] = min(
                np.uint32(learner.candidate_cell[candidate] + stride * passed), last
            )
