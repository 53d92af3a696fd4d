"""Numba's decorators, and a cache of its machine code that is safe to damage.

Numba's own cache misses edits to the functions that a kernel calls, and trusts a damaged file. So it only ever sees a
temporary folder, whose files are kept as one sealed entry of the engine's cache.
"""

import contextlib
import hashlib
import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numba.extending import register_jitable

from cajole.engine.cache import cached
from cajole.engine.compiler import lock
from cajole.engine.cpu import host

# Division by zero raises nothing, and a product and a sum may be fused, but sums keep their order and NaN its meaning.
# Kernels allocate nothing, so they do without Numba's runtime, as its manual shows for `register_jitable`. With it,
# counting the references to arrays made a round ten times slower.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz"}, "_nrt": False}

inlined: Any = register_jitable(forceinline=True, **_OPTIONS)
"""For the steps of a round. Their arguments hold many arrays, which are slow to pass in a real call."""

merged: Any = numba.njit(inline="always", **_OPTIONS)
"""For steps that only lead on to long ones. LLVM would optimise those anew inside each function that is `inlined`."""

called: Any = register_jitable(forceinline=False, **_OPTIONS)
"""For steps that are long or rare."""

Integer: TypeAlias = Any
"""An integer whose width Numba infers. Kernels cast indices to unsigned, to save the test for a negative one."""

_kernels: dict[Callable[..., Any], Any] = {}


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run `function` as machine code, with the GIL released. Its arguments must have the same types in every call."""
    if function not in _kernels:
        with lock:
            if function not in _kernels:
                _kernels[function] = _compile(function, tuple(map(numba.typeof, arguments)))
    return _kernels[function](*arguments)


def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    try:
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    except OSError:
        return numba.njit(signature, nogil=True, **_OPTIONS)(function)
    with scratch as folder, _numba_caching_in(folder):
        compile_or_load = numba.njit(signature, nogil=True, cache=True, **_OPTIONS)
        kernels = []

        def build() -> bytes:
            kernels.append(compile_or_load(function))
            return _archive(Path(folder))

        archive = cached(repr((function.__qualname__, signature, _sources(), numba.__version__, host())), build)
        if kernels:
            return kernels[0]
        with contextlib.suppress(OSError):
            zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        return compile_or_load(function)


@contextlib.contextmanager
def _numba_caching_in(folder: str) -> Iterator[None]:
    settings: Any = numba.config
    before, settings.CACHE_DIR = settings.CACHE_DIR, folder
    try:
        yield
    finally:
        settings.CACHE_DIR = before


def _archive(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


@cache
def _sources() -> str:
    """A digest of this package. Numba drops what it cached when a file's path or time changes, so those count too."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(
        repr([(str(file), file.stat().st_mtime, file.read_bytes()) for file in files]).encode()
    ).hexdigest()
