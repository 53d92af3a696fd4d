"""Compile kernels with Numba, and keep them on disk.

Each kernel is a C function of two 64-bit integers, so kernels call each other by address: a rule is compiled once, on
first use, for every game and every mix of learners. Calls from Python release the GIL.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, ccallback, compiler, serialize

from cajole.errors import InputError
from cajole.results import writing

Compiled = ccallback.CFunc

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
inline: Any = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
outline: Any = numba.njit(forceinline=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


@cache
def compiled(function: Callable[[int, int], int], variant: str = "") -> Compiled:
    """`function` as machine code, with an `address` and a `ctypes` to call. Closures each need their own `variant`."""
    function.__qualname__ += variant.replace("-", "_")
    kernel = Compiled(function, ((numba.int64, numba.int64), numba.int64), {}, {"forceinline": False, **_OPTIONS})
    kernel._cache = _Cache(f"{function.__module__}.{function.__qualname__}")
    kernel.compile()
    return kernel


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


class _Cache(caching.NullCache):
    """Numba's own cache misses edits to the functions that a kernel calls, and fails on a damaged or read-only file."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _path(self, context: Any) -> Path:
        key = repr((self.name, _source_digest(), numba.__version__, context.codegen().magic_tuple()))
        return platformdirs.user_cache_path("cajole") / f"{hashlib.sha256(key.encode()).hexdigest()}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            stored = self._path(context).read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(stored[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path, payload = self._path(result.target_context), serialize.dumps(result._reduce())
        with suppress(OSError, InputError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with writing(path, overwrite=True) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
