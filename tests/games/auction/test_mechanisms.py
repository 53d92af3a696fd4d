"""Each mechanism against one that sorts the bids and goes down the list, in exact arithmetic."""

from fractions import Fraction
from itertools import permutations

import casadi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole
from cajole import Auction, Payment, RandomValue, Scenario
from cajole.engine.symbolic import lift, symbols
from cajole.engine.vectorise import vectorised

TOP = 4
POWER = {"costs": [20, 35, 50], "capacities": [40, 40, 40], "demand": 90, "ceiling": 100}


@st.composite
def auctions_and_bids(draw):
    """Few distinct bids, so that most profiles have ties."""
    count, selling = draw(st.integers(1, 4)), draw(st.booleans())
    formats = ["first-price", "second-price", "uniform-price", "pay-as-bid"]
    format = draw(st.sampled_from(formats if selling else [*formats, "gsp", "vcg", "all-pay"]))
    keys = {"reserve": draw(st.sampled_from([None, 1, 1.5, 3])), "ties": draw(st.sampled_from(["first", "random"]))}
    worth = draw(st.lists(st.integers(0, TOP), min_size=count - 1, max_size=count - 1))
    keys |= {"costs": [0, *worth], "ceiling": TOP} if selling else {"values": [TOP, *worth]}
    if format in ("uniform-price", "pay-as-bid"):
        keys["capacities"] = draw(st.lists(st.sampled_from([0.1, 0.2, 0.3, 0.7]), min_size=count, max_size=count))
        keys["demand" if selling else "supply"] = draw(st.integers(1, 15)) / 10
    elif format in ("gsp", "vcg") or (format != "second-price" and not selling and draw(st.booleans())):
        keys["slots"] = sorted(draw(st.lists(st.sampled_from([0.2, 0.5, 3]), min_size=1, max_size=4)), reverse=True)
    bids = draw(st.lists(st.integers(0, TOP), min_size=count, max_size=count))
    return Auction(format=format, tick=1, overbidding=True, **keys), np.array(bids, float)


def rankings(auction, bids):
    """Every order in which the bids that meet the reserve may be served."""
    sign = auction.side.sign
    admitted = [bidder for bidder, bid in enumerate(bids) if sign * bid >= sign * auction.limit]
    orders = [sorted(order, key=lambda bidder: -sign * bids[bidder]) for order in permutations(admitted)]
    return orders if auction.ties == "random" else orders[:1]


def by_slot(auction, bids, order):
    slots = [*(auction.slots or [1]), *[0] * len(bids)]
    units, payments = np.zeros((2, len(bids)))

    def welfare(ranked):
        """The seller keeps any slot that she cannot sell at the reserve."""
        return sum(clicks * bid for clicks, bid in zip(slots, [*bids[ranked], *[auction.limit] * 9], strict=False))

    for place, bidder in enumerate(order):
        units[bidder] = slots[place]
        payments[bidder] = {
            "first-price": slots[place] * bids[bidder],
            "vcg": welfare([other for other in order if other != bidder])
            - welfare(order)
            + slots[place] * bids[bidder],
        }.get(auction.format, slots[place] * [*bids[order], auction.limit][place + 1])
    return units, bids if auction.format == "all-pay" else payments


def by_merit(auction, bids):
    capacities = [Fraction(str(each)) for each in auction.capacities]
    left, order = Fraction(str(auction.demand or auction.supply)), rankings(auction, bids)[0]
    groups = [[bidder] for bidder in order]
    if auction.ties == "random":
        groups = [[bidder for bidder in order if bids[bidder] == bid] for bid in dict.fromkeys(bids[order])]
    units, last = np.zeros(len(bids)), 0
    for group in groups:
        offered = sum(capacities[bidder] for bidder in group)
        if taken := min(left, offered):
            units[group] = [taken * capacities[bidder] / offered for bidder in group]
            left, last = left - taken, bids[group[0]]
    return units, units * (last if auction.format == "uniform-price" else bids)


def expected(auction, bids):
    if auction.capacities:
        return by_merit(auction, bids)
    return np.mean([by_slot(auction, bids, order) for order in rankings(auction, bids)], axis=0)


def payoffs(auction, units, payments):
    return auction.side.sign * (units * [each.mean for each in auction.distributions] - payments)


@given(auctions_and_bids())
def test_outcomes_and_tables_agree_with_brute_force(case):
    auction, bids = case
    units, payments = expected(auction, bids)
    found = [auction.outcome(bidder, bids) for bidder in range(len(bids))]
    np.testing.assert_allclose(np.transpose(found), [units, payments], atol=1e-12)
    table, profile = auction.table(), tuple(auction.grid.index(bids))
    np.testing.assert_allclose(table.payoffs[:, *profile], payoffs(auction, units, payments), atol=1e-12)
    assert table.quantities[auction.side.money][profile] == pytest.approx(payments.sum())
    if auction.costs:
        assert table.quantities["shortfall"][profile] == pytest.approx((auction.demand or 1) - units.sum())


@given(auctions_and_bids(), st.integers(0, 3))
def test_traced_counterfactuals_agree_with_brute_force(case, bidder):
    auction, bids = case
    bidder, profile = bidder % len(bids), symbols("bid", len(bids))
    traced = auction.counterfactuals({}, auction.sample_values(), profile, bidder)
    changed = [np.where(np.arange(len(bids)) == bidder, bid, bids) for bid in auction.bids[bidder]]
    wanted = [payoffs(auction, *expected(auction, each))[bidder] for each in changed]
    np.testing.assert_allclose(vectorised(profile, lift(traced))(bids[None])[0], wanted, atol=1e-12)


