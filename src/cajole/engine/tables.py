"""Arrays that are read and written at a traced index.

The rest of a round's state lives in registers, and a round rewrites all of it. A table stays in memory, so a round pays
only for the entries that it touches. In a trace a load is an operation on its address, so CasADi orders and merges
loads like any arithmetic. Every load sees the table as the round began, and the round's writes follow at its end.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, is_symbolic, lift, stack
from cajole.engine.tape import current_tape

LOAD, LOAD_CONSTANT = casadi.OP_ATAN2, casadi.OP_COPYSIGN
"""CasADi has no loads, so two operations that we never trace stand for them: of an address and a fixed offset."""


class Table:
    """An array in the state of a learner or a game, of which a round reads and writes a few entries or rows.

    Args:
        values: The first entries.
        shape: The shape to which `values` broadcast, by default their own.

    >>> counts = Table(0.0, (3, 2))
    >>> counts.set((1, 0), counts[1, 0] + 1)[1].tolist()
    [1.0, 0.0]
    """

    def __init__(self, values: Any, shape: tuple[int, ...] | None = None) -> None:
        self.values = stack(values)
        self.shape: tuple[int, ...] = self.values.shape if shape is None else tuple(shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, index: Any) -> Any:
        """The entry or the row at `index`: a whole number for each of the leading axes."""
        return self.to_array()[_whole(index)].copy()

    def set(self, index: Any, value: Any) -> "Table":
        """The table with `value` at `index`. The value may be a table that `part(index)` gave."""
        changed = Table(self.to_array())
        changed.values[_whole(index)] = value.to_array() if isinstance(value, Table) else value
        return changed

    def part(self, index: Any) -> "Table":
        """What lies at `index`, as a table of its own, without reading it."""
        return Table(self[index])

    def to_array(self) -> np.ndarray:
        """All the entries, in an array that cannot be written to. Not for use in a round."""
        return np.broadcast_to(self.values, self.shape)


class Write(NamedTuple):
    """A vector of `values` to be stored from `address` on."""

    address: Symbolic
    values: Symbolic


@dataclass(frozen=True, eq=False)
class TracedTable(Table):
    """A table in a trace: its `address` in a run's memory, and the `writes` that this round has made so far."""

    address: Symbolic
    shape: tuple[int, ...]
    writes: tuple[Write, ...] = ()

    def __getitem__(self, index: Any) -> Any:
        place = self.part(index)
        entries = _load(LOAD, place.address, np.arange(place.size))
        for write in self.writes:
            entries = _after(write, place.address, entries)
        return entries.reshape(place.shape)

    def set(self, index: Any, value: Any) -> "TracedTable":
        if isinstance(value, TracedTable):
            return TracedTable(self.address, self.shape, value.writes)
        place = self.part(index)
        write = Write(place.address, lift(value * np.ones(place.shape)).ravel())
        return TracedTable(self.address, self.shape, (*self.writes, write))

    def only_if(self, condition: Any, earlier: "TracedTable") -> "TracedTable":
        """The table in which what was written since `earlier` counts only under `condition`."""
        writes = [
            Write(address, lift(np.where(condition, values, TracedTable(address, values.shape, earlier.writes)[()])))
            for address, values in self.writes[len(earlier.writes) :]
        ]
        return TracedTable(self.address, self.shape, (*earlier.writes, *writes))

    def part(self, index: Any) -> "TracedTable":
        offset, shape = _locate(index, self.shape)
        return TracedTable(self.address + offset, shape, self.writes)


def lookup(array: Any, index: Any) -> Any:
    """`array[index]` for an array that all runs share, such as a table of payoffs, where the index may be traced.

    Args:
        array: A NumPy array. Pass the same object each time, since each distinct one is stored.
        index: A whole number for each of its leading axes. One of them may be a plain vector of such numbers.

    Returns:
        The entry or the row there, or one for each number of the vector.
    """
    if not is_symbolic(index):
        return array[_whole(index)]
    indices = index if isinstance(index, tuple) else (index,)
    traced, shape = _locate(tuple(each if is_symbolic(each) else 0 for each in indices), array.shape)
    fixed, _ = _locate(tuple(0 if is_symbolic(each) else each for each in indices), array.shape)
    offsets = np.add.outer(fixed, np.arange(math.prod(shape)).reshape(shape))
    if (tape := current_tape()) is None or is_symbolic(array):
        entries = lift(array).ravel()
        return lift([entries[traced + offset] for offset in offsets.flat]).reshape(offsets.shape)
    return _load(LOAD_CONSTANT, tape.origin + tape.address_of(array) + traced, offsets)


def count_at_most(rising: np.ndarray, value: Any) -> Any:
    """How many entries of a sorted array that all runs share are at most `value`. Traced, it is a binary search."""
    if not is_symbolic(value):
        return np.searchsorted(rising, value, side="right")
    count, unsearched = 0, len(rising)
    while unsearched:
        half = (unsearched + 1) // 2
        count = count + half * (lookup(rising, count + half - 1) <= value)
        unsearched -= half
    return count


def _whole(index: Any) -> tuple[Any, ...]:
    """A state holds its indices as floats."""
    return tuple(np.asarray(each, int)[()] for each in (index if isinstance(index, tuple) else (index,)))


def _locate(index: Any, shape: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    """How far into an array of `shape` the part at `index` starts, and the shape of that part."""
    indices = index if isinstance(index, tuple) else (index,)
    if len(indices) > len(shape):
        raise IndexError(f"a table of shape {shape} takes at most {len(shape)} indices, got {len(indices)}")
    offset = sum(position * math.prod(shape[axis + 1 :]) for axis, position in enumerate(indices))
    return offset, shape[len(indices) :]


def _load(operation: int, address: Symbolic, offsets: np.ndarray) -> Symbolic:
    return Symbolic(casadi.SX.binary(operation, address.column, lift(offsets).column), offsets.shape)


def _after(write: Write, address: Symbolic, entries: Symbolic) -> Any:
    """The `entries` that start at `address`, once `write` has happened.

    Both are parts of one table, so the shorter one either fills a block of the longer or misses it.
    """
    length = min(entries.size, write.values.size)
    blocks: Any = entries.reshape(-1, length)
    starts = length * np.arange(len(blocks)).reshape(-1, 1)
    distance = write.address - address
    for number, written in enumerate(write.values.reshape(-1, length)):
        blocks = np.where(distance == starts - length * number, written, blocks)
    return blocks.ravel()
