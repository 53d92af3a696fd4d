"""Histograms, joint draws, binning and the default tick."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole
from cajole import Auction, JointValues, Payment, RandomValue, Scenario
from cajole.engine.symbolic import lift, symbols
from cajole.engine.tables import count_at_most
from cajole.engine.vectorise import vectorised

SKEWED = RandomValue([1, 2, 3, 4, 100_000], [250, 300, 250, 199, 1])


def test_counts_empty_bins_and_repeats_make_one_histogram():
    assert RandomValue([3, 1, 2, 3], [10, 20, 0, 10]) == RandomValue([3, 1], [0.5, 0.5])
    assert RandomValue([1, 2, 3], [0.33, 0.33, 0.33]).mean == pytest.approx(2)
    assert Auction([RandomValue([1, 2], [7, 0]), 1]).values == (1, 1)


@given(st.lists(st.integers(0, 9), max_size=12))
def test_a_traced_search_counts_as_a_plain_one_does(entries):
    rising, value, points = np.sort(entries).astype(float), symbols("value"), np.arange(-1, 11, 0.5)
    found = vectorised(value, lift(count_at_most(rising, value)))(points)
    assert found.tolist() == [(rising <= point).sum() for point in points]


@given(st.integers(0, 10**6), st.floats(0.1, 3), st.integers(2, 150))
def test_bins_keep_the_mean_and_are_no_more_than_asked(seed, spread, bins):
    generator = np.random.default_rng(seed)
    given = RandomValue(generator.lognormal(0, spread, 400), generator.integers(0, 50, 400))
    auction = Auction([given], bins=bins)
    assert len(auction.distributions[0].values) <= bins
    assert auction.distributions[0].mean == pytest.approx(given.mean, rel=1e-12)
    assert f"at most {bins} bins" in auction.notes[0]


def test_a_rare_huge_value_survives_binning():
    given = RandomValue([*range(1, 301), 1e6], [*[100] * 300, 1])
    kept = Auction([given]).distributions[0]
    assert (kept.values[-1], kept.probabilities[-1]) == (1e6, given.probabilities[-1])


def test_a_long_log_keeps_its_means_its_tail_and_its_correlation():
    generator = np.random.default_rng(0)
    rows = generator.lognormal(0, 1, (40_000, 1)) * generator.lognormal(0, 0.5, (40_000, 3))
    joint = Auction(JointValues(rows)).joint
    assert len(joint.rows) <= 10_000
    np.testing.assert_allclose(joint.weights @ joint.rows, rows.mean(axis=0), rtol=1e-6)
    # The second price depends on how the columns go together: independent ones would give a fifth less.
    second = np.sort(rows)[:, 1]
    assert joint.weights @ np.sort(joint.rows)[:, 1] == pytest.approx(second.mean(), abs=4 * second.std() / 100)
    assert joint.rows.max() > np.quantile(rows, 0.999)


def test_joint_draws_are_played_row_by_row():
    auction = Auction(JointValues([[1, 2], [4, 3], [9, 9]], [1, 3, 0]), "second-price", tick=1)
    scenario = Scenario(auction, [Payment(1, 2, "w1 * abs(v1 - v2)")], "truthful", rounds=5000)
    result = cajole.simulate(scenario)
    wins = result["win_rates"][:, 0]
    assert wins.mean() == pytest.approx(0.75, abs=4 * np.sqrt(0.75 * 0.25 / 40_000))
    np.testing.assert_allclose(result["revenue"], 1 + 2 * wins)
    np.testing.assert_allclose(result["transfers"][:, 0, 1], wins)


@pytest.mark.parametrize(
    ("values", "tick"),
    [([1, 0.5], 0.01), ([1, 1], 0.01), ([0.012, 0.008], 1e-4), ([120_000, 80_000], 1000), ([10, 6, 3], 0.1)],
)
def test_the_default_tick_is_round(values, tick):
    assert (Auction(values).tick, Auction(values).coarse_above) == (tick, None)


def test_small_values_get_the_verdict_of_large_ones():
    small, large = cajole.solve(Auction([0.012, 0.008])), cajole.solve(Auction([1.2, 0.8]))
    assert small.summary()["verdict"] == large.summary()["verdict"] != "stable"


@given(st.lists(st.floats(0.3, 1), min_size=1, max_size=4), st.floats(-30, 30), st.integers(-30, 30))
def test_the_number_of_bids_hardly_depends_on_the_unit(values, any_power, whole_power):
    values = np.round(values, 2)
    assert 40 <= max(Auction(values * 10**any_power).shape) <= 260
    assert Auction([float(f"{value}e{whole_power}") for value in values]).shape == Auction(values).shape


def test_a_rare_huge_value_neither_starves_the_rest_nor_explodes_the_grid():
    auction = Auction(SKEWED, bidders=2)
    assert auction.bid_count(1) >= 20
    assert max(auction.shape) < 500
    bids = auction.bids[0]
    assert bids[-1] == 100_000
    assert (np.diff(bids) <= np.maximum(auction.tick, 0.05 * bids[:-1]) + 1e-9).all()


def test_a_far_ceiling_leaves_fine_offers_near_the_costs():
    auction = Auction(format="pay-as-bid", costs=[-10, 32, 61], demand=2, ceiling=4000)
    assert [menu[-1] for menu in auction.bids] == [-10, 32, 61]
    assert auction.passive_bid == 4000
    assert max(auction.shape) < 300


def test_only_a_seller_who_cannot_meet_the_ceiling_adds_an_offer_above_it():
    assert Auction(costs=[20, 35], ceiling=47, tick=10).bids[0].tolist() == [40, 30, 20]
    auction = Auction(costs=[20, 1e9], ceiling=47, tick=10)
    assert [menu.tolist() for menu in auction.bids] == [[50, 40, 30, 20], [50]]
    assert auction.outcome(1, [50, 50]) == (0, 0)


def test_identical_bidders_can_be_recounted():
    auction = Auction(format="uniform-price", costs=5, bidders=2, capacities=3, demand=4, ceiling=9)
    more = replace(auction, bidders=4)
    assert (more.names[-1], more.capacities, more.costs) == ("seller 4", (3,) * 4, (5,) * 4)
    assert Auction([{1: 1, 3: 1}, 2]).quantiles([0, 0.5, 1]).tolist() == [1, 2, 3]
