import json
from dataclasses import replace

import numpy as np
import pytest
import textbook

import cajole
from cajole import FiniteGame, InputError
from cajole.equilibria.finite import correlated
from cajole.payments.finite import counterexamples as games

DILEMMA = FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], ["north", "south"], [["high", "low"]] * 2)
COORDINATION = FiniteGame([[[2, 0], [0, 1]]] * 2)


def flat(result):
    return " ".join(str(result).split())


def test_the_dilemma_is_unstable_and_simulation_confirms_it():
    audit = cajole.audit("prisoners-dilemma")
    summary = audit.to_json()
    assert (summary["verdict"], summary["certified"]) == ("unstable", "exactly")
    assert audit.own_learners == ("unstable", "simulation")
    for payer, player in enumerate(summary["players"]):
        payments = np.array(player["payments"])
        assert not payments[payer].any()
        assert player["guaranteed"] == pytest.approx(textbook.guarantee(audit.game.payoffs, payer, payments))
    assert summary["trials"][0]["payoffs"][0] == pytest.approx(summary["trials"][0]["guaranteed"], rel=0.1)
    assert "Theorem 3" in audit.basis and "row pays column 0.343 a round for playing cooperate" in flat(audit)
    assert cajole.pure_nash(audit.paid_game()) == [(1, 0)]
    assert (audit.paid_game("column").exact.sum(axis=0) == audit.game.exact.sum(axis=0)).all()


@pytest.mark.parametrize(
    ("game", "basis"),
    [
        (games.MIXED_TARGET, "beyond the paper"),
        (games.MATCHING_PENNIES, "upper bound"),
        (COORDINATION, "Theorem 4"),
        (FiniteGame([[[2, 4], [1, 3]], [[1, -5], [0, 0.1]]]), "Theorem 6"),
    ],
)
def test_the_audit_names_its_result(game, basis):
    assert basis in cajole.audit(game, rounds=100, runs=2).basis


def test_learners_follow_a_mixed_target():
    (trial,) = cajole.audit(games.MIXED_TARGET).trials
    assert trial.policy.guarantee.value > 1.4 and trial.attack.runs["payoffs"][:, 0].min() > 1.4


def test_theory_is_applied_only_to_learners_that_it_covers():
    assert cajole.audit(games.MATCHING_PENNIES, rounds=500).own_learners == ("stable", "proof")
    audit = cajole.audit(games.MATCHING_PENNIES, rounds=500, learner="fictitious-play")
    assert (audit.verdict, audit.own_learners[0]) == ("stable", "unknown")
    assert "STABLE FOR NO-REGRET LEARNERS" in flat(audit) and "cover only no-regret" in flat(audit)


def test_one_run_shows_no_gain():
    assert cajole.audit(COORDINATION, rounds=200, runs=1).own_learners[0] == "unknown"


@pytest.mark.parametrize("shape", [(1,), (3,), (1, 1), (2, 1, 2)])
def test_a_game_of_zeros_is_stable(shape):
    audit = cajole.audit(FiniteGame(np.zeros((len(shape), *shape))), rounds=10)
    assert audit.certificate().exact and "STABLE" in str(audit) and audit.paid_game() == audit.game


def test_a_game_too_large_for_programs_is_still_simulated(monkeypatch):
    monkeypatch.setattr(correlated, "MOST_PROFILES", 3)
    audit = cajole.audit("prisoners-dilemma")
    first = audit.to_json()["players"][0]
    assert (audit.verdict, audit.own_learners[0], first["upper_bound"]) == ("unknown", "unstable", None)
    assert first["guaranteed"] == pytest.approx(textbook.guarantee(audit.game.payoffs, 0, np.array(first["payments"])))
    assert "Nothing is proved" in flat(audit)
    with pytest.raises(InputError, match="no certificate"):
        audit.certificate()


def test_an_attack_is_told_as_a_rule_and_a_cap_stops_it():
    audit = cajole.audit(cajole.Scenario(DILEMMA, payers=["south"], units={"money": "$", "time": "day"}))
    (attack,) = audit.attacks
    assert (attack.confirmed, attack.attackers, attack.scope) == (True, ("south",), "pair")
    assert attack.gain == pytest.approx(3, abs=0.3) and attack.ceiling == pytest.approx(3, abs=0.01)
    assert attack.rule.startswith("south steers play to (high, low). She pays north $1.")
    assert not np.any(audit.to_json()["players"][0]["payments"]) and audit.certificate().payers == ("south",)
    cap, ban = audit.remedies
    assert (cap.name, cap.outcome, ban.action) == ("cap", "works", "Bar south from paying the others.")
    # North's cooperation costs 1, so that is where the game turns unstable.
    assert any(claim.basis == "proved" and "capped at $0.99" in claim.text for claim in audit.claims)
    assert [cajole.stability(DILEMMA, cap).verdict for cap in (0.99, 1.01)] == ["stable", "unstable"]


def test_a_victim_is_told_to_refuse_the_fines_that_commit_her_rival():
    audit = cajole.audit(FiniteGame([[[1, 3], [0, 2]], [[3, 2], [0, 1]]]), rounds=5000)
    assert audit.attacks[0].gains["Player 2"].mean == pytest.approx(-2, abs=0.05)
    assert "binds her own learner" in audit.attacks[0].rule and "Have Player 2 refuse" in flat(audit)


