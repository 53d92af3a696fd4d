"""Shares and the cells of tables, with the digits that their errors allow."""

import numpy as np

from cajole.auditing.claims import Cell, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.auditing.units import TABLE_DIGITS, number, with_error
from cajole.report.page import Table
from cajole.results import standard_error

NOT_JUDGED = "-"
MOST_TIMES = 5
"""A change of more than so many times its level says only that the level was next to nothing."""


def per_cent(change: Estimate, level: Estimate) -> str | None:
    """The size of `change` as a share of an honest `level`, or None where that level is too near 0 to divide by."""
    if not level.significant or abs(change.mean) > MOST_TIMES * abs(level.mean):
        return None
    share = 100 * abs(change.mean / level.mean)
    return f"{share:.0f}%" if share >= 9.5 else f"{number(share, 2)}%"


def label(quantity: str) -> str:
    """A quantity's name as words."""
    return quantity.replace("_", " ")


def objective_word(signs: np.ndarray) -> str:
    """What the objectives of players with these signs are called."""
    if (signs > 0).all():
        return "cost"
    return "payoff" if (signs < 0).all() else "cost or payoff"


def interval(low: float, high: float, *, digits: int = TABLE_DIGITS) -> str:
    """A range, or one number if its ends read alike."""
    start, end = number(low, digits), number(high, digits)
    return start if start == end else f"{start} to {end}"


def swept_value(value: np.generic, digits: int = TABLE_DIGITS) -> str:
    """A value on one of a sweep's axes, which may be a name."""
    return number(float(value), digits) if isinstance(value, np.floating) else str(value)


def mean(runs: np.ndarray) -> str:
    """The mean over runs, with its standard error."""
    return with_error(float(runs.mean()), float(standard_error(runs)))


def cell(value: Cell) -> str:
    if value is None:
        return NOT_JUDGED
    if isinstance(value, Estimate):
        return with_error(value.mean, value.error)
    return value if isinstance(value, str) else number(value, 4)


def table_of(exhibit: Exhibit) -> Table:
    rows = [list(map(cell, row)) for row in exhibit.rows]
    return Table(exhibit.columns, rows, exhibit.caption, title=exhibit.title, paper=exhibit.paper)
