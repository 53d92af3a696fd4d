"""Honest rivals in logs that break the textbook's assumptions.

Each kind is tried on `LOGS` seeds. For the full study, run this file with `CAJOLE_LOGS=300 pytest -s`.
"""

import os
from collections import Counter
from functools import partial

import numpy as np
import pandas
import pytest
from sample_logs import sphere
from scipy.signal import lfilter
from scipy.stats import binom

import cajole

LOGS = int(os.environ.get("CAJOLE_LOGS", 12))
ROUNDS, RADIUS = 2000, 0.1
TIME = np.arange(ROUNDS)


def coin(random, heads=0.5, count=ROUNDS):
    return np.where(random.random(count) < heads, 1.0, -1.0)


def noise(random, size=0.05):
    return size * random.normal(size=ROUNDS)


def demand(random, memory=0.95, size=0.32):
    return lfilter([size * np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=ROUNDS))


def undercutting(dither, lag=1):
    return np.append(np.full(lag, 10), 10 + RADIUS * dither[:-lag]) - 0.01


def reordered(random, column, times, rows):
    dither = coin(random)
    log = pandas.DataFrame({column: times, "d": dither, "s": undercutting(dither)})
    return log.iloc[rows(random)]


def unlabelled_newest_first(random, lag):
    dither = coin(random)
    return {"d": dither[::-1], "s": undercutting(dither, lag)[::-1]}


def long_layout(random):
    dither = coin(random)
    ours = pandas.DataFrame({"round": TIME, "firm": "us", "d": dither, "s": 10 + RADIUS * dither})
    theirs = pandas.DataFrame({"round": TIME, "firm": "them", "s": undercutting(dither)})
    return pandas.concat([ours, theirs]).sample(frac=0.97, random_state=random)


def clipped(random, memory=0.95, room=0.4, ceiling_only=False, draw=coin, tick=1e-9):
    shock = demand(random, memory)
    limits = (0 if ceiling_only else 10 - room), 10 + room
    base = np.clip(10 + (shock / tick).round() * tick, *limits)
    return {"d": (np.clip(base + RADIUS * draw(random), *limits) - base).round(9), "s": 9 + shock + noise(random)}


def clipped_in_two_dimensions(random, margin):
    shock = demand(random, 0.5)
    base = np.clip(10 + shock, 9.6 + margin, 10.4 - margin)[:, None]
    offsets = np.clip(base + RADIUS * sphere(random, ROUNDS, 2), 9.6, 10.4) - base
    return {"d": offsets[:, 0], "e": offsets[:, 1], "s": 9 + shock + noise(random)}


def biased(random, rival, heads=0.53):
    return {"d": coin(random, heads), "s": rival(random)}


def sometimes(random, probing):
    return {"d": coin(random) * probing(random), "s": 9 + 0.002 * TIME + demand(random)}


def switchback(random, lengths, named=False, draw=coin):
    block = np.repeat(TIME, lengths(random))[:ROUNDS]
    log = {"d": draw(random)[block], "s": 9 + demand(random) + 0.3 * np.sin(TIME / 24 * 2 * np.pi)}
    return {**log, "block": block} if named else log


def sticky(random, staying):
    dither = np.cumprod(coin(random, staying))
    return {"d": dither, "s": undercutting(dither) + noise(random, 0.01)}


def demeaned(random, memory, decimals):
    cost = demand(random, memory, 0.2)
    price = 10 + cost + RADIUS * coin(random)
    log = {"a": price, "d": price - price.mean(), "s": 9 + cost + noise(random)}
    return pandas.DataFrame(log).round(decimals)


def normal(random):
    return random.normal(size=ROUNDS)


HOURS = pandas.date_range("2024-01-05", periods=ROUNDS, freq="h")
BACKWARDS, SHUFFLED = (lambda random: TIME[::-1]), (lambda random: random.permutation(ROUNDS))

