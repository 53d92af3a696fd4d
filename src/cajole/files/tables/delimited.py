"""CSV files as people save them: any common separator, a title above the header, empty rows, decimal commas."""

import csv
import os
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from cajole.errors import InputError
from cajole.files.numerals import looks_like_number
from cajole.files.tables.table import MOST_TITLE_ROWS, IsHeading, Table, as_cells, filled_width, header_merit, joined
from cajole.files.text import open_text
from cajole.results import writing

if TYPE_CHECKING:
    import pyarrow

SEPARATORS = ",;\t|"
OPENING_CHARACTERS = 1 << 16
"""The start of a file that is read as text, to see how its numbers are written."""
BLOCK_CHARACTERS = 1 << 21
"""What one thread parses at a time: little enough to stay in the processor's cache."""
LONGEST_LINE = 200_000
MOST_LINES_IN_CELL = 1000
MOST_THREADS = 4
"""More would only wait for whoever takes the rows."""

_ISO_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:.]+")

Row = tuple[int, list[str]]


class DelimitedFile:
    """A CSV file, perhaps gzipped. Arrow parses it a block at a time, and checks the width of every row.

    Attributes:
        opening: Its first rows, as text.
        length: About how many rows it has.
    """

    def __init__(self, path: str | os.PathLike[str], is_heading: IsHeading) -> None:
        self._path = path
        with open_text(path) as file:
            top = [file.readline(LONGEST_LINE) for _ in range(MOST_TITLE_ROWS)]
        self._separator, rows = _from_header_on(top, is_heading)
        header_line, header = rows[0]
        # Only a file that is separated by commas tells its decimal mark, since that cannot be the comma as well.
        usual_decimal = "." if self._separator == "," else None
        self._blank = Table(header, [], np.zeros(0, int), header_line, "line", usual_decimal=usual_decimal)
        self._numbers_end = _end_of_numbers([cells for _, cells in rows[1:]])
        with open_text(path) as file:
            text = next(self._blocks(file, OPENING_CHARACTERS), "")
        self.opening = self._table(*self._parse(text, range(len(header)), (), None), range(len(header)), header_line)
        self.length = max(len(self.opening), len(self.opening) * _unpacked_size(path) / max(len(text), 1))

    def chunks(self, places: Sequence[int], numeric: Collection[int], mark: str | None) -> Iterator[Table]:
        """The columns at `places`. Those that are `numeric` come as floats, and times as such, where they can."""
        last_line, threads = self._blank.header_line, min(MOST_THREADS, os.cpu_count() or 1)
        with open_text(self._path) as file, ThreadPoolExecutor(threads) as pool:
            blocks = self._blocks(file, BLOCK_CHARACTERS)
            parsing: deque[Future[Any]] = deque()
            while True:
                for text in islice(blocks, 2 * threads - len(parsing)):
                    parsing.append(pool.submit(self._parse, text, places, numeric, mark))
                if not parsing:
                    return
                parsed, irregular, unclosed = parsing.popleft().result()
                yield self._table(parsed, irregular, unclosed, places, last_line)
                last_line += parsed.num_rows + len(irregular)

    def _blocks(self, file: TextIO, size: int) -> Iterator[str]:
        """The text under the header, cut at the ends of rows."""
        for _ in range(self._blank.header_line):
            file.readline()
        while text := file.read(size) + file.readline():
            quotes = text.count('"') if '"' in text else 0
            rest: list[str] = []
            while quotes % 2 and len(rest) < MOST_LINES_IN_CELL:
                rest.append(file.readline())
                quotes += rest[-1].count('"')
            yield "".join([text, *rest])

    def _parse(
        self, text: str, places: Sequence[int], numeric: Collection[int], mark: str | None
    ) -> tuple["pyarrow.Table", dict[int, str], str]:
        """The rows that are as wide as the header, the others by their number, and `text` if a quote may be open."""
        import pyarrow
        import pyarrow.csv

        irregular: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            irregular[row.number] = row.text
            return "skip"

        quoted = '"' in text
        # Arrow converts numbers itself if it can. A block that it fails on is read again as text.
        quick = mark is not None and mark != self._separator and bool(numeric)
        data = text.encode() or b"\n"
        names = [str(place) for place in range(len(self._blank.header))]
        types = {names[place]: self._quick_type(place, numeric) if quick else "string" for place in places}
        try:
            parsed = pyarrow.csv.read_csv(
                pyarrow.py_buffer(data),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=[""], decimal_point=mark or "."
                ),
            )
        except pyarrow.ArrowInvalid as error:
            if quick:
                return self._parse(text, places, (), mark)
            raise InputError(f"this is not a table of values: {error!s:.200}") from None
        return parsed, irregular, text if quoted and text.count('"') % 2 else ""

    def _quick_type(self, place: int, numeric: Collection[int]) -> str:
        if place in numeric:
            return "float64"
        first_cell = "".join(self.opening.cells(place)[:1])
        return "timestamp[us]" if _ISO_TIME.fullmatch(first_cell) else "string"

    def _table(
        self, parsed: "pyarrow.Table", irregular: dict[int, str], unclosed: str, places: Sequence[int], above: int
    ) -> Table:
        """A parsed block, which follows the line `above`."""
        if unclosed:
            _check_quotes(unclosed, self._separator, above)
        count = parsed.num_rows + len(irregular)
        lines = np.arange(above + 1, above + 1 + count)
        if irregular:
            lines = np.delete(lines, np.array(list(irregular)) - 1)
        header = [self._blank.header[place] for place in places]
        table = replace(self._blank, header=header, columns=list(map(_as_array, parsed.columns)), lines=lines)
        rows = {above + number: self._fitted(text, above + number) for number, text in irregular.items()}
        rows = {line: cells for line, cells in rows.items() if any(cells)}
        if not rows:
            return table
        columns = [as_cells(cells[place] for cells in rows.values()) for place in places]
        table = joined([table, replace(table, columns=columns, lines=np.array(list(rows)))])
        return table.rows(np.argsort(table.lines))

    def _fitted(self, text: str, line: int) -> list[str]:
        """The cells of a row that is too short or too long, if no number can have slipped out of its column."""
        header, end = self._blank.header, self._numbers_end
        cells = next((cells for _, cells in _rows([text], self._separator)), [])
        slipped = len(cells) < end or any(map(looks_like_number, cells[end:]))
        if cells and len(cells) != len(header) and (slipped or filled_width(cells) > len(header)):
            if len(cells) > len(header):
                fix = f"Put quotes around a cell that holds {self._separator!r}."
            else:
                fix = "Add the cells that it lacks, or delete the line."
            raise InputError(
                f"line {line} has {len(cells)} cell(s), but the header on line {self._blank.header_line} has "
                f"{len(header)}. {fix}"
            )
        return [*cells, *[""] * len(header)][: len(header)]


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


