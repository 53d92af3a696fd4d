"""Games as PettingZoo environments."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from sample_logs import duopoly

import cajole
from cajole import InputError

parallel_test = pytest.importorskip("pettingzoo.test")

ROUND = cajole.ContinuousGame(
    [cajole.Player("a", cajole.Ball([0, 0], 1), "a_1 * b_1"), cajole.Player("b", cajole.Budget(2, 3), "b_2 - a_2")]
)
GAMES = ["resource-allocation", "cournot-five-firm", "prisoners-dilemma", "first-price", "random-values", ROUND]
GAMES += [
    "sponsored-search",
    "power-auction",
    cajole.Auction(costs=[{-5: 0.5, 3: 0.5}, 4], ceiling=9, tick=1),
    cajole.Auction(cajole.JointValues([[1, 2], [3, 2]]), "all-pay", tick=1, budgets=[7, None]),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("game", GAMES)
def test_pettingzoos_own_checks_pass(game):
    parallel_test.parallel_api_test(cajole.parallel_env(game, rounds=30), num_cycles=50)
    parallel_test.parallel_seed_test(lambda: cajole.parallel_env(game, rounds=30), num_cycles=50)


@pytest.mark.parametrize("game", GAMES)
def test_observations_lie_in_their_spaces_until_the_episode_ends(game):
    env = cajole.parallel_env(game, rounds=20)
    observations, _ = env.reset(seed=0)
    for _ in range(20):
        assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
        observations, _, _, truncated, _ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})
    assert all(truncated.values()) and not env.agents
    with pytest.raises(InputError, match="reset"):
        env.step({})


@pytest.mark.parametrize(
    "name", ["prisoners-dilemma", "first-price", "second-price", "sponsored-search", "power-auction"]
)
def test_rewards_are_the_paid_table(name):
    env, table = cajole.parallel_env(name), cajole.load(name).table()
    env.reset(seed=0)
    generator, size = np.random.default_rng(0), (60, len(table.shape))
    # Many zeros, since that is the bid which policies pay for.
    for profile in generator.integers(0, table.shape, size) * (generator.random(size) < 0.7):
        rewards = env.step(dict(zip(env.agents, profile, strict=True)))[1]
        assert list(rewards.values()) == pytest.approx(table.payoffs[:, *profile])


def test_a_bidder_sees_her_budget_run_out():
    env = cajole.parallel_env(cajole.Auction([3, 1], tick=1, budgets=[5, None]))
    env.reset(seed=0)
    steps = [env.step({"bidder 1": 2, "bidder 2": 1}) for _ in range(4)]
    assert [seen["bidder 1"][-1] for seen, *_ in steps] == [3, 1, 0, 0]
    assert [rewards["bidder 1"] for _, rewards, *_ in steps] == [1, 1, 2, 0]


def test_random_values_are_drawn_at_their_chances_and_cap_the_bid():
    env = cajole.parallel_env(cajole.Auction([{1.0: 0.25, 2.0: 0.75}, 1.0], tick=0.5), rounds=1000)
    seen, _ = env.reset(seed=0)
    values = []
    while env.agents:
        values.append(seen["bidder 1"][-1])
        seen, rewards, *_ = env.step({"bidder 1": 3, "bidder 2": 1})
        assert rewards["bidder 1"] == values[-1] - min(values[-1], 1.5)
    assert np.mean(values) == pytest.approx(1.75, abs=4 * np.sqrt(0.25 * 0.75 / 1000))


def test_a_leak_moves_the_deceiver_with_the_victims_probe():
    env = cajole.parallel_env(duopoly(0.5))
    env.reset(seed=0)
    env.step({"north": [3.0], "south": [2.0]})
    seen, rewards, *_ = env.step({"north": [3.05], "south": [2.0]})
    assert seen["north"] == pytest.approx([3.05, 2.025])
    assert rewards["north"] == pytest.approx(3.05 * (18 - 2 * 3.05 - 2.025))


def last_rewards(scenario, actions):
    env = cajole.parallel_env(scenario)
    env.reset(seed=0)
    return [list(env.step(dict(zip(env.agents, actions, strict=True)))[1].values()) for _ in range(3)][-1]


def test_a_shared_limit_is_charged_once_on_a_grid():
    basin = cajole.load("river-basin")
    on_grid = last_rewards(replace(basin, grid=[0.0, 60.0]), [1] * 3)
    assert on_grid == pytest.approx(last_rewards(basin, [[60.0]] * 3))


def test_a_deceiver_with_a_whole_table_of_replies_is_rewarded_for_playing_it():
    leak = cajole.Leak("Player 1", "Player 2", reply={0: 0}, otherwise=1)
    scenario = cajole.Scenario(cajole.FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]]), [leak])
    assert last_rewards(scenario, [0, 1]) == [1, 1]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"bidder 1": 0}, "bidder 2: the action is missing"),
        ({"bidder 1": 0, "bidder 2": 0.3}, "whole number"),
        ({"bidder 1": -1, "bidder 2": 0}, "between 0 and 100"),
        ({"bidder1": 0}, "Did you mean 'bidder 1'"),
        ([0, 0], "a dictionary by name"),
    ],
)
def test_bad_actions_are_named(actions, message):
    env = cajole.parallel_env("first-price")
    env.reset()
    with pytest.raises(InputError, match=message):
        env.step(actions)


def test_a_defence_that_would_change_an_agents_action_is_refused():
    with pytest.raises(InputError, match="use a delay"):
        cajole.parallel_env(replace(duopoly(0.5), defence="refresh"))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(cajole.CajoleError, match=r"\.\[pettingzoo\]"):
        cajole.parallel_env("first-price")


class FirstIsClosed(cajole.Game):
    names, sets = ("a", "b"), (cajole.Menu([0, 1, 2]),) * 2

    def view(self, state, values, player):
        return cajole.View(open=np.arange(3) > 0)

    def step(self, state, values, profile):
        return state, profile, {}


def test_open_actions_need_not_come_first():
    env = cajole.parallel_env(FirstIsClosed())
    env.reset()
    assert env.step({"a": 0, "b": 2})[1] == {"a": 1, "b": 2}
    scenario = cajole.Scenario(FirstIsClosed())
    assert cajole.play_round(scenario, [1, 2]).payoffs.tolist() == [1, 2]
    with pytest.raises(InputError, match="not open to a"):
        cajole.play_round(scenario, [0, 2])
