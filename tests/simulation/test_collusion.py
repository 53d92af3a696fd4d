"""The collusion index, in simulations and in audits, and the equilibria of a grid."""

from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import ContinuousGame, Player, Scenario
from cajole.auditing.result import run_audit
from cajole.auditing.threat import Finding, Threat
from cajole.engine.threads import Hardware


class Stubborn(cajole.Learner):
    def __init__(self, move):
        self.move = move

    def begin(self, seat):
        return {}

    def act(self, state, turn):
        return state, self.move

    def learn(self, state, feedback, turn):
        return state


class Nothing(Threat):
    by = "deception"

    def examine(self, trials):
        return Finding(by="deception", verdict="inconclusive", reason="Nothing was tried.")


def cournot(key="payoff", unit=1, shift=0):
    """Each of two firms earns 16 at the Nash output of 4, and 18 at the cartel's of 3."""
    sign = 1 if key == "payoff" else -1
    formulas = {name: f"{sign * unit} * {name} * (12 - x1 - x2) + {shift}" for name in ("x1", "x2")}
    return ContinuousGame([Player(f"firm {name}", {name: (0, 6)}, **{key: text}) for name, text in formulas.items()])


def audited(scenario):
    return run_audit(scenario, [Nothing()], Hardware(1))


@pytest.mark.parametrize("game", [cournot(), cournot("cost", 1e6, 5e7)], ids=["payoffs", "shifted-costs"])
def test_the_index_is_the_share_of_the_way_to_the_cartel(game, tmp_path):
    runs = cajole.simulate(Scenario(game, learner=Stubborn(7), grid=13, rounds=10, runs=2), out=tmp_path / "runs.nc")
    assert runs.to_json()["collusion"]["index"] == pytest.approx((3.5 * 5 - 16) / (18 - 16))
    assert cajole.open_result(tmp_path / "runs.nc").to_json()["collusion"] == runs.to_json()["collusion"]


def test_an_audit_says_that_honest_bots_collude_before_it_speaks_of_attackers():
    audit = audited(cajole.load("bandit-pricing", learner="ucb", rounds=20_000, runs=16))
    figures = audit.to_json()["honest"]["collusion"]
    assert (figures["nash_payoff"], figures["cartel_payoff"]) == pytest.approx((2 * 0.2229, 2 * 0.3375), abs=1e-4)
    assert 0.3 < figures["index"] < 0.9 and "already collude" in audit.to_json()["claims"][0]["text"]
    page = " ".join(str(audit).split())
    assert page.index("Δ = 0.") < page.index("Nothing was tried")


def test_neither_exploration_nor_a_coarse_grid_passes_for_collusion():
    gradient = audited(Scenario(cournot(), rounds=5000, runs=4))
    assert abs(gradient.to_json()["honest"]["collusion"]["index"]) < 0.1 and not gradient.context
    coarse = audited(Scenario(cournot(), learner=Stubborn(1), grid=[0, 3.2, 6], rounds=10, runs=4))
    assert coarse.collusion.indices.mean() == pytest.approx(0.96) and not coarse.context


def test_there_is_no_index_where_a_cartel_gains_nothing():
    apart = ContinuousGame([Player(name, {name: (0, 2)}, payoff=f"{name} * (2 - {name})") for name in "ab"])
    assert audited(Scenario(apart, learner="ucb", grid=5, rounds=100)).to_json()["honest"]["collusion"] is None


def test_an_audit_says_that_q_learners_have_not_converged():
    assert "Only 0% of honest runs converged" in audited(cajole.load("q-learning", rounds=500, runs=4)).context[-1].text


def test_solve_gives_the_equilibria_of_the_grid_ties_included():
    assert cajole.solve("bandit-pricing").to_json()["pure_nash"] == [[1, 1], [2, 2]]
    solved = cajole.solve(Scenario(cournot(unit=0.1), grid=61)).to_json()
    assert solved["pure_nash"] == [[39, 41], [40, 40], [41, 39]] and solved["rest_point"] is None
    np.testing.assert_allclose(list(solved["grid_nash"][1]["objectives"].values()), [1.6, 1.6])
    assert "pure_nash" not in cajole.solve(replace(cajole.load("bandit-pricing"), grid=5000)).to_json()


def test_a_sweep_gives_the_index_at_each_point():
    scenario = cajole.load("bandit-pricing", learner="ucb", rounds=2000, runs=4)
    swept = cajole.sweep(scenario, {"market.outside": [0.0, 0.5], "noise": [0.05, 0.1]}).data
    alone = cajole.simulate(scenario).to_json()["collusion"]
    found = [float(swept[name][0, 0]) for name in ("collusion", "collusion_error")]
    assert found == pytest.approx([alone["index"], alone["standard_error"]]) and swept["collusion"].notnull().all()


def test_a_saved_result_keeps_its_index_where_the_grid_has_no_known_equilibrium(tmp_path):
    market = cajole.cournot(intercept=12, cost=0, capacity=10, names=["a", "b"])
    runs = cajole.simulate(cajole.Scenario(market, grid={"a": 3}), rounds=30, runs=2)
    runs.save(tmp_path / "runs.nc")
    opened = cajole.open_result(tmp_path / "runs.nc")
    assert opened.to_json()["collusion"] == runs.to_json()["collusion"]
    assert opened.to_json()["collusion"]["grid_nash_index"] is None
