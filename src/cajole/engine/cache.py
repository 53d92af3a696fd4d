"""Compiled code kept between processes. A cache that is damaged, full or read-only costs time only."""

import contextlib
import hashlib
import marshal
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from cajole.errors import InputError
from cajole.results import writing

MOST_FILES = 2_000
CHECKSUM_BYTES = 32


def folder() -> Path:
    """`CAJOLE_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("CAJOLE_CACHE") or platformdirs.user_cache_dir("cajole")) / "kernels"


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, which `key` must determine."""
    path = folder() / hashlib.sha256(key.encode()).hexdigest()
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if _checksum(path, code) == checksum:
            return code
    code = build()
    with contextlib.suppress(OSError, InputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with writing(path, overwrite=True) as draft:
            draft.write_bytes(_checksum(path, code) + code)
        if len(files := list(path.parent.iterdir())) > MOST_FILES:
            for old in sorted(files, key=lambda file: file.stat().st_mtime)[: MOST_FILES // 2]:
                old.unlink()
    return code


def cached_value(key: str, build: Callable[[], Any]) -> Any:
    """The same for a value that the engine's own code works out, made of numbers, text, bytes and containers."""
    whole_key = repr((key, sys.version, _engine_digest()))
    return marshal.loads(cached(whole_key, lambda: marshal.dumps(build())))


@cache
def _engine_digest() -> str:
    """A digest of the engine's source, so that what an earlier version of it built is never used."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()
