"""What every benchmark shares. A benchmark is a module here with a generator `rows()`."""

import time
from collections.abc import Callable
from dataclasses import dataclass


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
