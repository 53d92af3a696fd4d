"""Hedge, which plays action a with probability proportional to exp(step * score[a]), drawn exactly and cheaply.

Scores drift slowly, so the weights are frozen and serve as a proposal for many rounds. Let `ceiling` be the best score
at the freeze plus the best payoff of each round since. Then score[a] - ceiling is at most 0 and can only fall, and the
frozen weights use the smallest step that they will meet, so exp(step * (score[a] - ceiling)) never exceeds the frozen
weight of a. A point that is uniform under the frozen weights, kept only if it is under the true ones, is an exact draw.
"""

import math

from cajole.learning.no_regret.compiler import inline, outline
from cajole.learning.no_regret.lanes import LANES, Pointer, load, store
from cajole.learning.no_regret.ledger import (
    CUMULATIVE,
    OWN,
    Ledger,
    action_at,
    score,
    step_at,
    vector,
    weigh,
    weight_before,
    write_scores,
)
from cajole.learning.no_regret.numerics import exp, maximum, uniform

# A freeze costs about as much as one rejection for each so many actions, so that is how many rejections it waits for.
ACTIONS_PER_REJECTION = 24
# Frozen weights also expire when the rounds have grown by one part in this many, since the step has fallen.
LIFETIME_DIVISOR = 16


@outline
def freeze(ledger: Ledger) -> None:
    logarithms = vector(ledger, OWN)
    ledger.expiry = ledger.rounds + 1 + ledger.rounds // LIFETIME_DIVISOR
    ledger.patience = 2 + ledger.actions // ACTIONS_PER_REJECTION
    ceiling, step, total = write_scores(ledger, logarithms), step_at(ledger, ledger.expiry), 0.0
    for start in range(0, ledger.width, LANES):
        lanes = step * (load(logarithms, start) - ceiling)
        store(logarithms, start, lanes)
        total = weigh(ledger, start, exp(lanes), total)
    ledger.ceiling, ledger.total = ceiling, total


@inline
def choose(ledger: Ledger, ticket: int) -> int:
    step, draw = step_at(ledger, ledger.rounds + 1), 0
    while True:
        if ledger.rounds >= ledger.expiry:
            freeze(ledger)
        position = uniform(ticket, draw) * ledger.total
        action = action_at(ledger, position)
        before = weight_before(ledger, action)
        height, frozen = position - before, vector(ledger, CUMULATIVE)[action] - before
        drift = step * (score(ledger, action) - ledger.ceiling) - vector(ledger, OWN)[action]
        # 1 + x <= e^x settles most draws. The tests are phrased so that a NaN ends the loop.
        if not (height > frozen * (1 + drift) and height > frozen * math.exp(drift)):
            return action
        draw += 1
        ledger.patience -= 1
        if ledger.patience == 0:
            ledger.expiry = 0


@inline
def update(ledger: Ledger, payoffs: Pointer) -> None:
    ledger.ceiling += maximum(payoffs, ledger.width)
