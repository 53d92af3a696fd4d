"""Hedge, which plays action a with probability proportional to exp(step * score[a]), drawn exactly and cheaply.

Scores drift slowly, so the weights are frozen and serve as a proposal for many rounds. Let `ceiling` be the best score
at the freeze plus the best payoff of each round since. Then score[a] - ceiling is at most 0 and can only fall, and the
frozen weights use the smallest step that they will meet, so exp(step * (score[a] - ceiling)) never exceeds the frozen
weight of a. A point that is uniform under the frozen weights, kept only if it is under the true ones, is an exact draw.

Points do not depend on what happens after the freeze, so they are drawn in batches: one for each coming round, made
from that round's random number, and spares to replace those that are rejected.
"""

from cajole.learners.no_regret.kernels.compiler import inline, outline
from cajole.learners.no_regret.kernels.lanes import LANES, Pointer, filled, indices, larger, load, root, store, where
from cajole.learners.no_regret.kernels.ledger import (
    BLOCK_ENDS,
    CUMULATIVE,
    POINTS,
    Ledger,
    point_actions,
    point_blocks,
    point_heights,
    point_scales,
    score,
    step_at,
    ticket_of,
    vector,
    write_scores,
)
from cajole.learners.no_regret.kernels.numerics import draws_of, log, maximum, rounds_from, uniforms
from cajole.learners.no_regret.kernels.weights import (
    accumulate,
    action_in,
    blocks_passed,
    last_block,
    weight_before,
    write_exponentials,
)

# The points for coming rounds go first, and then a lane each for the spares.
AHEAD = POINTS - LANES
# A freeze costs about as much as one rejection for each so many actions, so that is how many rejections it waits for.
ACTIONS_PER_REJECTION = 40
# Frozen weights also expire when the rounds have grown by one part in this many, since the step has fallen.
LIFETIME_DIVISOR = 512


@outline
def _freeze(ledger: Ledger) -> None:
    scores = vector(ledger, CUMULATIVE)
    ledger.expiry = ledger.rounds + AHEAD + ledger.rounds // LIFETIME_DIVISOR
    ledger.patience = 1 + ledger.actions // ACTIONS_PER_REJECTION
    ledger.points_left = 0
    ledger.ceiling = write_scores(ledger, scores)
    write_exponentials(ledger, scores, ledger.ceiling, step_at(ledger, ledger.expiry))
    accumulate(ledger)


@inline
def _draw(ledger: Ledger, first: int, spare_draw: int) -> None:
    """Draw the points from `first` on: an action each, and the logarithm of a height above it."""
    actions, heights, blocks = point_actions(ledger), point_heights(ledger), vector(ledger, BLOCK_ENDS)
    ticket = ticket_of(ledger)
    # Among many blocks, lanes of points first find their group of eight, and then each point its block.
    stride = LANES if last_block(ledger) > 2 * LANES else 1
    for start in range(first, POINTS, LANES):
        counters = rounds_from(ticket, start) if start < AHEAD else draws_of(ticket, spare_draw)
        positions, passed = uniforms(counters) * ledger.total, filled(0.0)
        block = stride - 1
        while block < last_block(ledger):
            passed = where(blocks[block] <= positions, passed + stride, passed)
            block += stride
        store(heights, start, positions)
        store(point_blocks(ledger), start, passed)
    for point in range(first, POINTS):
        block = int(point_blocks(ledger)[point])
        if stride > 1:
            block += blocks_passed(ledger, block, heights[point])
        action = action_in(ledger, block, heights[point])
        actions[point] = action
        heights[point] -= weight_before(ledger, action)
    for start in range(first, POINTS, LANES):
        store(heights, start, log(larger(load(heights, start), 1e-300)))
    ledger.spares_left = LANES


@outline
def _draw_ahead(ledger: Ledger) -> None:
    if ledger.rounds + AHEAD > ledger.expiry or ledger.patience <= 0:
        _freeze(ledger)
    for start in range(0, AHEAD, LANES):
        rounds = larger(indices(ledger.rounds + 1 + start), ledger.horizon)
        store(point_scales(ledger), start, root(rounds) * (1 / ledger.first_step))
    _draw(ledger, 0, 1)
    ledger.points_left = AHEAD


@outline
def _draw_spares(ledger: Ledger, spare_draw: int) -> None:
    # A freeze wastes the points drawn ahead, so it waits for their end unless rejections come thick and fast.
    if ledger.patience <= -LANES // 2:
        _freeze(ledger)
    _draw(ledger, AHEAD, spare_draw)


@inline
def choose(ledger: Ledger) -> int:
    if ledger.points_left == 0:
        _draw_ahead(ledger)
    point, spare_draw = AHEAD - ledger.points_left, 1
    inverse_step = point_scales(ledger)[point]
    ledger.points_left -= 1
    while True:
        action = point_actions(ledger)[point]
        # Phrased so that a NaN ends the loop.
        if not score(ledger, action) < ledger.ceiling + inverse_step * point_heights(ledger)[point]:
            return action
        if ledger.spares_left == 0:
            spare_draw += LANES
            _draw_spares(ledger, spare_draw)
        ledger.patience -= 1
        ledger.spares_left -= 1
        point = AHEAD + ledger.spares_left


@inline
def update(ledger: Ledger, payoffs: Pointer) -> None:
    ledger.ceiling += maximum(payoffs, ledger.width)
