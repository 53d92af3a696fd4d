"""The `[market]` table of a scenario: a market of the catalogue, with its firms inline or in a table."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cajole.checks import check_known
from cajole.errors import InputError, at, choose
from cajole.files.firms import read_firms
from cajole.files.tables import TableSource
from cajole.games.continuous import ContinuousGame
from cajole.games.markets import MARKETS
from cajole.games.markets.firms import Labels, PerFirm

NO_DEFAULT = inspect.Parameter.empty


def read_market(
    name: str,
    firms: TableSource,
    shared: Mapping[str, Any] | None = None,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
) -> ContinuousGame:
    """A market of the catalogue, with its firms from a table.

    Args:
        name: The market, such as "cournot" or "logit".
        firms: A CSV, Excel or Parquet file, or a data frame, with a row for each firm.
        shared: The market's other keys, which hold for all firms, such as `{"intercept": 60}`.
        columns: The heading for each key whose column has another name, such as `{"cost": "marginal_cost"}`.

    Returns:
        The game. Its `notes` list the columns and rows that were left out.

    Raises:
        InputError: With the place in the table, the cause and the fix.
    """
    return market_game({"name": name, "firms": firms, "columns": columns or {}, **(shared or {})}, Path())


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
        check_known("key", table, ["name", "firms", "columns", *arguments])
        given = {name: table[name] for name in arguments if name in table}
        by_firm = {name: each.default for name, each in arguments.items() if each.annotation in (PerFirm, Labels)}
        labels = [name for name in by_firm if arguments[name].annotation is Labels]
        firms, notes = _firms(table, by_firm, labels, folder)
        for name, argument in arguments.items():
            if any(name in firm for firm in firms):
                given[name] = _column(firms, name, given.get(name, "" if name in labels else argument.default))
            elif name not in given and argument.default is NO_DEFAULT:
                place = "to each firm, or once for all" if name in by_firm else "to the table"
                raise InputError(f"{name!r} is missing. Add it {place}.")
        game = build(**given, names=[firm["name"] for firm in firms] or None)
        return replace(game, notes=(*game.notes, *notes)) if notes else game


def _firms(
    table: Mapping[str, Any], defaults: Mapping[str, Any], labels: Sequence[str], folder: Path
) -> tuple[list[dict[str, Any]], tuple[str, ...]]:
    """Each firm's keys and values, and notes on what its table held besides."""
    firms, keys = table.get("firms"), list(defaults)
    notes: tuple[str, ...] = ()
    if isinstance(firms, str | os.PathLike | Mapping) or hasattr(firms, "columns"):
        source = folder / firms if isinstance(firms, str | os.PathLike) else firms
        unset = [name for name in keys if name not in table]
        required = [name for name in unset if defaults[name] is NO_DEFAULT]
        firms, notes = read_firms(source, keys, _mapping(table.get("columns", {}), keys), unset, required, labels)
    elif table.get("columns"):
        raise InputError("columns names the columns of a file of firms, and there is no such file. Remove it.")
    if firms is None:
        return [], ()
    if not (firms and isinstance(firms, list) and all(isinstance(firm, Mapping) for firm in firms)):
        raise InputError(f"firms must be the name of a file or a list of tables, got {firms!r:.60}.")
    for number, firm in enumerate(firms):
        with at(f"firms.{number}"):
            check_known("key", firm, ["name", *keys])
    return [{"name": f"firm{number + 1}", **firm} for number, firm in enumerate(firms)], notes


def _mapping(columns: Any, keys: Sequence[str]) -> Mapping[str, Any]:
    if not isinstance(columns, Mapping):
        raise InputError(f'columns must be a table such as {{ cost = "marginal_cost" }}, got {columns!r:.60}.')
    with at("columns"):
        check_known("key", columns, ["name", *keys])
        for name, given in columns.items():
            headings = given if isinstance(given, list | tuple) and given else [given]
            if not all(isinstance(heading, str) for heading in headings):
                raise InputError(f"{name} must be the heading of a column, in quotes, got {given!r:.60}.")
    return columns


def _column(firms: Sequence[Mapping[str, Any]], name: str, common: Any) -> list[Any]:
    if isinstance(common, list):
        raise InputError(f"{name!r} is given as a list and by firms too. Keep one of the two.")
    for firm in firms:
        if name not in firm and common in (None, NO_DEFAULT):
            raise InputError(f"{firm['name']} has no {name!r}, though other firms have. Give it one.")
    return [firm.get(name, common) for firm in firms]
