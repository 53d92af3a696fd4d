import json
import re
from pathlib import Path

import numpy as np
import pytest
import textbook

import cajole
from cajole import FiniteGame, InputError, read_certificate, verify, write_certificate
from cajole.equilibria.finite import correlated
from cajole.payments.finite import counterexamples as games

STORED = Path(__file__).parents[2] / "stored" / "certificate.json"
COORDINATION = FiniteGame([[[2, 0], [0, 1]]] * 2)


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
    assert "Theorem 3" in str(audit) and "(defect, cooperate)" in str(audit)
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
    (confirmation,) = cajole.audit(games.MIXED_TARGET).confirmations
    assert confirmation.policy.value > 1.4 and confirmation.trial.simulation["payoffs"][:, 0].min() > 1.4


def test_theory_is_applied_only_to_learners_that_it_covers():
    assert cajole.audit(games.MATCHING_PENNIES, rounds=500).own_learners == ("stable", "proof")
    audit = cajole.audit(games.MATCHING_PENNIES, rounds=500, learner="fictitious-play")
    assert (audit.verdict, audit.own_learners[0]) == ("stable", "unknown")
    assert "cover only no-regret" in str(audit)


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
    assert "no bounds" in str(audit)
    with pytest.raises(InputError, match="no certificate"):
        audit.certificate()


@pytest.mark.parametrize("game", [games.MIXED_TARGET, games.MATCHING_PENNIES, COORDINATION, games.NO_TOP_UP])
@pytest.mark.parametrize("cap", [None, 0.0])
def test_certificates_survive_their_file(tmp_path, game, cap):
    certificate = cajole.certify(cajole.stability(game, cap))
    write_certificate(certificate, tmp_path / "proof.json")
    verification = verify(read_certificate(tmp_path / "proof.json"))
    assert verification.valid and verification.exact and verification.certificate.game == game


def test_a_stored_certificate_verifies_without_a_solver(monkeypatch):
    monkeypatch.delattr("highspy.Highs")
    verification = verify(read_certificate(STORED))
    assert verification.valid and verification.exact and "proves the verdict 'unstable'" in str(verification)


def edited(tmp_path, path, value, checksum=False):
    document = entry = json.loads(STORED.read_text())
    if not checksum:
        del document["checksum"]
    for step in path[:-1]:
        entry = entry[step]
    entry[path[-1]] = value
    (tmp_path / "edited.json").write_text(json.dumps(document))
    return tmp_path / "edited.json"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["verdict"], "stable"),
        (["cap"], "0.1"),
        (["game", "payoffs", 0, 1, 0], "0.5"),
        (["players", 0, "payments", 1, 1, 0], "0"),
        (["players", 0, "payments", 1, 1, 1], "-1"),
        (["players", 0, "payments", 0, 1, 1], "1"),
        (["players", 0, "guaranteed", "value"], "5/3"),
        (["players", 0, "guaranteed", "weights"], ["0"] * 4),
        (["players", 1, "upper_bound", "value"], "0.5"),
        (["players", 1, "upper_bound", "weights"], ["0", "1000", "0", "0"]),
        (["players", 1, "lowest_unpaid", "weights", 0], "-1"),
        (["shortfall", "shares"], ["0", "0"]),
        (["shortfall", "weights"], ["0"] * 4),
    ],
)
def test_a_tampered_certificate_fails_on_its_merits(tmp_path, path, value):
    verification = verify(read_certificate(edited(tmp_path, path, value)))
    assert not verification.valid and "FAILS" in str(verification)


@pytest.mark.parametrize("game", [games.MIXED_TARGET, games.MATCHING_PENNIES, COORDINATION])
@pytest.mark.parametrize("cap", [None, 0.2])
def test_whatever_edit_passes_leaves_the_claims_true(tmp_path, game, cap):
    path, generator = tmp_path / "proof.json", np.random.default_rng(0)
    write_certificate(cajole.certify(cajole.stability(game, cap)), path)
    text = json.dumps({key: part for key, part in json.loads(path.read_text()).items() if key != "checksum"})
    numbers = list(re.finditer(r'"-?[0-9][-0-9./e]*"', text))
    for number in generator.choice(np.array(numbers), 25):
        path.write_text(f'{text[: number.start()]}"{generator.integers(-2, 9) / 2}"{text[number.end() :]}')
        if verify(certificate := read_certificate(path)).valid:
            payoffs, found = certificate.game.payoffs, cajole.stability(certificate.game, certificate.cap)
            assert (found.verdict == "stable") == (certificate.verdict == "stable")
            for payer, claims in enumerate(certificate.players):
                assert (
                    claims.guaranteed.value <= textbook.guarantee(payoffs, payer, claims.payments.astype(float)) + 1e-8
                )
                assert claims.lowest.value <= textbook.equilibrium_range(payoffs, payoffs[payer])[0] + 1e-8
                assert claims.upper.value >= found.players[payer].guaranteed - 1e-8


def test_a_harmless_edit_breaks_only_the_checksum(tmp_path):
    assert verify(read_certificate(edited(tmp_path, ["game", "title"], "Mine"))).valid
    verification = verify(read_certificate(edited(tmp_path, ["game", "title"], "Mine", checksum=True)))
    assert not verification.valid and "was edited" in str(verification)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], "other", "not a certificate"),
        (["format_version"], 3, "Upgrade"),
        (["players", 0, "payments", 0], ["1"], "players.0: expected a full table"),
        (["players", 0, "guaranteed", "weights", 0], "1e999999999", "past the limit"),
        (["game", "payoffs", 0, 0, 0], None, "game: expected a full table"),
        (["players"], [], "expected 2 entries"),
    ],
)
def test_a_malformed_certificate_is_refused(tmp_path, path, value, message):
    with pytest.raises(InputError, match=message):
        read_certificate(edited(tmp_path, path, value))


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
