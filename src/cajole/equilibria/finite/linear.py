"""Linear programs, solved by HiGHS. A program is kept between solves, so each starts from the last one's basis.

SciPy's `linprog` calls the same solver, but starts anew each time.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import highspy
import numpy as np
from numpy.typing import ArrayLike

from cajole.errors import SolverError

FEASIBILITY = 1e-9
"""How far HiGHS may break a constraint of a program that is scaled to about 1."""
# Simplex iterations times nonzeros in one call, a fraction of a second: between calls Python sees Ctrl-C.
WORK_PER_CALL = 150_000_000
# Iterations for each row and column. A method that needs more is going round in circles.
MOST_ITERATIONS = 30
# So that a tiny program is not cut short, it counts as having this many more rows and nonzeros, and a call may make
# this many iterations.
EXTRA_ROWS, EXTRA_NONZEROS, LEAST_ITERATIONS_PER_CALL = 10, 10_000, 50

_Status = highspy.HighsModelStatus
_OPTIONS = {"output_flag": False, "presolve": "off", "solver": "simplex", "small_matrix_value": 1e-12}
# Primal simplex is the quicker unless rows outnumber columns. Where one method fails, the next starts anew.
_PRIMAL = {"simplex_strategy": 4, "simplex_scale_strategy": 0}
_DUAL = {"simplex_strategy": 1, "simplex_scale_strategy": 2}
_UNSCALED_DUAL = {"simplex_strategy": 1, "simplex_scale_strategy": 0}
# Payoffs that tie but for the ninth digit can defeat every method at the usual tolerance.
_TOLERANCES = (FEASIBILITY, 50 * FEASIBILITY)


@dataclass(frozen=True)
class Solution:
    """An optimum. `duals` are the objective's rates of change with the rows' bounds."""

    value: float
    point: np.ndarray
    duals: np.ndarray


class LinearProgram:
    """Maximise `costs @ x` under bounds on x and on `matrix @ x`. Callers scale their numbers to at most about 1.

    With entries of 1e9, HiGHS can loop for ever, heedless of its limits on iterations and time.
    """

    def __init__(self, *, many_rows: bool = False) -> None:
        self._methods: tuple[dict[str, int], ...] = (
            (_DUAL, _PRIMAL, _UNSCALED_DUAL) if many_rows else (_PRIMAL, _DUAL, _UNSCALED_DUAL)
        )
        self._highs = highspy.Highs()
        self.work = 0
        """Simplex iterations times nonzeros, so far: a measure of time that is the same on every machine."""
        self._set(_OPTIONS)
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)

    def add_columns(
        self, costs: np.ndarray, lower: ArrayLike, upper: ArrayLike, matrix: np.ndarray | None = None
    ) -> None:
        """Append variables. `matrix` has a row for each, with its entries in the constraints so far."""
        count = len(costs)
        entries = _sparse(np.empty((count, 0)) if matrix is None else matrix)
        lower, upper = _bounds(count, lower, upper)
        _check(self._highs.addCols(count, np.asarray(costs, dtype=float), lower, upper, *entries))

    def add_rows(self, matrix: np.ndarray, lower: ArrayLike, upper: ArrayLike) -> None:
        """Append constraints."""
        lower, upper = _bounds(len(matrix), lower, upper)
        _check(self._highs.addRows(len(matrix), lower, upper, *_sparse(matrix)))

    def set_costs(self, costs: np.ndarray) -> None:
        """Change the objective."""
        _check(self._highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs))

    def set_bounds(self, count: int, lower: ArrayLike, upper: ArrayLike) -> None:
        """Change the bounds of the first `count` variables."""
        _check(self._highs.changeColsBounds(count, np.arange(count, dtype=np.int32), *_bounds(count, lower, upper)))

    def solve(self) -> Solution:
        """The optimum, or a `SolverError`."""
        for tolerance, method in product(_TOLERANCES, self._methods):
            self._set({"primal_feasibility_tolerance": tolerance, "dual_feasibility_tolerance": tolerance})
            if (status := self._run(method)) == _Status.kOptimal:
                break
            self._highs.clearSolver()
        else:
            raise SolverError(
                f"a linear program ended as '{self._highs.modelStatusToString(status)}', without an answer."
            )
        solution = self._highs.getSolution()
        return Solution(self._highs.getObjectiveValue(), np.array(solution.col_value), np.array(solution.row_dual))

    def change_method(self) -> None:
        """Start the next solve anew and by another method, because this one's answer was found wanting."""
        self._highs.clearSolver()
        self._methods = (*self._methods[1:], self._methods[0])

    def _set(self, options: dict[str, Any]) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)

    def _run(self, method: dict[str, int]) -> highspy.HighsModelStatus:
        highs = self._highs
        allowed = MOST_ITERATIONS * (highs.getNumRow() + highs.getNumCol() + EXTRA_ROWS)
        per_call = max(LEAST_ITERATIONS_PER_CALL, min(allowed, WORK_PER_CALL // (highs.getNumNz() + EXTRA_NONZEROS)))
        self._set({**method, "simplex_iteration_limit": per_call})
        for _ in range(0, allowed, per_call):
            highs.run()
            self.work += highs.getInfo().simplex_iteration_count * highs.getNumNz()
            if highs.getModelStatus() != _Status.kIterationLimit:
                break
        return highs.getModelStatus()


def maximize(
    costs: np.ndarray,
    matrix: np.ndarray,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    least: ArrayLike = 0.0,
    most: ArrayLike = np.inf,
) -> Solution:
    """Solve one program: `lower <= matrix @ x <= upper` and `least <= x <= most`."""
    program = LinearProgram()
    program.add_columns(costs, least, most)
    program.add_rows(matrix, lower, upper)
    return program.solve()


def _bounds(count: int, lower: ArrayLike, upper: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    return np.full(count, lower, dtype=float), np.full(count, upper, dtype=float)


def _sparse(matrix: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The matrix in compressed rows, as HiGHS takes it. `scipy.sparse` would take longer than many a solve."""
    rows, columns = matrix.nonzero()
    starts = np.searchsorted(rows, np.arange(len(matrix)))
    return len(rows), starts.astype(np.int32), columns.astype(np.int32), matrix[rows, columns]


def _check(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise SolverError("the solver refused a linear program: its numbers span too many orders of magnitude.")
