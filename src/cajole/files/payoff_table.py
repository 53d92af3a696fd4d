"""Payoff tables: a row for each profile, a column of actions named after each player, and `payoff_<player>` columns."""

import difflib
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from cajole.errors import InputError, at, choose
from cajole.files.payoff_grid import grid_game
from cajole.files.tables import Table, TableSource, key, name_of, read_table, source_place
from cajole.games.finite import FiniteGame, check_shape

PREFIX = "payoff_"
ERROR = "error"
# Columns of numbers that are no quantities: those that number the rows, and statistics of an estimate.
_ROW_NUMBER = re.compile(r"|#|id|index|no\.?|row|unnamed.*")
_STATISTIC = re.compile(r"(.*_)?(se|sem|sd|std|stdev|stderr|err|errors?|ci)(_.*)?")


def read_payoff_table(path: TableSource, *, kind: str | None = None) -> FiniteGame:
    """The game in a table. Players and actions are numbered in the order in which they first appear.

    The table has a row for each profile, with a column of actions named after each player and a column
    `payoff_<player>` for each. Columns `error_<player>`, or one named `error`, say how far the payoffs may be off. Any
    further column of numbers is a quantity. Or the table is a grid, with one player's actions down and the other's
    across.

    Args:
        path: A CSV, Excel or Parquet file, or a data frame.
        kind: "zero-sum" or "symmetric", for a grid that holds only the row player's payoffs. A grid whose cells hold
            both, as in `3, 1`, needs none.

    Returns:
        The game. Its `notes` list the columns and rows that were left out.

    Raises:
        InputError: With the place in the table, the cause and the fix.
    """
    table = read_table(path, _is_payoff_heading, any_names=True)
    title = Path(source_place(path).removesuffix(".gz")).stem
    with at(source_place(path)):
        if not any(_is_payoff_heading(key(heading)) for heading in table.header):
            return _as_grid(table, kind, name_of(path), title)
        if kind is not None:
            raise InputError("this table gives every player's payoffs. Leave out the kind.")
        columns = _payoff_columns(table)
        labels = [_labels(table, player) for player in columns]
        # Labels that differ only in letter case are one action, unless the table has the rows for both.
        actions, profiles = _profiles(labels, str)
        if len(np.unique(profiles)) < np.prod(list(map(len, actions))):
            actions, profiles = _profiles(labels, str.casefold)
        error_columns = _error_columns(table, list(columns))
        table = replace(table, decimal=table.decimal_mark([*columns.values(), *error_columns.values()]))
        payoffs = np.array(table.numerals(list(columns.values())), dtype=object)
        # For each profile, in the game's shape, the row that gives it.
        rows = _row_of_each_profile(table, actions, profiles, payoffs).reshape(list(map(len, actions)))
        error = {player: _errors(table, heading)[rows] for player, heading in error_columns.items()}
        used = [*columns, *columns.values(), *error_columns.values()]
        table, quantities = _quantities(table, used)
        return FiniteGame(
            payoffs[:, rows],
            list(columns),
            actions,
            title,
            quantities={key(heading): values[rows] for heading, values in quantities.items()},
            error=error,
            notes=table.notes_on(name_of(path), [*used, *quantities]),
        )


def _is_payoff_heading(heading: str) -> bool:
    return heading.startswith(PREFIX) and heading not in ("payoff_matrix", "payoff_table")


def _as_grid(table: Table, kind: str | None, name: str, title: str) -> FiniteGame:
    """A table that is no grid may have been meant as a list of profiles, so its error tells of both forms."""
    try:
        return grid_game(table, kind, name, title)
    except InputError as error:
        if kind is not None:
            raise
        raise InputError(
            f"no column is named {PREFIX}<player>, as in row,column,payoff_row,payoff_column, so this was read as a "
            f"grid: {error}"
        ) from None


