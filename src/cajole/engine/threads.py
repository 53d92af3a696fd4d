"""Where a simulation runs, and the thread pool that runs it."""

import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from numbers import Integral

from cajole import progress
from cajole.errors import InputError, unknown

DEVICES = ("cpu", "cuda")
PRECISIONS = ("float64", "float32")
MOST_THREADS = 1024


@dataclass(frozen=True)
class Hardware:
    """What to compute on. `threads` defaults to every core that this process may use, and changes no result."""

    threads: int | None = None
    device: str = "cpu"
    precision: str = "float64"

    def __post_init__(self) -> None:
        if self.threads is not None and not (isinstance(self.threads, Integral) and 1 <= self.threads <= MOST_THREADS):
            raise InputError(f"threads must be between 1 and {MOST_THREADS}, and whole, got {self.threads!r:.30}.")
        if self.device not in DEVICES:
            raise unknown("device", self.device, DEVICES)
        if self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)

    @property
    def workers(self) -> int:
        if self.threads:
            return self.threads
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hardware_for(threads: int | None, device: str, precision: str = "float64") -> Hardware:
    """The hardware asked for, refused at once if it is not there."""
    hardware = Hardware(threads, device, precision)
    if device == "cuda":
        from cajole.engine.cuda import check_available

        check_available()
    return hardware


def run_jobs(jobs: Iterable[Iterator[float]], workers: int, label: str, total: float) -> None:
    """Run `jobs` side by side.

    A job is a generator that does a short slice of work (tens of milliseconds, with the GIL released) and yields how
    much of `total` that was. Between slices, progress is shown and Ctrl-C or another job's error stops it.
    """
    stopping = threading.Event()

    def drain(job: Iterator[float]) -> None:
        for done in job:
            advance(done)
            if stopping.is_set():
                return

    with progress.task(label, total) as advance:
        pool = ThreadPoolExecutor(workers)
        try:
            for finished in as_completed([pool.submit(drain, job) for job in jobs]):
                finished.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
