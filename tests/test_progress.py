import io
import json
import re
import sys
import time

import pytest
from typer.testing import CliRunner

import cajole
from cajole import progress
from cajole.cli import app


class Terminal(io.StringIO):
    def isatty(self):
        return True


Notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})


@pytest.fixture
def impatient(monkeypatch):
    for name in ("QUIET_ON_TERMINAL", "QUIET_ELSEWHERE", "REDRAW_SECONDS", "LOG_SECONDS", "STEADY_SECONDS"):
        monkeypatch.setattr(progress, name, 0.001)
    monkeypatch.delenv("CAJOLE_PROGRESS", raising=False)


def wait_for(pattern, stream):
    deadline = time.monotonic() + 30
    while not re.search(pattern, stream.getvalue()):
        assert time.monotonic() < deadline, stream.getvalue()[-200:]
        time.sleep(0.002)


@pytest.mark.parametrize("kind", [io.StringIO, Terminal, Notebook])
def test_a_job_shows_while_it_announces_nothing_and_then_its_outermost_task(kind, impatient, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with progress.shown("Auditing"):
        wait_for(r"Auditing, \d+ s", stream)
        with progress.task("Searching", 4) as advance, progress.shown("Solving"), progress.task("Inner", 1):
            advance(1)
            advance(1)
            wait_for(r"Searching #{10}\.{10} 50%, \d+ s left", stream)
    text = stream.getvalue()
    assert "Inner" not in text and "Solving" not in text
    if kind is io.StringIO:
        assert "\r" not in text and text.endswith("\n")
    else:
        assert "\n" not in text and re.search(r"\r +\r$", text)


def test_a_quick_job_shows_nothing(capsys):
    with progress.shown("Solving"), progress.task("Searching", 1) as advance:
        advance(1)
    assert capsys.readouterr() == ("", "")


def test_python_shows_progress_on_standard_error_unless_told_not_to(impatient, capsys, monkeypatch):
    cajole.audit("kelly-allocation", threat="deception", rounds=300)
    out, err = capsys.readouterr()
    assert out == "" and err.startswith("Auditing, ")
    monkeypatch.setenv("CAJOLE_PROGRESS", "0")
    cajole.simulate("kelly-allocation", rounds=300)
    assert capsys.readouterr() == ("", "")


def test_progress_ends_before_the_one_json_document(impatient):
    run = CliRunner().invoke(app, ["simulate", "kelly-allocation", "--rounds", "300", "--json"])
    assert run.stderr.startswith("Simulating, ") and json.loads(run.stdout)["rounds"] == 300
    assert run.output.endswith(run.stdout)
