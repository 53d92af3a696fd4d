import json
import math
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import fsolve, minimize_scalar

import cajole
from cajole.deception.audit.run import audit_deception
from cajole.errors import InputError
from cajole.games.continuous import ContinuousGame, Player
from cajole.games.markets import cournot
from cajole.leaks.defences import Defence, Refresh
from cajole.leaks.gains import Regulator
from cajole.leaks.leak import Leak
from cajole.simulation.scenario import Scenario

QUICK = {"rounds": 20_000, "runs": 32}


def duopoly(gain=0.5, fixed_cost=0, source="dither", **settings):
    """The price is 10 - Q. Under the coupling K the victim makes 4.5 / (1.5 + K), and the deceiver her best reply."""
    market = cournot(intercept=10, cost=[1, 1], capacity=6, fixed_cost=fixed_cost)
    leak = Leak("firm2", "firm1", gain, source=source)
    return audit_deception(Scenario(market, [leak], **QUICK | settings))


def two_players(victim, deceiver, bounds=(-3, 3), **settings):
    players = [Player("v", {"a": bounds}, cost=victim), Player("d", {"b": (-3, 3)}, cost=deceiver)]
    return audit_deception(Scenario(ContinuousGame(players), **QUICK | settings))


def outcomes(audit):
    return {tried.defence.name: tried.outcome for tried in audit.defences}


def words(audit):
    return " ".join(str(audit).split())


def test_the_papers_example():
    audit = cajole.audit("resource-allocation")
    found = json.loads(json.dumps(audit.to_json(), allow_nan=False))
    assert found["verdict"] == "exploitable"
    assert [(each["deceiver"], each["victim"]) for each in found["threats"]] == [("player2", "player1")]
    assert found["threats"][0]["benefit"] == pytest.approx(1.1476201098, abs=1e-8)
    assert found["threats"][0]["realised_benefit"] == pytest.approx(1.057, abs=2e-3)
    assert found["worst_case"]["realised_benefit"] >= 10.41 - 8.054
    assert found["recommended"] == ["refresh", "mask", "delay"]
    assert "vacuous" in words(audit) and "distance from her honest action" in words(audit)


def test_five_firms_are_ranked_in_all_twenty_pairs():
    audit = cajole.audit(replace(cajole.load("cournot-five-firm"), radius=2.25))
    game, benefits = audit.scenario.game, [threat.benefit for threat in audit.threats]
    assert audit.verdict == "exploitable"
    assert sorted((each.deceiver, each.victim) for each in audit.threats) == sorted(permutations(game.names, 2))
    assert benefits == sorted(benefits, reverse=True) and audit.worst_case.benefit == benefits[0]

    # All 32 patterns of dithers, with no quadrature and none of the library's solvers.
    worst, signs = audit.worst_case, np.array(list(product([-1.0, 1.0], repeat=5)))
    deceiver, victim = game.index(worst.deceiver), game.index(worst.victim)

    def realised(gain):
        offsets = 2.25 * (signs + gain * np.outer(signs[:, victim], np.eye(5)[deceiver]))

        def profits(outputs):
            return np.array([game.objectives(outputs + offset) for offset in offsets])

        return profits(fsolve(lambda outputs: (profits(outputs) * signs).mean(axis=0), [30.0] * 5))[:, deceiver].mean()

    best = minimize_scalar(lambda gain: -realised(gain), bounds=(1, 8), options={"xatol": 1e-3})
    assert worst.gain == pytest.approx(best.x, rel=0.01)
    assert worst.realised_benefit == pytest.approx(-best.fun - realised(0), rel=2e-3)


def test_logit_pricing_harms_consumers_and_is_guaranteed_only_locally():
    audit = cajole.audit("logit-pricing")
    nash, stated = audit.outcomes["nash"], audit.outcomes["stated"]
    assert nash.actions == pytest.approx([1.47293] * 2, abs=1e-5)
    assert [*stated.actions, *stated.objectives] == pytest.approx([1.553841, 1.507580, 0.233577, 0.257580], abs=1e-6)
    assert audit.to_json()["guarantee"]["nash"] == "local"
    assert "The guarantee is local" in words(audit) and "consumers lose" in words(audit)
    assert not audit.curve.guaranteed.any()