def _from_header_on(top: Sequence[str], is_heading: IsHeading) -> tuple[str, list[Row]]:
    """The separator, and the first rows from the header on. Of equally good headers the earliest wins."""
    choices = []
    for separator in SEPARATORS:
        rows = _rows(top, separator)
        for index, (line, cells) in enumerate(rows):
            merit = header_merit(cells, is_heading), -line
            choices.append((merit, separator, rows[index:]))
    if not choices:
        raise InputError("the file holds no table.")
    _, separator, rows = max(choices, key=lambda choice: choice[0])
    return separator, rows


def _rows(lines: Iterable[str], separator: str) -> list[Row]:
    """The rows that are not empty among a few lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in record]) for record in reader]
    except csv.Error:
        return []
    return [(line, cells) for line, cells in rows if any(cells)]


def _end_of_numbers(rows: Sequence[list[str]]) -> int:
    """How many cells it takes to hold the numbers of a row of the usual width. Later ones hold remarks."""
    widths = Counter(map(len, rows))
    usual = [cells for cells in rows if len(cells) == widths.most_common(1)[0][0]]
    ends = (place for cells in usual for place, cell in enumerate(cells, 1) if looks_like_number(cell))
    return max(ends, default=0)


def _check_quotes(text: str, separator: str, above: int) -> None:
    """Arrow would take all that follows an open quote for one cell. A quote inside a cell, as in 5", is harmless."""
    cell_start = rf"(?:^|(?<={re.escape(separator)}))"
    for match in re.finditer(rf'{cell_start}"(?:[^"]|"")*+("?)', text, re.MULTILINE):
        if not match[1]:
            line = above + 1 + text.count("\n", 0, match.start())
            raise InputError(f"line {line}: a quote is left open. Close it, or remove it.")


def _as_array(column: "pyarrow.ChunkedArray") -> np.ndarray:
    # Arrow's own `to_numpy` imports pandas, which takes as long as reading half a million rows.
    if column.type == "string":
        cells = column.to_pylist()
        return np.array([_unquoted(cell) if '"' in cell else cell.rstrip("\0").strip() for cell in cells], object)
    dtype = np.dtype(float if column.type == "float64" else "datetime64[us]")
    if column.null_count or column.num_chunks != 1:
        return np.array(column.to_pylist(), dtype)
    return np.from_dlpack(column.chunk(0).view("int64")).view(dtype)


def _unquoted(cell: str) -> str:
    """Arrow keeps the quotes of a cell that follows a space, as in `1, "north"`."""
    if cell.startswith(" ") and re.fullmatch(r' +".*" *', cell):
        return cell.strip()[1:-1].replace('""', '"').strip()
    return cell.strip()


def _unpacked_size(path: str | os.PathLike[str]) -> int:
    """Roughly, for a bar of progress: gzip packs digits into about a third of their size."""
    return Path(path).stat().st_size * (3 if Path(path).suffix.lower() == ".gz" else 1)
