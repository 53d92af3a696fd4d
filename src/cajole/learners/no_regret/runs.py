"""Play many runs on many threads, in slices short enough for progress and Ctrl-C."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cajole.engine.threads import run_jobs
from cajole.errors import InputError, at
from cajole.learners.no_regret.layout import Desk, Layout

SLICE_SECONDS = 0.03


@dataclass(frozen=True)
class Stretch:
    """The rounds after `start`, up to the last of the `marks`, to be played on `state` and recorded in `history`."""

    layout: Layout
    seed: int
    start: int
    marks: np.ndarray
    state: np.ndarray
    history: np.ndarray

    def play(self, workers: int) -> np.ndarray:
        """Play every run, and return how often each profile was played in all."""
        runs = len(self.state)
        marks = np.append(self.marks, -1)
        arrays = {"state": self.state.ctypes.data, "history": self.history.ctypes.data, "marks": marks.ctypes.data}
        desks = [
            Desk(self.layout, seed=self.seed, mark_count=len(self.marks), **arrays) for _ in range(min(workers, runs))
        ]
        # Threads take batches of runs as they come free, since some cores and some runs are slower than others.
        size = -(-runs // (64 * len(desks)))
        batches = iter([range(first, min(first + size, runs)) for first in range(0, runs, size)])
        jobs = [self._slices(desk, batches) for desk in desks]
        run_jobs(jobs, len(desks), "Simulating", runs * (int(self.marks[-1]) - self.start))
        if not np.isfinite(self.history).all():
            raise InputError("a payment is undefined at some bids. Make its formula a number at every profile.")
        return np.sum([desk.joint for desk in desks], axis=0)

    def _slices(self, desk: Desk, batches: Iterator[range]) -> Iterator[float]:
        stop, length = int(self.marks[-1]), 1
        for batch in batches:
            run, start = batch.start, self.start
            while run < batch.stop:
                count = max(1, min(length // max(stop - start, 1), batch.stop - run)) if start == self.start else 1
                end, began = min(start + length, stop), time.perf_counter()
                self._advance(desk, range(run, run + count), start, end)
                done = count * (end - start)
                fitting = done * SLICE_SECONDS / (time.perf_counter() - began + 1e-6)
                length = max(1, int(min(fitting, 64 * length)))
                run, start = (run + count, self.start) if end == stop else (run, end)
                yield done

    def _advance(self, desk: Desk, runs: range, start: int, stop: int) -> None:
        arena = desk.arena
        arena["start"], arena["stop"], arena["stop_run"] = start, stop, runs.stop
        arena["first_mark"] = self.marks.searchsorted(start, "right")
        self.layout.kernel.call(desk.address, runs.start)
        if arena["has_suspect"]:
            arena["has_suspect"] = False
            for number, transfer in enumerate(self.layout.transfers, 1):
                with at(f"payment {number}"):
                    transfer.checked_amounts(desk.suspect.tolist())
