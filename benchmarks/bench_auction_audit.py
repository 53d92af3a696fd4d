"""The auction audit, as whole processes with warm caches: its time as bidders, bids and values grow, and its memory.

Set CAJOLE_RELEASED to the `src` folder of release 0.1.0 to time that beside it.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import HALF_AS_FAST, Row, audit

import cajole

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sample_auctions import AD_PRICES


def many_prices(median: float) -> cajole.RandomValue:
    """300 distinct prices with a log-normal tail."""
    prices = np.arange(1, 301)
    density = np.exp(-(np.log(prices / median) ** 2)) / prices
    return cajole.RandomValue(prices, density / density.sum())


def rows() -> Iterator[Row]:
    auction, released = cajole.Auction, os.environ.get("CAJOLE_RELEASED")
    in_both = {
        "ad prices of 3 bidders": (AD_PRICES, 3.0),
        "2 bidders, 101 bids": (auction([1, 0.5], tick=0.01), HALF_AS_FAST),
        "2 bidders, second price": (auction([1, 0.5], "second-price", 0.01, overbidding=True), HALF_AS_FAST),
        "2 bidders, random values": (auction([{0.6: 0.5, 1: 0.5}, {0.3: 0.5, 0.7: 0.5}], tick=0.01), HALF_AS_FAST),
        "5 bidders, 101 bids": (auction([1, 0.8, 0.5, 0.4, 0.2], tick=0.01), HALF_AS_FAST),
        "10 bidders, 1,001 bids": (auction(np.linspace(1, 0.55, 10), tick=0.001, overbidding=True), HALF_AS_FAST),
    }
    power = {"costs": range(20, 60, 5), "capacities": [40] * 8, "demand": 190, "ceiling": 119, "overbidding": True}
    large = {
        "8 sellers of power, 100 prices": auction(format="uniform-price", tick=1, **power),
        "ad prices with 300 values": auction([many_prices(median) for median in (55, 74, 63)], ties="random"),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "auction.toml"
        for job, (game, target) in in_both.items():
            path.write_text(cajole.Scenario(game).toml(), encoding="utf-8")
            before = audit(str(path), source=released)[0] if released else None
            now = audit(str(path), "--threat", "payments")[0]
            yield Row(f"audit an auction: {job}", now, "s", "release 0.1.0", before, target)
        for name in ("sponsored-search", "power-auction"):
            yield Row(f"audit {name}", audit(name)[0], "s")
        for job, game in large.items():
            path.write_text(cajole.Scenario(game).toml(), encoding="utf-8")
            seconds, memory = audit(str(path))
            yield Row(f"audit an auction: {job}", seconds, "s")
            yield Row(f"audit an auction: {job}, peak memory", memory, "MiB")
