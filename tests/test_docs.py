"""Every example in the README and the manual runs.

The blocks of a page run in order, in one namespace and one empty folder. A block whose fence has `title="NAME"` is
written to that file, and one with `title="add to NAME"` is appended to it. `python` blocks are executed, and in `sh`
blocks, each line that calls `cajole` is run. A `text` block that starts with "Audit:" quotes what the last one printed.
"""

import functools
import re
import shlex
from difflib import SequenceMatcher
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cajole
from cajole.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&& \.venv/bin/)cajole (.*)", re.MULTILINE)
NUMBER = re.compile(r"(?<!\w)\d+(?:\.\d+)?")


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.fixture
def shared_audits(monkeypatch):
    """A page may show one audit as a command and again in Python. It is run once."""
    once = functools.cache(cajole.audit)

    def audit(game, threat=None, threads=None, device="cpu", **settings):
        return once(cajole.load(game, **settings), threat=threat, threads=threads, device=device)

    monkeypatch.setattr(cajole, "audit", audit)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=name)
def test_examples_run(page, tmp_path, monkeypatch, shared_audits):
    monkeypatch.chdir(tmp_path)
    namespace, printed = {"__name__": "__main__"}, ""
    for language, title, code in blocks(page):
        if title:
            with Path(title.removeprefix("add to ")).open("a", encoding="utf-8") as file:
                file.write(code)
        elif language == "python":
            exec(compile(code, name(page), "exec"), namespace)
        elif language == "sh":
            for line in COMMAND.findall(code):
                printed = run(shlex.split(line, comments=True))
        elif code.startswith("Audit:"):
            check_screen(code, printed)


def run(words):
    words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, f"cajole {shlex.join(words)}\n{result.output}"
    if target:
        Path(target).write_text(result.stdout, encoding="utf-8")
    return result.stdout


def check_screen(quoted, printed):
    """Another processor may round differently, and its search then ends at a neighbouring attack.

    So the verdict's figures must be near, and the screen must have nearly the same words.
    """
    screens = quoted, printed.partition("Who gains and who pays")[0]
    said, found = ([float(each) for each in NUMBER.findall(screen.split("\n\n")[1])] for screen in screens)
    assert said == pytest.approx(found, rel=0.1), screens[1]
    words = (NUMBER.sub("", screen).split() for screen in screens)
    assert SequenceMatcher(None, *words, autojunk=False).ratio() > 0.95, screens[1]


def test_the_readme_quotes_an_audit():
    assert any(code.startswith("Audit:") for _, _, code in blocks(ROOT / "README.md"))


@pytest.mark.parametrize("base", ["cajole.Learner", "cajole.Game"])
def test_a_learner_or_a_game_of_ones_own_takes_at_most_25_lines(base):
    (code,) = (code for _, _, code in blocks(ROOT / "docs" / "how-to" / "bring-your-own.md") if f"({base}):" in code)
    assert len(code.splitlines()) <= 25


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_lists_every_public_name_once():
    topics = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").partition("## By topic")[2]
    assert sorted(re.findall(r"`(\w+)`", topics)) == sorted(cajole.__all__)
    assert all(getattr(cajole, public) is not None for public in cajole.__all__)
