"""Exact numbers. A float stands for the shortest decimal that rounds to it, so 0.1 is 1/10, as its author meant."""

import math
import re
from collections.abc import Callable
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
"""A decimal of this many digits survives being stored as a float."""
MEANT_DIGITS, ROUNDING = 10, 1e-14
"""A float that is within this share of a decimal of so few digits was meant as that. One in 10,000 is so by chance."""
# A number with a longer denominator is written as a ratio, which is no longer than its decimal.
MOST_DECIMAL_PLACES = 40

_NUMBER = re.compile(r"[-+]?(?:[0-9]+/[0-9]+|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE](?P<exponent>[-+]?[0-9]+))?)")


def fraction(number: Any) -> Fraction:
    """The exact value of a number, or of text such as `1.5e-4` or `-7/2`."""
    return number if isinstance(number, Fraction) else Fraction(*_ratio(number))


def fractions(numbers: Any) -> np.ndarray:
    """An array of the exact values of `numbers`."""
    return _each(fraction, np.asarray(numbers, dtype=object))


def as_meant(computed: np.ndarray) -> np.ndarray:
    """What arithmetic in floats gave, with the short decimals that it just missed put back: 3 * 0.1 is 0.3."""
    distinct, places = np.unique(computed, return_inverse=True)
    short = np.array([float(f"{number:.{MEANT_DIGITS}g}") for number in distinct.tolist()])
    meant = np.where(np.isclose(short, distinct, rtol=ROUNDING, atol=0), short, distinct)
    return meant[places].reshape(np.shape(computed))


def over_common_denominator(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    """Numerators over one denominator, for exact arithmetic many times faster than that of fractions.

    The numerators are Python integers, or stay fractions over 1 if the denominators have too little in common.
    """
    if numbers.dtype != object and (decimals := _as_short_decimals(numbers)):
        return decimals
    entries = numbers.ravel().tolist()
    ratios = {entry: _ratio(entry) for entry in set(entries)}
    common = 1
    for denominator in {denominator for _, denominator in ratios.values()}:
        common = math.lcm(common, denominator)
        if common.bit_length() > MOST_DENOMINATOR_BITS:
            return fractions(numbers), 1
    numerators = {entry: numerator * (common // denominator) for entry, (numerator, denominator) in ratios.items()}
    return np.array([numerators[entry] for entry in entries], dtype=object).reshape(numbers.shape), common


def quotients(numerators: np.ndarray, denominator: int) -> np.ndarray:
    """The inverse of `over_common_denominator`: floats if each is a decimal that a float holds, and else fractions."""
    entries = numerators.ravel().tolist()
    exact = {entry: Fraction(entry, denominator) for entry in set(entries)}
    fit_floats = all(abs(value) <= MOST_MAGNITUDE and fraction(float(value)) == value for value in exact.values())
    if fit_floats:
        return (numerators / denominator).astype(float)
    return np.array([exact[entry] for entry in entries], dtype=object).reshape(numerators.shape)


def scaled_to_integers(numbers: np.ndarray) -> np.ndarray:
    """Integers in the same proportions as these integers or fractions."""
    common = math.lcm(*{number.denominator for number in numbers.flat})
    return _each(int, numbers * common)


def pivot(tableau: np.ndarray, row: int, column: int, previous: int) -> np.ndarray:
    """A step of Bareiss's elimination, which stays in integers: the `previous` pivot divides every new entry."""
    result = (tableau * tableau[row, column] - np.multiply.outer(tableau[:, column], tableau[row])) // previous
    result[row] = tableau[row]
    return result


def spell(number: Any) -> str:
    """`number` as text that loses no digit: an integer, a decimal or a ratio."""
    if isinstance(number, float):
        # Adding zero turns -0.0 into 0.0.
        return repr(float(number) + 0.0).removesuffix(".0")
    if isinstance(number, str):
        return number.strip()
    value = fraction(number)
    # Decimal, unlike int, prints any number of digits.
    numerator, denominator = Decimal(value.numerator), Decimal(value.denominator)
    if denominator == 1:
        return str(numerator)
    if value.denominator < 10**MOST_DECIMAL_PLACES:
        for places in range(value.denominator.bit_length()):
            if 10**places % value.denominator == 0:
                digits = Decimal(value.numerator * 10**places // value.denominator)
                return format(Decimal(f"{digits}e-{places}"), "f")
    return f"{numerator}/{denominator}"


def spelled(numbers: np.ndarray) -> np.ndarray:
    """An array of the text of each of `numbers`, as `spell` gives it."""
    return _each(lru_cache(1024, typed=True)(spell), numbers.astype(object))


def _as_short_decimals(numbers: np.ndarray) -> tuple[np.ndarray, int] | None:
    """Floats as integers over a power of ten, if that takes so few digits that NumPy can do it exactly."""
    for places in range(SAFE_DIGITS + 1):
        scaled = np.rint(numbers * 10.0**places)
        if np.abs(scaled).max(initial=0) >= 10.0**SAFE_DIGITS:
            break
        if np.array_equal(scaled / 10.0**places, numbers):
            return scaled.astype(np.int64).astype(object), 10**places
    return None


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
    numerator, _, denominator = text.partition("/")
    if not denominator:
        return Decimal(text).as_integer_ratio()
    if not denominator.strip("0"):
        raise InputError(f"{text[:30]!r} divides by zero.")
    # Decimal, unlike int, reads any number of digits.
    return int(Decimal(numerator)), int(Decimal(denominator))


def _each(function: Callable[[Any], Any], entries: np.ndarray) -> np.ndarray:
    return np.array([function(entry) for entry in entries.flat], dtype=object).reshape(entries.shape)
