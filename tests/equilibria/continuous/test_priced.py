import numpy as np
import pytest

import cajole
from cajole import Constraint, InputError, Leak, Priced, Scenario, SolverError


def duopoly(*formulas):
    """Price 12 less the output, at no cost. Without a limit each firm makes 4."""
    players = [cajole.Player(name, cajole.Box(0, 12), payoff=f"{name} * (12 - a - b)") for name in "ab"]
    game = cajole.ContinuousGame(players, quantities={"price": "12 - a - b"})
    return Priced(game, [Constraint(f"limit{place}", formula) for place, formula in enumerate(formulas, 1)])


def test_the_river_basin_has_its_published_equilibrium():
    nash = cajole.solve("river-basin").summary()["nash"]
    assert list(nash["actions"].values()) == pytest.approx([21.1448, 16.0279, 2.7260], abs=5e-5)
    assert nash["multipliers"] == pytest.approx({"station1": 0.57436, "station2": 0}, abs=5e-6)


@pytest.mark.parametrize(
    ("formula", "output", "multiplier"),
    [
        ("a + b <= 6", 3, 3),
        ("price >= 6", 3, 3),
        ("1e6 * (a + b) <= 6e6", 3, 3e-6),
        ("a + b <= 9", 4, 0),
        ("a + b == 9", 4.5, -1.5),
        ("a^2 + b^2 <= 18", 3, 0.5),
    ],
)
def test_each_firm_sets_her_marginal_profit_to_the_charge(formula, output, multiplier):
    nash = cajole.solve(duopoly(formula)).nash
    assert nash.actions == pytest.approx({"a": output, "b": output})
    assert nash.multipliers["limit1"] == pytest.approx(multiplier)


def test_a_coordinate_may_be_called_x():
    players = [cajole.Player(name, cajole.Box(0, 12), payoff=f"{name} * (12 - x - y)") for name in "xy"]
    game = Priced(cajole.ContinuousGame(players), [Constraint("cap", "x + y <= 6")])
    assert cajole.solve(game).nash.actions == pytest.approx({"x": 3, "y": 3})


def test_learners_keep_the_limit_under_a_leak_and_rest_where_theory_says():
    scenario = Scenario(duopoly("a + b <= 6"), [Leak("a", "b", 0.5)], radius=0.2, runs=32)
    # The victim feels 12 - a - 2.5 b less 1.5 multipliers, and the deceiver 12 - 2 a - b less one.
    expected = {"a": 4, "b": 2}
    assert cajole.solve(scenario).deceptive.actions == pytest.approx(expected)
    runs = cajole.simulate(scenario).summary()
    errors = runs["standard_errors"]
    for name, action in expected.items():
        assert runs["actions"][name] == pytest.approx(action, abs=5 * errors["actions"][name])
    assert runs["quantities"]["limit1_multiplier"] == pytest.approx(
        2, abs=5 * errors["quantities"]["limit1_multiplier"]
    )


def test_payments_move_the_constrained_equilibrium():
    nash = cajole.solve(Scenario(duopoly("a + b <= 6"), payments=[cajole.Payment("a", "b", "12 - b")])).nash
    assert nash.actions == pytest.approx({"a": 3.5, "b": 2.5})


def test_limits_that_cannot_both_be_met_give_no_equilibrium():
    game = duopoly("a + b <= 3", "a + b >= 5")
    assert cajole.solve(game).nash is None
    assert "can all be met" in str(cajole.solve(game))
    with pytest.raises(SolverError, match="can all be met"):
        cajole.simulate(game)


def test_a_limit_can_be_swept():
    game = Priced(duopoly("a <= 9").unpriced, [Constraint("cap", "a + b <= most")], {"most": 6})
    swept = cajole.sweep(game, {"parameters.most": [4, 6, 10]}, rounds=20_000, runs=16)
    prices, errors = swept["quantity"][:, 0], swept["quantity_error"][:, 0]
    assert (np.abs(prices - [8, 6, 4]) < 5 * errors).all()


@pytest.mark.parametrize(
    ("formula", "message"), [("a + b", "one comparison"), ("0 <= a <= 3", "one comparison"), ("a + c <= 3", "'c'")]
)
def test_a_wrong_formula_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        duopoly(formula)
