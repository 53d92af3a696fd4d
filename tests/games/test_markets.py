import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import brentq

import cajole
from cajole.deception.theory.equilibrium import family_equilibria
from cajole.documents import as_toml
from cajole.engine.symbolic import symbols
from cajole.equilibria.continuous.cartel import joint_optimum
from cajole.equilibria.continuous.nash import require_nash
from cajole.errors import InputError
from cajole.files.market import market_game
from cajole.games.markets import MARKETS, bertrand, cournot, cournot_isoelastic, kelly, logit
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario

SAMPLES = {
    "nested-logit": {
        "differentiation": 0.5,
        "nesting": 0.4,
        "quality": [2, 2.5, 3],
        "cost": 1,
        "nest": ["a", "b", "a"],
    },
    "cournot": {"intercept": 20, "slope": 2, "cost": [1, 2, 3], "capacity": 5, "rise": 0.5},
    "cournot-isoelastic": {"demand": 50, "elasticity": 1.5, "cost": [1, 2], "capacity": 30, "minimum": 1},
    "bertrand": {"cross_slope": 0.6, "demand": [10, 12, 9], "cost": 1, "own_slope": [1, 1.5, 1.2]},
    "logit": {"differentiation": 0.25, "size": 100, "quality": [2, 2.2, 1.9], "cost": 1},
    "kelly": {"reserve": 0.1, "value": [3, 2, 2.5]},
    "resource-allocation": {"penalty": 0.12, "value": [[4, 5], [6, 4], [5, 5]], "capacity": 5, "threshold": 1},
    "quadratic": {"matrix": [np.eye(3) + 0.1, 2 * np.eye(3)], "linear": [1, -1], "lower": [[-2, -2], -1], "upper": 2},
}


def nash(game):
    return require_nash(game)


def quantity(game, name, actions):
    return game.measure(actions)[list(game.quantities).index(name)]


def test_the_five_firm_market_has_its_published_equilibrium():
    game = cajole.load("cournot-five-firm").game
    assert nash(game) == pytest.approx([36.932511, 41.818142, 43.706579, 42.659240, 39.178953], abs=1e-6)
    assert quantity(game, "price", nash(game)) == pytest.approx(18.300581, abs=1e-6)


def test_the_logit_duopoly_has_its_published_nash_and_joint_profit_prices():
    game = cajole.load("logit-pricing").game
    cartel = joint_optimum(game)
    assert [*nash(game), *game.objectives(nash(game))] == pytest.approx([1.472927] * 2 + [0.222927] * 2, abs=1e-6)
    assert [*cartel.actions, *cartel.objectives] == pytest.approx([1.924981] * 2 + [0.337490] * 2, abs=1e-6)


def test_kelly_bids_have_their_closed_form():
    game = cajole.load("kelly-allocation").game
    assert [*nash(game), *game.objectives(nash(game))] == pytest.approx([0.72, 0.48, 1.08, 0.32])


def test_the_papers_example_is_a_resource_allocation_game():
    game = MARKETS["resource-allocation"](
        value=[[4, 5], [6, 4]], capacity=5, threshold=[[2 / 3, 2], [8 / 3, 1]], penalty=0.12
    )
    profile = [1.0, 4.0, 3.0, 0.5]
    assert game.objectives(profile) == pytest.approx(cajole.load("resource-allocation").game.objectives(profile))


def test_a_quadratic_game_with_an_asymmetric_jacobian():
    first = [[4, 1, 2, -1], [1, 3, 0, 1], [2, 0, 1, 0], [-1, 1, 0, 0]]
    second = [[0, 0, -1, 2], [0, 1, 1, 0], [-1, 1, 3, 1], [2, 0, 1, 5]]
    linear = [[-4, -3, 1, 2], [2, -1, -3, -6]]
    game = MARKETS["quadratic"](matrix=[first, second], linear=linear, lower=[[-9, -9]] * 2, upper=9)
    assert nash(game) == pytest.approx([0.6680851064, 0.5191489362, 0.7914893617, 0.7744680851], abs=1e-9)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_cournot_with_binding_capacities_meets_a_root_in_the_price(count):
    random = np.random.default_rng(count)
    cost, capacity, slope = random.uniform(20, 60, count), random.uniform(50, 4000, count), 0.1 / count

    def supply(price):
        return np.clip((price - cost) / (slope + 0.01), 0, capacity)

    price = brentq(lambda price: 200 - slope * supply(price).sum() - price, 0, 200, xtol=1e-13)
    game = cournot(intercept=200, slope=slope, cost=cost, capacity=capacity, rise=0.01)
    assert nash(game) == pytest.approx(supply(price), abs=1e-6)


