"""Every example in the README and the manual runs.

The blocks of a page run in order, in one namespace and one empty folder. A block whose fence has `title="NAME"` is
written to that file; `python` blocks are executed; and in `sh` blocks, each line that calls `cajole` is run.
"""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cajole
from cajole.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&& \.venv/bin/)cajole (.*)", re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, name(page), "exec"), namespace)
        elif language == "sh":
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                run(shlex.split(line, comments=True))


def run(words):
    words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    arguments = [str(path) for word in words for path in (sorted(Path().glob(word)) if "*" in word else [word])]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"cajole {shlex.join(words)}\n{result.output}"
    if target:
        Path(target).write_text(result.stdout, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_lists_every_public_name():
    listed = set(
        re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8").partition("## The main")[2])
    )
    assert all(getattr(cajole, public) is not None for public in cajole.__all__) and not set(cajole.__all__) - listed
