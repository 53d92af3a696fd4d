"""Pages in the terminal."""

import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import rich.box
import rich.table
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.segment import SegmentLines
from rich.text import Text

from cajole.auditing.claims import Claim
from cajole.report.page import Block, Page, Points, Table, Verdict, printable
from cajole.report.pages.catalogue import page_of
from cajole.results import Result

MOST_ROWS = 30
WIDTH = 100
INDENT = 2
LABEL_WIDTH = len("[estimated]")

_STYLES = {
    "danger": "red",
    "caution": "yellow",
    "safe": "green",
    "proved": "green",
    "estimated": "yellow",
    "unknown": "magenta",
}


def text(words: str, style: str = "") -> Text:
    """`words` as they stand: neither markup nor control codes in a user's names reach the terminal."""
    return Text(printable(words), style=style, overflow="fold")


def show(result: Result, console: Console, *, details: bool = False, how_to_ask: str = "add --details") -> None:
    """Print the page of `result`, with its appendix if `details` are wanted."""
    page = page_of(result)
    shown = [section for section in page.sections if details or section.topic != "appendix"]
    parts = list(_parts(replace(page, sections=shown), console.width - INDENT))
    if len(shown) < len(page.sections):
        parts += ["", text(f"Theorems, constants and conditions are in an appendix: {how_to_ask}.", "dim")]
    _print(Group(*parts), console)


def show_verdicts(audits: Sequence[tuple[str, Result | Exception]]) -> None:
    """Print a line for each of several games."""
    table = _ruled()
    for heading in ("game", "verdict", ""):
        table.add_column(heading, overflow="fold")
    for game, result in audits:
        verdict = page_of(result).verdict if isinstance(result, Result) else Verdict("error", str(result), "danger")
        if verdict:
            table.add_row(text(game), text(verdict.word, _STYLES[verdict.tone]), text(verdict.sentence))
    _print(table, console_for_output())


def console_for_output() -> Console:
    """Standard output, at the terminal's width if it has one."""
    return Console() if sys.stdout.isatty() else Console(width=WIDTH)


def as_text(result: Result, *, details: bool) -> str:
    """The page of `result` without colour, for a reader in Python."""
    sheet = io.StringIO()
    console = Console(file=sheet, width=WIDTH, color_system=None, force_jupyter=False)
    show(result, console, details=details, how_to_ask="print(result.text(details=True))")
    return sheet.getvalue().rstrip("\n")


def _print(content: RenderableType, console: Console) -> None:
    """Print without the blanks that pad each line, which would wrap when pasted or when the window shrinks."""
    lines = console.render_lines(content, pad=False)
    for line in lines:
        while line and not line[-1].text.strip():
            line.pop()
        if line:
            line[-1] = line[-1]._replace(text=line[-1].text.rstrip())
    console.print(SegmentLines(lines, new_lines=True), end="")


def _parts(page: Page, width: int) -> Iterator[RenderableType]:
    yield text(page.title, "bold")
    for paragraph in page.preface:
        yield ""
        yield text(paragraph)
    if verdict := page.verdict:
        yield ""
        yield Text.assemble(text(verdict.word.upper(), f"bold {_STYLES[verdict.tone]}"), "  ", text(verdict.sentence))
    for section in page.sections:
        yield ""
        yield text(section.heading, "bold underline")
        for place, block in enumerate(section.blocks):
            if place > 0 and (isinstance(block, Table) or isinstance(section.blocks[place - 1], Table)):
                yield ""
            yield Padding(_render(block, width), (0, 0, 0, INDENT))


def _render(block: Block, width: int) -> RenderableType:
    if isinstance(block, str):
        return text(block)
    if isinstance(block, Claim):
        return _labelled([(text(f"[{block.basis}]".ljust(LABEL_WIDTH), _STYLES[block.basis]), block.text)])
    if isinstance(block, Points):
        return _labelled([(text(label.ljust(LABEL_WIDTH), "bold"), words) for label, words in block.rows])
    block = block.cut(MOST_ROWS)
    parts: list[RenderableType] = [text(block.title, "bold")] if block.title else []
    parts.append(_columns(block, width) if block.least_width <= width else _records(block))
    if block.caption:
        parts.append(text(block.caption, "dim"))
    return Group(*parts)


def _columns(block: Table, width: int) -> rich.table.Table:
    table = _ruled()
    for index, heading in enumerate(block.columns):
        table.add_column(text(heading), justify="right" if index in block.numeric else "left", overflow="fold")
        if index in block.numeric and block.width > width:
            # Words give way before figures, which must not be broken.
            table.columns[index].width = max(block.longest[index], *map(len, heading.split(" ")))
    for row in block.rows:
        table.add_row(*map(text, row))
    return table


def _records(block: Table) -> rich.table.Table:
    """A table that is too wide, with a line for each cell."""
    lines = []
    for row in block.rows:
        lines += [(text(heading, "dim"), cell) for heading, cell in zip(block.columns, row, strict=True) if cell]
        lines.append((Text(), ""))
    return _labelled(lines[:-1])


def _labelled(lines: Sequence[tuple[Text, str]]) -> rich.table.Table:
    grid = rich.table.Table.grid(padding=(0, 1))
    for label, words in lines:
        grid.add_row(label, text(words))
    return grid


def _ruled() -> rich.table.Table:
    return rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
