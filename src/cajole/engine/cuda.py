"""Runs a program on an NVIDIA GPU: a thread is a run, with its state in registers for many rounds a launch."""

import ctypes
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from cajole import progress
from cajole.engine.batch import Batch
from cajole.engine.compiler import Target
from cajole.engine.lower import ARGUMENTS, Lowering
from cajole.engine.program import Program
from cajole.engine.threads import Hardware
from cajole.errors import CajoleError, InputError

TARGET = Target("nvptx64-nvidia-cuda", "sm_70")
"""The driver compiles PTX for the card at hand, so the oldest supported one serves all."""

WARP = 32
WARPS_AT_ONCE = 4
"""A multiprocessor has this many schedulers, so it runs that many warps in the time of one."""
MOST_LOCAL_BYTES = 512 << 10
"""CUDA's limit on the local memory of a thread."""
USABLE_SHARE = 0.95
"""Of the free memory. The driver rounds each allocation up."""
FIRST_LAUNCH_ROUNDS = 16
LAUNCH_SECONDS = 0.1
"""Launches grow to about this length: long beside their overhead, and short beside a person's patience."""


def ptx(program: Program, precision: str) -> str:
    """The kernel `run(ARGUMENTS)`, for a number of threads that equals the stride. This needs no GPU."""
    lowering = Lowering(program, 1, precision)
    registers = {"block": "ctaid", "size": "ntid", "thread": "tid"}
    reads = "\n".join(f"%{name} = call i32 @llvm.nvvm.read.ptx.sreg.{code}.x()" for name, code in registers.items())
    entry = "\n".join(f"declare i32 @llvm.nvvm.read.ptx.sreg.{code}.x()" for code in registers.values())
    entry += f"""
        define ptx_kernel void @run({ARGUMENTS.replace("ptr", "ptr noalias")}) nounwind {{
          %frame = alloca [{lowering.frame_bytes} x i8], align 8
          {reads}
          %first = mul i32 %block, %size
          %index = add i32 %first, %thread
          %lane = zext i32 %index to i64
          call void @advance({ARGUMENTS}, i64 %lane, ptr %frame)
          ret void
        }}"""
    return TARGET.compile(list(lowering.modules(entry)), optimise=True).decode()


def advance(
    program: Program, batch: Batch, marks: np.ndarray, hardware: Hardware, label: str
) -> tuple[Batch, np.ndarray]:
    """Run up to the last of `marks`. Returns the new batch, and the records by mark, row and run."""
    done, until = batch.done, int(marks[-1])
    rows = len(program.observed) + len(program.summed)
    bytes_per_run = 8 * len(marks) * rows + sum(array.nbytes for array in batch.arrays) // batch.runs
    with _opened() as card, progress.task(label, until - done) as advance:
        kernel = card.load(_fitting_ptx(program, hardware.precision))
        block = card.block_size(kernel, batch.runs)
        blocks = math.ceil(batch.runs / block)
        card.check_room(kernel, blocks * block, bytes_per_run, program.constants.nbytes)
        padded, records = batch.padded(blocks * block), np.zeros((len(marks), rows, blocks * block))
        arrays = *padded.arrays, program.constants, records, np.append(marks, 0).astype(np.int64)
        addresses, rounds = list(map(card.upload, arrays)), FIRST_LAUNCH_ROUNDS
        while done < until:
            stop, mark = min(done + rounds, until), int(np.searchsorted(marks, done, side="right"))
            rest = addresses[5] + mark * records.strides[0], addresses[6] + mark * 8
            started = time.perf_counter()
            card.launch(kernel, blocks, block, (*addresses[:5], *rest, done, stop, blocks * block))
            if time.perf_counter() - started < LAUNCH_SECONDS / 4:
                rounds *= 4
            advance(stop - done)
            done = stop
        for array, address in zip(arrays, addresses, strict=True):
            if array.size and array is not program.constants:
                card.download(array, address)
    return padded.cut(batch.runs, until), records[..., : batch.runs]


def check_available() -> None:
    """Raise the error that a simulation would, if there is no GPU to run on."""
    with _opened():
        pass


def lanes_to_fill() -> int:
    """How many runs keep every multiprocessor of the GPU busy. Fewer take about as long."""
    with _opened() as card:
        return card.multiprocessors * WARPS_AT_ONCE * WARP


