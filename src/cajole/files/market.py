"""The `[market]` table of a scenario: a market of the catalogue, with its firms inline or in a CSV file."""

import difflib
import inspect
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cajole.errors import InputError, at, choose, unknown
from cajole.files.tables import Table, floats, key, read_table
from cajole.games.continuous import ContinuousGame
from cajole.games.markets import MARKETS
from cajole.games.markets.firms import PerFirm

NAME_COLUMNS = ("name", "firm", "player", "bidder", "company")
TOTAL_ROWS = ("total", "totals", "sum", "grand_total")


def market_game(table: Mapping[str, Any], folder: Path) -> ContinuousGame:
    """The game that `table` describes. A file of firms is looked for in `folder`.

    A firm's own value comes first, then one given for the whole market, then the market's default.
    """
    with at("market"):
        if "name" not in table:
            raise InputError(f"the key 'name' is missing. Choose from: {', '.join(MARKETS)}.")
        build = choose("market", str(table["name"]), MARKETS)
        arguments = dict(inspect.signature(build).parameters)
        del arguments["names"]
        for name in table:
            if name not in ("name", "firms", *arguments):
                raise unknown("key", name, ["name", "firms", *arguments])
        given = {name: table[name] for name in arguments if name in table}
        columns = [name for name, argument in arguments.items() if argument.annotation is PerFirm]
        firms = _firms(table["firms"], columns, folder) if "firms" in table else []
        for name, argument in arguments.items():
            if any(name in firm for firm in firms):
                given[name] = _column(firms, name, given.get(name, argument.default))
            elif name not in given and argument.default is argument.empty:
                place = "to each firm, or once for all" if name in columns else "to the table"
                raise InputError(f"{name!r} is missing. Add it {place}.")
        return build(**given, names=[firm["name"] for firm in firms] or None)


def _firms(firms: Any, columns: Sequence[str], folder: Path) -> list[dict[str, Any]]:
    if isinstance(firms, str):
        firms = _read_firms(folder / firms, columns)
    if not (firms and isinstance(firms, list) and all(isinstance(firm, Mapping) for firm in firms)):
        raise InputError(f"firms must be the name of a CSV file or a list of tables, got {firms!r:.60}.")
    for number, firm in enumerate(firms):
        for name in firm:
            if name not in ("name", *columns):
                with at(f"firms.{number}"):
                    raise unknown("key", name, ["name", *columns])
    return [{"name": f"firm{number + 1}", **firm} for number, firm in enumerate(firms)]


def _column(firms: Sequence[Mapping[str, Any]], name: str, common: Any) -> list[Any]:
    if isinstance(common, list):
        raise InputError(f"{name!r} is given as a list and by firms too. Keep one of the two.")
    for firm in firms:
        if name not in firm and common in (None, inspect.Parameter.empty):
            raise InputError(f"{firm['name']} has no {name!r}, though other firms have. Give it one.")
    return [firm.get(name, common) for firm in firms]


def _read_firms(path: Path, columns: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each firm. `value_1`, `value_2`, ... make a list; a unit in brackets and other columns are ignored."""
    table = read_table(path, lambda heading: _stem(heading) in (*NAME_COLUMNS, *columns))
    with at(path):
        headings: dict[str, list[str]] = {}
        for heading in table.header:
            headings.setdefault(_stem(heading), []).append(heading)
        _refuse_misspelt(headings, columns)
        found = {name: _in_order(headings[name]) for name in columns if name in headings}
        if not found:
            raise InputError(f"line {table.header_line}: no column is one of {', '.join(columns)}. Add a header.")
        firms = _named(table, next((headings[name][0] for name in NAME_COLUMNS if name in headings), None))
        numerals = iter(table.numerals([heading for group in found.values() for heading in group]))
        for name, group in found.items():
            values = np.column_stack([floats(next(numerals)) for _ in group]).tolist()
            for firm, row in zip(firms, values, strict=True):
                firm[name] = row if len(row) > 1 else row[0]
    return firms


def _named(table: Table, heading: str | None) -> list[dict[str, Any]]:
    if heading is None:
        return [{} for _ in table.rows]
    names = table.labels(heading)
    for (line, _), name in zip(table.rows, names, strict=True):
        if not name:
            raise InputError(f"line {line}: the firm has no name. Give it one, or delete the row.")
        if key(name).rstrip(":") in TOTAL_ROWS:
            raise InputError(f"line {line}: {name!r} looks like a row of sums. Delete it, or rename the firm.")
    return [{"name": name} for name in names]


def _refuse_misspelt(headings: Mapping[str, list[str]], columns: Sequence[str]) -> None:
    """A column that is nearly one of the market's would otherwise be ignored, and its default used in silence."""
    absent = [name for name in columns if name not in headings]
    for stem, (heading, *_) in headings.items():
        if stem not in columns and difflib.get_close_matches(stem, absent, cutoff=0.8):
            raise unknown("column", heading, columns)


def _in_order(headings: Sequence[str]) -> list[str]:
    numbered = {_parts(heading)[1]: heading for heading in headings}
    if len(headings) > 1 and sorted(numbered) != list(range(1, len(headings) + 1)):
        raise InputError(f"the columns {', '.join(map(repr, headings))} give the same thing. Keep one, or number them.")
    return [numbered[number] for number in sorted(numbered)]


def _stem(heading: str) -> str:
    return _parts(heading)[0]


def _parts(heading: str) -> tuple[str, int]:
    """What a heading such as `Value 2 (EUR)` names, and its number or 0."""
    words = key(re.split(r"[(\[]", heading)[0]).strip("_")
    numbered = re.fullmatch(r"(.*?)_?([0-9]{1,4})", words)
    return (numbered[1], int(numbered[2])) if numbered else (words, 0)
