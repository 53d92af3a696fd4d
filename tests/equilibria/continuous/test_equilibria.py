import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sample_games import DECEPTIVE, NASH, PAPER, extragradient, game_of, paper_with, random_scenario

import cajole
from cajole import Ball, Box, Budget, ConvexSet, Leak, Scenario
from cajole.deception.theory.equilibrium import deceptive_equilibria, family_equilibria
from cajole.engine.symbolic import symbols
from cajole.equilibria.continuous.nash import model_of
from cajole.equilibria.continuous.nash import require_nash as nash
from cajole.equilibria.continuous.region import Region
from cajole.equilibria.continuous.variational import Inequality
from cajole.errors import SolverError
from cajole.simulation.family import Family


def test_the_papers_equilibria():
    found = cajole.solve("resource-allocation").to_json()
    assert_allclose(list(found["nash"]["actions"].values()), NASH, rtol=0, atol=1e-12)
    assert_allclose(list(found["nash"]["objectives"].values()), [-40 / 9, -73 / 9], rtol=0, atol=1e-12)
    assert_allclose(list(found["deceptive"]["actions"].values()), DECEPTIVE, rtol=0, atol=1e-10)
    assert_allclose(list(found["deceptive"]["objectives"].values()), [-3.6747467886, -9.2587312209], rtol=0, atol=1e-10)
    assert found["deceptive"]["residual"] < 1e-12
    assert found["radii"] == {"player1": 0.25, "player2": 0.25}


def test_the_deceivers_cost_at_the_ends_of_each_range_of_gains():
    model = model_of(PAPER.game)
    actions = deceptive_equilibria(PAPER, [[4 / 3], [5.2196181335], [2.9738008730], [-1.2828427125], [-1.28]]).actions
    assert_allclose(
        model.objectives(actions)[:3, 1], [-9.7632079735, -11.3420966807, -10.7028569913], atol=1e-9, rtol=0
    )
    assert actions[3].min() == pytest.approx(0, abs=1e-9)
    assert actions[4].min() > 1e-4
    shrunk = deceptive_equilibria(PAPER, [[3.96644], [6.0]], shrunk=True)
    assert model.objectives(shrunk.actions)[0, 1] == pytest.approx(-10.955850, abs=1e-6)
    assert shrunk.converged.tolist() == [True, False]


@pytest.mark.parametrize(("gain", "same"), [(-0.7234, True), (-0.7235, False), (2.9738, True), (2.9739, False)])
def test_where_the_shrunken_sets_begin_to_bind(gain, same):
    whole, shrunk = (deceptive_equilibria(PAPER, [[gain]], shrunk=shrunk).actions for shrunk in (False, True))
    assert np.allclose(whole, shrunk, rtol=0, atol=1e-10) == same


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 6.0]))
def test_random_games_meet_a_slow_solver(seed, pull):
    scenario, field = random_scenario(seed, pull=pull)
    assert_allclose(deceptive_equilibria(scenario).actions[0], extragradient(field, scenario.game), atol=1e-9)


@pytest.mark.parametrize(("rank", "skew"), [(2, 0), (2, 3), (12, 30)])
def test_nearly_singular_and_spiralling_inequalities(rank, skew):
    sets, random = [Budget(4, 1), Ball([0, 0, 0], 1), Box([0] * 5, 10)], np.random.default_rng(rank)
    region = Region(sets, symbols("none", 0), np.zeros((1, 0)), traced=True)
    low, turn, offset = (random.normal(size=(100, 12, *size)) for size in ([rank], [12], []))
    matrices = low @ low.mT + 1e-3 * np.eye(12) + skew * (turn - turn.mT)

    def field(x, rows):
        return np.einsum("pij,pj->pi", matrices[rows], x) + offset[rows]

    found = Inequality(field, lambda x, rows: matrices[rows], region).solve(np.repeat(region.centre, 100, axis=0))
    game = game_of(*[(actions, "0") for actions in sets])
    moved = [game.project(point) for point in found.actions - field(found.actions, slice(None))]
    assert_allclose(moved, found.actions, atol=1e-9, equal_nan=False)


def test_published_markets():
    five = [36.932511, 41.818142, 43.706579, 42.659240, 39.178953]
    assert_allclose(nash(cajole.load("cournot-five-firm").game), five, rtol=0, atol=1e-6)
    assert_allclose(nash(cajole.load("logit-pricing").game), 1.472927, rtol=0, atol=1e-6)
    assert_allclose(nash(game_of((Box(0.1, 2), "a - 3*a/(a+b)"), (Box(0.1, 2), "b - 2*b/(a+b)"))), [0.72, 0.48])


@pytest.mark.parametrize("room", [0.3, 1, 1e4])
def test_many_firms_against_both_bounds(room):
    random = np.random.default_rng(1)
    cost, capacity = random.uniform(1, 60, 150), room * random.uniform(0.2, 6, 150)
    low, high = 0.0, 100.0
    for _ in range(100):
        price = (low + high) / 2
        outputs = np.clip(price - cost, 0, capacity)
        low, high = (price, high) if 100 - outputs.sum() > price else (low, price)
    assert_allclose(nash(cajole.cournot(intercept=100, cost=cost, capacity=capacity)), outputs, atol=1e-9)


