from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample_games import DECEPTIVE, NASH, PAPER, game_of, paper_with, random_scenario

import cajole
from cajole import Box, Leak, Regulator, Scenario, Schedule
from cajole.deception.theory.equilibrium import family_equilibria
from cajole.deception.theory.error_law import error_law, limit_covariance
from cajole.deception.theory.injection import injection_of
from cajole.deception.theory.rest_point import rest_points
from cajole.engine.symbolic import symbols
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.nash import model_of
from cajole.errors import InputError
from cajole.learners.gradient import Baseline, OnePoint
from cajole.results import standard_error
from cajole.simulation.family import Family

DEFENDED = (0.66586, 1.99919, 2.66238, 0.99572), (-4.4559, -8.1140), (-4.3917, -8.0176)


@pytest.mark.parametrize(
    ("gain", "defence", "actions", "costs", "realised"),
    [
        (0.0, None, (0.66472, 1.99806, 2.66472, 0.99806), (-4.4496, -8.1182), (-4.3854, -8.0540)),
        (0.8, None, (0.48044, 1.43968, 2.75076, 1.25682), (-3.6857, -9.2503), (-3.5856, -9.1114)),
        *[(0.8, defence, *DEFENDED) for defence in ("delay", "mask", "refresh")],
    ],
)
def test_the_papers_rest_points(gain, defence, actions, costs, realised):
    rest = rest_points(paper_with(gain, defence={"player1": defence}), samples=1 << 15)
    assert_allclose(rest.actions[0], actions, rtol=0, atol=3e-5)
    assert_allclose(rest.objectives[0], costs, rtol=0, atol=1e-4)
    assert_allclose(rest.realised[0], realised, rtol=0, atol=2e-4)


@pytest.mark.parametrize(
    ("radius", "honest", "deceived"), [(0.25, 0.00389, 0.00789), (0.125, 0.00138, 0.00222), (0.0625, 0.00049, 0.00054)]
)
def test_the_bias_shrinks_with_the_radius(radius, honest, deceived):
    actions = rest_points(replace(PAPER, radius=radius), [[0.0], [0.8]], 1 << 14).actions
    assert_allclose(np.linalg.norm(actions - [NASH, DECEPTIVE], axis=1), [honest, deceived], rtol=0, atol=2e-5)


def test_the_realised_cost_at_the_best_gain_and_beyond_the_feasible_ones():
    rest = rest_points(PAPER, [[3.231], [5.3]])
    assert rest.realised[0, 1] == pytest.approx(-10.0141, abs=5e-4)
    assert not rest.converged[1] and np.isnan(rest.realised[1]).all()


def test_the_second_moment_of_the_leak():
    injection = injection_of(PAPER)
    idle, unit = injection.at(injection.pack([[0.0], [1.0]])).probes(1 << 15).offsets
    assert (((unit - idle) / 0.25) ** 2).sum(axis=-1).mean() == pytest.approx(0.7758500539, abs=2e-4)


def test_realised_profits_are_exact_in_a_large_linear_market():
    game = cajole.cournot(intercept=100, cost=np.full(60, 10.0), capacity=3)
    rest = rest_points(Scenario(game, [Leak("firm2", "firm1", 2.0)], radius=0.1))
    assert_allclose((rest.objectives - rest.realised)[0, :3], 0.01 * np.array([1 + 2, 1 + 2 + 4, 1]), atol=1e-10)


def test_a_biased_leak_moves_the_rest_point():
    game = game_of((Box(-2, 2), "a^2 + a*b"), (Box(-2, 2), "b^2"))
    rest = rest_points(Scenario(game, [Leak("b", "a", 0.5, bias=0.4)], radius=0.1))
    assert_allclose(rest.actions[0], [0, -0.5 * 0.1 * 0.4], atol=1e-9)


def test_dithering_smooths_a_kink():
    game = game_of((Box(0, 3), "abs(a - 1) + 0.5 * a"))
    assert rest_points(Scenario(game, radius=0.1)).actions[0, 0] == pytest.approx(0.95, abs=1e-6)


def test_a_leak_that_cannot_be_traced():
    class Rounded(Leak):
        def step(self, state, dither, shape, random):
            return state, np.array([float(dither[0])])

    game = game_of((Box(0, 6), "a * (a + b - 9)"), (Box(0, 6), "b * (a + b - 9)"))
    assert_allclose(rest_points(Scenario(game, [Rounded("b", "a", 0.5)]), samples=64).actions[0], [2.25, 3.375])


def assert_simulation_meets_the_rest_point(scenario):
    simulation, rest = cajole.simulate(scenario, runs=64, rounds=40_000, threads=1), rest_points(scenario)
    # Against a limit, the jitter is one-sided and leaves a bias of the order of the step.
    for samples, theory, slack in (
        (simulation.final_actions, rest.actions, 2e-3),
        (simulation.realised_objectives, rest.realised, 0.02),
    ):
        assert (np.abs(samples.mean(axis=0) - theory[0]) < 4.5 * standard_error(samples) + slack).all()


