"""Chooses how a scenario's loop runs, and runs it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cajole import progress
from cajole.engine.batch import Batch
from cajole.engine.program import trace
from cajole.engine.runners import Compiled, Consulting, Interpreted, Runner
from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.engine.threads import Hardware
from cajole.engine.tree import unflatten
from cajole.errors import InputError
from cajole.games.continuous import reason_untraceable
from cajole.learners.schedules import Schedule
from cajole.simulation.round import DeceptionLoop
from cajole.simulation.scenario import Family

ROUNDS, RUNS = 100_000, 64
SLOW_ROUNDS, SLOW_RUNS = 10_000, 8
CHECKED_ROUNDS = 6
LOGGED_NUMBERS = 1 << 21
"""The size of one chunk of a log."""


class Simulator:
    """The loop of a family of scenarios, traced once. `slow_path` says why it is not compiled whole, if it is not."""

    def __init__(self, family: Family, hardware: Hardware, *, log: bool = False) -> None:
        self.family, self.scenario, self.hardware, self.log = family, family.scenario, hardware, log
        self._default_steps = any(learner.step_size is None for learner in self.scenario.learners)
        self.numbers = self.numbers_at(family.values)
        self.slow_path: str | None = None
        self.runner = self._choose_runner()

    @property
    def rounds(self) -> int:
        return self.scenario.rounds or (SLOW_ROUNDS if self.slow_path else ROUNDS)

    @property
    def runs(self) -> int:
        return self.scenario.runs or (SLOW_RUNS if self.slow_path else RUNS)

    def numbers_at(self, values: np.ndarray) -> np.ndarray:
        """The kernel's inputs at points of the family: their values, then any default steps."""
        if not self._default_steps:
            return values
        if not len(values):
            return np.zeros((0, values.shape[1] + self.scenario.game.dimension + 1))
        from cajole.deception.theory.steps import default_schedules

        return np.column_stack([values, *default_schedules(replace(self.family, values=values))])

    def start(self, runs: range, numbers: np.ndarray | None = None) -> Batch:
        return self.runner.start(self.numbers if numbers is None else numbers, self.scenario.seed, runs)

    def advance(self, batch: Batch, marks: np.ndarray) -> tuple[Batch, dict[str, np.ndarray]]:
        """Play up to the last of `marks`. The records have shape (run, mark, entry); sums run from the first round."""
        batch, records = self.runner.advance(batch, marks, self.hardware, "Simulating")
        observed, sums = unflatten(np.moveaxis(records, 0, -1), self.runner.layout)
        return batch, {name: np.moveaxis(array, 0, -1) for name, array in (observed | sums).items()}

    def opening(self) -> list[float]:
        """The actions in the first rounds of the first run."""
        with progress.listening(None):
            return self.advance(self.start(range(1)), np.arange(CHECKED_ROUNDS) + 1)[1]["action"].ravel().tolist()

    def chunks(self, run: int) -> Iterator[dict[str, np.ndarray]]:
        """Every round of one run, as arrays of shape (round, entry), a stretch at a time."""
        batch, step = self.start(range(run, run + 1)), max(1, LOGGED_NUMBERS // (64 * self.scenario.game.dimension))
        with progress.task("Simulating", self.rounds) as advance:
            for done in range(0, self.rounds, step):
                marks = np.arange(done, min(done + step, self.rounds)) + 1
                with progress.listening(None):
                    batch, records = self.advance(batch, marks)
                yield {"round": marks, **{name: array[0] for name, array in records.items()}}
                advance(len(marks))

    def _loop(self, numbers: Any, outcome: Symbolic | None = None) -> DeceptionLoop:
        scenario, scales = self.scenario, numbers[self.family.symbols.size :]
        schedules = [
            learner.step_size or Schedule(scales[own], scales[-1])
            for learner, own in zip(scenario.learners, scenario.game.slices, strict=True)
        ]
        return DeceptionLoop(scenario, schedules, self.hardware.precision, self.log, outcome)

    def _choose_runner(self) -> Runner:
        game, given = self.scenario.game, self.family.symbols
        numbers = lift(np.concatenate([given, symbols("step", self.numbers.shape[1] - given.size)]))
        if game.obstacle:
            self.slow_path = f"the game cannot be compiled: {game.obstacle}"
        try:
            runner = self._compile(numbers)
            if given.size or not self._has_custom_parts() or self._agrees(runner):
                return runner
            obstacle = "its trace disagrees with the code itself, as when that keeps state or draws its own randomness"
        except InputError:
            raise
        except Exception as error:  # A real fault in a user's code comes up again below, on plain numbers.
            if given.size:
                raise
            obstacle = reason_untraceable(error)
        self.slow_path = f"a learner, leak, defence or set cannot be compiled: {obstacle}"
        return Interpreted(self._loop(self.numbers[0]))

    def _compile(self, numbers: Symbolic) -> Compiled:
        game = self.scenario.game
        if not game.obstacle:
            return Compiled(trace(self._loop(numbers), numbers))
        outcome = symbols("outcome", len(game.players) + len(game.quantities))
        program = trace(self._loop(numbers, outcome), lift(np.concatenate([numbers, outcome])))
        return Consulting(program, "played", game.check_defined, outcome.size)

    def _has_custom_parts(self) -> bool:
        scenario = self.scenario
        steps = [learner.step_size for learner in scenario.learners if learner.step_size]
        parts = *scenario.learners, *steps, *scenario.defences, *scenario.leaks, *(leak.gain for leak in scenario.leaks)
        return any(type(part).__module__.split(".")[0] not in ("cajole", "numpy") for part in parts)

    def _agrees(self, runner: Compiled) -> bool:
        """Whether the first rounds come out as they do when the user's code runs on plain numbers."""
        marks, plain = np.arange(CHECKED_ROUNDS) + 1, Interpreted(self._loop(self.numbers[0]))
        ways: tuple[Runner, Runner] = runner, plain
        with progress.listening(None):
            found = [way.advance(way.start(self.numbers, 0, range(1)), marks, Hardware(), "")[1] for way in ways]
        compiled, expected = (
            unflatten(records[..., 0].T, way.layout)[0]["action"] for way, records in zip(ways, found, strict=True)
        )
        spans = np.concatenate([actions.span for actions in self.scenario.game.sets])
        return bool(np.all(np.abs(compiled - expected).transpose() <= 1e-8 * spans))
