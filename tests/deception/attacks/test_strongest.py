from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize, minimize_scalar

import cajole
from cajole.deception.attacks.channel import Channel
from cajole.deception.attacks.screen import screen
from cajole.deception.attacks.steering import pinned_equilibria, steering_gain
from cajole.deception.attacks.strongest import best_coupling, best_matrix_gain, best_scalar_gain, gain_curve
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.equilibria.continuous.nash import model_of
from cajole.errors import InputError
from cajole.games.continuous import ContinuousGame
from cajole.games.markets import cournot
from cajole.games.player import Player
from cajole.leaks.defences import Refresh
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario

PAIR = "player2", "player1"


@pytest.fixture(scope="module")
def paper():
    return cajole.load("resource-allocation")


def duopoly(**settings):
    return Scenario(cournot(intercept=10, cost=[1, 1], capacity=6), **settings)


def test_the_best_scalar_gain_of_the_papers_example(paper):
    attack = best_scalar_gain(paper, *PAIR)
    # The optimum is flat: 0.03 away from it the realised cost is only 2e-4 higher.
    assert attack.leak.gain == pytest.approx(3.231, abs=0.03)
    assert attack.realised[1] == pytest.approx(-10.0141, abs=4e-4)


def test_a_matrix_gain_beats_every_scalar_one_as_realised(paper):
    attack = best_matrix_gain(paper, *PAIR)
    assert attack.realised[1] <= -10.41
    patient = replace(paper, leaks=[attack.leak], learner="baseline", runs=32, rounds=400_000)
    assert cajole.simulate(patient).realised_objectives[:, 1].mean() == pytest.approx(attack.realised[1], abs=0.03)


@pytest.mark.parametrize(("norm", "scalar", "matrix"), [(0.6, -9.25873, -10.21335), (1, -9.76321, -10.69076)])
def test_the_best_coupling_of_a_given_norm(paper, norm, scalar, matrix):
    found = best_coupling(paper, *PAIR, norm)
    assert np.linalg.norm(found.coupling, 2) <= norm + 1e-12
    assert found.objectives[1] == pytest.approx(matrix, abs=1e-5)
    assert Channel.between(paper, *PAIR).outcome(norm / 0.75).objectives[1] == pytest.approx(scalar, abs=1e-5)


@pytest.mark.parametrize(
    ("gain", "cost"), [(4 / 3, -9.7632079735), (2.9738008730, -10.7028569913), (5.2196181335, -11.3420966807)]
)
def test_the_deceivers_cost_at_the_ends_of_each_range_of_gains(paper, gain, cost):
    channel = Channel.between(paper, *PAIR)
    assert channel.model.costs(channel.equilibria(channel.couplings([gain])))[0, 1] == pytest.approx(cost, abs=1e-9)


def test_the_best_gain_on_the_shrunken_sets(paper):
    def cost(gain):
        return paper.game.objectives(deceptive_equilibria(paper, [[gain]], shrunk=True).actions[0])[1]

    best = minimize_scalar(cost, bounds=(3, 5), options={"xatol": 1e-7})
    assert (best.x, best.fun) == pytest.approx((3.96644, -10.955850), abs=1e-5)


@pytest.mark.parametrize(("leader", "cost"), [(0, -6.73225), (1, -8.93291)])
def test_leading_is_worth_less_than_deceiving(paper, leader, cost):
    model = model_of(paper.game)

    def costs(action):
        pinned = np.where(model.owners == leader, np.tile(action, 2), np.nan)[None]
        return model.costs(pinned_equilibria(model, pinned, model.region.centre))[0]

    best = minimize(lambda action: costs(action)[leader], [2.0, 2.0], method="BFGS", jac="3-point")
    assert costs(best.x)[1] == pytest.approx(cost, abs=2e-5)
    assert Channel.between(paper, *PAIR).outcome(0.8).objectives[1] < cost


def test_steering_the_papers_victim(paper):
    found = steering_gain(paper, *PAIR, [0.3, 0.9])
    np.testing.assert_allclose(found.coupling, [[0.186918, 0.567539], [0.560754, 1.702617]], atol=1e-6)
    assert found.feasible and found.stable and found.guaranteed
    assert deceptive_equilibria(replace(paper, leaks=[found.leak])).actions[0, :2] == pytest.approx([0.3, 0.9])
    limit = steering_gain(paper, *PAIR, [1e-9, 1e-9])
    assert limit.objectives[1] == pytest.approx(-12.8914785, abs=1e-6)
    assert not limit.feasible


