"""Draw an action in proportion to weights, which a ledger holds in CUMULATIVE and sums in place."""

import math

from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Pointer,
    count,
    first_lanes,
    last,
    load,
    running_sums,
    store,
    where,
)
from cajole.learners.no_regret.kernels.ledger import BLOCK_ENDS, CUMULATIVE, Ledger, ticket_of, vector
from cajole.learners.no_regret.kernels.numerics import exp, uniform

# A weight of e^-45 times the largest is far below what a 53-bit random number can pick.
NEGLIGIBLE = -45.0


@inline
def write_exponentials(ledger: Ledger, scores: Pointer, top: float, step: float) -> None:
    """Weigh each action by exp(step * (score - top)). Blocks of negligible weight, often most of them, cost little."""
    weights, live = vector(ledger, CUMULATIVE), 0
    for start in range(0, ledger.width, LANES):
        exponents = step * (load(scores, start) - top)
        if count(exponents <= NEGLIGIBLE) < LANES:
            store(weights, start, where(exponents <= NEGLIGIBLE, 0.0, exp(exponents)))
            live = start + LANES
        else:
            store(weights, start, 0.0)
    ledger.live = live


@inline
def accumulate(ledger: Ledger) -> None:
    """Turn the weights of the first `live` actions, which hold them all, into running sums."""
    weights, ends, total = vector(ledger, CUMULATIVE), vector(ledger, BLOCK_ENDS), 0.0
    for start in range(0, ledger.live, LANES):
        sums = running_sums(load(weights, start))
        store(weights, start, sums + total)
        ends[start >> 3] = total = last(sums) + total
    ledger.total = total


@inline
def draw(ledger: Ledger) -> int:
    """Sum the weights and draw by this round's random number. Near numbers give near actions."""
    accumulate(ledger)
    position = uniform(ticket_of(ledger), 0) * ledger.total
    block, start = 0, 0
    while start < last_block(ledger):
        block += blocks_passed(ledger, start, position)
        start += LANES
    return action_in(ledger, block, position)


@inline
def last_block(ledger: Ledger) -> int:
    return (ledger.live >> 3) - 1


@inline
def blocks_passed(ledger: Ledger, start: int, position: float) -> int:
    """How many of the eight blocks from `start` on end before `position`."""
    ends = where(first_lanes(last_block(ledger) - start), load(vector(ledger, BLOCK_ENDS), start), math.inf)
    return count(ends <= position)


@inline
def action_in(ledger: Ledger, block: int, position: float) -> int:
    """The action of a block whose share of the weights holds `position`."""
    within = count(load(vector(ledger, CUMULATIVE), block * LANES) <= position)
    return min(block * LANES + min(within, LANES - 1), ledger.actions - 1)


@inline
def weight_before(ledger: Ledger, action: int) -> float:
    """Before action 0 lies the end of BLOCK_ENDS, which stays zero."""
    return vector(ledger, CUMULATIVE)[action - 1]
