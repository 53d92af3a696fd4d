"""Opening a user's file, with errors that name it."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cajole.errors import InputError, at

MOST_BYTES = 200_000_000


@contextmanager
def readable(path: str | os.PathLike[str], most_bytes: float = MOST_BYTES) -> Iterator[None]:
    """Refuse a file that is too large, and turn a failure to read it into an `InputError`."""
    try:
        if Path(path).stat().st_size > most_bytes:
            raise InputError(f"the file is larger than the limit of {most_bytes / 1e6:,.0f} MB.")
        yield
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError("this is not a whole gzip file. Compress or download it again.") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.") from None


def open_text(path: str | os.PathLike[str]) -> TextIO:
    """A file as UTF-8 text, unpacked if its name ends in `.gz`."""
    if Path(path).suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return Path(path).open(encoding="utf-8-sig")


@contextmanager
def opened(path: str | os.PathLike[str], most_bytes: float = MOST_BYTES) -> Iterator[TextIO]:
    """A text file to read. Every `InputError` raised inside names it."""
    with at(path), readable(path, most_bytes), open_text(path) as file:
        yield file
