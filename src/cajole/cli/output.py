"""What every command does around its work: progress, errors, exit status, and printing."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console

from cajole import progress
from cajole.errors import CajoleError, InputError

if TYPE_CHECKING:
    from cajole.results import Result


@contextmanager
def command(job: str, *outputs: Path | None, overwrite: bool = False, resumed: Path | None = None) -> Iterator[None]:
    """Run a command's body, shown as `job`. The files that it will write are checked first, so that no work is lost.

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
        with progress.shown(job):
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

        progress.finish()
        show(result, console_for_output(), details=details)


def write_report(results: list["Result"], path: Path, overwrite: bool) -> None:
    from cajole.report.html import write_report

    write_report(results, path, command=shlex.join(["cajole", *sys.argv[1:]]), overwrite=overwrite)


def print_json(document: Any) -> None:
    progress.finish()
    print(json.dumps(document, allow_nan=False, indent=2 if sys.stdout.isatty() else None))
