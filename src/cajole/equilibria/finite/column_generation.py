"""The linear program over a game's equilibria, solved in floats by generating its rows and columns as needed.

An optimum uses few profiles and few of its constraints bind, so the program starts small. After each solve the whole
table is priced in NumPy, and the profiles of highest reduced cost and the most profitable deviations join the program.
Where that grows slow, an interior-point method takes over.
"""

import math

import numpy as np

from cajole.equilibria.finite.deviations import FixedDeviations, SwapDeviations, by_action
from cajole.equilibria.finite.interior import ScaledOptimum, interior_optimum, interior_work
from cajole.equilibria.finite.linear import FEASIBILITY, LinearProgram
from cajole.equilibria.finite.optimum import Optimum
from cajole.errors import SolverError, TooLargeError

MOST_ENTRIES = 3_000_000
# HiGHS solves a program this small in less time than a few rounds of pricing take, so it is loaded whole.
ENTRIES_OF_A_SMALL_PROGRAM = 4000
# The rows and columns that one objective leaves behind help the next in a program up to this size, and then slow it.
ENTRIES_WORTH_KEEPING = 10_000
# Each round of pricing adds this many rows and columns, and more as the support grows, to keep the rounds few.
LEAST_BATCH = 20
# The penalty on regret, in ranges of the objective per range of payoffs, until the program holds an equilibrium.
# It exceeds the dual weights of most games, whose first solve is then the last.
FIRST_PENALTY = 30.0
ACCURACY = 1e-7
"""How far an answer may be off, as a share of the ranges of the objective and of the payoffs."""
# The relative error of a sum of a few floats.
ROUNDING = 1e-15
# One for each of the other simplex methods that `LinearProgram` has.
MOST_RETRIES = 2


def is_small(rows: int, profiles: int) -> bool:
    """Whether a program of this size is loaded whole."""
    return rows * profiles <= ENTRIES_OF_A_SMALL_PROGRAM


