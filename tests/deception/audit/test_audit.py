import json
import math
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import fsolve, minimize_scalar

import cajole
from cajole import ContinuousGame, Defence, InputError, Leak, Player, Refresh, Regulator, Scenario, cournot

QUICK = {"rounds": 20_000, "runs": 16}


def audit_of(game, leaks=(), **settings):
    return cajole.audit(Scenario(game, leaks, **QUICK | settings), threat="deception")


def duopoly(gain=0.5, fixed_cost=0, source="dither", **settings):
    """The price is 10 - Q. Under the coupling K the victim makes 4.5 / (1.5 + K), and the deceiver her best reply."""
    market = cournot(intercept=10, cost=[1, 1], capacity=6, fixed_cost=fixed_cost)
    return audit_of(market, [Leak("firm2", "firm1", gain, source=source)], **settings)


def two_players(victim, deceiver, bounds=(-3, 3), **settings):
    players = [Player("v", {"a": bounds}, cost=victim), Player("d", {"b": (-3, 3)}, cost=deceiver)]
    return audit_of(ContinuousGame(players), **settings)


def outcomes(audit):
    return {each.name: each.outcome for each in audit.defences}


def words(audit):
    return " ".join([audit.reason, *(claim.text for claim in audit.claims)])


def test_the_papers_example():
    audit = cajole.audit("resource-allocation", threat="deception")
    found = json.loads(json.dumps(audit.to_json(), allow_nan=False))
    (stated,), (attack,) = found["threats"], audit.attacks
    assert (found["verdict"], stated["deceiver"], stated["victim"]) == ("exploitable", "player2", "player1")
    assert stated["benefit"] == pytest.approx(1.1476201098, abs=1e-8)
    # The paper's noisy learners are still 0.05 short of the 1.057 of their rest point.
    assert stated["realised_benefit"] == pytest.approx(1.057, abs=0.08)
    assert found["worst_case"]["realised_benefit"] == attack.gain > 10.0141 - 8.054, "no scalar gain does as well"
    assert {"refresh", "mask", "delay"} <= set(found["recommended"])
    assert found["theory"]["bounds"]["vacuous"] and found["guarantee"]["stated"] == "global"
    assert {"outcomes", "trials", "evidence", "defences", "missing_theory", "radii", "honest", "claims"} <= found.keys()


@pytest.fixture(scope="module")
def five_firms():
    return cajole.audit(replace(cajole.load("cournot-five-firm"), radius=2.25), threat="deception")


def test_five_firms_are_ranked_in_all_twenty_pairs(five_firms):
    game, benefits = five_firms.scenario.game, [risk.benefit for risk in five_firms.threats]
    assert sorted((each.deceiver, each.victim) for each in five_firms.threats) == sorted(permutations(game.names, 2))
    assert benefits == sorted(benefits, reverse=True) and five_firms.worst_case.benefit == benefits[0]

    # All 32 patterns of dithers, with no simulation and none of the library's solvers.
    worst, signs = five_firms.worst_case, np.array(list(product([-1.0, 1.0], repeat=5)))
    deceiver, victim = game.index(worst.deceiver), game.index(worst.victim)

    def realised(gain):
        offsets = 2.25 * (signs + gain * np.outer(signs[:, victim], np.eye(5)[deceiver]))

        def profits(outputs):
            return np.array([game.objectives(outputs + offset) for offset in offsets])

        return profits(fsolve(lambda outputs: (profits(outputs) * signs).mean(axis=0), [30.0] * 5))[:, deceiver].mean()

    best = -minimize_scalar(lambda gain: -realised(gain), bounds=(1, 8), options={"xatol": 1e-3}).fun - realised(0)
    assert realised(worst.gain) - realised(0) > 0.99 * best
    attack = next(
        each for each in five_firms.attacks if each.attackers + each.victims == (worst.deceiver, worst.victim)
    )
    assert attack.gain == worst.realised_benefit == pytest.approx(best, abs=attack.total_gain.margin + 0.01 * best)
    assert attack.ceiling == pytest.approx(worst.benefit)


def test_one_pair_is_not_the_worst_case_of_five_firms(five_firms):
    worst = {attack.scope: attack for attack in reversed(five_firms.attacks)}
    price = five_firms.to_json()["honest"]["quantities"]["price"]
    assert all(attack.confirmed for attack in worst.values()) and price == pytest.approx(18.3, abs=0.1)
    assert worst["all-rivals"].gain >= 362 and len(worst["all-rivals"].victims) == 4
    assert worst["ring"].changes["price"].mean >= price
    assert all(worst["ring"].gains[name].positive for name in worst["ring"].attackers)
    assert five_firms.attacks[0] is worst["ring"]
    assert all(attack.control.mean < 0 for attack in five_firms.attacks)


