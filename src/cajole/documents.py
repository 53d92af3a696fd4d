"""Documents: scenarios as the nested dictionaries that their files hold."""

import dataclasses
import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np
import tomli_w

PYTHON_MARK = "<python "

_ENTRY = re.compile(r" +([^\s\[\]{].*),\n")
_INNERMOST_LIST = re.compile(rf"\[\n((?:{_ENTRY.pattern})++) *\]")


def as_toml(document: Mapping[str, Any]) -> str:
    """`document` as TOML. A function or a user's class cannot be written down, so only its name is."""
    # tomli_w gives every entry of a list a line of its own, which buries a pair of bounds.
    return _INNERMOST_LIST.sub(
        lambda found: f"[{', '.join(_ENTRY.findall(found[1]))}]", tomli_w.dumps(_storable(document))
    )


def meaning(toml: str) -> str:
    """TOML text in one spelling, so that a checkpoint still matches when another release lays its scenario out anew."""
    return json.dumps(tomllib.loads(toml), sort_keys=True)


def settings(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    changed = {}
    for field in dataclasses.fields(instance):
        value = getattr(instance, field.name)
        if field.init and not np.array_equal(value, field.default):  # type: ignore[arg-type]
            changed[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    return changed


def _storable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, np.ndarray | np.generic):
        return _storable(value.tolist())
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    if isinstance(value, str | int | float):
        return value
    return f"{PYTHON_MARK}{getattr(value, '__name__', type(value).__name__)}>"
