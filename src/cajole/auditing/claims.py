"""What a result asserts and shows, as data. Pages only lay these out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cajole.auditing.estimate import Estimate

Basis = Literal["proved", "estimated", "unknown"]
Cell = str | float | Estimate | None

DECEPTION_PAPER = "The Deceptive Bandit Problem (arXiv 2610.09120)"
PAYMENTS_PAPER = "Kolumbus, Halpern and Tardos (arXiv 2405.20880)"


@dataclass(frozen=True)
class Claim:
    """A statement, with how well it is known.

    Attributes:
        basis: "proved", "estimated" by simulation or search, or "unknown".
        text: The statement, in whole sentences.
        paper: The paper whose theorems or constants it speaks of, which sends it to the appendix of a page.
    """

    basis: Basis
    text: str
    paper: str = ""


@dataclass(frozen=True)
class Exhibit:
    """A table of evidence.

    Attributes:
        title: What it shows.
        columns: The headings.
        rows: Words, numbers and estimates. None stands for what was not judged.
        caption: How to read it.
        paper: As for a claim.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    paper: str = ""
