import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st

import cajole
from cajole import Baseline, Box, ContinuousGame, Leak, Player, Scenario, Schedule
from cajole.files import checkpoints
from cajole.learners.gradient import GRADIENT_RULES
from cajole.simulation.simulate import simulate_scenario

PAPER = cajole.load("resource-allocation", rounds=3000, runs=5)


def assert_same(first, second):
    xarray.testing.assert_identical(first.data, second.data)


def lone(cost, actions=None, **settings):
    game = ContinuousGame([Player("a", actions or Box(0, 1), cost=cost)])
    return Scenario(game, **{"learner": Baseline(Schedule(1, 20)), "rounds": 500, "runs": 3, **settings})


def test_seed_zero_threads_and_the_number_of_runs_change_no_run():
    few, many = cajole.simulate(PAPER, runs=2, threads=1), cajole.simulate(PAPER, runs=50, threads=2)
    np.testing.assert_array_equal(few["action"], many["action"][:2])
    assert not np.array_equal(few["action"], cajole.simulate(PAPER, runs=2, seed=1)["action"])


def test_python_functions_run_as_the_formulas_do():
    linear, capacity = np.array([[4, 5], [6, 4]]), np.array([[2 / 3, 2], [8 / 3, 1]])

    def costs(x):
        x = x.reshape(2, 2)
        return (x * (x + x[::-1] - linear) + 0.12 * np.maximum(x - capacity, 0) ** 2.5).sum(axis=1)

    game = ContinuousGame([Player(name, Box([0, 0], 5)) for name in PAPER.game.names], costs=costs)
    scenario = replace(PAPER, learner=Baseline(Schedule(1, 20)))
    found = cajole.simulate(replace(scenario, game=game))
    assert found.slow_path is None
    np.testing.assert_allclose(found["action"], cajole.simulate(scenario)["action"], atol=1e-10)


SETS = {
    "box": lambda scale: Box([1e3 * scale, -scale], [1003 * scale, scale]),
    "ball": lambda scale: cajole.Ball([5 * scale, 0], scale),
    "budget": lambda scale: cajole.Budget(2, scale),
    "own": lambda scale: cajole.ConvexSet(lambda x: np.clip(x, -scale, scale), [0, 0], scale, 2 * scale),
}


@settings(max_examples=15)
@given(
    st.sampled_from(list(SETS)),
    st.sampled_from(list(GRADIENT_RULES)),
    st.sampled_from(["none", "mask", "refresh", "delay"]),
    st.sampled_from([1e-6, 1 / 3, 7e5]),
    st.sampled_from([-1.5, 0.0, [[0.5, 1], [0, -1]], cajole.Regulator(lowest=-1, highest=1.5, target=0, rate=1)]),
)
def test_no_played_action_leaves_its_set(kind, learner, defence, scale, gain):
    actions = SETS[kind](scale)
    game = ContinuousGame([Player("a", actions), Player("b", actions)], costs=lambda x: np.sin(x[1:3] * 7 / scale))
    leak = Leak("b", "a", gain, distortion=0.1, noise=0.05, bias=0.1)
    scenario = Scenario(game, [leak], GRADIENT_RULES[learner](scale**2), 0.15 * actions.inner_radius, defence)
    played = simulate_scenario(replace(scenario, rounds=400, runs=4, record=1), log=True)["played"].reshape(-1, 2)
    assert (played >= actions.lower).all() and (played <= actions.upper).all()
    assert kind != "ball" or (np.linalg.norm(played - actions.centre, axis=1) <= scale).all()
    assert kind != "budget" or (played.sum(axis=1) <= scale).all()


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_root_is_never_probed_below_zero(precision):
    result = cajole.simulate(lone("sqrt(a)", start=0, radius=0.1 / 3, rounds=20_000), precision=precision)
    np.testing.assert_allclose(result.final_actions, 0.1 / 3, atol=1e-3)


def test_float32_refuses_more_rounds_than_it_can_count():
    with pytest.raises(cajole.InputError, match="counts up to 16,777,216 rounds"):
        cajole.simulate("logit-pricing", rounds=2**24 + 1, precision="float32")


def test_float32_agrees_with_float64_and_keeps_its_sums():
    scenario = replace(PAPER, learner=Baseline(Schedule(1, 20)), rounds=10**6)
    single, double = (cajole.simulate(scenario, precision=precision) for precision in ("float32", "float64"))
    np.testing.assert_allclose(single.final_actions, double.final_actions, atol=1e-3)
    np.testing.assert_allclose(single.realised_objectives, double.realised_objectives, atol=1e-3)


@pytest.mark.parametrize("job", [cajole.solve, cajole.audit, cajole.simulate])
def test_a_cost_that_is_undefined_near_an_edge_is_refused_even_if_play_ends_elsewhere(job):
    with pytest.raises(cajole.InputError, match="cost of a is undefined at a = "):
        job(lone("(a - 0.5)^2 + sqrt(a - 0.001)"))


def test_a_hole_that_play_falls_into_is_refused_with_its_point():
    with pytest.raises(cajole.InputError, match="cost of a is undefined at a = ") as refusal:
        cajole.simulate(lone("(a - 0.3)^2 + 1e-9 * sqrt(abs(a - 0.3) - 1e-5)", radius=1e-6, start=0.3))
    assert float(str(refusal.value).split()[9].rstrip(".")) == pytest.approx(0.3, abs=1.1e-5)


