"""Adds to the site what is not a file of the manual: the README, the changelog, and the reference.

The reference has a page for each topic of `api.md`, made from the docstrings of that topic's names.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).parent
ROOT = DOCS.parent
FROM_ROOT = {
    "README.md": "index.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "CITATION.cff": "CITATION.cff",
    "LICENSE": "LICENSE",
}


def topics():
    """The public names by topic, from the table in `api.md`."""
    table = (DOCS / "api.md").read_text(encoding="utf-8").partition("## By topic")[2]
    rows = re.findall(r"^\| \[?([^]|]+)\S* \| (.*`.*) \|$", table, re.MULTILINE)
    return {topic: re.findall(r"`(\w+)`", names) for topic, names in rows}


def path_of(topic):
    return f"reference/{re.sub(r'[^a-z]+', '-', topic.lower())}.md"


def on_config(config):
    config.nav = [*(config.nav or []), {"Reference": [path_of(topic) for topic in topics()]}]


def on_files(files, config):
    for name, path in FROM_ROOT.items():
        text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, path, content=text))
    for topic, names in topics().items():
        entries = [f"::: cajole.{name}" for name in names]
        files.append(File.generated(config, path_of(topic), content="\n\n".join([f"# {topic}", *entries])))


def on_page_markdown(markdown, **_):
    for name, path in FROM_ROOT.items():
        markdown = markdown.replace(f"../{name}", path)
    return markdown
