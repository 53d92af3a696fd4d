"""Logs as files and data frames, and the price of what they show."""

import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas
import pytest
from sample_logs import duopoly, logs, sphere

import cajole
from cajole import InputError
from cajole.deception.detection.estimates import BLOCK

COLUMNS = {"dither": "dither_x11,dither_x12", "suspect": "played_x21,played_x22"}
OWN = {
    "dither": "dither_x11,dither_x12",
    "decoy": "decoy_x11,decoy_x12",
    "cost": "cost_player1",
    "refreshed": "refreshed_player1",
}


@pytest.fixture(scope="module")
def scenario():
    attacked = cajole.load("resource-allocation", rounds=20_000, learner="baseline")
    return replace(attacked, defence={"player1": cajole.Refresh(0.2)})


@pytest.fixture(scope="module")
def path(scenario, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"
    cajole.write_log(scenario, path)
    return path


@pytest.fixture(scope="module")
def frame(path):
    return pandas.read_csv(path, engine="pyarrow")


def test_the_log_holds_every_round_of_the_run(scenario, frame):
    (run,) = logs(scenario, 1, 20_000)
    assert frame["round"].tolist() == list(range(1, 20_001))
    assert frame[["played_x21", "played_x22"]].to_numpy() == pytest.approx(run["played"], abs=1e-12)
    assert frame[["decoy_x11", "decoy_x12"]].to_numpy() == pytest.approx(run["decoy"], abs=1e-12)
    assert frame["cost_player1"].to_numpy() == pytest.approx(run["cost"], abs=1e-11)


def test_an_existing_file_is_kept(scenario, path):
    with pytest.raises(InputError, match="exists"):
        cajole.write_log(scenario, path)


def test_a_file_a_frame_and_a_dictionary_agree(path, frame):
    results = [cajole.detect(log, **COLUMNS, radius=0.25) for log in (path, frame, frame.to_dict("list"))]
    from_file, from_frame, from_dictionary = (replace(result, notes=()).to_json() for result in results)
    assert from_file == from_frame == from_dictionary
    errors = results[0].findings[0].standard_errors
    assert results[0].alarm and (abs(results[0].coupling - 0.8 * 0.6 * np.eye(2)) < 4 * errors).all()


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv(sep=";", decimal=",", index=False),
        lambda frame: "Trading log, March\n\n" + frame.to_csv(index=False),
        lambda frame: frame.rename(columns=str.upper).to_csv(index=False),
        lambda frame: frame.to_csv(index=False).replace("\n", "\n\n", 40) + ",,,\n",
    ],
)
def test_logs_as_people_save_them(frame, save, tmp_path):
    (tmp_path / "log.csv").write_text(save(frame[:500]))
    found, clean = (cajole.detect(log, **COLUMNS, radius=0.25) for log in (tmp_path / "log.csv", frame[:500]))
    assert found.coupling == pytest.approx(clean.coupling)
    assert found.first_alarm_round == clean.first_alarm_round


def test_a_missing_value_is_never_zero(frame, tmp_path):
    holed = frame[:50].copy()
    holed.loc[6, "played_x22"] = np.nan
    holed.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match=r"line 8, column 'played_x22'"):
        cajole.detect(tmp_path / "log.csv", **COLUMNS, radius=0.25)
    for log in holed, holed.convert_dtypes(), holed.astype(object).fillna(""):
        with pytest.raises(InputError, match="row 7, column 'played_x22': the cell is empty"):
            cajole.detect(log, **COLUMNS, radius=0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({**COLUMNS, "suspect": "plaid_x21"}, "Did you mean 'played_x21'"),
        ({**COLUMNS, "suspect": "Dither X11"}, "named twice"),
        ({**COLUMNS, "cost": "cost_player1"}, "either the suspect's columns"),
        ({"dither": "dither_x11"}, "either the suspect's columns"),
        ({**COLUMNS, "radius": None}, "radius is missing"),
        ({**OWN, "refreshed": "round"}, "refreshed is 2 in round 2"),
    ],
)
def test_mistakes_are_named(frame, options, message):
    with pytest.raises(InputError, match=message):
        cajole.detect(frame, **{"radius": 0.25, **options})


