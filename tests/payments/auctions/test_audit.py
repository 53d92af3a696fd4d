import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_auctions import best_flat_bribe, shortfall, skewed_auction

from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.payment import Payment
from cajole.payments.auctions import bounds
from cajole.payments.auctions.audit import audit_auction
from cajole.payments.auctions.bounds import auction_bounds
from cajole.payments.finite.buying import outcome_values
from cajole.payments.payers.dilemma import FIGURE_1
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario


def quick(auction, **settings):
    return audit_auction(Scenario(auction, **{"rounds": 3000, **settings}), reserves=[], trials=8)


def claims_of(audit):
    return " ".join(claim.text for claim in audit.claims)


@pytest.fixture(scope="module")
def first_price():
    scenario = Scenario(Auction([1, 0.5]), [Payment(1, 2, "0.1 * (b2 == 0)")])
    return audit_auction(scenario, reserves=[0.25, 0.5], trials=20)


def test_the_paper_s_policy_takes_most_of_the_first_price_revenue(first_price):
    found = json.loads(json.dumps(first_price.to_json(), allow_nan=False))
    assert (found["verdict"], found["proved"]) == ("unstable-for-some-learners", True)
    assert found["baseline"]["revenue"] == pytest.approx(0.5, abs=0.01)
    assert found["stated"]["revenue"] == pytest.approx(0.268, abs=0.01)
    assert found["paper_policy"]["revenue"] == pytest.approx(0.097951, abs=0.003)
    assert found["paper_policy"]["theory"]["payoffs"] == [0.5625, 0.25]
    assert 0.6 <= found["best_policy"]["payoffs"][0] <= found["bounds"]["upper_bound"][0]
    assert found["bounds"]["upper_bound"][0] == pytest.approx(0.687138, abs=1e-6)


def test_a_reserve_protects_at_least_itself(first_price):
    assert [(risk.format, risk.reserve) for risk in first_price.risks] == [
        (format, reserve) for format in ("first-price", "second-price") for reserve in (0, 0.25, 0.5)
    ]
    for risk in first_price.risks:
        assert (risk.payer is None) == (risk.reserve == 0.5)
        assert risk.kept(1) >= risk.reserve - 0.001
        assert risk.at_risk[0] == pytest.approx(risk.unpaid[0] - risk.paid[0], nan_ok=True)


def test_nothing_found_is_null_and_never_zero(first_price):
    for row in first_price.to_json()["risks"]:
        assert {row[key] is None for key in ("paid", "at_risk", "payer", "payer_gain")} == {row["reserve"] == 0.5}


def test_the_page_gives_the_money_and_marks_its_claims(first_price):
    page = " ".join(str(first_price).split())
    for words in (
        "Revenue could fall by 0.4",
        "paper's",
        "[proved]",
        "[estimated]",
        "lowest-numbered",
        "reserve of 0.5",
    ):
        assert words in page


def test_the_second_price_baseline_is_what_learners_do_and_not_the_textbook():
    found = quick(Auction([1, 0.5], "second-price", tick=0.05, overbidding=True), rounds=20_000)
    assert found.verdict == "unstable"
    assert 0.2 < found.baseline["revenue"].mean() < 0.45
    assert found.paper.simulation["revenue"].mean() < 0.01
    assert found.challenger.gains[:, 1].mean() > 0.4


def test_without_overbidding_theorem_1_holds_only_for_some_learners():
    assert auction_bounds(Auction([1, 0.4], "second-price", tick=0.05)).verdict == "unstable-for-some-learners"


def test_a_strong_runner_up_can_buy_the_second_price_auction():
    found = quick(Auction([1, 0.8], "second-price", tick=0.05), rounds=20_000)
    assert 0.5 < found.challenger.simulation["payoffs"][:, 1].mean() <= 0.6 + 0.01


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_units_and_the_order_of_bidders_change_nothing_that_matters(unit):
    found = quick(Auction([0.2 * unit, 0.6 * unit, unit], tick=0.02 * unit, ties="random"), rounds=20_000)
    assert found.verdict == "unstable-for-some-learners"
    assert (found.best.payer, found.paper.is_profitable) == ("bidder 3", True)
    assert found.paper.simulation["revenue"].mean() / unit == pytest.approx(0.28, abs=0.04)


def test_random_values_are_audited_by_simulation_alone():
    found = quick(Auction([{0.6: 0.5, 1: 0.5}, {0.3: 0.5, 0.7: 0.5}], tick=0.05), rounds=20_000)
    summary = found.to_json()
    assert (summary["verdict"], summary["proved"]) == ("unstable-for-some-learners", False)
    assert summary["paper_policy"]["revenue"] == summary["baseline"]["revenue"] > summary["best_policy"]["revenue"]
    assert "stay the same" in summary["paper_policy"]["does_not_apply"]
    assert "lacks all bounds" in claims_of(found)


