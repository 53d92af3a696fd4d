"""Documents: scenarios as the nested dictionaries that their files hold."""

import dataclasses
import functools
import inspect
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tomli_w

from cajole.errors import InputError, at, choose, unknown

PYTHON_MARK = "<python "

_ENTRY = re.compile(r" +([^\s\[\]{].*),\n")
_INNERMOST_LIST = re.compile(rf"\[\n((?:{_ENTRY.pattern})++) *\]")


def as_toml(document: Mapping[str, Any]) -> str:
    """`document` as TOML. A function or a user's class cannot be written down, so only its name is."""
    # tomli_w gives every entry of a list a line of its own, which buries a pair of bounds.
    return _INNERMOST_LIST.sub(
        lambda found: f"[{', '.join(_ENTRY.findall(found[1]))}]", tomli_w.dumps(storable(document))
    )


def meaning(toml: str) -> str:
    """TOML text in one spelling, so that a checkpoint still matches when another release lays its scenario out anew."""
    return json.dumps(tomllib.loads(toml), sort_keys=True)


def settings(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    changed = {}
    for field in dataclasses.fields(instance):
        value = getattr(instance, field.name)
        default: Any = field.default
        if field.init and not np.array_equal(value, default):
            changed[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    return changed


def written(value: Any) -> Any:
    """How a file states `value`. A dataclass of ours is its name and settings, and a user's own stays itself."""
    if isinstance(value, list):
        return list(map(written, value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not (dataclasses.is_dataclass(value) and type(value).__module__.startswith("cajole.")):
        return value
    return value if getattr(value, "opaque", False) else _named_settings(value)


def _named_settings(value: Any) -> Any:
    own = value.settings() if hasattr(value, "settings") else settings(value)
    options = {key: written(option) for key, option in own.items() if key != "name"}
    if not hasattr(value, "name"):
        return options
    return {"name": value.name, **options} if options else value.name


_signature = functools.lru_cache(maxsize=64)(inspect.signature)
"""A large market builds one learner and one defence for each of its players."""


def build(kind: Callable[..., Any], table: Any) -> Any:
    """`kind(**table)`, or an error that names the key which is unknown or missing."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table of keys, got {table!r:.60}.")
    parameters = _signature(kind).parameters
    if strangers := table.keys() - parameters.keys():
        raise unknown("key", min(strangers), parameters)
    for key, parameter in parameters.items():
        if key not in table and parameter.default is parameter.empty:
            raise InputError(f"the key {key!r} is missing. Add it.")
    return kind(**table)


def build_named(what: str, given: Any, kinds: Mapping[str, Callable[..., Any]], default: str) -> Any:
    """The object for a name, for a table such as `{ name = "mask", flip = 0.25 }`, or for None."""
    if not isinstance(given, Mapping):
        return choose(what, given or default, kinds)()
    with at(what):
        options = dict(given)
        return build(choose(what, str(options.pop("name", default)), kinds), options)


def storable(value: Any) -> Any:
    """`value` in what TOML and JSON hold. A function or a user's class leaves only its name."""
    if isinstance(value, Mapping):
        return {key: storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, np.ndarray | np.generic):
        return storable(value.tolist())
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, str | int | float):
        return value
    return f"{PYTHON_MARK}{getattr(value, '__name__', type(value).__name__)}>"
