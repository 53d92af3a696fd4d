"""Sums of money and spans of time in a scenario's own units, for the sentences of findings and pages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cajole.auditing.estimate import Estimate

SPOKEN_DIGITS = 3
"""The most digits of a figure in a sentence. Tables have the rest."""


@dataclass(frozen=True)
class Units:
    """What a scenario calls its `money`, if anything, and the `time` that a round takes."""

    money: str = ""
    time: str = "round"

    @classmethod
    def of(cls, stated: Mapping[str, str]) -> "Units":
        return cls(**stated)

    def sum(self, amount: float, error: float = 0.0) -> str:
        """A sum of money, as in "$1,200", with the digits that its standard error allows."""
        size = spoken(abs(amount), error)
        is_sign = len(self.money) == 1 and not self.money.isalpha()
        total = f"{self.money}{size}" if is_sign else f"{size} {self.money}".strip()
        return f"-{total}" if amount < 0 else total

    def rate(self, amount: Estimate) -> str:
        """The size of a sum of money that recurs in every round, as in "$1,200 a day"."""
        return f"{self.sum(abs(amount.mean), amount.error)} {self.each}"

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
        return f"{value + 0.0:g}"
    leading = math.floor(math.log10(abs(value)))
    digits = SPOKEN_DIGITS
    if error > 0:
        digits = max(1, min(digits, leading - math.floor(math.log10(error)) + 1))
    if not -6 <= leading < 15:
        return f"{value:.{digits}g}"
    text = f"{round(value, digits - 1 - leading):,.{max(digits - 1 - leading, 0)}f}"
    # A zero at the end tells of an estimate's precision, and says nothing of an exact figure.
    return text.rstrip("0").rstrip(".") if "." in text and not error else text
