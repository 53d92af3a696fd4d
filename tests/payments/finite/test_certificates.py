import json
import re
from pathlib import Path

import numpy as np
import pytest
import textbook

import cajole
from cajole import FiniteGame, InputError, read_certificate, verify, write_certificate
from cajole.payments.finite import counterexamples as games

STORED = Path(__file__).parents[2] / "stored" / "certificate.json"
COORDINATION = FiniteGame([[[2, 0], [0, 1]]] * 2)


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