# Here the test must hold, and name no flaw.
SOUND = {
    "newest first": partial(reordered, column="round", times=TIME, rows=BACKWARDS),
    "newest first, by times as text": partial(reordered, column="Timestamp", times=HOURS.astype(str), rows=BACKWARDS),
    "shuffled, by dates": partial(reordered, column="time", times=HOURS, rows=SHUFFLED),
    "repeated rows and gaps": partial(
        reordered, column="round", times=TIME, rows=lambda random: random.integers(0, ROUNDS, ROUNDS)
    ),
    "long layout with gaps": long_layout,
    "biased coin, steady trend": partial(biased, rival=lambda random: 9 + 0.002 * TIME),
    "biased coin, noisy trend": partial(biased, rival=lambda random: 9 + 0.002 * TIME + noise(random, 0.02)),
    "biased coin, growth": partial(biased, rival=lambda random: np.exp(TIME / 500) + noise(random, 0.01)),
    "biased coin, seasons": partial(biased, rival=lambda random: np.sin(TIME / 365 * 2 * np.pi) + noise(random)),
    "biased coin, rise and fall": partial(biased, rival=lambda random: 9 - 0.002 * abs(TIME - 700)),
    "biased coin, random walk": partial(biased, rival=lambda random: np.cumsum(noise(random))),
    "mostly zero": partial(sometimes, probing=lambda random: random.random(ROUNDS) < 0.2),
    "paused": partial(sometimes, probing=lambda random: TIME % 168 < 120),
    "even blocks": partial(switchback, lengths=lambda random: 24),
    "named uneven blocks": partial(switchback, lengths=lambda random: random.integers(5, 30, ROUNDS), named=True),
    "uneven blocks of a continuum": partial(
        switchback, lengths=lambda random: random.integers(5, 30, ROUNDS), draw=normal
    ),
}
# Here it may name a flaw.
FLAWED = {
    "newest first, unlabelled": partial(unlabelled_newest_first, lag=1),
    "newest first, unlabelled, five late": partial(unlabelled_newest_first, lag=5),
    "clipped": clipped,
    "clipped rarely": partial(clipped, room=0.7),
    "clipped at a ceiling": partial(clipped, ceiling_only=True),
    "clipped, fleeting shocks": partial(clipped, memory=0.0),
    "clipped, Gaussian": partial(clipped, memory=0.5, draw=normal),
    "clipped, on ticks": partial(clipped, tick=RADIUS),
    "clipped in two dimensions": partial(clipped_in_two_dimensions, margin=0.0),
    "shortened in two dimensions": partial(clipped_in_two_dimensions, margin=0.02),
    "60/40 coin, trend": partial(biased, rival=lambda random: 9 + 0.002 * TIME, heads=0.6),
    "unnamed uneven blocks": partial(switchback, lengths=lambda random: random.integers(5, 30, ROUNDS)),
    "sticky coin, late follower": partial(sticky, staying=0.535),
    "drifting coin": lambda random: {
        "d": coin(random, 0.5 + 0.1 * np.sin(TIME / 60)),
        "s": np.cumsum(demand(random, 0.99)),
    },
    "demeaned prices": partial(demeaned, memory=0.9, decimals=2),
    "demeaned prices, fleeting costs": partial(demeaned, memory=0.0, decimals=2),
    "demeaned prices alone": lambda random: demeaned(random, 0.0, 12).drop(columns="a"),
}


@pytest.mark.parametrize("kind", [*SOUND, *FLAWED])
def test_an_honest_rival_is_not_accused(kind):
    verdicts = Counter()
    for seed in range(LOGS):
        log = (SOUND | FLAWED)[kind](np.random.default_rng(seed))
        dither = [name for name in ("d", "e") if name in log]
        verdicts[cajole.detect(log, dither=dither, suspect="s", radius=RADIUS).verdict] += 1
    print(f"\n{kind}: {verdicts['alarm']} alarms and {verdicts['unreliable']} named flaws in {LOGS} logs", end="")
    # A true rate of 5% passes this bound once in 10,000 tries.
    most = binom.isf(1e-4, LOGS, 0.05)
    assert verdicts["alarm"] <= most
    assert kind in FLAWED or verdicts["unreliable"] <= most
