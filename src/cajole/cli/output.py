"""What every command does around its work: progress, errors, exit status, and printing."""

import json
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console

from cajole import progress
from cajole.errors import CajoleError, InputError

if TYPE_CHECKING:
    from cajole.results import Result

QUIET_SECONDS = 0.5
"""Work shorter than this shows no progress."""

REDRAW_SECONDS = 0.1
BAR_WIDTH = 24

LOGGED_SECONDS = 10.0
"""How often progress is reported where standard error is not a terminal."""


@contextmanager
def command(*outputs: Path | None, overwrite: bool = False, resumed: Path | None = None) -> Iterator[None]:
    """Run a command's body. The files that it will write are checked first, so that no work is lost.

    `resumed` is an output that may exist, and that the job itself judges.
    """
    try:
        paths = [path for path in outputs if path]
        if paths:
            from cajole.results import check_writable

            named = [path.resolve() for path in (*paths, resumed) if path]
            if len(set(named)) < len(named):
                raise InputError("two outputs have the same file name. Give each its own.")
            for path in paths:
                check_writable(path, overwrite=overwrite)
        with progress.listening(_shown):
            yield
    except BrokenPipeError:
        raise
    except (CajoleError, OSError, MemoryError) as error:
        complain(error)
        raise typer.Exit(exit_status(error)) from None


def exit_status(error: BaseException) -> int:
    return 2 if isinstance(error, InputError) else 1


def complain(error: BaseException) -> None:
    from cajole.report.terminal import text

    words = "out of memory." if isinstance(error, MemoryError) else str(error)
    Console(stderr=True, soft_wrap=True).print(text("error: ", "bold red") + text(words))


def present(
    result: "Result", *, as_json: bool, report: Path | None = None, overwrite: bool = False, details: bool = False
) -> None:
    """Write the report, if one is wanted, and print the result."""
    if report:
        write_report([result], report, overwrite)
    if as_json:
        print_json(result.to_json())
    else:
        from cajole.report.terminal import console_for_output, show

        show(result, console_for_output(), details=details)


def write_report(results: list["Result"], path: Path, overwrite: bool) -> None:
    from cajole.report.html import write_report

    write_report(results, path, command=shlex.join(["cajole", *sys.argv[1:]]), overwrite=overwrite)


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False, indent=2 if sys.stdout.isatty() else None))


@contextmanager
def _shown(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """The outermost task's progress on standard error, as one line that rewrites itself on a terminal."""
    live, started = sys.stderr.isatty(), time.monotonic()
    done, shown = 0.0, False
    due = started + (QUIET_SECONDS if live else LOGGED_SECONDS)

    def advance(amount: float) -> None:
        nonlocal done, due, shown
        done += amount
        now = time.monotonic()
        if now < due or not (done and total):
            return
        due, shown = now + (REDRAW_SECONDS if live else LOGGED_SECONDS), True
        share = min(done / total, 1.0)
        bar = ("#" * round(BAR_WIDTH * share)).ljust(BAR_WIDTH, ".")
        line = f"{label} {bar} {share:4.0%}, {(now - started) * (1 / share - 1):,.0f} s left"
        print(f"\r\x1b[K{line}" if live else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        with progress.listening(None):
            yield advance
    finally:
        if live and shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
