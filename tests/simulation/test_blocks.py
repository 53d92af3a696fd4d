"""Players who act only every so many rounds."""

from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import Auction, Leak, Scenario
from cajole.engine.runners import Interpreted
from cajole.engine.threads import Hardware
from cajole.simulation.family import Family
from cajole.simulation.simulate import simulate_scenario
from cajole.simulation.simulator import EngineSimulator

MARKET = cajole.load("logit-pricing").game


def log_of(scenario):
    return simulate_scenario(replace(scenario, record=1), Hardware(1), log=True)


class Listener:
    """Counts its questions in its action, and keeps what it is told."""

    def __init__(self):
        self.asked, self.told = 0, []

    def ask(self):
        self.asked += 1
        return self.asked % 5

    def tell(self, told):
        self.told.append(told)


@pytest.mark.parametrize("feedback", ["bandit", "full"])
def test_she_acts_once_a_block_and_hears_its_mean(feedback):
    listener = Listener()
    slow = cajole.BlackBoxLearner(lambda actions, seed: listener, feedback)
    scenario = Scenario(MARKET, learner=[slow, "thompson"], grid=5, every={"firm1": 4}, rounds=22, runs=1)
    runs = log_of(scenario)
    moves = runs["move"][0].astype(int)
    assert moves[:, 0].tolist() == np.repeat([1, 2, 3, 4, 0, 1], 4)[:22].tolist() and listener.asked == 6
    each_round = runs["observed"][0, :, 0] if feedback == "bandit" else scenario.table().payoffs[0].T[moves[:, 1]]
    np.testing.assert_allclose(listener.told, each_round[:20].reshape(5, 4, *each_round.shape[1:]).mean(axis=1))


def test_a_slow_deceiver_holds_what_she_added_and_a_slow_victim_her_dither():
    scenario = Scenario(MARKET, [Leak("firm2", "firm1", 0.5)], every={"firm1": 2, "firm2": 6}, rounds=60, runs=1)
    played = log_of(scenario)["played"][0]
    for player, every in enumerate(scenario.block_lengths):
        changes = np.flatnonzero(np.diff(played[:, player])) + 1
        assert (changes % every == 0).all() and len(changes) > 0.7 * 60 / every


def test_among_steady_rivals_blocks_only_slow_the_clock():
    alone = Scenario(MARKET, learner="sinusoid", rounds=500, runs=1)
    slow = cajole.simulate(replace(alone, every=3, rounds=1500))
    np.testing.assert_allclose(slow.final_actions, cajole.simulate(alone).final_actions, rtol=1e-9)


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(MARKET, learner=["q-learning", "ucb"], grid=3, every={"firm1": 3, "firm2": 2}, noise=0.1),
        Scenario(MARKET, [Leak("firm1", "firm2", 0.3)], ["two-point", "averaged"], every=3, defence="refresh"),
        Scenario(Auction([{0.4: 0.5, 1.0: 0.5}, 0.8], tick=0.2), learner=["q-learning", "hedge"], every=2),
    ],
    ids=["grid", "convex", "random-values"],
)
def test_compiled_blocks_are_the_plain_ones(scenario):
    simulator, marks = EngineSimulator(Family(replace(scenario, rounds=50)), Hardware(1)), np.array([50])
    compiled, _ = simulator.advance(simulator.start(range(2)), marks)
    simulator.runner = Interpreted(simulator.round_with(simulator.numbers[0]))
    plain, _ = simulator.advance(simulator.start(range(2)), marks)
    np.testing.assert_allclose(compiled.memory, plain.memory, atol=1e-9)
    np.testing.assert_allclose(compiled.tables, plain.tables, atol=1e-9)


def test_theory_does_not_trust_a_delay_that_is_shorter_than_a_block():
    scenario = Scenario(MARKET, [Leak("firm2", "firm1", 0.5)], every={"firm1": 24})
    assert scenario.couplings()[1, 0] == pytest.approx(replace(scenario, every=None).couplings()[1, 0])
    assert replace(scenario, defence={"firm1": "delay"}).couplings() is None


def test_every_is_read_written_and_swept(tmp_path):
    scenario = Scenario(MARKET, learner="ucb", grid=5, every={"firm2": 24}, rounds=480, runs=2)
    (tmp_path / "slow.toml").write_text(scenario.toml())
    assert cajole.load(tmp_path / "slow.toml").block_lengths == [1, 24]
    swept = cajole.sweep(scenario, {"players.firm2.every": [1, 24]}).data["objective"]
    np.testing.assert_allclose(swept[1], cajole.simulate(scenario).realised_objectives.mean(axis=0))
    assert not np.allclose(swept[0], swept[1])
    with pytest.raises(cajole.InputError, match=r"players\.firm1: every must be between 1"):
        replace(scenario, every=0)
