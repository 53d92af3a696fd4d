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


def test_the_default_is_five_hundred_times_quicker_than_the_paper():
    # The paper's rule needs 560,000 rounds for a mean squared error of 0.01.
    final = cajole.simulate(PAPER, learner="baseline", runs=1024, rounds=1120, threads=1).final_actions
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
