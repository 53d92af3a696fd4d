"""The audit of deception among learners who pick from menus."""

import json
from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import Auction, BlackBoxLearner, FiniteGame, Leak, Scenario

MARKET = cajole.load("bandit-pricing")
DILEMMA = FiniteGame(
    np.array([[[3, 0], [5, 1]], [[3, 5], [0, 1]]]),
    ["row", "column"],
    [["cooperate", "defect"], ["cooperate", "defect"]],
)


def audited(scenario, **settings):
    return cajole.audit(scenario, threat="deception", **settings)


def page(audit):
    return " ".join(str(audit).split())


def attackers_payoff(attack):
    return attack.runs.realised_payoffs[:, attack.runs.scenario.game.index(attack.attackers[0])].mean()


@pytest.fixture(scope="module")
def thompson():
    return audited(MARKET)


def test_thompson_bots_are_steered_through_the_leak(thompson):
    (attack,) = thompson.attacks
    assert thompson.verdict == "exploitable" and attack.confirmed
    assert thompson.honest.realised_payoffs.mean() == pytest.approx(0.229, abs=0.004)
    assert 0.41 <= attackers_payoff(attack) <= 0.4228
    assert attack.gain <= attack.ceiling and attack.control_share < 0.25
    assert thompson.best_remedy() and attack.changes["consumer_surplus"].negative
    assert "answers 1.97 with 1.74" in attack.rule and "in over 87% of rounds" in attack.needs
    for lesser in thompson.lesser_leaks:
        assert 0.75 * lesser.ceiling < lesser.gain.mean < lesser.ceiling + lesser.gain.margin


def test_the_attack_in_the_json_can_be_pasted_into_a_scenario(thompson):
    document = json.loads(json.dumps(thompson.to_json(), allow_nan=False))
    (attack,), worst = document["attacks"], document["worst_case"]
    assert [worst["deceiver"]] == attack["attackers"] and worst["reply"] == attack["leaks"][0]["reply"]
    again = cajole.simulate(replace(MARKET, leaks=[Leak(**leak) for leak in attack["leaks"]], runs=4, seed=99))
    gains = dict(zip(again["player"], again.realised_payoffs.mean(axis=0), strict=True))
    expected = document["honest"]["objectives"][worst["deceiver"]] + worst["realised_benefit"]
    assert gains[worst["deceiver"]] == pytest.approx(expected, abs=1e-3)


def test_the_attacker_adapts_to_each_defence(thompson):
    """Her trigger leads to a price war, but matching the last price still gains her a little."""
    deceiver = MARKET.game.index(thompson.worst_case.deceiver)
    payoffs = {case: runs[:, deceiver].mean() for case, runs in thompson.cases.items()}
    for case in ("no leak", "refresh"):
        assert payoffs[f"{case}, same answers"] < payoffs["honest play"] < payoffs[f"{case}, best answers"]
    assert {each.name for each in thompson.defences} >= {"refresh", "delay"}
    assert all(each.attacker_gain.positive for each in thompson.defences)


def test_its_figures_are_drawn(thompson):
    for name in ("replies", "interception", "cases"):
        assert cajole.plot(thompson, name).axes[0].has_data()


def test_refresh_is_not_recommended_for_ucb():
    audit = audited(MARKET, learner="ucb", rounds=30_000, runs=16)
    refresh = next(each for each in audit.defences if each.name == "refresh")
    assert "refresh" not in audit.recommended and refresh.outcome == "fails"
    assert refresh.attacker_gain.mean > audit.attacks[0].gain - refresh.attacker_gain.margin
    assert audit.best_remedy().name.startswith("explore-only")


def test_the_q_learners_loss_is_owed_to_commitment():
    audit = audited("q-learning", runs=8, learner={"name": "q-learning", "beta": 2e-5})
    (attack,) = audit.attacks
    assert attack.confirmed and attack.owed_to_commitment and attack.gains[attack.victims[0]].negative
    assert {each.outcome for each in audit.defences if each.name in ("refresh", "delay")} == {"fails"}
    assert "commitment" in page(audit)


@pytest.mark.parametrize(
    "scenario", [Scenario(DILEMMA), Scenario(Auction([1, 0.5], "second-price", tick=0.1), learner="truthful")]
)
def test_learners_without_tests_are_immune_and_not_searched(scenario):
    audit = audited(scenario, rounds=200)
    assert audit.verdict == "immune" and not audit.attacks and audit.claims[0].basis == "proved"
    assert "no tests" in page(audit) and "does not cover" in page(audit)


