"""A page: what a result says to a person, before it is rendered for the terminal or as HTML.

Every string here is plain text. Renderers escape it, so names from users' files need no care.
"""

import importlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cajole.auditing.claims import Claim as Claim
from cajole.results import Result, standard_error

Topic = Literal["outcome", "advice", "steering", "evidence", "defences", "assumptions", "appendix"]

GAP = 3
"""Characters between columns."""

# Control codes, marks that reverse the direction of text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FIGURE = re.compile(r"[-+±.,e%\d ]*|[-+]?(inf|\d+/\d+)|[-+.,e\d]+ to [-+.,e\d]+")


@dataclass(frozen=True)
class Table:
    """Rows of text under column headings. A renderer cuts a long table, unless it must be `whole`."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    whole: bool = False

    def cut(self, most_rows: int) -> "Table":
        """The first rows, with a caption that counts the rest."""
        left_out = len(self.rows) - most_rows
        if self.whole or left_out <= 0:
            return self
        caption = f"{self.caption} {left_out:,} more row{'s are' if left_out > 1 else ' is'} in --json."
        return Table(self.columns, self.rows[:most_rows], caption.strip())

    @cached_property
    def numeric(self) -> set[int]:
        """The columns that hold figures, which read best aligned to the right."""
        columns = range(len(self.columns))
        return {column for column in columns if all(_FIGURE.fullmatch(row[column]) for row in self.rows)}

    @cached_property
    def longest(self) -> list[int]:
        """The length of the longest cell in each column."""
        return [max((len(row[column]) for row in self.rows), default=0) for column in range(len(self.columns))]

    @property
    def width(self) -> int:
        """The characters in a row if nothing wraps."""
        return sum(map(max, self.longest, map(len, self.columns))) + GAP * (len(self.columns) - 1)

    @property
    def least_width(self) -> int:
        """The characters in a row if words wrap as far as stays readable, and figures not at all."""
        cells = [n if at in self.numeric else min(n, max(14, n // 3)) for at, n in enumerate(self.longest)]
        headings = [max(map(len, heading.split(" "))) for heading in self.columns]
        return sum(map(max, cells, headings)) + GAP * (len(self.columns) - 1)


Block = str | Claim | Table


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, claims and tables. Figures join the sections of their topic."""

    topic: Topic
    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Verdict:
    """The answer in a word and in a sentence."""

    word: str
    sentence: str
    tone: Literal["danger", "caution", "safe"]


@dataclass(frozen=True)
class Page:
    """Sections stand in the order of `Topic`. `scenario` is the TOML text that reproduces the result.

    The `preface` comes before the verdict. The appendix is shown only to a reader who asks for it.
    """

    title: str
    sections: Sequence[Section]
    verdict: Verdict | None = None
    scenario: str = ""
    preface: Sequence[str] = ()


def page_of(result: Result) -> Page:
    """Lay out `result`."""
    return importlib.import_module(f"cajole.report.pages.{result.kind}").page(result)


def printable(words: str) -> str:
    """`words` with a space for each character that would do something other than be read."""
    return _UNPRINTABLE.sub(" ", words)


def number(value: float, digits: int = 5, *, signed: bool = False) -> str:
    """`value` to `digits` significant digits, with thousands in full; a dash if there is none."""
    if math.isnan(value):
        return "-"
    sign = "+" if signed and value else ""
    return f"{value:{sign},.0f}" if 10**digits <= abs(value) < 1e12 else f"{value + 0.0:{sign}.{digits}g}"


def mean(runs: np.ndarray) -> str:
    """The mean over runs, with its standard error."""
    return estimate(float(runs.mean()), float(standard_error(runs)))


def estimate(mean: float, error: float) -> str:
    """A mean and its standard error, both cut at the error's second digit."""
    if not (math.isfinite(mean) and math.isfinite(error)) or error <= 1e-9 * abs(mean):
        return number(mean)
    decimals = 1 - math.floor(math.log10(error))
    if not -9 <= decimals <= 8:
        return f"{number(mean)} ± {error:.1e}"
    return f"{round(mean, decimals) + 0.0:,.{max(decimals, 0)}f} ± {round(error, decimals):,.{max(decimals, 0)}f}"
