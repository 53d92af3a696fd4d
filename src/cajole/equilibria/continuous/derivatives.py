"""Symbolic Jacobians that stay small in a large market.

There each cost reads a few aggregates, such as the total output, and little else of the rivals. The Jacobian is dense,
but by the chain rule it is a sparse part plus a product through those aggregates.
"""

import math
from graphlib import TopologicalSorter
from typing import NamedTuple

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic
from cajole.equilibria.continuous.batch import Batched, nonzeros, places_of
from cajole.equilibria.continuous.matrices import BlocksPlusLowRank, Dense, Matrices

LEAST_FACTORED = 24
"""With fewer coordinates than this, a dense Jacobian is as quick."""
LEAST_COMPACT = 64
"""From this many coordinates on, it pays to solve with the factors in place of their product."""
NODES_IN_A_CHUNK = 4000
MOST_CHUNKS = 64
"""Smaller chunks make each sweep shorter, but each repeats what all rows share, and is one more call of CasADi."""
SIZE_PER_RANK = 4
"""Factors are quicker than their product only if there are at least so many coordinates for each unit of their rank."""
WORTH_MERGING = 0.8
"""Merging subexpressions repays its time if it leaves less than this share of the nodes."""


class Jacobian(NamedTuple):
    """`direct + left @ right`, where `left` has a column and `right` a row for each aggregate."""

    direct: casadi.SX
    left: casadi.SX
    right: casadi.SX

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> casadi.SX:
        """The entries at pairs of `rows` and `columns`, as a column."""
        direct = casadi.vec(self.direct)[(columns * self.direct.size1() + rows).tolist()]
        return casadi.densify(direct + casadi.sum2(self.left[rows.tolist(), :] * self.right.T[columns.tolist(), :]))


class JacobianFunction:
    """Evaluates the `entries` of a Jacobian's parts that are not always zero, and puts them in their places.

    Args:
        jacobian: Its columns are the coordinates of a profile.
        inputs: The symbols that it holds.
        owners: For each coordinate, the position of its player.
    """

    def __init__(self, jacobian: Jacobian, inputs: list[Symbolic], owners: np.ndarray) -> None:
        self.entries = Batched(inputs, np.concatenate([nonzeros(part) for part in jacobian]))
        self._shapes, self._places = [part.shape for part in jacobian], [places_of(part) for part in jacobian]
        self._ends = np.cumsum([0, *(part.nnz() for part in jacobian)])
        self._owners, sizes = owners, np.bincount(owners)
        self._filled = np.arange(sizes.max()) < sizes[:, None]

    def dense(self, entries: np.ndarray) -> np.ndarray:
        """The matrices, by point, row and column."""
        direct = self._part(entries, 0)
        return direct + self._part(entries, 1) @ self._part(entries, 2) if self._shapes[1][1] else direct

    def compact(self, entries: np.ndarray) -> Matrices:
        """Square matrices in the form that is quickest to solve with."""
        owners = self._owners
        rows, columns = self._places[0]
        players, largest = self._filled.shape
        if len(owners) < LEAST_COMPACT:
            return Dense(self.dense(entries))
        # Entries outside the players' blocks, such as a deceiver's, join the low rank a column at a time.
        own = owners[rows] == owners[columns]
        strays, ranks = np.unique(columns[~own], return_inverse=True)
        if SIZE_PER_RANK * (largest + len(strays) + self._shapes[1][1]) > len(owners):
            return Dense(self.dense(entries))
        direct, slots = entries[:, : self._ends[1]], np.nonzero(self._filled)[1]
        blocks = np.zeros((len(entries), players, largest, largest))
        blocks[:, owners[rows[own]], slots[rows[own]], slots[columns[own]]] = direct[:, own]
        stray_columns = np.zeros((len(entries), len(owners), len(strays)))
        stray_columns[:, rows[~own], ranks] = direct[:, ~own]
        selectors = np.zeros((len(entries), len(strays), len(owners)))
        selectors[:, np.arange(len(strays)), strays] = 1.0
        left = np.concatenate([self._part(entries, 1), stray_columns], axis=2)
        right = np.concatenate([self._part(entries, 2), selectors], axis=1)
        return BlocksPlusLowRank(blocks, left, right, self._filled)

    def _part(self, entries: np.ndarray, part: int) -> np.ndarray:
        matrices = np.zeros((*entries.shape[:-1], *self._shapes[part]))
        matrices[..., *self._places[part]] = entries[..., self._ends[part] : self._ends[part + 1]]
        return matrices


