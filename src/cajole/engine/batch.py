"""Many runs of one loop, part of the way through."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.engine.tables import Table
from cajole.engine.tree import leaves, tables_of, unflatten

STREAMS = "streams"


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs after `done` rounds.

    `memory` (their state and then their sums), `streams` and `numbers` have a column for each run, so that runs load as
    vectors. `tables` has a row for each, so that the entries which a run reads together lie together.
    """

    memory: np.ndarray
    streams: np.ndarray
    numbers: np.ndarray
    tables: np.ndarray
    done: int = 0
    objects: Sequence[Any] = ()
    """For runs in Python, each one's state and sums as they stand, which need not be numbers."""
    loops: Sequence[Any] = ()
    """For runs in Python, the loop that each one plays."""

    @property
    def runs(self) -> int:
        return self.streams.shape[1]

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """What a kernel takes, in its order."""
        return self.memory, self.streams, self.numbers, self.tables

    def padded(self, runs: int) -> "Batch":
        """A copy that a kernel may change, with the last run repeated up to `runs`."""
        kept = np.minimum(np.arange(runs), self.runs - 1)
        return Batch(
            np.ascontiguousarray(self.memory[:, kept], np.float64),
            np.ascontiguousarray(self.streams[:, kept], np.uint64),
            np.ascontiguousarray(self.numbers[:, kept], np.float64),
            np.ascontiguousarray(self.tables[kept], np.float64),
            self.done,
        )

    def cut(self, runs: int, done: int) -> "Batch":
        """The first `runs`, now that they have played `done` rounds."""
        return Batch(self.memory[:, :runs], self.streams[:, :runs], self.numbers[:, :runs], self.tables[:runs], done)

    def held(self, run: int, like: Any) -> Any:
        """The state and the sums of one run, as a tree of plain numbers that is shaped as `like`."""
        if self.objects:
            return self.objects[run]
        patterns = tables_of(like, like)
        entries = np.split(self.tables[run], np.cumsum([table.size for table in patterns], dtype=int))
        tables = [Table(part.reshape(table.shape)) for part, table in zip(entries, patterns, strict=False)]
        return unflatten(self.memory[:, run].copy(), like, tables)

    def named(self, like: Any) -> dict[str, np.ndarray]:
        """The state and sums, shaped as `like`, as arrays by run and entry. Parts that share a name are joined."""
        whole = np.hstack([self.memory.T, self.tables])
        return {STREAMS: self.streams.T, **{name: whole[:, columns] for name, columns in _columns(like).items()}}

    @staticmethod
    def from_named(arrays: Mapping[str, np.ndarray], like: Any, numbers: np.ndarray, done: int) -> "Batch":
        """The batch whose `named` arrays these are. Raises KeyError or ValueError if they do not fit `like`."""
        streams, columns = arrays[STREAMS].T, _columns(like)
        whole = np.empty((streams.shape[1], sum(map(len, columns.values()))))
        for name, places in columns.items():
            whole[:, places] = arrays[name].reshape(len(whole), len(places))
        rows = sum(leaf.size for _, leaf in leaves(like, like) if not isinstance(leaf, Table))
        return Batch(whole[:, :rows].T, streams, np.tile(numbers[:, None], len(whole)), whole[:, rows:], done)


def _columns(like: Any) -> dict[str, np.ndarray]:
    """Where the entries of each name lie, in a run's memory followed by its tables."""
    ranges, used = defaultdict(list), 0
    for name, leaf in sorted(leaves(like, like), key=lambda named: isinstance(named[1], Table)):
        if leaf.size:
            ranges[name].append(np.arange(used, used + leaf.size))
            used += leaf.size
    return {name: np.concatenate(parts) for name, parts in ranges.items()}