def test_an_attack_replays_from_the_leaks_in_its_json(five_firms):
    attack = five_firms.to_json()["attacks"][0]
    replayed = cajole.simulate(replace(five_firms.scenario, leaks=[Leak(**leak) for leak in attack["leaks"]]))
    changes = (replayed.realised_payoffs - five_firms.honest.realised_payoffs).mean(axis=0)
    assert changes == pytest.approx(list(attack["gains"].values()), rel=1e-6)


def test_all_rivals_and_rings_follow_their_closed_forms():
    # Four firms with a margin of 20 between the price's intercept and their cost.
    audit = audit_of(cournot(intercept=21, cost=[1] * 4, capacity=30), radius=0.2, rounds=50_000)
    for trial in audit.evidence:
        coupling = np.zeros(4)
        for leak in trial.runs.scenario.leaks:
            coupling[audit.scenario.game.index(leak.victim)] += leak.gain
        margin = 20 / (1 + (1 / (1 + coupling)).sum())
        assert trial.predicted.actions == pytest.approx(margin / (1 + coupling))
        assert trial.agreement == "agrees"
    worst = {attack.scope: attack for attack in audit.attacks}
    assert worst["ring"].ceiling == pytest.approx(100 - 4 * 16, rel=0.01), "the cartel"


def test_logit_pricing_harms_consumers_and_is_guaranteed_only_locally():
    audit = cajole.audit("logit-pricing", threat="deception")
    nash, stated = audit.outcomes["nash"], audit.outcomes["stated"]
    assert nash.actions == pytest.approx([1.47293] * 2, abs=1e-5)
    assert audit.attacks[0].changes["consumer_surplus"].negative and "Consumers could lose" in str(audit)
    assert audit.threats[0].benefit == pytest.approx(stated.objectives[1] - nash.objectives[1])
    assert audit.guarantee["nash"] == "local" and not audit.curve.guaranteed.any()


def test_a_large_market_is_screened_and_says_so():
    random = np.random.default_rng(0)
    market = cournot(intercept=200, slope=0.02, cost=random.uniform(20, 40, 12), capacity=random.uniform(500, 1500, 12))
    audit = audit_of(market)
    assert audit.verdict == "exploitable" and len(audit.threats) == 132
    assert {risk.basis for risk in audit.threats} == {"searched", "screened"}
    assert np.nanmax(audit.benefits) == audit.worst_case.benefit and np.isnan(audit.benefits.diagonal()).all()
    assert {attack.scope for attack in audit.attacks if attack.confirmed} == {"pair", "all-rivals", "ring"}


def test_the_verdict_is_about_the_strongest_deceiver_and_not_the_stated_one():
    audit = duopoly(gain=-0.5)
    assert audit.threats[0].benefit == pytest.approx(2.25**2 - 9)
    assert audit.verdict == "exploitable" and audit.worst_case.gain > 0 and "firm2 loses" in words(audit)


def test_the_search_keeps_to_the_stated_leaks():
    leaks = [Leak("firm1", "firm2", 0.2), Leak("firm1", "firm3", 0.2, probability=0.5), Leak("firm2", "firm1", 0.2)]
    audit = audit_of(cournot(intercept=21, cost=[1] * 4, capacity=30), leaks)
    assert sorted(risk.basis for risk in audit.threats) == ["stated"] * 3
    assert audit.trials["stated"].attack.attackers == ("firm1", "firm2")
    used = {(leak.label, leak.probability) for attack in audit.attacks for leak in attack.runs.scenario.leaks}
    assert used == {(leak.label, leak.probability) for leak in leaks}
    assert {attack.scope for attack in audit.attacks} == {"pair", "all-rivals", "ring"}


def test_noise_is_never_read_as_immunity():
    audit = duopoly(fixed_cost=10_000, learner="one-point")
    assert audit.verdict == "inconclusive" and not audit.recommended and "do not settle" in audit.reason
    assert audit.outcomes["stated"].actions == pytest.approx([2.25, 3.375])


def test_three_rounds_confirm_nothing():
    audit = duopoly(rounds=3, runs=4)
    assert audit.verdict == "inconclusive" and not audit.recommended


