import numpy as np
import pytest
from scipy import stats

from cajole.engine.program import trace
from cajole.engine.random import Random, SystemRandom
from cajole.engine.runners import Compiled
from cajole.engine.symbolic import symbols
from cajole.engine.threads import Hardware

EVEN = (np.arange(20_000) + 0.5) / 20_000


class Given(Random):
    def __init__(self, values):
        self.values = values

    def _draw(self, count):
        return self.values


class Drawing:
    def __init__(self, draw):
        self.draw = draw

    def init(self):
        return {}

    def step(self, state, round, random):
        return state, {"drawn": self.draw(random)}, {}


def drawn(draw, rounds=200, runs=200):
    """By round, entry and run."""
    runner = Compiled(trace(Drawing(draw), symbols("none", 0)))
    return runner.advance(runner.start(np.zeros((1, 0)), 0, range(runs)), np.arange(rounds) + 1, Hardware(1), "")[1]


def test_truncated_normal_is_the_exact_quantile():
    uniform = np.r_[EVEN, 2.0**-33, 1 - 2.0**-33]
    found = Given(uniform).truncated_normal(len(uniform))
    np.testing.assert_allclose(found, stats.truncnorm(-3, 3).ppf(uniform), atol=3e-8, rtol=0)
    assert abs(found).max() < 3


def test_circle_is_the_exact_angle():
    found = Given(EVEN)._circle(len(EVEN))
    np.testing.assert_allclose(found, [np.cos(2 * np.pi * (EVEN - 0.5)), np.sin(2 * np.pi * (EVEN - 0.5))], atol=2e-15)


@pytest.mark.parametrize("dimension", [2, 3, 6])
def test_dithers_are_uniform_on_the_sphere(dimension):
    dithers = drawn(lambda random: random.sphere(dimension))
    np.testing.assert_allclose(np.linalg.norm(dithers, axis=1), 1, atol=1e-14)
    law = stats.beta((dimension - 1) / 2, (dimension - 1) / 2, loc=-1, scale=2)
    for axis in [*np.eye(dimension), np.ones(dimension) / np.sqrt(dimension)]:
        assert stats.kstest(np.einsum("i,kir", axis, dithers).ravel(), law.cdf).pvalue > 1e-5


def test_draws_are_uncorrelated_across_rounds_runs_and_halves_of_a_word():
    normal = stats.norm.ppf(drawn(lambda random: random.uniform(3)))
    pairs = [(normal[1:], normal[:-1]), (normal[..., 1:], normal[..., :-1]), (normal[:, 0], normal[:, 1])]
    for first, second in pairs:
        assert abs((first * second).mean()) < 4.5 / np.sqrt(first.size)
    assert stats.kstest(drawn(lambda random: random.normal(3)).ravel(), "norm").pvalue > 1e-5


def test_system_entropy_is_uniform_and_never_repeats():
    first, second = SystemRandom().uniform(5000), SystemRandom().uniform(5000)
    assert stats.kstest(first, "uniform").pvalue > 1e-9 and not np.array_equal(first, second)
