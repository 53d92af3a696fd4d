"""The scale of each player's payoffs, against brute force."""

import itertools

import numpy as np
import pytest

import cajole
from cajole import Auction, FiniteGame, Payment, Scenario, play_round
from cajole.learners.learner import SCALES
from cajole.simulation.scales import payoff_scales


class Curious(cajole.Learner):
    scales = SCALES

    def begin(self, seat):
        return {}

    def act(self, state, turn):
        return state, turn.any()

    def learn(self, state, feedback, turn):
        return state


def assert_figures(found, rows, rel):
    expected = {"lowest": rows.min(), "highest": rows.max(), "spread": np.ptp(rows, axis=1).max()}
    for name, figure in expected.items():
        assert found[name] == pytest.approx(figure, rel=rel, abs=1e-12), name


def test_a_table_has_them_exactly_and_net_of_payments():
    payoffs = np.random.default_rng(0).normal(size=(3, 2, 3, 4))
    scenario = Scenario(FiniteGame(payoffs), [Payment(1, 2, "0.7 * a2 * a3")], Curious())
    for player, (found, table) in enumerate(zip(payoff_scales(scenario), scenario.table().payoffs, strict=True)):
        rows = np.moveaxis(table, player, -1).reshape(-1, table.shape[player])
        assert_figures({name: figures[0] for name, figures in found.items()}, rows, 1e-12)
        assert found["means"][0] == pytest.approx(rows.mean(axis=0))


@pytest.mark.parametrize("format", ["first-price", "all-pay"])
def test_each_private_value_has_its_own(format):
    values = {0.3: 0.01, 0.6: 0.39, 1.0: 0.6}
    scenario = Scenario(Auction([values, 0.8], format, tick=0.1), [Payment(2, 1, "0.2 * v1 * (b2 == 0)")], Curious())
    found = payoff_scales(scenario)[0]
    for context, value in enumerate(values):
        rows = np.array([play_round(scenario, [0, bid], [value, 0.8]).counterfactuals[0] for bid in range(9)])
        assert_figures({name: figures[context] for name, figures in found.items()}, rows, 1e-12)
        assert found["means"][context, : rows.shape[1]] == pytest.approx(rows.mean(axis=0), abs=0.002)


def test_among_too_many_profiles_a_sample_finds_the_extremes():
    scenario = Scenario(Auction([1.0] * 6, "all-pay", tick=0.05), learner=Curious())
    corners = itertools.product([0, 19, 20], repeat=2)
    rows = np.array([play_round(scenario, [0, *corner, 0, 0, 0]).counterfactuals[0] for corner in corners])
    assert_figures({name: figures[0] for name, figures in payoff_scales(scenario)[0].items()}, rows, 1e-12)
