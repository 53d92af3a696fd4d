"""Deceptive equilibria and rest points where the field is flat, kinked or stiff."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from sample_games import game_of

import cajole
from cajole import Box, ContinuousGame, Leak, Player, Scenario

PLANTS = Path(__file__).parents[2] / "games" / "data" / "german-plants.csv"
DEMAND = {"intercept": 211.1123, "slope": 0.00378051}


def words(result):
    return " ".join(result.text(details=True).split())


def test_plants_of_equal_cost_form_a_continuum_that_a_leak_moves():
    market = cajole.cournot(intercept=100, slope=0.01, cost=20, capacity=3000, owner=list("AABB"))
    solution = cajole.solve(Scenario(market, [Leak("A", "B", 1.0)]))
    assert_allclose(solution.nash.actions, 4000 / 3)
    assert_allclose(solution.nash.extent, [[0, 8000 / 3]] * 4, atol=0.02)
    for actions in (solution.deceptive.actions, solution.rests.actions[0]):
        assert_allclose(actions.reshape(2, 2).sum(axis=1), [3200, 1600])
    assert solution.benefits[0] == pytest.approx(31_289, abs=0.5)
    assert solution.nash.stability == solution.deceptive.stability == "stable" and solution.rests.stable.all()
    # A makes 4000 - B / 2 and B makes 4000 / (1.5 + K), so A's profit of A ** 2 / 100 has this slope at 0.
    assert solution.leaks[0].sensitivity.objectives[0] == pytest.approx(8000 / 3 / 100 * 4000 / 1.5**2)
    assert solution.constants.honest.weak and "strongly monotone" not in words(solution)


def test_shared_limits_as_penalties_leave_a_weakly_held_direction():
    limits = "max(3.25*x1 + 1.25*x2 + 4.125*x3 - 100, 0)^2 + max(2.2915*x1 + 1.5625*x2 + 2.8125*x3 - 100, 0)^2"
    players = [
        Player(f"f{i}", {f"x{i}": (0, 100)}, payoff=f"(3 - 0.01*(x1+x2+x3) - {unit} - {rise}*x{i}) * x{i} - ({limits})")
        for i, unit, rise in [(1, 0.1, 0.01), (2, 0.12, 0.05), (3, 0.15, 0.01)]
    ]
    solution = cajole.solve(Scenario(ContinuousGame(players), [Leak("f3", "f1", 0.5)], radius=0.05))
    assert [solution.nash.objectives[2], solution.deceptive.objectives[2]] == pytest.approx([6.63, 41.74], abs=0.005)
    assert solution.rests.stable.all() and solution.rests.realised[0, 2] > 35


def german_firms():
    """Each owner as one output, whose cost has a kink at each plant's capacity; and the same plant by plant."""
    plants = cajole.read_market("cournot", PLANTS, DEMAND)
    table = pandas.read_csv(PLANTS).sort_values("cost (EUR/MWh)")
    total, firms = " + ".join(plants.names), []
    for name in plants.names:
        costs, capacities = table[table["owner"] == name].iloc[:, 2:].to_numpy(float).T
        steps = zip(np.diff(costs, prepend=0), capacities.cumsum() - capacities, strict=True)
        cost = " + ".join(f"{rise} * max({name} - {limit}, 0)" for rise, limit in steps)
        payoff = f"{name} * ({DEMAND['intercept']} - {DEMAND['slope']} * ({total})) - ({cost})"
        firms.append(Player(name, Box(0, capacities.sum()), payoff=payoff))
    return ContinuousGame(firms), plants


def test_stepped_costs_and_their_plants_are_one_market_under_any_coupling():
    firms, plants = german_firms()
    gains = np.linspace(0, 3.5, 15)[:, None]
    by_firm = cajole.deceptive_equilibria(Scenario(firms, [Leak("RWE", "EON", 0.0)], radius=0.2), gains).actions
    by_plant = cajole.deceptive_equilibria(Scenario(plants, [Leak("RWE", "EON", 0.0)], radius=0.2), gains).actions
    assert_allclose(np.add.reduceat(by_plant, np.arange(0, 28, 7), axis=1), by_firm, atol=0.01)
    assert by_firm[0, 1] == pytest.approx(11_218) and (np.diff(by_firm[:, 1]) < 0).all()
    for market in (firms, plants):
        assert cajole.best_scalar_gain(Scenario(market), "RWE", "EON").benefit > 313_000
    assert "a cost with a kink" in cajole.solve(firms).omitted[0]


def test_a_rest_point_on_kinks_is_where_learners_end():
    scenario = Scenario(german_firms()[0], [Leak("RWE", "EON", 3.0)])
    final = cajole.simulate(scenario, runs=64, threads=1).final_actions
    assert (np.abs(final.mean(axis=0) - cajole.rest_points(scenario).actions[0]) < final.std(axis=0) + 1).all()


def test_a_jump_within_reach_of_a_probe_is_never_called_immune():
    game = game_of((Box(0, 10), "a * (a - 10) + 6 * (a + b > 11)"), (Box(0, 10), "b * (a + b - 15)"))
    solution = cajole.solve(Scenario(game, [Leak("b", "a", 5.0)]))
    (leak,) = solution.to_json()["leaks"]
    assert (leak["immune"], leak["immune_to_matrices"], leak["profitable_gains"]) == (None, None, None)
    assert "A cost jumps" in words(solution) and solution.guarantee != "global"


def test_a_large_market_samples_only_the_ends_of_its_leak_and_misses_nothing():
    market = cajole.cournot(intercept=100, cost=np.full(90, 10.0), capacity=3)
    rest = cajole.rest_points(Scenario(market, [Leak("firm2", "firm1", 2.0)], radius=0.1))
    assert_allclose((rest.objectives - rest.realised)[0, :3], 0.01 * np.array([1 + 2, 1 + 2 + 4, 1]), atol=1e-10)


def test_weights_alone_making_a_game_monotone_is_told_without_a_negative_modulus():
    solution = cajole.solve(game_of((Box(-1, 1), "a^2 + 100*a*b"), (Box(-1, 1), "b^2 + 0.03*a*b")))
    assert solution.constants.honest.modulus < 0 and solution.guarantee == "global"
    assert "suitable weight" in words(solution) and "modulus" not in words(solution)
