"""The learning rules. Each is a pair of steps on a ledger, which simulations and ask/tell agents both call.

`choose(ledger)` gives an action. `update(ledger, payoffs)` follows once `observe` has booked the round.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cajole.learners.no_regret.kernels import hedge, swap
from cajole.learners.no_regret.kernels.compiler import Kernel, compiled, inline
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Pointer,
    count,
    filled,
    floats,
    integers,
    larger,
    largest,
    load,
    smaller,
    store,
)
from cajole.learners.no_regret.kernels.ledger import (
    CUMULATIVE,
    HEADER,
    OWN,
    SCORES,
    Ledger,
    blank_ledger,
    header_of,
    ledger_at,
    observe,
    step_at,
    ticket_of,
    vector,
    width_for,
)
from cajole.learners.no_regret.kernels.numerics import (
    draws_of,
    first_reaching,
    log,
    maximum,
    stream_key,
    uniform,
    uniforms,
)
from cajole.learners.no_regret.kernels.weights import draw, weight_before, write_exponentials
from cajole.learners.no_regret.learner import FiniteLearner

Learner = FiniteLearner


@inline
def _draw_evenly(ledger: Ledger) -> int:
    return int(uniform(ticket_of(ledger), 0) * ledger.actions)


@inline
def _draw_softmax(ledger: Ledger, scores: Pointer, step: float) -> int:
    write_exponentials(ledger, scores, maximum(scores, ledger.width), step)
    return draw(ledger)


@inline
def _draw_excess(ledger: Ledger, scores: Pointer, level: float) -> int:
    """In proportion to each score's excess over `level`, or uniformly if there is none."""
    weights, live = vector(ledger, CUMULATIVE), 0
    for start in range(0, ledger.width, LANES):
        excess = larger(load(scores, start) - level, 0.0)
        store(weights, start, excess)
        if count(excess <= 0.0) < LANES:
            live = start + LANES
    ledger.live = live
    return draw(ledger) if live else _draw_evenly(ledger)


@inline
def choose_by_own_scores(ledger: Ledger) -> int:
    """Hedge on scores of the rule's own making."""
    return _draw_softmax(ledger, vector(ledger, OWN), step_at(ledger, ledger.rounds + 1))


@inline
def update_nothing(ledger: Ledger, payoffs: Pointer) -> None:
    """The ledger's scores are all that the rule needs."""


@inline
def update_expected(ledger: Ledger, payoffs: Pointer) -> None:
    own = vector(ledger, OWN)
    for start in range(0, ledger.width, LANES):
        store(own, start, load(own, start) + load(payoffs, start))


@inline
def update_optimistic(ledger: Ledger, payoffs: Pointer) -> None:
    """Count the last round twice, as a forecast of the next."""
    for start in range(0, ledger.width, LANES):
        store(vector(ledger, OWN), start, load(vector(ledger, SCORES), start) + load(payoffs, start))


@inline
def update_exp3(ledger: Ledger, payoffs: Pointer) -> None:
    """Charge the action played its shortfall from the highest payoff, divided by its chance of being played."""
    action = ledger.action
    chance = (vector(ledger, CUMULATIVE)[action] - weight_before(ledger, action)) / ledger.total
    ledger.highest = max(ledger.highest, payoffs[action])
    vector(ledger, OWN)[action] -= (ledger.highest - payoffs[action]) / max(chance, 2.0**-53)


@inline
def choose_linear(ledger: Ledger) -> int:
    return _draw_softmax(ledger, vector(ledger, OWN), 1.0)


@inline
def update_linear(ledger: Ledger, payoffs: Pointer) -> None:
    """weight *= 1 - step * (best payoff - payoff), kept as a logarithm so that no weight is lost to underflow."""
    own, best = vector(ledger, OWN), maximum(payoffs, ledger.width)
    step = min(step_at(ledger, ledger.rounds), 0.5 / ledger.spread)
    for start in range(0, ledger.width, LANES):
        store(own, start, load(own, start) + log(1.0 - smaller(step * (best - load(payoffs, start)), 0.5)))


@inline
def choose_perturbed(ledger: Ledger) -> int:
    """The best of step * score + Exp(1) noise, found as the best of its exponential: weight / uniform."""
    write_exponentials(ledger, vector(ledger, SCORES), ledger.leader, step_at(ledger, ledger.rounds + 1))
    weights, live, ticket, top = vector(ledger, CUMULATIVE), ledger.live, ticket_of(ledger), filled(0.0)
    for start in range(0, live, LANES):
        perturbed = load(weights, start) / uniforms(draws_of(ticket, start))
        store(weights, start, perturbed)
        top = larger(top, perturbed)
    return first_reaching(weights, live, largest(top))


