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

from cajole.learning.no_regret.compiler import inline
from cajole.learning.no_regret.lanes import (
    LANES,
    Lanes,
    Pointer,
    count,
    filled,
    first_lanes,
    larger,
    largest,
    last,
    load,
    primitive,
    reader,
    record_type,
    running_sums,
    store,
    where,
)
from cajole.learning.no_regret.numerics import NEVER

Ledger = Any
LEDGER = record_type(
    "width actions rounds lazy_rounds action horizon expiry patience",
    "first_step spread highest earned leader ceiling total",
    size=128,
)
HEADER = LEDGER.itemsize // 8
SCORES, STATIC, SLOPE, FINE, COARSE, CUMULATIVE, BLOCK_ENDS, OWN = range(8)

ledger_at = reader(LEDGER)


def width_for(actions: int) -> int:
    """Whole lanes, with at least one entry of padding: the place of a winning bid that is out of reach."""
    return LANES * (actions // LANES + 1)


def blank_ledger(actions: int, size: int) -> np.ndarray:
    """The memory of a learner that has not played yet."""
    memory = np.zeros(size)
    header_of(memory)["width"], header_of(memory)["actions"] = width_for(actions), actions
    for padded in (SCORES, STATIC, OWN):
        vectors_of(memory)[padded, actions:] = NEVER
    vectors_of(memory)[BLOCK_ENDS] = np.inf
    return memory


def header_of(memory: np.ndarray) -> Any:
    return memory[:HEADER].view(LEDGER)[0]


def vectors_of(memory: np.ndarray) -> np.ndarray:
    return memory[HEADER:].reshape(-1, header_of(memory)["width"])


@primitive(Pointer, numba.from_dtype(LEDGER), types.int64)
def vector(builder: Any, ledger: Any, index: Any) -> Any:
    width = builder.load(builder.bitcast(ledger, index.type.as_pointer()))
    offset = builder.add(index.type(HEADER), builder.mul(index, width))
    return builder.gep(builder.bitcast(ledger, ir.DoubleType().as_pointer()), [offset])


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
    for start in range(0, blocks, LANES):
        store(coarse, start, load(coarse, start) + where(first_lanes(block + 1 - start), 0.0, amount))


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


@inline
def weigh(ledger: Ledger, start: int, weights: Lanes, before: float) -> float:
    """Set the weights of the actions from `start` on, given the sum of those `before`; return the new sum."""
    sums = running_sums(weights)
    store(vector(ledger, CUMULATIVE), start, sums + before)
    after = last(sums) + before
    vector(ledger, BLOCK_ENDS)[start >> 3] = after
    return after


@inline
def action_at(ledger: Ledger, position: float) -> int:
    """The action whose share of the weights holds `position`. Near positions give near actions."""
    block, blocks = 0, ledger.width >> 3
    for start in range(0, blocks, LANES):
        block += count(load(vector(ledger, BLOCK_ENDS), start) <= position)
    first = min(block, blocks - 1) * LANES
    return min(first + count(load(vector(ledger, CUMULATIVE), first) <= position), ledger.actions - 1)


@inline
def weight_before(ledger: Ledger, action: int) -> float:
    return vector(ledger, CUMULATIVE)[max(action - 1, 0)] * min(action, 1)
