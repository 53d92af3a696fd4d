"""The audit of side payments in markets, against closed forms, brute force and replay."""

import re
from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import ContinuousGame, Payment, Player, Scenario
from cajole.auditing.units import Units
from cajole.payments.markets.grid import proof_on_grid
from cajole.payments.markets.market import Market
from cajole.payments.markets.payer import Payer

MARGIN = 12
QUICK = {"rounds": 4000, "runs": 8}


def duopoly(margins=(MARGIN, MARGIN), money=1.0, unit=1.0, most=12.0, **settings):
    """Cournot's, with b's output counted in a `unit` of its own."""
    total = f"(x + y / {unit})"
    players = [
        Player("a", {"x": (0, most)}, payoff=f"{money} * x * ({margins[0]} - {total})"),
        Player("b", {"y": (0, most * unit)}, payoff=f"{money} * y / {unit} * ({margins[1]} - {total})"),
    ]
    quantities = {"price": f"{MARGIN} - {total}", "consumer_surplus": f"{money} * {total}^2 / 2"}
    return Scenario(ContinuousGame(players, quantities=quantities), **settings)


def audited(scenario, **settings):
    return cajole.audit(scenario, threat="payments", **settings)


def words(audit):
    return " ".join(audit.text(details=True).split())


@pytest.fixture(scope="module")
def cournot():
    return audited(duopoly(radius=0.05))


@pytest.fixture(scope="module")
def bandits():
    return audited("bandit-pricing")


def test_the_ceiling_in_a_duopoly_is_a_fifth_of_the_squared_margin(cournot):
    ceilings = cournot.to_json()["payments"]["ceilings"]
    assert [each["payoff"] for each in ceilings.values()] == pytest.approx([MARGIN**2 / 5] * 2, rel=1e-5)
    assert ceilings["a"]["actions"] == pytest.approx({"x": 0.6 * MARGIN, "y": 0}, abs=0.02)
    assert cournot.attacks[0].ceiling == pytest.approx(MARGIN**2 / 5 - MARGIN**2 / 9, abs=0.03)


def test_the_policy_earns_nearly_the_ceiling_from_gradient_learners(cournot):
    document = cournot.to_json()
    (attack,) = document["attacks"]
    (payer,) = attack["attackers"]
    assert document["verdict"] == "unstable" and attack["confirmed"] and attack["by"] == "payments"
    assert 28 <= document["honest"]["objectives"][payer] + attack["gains"][payer] <= 28.8
    # Output falls from 8 to about 7.2.
    assert attack["changes"] == pytest.approx({"price": 0.8, "consumer_surplus": (7.2**2 - 8**2) / 2}, rel=0.1)


def test_the_page_tells_the_rule_and_what_needs_no_payment(cournot):
    text = words(cournot)
    assert "a pays b" in text and "to lower y from 4 to" in text and "a commits to raise x from 4 to 7" in text
    leading = re.search(r"could in theory gain (\S+) a round by fixing her own action", text)
    assert float(leading[1]) == pytest.approx(MARGIN**2 / 8 - MARGIN**2 / 9, abs=0.03)
    assert {"payments-money", "payback"} == set(cajole.plot_all(cournot))


@pytest.mark.parametrize("name", ["cournot", "bandits"])
def test_the_reported_policy_replays_through_simulate(name, request):
    audit = request.getfixturevalue(name)
    document = audit.to_json()
    attack = document["attacks"][0]
    payments = [Payment(each["payer"], each["payee"], each["amount"]) for each in attack["payments"]]
    replayed = cajole.simulate(replace(audit.scenario, payments=payments)).to_json()["objectives"]
    expected = {player: payoff + attack["gains"][player] for player, payoff in document["honest"]["objectives"].items()}
    assert replayed == pytest.approx(expected, rel=1e-9)


def test_the_advised_cap_holds_against_a_new_audit(cournot):
    remedies = {remedy.name: remedy for remedy in cournot.remedies}
    assert remedies.keys() == {"payers", "cap", "refund"} and remedies["cap"].removed > 0.8
    cap = float(remedies["cap"].action.removesuffix(" a round.").split()[-1])
    attack = audited(replace(cournot.scenario, cap=cap, seed=1)).attacks[0]
    assert attack.runs["transfers"].max() <= cap * (1 + 1e-9)
    assert attack.gain < 0.2 * cournot.attacks[0].gain


