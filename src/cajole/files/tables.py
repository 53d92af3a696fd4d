"""CSV files as people save them: any common separator, a title above the header, empty rows, decimal commas."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from unicodedata import normalize

import numpy as np

from cajole.errors import InputError, at, unknown
from cajole.files.numerals import decimal_mark, numeral
from cajole.games.exact import fraction
from cajole.results import writing

MOST_BYTES = 200_000_000
MOST_TITLE_LINES = 50
SAMPLED_ROWS = 1000
ROWS_PER_CHUNK = 1 << 16
CELLS_PER_CHUNK = 1 << 21
SEPARATORS = ",;\t|"

Row = tuple[int, list[str]]


def key(name: str) -> str:
    """A column's name without what people vary: letter case, and spaces or hyphens for underscores."""
    return re.sub(r"[\s_-]+", "_", normalize("NFC", name).strip().casefold())


@contextmanager
def opened(path: str | os.PathLike[str], most_bytes: float = MOST_BYTES) -> Iterator[TextIO]:
    """A text file to read. Every `InputError` raised inside names it."""
    with at(path):
        try:
            if Path(path).stat().st_size > most_bytes:
                raise InputError(f"the file is larger than the limit of {most_bytes / 1e6:,.0f} MB.")
            with Path(path).open(encoding="utf-8-sig") as file:
                yield file
        except UnicodeDecodeError:
            raise InputError("this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}.") from None


@dataclass(frozen=True)
class Table:
    """A header, and the rows under it as their line numbers and their cells, stripped and as wide as the header."""

    header: list[str]
    rows: list[Row]
    separator: str
    header_line: int

    def column(self, name: str) -> int:
        """The position of a column, however its name is capitalised or spaced."""
        places = [place for place, heading in enumerate(self.header) if heading == name] or [
            place for place, heading in enumerate(self.header) if key(heading) == key(name)
        ]
        if not places:
            raise unknown("column", name, filter(None, self.header))
        if len(places) > 1:
            raise InputError(f"line {self.header_line}: {len(places)} columns are named {name!r}. Rename all but one.")
        return places[0]

    def texts(self, name: str) -> list[str]:
        place = self.column(name)
        return [cells[place] for _, cells in self.rows]

    def labels(self, name: str) -> list[str]:
        """A column of names, with one spelling for what looks alike: runs of spaces, and accents."""
        return [" ".join(normalize("NFC", text).split()) for text in self.texts(name)]

    def decimal_mark(self, names: Sequence[str]) -> str | None:
        """The decimal mark of these columns, or None if they do not show it."""
        return decimal_mark((cell for name in names for cell in self.texts(name)), self.separator)

    def numerals(self, names: Sequence[str]) -> list[list[str]]:
        """For each of these columns, its numbers as plain text such as `-1234.5` or `7/2`, with no digit lost."""
        mark, lines = self.decimal_mark(names), [line for line, _ in self.rows]
        return [_numerals(self.texts(name), lines, name, mark) for name in names]


def read_table(path: str | os.PathLike[str], is_heading: Callable[[str], bool]) -> Table:
    """Read a whole table. Its header is the first row with most cells whose `key` passes `is_heading`."""
    with opened(path) as file:
        return _table(file, is_heading, None)


def read_numbers(path: str | os.PathLike[str], names: Sequence[str]) -> Iterator[np.ndarray]:
    """The named columns of a file of any length, as chunks of finite floats with a column for each name."""
    import pandas

    with opened(path, np.inf) as file:
        sample = _table(file, set(map(key, names)).__contains__, SAMPLED_ROWS)
        places, mark = [sample.column(name) for name in names], sample.decimal_mark(names)
        try:
            with pandas.read_csv(
                path,
                sep=sample.separator,
                decimal="," if mark == "," != sample.separator else ".",
                encoding="utf-8-sig",
                skiprows=_records_above(file, sample),
                header=0,
                index_col=False,
                usecols=set(places),
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                chunksize=rows_per_chunk(len(sample.header)),
            ) as chunks:
                for chunk in chunks:
                    chunk.columns = sorted(set(places))
                    chunk.index += sample.header_line + 1
                    if len(chunk := chunk.dropna(how="all")):
                        columns = zip(places, names, strict=True)
                        yield np.array([_floats(chunk[place], name, mark) for place, name in columns]).T
        except pandas.errors.ParserError as error:
            raise InputError(f"this is not a table of values: {error}") from None


def rows_per_chunk(columns: int) -> int:
    """How many rows to hold at once, so that memory stays small however long or wide a table is."""
    return min(ROWS_PER_CHUNK, 1 + CELLS_PER_CHUNK // columns)


def write_csv(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[Any]], *, overwrite: bool = False
) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    with writing(path, overwrite=overwrite) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[-=+@]", cell) else cell


def _table(file: TextIO, is_heading: Callable[[str], bool], most_rows: int | None) -> Table:
    def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
        cells = candidate[2]
        found = sum(is_heading(key(cell)) for cell in cells if len(cell) < 1000)
        return found, 0 if found else sum(map(bool, cells))

    top = [file.readline(MOST_BYTES // 1000) for _ in range(MOST_TITLE_LINES)]
    candidates = []
    for separator in SEPARATORS:
        try:
            candidates += [(separator, line, cells) for line, cells in _rows(top, separator)]
        except InputError:
            continue
    if not candidates:
        raise InputError("the file holds no table.")
    separator, header_line, header = max(sorted(candidates, key=lambda candidate: candidate[1]), key=merit)
    file.seek(0)
    rows, width = [], len(header)
    # A header that comes again is what joining two exports leaves behind.
    below = (row for row in _rows(file, separator) if row[0] > header_line and row[1] != header)
    for line, cells in islice(below, most_rows):
        if any(cells[width:]):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header on line {header_line} has {width}. "
                f"Put quotes around a cell that holds {separator!r}."
            )
        rows.append((line, cells[:width] + [""] * (width - len(cells))))
    if not rows:
        raise InputError(f"there are no rows under the header on line {header_line}.")
    return Table(header, rows, separator, header_line)


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Is a quote left open?") from None


def _records_above(file: TextIO, table: Table) -> int:
    """How many records precede the header: fewer than the lines, if a quoted title spans several."""
    file.seek(0)
    return len(list(csv.reader(islice(file, table.header_line), delimiter=table.separator))) - 1


def _numerals(cells: Iterable[str], lines: Iterable[int], name: str, mark: str | None) -> list[str]:
    read: dict[str, str] = {}
    numerals = []
    for line, cell in zip(lines, cells, strict=True):
        if cell not in read:
            try:
                read[cell] = numeral(cell, mark)
            except InputError as error:
                raise InputError(f"line {line}, column {name!r}: {error}") from None
        numerals.append(read[cell])
    return numerals


def _floats(column: Any, name: str, mark: str | None) -> np.ndarray:
    """A pandas column as floats. Only a column that pandas could not read takes the slow way, cell by cell."""
    if column.dtype.kind in "fiub" and np.isfinite(values := column.to_numpy(dtype=float)).all():
        return values
    if column.dtype.kind == "f":
        column, mark = column.iloc[[np.argmin(np.isfinite(values))]], "."
    cells = column.astype(object).fillna("").map(str)
    return floats(_numerals(cells, column.index, name, mark))


def floats(numerals: Sequence[str]) -> np.ndarray:
    """Plain numerals as floats."""
    return np.array([float(fraction(text)) if "/" in text else float(text) for text in numerals])
