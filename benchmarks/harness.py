"""What every benchmark shares. A benchmark is a module here with a generator `rows()`."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HALF_AS_FAST = 0.5


@dataclass(frozen=True)
class Row:
    """One job, timed in cajole and, where there is one, in a baseline. `target` is the least ratio wanted."""

    job: str
    cajole: float
    unit: str
    baseline_name: str = ""
    baseline: float | None = None
    target: float | None = None


def seconds(job: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter) -> float:
    """The best of `repeats` timings. Pass `time.process_time` for a figure per core."""
    timings = []
    for _ in range(repeats):
        start = clock()
        job()
        timings.append(clock() - start)
    return min(timings)


def audit(game: str, *options: str, source: str | None = None) -> tuple[float, float]:
    """The seconds and the peak MiB of `cajole audit`, the second time that it runs."""
    command = [sys.executable, "-m", "cajole", "audit", game, *options]
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    # An installed package has its bytecode, and a checkout may have none.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = str(Path(__file__).parent / "__pycache__" / "all")
    for _ in range(2):
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
