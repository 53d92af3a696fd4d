"""Markets whose rows are the plants or products of fewer owners, and nested logit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole

PLANTS = Path(__file__).parent / "data" / "german-plants.csv"
"""Capacities and costs from the model in r-forge/electricity."""


@given(st.lists(st.sampled_from("ABC"), min_size=2, max_size=6), st.sampled_from(["cournot", "bertrand", "logit"]))
def test_an_owner_earns_what_her_rows_would_as_firms_of_their_own(owners, market):
    random, count = np.random.default_rng(len(owners)), len(owners)
    keys = {
        "cournot": {"intercept": 30, "capacity": random.uniform(3, 9, count), "rise": 0.2},
        "bertrand": {"cross_slope": 0.4, "demand": random.uniform(9, 12, count)},
        "logit": {"differentiation": 0.7, "quality": random.uniform(2, 3, count)},
    }[market] | {"cost": random.uniform(1, 2, count)}
    apart, together = getattr(cajole, market)(**keys), getattr(cajole, market)(**keys, owner=owners)
    actions = dict(zip(apart.names, random.uniform(2, 3, count), strict=True))
    profile = np.array([actions[name] for name in together.coordinates])
    earned = apart.objectives(np.array(list(actions.values())))
    assert together.objectives(profile) == pytest.approx(
        [earned[np.equal(owners, name)].sum() for name in together.names]
    )
    assert together.measure(profile) == pytest.approx(apart.measure(np.array(list(actions.values()))))


def test_a_table_of_plants_has_the_equilibrium_of_the_merit_order(tmp_path):
    market = cajole.read_market("cournot", PLANTS, {"intercept": 211.1123, "slope": 0.00378051})
    assert market.names == ("RWE", "EON", "Vattenfall", "EnBW") and market.coordinates[8] == "EON_nuclear"
    nash = cajole.solve(market).to_json()["nash"]
    rows = [line.split(",") for line in PLANTS.read_text(encoding="utf-8").splitlines()[1:]]
    for owner, plant, cost, capacity in rows:
        output = sum(value for name, value in nash["actions"].items() if name.startswith(owner))
        margin = nash["quantities"]["price"] - 0.00378051 * output - float(cost)
        if abs(margin) > 1e-6:
            assert nash["actions"][f"{owner}_{plant}"] == pytest.approx(float(capacity) * (margin > 0), abs=1e-5)
    (tmp_path / "again.toml").write_text(cajole.load(market).toml(), encoding="utf-8")
    assert cajole.load(tmp_path / "again.toml").game.coordinates == market.coordinates


@pytest.mark.parametrize("nesting", [0.0, 0.6])
def test_nested_logit_prices_meet_their_first_order_conditions(nesting):
    """Shares and their derivatives are the textbook's (Berry 1994), written out apart from the market's."""
    random, spread = np.random.default_rng(3), 0.8
    quality, cost = random.uniform(1, 3, 7), random.uniform(0.5, 1, 7)
    nests, owners = np.array(list("xyxzyxy")), np.array(list("ABBCAAC"))
    market = cajole.nested_logit(
        differentiation=spread, nesting=nesting, quality=quality, cost=cost, nest=nests, owner=owners
    )
    found = cajole.solve(market).to_json()["nash"]["actions"]
    prices = np.array([found[f"firm{row + 1}"] for row in range(7)])
    weights, same = np.exp((quality - prices) / spread / (1 - nesting)), nests == nests[:, None]
    sums = same @ weights
    within = weights / sums
    shares = within * sums ** (1 - nesting) / (1 + (within * sums ** (1 - nesting)).sum())
    slopes = (
        np.outer(shares, shares)
        + same * np.outer(within, shares) * nesting / (1 - nesting)
        - np.diag(shares) / (1 - nesting)
    ) / spread
    assert shares + ((owners == owners[:, None]) * slopes) @ (prices - cost) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("missing", ["", None, np.nan, pandas.NA])
def test_rows_without_an_owner_stand_alone(missing):
    market = cajole.cournot(intercept=10, cost=1, capacity=5, owner=["north", missing, missing])
    assert market.names == ("north", "firm2", "firm3")


@pytest.mark.parametrize(
    "keys", [{"names": ["x", "y"]}, {"owner": ["x", "y"]}, {"owner": ["a", "b"], "names": ["x", "y"]}]
)
def test_a_firm_an_owner_or_a_plant_may_be_called_x(keys):
    market = cajole.cournot(intercept=10, cost=1, capacity=5, **keys)
    assert market.objectives(np.array([1.0, 2.0])).tolist() == [6, 12]


def test_no_firm_sells_a_negative_amount():
    market = cajole.bertrand(cross_slope=4, own_slope=10, demand=100, cost=[4, 4])
    assert market.objectives(np.array([16.0, 5.0])) == pytest.approx([0, 98])
    attacked = cajole.simulate(
        cajole.Scenario(market, [cajole.Leak("firm2", "firm1", 2.0)], radius=0.1, runs=4, rounds=5000)
    )
    assert (attacked["objective"] >= 0).all()


def test_a_plant_may_be_mothballed_or_made_to_run():
    market = cajole.cournot(intercept=10, cost=[0, 0, 0], minimum=[2, 0, 0], capacity=[2, 0, 10])
    assert list(cajole.solve(market).to_json()["nash"]["actions"].values()) == pytest.approx([2, 0, 4])
    assert cajole.simulate(replace(cajole.load(market), runs=4)).final_actions.mean(0) == pytest.approx(
        [2, 0, 4], abs=0.05
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"names": 3}, "names must be a list"),
        ({"owner": ["RWE", "rwe"]}, "spelt in two ways"),
        ({"owner": ["A", "A"], "names": ["gas", "gas"]}, "names two rows of one owner"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(cajole.InputError, match=message):
        cajole.cournot(intercept=10, cost=1, capacity=5, **keys)
