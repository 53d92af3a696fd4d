"""Many runs of one loop, part of the way through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs after `done` rounds, a column each: their state and then their sums, their streams, and their numbers."""

    memory: np.ndarray
    streams: np.ndarray
    numbers: np.ndarray
    done: int = 0
    objects: Sequence[Any] = ()
    """For runs in Python, each one's state and sums as they stand, which need not be numbers."""

    @property
    def runs(self) -> int:
        return self.streams.shape[1]

    def padded(self, runs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Copies of the arrays that a kernel may change, with the last run repeated up to `runs`."""
        columns = np.minimum(np.arange(runs), self.runs - 1)
        return (
            np.ascontiguousarray(self.memory[:, columns], np.float64),
            np.ascontiguousarray(self.streams[:, columns], np.uint64),
            np.ascontiguousarray(self.numbers[:, columns], np.float64),
        )
