"""Sums of money, shares and rounds in a scenario's own units, with the digits that their errors allow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cajole.auditing.claims import Cell, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.report.page import Table, estimate, number

SPOKEN_DIGITS = 3
"""The most digits of a figure in a sentence. Tables have the rest."""
NOT_JUDGED = "-"


@dataclass(frozen=True)
class Units:
    """What a scenario calls its `money`, if anything, and the `time` that a round takes."""

    money: str = ""
    time: str = "round"

    @classmethod
    def of(cls, stated: Mapping[str, str]) -> "Units":
        return cls(**stated)

    def rate(self, amount: Estimate) -> str:
        """The size of a sum of money that recurs in every round, as in "$1,200 a day"."""
        size = spoken(abs(amount.mean), amount.error)
        is_sign = len(self.money) == 1 and not self.money.isalpha()
        total = f"{self.money}{size}" if is_sign else f"{size} {self.money}".strip()
        return f"{total} {self.each}"

    @property
    def each(self) -> str:
        if self.time[:1].isdigit():
            return f"every {self.time}"
        return f"{'an' if self.time.lower().startswith(('a', 'e', 'i', 'o', 'hour')) else 'a'} {self.time}"

    def span(self, rounds: int) -> str:
        """A number of rounds, as in "400 days"."""
        if self.time[:1].isdigit():
            return f"{rounds:,} rounds of {self.time}"
        return f"{rounds:,} {self.time}{'' if rounds == 1 else 's'}"


def spoken(value: float, error: float = 0.0) -> str:
    """`value` cut at the first digit that its standard `error` touches."""
    if not value or not math.isfinite(value):
        return number(value)
    leading = math.floor(math.log10(abs(value)))
    digits = SPOKEN_DIGITS
    if error > 0:
        digits = max(1, min(digits, leading - math.floor(math.log10(error)) + 1))
    if not -6 <= leading < 15:
        return f"{value:.{digits}g}"
    return f"{round(value, digits - 1 - leading):,.{max(digits - 1 - leading, 0)}f}"


def per_cent(change: Estimate, level: float) -> str | None:
    """The size of `change` as a share of an honest `level`, or None where that level is too near 0 to divide by."""
    if abs(level) <= max(change.margin, 1e-3 * abs(change.mean)):
        return None
    share = 100 * abs(change.mean / level)
    return f"{share:,.0f}%" if share >= 9.5 else f"{share:.2g}%"


def label(quantity: str) -> str:
    """A quantity's name as words."""
    return quantity.replace("_", " ")


def cell(value: Cell) -> str:
    if value is None:
        return NOT_JUDGED
    if isinstance(value, Estimate):
        return estimate(value.mean, value.error)
    return value if isinstance(value, str) else number(value, 4)


def table_of(exhibit: Exhibit) -> Table:
    rows = [list(map(cell, row)) for row in exhibit.rows]
    return Table(exhibit.columns, rows, f"{exhibit.title}. {exhibit.caption}".strip())