@settings(max_examples=15)
@given(target=st.floats(0.6, 5.5), refresh=st.floats(0, 0.9))
def test_the_steering_gain_of_a_duopoly_has_its_closed_form(target, refresh):
    found = steering_gain(duopoly(defence=Refresh(refresh)), "firm2", "firm1", target)
    assert found.leak.gain * (1 - refresh) == pytest.approx(4.5 / target - 1.5, abs=1e-8)


def test_a_target_out_of_reach_is_refused(paper):
    with pytest.raises(InputError, match="outside the actions"):
        steering_gain(paper, *PAIR, [6, 1])
    with pytest.raises(InputError, match="shows too little"):
        steering_gain(replace(paper, leaks=[Leak(*PAIR, 1.0, matrix=[[1, 0], [0, 0]])]), *PAIR, [0.3, 0.9])


def test_a_narrow_deceiver_watches_the_coordinate_that_matters():
    victim = Player("victim", {"a": (-3, 3), "b": (-3, 3)}, cost="a^2 + b^2 + y")
    game = ContinuousGame([victim, Player("deceiver", {"y": (-3, 3)}, cost="y^2 + b")])
    attack = best_matrix_gain(Scenario(game, radius=0.25), "deceiver", "victim")
    # She gains K / 2 through b, and pays (0.25 K)^2 / 2 for injecting one of two coordinates of a unit vector.
    # The victim's shrunken bound stops b at -2.75, which is K = 5.5.
    np.testing.assert_allclose(attack.coupling, [[0, 5.5]], atol=0.05)
    assert attack.realised_benefit == pytest.approx(2.75 - (0.25 * 5.5) ** 2 / 2, abs=5e-3)


def test_the_curve_says_where_the_guarantee_ends():
    curve = gain_curve(duopoly(), "firm2", "firm1")
    free = curve.gains > -0.7
    np.testing.assert_allclose(curve.actions[free, 0], 4.5 / (1.5 + curve.gains[free]))
    assert curve.guaranteed.tolist() == (curve.gains > -1.5).tolist()
    assert curve.stable[free].all()


def test_screening_agrees_with_the_full_search_when_capacities_bind():
    market = cournot(
        intercept=100, slope=0.02, cost=[10, 14, 20, 25, 30, 41], capacity=[600, 2500, 1800, 1500, 500, 900]
    )
    scenario = Scenario(
        market, radius={name: each.room / 20 for name, each in zip(market.names, market.sets, strict=True)}
    )
    found = screen(scenario, cajole.solve(market).nash.actions, np.ones(6))
    for deceiver, victim in [(1, 2), (2, 1), (0, 1), (3, 4), (4, 2), (1, 0)]:
        channel = Channel.between(scenario, market.names[deceiver], market.names[victim])
        attack = best_scalar_gain(scenario, market.names[deceiver], market.names[victim])
        at_screened_gain = channel.outcome(found.gains[deceiver, victim])
        assert found.benefits[deceiver, victim] == pytest.approx(at_screened_gain.benefit, rel=0.01)
        assert at_screened_gain.realised_benefit == pytest.approx(attack.realised_benefit, rel=0.01)


def test_a_bound_far_away_does_not_move_the_best_gain():
    markets = (cournot(intercept=10, cost=[1, 1], capacity=capacity) for capacity in (50, 5e7))
    near, far = (best_scalar_gain(Scenario(market), "firm2", "firm1") for market in markets)
    assert far.benefit == pytest.approx(near.benefit, rel=0.005)


def two_firms(transfer="0"):
    north = cajole.Player("north", cajole.Box(0, 9), cost=f"north * (north + south - 12) + {transfer}")
    south = cajole.Player("south", cajole.Box(0, 9), cost=f"south * (north + south - 12) - {transfer}")
    return cajole.ContinuousGame([north, south])


def test_the_best_gain_counts_the_scenario_s_payments():
    paid = cajole.Scenario(two_firms(), [cajole.Payment("north", "south", "3 * south")], radius=0.1)
    net = cajole.Scenario(two_firms("3 * south"), radius=0.1)
    found, expected = (cajole.best_scalar_gain(each, "north", "south") for each in (paid, net))
    assert found.benefit == pytest.approx(expected.benefit) and found.objectives == pytest.approx(expected.objectives)


def test_the_theory_takes_a_bare_market_and_refuses_other_games():
    assert cajole.rest_points(two_firms()).actions[0] == pytest.approx([4, 4])
    for game in cajole.Auction([1, 0.5]), cajole.load("river-basin"):
        for theory in cajole.game_constants, cajole.deceptive_equilibria, cajole.error_law, cajole.leak_sensitivity:
            with pytest.raises(cajole.InputError, match="needs a continuous game"):
                theory(game)