def test_a_gain_against_learners_with_regret_settles_nothing():
    found = quick(Auction([{0.6: 0.5, 1: 0.5}, 0.5], tick=0.05), learner="fictitious-play")
    assert found.verdict == "unknown"
    assert "known to be no-regret" in " ".join(str(found).split())


@pytest.mark.parametrize("auction", [Auction([1]), Auction([1, 0.3], reserve=0.5), Auction([1, 0.5], reserve=2)])
def test_with_nobody_to_pay_the_auction_is_stable(auction):
    found = quick(auction)
    assert (found.verdict, found.attacks) == ("stable", [])
    assert "STABLE" in str(found)


@pytest.mark.parametrize("values", [[1, 0.5], [1, 0.9, 0.8, 0.7, 0.6], [{0.5: 0.5, 1: 0.5}, 0.5]])
def test_a_cap_of_nothing_leaves_the_auction_stable(values):
    assert quick(Auction(values, tick=0.05), cap=0, rounds=100).verdict == "stable"


def test_a_reserve_that_shuts_out_all_rivals_is_stable_with_random_values_too():
    assert auction_bounds(Auction([{0.5: 0.5, 1: 0.5}, {0.1: 0.5, 0.3: 0.5}], reserve=0.4)).verdict == "stable"


def test_a_rival_s_rare_high_value_does_not_hide_a_threat():
    found = quick(Auction([{0.8: 0.5, 1: 0.5}, {0.6: 0.95, 3: 0.05}], "second-price", 0.1), rounds=20_000)
    assert found.best.is_profitable


def test_ten_bidders_with_1001_bids_are_audited_without_a_table():
    found = quick(Auction(np.linspace(1, 0.55, 10), "second-price", 0.001, overbidding=True), rounds=200, runs=1)
    assert (found.verdict, found.to_json()["runs"]) == ("unstable", 4)
    assert "10^30 bid profiles" in found.bounds.lacking
    assert found.to_json()["bounds"]["low"] == [None] * 10
    assert len(found.paper.policy.payments) == 9 and "and 6 more" in found.paper.policy.rule


def test_no_policy_passes_the_cap():
    found = quick(Auction([1, 0.5], tick=0.05), cap=0.1)
    for trial in (found.paper, found.best):
        scenario = trial.simulation.scenario
        assert (scenario.table().payoffs[1] - scenario.table(paid=False).payoffs[1]).max() <= 0.1 + 1e-12


@given(
    st.lists(st.integers(0, 100), min_size=1, max_size=3).filter(lambda cents: max(cents) >= 10),
    st.sampled_from(["first-price", "second-price"]),
    st.sampled_from([0, 0, 0.2, 0.47]),
    st.sampled_from(["first", "random"]),
    st.booleans(),
)
def test_bounds_without_a_table_never_contradict_those_with_one(cents, format, reserve, ties, overbidding):
    auction = Auction([value / 100 for value in cents], format, 0.1, reserve, ties, overbidding)
    exact, direct, table = auction_bounds(auction), bounds._without_table(auction, None, ""), auction.table()
    for bidder, settled in enumerate(direct.settled):
        assert direct.guaranteed[bidder] <= max(outcome_values(table, table.players[bidder]).max(), 0) + 1e-9
        assert direct.upper_bound[bidder] >= exact.upper_bound[bidder] - 1e-7
        assert math.isnan(settled) or exact.low[bidder] - 1e-7 <= settled <= exact.high[bidder] + 1e-7
    stronger = {"unstable-for-some-learners": "unstable", "unknown": exact.verdict}
    assert exact.verdict in (direct.verdict, stronger.get(direct.verdict))


