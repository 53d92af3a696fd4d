"""Bandit learning in continuous games: the loop against Numba, then other learners, sets, sizes and sweeps."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import baseline_bandit
import numpy as np
from harness import Row, seconds

import cajole
from cajole.learners.gradient import GRADIENT_RULES

PAPER = cajole.load("resource-allocation")
LINEAR, REFERENCE = np.array([[4, 5], [6, 4]]), np.array([[2 / 3, 2], [8 / 3, 1]])


def typed_in(x):
    x = x.reshape(2, 2)
    return (x * (x + x[::-1] - LINEAR) + 0.12 * np.maximum(x - REFERENCE, 0) ** 2.5).sum(axis=1)


def on(actions):
    players = [cajole.Player(name, actions) for name in PAPER.game.names]
    return replace(PAPER, game=cajole.ContinuousGame(players, costs=typed_in))


def cournot(firms):
    game = cajole.cournot(intercept=10, slope=1 / firms, cost=np.linspace(1, 2, firms), capacity=20)
    return cajole.Scenario(game, [cajole.Leak(*game.names[:2], 0.5)])


def per_round(scenario, runs=300, rounds=100_000, repeats=3):
    """Nanoseconds for a round of one run on one core, through the public API, with the kernel cached."""
    cajole.simulate(scenario, runs=runs, rounds=2, threads=1)
    job = partial(cajole.simulate, scenario, runs=runs, rounds=rounds, threads=1)
    return seconds(job, repeats, time.process_time) / runs / rounds * 1e9


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, CAJOLE_CACHE=folder):
        yield


def process(*arguments):
    with empty_cache():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def rows():
    generator = np.random.default_rng(0)
    baseline_bandit.experiment(generator, 1, 2)
    numba = seconds(lambda: baseline_bandit.experiment(generator, 30, 100_000), clock=time.process_time) / 3e6 * 1e9
    against = partial(Row, unit="ns/round", baseline_name="Numba loop", baseline=numba)
    yield against("resource allocation, 300 runs, one core", per_round(PAPER), target=15)
    yield against("the same, typed in as a NumPy function", per_round(on(cajole.Box([0, 0], 5))), target=15)
    yield against("the same, one run of 10 million rounds", per_round(PAPER, 1, 10**7))
    one, two = (seconds(partial(cajole.simulate, PAPER, rounds=10**6, threads=threads)) for threads in (1, 2))
    yield Row("the same, 300 runs of a million rounds, two cores", two, "s", "one core", one, 1.8)
    whole = seconds(partial(process, "-m", "cajole", "simulate", "resource-allocation", "--threads", "1"))
    script = seconds(partial(process, baseline_bandit.__file__))
    yield Row("the same as a whole process, empty cache, one core", whole, "s", "Numba script", script, 3)

    for learner in GRADIENT_RULES:
        if learner != "one-point":
            yield Row(f"resource allocation, {learner} learner", per_round(PAPER.with_learner(learner)), "ns/round")
    for actions in (cajole.Ball([2.5, 2.5], 2.5), cajole.Budget(2, 8)):
        yield Row(f"resource allocation on a {type(actions).__name__.lower()}", per_round(on(actions)), "ns/round")
    for example in ("logit-pricing", "cournot-five-firm", "kelly-allocation"):
        yield Row(f"{example}, 300 runs", per_round(cajole.load(example)), "ns/round")

    five = per_round(cournot(5), 64, 10**6) / 5
    yield Row("Cournot, 100 firms", per_round(cournot(100), 64, 300_000) / 100, "ns/firm/round", "5 firms", five, 0.5)
    yield Row("Cournot, 1,000 firms", per_round(cournot(1000), 64, 100_000, 1) / 1000, "ns/firm/round", "5 firms", five)
    for firms in (100, 1000):
        with empty_cache():
            start = seconds(lambda firms=firms: cajole.simulate(cournot(firms), rounds=1), 1)
        yield Row(f"Cournot, {firms:,} firms: default steps, trace and compile", start, "s")

    grid = {"leaks.0.gain": "0:2:100", "parameters.penalty": "0:0.3:100"}
    for learner in (PAPER.learner, "baseline"):
        scenario = PAPER.with_learner(learner)
        single = seconds(partial(cajole.simulate, scenario, runs=40_000), 2)
        with tempfile.TemporaryDirectory() as folder:
            swept = seconds(partial(cajole.sweep, scenario, grid, runs=4, out=f"{folder}/sweep.nc", overwrite=True), 2)
        job = f"sweep of 100 x 100 points, 4 runs each, {scenario.learners[0].name} learner, all cores"
        yield Row(job, swept, "s", "one simulation of 40,000 runs", single, 0.8)