def _fitting_ptx(program: Program, precision: str) -> str:
    """`ptx`, unless no card could run it, which is known before the long compilation."""
    if (frame := Lowering(program, 1, precision).frame_bytes) > MOST_LOCAL_BYTES:
        raise InputError(
            f"a round of this game needs {frame >> 10:,} KiB for each run, and a GPU allows {MOST_LOCAL_BYTES >> 10}. "
            "Leave out --device cuda."
        )
    return ptx(program, precision)


class _Card:
    """The first GPU, through the driver. What it allocates is freed with `resources`."""

    def __init__(self, driver: Any, resources: ExitStack) -> None:
        self.driver, self.resources, self._function = driver, resources, driver.CUfunction_attribute
        try:
            self._call("cuInit", 0)
            device = self._call("cuDeviceGet", 0)
        except RuntimeError as error:
            raise InputError(
                f"no NVIDIA GPU can be used here ({error}). Leave out --device cuda or, if the driver is older than "
                "580, run: pip install 'cuda-bindings<13'"
            ) from None
        self.multiprocessors, self._threads_per_multiprocessor = (
            self._call("cuDeviceGetAttribute", attribute, device)
            for attribute in (
                driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            )
        )
        # The context is retained for the life of the process, since making it anew takes a good part of a second.
        self._call("cuCtxPushCurrent", self._call("cuDevicePrimaryCtxRetain", device))
        resources.callback(driver.cuCtxPopCurrent)

    def load(self, source: str) -> Any:
        module = self._call("cuModuleLoadData", source.encode() + b"\0")
        self.resources.callback(self.driver.cuModuleUnload, module)
        return self._call("cuModuleGetFunction", module, b"run")

    def block_size(self, kernel: Any, runs: int) -> int:
        """The threads in a block: few enough to leave no multiprocessor idle, and no more than the kernel can have."""
        most = self._call("cuFuncGetAttribute", self._function.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel)
        warps = min(runs // (WARP * self.multiprocessors), WARPS_AT_ONCE, most // WARP)
        return WARP * max(warps, 1)

    def check_room(self, kernel: Any, lanes: int, bytes_per_lane: int, shared_bytes: int) -> None:
        """Refuse a launch that would run out of memory."""
        local = self._call("cuFuncGetAttribute", self._function.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel)
        # The driver reserves local memory for every thread that the card could hold, however few are launched.
        fixed = shared_bytes + local * self.multiprocessors * self._threads_per_multiprocessor
        free, needed = self._call("cuMemGetInfo"), fixed + lanes * bytes_per_lane
        if needed <= USABLE_SHARE * free:
            return
        fitting = int(USABLE_SHARE * free - fixed) // bytes_per_lane // (WARP * WARPS_AT_ONCE) * WARP * WARPS_AT_ONCE
        fix = f"Use at most {fitting:,} runs, or record fewer rounds." if fitting > 0 else "Leave out --device cuda."
        raise InputError(f"this needs {needed / 1e9:,.3g} GB on the GPU, which has {free / 1e9:,.3g} GB free. {fix}")

    def upload(self, array: np.ndarray) -> int:
        address = self._call("cuMemAlloc", max(array.nbytes, 8))
        self.resources.callback(self.driver.cuMemFree, address)
        if array.nbytes:
            self._call("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)
        return int(address)

    def download(self, array: np.ndarray, address: int) -> None:
        self._call("cuMemcpyDtoH", array.ctypes.data, address, array.nbytes)

    def launch(self, kernel: Any, blocks: int, threads: int, arguments: tuple[int, ...]) -> None:
        parameters = arguments, (ctypes.c_ulonglong,) * len(arguments)
        self._call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, 0, parameters, 0)
        self._call("cuCtxSynchronize")

    def _call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self.driver, name)(*arguments)
        if status != self.driver.CUresult.CUDA_SUCCESS:
            raise _DriverError(f"{name} failed on the GPU with {status.name}")
        return results[0] if results else None


class _DriverError(CajoleError, RuntimeError):
    """The driver refused a call."""


@contextmanager
def _opened() -> Iterator[_Card]:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise InputError("the GPU needs the cuda extra. In a clone of cajole, run: pip install '.[cuda]'") from None
    with ExitStack() as resources:
        yield _Card(driver, resources)
