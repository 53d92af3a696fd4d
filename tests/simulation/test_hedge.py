"""Hedge's draws are those of a plain softmax."""

import math

import numpy as np
import pytest
from scipy import special, stats

from cajole import Auction, FiniteAgent, FiniteLearner, Payment, Scenario
from cajole.simulation.simulate import simulate_scenario


def randomised_rank(probabilities, action, generator):
    """Uniform on (0, 1), and independent of the past, exactly when `action` was drawn from `probabilities`."""
    order = np.argsort(probabilities)
    return probabilities[order[: np.flatnonzero(order == action)[0]]].sum() + generator.random() * probabilities[action]


@pytest.mark.parametrize(
    ("actions", "learner"),
    [
        (3, FiniteLearner()),
        (101, FiniteLearner()),
        (64, FiniteLearner(step=20)),
        (300, FiniteLearner(schedule="fixed")),
    ],
)
def test_each_draw_follows_the_softmax_of_its_own_round(actions, learner):
    rounds, generator, ranks, surprises = 400, np.random.default_rng(0), [], []
    for run in range(10):
        agent = FiniteAgent(actions, learner, spread=1, rounds=rounds, seed=0, run=run)
        scores, payoffs = np.zeros((2, actions))
        for round in range(1, rounds + 1):
            step = learner.step * math.sqrt(8 * math.log(actions) / (rounds if learner.schedule == "fixed" else round))
            probabilities, action = special.softmax(step * scores), agent.ask()
            ranks.append(randomised_rank(probabilities, action, generator))
            # Stale weights would lag behind the last round, so their draws would be short of its payoffs.
            centred = payoffs - probabilities @ payoffs
            surprises.append((centred[action], probabilities @ centred**2))
            payoffs = 1.0 * (np.sin(np.arange(actions) + round // 7) > 0)
            scores += payoffs
            agent.tell(payoffs)
    assert stats.kstest(ranks, "uniform").pvalue > 1e-4
    total, variance = np.sum(surprises, axis=0)
    assert abs(total) < 4 * math.sqrt(variance)


@pytest.mark.parametrize("format", ["first-price", "second-price"])
def test_simulated_play_has_the_law_of_a_plain_softmax(format):
    """Payments that read both bids, a reserve and random ties, against ten times as many runs in NumPy."""
    auction = Auction([1.0, 0.7], format, tick=0.5, reserve=0.5, ties="random", overbidding=True)
    payments = [Payment(1, 2, "0.3 * (b2 == 0) * (1.5 - b1)"), Payment(2, 1, "0.4 * (b1 > b2)")]
    rounds, runs = 60, 4000
    scenario = Scenario(auction, payments, FiniteLearner(step=0.5), rounds=rounds, runs=runs, record=rounds)
    row, column = scenario.table().payoffs
    result = simulate_scenario(scenario)

    generator, seen, joint = np.random.default_rng(1), np.zeros((2, 10 * runs, 3)), np.zeros((10 * runs, 3, 3))
    for round in range(1, rounds + 1):
        step = 0.5 * math.sqrt(8 * math.log(3) / round)
        scores = seen[1] @ row.T / np.ptp(row, axis=0).max(), seen[0] @ column / np.ptp(column, axis=1).max()
        first, second = ((step * score + generator.gumbel(size=score.shape)).argmax(1) for score in scores)
        for tally, cell in ((seen[0], (first,)), (seen[1], (second,)), (joint, (first, second))):
            tally[np.arange(10 * runs), *cell] += 1
    error = joint.std(0) / rounds * math.sqrt(1.1 / runs)
    assert np.all(np.abs(result["joint"] - joint.mean(0) / rounds) <= 4 * error)


@pytest.mark.parametrize("step", [1e-6, 1e6])
def test_extreme_steps_neither_overflow_nor_stall(step):
    result = simulate_scenario(Scenario(Auction([1, 0.5]), learner=FiniteLearner(step=step), rounds=3000, runs=2))
    assert np.isfinite(result["payoffs"]).all()
    assert result["marginals"].sum(2) == pytest.approx(1)


def test_an_action_that_fell_out_of_floating_point_range_comes_back():
    agent = FiniteAgent(2, FiniteLearner(step=100), spread=1, seed=0)
    for payoffs in [[1, 0]] * 1000 + [[0, 1]] * 1100:
        action = agent.ask()
        agent.tell(payoffs)
    assert action == 1
