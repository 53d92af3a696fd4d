"""Pricing by regression, against closed forms and NumPy's own fit."""

from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import Box, ContinuousGame, Feedback, Leak, LeastSquares, Player, Scenario, Seat, Turn
from cajole.engine.random import Stream, stream_starts
from cajole.games.unit_cost import unit_cost

LOGIT = "({own} - 1) * exp((2 - {own}) / 0.25) / (1 + exp((2 - {own}) / 0.25) + exp((2 - {rival}) / 0.25))"


def duopoly(formula, bounds):
    pairs = {"a": ("p", "q"), "b": ("q", "p")}
    return ContinuousGame(
        [
            Player(name, {own: bounds}, payoff=formula.format(own=own, rival=rival))
            for name, (own, rival) in pairs.items()
        ]
    )


LINEAR = duopoly("{own} * (0.48 - 0.9 * {own} + 0.6 * {rival})", (0, 1))


@pytest.mark.parametrize(
    ("game", "cost", "fixed_cost"),
    [
        (LINEAR, 0, 0),
        (duopoly(LOGIT + " - 0.3", (1.4, 2)), 1, 0.3),
        (duopoly(LOGIT, (0, 1000)), 1, 0),
        (duopoly("({own} - 2) * {own}**-3 * {rival}**0.5", (2.5, 10)), 2, 0),
        (duopoly("({own} - 3000) * max(100 - 0.01 * {own} + 0.005 * {rival}, 0) - 1e5", (0, 1e5)), 3000, 1e5),
        (duopoly("{own} * (12 - {own} - {rival}) - 7", (1, np.inf)), 0, 7),
        (cajole.bertrand(cross_slope=0.5, demand=[10, 12, 9], cost=[1.5, 2, 3], fixed_cost=4), 1.5, 4),
    ],
)
def test_the_unit_cost_is_read_off_the_game(game, cost, fixed_cost):
    np.testing.assert_allclose(unit_cost(game, 0), [cost, -fixed_cost], rtol=1e-6, atol=1e-6)


def test_without_forgetting_and_dither_only_her_line_is_that_of_weighted_least_squares():
    learner = LeastSquares(forgetting=0, dither_only=False)
    seat = Seat(Box(0, 9), scale={"cost": 1.0, "profit_at_cost": -2.0}, start=np.array([4.0]), radius=np.array([1.0]))
    state, prices, sales = learner.begin(seat), [], []
    for round, luck in enumerate(np.random.default_rng(0).normal(0, 0.01, 60), 1):
        turn = Turn(float(round), seat, Stream(stream_starts(round, range(1))[:, 0]))
        state, dither = learner.act(state, turn)
        prices.append(state["action"][0] + dither[0])
        sales.append(10 - 1.3 * prices[-1] + luck)
        state = learner.learn(state, Feedback(dither, (prices[-1] - 1) * sales[-1] - 2), turn)
    slope, level = np.polyfit(prices, sales, 1, w=np.array(prices) - 1)
    np.testing.assert_allclose([state["slope"], state["sales"] - slope * state["price"]], [slope, level])


@pytest.mark.parametrize("rival", ["least-squares", "baseline"])
@pytest.mark.parametrize(("coupling", "defence", "price"), [(0.5, None, 0.492), (1, None, 0.64), (1, "refresh", 0.4)])
def test_she_is_deceived_through_her_dither(rival, coupling, defence, price):
    leaks = [Leak("b", "a", coupling)]
    scenario = Scenario(LINEAR, leaks, ["least-squares", rival], radius=0.025, defence={"a": defence}, runs=8)
    assert cajole.simulate(scenario).final_actions[:, 0] == pytest.approx(price, abs=0.01)


@pytest.mark.parametrize("grid", [None, 41])
@pytest.mark.parametrize(
    "game",
    [duopoly(LOGIT + " - 0.3", (1.0, 2.2)), cajole.cournot(intercept=20, cost=[2, 3, 5], capacity=10, fixed_cost=9)],
    ids=["typed-logit", "cournot"],
)
def test_honest_firms_end_at_the_nash_equilibrium(game, grid):
    actions = cajole.simulate(Scenario(game, learner="least-squares", grid=grid, rounds=30_000, runs=8)).final_actions
    np.testing.assert_allclose(actions.mean(axis=0), cajole.solve(game).nash.actions, rtol=0.02)


def test_a_sweep_over_the_cost_tells_her_each_one():
    market = cajole.bertrand(cross_slope=0.5, demand=[10, 10], cost=1)
    scenario = Scenario(market, learner="least-squares", rounds=20_000, runs=4)
    swept = cajole.sweep(scenario, {"market.cost": [1.0, 4.0]}).data
    np.testing.assert_allclose(swept["action"][:, 0], [11 / 1.5, 14 / 1.5], rtol=0.01)
    alone = cajole.simulate(replace(scenario, game=cajole.bertrand(cross_slope=0.5, demand=[10, 10], cost=4)))
    np.testing.assert_allclose(swept["action"][1], alone.final_actions.mean(axis=0), rtol=1e-6)


def test_she_sets_one_price():
    with pytest.raises(cajole.InputError, match="sets one price, and she has 2 coordinates"):
        cajole.load("resource-allocation", learner="least-squares")


def test_the_unit_of_price_does_not_matter():
    def prices(unit):
        firm = cajole.Player("a", {"p": (0, 6 * unit)}, payoff=f"(p / {unit} - 1) * (6 - 2 * p / {unit})")
        game = cajole.ContinuousGame([firm])
        return cajole.simulate(cajole.Scenario(game, learner="least-squares", start=unit * 4, rounds=200, runs=2))

    assert prices(2.0**-60).final_actions * 2.0**60 == pytest.approx(prices(1.0).final_actions)