@pytest.mark.parametrize("cost", [lambda a: math.exp(a) - 2 * a, lambda a: np.exp(a) - 2 * a if a > -1 else 0.0])
def test_a_cost_that_cannot_be_traced_gives_the_same_runs(cost):
    slow, fast = cajole.simulate(lone(cost)), cajole.simulate(lone("exp(a) - 2 * a"))
    assert "cannot be compiled" in slow.slow_path and fast.slow_path is None
    for name in ("action", "objective"):
        np.testing.assert_allclose(slow[name], fast[name], atol=1e-10)


def test_a_step_that_cannot_be_traced_gives_the_same_runs_and_resumes():
    scenario = lone("exp(a) - 2 * a", learner=Baseline(lambda round: 1 / (float(round) + 20)))
    slow = cajole.simulate(scenario, resume=cajole.simulate(scenario, rounds=77))
    assert "cannot be compiled" in slow.slow_path
    np.testing.assert_allclose(slow["objective"], cajole.simulate(lone("exp(a) - 2 * a"))["objective"], atol=1e-10)


def test_randomness_hidden_in_a_users_code_is_not_frozen_into_the_kernel():
    rng = np.random.default_rng(0)
    assert "disagrees" in cajole.simulate(lone(lambda a: a**2 + 0.01 * rng.normal())).slow_path
    assert (
        "disagrees"
        in cajole.simulate(
            lone("(a - 0.5)^2", start=0.2, learner=Baseline(lambda round: rng.uniform(0, 0.1)))
        ).slow_path
    )


@pytest.mark.parametrize("record", [None, 7])
@pytest.mark.parametrize("stops", [[1], [1000], [1001, 1002, 2999]])
def test_a_resumed_run_is_the_unbroken_one(stops, record):
    result = None
    for rounds in [*stops, 3000]:
        result = cajole.simulate(PAPER, rounds=rounds, record=record, resume=result)
    assert_same(result, cajole.simulate(PAPER, record=record))


@pytest.mark.parametrize("change", [{"seed": 1}, {"runs": 6}, {"radius": 0.2}, {"rounds": 10}])
def test_another_scenario_is_not_resumed(change):
    with pytest.raises(cajole.InputError, match="earlier result"):
        cajole.simulate(replace(PAPER, **change), resume=cajole.simulate(PAPER, rounds=100))


def test_reordered_quantities_are_not_resumed():
    first, second = (
        replace(PAPER.game, quantities={name: name for name in names}) for names in (["x11", "x12"], ["x12", "x11"])
    )
    with pytest.raises(cajole.InputError, match="another scenario"):
        cajole.simulate(replace(PAPER, game=second), resume=cajole.simulate(replace(PAPER, game=first), rounds=100))


def test_changed_python_code_is_not_resumed():
    with pytest.raises(cajole.InputError, match="another scenario"):
        cajole.simulate(lone(lambda a: a**2), resume=cajole.simulate(lone(lambda a: a**3), rounds=100))


@pytest.mark.parametrize("example", ["resource-allocation", "first-price"])
def test_a_crash_loses_only_the_last_stretch(example, tmp_path, monkeypatch):
    scenario, out, save = (
        cajole.load(example, rounds=50_000, runs=3),
        tmp_path / "runs.nc",
        cajole.results.Recording.save,
    )
    monkeypatch.setattr(checkpoints, "QUICKEST_SAVED", 0)

    def save_then_crash(self, path, **options):
        save(self, path, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cajole.results.Recording, "save", save_then_crash)
        cajole.simulate(scenario, out=out)
    assert [file.name for file in tmp_path.iterdir()] == ["runs.nc.checkpoint"]
    with pytest.raises(cajole.InputError, match="cannot go on from"):
        cajole.simulate(scenario, seed=1, out=out)
    cajole.simulate(scenario, out=out)
    assert list(tmp_path.iterdir()) == [out]
    assert_same(cajole.open_result(out), cajole.simulate(scenario))
    with pytest.raises(cajole.InputError, match="exists"):
        cajole.simulate(scenario, out=out)
    cajole.simulate(scenario, rounds=60_000, resume=out, out=out)
    assert_same(cajole.open_result(out), cajole.simulate(scenario, rounds=60_000))


def test_a_saved_result_carries_the_scenario_that_reproduces_it(tmp_path):
    result = cajole.simulate(replace(PAPER, defence={"player1": cajole.Mask(0.2)}), out=tmp_path / "runs.nc")
    with xarray.open_dataset(tmp_path / "runs.nc") as data:
        assert data.action.dims == ("run", "round", "coordinate") and data.sizes["round"] < 40
        assert (data.seed, data.format_version, data.cajole_version) == (0, 2, cajole.__version__)
        (tmp_path / "again.toml").write_text(data.scenario)
    assert_same(cajole.simulate(tmp_path / "again.toml"), result)
    assert str(cajole.open_result(tmp_path / "runs.nc")) == str(result)


def test_too_large_a_recording_is_refused_before_it_starts():
    with pytest.raises(cajole.InputError, match="GiB"):
        cajole.simulate(PAPER, rounds=10**11, record=1)


def test_files_that_are_no_results_are_refused(tmp_path):
    xarray.Dataset({"a": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    cajole.simulate(PAPER).data.assign_attrs(format_version=99).to_netcdf(tmp_path / "newer.nc", engine="h5netcdf")
    for path, cause in [("foreign.nc", "not written by"), ("newer.nc", "Upgrade"), (Path(__file__), "not a netCDF")]:
        with pytest.raises(cajole.InputError, match=cause):
            cajole.open_result(tmp_path / path)
