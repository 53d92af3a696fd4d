"""Reports of small and large results, and both papers at their own sizes."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, seconds

import cajole


def market(firms: int) -> cajole.ContinuousGame:
    return cajole.cournot(intercept=100, slope=1, cost=np.linspace(5, 6, firms), capacity=200 / firms)


def rows() -> Iterator[Row]:
    jobs = {
        "audit of resource-allocation": partial(cajole.audit, "resource-allocation", runs=64),
        "audit of 20 firms": partial(cajole.audit, market(20), runs=32),
        "audit of first-price": partial(cajole.audit, "first-price", rounds=20_000),
        "simulation of 1,000 firms": partial(cajole.simulate, market(1000), rounds=2000, runs=8),
    }
    with tempfile.TemporaryDirectory() as folder:
        write = partial(cajole.write_report, path=Path(folder, "report.html"), overwrite=True)
        write(cajole.solve("prisoners-dilemma"))
        for job, compute in jobs.items():
            # Once only, since a result keeps what was computed for its figures.
            yield Row(f"write a report: {job}", seconds(partial(write, compute()), 1), "s")
        command = [sys.executable, "-m", "cajole", "reproduce", "--out", str(Path(folder, "papers"))]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        yield Row("reproduce all four papers, with figures, whole process", seconds(run, 1), "s")
