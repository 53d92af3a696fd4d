"""The search for policies that beat every pure target, by holding the learners at a mixed outcome.

Two linear programs alternate: one finds the best payments for given weights, and one moves the weights. The second
lets the payments follow to first order, because with them fixed it stalls at the first kink. The search is local.
Whatever it finds is sound, since the final policy's guarantee is computed afresh.
"""

import math
from contextlib import suppress

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.deviations import by_action
from cajole.equilibria.finite.optimum import Optimum
from cajole.errors import SolverError, TooLargeError
from cajole.games.finite import FiniteGame
from cajole.payments.finite.guarantees import Guarantee, paid_in_floats
from cajole.payments.finite.policy_programs import Iterate, PolicyPrograms

MOST_SEARCHED_PAYMENTS = 1000
# The time of a start grows about as this power of the number of payments. The budget is about a tenth of a second.
COST_EXPONENT, BUDGET = 1.3, 1000
MOST_STARTS, MOST_STARTS_PER_PAYMENT = 20, 2
MOST_STEPS = 12
# A start draws each player's weights around her share of the guide, with this much on every action, so that none is
# ruled out. Their total lies between these powers of ten: a proof needs well over 1.
PRIOR, TOTAL_WEIGHT_EXPONENTS = 0.1, (0.3, 1.3)
# A rise below this share of the range of payoffs is not worth another step.
PROGRESS = 1e-4
# A start that trails the record is dropped unless twice its predicted rise would pass the record by this much.
CLEAR_PROGRESS = 10 * PROGRESS
# The trust region's radius after a step that gains and one that does not, and the radius at which to give up.
GROWTH, SHRINKAGE, LEAST_RADIUS = 2, 1 / 3, 0.01
# A weight of w goes with a margin of about 1 / w, and a few deviations' weights add up at each profile.
WEIGHTS_THAT_ADD_UP = 3


def default_starts(game: FiniteGame) -> int:
    """How many starts a game of this size gets: none if one would take long."""
    payments = (len(game.shape) - 1) * math.prod(game.shape)
    if not 0 < payments <= MOST_SEARCHED_PAYMENTS:
        return 0
    return min(MOST_STARTS, MOST_STARTS_PER_PAYMENT * payments, math.ceil(BUDGET / payments**COST_EXPONENT))


def search_policy(
    game: FiniteGame, payer: int, guide: np.ndarray, to_beat: float, starts: int, cap: float | None = None
) -> Guarantee | None:
    """The best policy found that guarantees more than `to_beat`, from starts near the distribution `guide`."""
    if not game.ranges.any():
        return None
    programs, generator = PolicyPrograms(game, payer, cap), np.random.default_rng(0)
    marginals = [by_action(guide, player).sum(axis=1) for player in range(guide.ndim)]
    record, best_weights = float(programs.scaled(to_beat)), None
    for _ in range(starts):
        weights = [
            generator.dirichlet(PRIOR + marginal) * 10 ** generator.uniform(*TOTAL_WEIGHT_EXPONENTS)
            for marginal in marginals
        ]
        # A start that the solver cannot follow is one candidate fewer, and no bound rests on it.
        with suppress(SolverError):
            found = _local_optimum(programs, np.concatenate(weights), record)
            if found.value > record + PROGRESS:
                record, best_weights = found.value, found.weights
    if best_weights is None:
        return None
    try:
        return programs.best_guarantee(best_weights)
    except (SolverError, TooLargeError):
        return None


def with_wider_margins(game: FiniteGame, policy: Guarantee, margin: float, cap: float | None = None) -> Guarantee:
    """A policy with the same aim that learners follow sooner, at the price of a lower guarantee.

    A payer trails her guarantee by at most the weights times the learners' regrets, so the weights are cut down.
    `margin` is a share of the range of payoffs.
    """
    most_weight = 1 / (WEIGHTS_THAT_ADD_UP * margin)
    programs = PolicyPrograms(game, game.index(policy.payer), cap, most_weight)
    start = policy.weights / max(1, policy.weights.max() / most_weight)
    try:
        return programs.best_guarantee(_local_optimum(programs, start, -np.inf).weights)
    except (SolverError, TooLargeError):
        return policy


def search_selection(
    game: FiniteGame, payer: int, guide: np.ndarray, cap: float | None = None
) -> tuple[np.ndarray, Optimum] | None:
    """A policy and its equilibrium that is best for the payer, which learners may or may not select.

    Alternates between the cheapest payments that make a distribution an equilibrium, and the best equilibrium.
    """
    programs = PolicyPrograms(game, payer, cap)
    play, record, found = guide, -np.inf, None
    with suppress(SolverError, TooLargeError):
        for _ in range(MOST_STEPS):
            payments = programs.in_money(programs.cheapest_payments(play))
            paid = paid_in_floats(game, payer, payments)
            best = CoarseCorrelated(paid).maximize(paid.payoffs[payer])
            value = float(programs.scaled(best.value))
            if value < record + PROGRESS:
                break
            play, record, found = best.distribution, value, (payments, best)
    return found


def _local_optimum(programs: PolicyPrograms, weights: np.ndarray, record: float) -> Iterate:
    """Improve on these weights by a trust-region method, while there is hope of passing `record`."""
    current, radius = programs.best_payments(weights)._replace(weights=weights), 1.0
    for step in range(MOST_STEPS):
        predicted = programs.linearised_step(current, radius)
        rise = predicted.value - current.value
        is_hopeless = step > 0 and current.value + 2 * rise < record + CLEAR_PROGRESS
        if rise < PROGRESS or is_hopeless:
            break
        reached = programs.best_payments(predicted.weights)
        if reached.value > current.value + PROGRESS:
            current, radius = reached, min(1, GROWTH * radius)
        else:
            radius *= SHRINKAGE
            if radius < LEAST_RADIUS:
                break
    return current