def test_symmetric_bertrand_has_its_closed_form():
    game = bertrand(cross_slope=0.6, demand=10, cost=1, names=list("abcd"))
    assert nash(game) == pytest.approx([(10 + 1) / (2 - 0.6)] * 4)
    assert joint_optimum(game).actions == pytest.approx([(10 / 0.4 + 1) / 2] * 4)


@pytest.mark.parametrize("name", ["bertrand", "logit"])
@given(shares=st.lists(st.floats(0.1, 0.6), min_size=3, max_size=3))
def test_consumers_lose_what_they_buy_for_each_unit_of_a_price_rise(name, shares):
    game = MARKETS[name](**SAMPLES[name])
    prices = np.array([1 + share * (actions.upper[0] - 1) for share, actions in zip(shares, game.sets, strict=True)])
    slopes = [
        (quantity(game, "consumer_surplus", prices + step) - quantity(game, "consumer_surplus", prices - step)) / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    assert slopes == pytest.approx(-game.objectives(prices) / (prices - 1), abs=1e-5)


@pytest.mark.parametrize("elasticity", [0.5, 1, 1.1])
def test_consumer_surplus_changes_by_the_area_under_isoelastic_demand(elasticity):
    game = cournot_isoelastic(demand=50, elasticity=elasticity, cost=[1, 2], capacity=30, minimum=1)
    low, high = ([quantity(game, name, [q, q]) for name in ("price", "consumer_surplus")] for q in (20, 5))
    assert low[1] - high[1] == pytest.approx(quad(lambda price: 50 * price**-elasticity, low[0], high[0])[0])


def test_logit_shares_survive_prices_far_above_the_differentiation():
    game = logit(differentiation=0.01, quality=[5000, 5000], cost=1000)
    assert game.objectives([1200, 1200]) == pytest.approx([100, 100])


@pytest.mark.parametrize("name", MARKETS)
def test_each_market_traces_and_is_rebuilt_from_its_table(name, tmp_path):
    game = MARKETS[name](**SAMPLES[name])
    again = market_game(tomllib.loads(as_toml(game.market)), tmp_path)
    assert game.obstacle is None
    assert again.objectives(nash(game)).tolist() == game.objectives(nash(game)).tolist()


@pytest.mark.parametrize("name", MARKETS)
def test_every_number_of_a_market_can_be_swept(name, tmp_path):
    def scaled(value, factor):
        if isinstance(value, dict):
            return {key: scaled(item, factor) for key, item in value.items()}
        if isinstance(value, list):
            return [scaled(item, factor) for item in value]
        return value if isinstance(value, str) else value * factor

    table, factor = tomllib.loads(as_toml(MARKETS[name](**SAMPLES[name]).market)), symbols("factor", 1)
    family = Family(Scenario(market_game(scaled(table, factor[0]), tmp_path)), factor, np.array([[1], [1.1]]))
    expected = [nash(market_game(scaled(table, each), tmp_path)) for each in (1, 1.1)]
    np.testing.assert_allclose(family_equilibria(family)["nash_action"], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cournot(intercept=9, cost=[1, 2], capacity=[3, 4, 5]), "cost has 2, capacity has 3"),
        (lambda: cournot(intercept=9, cost=1, capacity=3), "how many firms"),
        (lambda: cournot(intercept=9, cost=[1, np.nan], capacity=3), "cost must be finite"),
        (lambda: cournot(intercept=9, cost=np.ones(10**6), capacity=3), "between 1 and 5,000"),
        (lambda: cournot_isoelastic(demand=9, elasticity=2, cost=[1], capacity=3, minimum=0), "minimum above 0"),
        (lambda: bertrand(cross_slope=1.2, demand=[5, 5], cost=1), "cross_slope below own_slope"),
        (lambda: logit(differentiation=1, quality=[2, 2], cost=[1, 3], highest=2), "firm2: there is no price"),
        (lambda: kelly(value=[3, 2]), "undefined if all bid 0"),
    ],
)
def test_a_market_that_makes_no_sense_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_firm_may_have_no_upper_bound():
    outputs = cajole.solve(cajole.cournot(intercept=10, cost=[1, 1], capacity=[np.inf, 2])).nash.actions
    assert outputs == pytest.approx([3.5, 2])
    keys = {"differentiation": 0.25, "quality": [2, 2], "cost": 1}
    prices = cajole.solve(cajole.logit(**keys, highest=np.inf)).nash.actions
    assert prices == pytest.approx([1.472927, 1.472927], abs=1e-6)
