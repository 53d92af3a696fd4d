"""A radius for each coordinate, fixed coordinates and open ends, in simulation, theory, logs and live agents."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cajole
from cajole import ContinuousGame, Leak, Player, Scenario

FILE = """
[learning]
radius = { p1 = 0.1, s1 = 500, s2 = 900 }
[players.a]
actions = { p1 = [0, inf], s1 = [0, 100000] }
payoff = "(p1 - 1) * (10 - 2 * p1 + p2) - ((s1 - 20000) / 20000)^2"
[players.b]
actions = { p2 = [0, 10], s2 = [7, 7] }
payoff = "(p2 - 1) * (10 - 2 * p2 + p1)"
radius = { p2 = 0.2 }
"""
QUICK = {"runs": 16, "rounds": 20_000, "threads": 1}


def retailers(unit=1.0):
    """Each sets a price and a budget, which is counted in `unit`s and draws the other's buyers too."""

    def player(name, own, other):
        sales = f"10 - 2 * p{own} + p{other} + s{own} / u - s{other} / u / 2"
        actions = {f"p{own}": (0, 10), f"s{own}": (0, 8 * unit)}
        return Player(name, actions, payoff=f"(p{own} - 1) * ({sales}) - (s{own} / u)^2")

    return ContinuousGame([player("a", 1, 2), player("b", 2, 1)], {"u": unit})


@pytest.mark.parametrize(
    "radius",
    [
        {"a": [0.1, 0.3], "b": 0.2},
        {"a": {"p1": 0.1, "s1": 0.3}, "b": [0.2, 0.2]},
        {"p1": 0.1, "s1": 0.3, "p2": 0.2, "s2": 0.2},
        {"p1": 0.1, "s1": 0.3, "b": 0.2},
    ],
)
def test_every_way_to_state_radii_agrees_and_survives_a_file(radius, tmp_path):
    scenario = Scenario(retailers(), radius=radius)
    (tmp_path / "game.toml").write_text(scenario.toml())
    assert_allclose(scenario.radii, [[0.1, 0.3], [0.2, 0.2]])
    assert cajole.load(tmp_path / "game.toml").named_radii == {"a": {"p1": 0.1, "s1": 0.3}, "b": 0.2}


@pytest.mark.parametrize(
    ("radius", "message"),
    [
        ({"p3": 1}, "unknown player or coordinate 'p3'"),
        ({"a": {"p2": 1}}, "players.a.*unknown coordinate 'p2'"),
        ([1, 1, 1], "shape"),
        ({"s1": 0}, "above 0"),
        ({"s2": 4.5}, "in s2.*Use a radius below 4"),
    ],
)
def test_bad_radii_are_refused(radius, message):
    with pytest.raises(cajole.InputError, match=message):
        Scenario(retailers(), radius=radius)


def test_a_coordinate_and_its_radius_can_be_counted_in_any_unit():
    def ends(unit):
        leak = Leak("b", "a", [[0.5, 0.2], [-0.3, 0.4]])
        scenario = Scenario(retailers(unit), [leak], radius={"a": [0.1, 0.3 * unit], "b": [0.2, 0.1 * unit]})
        units = [1, unit, 1, unit]
        return cajole.rest_points(scenario).actions[0] / units, cajole.simulate(scenario, **QUICK).final_actions / units

    (rest, final), (other_rest, other_final) = ends(1.0), ends(1e4)
    assert_allclose(other_rest, rest, rtol=1e-7)
    assert_allclose(other_final, final, rtol=1e-4)
    assert (abs(final.mean(axis=0) - rest) < 5 * final.std(axis=0) / 4 + 0.005).all()


