"""The vertices of a polytope {x >= 0: matrix @ x <= bounds}, visited by pivoting in integers."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cajole.games.exact import pivot


@dataclass(frozen=True)
class Corner:
    """A basis. The variables are x, then a slack for each row; the last column of `tableau` holds their values."""

    tableau: np.ndarray
    basis: tuple[int, ...]
    determinant: int

    @classmethod
    def origin(cls, matrix: np.ndarray, bounds: np.ndarray | int = 1) -> "Corner":
        """The corner x = 0, for a matrix of integers and bounds of at least 0."""
        rows, columns = matrix.shape
        rest = np.column_stack([np.eye(rows, dtype=int), np.broadcast_to(bounds, rows)]).astype(object)
        return cls(np.hstack([matrix, rest]), tuple(range(columns, columns + rows)), 1)

    @property
    def dimension(self) -> int:
        return self.tableau.shape[1] - 1 - len(self.basis)

    def positive(self) -> dict[int, int]:
        """The variables above zero, with their values times the determinant. Their set identifies the vertex."""
        return {variable: value for variable, value in zip(self.basis, self.tableau[:, -1], strict=True) if value}

    def leaving(self, entering: int) -> int:
        """The row whose variable reaches zero first as `entering` grows.

        Ties are broken as if the right-hand sides were perturbed, so a degenerate vertex is a cluster of plain ones.
        """
        column = self.tableau[:, entering].tolist()
        rows = [row for row, entry in enumerate(column) if entry > 0]
        for decider in (-1, *range(self.dimension, self.dimension + len(self.basis))):
            if len(rows) == 1:
                break
            values, least = self.tableau[:, decider].tolist(), rows[:1]
            for row in rows[1:]:
                difference = values[row] * column[least[0]] - values[least[0]] * column[row]
                if difference <= 0:
                    least = [row] if difference else [*least, row]
            rows = least
        return rows[0]

    def moved(self, row: int, entering: int) -> "Corner":
        basis = (*self.basis[:row], entering, *self.basis[row + 1 :])
        return Corner(pivot(self.tableau, row, entering, self.determinant), basis, self.tableau[row, entering])

    def best(self, costs: np.ndarray) -> tuple["Corner", list[Fraction]]:
        """The corner that maximises `costs @ x`, by the simplex method, and the dual value of each row."""
        corner, costs = self, np.append(costs, [0] * (len(self.basis) + 1))
        while True:
            promise = costs * corner.determinant - costs[list(corner.basis)] @ corner.tableau
            if promise[entering := int(promise[:-1].argmax())] <= 0:
                return corner, [Fraction(-entry, corner.determinant) for entry in promise[self.dimension : -1]]
            corner = corner.moved(corner.leaving(entering), entering)


def corners(origin: Corner) -> Iterator[Corner]:
    """Every corner but the origin. Each vertex is at least one of them."""
    variables = set(range(origin.tableau.shape[1] - 1))
    seen: set[int] = {sum(1 << variable for variable in origin.basis)}
    moves: list[tuple[Corner, int, int]] = []
    corner = origin
    while True:
        bits = sum(1 << variable for variable in corner.basis)
        for entering in variables.difference(corner.basis):
            row = corner.leaving(entering)
            if (neighbour := bits ^ (1 << entering) ^ (1 << corner.basis[row])) not in seen:
                seen.add(neighbour)
                moves.append((corner, row, entering))
        if not moves:
            return
        parent, row, entering = moves.pop()
        corner = parent.moved(row, entering)
        yield corner


def mixture(positive: dict[int, int], actions: list[int], count: int) -> tuple[Fraction, ...]:
    """The strategy over `count` actions at a vertex whose first variables stand for `actions`."""
    weights = {action: positive.get(variable, 0) for variable, action in enumerate(actions)}
    total = sum(weights.values())
    return tuple(Fraction(weights.get(action, 0), total) for action in range(count))