def test_a_large_market_is_screened_and_says_so():
    random = np.random.default_rng(0)
    market = cournot(intercept=200, slope=0.02, cost=random.uniform(20, 40, 12), capacity=random.uniform(500, 1500, 12))
    audit = audit_deception(Scenario(market, **QUICK))
    assert audit.verdict == "exploitable" and len(audit.threats) == 132
    assert audit.threats[0].basis == "searched" and audit.threats[0].benefit == audit.worst_case.benefit
    assert "pairs were screened" in words(audit)
    assert np.nanmax(audit.benefits) == audit.worst_case.benefit and np.isnan(audit.benefits.diagonal()).all()


def test_the_verdict_is_about_the_strongest_deceiver_and_not_the_stated_one():
    audit = duopoly(gain=-0.5)
    assert audit.threats[0].benefit == pytest.approx(2.25**2 - 9)
    assert audit.verdict == "exploitable" and audit.worst_case.gain > 0


@pytest.mark.parametrize("defence", [None, "refresh"])
def test_noise_is_never_read_as_immunity(defence):
    audit = duopoly(fixed_cost=1000, learner="one-point", defence=defence, rounds=100_000, runs=64)
    assert audit.verdict == "inconclusive" and not audit.recommended
    assert audit.stated.simulation.final_actions.std(axis=0) == pytest.approx([1.6, 1.6], abs=0.4)
    assert audit.outcomes["stated"].actions == pytest.approx([3, 3] if defence else [2.25, 3.375])


@pytest.mark.parametrize("length", [{"runs": 1}, {"rounds": 3}])
def test_too_little_simulation_confirms_nothing(length):
    audit = duopoly(**length)
    assert audit.verdict == "inconclusive" and not audit.recommended
    assert "does not confirm" in words(audit)


@pytest.mark.parametrize(("money", "output", "fixed"), [(1e6, 1, 0), (1e-6, 1, 0), (1, 1e4, 0), (1, 1e-3, 1000)])
def test_units_change_no_verdict_and_no_rescaled_result(money, output, fixed):
    price = money / output
    market = cournot(
        intercept=10 * price, slope=price / output, cost=[price] * 2, capacity=6 * output, fixed_cost=fixed
    )
    audit = audit_deception(Scenario(market, [Leak("firm2", "firm1", 0.5)], **QUICK))
    # The deceiver's profit at her best reply, less the variance of what she injects, in the plain units.
    best = minimize_scalar(lambda gain: 0.15**2 * (gain**2 + gain) - (4.5 - 2.25 / (1.5 + gain)) ** 2, bounds=(0, 18))
    assert audit.verdict == "exploitable" and len(audit.recommended) == 3
    assert audit.threats[0].benefit / money == pytest.approx(3.375**2 - 9)
    assert audit.worst_case.gain == pytest.approx(best.x, rel=0.01)
    assert audit.evidence[0].benefit.mean / money == pytest.approx(-best.fun - 9, abs=0.03)


@pytest.mark.parametrize("learner", ["two-point", "sinusoid"])
def test_delay_is_seen_to_fail_against_learners_whose_dithers_repeat(learner):
    audit = duopoly(learner=learner)
    assert outcomes(audit) == {"refresh": "works", "mask": "works", "delay": "fails"}
    assert audit.recommended == ["refresh", "mask"] and audit.defences[2].benefit.positive


def test_a_deceiver_beats_a_delayed_two_point_learner_by_flipping_her_sign():
    audit = duopoly(learner="two-point", defence="delay")
    assert audit.threats[0].benefit < 0 and audit.worst_case.gain < 0 and audit.verdict == "exploitable"


def test_masks_do_nothing_against_a_leak_of_the_played_action():
    audit = duopoly(source="played", defence="mask")
    assert audit.verdict == "exploitable"
    assert outcomes(audit) == {"refresh": "fails", "mask": "fails", "delay": "works"}


def test_a_larger_gain_undoes_a_partial_defence_but_not_a_full_one():
    partial, full = duopoly(defence=Refresh(0.5)), duopoly(defence={"firm1": "refresh"})
    assert partial.verdict == "exploitable" and partial.worst_case.benefit > 3.375**2 - 9
    assert (full.verdict, full.worst_case.benefit) == ("immune", 0)


def test_players_who_ignore_each_other_are_immune():
    audit = two_players("(a - 1)^2", "(b + 1)^2")
    assert (audit.verdict, [each.benefit for each in audit.threats]) == ("immune", [0, 0])
    assert "[proved] Every leak is closed" in words(audit)


@pytest.mark.parametrize(("pressure", "verdict"), [(100, "immune"), (5, "exploitable")])
def test_a_bound_protects_only_if_it_holds_against_every_gain(pressure, verdict):
    leaks = [Leak("d", "v", 0.5)]
    audit = two_players(f"{pressure} * a + a^2 + b", "b^2 - a", (0, 1), leaks=leaks, radius=0.1)
    assert audit.threats[0].benefit == 0 and audit.verdict == verdict


