"""Batches of Jacobians: dense, or as a large market has them, a block for each player plus a part of low rank."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from cajole.equilibria.continuous.batch import Rows, at_rows

LONG_CALL = 1200
"""From this many coordinates on, one call to LAPACK may take longer than a person waits for Ctrl-C."""
SOLVE_ACCURACY = 1e-4
"""The relative error that a Newton step can bear. A quick solve that misses it is done again the slow way."""


@dataclass(frozen=True, eq=False)
class Dense:
    """Square matrices, by point, row and column."""

    entries: np.ndarray

    def take(self, rows: Rows) -> Self:
        """The matrices at some of the points."""
        return type(self)(at_rows(self.entries, rows))

    def dense(self) -> np.ndarray:
        """All the entries."""
        return self.entries

    def diagonal(self) -> np.ndarray:
        """By point and coordinate."""
        return self.entries.diagonal(axis1=1, axis2=2)

    def largest(self, weights: np.ndarray) -> np.ndarray:
        """For each row, about the largest size of an entry times its column's weight."""
        return (np.abs(self.entries) * weights[:, None]).max(axis=2)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Each matrix times its vector."""
        return (self.entries @ vectors[..., None])[..., 0]

    def scaled(self, by_row: np.ndarray, by_column: np.ndarray, shift: np.ndarray) -> Self:
        """The matrices with their rows and columns multiplied, and then `shift` added to their diagonals."""
        entries = by_row[..., None] * self.entries * by_column[:, None]
        np.einsum("pii->pi", entries)[:] += shift
        return type(self)(entries)

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """The vector that each matrix takes to its one of `vectors`; NaN where a matrix is singular."""
        return solve_linear(self.entries, vectors[..., None])[..., 0]


@dataclass(frozen=True, eq=False)
class BlocksPlusLowRank:
    """Matrices `blocks + left @ right`, with the methods of `Dense`. Their cost grows like their size, not its cube.

    Attributes:
        blocks: By point, player, row and column, padded with zeros to the size of the largest.
        left: By point, coordinate and rank.
        right: By point, rank and coordinate.
        filled: By player and place in her block, whether a coordinate is there.
    """

    blocks: np.ndarray
    left: np.ndarray
    right: np.ndarray
    filled: np.ndarray

    def take(self, rows: Rows) -> Self:
        blocks, left, right = (at_rows(part, rows) for part in (self.blocks, self.left, self.right))
        return type(self)(blocks, left, right, self.filled)

    def dense(self) -> np.ndarray:
        entries, positions = self.left @ self.right, self.filled.cumsum().reshape(self.filled.shape) - 1
        players, rows, columns = np.nonzero(self.filled[:, :, None] & self.filled[:, None])
        entries[:, positions[players, rows], positions[players, columns]] += self.blocks[:, players, rows, columns]
        return entries

    def diagonal(self) -> np.ndarray:
        return self.blocks.diagonal(axis1=2, axis2=3)[:, self.filled] + (self.left * self.right.mT).sum(axis=2)

    def largest(self, weights: np.ndarray) -> np.ndarray:
        own = (np.abs(self.blocks) * self._padded(weights)[:, :, None]).max(axis=3)[:, self.filled]
        shared = np.abs(self.left) @ (np.abs(self.right) * weights[:, None]).max(axis=2, keepdims=True)
        return own + shared[..., 0]

    def times(self, vectors: np.ndarray) -> np.ndarray:
        own = (self.blocks @ self._padded(vectors)[..., None])[:, self.filled]
        return (own + self.left @ (self.right @ vectors[..., None]))[..., 0]

    def scaled(self, by_row: np.ndarray, by_column: np.ndarray, shift: np.ndarray) -> Self:
        blocks = self._padded(by_row)[..., None] * self.blocks * self._padded(by_column)[:, :, None]
        np.einsum("pbii->pbi", blocks)[:] += self._padded(shift)
        return type(self)(blocks, by_row[..., None] * self.left, self.right * by_column[:, None], self.filled)

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """By Woodbury's identity, which loses digits if a block is all but singular."""
        blocks = self.blocks + np.eye(self.filled.shape[1]) * ~self.filled[..., None]
        sides = np.concatenate([vectors[..., None], self.left], axis=2)
        solved = solve_linear(blocks, self._padded(sides))[:, self.filled]
        reduced = self.right @ solved
        shares = solve_linear(np.eye(reduced.shape[1]) + reduced[..., 1:], reduced[..., :1])
        answers = (solved[..., :1] - solved[..., 1:] @ shares)[..., 0]
        errors = np.abs(self.times(answers) - vectors).max(axis=1)
        for row in np.flatnonzero(~(errors <= SOLVE_ACCURACY * np.abs(vectors).max(axis=1))):
            one = slice(row, row + 1)
            answers[one] = Dense(self.take(one).dense()).solve(vectors[one])
        return answers

    def _padded(self, vectors: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(vectors), *self.filled.shape, *vectors.shape[2:]))
        padded[:, self.filled] = vectors
        return padded


Matrices = Dense | BlocksPlusLowRank


def as_matrices(jacobians: np.ndarray | Matrices) -> Matrices:
    """An array by point, row and column as `Dense`."""
    return Dense(jacobians) if isinstance(jacobians, np.ndarray) else jacobians


def solve_linear(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`np.linalg.solve` over a batch, with NaN in place of an error where a matrix is singular."""
    if matrices.shape[-1] == 1:
        return right / np.where(matrices == 0, np.nan, matrices)
    try:
        return interruptible(np.linalg.solve, matrices, right)
    except np.linalg.LinAlgError:
        singular = ~(np.linalg.slogdet(matrices).sign != 0)[..., None, None]
        regular = np.where(singular, np.eye(matrices.shape[-1]), matrices)
        return np.where(singular, np.nan, np.linalg.solve(regular, right))


def interruptible(function: Callable[..., np.ndarray], matrices: np.ndarray, *more: np.ndarray) -> np.ndarray:
    """`function` of matrices. Ctrl-C cannot stop LAPACK, so a long call runs in a thread that can be left behind."""
    if matrices.shape[-1] < LONG_CALL:
        return function(matrices, *more)
    # The interpreter waits for this thread on leaving. It must, since OpenBLAS hangs if it is unloaded during a call.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, matrices, *more).result()
    finally:
        pool.shutdown(wait=False)


def symmetric(matrices: np.ndarray) -> np.ndarray:
    """The symmetric part of each matrix."""
    return (matrices + matrices.mT) / 2