@pytest.mark.parametrize(
    ("players", "answer"),
    [
        ([(Box(0, 1), "a + b"), (Box(0, 100), "a - 3*b")], [0, 100]),
        ([(Box(-1, 2), "a * b"), (Box(-1, 2), "-a * b")], [0, 0]),
        ([(Box(0, 1), "sqrt(a)"), (Box(0, 3), "(b - a - 1)^2")], [0, 1]),
        ([(Box(0, 1), "a - 0.2 * sqrt(a)")], [0.01]),
        ([(Box(-30, 200), "exp(a) - 2*a")], [math.log(2)]),
        ([(Box(0, 1e9), "(a - 1)^2 + a^4")], [0.5897545123]),
        ([(Box(1, 30), "-(a - 1) * exp(-4*a)")], [1.25]),
        ([(Budget(3, 1), lambda a: -a @ [3, 2, 1])], [1, 0, 0]),
        ([(Ball([0, 0], 5), lambda a: a @ [3, 4])], [-3, -4]),
        ([(Box(0, 3e6), "1e-9 * (a/1e6 - 1e3*b)^2"), (Box(0, 3e-3), "1e9 * (1e3*b - 2)^2 + 1e12")], [2e6, 2e-3]),
    ],
)
def test_awkward_games(players, answer):
    assert_allclose(nash(game_of(*players)), answer, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("traced", [True, False])
def test_a_users_own_set(traced):
    def onto_disc(z):
        return z / (np.sqrt(np.maximum(z @ z, 1.0)) if traced else max(math.hypot(*z), 1.0))

    game = game_of(
        (ConvexSet(onto_disc, [0, 0], 1, 1), lambda a, b: ((a - [3, 4]) ** 2).sum()), (Box(0, 1), "(b - a_1)^2")
    )
    assert model_of(game).exact == traced
    assert_allclose(nash(game), [0.6, 0.8, 0.6], atol=1e-7)


def test_a_black_box_is_never_evaluated_outside_its_sets():
    def first(a, b):
        assert 0 <= a <= 1 and min(b) >= 0 and sum(b) <= 1 + 1e-15
        return math.exp(a) + a * b[0]

    game = game_of((Box(0, 1), first), (Budget(2, 1), lambda a, b: b @ b - b @ [3, 2.5] + a * b[1]))
    solution = cajole.solve(Scenario(game, [Leak("b", "a", 0.3)]))
    assert_allclose(solution.nash.actions, [0, 0.625, 0.375], atol=1e-7)
    assert not solution.traced and "finite differences" in " ".join(str(solution).split())


@pytest.mark.parametrize(
    ("player", "best"),
    [
        ((Box(-1, 1), "-a^2"), -1),
        ((Box(-2, 3), "(a^2 - 1)^2 + 0.3*a"), -0.3054284837),
        ((Box([-1, -1, -1], 1), lambda a: a @ a - 1.1 * a[0] ** 2), -0.1),
    ],
)
def test_a_stationary_point_that_is_no_best_reply_is_not_nash(player, best):
    game = game_of(player)
    assert game.objectives(nash(game))[0] == pytest.approx(best, abs=1e-8)


def test_a_game_without_an_equilibrium_is_answered_with_the_reason():
    chase = game_of((Box(0, 1), "(a - b)^2"), (Box(0, 1), "-(a - b)^2"))
    solution = cajole.solve(Scenario(chase, [Leak("b", "a", 0.5)]))
    found = solution.to_json()
    assert (found["nash"], found["deceptive"], found["guarantee"]) == (None, None, "none")
    assert "by leaving for her best reply" in found["reason"] and "best reply" in " ".join(str(solution).split())
    with pytest.raises(SolverError, match="Simulate the game"):
        nash(chase)


def test_a_failure_is_never_an_answer():
    random = np.random.default_rng(0)
    erratic = game_of((Box(0, 1), lambda a: (float(a) - 0.3) ** 2 + random.normal()))
    found = cajole.solve(erratic).to_json()
    assert found["nash"] is None and "same value each time" in found["reason"]


def test_learners_are_not_left_on_an_unstable_equilibrium():
    solution = cajole.solve(game_of((Box(-1, 1), "a^2 - 4*a*b"), (Box(-1, 1), "b^2 - 4*a*b")))
    assert solution.nash.stability == "stable" and solution.guarantee == "local"
    found = {(*np.round(point.actions, 9), point.stability) for point in [solution.nash, *solution.others["nash"]]}
    assert found == {(1, 1, "stable"), (-1, -1, "stable"), (0, 0, "unstable")}


def test_a_family_meets_its_closed_form():
    swept = symbols("swept", 3)
    demand, capacity, gain = swept
    players = [cajole.Player(name, Box(0, capacity), payoff=f"{name} * (demand - a - b)") for name in "ab"]
    game = cajole.ContinuousGame(players, {"demand": demand}, {"price": "demand - a - b"})
    values = np.random.default_rng(0).uniform([3, 1, -0.5], [9, 6, 2], (2000, 3))
    found = family_equilibria(Family(Scenario(game, [Leak("b", "a", gain)]), swept, values))
    assert found["nash_converged"].all() and found["deceptive_converged"].all()
    demand, capacity, gain = values.T
    assert_allclose(found["nash_quantity"][:, 0], demand - 2 * np.minimum(demand / 3, capacity))
    a, b = found["deceptive_action"].T
    assert_allclose(a, np.clip((demand - b) / (2 + gain), 0, capacity))
    assert_allclose(b, np.clip((demand - a) / 2, 0, capacity))


def test_a_partial_defence_is_undone_by_a_larger_gain():
    scenario = replace(paper_with(1.6), defence={"player1": cajole.Refresh(0.5)})
    assert_allclose(deceptive_equilibria(scenario).actions[0], DECEPTIVE, atol=1e-10)
