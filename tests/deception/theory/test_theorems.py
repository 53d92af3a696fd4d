import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sample_games import PAPER, game_of, paper_with, quadratic_game, random_scenario

import cajole
from cajole import Box, Leak, Scenario
from cajole.deception.theory.bounds import error_bounds, game_constants
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.deception.theory.injection import injection_of
from cajole.deception.theory.rest_point import rest_points
from cajole.deception.theory.sensitivity import leak_sensitivity, profitable_gains
from cajole.equilibria.continuous.monotone import monotonicity
from cajole.equilibria.continuous.nash import model_of, require_nash
from cajole.errors import InputError


def close(value, digits=9):
    return pytest.approx(value, rel=10.0**-digits, abs=10.0**-digits)


@pytest.fixture(scope="module")
def paper():
    return cajole.solve(PAPER)


def test_the_papers_constants(paper):
    constants = paper.constants
    assert not constants.exact
    assert (constants.honest.modulus, constants.cross[1, 0], constants.margin) == close((1, 1, 0.4))
    assert constants.deceived.modulus == close(2.3 - math.sqrt(1.09))
    assert constants.own == close([math.hypot(2 + 0.45 * math.sqrt(13 / 3), 1), math.hypot(2.9, 1)])
    assert (*constants.matrix_bounds, *constants.noise_bounds) == close((1.3, 0.3 * math.sqrt(2)))
    assert constants.reaches == close([0.25, 0.5948528137])
    assert 0.25 / constants.largest_share == close(1.0506800768)
    assert (constants.lipschitz, constants.largest_cost, constants.diameter) == close((4.9628544325, 61.5613022576, 10))


def test_theorem_1_and_its_corollary(paper):
    bounds, sharp = paper.bounds, paper.sharp_bounds
    assert (bounds.alpha, bounds.q, bounds.C, bounds.R, bounds.M) == close(
        (303.4287059, 1.2, 7.2, 6012.811131, 2728651.634)
    )
    assert (sharp.q, sharp.C, sharp.R, sharp.M) == close((3.767908047, 5.129191725, 687.4876453, 197163.4597))
    assert bounds.vacuous and not sharp.vacuous
    assert bounds.budget(0.01) == pytest.approx((9.1e-4, 6.6e14), rel=0.01)
    assert bounds.mean_square(10**6) == close(2728651.634 / 0.0625e6 + 6012.811131 * 0.0625)
    assert (bounds.shift, sharp.shift, bounds.shift_from_end) == close((3.1622776602, 1.0071193735, 0.9092953467))
    assert np.linalg.norm(paper.deceptive.actions - paper.nash.actions) == close(0.6538521527)


def test_the_ranges_of_gains(paper):
    theory = paper.leaks[0]
    assert (theory.sufficient, theory.feasible) == close((4 / 3, 5.2196181335))
    assert theory.monotone == close((-2, math.inf)) and theory.guaranteed == close((-2, math.inf), 6)
    assert theory.profitable == close((0, 5.2196181335))


def test_the_papers_sensitivities(paper):
    slopes = paper.leaks[0].sensitivity
    assert slopes.actions == close([-1 / 3, -1, 1 / 6, 1 / 2]) and slopes.objectives == close([10 / 9, -17 / 9])
    assert not (slopes.immune or slopes.one_sided)
    # The penalty's Hessian is only half-way smooth at Nash, so central differences err by 0.118 sqrt(h).
    ahead, behind = deceptive_equilibria(PAPER, [[1e-6], [-1e-6]]).actions
    assert_allclose((ahead - behind) / 2e-6, slopes.actions, atol=5e-4)


def test_only_condition_13_failing_still_gives_an_answer():
    solution = cajole.solve(paper_with(2.0))
    assert solution.constants.margin < 0 and solution.guarantee == "global"
    assert solution.bounds is None and solution.sharp_bounds is not None
    with pytest.raises(InputError, match="sharp=True"):
        error_bounds(paper_with(2.0))
    assert cajole.solve(paper_with(-2.5)).guarantee == "local"


