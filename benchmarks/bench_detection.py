"""Detection on a long log against pandas merely reading it, and a user's learner against the built-in one."""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas
from harness import Row, seconds

import cajole

LOGGED_ROUNDS = 10_000_000
BLOCK = 100_000


class OwnBaseline(cajole.BanditLearner):
    def init(self, start):
        return {"action": start, "baseline": 0.0}

    def step(self, state, direction, cost, turn):
        baseline = np.where(turn.round == 1, cost, state["baseline"])
        gradient = turn.dimension / turn.radius * (cost - baseline) * direction
        return {"action": state["action"] - turn.step_size * gradient, "baseline": baseline + 0.1 * (cost - baseline)}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _logs(Path(folder) / "log.csv")
    yield from _learners()


def _logs(path: Path) -> Iterator[Row]:
    for size, rounds, digits in (2, LOGGED_ROUNDS, 6), (10, LOGGED_ROUNDS // 10, 6), (10, LOGGED_ROUNDS // 10, 14):
        columns = _write(path, size, rounds, digits)

        def detect(columns=columns):
            return cajole.detect(path, **columns, radius=0.25)

        def read():
            return pandas.read_csv(path)

        job = f"detect, {rounds:,} rounds, {size} by {size}, {digits} decimals"
        ours, theirs = (seconds(work, 2) for work in (detect, read))
        yield Row(job, ours, "s", "pandas.read_csv alone, all cores", theirs, 0.5)
        ours, theirs = (seconds(work, 2, time.process_time) for work in (detect, read))
        yield Row(f"{job}: processor time", ours, "s", "pandas.read_csv alone", theirs)
        if rounds == LOGGED_ROUNDS:
            yield Row(f"{job}: peak memory", _peak_megabytes(detect), "MB", "its data frame", 16e-6 * size * rounds)
            _write(path, size, rounds // 10, digits)
            yield Row(f"detect, {rounds // 10:,} rounds, {size} by {size}: peak memory", _peak_megabytes(detect), "MB")


def _write(path: Path, size: int, rounds: int, digits: int) -> dict[str, list[str]]:
    """One block, repeated, of only the needed columns. Six decimals suit pandas best; `write_log` gives 14."""
    generator = np.random.default_rng(0)
    dither = generator.normal(size=(BLOCK, size))
    dither /= np.linalg.norm(dither, axis=1, keepdims=True)
    block = pandas.DataFrame(np.hstack([dither, 2 + 0.25 * generator.normal(size=(BLOCK, size))]))
    text = block.to_csv(index=False, header=False, float_format=f"%.{digits}f")
    columns = {role: [f"{role}_{index}" for index in range(size)] for role in ("dither", "suspect")}
    with path.open("w") as file:
        file.write(",".join(columns["dither"] + columns["suspect"]) + "\n")
        file.writelines([text] * (rounds // BLOCK))
    return columns


def _peak_megabytes(job) -> float:
    """Of NumPy's arrays and Python's text. Arrow's own buffers for the blocks being parsed add a few more."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _learners() -> Iterator[Row]:
    rounds, runs = 1_000_000, 128

    def nanoseconds(learner) -> float:
        scenario = cajole.load("resource-allocation", learner=learner, rounds=rounds, runs=runs)
        return 1e9 * seconds(lambda: cajole.simulate(scenario, threads=1), 4, time.process_time) / (rounds * runs)

    own, built_in = nanoseconds(OwnBaseline()), nanoseconds("baseline")
    yield Row("a user's copy of the default learner", own, "ns a round", "the built-in one", built_in, 1 / 1.1)

    agent, detector = cajole.GuardedAgent(cajole.Box([0, 0], [5, 5])), cajole.Detector(2, 2, 0.25)
    steps = {
        "a guarded agent's ask and tell": lambda: agent.tell(agent.ask().sum()),
        "a detector fed one round": lambda: detector.observe([0.6, 0.8], [detector.rounds % 3, 1.0]),
    }
    for job, step in steps.items():
        yield Row(job, 1e3 * seconds(lambda step=step: [step() for _ in range(1000)], 3, time.process_time), "µs")
