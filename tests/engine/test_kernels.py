import functools
import multiprocessing
import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest

from cajole.engine import cache, compiler, cpu, lower
from cajole.engine.compiler import Target
from cajole.engine.lower import Lowering
from cajole.engine.program import trace
from cajole.engine.runners import Compiled, Interpreted
from cajole.engine.symbolic import symbols
from cajole.engine.threads import Hardware
from cajole.engine.vectorise import vectorised

NO_NUMBERS = np.zeros((1, 0))


@dataclass
class Observing:
    values: object

    def init(self):
        return {}

    def step(self, state, round, random):
        return state, {"values": self.values}, {}


def evaluate(function, points, precision="float64"):
    """`function` of the columns of `points`, through a compiled kernel."""
    points = np.reshape(points, (len(points), -1)).astype(float)
    x = symbols("x", points.shape[1])
    runner = Compiled(trace(Observing(function(*x)), x))
    return runner.advance(runner.start(points, 0, range(1)), np.array([1]), Hardware(1, precision=precision), "")[1][
        0
    ].T


class Walk:
    """Uses state, the round, several distributions and most operations."""

    def init(self):
        return {"place": np.array([0.3, -0.2, 0.1]), "last": [1.0, 2.0, 3.0]}

    def step(self, state, round, random):
        push = random.sphere(3) + random.truncated_normal(3) * random.bernoulli(0.7) + random.sign()
        place = np.clip(np.tanh(state["place"]) + push / np.sqrt(round), -2, 2)
        level = np.where(
            round % 3 == 0, np.log(1 + place @ place), np.sin(state["last"][0]) + np.exp(-(abs(place[0]) ** 1.3))
        )
        return (
            {"place": place, "last": [level, *state["last"][:0:-1]]},
            {"place": place, "old": state["last"][1]},
            {"level": level},
        )


def walk(runs=range(20), marks=(1, 2, 7, 60), threads=1, seed=0, runner=None):
    runner = runner or Compiled(trace(Walk(), symbols("none", 0)))
    return runner.advance(runner.start(NO_NUMBERS, seed, runs), np.array(marks), Hardware(threads), "")[1]


SPREAD = np.random.default_rng(1).uniform(-1, 1, 300)
ELEMENTARY = [
    (np.exp, mpmath.exp, np.r_[700 * SPREAD, SPREAD]),
    (np.expm1, mpmath.expm1, np.r_[30 * SPREAD, SPREAD, 1e-12 * SPREAD]),
    (np.log, mpmath.log, np.r_[10 ** (300 * SPREAD), 1 + SPREAD / 2, 1 + 1e-9 * SPREAD, 1e-320]),
    (np.log1p, mpmath.log1p, np.r_[SPREAD, 1e-12 * SPREAD, 1e30]),
    (np.sin, mpmath.sin, np.r_[1e5 * SPREAD, 4 * SPREAD, 1e-9 * SPREAD]),
    (np.cos, mpmath.cos, np.r_[1e5 * SPREAD, 4 * SPREAD]),
    (np.tanh, mpmath.tanh, np.r_[30 * SPREAD, SPREAD, 1e-9 * SPREAD]),
    (np.arctan, mpmath.atan, np.r_[1e3 * SPREAD, 2 * SPREAD, 1e-9 * SPREAD]),
]


@pytest.mark.parametrize(("function", "oracle", "points"), ELEMENTARY, ids=[row[0].__name__ for row in ELEMENTARY])
def test_elementary_functions_are_good_to_a_few_last_places(function, oracle, points):
    with mpmath.workdps(40):
        expected = [float(oracle(mpmath.mpf(point))) for point in points.tolist()]
    np.testing.assert_allclose(evaluate(function, points)[:, 0], expected, rtol=1e-15)
    special = np.array([0.0, -0.0, 1.0, -1.0, -2.0, np.inf, -np.inf, np.nan, 710.0, -746.0, -740.0])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate(function, special)[:, 0], function(special), rtol=1e-15, atol=1e-323)
        single = points[(abs(points) < 80) & (abs(points) > 1e-30)].astype(np.float32).astype(float)
    np.testing.assert_allclose(evaluate(function, single, "float32")[:, 0], function(single), rtol=6e-7, atol=1e-9)


def test_powers_agree_with_numpy_for_every_sign():
    exponents = [0.0, 2.0, 3.0, -2.0, 0.5, 2.5, -1.5, 1 / 1.1, -0.3]
    pairs = np.array([(base, exponent) for base in (-2.5, 0.0, 1e-8, 0.7, 1.0, 3e5) for exponent in exponents])
    with np.errstate(all="ignore"):
        expected = pairs[:, 0] ** pairs[:, 1]
    np.testing.assert_allclose(evaluate(np.power, pairs)[:, 0], expected, rtol=1e-14)
    fixed = evaluate(lambda base: base ** np.array(exponents), pairs[:: len(exponents), 0])
    np.testing.assert_allclose(fixed.ravel(), expected, rtol=1e-14)


