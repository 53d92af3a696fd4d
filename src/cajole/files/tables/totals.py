"""Rows of totals or means, which a spreadsheet adds to a table and which are not data.

At the foot of a table they are known by their numbers, and left out. Anywhere else they are refused.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cajole.errors import InputError
from cajole.files.tables.table import Table, joined

MOST_FOOTER_ROWS = 8
"""Enough for a total and the usual summaries, such as a mean, a median, a deviation and a count."""
LARGEST_SUMMED = 1e150
"""Larger numbers would overflow when squared."""
COINCIDENCE = 0.005
"""A row that no label marks is a total if data would match the rows above it with less than this chance."""
SUM_SHARE, SUM_ROUNDING = 1e-3, 0.5
"""A total may be shown to three or four digits, or as a whole number, and so miss by this share or by this much."""
MEAN_ROUNDING = 1e-9
"""The share by which adding in another order may move a mean."""
DIGITS_READ = 12
"""Later digits of a number are taken for the noise of binary fractions, as in 0.30000000000000004."""

_SUMS = "totals?|sums?|sub.?totals?|grand.total|gesamt|insgesamt|summe|somme|suma|totale|totaal|razem|итого|合計|合计"
_OTHERS = "averages?|avg|means?|weighted.average|median|std|std.?dev|count|mittelwert|durchschnitt|moyenne|promedio"
_WORD = re.compile(r"[^\W\d_]{2}")
_LABEL = re.compile(rf"\W*(?:{_SUMS}|{_OTHERS})\W*", re.IGNORECASE)
_PART_OF_LABEL = re.compile(rf"(?<![^\W_])(?:{_SUMS}|{_OTHERS})(?![^\W_])", re.IGNORECASE)


def without_totals(section: Iterable[Table], *, any_names: bool) -> Iterator[Table]:
    """The chunks of a table without the totals at its foot.

    Args:
        section: Its chunks, of which none is empty.
        any_names: Whether a row may be called "average" and yet be data, as an action may. It is then left out only if
            both its label and its numbers say so.
    """
    held: Table | None = None
    for chunk in section:
        if held is None:
            held, earlier = chunk, _EarlierRows(chunk)
        elif len(chunk) <= MOST_FOOTER_ROWS or len(held) <= MOST_FOOTER_ROWS:
            held = joined([held, chunk])
        else:
            earlier.add(_checked(held, any_names))
            yield held
            held = chunk
    if held is not None:
        start = earlier.start_of_footer(held, any_names)
        notes = [f"{held.place(row)} sums up the rows above it, and was left out." for row in range(start, len(held))]
        data = _checked(held.rows(slice(start)), any_names)
        earlier.add(data)
        if not any_names:
            earlier.check_first_row()
        yield data.noting(*notes)


class _EarlierRows:
    """Sums over the columns of numbers."""

    def __init__(self, first: Table) -> None:
        self._places, self._first = _numeric_places(first), first.rows(slice(MOST_FOOTER_ROWS))
        self._sums, self._counts = np.zeros((2, len(self._places)))

    def add(self, chunk: Table) -> None:
        for index, place in enumerate(self._places):
            values = chunk.cells(place)
            if values.dtype != float or not math.isfinite(total := values.sum()):
                values = chunk.numbers_or_nan(place)
                values = values[~np.isnan(values)]
                total = values.sum()
            self._sums[index] += total
            self._counts[index] += len(values)

    def start_of_footer(self, last: Table, any_names: bool) -> int:
        """The first row of the `last` chunk from which on all rows sum up those above."""
        values, labels = _matrix(last, self._places), _labels(last)
        for start in range(max(1, len(last) - MOST_FOOTER_ROWS), len(last)):
            above, rest = values[:start], range(start, len(last))
            sums, counts = self._sums + np.nansum(above, axis=0), self._counts + np.isfinite(above).sum(axis=0)
            chances = [_chance_of_match(values[row], sums, counts, above) for row in rest]
            marked = [bool(_PART_OF_LABEL.search(labels[row])) for row in rest]
            matching = [chance is not None for chance in chances]
            if any_names:
                if all(marked) and all(matching) and all(labels.count(labels[row]) == 1 for row in rest):
                    return start
                continue
            telling = [chance is not None and chance < COINCIDENCE for chance in chances]
            if _continues_evenly(values[: start + 1]):
                telling[0] = False
            if matching[0] and (marked[0] or any(telling)) and all(np.logical_or(marked, matching)):
                if labels[start][:1].isalpha() and not marked[0]:
                    raise InputError(
                        f"{last.place(start)}: {labels[start]!r} holds the totals or means of the rows above it. "
                        "Delete it or, if it is data, move it up."
                    )
                return start
        return len(last)

    def check_first_row(self) -> None:
        """Refuse totals that stand straight under the header."""
        values = _matrix(self._first, self._places)
        chance = _chance_of_match(values[0], self._sums - values[0], self._counts - 1, values[1:], means=False)
        if chance is not None and chance < COINCIDENCE and not _continues_evenly(values[2::-1]):
            raise InputError(
                f"{self._first.place(0)} holds the totals of the rows below it. Delete it or, if it is data, move it."
            )


def _checked(chunk: Table, any_names: bool) -> Table:
    """`chunk`, unless a row in it is labelled as a total."""
    if any_names or not any(cells.dtype == object for cells in chunk.columns):
        return chunk
    # A long column of times has no word in it, and one search shows that.
    labels = _labels(chunk)
    if not _WORD.search(" ".join(labels)):
        return chunk
    for label in filter(_PART_OF_LABEL.search, dict.fromkeys(labels)):
        row = labels.index(label)
        # "Total Energies" is a firm, and "Total north" is none if it adds up the rows before it.
        if _LABEL.fullmatch(label) or _adds_up_a_run(_matrix(chunk.rows(slice(row + 1)), _numeric_places(chunk))):
            raise InputError(
                f"{chunk.place(row)}: {label!r} looks like a row of sums or means. Delete it, or give it another name."
            )
    return chunk


def _chance_of_match(
    row: np.ndarray, sums: np.ndarray, counts: np.ndarray, sample: np.ndarray, *, means: bool = True
) -> float | None:
    """About how likely a row of data is to come as near to these sums or means. None if it is not near them."""
    chance, filled = 1.0, np.flatnonzero(np.isfinite(row))
    for column in filled:
        value, count = row[column], counts[column]
        if count < 2:
            return None
        mean = sums[column] / count
        last_digit, last_nonzero_digit = _digit_sizes(value)
        # Rows that are shown rounded add up to a little more or less than their total.
        rounding = last_digit / 2 if last_digit < 1 else 0.0
        allowed = max(rounding * math.sqrt(count), SUM_SHARE * abs(value), min(SUM_ROUNDING, last_digit))
        if abs(value - sums[column]) <= allowed:
            error = abs(value - sums[column])
        elif means and abs(value - mean) <= last_digit / 2 + MEAN_ROUNDING * abs(mean):
            error = abs(value - mean)
        else:
            return None
        others = sample[np.isfinite(sample[:, column]), column]
        spread = max(abs(value - mean), others.std() if len(others) else 0.0)
        closeness = max(2 * error, last_nonzero_digit)
        chance *= closeness / max(spread, closeness)
    return chance if len(filled) else None


def _digit_sizes(value: float) -> tuple[float, float]:
    """What the last digit of a number is worth, and the last that is not zero: 1 and 100 for 3500."""
    mantissa, exponent = f"{value:.{DIGITS_READ - 1}e}".split("e")
    size = 10.0 ** (int(exponent) - len(mantissa.partition(".")[2].rstrip("0")))
    return min(size, 1.0), size


def _continues_evenly(values: np.ndarray) -> bool:
    """Whether the last three rows are evenly spaced. In 10, 20, 30 the last is a sum, and nobody means it as one."""
    return len(values) >= 3 and bool(np.allclose(values[-1] - values[-2], values[-2] - values[-3], atol=0))


def _adds_up_a_run(values: np.ndarray) -> bool:
    """Whether a number of the last row is the sum of two or more rows straight above it."""
    runs = np.cumsum(values[-2::-1], axis=0)[1:]
    return bool((np.isclose(runs, values[-1], atol=0) & (values[-1] != 0)).any())


def _labels(chunk: Table) -> list[str]:
    """Each row's first cell that is text, where a label would stand."""
    written = [place for place, cells in enumerate(chunk.columns) if cells.dtype == object]
    texts = [place for place in written if not chunk.is_numeric(place)]
    labels = chunk.texts(texts[0]) if texts else [""] * len(chunk)
    if 0 in written and chunk.is_numeric(0):
        return [text if text[:1].isalpha() else label for text, label in zip(chunk.texts(0), labels, strict=True)]
    return labels


def _numeric_places(chunk: Table) -> list[int]:
    return [place for place in range(len(chunk.header)) if chunk.is_numeric(place)]


def _matrix(chunk: Table, places: list[int]) -> np.ndarray:
    chunk = replace(chunk, decimal=chunk.decimal_mark(places))
    values = np.array([chunk.numbers_or_nan(place) for place in places]).reshape(len(places), len(chunk)).T
    return np.where(abs(values) < LARGEST_SUMMED, values, np.nan)
