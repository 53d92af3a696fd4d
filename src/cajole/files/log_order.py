"""Putting the rows of a log in order of time, by its columns of rounds, dates or times."""

import warnings
from collections.abc import Sequence

import numpy as np

from cajole.errors import InputError
from cajole.files.tables import Table, key

COUNTERS = ("round", "step", "iteration")
"""Headings of columns in which no number comes twice in a row."""
COMPLETE = (*COUNTERS, "timestamp", "datetime", "date_time", "t", "time", "period", "date")
"""Headings of columns that may order a log alone."""
PARTS_OF_A_DATE = ("year", "month", "week", "day")
COARSE_TO_FINE = (
    *("run", "episode", *PARTS_OF_A_DATE, "date", "timestamp", "datetime", "date_time"),
    *("hour", "time", "minute", "period", *COUNTERS, "t"),
)
MOSTLY = 2 / 3
"""The share of its steps by which a column that starts again shows its direction. Shuffled rows have a half."""


def order_columns(opening: Table, taken: Sequence[str]) -> list[str]:
    """The columns that say when each row happened, coarsest first, going by their headings. None of them is `taken`."""
    found = {key(heading.partition("(")[0]): heading for heading in opening.header}
    found = {word: heading for word, heading in found.items() if key(heading) not in map(key, taken)}
    for word in COMPLETE:
        if word in found:
            texts = list(filter(None, opening.texts(found[word])))
            if len(set(texts)) == len(texts) > 0:
                return [found[word]]
    dated = bool(found.keys() & {"date", "timestamp", "datetime", "date_time"})
    return [found[word] for word in COARSE_TO_FINE if word in found and not (dated and word in PARTS_OF_A_DATE)]


def times_of(table: Table, columns: Sequence[str]) -> np.ndarray:
    """A row for each of the table's and a column for each of `columns`: numbers as they are, and times in seconds."""
    times = [table.floats([name])[:, 0] if holds_counts(table, name) else _seconds(table, name) for name in columns]
    return np.array(times).reshape(len(columns), len(table)).T


def steps(times: np.ndarray) -> np.ndarray:
    """For each row but the first: 1 if it is later than the one before, -1 if earlier, and 0 if at the same time."""
    signs = np.sign(np.diff(times, axis=0))
    return signs[np.arange(len(signs)), np.argmax(signs != 0, axis=1)]


def ranks(times: np.ndarray) -> np.ndarray:
    """For each row, how many different times come before its own."""
    order, found = np.lexsort(times.T[::-1]), np.empty(len(times), int)
    found[order] = np.append(0, np.cumsum(steps(times[order]) > 0))
    return found


def oldest_first(table: Table, columns: Sequence[str], times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, str]:
    """The rows in order of time, without those that only repeat another.

    Args:
        table: The log, for the places in errors.
        columns: Those that gave the `times`.
        times: From `times_of`.
        values: The numbers that are tested, with a row for each of the table's.

    Returns:
        The rows' positions, and what was done in words.

    Raises:
        InputError: Rows that differ have the same time, and nothing shows their order.
    """
    names = " and ".join(map(repr, columns))
    order = np.lexsort(times.T[::-1])
    tied = steps(times[order]) == 0
    repeated = tied & (values[order[1:]] == values[order[:-1]]).all(axis=1)
    if np.array_equal(tied, repeated):
        done = f"the rows were put in order of {names}"
        if repeated.any():
            done += f", and {repeated.sum():,} that repeat another were left out"
        return order[np.append(True, ~repeated)], f"{done}."
    # Several rows share a time, as the hours of a day share its date, or the count starts again as in joined runs.
    moves = steps(times)
    forward, backward, together = (moves > 0).sum(), (moves < 0).sum(), (moves == 0).sum()
    if not (together and key(columns[-1]) in COUNTERS):
        if forward >= MOSTLY * (forward + backward):
            return np.arange(len(times)), f"{names} gives several rows one time, so the rows were taken as they stand."
        if backward >= MOSTLY * (forward + backward):
            return np.arange(len(times))[::-1], f"{names} falls, so the rows were taken from the last to the first."
        if together == tied.sum():
            return order, f"the rows were put in order of {names}."
    clash = np.argmax(tied & ~repeated)
    first, second = table.lines[order[clash : clash + 2]]
    raise InputError(
        f"{table.line_word}s {first} and {second} have the same {names} and other numbers. Remove one; or name the "
        "column of firms (--firm), if each has her own rows; or name the columns that order the rows (--order)."
    )


def holds_counts(table: Table, name: str) -> bool:
    """Whether a column holds numbers. A date such as 31.01.2024 is none."""
    first = "".join(table.rows(slice(1)).texts(name))
    return table.is_numeric(name) and (first.count(".") != 2 or len(first.rpartition(".")[2]) == 3)


def _seconds(table: Table, name: str) -> np.ndarray:
    cells = table.cells(name)
    readings = [cells] if cells.dtype.kind == "M" else _readings(table.texts(name))
    complete = [times for times in readings if not np.isnat(times).any()]
    if not complete:
        row = max(int(np.argmax(np.isnat(times))) for times in readings)
        raise InputError(
            f"{table.place(row)}, column {name!r}: expected a number or a time such as 2024-01-31 13:00, "
            f"got {table.texts(name)[row][:30]!r}."
        )
    seconds = [(times - np.datetime64(0, "s")) / np.timedelta64(1, "s") for times in complete]
    if len({np.argsort(times, kind="stable").tobytes() for times in seconds}) > 1:
        # Of day first and month first, a reading under which the rows are sorted is no accident.
        seconds = [times for times in seconds if (np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()]
    if not seconds:
        raise InputError(f"the dates in {name!r} may have the day or the month first. Write them as 2024-01-31.")
    return seconds[0]


def _readings(texts: list[str]) -> list[np.ndarray]:
    """The times under each format that the first of them may have, with NaT for a text that does not fit."""
    import pandas
    from pandas.tseries.api import guess_datetime_format

    if " days " in texts[0]:
        return [np.datetime64(0, "s") + pandas.to_timedelta(texts, errors="coerce").to_numpy()]
    if texts[0][:4].isdigit() and texts[0][4:5] in ("-", "/"):
        formats = {"ISO8601"}
    else:
        with warnings.catch_warnings(action="ignore"):
            guesses = (guess_datetime_format(texts[0], dayfirst=day_first) for day_first in (False, True))
            formats = set(filter(None, guesses)) or {"%H:%M:%S", "%H:%M", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"}
    parsed = (pandas.to_datetime(texts, format=format, utc=True, errors="coerce") for format in sorted(formats))
    return [times.tz_localize(None).to_numpy() for times in parsed]
