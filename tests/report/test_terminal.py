import io
import re

import pytest
from rich.console import Console

from cajole.report.page import Table
from cajole.report.pages.catalogue import page_of
from cajole.report.terminal import MOST_ROWS, show


def printed(result, width, **settings):
    sheet = io.StringIO()
    show(result, Console(file=sheet, width=width, **settings), details=True)
    return sheet.getvalue()


@pytest.mark.parametrize("width", [40, 80, 160])
def test_a_page_fits_and_no_figure_is_broken(result, width):
    text = printed(result, width, color_system=None)
    assert all(len(line) <= width and line == line.rstrip() for line in text.splitlines())
    tables = [block for section in page_of(result).sections for block in section.blocks if isinstance(block, Table)]
    cells = [row[column] for table in tables for row in table.cut(MOST_ROWS).rows for column in table.numeric]
    assert [part for cell in cells for part in cell.split() if part not in text] == []


def test_names_stay_text(hostile):
    text = printed(hostile, 400, force_terminal=True)
    assert "_[red]$\\bad$[/]" in text and "<script>" in text
    assert re.sub(r"\x1b\[[\d;]*m|\n", "", text).isprintable()


def test_the_repr_is_one_short_line(result):
    assert re.fullmatch(rf"<{type(result).__name__}.{{1,80}}>", repr(result))


def test_a_long_table_counts_what_it_leaves_out():
    rows = [[str(row)] for row in range(5)]
    assert Table(["n"], rows, "Counts.").cut(3) == Table(["n"], rows[:3], "Counts. 2 more rows are in --json.")
    assert Table(["n"], rows, whole=True).cut(3).rows == rows
