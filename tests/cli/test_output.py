"""What the command writes where its output is redirected, or cannot be written."""

import errno
import os
import subprocess
import sys

import pytest

import cajole
from cajole.results import writing


def run(folder, *arguments):
    """As on Windows, where redirected output is in a code page."""
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    return subprocess.run(
        [sys.executable, "-m", "cajole", *arguments], cwd=folder, env=environment, capture_output=True
    )


def test_a_redirected_example_is_a_scenario(tmp_path):
    printed = run(tmp_path, "examples", "logit-pricing").stdout
    (tmp_path / "x.toml").write_bytes(printed)
    assert not printed.isascii() and cajole.load(tmp_path / "x.toml").title == cajole.load("logit-pricing").title


def test_any_name_reaches_redirected_output_and_errors(tmp_path):
    (tmp_path / "game.csv").write_text("Łódź,payoff_Łódź\na,1\nb,2\n", encoding="utf-8")
    assert "Łódź" in run(tmp_path, "solve", "game.csv").stdout.decode()
    assert "Łódź.toml: cannot be read" in run(tmp_path, "solve", "Łódź.toml").stderr.decode()


def test_a_failed_write_names_its_file_and_leaves_the_old_one(tmp_path):
    (tmp_path / "runs.nc").write_text("old")
    with (
        pytest.raises(cajole.CajoleError, match=r"cannot write .*runs\.nc: No space left"),
        writing(tmp_path / "runs.nc", overwrite=True) as draft,
    ):
        draft.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
