"""Long computations announce their progress here, and whoever cares listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path

Advance = Callable[[float], None]
Listener = Callable[[str, float], AbstractContextManager[Advance]]

drafts: set[Path] = set()
"""The files being written now, for whoever must end the process without unwinding it."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the tasks started inside to `listener(label, total)`. None silences them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(label: str, total: float) -> AbstractContextManager[Advance]:
    """Announce `total` units of work; call what this yields with each amount done."""
    listener = _listener.get()
    return listener(label, total) if listener else nullcontext(lambda done: None)


def part_of(advance: Advance, amount: float) -> AbstractContextManager[None]:
    """Count each task started inside as `amount` of an outer task, instead of showing it."""
    return listening(lambda label, total: nullcontext(lambda done: advance(amount * done / total)))
