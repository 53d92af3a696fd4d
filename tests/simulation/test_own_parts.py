"""A user's own learner, leak, defence, cost or black-box agent."""

import math
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest
from sample_logs import duopoly

import cajole
from cajole import BlackBoxLearner, InputError
from cajole.simulation.simulate import simulate_scenario


class OwnBaseline(cajole.BanditLearner):
    def init(self, start):
        return {"action": start, "baseline": 0.0}

    def step(self, state, direction, cost, turn):
        baseline = np.where(turn.round == 1, cost, state["baseline"])
        gradient = turn.dimension / turn.radius * (cost - baseline) * direction
        return {"action": state["action"] - turn.step_size * gradient, "baseline": baseline + 0.1 * (cost - baseline)}


class BranchingBaseline(OwnBaseline):
    def step(self, state, direction, cost, turn):
        return super().step({**state, "baseline": cost} if turn.round == 1 else state, direction, cost, turn)


class StaleLeak(cajole.Leak):
    def init(self, shape):
        return {"last": np.zeros(shape[1])}

    def step(self, state, dither, shape, random):
        return {"last": dither}, state["last"]


@dataclass(frozen=True)
class CoinFlip(cajole.Defence):
    def step(self, state, dither, random):
        return state, np.where(random.uniform() < 0.5, -dither, dither)


def finals(scenario, compiled=True):
    result = cajole.simulate(scenario, rounds=300, runs=2)
    assert (result.slow_path is None) == compiled
    return result.final_actions


@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ({"learner": OwnBaseline()}, {"learner": "baseline"}),
        ({"defence": CoinFlip()}, {"defence": "mask"}),
        ({"leaks": [StaleLeak("south", "north", 0.5)]}, {"defence": "delay"}),
    ],
)
def test_own_parts_are_compiled_and_match_their_built_in_twins(own, built_in):
    scenario = replace(duopoly(0.5), learner=cajole.Baseline(cajole.Schedule(0.5, 20)))
    assert finals(replace(scenario, **own)) == pytest.approx(finals(replace(scenario, **built_in)), abs=1e-9)


def test_a_learner_that_branches_takes_the_slow_path_to_the_same_numbers():
    slow = finals(duopoly(0.5).with_learner(BranchingBaseline()), compiled=False)
    assert slow == pytest.approx(finals(duopoly(0.5)), abs=1e-9)


def test_an_own_learner_is_a_live_agent_too():
    agents = [cajole.Agent(cajole.Box(0, 4), learner, seed=0) for learner in (OwnBaseline(), "baseline")]
    for agent in agents * 50:
        agent.tell((agent.ask() - 1) ** 2)
    assert agents[0].action == pytest.approx(agents[1].action)


@pytest.mark.parametrize(
    ("plain", "traced"),
    [
        (lambda a, b: math.exp(a) - 3 * a + a * b / 4, lambda a, b: np.exp(a) - 3 * a + a * b / 4),
        (
            lambda a, b: a * b + ((a - 1) ** 2 if a > 1 else 3 * (a - 1) ** 2),
            lambda a, b: a * b + np.where(a > 1, 1, 3) * (a - 1) ** 2,
        ),
    ],
)
def test_costs_with_math_or_if_give_the_answer_of_their_numpy_twins(plain, traced):
    def scenario(cost):
        players = [cajole.Player("one", {"a": (0, 2)}, cost), cajole.Player("two", {"b": (0, 2)}, "(b - a / 2)^2")]
        learner = cajole.Baseline(cajole.Schedule(0.5, 20))
        return cajole.Scenario(cajole.ContinuousGame(players), [cajole.Leak("two", "one", 0.5)], learner)

    assert finals(scenario(plain), compiled=False) == pytest.approx(finals(scenario(traced)), abs=1e-9)
    solved, exact = (cajole.solve(scenario(cost)).to_json()["deceptive"]["actions"] for cost in (plain, traced))
    assert solved == pytest.approx(exact, abs=1e-5)


class Climber:
    """Gradient play that shares no code with cajole and shows no dither."""

    def __init__(self, seed=None):
        self.random, self.point, self.usual = random.Random(seed), 4.0, None

    def ask(self):
        self.probe = self.random.choice([-0.1, 0.1])
        return self.point + self.probe

    def tell(self, cost):
        self.usual = cost if self.usual is None else self.usual
        self.point = min(max(self.point - 0.2 * (cost - self.usual) * self.probe, 0.1), 7.9)
        self.usual += 0.1 * (cost - self.usual)


class Fixed:
    def __init__(self, action):
        self.action = action

    def ask(self):
        return self.action

    def tell(self, cost):
        pass


def seated(agent, gain=0.0, player="north", **settings):
    return replace(duopoly(gain), **{"learner": {player: BlackBoxLearner(agent)}, "runs": 2, "rounds": 40, **settings})


def test_a_black_box_is_deceived_as_a_gradient_learner_is():
    result = cajole.simulate(seated(Climber, 1.0, rounds=1500))
    nash, deceived = (np.linalg.solve([[4 + coupling, 1], [1, 4]], [18, 17])[0] for coupling in (0, 1))
    assert abs(result.final_actions[:, 0].mean() - deceived) < 0.35 * (nash - deceived)
    assert "black-box" in result.slow_path and "no theorem" in " ".join(str(result).split())


def test_a_black_box_is_audited_by_simulation():
    audit = cajole.audit(seated(Climber, 0.5, rounds=500, runs=4), threat="deception")
    assert audit.to_json()["verdict"] == "exploitable"
    assert "simulation alone" in " ".join(str(audit).split())


@pytest.mark.parametrize("agent", [Climber, Climber(seed=1), cajole.Agent(cajole.Box(0, 8), seed=1)])
def test_runs_of_a_black_box_differ_and_repeat_with_the_seed(agent):
    first, again = (simulate_scenario(seated(agent, record=1), log=True)["direction"][..., 0] for _ in range(2))
    assert np.array_equal(first, again) and not np.array_equal(np.sign(first[0]), np.sign(first[1]))


def test_a_black_box_plays_exactly_its_action_and_never_leaves_its_set():
    assert (simulate_scenario(seated(Fixed(8.0), 1.0), log=True)["played"][..., 0] == 8).all()
    played = simulate_scenario(seated(Fixed(8.0), 1.0, "south", record=1), log=True)["played"][..., 1]
    assert set(played.round(9).ravel()) == {7.9, 8.0}


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        (Fixed(8.5), {}, r"Fixed, round 1: the action \[8.5\] lies outside"),
        (Fixed([1, 2]), {}, "must be 1 number"),
        (Fixed(math.nan), {}, "must be finite"),
        (Climber, {"defence": "refresh"}, "plays its own actions"),
        (lambda: 7, {}, "must return an agent"),
    ],
)
def test_a_black_box_that_misbehaves_is_named(agent, settings, message):
    with pytest.raises(InputError, match=message):
        cajole.simulate(seated(agent, **settings))
