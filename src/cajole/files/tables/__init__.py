"""The one reader of tables: CSV, gzip, workbooks, Parquet and data frames, as people save them."""

from cajole.files.tables.delimited import write_csv
from cajole.files.tables.reader import TABLE_SUFFIXES, TableSource, is_table_file, open_table, read_table, stream_table
from cajole.files.tables.table import Table, as_cells, joined, key, key_without_unit, name_of, source_place
from cajole.files.tables.totals import without_totals

__all__ = [
    "TABLE_SUFFIXES",
    "Table",
    "TableSource",
    "as_cells",
    "is_table_file",
    "joined",
    "key",
    "key_without_unit",
    "name_of",
    "open_table",
    "read_table",
    "source_place",
    "stream_table",
    "without_totals",
    "write_csv",
]