class RestrictedProgram:
    """The program, restricted to the deviations and profiles that have mattered so far.

    Its variables are each player's regret, then the profiles' probabilities. Its rows are the total probability, then
    the deviations, each of which gains no more than its player's regret.

    Args:
        deviations: The deviations, with each player's gains scaled to at most about 1.
        units: For each player, the money that a scaled gain of 1 stands for.
    """

    def __init__(self, deviations: FixedDeviations, units: np.ndarray) -> None:
        self._deviations, self._units = deviations, units
        self._shape, self._owners, self._players = deviations.shape, deviations.owners, len(units)
        self.row_count = len(self._owners)
        self.is_whole = is_small(self.row_count, math.prod(self._shape))
        self._start()

    def maximize(self, objective: np.ndarray, prices: np.ndarray, allowance: float) -> Optimum:
        """The highest mean of `objective` less each player's regret at her price. No regret passes `allowance`."""
        if allowance == 0:
            prices = FIRST_PENALTY * (np.ptp(objective) or 1.0) / self._units
        if len(self._rows) * len(self._profiles) > ENTRIES_WORTH_KEEPING:
            self._start()
        if not self.is_whole:
            # A partial program may hold no point within the allowance, so at first only the prices restrain regret.
            penalised = self._optimize(objective, prices, np.inf)
            if self.is_within(penalised.distribution, allowance):
                return penalised
            # Minimising regret alone brings a feasible point into the program.
            self._optimize(np.zeros(self._shape), 1 / self._units, np.inf)
        return self._optimize(objective, prices, allowance)

    def is_within(self, distribution: np.ndarray, allowance: float) -> bool:
        """Whether no player's regret under `distribution` passes the allowance."""
        limits = (allowance / self._units)[self._owners] + FEASIBILITY
        return bool((self._deviations.regrets(distribution) <= limits).all())

    def _start(self) -> None:
        self._program = LinearProgram(many_rows=isinstance(self._deviations, SwapDeviations))
        self._program.add_columns(np.zeros(self._players), 0, 0)
        self._program.add_rows(np.zeros((1, self._players)), 1, 1)
        self._rows = self._profiles = np.empty(0, dtype=int)
        if self.is_whole:
            size = math.prod(self._shape)
            self._add_profiles(np.arange(size), np.zeros(size))
            self._add_rows(np.arange(len(self._owners)))

    def _optimize(self, objective: np.ndarray, prices: np.ndarray, allowance: float) -> Optimum:
        """Scale the objective to [-1, 0], solve, and scale the answer back."""
        top, unit = objective.max(), float(np.ptp(objective)) or 1.0
        costs = (objective.ravel() - top) / unit
        penalties = np.minimum(prices * self._units / unit, 1 / FEASIBILITY)
        if not len(self._profiles):
            self._add_profiles(_largest(costs, LEAST_BATCH), costs)
        self._program.set_bounds(self._players, 0, allowance / self._units)
        self._program.set_costs(np.concatenate([-penalties, costs[self._profiles]]))
        # The interior-point method gets its turn once the simplex method has spent half of what it would cost.
        # Without an objective, the point is to bring an equilibrium into the program, which that method cannot do.
        suits_interior = allowance == np.inf and type(self._deviations) is FixedDeviations and costs.any()
        work_limit = self._program.work + interior_work(self._shape) / 2 if suits_interior else np.inf
        distribution, weights, regrets = self._generate(costs, penalties, work_limit)
        value = top + np.vdot(distribution, objective - top) - penalties @ regrets * unit
        return Optimum(float(value), distribution, weights * unit / self._units[self._owners])

    def _generate(self, costs: np.ndarray, penalties: np.ndarray, work_limit: float) -> ScaledOptimum:
        """Solve and enlarge the program until its optimum is that of the whole game."""
        failures = 0
        while True:
            answer, total_dual = self._solve()
            violations = self._deviations.regrets(answer.distribution) - answer.regrets[self._owners]
            reduced_costs = costs - self._deviations.weighted(answer.weights).ravel() - total_dual
            error = max(violations.max(), self._dual_error(reduced_costs, answer.weights))

            violations[self._rows] = reduced_costs[self._profiles] = 0
            batch = LEAST_BATCH + int(np.count_nonzero(answer.distribution)) // 2
            rows = _largest(violations, batch, FEASIBILITY)
            profiles = _entering_profiles(reduced_costs.reshape(self._shape), batch)
            if not len(rows) and not len(profiles):
                if error <= ACCURACY:
                    return answer
                failures += 1
                if failures > MOST_RETRIES:
                    raise SolverError("the equilibrium that the solver returned fails its check against the game.")
                self._program.change_method()
            self._add_rows(rows)
            self._add_profiles(profiles, costs)

            is_full = len(self._rows) * len(self._profiles) > MOST_ENTRIES
            if work_limit < np.inf and (is_full or self._program.work > work_limit):
                if interior := interior_optimum(self._deviations, costs, penalties):
                    return interior
                work_limit = np.inf
            if is_full:
                raise TooLargeError(
                    f"the equilibria of this game mix so many actions that their program passes the limit of "
                    f"{MOST_ENTRIES:,} entries."
                )

    def _solve(self) -> tuple[ScaledOptimum, float]:
        """The optimum of the program as it stands, and the dual value of the total probability."""
        solution = self._program.solve()
        distribution, weights = np.zeros(self._shape), np.zeros(len(self._owners))
        distribution.flat[self._profiles] = np.maximum(solution.point[self._players :], 0)
        distribution /= distribution.sum()
        weights[self._rows] = np.maximum(solution.duals[1:], 0)
        return ScaledOptimum(distribution, weights, solution.point[: self._players]), solution.duals[0]

    def _dual_error(self, reduced_costs: np.ndarray, weights: np.ndarray) -> float:
        """Large weights magnify rounding. That counts against a small program only, which integers can solve."""
        if self.is_whole:
            return reduced_costs.max() + ROUNDING * weights.sum()
        return reduced_costs.max() / max(1, weights.sum())

    def _add_rows(self, rows: np.ndarray) -> None:
        regret = -np.eye(self._players)[self._owners[rows]]
        self._program.add_rows(np.hstack([regret, self._deviations.block(rows, self._profiles)]), -np.inf, 0)
        self._rows = np.concatenate([self._rows, rows])

    def _add_profiles(self, profiles: np.ndarray, costs: np.ndarray) -> None:
        entries = np.vstack([np.ones(len(profiles)), self._deviations.block(self._rows, profiles)])
        self._program.add_columns(costs[profiles], 0, np.inf, entries.T)
        self._profiles = np.concatenate([self._profiles, profiles])


def _largest(values: np.ndarray, count: int, above: float = -np.inf) -> np.ndarray:
    """The indices of the `count` largest of the values above a threshold."""
    candidates = np.flatnonzero(values > above)
    if len(candidates) > count:
        candidates = candidates[np.argpartition(values[candidates], -count)[-count:]]
    return candidates


def _entering_profiles(reduced_costs: np.ndarray, count: int) -> np.ndarray:
    """The profiles of highest reduced cost, and the best with each action: the former alone tend to share an action."""
    chosen = [_largest(reduced_costs.ravel(), count, FEASIBILITY)]
    indices = np.arange(reduced_costs.size).reshape(reduced_costs.shape)
    for player in range(reduced_costs.ndim):
        table = by_action(reduced_costs, player)
        best = table.argmax(axis=1)
        actions = _largest(table[np.arange(len(table)), best], count, FEASIBILITY)
        chosen.append(by_action(indices, player)[actions, best[actions]])
    return np.unique(np.concatenate(chosen))
