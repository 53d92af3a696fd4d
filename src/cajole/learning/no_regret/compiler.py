"""Compile kernels with Numba, and keep them on disk.

Each kernel is a C function of two 64-bit integers, so kernels call each other by address: a rule is compiled once, on
first use, for every game and every mix of learners. Calls from Python release the GIL.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import ccallback, compiler, serialize

from cajole.engine.cache import cached

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_KERNELS_ONLY: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
inline: Any = numba.njit(forceinline=True, **_KERNELS_ONLY)
outline: Any = numba.njit(forceinline=False, **_KERNELS_ONLY)


class Compiled(ccallback.CFunc):
    """Numba's own cache misses edits to the functions that a kernel calls, and fails on a damaged or read-only file."""

    def _compile_uncached(self: Any) -> Any:
        context, fresh = self._targetdescr.target_context, []
        context.refresh()

        def build() -> bytes:
            fresh.append(self._compiler.compile(self._sig.args, self._sig.return_type))
            return serialize.dumps(fresh[0]._reduce())

        name = self._pyfunc.__module__, self._pyfunc.__qualname__
        stored = cached(
            repr((name, _source_digest(), sys.version, numba.__version__, context.codegen().magic_tuple())), build
        )
        return fresh[0] if fresh else compiler.CompileResult._rebuild(context, *pickle.loads(stored))


@cache
def compiled(function: Callable[[int, int], int]) -> Compiled:
    """`function` as machine code, with an `address` and a `ctypes` to call. It is known on disk by its name."""
    kernel = Compiled(function, ((numba.int64, numba.int64), numba.int64), {}, {"forceinline": False, **_OPTIONS})
    kernel.compile()
    return kernel


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
