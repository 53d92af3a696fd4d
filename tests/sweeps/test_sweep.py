import csv
import errno
import math
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import xarray

import cajole
from cajole.engine.threads import Hardware
from cajole.results import standard_error
from cajole.simulation.simulator import EngineSimulator
from cajole.sweeps import plan, run
from cajole.sweeps.grid import edited
from cajole.sweeps.store import ShardStore

BASE = cajole.load("resource-allocation", learner="baseline", rounds=2000, runs=4)
GRID = {"leaks.0.gain": [0, 0.8, 2, 6], "defence": "none,mask", "parameters.penalty": "0:0.2:3"}


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "MOST_LANES", 12)


def assert_same(first, second):
    xarray.testing.assert_identical(first.data, second.data)


def duopoly(cost):
    players = [
        cajole.Player("a", cajole.Box(0, 6), cost=cost),
        cajole.Player("b", cajole.Box(0, 6), cost="b * (a + b - 9)"),
    ]
    return cajole.Scenario(cajole.ContinuousGame(players, {"demand": 9}), rounds=300, runs=2)


def test_each_point_is_the_simulation_and_the_solution_of_its_scenario(tmp_path):
    cajole.sweep(BASE, GRID, out=tmp_path / "sweep.nc")
    data = xarray.load_dataset(tmp_path / "sweep.nc")
    assert data.action.dims == (*GRID, "coordinate")
    for gain, defence, penalty in [(0.8, "none", 0.1), (2, "mask", 0.2)]:
        game = replace(BASE.game, parameters={"penalty": penalty})
        scenario = replace(BASE, game=game, leaks=[replace(BASE.leaks[0], gain=gain)], defence=defence)
        point, alone = data.sel(dict(zip(GRID, (gain, defence, penalty), strict=True))), cajole.simulate(scenario)
        np.testing.assert_allclose(point.action, alone.final_actions.mean(axis=0), rtol=1e-7)
        np.testing.assert_allclose(point.objective, alone.realised_objectives.mean(axis=0), rtol=1e-7)
        np.testing.assert_allclose(point.objective_error, standard_error(alone.realised_objectives), rtol=1e-5)
        solved = cajole.solve(scenario).to_json()["deceptive"]["actions"]
        np.testing.assert_allclose(point.deceptive_action, list(solved.values()), rtol=1e-8)
    beyond = data.sel({"leaks.0.gain": 6})
    assert (beyond.status == "infeasible").all() and beyond.action.isnull().all()
    assert "strength (`gain`) below 5.21962" in beyond.reason.values[0, 0]
    assert (data.status.isel({"leaks.0.gain": slice(3)}) == "ok").all()


@pytest.mark.parametrize(
    ("path", "values", "is_input"),
    [
        ("players.player1.actions.x11.1", [4, 5, -1], True),
        ("players.player2.radius", [0.1, 0.2, 2], True),
        ("leaks.0.probability", [0.5, 1, 2], True),
        ("learning.learner.rate", [0.1, 0.2, 2], True),
        ("simulation.seed", [1, 2, -1], False),
    ],
)
def test_any_number_can_vary(path, values, is_input):
    assert (
        plan.plan_sweep(BASE, {path: np.array(values)}, cajole.engine.threads.Hardware()).inputs == (path,) * is_input
    )
    result = cajole.sweep(BASE, {path: values})
    assert result["status"].tolist() == ["ok", "ok", "infeasible"]
    assert not np.array_equal(result["action"][0], result["action"][1])


def test_a_setting_for_all_players_reaches_those_with_their_own():
    grid = {"radius": [0.1, 0.2], "learning.learner.rate": [0.5]}
    own = replace(BASE, radius={"player1": 0.3}, learner={"player2": "baseline"})
    np.testing.assert_array_equal(cajole.sweep(own, grid)["action"], cajole.sweep(BASE, grid)["action"])


def test_one_players_option_varies_on_the_learner_that_she_shares():
    paper = cajole.load("resource-allocation", rounds=2000, runs=4, record=300)
    swept = cajole.sweep(paper, {"players.player1.learner.step_size.scale": [3]})
    np.testing.assert_allclose(
        swept["objective"][0], cajole.simulate(paper).realised_objectives.mean(axis=0), rtol=1e-7
    )


def test_python_code_is_judged_at_the_varied_values(tmp_path):
    def planned(cost, learner=None):
        axes = {"parameters.demand": np.array([1.0, 2.0])}
        return plan.plan_sweep(replace(duopoly(cost), learner=learner), axes, Hardware())

    rng = np.random.default_rng(0)
    linear, square = (planned(lambda a, demand, n=n: a * a + (demand - 9) * a**n) for n in (1, 2))
    assert linear.inputs and linear.digest != square.digest
    assert not planned(lambda a, demand: a * a + (demand - 9) * rng.normal()).inputs
    steps = [cajole.Baseline(lambda round, size=size: size / math.sqrt(round)) for size in (0.001, 0.001, 0.1)]
    first, again, other = (planned("a^2", learner).digest for learner in steps)
    assert first == again != other


