"""Bidders' values or costs from a table: as histograms, or as draws that belong together."""

from collections.abc import Sequence

import numpy as np

from cajole.checks import check_one_spelling
from cajole.errors import InputError, at, listing
from cajole.files.tables import Table, TableSource, key, key_without_unit, name_of, read_table, source_place
from cajole.games.auction import JointValues, RandomValue
from cajole.games.auction.values import as_chances

USUAL_HEADINGS = {
    "value": ("value", "cost", "price", "bid", "cpm"),
    "bidder": ("bidder", "buyer", "seller", "advertiser", "supplier", "dsp"),
    "round": ("round", "auction", "auction_id", "impression_id", "request_id", "tender", "tender_id", "lot"),
    "weights": ("weight", "weights", "count", "counts", "probability", "frequency"),
}
"""The headings under which each kind of column is found unasked."""
LABEL_WORDS = {
    "id", "index", "no", "row", "round", "date", "time", "timestamp", "year", "month", "day", "hour", "unnamed:",
}  # fmt: skip
"""A column of numbers whose heading has one of these words labels the rows, and is no bidder's."""

Values = JointValues | dict[str, RandomValue] | RandomValue


def read_values(
    source: TableSource,
    *,
    value: str | None = None,
    bidder: str | None = None,
    round: str | None = None,
    weights: str | None = None,
    columns: Sequence[str] | None = None,
) -> Values:
    """Read what `Auction` takes as `values` or `costs`. A column with a usual heading need not be named.

    Args:
        source: A CSV, Excel or Parquet file, or a data frame.
        value: The column of values. Without one, each row is a joint draw with a column for each bidder.
        bidder: The column that says whose value a row holds.
        round: The column that says which rows were drawn together. A bidder who is absent from a round has the value 0.
        weights: The column of counts or probabilities. By default all rows, or all rounds, are equally likely.
        columns: The bidders' columns in a table of joint draws. By default, all that hold numbers and are no labels.

    Returns:
        Joint draws, if rows or rounds tie the bidders together. Otherwise a histogram for each bidder by name or, if
        the table names no bidders, one histogram. Their `notes` say how the table was read.

    Raises:
        InputError: With the place in the table, the cause and the fix.
    """
    named = {"value": value, "bidder": bidder, "round": round, "weights": weights}
    expected = {key(name) for name in (*named.values(), *(columns or ())) if name}.union(*USUAL_HEADINGS.values())
    table = read_table(source, lambda heading: not expected.isdisjoint([heading, key_without_unit(heading)]))
    with at(source_place(source)):
        # Where the bidders' columns are named, only the weights are looked for unasked.
        sought = [role for role, name in named.items() if name or role == "weights" or not columns]
        found = {role: _column(table, role, named[role]) for role in sought}
        places = {role: place for role, place in found.items() if place is not None}
        if "bidder" in places and "value" not in places:
            places["value"] = _only_numbers(table, places)
        if "value" not in places:
            return _wide(table, name_of(source), places, columns)
        if columns:
            raise InputError("give columns, one for each bidder, or one column as value, but not both.")
        roles = listing([f"{role} = {table.header[place]!r}" for role, place in places.items()])
        notes = (
            f"In {name_of(source)}, the columns read are {roles}.",
            *table.notes_on(name_of(source), places.values()),
        )
        return _long(table, places, notes)


def _column(table: Table, role: str, name: str | None) -> int | None:
    if name:
        return table.column(name)
    usual = USUAL_HEADINGS[role]
    places = [place for place, heading in enumerate(table.header) if key_without_unit(heading) in usual]
    if len(places) > 1:
        headings = [repr(table.header[place]) for place in places]
        raise InputError(f"{listing(headings, 'or')} could be the {role}. Say which, as in {role} = {headings[0]}.")
    return places[0] if places else None


def _only_numbers(table: Table, places: dict[str, int]) -> int:
    """Beside a column of bidders, the one column that can hold their values."""
    candidates = _unused_numbers(table, places)
    if len(candidates) != 1:
        example = table.header[candidates[0]] if candidates else "bid"
        raise InputError(
            f"the table has a column of bidders. Say which column holds their values, as in value = {example!r}."
        )
    return candidates[0]


def _unused_numbers(table: Table, places: dict[str, int]) -> list[int]:
    others = [place for place in range(len(table.header)) if place not in places.values()]
    return [place for place in others if table.is_numeric(place) and not _is_label(table.header[place])]


def _wide(table: Table, name: str, places: dict[str, int], columns: Sequence[str] | None) -> JointValues:
    """A row for each draw and a column for each bidder."""
    own = [table.column(column) for column in columns] if columns else _unused_numbers(table, places)
    if not own:
        raise InputError(
            "no column holds numbers that could be values. Name the bidders' columns with columns = [...]."
        )
    rows, names = table.floats(own, empty=np.nan), [table.header[place] for place in own]
    notes = [f"In {name}, each row is one joint draw for {listing(names, 'and')}."]
    notes += table.notes_on(name, [*own, *places.values()])
    return _joint(rows, _weights(table, places), names, notes)


def _long(table: Table, places: dict[str, int], notes: Sequence[str]) -> Values:
    """A row for each value."""
    values, weights = table.floats([places["value"]])[:, 0], _weights(table, places)
    if "bidder" not in places:
        return _histogram(values, weights, notes)
    names, bidders = _numbered(table, places["bidder"])
    check_one_spelling("bidder", names)
    if "round" not in places:
        return {name: _histogram(values[bidders == i], weights[bidders == i], notes) for i, name in enumerate(names)}
    labels, rounds = _numbered(table, places["round"])
    _, first = np.unique(rounds * len(names) + bidders, return_index=True)
    if repeated := np.setdiff1d(np.arange(len(table)), first).tolist():
        row = repeated[0]
        raise InputError(
            f"{table.place(row)}: {names[bidders[row]]} is in {labels[rounds[row]]!r} twice. Keep one row."
        )
    rows, by_round = np.full((len(labels), len(names)), np.nan), np.zeros(len(labels))
    rows[rounds, bidders], by_round[rounds] = values, weights
    if (differing := np.flatnonzero(by_round[rounds] != weights)).size:
        raise InputError(f"{table.place(differing[0])}: the rows of one round have different weights. Give them one.")
    return _joint(rows, by_round, names, notes)


def _joint(rows: np.ndarray, weights: np.ndarray, names: Sequence[str], notes: Sequence[str]) -> JointValues:
    return JointValues(np.nan_to_num(rows), weights, names=names, notes=notes, absences=int(np.isnan(rows).sum()))


def _histogram(values: np.ndarray, weights: np.ndarray, notes: Sequence[str]) -> RandomValue:
    return RandomValue(values.tolist(), as_chances(weights, len(values), "values").tolist(), notes=notes)


def _weights(table: Table, places: dict[str, int]) -> np.ndarray:
    """An empty count is an empty bin."""
    return table.floats([places["weights"]], empty=0.0)[:, 0] if "weights" in places else np.ones(len(table))


def _numbered(table: Table, place: int) -> tuple[list[str], np.ndarray]:
    """A column's labels in the order of their first rows, and the position of each row's label among them."""
    if (empty := np.flatnonzero(table.empty_cells(place))).size:
        raise InputError(f"{table.place(empty[0])}, column {table.header[place]!r}: the cell is empty. Fill it in.")
    positions: dict[str, int] = {}
    numbers = np.array([positions.setdefault(label, len(positions)) for label in table.labels(place)])
    return list(positions), numbers


def _is_label(heading: str) -> bool:
    return not heading or not LABEL_WORDS.isdisjoint(key(heading).split("_"))