def test_kernel_agrees_with_casadi_on_the_same_expression():
    def mixed(a, b):
        tests = (a < b) + (a <= 0) * 2 + ((a != b) & (b > 0.2)) + np.logical_or(a == b, np.logical_not(a))
        return np.stack([tests, np.sign(a) * np.ceil(3 * b), a * b - a, a - b * b, np.minimum(a, b) / (2 + b)])

    points = np.round(np.random.default_rng(2).uniform(-1, 1, (200, 2)), 1)
    x = symbols("x", 2)
    np.testing.assert_allclose(evaluate(mixed, points), vectorised(x, mixed(*x))(points), atol=1e-15)


def test_kernel_retraces_python_on_numpys_own_generator():
    np.testing.assert_allclose(walk(), walk(runner=Interpreted(Walk())), atol=1e-10)


def test_a_run_depends_on_its_seed_and_index_only():
    many = walk(range(70), threads=2)
    np.testing.assert_array_equal(walk(range(2)), many[..., :2])
    np.testing.assert_array_equal(walk(range(33, 50)), many[..., 33:50])
    np.testing.assert_array_equal(walk(marks=[60]), many[-1:, :, :20])
    assert len(np.unique(np.r_[many[-1, -1], walk(seed=1)[-1, -1]])) == 90


def test_slices_and_pieces_change_nothing(monkeypatch):
    whole = walk()
    monkeypatch.setattr(cpu, "SLICE", 1)
    monkeypatch.setattr(lower, "LONGEST_INLINED", 0)
    monkeypatch.setattr(lower, "PIECE", 5)
    np.testing.assert_array_equal(walk(), whole)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "")])
def test_kernels_are_right_on_older_processors(monkeypatch, name, features):
    if not set(features.split(",")) - {""} <= set(cpu.host().features.split(",")):
        pytest.skip("this processor is older still")
    expected, older = walk(), Target(cpu.host().triple, name, features)
    monkeypatch.setattr(cpu, "host", lambda: older)
    np.testing.assert_allclose(walk(), expected, atol=1e-10)


ELF, MACH_O = b"\x7fELF", b"\xcf\xfa\xed\xfe"


@pytest.mark.parametrize(
    ("triple", "magic", "machine_at", "machine"),
    [
        ("aarch64-unknown-linux-gnu", ELF, 18, 183),
        ("x86_64-pc-windows-msvc", ELF, 18, 62),
        ("arm64-apple-darwin23.0.0", MACH_O, 4, 12),
        ("x86_64-apple-darwin23.0.0", MACH_O, 4, 7),
    ],
)
def test_each_system_gets_the_object_format_that_its_linker_loads(triple, magic, machine_at, machine):
    lowering = Lowering(trace(Walk(), symbols("none", 0)), 4, "float64")
    (code,) = cpu.object_files(lowering, Target(triple, "generic"))
    assert code[:4] == magic and int.from_bytes(code[machine_at : machine_at + 2], "little") == machine


def test_code_for_windows_reaches_its_constants_at_any_distance():
    lowering = Lowering(trace(Walk(), symbols("none", 0)), 4, "float64")
    (code,) = cpu.object_files(lowering, Target("x86_64-pc-windows-msvc", "haswell", "+avx2,+fma"))
    tables = [part.data() for part in llvm.ObjectFileRef.from_data(code).sections() if b".rela" in (part.name() or b"")]
    # An ELF relocation is six 32-bit words, of which the third is its type. Type 1 is a full 64-bit address.
    assert set(np.frombuffer(b"".join(tables), "<u4")[2::6]) == {1}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 runs without JITLink")
def test_kernels_are_right_without_jitlink(monkeypatch):
    expected = walk()
    monkeypatch.setattr(compiler, "has_jitlink", lambda triple: False)
    monkeypatch.setattr(compiler, "_linker", functools.cache(compiler._linker.__wrapped__))
    np.testing.assert_array_equal(walk(), expected)


def test_cache_is_reused_and_costs_only_time_when_broken(tmp_path, monkeypatch):
    monkeypatch.setenv("CAJOLE_CACHE", str(tmp_path))
    expected = walk()
    (file,) = cache.folder().iterdir()
    with monkeypatch.context() as patch:
        patch.setattr(Target, "_compile", None)
        np.testing.assert_array_equal(walk(), expected)
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    np.testing.assert_array_equal(walk(), expected)
    monkeypatch.setenv("CAJOLE_CACHE", str(file / "under a file"))
    np.testing.assert_array_equal(walk(), expected)


def walk_in_child(queue):
    queue.put(walk(threads=2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_get_the_same_runs():
    expected = walk(threads=2)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: walk(threads=2), range(8)):
            np.testing.assert_array_equal(found, expected)
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=walk_in_child, args=(queue,))
    child.start()
    np.testing.assert_array_equal(queue.get(timeout=60), expected)
    child.join()


def test_a_long_round_is_neither_read_nor_lowered_again(tmp_path, monkeypatch):
    monkeypatch.setenv("CAJOLE_CACHE", str(tmp_path))
    for module in ("program", "cpu"):
        monkeypatch.setattr(f"cajole.engine.{module}.FEWEST_CACHED", 0)
    expected = walk()
    monkeypatch.setattr("cajole.engine.program._read", None)
    monkeypatch.setattr(cpu, "object_files", None)
    np.testing.assert_array_equal(walk(), expected)
