"""A table's cells, and how they become names and numbers."""

import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from cajole.errors import InputError, listing, unknown
from cajole.files.numerals import as_float, decimal_mark, looks_like_number, numeral

MOST_TITLE_ROWS = 50
MOST_COLUMNS_LISTED = 24
LONGEST_HEADING = 1000
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

IsHeading = Callable[[str], bool]
"""Tells whether the `key` of a cell is a heading that the caller expects."""


def key(name: str) -> str:
    """A column's name without what people vary: letter case, and spaces or hyphens for underscores."""
    return re.sub(r"[\s_-]+", "_", normalize("NFC", name).strip().casefold())


def key_without_unit(name: str) -> str:
    """The same, less a unit in brackets, as in `Cost (EUR/MWh)`."""
    return key(re.split(r"[(\[]", name)[0]).strip("_")


def source_place(source: object) -> str:
    """What to put before an error in a table: its file's path, or nothing for a data frame."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def name_of(source: object) -> str:
    """What to call a table in a note."""
    return Path(source_place(source)).name or "the table"


def header_merit(cells: Sequence[Any], is_heading: IsHeading) -> tuple[int, int]:
    """How well a row would serve as the header: its expected headings or, failing any, its width."""
    texts = [str(cell) for cell in cells]
    expected = sum(is_heading(key(text)) for text in texts if len(text) < LONGEST_HEADING)
    return expected, 0 if expected else filled_width(texts)


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


@dataclass(frozen=True, eq=False)
class Table:
    """A header and the rows under it. Its errors name a line and a column, and leave the file to the caller.

    Attributes:
        header: The headings, stripped.
        columns: An array for each heading. It holds numbers or times where the source does, with NaN for an empty cell.
            Otherwise it holds objects: stripped text, and "" for an empty cell.
        lines: Each row's number in its source.
        header_line: That of the header.
        line_word: What the source calls these: "line" or "row".
        decimal: The decimal mark, if that is settled.
        usual_decimal: The mark to assume if no cell shows one, or None where that would be a guess.
        notes: What was left out, in sentences for a page.
    """

    header: Sequence[str]
    columns: Sequence[np.ndarray]
    lines: np.ndarray
    header_line: int = 0
    line_word: str = "row"
    decimal: str | None = None
    usual_decimal: str | None = "."
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        """Where a row is in the source, such as `line 4`."""
        return f"{self.line_word} {self.lines[row]}"

    @property
    def header_place(self) -> str:
        """Where the header is."""
        return f"{self.line_word} {self.header_line}" if self.header_line else "the header"

    def column(self, name: str) -> int:
        """The position of a column, however its name is capitalised or spaced."""
        if self.header.count(name) == 1:
            return self.header.index(name)
        places = [place for place, heading in enumerate(self.header) if heading == name]
        places = places or [place for place, heading in enumerate(self.header) if key(heading) == key(name)]
        if not places:
            raise unknown("column", name, filter(None, self.header))
        if len(places) > 1:
            raise InputError(f"{self.header_place}: {len(places)} columns are named {name!r}. Rename all but one.")
        return places[0]

    def cells(self, column: str | int) -> np.ndarray:
        """A column as it is held, by name or by position."""
        return self.columns[self._position(column)]

    def texts(self, column: str | int) -> list[str]:
        """A column as text, with "" for an empty cell."""
        cells = self.cells(column)
        return [cell if isinstance(cell, str) else _spelled(cell) for cell in cells]

    def labels(self, column: str | int) -> list[str]:
        """A column of names, with one spelling for what looks alike: runs of spaces, and accents."""
        texts = self.texts(column)
        spellings = {text: " ".join(normalize("NFC", text).split()) for text in set(texts)}
        return [spellings[text] for text in texts]

    def is_numeric(self, column: str | int) -> bool:
        """Whether the first cell of a column that is not empty is a number."""
        cells = self.cells(column)
        if cells.dtype != object:
            return cells.dtype.kind in "fiu"
        return looks_like_number(str(next((cell for cell in cells if cell != ""), "")))

    def decimal_mark(self, columns: Iterable[str | int]) -> str | None:
        """The decimal mark of these columns, or None if nothing shows it."""
        written = (cells for cells in map(self.cells, columns) if cells.dtype == object)
        texts = (cell for cells in written for cell in cells if isinstance(cell, str))
        return self.decimal or decimal_mark(texts) or self.usual_decimal

    def numerals(self, columns: Sequence[str | int]) -> list[list[str]]:
        """For each of these columns, its numbers as plain text such as `-1234.5` or `7/2`, with no digit lost."""
        mark = self.decimal_mark(columns)
        return [self._converted(column, lambda cell: _numeral(cell, mark)) for column in columns]

    def floats(self, columns: Sequence[str | int], *, empty: float | None = None, truths: bool = False) -> np.ndarray:
        """These columns as finite numbers.

        Args:
            columns: Their names or positions. They share one decimal mark.
            empty: What an empty cell stands for. By default it is refused.
            truths: Whether TRUE and FALSE are read as 1 and 0.

        Returns:
            An array of shape (rows, columns).

        Raises:
            InputError: A cell is no number, or reads as two.
        """
        mark = self.decimal_mark(columns)

        def read(cell: Any) -> float:
            if empty is not None and (cell == "" or cell != cell):
                return empty
            if truths and str(cell).casefold() in TRUTHS:
                return TRUTHS[str(cell).casefold()]
            return as_float(_numeral(cell, mark))

        values = np.empty((len(columns), len(self)))
        for row, column in zip(values, columns, strict=True):
            cells = self.cells(column)
            if cells.dtype.kind in "fiu" or (truths and cells.dtype == bool):
                row[:] = cells
                if np.isfinite(row).all():
                    continue
                if empty is not None and not np.isinf(row).any():
                    row[np.isnan(row)] = empty
                    continue
            row[:] = self._converted(column, read)
        return values.T

    def numbers_or_nan(self, column: str | int) -> np.ndarray:
        """A column as floats, with NaN for whatever is no finite number."""
        cells, mark = self.cells(column), self.decimal_mark([column])
        if cells.dtype != object:
            infinite = np.isinf(cells)
            return np.where(infinite, np.nan, cells) if infinite.any() else cells.astype(float, copy=False)

        def read(cell: Any) -> float:
            try:
                return as_float(_numeral(cell, mark))
            except InputError:
                return math.nan

        return np.array(self._converted(column, read), float)

    def empty_cells(self, column: str | int) -> np.ndarray:
        """Which cells of a column are empty."""
        cells = self.cells(column)
        return cells == "" if cells.dtype == object else cells != cells

    def rows(self, which: slice | np.ndarray) -> "Table":
        """Some of the rows."""
        return replace(self, columns=[cells[which] for cells in self.columns], lines=self.lines[which])

    def only(self, places: Sequence[int]) -> "Table":
        """The columns at these positions."""
        header, columns = [self.header[place] for place in places], [self.columns[place] for place in places]
        return replace(self, header=header, columns=columns)

    def noting(self, *notes: str) -> "Table":
        """The table with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def notes_on(self, name: str, used: Iterable[str | int]) -> tuple[str, ...]:
        """Sentences for a page on what was left out of the table called `name`: rows, and all columns but `used`."""
        places = set(map(self._position, used))
        ignored = [heading for place, heading in enumerate(self.header) if heading and place not in places]
        notes = list(self.notes)
        if ignored:
            notes.append(f"these columns were ignored: {listing(ignored, most=MOST_COLUMNS_LISTED)}.")
        return tuple(f"In {name}, {note}" for note in notes)

    def _position(self, column: str | int) -> int:
        return self.column(column) if isinstance(column, str) else column

    def _converted(self, column: str | int, convert: Callable[[Any], Any]) -> list[Any]:
        known: dict[tuple[type, Any], Any] = {}
        converted = []
        for row, cell in enumerate(self.cells(column)):
            # True equals 1, so the type is part of what identifies a cell.
            identity = type(cell), cell
            if identity not in known:
                try:
                    known[identity] = convert(cell)
                except InputError as error:
                    heading = self.header[self._position(column)]
                    raise InputError(f"{self.place(row)}, column {heading!r}: {error}") from None
            converted.append(known[identity])
        return converted


