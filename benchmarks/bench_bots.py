"""Pricing bots on 15 prices: a round of two firms against a researcher's Numba loop, and Calvano's study in full.

A machine with AVX-512 gets each speed twice: as it is, and with both sides compiled for AVX2. For the latter alone, run
`python benchmarks/bench_bots.py avx2`.
"""

import json
import math
import os
import re
import resource
import subprocess
import sys
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from unittest import mock

from harness import Row, seconds

import cajole
from cajole.engine import cpu

AVX2 = {"cpu": "haswell", "features": "+avx,+avx2,+fma,+bmi,+bmi2"}
MANUAL = Path(__file__).parents[1] / "docs" / "how-to" / "bring-your-own.md"
ROUNDS_IN_ALL, FEWEST_RUNS, LOOP_RUNS = 50_000_000, 128, 4
"""Cajole plays at least this many rounds over all runs, and this many runs, so that tracing the round hardly counts."""

# The example, the rounds and the least ratio. Q-learning is timed over the rounds that a run needs to converge.
JOBS = {
    "q-learning": ("q-learning", 1_860_000, 6),
    "epsilon-greedy": ("bandit-pricing", 200_000, 6),
    "ucb": ("bandit-pricing", 100_000, 8),
    "thompson": ("bandit-pricing", 50_000, 12),
}


def per_round(example, learner, rounds):
    """Nanoseconds for a round of one run on one core, through the public API, with the kernel cached."""
    runs = FEWEST_RUNS * math.ceil(ROUNDS_IN_ALL / rounds / FEWEST_RUNS)
    job = partial(cajole.simulate, example, learner=learner, runs=runs, threads=1)
    job(rounds=2)
    return seconds(partial(job, rounds=rounds), clock=time.process_time) / runs / rounds * 1e9


def loop_per_round(loop, rounds):
    profit = cajole.load("q-learning").table().payoffs[0].copy()
    loop(profit, 0, 100)
    taken = seconds(lambda: [loop(profit, seed, rounds) for seed in range(LOOP_RUNS)], clock=time.process_time)
    return taken / LOOP_RUNS / rounds * 1e9


def manuals_learner():
    """The learner on a menu that the manual shows, read from its page."""
    namespace = {"__name__": "manual"}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1], namespace)
    return namespace["Forgetful"]()


def speeds(instructions):
    import baseline_bots

    own = {}
    for name, (example, rounds, target) in JOBS.items():
        own[name] = per_round(example, name, rounds)
        loop = loop_per_round(getattr(baseline_bots, name.replace("-", "_")), rounds)
        yield Row(f"{name}, 15 prices, {instructions}", own[name], "ns/round", "Numba loop", loop, target)
    loop = loop_per_round(baseline_bots.q_learning_of_any_size, JOBS["q-learning"][1])
    job = f"q-learning, 15 prices, {instructions}"
    yield Row(job, own["q-learning"], "ns/round", "Numba loop for any number of prices", loop)
    users = per_round("bandit-pricing", manuals_learner(), JOBS["epsilon-greedy"][1])
    job = f"the manual's own learner on a menu, {instructions}"
    yield Row(job, users, "ns/round", "epsilon-greedy", own["epsilon-greedy"], 1 / 1.1)


def speeds_on_avx2():
    """Numba reads its target when it is imported, so this needs a process of its own."""
    os.environ.update(NUMBA_CPU_NAME=AVX2["cpu"], NUMBA_CPU_FEATURES=AVX2["features"])
    with mock.patch.object(cpu, "host", return_value=replace(cpu.host(), **AVX2)):
        yield from speeds("compiled for AVX2")


def honest_profits():
    """Over the last tenth of the rounds, beside what another program found with a standard error of up to 0.008."""
    for example, learner, rounds, expected in [
        ("bandit-pricing", cajole.EpsilonGreedy(), 200_000, 0.239),
        ("bandit-pricing", cajole.EpsilonGreedy(explore_only=True), 200_000, 0.232),
        ("bandit-pricing", cajole.UCB(), 100_000, 0.286),
        ("bandit-pricing", cajole.Thompson(), 50_000, 0.229),
        ("q-learning", cajole.QLearning(), 2_200_000, 0.322),
    ]:
        runs = cajole.simulate(example, learner=learner, rounds=rounds, runs=128, record=rounds // 10)
        name = "explore-only" if getattr(learner, "explore_only", False) else learner.name
        yield Row(
            f"a firm's honest profit, {name}", runs["objective"][:, -1].mean(), "a round", "independent", expected
        )


def calvano_in_full():
    taken = seconds(partial(cajole.simulate, "q-learning", runs=1000), 1)
    yield Row("Calvano's 1,000 runs at the default horizon, all cores", taken, "s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    yield Row("the same, peak memory of the process", peak / 1e6, "MB", "the limit", 1000, 1)


def in_own_process(part):
    lines = subprocess.run([sys.executable, __file__, part], check=True, capture_output=True).stdout.splitlines()
    return [Row(**json.loads(line)) for line in lines]


def rows():
    features = cpu.host().features.split(",")
    yield from speeds("AVX-512" if "+avx512f" in features else "AVX2" if "+avx2" in features else "this processor")
    if "+avx512f" in features:
        yield from in_own_process("avx2")
    yield Row("least-squares, 15 prices", per_round("bandit-pricing", "least-squares", 100_000), "ns/round")
    yield from honest_profits()
    yield from in_own_process("calvano")


if __name__ == "__main__":
    for row in {"avx2": speeds_on_avx2, "calvano": calvano_in_full}[sys.argv[1]]():
        print(json.dumps(asdict(row)), flush=True)