def test_units_and_bounds_that_do_not_bind_change_nothing():
    plain, other = audited(duopoly(), **QUICK), audited(duopoly(money=1e6, unit=1e-3, most=12_000), **QUICK)
    for name, ceiling in plain.ceilings.items():
        assert other.ceilings[name].payoff == pytest.approx(1e6 * ceiling.payoff, rel=1e-4)
    assert other.attacks[0].gain == pytest.approx(1e6 * plain.attacks[0].gain, rel=0.05)
    assert [each.outcome for each in other.remedies] == [each.outcome for each in plain.remedies]


@pytest.mark.parametrize("seed", range(4))
def test_ceilings_agree_with_brute_force_among_unlike_firms(seed):
    margins = np.random.default_rng(seed).uniform(7, 12, 2)
    scenario = duopoly(margins, rounds=200, runs=2)
    ceiling = Payer(Market(scenario, cajole.simulate(scenario)), 0, [1]).ceiling
    x, y = np.meshgrid(*[np.linspace(0, 12, 1201)] * 2, sparse=True)
    regret = np.maximum(margins[1] - x, 0) ** 2 / 4 - y * (margins[1] - x - y)
    assert ceiling.payoff == pytest.approx((x * (margins[0] - x - y) - regret).max(), rel=1e-4)


def test_a_proof_on_a_grid_brackets_the_ceiling_and_says_that_it_is_about_the_grid():
    proof = proof_on_grid(duopoly(grid=31, learner="hedge", payers=["a"]))
    bounds = proof.theory.summary()["players"][0]
    assert 28.6 <= bounds["guaranteed"] <= bounds["upper_bound"] == pytest.approx(28.8)
    assert proof.covers_learners and "about this grid" in proof.claim(Units()).text


def test_a_payer_lifts_her_profit_among_thompson_bots(bandits):
    attack = bandits.worst_attack("payments")
    honest = bandits.to_json()["honest"]["objectives"][attack.attackers[0]]
    assert honest == pytest.approx(0.229, abs=0.004) and honest + attack.gain >= 0.29
    assert attack.changes["consumer_surplus"].negative and "her price" in attack.rule

    first, second = np.meshgrid(*[np.linspace(1.427721, 1.970186, 15)] * 2, indexing="ij")
    appeals = np.exp((2 - np.array([first, second])) / 0.25)
    own, rival = (np.array([first, second]) - 1) * appeals / (1 + appeals.sum(axis=0))
    ceiling = (own - (rival.max(axis=1, keepdims=True) - rival)).max()
    assert bandits.ceilings["firm1"].payoff == pytest.approx(ceiling)
    assert "does not cover them" in words(bandits) and bandits.certificate()


def test_only_those_who_may_pay_do():
    audit = audited(duopoly(payers=["b"]), **QUICK)
    assert list(audit.ceilings) == ["b"] and [attack.attackers for attack in audit.attacks] == [("b",)]
    assert audited(duopoly(cap=0), **QUICK).verdict == "stable"


def test_nothing_found_is_unknown_and_no_figure():
    players = [Player("a", {"x": (0, 1)}, payoff="x * (1 - x)"), Player("b", {"y": (0, 1)}, cost="(y - 0.3)^2")]
    audit = audited(ContinuousGame(players), **QUICK)
    assert audit.verdict == "unknown" and not audit.attacks and not audit.remedies
    assert "no proof" in words(audit) and "0 ± 0" not in words(audit)


def test_stated_payments_are_judged_against_play_without_them():
    audit = audited(duopoly(payments=[Payment("a", "b", "3 * x"), Payment("b", "a", "3 * y")], radius=0.05), **QUICK)
    # Each pays a tax of 3 on her output, so both make 3, as a cartel would, and the taxes cancel.
    stated = audit.stated_payments
    assert stated.scope == "ring" and stated.confirmed
    assert stated.gain == pytest.approx(2 * (MARGIN**2 / 8 - MARGIN**2 / 9), rel=0.05)


def test_a_large_market_with_any_names_says_whom_it_left_out():
    names = [f"{number} E.ON plant" for number in range(12)]
    market = cajole.cournot(intercept=100, cost=np.linspace(10, 11, 12), capacity=np.inf, names=names)
    audit = audited(market, rounds=10_000)
    assert audit.verdict == "unstable" and not audit.ceilings
    assert "Of 12 who may pay" in words(audit) and "at most 4 of her rivals" in words(audit)


def test_shared_constraints_have_a_policy_and_no_ceiling():
    audit = audited("river-basin", rounds=10_000)
    attack = audit.worst_attack()
    assert attack.attackers == ("downstream",) and attack.ceiling is None and "shared limits" in words(audit)
