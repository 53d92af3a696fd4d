"""Nash prices of firms with many products, beside PyBLP's if it is installed."""

import importlib.util
import time

import numpy as np
from harness import Row, seconds

import cajole

DIFFERENTIATION, NESTING = 0.8, 0.5
AGREEMENT = 1e-8


def products(count, owners):
    random = np.random.default_rng(count)
    return {
        "quality": random.uniform(1, 3, count),
        "cost": random.uniform(0.5, 1.5, count),
        "owner": [f"owner{row % owners}" for row in range(count)],
    }, random.integers(4, size=count)


def our_prices(table, nests):
    if nests is None:
        market = cajole.logit(differentiation=DIFFERENTIATION, **table)
    else:
        market = cajole.nested_logit(differentiation=DIFFERENTIATION, nesting=NESTING, nest=nests, **table)
    prices = cajole.solve(market).to_json()["nash"]["actions"]
    return np.array([prices[f"firm{row + 1}"] for row in range(len(prices))])


def pyblp_prices(table, nests):
    import pyblp

    pyblp.options.verbose = False
    zeros = np.zeros(len(table["cost"]))
    data = {"market_ids": zeros, "firm_ids": table["owner"], "quality": table["quality"], "cost": table["cost"]}
    market = pyblp.Simulation(
        (pyblp.Formulation("0 + prices + quality"), None, pyblp.Formulation("0 + cost")),
        data if nests is None else {**data, "nesting_ids": nests},
        beta=[-1 / DIFFERENTIATION, 1 / DIFFERENTIATION],
        gamma=[1.0],
        xi=zeros,
        omega=zeros,
        rho=None if nests is None else NESTING,
    )
    return market.replace_endogenous(iteration=pyblp.Iteration("simple", {"atol": 1e-14})).product_data.prices.ravel()


def rows():
    for count, owners in (12, 3), (200, 10):
        table, groups = products(count, owners)
        for model, nests in ("logit", None), ("nested logit", groups):
            job = f"`solve`, {model}, {count} products of {owners} owners"
            ours = seconds(lambda table=table, nests=nests: our_prices(table, nests), repeats=2)
            if not importlib.util.find_spec("pyblp"):
                yield Row(job, ours, "s")
                continue
            pyblp_prices(table, nests)
            started = time.perf_counter()
            theirs = pyblp_prices(table, nests)
            took = time.perf_counter() - started
            gap = np.abs(our_prices(table, nests) - theirs).max()
            assert gap < AGREEMENT, f"{job}: prices differ from PyBLP's by {gap:.0e}"
            yield Row(job, ours, "s", f"PyBLP, one fixed point and no checks (prices differ by {gap:.0e})", took)
