"""A page: what a result says to a person, before it is rendered for the terminal or as HTML.

Every string here is plain text. Renderers escape it, so names from users' files need no care.
"""

import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cajole.results import Result

Topic = Literal["outcome", "steering", "evidence", "defences", "assumptions"]


@dataclass(frozen=True)
class Table:
    """Rows of text under column headings. A renderer shows the first rows of a long table and counts the rest."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    def is_numeric(self, column: int) -> bool:
        """Whether a column holds figures, which read best aligned to the right."""
        return all(set(row[column]) <= set("0123456789+-±.,e% ") for row in self.rows)


@dataclass(frozen=True)
class Claim:
    """A sentence, with how well it is known."""

    status: Literal["proved", "estimated", "unknown"]
    text: str


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, claims and tables. Figures join the first section of their topic."""

    topic: Topic
    heading: str
    blocks: Sequence[str | Claim | Table]


@dataclass(frozen=True)
class Verdict:
    """The answer in a word and in a sentence."""

    word: str
    sentence: str
    tone: Literal["danger", "caution", "safe"]


@dataclass(frozen=True)
class Page:
    """Sections stand in the order of `Topic`. `scenario` is the TOML text that reproduces the result."""

    title: str
    sections: Sequence[Section]
    verdict: Verdict | None = None
    scenario: str = ""


def page_of(result: Result) -> Page:
    """Lay out `result`."""
    return importlib.import_module(f"cajole.report.pages.{result.kind}").page(result)


def number(value: float, digits: int = 5, *, signed: bool = False) -> str:
    """`value` to `digits` significant digits, with thousands in full; a dash if there is none."""
    if math.isnan(value):
        return "-"
    sign = "+" if signed and value else ""
    return f"{value:{sign},.0f}" if 10**digits <= abs(value) < 1e12 else f"{value + 0.0:{sign}.{digits}g}"


def estimate(mean: float, error: float) -> str:
    """A mean and its standard error, both cut at the error's second digit."""
    if not (math.isfinite(mean) and math.isfinite(error)) or error <= 1e-9 * abs(mean):
        return number(mean)
    decimals = 1 - math.floor(math.log10(error))
    if not -9 <= decimals <= 8:
        return f"{number(mean)} ± {error:.1e}"
    return f"{round(mean, decimals) + 0.0:,.{max(decimals, 0)}f} ± {round(error, decimals):,.{max(decimals, 0)}f}"