@inline
def choose_by_regret(ledger: Ledger) -> int:
    return _draw_excess(ledger, vector(ledger, SCORES), ledger.earned)


@inline
def choose_by_floored_regret(ledger: Ledger) -> int:
    return _draw_excess(ledger, vector(ledger, OWN), 0.0)


@inline
def update_floored_regret(ledger: Ledger, payoffs: Pointer) -> None:
    own, earned = vector(ledger, OWN), payoffs[ledger.action]
    for start in range(0, ledger.width, LANES):
        store(own, start, larger(load(own, start) + (load(payoffs, start) - earned), 0.0))


@inline
def choose_leader(ledger: Ledger) -> int:
    """A random first move, then the first of the best replies to the past. Rounding does not break their ties."""
    if ledger.rounds == 0:
        return _draw_evenly(ledger)
    return first_reaching(vector(ledger, SCORES), ledger.width, ledger.leader - 1e-9 * ledger.spread)


@inline
def choose_as_told(ledger: Ledger) -> int:
    return ledger.action


@inline
def keep_payoffs(ledger: Ledger, payoffs: Pointer) -> None:
    for start in range(0, ledger.width, LANES):
        store(vector(ledger, OWN), start, load(payoffs, start))


class Rule(NamedTuple):
    choose: Any
    update: Any
    vectors: Callable[[int], int] = lambda actions: 1


RULES = {
    "hedge": Rule(hedge.choose, hedge.update, lambda actions: 0),
    "expected-hedge": Rule(choose_by_own_scores, update_expected),
    "optimistic-hedge": Rule(choose_by_own_scores, update_optimistic),
    "linear-weights": Rule(choose_linear, update_linear),
    "perturbed-leader": Rule(choose_perturbed, update_nothing),
    "exp3": Rule(choose_by_own_scores, update_exp3),
    "regret-matching": Rule(choose_by_regret, update_nothing),
    "regret-matching-plus": Rule(choose_by_floored_regret, update_floored_regret),
    "fictitious-play": Rule(choose_leader, update_nothing),
    "swap-regret": Rule(swap.choose, swap.update, swap.vectors),
    "black-box": Rule(choose_as_told, keep_payoffs),
}


@cache
def compiled_rule(name: str) -> tuple[Kernel, Kernel]:
    """`choose(ledger's address, 0)` and `update(ledger's address, payoffs' address)` as machine code."""
    choose_step, update_step, _ = RULES[name]

    def choose(ledger: int, _: int) -> int:
        return choose_step(ledger_at(ledger, 0))

    def update(ledger: int, payoffs: int) -> int:
        update_step(ledger_at(ledger, 0), floats(payoffs))
        return 0

    for step in (choose, update):
        step.__qualname__ = f"{step.__name__}_{name.replace('-', '_')}"
    return compiled(choose), compiled(update)


def seed_ledger(address: int, stream: int) -> int:
    """Key a ledger by the seed, run and player at `stream`, and drop what Hedge has drawn ahead."""
    ledger = ledger_at(address, 0)
    ledger.key = stream_key(integers(stream)[0], integers(stream)[1], integers(stream)[2], 0)
    ledger.points_left = 0
    return 0


def observe_payoffs(address: int, payoffs: int) -> int:
    observe(ledger_at(address, 0), floats(payoffs))
    return 0


def ledger_size(learner: Learner, actions: int) -> int:
    return HEADER + (OWN + RULES[learner.name].vectors(actions)) * width_for(actions)


def new_ledger(learner: Learner, actions: int) -> np.ndarray:
    return blank_ledger(actions, ledger_size(learner, actions))


def set_scale(memory: np.ndarray, learner: Learner, spread: float, highest: float, rounds: float) -> None:
    """Fit the step to the payoffs and to the planned `rounds`. Payoffs that never differ suit any step."""
    header = header_of(memory)
    header["spread"], header["highest"] = spread if spread > 1e-290 else 1.0, highest
    if isinstance(learner, FiniteLearner):
        header["first_step"] = learner.first_step(max(header["actions"], 2)) / header["spread"]
        header["horizon"] = math.ceil(rounds) if learner.schedule == "fixed" else 0
