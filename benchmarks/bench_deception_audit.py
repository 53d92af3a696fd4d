"""The audit of continuous games, from the scenario to the printed page, on one core."""

import time
from collections.abc import Iterator
from itertools import permutations

import numpy as np
from harness import Row, seconds

import cajole
from cajole.deception.attacks.strongest import best_scalar_gain
from cajole.games.markets import cournot
from cajole.simulation.scenario import Scenario

SAMPLED_PAIRS = 3


def power_market(firms: int) -> Scenario:
    """Megawatts and euros, with about a quarter of the firms at capacity."""
    random = np.random.default_rng(firms)
    cost, capacity = random.uniform(20, 40, firms), random.uniform(300, 1500, firms)
    return Scenario(cournot(intercept=200, slope=0.3 / firms, cost=cost, capacity=capacity, rise=0.02))


def audit_seconds(game: object) -> float:
    return seconds(lambda: str(cajole.audit(game, threads=1)), repeats=1, clock=time.process_time)


def rows() -> Iterator[Row]:
    for name in ("logit-pricing", "resource-allocation", "cournot-five-firm"):
        yield Row(f"audit {name}", audit_seconds(name), "s")
    for firms in (20, 100):
        market = power_market(firms)
        audit = audit_seconds(market)
        pairs = list(permutations(market.game.names, 2))
        start = time.process_time()
        for pair in pairs[:: len(pairs) // SAMPLED_PAIRS][:SAMPLED_PAIRS]:
            best_scalar_gain(market, *pair)
        one_by_one = (time.process_time() - start) / SAMPLED_PAIRS * len(pairs)
        job = f"audit all {len(pairs):,} pairs of {firms} Cournot firms"
        yield Row(job, audit, "s", f"each pair searched alone, scaled up from {SAMPLED_PAIRS}", one_by_one)
