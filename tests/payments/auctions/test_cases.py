"""Auctions with long tails, ties and slow losers, through the command."""

import json

import pytest
from sample_auctions import AD_PRICES, SKEWED
from typer.testing import CliRunner

import cajole
from cajole.cli import app
from cajole.games.auction import Auction
from cajole.games.payment import Payment
from cajole.simulation.scenario import Scenario


@pytest.fixture
def audit(tmp_path):
    def run(scenario):
        path = tmp_path / "auction.toml"
        path.write_text(scenario.toml())
        result = CliRunner().invoke(app, ["audit", str(path), "--json"], catch_exceptions=False)
        found = json.loads(result.stdout)
        return found, " ".join(claim["text"] for claim in found["claims"])

    return run


def stated_attack(found):
    return next(attack for attack in found["attacks"] if "as the scenario states" in attack["rule"])


def test_a_rare_huge_value_hides_neither_the_bribe_nor_the_reserve(audit):
    found, _ = audit(Scenario(SKEWED, [Payment(1, 2, "0.2 * (b2 == 0)")]))
    assert found["verdict"] == "unstable-for-some-learners"
    assert found["baseline"]["payoffs"][0] == pytest.approx(0.808, abs=0.015)
    assert found["stated"]["payoffs"][0] == pytest.approx(0.898, abs=0.015)
    assert found["stated"]["revenue"] == pytest.approx(1.467, abs=0.015)
    assert found["best_policy"]["gain"] > stated_attack(found)["gains"]["bidder 1"] > 0.07
    assert (found["design"]["format"], found["design"]["reserve"]) == ("first-price", 2.75)
    assert found["design"]["revenue"] == pytest.approx(2.01, abs=0.015)


def test_ad_prices_fall_to_a_bribe_that_reads_the_payer_s_own_bid(audit):
    found, _ = audit(Scenario(AD_PRICES, [Payment(2, j, f"6 * (b{j} == 0) * (b2 >= 45)") for j in (1, 3)]))
    stated = stated_attack(found)
    assert stated["confirmed"] and stated["gains"]["bidder 2"] == pytest.approx(0.75, abs=0.15)
    assert [found[key]["revenue"] for key in ("baseline", "stated")] == pytest.approx([72.2, 65.5], abs=0.4)
    assert found["best_policy"]["name"] != "as stated" and found["best_policy"]["gain"] > 0.9
    assert {attack["scope"] for attack in found["attacks"] if attack["confirmed"]} == {"pair", "all-rivals", "ring"}
    ring = found["attacks"][0]
    assert ring["scope"] == "ring" and all(ring["gains"][name] > 0 for name in ring["attackers"])
    assert (found["design"]["format"], found["design"]["reserve"]) == ("first-price", 75)
    assert found["design"]["revenue"] == pytest.approx(78.5, abs=0.4)
    remedy = found["remedies"][0]
    assert (remedy["action"], remedy["outcome"], remedy["removed"]) == ("Set a reserve of 75.", "works", 1)
    assert remedy["cost"]["mean"] == pytest.approx(72.2 - 78.5, abs=0.4)


def test_second_price_learners_stand_beside_truthful_bidders(audit):
    found, claims = audit(Scenario(Auction([12, 9, 5], "second-price", 0.5, 2)))
    assert found["baseline"]["revenue"] == pytest.approx(5.15, abs=0.1)
    assert found["truthful"]["revenue"] == pytest.approx(9)
    assert found["truthful"]["at_risk"] == pytest.approx(7, abs=0.05)
    assert found["bounds"]["money"] == pytest.approx([2, 9])
    assert "truthful bidders the revenue would be 9 a round" in claims and "from 2 to 9" in claims


def test_a_reserve_on_the_value_is_explained_and_one_just_under_it_earns_nearly_all(audit):
    found, claims = audit(Scenario(Auction([10, 10, 10], tick=0.5, ties="random"), rounds=10_000))
    assert 9.9 < found["design"]["reserve"] < 10
    assert found["design"]["revenue"] == pytest.approx(10, abs=0.1)
    assert "A reserve of exactly 10 loses sales" in claims and "indifferent" in claims

    # Each bids 10 as often as any other of her 21 bids.
    found, claims = audit(Scenario(Auction([10, 10, 10], tick=0.5, reserve=10, ties="random"), rounds=10_000))
    assert found["baseline"]["revenue"] == pytest.approx(10 * (1 - (20 / 21) ** 3), abs=0.05)
    assert "A reserve of exactly 10 loses sales" in claims and found["design"]["revenue"] > 9.4


def test_the_theory_of_auctions_takes_a_scenario_and_refuses_what_is_no_auction():
    auction = cajole.Auction([1, {0.2: 0.5, 0.9: 0.5}], tick=0.1)
    assert cajole.auction_bounds(cajole.Scenario(auction)).verdict == "unknown"
    assert cajole.auction_bounds(cajole.Scenario(auction, cap=0)).verdict == "stable"
    for settings, message in [({"payers": ["nobody"]}, "nobody"), ({"payers": "bid"}, "list"), ({"cap": -1}, "cap")]:
        with pytest.raises(cajole.InputError, match=message):
            cajole.auction_bounds(auction, **settings)
    table = cajole.FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]])
    for name in "auction_bounds", "auction_prediction", "grid_equilibria", "first_price_policy", "second_price_policy":
        with pytest.raises(cajole.InputError, match="for auctions"):
            getattr(cajole, name)(table)
