from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cajole import Auction, InputError, RandomValue


def test_the_grid_holds_its_own_points():
    assert Auction([0.3, 0.25], tick=0.1).shape == (4, 3)
    assert Auction([0.3], tick=0.1).bids[0].tolist() == [0, 0.1, 0.2, 0.3]
    assert Auction([1, 0.07], tick=0.01).bids[0].tolist() == [float(f"{ticks}e-2") for ticks in range(101)]
    assert Auction([0.3, 0.1], tick=0.1, reserve=0.1 + 0.2, overbidding=True).reserve_ticks == 3


def test_tied_top_bids_set_the_second_price():
    auction = Auction([9, 9, 9], "second-price", tick=1)
    assert [auction.outcome(bidder, [7, 7, 3]) for bidder in range(3)] == [(1, 7), (0, 0), (0, 0)]


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=3).filter(lambda values: max(values) != 1),
    st.sampled_from(["first-price", "second-price"]),
    st.sampled_from(["first", "random"]),
    st.integers(0, 10),
)
def test_the_table_follows_the_rules(values, format, ties, reserve):
    table = Auction(values, format, 2, reserve, ties).table()
    for bids in product(*(range(0, value + 1, 2) for value in values)):
        winners = [bidder for bidder, bid in enumerate(bids) if bid == max(bids) and bid >= reserve]
        winners = winners[:1] if ties == "first" else winners
        price = max(bids) if format == "first-price" else max([reserve, *sorted(bids)[:-1]])
        expected = [(value - price) / len(winners) if bidder in winners else 0 for bidder, value in enumerate(values)]
        assert table.payoffs[:, *(bid // 2 for bid in bids)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Auction([]), "give one for each"),
        (lambda: Auction([1, -0.5]), "bidder 2: a value must be between 0"),
        (lambda: Auction([1, np.nan]), "bidder 2: a value must be finite"),
        (lambda: Auction([1, "0.5"]), "must be a number"),
        (lambda: Auction([1], tick=0), "tick must be above 0"),
        (lambda: Auction([1e9], tick=1e-300), "Use a tick of at least"),
        (lambda: Auction([0.005, 0.003], tick=0.01), "Use a smaller tick"),
        (lambda: Auction([1], reserve=np.inf), "reserve must be finite"),
        (lambda: Auction([1], "first price"), "Did you mean 'first-price'"),
        (lambda: Auction([1], ties="rnadom"), "Did you mean 'random'"),
        (lambda: Auction([{1: 0.5, 2: 0.4}]), "add up to 0.9"),
        (lambda: RandomValue([1, 2], [3, -1]), "cannot be negative"),
        (lambda: RandomValue([1, 2], [0, 0]), "every probability or count is 0"),
        (lambda: RandomValue([1, 2], [1]), "2 values but 1 probabilities"),
        (lambda: Auction([RandomValue([1, 2])]).table(), "no payoff table"),
        (lambda: Auction([1] * 10, tick=0.001).table(), "limit"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_values_of_the_wrong_kind_and_a_flag_in_words_are_refused():
    for values in (1.0, "12", {0.5: 0.5, 1.0: 0.5}):
        with pytest.raises(InputError, match="one for each bidder"):
            Auction(values)
    with pytest.raises(InputError, match="True or False"):
        Auction([1, 0.5], overbidding="false")
