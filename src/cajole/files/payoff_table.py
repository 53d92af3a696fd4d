"""Payoff tables: a row for each profile, a column of actions named after each player, and `payoff_<player>` columns."""

import difflib
import os
import re
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

from cajole.errors import InputError, at
from cajole.files.tables import Table, key, read_table
from cajole.games.finite import FiniteGame, check_shape

PREFIX = "payoff_"


def read_payoff_table(path: str | os.PathLike[str]) -> FiniteGame:
    """The game in a CSV file. Players and actions are numbered in the order in which they first appear."""
    table = read_table(path, lambda heading: heading.startswith(PREFIX))
    with at(path):
        columns = _payoff_columns(table)
        labels = [_labels(table, player) for player in columns]
        # Labels that differ only in letter case are one action, unless the table has the rows for both.
        actions, profiles = _profiles(labels, str)
        if len(np.unique(profiles)) < np.prod(list(map(len, actions))):
            actions, profiles = _profiles(labels, str.casefold)
        payoffs = np.array(table.numerals(list(columns.values())), dtype=object)
        rows = _row_of_each_profile(table, actions, profiles, payoffs)
        shape = list(map(len, actions))
        return FiniteGame(payoffs[:, rows].reshape(-1, *shape), list(columns), actions, Path(path).stem)


def _payoff_columns(table: Table) -> dict[str, str]:
    """For each player, in the order of the action columns, the heading of her payoffs."""
    columns: dict[int, str] = {}
    for heading in table.header:
        if key(heading).startswith(PREFIX):
            with at(f"line {table.header_line}: {heading!r} needs a column of that player's actions"):
                place = table.column(re.sub(r"^[^\s_-]+[\s_-]+", "", heading))
            if place in columns:
                raise InputError(f"line {table.header_line}: two columns hold the payoffs of {table.header[place]!r}.")
            columns[place] = heading
    for place, heading in enumerate(table.header):
        first, _, rest = key(heading).partition("_")
        if place not in columns and rest and first != "payoff" and difflib.get_close_matches(first, ["payoff"]):
            raise InputError(f"line {table.header_line}: unknown column {heading!r}. Did you mean '{PREFIX}{rest}'?")
    if not columns:
        raise InputError(
            f"no column is named {PREFIX}<player>. A payoff table has a column of actions for each player and then "
            "their payoffs, as in: row,column,payoff_row,payoff_column"
        )
    return {table.header[place]: columns[place] for place in sorted(columns)}


def _labels(table: Table, player: str) -> list[str]:
    labels = table.labels(player)
    if "" in labels:
        line, _ = table.rows[labels.index("")]
        raise InputError(f"line {line}, column {player!r}: the cell is empty. Every row names each player's action.")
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
    for row in np.flatnonzero((payoffs != payoffs[:, rows[places]]).any(axis=0)):
        raise InputError(
            f"lines {table.rows[rows[places[row]]][0]} and {table.rows[row][0]} give one profile different payoffs. "
            f"Remove one, or add the {PREFIX}<player> column of a player who is missing."
        )
    present = set(listed.tolist())
    for place, profile in enumerate(product(*actions)):
        if place not in present:
            raise InputError(
                f"no row gives the payoffs of ({', '.join(profile)}). Add it, or check the labels' spelling."
            )
    return rows
