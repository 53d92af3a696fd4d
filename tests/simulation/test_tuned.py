"""Hedge's tuned path against the plain rule on the engine, through whole scenarios."""

from dataclasses import replace

import numpy as np
import pytest

from cajole import Auction, FiniteGame, FiniteLearner, JointValues, Payment, Scenario
from cajole.engine.threads import Hardware
from cajole.results import standard_error
from cajole.simulation.family import Family
from cajole.simulation.simulate import simulator_for
from cajole.simulation.simulator import EngineSimulator
from cajole.simulation.tuned import TunedSimulator

TABLE = np.random.default_rng(0).random((3, 3, 4))
SCENARIOS = {
    "a table with a quantity": lambda: Scenario(
        FiniteGame(TABLE[:2], quantities={"consumer_surplus": TABLE[2]}), [Payment(1, 2, "0.3 * (a2 == 1) * a1")]
    ),
    "values and wins in payments": lambda: Scenario(
        Auction([{0.4: 0.3, 1.0: 0.7}, 0.8], "second-price", tick=0.2, reserve=0.1, ties="random"),
        [Payment(1, 2, "0.4 * v1 * (b2 == 0) + 0.3 * w1 * (v1 - b1)")],
        ["hedge", FiniteLearner(step=2, schedule="fixed")],
    ),
    "procurement": lambda: Scenario(
        Auction(costs=[{20: 0.5, 45: 0.5}, 30], ceiling=60, reserve=40, tick=10), [Payment(2, 1, "5 * (b1 == 60)")]
    ),
    "joint values": lambda: Scenario(Auction(JointValues([[0.2, 0.4], [1.0, 0.8], [1.0, 0.4]]), tick=0.2)),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_both_paths_give_every_total_the_same_law(name):
    runs, marks = 1500, np.array([10, 120])
    family = Family(replace(SCENARIOS[name](), rounds=120, runs=runs))
    tuned, plain = simulator_for(family, Hardware()), EngineSimulator(family, Hardware(), tally=True)
    assert isinstance(tuned, TunedSimulator) and list(tuned.measures) == list(plain.measures)
    (batch, found), (plain_batch, expected) = (each.advance(each.start(range(runs)), marks) for each in (tuned, plain))
    counts, plain_counts = tuned.counts(batch), plain.counts(plain_batch)
    assert counts["spread"] == pytest.approx(plain_counts["spread"])
    references = expected.sums | expected.observed | plain_counts
    for key, totals in (found.sums | found.observed | {"played": counts["played"]}).items():
        error = np.hypot(standard_error(totals), standard_error(references[key]))
        assert np.all(np.abs(totals.mean(axis=0) - references[key].mean(axis=0)) <= 4.5 * error + 1e-9), key


@pytest.mark.parametrize(
    "change", [{"noise": 0.1}, {"every": 2}, {"learner": ["hedge", "exp3"]}, {"payments": [Payment(1, 2, "w1 * w2")]}]
)
def test_anything_else_takes_the_engine(change):
    scenario = Scenario(Auction([1, 0.5], tick=0.5, ties="random"), **change)
    assert isinstance(simulator_for(Family(scenario), Hardware()), EngineSimulator)
