"""Hedge, which plays action a with probability proportional to exp(step * score[a]), drawn exactly and cheaply.

Scores drift slowly, so the weights are frozen and serve as a proposal for many rounds. Let `ceiling` be the best score
at the freeze plus the best payoff of each round since. Then score[a] - ceiling is at most 0 and can only fall, and the
frozen weights use the smallest step that they will meet, so exp(step * (score[a] - ceiling)) never exceeds the frozen
weight of a. A point that is uniform under the frozen weights, kept only if it is under the true ones, is an exact draw.

Points do not depend on what happens after the freeze, so they are drawn in batches: one for each coming round, made
from that round's random number, and spares to replace those that are rejected.
"""

from cajole.learning.no_regret.compiler import inline, outline
from cajole.learning.no_regret.lanes import LANES, Pointer, larger, load, store
from cajole.learning.no_regret.ledger import (
    CUMULATIVE,
    POINTS,
    Ledger,
    accumulate,
    action_at,
    point_actions,
    point_depths,
    score,
    step_at,
    ticket_of,
    vector,
    weight_before,
    write_exponentials,
    write_scores,
)
from cajole.learning.no_regret.numerics import draws_of, log, maximum, rounds_from, uniforms

# The points for coming rounds go first, and a lane each for the spares.
AHEAD = POINTS - LANES
# A freeze costs about as much as one rejection for each so many actions, so that is how many rejections it waits for.
ACTIONS_PER_REJECTION = 50
# Frozen weights also expire when the rounds have grown by one part in this many, since the step has fallen.
LIFETIME_DIVISOR = 16


@outline
def _freeze(ledger: Ledger) -> None:
    scores = vector(ledger, CUMULATIVE)
    ledger.expiry = ledger.rounds + 1 + ledger.rounds // LIFETIME_DIVISOR
    ledger.patience = 3 + ledger.actions // ACTIONS_PER_REJECTION
    ledger.drawn_until = ledger.spares = 0
    ledger.ceiling = write_scores(ledger, scores)
    write_exponentials(ledger, scores, ledger.ceiling, step_at(ledger, ledger.expiry))
    accumulate(ledger)


@inline
def _locate(ledger: Ledger, first: int, stop: int) -> None:
    """Turn positions in the frozen weights into actions, and heights h above them, kept as depths (ln h)^2."""
    actions, depths = point_actions(ledger), point_depths(ledger)
    for point in range(first, stop):
        actions[point] = action = action_at(ledger, depths[point])
        depths[point] -= weight_before(ledger, action)
    for start in range(first, stop, LANES):
        logarithm = log(larger(load(depths, start), 1e-300))
        store(depths, start, logarithm * logarithm)


@outline
def _draw_ahead(ledger: Ledger) -> None:
    if ledger.rounds >= ledger.expiry or ledger.patience <= 0:
        _freeze(ledger)
    for start in range(0, AHEAD, LANES):
        store(point_depths(ledger), start, uniforms(rounds_from(ticket_of(ledger), start)) * ledger.total)
    _locate(ledger, 0, AHEAD)
    ledger.drawn_from, ledger.drawn_until = ledger.rounds, min(ledger.rounds + AHEAD, ledger.expiry)


@outline
def _draw_spares(ledger: Ledger, first_draw: int) -> None:
    # A freeze wastes the points drawn ahead, so it waits for their end unless rejections come thick.
    if ledger.patience <= -LANES // 2:
        _freeze(ledger)
    store(point_depths(ledger), AHEAD, uniforms(draws_of(ticket_of(ledger), first_draw)) * ledger.total)
    _locate(ledger, AHEAD, POINTS)
    ledger.spares = LANES


@inline
def choose(ledger: Ledger) -> int:
    if ledger.rounds >= ledger.drawn_until:
        _draw_ahead(ledger)
    point, next_draw = ledger.rounds - ledger.drawn_from, 1
    while True:
        # ln h <= step * (score - ceiling), squared to spare the root in the step, and phrased so that a NaN ends it.
        action = point_actions(ledger)[point]
        gap = ledger.first_step * (score(ledger, action) - ledger.ceiling)
        if not gap * gap > point_depths(ledger)[point] * max(ledger.rounds + 1, ledger.horizon):
            return action
        if ledger.spares == 0:
            _draw_spares(ledger, next_draw)
            next_draw += LANES
        ledger.spares -= 1
        ledger.patience -= 1
        point = AHEAD + ledger.spares


@inline
def update(ledger: Ledger, payoffs: Pointer) -> None:
    ledger.ceiling += maximum(payoffs, ledger.width)
