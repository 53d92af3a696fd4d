"""Long computations announce their progress here, and the main jobs show it on standard error."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

Advance = Callable[[float], None]
Listener = Callable[[str, float], AbstractContextManager[Advance]]

QUIET_ON_TERMINAL, QUIET_ELSEWHERE = 0.5, 1.5
"""The seconds before progress first shows. With the start of Python and the printing, the second stays under two."""
REDRAW_SECONDS, LOG_SECONDS = 0.1, 5.0
STEADY_SECONDS = 5.0
"""A task must have advanced for this long before its pace tells how much time is left."""
BAR_WIDTH = 20

drafts: set[Path] = set()
"""The files being written now, for whoever must end the process without unwinding it."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(label: str, total: float) -> AbstractContextManager[Advance]:
    """Announce `total` units of work; call what this yields with each amount done."""
    return (_listener.get() or _unheard)(label, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the tasks started inside to `listener(label, total)`. None silences them."""
    token = _listener.set(listener or _unheard)
    try:
        yield
    finally:
        _listener.reset(token)


def part_of(advance: Advance, amount: float) -> AbstractContextManager[None]:
    """Count each task started inside as `amount` of an outer task, instead of showing it."""
    return listening(lambda label, total: nullcontext(lambda done: advance(amount * done / total)))


@contextmanager
def shown(job: str) -> Iterator[None]:
    """Show that `job` is under way, unless it is part of another or `CAJOLE_PROGRESS` is 0."""
    if _listener.get() or sys.stderr is None or os.environ.get("CAJOLE_PROGRESS") == "0":
        yield
        return
    display = _Display(job, sys.stderr)
    try:
        with listening(display):
            yield
    finally:
        display.close()


def finish() -> None:
    """Stop showing the job that is under way, so that its result can be printed."""
    if isinstance(display := _listener.get(), _Display):
        display.close()


def _unheard(label: str, total: float) -> AbstractContextManager[Advance]:
    return nullcontext(lambda done: None)


@dataclass
class _Task:
    label: str
    total: float
    done: float = 0.0
    # The pace is taken from the first advance on, since compiling comes before it.
    first_time: float = 0.0
    first_done: float = 0.0

    def advance(self, amount: float) -> None:
        if not self.done:
            self.first_time, self.first_done = time.monotonic(), amount
        self.done += amount

    def __str__(self) -> str:
        done = min(self.done, self.total)
        share = done / self.total if self.total else 0.0
        line = f"{self.label} {('#' * round(BAR_WIDTH * share)).ljust(BAR_WIDTH, '.')} {share:.0%}".lstrip()
        seconds, advanced = time.monotonic() - self.first_time, done - self.first_done
        if advanced > 0 and seconds > STEADY_SECONDS:
            line += f", {seconds * (self.total - done) / advanced:,.0f} s left"
        return line


class _Display:
    """A job and its outermost task, as a line that rewrites itself or, in a log, as a line now and then.

    It has a thread of its own, so that it also shows while a compiler or a solver announces nothing.
    """

    def __init__(self, job: str, stream: TextIO) -> None:
        self._job, self._stream, self._started = job, stream, time.monotonic()
        self._task: _Task | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()

    @contextmanager
    def __call__(self, label: str, total: float) -> Iterator[Advance]:
        self._task = _Task("" if label == self._job else label, total)
        try:
            with listening(None):
                yield self._task.advance
        finally:
            self._task = None

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _show(self) -> None:
        # A job must not fail because its log was closed.
        with suppress(OSError, ValueError):
            on_terminal = self._stream.isatty()
            if self._closed.wait(QUIET_ON_TERMINAL if on_terminal else QUIET_ELSEWHERE):
                return
            in_notebook = type(self._stream).__module__.startswith("ipykernel")
            if on_terminal or in_notebook:
                self._redraw()
            else:
                self._log()

    def _redraw(self) -> None:
        width, room = 0, shutil.get_terminal_size().columns - 1
        while not self._closed.is_set():
            line = self._line()[:room].ljust(width)
            print(f"\r{line}", end="", file=self._stream, flush=True)
            width = len(line)
            self._closed.wait(REDRAW_SECONDS)
        print(f"\r{' ' * width}\r", end="", file=self._stream, flush=True)

    def _log(self) -> None:
        while not self._closed.is_set():
            print(self._line(), file=self._stream, flush=True)
            self._closed.wait(LOG_SECONDS)

    def _line(self) -> str:
        job, current = f"{self._job}, {time.monotonic() - self._started:,.0f} s", self._task
        return f"{job}: {current}" if current else job
