"""Arrays with a row for each point of a family of games, and traced expressions evaluated on them."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift
from cajole.engine.vectorise import vectorised

Rows = np.ndarray | slice
"""Which points of a batch the first axis of an array stands for."""

ALL = slice(None)
BATCH_ENTRIES = 1 << 19
"""The most numbers in one array of a batch, which keeps its work in the processor's cache."""


def at_rows(array: np.ndarray, rows: Rows, ndim: int = 2) -> np.ndarray:
    """The `rows` of per-point data, shaped to broadcast against `ndim` axes. A single row serves all points."""
    chosen = array if len(array) == 1 else array[rows]
    if ndim <= array.ndim:
        return chosen
    return chosen.reshape(len(chosen), *(1,) * (ndim - array.ndim), *array.shape[1:])


def batches(count: int, entries_each: int) -> Iterator[slice]:
    """Slices that cover `count` items of so many numbers each, `BATCH_ENTRIES` numbers at a time."""
    size = max(1, BATCH_ENTRIES // max(entries_each, 1))
    return (slice(first, first + size) for first in range(0, count, size))


def finite(values: np.ndarray, otherwise: Any = 0.0) -> np.ndarray:
    """`values`, with `otherwise` in place of NaN and infinities."""
    return np.where(np.isfinite(values), values, otherwise)


class Batched:
    """Expressions as a function of arrays, one for each of `inputs`, whose leading axes broadcast."""

    def __init__(self, inputs: Sequence[Any], outputs: Any) -> None:
        parts, outputs = [lift(part) for part in inputs], lift(outputs)
        self._places = [slice(*ends) for ends in pairwise(accumulate((part.size for part in parts), initial=0))]
        self._size, self._shape = self._places[-1].stop, outputs.shape
        joined = Symbolic(casadi.vcat([part.column for part in parts]), (self._size,))
        self._function = vectorised(joined, outputs.ravel())

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        leading = np.broadcast_shapes(*{array.shape[:-1] for array in arrays})
        joined = np.empty((*leading, self._size))
        for place, array in zip(self._places, arrays, strict=True):
            joined[..., place] = array
        return self._function(joined.reshape(math.prod(leading), self._size)).reshape((*leading, *self._shape))


def tabulate(expression: Any, parameters: Symbolic, values: np.ndarray) -> np.ndarray:
    """`expression` at each row of `values` for its `parameters`; a single row if it holds no symbols."""
    if isinstance(expression, np.ndarray) and expression.dtype == float:
        return expression[None]
    traced = lift(expression)
    if traced.column.is_constant():
        return casadi.evalf(traced.column).full().reshape(1, *traced.shape)
    return Batched([parameters], traced)(values)


def nonzeros(matrix: casadi.SX) -> Symbolic:
    """The entries of a sparse matrix that are not always zero, in the order of `places_of`."""
    return Symbolic(casadi.vec(matrix.nz[:]), (matrix.nnz(),))


def places_of(matrix: casadi.SX) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of those entries."""
    rows, columns = matrix.sparsity().get_triplet()
    return np.array(rows, int), np.array(columns, int)