def test_a_gain_that_only_exploits_the_victims_dither_is_no_steering():
    # A negative gain cancels the victim's dither in the deceiver's cost, and moves nobody.
    audit = two_players("100 * a + b", "(a + b)^2", (0, 1), leaks=[Leak("d", "v", 0.5)], radius=0.1)
    assert audit.verdict == "immune"


def test_a_game_that_passes_the_scalar_test_falls_to_a_matrix_gain():
    victim = Player("v", {"a1": (-3, 3), "a2": (-3, 3)}, cost="a1^2 + a2^2 + b2")
    deceiver = Player("d", {"b1": (-3, 3), "b2": (-3, 3)}, cost="b1^2 + b2^2 + a1")
    leak = Leak("d", "v", 1.0, matrix=[[1, 0], [0, 0]])
    audit = audit_deception(Scenario(ContinuousGame([victim, deceiver]), [leak], **QUICK))
    assert audit.theory.leaks[0].sensitivity.immune and audit.threats[0].benefit == 0
    assert audit.verdict == "exploitable" and audit.worst_case.benefit > 2


@pytest.mark.parametrize(("victim", "deceiver"), [("(a - 1)^2 + a * b", "(b - 1)^2"), ("a^2 + a * b", "b^2")])
def test_an_equilibrium_that_can_be_moved_or_upset_for_no_profit_is_not_immune(victim, deceiver):
    assert two_players(victim, deceiver, leaks=[Leak("d", "v", 0.5)]).verdict == "inconclusive"


def test_a_gain_that_adapts_is_judged_where_it_ends():
    audit = duopoly(gain=Regulator(lowest=0, highest=3, target=11, rate=1e-4), rounds=100_000)
    assert audit.threats[0].realised_benefit == pytest.approx(11 - (9 - 0.15**2), abs=0.05)


def test_a_game_that_cannot_be_traced_is_audited_by_simulation():
    costs = lambda a, b: math.fabs(a) * (a + b - 3), lambda a, b: b * (a + b - 3)
    audit = two_players(*costs, (0, 3), leaks=[Leak("d", "v", 0.5)], radius=0.1, rounds=1500, runs=12)
    assert audit.verdict == "exploitable" and "simulation alone" in words(audit)
    assert audit.threats[0].benefit == pytest.approx(1.125**2 - 1, abs=0.1)


class Redraw(Defence):
    def step(self, state, dither, random):
        return state, random.sphere(len(dither))


def test_an_unknown_defence_is_never_called_immune():
    audit = duopoly(defence=Redraw())
    assert audit.verdict == "inconclusive" and "does not say how much" in words(audit)
    with pytest.raises(InputError, match="State the leaks"):
        audit_deception(Scenario(cournot(intercept=9, cost=np.ones(7), capacity=2), defence=Redraw()))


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


def test_a_black_box_victim_is_audited_by_simulation_and_only_a_delay_can_defend_it():
    audit = duopoly(learner={"firm1": Tinkerer}, rounds=500, runs=8)
    assert audit.verdict == "exploitable" and list(outcomes(audit)) == ["delay"]
    assert "black box" in words(audit)


def test_too_many_pairs_are_refused_at_once():
    with pytest.raises(InputError, match="here are 301"):
        cajole.audit(cournot(intercept=9, cost=np.ones(301), capacity=2))


def test_a_monopolist_has_nobody_to_deceive_her():
    audit = cajole.audit(cournot(intercept=9, cost=[1], capacity=6), **QUICK)
    assert (audit.verdict, audit.to_json()["threats"]) == ("immune", []) and "one player" in words(audit)


def test_a_victim_moved_to_no_advantage_is_not_exploited():
    # Cancelling the victim's dither pays, and moves her, but Nash is already the deceiver's ideal point.
    audit = two_players("a^2 + b / 10", "(a + b)^2 + b^2 / 10", leaks=[Leak("d", "v", -0.5)], radius=0.5)
    assert audit.threats[0].realised_benefit > 0 and audit.threats[0].benefit < 0
    assert audit.verdict == "inconclusive" and audit.worst_case.benefit == 0


