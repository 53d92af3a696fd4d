"""Correlated and coarse correlated equilibria: the best and worst of any linear objective.

An optimum uses few profiles and few of its constraints bind, so the program starts small. After each solve the whole
table is priced in NumPy, and the most promising profiles and the most profitable deviations join the program.
Where that grows slow, an interior-point method takes over. A small game that floats cannot solve is solved in integers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations, SwapDeviations, by_action
from cajole.equilibria.finite.interior import Answer, interior_optimum, interior_work
from cajole.equilibria.finite.linear import FEASIBILITY, LinearProgram
from cajole.equilibria.finite.rational import rational_optimum
from cajole.errors import InputError, SolverError
from cajole.games.exact import fractions
from cajole.games.finite import FiniteGame

MOST_PROFILES = 1_100_000
MOST_ENTRIES = 3_000_000
ENTRIES_OF_A_SMALL_PROGRAM = 4000
ENTRIES_WORTH_KEEPING = 10_000
MOST_ROWS_IN_INTEGERS = 64
MOST_ENTRIES_IN_INTEGERS = 20_000
WIDEST_SPREAD_IN_FLOATS = 1e6
LEAST_BATCH = 20
# What regret costs, in ranges of the objective per range of payoffs, until the program holds an equilibrium.
OPENING_PRICE = 30.0
ACCURACY = 1e-7
MOST_RETRIES = 2


class TooLargeError(InputError):
    """A program is past a stated limit. Simulation may still answer."""


@dataclass(frozen=True, eq=False)
class Optimum:
    """An extreme of an objective, with the distribution over profiles that attains it.

    `weights`, one for each deviation, prove it: with their weighted gains subtracted (for a maximum) or added (for a
    minimum), the objective passes `value` at no profile. `exact` holds the distribution and the weights as fractions,
    if they were found as such.
    """

    value: float
    distribution: np.ndarray
    weights: np.ndarray
    exact: tuple[np.ndarray, np.ndarray] | None = None


def fits(shape: Sequence[int]) -> bool:
    """Whether the equilibria of a game of this shape can be computed."""
    return math.prod(shape) <= MOST_PROFILES


def needs_integers(game: FiniteGame) -> bool:
    """Whether a few vast payoffs drown the others in floats, or blur them in a game that is small anyway."""
    small = sum(game.shape) * math.prod(game.shape) <= ENTRIES_OF_A_SMALL_PROGRAM
    return bool((game.ordinary_ranges * (1 if small else WIDEST_SPREAD_IN_FLOATS) < game.ranges).any())


class CoarseCorrelated:
    """The coarse correlated equilibria (CCE) of a game: where the average play of no-regret learners can end.

    >>> equilibria = CoarseCorrelated(game)
    >>> equilibria.maximize(game.welfare).value

    One object keeps one program for all its objectives, so it is for one thread at a time.
    """

    def __init__(self, game: FiniteGame) -> None:
        if not fits(game.shape):
            raise TooLargeError(
                f"this game has {math.prod(game.shape):,} profiles, and correlated equilibria are computed for up to "
                f"{MOST_PROFILES:,}."
            )
        self.game = game
        # Regret ignores whatever a player gets regardless of her own action, so her unit does too.
        gains = [table - table.max(axis=player, keepdims=True) for player, table in enumerate(game.payoffs)]
        self._units = np.array([-table.min() or 1.0 for table in gains])
        scaled = np.array([table / unit for table, unit in zip(gains, self._units, strict=True)])
        self._deviations = self._deviations_in(scaled, self._units)
        self._players = len(game.shape)
        self._complete = len(self._deviations.owners) * game.payoffs[0].size <= ENTRIES_OF_A_SMALL_PROGRAM
        self._start()

    def maximize(self, objective: Any) -> Optimum:
        """The equilibrium with the highest mean of `objective`, an array of the game's shape."""
        return self.maximize_with_regret(objective, 0, 0)

    def minimize(self, objective: Any) -> Optimum:
        """The equilibrium with the lowest mean of `objective`."""
        best = self.maximize(-self._checked(objective))
        return replace(best, value=0.0 - best.value)

    def range(self, objective: Any) -> tuple[float, float]:
        """The lowest and the highest mean of `objective`."""
        low, high = sorted([self.minimize(objective).value, self.maximize(objective).value])
        return low, high

    def welfare_range(self) -> tuple[float, float]:
        return self.range(self.game.welfare)

    def payoff_ranges(self) -> np.ndarray:
        """A row for each player, with her lowest and her highest payoff."""
        return np.array([self.range(table) for table in self.game.payoffs])

    def maximize_with_regret(self, objective: Any, price: float, allowance: float) -> Optimum:
        """Maximise when each player may keep some regret, up to the allowance, which costs the price per unit."""
        objective, game = self._checked(objective), self.game
        rows = len(self._deviations.owners)
        within_reach = rows <= MOST_ROWS_IN_INTEGERS and rows * objective.size <= MOST_ENTRIES_IN_INTEGERS
        if not (within_reach and needs_integers(game)):
            if (game.ordinary_ranges * WIDEST_SPREAD_IN_FLOATS < game.ranges).any():
                raise TooLargeError(
                    "a few payoffs are over a million times the spread of the others, which is too wide for a game of "
                    "this size. Make them milder: a thousand times is ample for a forbidden profile."
                )
            try:
                prices = price if allowance else OPENING_PRICE * (np.ptp(objective) or 1.0) / self._units
                return self._in_floats(objective, prices, allowance)
            except SolverError:
                if not (within_reach or self._complete):
                    raise
        deviations = self._deviations_in(game.exact, np.ones(self._players, dtype=int))
        value, distribution, weights = rational_optimum(deviations, fractions(objective), price, allowance)
        return Optimum(float(value), distribution.astype(float), weights.astype(float), (distribution, weights))

    def _deviations_in(self, payoffs: np.ndarray, units: np.ndarray) -> FixedDeviations:
        """The deviations that must not gain, given the payoffs in these units."""
        return FixedDeviations(payoffs)

    def _in_floats(self, objective: np.ndarray, prices: Any, allowance: float) -> Optimum:
        # What another objective left behind is a head start in a small program, and ballast in a large one.
        if len(self._rows) * len(self._profiles) > ENTRIES_WORTH_KEEPING:
            self._start()
        if not self._complete:
            # A partial program may hold no point within the allowance, so at first only the prices restrain regret.
            opening = self._optimize(objective, prices, np.inf)
            limits = (allowance / self._units)[self._deviations.owners] + FEASIBILITY
            if (self._deviations.regrets(opening.distribution) <= limits).all():
                return opening
            self._optimize(np.zeros(self.game.shape), 1 / self._units, np.inf)
        return self._optimize(objective, prices, allowance)

    def _start(self) -> None:
        # The variables are each player's regret, then the profiles; the rows are the total, then the deviations.
        self._program = LinearProgram(many_rows=isinstance(self._deviations, SwapDeviations))
        self._program.add_columns(np.zeros(self._players), 0, 0)
        self._program.add_rows(np.zeros((1, self._players)), 1, 1)
        self._rows = self._profiles = np.empty(0, dtype=int)
        if self._complete:
            self._add_profiles(np.arange(self.game.payoffs[0].size), np.zeros(self.game.payoffs[0].size))
            self._add_rows(np.arange(len(self._deviations.owners)))

    def _optimize(self, objective: np.ndarray, prices: Any, allowance: float) -> Optimum:
        top, unit = objective.max(), float(np.ptp(objective)) or 1.0
        costs = (objective.ravel() - top) / unit
        charges = np.minimum(prices * self._units / unit, 1 / FEASIBILITY)
        if not len(self._profiles):
            self._add_profiles(_largest(costs, LEAST_BATCH), costs)
        self._program.set_bounds(self._players, 0, allowance / self._units)
        self._program.set_costs(np.concatenate([-charges, costs[self._profiles]]))
        # The interior-point method gets its turn once the simplex method has spent half of what it would cost.
        # Without an objective, the point is to bring an equilibrium into the program, which that method cannot do.
        plain = allowance == np.inf and type(self._deviations) is FixedDeviations and costs.any()
        patience = self._program.work + interior_work(self.game.shape) / 2 if plain else np.inf
        distribution, weights, regrets = self._solve(costs, charges, patience)
        value = top + np.vdot(distribution, objective - top) - charges @ regrets * unit
        return Optimum(float(value), distribution, weights * unit / self._units[self._deviations.owners])

    def _solve(self, costs: np.ndarray, charges: np.ndarray, patience: float) -> Answer:
        failures = 0
        while True:
            solution = self._program.solve()
            distribution, weights = np.zeros(self.game.shape), np.zeros(len(self._deviations.owners))
            distribution.flat[self._profiles] = np.maximum(solution.point[self._players :], 0)
            distribution /= distribution.sum()
            weights[self._rows] = np.maximum(solution.duals[1:], 0)
            excess = self._deviations.regrets(distribution) - solution.point[self._deviations.owners]
            promise = costs - self._deviations.weighted(weights).ravel() - solution.duals[0]
            # Large weights magnify rounding. A small program is held to account for that, since integers can do better.
            doubt = promise.max() + 1e-15 * weights.sum() if self._complete else promise.max() / max(1, weights.sum())
            error = max(excess.max(), doubt)
            excess[self._rows] = promise[self._profiles] = 0
            batch = LEAST_BATCH + int(np.count_nonzero(distribution)) // 2
            rows = _largest(excess, batch, FEASIBILITY)
            profiles = _varied(promise.reshape(self.game.shape), batch)
            if not len(rows) and not len(profiles):
                if error <= ACCURACY:
                    return distribution, weights, solution.point[: self._players]
                if (failures := failures + 1) > MOST_RETRIES:
                    raise SolverError("the equilibrium that the solver returned fails its check against the game.")
                self._program.change_method()
            self._add_rows(rows)
            self._add_profiles(profiles, costs)
            full = len(self._rows) * len(self._profiles) > MOST_ENTRIES
            if patience < (np.inf if full else self._program.work):
                if answer := interior_optimum(self._deviations, costs, charges):
                    return answer
                patience = np.inf
            if full:
                raise TooLargeError(
                    f"the equilibria of this game mix so many actions that their program passes the limit of "
                    f"{MOST_ENTRIES:,} entries."
                )

    def _add_rows(self, rows: np.ndarray) -> None:
        regret = -np.eye(self._players)[self._deviations.owners[rows]]
        self._program.add_rows(np.hstack([regret, self._deviations.block(rows, self._profiles)]), -np.inf, 0)
        self._rows = np.concatenate([self._rows, rows])

    def _add_profiles(self, profiles: np.ndarray, costs: np.ndarray) -> None:
        entries = np.vstack([np.ones(len(profiles)), self._deviations.block(self._rows, profiles)])
        self._program.add_columns(costs[profiles], 0, np.inf, entries.T)
        self._profiles = np.concatenate([self._profiles, profiles])

    def _checked(self, objective: Any) -> np.ndarray:
        objective = np.asarray(objective, dtype=float)
        if objective.shape != self.game.shape or not np.isfinite(objective).all():
            raise InputError(
                f"an objective is a finite number for each profile: expected shape {self.game.shape}, "
                f"got {objective.shape if objective.shape != self.game.shape else 'NaN or infinity'}."
            )
        return objective


class Correlated(CoarseCorrelated):
    """The correlated equilibria (CE) of a game: where the average play of learners without swap regret can end."""

    def _deviations_in(self, payoffs: np.ndarray, units: np.ndarray) -> FixedDeviations:
        return SwapDeviations(payoffs)


def _largest(values: np.ndarray, count: int, above: float = -np.inf) -> np.ndarray:
    """The indices of the `count` largest of the values above a threshold."""
    candidates = np.flatnonzero(values > above)
    if len(candidates) > count:
        candidates = candidates[np.argpartition(values[candidates], -count)[-count:]]
    return candidates


def _varied(promise: np.ndarray, count: int) -> np.ndarray:
    """The most promising profiles, and the best with each action: the former alone tend to share one action."""
    chosen = [_largest(promise.ravel(), count, FEASIBILITY)]
    numbers = np.arange(promise.size).reshape(promise.shape)
    for player in range(promise.ndim):
        table = by_action(promise, player)
        best = table.argmax(axis=1)
        actions = _largest(table[np.arange(len(table)), best], count, FEASIBILITY)
        chosen.append(by_action(numbers, player)[actions, best[actions]])
    return np.unique(np.concatenate(chosen))
