"""Play many runs on many threads, in slices short enough for progress and Ctrl-C."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cajole.engine.threads import run_jobs
from cajole.errors import InputError, at
from cajole.learners.no_regret.kernels.ledger import OWN, header_of, vectors_of
from cajole.learners.no_regret.kernels.records import ROLE
from cajole.learners.no_regret.layout import Desk, Layout
from cajole.learners.no_regret.learner import BlackBox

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
        runs, slow = len(self.state), any(isinstance(learner, BlackBox) for learner in self.layout.learners)
        marks = np.append(self.marks, -1)
        arrays = {"state": self.state.ctypes.data, "history": self.history.ctypes.data, "marks": marks.ctypes.data}
        desks = [
            Desk(self.layout, seed=self.seed, mark_count=len(self.marks), **arrays)
            for _ in range(1 if slow else min(workers, runs))
        ]
        # Threads take batches of runs as they come free, since some cores and some runs are slower than others.
        size = -(-runs // (64 * len(desks)))
        batches = iter([range(first, min(first + size, runs)) for first in range(0, runs, size)])
        jobs = [self._ask_and_tell(desk) if slow else self._slices(desk, batches) for desk in desks]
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

    def _ask_and_tell(self, desk: Desk) -> Iterator[float]:
        """Round by round. Each run has its own copy of a user's agent for each value that the player may have."""
        boxes = {i: learner for i, learner in enumerate(self.layout.learners) if isinstance(learner, BlackBox)}
        for run in range(len(self.state)):
            guests = {
                int(desk.seats[player]["roles"]) + index * ROLE.itemsize: _Guest(
                    self.layout.game.players[player],
                    box,
                    self.state[run, role["offset"] : role["end"]],
                    [self.seed, run, player, index],
                )
                for player, box in boxes.items()
                for index, role in enumerate(self.layout.roles[player])
            }
            seated, only = desk.seats["role"], range(run, run + 1)
            self._advance(desk, only, 0, 0)
            for round in range(self.marks[-1]):
                present = [guests[seated[player]] for player in boxes]
                for guest in present:
                    guest.ask()
                self._advance(desk, only, round, round + 1)
                for guest in present:
                    guest.tell()
                yield 1


class _Guest:
    """A user's agent, and the ledger through which the kernel takes its action and leaves its payoffs."""

    def __init__(self, player: str, box: BlackBox, memory: np.ndarray, stream: list[int]) -> None:
        self.player, self.header = player, header_of(memory)
        self.payoffs = vectors_of(memory)[OWN, : self.header["actions"]]
        self.agent = box.new_agent(len(self.payoffs), int(np.random.SeedSequence(stream).generate_state(1)[0]))

    def ask(self) -> None:
        action = self.agent.ask()
        if not (isinstance(action, int | np.integer) and 0 <= action < len(self.payoffs)):
            raise InputError(
                f"the agent of {self.player} chose {action!r:.40}. ask() must return the index of an action (in an "
                f"auction, a number of ticks) from 0 to {len(self.payoffs) - 1}."
            )
        self.header["action"] = action

    def tell(self) -> None:
        self.agent.tell(self.payoffs.copy())