def joined(parts: Sequence[Table]) -> Table:
    """Parts of one table, one under the other."""
    if len(parts) == 1:
        return parts[0]
    columns = [_joined_cells(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
    lines = np.concatenate([part.lines for part in parts])
    return replace(parts[0], columns=columns, lines=lines, notes=tuple(note for part in parts for note in part.notes))


def as_cells(values: Iterable[Any]) -> np.ndarray:
    """A column of objects, with text stripped and "" for what is missing."""
    return np.fromiter(map(_as_cell, values), object)


def _as_cell(value: Any) -> Any:
    if isinstance(value, str):
        # Exports of fixed width pad their text with NULs.
        return value.rstrip("\0").strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | dict | set | np.ndarray):
        return str(value)
    return value


def _joined_cells(pieces: Sequence[np.ndarray]) -> np.ndarray:
    if len({cells.dtype for cells in pieces}) > 1:
        pieces = [as_cells(cells) for cells in pieces]
    return np.concatenate(pieces)


def _spelled(cell: Any) -> str:
    """A cell that is not text, as a spreadsheet shows it."""
    if cell != cell:
        return ""
    if isinstance(cell, np.datetime64):
        return re.sub(r"\.0+$", "", str(cell)).replace("T", " ")
    return str(cell).removesuffix(".0")


def _numeral(cell: Any, mark: str | None) -> str:
    return numeral(cell, mark) if isinstance(cell, str) else numeral(_spelled(cell), ".")