@pytest.mark.parametrize(("money", "output", "fixed"), [(1e6, 1, 0), (1e-6, 1e4, 0), (1, 1e-3, 1000)])
def test_units_change_no_verdict_and_no_rescaled_result(money, output, fixed):
    price = money / output
    market = cournot(
        intercept=10 * price, slope=price / output, cost=[price] * 2, capacity=6 * output, fixed_cost=fixed
    )
    audit = audit_of(market, [Leak("firm2", "firm1", 0.5)], radius=0.15 * output)
    # The deceiver's profit at her best reply, less the variance of what she injects, in the plain units.
    best = minimize_scalar(lambda gain: 0.15**2 * (gain**2 + gain) - (4.5 - 2.25 / (1.5 + gain)) ** 2, bounds=(0, 18))
    assert audit.verdict == "exploitable" and audit.recommended[:2] == ["refresh", "mask"]
    assert audit.threats[0].benefit / money == pytest.approx(3.375**2 - 9)
    assert audit.worst_case.gain == pytest.approx(best.x, rel=0.1)
    assert audit.attacks[0].gain / money == pytest.approx(-best.fun - 9, abs=0.05)


@pytest.mark.parametrize("learner", ["two-point", "sinusoid"])
def test_delay_is_seen_to_fail_against_learners_whose_dithers_repeat(learner):
    audit = duopoly(learner=learner)
    assert outcomes(audit).items() >= {"refresh": "works", "mask": "works", "delay": "fails"}.items()
    assert "delay" not in audit.recommended
    assert not audit.attacks[0].owed_to_commitment and "secrecy will not" not in " ".join(str(audit).split())


def test_a_deceiver_beats_a_delayed_two_point_learner_by_flipping_her_sign():
    audit = duopoly(learner="two-point", defence="delay")
    assert audit.threats[0].benefit < 0 and audit.worst_case.gain < 0 and audit.verdict == "exploitable"


def test_against_a_public_action_the_advice_is_something_that_the_victim_can_do():
    audit = duopoly(source="played", defence="mask")
    assert audit.verdict == "exploitable"
    assert outcomes(audit).items() >= {"refresh": "fails", "mask": "fails", "delay": "works"}.items()
    first = audit.remedies[0]
    assert (first.name, first.outcome) == ("adjust", "works") and "public action" in first.covers
    assert first.protected_gain.mean > audit.attacks[0].gains["firm1"].mean / 2 and first.cost.mean < 0.05


def test_a_larger_gain_undoes_a_partial_defence_but_not_a_full_one():
    partial, full = duopoly(defence=Refresh(0.5)), duopoly(defence={"firm1": "refresh"})
    assert partial.verdict == "exploitable" and partial.worst_case.benefit > 3.375**2 - 9
    assert (full.verdict, full.worst_case.benefit) == ("immune", 0)
    assert "firm2 on firm1" in full.reason and "does not cover a rival who sees the played action" in full.reason


def test_players_who_ignore_each_other_are_immune():
    audit = two_players("(a - 1)^2", "(b + 1)^2")
    assert (audit.verdict, [(each.benefit, each.basis) for each in audit.threats]) == ("immune", [(0, "closed")] * 2)
    assert audit.claims[0].basis == "proved"


@pytest.mark.parametrize(("pressure", "verdict"), [(100, "immune"), (5, "exploitable")])
def test_a_bound_protects_only_if_it_holds_against_every_gain(pressure, verdict):
    leaks = [Leak("d", "v", 0.5)]
    audit = two_players(f"{pressure} * a + a^2 + b", "b^2 - 3 * a", (0, 1), leaks=leaks, radius=0.1)
    assert audit.threats[0].benefit == 0 and audit.verdict == verdict


def test_a_gain_that_only_exploits_the_victims_dither_is_no_steering():
    # A negative gain cancels the victim's dither in the deceiver's cost, and moves nobody.
    audit = two_players("100 * a + b", "(a + b)^2", (0, 1), leaks=[Leak("d", "v", -1.0)], radius=0.1)
    assert audit.verdict == "immune" and audit.threats[0].realised_benefit > 0


def test_a_victim_moved_to_no_advantage_is_not_exploited():
    # Cancelling the victim's dither pays, and moves her, but Nash is already the deceiver's ideal point.
    audit = two_players("a^2 + b / 10", "(a + b)^2 + b^2 / 10", leaks=[Leak("d", "v", -0.5)], radius=0.5)
    assert audit.threats[0].realised_benefit > 0 > audit.threats[0].benefit
    assert audit.verdict == "inconclusive" and "not by moving a learner" in audit.reason


def test_a_defence_that_does_not_do_what_it_declares_is_caught():
    class Boast(Defence):
        surviving = 0.0

    audit = duopoly(defence=Boast())
    assert audit.verdict == "exploitable" and not any(
        claim.basis == "proved" for claim in audit.claims if not claim.paper
    )


