"""Three ways to run a loop, on the same random numbers: compiled, compiled around Python functions, or in Python."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from cajole import progress
from cajole.engine import cpu
from cajole.engine.batch import Batch
from cajole.engine.program import QUESTIONS, Layout, Loop, Program
from cajole.engine.random import Stream, stream_starts
from cajole.engine.threads import Hardware
from cajole.engine.tree import flatten, table_entries, unflatten
from cajole.errors import InputError


@dataclass(frozen=True)
class Compiled:
    """The whole round is machine code."""

    program: Program

    @property
    def layout(self) -> Layout:
        return self.program.layout

    def start(self, numbers: np.ndarray, seed: int, runs: range) -> Batch:
        """`runs` for each row of `numbers`, before their first round. All rows get the same random numbers."""
        state, tables = self.program.start(numbers)
        memory = np.hstack([state, np.zeros((len(numbers), len(self.program.summed)))])
        return Batch(
            np.repeat(memory.T, len(runs), axis=1),
            np.tile(stream_starts(seed, runs), len(numbers)),
            np.repeat(numbers.T, len(runs), axis=1),
            np.repeat(tables, len(runs), axis=0),
        )

    def advance(self, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str) -> tuple[Batch, np.ndarray]:
        """Run up to the last of `marks`. Returns the new batch, and the records by mark, row and run."""
        if hardware.device == "cuda":
            from cajole.engine import cuda

            return cuda.advance(self.program, batch, marks, hardware, label)
        return cpu.advance(self.program, batch, marks, hardware, label)


@dataclass(frozen=True)
class Consulting(Compiled):
    """The round is compiled around the program's callbacks, whose answers are its last numbers.

    No question depends on a later answer. So the round is rehearsed from the same state for each question in turn, and
    played for good once all are answered. A callback without an answer only listens, and hears the real round.
    """

    def advance(self, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str) -> tuple[Batch, np.ndarray]:
        _refuse_gpu(hardware)
        callbacks, given = self.program.callbacks, len(batch.numbers)
        sizes = [callback.answer.size for callback in callbacks]
        with_answers = replace(batch, numbers=np.pad(batch.numbers, [(0, sum(sizes)), (0, 0)]))
        one_thread = replace(hardware, threads=1)
        real = cpu.Workspace(self.program, with_answers, 1, one_thread)
        rehearsal = cpu.Workspace(self.program, with_answers, 1, one_thread)
        answers = np.split(real.batch.numbers[given:, : batch.runs], np.cumsum(sizes)[:-1])
        heard, asked = (self._questions(space, batch.runs) for space in (real, rehearsal))
        asking = [each for each in zip(callbacks, asked, answers, strict=True) if each[0].answer.size]
        listening = [each for each in zip(callbacks, heard, strict=True) if not each[0].answer.size]
        records = np.empty((len(marks), *real.records.shape[1:]))
        with progress.task(label, marks[-1] - batch.done) as advance:
            for index, rounds in enumerate(_stretches(batch, marks)):
                for round in rounds:
                    for callback, questions, answer in asking:
                        rehearsal.copy_from(real)
                        rehearsal.play(round)
                        answer.T[:] = list(map(callback.function, questions.copy()))
                    real.play(round)
                    for callback, questions in listening:
                        for question in questions.copy():
                            callback.function(question)
                    advance(1)
                records[index] = real.records[0]
        played = real.batch.cut(batch.runs, int(marks[-1]))
        return replace(played, numbers=batch.numbers), records[..., : batch.runs]

    def _questions(self, space: cpu.Workspace, runs: int) -> list[np.ndarray]:
        """For each callback, a view by run and entry of where `space` records its questions."""
        observed = unflatten(space.records[0], self.layout.observed)
        return [question.T[:runs] for question in observed[QUESTIONS]]


@dataclass(frozen=True)
class Interpreted:
    """The round runs in Python. Its state may hold any objects, but only one made of numbers can be saved.

    Attributes:
        loop: The round.
        copy: From a seed, a loop for one run alone. Without it all runs play `loop`.
    """

    loop: Loop
    copy: Callable[[int], Loop] | None = None

    @cached_property
    def layout(self) -> Layout:
        with np.errstate(all="ignore"):
            _, observed, summed = self.loop.step(self.loop.init(), 1.0, Stream(stream_starts(0, range(1))[:, 0]))
        return Layout.of(self.loop.init(), observed, summed)

    def start(self, numbers: np.ndarray, seed: int, runs: range) -> Batch:
        nothing = np.zeros((0, len(runs)))
        return Batch(nothing, stream_starts(seed, runs), nothing, nothing.T)

    def advance(self, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str) -> tuple[Batch, np.ndarray]:
        _refuse_gpu(hardware)
        loops = batch.loops or [self.copy(int(word)) if self.copy else self.loop for word in batch.streams[0]]
        with progress.task(label, (marks[-1] - batch.done) * batch.runs) as advance, np.errstate(all="ignore"):
            results = [self._run(loop, batch, run, marks, advance) for run, loop in enumerate(loops)]
        objects, streams, records = zip(*results, strict=True)
        try:
            memory, tables = (np.array(part) for part in zip(*map(self._as_numbers, objects), strict=True))
        except (TypeError, ValueError):
            memory = tables = np.zeros((batch.runs, 0))
        played = Batch(memory.T, np.transpose(streams), batch.numbers, tables, int(marks[-1]), objects, loops)
        return played, np.stack(records, axis=-1)

    def _run(
        self, loop: Loop, batch: Batch, run: int, marks: np.ndarray, advance: progress.Advance
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """One run's state and sums, its stream, and its records."""
        state, sums = batch.held(run, self._like) if batch.done else (loop.init(), self.layout.summed)
        stream, records = Stream(batch.streams[:, run]), []
        for rounds in _stretches(batch, marks):
            for round in rounds:
                state, observed, summed = loop.step(state, float(round), stream)
                sums = {name: sums[name] + summed[name] for name in sums}
                stream.end_round()
                advance(1)
            records.append(flatten([observed, sums], self.layout.recorded))
        return (state, sums), stream.words, np.array(records)

    @property
    def _like(self) -> list[Any]:
        return [self.layout.state, self.layout.summed]

    def _as_numbers(self, held: Any) -> tuple[np.ndarray, np.ndarray]:
        return flatten(held, self._like), table_entries(held, self._like)


def _stretches(batch: Batch, marks: np.ndarray) -> list[range]:
    return [range(start + 1, stop + 1) for start, stop in pairwise([batch.done, *marks])]


def _refuse_gpu(hardware: Hardware) -> None:
    if hardware.device != "cpu":
        raise InputError("this scenario has Python code that cannot be compiled, so it runs on the CPU. Drop --device.")