def test_a_black_box_is_searched_as_itself():
    class Obliging:
        """Ignores how a trial compares with its habit, and adopts whatever just paid over 2.5."""

        def __init__(self, actions, seed):
            self.random, self.habit = np.random.default_rng(seed), 1

        def ask(self):
            self.move = int(self.random.integers(2)) if self.random.random() < 0.1 else self.habit
            return self.move

        def tell(self, payoff):
            told.append(payoff)
            self.habit = self.move if payoff > 2.5 else self.habit

    told = []
    learner = {"row": "hedge", "column": BlackBoxLearner(Obliging, "bandit")}
    audit = audited(Scenario(DILEMMA, learner=learner, rounds=300, runs=6))
    # One reward makes her cooperate for good, which would never hold a learner who goes by means.
    assert audit.verdict == "exploitable" and attackers_payoff(audit.attacks[0]) > 3
    assert len(told) > 20 * 300 and "refresh" not in [each.name for each in audit.remedies]


def test_a_gain_that_moves_nobody_is_not_called_steering():
    pennies = FiniteGame(np.array([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]]))
    audit = audited(Scenario(pennies, learner="exp3", rounds=2000))
    assert audit.verdict == "inconclusive" and audit.attacks[0].total_gain.positive
    assert "gains it at once" in page(audit)


def test_a_victim_whom_rivals_cannot_hurt_is_immune():
    payoffs = np.array([[[2, 2], [1, 1]], [[1, 2], [1, 2]]])
    audit = audited(Scenario(FiniteGame(payoffs), learner="ucb", rounds=1000))
    assert audit.verdict == "immune" and "one action pays best" in page(audit)


def test_a_learner_with_a_memory_can_be_drawn_from_an_action_that_always_pays_best():
    table = FiniteGame(np.array([[[10, 100], [9, 9]], [[1, 0], [50, 50]]]), ["victim", "deceiver"])
    scenario = Scenario(
        table, [Leak("deceiver", "victim")], learner={"name": "q-learning", "beta": 1e-3}, rounds=10_000
    )
    audit = audited(scenario)
    assert audit.verdict == "exploitable" and not any(claim.basis == "proved" for claim in audit.claims)


@pytest.mark.parametrize(("error", "verdict"), [(0.1, "exploitable"), (1.5, "inconclusive")])
def test_a_gain_within_a_tables_error_is_no_threat(error, verdict):
    audit = audited(Scenario(replace(DILEMMA, error=error), learner="epsilon-greedy", rounds=4000))
    assert audit.verdict == verdict and ("table's error" in page(audit)) == (verdict == "inconclusive")


def test_a_stated_leak_is_searched_as_often_as_it_leaks_and_its_own_replies_are_simulated():
    leak = Leak("row", "column", probability=0.8, reply=["cooperate", "cooperate"], otherwise="cooperate")
    audit = audited(Scenario(DILEMMA, [leak], learner="epsilon-greedy", rounds=4000))
    best = audit.attacks[0]
    assert best.confirmed and best.attackers == ("row",) and best.runs.scenario.leaks[0].probability <= 0.8
    assert "With the replies as stated, row loses" in page(audit)


def test_a_bidder_steers_all_her_rivals_at_the_sellers_cost():
    auction = Auction([{5: 0.5, 6: 0.5}, 4, 4], tick=1, ties="random")
    audit = audited(Scenario(auction, learner="epsilon-greedy", rounds=4000))
    attack = next(each for each in audit.attacks if each.scope == "all-rivals")
    assert len(audit.threats) == 6 and attack.confirmed and attack.changes["revenue"].negative
    assert attack.severity == pytest.approx(-attack.changes["revenue"].mean)


def test_a_market_with_only_some_grids_is_never_called_immune():
    audit = audited(replace(MARKET, grid={"firm1": 6}, learner={"firm1": "ucb"}, rounds=2000))
    assert audit.verdict == "inconclusive" and "give both a `grid`" in page(audit)


@pytest.mark.parametrize(("error", "is_immune"), [(None, True), (0.04, True), (0.5, False)])
def test_a_dominant_action_proves_immunity_only_if_it_outweighs_the_tables_error(error, is_immune):
    own = np.array([[1, 0], [2, 1.1]])
    game = FiniteGame([own, own.T], error=error)
    audit = audited(Scenario(game, learner="epsilon-greedy", rounds=500, runs=4))
    assert (audit.verdict == "immune") == is_immune


def test_a_dominant_action_proves_nothing_once_payments_are_stated():
    own = np.array([[1, 0], [2, 1.1]])
    scenario = Scenario(FiniteGame([own, own.T]), [cajole.Payment(1, 2, "a2 == 0")], learner="epsilon-greedy")
    audit = audited(scenario, rounds=500, runs=4)
    assert audit.verdict == "inconclusive" and "without the scenario's payments" in audit.claims[-1].text
