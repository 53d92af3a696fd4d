"""The search for policies that beat every pure target, by holding the learners at a mixed outcome.

A policy's guarantee is the best over weights of `floor`, which is linear in the payments and in the weights, but not
in both. So two linear programs alternate: one finds the best payments for given weights, and one moves the weights.
The second lets the payments follow to first order, because with them fixed it stalls at the first kink.
The search is local. Whatever it finds is sound, since the final policy's guarantee is computed afresh.
"""

import math
from contextlib import suppress

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated, Optimum, TooLargeError
from cajole.equilibria.finite.deviations import FixedDeviations, by_action
from cajole.equilibria.finite.linear import maximize
from cajole.errors import SolverError
from cajole.games.finite import FiniteGame
from cajole.payments.finite.guarantees import Guarantee, guarantee, net_payoffs

MOST_SEARCHED_PAYMENTS = 1000
MOST_STARTS = 20
MOST_STEPS = 12
# The rest are in units of the largest range of payoffs.
DEFAULT_CAP = 4.0
MOST_WEIGHT = 300.0
PROGRESS = 1e-4
THRIFT = 1e-6


def default_starts(game: FiniteGame) -> int:
    """How many starts a game of this size gets: about a tenth of a second's worth, and none if one would take long."""
    payments = (len(game.shape) - 1) * math.prod(game.shape)
    if not 0 < payments <= MOST_SEARCHED_PAYMENTS:
        return 0
    return min(MOST_STARTS, 2 * payments, math.ceil(1000 / payments**1.3))


def search_policy(
    game: FiniteGame, payer: int, guide: np.ndarray, to_beat: float, starts: int, cap: float | None = None
) -> Guarantee | None:
    """The best policy found that guarantees more than `to_beat`, from starts near the distribution `guide`."""
    programs = _Programs(game, payer, cap)
    generator = np.random.default_rng(0)
    marginals = [by_action(guide, player).sum(axis=1) for player in range(guide.ndim)]
    record, best = programs.scaled(to_beat), None
    for _ in range(starts):
        start = [generator.dirichlet(0.1 + marginal) * 10 ** generator.uniform(0.3, 1.3) for marginal in marginals]
        # A start that the solver cannot follow is one candidate fewer, and no bound rests on it.
        with suppress(SolverError):
            value, weights = _climb(programs, np.concatenate(start), record)
            if value > record + PROGRESS:
                record, best = value, weights
    with suppress(SolverError, TooLargeError):
        return None if best is None else programs.best_guarantee(best)
    return None


def widened(game: FiniteGame, policy: Guarantee, margin: float, cap: float | None = None) -> Guarantee:
    """A policy with the same aim that learners follow sooner, at the price of a lower guarantee.

    A payer trails her guarantee by at most the weights times the learners' regrets, so the weights are cut down.
    """
    programs = _Programs(game, policy.payer, cap, most_weight=1 / (3 * margin))
    start = policy.weights / max(1, policy.weights.max() / programs.most_weight)
    with suppress(SolverError, TooLargeError):
        return programs.best_guarantee(_climb(programs, start, -np.inf)[1])
    return policy


def search_selection(
    game: FiniteGame, payer: int, guide: np.ndarray, cap: float | None = None
) -> tuple[np.ndarray, Optimum] | None:
    """A policy and its equilibrium that is best for the payer, which learners may or may not select.

    Alternates between the cheapest payments that make a distribution an equilibrium, and the best equilibrium.
    """
    programs = _Programs(game, payer, cap)
    play, record, found = guide, -np.inf, None
    with suppress(SolverError, TooLargeError):
        for _ in range(MOST_STEPS):
            payments = programs.in_money(programs.cheapest(play))
            net = net_payoffs(game.payoffs, payer, payments)
            best = CoarseCorrelated(FiniteGame(net)).maximize(net[payer])
            if programs.scaled(best.value) < record + PROGRESS:
                break
            play, record, found = best.distribution, programs.scaled(best.value), (payments, best)
    return found


def _climb(programs: "_Programs", weights: np.ndarray, record: float) -> tuple[float, np.ndarray]:
    value, payments, _ = programs.step(weights)
    radius = 1.0
    for step in range(MOST_STEPS):
        hope, _, moved = programs.step(weights, payments, radius)
        if hope < value + PROGRESS or (step and 2 * hope - value < record + 10 * PROGRESS):
            break
        reached, new_payments, _ = programs.step(moved)
        if reached > value + PROGRESS:
            value, payments, weights, radius = reached, new_payments, moved, min(1, 2 * radius)
        elif (radius := radius / 3) < 0.01:
            break
    return value, weights


