"""Reading a table whole, or in chunks, whatever its format."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from cajole.errors import InputError, at
from cajole.files.numerals import looks_like_number
from cajole.files.tables.delimited import DelimitedFile
from cajole.files.tables.table import IsHeading, Table, joined, key, source_place
from cajole.files.tables.totals import without_totals
from cajole.files.tables.typed import HeldTable, ParquetFile, read_frame, read_workbook
from cajole.files.text import MOST_BYTES, readable

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", *WORKBOOK_SUFFIXES)
MOST_CELLS = 50_000_000
"""Of a table that is read whole. A packed file can hold far more than its size suggests."""

TableSource = str | os.PathLike[str] | Any
"""A file's path, a data frame or a dictionary of columns."""


class OpenTable(Protocol):
    """A table whose header has been found.

    Attributes:
        opening: Its first rows, as they are.
        length: About how many rows it has.
    """

    opening: Table
    length: float

    def chunks(self, places: Sequence[int], numeric: Collection[int], mark: str | None) -> Iterator[Table]:
        """The columns at `places`, as they are. Those that are `numeric` may come as floats, read with `mark`."""


def is_table_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file's name says that it is a table."""
    return Path(path).name.lower().endswith(TABLE_SUFFIXES)


def read_table(source: TableSource, is_heading: IsHeading = lambda heading: False, *, any_names: bool = False) -> Table:
    """Read a whole table, without empty rows, repeated headers and totals.

    Args:
        source: A workbook, a Parquet file, any other file as CSV (gzipped if it ends in `.gz`), or a data frame.
        is_heading: Tells an expected heading by its `key`. The header is the first row with most of them or, failing
            any, the first of full width.
        any_names: Whether a row may be called "average" or "total" and yet be data.

    Raises:
        InputError: With the file's name, the line and the cause.
    """
    with at(source_place(source)), _reading(source, MOST_BYTES):
        opened = open_table(source, is_heading)
        parts, cells = [opened.opening.rows(slice(0))], 0
        for chunk in _data(opened.chunks(range(len(opened.opening.header)), (), None), any_names):
            parts.append(chunk)
            cells += len(chunk) * len(chunk.header)
            if cells > MOST_CELLS:
                raise InputError(f"the table has more than the limit of {MOST_CELLS:,} cells.")
        return joined(parts[1:]).noting(*parts[0].notes)


def open_table(source: TableSource, is_heading: IsHeading) -> OpenTable:
    """Find a table's header, for `stream_table`. The arguments are those of `read_table`."""
    if not _is_path(source):
        return HeldTable(read_frame(source, is_heading))
    with _reading(source):
        suffix = Path(source).suffix.lower()
        if suffix in WORKBOOK_SUFFIXES:
            return HeldTable(read_workbook(source, is_heading))
        return ParquetFile(source) if suffix == ".parquet" else DelimitedFile(source, is_heading)


def stream_table(
    source: TableSource, opened: OpenTable, numbers: Sequence[str], others: Sequence[str] = (), any_names: bool = False
) -> Iterator[Table]:
    """A table of any length in chunks, without empty rows, repeated headers and totals.

    Args:
        source: As for `read_table`.
        opened: What `open_table` made of it.
        numbers: The columns that will be asked for as `floats`.
        others: More columns to keep.
        any_names: As for `read_table`.
    """
    opening = opened.opening
    numeric = set(map(opening.column, numbers))
    # The first column is where a row of totals has its label.
    places = sorted({0, *numeric, *map(opening.column, others)})
    mark = opening.decimal_mark(sorted(numeric))
    if opening.is_numeric(0) and 0 not in map(opening.column, others):
        numeric.add(0)
    with _reading(source):
        chunks = opened.chunks(places, set(filter(opening.is_numeric, numeric)), mark)
        yield from _data((replace(chunk, decimal=mark) for chunk in chunks), any_names)


def _is_path(source: TableSource) -> bool:
    return isinstance(source, str | os.PathLike)


def _reading(source: TableSource, most_bytes: float = np.inf) -> AbstractContextManager[None]:
    return readable(source, most_bytes) if _is_path(source) else nullcontext()


def _data(chunks: Iterable[Table], any_names: bool) -> Iterator[Table]:
    found = False
    for _, section in groupby(_by_section(chunks), lambda numbered: numbered[0]):
        found = True
        yield from without_totals((chunk for _, chunk in section), any_names=any_names)
    if not found:
        raise InputError("there are no rows under the header.")


def _by_section(chunks: Iterable[Table]) -> Iterator[tuple[int, Table]]:
    """The rows that are not empty, with the number of their section. A repeated header begins the next."""
    section = 0
    for chunk in chunks:
        chunk, start = _without_empty_rows(chunk), 0
        for end in _repeated_headers(chunk):
            if end > start:
                yield section, chunk.rows(slice(start, end))
            section, start = section + 1, end + 1
        if start < len(chunk):
            yield section, chunk.rows(slice(start, None))


def _without_empty_rows(chunk: Table) -> Table:
    empty = np.ones(len(chunk), bool)
    for place in range(len(chunk.header)):
        empty &= chunk.empty_cells(place)
        if not empty.any():
            return chunk
    return chunk.rows(~empty)


def _repeated_headers(chunk: Table) -> list[int]:
    if any(cells.dtype != object for cells in chunk.columns) or all(map(looks_like_number, chunk.header)):
        return []
    # The second export may begin with a byte-order mark, so the last column finds the candidates.
    rows = np.flatnonzero(chunk.columns[-1] == chunk.header[-1]).tolist()
    header = list(map(key, chunk.header))
    return [row for row in rows if [key(str(cells[row]).strip('\ufeff"')) for cells in chunk.columns] == header]
