import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import cajole
from cajole.cli import app
from cajole.papers import bidding, deception, payments, pricing
from cajole.papers.findings import Comparison


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """Short runs, which are enough to draw. Each paper is tested at its own size elsewhere."""
    with pytest.MonkeyPatch.context() as patch:
        for paper in (deception, payments, pricing, bidding):
            patch.setattr(paper, "ROUNDS", 2000)
        patch.setattr(pricing, "RUNS", 16)
        return cajole.reproduce_papers(out=tmp_path_factory.mktemp("papers") / "new" / "folder")


def rows(reproduced, name):
    with (reproduced.files[0].parent / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_figure_and_both_tables_are_written(reproduced):
    assert {*reproduced.files[0].parent.iterdir()} == {*reproduced.files}
    pictures = {file.stem: Image.open(file).size for file in reproduced.files if file.suffix == ".png"}
    panel = pictures["payments-figure-2-hedge"][0] / 2
    assert pictures["deception-figure-2"][0] == pictures["deception-figure-3"][0] == 3 * panel
    assert {"payments-figure-2-perturbed-leader", "payments-figure-2-linear-weights", "pricing-collusion"} < {*pictures}

    numbers, claims = rows(reproduced, "numbers.csv"), rows(reproduced, "claims.csv")
    found = reproduced.findings.values()
    computed = [row.computed for each in found for row in each.comparisons]
    np.testing.assert_array_equal([float(row["computed"] or "nan") for row in numbers], computed)
    assert len(claims) == sum(len(each.corrections) for each in found)
    for row in numbers:
        assert row["agrees"] == str(
            abs(float(row["stated"]) - float(row["computed"] or "nan")) <= float(row["tolerance"])
        )
    assert len([line for line in str(reproduced).splitlines() if line.endswith((" yes", " NO"))]) == len(numbers)
    assert reproduced.files[0].read_text(encoding="utf-8").count("<tr>") == len(numbers) + len(claims) + 6


@pytest.mark.parametrize(("computed", "status", "word"), [(2 / 3, 0, "REPRODUCED"), (0.7, 1, "DIFFERS")])
def test_a_disagreement_sets_the_verdict_and_the_exit_status(reproduced, computed, status, word, tmp_path, monkeypatch):
    found = reproduced.findings["payments"]
    found = replace(found, comparisons=[Comparison("Section 1", "a share", 0.667, computed, 0.001)], corrections=[])
    monkeypatch.setattr(payments, "reproduce", lambda hardware: found)
    (tmp_path / "numbers.csv").write_text("old")
    run = CliRunner().invoke(app, ["reproduce", "payments", "--out", str(tmp_path), "--overwrite"])
    assert run.exit_code == status and word in run.stdout
    assert "a share" in (tmp_path / "numbers.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["numbers.csv", "payments-figure-2-linear-weights.png"])
def test_nothing_is_overwritten_or_computed_unasked(name, tmp_path, monkeypatch):
    for paper in (deception, payments):
        monkeypatch.delattr(paper, "reproduce")
    (tmp_path / name).write_text("mine")
    with pytest.raises(cajole.InputError, match=f"{name} exists"):
        cajole.reproduce_papers(out=tmp_path)
    with pytest.raises(cajole.InputError, match="as a folder"):
        cajole.reproduce_papers(out=tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_misspelt_paper_is_refused(tmp_path):
    with pytest.raises(cajole.InputError, match="Did you mean 'payments'"):
        cajole.reproduce_papers("payment", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
