"""Tables whose cells have types already: workbooks, Parquet files and data frames."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cajole.errors import InputError
from cajole.files.tables.table import MOST_TITLE_ROWS, IsHeading, Table, as_cells, header_merit, key

OPENING_ROWS = 1000
CELLS_PER_CHUNK = 1 << 18


class HeldTable:
    """A table that is in memory whole.

    Attributes:
        opening: Its first rows.
        length: How many rows it has.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self.opening, self.length = table.rows(slice(OPENING_ROWS)), float(len(table))

    def chunks(self, places: Sequence[int], numeric: Collection[int], mark: str | None) -> Iterator[Table]:
        """The columns at `places`, in order of rows."""
        table, step = replace(self._table.only(places), notes=()), _rows_per_chunk(places)
        for start in range(0, len(table), step):
            yield table.rows(slice(start, start + step))


class ParquetFile:
    """A Parquet file, read a few rows at a time. It has the attributes of a `HeldTable`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import pyarrow.parquet

        self._path = path
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                self._names, self.length = file.schema_arrow.names, float(file.metadata.num_rows)
        except pyarrow.ArrowException:
            raise InputError("this is not a whole Parquet file. Export it again.") from None
        nothing = Table(self._names, [as_cells([]) for _ in self._names], np.zeros(0, int))
        self.opening = next(self._batches(range(len(self._names)), OPENING_ROWS), nothing)

    def chunks(self, places: Sequence[int], numeric: Collection[int], mark: str | None) -> Iterator[Table]:
        """The columns at `places`, in order of rows."""
        return self._batches(places, _rows_per_chunk(places))

    def _batches(self, places: Sequence[int], rows: int) -> Iterator[Table]:
        import pyarrow.parquet

        names, first = [self._names[place] for place in places], 1
        # pandas stores an index that has no name under this one.
        header = ["" if name == "__index_level_0__" else name.strip() for name in names]
        try:
            with pyarrow.parquet.ParquetFile(self._path) as file:
                for batch in file.iter_batches(rows, columns=names):
                    columns = [_as_column(column.to_numpy(zero_copy_only=False)) for column in batch.columns]
                    yield Table(header, columns, first + np.arange(len(batch)))
                    first += len(batch)
        except pyarrow.ArrowException as error:
            raise InputError(f"this Parquet file cannot be read ({error!s:.100}). Export it again.") from None


def read_workbook(path: str | os.PathLike[str], is_heading: IsHeading) -> Table:
    """The sheet with most of the expected headings, or else the first that is not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with Path(path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"this is not a workbook that can be read ({error!s:.100}). Save it again as .xlsx.") from None
    headers = {}
    for name, sheet in sheets.items():
        top = sheet.to_python(skip_empty_area=False, nrows=MOST_TITLE_ROWS)
        merits = [header_merit(cells, is_heading) for cells in top]
        if any(map(any, merits)):
            headers[name] = max(merits)[0], merits.index(max(merits))
    if not headers:
        raise InputError("the workbook holds no table.")
    name = max(headers, key=lambda name: headers[name][0])
    above = headers[name][1]
    header, *rows = sheets[name].to_python(skip_empty_area=False)[above:]
    headings = Table([""], [as_cells(header)], np.arange(len(header))).texts(0)
    columns = [_as_column(as_cells(cells[place] for cells in rows)) for place in range(len(header))]
    table = Table(headings, columns, above + 2 + np.arange(len(rows)), above + 1, usual_decimal=None)
    table = table.only(
        [place for place, heading in enumerate(headings) if heading or not table.empty_cells(place).all()]
    )
    return table.noting(f"only the sheet {name!r} was read.") if len(headers) > 1 else table


def read_frame(frame: Any, is_heading: IsHeading) -> Table:
    """A data frame of pandas, Polars or Arrow, or a dictionary of columns. An index with labels is the first column."""
    if not isinstance(frame, Mapping) and not hasattr(frame, "columns"):
        raise InputError(f"a table is a file, a data frame or a dictionary of columns, got {type(frame).__name__}.")
    if hasattr(frame, "items"):
        named = list(frame.items())
    else:
        named = [(name, frame[name]) for name in getattr(frame, "column_names", frame.columns)]
    named = [*_index_columns(frame, [name for name, _ in named]), *named]
    header, columns = [str(name).strip() for name, _ in named], [_as_column(values) for _, values in named]
    if not any(cells.ndim == 1 for cells in columns):
        raise InputError(f"expected a table, with a list of cells under each heading, got {frame!r:.60}.")
    # A dictionary may hold more than the table, so only a column that is expected must have the shape of the others.
    expected = [place for place, heading in enumerate(header) if is_heading(key(heading))]
    length = next(len(cells) for cells in [*(columns[place] for place in expected), *columns] if cells.ndim == 1)
    fitting = [place for place, cells in enumerate(columns) if cells.shape == (length,)]
    for place in expected:
        if place not in fitting:
            raise InputError(
                f"the column {header[place]!r} has shape {columns[place].shape}. Give it {length:,} cells."
            )
    return Table(header, columns, 1 + np.arange(length)).only(fitting)


def _index_columns(frame: Any, names: Sequence[Any]) -> list[tuple[str, Any]]:
    if not hasattr(frame, "index"):
        return []
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    labelled = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    return [(level.name or "", level) for level in labelled if level.name not in names]


def _as_column(values: Any) -> np.ndarray:
    """Numbers, truths and times as an array of their type, and anything else as objects."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(object), "") if values.mask.any() else values.data
    cells = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if cells.ndim != 1 or cells.dtype.kind in "fiubM":
        return cells
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    if hasattr(values, "isna"):
        cells = np.where(np.asarray(values.isna()), "", cells)
    if set(map(type, cells)) <= {float, np.float64}:
        return cells.astype(float)
    return as_cells(cells)


def _rows_per_chunk(places: Sequence[int]) -> int:
    return 1 + CELLS_PER_CHUNK // len(places)