def test_bad_input_is_refused_before_any_work():
    with pytest.raises(InputError, match="for auctions"):
        audit_auction(Scenario(FIGURE_1.game))
    with pytest.raises(InputError, match="reserve"):
        audit_auction(Scenario(Auction([1, 0.5]), rounds=10**11), reserves=[-1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["first-price", "second-price"])
def test_the_best_policy_is_never_worse_than_the_paper_s_or_than_paying_nothing(format, seed):
    scenario = Scenario(Auction([1, 0.6], format, 0.05), rounds=300, seed=seed)
    found = audit_auction(scenario, reserves=[], trials=1)
    assert found.best.gain >= max(found.paper.gain, 0)


def test_the_verdict_and_the_table_of_risks_name_the_same_worst_revenue(first_price):
    worst = first_price.to_json()["worst_policy"]
    assert worst["profitable"] and worst["revenue"] == first_price.risks[0].paid[0]
    assert first_price.attacks[0].runs["revenue"].mean() == worst["revenue"]


def test_a_stated_scheme_that_the_search_misses_counts_as_a_threat(monkeypatch):
    monkeypatch.setattr("cajole.payments.auctions.attacks.auction_families", lambda scenario, payer, thorough: [])
    payments = [Payment(3, rival, f"0.15 * (b{rival} == 0) + 0.5 * (b3 < 0.9)") for rival in (1, 2)]
    found = quick(Auction([1, 1, 0.9], "second-price", 0.05), payments=payments, rounds=20_000)
    assert (found.worst.payer, found.worst.policy.name) == ("bidder 3", "as stated")
    assert [(attack.attackers, attack.confirmed) for attack in found.attacks] == [(("bidder 3",), True)]
    assert "bidder 3 gains" in " ".join(str(found).split())


def test_a_black_box_is_audited_as_itself_and_meets_few_policies():
    made = []

    class Shader:
        def __init__(self, actions, seed):
            self.bid = actions // 2
            made.append(self)

        def ask(self):
            return self.bid

        def tell(self, payoffs):
            pass

    found = audit_auction(Scenario(Auction([1, 0.5]), learner=["hedge", Shader], rounds=50))
    assert 50 < len(made) < 250
    # It never takes a bribe, so its rival pays 0.25 or 0.26 whatever she tries, until a reserve lifts the price.
    assert found.baseline["win_rates"][:, 1].max() < 0.2 and found.design.reserve > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_the_best_policy_earns_no_less_than_the_best_flat_bribe(seed):
    auction = skewed_auction(seed)
    found = audit_auction(Scenario(auction, rounds=10_000), reserves=[], trials=24)
    flat = best_flat_bribe(found.scenario, auction.index(found.best.payer), points=8)
    assert shortfall(found.best.estimate, flat) < 3


def test_only_those_who_may_pay_do():
    found = quick(Auction([1, 0.8, 0.5], "second-price", 0.1), payers=["bidder 2"], rounds=10_000)
    assert {attack.attackers for attack in found.attacks} == {("bidder 2",)}
    assert found.best.payer == "bidder 2" and "does not let" in found.why_no_paper_policy
    assert quick(Auction([{1: 0.5, 2: 0.5}, 1], tick=0.1), payers=[], rounds=100).verdict == "stable"


def test_stated_payments_of_several_payers_are_judged_alone_and_as_a_ring():
    payments = [Payment(1, 2, "b1"), Payment(2, 1, "b2")]
    found = quick(Auction([1, 1], tick=0.1, ties="random"), payments=payments)
    stated = {each.attackers: each for each in found.attacks if "as the scenario states" in each.rule}
    assert {names: each.confirmed for names, each in stated.items()} == {
        ("bidder 1",): False,
        ("bidder 2",): False,
        ("bidder 1", "bidder 2"): True,
    }
    assert stated["bidder 1", "bidder 2"].runs is found.stated


def test_sellers_are_the_mirror_image_of_buyers():
    buyers = quick(Auction([1, 0.5], tick=0.05), rounds=20_000)
    sellers = quick(Auction(costs=[1, 1.5], ceiling=2, tick=0.05), rounds=20_000)
    assert sellers.verdict == buyers.verdict
    assert sellers.best.gain == pytest.approx(buyers.best.gain, abs=0.01) and sellers.best.gain > 0.1
    assert sellers.to_json()["design"]["bill"] == pytest.approx(2 - buyers.to_json()["design"]["revenue"], abs=0.03)
    assert "The bill could rise" in str(sellers)


def third_price(bids):
    wins = np.arange(len(bids)) == np.argmax(bids)
    return 1.0 * wins, wins * np.min(bids)


@pytest.mark.parametrize(
    ("auction", "learner"),
    [
        (Auction([10, 6, 3], "gsp", 1, slots=[1, 0.5]), "hedge"),
        (Auction([6, 5, 4], third_price, 1), "hedge"),
        (Auction([{4: 0.5, 8: 0.5}] * 2, "second-price", 1, budgets=8000), "regret-matching"),
    ],
    ids=["slots", "own rule", "budgets"],
)
def test_any_mechanism_is_audited_and_its_attack_can_be_replayed(auction, learner):
    found = quick(auction, learner=learner, rounds=4000)
    attack = found.attacks[0]
    assert attack.confirmed and attack.changes["revenue"].negative
    payments = [Payment(**payment) for payment in found.to_json()["attacks"][0]["payments"]]
    again = simulate_scenario(replace(found.scenario, payments=payments))
    assert again["payoffs"] == pytest.approx(attack.runs["payoffs"])
