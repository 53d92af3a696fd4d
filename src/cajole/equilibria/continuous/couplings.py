"""Couplings: how the dither of one coordinate moves others, and so changes the slope that its learner feels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cajole.equilibria.continuous.batch import Rows, at_rows


@dataclass(frozen=True, eq=False)
class Couplings:
    """The entries of the matrices K, at many points.

    A dither of 1 in the coordinate `learners[e]` moves the coordinate `movers[e]` by `values[:, e]`. So the field's
    entry for that learner gains this value times the slope of her cost in the mover's coordinate.

    Attributes:
        learners: Positions in a profile, one for each entry. No pair of a learner and a mover occurs twice.
        movers: The same.
        values: By point and entry. A single row serves all points.
    """

    learners: np.ndarray
    movers: np.ndarray
    values: np.ndarray

    @classmethod
    def between(cls, slices: Sequence[slice], matrices: Mapping[tuple[int, int], Any]) -> Self:
        """From matrices K by the positions of (mover, learner) among the players, whose coordinates lie at `slices`.

        A matrix is the mover's dimension by the learner's, and may have a first axis of points.
        """
        count = max((len(matrix) for matrix in matrices.values() if np.ndim(matrix) == 3), default=1)
        places, values = [np.zeros((2, 0), int)], [np.zeros((count, 0))]
        for (mover, learner), matrix in matrices.items():
            grid = np.mgrid[slices[mover], slices[learner]]
            places.append(grid.reshape(2, -1))
            values.append(np.broadcast_to(matrix, (count, *grid.shape[1:])).reshape(count, -1))
        movers, learners = np.hstack(places)
        return cls(learners, movers, np.hstack(values))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.learners, self.movers, at_rows(self.values, rows))

    def times(self, gains: np.ndarray) -> Self:
        """A single row of couplings multiplied by each of `gains`."""
        return type(self)(self.learners, self.movers, gains[:, None] * self.values)

    def matrix(self, slices: Sequence[slice], mover: int, learner: int) -> np.ndarray:
        """The matrix K between two players, at the first point."""
        rows, columns = self.movers - slices[mover].start, self.learners - slices[learner].start
        matrix = np.zeros([own.stop - own.start for own in (slices[mover], slices[learner])])
        inside = (rows >= 0) & (rows < matrix.shape[0]) & (columns >= 0) & (columns < matrix.shape[1])
        matrix[rows[inside], columns[inside]] = self.values[0, inside]
        return matrix

    def pushes(self, gradients: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """What the couplings add to the field, by point and coordinate, given each player's gradient at each point."""
        terms = self.values * gradients[:, owners[self.learners], self.movers]
        pushes = np.zeros((len(terms), len(owners)))
        np.add.at(pushes.T, self.learners, terms.T)
        return pushes
