"""Markets on a grid, whose compiled round looks its outcomes up."""

import math
from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import ContinuousGame, Payment, Player, Scenario
from cajole.engine.threads import Hardware
from cajole.equilibria.grid import equilibria_on_grid
from cajole.games import grid
from cajole.simulation.family import Family
from cajole.simulation.simulator import EngineSimulator

MARKET = cajole.logit(differentiation=0.25, quality=[2, 2.2, 1.9], cost=[1, 1.1, 0.8])


def operations(scenario):
    return {name for name, *_ in EngineSimulator(Family(scenario), Hardware(1)).runner.program.instructions}


def test_looking_outcomes_up_gives_what_working_them_out_does(monkeypatch):
    def scenario():
        grids = {"firm1": 4, "firm2": [1.2, 1.5, 1.55], "firm3": 5}
        return Scenario(MARKET, learner=["ucb", "hedge", "epsilon-greedy"], grid=grids, rounds=300, runs=3, noise=0.01)

    looked_up = cajole.simulate(scenario())
    assert "exp" not in operations(scenario().with_learner("epsilon-greedy"))
    monkeypatch.setattr(grid, "MOST_PROFILES_LOOKED_UP", 0)
    assert "exp" in operations(scenario().with_learner("epsilon-greedy"))
    for name in ("action", "objective", "quantity"):
        np.testing.assert_allclose(looked_up[name], cajole.simulate(scenario())[name], rtol=1e-10)


def test_the_table_of_a_grid_has_the_markets_quantities():
    scenario = Scenario(MARKET, grid=3)
    prices = np.array([menu.values[move] for menu, move in zip(scenario.played.sets, (2, 0, 1), strict=True)])
    found = [values[2, 0, 1] for values in scenario.table().quantities.values()]
    np.testing.assert_allclose(found, MARKET.measure(prices))


def test_python_that_cannot_be_traced_is_called_only_once_for_each_profile():
    calls = []

    def profit(own, rival):
        calls.append(own)
        return own * math.exp(-own) * (2 if own < rival else 1)

    players = [
        Player("a", {"p": (0.5, 3)}, payoff=lambda p, q: profit(p, q)),
        Player("b", {"q": (0.5, 3)}, payoff=lambda p, q: profit(q, p)),
    ]
    runs = cajole.simulate(Scenario(ContinuousGame(players), learner="ucb", grid=6, runs=4))
    assert runs.slow_path is None and runs.rounds == 100_000 and len(calls) < 500


def test_a_sweep_over_the_market_gives_each_points_own_runs():
    def market(outside):
        return cajole.logit(differentiation=0.25, outside=outside, quality=2, cost=[1, 1], lowest=1.2, highest=2)

    scenario = Scenario(market(0), learner="thompson", grid=5, noise=0.05, rounds=500, runs=4)
    swept = cajole.sweep(scenario, {"market.outside": [0.0, 0.4]}).data["objective"]
    alone = cajole.simulate(replace(scenario, game=market(0.4))).realised_objectives.mean(axis=0)
    np.testing.assert_allclose(swept[1], alone, rtol=1e-9)


@pytest.mark.parametrize("unit", [0.1, 1 / 7, 1e-9])
@pytest.mark.parametrize("paid", [False, True])
def test_rounding_breaks_no_tie_in_the_table_of_a_grid(unit, paid):
    def equilibria(unit):
        market = cajole.cournot(intercept=12 * unit, cost=[0, 0], capacity=12 * unit)
        payments = [Payment("firm1", "firm2", f"{3 * unit!r} * firm2")] if paid else []
        return cajole.pure_nash(Scenario(market, grid=13, payments=payments))

    assert len(equilibria(1.0)) == 3 and equilibria(unit) == equilibria(1.0)


def test_a_huge_penalty_makes_no_tie_in_the_table_of_a_grid():
    players = [Player("a", {"x": (0, 1)}, cost="x + 1e13 * (x > 0.5)"), Player("b", {"y": (0, 1)}, cost="y")]
    assert equilibria_on_grid(Scenario(ContinuousGame(players), grid=11).played).moves.tolist() == [[0, 0]]
