"""The `cajole` command. Each command is a thin call into the Python API, imported only when it runs."""

import os
import signal
import sys
from types import FrameType

from cajole import progress
from cajole.cli.commands import app


def main() -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _stop)
    app(prog_name="cajole")


def _stop(number: int, frame: FrameType | None) -> None:
    """End at once, since CasADi and Numba can swallow a KeyboardInterrupt. All saved work is whole already."""
    try:
        for draft in list(progress.drafts):
            draft.unlink(missing_ok=True)
        os.write(2, b"\r\x1b[K" * sys.stderr.isatty() + b"error: stopped.\n")
    finally:
        os._exit(1)