def differentiate(expressions: casadi.SX, variables: casadi.SX) -> Jacobian:
    """The Jacobian of a column of `expressions` in a column of `variables`."""
    names, definitions, outer = _through_aggregates(expressions, variables)
    direct = _in_chunks(outer, variables)
    if not names:
        return Jacobian(direct, casadi.SX(expressions.numel(), 0), casadi.SX(0, variables.numel()))
    aggregates = casadi.vcat(names)
    own, nested = (casadi.jacobian(casadi.vcat(definitions), inputs) for inputs in (variables, aggregates))
    rows = casadi.vertsplit(own)
    # An aggregate may read earlier ones.
    for later, earlier in sorted(zip(*nested.sparsity().get_triplet(), strict=True)):
        rows[later] = rows[later] + nested[later, earlier] * rows[earlier]
    parts = [direct, casadi.jacobian(outer, aggregates), casadi.vcat(rows)]
    return Jacobian(*casadi.substitute_inplace(names, definitions, parts, False)[1])


def merged(expressions: casadi.SX) -> casadi.SX:
    """`expressions` with common subexpressions merged. That is slow, so the first two must show that it pays."""
    pair = expressions[: min(2, expressions.numel())]
    repeats = casadi.n_nodes(casadi.cse(pair)) < WORTH_MERGING * casadi.n_nodes(pair)
    return casadi.cse(expressions) if repeats else expressions


def chunks(expressions: casadi.SX, nodes_in_a_chunk: int) -> list[np.ndarray]:
    """The positions of `expressions` in groups whose share of the work is about so many nodes."""
    count = min(MOST_CHUNKS, expressions.numel(), 1 + casadi.n_nodes(expressions) // nodes_in_a_chunk)
    return np.array_split(np.arange(expressions.numel()), count)


def _through_aggregates(
    expressions: casadi.SX, variables: casadi.SX
) -> tuple[list[casadi.SX], list[casadi.SX], casadi.SX]:
    """Symbols for the values that many others read, their definitions, and `expressions` in terms of those symbols."""
    size = variables.numel()
    if size < LEAST_FACTORED:
        return [], [], expressions
    (outer,), names, definitions = casadi.shared([expressions], "shared", "")
    if not names:
        return [], [], expressions
    reading = casadi.jacobian_sparsity(casadi.vcat([*definitions, outer]), casadi.vcat(names))
    # The square root parts what a whole market or nest reads from what one player's own formula reads twice.
    popular = np.diff(reading.colind()) >= math.sqrt(expressions.numel())
    if not 0 < popular.sum() <= size // SIZE_PER_RANK:
        return [], [], expressions
    order = _each_after_what_it_reads(reading)
    kept, others = order[popular[order]].tolist(), order[~popular[order]].tolist()
    parts = [*(definitions[place] for place in kept), outer]
    if others:
        inlined = [names[place] for place in others], [definitions[place] for place in others]
        parts = casadi.substitute_inplace(*inlined, parts, False)[1]
    return [names[place] for place in kept], parts[:-1], parts[-1]


def _each_after_what_it_reads(reading: casadi.Sparsity) -> np.ndarray:
    """The order that substitution needs and `casadi.shared` lacks. The first rows of `reading` are definitions."""
    count = reading.size2()
    sorter = TopologicalSorter[int](dict.fromkeys(range(count), ()))
    for reader, read in zip(*reading.get_triplet(), strict=True):
        if reader < count:
            sorter.add(reader, read)
    return np.array(list(sorter.static_order()))


def _in_chunks(expressions: casadi.SX, variables: casadi.SX) -> casadi.SX:
    """A dense Jacobian takes a sweep for each row, so each sweep is kept to a few rows' share of the expressions."""
    groups = chunks(expressions, NODES_IN_A_CHUNK)
    return casadi.vcat([casadi.jacobian(expressions[group.tolist()], variables) for group in groups])
