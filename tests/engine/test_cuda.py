import ctypes
import enum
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


def test_the_host_side_moves_the_right_bytes(monkeypatch):
    """The driver is played by the CPU, which runs the same one-lane IR on 'device' buffers of its own."""
    kernel, buffers = cpu.Kernel(Lowering(program_of(scenario()), 1, "float64"), cpu.host()), {}
    done = enum.Enum("CUresult", "CUDA_SUCCESS").CUDA_SUCCESS

    def allocate(size):
        buffer = np.full(size, 255, np.uint8)
        buffers[buffer.ctypes.data] = buffer
        return done, buffer.ctypes.data

    def launch(function, blocks, y, z, threads, ty, tz, shared, stream, parameters, extra):
        kernel.run(*parameters[0], 0, blocks * threads, None)
        return (done,)

    def copy(target, source, size):
        ctypes.memmove(target, source, size)
        return (done,)

    class Driver:
        CUresult, cuMemFree = type(done), buffers.pop
        cuMemAlloc, cuLaunchKernel, cuMemcpyHtoD, cuMemcpyDtoH = map(staticmethod, (allocate, launch, copy, copy))

        def __getattr__(self, name):
            return lambda *arguments: (done, 0)

    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(driver=Driver()))
    found, expected = cajole.simulate(scenario(), device="cuda"), cajole.simulate(scenario())
    for name in ("action", "objective", "state_seats.learner.baseline", "state_streams"):
        np.testing.assert_array_equal(found[name], expected[name])
    assert not buffers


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
