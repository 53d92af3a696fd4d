"""Runs a program on the processor's vector units, on all cores."""

import ctypes
import math
import threading
from collections.abc import Iterator
from functools import cache, lru_cache

import llvmlite.binding as llvm
import numpy as np

from cajole.engine import compiler
from cajole.engine.batch import Batch
from cajole.engine.cache import cached_value
from cajole.engine.lower import ARGUMENTS, ATTRIBUTES, Lowering, is_short
from cajole.engine.program import FEWEST_CACHED, Program
from cajole.engine.threads import Hardware, run_jobs

SLICE = 10**9
"""Instructions times runs in one call of a kernel: some tens of milliseconds."""

JOBS_PER_WORKER = 32

REGISTER_BYTES = {"+avx512f": 64, "+avx": 32}
LEAST_REGISTER_BYTES = 16
FRAME_ALIGNMENT = 64

CACHE_BYTES = 256 << 10
"""Half the second-level cache of a small core. More lanes do not pay once their tables crowd that cache."""

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7, *[ctypes.c_int64] * 5, ctypes.c_void_p)


@cache
def host() -> compiler.Target:
    return compiler.Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def object_files(lowering: Lowering, target: compiler.Target) -> list[bytes]:
    """Code for `run(ARGUMENTS, first lane, end lane, scratch)`."""
    frame = (
        f"alloca [{lowering.frame_bytes} x i8], align {FRAME_ALIGNMENT}"
        if lowering.inlined
        else "getelementptr i8, ptr %scratch, i64 0"
    )
    entry = f"""
        define void @run({ARGUMENTS.replace("ptr", "ptr noalias")}, i64 %first, i64 %end, ptr %scratch) {ATTRIBUTES} {{
        start:
          %frame = {frame}
          br label %vector
        vector:
          %lane = phi i64 [%first, %start], [%next, %vector]
          call void @advance({ARGUMENTS}, i64 %lane, ptr %frame)
          %next = add i64 %lane, {lowering.width}
          %more = icmp slt i64 %next, %end
          br i1 %more, label %vector, label %stop
        stop:
          ret void
        }}"""
    return [target.compile([source], optimise=lowering.inlined) for source in lowering.modules(entry)]


class Kernel:
    """A program as machine code in this process."""

    def __init__(self, lowering: Lowering, target: compiler.Target) -> None:
        def build() -> tuple[int, list[bytes]]:
            return lowering.frame_bytes, object_files(lowering, target)

        if len(lowering.program.instructions) < FEWEST_CACHED:
            self.frame_bytes, code = build()
        else:
            self.frame_bytes, code = cached_value(repr((lowering.identity, target, llvm.llvm_version_info)), build)
        self._library = compiler.link(code)
        self.run = _SIGNATURE(self._library["run"])


@lru_cache(maxsize=16)
def _kernel(program: Program, width: int, precision: str, target: compiler.Target) -> Kernel:
    return Kernel(Lowering(program, width, precision), target)


def vector_width(program: Program, runs: int, hardware: Hardware, target: compiler.Target) -> int:
    """The width that finishes soonest. Several registers of runs hide the latency of a short round, at some padding."""
    features = target.features.split(",")
    register = max(REGISTER_BYTES.get(feature, LEAST_REGISTER_BYTES) for feature in features)
    lanes = register // np.dtype(hardware.precision).itemsize
    # The time of a round at each width, as measured, in units of that of one register.
    times = {1: 0.6, lanes: 1.0}
    if not is_short(program):
        times[lanes // 2] = 0.75  # Only a long round is any quicker in half a register.
    elif not program.table_size:
        times |= {2 * lanes: 1.4, 4 * lanes: 2.4}
    elif 2 * lanes * 8 * program.table_size <= CACHE_BYTES:
        times[2 * lanes] = 1.8  # Tables are read a lane at a time.
    return min(times, key=lambda width: math.ceil(runs / (width * hardware.workers)) * times[width])


class Workspace:
    """A batch laid out for its kernel, in whole vectors, with room for `marks` records."""

    def __init__(self, program: Program, batch: Batch, marks: int, hardware: Hardware) -> None:
        self.width = vector_width(program, batch.runs, hardware, host())
        self.kernel = _kernel(program, self.width, hardware.precision, host())
        self.stride = math.ceil(batch.runs / self.width) * self.width
        self.batch = batch.padded(self.stride)
        self.records = np.empty((marks, len(program.observed) + len(program.summed), self.stride))
        self.due = np.zeros(marks + 1, np.int64)
        arrays = *self.batch.arrays, program.constants, self.records, self.due
        self._addresses = [array.ctypes.data for array in arrays]
        self._local = threading.local()

    def run(self, done: int, until: int, mark: int, first: int, end: int) -> None:
        """Play the rounds after `done` in lanes `first` to `end`, where the next record is number `mark`."""
        if not hasattr(self._local, "scratch"):
            self._local.scratch = np.empty(self.kernel.frame_bytes + FRAME_ALIGNMENT, np.uint8)
            address = self._local.scratch.ctypes.data
            self._local.aligned = address + -address % FRAME_ALIGNMENT
        *arrays, records, due = self._addresses
        rest = records + mark * self.records.strides[0], due + mark * self.due.itemsize
        self.kernel.run(*arrays, *rest, done, until, self.stride, first, end, self._local.aligned)

    def play(self, round: int) -> None:
        """Play one round in all lanes, and make it the first record."""
        self.due[0] = round
        self.run(int(round) - 1, int(round), 0, 0, self.stride)

    def copy_from(self, other: "Workspace") -> None:
        for own, theirs in zip(self.batch.arrays, other.batch.arrays, strict=True):
            own[:] = theirs


def advance(
    program: Program, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str
) -> tuple[Batch, np.ndarray]:
    """Run up to the last of `marks`. Returns the new batch, and the records by mark, row and run."""
    space, until = Workspace(program, batch, len(marks), hardware), int(marks[-1])
    space.due[:-1] = marks

    def job(first: int, end: int) -> Iterator[float]:
        step = max(1, SLICE // (len(program.instructions) * (end - first)))
        for done in range(batch.done, until, step):
            stop = min(done + step, until)
            space.run(done, stop, int(np.searchsorted(marks, done, side="right")), first, end)
            yield (stop - done) * (end - first)

    share = space.width * math.ceil(space.stride / space.width / (JOBS_PER_WORKER * hardware.workers))
    jobs = [job(first, min(first + share, space.stride)) for first in range(0, space.stride, share)]
    run_jobs(jobs, hardware.workers, label, space.stride * (until - batch.done))
    return space.batch.cut(batch.runs, until), space.records[..., : batch.runs]
