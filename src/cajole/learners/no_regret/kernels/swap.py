"""Matching of internal regrets, which has no swap regret and so leads to correlated equilibria.

regret[a, b] is what playing b would have gained in the rounds when a was played. Let probability flow from a to b at
the rate max(regret[a, b], 0). Playing a distribution whose flows balance satisfies Blackwell's condition, and a bounded
imbalance keeps the rate of sqrt(t). So the last distribution is only mended, a row at a time, and never solved for.
"""

import math

from cajole.errors import InputError
from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.lanes import LANES, Pointer, filled, larger, largest, load, store, summed, where
from cajole.learners.no_regret.kernels.ledger import CUMULATIVE, OWN, Ledger, vector
from cajole.learners.no_regret.kernels.numerics import first_reaching
from cajole.learners.no_regret.kernels.weights import draw

MOST_ACTIONS = 4001
CHANCES, OUTFLOW_RATES, NET_INFLOWS, REGRETS = range(OWN + 1, OWN + 5)


def vectors(actions: int) -> int:
    if actions > MOST_ACTIONS:
        raise InputError(f"swap-regret takes at most {MOST_ACTIONS:,} actions, got {actions:,}. Use another learner.")
    return REGRETS - OWN + actions


@inline
def choose(ledger: Ledger) -> int:
    chances = vector(ledger, CHANCES)
    if ledger.rounds == 0:
        for action in range(ledger.actions):
            chances[action] = 1 / ledger.actions
    for start in range(0, ledger.width, LANES):
        store(vector(ledger, CUMULATIVE), start, load(chances, start))
    ledger.live = ledger.width
    return draw(ledger)


@inline
def update(ledger: Ledger, payoffs: Pointer) -> None:
    played = ledger.action
    regrets, chance, rate = vector(ledger, REGRETS + played), vector(ledger, CHANCES)[played], filled(0.0)
    _add_flow(ledger, played, -chance)
    for start in range(0, ledger.width, LANES):
        lanes = load(regrets, start) + (load(payoffs, start) - payoffs[played])
        store(regrets, start, lanes)
        rate += larger(lanes, 0.0)
    vector(ledger, OUTFLOW_RATES)[played] = summed(rate)
    _add_flow(ledger, played, chance)
    _balance(ledger)


@inline
def _add_flow(ledger: Ledger, source: int, chance: float) -> None:
    inflows, regrets = vector(ledger, NET_INFLOWS), vector(ledger, REGRETS + source)
    for start in range(0, ledger.width, LANES):
        store(inflows, start, load(inflows, start) + chance * larger(load(regrets, start), 0.0))
    inflows[source] -= chance * vector(ledger, OUTFLOW_RATES)[source]


@inline
def _balance(ledger: Ledger) -> None:
    """Give an action with a net inflow the weight that passes it on. The imbalance never grows, and the total does."""
    chances, inflows, lacking = vector(ledger, CHANCES), vector(ledger, NET_INFLOWS), vector(ledger, CUMULATIVE)
    tolerance, total = ledger.spread * math.sqrt(ledger.actions) / 4, 1.0
    while True:
        imbalance, top = filled(0.0), filled(0.0)
        for start in range(0, ledger.width, LANES):
            excess = larger(load(inflows, start), 0.0)
            lanes = excess / (load(vector(ledger, OUTFLOW_RATES), start) + 1e-3 * ledger.spread)
            store(lacking, start, lanes)
            imbalance, top = imbalance + excess, larger(top, lanes)
        if not summed(imbalance) > tolerance * total:
            break
        added = largest(top)
        action = first_reaching(lacking, ledger.width, added)
        chances[action] += added
        total += added
        _add_flow(ledger, action, added)
    if total > 1:
        for start in range(0, ledger.width, LANES):
            # Subnormal numbers are slow, and chances this small are never drawn.
            store(chances, start, where(load(chances, start) < 1e-100, 0.0, load(chances, start) * (1 / total)))
            store(inflows, start, load(inflows, start) * (1 / total))
