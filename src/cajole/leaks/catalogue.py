"""The built-in defences by name, and a defence from whatever a user gives for one."""

from collections.abc import Mapping
from typing import Any

from cajole.documents import build_named
from cajole.errors import InputError
from cajole.leaks.adjust import Adjust
from cajole.leaks.defences import Defence, Delay, Mask, Refresh
from cajole.leaks.guard import Guard

DEFENCES: dict[str, type[Defence]] = {kind.name: kind for kind in (Defence, Refresh, Mask, Delay, Guard, Adjust)}


def as_defence(given: Any) -> Defence:
    """The defence for a `Defence`, a name, settings such as `{"name": "mask", "flip": 0.25}`, or None."""
    if given is None or isinstance(given, str | Mapping):
        return build_named("defence", given, DEFENCES, Defence.name)
    if not isinstance(given, Defence):
        raise InputError(f"expected a defence or the name of one, got {given!r:.60}.")
    return given
