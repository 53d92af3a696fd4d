import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from typer.testing import CliRunner

import cajole
from cajole.cli import app

PENNIES = 'NFG 1 R "pennies" { "a" "b" } { 2 2 } 1 0 0 1 0 1 1 0'
DILEMMA = 'NFG 1 R "dilemma" { "a" "b" } { 2 2 } 3 3 5 0 0 5 1 1'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pennies.nfg").write_text(PENNIES)
    (tmp_path / "dilemma.nfg").write_text(DILEMMA)
    return tmp_path


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def document(line, status=0):
    return json.loads(run(f"{line} --json", status).stdout, parse_constant=pytest.fail)


def test_solve_gives_the_papers_equilibria():
    found = document("solve resource-allocation")
    np.testing.assert_allclose(list(found["nash"]["actions"].values()), [2 / 3, 2, 8 / 3, 1], atol=1e-9)
    deceptive = [0.4781256902, 1.4380933792, 2.7568732055, 1.2609572141]
    np.testing.assert_allclose(list(found["deceptive"]["actions"].values()), deceptive, atol=1e-9)
    assert found["deceptive"]["objectives"] == pytest.approx({"player1": -3.6747467886, "player2": -9.2587312209})


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("simulate kelly-allocation --rounds 1 --runs 1", "actions objectives rounds runs seed"),
        ("simulate pennies.nfg --rounds 1e2 --runs 1", "payoffs rounds runs seed"),
        ("simulate second-price --rounds 100", "payoffs revenue win_rates rounds runs seed"),
        ("solve dilemma.nfg", "shape pure_nash cce"),
        ("solve first-price", "shape pure_nash cce"),
        ("audit kelly-allocation --rounds 5000", "verdict threats worst_case payments"),
        ("audit dilemma.nfg", "verdict players"),
        ("audit first-price --rounds 2000", "verdict baseline paper_policy best_policy"),
    ],
)
def test_json_has_the_keys_that_scripts_rely_on(line, keys):
    assert set(keys.split()) <= document(line).keys()


@pytest.mark.parametrize("name", cajole.example_scenarios())
def test_a_printed_example_runs_as_the_example_does(name, folder):
    (folder / "copy.toml").write_text(run(f"examples {name}").stdout, encoding="utf-8")
    assert document("simulate copy.toml --rounds 50") == document(f"simulate {name} --rounds 50")
    assert name in run("examples").stdout


def test_a_bad_game_among_several_does_not_stop_the_rest():
    first, missing, last = document("audit pennies.nfg missing.nfg dilemma.nfg", status=2)
    assert (first["verdict"], last["verdict"]) == ("stable", "unstable") and "missing.nfg" in missing["error"]
    assert "stable" in run("audit pennies.nfg dilemma.nfg").stdout


def test_a_market_on_a_grid_has_a_certificate():
    run("audit bandit-pricing --threat payments --rounds 200 --runs 4 --certificate grid.json")
    run("verify grid.json")


def test_a_certificate_verifies_and_the_paid_game_has_one_equilibrium():
    run("audit dilemma.nfg --certificate proof.json --paid-game paid.nfg")
    run("verify proof.json")
    assert len(document("solve paid.nfg")["pure_nash"]) == 1


def test_a_logged_attack_is_detected():
    run("simulate resource-allocation --learner baseline --rounds 3000 --runs 1 --log log.csv")
    found = document("detect log.csv --dither dither_x11,dither_x12 --suspect played_x21,played_x22 --radius 0.25")
    assert found["alarm"] and found["first_alarm_round"] < 3000
    np.testing.assert_allclose(found["coupling"], 0.6 * np.eye(2), atol=0.1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit resource-alocation", "Did you mean 'resource-allocation'?"),
        ("solve game.docx", "unknown kind of game file"),
        ("simulate first-price --rounds 0", "rounds must be between"),
        ("simulate first-price --rounds many", "whole number"),
        ("simulate first-price --seed -1", "seed must be between"),
        ("simulate first-price --threads 0", "threads must be between"),
        ("simulate first-price --learner hegde", "Did you mean 'hedge'?"),
        ("simulate first-price --device gpu", "unknown device"),
        ("simulate first-price --log log.csv", "continuous game"),
        ("simulate first-price --out pennies.nfg", "exists"),
        ("simulate first-price --out nowhere/runs.nc", "folder"),
        ("simulate first-price --extend", "--out"),
        ("audit first-price --certificate proof.json", "finite games"),
        ("audit dilemma.nfg --certificate same --report same", "same file name"),
        ("sweep first-price --vary parameters.eta --out sweep.nc", "PATH=START:STOP:COUNT"),
        ("sweep first-price --vary parameters.eta=0 --out same --csv same --overwrite", "same file name"),
        ("simulate logit-pricing --out pennies.nfg --extend --log pennies.nfg --overwrite", "same file name"),
        ("simulate logit-pricing --out none.nc --extend --log log.csv", "no such file"),
        ("sweep resource-allocation --vary players.player1=1,2 --vary radius=0.1", "expected a table"),
        ("verify pennies.nfg", "pennies.nfg"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(line, message, folder):
    result = run(line, status=2)
    assert message in result.stderr and not result.stdout
    assert sorted(file.name for file in folder.iterdir()) == ["dilemma.nfg", "pennies.nfg"]
    assert (folder / "pennies.nfg").read_text() == PENNIES


def imported_by(*arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cajole", *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}


def test_commands_import_only_what_they_need():
    assert not imported_by("--help") & {"numpy", "casadi", "pydantic", "llvmlite"}
    heavy = {"scipy", "pandas", "xarray", "numba", "matplotlib", "highspy", "distributed"}
    assert not imported_by("simulate", "logit-pricing", "--rounds", "10") & heavy


def test_shell_completion_offers_the_examples():
    words = {"_CAJOLE_COMPLETE": "complete_bash", "COMP_WORDS": "cajole audit first", "COMP_CWORD": "2"}
    assert CliRunner().invoke(app, [], env=words, prog_name="cajole").stdout.split() == ["first-price"]


@pytest.mark.parametrize("example", ["resource-allocation", "first-price"])
def test_ctrl_c_leaves_only_a_whole_checkpoint(example, folder, interruptible):
    line = [sys.executable, "-m", "cajole", "simulate", example, "--rounds", "1e11", "--runs", "32", "--out", "runs.nc"]
    script = "from cajole.files import checkpoints; checkpoints.QUICKEST_SAVED = 0; from cajole.cli import main; main()"
    with subprocess.Popen([line[0], "-c", script, *line[3:]], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (folder / "runs.nc.checkpoint").exists():
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("error: stopped.\n") and process.wait() == 1
    assert sorted(file.name for file in folder.iterdir()) == ["dilemma.nfg", "pennies.nfg", "runs.nc.checkpoint"]
    assert cajole.open_result("runs.nc.checkpoint").rounds >= 1000