def _payoff_columns(table: Table) -> dict[str, str]:
    """For each player, in the order of the action columns, the heading of her payoffs."""
    columns: dict[int, str] = {}
    for heading in table.header:
        if key(heading).startswith(PREFIX):
            with at(f"{table.header_place}: {heading!r} needs a column of that player's actions"):
                place = table.column(re.sub(r"^[^\s_-]+[\s_-]+", "", heading))
            if place in columns:
                raise InputError(f"{table.header_place}: two columns hold the payoffs of {table.header[place]!r}.")
            columns[place] = heading
    for place, heading in enumerate(table.header):
        first, _, rest = key(heading).partition("_")
        if place not in columns and rest and first != "payoff" and difflib.get_close_matches(first, ["payoff"]):
            raise InputError(f"{table.header_place}: unknown column {heading!r}. Did you mean '{PREFIX}{rest}'?")
    return {table.header[place]: columns[place] for place in sorted(columns)}


def _error_columns(table: Table, players: list[str]) -> dict[str, str]:
    """The heading of the errors of each player who has any. Her own column comes before one for all."""
    headings = [each for place, each in enumerate(table.header) if each not in players and table.is_numeric(place)]
    columns = {player: heading for heading in headings if key(heading) == ERROR for player in players}
    by_key = {key(player): player for player in players}
    for heading in headings:
        first, _, rest = key(heading).partition("_")
        if first == ERROR and rest:
            with at(f"{table.header_place}: {heading!r}"):
                columns[choose("player", rest, by_key)] = heading
    return columns


def _errors(table: Table, heading: str) -> np.ndarray:
    errors = table.floats([heading])[:, 0]
    if errors.min() < 0:
        raise InputError(
            f"{table.place(int(errors.argmin()))}, column {heading!r}: an error is how far a payoff may be off, so it "
            f"is at least 0, got {errors.min():g}."
        )
    return errors


def _quantities(table: Table, used: list[str]) -> tuple[Table, dict[str, np.ndarray]]:
    """The other columns of numbers by their headings, and the table with a note on each that is no quantity."""
    quantities = {}
    for place, heading in enumerate(table.header):
        if heading in used or not table.is_numeric(place) or _ROW_NUMBER.fullmatch(key(heading)):
            continue
        if _STATISTIC.fullmatch(key(heading)):
            table = table.noting(f"{heading!r} was not read as the payoffs' error. That is named {ERROR}_<player>.")
            continue
        try:
            quantities[heading] = table.floats([heading])[:, 0]
        except InputError as error:
            table = table.noting(f"{heading!r} was not read as a quantity: {error}")
    return table, quantities


def _labels(table: Table, player: str) -> list[str]:
    labels = table.labels(player)
    if "" in labels:
        place = table.place(labels.index(""))
        raise InputError(f"{place}, column {player!r}: the cell is empty. Every row names each player's action.")
    return labels


def _profiles(labels: list[list[str]], same: Callable[[str], str]) -> tuple[list[list[str]], np.ndarray]:
    """Each player's actions, and each row's place in the flattened table."""
    actions, indices = [], []
    for column in labels:
        first: dict[str, tuple[int, str]] = {}
        indices.append([first.setdefault(same(label), (len(first), label))[0] for label in column])
        actions.append([label for _, label in first.values()])
    shape = list(map(len, actions))
    check_shape(shape)
    return actions, np.ravel_multi_index(tuple(indices), shape)


def _row_of_each_profile(
    table: Table, actions: list[list[str]], profiles: np.ndarray, payoffs: np.ndarray
) -> np.ndarray:
    listed, rows, places = np.unique(profiles, return_index=True, return_inverse=True)
    conflicting = (payoffs != payoffs[:, rows[places]]).any(axis=0)
    if conflicting.any():
        row = conflicting.argmax()
        raise InputError(
            f"{table.line_word}s {table.lines[rows[places[row]]]} and {table.lines[row]} give one profile different "
            f"payoffs. Remove one, or add the {PREFIX}<player> column of a player who is missing."
        )
    present = set(listed.tolist())
    for place, profile in enumerate(product(*actions)):
        if place not in present:
            raise InputError(
                f"no row gives the payoffs of ({', '.join(profile)}). Add it, or check the labels' spelling."
            )
    return rows