@pytest.mark.parametrize("seed", range(6))
def test_simulated_random_games_meet_their_rest_points(seed):
    assert_simulation_meets_the_rest_point(random_scenario(seed, pull=2.0)[0])


@pytest.mark.parametrize("learner", ["two-point", "sinusoid"])
def test_so_do_learners_that_a_delay_does_not_protect(learner):
    assert_simulation_meets_the_rest_point(replace(PAPER, learner=learner, defence={"player1": "delay"}))


@pytest.mark.parametrize(("gain", "actions", "trace"), [(0.8, DECEPTIVE, 5618), (0.0, NASH, 6269)])
def test_the_large_k_law_of_the_papers_loop(gain, actions, trace):
    model = model_of(PAPER.game)
    jacobian = model.jacobian(actions[None], Couplings.between(PAPER.game.slices, {(1, 0): 0.75 * gain * np.eye(2)}))[0]
    noise = np.diag(np.repeat(2 * rest_points(paper_with(gain)).realised[0] ** 2 / 0.25**2, 2))
    assert np.trace(limit_covariance(3 * jacobian, 9 * noise)) == pytest.approx(trace, rel=0.003)
    assert error_law(paper_with(gain)).mean_square(1) == pytest.approx(trace, rel=0.03)


@pytest.mark.parametrize(
    "scenario",
    [
        *[replace(PAPER, learner=learner) for learner in ("baseline", "residual", "averaged", "two-point")],
        replace(PAPER, learner={"player1": "two-point", "player2": "averaged"}, noise=1.0),
        Scenario(game_of((cajole.Ball([0, 0], 1), "(a_1 - 2)^2 + a_2^2 + a_2*b"), (Box(-1, 1), "b^2 + a_2"))),
    ],
)
def test_the_error_law_meets_simulation(scenario):
    final = cajole.simulate(scenario, runs=512, rounds=40_000, threads=1).final_actions
    errors, law = ((final - rest_points(scenario).actions) ** 2).sum(axis=1), error_law(scenario)
    assert errors.mean() == pytest.approx(law.mean_square(40_000), abs=4 * standard_error(errors))
    assert law.rounds_for(law.mean_square(1234) ** 0.5) == pytest.approx(1234)


def test_steps_that_the_law_does_not_serve():
    short = error_law(replace(PAPER, learner=OnePoint(Schedule(0.2))))
    assert short.decay < 0.5 and short.rounds_for(0.1) == np.inf
    with pytest.raises(InputError, match="1 / round"):
        error_law(replace(PAPER, learner=Baseline(0.005)))
    with pytest.raises(InputError, match="hold an action"):
        error_law(replace(PAPER, leaks=(), every=5))


def duopoly(*leaks):
    players = [
        cajole.Player("p1", Box(30, 100), payoff="(100 - (p1 - p2) / 0.2) * (p1 - 30)"),
        cajole.Player("p2", Box(30, 100), payoff="(p1 - p2) / 0.2 * (p2 - 30)"),
    ]
    return Scenario(cajole.ContinuousGame(players), leaks, radius=1e-3)


def holding(target, rate=1e-7):
    return Regulator(target=target, rate=rate, lowest=-1, highest=1.2)


def test_regulators_rest_where_they_meet_their_targets():
    assert cajole.solve("extremum-seeking").gains[0] == pytest.approx(0.6835, abs=5e-5)
    alone = cajole.solve(duopoly(Leak("p2", "p1", holding(1000))))
    assert_allclose([*alone.gains, *alone.deceptive.actions], [0.7928932188, 58.2842712475, 44.1421356237], rtol=1e-6)
    assert rest_points(alone.scenario).realised[0, 1] == pytest.approx(1000)
    mutual = cajole.solve(duopoly(Leak("p1", "p2", holding(1200)), Leak("p2", "p1", holding(1800, 5e-8))))
    assert_allclose(mutual.deceptive.actions, [69.7464983393, 55.7847661120], rtol=1e-6)
    assert_allclose(mutual.gains, [0.45852787, 0.84808051], atol=1e-6)


def test_a_regulator_that_cannot_meet_its_target_rests_at_a_limit():
    assert cajole.solve(paper_with(Regulator(target=-11, rate=1e-4, lowest=-0.9, highest=4.5))).gains == [4.5]
    assert cajole.solve(duopoly(Leak("p2", "p1", holding(750, -1e-7)))).gains[0] == pytest.approx(-1)


def test_a_family_of_targets():
    target = symbols("target", 1)
    found = family_equilibria(
        Family(duopoly(Leak("p2", "p1", holding(target[0]))), target, np.array([[500.0], [750], [1000]]))
    )
    assert_allclose(found["deceptive_objective"][:, 1], [500, 750, 1000], rtol=1e-6)