def test_the_price_is_that_of_the_deceptive_equilibrium(scenario, frame):
    # Against her decoys, the coupling is that of the undefended game, whose equilibrium is known.
    price = cajole.detect(frame, **{**COLUMNS, "dither": "decoy_x11,decoy_x12"}, game=scenario).price
    assert price.victim == "player1" and price.nash == pytest.approx(-40 / 9)
    assert price.loss == pytest.approx(40 / 9 - 3.6747467886, abs=4 * price.standard_error)
    assert 0 < price.standard_error < 0.02
    assert price.gains["player2"] == pytest.approx(1.1476, abs=0.05)


def test_columns_are_matched_to_coordinates_in_any_order(scenario, frame):
    turned = {"dither": "dither_x12,dither_x11", "suspect": "played_x21,played_x22"}
    prices = [cajole.detect(frame, **columns, game=scenario).price.loss for columns in (COLUMNS, turned)]
    assert prices[0] == pytest.approx(prices[1])


@pytest.mark.parametrize("own_records", [False, True])
def test_a_payoff_is_priced_with_its_sign_and_an_honest_error(own_records):
    scenario = replace(duopoly(0.5), defence={"north": cajole.Refresh(0.05)})
    columns = {"dither": "decoy", "suspect": "played"}
    columns = {name: name for name in ("dither", "decoy", "cost", "refreshed")} if own_records else columns
    prices = [
        cajole.detect({name: np.ravel(log[name]) for name in log}, **columns, game=scenario, victim="north").price
        for log in logs(scenario, 30, 8000)
    ]

    def profit(coupling):
        north, south = np.linalg.solve([[4 + coupling, 1], [1, 4]], [18, 17])
        return north * (18 - 2 * north - south)

    losses, errors = np.array([(price.loss, price.standard_error) for price in prices]).T
    assert losses.mean() == pytest.approx(profit(0) - profit(0.5), abs=0.02 + 4 * losses.std() / np.sqrt(30))
    assert 0.6 < errors.mean() / losses.std() < 1.6


def test_unclear_parties_are_refused(scenario, frame):
    renamed = frame.rename(columns={"dither_x11": "a", "dither_x12": "b", "played_x21": "c", "played_x22": "d"})
    with pytest.raises(InputError, match="who the victim is"):
        cajole.detect(renamed, dither="a,b", suspect="c,d", game=scenario)
    with pytest.raises(InputError, match="player2 has 2 coordinate"):
        cajole.detect(renamed, dither="a,b", suspect="c", game=scenario, victim="player1")
    assert cajole.detect(renamed, dither="a,b", suspect="player2=c,d", game=scenario).price.victim == "player1"


def test_the_page_answers_in_words(scenario, frame):
    text = " ".join(str(cajole.detect(frame, **OWN, game=scenario)).split())
    assert "The alarm rang in round" in text and "correlation, not intent" in text and "worse off by" in text
    silent = cajole.detect(frame, dither="dither_x21,dither_x22", suspect="played_x11", radius=0.25, alpha=1e-4)
    assert "would very likely have shown a coupling of size" in " ".join(str(silent).split())


def test_the_command_detects_what_it_logged(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "cajole", *arguments, "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)

    run("simulate", "resource-allocation", "--rounds", "3000", "--runs", "2", "--log", "log.csv")
    found = run("detect", "log.csv", "--radius", "0.25", *(f"--{role}={names}" for role, names in COLUMNS.items()))
    assert found["alarm"] and found["first_alarm_round"] < 1000
    assert np.array(found["coupling"]) == pytest.approx(0.6 * np.eye(2), abs=0.2)


def test_a_detector_does_not_grow_with_the_log():
    generator, detector = np.random.default_rng(0), cajole.Detector(2, 2, 1.0)
    held = []
    tracemalloc.start()
    for _ in range(4):
        detector.observe(sphere(generator, 6 * BLOCK, 2), generator.normal(size=(6 * BLOCK, 2)))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < held[1] + 160_000


def test_a_row_of_totals_is_not_taken_for_a_round():
    generator = np.random.default_rng(0)
    log = pandas.DataFrame({"probe": generator.choice([-1, 1], 50), "rival": 40 + generator.normal(size=50)})
    assert cajole.detect(log, dither="probe", suspect="rival", radius=1).rounds == 50
    log.loc["Total"] = log.sum().round(2)
    assert cajole.detect(log, dither="probe", suspect="rival", radius=1).rounds == 50