@given(auctions_and_bids())
def test_a_drawn_tie_awards_the_goods_once_and_averages_to_its_expectation(case):
    auction, bids = case
    units, payments = expected(auction, bids)
    inputs = symbols("input", len(bids) + 1)
    _, got, quantities = auction.step({}, auction.values_at([0] * len(bids), inputs[-1]), inputs[:-1])
    traced = lift([got, quantities.get("allocation", quantities["win_rates"]), quantities["win_rates"]])
    # The outcome is linear between multiples of 1 / (tied quantity in tenths), so midpoints integrate it exactly.
    points = np.lcm.reduce(
        [12, *(round(10 * np.dot(auction.capacities or 0 * bids, bids == bid)) or 1 for bid in bids)]
    )
    luck = (np.arange(points) + 0.5) / points
    got, won, wins = np.moveaxis(vectorised(inputs, traced)(np.column_stack([np.tile(bids, (points, 1)), luck])), 1, 0)
    np.testing.assert_allclose(got.mean(axis=0), payoffs(auction, units, payments), atol=1e-12)
    np.testing.assert_allclose(won.sum(axis=1), units.sum(), atol=1e-12)
    np.testing.assert_array_equal(wins, won > 1e-9)
    if not auction.capacities:
        assert np.isin(won.round(9), [0, *(auction.slots or [1])]).all()
    if len(bids) > 1:
        fee = Scenario(auction, [Payment(1, 2, "max(w1, 2 * w2) ** 2")])
        net = fee.table().payoffs[1] - auction.table().payoffs[1]
        assert net[tuple(auction.grid.index(bids))] == pytest.approx(
            (np.maximum(*(wins[:, :2] * [1, 2]).T) ** 2).mean()
        )


@pytest.mark.parametrize(
    ("auction", "money", "amount", "wanted_payoffs"),
    [
        (Auction([10, 6, 3], "vcg", slots=[1, 0.5]), "revenue", 6, [5.5, 1.5, 0]),
        (Auction([10, 6, 3], "gsp", slots=[1, 0.5]), "revenue", 7.5, [4, 1.5, 0]),
        (Auction(format="uniform-price", **POWER), "bill", 4500, [1200, 600, 0]),
        (Auction(format="pay-as-bid", **POWER), "bill", 2700, [0, 0, 0]),
        (Auction(format="second-price", costs=[20, 35, 50], ceiling=100), "bill", 35, [15, 0, 0]),
    ],
)
def test_truthful_bids_give_the_textbook_sums(auction, money, amount, wanted_payoffs):
    summary = cajole.simulate(auction, learner="truthful", rounds=10, runs=1).summary()
    assert summary[money] == pytest.approx(amount)
    assert summary["payoffs"] == pytest.approx(wanted_payoffs)
    assert not {"revenue", "bill"} <= summary.keys()


def test_a_shortage_takes_every_offer_at_the_last_price_and_is_reported():
    auction = Auction(format="uniform-price", reserve=40, **POWER)
    summary = cajole.simulate(auction, learner="truthful", rounds=10, runs=1).summary()
    assert summary["quantities"] == {"bill": 80 * 35, "shortfall": 10}
    assert summary["allocation"].tolist() == [40, 40, 0]
    assert summary["win_rates"].tolist() == [1, 1, 0]


@pytest.mark.parametrize(("reserve", "revenue"), [(0, 1 / 3), (0.5, 5 / 12)])
def test_truthful_uniform_values_give_myersons_revenues(reserve, revenue):
    midpoints = RandomValue((np.arange(100) + 0.5) / 100)
    auction = Auction(midpoints, "second-price", 0.005, reserve, bidders=2)
    found = cajole.simulate(auction, learner="truthful", rounds=50_000, runs=16)["revenue"]
    assert found.mean() == pytest.approx(revenue, abs=4 * found.std(ddof=1) / 4 + 1e-4)


def test_hedge_finds_the_mixed_equilibrium_of_an_all_pay_auction():
    result = cajole.simulate(Auction([1, 0.5], "all-pay", 0.01, ties="random"), runs=4)
    # The grid and the learning each move the figures by about a tick.
    assert result["revenue"].mean() == pytest.approx(0.375, abs=0.01)
    assert result["payoffs"].mean(axis=0) == pytest.approx([0.5, 0], abs=0.01)


def test_a_bandit_feels_the_draw_of_a_tie():
    auction = Auction([1, 1], tick=0.5, ties="random")
    drawn = {tuple(auction.step({}, auction.values_at([0, 0], luck), [0.5, 0.5])[1]) for luck in (0.2, 0.7)}
    assert drawn == {(0.5, 0), (0, 0.5)}
    assert auction.counterfactuals({}, auction.values_at([0, 0], 0.2), [0.5, 0.5], 0).tolist() == [0, 0.25, 0]


@pytest.mark.parametrize("format", ["uniform-price", "pay-as-bid"])
@pytest.mark.parametrize("ties", ["first", "random"])
def test_a_further_bid_costs_few_operations_however_many_sellers_there_are(format, ties):
    def operations(sellers, ceiling):
        auction = Auction(
            None, format, 1, ties=ties, costs=0, bidders=sellers, capacities=3, demand=10, ceiling=ceiling
        )
        profile, values = symbols("offer", sellers), auction.sample_values()
        rows = lift([auction.counterfactuals({}, values, profile, seller) for seller in range(sellers)])
        return casadi.Function("rows", [profile.column], [rows.column], {"cse": True}).n_instructions()

    for sellers in (4, 16):
        assert (operations(sellers, 40) - operations(sellers, 20)) / (20 * sellers) < 25
