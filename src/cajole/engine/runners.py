"""Three ways to run a loop, on the same random numbers: compiled, compiled around a Python function, or in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole import progress
from cajole.engine import cpu
from cajole.engine.batch import Batch
from cajole.engine.program import Arrays, Loop, Program
from cajole.engine.random import Stream, stream_starts
from cajole.engine.threads import Hardware
from cajole.engine.tree import flatten, unflatten
from cajole.errors import InputError


@dataclass(frozen=True)
class Compiled:
    """The whole round is machine code."""

    program: Program

    @property
    def layout(self) -> tuple[Arrays, Arrays]:
        """Arrays shaped as what is observed and summed."""
        return self.program.layout

    def start(self, numbers: np.ndarray, seed: int, runs: range) -> Batch:
        """`runs` for each row of `numbers`, before their first round. All rows get the same random numbers."""
        memory = np.hstack([self.program.start(numbers), np.zeros((len(numbers), len(self.program.summed)))])
        streams = np.tile(stream_starts(seed, runs), len(numbers))
        return Batch(np.repeat(memory.T, len(runs), axis=1), streams, np.repeat(numbers.T, len(runs), axis=1))

    def advance(self, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str) -> tuple[Batch, np.ndarray]:
        """Run up to the last of `marks`. Returns the new batch, and the records by mark, row and run."""
        if hardware.device == "cuda":
            from cajole.engine import cuda

            return cuda.advance(self.program, batch, marks, hardware, label)
        return cpu.advance(self.program, batch, marks, hardware, label)


@dataclass(frozen=True)
class Consulting(Compiled):
    """The round is compiled around a hole, which `answer` fills.

    The program observes a `question` that does not depend on its last `answers` numbers. So each round is played twice
    from the same state: once for the question, and once with the answer.
    """

    question: str
    answer: Callable[[np.ndarray], np.ndarray]
    answers: int

    def start(self, numbers: np.ndarray, seed: int, runs: range) -> Batch:
        return super().start(np.pad(numbers, [(0, 0), (0, self.answers)]), seed, runs)

    def advance(self, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str) -> tuple[Batch, np.ndarray]:
        _refuse_gpu(hardware)
        real, trial = (cpu.Workspace(self.program, batch, 1, hardware) for _ in range(2))
        questions = unflatten(trial.records[0], self.layout)[0][self.question].T[: batch.runs]
        records = np.empty((len(marks), *real.records.shape[1:]))
        with progress.task(label, marks[-1] - batch.done) as advance:
            for index, rounds in enumerate(_stretches(batch, marks)):
                for round in rounds:
                    trial.memory[:], trial.streams[:] = real.memory, real.streams
                    trial.play(round)
                    real.numbers[-self.answers :, : batch.runs] = np.transpose(list(map(self.answer, questions)))
                    real.play(round)
                    advance(1)
                records[index] = real.records[0]
        return real.batch(int(marks[-1])), records[..., : batch.runs]


@dataclass(frozen=True)
class Interpreted:
    """The round runs in Python. Its state may hold any objects, but only one made of numbers can be saved."""

    loop: Loop

    @cached_property
    def layout(self) -> tuple[Arrays, Arrays]:
        _, observed, summed = self.loop.step(self.loop.init(), 1.0, Stream(stream_starts(0, range(1))[:, 0]))
        return observed, summed

    def start(self, numbers: np.ndarray, seed: int, runs: range) -> Batch:
        return Batch(np.zeros((0, len(runs))), stream_starts(seed, runs), np.zeros((0, len(runs))))

    def advance(self, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str) -> tuple[Batch, np.ndarray]:
        _refuse_gpu(hardware)
        if batch.done and not (batch.memory.size or batch.objects):
            raise InputError("these runs cannot go on, since an agent kept its state to itself. Start them afresh.")
        with progress.task(label, (marks[-1] - batch.done) * batch.runs) as advance, np.errstate(all="ignore"):
            results = [self._run(batch, run, marks, advance) for run in range(batch.runs)]
        *arrays, objects = zip(*results, strict=True)
        memory, streams, records = (np.stack(part, axis=-1) for part in arrays)
        return Batch(memory, streams, batch.numbers, int(marks[-1]), objects), records

    def _run(self, batch: Batch, run: int, marks: np.ndarray, advance: progress.Advance) -> tuple[Any, ...]:
        like = [self.loop.init(), {name: np.zeros(np.shape(value)) for name, value in self.layout[1].items()}]
        if batch.objects:
            state, sums = batch.objects[run]
        else:
            state, sums = unflatten(batch.memory[:, run].copy(), like) if batch.done else like
        stream, records = Stream(batch.streams[:, run]), []
        for rounds in _stretches(batch, marks):
            for round in rounds:
                state, observed, summed = self.loop.step(state, float(round), stream)
                sums = {name: sums[name] + summed[name] for name in sums}
                stream.end_round()
                advance(1)
            records.append(flatten([observed, sums], self.layout))
        try:
            memory = flatten([state, sums], like)
        except (TypeError, ValueError):
            memory = np.zeros(0)
        return memory, stream.words, np.array(records), (state, sums)


Runner = Compiled | Interpreted


def _stretches(batch: Batch, marks: np.ndarray) -> list[range]:
    return [range(start + 1, stop + 1) for start, stop in zip([batch.done, *marks], marks, strict=False)]


def _refuse_gpu(hardware: Hardware) -> None:
    if hardware.device != "cpu":
        raise InputError("this scenario has Python code that cannot be compiled, so it runs on the CPU. Drop --device.")
