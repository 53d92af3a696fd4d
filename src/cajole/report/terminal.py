"""Pages in the terminal."""

import io
import re
import sys
from collections.abc import Sequence

import rich.box
import rich.table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from cajole.report.page import Claim, Table, Verdict, page_of
from cajole.results import Result

MOST_ROWS = 30
WIDTH = 100

_STYLES = {
    "danger": "red",
    "caution": "yellow",
    "safe": "green",
    "proved": "green",
    "estimated": "yellow",
    "unknown": "magenta",
}
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def text(words: str, style: str = "") -> Text:
    """`words` as they stand: neither markup nor control codes in a user's names reach the terminal."""
    return Text(_CONTROL.sub(" ", words), style=style)


def show(result: Result, console: Console) -> None:
    """Print the page of `result`."""
    page = page_of(result)
    console.print(text(page.title, "bold"))
    if verdict := page.verdict:
        console.print()
        console.print(text(verdict.word.upper(), f"bold {_STYLES[verdict.tone]}") + text(f"  {verdict.sentence}"))
    for section in page.sections:
        console.print()
        console.print(text(section.heading, "bold underline"))
        for block in section.blocks:
            console.print(Padding(_render(block), (0, 0, 0, 2), expand=False))


def show_verdicts(audits: Sequence[tuple[str, Result | Exception]]) -> None:
    """Print a line for each of several games."""
    console = console_for_output()
    table = rich.table.Table("game", "verdict", "", box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.columns[0].overflow = "fold"
    for game, result in audits:
        verdict = page_of(result).verdict if isinstance(result, Result) else Verdict("error", str(result), "danger")
        if verdict:
            table.add_row(text(game), text(verdict.word, _STYLES[verdict.tone]), text(verdict.sentence))
    console.print(table)


def console_for_output() -> Console:
    """Standard output, at the terminal's width if it has one."""
    return Console() if sys.stdout.isatty() else Console(width=WIDTH)


def as_text(result: Result) -> str:
    """The page of `result` without colour."""
    sheet = io.StringIO()
    show(result, Console(file=sheet, width=WIDTH, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in sheet.getvalue().splitlines())


def _render(block: str | Claim | Table) -> RenderableType:
    if isinstance(block, str):
        return text(block)
    if isinstance(block, Claim):
        grid = rich.table.Table.grid(padding=(0, 1))
        grid.add_column(min_width=len("[estimated]"), no_wrap=True)
        grid.add_row(text(f"[{block.status}]", _STYLES[block.status]), text(block.text))
        return grid
    left_out = len(block.rows) - MOST_ROWS
    caption = block.caption + (f" {left_out:,} more rows are in --json." if left_out > 0 else "")
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")
    table.caption = text(caption.strip(), "dim") if caption else None
    for index, heading in enumerate(block.columns):
        table.add_column(text(heading), justify="right" if block.is_numeric(index) else "left", overflow="fold")
    for row in block.rows[:MOST_ROWS]:
        table.add_row(*map(text, row))
    return table