def test_a_box_shrinks_by_each_coordinates_own_reach():
    game = ContinuousGame([Player("a", {"x": (0, 1), "y": (0, 20), "z": (-math.inf, 5)}, cost="x + y - z")])
    scenario = Scenario(game, learner=cajole.Baseline(cajole.Schedule([0.2, 5, 1], 20)), radius=[0.1, 2, 0.5])
    assert_allclose(cajole.rest_points(scenario).actions[0], [0.1, 2, 4.5])
    assert_allclose(cajole.simulate(scenario, **QUICK).final_actions.mean(axis=0), [0.1, 2, 4.5], atol=0.1)


def test_a_fixed_coordinate_is_never_moved_and_an_open_end_is_no_bound(tmp_path):
    (tmp_path / "game.toml").write_text(FILE)
    scenario = replace(cajole.load(tmp_path / "game.toml"), start={"a": [3, 21_000]}, runs=4, rounds=5000)
    result = cajole.simulate(scenario, threads=1)
    assert result.to_json()["radii"] == {"a": {"p1": 0.1, "s1": 500}, "b": 0.2}
    assert_allclose(result.final_actions.mean(axis=0)[[0, 2]], 4, atol=0.1)
    cajole.write_log(scenario, tmp_path / "log.csv")
    assert (np.genfromtxt(tmp_path / "log.csv", delimiter=",", names=True)["played_s2"] == 7).all()


def test_a_player_may_be_wholly_fixed():
    players = [
        Player("a", {"x": (2, 2)}, payoff="x * (10 - x - y)"),
        Player("b", {"y": (0, 10)}, payoff="y * (10 - x - y)"),
    ]
    scenario = Scenario(ContinuousGame(players), [Leak("a", "b", 0.5), Leak("b", "a", 0.5)])
    assert_allclose(cajole.solve(scenario).deceptive.actions, [2, 4])
    assert_allclose(cajole.simulate(scenario, **QUICK).final_actions.mean(axis=0), [2, 4], atol=0.02)


def test_a_sweep_may_close_a_range():
    swept = cajole.sweep(cajole.Scenario(retailers()), {"players.a.actions.s1.1": [0, 1]}, rounds=100, runs=2)
    assert swept.data["nash_action"].sel(coordinate="s1").values.tolist() == [0, 1]


def test_a_log_shows_the_coupling_of_unequal_radii(tmp_path):
    scenario = Scenario(retailers(), [Leak("b", "a", 0.5)], radius={"a": [0.1, 0.4], "b": 0.2}, rounds=20_000)
    cajole.write_log(scenario, tmp_path / "log.csv")
    found = cajole.detect(
        tmp_path / "log.csv", dither="dither_p1,dither_s1", suspect="played_p2,played_s2", game=scenario
    )
    assert_allclose(found.to_json()["coupling"], [[1, 0], [0, 0.25]], atol=0.08)


def test_a_live_agent_probes_each_coordinate_by_its_own_radius():
    actions = {"p": (0, 10), "s": (0, 1e5), "k": (3, 3)}
    agent, offsets = cajole.Agent(actions, radius={"p": 0.1, "s": 1000}, seed=1), []
    for _ in range(3000):
        played = agent.ask()
        offsets.append(abs(played - agent.action))
        agent.tell((played[0] - 4) ** 2 + (played[1] / 1e4 - 2) ** 2)
    assert_allclose(np.max(offsets, axis=0), [0.1, 1000, 0], rtol=0.02)
    assert_allclose(agent.action, [4, 20_000, 3], rtol=0.1)
    twin = cajole.Agent(actions, radius=[0.1, 1000, 0], seed=1)
    twin.restore(agent.state())
    assert (twin.ask() == agent.ask()).all()


def test_an_agent_saved_with_one_default_radius_for_a_long_box_keeps_it():
    actions = {"p": (0, 10), "s": (0, 1e5)}
    earlier, agent = cajole.Agent(actions, radius=0.25, seed=1), cajole.Agent(actions, seed=1)
    assert agent.radius.tolist() == [0.25, 2500]
    agent.restore(earlier.state())
    assert agent.radius == 0.25 and (agent.ask() == earlier.ask()).all()
