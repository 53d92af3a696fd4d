from functools import cache

import numpy as np
import pytest

import cajole

QUICK = {"threads": 1, "rounds": 3000, "runs": 8}


def market(firms, **settings):
    return cajole.cournot(intercept=100, slope=1, cost=np.linspace(5, 8, firms), capacity=200 / firms, **settings)


def detection():
    random = np.random.default_rng(1)
    dither, noise = random.choice([-1.0, 1.0], (2, 3000))
    log = {"dither": dither, "follower": 0.2 * dither + noise, "bystander": random.normal(size=3000)}
    return cajole.detect(log, dither="dither", suspect={"follower": "follower", "bystander": "bystander"}, radius=1)


def wordy_game():
    players = [f"{name} Consolidated Holdings and Partners" for name in ("Northern", "Southern", "Eastern")]
    actions = [[f"keep the price at the level of year {year}" for year in (1, 2)]] * 3
    return cajole.FiniteGame(np.random.default_rng(3).integers(0, 9, (3, 2, 2, 2)) * 12345.0, players, actions)


GAINS = {"leaks.0.gain": np.linspace(-1, 6, 15)}
SAMPLES = {
    "duopoly audit": lambda: cajole.audit(market(2), **QUICK | {"rounds": 20_000}),
    "audit of 20 firms": lambda: cajole.audit(market(20), threat="deception", **QUICK | {"rounds": 20_000}),
    "bandit simulation": lambda: cajole.simulate("resource-allocation", **QUICK),
    "adaptive gain": lambda: cajole.simulate("extremum-seeking", threads=1, rounds=3000),
    "continuous solution": lambda: cajole.solve(cajole.Scenario(market(2), [cajole.Leak("firm2", "firm1", 0.3)])),
    "detection": detection,
    "auction audit": lambda: cajole.audit(cajole.Auction([1, 0.5], tick=0.05), **QUICK),
    "paid auction": lambda: cajole.simulate("first-price", **QUICK),
    "auction of 20": lambda: cajole.simulate(cajole.Auction(np.arange(40, 20, -1) / 40, tick=0.025), **QUICK),
    "dilemma audit": lambda: cajole.audit("prisoners-dilemma", **QUICK),
    "long names": lambda: cajole.audit(wordy_game(), **QUICK),
    "finite simulation": lambda: cajole.simulate(wordy_game(), **QUICK),
    "chicken": lambda: cajole.solve(cajole.FiniteGame([[[6, 2], [7, 0]], [[6, 7], [2, 0]]])),
    "line sweep": lambda: cajole.sweep("resource-allocation", GAINS, **QUICK),
    "grid sweep": lambda: cajole.sweep(
        "resource-allocation", {"learning.radius": np.linspace(0.1, 0.4, 7), **GAINS}, **QUICK
    ),
}


@pytest.fixture(scope="session")
def sample():
    """A result by its name in `SAMPLES`, computed once."""
    return cache(lambda name: SAMPLES[name]())


@pytest.fixture(params=SAMPLES)
def result(request, sample):
    return sample(request.param)


@pytest.fixture(scope="session")
def hostile_names():
    return ["$x_1^$ & <script>alert(1)</script>", "_[red]$\\bad$[/]\x1b[2J\x07\u202e{{ 7*7 }}"]


@pytest.fixture(scope="session")
def hostile(hostile_names):
    """An audit in which the title, the players and their actions all have those names."""
    game = cajole.FiniteGame([[[3, 0], [9, 1]], [[3, 5], [0, 1]]], hostile_names, [hostile_names] * 2)
    return cajole.audit(cajole.Scenario(game, title="</title><img src=x> </pre>\x1b]0;x\x07"), **QUICK)
