"""Checked equilibria of games as users type them, through the command, against closed forms."""

import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample_games import game_of
from typer.testing import CliRunner

import cajole
from cajole import Box, Budget, ContinuousGame, Player
from cajole.cli.commands import app
from cajole.equilibria.continuous.monotone import monotonicity
from cajole.equilibria.continuous.nash import model_of

COURNOT = "x * (10 - x - y)", "y * (10 - x - y)"
TWO_PRODUCTS = """
[players.A]
actions = { a1 = [0, 100], a2 = [0, 100] }
payoff = "(a1 - 4) * max(100 - 10*a1 + 2*a2 + 4*b1 + b2, 0) + (a2 - 6) * max(120 - 10*a2 + 2*a1 + 4*b2 + b1, 0)"
[players.B]
actions = { b1 = [0, 100], b2 = [0, 100] }
payoff = "(b1 - 4) * max(100 - 10*b1 + 2*b2 + 4*a1 + a2, 0) + (b2 - 6) * max(120 - 10*b2 + 2*b1 + 4*a2 + a1, 0)"
"""


def duel(first, second, x="0, 10", y="0, 10"):
    return f'[players.a]\nactions.x = [{x}]\npayoff = "{first}"\n[players.b]\nactions.y = [{y}]\npayoff = "{second}"'


def logit(ceiling):
    market = f'name = "logit"\ndifferentiation = 0.25\nquality = 2\ncost = 1\nhighest = {ceiling}'
    return f'[market]\n{market}\nfirms = [{{ name = "a" }}, {{ name = "b" }}]'


def undercutting(cost, rival_cost):
    return (
        f"(x - {cost}) * (10 - x) * ((x < y) + 0.5 * (x == y))",
        f"(y - {rival_cost}) * (10 - y) * ((y < x) + 0.5 * (x == y))",
    )


