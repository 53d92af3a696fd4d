"""Arrays that are read and written at a traced index.

The rest of a round's state lives in registers, and a round rewrites all of it. A table stays in memory, so a round pays
only for the entries that it touches. In a trace a load is an operation on its address, so CasADi orders and merges
loads like any arithmetic. Every load sees the table as the round began, and the round's writes follow at its end.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import casadi
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cajole.engine.symbolic import Symbolic, is_symbolic, lift, stack
from cajole.engine.tape import current_tape
from cajole.errors import InputError

LOAD, LOAD_CONSTANT, BELOW = casadi.OP_ATAN2, casadi.OP_COPYSIGN, casadi.OP_HYPOT
"""CasADi has no loads, so operations that we never trace stand for them. A load takes an address and a fixed offset,
which includes where its array starts. An address is an index that is kept `BELOW` a limit, and so inside that array."""
PLACE_DEPTH = 16
"""How deep two expressions for a place are compared. Each axis adds a sum and a product."""


class Table(NDArrayOperatorsMixin):
    """An array in the state of a learner or a game, of which a round reads and writes a few entries or rows.

    Args:
        values: The first entries.
        shape: The shape to which `values` broadcast, by default their own.

    >>> counts = Table(0.0, (3, 2))
    >>> counts.set((1, 0), counts[1, 0] + 1)[1].tolist()
    [1.0, 0.0]
    """

    def __init__(self, values: Any, shape: int | Sequence[int] | None = None) -> None:
        self.values = stack(values)
        self.shape: tuple[int, ...] = self.values.shape if shape is None else tuple(np.atleast_1d(shape).tolist())
        last_axes = zip(self.values.shape[::-1], self.shape[::-1], strict=False)
        if self.values.ndim > len(self.shape) or any(given not in (1, wanted) for given, wanted in last_axes):
            raise InputError(f"values of shape {self.values.shape} do not fill a Table of shape {self.shape}.")

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return math.prod(self.shape)

    def __getitem__(self, index: Any) -> Any:
        """The entry or the row at `index`: a whole number for each of the leading axes. `table[:]` is all of it."""
        return self.to_array()[_whole(index)].copy()

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise InputError("a Table is never changed in place. Return table.set(index, value) in the new state.")

    def __deepcopy__(self, memo: object) -> "Table":
        return self

    def _refuse_use_as_array(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError("a Table is no array. Read an entry with table[index], or all of them with table[:].")

    __iter__ = __array__ = __array_ufunc__ = _refuse_use_as_array
    __eq__, __hash__ = object.__eq__, object.__hash__

    def set(self, index: Any, value: Any) -> "Table":
        """The table with `value` at `index`. The value may be a table, such as one that `part` gave."""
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
    """A vector of `values` to be stored from `place` on, in the table that lies at the addresses `extent`."""

    extent: range
    place: Symbolic
    values: Symbolic

    @property
    def address(self) -> Symbolic:
        """From the table's start."""
        return _below(self.place, len(self.extent) - self.values.size + 1)


@dataclass(frozen=True, eq=False)
class TracedTable(Table):
    """A table in a trace, or a part of one.

    Attributes:
        extent: The addresses of the whole table in a run's memory.
        place: How far into the whole table this part starts.
        shape: The shape of this part.
        writes: Those that this round has made so far.
    """

    extent: range
    place: Symbolic
    shape: tuple[int, ...]
    writes: tuple[Write, ...] = ()

    def __getitem__(self, index: Any) -> Any:
        part = self.part(index)
        entries = _load(LOAD, self.extent, part.place, np.arange(part.size))
        for write in self.writes:
            entries = _after(write, part.place, entries)
        return entries.reshape(part.shape)

    def set(self, index: Any, value: Any) -> "TracedTable":
        part = self.part(index)
        if isinstance(value, TracedTable) and value._comes_from(part):
            return replace(self, writes=value.writes)
        if isinstance(value, Table):
            value = value[:]
        write = Write(self.extent, part.place, lift(value * np.ones(part.shape)).ravel())
        return replace(self, writes=(*self.writes, write))

    def only_if(self, condition: Any, earlier: "TracedTable") -> "TracedTable":
        """The table in which what was written since `earlier` counts only under `condition`."""
        writes = list(earlier.writes)
        for write in self.writes[len(writes) :]:
            before = replace(earlier, place=write.place, shape=write.values.shape)[:]
            writes.append(write._replace(values=lift(np.where(condition, write.values, before))))
        return replace(self, writes=tuple(writes))

    def part(self, index: Any) -> "TracedTable":
        offset, shape = _locate(index, self.shape)
        return replace(self, place=self.place + offset, shape=shape)

    def _comes_from(self, earlier: "TracedTable") -> bool:
        """Whether it is `earlier` after further writes, so that putting it in that one's place copies nothing."""
        return (
            (self.extent, self.shape) == (earlier.extent, earlier.shape)
            and casadi.is_equal(self.place.column, earlier.place.column, PLACE_DEPTH)
            and len(self.writes) >= len(earlier.writes)
            and all(map(operator.is_, self.writes, earlier.writes))
        )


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
    indices = _indices(index)
    traced, shape = _locate(tuple(each if is_symbolic(each) else 0 for each in indices), array.shape)
    fixed, _ = _locate(tuple(0 if is_symbolic(each) else each for each in indices), array.shape)
    offsets = np.add.outer(fixed, np.arange(math.prod(shape)).reshape(shape))
    if (tape := current_tape()) is None or is_symbolic(array):
        entries = lift(array).ravel()
        return lift([entries[traced + offset] for offset in offsets.flat]).reshape(offsets.shape)
    start = tape.address_of(array)
    return _load(LOAD_CONSTANT, range(start, start + array.size), tape.origin + traced, offsets)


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


