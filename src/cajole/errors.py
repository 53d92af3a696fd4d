"""The errors that cajole raises on purpose. Each message names the place, the cause and the fix."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

MOST_NAMES_LISTED = 12


class CajoleError(Exception):
    """An error whose message is meant for the user."""


class InputError(CajoleError, ValueError):
    """The input is malformed, inconsistent or past a stated limit."""


class UnknownName(InputError):
    """A key or name is none of the valid ones."""


class TooLargeError(InputError):
    """A game is past a stated limit of a solver. Simulation may still answer."""


class WriteError(CajoleError, OSError):
    """A file could not be written, as when the disk is full."""


class SolverError(CajoleError, RuntimeError):
    """A solver did not reach an answer that can be trusted."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}" if str(place) else str(error),)
        raise


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    by_lower_case = {option.lower(): option for option in valid}
    options = list(by_lower_case.values())
    typed = str(name)[:100]
    message = f"unknown {what} {typed!r}."
    if nearest := difflib.get_close_matches(typed.lower(), by_lower_case, n=1, cutoff=0.5):
        message += f" Did you mean {by_lower_case[nearest[0]]!r}?"
    if options:
        message += f" Choose from: {listing(options)}."
    return UnknownName(message)


def listing(names: Sequence[str], joint: str = "", most: int = MOST_NAMES_LISTED) -> str:
    """Names with commas between them, and `joint` before the last. Past the `most`, the rest are only counted."""
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"
    if joint and len(names) > 1:
        return f"{', '.join(names[:-1])} {joint} {names[-1]}"
    return ", ".join(names)


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """`options[name]`, or the error that lists the valid names."""
    if not isinstance(name, str) or name not in options:
        raise unknown(what, name, options)
    return options[name]
