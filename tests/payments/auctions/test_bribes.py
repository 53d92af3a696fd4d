import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_auctions import SKEWED, skewed_auction

from cajole.auditing.units import Units
from cajole.games.auction import Auction
from cajole.games.formula import Formula
from cajole.payments.auctions.bribes import Bribe, Ramp, Threshold
from cajole.payments.auctions.families import auction_families
from cajole.payments.auctions.rivalry import price_setters
from cajole.simulation.scenario import Scenario

BUYERS = Auction([{40: 0.5, 80: 0.5}, 60, 30], tick=5, names=["Ada", "Bo", "Cy"])
SELLERS = Auction(costs=[{20: 0.5, 40: 0.5}, 50], ceiling=100, tick=5, names=["Ada", "Bo"])


@pytest.mark.parametrize(
    ("bribe", "words", "amounts"),
    [
        (
            Bribe(BUYERS, 0, 0, {1: 6, 2: 4}, Threshold(10, 0.25), only_winning=True),
            "Ada pays $6 to Bo and $4 to Cy in each round in which that rival bids $0, her own bid is at least $10 "
            "plus 25% of her value and she wins, which holds her own learner back too.",
            {(30, 80, 0, 1): 6, (25, 80, 0, 1): 0, (20, 40, 0, 1): 6, (30, 80, 5, 1): 0, (30, 80, 0, 0): 0},
        ),
        (
            Bribe(BUYERS, 0, 30, {1: 6}, fine=9),
            "bids $30 or less. She binds her own learner to bid her value, by promising rivals $9",
            {(40, 40, 30, 1): 6, (40, 80, 30, 1): 15, (75, 80, 35, 1): 9},
        ),
        (
            Bribe(SELLERS, 0, 100, {1: 6}, ramp=Ramp(0.5, 70)),
            "offers $100. On top she pays rivals 50% of the amount by which her own offer exceeds $70.",
            {(70, 20, 100, 1): 6, (90, 20, 100, 1): 16, (90, 20, 95, 1): 0},
        ),
    ],
)
def test_the_words_and_the_formula_of_a_bribe_agree(bribe, words, amounts):
    policy = bribe.policy("bribe", Units("$"))
    assert words in policy.rule
    for round, amount in amounts.items():
        assert (
            Formula(policy.payments[0].amount).evaluate(dict(zip(["b1", "v1", "b2", "w1"], round, strict=True)))
            == amount
        )


def test_a_rare_huge_value_moves_no_offer():
    huge = Auction([{1: 0.25, 2: 0.3, 3: 0.25, 4: 0.19, 2000: 0.01}] * 2, tick=0.25)
    usual, other = ([each.menu(2) for each in auction_families(Scenario(game), 0)] for game in (SKEWED, huge))
    assert [[policy.key for policy in menu] for menu in usual] == [[policy.key for policy in menu] for menu in other]


@settings(max_examples=15)
@given(st.integers(0, 100), st.floats(0.01, 3), st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_no_bribe_passes_its_largest_amount_or_the_cap(seed, share, shares):
    auction = skewed_auction(seed)
    scenario = Scenario(auction, cap=share * auction.tick)
    for family in auction_families(scenario, 0):
        policy = family.member(shares[: len(family.ranges)])
        assert policy.largest <= scenario.cap * (1 + 1e-12)
        for transfer in Scenario(auction, policy).transfers:
            profiles = np.random.default_rng(seed).integers(2, size=(len(auction.shape), 50)) * (
                np.array(auction.shape)[:, None] - 1
            )
            assert transfer.amounts(list(profiles)).max() <= policy.largest * (1 + 1e-12)


def test_those_who_would_win_beside_the_payer_are_not_paid():
    power = Auction(costs=[20, 25, 30, 35, 40], format="uniform-price", capacities=[40] * 5, demand=100, ceiling=60)
    assert price_setters(power, 0) == [2, 3, 4]
    assert price_setters(Auction([10, 6, 3, 2], "gsp", slots=[1, 0.5]), 1) == [2, 3]
    assert price_setters(Auction([10, 6, 3], reserve=4), 1) == [0]
