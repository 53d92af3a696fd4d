"""The saved state of a live agent: named arrays in plain JSON values, with a checksum."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from cajole.checks import MOST_ROUNDS, as_count
from cajole.engine.random import STREAM_WORDS
from cajole.engine.tables import Table
from cajole.engine.tree import flatten, map_leaves, unflatten
from cajole.errors import InputError
from cajole.games.game import State
from cajole.results import checksum, plain

FORMAT, FORMAT_VERSION = "cajole-agent", 2
"""Version 1 had no checksum."""


class Progress(NamedTuple):
    """How far an agent has come.

    Attributes:
        rounds: How many rounds it has learned from.
        asked: Whether an action is waiting for its outcome.
        memory: Its learner's and its defence's state, and its latest move.
        stream: The words of its random stream, if it has a seed.
    """

    rounds: int
    asked: bool
    memory: State
    stream: list[int]


def written_state(settings: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    """The state of an agent that was made with `settings`."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": plain(settings),
        "rounds": progress.rounds,
        "asked": progress.asked,
        "memory": plain(_as_arrays(progress.memory)),
        # As text, since many readers of JSON round whole numbers of 64 bits.
        "stream": [f"{word:016x}" for word in progress.stream] or None,
        "checksum": _checksum(progress),
    }


def check_format(state: Any) -> None:
    """Refuse what is not a state that this version reads."""
    if not isinstance(state, Mapping) or state.get("format") != FORMAT:
        raise InputError("this is not the state of an agent. Give what state() returned, or save() wrote.")
    if (version := state.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"the state has format {version!r:.20}, and this cajole reads {FORMAT_VERSION}. Upgrade it.")


def check_settings(state: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """Refuse the state of an agent with other `settings`."""
    for name, own in plain(settings).items():
        with refusing_damage():
            saved = state["settings"][name]
        if saved != own:
            raise InputError(f"the state has {name} {saved!r:.60}, and this agent {own!r:.60}. Make the agent alike.")


def read_progress(state: Mapping[str, Any], like: State) -> Progress:
    """What `state` holds, for an agent whose memory is shaped as `like`."""
    with refusing_damage():
        shapes = _as_arrays(like)
        numbers = flatten(state["memory"], shapes)
        memory = map_leaves(_as_before, like, unflatten(numbers, shapes))
        words = [int(state["stream"][index], 16) for index in range(STREAM_WORDS if state["settings"]["seeded"] else 0)]
        progress = Progress(as_count(state["rounds"], "rounds", 0, MOST_ROUNDS), bool(state["asked"]), memory, words)
        if not np.isfinite(numbers).all() or not all(0 <= word < 2**64 for word in words):
            raise ValueError("a number is out of range")
        if state["format_version"] > 1 and state["checksum"] != _checksum(progress):
            raise ValueError("the checksum does not match")
    return progress


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn whatever goes wrong inside, while a state is read, into one short error."""
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError):
        raise InputError("the state is damaged: a part is missing or was changed. Restore an earlier one.") from None


def _as_arrays(memory: State) -> State:
    return map_leaves(lambda leaf: leaf.to_array() if isinstance(leaf, Table) else leaf, memory)


def _as_before(pattern: Any, array: np.ndarray) -> Any:
    return Table(array) if isinstance(pattern, Table) else array


def _checksum(progress: Progress) -> str:
    arrays = _as_arrays(progress.memory)
    # Adding 0 drops the sign of a zero, which some writers of JSON do too.
    numbers = {"memory": (("entry",), flatten(arrays, arrays) + 0.0)}
    return checksum(numbers, {"rounds": progress.rounds, "asked": progress.asked, "stream": progress.stream})
