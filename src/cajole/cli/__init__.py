"""The `cajole` command. Each command is a thin call into the Python API, imported only when it runs."""

import atexit
import gc
import io
import os
import signal
import sys
from types import FrameType

from cajole import progress
from cajole.cli.commands import app

ALLOCATIONS_PER_COLLECTION = 50_000


def main() -> None:
    """Run the command that `sys.argv` names."""
    # Redirected output would otherwise be in Windows's own code page, which lacks most letters and is not TOML's.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _stop)
    # Imports make a great many objects that live to the end, and walking them takes a tenth of a short command.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    app(prog_name="cajole")


def _stop(number: int, frame: FrameType | None) -> None:
    """End at once, since CasADi and Numba can swallow a KeyboardInterrupt. All saved work is whole already."""
    try:
        for draft in list(progress.drafts):
            draft.unlink(missing_ok=True)
        erase_progress = b"\r\x1b[K" if sys.stderr.isatty() else b""
        os.write(2, erase_progress + b"error: stopped.\n")
    finally:
        os._exit(1)
