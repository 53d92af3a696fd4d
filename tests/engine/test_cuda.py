import ctypes
import enum
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import cajole
from cajole.engine import cpu, cuda, lower
from cajole.engine.lower import Lowering
from cajole.engine.threads import Hardware
from cajole.learners.gradient import GRADIENT_RULES
from cajole.simulation.family import Family
from cajole.simulation.simulator import EngineSimulator


def has_gpu():
    try:
        cuda.check_available()
    except cajole.InputError:
        return False
    return True


def scenario(learner="baseline"):
    example = cajole.load("resource-allocation", rounds=300, runs=40)
    return replace(example, learner=GRADIENT_RULES[learner](cajole.Schedule(1, 20)))


def program_of(scenario, precision="float64"):
    return EngineSimulator(Family(scenario), Hardware(precision=precision)).runner.program


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("learner", GRADIENT_RULES)
def test_every_learner_lowers_to_ptx_with_its_state_in_registers(learner, precision, tmp_path):
    source = cuda.ptx(program_of(scenario(learner), precision), precision)
    assert ".entry run(" in source and f"fma.rn.f{precision[-2:]}" in source
    assert ".extern" not in source and ".local" not in source
    if shutil.which("ptxas"):
        (tmp_path / "run.ptx").write_text(source)
        subprocess.run(["ptxas", "-arch=sm_90", "run.ptx"], cwd=tmp_path, check=True)


def test_a_long_round_links_into_one_ptx_module(monkeypatch):
    monkeypatch.setattr(lower, "LONGEST_INLINED", 0)
    monkeypatch.setattr(lower, "PIECE", 8)
    source = cuda.ptx(program_of(scenario("sinusoid")), "float64")
    assert "piece20" in source and ".extern" not in source


class StandInDriver:
    """The driver of a card with 132 multiprocessors, played by the CPU on 'device' buffers of its own."""

    CUresult = enum.Enum("CUresult", "CUDA_SUCCESS")
    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT="multiprocessors",
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR="resident_threads",
    )
    CUfunction_attribute = SimpleNamespace(
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK="block_threads", CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES="local_bytes"
    )
    multiprocessors, resident_threads, block_threads, local_bytes, free_bytes = 132, 2048, 1024, 0, 8e9

    def __init__(self):
        self.kernel = cpu.Kernel(Lowering(program_of(scenario()), 1, "float64"), cpu.host())
        self.buffers, self.launches, self.done = {}, set(), self.CUresult.CUDA_SUCCESS

    def cuDeviceGetAttribute(self, attribute, owner):
        return self.done, getattr(self, attribute)

    cuFuncGetAttribute = cuDeviceGetAttribute

    def cuMemGetInfo(self):
        return self.done, int(self.free_bytes), int(8e9)

    def cuMemAlloc(self, size):
        buffer = np.full(size, 255, np.uint8)
        self.buffers[buffer.ctypes.data] = buffer
        assert sum(map(len, self.buffers.values())) <= self.free_bytes
        return self.done, buffer.ctypes.data

    def cuMemFree(self, address):
        del self.buffers[address]

    def cuMemcpyHtoD(self, target, source, size):
        ctypes.memmove(target, source, size)
        return (self.done,)

    cuMemcpyDtoH = cuMemcpyHtoD

    def cuLaunchKernel(self, function, blocks, y, z, threads, ty, tz, shared, stream, parameters, extra):
        self.launches.add((blocks, threads))
        self.kernel.run(*parameters[0], 0, blocks * threads, None)
        return (self.done,)

    def __getattr__(self, name):
        return lambda *arguments: (self.done, 0)


@pytest.fixture
def driver(monkeypatch):
    driver = StandInDriver()
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(driver=driver))
    return driver


def test_the_host_side_moves_the_right_bytes(driver):
    found, expected = cajole.simulate(scenario(), device="cuda"), cajole.simulate(scenario())
    for name in ("action", "objective", "state_seats.learner.baseline", "state_streams"):
        np.testing.assert_array_equal(found[name], expected[name])
    assert not driver.buffers


@pytest.mark.parametrize(
    ("runs", "block_threads", "launch"), [(64, 1024, (2, 32)), (9000, 1024, (141, 64)), (20_000, 96, (209, 96))]
)
def test_runs_are_spread_over_the_multiprocessors(driver, runs, block_threads, launch):
    driver.block_threads = block_threads
    cajole.simulate(scenario(), runs=runs, rounds=3, device="cuda")
    assert driver.launches == {launch}


def test_the_default_number_of_runs_fills_the_card(driver):
    unsized = replace(scenario(), runs=None, rounds=3)
    found = cajole.simulate(unsized, device="cuda")
    assert found.runs == cuda.lanes_to_fill() and driver.launches == {(132, 128)}
    assert cajole.simulate(unsized, rounds=5, resume=found).runs == found.runs


def test_what_cannot_fit_is_refused_with_what_can(driver):
    driver.free_bytes = 3e6
    with pytest.raises(cajole.InputError, match=r"has 0\.003 GB free\. Use at most") as refusal:
        cajole.simulate(scenario(), runs=5000, device="cuda")
    fitting = int(re.search(r"at most ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert cajole.simulate(scenario(), runs=fitting, device="cuda").runs == fitting


def test_a_large_frame_counts_for_every_thread_that_the_card_could_hold(driver, monkeypatch):
    driver.local_bytes = 40_000
    with pytest.raises(cajole.InputError, match=r"needs 10\.8 GB .* Leave out --device cuda"):
        cajole.simulate(scenario(), device="cuda")
    monkeypatch.setattr(cuda, "MOST_LOCAL_BYTES", 8)
    with pytest.raises(cajole.InputError, match="KiB for each run"):
        cajole.simulate(scenario(), device="cuda")
    assert not driver.launches


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
def test_no_gpu_is_an_error_and_never_a_fallback():
    with pytest.raises(cajole.InputError, match="GPU"):
        cajole.simulate(scenario(), device="cuda")


@pytest.mark.skipif(not has_gpu(), reason="there is no GPU")
@pytest.mark.parametrize("learner", GRADIENT_RULES)
def test_the_gpu_retraces_the_cpu(learner):
    found, expected = cajole.simulate(scenario(learner), device="cuda"), cajole.simulate(scenario(learner))
    np.testing.assert_allclose(found["action"], expected["action"], atol=1e-8)
    np.testing.assert_array_equal(found["state_streams"], expected["state_streams"])