def test_a_game_that_would_show_a_transposed_matrix():
    matrices = [
        [[4, 1, 2, -1], [1, 3, 0, 1], [2, 0, 1, 0], [-1, 1, 0, 0]],
        [[0, 0, -1, 2], [0, 1, 1, 0], [-1, 1, 3, 1], [2, 0, 1, 5]],
    ]
    game = quadratic_game(matrices, [[-4, -3, 1, 2], [2, -1, -3, -6]], [Box([-5, -5], 5)] * 2)
    solution = cajole.solve(Scenario(game, [Leak("b", "a", 0.5, matrix=[[0.5, 0.4], [-0.2, 0.3]])], radius=0.25))
    assert solution.nash.actions == close([0.6680851064, 0.5191489362, 0.7914893617, 0.7744680851])
    assert solution.deceptive.actions == close([0.5732610083, 0.2580089343, 0.8373415991, 0.8032272769])
    assert solution.constants.exact and solution.constants.honest.modulus == close(2.3166638429)
    slopes = solution.leaks[0].sensitivity
    assert slopes.actions == close([-0.1953463105, -0.5563241286, 0.1010140335, 0.0579357175])
    assert slopes.objectives[1] == close(-0.7114726409)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 6.0]))
def test_sensitivities_meet_finite_differences(seed, pull):
    scenario, _ = random_scenario(seed, pull=pull)
    slopes, model = leak_sensitivity(scenario), model_of(scenario.game)
    rest = [0.0] * (len(scenario.leaks) - 1)
    ends = deceptive_equilibria(scenario, [[1e-5, *rest], [-1e-5, *rest]]).actions
    assert_allclose(slopes.actions, -np.diff(ends, axis=0)[0] / 2e-5, atol=1e-7)
    assert_allclose(slopes.objectives, -np.diff(model.objectives(ends), axis=0)[0] / 2e-5, atol=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 6.0]))
def test_the_bounds_hold_with_active_constraints(seed, pull):
    scenario, field = random_scenario(seed, curved=0.0, pull=pull)
    constants, model = game_constants(scenario), model_of(scenario.game)
    size = scenario.game.dimension
    jacobian = np.array([field(axis) - field(np.zeros(size)) for axis in np.eye(size)])
    assert constants.exact and constants.deceived.modulus == close(np.linalg.eigvalsh(jacobian + jacobian.T)[0] / 2)
    assert constants.margin <= constants.deceived.modulus
    bounds = error_bounds(scenario, constants, sharp=True)
    deceptive, shrunken = (deceptive_equilibria(scenario, shrunk=shrunk).actions[0] for shrunk in (False, True))
    assert np.linalg.norm(deceptive - require_nash(model.game)) <= min(bounds.shift, bounds.shift_from_end) + 1e-12
    assert np.linalg.norm(deceptive - shrunken) <= bounds.shrinkage
    assert np.linalg.norm(rest_points(scenario).actions[0] - shrunken) <= np.linalg.norm(bounds.biases) / bounds.modulus


def test_immunity():
    game = game_of((Box(-2, 2), "a^2 + b_2"), (Box([-2, -2], 2), "b_1^2 + b_2^2 + a"))
    blind, seeing = (Scenario(game, [Leak("b", "a", 1.0, matrix=m)]) for m in ([[1], [0]], [[0], [1]]))
    assert leak_sensitivity(blind).immune and not leak_sensitivity(blind).immune_to_matrices
    assert not leak_sensitivity(seeing).immune
    assert leak_sensitivity(replace(seeing, defence="refresh")).immune
    apart = game_of((Box(-2, 2), "(a - b)^2"), (Box(-2, 2), "(b - 1)^2 + a"))
    assert leak_sensitivity(Scenario(apart, [Leak("b", "a", 1.0)])).immune_to_matrices


