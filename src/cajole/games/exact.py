"""Exact numbers. A float stands for the shortest decimal that rounds to it, so 0.1 is 1/10, as its author meant."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from cajole.errors import InputError

MOST_DIGITS = 20_000
MOST_EXPONENT = 324
MOST_MAGNITUDE = 1e300
# Past this, a common denominator makes every number longer than it saves in reducing fractions.
MOST_DENOMINATOR_BITS = 4096
SAFE_DIGITS = 15

_NUMBER = re.compile(r"[-+]?(?:[0-9]+/[0-9]+|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE](?P<exponent>[-+]?[0-9]+))?)")


def fraction(number: Any) -> Fraction:
    """The exact value of a number, or of text such as `1.5e-4` or `-7/2`."""
    return number if isinstance(number, Fraction) else Fraction(*_ratio(number))


def fractions(numbers: Any) -> np.ndarray:
    """An array of the exact values of `numbers`."""
    return _each(fraction, np.asarray(numbers, dtype=object))


def whole(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    """Numerators over one denominator, for exact arithmetic many times faster than that of fractions.

    The numerators are Python integers, or stay fractions if the denominators have too little in common.
    """
    if numbers.dtype != object:
        for places in range(SAFE_DIGITS + 1):
            scaled = np.rint(numbers * 10.0**places)
            if np.abs(scaled).max(initial=0) >= 10.0**SAFE_DIGITS:
                break
            if np.array_equal(scaled / 10.0**places, numbers):
                return scaled.astype(np.int64).astype(object), 10**places
    entries = numbers.ravel().tolist()
    ratios = {entry: _ratio(entry) for entry in set(entries)}
    common = 1
    for below in {below for _, below in ratios.values()}:
        common = math.lcm(common, below)
        if common.bit_length() > MOST_DENOMINATOR_BITS:
            return fractions(numbers), 1
    numerators = {entry: above * (common // below) for entry, (above, below) in ratios.items()}
    return np.array([numerators[entry] for entry in entries], dtype=object).reshape(numbers.shape), common


def integers(numbers: np.ndarray) -> np.ndarray:
    """Integers in the same proportions as these integers or fractions."""
    common = math.lcm(*{number.denominator for number in numbers.flat})
    return _each(int, numbers * common)


def pivot(tableau: np.ndarray, row: int, column: int, previous: int) -> np.ndarray:
    """A step of Gauss-Jordan elimination that stays in integers: the `previous` pivot divides every new entry."""
    result = (tableau * tableau[row, column] - np.multiply.outer(tableau[:, column], tableau[row])) // previous
    result[row] = tableau[row]
    return result


def spell(number: Any) -> str:
    """`number` as text that loses no digit: an integer, a decimal or a ratio."""
    if isinstance(number, float):
        return repr(float(number) + 0.0).removesuffix(".0")
    if isinstance(number, str):
        return number.strip()
    value = fraction(number)
    above, below = Decimal(value.numerator), Decimal(value.denominator)
    if below == 1:
        return str(above)
    for places in range(value.denominator.bit_length() if value.denominator < 10**40 else 0):
        if 10**places % value.denominator == 0:
            digits = Decimal(value.numerator * 10**places // value.denominator)
            return format(Decimal(f"{digits}e-{places}"), "f")
    return f"{above}/{below}"


def spelled(numbers: np.ndarray) -> np.ndarray:
    """An array of the `spell`ings of `numbers`."""
    return _each(lru_cache(1024, typed=True)(spell), numbers.astype(object))


def _ratio(number: Any) -> tuple[int, int]:
    if isinstance(number, int | Fraction):
        return number.as_integer_ratio()
    if type(number) is float and math.isfinite(number):
        return Decimal(repr(number)).as_integer_ratio()
    text = str(number).strip()
    match = _NUMBER.fullmatch(text)
    if not match:
        raise InputError(f"expected a number such as 2, -0.5, 1e3 or 7/2, got {text[:30]!r}.")
    if len(text) > MOST_DIGITS or abs(float(match["exponent"] or 0)) > MOST_EXPONENT:
        raise InputError(f"{text[:30]!r} is past the limit of {MOST_DIGITS:,} digits or the exponent ±{MOST_EXPONENT}.")
    above, _, below = text.partition("/")
    if not below:
        return Decimal(text).as_integer_ratio()
    if not below.strip("0"):
        raise InputError(f"{text[:30]!r} divides by zero.")
    # Decimal, unlike int, reads any number of digits.
    return int(Decimal(above)), int(Decimal(below))


def _each(function: Any, entries: np.ndarray) -> np.ndarray:
    return np.array([function(entry) for entry in entries.flat], dtype=object).reshape(entries.shape)
