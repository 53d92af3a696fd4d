"""Pages as HTML, with their figures: one file that needs nothing else, or a fragment for a notebook."""

import base64
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

import jinja2
from markupsafe import Markup

from cajole.auditing.claims import Claim
from cajole.errors import CajoleError, InputError
from cajole.report.figures.canvas import Chart
from cajole.report.figures.catalogue import charts_of, drawn
from cajole.report.figures.style import styled
from cajole.report.page import Page, Points, Section, Table, Topic, printable
from cajole.report.pages.catalogue import page_of
from cajole.results import Result, check_writable, writing
from cajole.version import __version__

MOST_ROWS = 200
MOST_ILLUSTRATED = 6
"""In a report of more games than this, the rest have no figures."""
MOST_SCENARIO_CHARACTERS = 1_000_000
WIDTH_STEPS = (48, 64, 84, 106, 134)
"""Classes of tables, by the characters that a row needs."""

_HEADINGS = {
    "outcome": "The outcome",
    "appendix": "Appendix",
    "steering": "Who steers whom",
    "evidence": "Evidence",
    "defences": "Defences",
    "assumptions": "Assumptions",
}


@dataclass(frozen=True)
class Picture:
    """A figure as the address of an image that holds it whole."""

    name: str
    caption: str
    source: str


@dataclass(frozen=True)
class Article:
    """A page, with the pictures of each of its sections."""

    page: Page
    sections: Sequence[tuple[Section, Sequence[Picture]]]

    @property
    def makes_claims(self) -> bool:
        return any(isinstance(block, Claim) for section, _ in self.sections for block in section.blocks)


def write_report(
    results: Result | Sequence[Result], path: str | os.PathLike[str], *, command: str = "", overwrite: bool = False
) -> None:
    """Write results as one page of HTML, with their figures, that works offline.

    Args:
        results: One result or several.
        path: The file to write.
        command: Shown at the foot, as the way to make the report again.
        overwrite: Whether to replace a file that is there.

    Raises:
        InputError: If there is no result, or the file exists.
    """
    results = results if isinstance(results, list | tuple) else [results]  # type: ignore[list-item]
    if not results:
        raise InputError("there is no result to report. Give at least one.")
    check_writable(path, overwrite=overwrite)
    articles = [_article(result, illustrated=place < MOST_ILLUSTRATED) for place, result in enumerate(results)]
    document = _templates().get_template("report.html").render(articles=articles, command=command)
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(document, encoding="utf-8")


def as_fragment(result: Result) -> str:
    """The page of `result` for a notebook. Its styles reach nothing outside it."""
    return _templates().get_template("fragment.html").render(article=_article(result, illustrated=True))


def _article(result: Result, *, illustrated: bool) -> Article:
    charts = [chart for chart in charts_of(result) if chart.featured and illustrated]
    page, sections = page_of(result), []
    for topic in get_args(Topic):
        own = [section for section in page.sections if section.topic == topic]
        joining = [chart for chart in charts if chart.topic == topic]
        if joining and not own:
            own = [Section(topic, _HEADINGS[topic], [])]
        keys = [section.key for section in own]
        places = [keys.index(chart.section) if chart.section in keys else 0 for chart in joining]
        for place, section in enumerate(own):
            drawings = [_picture(chart) for chart, its_place in zip(joining, places, strict=True) if its_place == place]
            failures = [each for each in drawings if isinstance(each, Claim)]
            pictures = [each for each in drawings if isinstance(each, Picture)]
            sections.append((replace(section, blocks=[*section.blocks, *failures]), pictures))
    return Article(page, sections)


def _picture(chart: Chart) -> Picture | Claim:
    """A solver that fails for one figure must not cost the user the whole report."""
    try:
        with styled(), warnings.catch_warnings():
            # The browser draws the lettering, with fonts that have what Matplotlib's lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            image = base64.b64encode(drawn(chart).encoded("svg")).decode()
    except CajoleError as error:
        return Claim("unknown", f"The figure {chart.name} could not be drawn: {error}")
    return Picture(chart.name, chart.caption, f"data:image/svg+xml;base64,{image}")


def _least_width(table: Table) -> int:
    """In HTML a standard error can go below its mean."""
    rows = [[max(cell.split(" ±"), key=len) for cell in row] for row in table.rows]
    return Table(table.columns, rows).least_width


def _shown(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cajole.report"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests |= {
        "table": lambda block: isinstance(block, Table),
        "points": lambda block: isinstance(block, Points),
        "claim": lambda block: isinstance(block, Claim),
    }
    templates.filters["least_width"] = _least_width
    templates.globals |= {
        "version": __version__,
        "width_steps": WIDTH_STEPS,
        "most_rows": MOST_ROWS,
        "most_illustrated": MOST_ILLUSTRATED,
        "most_scenario_characters": MOST_SCENARIO_CHARACTERS,
    }
    return templates
