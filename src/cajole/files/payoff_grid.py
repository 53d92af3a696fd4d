"""A game of two players as people draw it: a row for each action of one, and a column for each of the other."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cajole.errors import InputError, choose
from cajole.files.numerals import looks_like_number
from cajole.files.tables import Table, as_cells, joined, without_totals
from cajole.games.exact import fractions
from cajole.games.finite import FiniteGame, check_shape

KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"zero-sum": np.negative, "symmetric": np.transpose}
"""How the column player's payoffs follow from the row player's."""
PLAYERS = ("row", "column")

_BETWEEN_PAYOFFS = re.compile(r"\s*[;|]\s*|\s*,\s+")
_THOUSANDS = re.compile(r"\W*[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?\W*")


def grid_game(table: Table, kind: str | None, name: str, title: str) -> FiniteGame:
    """The game in a grid. A cell holds both payoffs, as in `3, 1`, or only the row player's if there is a `kind`.

    Args:
        table: The grid. Its header and its first column may hold the labels of the actions.
        kind: One of `KINDS`, or None.
        name: The file's name, for notes and errors.
        title: That of the game.
    """
    opposite = None if kind is None else choose("kind of grid", kind, KINDS)
    players, rows, columns, body = _parts(table)
    check_shape([len(rows), len(columns)])
    if kind == "symmetric":
        body, columns = _in_order_of_rows(body, rows, columns)
    if (pairs := _pairs(body)) is None:
        own = _payoffs(body)
        if opposite is None:
            raise InputError(
                "this grid gives one payoff in each cell. Say whose the other is, in a scenario file with the lines "
                f'[game], file = "{name}" and kind = "zero-sum" (or "symmetric"). Or write both, as in 3, 1.'
            )
        payoffs = np.array([own, opposite(own)])
    else:
        both = _payoffs(pairs)
        payoffs = np.array([both[:, 0::2], both[:, 1::2]])
        if opposite is not None and not np.array_equal(opposite(payoffs[0]), payoffs[1]):
            raise InputError(f"the cells give both payoffs, and these are not {kind}. Leave out the kind.")
    return FiniteGame(payoffs, players, [rows, columns], title, notes=body.notes_on(name, range(len(body.header))))


def _parts(table: Table) -> tuple[list[str], list[str], list[str], Table]:
    """The players' names, the labels of the rows and of the columns, and the cells of payoffs."""
    table = _labels_and_payoffs(table)
    corner, places = table.header[0], range(len(table.header))
    if all(map(_holds_payoffs, table.header)) and table.header_line:
        if list(table.header) == list(map(str, places)) and len(table) == len(places):
            raise InputError(f"{table.header_place} may hold labels or payoffs. Give the actions names.")
        first = replace(table, columns=[as_cells([cell]) for cell in table.header], lines=np.array([table.header_line]))
        body = replace(joined([first, table]), header=[str(place + 1) for place in places], notes=table.notes)
        return list(PLAYERS), [""] * len(body), [""] * len(places), body
    # Labels such as prices are numbers too, and then only the corner shows that the first column holds no payoffs.
    names = [name.strip() for name in re.split(r"[\\/]", corner)]
    like_the_others = _holds_payoffs(table.texts(0)[0]) and not any(map(_holds_payoffs, table.header[1:]))
    if (corner and len(names) != 2 and like_the_others) or _holds_payoffs(corner):
        return list(PLAYERS), [""] * len(table), list(table.header), table
    if "" in (rows := table.labels(0)):
        raise InputError(f"{table.place(rows.index(''))}: the row has no label. Give it one, or delete it.")
    if "" in table.header[1:]:
        raise InputError(f"{table.header_place}: a column has no label. Give it one, or delete it.")
    body = _without_total_columns(table.only(places[1:]))
    return names if len(names) == 2 else list(PLAYERS), rows, list(body.header), body


def _labels_and_payoffs(table: Table) -> Table:
    """The grid with its labels first, and without empty columns and remarks."""
    places = [place for place, heading in enumerate(table.header) if heading or not table.empty_cells(place).all()]
    texts = [place for place in places if not any(map(_holds_payoffs, table.texts(place)))]
    payoffs = [place for place in places if place not in texts]
    if not payoffs:
        raise InputError("no cell holds a payoff.")
    labels = [place for place in texts if place < payoffs[0] or not table.header[place]][:1]
    remarks = [place for place in texts if place not in labels]
    for place in remarks:
        if table.empty_cells(place).all():
            raise InputError(f"the column {table.header[place]!r} is empty. Give its payoffs, or delete it.")
    notes = [f"the column {table.header[place]!r} holds no payoffs, and was ignored." for place in remarks]
    return table.only([*labels, *payoffs]).noting(*notes)


def _holds_payoffs(cell: str) -> bool:
    return all(map(looks_like_number, _split(cell))) or looks_like_number(cell)


def _without_total_columns(body: Table) -> Table:
    if not body.header:
        return body
    turned = [as_cells(body.header), *map(as_cells, zip(*body.columns, strict=True))]
    sideways = replace(body, header=[""] * len(turned), columns=turned, lines=np.arange(len(body.header)))
    (kept,) = without_totals([sideways], any_names=True)
    notes = [f"the column {heading!r} sums up the others, and was left out." for heading in body.header[len(kept) :]]
    return body.only(range(len(kept))).noting(*notes)


def _in_order_of_rows(body: Table, rows: list[str], columns: list[str]) -> tuple[Table, list[str]]:
    """In a symmetric game the diagonal is where both play alike, however the columns were arranged."""
    if len(rows) != len(columns):
        raise InputError(
            f"a symmetric game has as many rows as columns, and this grid has {len(rows)} and {len(columns)}."
        )
    wanted, given = ([label.casefold() for label in labels] for labels in (rows, columns))
    if len(set(wanted)) < len(wanted) or set(wanted) != set(given):
        return body, columns
    return body.only(list(map(given.index, wanted))), rows


def _pairs(body: Table) -> Table | None:
    """The grid with two columns in place of each, or None if its cells hold one number each."""
    columns = [body.texts(place) for place in range(len(body.header))]
    cells = [cell for column in columns for cell in column]
    plainly = any(_BETWEEN_PAYOFFS.search(cell) or re.fullmatch(r"[(\[].+,.+[)\]]|.+,[-+].+", cell) for cell in cells)
    # Where the comma may be the decimal mark, 3,1 alone is no sign of two payoffs.
    by_comma = body.usual_decimal == "." and all("," in cell for cell in cells)
    if all(map(_THOUSANDS.fullmatch, cells)) or not (plainly or by_comma):
        return None
    halves: list[np.ndarray] = []
    for heading, column in zip(body.header, columns, strict=True):
        pairs = [_split(cell) for cell in column]
        for row, pair in enumerate(pairs):
            if len(pair) != 2:
                raise InputError(
                    f"{body.place(row)}, column {heading!r}: expected two payoffs (3, 1), got {column[row]!r:.30}."
                )
        halves += map(as_cells, zip(*pairs, strict=True))
    return replace(body, header=[heading for heading in body.header for _ in PLAYERS], columns=halves)


def _split(cell: str) -> list[str]:
    if re.fullmatch(r"\([^()]*\)|\[.*\]", cell):
        cell = cell[1:-1]
    return _BETWEEN_PAYOFFS.split(cell) if _BETWEEN_PAYOFFS.search(cell) else cell.split(",")


def _payoffs(body: Table) -> np.ndarray:
    return fractions(body.numerals(range(len(body.header)))).T
