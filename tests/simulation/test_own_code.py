"""A user's code that keeps state outside what a trace sees must give what plain Python gives."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

import cajole

GAME = cajole.FiniteGame([[[1, 1], [2, 2], [4, 4]], [[0, 1], [0, 1], [0, 1]]])
"""The first player's own action decides her payoff."""
ROUNDS, RUNS = 60, 4


class Forgetful(cajole.Learner):
    def begin(self, seat):
        return {}

    def learn(self, state, feedback, turn):
        return state


class CountsInState(Forgetful):
    def begin(self, seat):
        return {"count": 0.0}

    def act(self, state, turn):
        return {"count": state["count"] + 1}, (state["count"] + 1 > 40) * 1


class CountsInAttribute(Forgetful):
    """Its first switch comes long after the rounds in which a trace is compared with the code."""

    count = 0

    def act(self, state, turn):
        self.count += 1
        return state, int(self.count > 40)


class CountsInList(Forgetful):
    def __init__(self):
        self.seen = []

    def act(self, state, turn):
        return state, int(len(self.seen) >= 40)

    def learn(self, state, feedback, turn):
        self.seen.append(feedback.payoff)
        return state


class CountsInAnotherModulesObject(Forgetful):
    def __init__(self):
        self.counter = SimpleNamespace(count=0)

    def act(self, state, turn):
        self.counter.count += 1
        return state, int(self.counter.count > 40)


class Draws(Forgetful):
    def __init__(self, generator):
        self.generator = generator

    def act(self, state, turn):
        return state, int(self.generator.random() < 0.5)


def simulate(learner, seed=0):
    return cajole.simulate(GAME, learner=learner, rounds=ROUNDS, runs=RUNS, seed=seed, threads=1)


@pytest.mark.parametrize("kind", [CountsInState, CountsInAttribute, CountsInList, CountsInAnotherModulesObject])
def test_each_player_counts_from_zero_in_each_run(kind):
    runs = simulate(kind())
    assert bool(runs.slow_path) == (kind is not CountsInState)
    assert runs["payoffs"] == pytest.approx(np.tile([(40 * 1 + 20 * 2) / ROUNDS, 20 / ROUNDS], (RUNS, 1)))


def test_the_learner_that_was_given_is_left_as_it_was():
    learner = CountsInList()
    simulate(learner)
    assert learner.seen == []


@pytest.mark.parametrize("generator", [np.random.default_rng(1), random.Random(1)], ids=["numpy", "random"])
def test_an_own_generator_draws_anew_in_each_round_for_each_player_and_run(generator):
    runs = simulate(Draws(generator))
    shares = runs["marginals"][:, :, 1]
    assert shares.mean() == pytest.approx(0.5, abs=5 * 0.5 / np.sqrt(2 * RUNS * ROUNDS))
    assert np.ptp(shares, axis=0).all() and (shares[:, 0] != shares[:, 1]).any()
    assert np.array_equal(simulate(Draws(generator))["marginals"], runs["marginals"])
    assert not np.array_equal(simulate(Draws(generator), seed=1)["marginals"], runs["marginals"])


def test_a_draw_from_a_shared_generator_is_not_frozen():
    class DrawsFromTheModule(Forgetful):
        def act(self, state, turn):
            return state, int(random.random() < 0.5)

    shares = simulate(DrawsFromTheModule())["marginals"][:, :, 1]
    assert ((shares > 0) & (shares < 1)).all()