class _Programs:
    """One payer's linear programs, on payoffs scaled to [0, 1]. The variables are the payments to each other player."""

    def __init__(self, game: FiniteGame, payer: int, cap: float | None, most_weight: float = MOST_WEIGHT) -> None:
        self.most_weight = most_weight
        self.game, self.payer, self.cap, self.unit = game, payer, cap, float(game.ranges.max())
        self.origin = game.payoffs[payer].min()
        self.payoffs = np.array([table - table.min() for table in game.payoffs]) / self.unit
        self.most_payment = DEFAULT_CAP if cap is None else min(cap / self.unit, 1e3)
        self.others = [player for player in range(len(game.shape)) if player != payer]
        self.deviations = FixedDeviations(self.payoffs)
        self.rows, self.profiles = np.arange(sum(game.shape)), np.arange(math.prod(game.shape))
        # For each deviation and profile, the profile that it leads to: the "gain" in a game that pays the index.
        numbers = np.broadcast_to(self.profiles.reshape(game.shape), self.payoffs.shape)
        self.leads_to = self.profiles + FixedDeviations(numbers).block(self.rows, self.profiles)

    def scaled(self, payoff: float) -> float:
        return (payoff - self.origin) / self.unit

    def in_money(self, payments: np.ndarray) -> np.ndarray:
        """Payments in the game's units, rounded to where the solver's noise begins."""
        places = 9 - math.ceil(math.log10(self.unit))
        rounded = [
            float(f"{amount}e{-places}") for amount in np.rint(payments * 10 ** (math.log10(self.unit) + places)).flat
        ]
        return np.clip(rounded, 0, self.cap).reshape(payments.shape)

    def best_guarantee(self, weights: np.ndarray) -> Guarantee:
        """The best policy for these weights, without payments that do nothing, and what it truly guarantees."""
        return guarantee(self.game, self.payer, self.in_money(self.step(weights, thrift=THRIFT)[1]))

    def step(
        self, weights: np.ndarray, payments: np.ndarray | None = None, radius: float = 0.0, thrift: float = 0.0
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The best floor, payments and weights. The weights move within `radius`, linearised at `payments`."""
        net = self.payoffs if payments is None else net_payoffs(self.payoffs, self.payer, payments)
        gains = FixedDeviations(net).block(self.rows, self.profiles).T
        burden = np.eye(len(self.profiles)) + self._weighted_gain(weights, self.payer)
        effects = [burden - self._weighted_gain(weights, player) for player in self.others]
        reach, count = radius * (weights + 0.3 * weights.max() + 0.1), len(self.others) * len(self.profiles)
        solution = maximize(
            np.concatenate([[1], 0 * reach, np.full(count, -thrift)]),
            np.hstack([np.ones((len(self.profiles), 1)), -gains, *effects]),
            -np.inf,
            (self.payoffs[self.payer] + self.deviations.weighted(weights)).ravel(),
            np.concatenate([[-np.inf], -np.minimum(reach, weights), np.zeros(count)]),
            np.concatenate(
                [[np.inf], np.clip(self.most_weight - weights, 0, reach), np.full(count, self.most_payment)]
            ),
        )
        moved = np.clip(weights + solution.point[1:-count], 0, self.most_weight)
        return solution.point[0], self._policy(solution.point[-count:]), moved

    def cheapest(self, play: np.ndarray) -> np.ndarray:
        """The payments of least mean under `play` that make it a coarse correlated equilibrium."""
        play, owners = play.ravel(), self.deviations.owners[:, None]
        shifted = np.array([np.bincount(profiles, play, len(play)) for profiles in self.leads_to]) - play
        effects = [shifted * (1.0 * (owners == player) - (owners == self.payer)) for player in self.others]
        regrets = self.deviations.regrets(play.reshape(self.deviations.shape))
        costs = np.tile(-play - THRIFT, len(self.others))
        return self._policy(maximize(costs, np.hstack(effects), -np.inf, -regrets, 0, self.most_payment).point)

    def _weighted_gain(self, weights: np.ndarray, player: int) -> np.ndarray:
        """The matrix that takes a player's payoffs to the weighted sum of her gains at each profile."""
        own = self.deviations.owners == player
        matrix = np.zeros((len(self.profiles), len(self.profiles)))
        matrix[self.profiles, self.leads_to[own]] = weights[own, None]
        matrix[self.profiles, self.profiles] -= weights[own].sum()
        return matrix

    def _policy(self, amounts: np.ndarray) -> np.ndarray:
        payments = np.zeros(self.payoffs.shape)
        payments[self.others] = np.maximum(amounts, 0).reshape(-1, *self.deviations.shape)
        return payments