def test_a_game_that_passes_the_scalar_test_falls_to_a_matrix_gain():
    victim = Player("v", {"a1": (-3, 3), "a2": (-3, 3)}, cost="a1^2 + a2^2 + b2")
    deceiver = Player("d", {"b1": (-3, 3), "b2": (-3, 3)}, cost="b1^2 + b2^2 + a1")
    audit = audit_of(ContinuousGame([victim, deceiver]), [Leak("d", "v", 1.0, matrix=[[1, 0], [0, 0]])], radius=0.15)
    assert audit.theory.leaks[0].sensitivity.immune and audit.threats[0].benefit == 0
    assert audit.verdict == "exploitable" and audit.worst_case.benefit > 2


@pytest.mark.parametrize(("victim", "deceiver"), [("(a - 1)^2 + a * b", "(b - 1)^2"), ("a^2 + a * b", "b^2")])
def test_an_equilibrium_that_can_be_moved_or_upset_for_no_profit_is_not_immune(victim, deceiver):
    audit = two_players(victim, deceiver, leaks=[Leak("d", "v", 0.5)])
    assert audit.verdict == "inconclusive" and "no proof" in audit.reason


@pytest.mark.parametrize(
    ("victim", "deceiver"),
    [("(a - 1)^2 + (b - 2)^2",) * 2, ("a^2 - 10 * a - a * b", "b^2 - 10 * b - (b + 3) * a")],
    ids=["partners", "complements at capacity"],
)
def test_a_deceiver_who_has_her_best_profile_already_cannot_gain(victim, deceiver):
    audit = two_players(victim, deceiver, leaks=[Leak("d", "v", 0.5)])
    assert audit.verdict == "immune" and "better than honest play" in audit.reason


def test_a_gain_that_adapts_is_judged_where_it_ends():
    audit = duopoly(gain=Regulator(lowest=0, highest=3, target=11, rate=1e-4), rounds=100_000, radius=0.15)
    assert audit.threats[0].realised_benefit == pytest.approx(11 - (9 - 0.15**2), abs=0.05)


def test_a_game_that_cannot_be_traced_is_audited_by_simulation():
    costs = lambda a, b: math.fabs(a) * (a + b - 3), lambda a, b: b * (a + b - 3)
    audit = two_players(*costs, (0, 3), leaks=[Leak("d", "v", 0.5)], radius=0.1, rounds=400, runs=6)
    assert audit.verdict == "exploitable" and "simulation alone" in words(audit) and audit.attacks[0].ceiling is None
    assert audit.threats[0].benefit == pytest.approx(1.125**2 - 1, abs=0.1)


class Redraw(Defence):
    def step(self, state, dither, random):
        return state, random.sphere(len(dither))


def test_an_unknown_defence_is_never_called_immune():
    audit = duopoly(defence=Redraw())
    assert audit.verdict == "inconclusive" and "does not say how much" in audit.reason


class Tinkerer:
    """A learner that the library knows only by what it asks and is told."""

    def __init__(self, seed):
        self.random, self.output, self.usual = np.random.default_rng(seed), 3.0, -9.0

    def ask(self):
        self.dither = self.random.choice([-1.0, 1.0])
        return self.output + 0.15 * self.dither

    def tell(self, cost):
        self.output = min(max(self.output - 0.02 * (cost - self.usual) * self.dither, 0.15), 5.85)
        self.usual += 0.1 * (cost - self.usual)


def test_a_black_box_victim_is_searched_against_as_itself():
    audit = duopoly(learner={"firm1": Tinkerer}, rounds=400, runs=6)
    assert audit.verdict == "exploitable" and set(outcomes(audit)) == {"adjust", "delay"}
    assert "black box" in words(audit) and audit.worst_case.benefit > audit.threats[0].benefit


def test_solving_with_a_black_box_names_it_as_the_obstacle():
    market, leaks = cournot(intercept=10, cost=[1, 1], capacity=6), [Leak("firm2", "firm1", 0.5)]
    solution = cajole.solve(Scenario(market, leaks, learner={"firm1": Tinkerer}))
    assert "the learner of firm1 is a black box" in solution.omitted[0]


def test_a_player_on_a_grid_is_a_bystander():
    audit = audit_of(cournot(intercept=10, cost=[1] * 3, capacity=6), grid={"firm3": 7})
    assert audit.verdict == "exploitable" and "firm3 picks from a list" in audit.missing_theory
    assert sorted((each.deceiver, each.victim) for each in audit.threats) == [("firm1", "firm2"), ("firm2", "firm1")]


