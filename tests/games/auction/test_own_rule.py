"""A user's own mechanism."""

from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import Auction, InputError, Payment, Scenario


def second_price(bids, reserve):
    wins = (np.arange(len(bids)) == np.argmax(bids)) * (bids >= reserve)
    return wins, wins * np.maximum(np.sort(bids)[-2], reserve)


def second_price_with_branches(bids, reserve):
    units, payments = np.zeros((2, len(bids)))
    if max(bids) >= reserve:
        units[list(bids).index(max(bids))] = 1
        payments = units * max(sorted(bids)[-2], reserve)
    return units, payments


def lottery(bids, luck):
    wins = np.array([1, -1]) * (luck * (bids.sum() + 2) < bids[0] + 1) + np.array([0, 1])
    return wins, bids


@pytest.mark.parametrize("rule", [second_price, second_price_with_branches])
def test_a_rule_plays_and_tabulates_as_the_built_in_one(rule):
    auction = Auction([4, 3, 2], "second-price", 1, reserve=1.5)
    # Noise keeps the built-in auction off its tuned path, so that both see the same random numbers.
    ours = Scenario(auction, [Payment(1, 2, "0.3 * w1 * (b2 == 0)")], noise=0.1, rounds=60, runs=2)
    theirs = replace(ours, game=replace(auction, format=rule))
    np.testing.assert_allclose(theirs.table().payoffs, ours.table().payoffs)
    found, expected = cajole.simulate(theirs), cajole.simulate(ours)
    assert (found.slow_path is None) == (rule is second_price)
    for name in ("payoffs", "revenue", "win_rates", "regret"):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-9)
    assert rule.__name__ in str(found)


def test_a_rule_that_draws_its_own_numbers_is_not_frozen_into_a_trace():
    generator = np.random.default_rng(0)

    def coin(bids):
        return generator.permutation([1.0, 0.0]), 0 * bids

    result = cajole.simulate(Auction([1, 1], coin, 1), learner="truthful", rounds=400, runs=1)
    assert "disagrees" in result.slow_path
    assert result["win_rates"][0, 0] == pytest.approx(0.5, abs=4 * 0.5 / 20)


def test_luck_is_uniform_and_leaves_no_table():
    auction = Auction([3, 1], lottery, 1)
    wins = cajole.simulate(auction, learner="truthful", rounds=5000)["win_rates"][:, 0].mean()
    assert wins == pytest.approx(4 / 6, abs=4 * 0.5 / 200)
    assert cajole.play_round(Scenario(auction), [3, 1], luck=0.9).payoffs.tolist() == [-3, 0]
    with pytest.raises(InputError, match="reads luck has no payoff table"):
        auction.table()


@pytest.mark.parametrize(
    ("rule", "keys", "message"),
    [
        (lambda bids: bids, {}, r"must return \(units, payments\)"),
        (lambda bids: (bids / bids.sum(), bids), {}, r"no value at the bids \[0.0, 0.0\]"),
        (lambda bids, reserv: (bids, bids), {}, "Did you mean 'reserve'"),
        (lottery, {"reserve": 1}, "does not take one"),
        (lottery, {"ties": "random"}, "settles them"),
    ],
)
def test_refusals(rule, keys, message):
    with pytest.raises(InputError, match=message):
        Auction([3, 1], rule, 1, **keys)