@pytest.fixture
def solved(tmp_path):
    def solve(text):
        (tmp_path / "game.toml").write_text(text)
        result = CliRunner().invoke(app, ["solve", str(tmp_path / "game.toml"), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        assert str(cajole.solve(tmp_path / "game.toml"))
        return json.loads(result.stdout)

    return solve


def listed(found):
    return [found["nash"], *found["other_equilibria"]["nash"]]


CASES = {
    "logit under a low ceiling": (logit(12), [(1.472927, 1.472927, "stable")]),
    "logit under a high one": (logit(1e6), [(1.472927, 1.472927, "stable")]),
    "three equilibria": (
        duel("x * (10 - x - 2.5 * y)", "y * (10.5 - y - 2.5 * x)"),
        [(0, 5.25, "stable"), (5, 0, "stable"), (25 / 9, 16 / 9, "unstable")],
    ),
    "an entry fee": (
        duel(f"{COURNOT[0]} - 12 * (x > 0)", f"{COURNOT[1]} - 12 * (y > 0)"),
        [(5, 0, "unknown"), (0, 5, "unknown")],
    ),
    "a lower fee, in a wide box": (
        duel(f"{COURNOT[0]} - 8 * (x != 0)", f"{COURNOT[1]} + 8 * (y == 0)", "0, 1e6", "0, inf"),
        [(10 / 3, 10 / 3, "stable"), (5, 0, "unknown"), (0, 5, "unknown")],
    ),
    "a contest": (duel("10 * x / (x + y) - x", "5 * y / (x + y) - y"), [(20 / 9, 10 / 9, "stable")]),
    "a contest without bounds": (
        duel("10 * x / (x + y) - x", "5 * y / (x + y) - y", "0, inf", "0, inf"),
        [(20 / 9, 10 / 9, "stable")],
    ),
    "a rebate": (duel(f"{COURNOT[0]} + 30 * (x >= 6)", COURNOT[1]), [(6, 2, "unknown")]),
    "a prize for one value": (duel(f"{COURNOT[0]} + 30 * (3 * x == 8.1)", COURNOT[1]), [(2.7, 3.65, "unknown")]),
    "the cheapest wins": (duel(*undercutting(2, 2)), [(2, 2, "unknown")]),
    "a fixed action": (duel(*COURNOT, "2, 2"), [(2, 4, "stable")]),
    "nothing to choose": (duel(*COURNOT, "2, 2", "1, 1"), [(2, 1, "stable")]),
    "a wide box": (duel(*COURNOT, "0, 1e9", "-1e9, 1e9"), [(10 / 3, 10 / 3, "stable")]),
    "no bounds": (duel(*COURNOT, "-inf, inf", "-inf, 7"), [(10 / 3, 10 / 3, "stable")]),
    "a narrow peak": (
        duel("exp(-(x - 1)^2) + 2 * exp(-((x - 712.3) / 0.001)^2)", "-(y - x / 100)^2", "0, 1e9"),
        [(712.3, 7.123, "stable")],
    ),
    "a kink in a wide box": (duel(f"{COURNOT[0]} - 5 * max(x - 2, 0)", COURNOT[1], "0, 1e9"), [(2, 4, "stable")]),
    "prices far from zero": (
        duel("(x - 1000) / (1 + exp(x - y))", "(y - 1000) / (1 + exp(y - x))", "0, 1e5", "0, 1e5"),
        [(1002, 1002, "stable")],
    ),
    "economies of scale": (
        duel(f"{COURNOT[0]} - 4 * sqrt(x)", f"{COURNOT[1]} - 9 * sqrt(y)"),
        [(4.530168, 0, "stable")],
    ),
    "a flat bottom": (duel("-x^4", "-(y - x - 1)^2", "-3, 5"), [(0, 1, "degenerate")]),
    "a rotation": (duel("-x * y", "x * y", "-1, 2", "-1, 2"), [(0, 0, "degenerate")]),
    "a logarithm": (duel("log(x) - x - x * y", "2 * sqrt(y) - y", "0, 1e4"), [(0.5, 1, "stable")]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_equilibrium_is_listed_with_its_stability_and_no_other(case, solved):
    text, expected = CASES[case]
    found = solved(text)
    assert_allclose([list(each["actions"].values()) for each in listed(found)], [e[:2] for e in expected], atol=1e-6)
    assert [each["stability"] for each in listed(found)] == [each[2] for each in expected]
    assert found["continuum"] is None


@pytest.mark.parametrize(
    ("text", "member", "ranges"),
    [
        (duel("x * (min(12 - x - y, 4) - 1)", "y * (min(12 - x - y, 4) - 1)"), [4, 4], {"x": [3, 5], "y": [3, 5]}),
        (duel("-(x - y)^2", "-(x - y)^2", "1, 4", "2, 1e6"), [2, 2], {"x": [2, 4], "y": [2, 4]}),
        (duel("7", "-(y - 3)^2", "1, inf"), [1, 3], {"x": [1, None]}),
        (duel("2 * min(x, y) - x", "2 * min(x, y) - y", "1, 7", "1, 7"), None, {"x": [1, 7], "y": [1, 7]}),
        (duel("min(x, 5)", "-(y - 3)^2"), [5, 3], {"x": [5, 10]}),
    ],
    ids=["a price cap", "coordination", "indifference", "the weakest link", "saturation"],
)
def test_a_continuum_is_listed_once_with_its_extent(text, member, ranges, solved):
    found = solved(text)
    assert member is None or list(found["nash"]["actions"].values()) == pytest.approx(member, abs=1e-5)
    assert found["continuum"] == {name: pytest.approx(ends, abs=5e-3) for name, ends in ranges.items()}
    assert not found["other_equilibria"]["nash"]


def test_a_glut_that_nobody_can_undo_is_listed_last_and_not_as_stable(solved):
    market, glut = listed(solved(duel("x * max(10 - x - y, 0)", "y * max(10 - x - y, 0)", "0, 100", "0, 100")))
    assert list(market["actions"].values()) == pytest.approx([10 / 3] * 2) and glut["stability"] != "stable"
    assert glut["continuum"] == dict.fromkeys("xy", pytest.approx([10, 100], abs=0.1))


def test_a_threshold_on_the_total_makes_a_continuum_beside_doing_nothing(solved):
    idle, sharing = listed(solved(duel("6 * (x + y >= 8) - x", "7 * (x + y >= 8) - y")))
    assert (idle["actions"], idle["stability"], idle["continuum"]) == ({"x": 0, "y": 0}, "stable", None)
    assert sharing["continuum"] == {"x": pytest.approx([1, 6], abs=0.01), "y": pytest.approx([2, 7], abs=0.01)}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (duel(f"{COURNOT[0]} + 30 * (x > 6)", COURNOT[1]), "just beside x = 6"),
        (duel("-(x - y)^2", "(x - y)^2"), "by leaving for her best reply"),
        (duel("x - y", "-(y - 1)^2", "0, inf"), "a gains without limit"),
        (duel(*undercutting(2, 3)), "No Nash equilibrium was found"),
    ],
    ids=["an open edge", "a chase", "no limit", "unequal costs"],
)
def test_where_there_is_none_the_answer_says_why(text, reason, solved):
    found = solved(text)
    assert found["nash"] is None and reason in found["reason"]


def test_a_cartel_of_two_products_each_earns_more_than_any_equilibrium(solved, tmp_path):
    found = solved(TWO_PRODUCTS)
    cartel = cajole.joint_optimum(cajole.load(tmp_path / "game.toml").game).objectives.sum()
    assert cartel == pytest.approx(24_568, abs=0.5)
    assert all(sum(each["objectives"].values()) < cartel for each in listed(found))


def test_a_better_reply_that_needs_two_coordinates_at_once_is_found():
    bump = "a_1^2 + a_2^2 - 90 * exp(-(a_1 - 6)^2 - (a_2 + 5)^2)"
    assert cajole.nash_equilibria(game_of((Box([-50, -50], 50), bump))).first.objectives[0] < -29
    # The second plant is cheaper to run, but only pays if the first is shut.
    swap = "(a_1 + a_2) * (a_1 + a_2 - 10) + a_1 + 3 * (a_1 > 0) + 7 * (a_2 > 0)"
    (only,) = cajole.nash_equilibria(game_of((Box([0, 0], 100), swap))).found
    assert_allclose(only.actions, [0, 5], atol=1e-9)


@pytest.mark.parametrize("firms", [6, 16])
def test_as_many_firms_enter_as_can_pay_the_fee(firms):
    players = [cajole.Player(f"firm{place}", Box(0, 100)) for place in range(firms)]
    game = cajole.ContinuousGame(players, payoffs=lambda x: x * (12 - x.sum()) - 8 * (x > 0))
    found = cajole.nash_equilibria(game).found
    # With k firms in, each makes 12 / (k + 1) and earns its square, and one more would earn a quarter of that.
    assert found and {int((each.actions > 0).sum()) for each in found} <= {2, 3}
    for each in found:
        assert_allclose(each.actions[each.actions > 0], 12 / (1 + (each.actions > 0).sum()))


@pytest.mark.parametrize(("firms", "cost"), [(3, 3.3), (6, 17.1)])
def test_undercutting_ends_at_cost_among_many(firms, cost):
    def firm(place):
        cheapest = f"min({', '.join(f'p{other}' for other in range(firms) if other != place)})"
        share = f"(p{place} < {cheapest}) + 0.4 * (p{place} == {cheapest})"
        return cajole.Player(f"firm{place}", {f"p{place}": (0, 50)}, payoff=f"(p{place} - {cost}) * 100 * ({share})")

    found = cajole.nash_equilibria(cajole.ContinuousGame(list(map(firm, range(firms))))).found
    assert found and all(np.sort(each.actions)[:2].tolist() == [cost, cost] for each in found)


def test_games_that_cannot_be_traced_are_checked_too():
    def entrant(own, other):
        return lambda x: x[own] * (x[own] + x[other] - 10) + (12 if x[own] > 0 else 0)

    found = cajole.nash_equilibria(game_of((Box(0, 10), entrant(0, 1)), (Box(0, 10), entrant(1, 0)))).found
    assert_allclose(sorted(each.actions.round(3).tolist() for each in found), [[0, 5], [5, 0]])
    contest = game_of(
        (Box(0, 10), lambda a, b: a - 10 * float(a) / float(a + b)),
        (Box(0, math.inf), lambda a, b: b - 5 * float(b) / float(a + b)),
    )
    (only,) = cajole.nash_equilibria(contest).found
    assert_allclose(only.actions, [20 / 9, 10 / 9], atol=1e-5)


def test_a_budget_is_searched_as_a_whole():
    (only,) = cajole.nash_equilibria(game_of((Budget(3, 1), lambda a: -(a**2) @ [1, 3, 2]))).found
    assert_allclose(only.actions, [0, 1, 0], atol=1e-9)


def test_a_stated_start_picks_the_equilibrium_that_learners_reach():
    game = game_of((Box(0, 10), "a * (a + 2.5 * b - 10)"), (Box(0, 10), "b * (b + 2.5 * a - 10.5)"))
    for start, expected in ((None, [0, 5.25]), ({"a": 4, "b": 1}, [5, 0])):
        scenario = cajole.Scenario(game, start=start, runs=4, rounds=5000)
        solution = cajole.solve(scenario)
        assert_allclose(solution.nash.actions, expected, atol=1e-12)
        assert_allclose(cajole.simulate(scenario).final_actions.mean(axis=0), solution.rests.actions[0], atol=0.05)
        assert np.linalg.norm(solution.rests.actions[0] - expected) < 0.2 and len(solution.others["nash"]) == 2


@pytest.mark.parametrize(("payoff", "weak"), [("x * y", False), ("x * y - y^2", False), ("-x * y", True)])
def test_a_game_without_own_curvature_is_monotone_only_if_its_cross_effects_cancel(payoff, weak):
    game = ContinuousGame([Player("a", {"x": (-1, 1)}, payoff="x * y"), Player("b", {"y": (-1, 1)}, payoff=payoff)])
    found = monotonicity(model_of(game))
    assert not found.holds and found.weak == weak


@pytest.mark.parametrize("lots", [np.ceil, lambda x: -(-x // 1)])
def test_a_charge_for_each_lot_begun_is_a_jump(lots):
    game = ContinuousGame([Player("a", {"x": (0, 20)}, cost=lambda x: (x - 7.3) ** 2 + lots(x))])
    assert [each.actions.tolist() for each in cajole.nash_equilibria(game).found] == [[7.0]]
    assert not monotonicity(model_of(game)).holds


def test_the_shift_in_a_logit_market_is_no_jump():
    model = model_of(cajole.logit(differentiation=0.25, quality=2, cost=[1, 1]))
    assert not (model.discontinuous or model.kinked or model.quadratic)