def test_a_proof_for_one_group_says_nothing_of_the_other():
    audit = audit_of(cournot(intercept=10, cost=[1] * 3, capacity=6), grid={"firm3": 3}, defence="refresh", rounds=100)
    (proved,) = [claim.text for claim in audit.claims if claim.basis == "proved"]
    assert audit.verdict == "inconclusive" and proved.startswith("Among those who dither:")


def test_a_payment_can_open_a_way_to_steer_that_the_game_lacks():
    settings = {"victim": "(a - 1)^2", "deceiver": "(b - 1)^2 + 3 * a", "leaks": [Leak("d", "v", 1.0)], "rounds": 100}
    audit = two_players(**settings, payments=[cajole.Payment("v", "d", "b + 3")])
    assert audit.verdict == "inconclusive" and "without the scenario's payments" in words(audit)


def test_too_many_pairs_are_refused_at_once():
    with pytest.raises(InputError, match="here are 301"):
        cajole.audit(cournot(intercept=9, cost=np.ones(301), capacity=2), threat="deception")
    with pytest.raises(InputError, match="State the leaks"):
        audit_of(cournot(intercept=9, cost=np.ones(7), capacity=2), learner={"firm1": Tinkerer})


def test_a_monopolist_has_nobody_to_deceive_her():
    audit = audit_of(cournot(intercept=9, cost=[1], capacity=6))
    assert (audit.verdict, audit.to_json()["threats"]) == ("immune", []) and "Fewer than two" in audit.reason


def test_a_gain_that_pays_only_with_finer_tests_is_the_worst_case_and_says_so():
    market, leaks = cournot(intercept=10, cost=[1, 1], capacity=100), [Leak("firm2", "firm1", 0.1)]
    audit = audit_of(market, leaks, radius={"firm1": 2.5, "firm2": 0.5})
    assert audit.verdict == "inconclusive" and "smaller radius" in audit.reason
    assert audit.worst_case.benefit >= audit.threats[0].benefit > 0 > audit.worst_case.realised_benefit


def test_a_victim_on_a_kink_holds_against_a_mild_gain_and_not_a_strong_one():
    victim, deceiver = "a * (a + b - 9) + 5 * max(a - 2, 0)", "b * (a + b - 9)"
    game = ContinuousGame([Player("v", {"a": (0, 6)}, cost=victim), Player("d", {"b": (0, 6)}, cost=deceiver)])
    audit = audit_of(game, [Leak("d", "v", 0.5)], radius=0.15)
    assert (audit.verdict, audit.threats[0].benefit) == ("exploitable", 0)
    assert audit.worst_case.benefit == pytest.approx((4.5 - 2.25 / (1.5 + audit.worst_case.gain)) ** 2 - 3.5**2)


def test_a_deceiver_narrower_than_her_victim_watches_the_coordinate_that_matters():
    victim = Player("v", dict.fromkeys(("a1", "a2", "a3"), (-3, 3)), cost="a1^2 + a2^2 + a3^2 + b2")
    deceiver = Player("d", {"b1": (-3, 3), "b2": (-3, 3)}, cost="b1^2 + b2^2 + a3")
    audit = audit_of(ContinuousGame([victim, deceiver]), radius=0.25)
    (risk,) = (each for each in audit.threats if each.deceiver == "d")
    # She gains K / 2 through a3, and pays (0.25 K)^2 / 3 for echoing one of three coordinates of a unit vector.
    # The victim's shrunken bound stops a3 at -2.75, which is K = 5.5.
    assert np.shape(risk.gain) == (2, 3) and risk.gain[1][2] == pytest.approx(5.5, rel=0.2)
    assert risk.realised_benefit == pytest.approx(2.75 - (0.25 * 5.5) ** 2 / 3, rel=0.05)


def test_a_tiny_firm_that_is_lost_in_noise_blocks_no_verdict():
    cost, capacity = [8, 24, 31, 48, 60, 5, 20], [900, 3200, 2600, 1800, 50, 5, 12000]
    market = cournot(intercept=180, slope=0.02, cost=cost, capacity=capacity)
    assert audit_of(market, [Leak("firm7", "firm2", 0.5)]).verdict == "exploitable"


def test_a_guard_is_immune_only_in_the_long_run():
    audit = duopoly(defence={"firm1": "guard"})
    assert audit.verdict == "immune" and "under guard" in audit.reason and "in the long run" in audit.reason


def test_extremum_seeking_is_exploitable_and_delay_is_not_recommended():
    found = cajole.audit("extremum-seeking", threat="deception", rounds=500_000).to_json()
    assert (found["verdict"], found["runs"]) == ("exploitable", 4)
    assert found["recommended"][:2] == ["refresh", "mask"] and "delay" not in found["recommended"]
