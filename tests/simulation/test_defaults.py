"""Default steps, and the promise that no default or verdict depends on units."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample_games import PAPER, game_of, rescaled_duopoly

import cajole
from cajole import Ball, Box, Budget, Leak, Scenario
from cajole.deception.theory.rest_point import rest_points
from cajole.engine.symbolic import symbols
from cajole.equilibria.continuous.nash import model_of
from cajole.leaks.defences import Defence
from cajole.learners.gradient import GRADIENT_RULES
from cajole.simulation.defaults import default_rows
from cajole.simulation.family import Family

UNITS = [
    {"costs": (1e6, 1e6)},
    {"costs": (1e-6, 1e-6)},
    {"costs": (1e-6, 1e6)},
    {"actions": (1e3, 1e3)},
    {"actions": (1e-4, 1e3), "costs": (50, 1)},
    {"constant": 1000.0},
]


def default_schedules(family):
    """The scales by point and coordinate, and the offsets by point."""
    rows, size = default_rows(family), family.scenario.game.dimension
    return rows[:, :size], rows[:, size]


def in_first_units(result, costs=(1, 1), actions=(1, 1), constant=0.0):
    return np.append(result[0] / np.array(actions), result[1] / np.array(costs) - constant)


@pytest.mark.parametrize("units", UNITS)
def test_solve_does_not_depend_on_units(units):
    plain, other = cajole.solve(rescaled_duopoly()), cajole.solve(rescaled_duopoly(**units))
    for pick in (
        lambda s: (s.nash.actions, s.nash.objectives),
        lambda s: (s.deceptive.actions, s.deceptive.objectives),
        lambda s: (s.rests.actions[0], s.rests.realised[0]),
    ):
        assert_allclose(in_first_units(pick(other), **units), in_first_units(pick(plain)), rtol=1e-7)
    assert (other.guarantee, other.deceptive.stability, other.leaks[0].sensitivity.immune) == (
        "global",
        "stable",
        False,
    )
    for name in ("feasible", "guaranteed", "profitable"):
        assert getattr(other.leaks[0], name) == pytest.approx(getattr(plain.leaks[0], name), rel=1e-6)
    assert other.error_law.decay == pytest.approx(plain.error_law.decay, rel=1e-4)


@pytest.mark.parametrize("units", UNITS)
def test_nor_does_a_simulation(units):
    plain, other = (cajole.simulate(rescaled_duopoly(**u), runs=4, rounds=3000, threads=1) for u in ({}, units))
    found = in_first_units((other.final_actions, other.realised_objectives), **units)
    assert_allclose(found, in_first_units((plain.final_actions, plain.realised_objectives)), rtol=1e-4)


def relative_error(scenario, rounds):
    final = cajole.simulate(scenario, runs=16, rounds=rounds, threads=1).final_actions
    return math.sqrt((((final - rest_points(scenario).actions) / model_of(scenario.game).region.units) ** 2).mean())


@pytest.mark.parametrize("learner", GRADIENT_RULES)
def test_every_learner_converges_on_default_steps(learner):
    assert relative_error(replace(PAPER, learner=learner), 10**6 if learner == "one-point" else 10**4) < 0.02


def test_the_default_is_four_hundred_times_quicker_than_the_paper():
    # The paper's rule needs 560,000 rounds for a mean squared error of 0.01.
    final = cajole.simulate(PAPER, learner="baseline", runs=1024, rounds=1400, threads=1).final_actions
    assert ((final - rest_points(PAPER).actions) ** 2).sum(axis=1).mean() < 0.01


@pytest.mark.parametrize(
    "game",
    [
        game_of((Box(0, 1), "a + b/100"), (Box(0, 100), "a - 3*b")),
        game_of((Box(0, 3), "(a - 1)^4"), (Box(0, 3), "(b - a)^2")),
        game_of((Box(0, 1), "sqrt(a)"), (Box(0, 3), "(b - a - 1)^2")),
        game_of((Box(0, 3), "abs(a - 1)"), (Box(0, 3), "(b - a)^2")),
        game_of((Box(-1, 2), "a^2 + 8*a*b"), (Box(-1, 2), "b^2 - 8*a*b")),
        game_of((Box(-1, 2), "a^2 + 1.9*a*b"), (Box(-2, 1.5), "b^2 + 1.9*a*b")),
        game_of((Budget(3, 1), lambda a: -a @ [3, 2, 1]), (Ball([0, 0, 0], 1), lambda b: b @ [3, 1, 1])),
        cajole.cournot(intercept=100, slope=5, cost=np.linspace(1, 30, 20), capacity=np.linspace(0.5, 3, 20)),
        cajole.logit(differentiation=0.25, quality=[2, 2], cost=1, lowest=1, highest=4),
    ],
    ids=["linear", "flat", "steep", "kink", "spiral", "weak", "vertices", "capacities", "wide"],
)
def test_awkward_games_converge_on_default_steps(game):
    assert relative_error(Scenario(game), 10**5) < 0.02


def duopoly(upper, **settings):
    players = [cajole.Player(name, Box(0, upper), payoff=f"{name} * (10 - a - b)") for name in "ab"]
    return Scenario(cajole.ContinuousGame(players), **settings)


def retailers(highest, **settings):
    market = cajole.logit(differentiation=2.5, size=1000, quality=[20, 20], cost=10, lowest=0, highest=highest)
    return Scenario(market, **settings)


def ends(scenario, **size):
    runs = cajole.simulate(scenario, **{"runs": 16, "rounds": 30_000, "threads": 1, **size})
    return runs.final_actions.mean(axis=0), runs.realised_objectives.mean(axis=0)


@pytest.mark.parametrize("upper", [1e6, math.inf])
def test_learners_in_a_wide_box_end_at_the_equilibrium(upper):
    assert_allclose(ends(duopoly(upper))[0], 10 / 3, rtol=3e-3)
    assert_allclose(ends(retailers(min(upper, 100)))[0], 14.7293, rtol=2e-3)


def test_a_price_and_a_budget_each_get_their_own_scale():
    def player(own, other):
        payoff = f"(p{own} - 1) * (10 - 2 * p{own} + p{other}) - ((s{own} - 20000) / 20000)^2"
        return cajole.Player(f"shop{own}", {f"p{own}": (0, 10), f"s{own}": (0, 1e5)}, payoff=payoff)

    actions, payoffs = ends(Scenario(cajole.ContinuousGame([player(1, 2), player(2, 1)])), runs=64)
    assert_allclose(actions, [4, 20_000] * 2, rtol=0.01)
    assert ((payoffs > 17.9) & (payoffs < 18)).all()


def test_a_capacity_that_never_binds_moves_no_figure():
    attacks = [
        cajole.best_scalar_gain(
            Scenario(cajole.cournot(intercept=75.5, slope=0.365, cost=[12.6, 15.7], capacity=capacity)),
            "firm2",
            "firm1",
        )
        for capacity in (120, 700, 3000, 1e9)
    ]
    assert_allclose([attack.benefit for attack in attacks], 1128, rtol=0.02)
    assert_allclose([attack.realised_benefit for attack in attacks], attacks[0].realised_benefit, rtol=1e-3)


def test_a_small_plant_sets_no_other_plants_radius_and_an_idle_one_gets_a_small_one():
    costs, capacities = [7.6, 10.6, 80, 12], [9, 6932, 3000, 1e5]
    market = cajole.cournot(intercept=211, slope=0.00378, cost=costs, capacity=capacities, owner=list("aaab"))
    small, large, idle, rival = np.concatenate(Scenario(market).radii)
    assert 0 < small < 1 and 70 < large < 350 and 0 < idle < 100 and 300 < rival < 1200


def test_defaults_ignore_leaks_and_payments_but_make_room_for_a_leak_that_would_not_fit():
    def defaults(scenario):
        return np.concatenate([*scenario.radii, *scenario.starts, default_rows(Family(scenario))[0]])

    honest = duopoly(10)
    for attack in ({"leaks": [Leak("b", "a", 10.0)]}, {"payments": [cajole.Payment("a", "b", "3 - b")]}):
        assert (defaults(replace(honest, **attack)) == defaults(honest)).all()
    crowded = replace(honest, leaks=[Leak("b", "a", 99.0)])
    assert_allclose(crowded.radii, 2.5 / 100)
    with pytest.raises(cajole.InputError, match="Use a radius below"):
        replace(honest.pinned(), leaks=crowded.leaks)


@pytest.mark.parametrize("gain", [1.0, 10.0])
def test_the_honest_games_steps_serve_under_a_strong_coupling(gain):
    final = cajole.simulate(
        duopoly(1e6, leaks=[Leak("b", "a", gain)]), runs=128, rounds=30_000, threads=1
    ).final_actions
    victim = 5 / (1.5 + gain)
    assert np.abs(final - [victim, 5 - victim / 2]).max() < 0.1


def test_learners_that_the_user_starts_elsewhere_still_converge():
    assert_allclose(ends(duopoly(100, start={"a": 30, "b": 0}), rounds=100_000)[0], 10 / 3, rtol=0.01)
    assert_allclose(ends(retailers(100, start=24), rounds=100_000)[0], 14.7293, rtol=0.005)


def test_a_price_far_above_its_margin_is_probed_within_the_margin():
    for rivals in (1, 2):
        market = cajole.logit(differentiation=1, quality=[1003] * rivals, cost=1000, lowest=0, highest=5000)
        solution = cajole.solve(market)
        assert_allclose(solution.rests.realised[0], solution.nash.objectives, rtol=0.03)


def test_noise_widens_the_radius_up_to_a_limit():
    quiet, noisy, deafening = (retailers(100, noise=noise).radii[0][0] for noise in (0, 1000, 1e9))
    assert 2 * quiet < noisy < deafening == pytest.approx(5 * quiet)


def test_noisy_observations_hold_the_first_steps_back():
    (_, quiet), (_, noisy) = (default_schedules(Family(rescaled_duopoly(noise=noise))) for noise in (0.0, 100.0))
    assert noisy > 5 * quiet
    assert relative_error(rescaled_duopoly(noise=3.0), 10**5) < 0.03


def test_a_family_gets_the_steps_of_its_members():
    scale = symbols("scale", 1)
    values = np.array([[0.01], [1.0], [500.0]])

    def scenario(value):
        players = [cajole.Player(name, Box(0, 6), cost=f"s * {name} * (a + b - 9)") for name in "ab"]
        return Scenario(cajole.ContinuousGame(players, {"s": value}), [Leak("b", "a", 0.5)])

    together = default_schedules(Family(scenario(scale[0]), scale, values))
    apart = [default_schedules(Family(scenario(value))) for value in values[:, 0]]
    for found, expected in zip(together, zip(*apart, strict=True), strict=True):
        assert_allclose(found, np.concatenate(expected))


def test_steps_exist_for_any_game():
    random = np.random.default_rng(0)
    costs = [
        "1",
        "b",
        "-a^2",
        "a*b",
        lambda a: math.sin(40 * a),
        lambda a: (float(a) - 0.3) ** 2 + random.normal(0, 0.01),
    ]
    for cost in costs:
        scales, offsets = default_schedules(Family(Scenario(game_of((Box(0, 1), cost), (Box(0, 1), "-a*b")))))
        assert np.isfinite(scales).all() and (scales > 0).all() and 0 < offsets[0] < 1e5


def test_the_page_and_the_json_say_what_was_left_out():
    game = cajole.cournot(intercept=100, cost=np.linspace(10, 10.3, 130), capacity=2)
    solution = cajole.solve(Scenario(game, [Leak("firm2", "firm1", 0.5)]))
    summary = json.loads(json.dumps(solution.to_json(), allow_nan=False))
    assert summary["error_law"] is None and len(summary["omitted"]) == 2
    assert summary["deceptive"]["quantities"]["price"] > summary["nash"]["quantities"]["price"]
    assert "Left out: the error law" in str(solution)


def test_a_defence_of_unknown_strength_leaves_only_nash():
    class Secret(Defence):
        def step(self, state, dither, random):
            return state, -dither

    solution = cajole.solve(replace(PAPER, defence={"player1": Secret()}))
    assert "deceptive" not in solution.to_json() and "does not say" in solution.omitted[0]
