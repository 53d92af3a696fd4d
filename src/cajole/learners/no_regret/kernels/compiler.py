"""Compile kernels with Numba, and keep their machine code on disk.

Each kernel is a C function of two 64-bit integers, so kernels call each other by address: a rule is compiled once, on
first use, for every game and every mix of learners. Numba's own cache would not do, since it misses edits to the
functions that a kernel calls and fails on a damaged file.
"""

import ctypes
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.extending import register_jitable

from cajole.engine.cache import cached
from cajole.engine.compiler import link, lock
from cajole.engine.cpu import host

inline: Any = register_jitable(forceinline=True, error_model="numpy")
outline: Any = register_jitable(forceinline=False, error_model="numpy")

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Kernel:
    """A function as machine code, known on disk by its name. `call` releases the GIL."""

    def __init__(self, function: Callable[[int, int], int]) -> None:
        key = repr((function.__module__, function.__qualname__, _source_digest(), numba.__version__, host()))
        code = cached(key, lambda: host().compile([_standalone_source(function)], optimise=True))
        self._library = link([code])
        self.address = self._library["run"]
        self.call = _SIGNATURE(self.address)


_kernel = cache(Kernel)


def compiled(function: Callable[[int, int], int]) -> Kernel:
    """The one kernel of `function`, which lives as long as the process: other kernels hold its address."""
    with lock:
        return _kernel(function)


def _standalone_source(function: Callable[[int, int], int]) -> str:
    """Once all but the entry is internal, LLVM sees that nothing raises and drops the calls into Numba's runtime."""
    translated = numba.cfunc("int64(int64, int64)", forceinline=False, error_model="numpy")(function)
    module = llvm.parse_assembly(translated.inspect_llvm(), llvm.create_context())
    for part in [*module.functions, *module.global_variables]:
        if part.name == translated.native_name:
            part.name = "run"
        elif not part.is_declaration:
            part.linkage = llvm.Linkage.internal
    return str(module)


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
