"""The vertices of a polytope {x >= 0: matrix @ x <= bounds}, visited by pivoting in integers."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cajole.games.exact import pivot


@dataclass(frozen=True)
class Basis:
    """A feasible basis with its simplex tableau, all times `determinant` so that the entries are integers.

    The variables are x, then a slack for each row. `variables` holds the basic one of each row, and the last column of
    `tableau` their values.
    """

    tableau: np.ndarray
    variables: tuple[int, ...]
    determinant: int

    @classmethod
    def origin(cls, matrix: np.ndarray, bounds: np.ndarray | int = 1) -> "Basis":
        """The basis at x = 0, for a matrix of integers and bounds of at least 0."""
        rows, columns = matrix.shape
        slacks_and_values = np.column_stack([np.eye(rows, dtype=int), np.broadcast_to(bounds, rows)]).astype(object)
        return cls(np.hstack([matrix, slacks_and_values]), tuple(range(columns, columns + rows)), 1)

    @property
    def dimension(self) -> int:
        """The length of x."""
        return self.tableau.shape[1] - 1 - len(self.variables)

    def positive_variables(self) -> dict[int, int]:
        """The variables above zero, with their values times the determinant. Their set identifies the vertex."""
        return {variable: value for variable, value in zip(self.variables, self.tableau[:, -1], strict=True) if value}

    def leaving_row(self, entering: int) -> int:
        """The row whose variable reaches zero first as `entering` grows, by the lexicographic ratio test.

        Ties are broken by the slacks' columns, as if the bounds were perturbed, so that no pivot is degenerate.
        """
        column = self.tableau[:, entering].tolist()
        rows = [row for row, entry in enumerate(column) if entry > 0]
        slacks = range(self.dimension, self.dimension + len(self.variables))
        for compared in (-1, *slacks):
            if len(rows) == 1:
                break
            rows = _rows_of_least_ratio(rows, self.tableau[:, compared].tolist(), column)
        return rows[0]

    def pivoted(self, row: int, entering: int) -> "Basis":
        """The neighbouring basis, in which `entering` replaces the variable of `row`."""
        variables = (*self.variables[:row], entering, *self.variables[row + 1 :])
        return Basis(pivot(self.tableau, row, entering, self.determinant), variables, self.tableau[row, entering])

    def maximize(self, costs: np.ndarray) -> tuple["Basis", list[Fraction]]:
        """The basis that maximises `costs @ x`, by the simplex method, and the dual value of each row."""
        basis, costs = self, np.append(costs, [0] * (len(self.variables) + 1))
        while True:
            reduced_costs = (costs * basis.determinant - costs[list(basis.variables)] @ basis.tableau)[:-1]
            entering = int(reduced_costs.argmax())
            if reduced_costs[entering] <= 0:
                return basis, [Fraction(-cost, basis.determinant) for cost in reduced_costs[self.dimension :]]
            basis = basis.pivoted(basis.leaving_row(entering), entering)


def feasible_bases(origin: Basis) -> Iterator[Basis]:
    """Every basis that pivoting reaches from the origin, but the origin. Each vertex is at least one of them."""
    all_variables = set(range(origin.tableau.shape[1] - 1))
    seen = {_as_bits(origin)}
    pivots_left: list[tuple[Basis, int, int]] = []
    basis = origin
    while True:
        bits = _as_bits(basis)
        for entering in all_variables.difference(basis.variables):
            row = basis.leaving_row(entering)
            neighbour = bits + (1 << entering) - (1 << basis.variables[row])
            if neighbour not in seen:
                seen.add(neighbour)
                pivots_left.append((basis, row, entering))
        if not pivots_left:
            return
        parent, row, entering = pivots_left.pop()
        basis = parent.pivoted(row, entering)
        yield basis


def _as_bits(basis: Basis) -> int:
    """The set of basic variables as the bits of an integer, which is small and quick to hash."""
    return sum(1 << variable for variable in basis.variables)


def _rows_of_least_ratio(rows: list[int], numerators: list[int], denominators: list[int]) -> list[int]:
    least = [rows[0]]
    for row in rows[1:]:
        difference = numerators[row] * denominators[least[0]] - numerators[least[0]] * denominators[row]
        if difference < 0:
            least = [row]
        elif difference == 0:
            least.append(row)
    return least
