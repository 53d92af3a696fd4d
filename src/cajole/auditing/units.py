"""How figures are written: with the digits that their errors allow, and in a scenario's own money and time."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from cajole.auditing.estimate import Estimate

SPOKEN_DIGITS, TABLE_DIGITS = 3, 5
"""The most digits of a figure in a sentence, and in a table. `--json` has the rest."""
PLAIN_EXPONENTS = range(-6, 15)
"""Any other figure would be too long without a power of ten."""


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
        return self._with_money(spoken(abs(amount), error), amount)

    def price(self, amount: float) -> str:
        """A sum that is set and not measured, such as a bid or a reserve, with all its digits."""
        return self._with_money(f"{abs(amount):,.12g}", amount)

    def bound(self, amount: float) -> str:
        """A sum that is proved, with the digits of a table, so that rounding does not seem to break it."""
        return self._with_money(number(abs(amount)), amount)

    def _with_money(self, size: str, amount: float) -> str:
        is_sign = len(self.money) == 1 and not self.money.isalpha()
        total = f"{self.money}{size}" if is_sign else f"{size} {self.money}".strip()
        return f"-{total}" if amount < 0 else total

    def rate(self, amount: Estimate) -> str:
        """The size of a sum of money that recurs in every round, as in "$1,200 a day"."""
        return f"{self.sum(abs(amount.mean), amount.error)} {self.each}"

    @property
    def in_money(self) -> str:
        """The end of a caption for a table of sums."""
        return f", in {self.money}" if self.money else ""

    @property
    def each(self) -> str:
        if self.time[:1].isdigit():
            return f"every {self.time}"
        return f"{'an' if self.time.lower().startswith(('a', 'e', 'i', 'o', 'hour')) else 'a'} {self.time}"

    def span(self, rounds: int) -> str:
        """A number of rounds, as in "400 days"."""
        if self.time[:1].isdigit():
            return f"{rounds:,} rounds of {self.time}"
        return f"{rounds:,} {self.time if rounds == 1 else _plural(self.time)}"


def _plural(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"


def spoken(value: float, error: float = 0.0) -> str:
    """`value` for a sentence, cut at the first digit that its standard `error` touches."""
    if not value or not math.isfinite(value):
        return f"{value + 0.0:g}"
    place = _place(value, SPOKEN_DIGITS)
    if not 0 < error < math.inf:
        return _trimmed(value, place)
    return _written(value, min(max(place, _place(error, 1)), _place(value, 1)))


def number(value: float, digits: int = TABLE_DIGITS, *, signed: bool = False) -> str:
    """An exact `value` for a table: its whole units, and up to so many `digits` in all. A dash if there is none."""
    if math.isnan(value):
        return "-"
    sign = "+" if signed and value > 0 else ""
    if not value or math.isinf(value):
        return f"{sign}{value + 0.0:g}"
    return sign + _trimmed(value, _finest_place(value, digits))


def with_error(mean: float, error: float) -> str:
    """A mean and its standard error for a table. An error that does not reach the last digit is left out."""
    if not (math.isfinite(mean) and 0 < error < math.inf):
        return number(mean)
    # An error that begins with 1 would be off by up to a half without a second digit.
    place = _place(error, 2 if f"{error:.1e}".startswith("1") else 1)
    size = max(abs(mean), error)
    place = max(place, _finest_place(size, TABLE_DIGITS))
    if not round(error, -place):
        return _written(mean, place)
    return f"{_written(mean, place, size)} ± {_written(error, place, size)}"


def _place(value: float, digit: int) -> int:
    """The power of ten that a significant `digit` of `value` stands for, once it is rounded there."""
    return int(f"{value:.{digit - 1}e}".partition("e")[2]) - digit + 1


def _finest_place(value: float, digits: int) -> int:
    place = _place(value, digits)
    return min(place, 0) if _place(value, 1) in PLAIN_EXPONENTS else place


def _written(value: float, place: int, beside: float | None = None) -> str:
    """`value` rounded at a power of ten, in the notation of the figure that it stands `beside`."""
    exponent = _place(beside or value, TABLE_DIGITS) + TABLE_DIGITS - 1
    if exponent in PLAIN_EXPONENTS:
        return f"{round(value, -place) + 0.0:,.{max(-place, 0)}f}"
    return f"{value / 10.0**exponent:.{max(exponent - place, 0)}f}e{exponent:+03d}"


def _trimmed(value: float, place: int) -> str:
    """A zero at the end tells of an estimate's precision, and says nothing of an exact figure."""
    digits, mark, exponent = _written(value, place).partition("e")
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) + mark + exponent
