"""Correlated and coarse correlated equilibria: the best and worst of any linear objective.

The programs are solved in floats, by column generation. A small game that floats cannot solve is solved in integers.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cajole.equilibria.finite.column_generation import RestrictedProgram, is_small
from cajole.equilibria.finite.deviations import FixedDeviations, SwapDeviations, fixed_deviations
from cajole.equilibria.finite.optimum import Optimum
from cajole.equilibria.finite.rational import rational_optimum
from cajole.errors import InputError, SolverError, TooLargeError
from cajole.games.exact import fractions
from cajole.games.finite import FiniteGame, HasTable, as_table

MOST_PROFILES = 1_100_000
# Pivoting in integers takes seconds at these sizes, which a game of 20 x 20 just meets.
MOST_ROWS_IN_INTEGERS = 64
MOST_ENTRIES_IN_INTEGERS = 20_000
# Beside an outlier this many times their spread, the solver's tolerance leaves the other payoffs three digits.
WIDEST_SPREAD_IN_FLOATS = 1e6


def needs_integers(game: FiniteGame) -> bool:
    """Whether outliers drown the other payoffs in floats, or blur them in a game that is small anyway."""
    if is_small(sum(game.shape), math.prod(game.shape)):
        return bool((game.ordinary_ranges < game.ranges).any())
    return _outliers_drown_the_rest(game)


def solved_in_integers(game: FiniteGame, rows: int, columns: int) -> bool:
    """Whether a linear program of this size over the game's payoffs should be solved in integers, and not in floats.

    Raises:
        TooLargeError: If floats would give a wrong answer, and integers would take too long.
    """
    if _fits_integers(rows, columns) and needs_integers(game):
        return True
    if _outliers_drown_the_rest(game):
        raise TooLargeError(
            "a few payoffs are over a million times the spread of the others, which is too wide for a game of "
            "this size. Make them milder: a thousand times is ample for a forbidden profile."
        )
    return False


def _fits_integers(rows: int, columns: int) -> bool:
    return rows <= MOST_ROWS_IN_INTEGERS and rows * columns <= MOST_ENTRIES_IN_INTEGERS


def _outliers_drown_the_rest(game: FiniteGame) -> bool:
    return bool((game.ordinary_ranges * WIDEST_SPREAD_IN_FLOATS < game.ranges).any())


class CoarseCorrelated:
    """The coarse correlated equilibria (CCE) of a game: where the average play of no-regret learners can end.

    One object keeps one program for all its objectives, so it is for one thread at a time.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.

    Raises:
        InputError: If the game has no table, or more profiles than the limit.

    Examples:
        >>> CoarseCorrelated(game).maximize(game.welfare).value
    """

    def __init__(self, game: HasTable) -> None:
        self.game = as_table(game)
        if (profiles := math.prod(self.game.shape)) > MOST_PROFILES:
            raise TooLargeError(
                f"this game has {profiles:,} profiles, and correlated equilibria are computed for up to "
                f"{MOST_PROFILES:,}."
            )
        # Regret ignores whatever a player gets regardless of her own action, so her unit does too.
        payoffs = enumerate(self.game.payoffs)
        shortfalls = np.array([table - table.max(axis=player, keepdims=True) for player, table in payoffs])
        self._units = self._units_of(shortfalls)
        units = self._units.reshape(-1, *[1] * len(self._units))
        self._program = RestrictedProgram(self._scaled_deviations(shortfalls / units, units), self._units)

    def maximize(self, objective: ArrayLike) -> Optimum:
        """The equilibrium with the highest mean of an objective.

        Args:
            objective: A number for each profile, in the game's shape.

        Returns:
            The mean, the equilibrium and the dual weights that prove it.

        Raises:
            SolverError: If no answer passes its check against the whole table.
        """
        return self.maximize_with_regret(objective, 0, 0)

    def minimize(self, objective: ArrayLike) -> Optimum:
        """The equilibrium with the lowest mean of `objective`, an array of the game's shape."""
        best = self.maximize(-self._checked(objective))
        # Subtracting from zero, unlike negating, never gives -0.0.
        return replace(best, value=0.0 - best.value)

    def range(self, objective: ArrayLike) -> tuple[float, float]:
        """The lowest and the highest mean of `objective`, an array of the game's shape."""
        low, high = sorted([self.minimize(objective).value, self.maximize(objective).value])
        return low, high

    def welfare_range(self) -> tuple[float, float]:
        """The lowest and the highest sum of the payoffs."""
        return self.range(self.game.welfare)

    def payoff_ranges(self) -> np.ndarray:
        """Each player's lowest and highest payoff, in an array of shape (players, 2)."""
        return np.array([self.range(table) for table in self.game.payoffs])

    def maximize_with_regret(self, objective: ArrayLike, price: ArrayLike, allowance: float) -> Optimum:
        """Maximise over the distributions in which each player may keep some regret, at a price.

        Args:
            objective: A number for each profile, in the game's shape.
            price: What a unit of regret takes off the objective: one number, or one for each player.
            allowance: The most regret that a player may keep. It may be infinite.

        Returns:
            The optimum, whose value is net of the price of the regrets.
        """
        objective, prices = self._checked(objective), np.full(len(self._units), price, dtype=float)
        if not ((prices >= 0).all() and allowance >= 0):
            raise InputError(f"the price of regret and the allowance must be at least 0, got {prices} and {allowance}.")
        rows = self._program.row_count
        if not solved_in_integers(self.game, rows, objective.size):
            try:
                return self._program.maximize(objective, prices, allowance)
            except SolverError:
                if not (_fits_integers(rows, objective.size) or self._program.is_whole):
                    raise
        return rational_optimum(self._exact_deviations(), objective, prices, allowance)

    def _units_of(self, shortfalls: np.ndarray) -> np.ndarray:
        """For each player, the most that a deviation changes her payoff, or 1 if none does."""
        return np.array([-table.min() or 1.0 for table in shortfalls])

    def _scaled_deviations(self, payoffs: np.ndarray, units: np.ndarray) -> FixedDeviations:
        """The deviations that must not gain, given payoffs that have been divided by `units`."""
        return FixedDeviations(payoffs)

    def _exact_deviations(self) -> FixedDeviations:
        return FixedDeviations(self.game.exact)

    def _checked(self, objective: ArrayLike) -> np.ndarray:
        wanted = "an objective is a finite number for each profile"
        try:
            values = np.asarray(objective, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{wanted}, got {objective!r:.60}.") from None
        if values.shape != self.game.shape:
            raise InputError(f"{wanted}: expected shape {self.game.shape}, got {values.shape}.")
        if not np.isfinite(values).all():
            raise InputError(f"{wanted}, got NaN or infinity.")
        return values


class Correlated(CoarseCorrelated):
    """The correlated equilibria (CE) of a game: where the average play of learners without swap regret can end.

    It has the methods of `CoarseCorrelated`.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table.
    """

    def _scaled_deviations(self, payoffs: np.ndarray, units: np.ndarray) -> FixedDeviations:
        return SwapDeviations(payoffs)

    def _exact_deviations(self) -> FixedDeviations:
        return SwapDeviations(self.game.exact)


class RobustCoarseCorrelated(CoarseCorrelated):
    """A set that holds the coarse correlated equilibria of every table within `error` of the game's.

    With the error negated it holds only what is an equilibrium of all of them, and may be empty.
    """

    def __init__(self, game: FiniteGame, error: np.ndarray | None) -> None:
        self._error = error
        super().__init__(game)

    def is_empty(self) -> bool:
        """Whether every distribution leaves some player a regret."""
        least_regret = self.maximize_with_regret(np.zeros(self.game.shape), 1 / self._units, np.inf)
        return not self._program.is_within(least_regret.distribution, 0)

    def _units_of(self, shortfalls: np.ndarray) -> np.ndarray:
        if self._error is None:
            return super()._units_of(shortfalls)
        return super()._units_of(np.minimum(shortfalls, -np.abs(self._error)))

    def _scaled_deviations(self, payoffs: np.ndarray, units: np.ndarray) -> FixedDeviations:
        return fixed_deviations(payoffs, None if self._error is None else self._error / units)

    def _exact_deviations(self) -> FixedDeviations:
        return fixed_deviations(self.game.exact, None if self._error is None else fractions(self._error))
