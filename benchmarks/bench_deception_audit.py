"""The audit of deception in markets, as whole processes with warm caches.

Set CAJOLE_RELEASED to the `src` folder of release 0.1.0 to time that beside it.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import HALF_AS_FAST, Row, audit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sample_markets import german_firms, german_plants

ONE_LEAK = '[[leaks]]\ndeceiver = "firm2"\nvictim = "firm1"\ngain = 0.5\n'
ONE_CORE = ("--threads", "1")


def power_market(firms: int) -> str:
    """Megawatts and euros, with about a quarter of the firms at capacity."""
    random = np.random.default_rng(firms)
    cost, capacity = random.uniform(20, 40, firms).tolist(), random.uniform(300, 1500, firms).tolist()
    table = ", ".join(f"{{ cost = {each}, capacity = {most} }}" for each, most in zip(cost, capacity, strict=True))
    return f'[market]\nname = "cournot"\nintercept = 200\nslope = {0.3 / firms}\nrise = 0.02\nfirms = [{table}]\n'


def compared(job: str, game: str, target: float, *options: str, memory: float | None = None) -> Iterator[Row]:
    """The time of one audit and, if it has a target for `memory`, its peak."""
    released = os.environ.get("CAJOLE_RELEASED")
    before = audit(game, *options, source=released) if released else (None, None)
    now = audit(game, "--threat", "deception", *options)
    yield Row(f"audit {job}", now[0], "s", "release 0.1.0", before[0], target)
    if memory:
        yield Row(f"audit {job}, peak memory", now[1], "MiB", "release 0.1.0", before[1], memory)


def rows() -> Iterator[Row]:
    for name in ("logit-pricing", "resource-allocation", "cournot-five-firm"):
        yield from compared(name, name, HALF_AS_FAST)
    with tempfile.TemporaryDirectory() as folder:

        def written(text: str) -> str:
            (path := Path(folder) / "market.toml").write_text(text, encoding="utf-8")
            return str(path)

        yield from compared("4 German firms with stepped costs", written(german_firms()), 5.0)
        yield from compared("their 28 plants", written(german_plants()), 5.0)
        for firms, target in {20: HALF_AS_FAST, 100: 1 / 1.1}.items():
            job = f"all {firms * (firms - 1):,} pairs of {firms} Cournot firms, on one core"
            yield from compared(job, written(power_market(firms)), target, *ONE_CORE)
        yield from compared(
            "1,000 Cournot firms with one leak", written(power_market(1000) + ONE_LEAK), 5.0, memory=2.0
        )
