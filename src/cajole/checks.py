"""Checks on input that serve plain numbers and, in a sweep, symbols."""

import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np

from cajole.engine.symbolic import Symbolic, is_symbolic, lift
from cajole.errors import InputError, unknown

MOST_ROUNDS = 10**12
MOST_RUNS = 10**7
MOST_TABLE_BYTES = 4 << 30
MOST_MAGNITUDE = 1e100
"""The largest number accepted, so that products of a few stay finite."""

_deferred: ContextVar[list[Symbolic]] = ContextVar("deferred")


@contextmanager
def deferring() -> Iterator[list[Symbolic]]:
    """Collect the symbolic conditions required inside, to be judged later at each point of a sweep."""
    conditions: list[Symbolic] = []
    token = _deferred.set(conditions)
    try:
        yield conditions
    finally:
        _deferred.reset(token)


def require(condition: Any, message: Callable[[], str]) -> None:
    """Raise `InputError(message())` unless `condition` holds everywhere."""
    held = condition if isinstance(condition, bool | np.bool_) else np.all(condition)
    if isinstance(held, Symbolic):
        _deferred.get([]).append(held)
    elif not held:
        raise InputError(message())


def as_number(value: Any, what: str, low: float = -math.inf, high: float = math.inf) -> Any:
    """`value` as a finite float in [low, high]."""
    if not isinstance(value, Symbolic):
        if not _is_real(value):
            raise InputError(f"{what} must be a number, got {value!r:.60}.")
        if not abs(value) <= MOST_MAGNITUDE:
            raise InputError(f"{what} must be finite and at most {MOST_MAGNITUDE:g} in size, got {value!s:.20}.")
        value = float(value)
    if math.isfinite(low) or math.isfinite(high):
        span = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        require((value >= low) & (value <= high), lambda: f"{what} must be {span}, got {value:g}.")
    return value


def as_positive(value: Any, what: str) -> Any:
    """`value` as a finite float above zero."""
    value = as_number(value, what)
    require(value > 0, lambda: f"{what} must be above 0, got {value:g}.")
    return value


def as_array(value: Any, what: str, shape: tuple[int, ...] | None = None) -> Any:
    """`value` as an array of finite floats. Given a `shape`, it must have it, or be one number that fills it."""
    array: Any
    if is_symbolic(value):
        array = lift(value)
    else:
        try:
            array = np.array(value)
        except ValueError:
            raise InputError(f"{what} has rows of different lengths.") from None
        if array.dtype.kind not in "iuf":
            array = np.reshape([as_number(entry, what) for entry in np.array(value, dtype=object).flat], array.shape)
        array = array.astype(float)
        as_number(array.flat[np.argmax(abs(array))] if array.size else 0.0, what)
    if shape is None or array.shape == shape:
        return array
    if array.shape:
        raise InputError(f"{what} must have shape {shape}, got {array.shape}.")
    return array * np.ones(shape)


def as_count(value: Any, what: str, low: int, high: int) -> int:
    """`value` as a whole number in [low, high]. `1e5` is one."""
    if not _is_real(value) or value % 1 != 0:
        raise InputError(f"{what} must be a whole number, got {value!r:.60}.")
    count = math.floor(value)
    if not low <= count <= high:
        raise InputError(f"{what} must be between {low:,} and {high:,}, got {value!s:.30}.")
    return count


def as_flag(value: Any, what: str) -> bool:
    """`value` as True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} must be true or false, got {value!r:.60}.")
    return bool(value)


def as_list(value: Any, what: str) -> list[Any]:
    """The entries of a list, an array or the like. Text and dictionaries are no lists."""
    if isinstance(value, str | Mapping) or not np.iterable(value):
        raise InputError(f"{what} must be a list, got {value!r:.60}.")
    return list(value)


def as_dictionary(value: Any, what: str) -> dict[str, Any]:
    """The entries of a dictionary by name. None is an empty one."""
    if not isinstance(value, Mapping | None):
        raise InputError(f"{what} must be a dictionary by name, got {value!r:.60}.")
    return dict(value or {})


def as_parameters(given: Any) -> dict[str, Any]:
    """Named numbers or arrays, all finite, for formulas and functions to read."""
    named = as_dictionary(given, "the parameters")
    return {name: as_array(value, f"the parameter {name}")[()] for name, value in named.items()}


def check_distinct(what: str, names: Iterable[str]) -> None:
    """Refuse a name that occurs more than once."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the {what} {name!r} occurs {count} times. Give each its own name.")


def check_one_spelling(what: str, names: Iterable[str]) -> None:
    """Refuse names that differ only in capitals, the width of letters or a last full stop: they may be one or two."""
    first_spellings: dict[str, str] = {}
    for name in names:
        first = first_spellings.setdefault(normalize("NFKC", name).casefold().removesuffix("."), name)
        if first != name:
            raise InputError(
                f"the {what} {first!r} is spelt in two ways, also as {name!r}. Use one, or rename one if they are two."
            )


def check_known(what: str, names: Iterable[str], valid: Iterable[str]) -> None:
    """Refuse the first of `names` that is not among the `valid` ones."""
    options = dict.fromkeys(valid)
    for name in names:
        if name not in options:
            raise unknown(what, name, options)


def check_table_size(entries: int, what: str, runs: int = 1) -> None:
    """Refuse tables with so many `entries` in each run that memory cannot hold them."""
    if (size := 8 * entries * runs) > MOST_TABLE_BYTES:
        # A Decimal holds sizes beyond any float, as those of many learners who remember each other's moves are.
        raise InputError(
            f"{what} have {Decimal(entries):,.3g} entries, which take {Decimal(size) / 2**30:,.3g} GiB in "
            f"{runs:,} run(s), and the limit is {MOST_TABLE_BYTES >> 30} GiB. "
            "Use fewer actions, players or runs, or a shorter memory."
        )


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def settle(instance: object, **values: Any) -> None:
    """Store checked values on a frozen dataclass, from its `__post_init__`."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)