def test_python_code_tells_the_shards_of_a_table_apart():
    def digest(action):
        class Stubborn(cajole.Learner):
            finite = True

            def begin(self, seat):
                return {}

            def act(self, state, turn):
                return state, action

            def learn(self, state, feedback, turn):
                return state

        scenario = cajole.load("prisoners-dilemma", learner=Stubborn())
        return plan.plan_sweep(scenario, {"simulation.seed": np.array([1])}, Hardware()).digest

    assert digest(0) == digest(0) != digest(1)


def test_a_table_that_cannot_be_solved_keeps_its_simulation():
    payoffs = np.random.default_rng(0).random((2, 40, 40))
    payoffs[:, 0, 0] = -1e9
    result = cajole.sweep(cajole.FiniteGame(payoffs), {"simulation.seed": [1]}, rounds=20, runs=2)
    assert result["status"][0] == "failed" and "simulated, but" in result["reason"][0]
    assert np.isfinite(result["payoffs"]).all()


def test_runs_that_do_not_fit_at_once_give_the_same_moments(monkeypatch):
    whole = cajole.sweep(BASE, {"leaks.0.gain": [0.5]}, runs=11)
    monkeypatch.setattr("cajole.sweeps.shards.MOST_LANES", 4)
    xarray.testing.assert_allclose(cajole.sweep(BASE, {"leaks.0.gain": [0.5]}, runs=11).data, whole.data, rtol=1e-10)


def test_code_that_cannot_be_traced_is_swept_point_by_point():
    slow = cajole.sweep(duopoly(lambda a, b, demand: a * (a + b - math.fabs(demand))), {"parameters.demand": [6, 9]})
    np.testing.assert_allclose(slow["nash_action"], [[1, 4], [3, 3]], atol=1e-7)


def test_a_point_where_a_cost_is_undefined_does_not_stop_the_rest():
    result = cajole.sweep(duopoly("a * (a + b - 9) + sqrt(demand - a)"), {"parameters.demand": [-1, 9]})
    assert result["status"].tolist() == ["failed", "ok"] and np.isnan(result["action"][0]).all()


def test_auctions_have_theory_beside_simulation(tmp_path):
    result = cajole.sweep("first-price", {"parameters.eta": [0.1, 0.25, -1]}, runs=2)
    np.testing.assert_allclose(result["predicted_revenue"][:2], [0.268166525, 0.097950585], atol=1e-8)
    np.testing.assert_allclose(result["revenue"][:2], result["predicted_revenue"][:2], atol=0.01)
    assert result["status"][2] == "infeasible"
    result.save_csv(tmp_path / "sweep.csv")
    rows = list(csv.DictReader((tmp_path / "sweep.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [float(row["parameters.eta"]) for row in rows] == [0.1, 0.25, -1]
    assert float(rows[1]["revenue"]) == result["revenue"][1]


def test_finite_games_sweep_their_payoffs_and_learners():
    result = cajole.sweep(
        "prisoners-dilemma", {"game.payoffs.0.1.0": [2, 3], "learner": "hedge,regret-matching"}, runs=2
    )
    np.testing.assert_allclose(np.diff(result["cce_lowest_payoffs"][..., 0], axis=0), 1)
    np.testing.assert_allclose(result["payoffs"], result["cce_lowest_payoffs"], atol=0.1)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"parameters.penalti": [1]}, "Did you mean 'penalty'"),
        ({"leaks.0.gian": [1]}, "Did you mean 'gain'"),
        ({"players.palyer1.radius": [0.1]}, "Did you mean 'player1'"),
        ({"leaks.1.gain": [1]}, "numbered from 0"),
        ({"learner": "baseline,two-piont"}, "Did you mean 'two-point'"),
        ({"leaks.0.gain": "0:1"}, "START:STOP:COUNT"),
        ({"leaks.0.gain": "0,nan"}, "finite"),
        ({"leaks.0.gain": "1,1"}, "twice"),
        ({"leaks.0.gain": [7, 8]}, "no point of the grid is feasible"),
        ({"leaks.0.gain": "0:1:2000", "radius": "0.1:0.2:2000"}, "limit"),
    ],
)
def test_bad_grids_are_refused(vary, message, tmp_path):
    with pytest.raises(cajole.InputError, match=message):
        cajole.sweep(BASE, vary, out=tmp_path / "sweep.nc")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_loses_nothing_and_leftovers_are_never_mixed(small_shards, tmp_path, monkeypatch):
    out, write, compute, computed = tmp_path / "sweep.nc", ShardStore.write, run.compute_shard, []

    def write_five(self, index, variables):
        if index == 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, index, variables)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ShardStore, "write", write_five)
        cajole.sweep(BASE, GRID, out=out)
    with pytest.raises(cajole.InputError, match="different sweep"):
        cajole.sweep(BASE, GRID, out=out, seed=1, overwrite=True)
    sorted((tmp_path / "sweep.nc.shards").iterdir())[1].write_bytes(b"PK damaged")
    expected = cajole.sweep(BASE, GRID, threads=1)
    monkeypatch.setattr(run, "compute_shard", lambda *job: computed.append(job[1].start) or compute(*job))
    assert_same(cajole.sweep(BASE, GRID, out=out, threads=2), expected)
    assert_same(cajole.sweep(BASE, GRID, out=out), expected)
    assert computed == [3, 15, 18, 21] and list(tmp_path.iterdir()) == [out]
    with pytest.raises(cajole.InputError, match="exists"):
        cajole.sweep(BASE, GRID, out=out, seed=1)


