"""A learner's whole state: one record followed by vectors over its actions, and the steps that all rules share.

An action's score is what it would have earned so far. It is kept as

    SCORES[a] + lazy_rounds * STATIC[a] + SLOPE[a] * (COARSE[a // 8] + FINE[a])

so that a round of an auction, which raises the score of every bid from some threshold on, can be booked by touching
an eighth of the entries. Only Hedge is booked so; for other rules SCORES is the whole score.
"""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types

from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Integers,
    Pointer,
    filled,
    first_lanes,
    larger,
    largest,
    load,
    primitive,
    reader,
    record_type,
    store,
    where,
)
from cajole.learners.no_regret.kernels.numerics import NEVER, ticket_for

# Saved states are copies of this memory, so any change to its layout needs a new number.
STATE_FORMAT = 1

Ledger = Any
LEDGER = record_type(
    "width actions key rounds action horizon expiry patience points_left spares_left live",
    "lazy_rounds first_step spread highest earned wins spent leader ceiling total",
)
# `earned` is what her own actions scored, and `leader` the best score. The first `live` weights sum to `total`.
# `expiry`, `patience`, `ceiling` and the points are Hedge's, and `highest` is exp3's.
# The record is followed by Hedge's points, an action, a height and a scale each, and then by the vectors.
POINTS = 40
_FIELDS = LANES * math.ceil(LEDGER.itemsize / 8 / LANES)
HEADER = _FIELDS + 3 * POINTS
SCORES, STATIC, SLOPE, FINE, COARSE, PLAYED, BLOCK_ENDS, CUMULATIVE, OWN = range(9)

ledger_at = reader(LEDGER)


def width_for(actions: int) -> int:
    """Whole lanes, with at least one entry of padding: the place of a winning bid that is out of reach."""
    return LANES * (actions // LANES + 1)


def blank_ledger(actions: int, size: int) -> np.ndarray:
    """The memory of a learner that has not played yet."""
    memory = np.zeros(size)
    header_of(memory)["width"], header_of(memory)["actions"] = width_for(actions), actions
    vectors = vectors_of(memory)
    vectors[SCORES, actions:] = vectors[STATIC, actions:] = vectors[OWN : OWN + 1, actions:] = NEVER
    return memory


def header_of(memory: np.ndarray) -> Any:
    return memory[: LEDGER.itemsize // 8].view(LEDGER)[0]


def is_sound(memories: np.ndarray, actions: int) -> bool:
    """Whether ledgers from outside, one in each row, keep the kernels within bounds: they trust every index."""
    words, width = memories.view(np.int64), width_for(actions)
    fields = dict(zip(LEDGER.names or (), words.T, strict=False))
    ranges = [
        (fields["width"], width, width),
        (fields["actions"], actions, actions),
        (fields["action"], 0, actions - 1),
        (fields["live"], 0, width),
        (fields["points_left"], 0, POINTS - LANES),
        (fields["spares_left"], 0, LANES),
        (words[:, _FIELDS : _FIELDS + POINTS], 0, actions - 1),
    ]
    return all(((least <= values) & (values <= most)).all() for values, least, most in ranges)


def vectors_of(memory: np.ndarray) -> np.ndarray:
    return memory[HEADER:].reshape(-1, header_of(memory)["width"])


@primitive(Pointer, numba.from_dtype(LEDGER), types.int64)
def vector(builder: Any, ledger: Any, index: Any) -> Any:
    width = builder.load(builder.bitcast(ledger, index.type.as_pointer()))
    width.set_metadata("invariant.load", builder.module.add_metadata([]))
    offset = builder.add(index.type(HEADER), builder.mul(index, width))
    return builder.gep(builder.bitcast(ledger, ir.DoubleType().as_pointer()), [offset])


def _after_fields(offset: int, kind: Any, element: Any) -> Any:
    def emit(builder: Any, ledger: Any) -> Any:
        return builder.gep(builder.bitcast(ledger, element.as_pointer()), [ir.IntType(64)(_FIELDS + offset)])

    return primitive(kind, numba.from_dtype(LEDGER))(emit)


point_actions = _after_fields(0, Integers, ir.IntType(64))
# A point's block is wanted only until its action is known, so the two share a place.
point_blocks, point_heights, point_scales = (_after_fields(n * POINTS, Pointer, ir.DoubleType()) for n in range(3))


@inline
def ticket_of(ledger: Ledger) -> int:
    return ticket_for(ledger.key, ledger.rounds)


@inline
def step_at(ledger: Ledger, round: int) -> float:
    """A fixed schedule has a horizon, before which the step does not fall."""
    return ledger.first_step / math.sqrt(max(round, ledger.horizon))


@inline
def observe(ledger: Ledger, payoffs: Pointer) -> None:
    """Book a round from what each action would have paid."""
    scores, top = vector(ledger, SCORES), filled(NEVER)
    for start in range(0, ledger.width, LANES):
        raised = load(scores, start) + load(payoffs, start)
        store(scores, start, raised)
        top = larger(top, raised)
    ledger.leader = largest(top)
    ledger.earned += payoffs[ledger.action]
    ledger.rounds += 1


@inline
def raise_from(ledger: Ledger, threshold: int, amount: float) -> None:
    """Add `amount` times its slope to the score of each action from `threshold` on."""
    fine, coarse, block = vector(ledger, FINE), vector(ledger, COARSE), threshold >> 3
    blocks = ledger.width >> 3
    store(fine, block * LANES, load(fine, block * LANES) + where(first_lanes(threshold & 7), 0.0, amount))
    # In a short row, skipping the blocks below the threshold saves less than the mispredicted branch costs.
    start = block & -LANES if blocks > 2 * LANES else 0
    while True:
        store(coarse, start, load(coarse, start) + where(first_lanes(block + 1 - start), 0.0, amount))
        start += LANES
        if start >= blocks:
            return


@inline
def score(ledger: Ledger, action: int) -> float:
    won = vector(ledger, COARSE)[action >> 3] + vector(ledger, FINE)[action]
    flat = vector(ledger, SCORES)[action] + ledger.lazy_rounds * vector(ledger, STATIC)[action]
    return flat + vector(ledger, SLOPE)[action] * won


@inline
def write_scores(ledger: Ledger, scores: Pointer) -> float:
    """Write out every action's score, and return the best."""
    top = filled(NEVER)
    for start in range(0, ledger.width, LANES):
        won = vector(ledger, COARSE)[start >> 3] + load(vector(ledger, FINE), start)
        flat = load(vector(ledger, SCORES), start) + ledger.lazy_rounds * load(vector(ledger, STATIC), start)
        lanes = flat + load(vector(ledger, SLOPE), start) * won
        store(scores, start, lanes)
        top = larger(top, lanes)
    return largest(top)