def test_a_limit_holds_the_victim_until_the_gain_is_large():
    def slopes(pull):
        game = game_of((Box(0, 2), f"a^2 + {pull} * a + b"), (Box(-2, 2), "b^2 - a"))
        return leak_sensitivity(Scenario(game, [Leak("b", "a", 0.1)]))

    assert not slopes(1).actions.any() and not slopes(1).immune and not slopes(1).one_sided
    assert slopes(0).one_sided
    # She leaves her limit once the gain is below -1, and the deceiver wants her as high as can be.
    game = game_of((Box(0, 2), "a^2 + a + b"), (Box(-2, 2), "b^2 - a"))
    assert profitable_gains(Scenario(game, [Leak("b", "a", 0.1)], radius=0.1)) == pytest.approx((-19, -1), abs=1e-4)


def test_profit_ends_where_the_victim_is_pushed_too_far():
    # The victim ends at -K / 2, and the deceiver is better off while that lies between 0 and 1.
    game = game_of((Box(-2, 2), "a^2 + b"), (Box(-2, 2), "b^2 + (a - 0.5)^2"))
    assert profitable_gains(Scenario(game, [Leak("b", "a", 0.1)])) == pytest.approx((-2, 0), abs=1e-4)


def test_logit_pricing_is_only_locally_monotone():
    solution = cajole.solve("logit-pricing")
    assert solution.constants.honest.modulus == pytest.approx(-0.40, abs=0.005)
    assert (solution.guarantee, solution.others) == ("local", {"nash": [], "deceptive": []})
    assert solution.bounds is None and "guarantee is local" in " ".join(solution.text(details=True).split())


@pytest.mark.parametrize("seed", range(6))
def test_rescaling_costs_never_turns_monotonicity_off(seed):
    scenario, _ = random_scenario(seed)
    scales = 10.0 ** np.random.default_rng(seed).uniform(-6, 6, len(scenario.game.players))
    players = [
        replace(player, cost=lambda x, cost=player.cost, scale=scale: scale * cost(x))
        for player, scale in zip(scenario.game.players, scales, strict=True)
    ]
    found = [monotonicity(model_of(game)) for game in (scenario.game, cajole.ContinuousGame(players))]
    assert found[0].holds and found[1].holds
    assert_allclose(found[1].weights * scales / (found[1].weights * scales).max(), found[0].weights, rtol=1e-6)


@pytest.mark.parametrize(
    ("up", "down", "holds"), [(100, 0.03, True), (100, 0.05, False), (100, -50, True), (1e6, 0, True)]
)
def test_two_players_are_monotone_on_some_scale_exactly_when_their_effects_multiply_to_less_than_one(up, down, holds):
    game = game_of((Box(-1, 1), f"a^2 + {up}*a*b"), (Box(-1, 1), f"b^2 + {down}*a*b"))
    assert monotonicity(model_of(game)).holds == holds


def test_a_kink_is_not_mistaken_for_a_quadratic():
    for sign, holds in (("+", True), ("-", False)):
        found = monotonicity(model_of(game_of((Box(-1, 1), f"a^2 {sign} abs(a - 0.2) / 10"))))
        assert (found.exact, found.holds) == (False, holds)


@pytest.mark.parametrize("gains", [[0.5], [[0.5, 0.5]], [[np.eye(3)]], [], [["a"]]])
def test_gains_of_the_wrong_shape_are_refused(gains):
    with pytest.raises(InputError, match="list of rows"):
        rest_points(PAPER, gains)


def test_a_leak_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no leak 1"):
        leak_sensitivity(PAPER, 1)


@pytest.mark.parametrize("fixed", [0, 1e5])
def test_derivatives_of_a_black_box_meet_the_traced_ones(fixed):
    def twin(number):
        return game_of(
            (Box(0, 3), lambda a, b: fixed + number.exp(a) - 3 * a + 0.3 * a * b**2),
            (Box(0, 2), lambda a, b: (b - 1) ** 2 + a * b / 3),
        )

    found = [cajole.solve(Scenario(twin(number), [Leak("b", "a", 0.4)], radius=0.05)) for number in (np, math)]
    assert [injection_of(solution.scenario).model.exact for solution in found] == [True, False]
    assert_allclose(*(solution.deceptive.actions for solution in found), atol=1e-6)
    assert_allclose(*(solution.leaks[0].sensitivity.objectives for solution in found), rtol=1e-2)
    assert_allclose(*(solution.rests.realised for solution in found), atol=1e-5)