def test_a_path_may_begin_with_a_setting_of_all_players():
    document = BASE.document()
    assert edited(document, {"learner.rate": 0.5}) == edited(document, {"learning.learner.rate": 0.5})


def test_any_executor_gives_the_same_numbers(small_shards):
    with ThreadPoolExecutor(3) as pool:
        assert_same(cajole.sweep(BASE, GRID, cluster=pool), cajole.sweep(BASE, GRID))


def test_a_shard_keeps_its_numbers_while_another_thread_uses_the_kernel(monkeypatch):
    family, _ = plan.plan_sweep(BASE, {"noise": np.array([0.0, 1.0])}, Hardware()).family(0)
    simulator, mine, theirs = EngineSimulator(family, Hardware()), np.array([[0.0]]), np.array([[1.0]])
    expected, is_equal = simulator.numbers_at(mine), np.array_equal

    def interrupted(*arrays):
        monkeypatch.undo()
        simulator.numbers_at(theirs)
        return is_equal(*arrays)

    monkeypatch.setattr(np, "array_equal", interrupted)
    np.testing.assert_array_equal(simulator.numbers_at(mine), expected)


def test_a_failing_cluster_is_an_error_and_not_a_row_of_gaps(monkeypatch):
    monkeypatch.setattr("cajole.sweeps.cluster.compute_shard", lambda *job: 1 / 0)
    with ThreadPoolExecutor(1) as pool, pytest.raises(cajole.CajoleError, match="the cluster failed"):
        cajole.sweep(BASE, GRID, cluster=pool)


def test_a_scheduler_without_workers_says_so_and_is_given_up(tmp_path, monkeypatch, caplog):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("cajole.sweeps.cluster.LOOK_SECONDS", 0.02)
    monkeypatch.setattr("cajole.sweeps.cluster.PATIENCE_SECONDS", 1.0)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=0, **local) as cluster,
        pytest.raises(cajole.CajoleError, match=r"gave up .* has no workers\. Start one: dask worker tcp"),
    ):
        cajole.sweep(BASE, GRID, cluster=cluster.scheduler_address)
    assert caplog.text.count("Waiting, since the scheduler") == 1


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_kills_at_random_moments_change_nothing(tmp_path, interruptible):
    grid = {"leaks.0.gain": "0:2:40", "simulation.seed": "1:16:16"}
    command = [sys.executable, "-m", "cajole", "sweep", "resource-allocation", "--runs", "4", "--out", "sweep.nc"]
    command += [f"--vary={path}={values}" for path, values in grid.items()]
    pauses = random.Random(0)
    for shards, way in [(1, signal.SIGKILL), (4, signal.SIGINT), (8, signal.SIGKILL)]:
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            wait_for(lambda shards=shards: len(list(tmp_path.glob("*.shards/[!.]*"))) >= shards)
            time.sleep(pauses.uniform(0, 0.05))
            process.send_signal(way)
            assert "Traceback" not in process.stderr.read()
        assert not (tmp_path / "sweep.nc").exists()
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert_same(cajole.open_result(tmp_path / "sweep.nc"), cajole.sweep("resource-allocation", grid, runs=4, threads=1))
    assert [file.name for file in tmp_path.iterdir()] == ["sweep.nc"]


def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(small_shards, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    slope = 1.0
    scenario = replace(duopoly(lambda a, b, demand: a * (slope * a + b - demand)), rounds=2_000_000)
    grid, write, killed = {"parameters.demand": "6:9:90"}, ShardStore.write, []
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:

        def write_and_kill(self, index, variables):
            write(self, index, variables)
            if not killed:
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], signal.SIGKILL)

        monkeypatch.setattr(ShardStore, "write", write_and_kill)
        found = cajole.sweep(scenario, grid, out=tmp_path / "sweep.nc", cluster=cluster.scheduler_address)
    assert killed
    for threads in (1, 2):
        assert_same(found, cajole.sweep(scenario, grid, threads=threads))