def row_of(array: np.ndarray, index: Any) -> Any:
    """`lookup(array, index)`, noted so that `index_behind` can undo it at no cost to the round."""
    row = lookup(array, index)
    if (tape := current_tape()) and isinstance(row, Symbolic):
        tape.indices[_identity(array, row)] = row, index
    return row


def index_behind(array: np.ndarray, row: Any) -> Any:
    """The index for which `row_of` gave this very `row` in the trace under way, or None if it did not."""
    if (tape := current_tape()) and isinstance(row, Symbolic) and (key := _identity(array, row)) in tape.indices:
        return tape.indices[key][1]
    return None


def _identity(array: np.ndarray, row: Symbolic) -> tuple[int, ...]:
    return id(array), *(entry.element_hash() for entry in row.column.elements())


def _indices(index: Any) -> tuple[Any, ...]:
    """One index for each of the leading axes. A last `:` stands for the rest."""
    indices = list(index) if isinstance(index, tuple) else [index]
    while indices and isinstance(indices[-1], slice) and indices[-1] == slice(None):
        indices.pop()
    if any(isinstance(each, slice) for each in indices):
        raise InputError("a table is read by whole entries and rows. Slice what it gives, as in table[:][1:].")
    return tuple(indices)


def _whole(index: Any) -> tuple[Any, ...]:
    """A state holds its indices as floats."""
    return tuple(np.asarray(each, int)[()] for each in _indices(index))


def _locate(index: Any, shape: tuple[int, ...]) -> tuple[Any, tuple[int, ...]]:
    """How far into an array of `shape` the part at `index` starts, and the shape of that part."""
    indices = _indices(index)
    if len(indices) > len(shape):
        raise IndexError(f"a table of shape {shape} takes at most {len(shape)} indices, got {len(indices)}")
    positions = map(_from_the_start, indices, shape)
    offset = sum(position * math.prod(shape[axis + 1 :]) for axis, position in enumerate(positions))
    return offset, shape[len(indices) :]


def _from_the_start(index: Any, length: int) -> Any:
    """A plain index as NumPy reads it: a negative one counts from the end, and one out of range is an error."""
    if is_symbolic(index):
        return index
    whole = np.asarray(index, int)[()]
    if np.any((whole < -length) | (whole >= length)):
        raise IndexError(f"the index {index} is out of range for an axis of length {length}")
    return whole % length


def _load(operation: int, extent: range, place: Symbolic, offsets: np.ndarray) -> Symbolic:
    """The entries that lie `offsets` past `place`, in the array at the addresses `extent`."""
    address = _below(place, len(extent) - int(offsets.max(initial=0)))
    return Symbolic(casadi.SX.binary(operation, address.column, lift(extent.start + offsets).column), offsets.shape)


def _below(index: Symbolic, limit: int) -> Symbolic:
    return Symbolic(casadi.SX.binary(BELOW, index.column, casadi.SX(limit)), ())


def _after(write: Write, place: Symbolic, entries: Symbolic) -> Any:
    """The `entries` that start at `place`, once `write` has happened.

    Both are parts of one table, so the shorter one either fills a block of the longer or misses it.
    """
    length = min(entries.size, write.values.size)
    blocks: Any = entries.reshape(-1, length)
    starts = length * np.arange(len(blocks)).reshape(-1, 1)
    for number, written in enumerate(write.values.reshape(-1, length)):
        blocks = np.where(write.place + length * number == place + starts, written, blocks)
    return blocks.ravel()
