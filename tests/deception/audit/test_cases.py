"""Markets as users type them, on which release 0.1.0 gave a wrong audit. Each goes through the command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sample_markets import german_firms, german_plants, players
from typer.testing import CliRunner

import cajole
from cajole.cli import app


@pytest.fixture
def audited(tmp_path):
    def audited(text, *options):
        (tmp_path / "market.toml").write_text(text)
        line = ["audit", str(tmp_path / "market.toml"), "--threat", "deception", "--json", *options]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        found = json.loads(result.stdout, parse_constant=pytest.fail)
        assert all((row["benefit"] or 0) <= found["worst_case"]["benefit"] for row in found["threats"])
        return found

    return audited


def duopoly(first, second, upper=10):
    return players(a=({"x": (0, upper)}, first), b=({"y": (0, upper)}, second))


def leak(deceiver, victim, gain, more=""):
    return f'[[leaks]]\ndeceiver = "{deceiver}"\nvictim = "{victim}"\ngain = {gain}\n{more}\n'


def retail(highest=30):
    return (
        f'[market]\nname = "logit"\ndifferentiation = 2.5\nsize = 1000\nlowest = 0\nhighest = {highest}\n'
        'quality = 20\ncost = 10\nfirms = [{ name = "alder" }, { name = "birch" }]\n'
    )


def row(found, deceiver, victim):
    return next(each for each in found["threats"] if (each["deceiver"], each["victim"]) == (deceiver, victim))


def test_a_jump_that_slopes_do_not_show_is_exploitable(audited):
    found = audited(duopoly("x*(10-x) - 6*(x+y > 11)", "y*(15-y-x)") + leak("b", "a", 5))
    assert found["verdict"] == "exploitable" and "jumps" in found["missing_theory"]
    assert found["threats"][0]["realised_benefit"] > 5 and found["attacks"][0]["ceiling"] is None


class Sticky(cajole.Baseline):
    """Holds each dither for four rounds, so that a delayed leak still foretells it."""

    def init(self, start):
        return {**super().init(start), "held": 0 * start}

    def explore(self, state, turn):
        dither = np.where(turn.round % 4 == 1, turn.random.sphere(turn.dimension), state["held"])
        return {**state, "held": dither}, dither

    def step(self, state, direction, cost, turn):
        return {**state, **super().step(state, direction, cost, turn)}


@pytest.mark.parametrize(("defence", "verdict"), [("delay", "exploitable"), ("refresh", "inconclusive")])
def test_nothing_is_proved_of_a_learner_that_explores_in_its_own_way(defence, verdict):
    scenario = replace(cajole.load("logit-pricing"), learner=Sticky(), defence=defence, rounds=10_000, runs=8)
    audit = cajole.audit(scenario, threat="deception")
    assert audit.verdict == verdict and not any(claim.basis == "proved" for claim in audit.claims if not claim.paper)


def test_german_plants(audited):
    found = audited(german_plants())
    assert found["verdict"] == "exploitable" and row(found, "RWE", "EON")["benefit"] >= 313_000
    assert {each["scope"] for each in found["attacks"] if each["confirmed"]} == {"pair", "all-rivals", "ring"}
    assert found["recommended"][0] == "refresh"


def test_german_firms_with_stepped_costs(audited):
    found = audited(german_firms())
    worst, pairs = found["worst_case"], [each for each in found["attacks"] if each["scope"] == "pair"]
    (attack,) = (each for each in pairs if each["attackers"] + each["victims"] == [worst["deceiver"], worst["victim"]])
    assert worst["realised_benefit"] == attack["gains"][worst["deceiver"]] > 300_000
    assert attack["ceiling"] == pytest.approx(worst["benefit"]) and worst["benefit"] > worst["realised_benefit"]
    # No pair costs consumers more than the first attack, which is the headline.
    losses = [-each["changes"]["consumer_surplus"] for each in (found["attacks"][0], *found["threats"])]
    assert losses[0] == max(losses)


def test_plants_of_equal_cost(audited):
    bounds, margin = (0, 3000), "(80 - 0.01*(a1+a2+b1+b2))"
    market = players(
        A=({"a1": bounds, "a2": bounds}, f"(a1+a2)*{margin}"), B=({"b1": bounds, "b2": bounds}, f"(b1+b2)*{margin}")
    )
    found = audited("[learning]\nradius = 75\n" + market + leak("A", "B", 1))
    actions = found["outcomes"]["stated"]["actions"]
    assert [actions["a1"] + actions["a2"], actions["b1"] + actions["b2"]] == pytest.approx([3200, 1600])
    assert found["verdict"] == "exploitable" and found["threats"][0]["benefit"] == pytest.approx(31_289, abs=1)


def test_shared_limits_written_as_penalties(audited):
    penalties = "max(3.25*x1+1.25*x2+4.125*x3-100,0)**2 + max(2.2915*x1+1.5625*x2+2.8125*x3-100,0)**2"
    costs = {1: (0.10, 0.01), 2: (0.12, 0.05), 3: (0.15, 0.01)}
    firms = {
        f"f{i}": ({f"x{i}": (0, 100)}, f"(3 - 0.01*(x1+x2+x3) - {level} - {rise}*x{i})*x{i} - ({penalties})")
        for i, (level, rise) in costs.items()
    }
    found = audited(players(**firms))
    assert found["verdict"] == "exploitable" and found["worst_case"] == found["threats"][0]
    assert row(found, "f3", "f1")["benefit"] >= 41.74 - 6.63 and row(found, "f3", "f1")["realised_benefit"] > 0
    # Swings that steer nobody can throw these learners over the penalty, and no figure may come from such runs.
    assert all(abs(each["attacker_gain"]["mean"]) < 1_000 for each in found["remedies"] if each["attacker_gain"])
    assert all(abs(each["control"]["mean"]) < 1_000 for each in found["attacks"] if each["control"])
    assert any("diverge" in claim["text"] for claim in found["claims"]) and found["recommended"]


def test_a_screened_pair_realises_what_its_row_says():
    quality = [2.01, 2.36, 1.72, 2.36, 1.85, 1.94, 2.26, 2.1, 1.9, 2.2]
    cost = [0.96, 1.02, 0.81, 1.1, 1.02, 0.93, 1.12, 1.0, 0.9, 1.05]
    audit = cajole.audit(cajole.logit(differentiation=0.3, size=1000, quality=quality, cost=cost), threat="deception")
    for risk in [each for each in audit.threats if each.basis == "screened"][:40:13]:
        attacked = cajole.simulate(replace(audit.scenario, leaks=[cajole.Leak(risk.deceiver, risk.victim, risk.gain)]))
        gains = (attacked.realised_payoffs - audit.honest.realised_payoffs).mean(axis=0)
        assert gains[audit.scenario.game.index(risk.deceiver)] == pytest.approx(risk.realised_benefit, rel=0.25)


def test_no_victim_sells_a_negative_amount(audited):
    market = '[market]\nname = "bertrand"\ncross_slope = 4\nown_slope = 10\ndemand = 100\ncost = 4\n'
    found = audited(market + 'firms = [{ name = "A" }, { name = "B" }]\n')
    assert found["verdict"] == "exploitable"
    # Prices are above cost, so a payoff below zero would be a negative amount sold.
    assert all(min(trial["simulated"]["objectives"].values()) >= 0 for trial in found["evidence"])


def test_noisy_retailers_are_exploitable_within_a_year(audited):
    found = audited(retail() + "[learning]\nnoise = 1000\n", "--rounds", "365")
    assert found["verdict"] == "exploitable" and found["attacks"][0]["payback_round"] < 365


def test_advice_says_which_leak_it_stops(audited):
    def outcomes(found):
        return {(each["name"], each["covers"]): each["outcome"] for each in found["remedies"]}

    public, unstated = audited(retail() + leak("alder", "birch", 0.5, 'source = "played"')), audited(retail(100))
    assert public["remedies"][0]["name"] == "adjust" and not {"refresh", "mask"} & {*public["recommended"]}
    assert outcomes(public)["refresh", "a public action"] == outcomes(unstated)["refresh", "a public action"] == "fails"
    assert outcomes(unstated)["refresh", "a leaked draft"] == outcomes(unstated)["delay", "a public action"] == "works"
    assert list(unstated["honest"]["actions"].values()) == pytest.approx([14.7293] * 2, abs=0.02)


def test_a_capacity_that_never_binds_moves_no_figure():
    markets = (cajole.cournot(intercept=75.5, slope=0.365, cost=[12.6, 15.7], capacity=each) for each in (120, 3000))
    tight, wide = (cajole.audit(market, threat="deception") for market in markets)
    assert tight.verdict == wide.verdict == "exploitable"
    assert [each.benefit for each in wide.threats] == pytest.approx([each.benefit for each in tight.threats], rel=0.01)
    assert [each.gain for each in wide.attacks] == pytest.approx([each.gain for each in tight.attacks], rel=0.01)


def test_honest_play_is_a_stable_equilibrium_and_no_saddle(audited):
    found = audited(duopoly("x*(10 - x - 2.5*y)", "y*(10.5 - y - 2.5*x)"), "--rounds", "20000")
    nash = list(found["outcomes"]["nash"]["actions"].values())
    assert nash in ([pytest.approx(5), 0], [0, pytest.approx(5.25)])
    assert list(found["honest"]["actions"].values()) == pytest.approx(nash, abs=0.2)
    assert found["verdict"] == "exploitable" and found["worst_case"]["benefit"] == pytest.approx(25, rel=0.11)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x*(10-x-y) + 30*(x>=6)", "y*(10-x-y)"),
        ("(x-2)*(10-x)*((x<y) + 0.5*(x==y))", "(y-2)*(10-y)*((y<x) + 0.5*(x==y))"),
        ("x*(min(12-x-y, 4) - 1)", "y*(min(12-x-y, 4) - 1)"),
        ("10*x/(x+y) - x", "5*y/(x+y) - y"),
    ],
    ids=["rebate", "cheapest wins", "price cap", "contest"],
)
def test_jumps_continua_and_undefined_corners_end_in_a_confirmed_attack(audited, first, second):
    assert audited(duopoly(first, second), "--rounds", "20000")["verdict"] == "exploitable"


def test_a_rival_with_no_choice_can_neither_deceive_nor_be_deceived(audited):
    found = audited(players(a=({"x": (2, 2)}, "x*(10-x-y)"), b=({"y": (0, 10)}, "y*(10-x-y)")))
    assert found["verdict"] == "immune" and found["honest"]["actions"] == pytest.approx({"x": 2, "y": 4}, abs=0.01)
