"""A page: what a result says to a person, before it is rendered for the terminal or as HTML.

Every string here is plain text. Renderers escape it, so names from users' files need no care.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from cajole.auditing.claims import Claim

Topic = Literal["outcome", "steering", "evidence", "defences", "assumptions", "appendix"]
Tone = Literal["danger", "caution", "safe"]

GAP = 3
"""Characters between columns."""
NARROWEST_COLUMN, MOST_LINES_IN_A_CELL = 14, 3
"""Words stay readable in a column of so many characters, and over so many lines."""

# Control codes, marks that reverse the direction of text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FIGURE = re.compile(r"[-+±.,e%\d ]*|[-+]?(inf|\d+/\d+)|[-+.,e\d]+ to [-+.,e\d]+")


@dataclass(frozen=True)
class Table:
    """Rows of text under column headings. A renderer cuts a long table, unless it must be `whole`.

    As with a claim, one that names a `paper` goes to that paper's appendix.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    whole: bool = False
    title: str = ""
    paper: str = ""

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[str]], caption: str = "", *, paper: str = "") -> Self:
        """From the cells under each heading."""
        return cls(list(columns), list(zip(*columns.values(), strict=True)), caption, paper=paper)

    def cut(self, most_rows: int) -> "Table":
        """The first rows, with a caption that counts the rest."""
        left_out = len(self.rows) - most_rows
        if self.whole or left_out <= 0:
            return self
        caption = f"{self.caption} {left_out:,} more row{'s are' if left_out > 1 else ' is'} in --json."
        return replace(self, rows=self.rows[:most_rows], caption=caption.strip())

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
        cells = [length if column in self.numeric else _wrapped(length) for column, length in enumerate(self.longest)]
        headings = [max(map(len, heading.split(" "))) for heading in self.columns]
        return sum(map(max, cells, headings)) + GAP * (len(self.columns) - 1)


@dataclass(frozen=True)
class Points:
    """Short paragraphs, each beside a label. An empty label carries on the one above."""

    rows: Sequence[tuple[str, str]]


Block = str | Claim | Table | Points


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, claims and tables. A figure joins the section of its topic that has its `key`."""

    topic: Topic
    heading: str
    blocks: Sequence[Block]
    key: str = ""


@dataclass(frozen=True)
class Verdict:
    """The answer in a word and in a sentence."""

    word: str
    sentence: str
    tone: Tone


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

    def arranged(self) -> Self:
        """The page with an appendix for each paper that its claims and tables name, and with no empty section."""
        sections, by_paper = [], dict[str, list[Block]]()
        for section in self.sections:
            sections.append(replace(section, blocks=[block for block in section.blocks if not _paper_of(block)]))
            for block in filter(_paper_of, section.blocks):
                by_paper.setdefault(_paper_of(block), []).append(block)
        sections += [Section("appendix", f"Appendix: {paper}", blocks) for paper, blocks in by_paper.items()]
        return replace(self, sections=[section for section in sections if section.blocks])


def _wrapped(length: int) -> int:
    return min(length, max(NARROWEST_COLUMN, length // MOST_LINES_IN_A_CELL))


def _paper_of(block: Block) -> str:
    return block.paper if isinstance(block, Claim | Table) else ""


def printable(words: str) -> str:
    """`words` with a space for each character that would do something other than be read."""
    return _UNPRINTABLE.sub(" ", words)
