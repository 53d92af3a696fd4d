"""The `[auction]` table of a scenario."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import StrictBool, StrictStr, create_model

from cajole.errors import InputError, at
from cajole.files.schema import Number, Section, validate
from cajole.games.auction import Auction, JointValues, RandomValue
from cajole.games.auction.values import as_chances

_KEYS: dict[str, Any] = {field.name: (Any, field.default) for field in fields(Auction)}
_KEYS |= dict.fromkeys(("tick", "reserve", "ceiling", "demand", "supply"), (Number, None))
_KEYS |= {"overbidding": (StrictBool, False), "names": (list[StrictStr], None), "notes": (list[StrictStr], ())}
AuctionTable: Any = create_model("Auction", __base__=Section, **_KEYS)


class _Histogram(Section):
    values: list[Any] | None = None
    costs: list[Any] | None = None
    probabilities: list[Any] | None = None
    counts: list[Any] | None = None
    weights: list[Any] | None = None


class _Draws(Section):
    rows: list[Any]
    weights: tuple[Any, ...] = ()


class _File(Section):
    file: Any
    value: StrictStr | None = None
    bidder: StrictStr | None = None
    round: StrictStr | None = None
    weights: StrictStr | None = None
    columns: list[StrictStr] | None = None


def auction_of(table: Section, folder: Path) -> Auction:
    """The auction that `table` describes. A file of values is looked for in `folder`."""
    stated = dict(table)
    for key, word in {"values": "bidder", "costs": "seller"}.items():
        if isinstance(given := stated[key], list):
            stated[key] = [_of_one(each, f"{word} {number}", folder) for number, each in enumerate(given, 1)]
        elif isinstance(given, Mapping) and not _is_distribution(given):
            stated[key] = {name: _of_one(each, name, folder) for name, each in given.items()}
        elif given is not None:
            with at(key):
                stated[key] = _distribution({"file": given} if isinstance(given, str) else given, folder)
    return Auction(**stated)


def _of_one(given: Any, bidder: str, folder: Path) -> Any:
    with at(bidder):
        value = _distribution(given, folder)
        if isinstance(value, JointValues | dict):
            raise InputError(
                "this is a table of several bidders. Give it in place of the list, or name one column as value."
            )
        return value


def _is_distribution(table: Mapping[str, Any]) -> bool:
    """If not, its keys are the bidders' names."""
    return bool(table.keys() & {"file", "rows", *_Histogram.model_fields})


def _distribution(given: Any, folder: Path) -> Any:
    if not isinstance(given, Mapping):
        return given
    if "file" in given:
        from cajole.files.values import read_values

        options = dict(validate(_File, given))
        source = options.pop("file")
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"file: expected the name of a file in quotes, got {source!r:.60}.")
        return read_values(folder / source, **options)
    if "rows" in given:
        return JointValues(**dict(validate(_Draws, given)))
    return _histogram(validate(_Histogram, given))


def _histogram(table: _Histogram) -> RandomValue:
    values = table.costs if table.values is None else table.values
    if values is None or (table.values and table.costs):
        raise InputError("a histogram needs one list of values, as in { values = [1, 2], counts = [30, 10] }.")
    stated = table.model_fields_set - {"values", "costs"}
    if len(stated) > 1:
        raise InputError(f"give {' or '.join(sorted(stated))}, but only one of them.")
    if values and (weights := table.counts or table.weights):
        return RandomValue(values, as_chances(weights, len(values), "values").tolist())
    return RandomValue(values, table.probabilities or ())