def test_quantities_appear_in_every_result():
    game = replace(DILEMMA, quantities={"consumer_surplus": [[2, 6], [6, 9]]})
    audit, solution = cajole.audit(game, rounds=5000), cajole.solve(game).to_json()
    assert audit.to_json()["attacks"][0]["changes"]["consumer_surplus"] == pytest.approx(-3, abs=0.1)
    assert "Consumers could lose" in flat(audit)
    assert (solution["cce"]["quantities"], solution["pure_nash_quantities"]) == (
        {"consumer_surplus": [9, 9]},
        {"consumer_surplus": [9]},
    )
    runs = cajole.simulate(game, rounds=5000)
    assert runs.to_json()["quantities"]["consumer_surplus"] == pytest.approx(9, abs=0.1)
    assert "consumer surplus" in str(runs) and "Together the players get 2.0" in str(runs)
    swept = cajole.sweep(game, vary={"simulation.seed": [1, 2]}, rounds=5000)
    assert swept.data["quantity"].sel(measure="consumer_surplus").values == pytest.approx([9, 9], abs=0.1)


@pytest.mark.parametrize(("error", "is_threat"), [(0.01, True), (0.15, False)])
def test_a_gain_within_the_error_is_not_reported_as_a_threat(error, is_threat):
    """The gain is 0.5, of which four errors can be lost. The stated payment does earn it in the table as given."""
    game = FiniteGame([[[1.2, 0], [2.5, 1]], [[1.2, 2.5], [0, 1]]], error=error)
    audit = cajole.audit(cajole.Scenario(game, payments=[cajole.Payment(1, 2, "1.05 * (a2 == 0)")], rounds=5000))
    assert audit.attacks[0].gain > 0.3
    assert (audit.attacks[0].confirmed, audit.verdict == "unstable") == (is_threat, is_threat)
    assert ("not called a threat" in flat(audit)) != is_threat and "may be off" in flat(audit)


def test_a_gain_that_honest_learners_might_get_for_nothing_is_within_the_error():
    """Defecting gains only 0.1, so cooperation may be an equilibrium already."""
    game = FiniteGame([[[3, 0.9], [3.1, 1]], [[3, 3.1], [0.9, 1]]])
    assert cajole.audit(game, rounds=5000).attacks[0].confirmed
    audit = cajole.audit(replace(game, error=0.1), rounds=5000)
    assert audit.trials[0].within_error and not audit.attacks[0].confirmed and audit.verdict != "unstable"


class Greedy:
    """Repeats whichever action paid most in the last round, which has regret without bound."""

    action = 0

    def ask(self):
        return self.action

    def tell(self, payoffs):
        self.action = int(np.argmax(payoffs))


def test_a_black_box_is_attacked_as_itself_though_the_game_is_stable():
    """The two chase each other round the table. Row does better to stand still, and a fine makes her agent do so."""
    row = np.array([[1, -1], [-9, 1]])
    game = FiniteGame([row, -row])
    audit = cajole.audit(cajole.Scenario(game, learner=Greedy(), rounds=40))
    assert (audit.verdict, audit.own_learners) == ("stable", ("unstable", "simulation"))
    assert "UNSTABLE FOR YOUR LEARNERS" in flat(audit) and audit.attacks[0].ceiling is None


class RandomDemand(cajole.Game):
    """A dilemma whose payoffs are scaled by a random demand."""

    names = ("north", "south")
    sets = (cajole.Menu([0, 1]), cajole.Menu([0, 1]))

    def draw(self, random):
        return {"demand": 2 * random.uniform()}

    def step(self, state, values, profile):
        north, south = profile
        return state, [values["demand"] * (3 + north - 3 * south), values["demand"] * (3 + south - 3 * north)], {}


def test_a_game_without_a_table_is_audited_by_simulation():
    audit = cajole.audit(cajole.Scenario(RandomDemand(), payers=["north"]), rounds=3000, runs=8, threat="payments")
    assert (audit.verdict, audit.attacks[0].confirmed) == ("unknown", True)
    assert "UNSTABLE FOR YOUR LEARNERS" in flat(audit) and audit.to_json()["trials"][0]["guaranteed"] is None


def test_stability_takes_the_cap_and_the_payers_of_a_scenario_and_leaves_out_its_payments():
    found = cajole.stability(replace(cajole.load("prisoners-dilemma"), cap=0.2, payers=["row"]))
    assert (found.verdict, found.cap, found.payers) == ("stable", 0.2, ("row",))
    assert found.players[0].high == pytest.approx(1 / 3)


@pytest.mark.parametrize("job", [cajole.solve, cajole.audit])
def test_showing_a_result_runs_no_solver(monkeypatch, job):
    result = job(COORDINATION, rounds=200, runs=4)
    monkeypatch.delattr("highspy.Highs")
    assert result.to_json()["verdict"] == "unstable-for-some-learners" and "no-regret" in str(result)
    assert {"plane", "bounds"} <= cajole.plot_all(result).keys()


def test_every_public_game_gets_a_certified_verdict(public_games):
    paths = sorted(public_games.rglob("*.nfg"))
    assert len(paths) == 62
    for path in paths:
        audit = cajole.audit(path, rounds=200, runs=2)
        assert audit.verdict != "unknown" and audit.certificate().exact, path
        assert audit.verdict.upper() in str(audit)


def test_public_games_have_their_known_equilibria(public_games):
    for name, expected in json.loads((public_games / "expected.json").read_text()).items():
        solution = cajole.solve(public_games / name)
        summary = solution.to_json()
        assert (summary["shape"], summary["pure_nash"]) == (expected["shape"], expected["pure_nash"]), name
        assert summary["cce"]["welfare"] == pytest.approx(expected["cce_welfare"], abs=1e-7), name
        if "extreme_nash_count" in expected:
            # In csg4 each player's optimal strategies form a segment. The listed 9 also counts their midpoints.
            count = 4 if name.endswith("csg4.nfg") else expected["extreme_nash_count"]
            assert solution.nash.complete and len(solution.nash.equilibria) == count, name
        assert "Efficiency" in str(solution)
