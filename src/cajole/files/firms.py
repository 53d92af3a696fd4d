"""Tables of firms: a row for each firm, and a column for each of a market's keys."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cajole.errors import MOST_NAMES_LISTED, InputError, at
from cajole.files.tables import Table, TableSource, key_without_unit, name_of, read_table, source_place

NAME_WORDS = ("name", "firm", "player", "bidder", "company")
PART_WORDS = ("plant", "product")
"""These name a row before the words above do, in a table that has owners."""
SHORTEST_ABBREVIATION = 3


def read_firms(
    source: TableSource,
    keys: Sequence[str],
    mapped: Mapping[str, Any],
    unset: Collection[str],
    required: Collection[str],
    labels: Collection[str] = (),
) -> tuple[list[dict[str, Any]], tuple[str, ...]]:
    """Read a table of firms. A unit in brackets is ignored, and `value_1`, `value_2`, ... make a list.

    Args:
        source: A file or a data frame.
        keys: The market's keys that may differ by firm.
        mapped: For `name` or any of the `keys`, the heading of its column, or a list of headings.
        unset: The keys that the market does not give for all firms at once.
        required: Those of them that have no default.
        labels: The keys that hold text, such as `owner`.

    Returns:
        The keys and values of each firm, and notes on what was left out.
    """
    chosen = {name: [given] if isinstance(given, str) else list(given) for name, given in mapped.items()}
    expected = {_stem(heading) for group in chosen.values() for heading in group} | {*NAME_WORDS, *PART_WORDS, *keys}
    table = read_table(source, lambda heading: _stem(heading) in expected)
    with at(source_place(source)):
        found = {name: list(map(table.column, group)) for name, group in chosen.items()}
        for name in keys:
            if name not in found and (places := _columns_named(table, name, _unused(table, found))):
                found[name] = places
        if "name" not in found:
            found["name"] = _name_column(table, _unused(table, found), PART_WORDS if "owner" in found else ())
        _check_absent(table, found, [name for name in keys if name in unset and name not in found], required)
        if found.keys() == {"name"}:
            raise _no_column(table, keys[0], keys, _unused(table, found))
        firms = _named(table, found["name"])
        for name in found.keys() & set(labels):
            for firm, label in zip(firms, table.labels(found[name][0]), strict=True):
                firm[name] = label
        groups = {name: places for name, places in found.items() if name != "name" and name not in labels}
        values = table.floats([place for places in groups.values() for place in places]).tolist()
        for firm, row in zip(firms, values, strict=True):
            numbers = iter(row)
            for name, places in groups.items():
                firm[name] = [next(numbers) for _ in places] if len(places) > 1 else next(numbers)
    return firms, table.notes_on(name_of(source), [place for places in found.values() for place in places])


def _unused(table: Table, found: Mapping[str, list[int]]) -> list[int]:
    used = {place for places in found.values() for place in places}
    return [place for place in range(len(table.header)) if place not in used]


def _columns_named(table: Table, name: str, among: Sequence[int]) -> list[int]:
    """The column of a key, or its numbered columns in order."""
    places = [place for place in among if _stem(table.header[place]) == name]
    numbered = {_parts(table.header[place])[1]: place for place in places}
    if len(places) > 1 and sorted(numbered) != list(range(1, len(places) + 1)):
        headings = ", ".join(repr(table.header[place]) for place in places)
        raise InputError(f"the columns {headings} give the same thing. Keep one, or number them.")
    return [numbered[number] for number in sorted(numbered)]


def _name_column(table: Table, among: Sequence[int], preferred: Sequence[str]) -> list[int]:
    """The column called `name` or the like; else one such as `Company name`; else a data frame's index of text."""
    exact = [place for word in (*preferred, *NAME_WORDS) for place in among if _stem(table.header[place]) == word]
    texts = [place for place in among if not table.is_numeric(place) and len(set(table.labels(place))) == len(table)]
    longer = [place for word in NAME_WORDS for place in texts if word in _stem(table.header[place]).split("_")]
    index = [place for place in texts if place == 0 and not table.header[0]]
    return [*exact, *longer, *index][:1]


def _named(table: Table, places: Sequence[int]) -> list[dict[str, Any]]:
    if not places:
        return [{} for _ in range(len(table))]
    names = [" ".join(filter(None, parts)) for parts in zip(*map(table.labels, places), strict=True)]
    if "" in names:
        raise InputError(f"{table.place(names.index(''))}: the firm has no name. Give it one, or delete the row.")
    return [{"name": name} for name in names]


def _check_absent(
    table: Table, found: Mapping[str, list[int]], absent: Sequence[str], required: Collection[str]
) -> None:
    """Refuse a table that lacks a key with no default, or whose column for a key would be ignored in silence."""
    unused = _unused(table, found)
    if missing := [name for name in absent if name in required]:
        raise _no_column(table, missing[0], missing, unused)
    for place in unused:
        heading = table.header[place]
        for name in absent:
            if table.is_numeric(place) and _resembles(_stem(heading), name):
                raise InputError(
                    f"{table.header_place}: unknown column {heading!r}. Did you mean {name!r}? If so, add "
                    f'columns = {{ {name} = "{heading}" }} to [market]. If not, give {name} there, once for all firms.'
                )


def _resembles(stem: str, name: str) -> bool:
    """Whether a heading is a key misspelt, or holds each of its words in full or cut short, as `min_output` does."""
    words = [word.rstrip(".") for word in stem.split("_")]

    def holds(part: str) -> bool:
        shortened = any(part.startswith(word) for word in words if len(word) >= SHORTEST_ABBREVIATION)
        return shortened or part in words or f"{part}s" in words

    return all(map(holds, name.split("_"))) or bool(difflib.get_close_matches(stem, [name], cutoff=0.8))


def _no_column(table: Table, name: str, wanted: Sequence[str], unused: Sequence[int]) -> InputError:
    spare = [table.header[place] for place in unused if table.header[place] and table.is_numeric(place)]
    if table.header_line and all(heading[:1].isdigit() for heading in spare) and spare:
        return InputError(f"{table.header_place}: no column is named {name!r}. Add a header.")
    if not spare:
        return InputError(f"{name!r} is missing. Add a column for it, or give it in [market], once for all firms.")
    entries = ", ".join(f'{each} = "..."' for each in wanted)
    return InputError(
        f"{table.header_place}: no column is named {' or '.join(map(repr, wanted))}. Map yours in [market], with "
        f"columns = {{ {entries} }}. Choose from: {', '.join(spare[: 2 * MOST_NAMES_LISTED])}."
    )


def _stem(heading: str) -> str:
    return _parts(heading)[0]


def _parts(heading: str) -> tuple[str, int]:
    """What a heading such as `Value 2 (EUR)` names, and its number or 0."""
    words = key_without_unit(heading)
    numbered = re.fullmatch(r"(.*?)_?([0-9]{1,4})", words)
    return (numbered[1], int(numbered[2])) if numbered and numbered[1] else (words, 0)
