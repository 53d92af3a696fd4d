"""The auction audit: its time as bidders and bids grow, and its memory."""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator

from harness import Row, seconds

import cajole

LARGE = """
import cajole
values = [1 - 0.05 * bidder for bidder in range(10)]
cajole.audit(cajole.Auction(values, tick=0.001, overbidding=True))
"""


def rows() -> Iterator[Row]:
    cajole.audit(cajole.Auction([1, 0.5]), rounds=100)
    for job, auction in {
        "2 bidders, 101 bids": cajole.Auction([1, 0.5]),
        "2 bidders, second price": cajole.Auction([1, 0.5], "second-price", overbidding=True),
        "2 bidders, random values": cajole.Auction([{0.6: 0.5, 1: 0.5}, {0.3: 0.5, 0.7: 0.5}]),
        "5 bidders, 101 bids": cajole.Auction([1, 0.8, 0.5, 0.4, 0.2]),
    }.items():
        yield Row(f"audit an auction: {job}", seconds(lambda auction=auction: cajole.audit(auction), 1), "s")

    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", LARGE], check=True)
    job = "audit an auction: 10 bidders, 1,001 bids each, whole process"
    yield Row(job, time.perf_counter() - start, "s")
    yield Row(f"{job}, peak memory", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, "MiB")
