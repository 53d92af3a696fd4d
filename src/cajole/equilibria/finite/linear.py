"""Linear programs, solved by HiGHS. A program is kept between solves, so each starts from the last one's basis."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import highspy
import numpy as np

from cajole.errors import SolverError

FEASIBILITY = 1e-9
# Simplex iterations times nonzeros in one call, a fraction of a second: between calls Python sees Ctrl-C.
WORK_PER_CALL = 150_000_000
# Iterations for each row and column. A method that needs more is going round in circles.
MOST_ITERATIONS = 30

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

    def add_columns(self, costs: Any, lower: Any, upper: Any, matrix: np.ndarray | None = None) -> None:
        """Append variables. `matrix` has a line for each, with its entries in the rows so far."""
        count = len(costs)
        entries = _sparse(np.empty((count, 0)) if matrix is None else matrix)
        lower, upper = _bounds(count, lower, upper)
        _check(self._highs.addCols(count, np.asarray(costs, dtype=float), lower, upper, *entries))

    def add_rows(self, matrix: np.ndarray, lower: Any, upper: Any) -> None:
        """Append constraints."""
        lower, upper = _bounds(len(matrix), lower, upper)
        _check(self._highs.addRows(len(matrix), lower, upper, *_sparse(matrix)))

    def set_costs(self, costs: np.ndarray) -> None:
        _check(self._highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs))

    def set_bounds(self, count: int, lower: Any, upper: Any) -> None:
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
        allowed = MOST_ITERATIONS * (highs.getNumRow() + highs.getNumCol() + 10)
        per_call = max(50, min(allowed, WORK_PER_CALL // (highs.getNumNz() + 10_000)))
        self._set({**method, "simplex_iteration_limit": per_call})
        for _ in range(0, allowed, per_call):
            highs.run()
            self.work += highs.getInfo().simplex_iteration_count * highs.getNumNz()
            if highs.getModelStatus() != _Status.kIterationLimit:
                break
        return highs.getModelStatus()


def maximize(costs: Any, matrix: Any, lower: Any, upper: Any, least: Any = 0.0, most: Any = np.inf) -> Solution:
    """Solve one program: `lower <= matrix @ x <= upper` and `least <= x <= most`."""
    program = LinearProgram()
    program.add_columns(costs, least, most)
    program.add_rows(matrix, lower, upper)
    return program.solve()


def _bounds(count: int, lower: Any, upper: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.full(count, lower, dtype=float), np.full(count, upper, dtype=float)


def _sparse(matrix: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    lines, places = matrix.nonzero()
    starts = np.searchsorted(lines, np.arange(len(matrix)))
    return len(lines), starts.astype(np.int32), places.astype(np.int32), matrix[lines, places]


def _check(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise SolverError("the solver refused a linear program: its numbers span too many orders of magnitude.")