def test_a_narrowed_range_can_steer_where_the_equilibrium_cannot_move():
    # The victim is indifferent at b = 2, but a large gain leaves the deceiver no room to stay there.
    audit = two_players("(a - 1)^2 + (b - 2)^2", "(b - 2)^2 + a", leaks=[Leak("d", "v", 0.5)])
    assert (audit.verdict, audit.worst_case.benefit) == ("inconclusive", 0) and audit.recommended
    assert audit.evidence[0].benefit.mean > 1.9 and "crowds d off her own best action" in words(audit)


def test_partners_who_want_the_same_are_immune():
    assert two_players(*["(a - 1)^2 + (b - 2)^2"] * 2).verdict == "immune"


def test_a_gain_that_pays_only_with_finer_tests_is_the_worst_case_and_says_so():
    market, leaks = cournot(intercept=10, cost=[1, 1], capacity=100), [Leak("firm2", "firm1", 0.5)]
    audit = audit_deception(Scenario(market, leaks, radius=2.5, **QUICK))
    assert audit.verdict == "inconclusive" and "With smaller ones it pays" in words(audit)
    assert audit.worst_case.benefit == pytest.approx((4.5 - 2.25 / (1.5 + audit.worst_case.gain)) ** 2 - 9)
    assert audit.worst_case.benefit > audit.threats[0].benefit > 0 > audit.worst_case.realised_benefit
    assert audit_deception(Scenario(market, leaks, radius=0.5, **QUICK)).verdict == "exploitable"


def test_a_victim_on_a_kink_holds_against_a_mild_gain_and_not_a_strong_one():
    victim, deceiver = "a * (a + b - 9) + 5 * max(a - 2, 0)", "b * (a + b - 9)"
    game = ContinuousGame([Player("v", {"a": (0, 6)}, cost=victim), Player("d", {"b": (0, 6)}, cost=deceiver)])
    audit = audit_deception(Scenario(game, [Leak("d", "v", 0.5)], radius=0.15, **QUICK))
    assert (audit.verdict, audit.threats[0].benefit, len(audit.recommended)) == ("exploitable", 0, 3)
    assert audit.worst_case.benefit == pytest.approx((4.5 - 2.25 / (1.5 + audit.worst_case.gain)) ** 2 - 3.5**2)


def test_a_deceiver_narrower_than_her_victim_is_simulated_with_the_leak_that_was_found():
    victim = Player("v", {"a1": (0, 3), "a2": (0, 3)}, cost="(a1 - 1)^2 + (a2 - 1)^2 + a1 * b")
    deceiver = Player("d", {"b": (0, 3)}, cost="(b - 1)^2 + b * a2")
    audit = audit_deception(Scenario(ContinuousGame([victim, deceiver]), **QUICK))
    assert (audit.worst_case.deceiver, audit.worst_case.benefit) == ("d", audit.threats[0].benefit)
    assert audit.evidence[0].benefit.mean == pytest.approx(audit.worst_case.realised_benefit, rel=0.05)


def test_a_tiny_firm_that_is_lost_in_noise_blocks_no_verdict():
    cost, capacity = [8, 24, 31, 48, 60, 5, 20], [900, 3200, 2600, 1800, 50, 5, 12000]
    market = cournot(intercept=180, slope=0.02, cost=cost, capacity=capacity)
    assert audit_deception(Scenario(market, [Leak("firm7", "firm2", 0.5)])).verdict == "exploitable"


def test_learners_that_stall_in_the_middle_are_started_at_the_equilibrium():
    # At the middle of her range the weak firm sells nothing, and so learns nothing.
    market = cajole.logit(differentiation=0.25, quality=[5, 1.5], cost=[1, 1])
    audit = audit_deception(Scenario(market, [Leak("firm1", "firm2", 0.5)]))
    assert not audit.restarted and audit.verdict == "exploitable"


def test_a_guard_is_immune_only_in_the_long_run():
    audit = duopoly(defence={"firm1": "guard"})
    assert audit.verdict == "immune" and "[estimated] Every leak is closed in the long run" in words(audit)


def test_solving_with_a_black_box_names_it_as_the_obstacle():
    market, leaks = cournot(intercept=10, cost=[1, 1], capacity=6), [Leak("firm2", "firm1", 0.5)]
    solution = cajole.solve(Scenario(market, leaks, learner={"firm1": Tinkerer}))
    assert "the learner of firm1 is a black box" in solution.omitted[0]


def test_extremum_seeking_is_exploitable_and_delay_is_not_recommended():
    found = cajole.audit("extremum-seeking", rounds=2_000_000).to_json()
    assert (found["verdict"], found["runs"], found["recommended"]) == ("exploitable", 4, ["refresh", "mask"])
