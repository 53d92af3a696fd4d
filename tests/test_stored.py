"""Files that an earlier release wrote. They are never regenerated: a new format adds samples beside them."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray

import cajole
from cajole.documents import as_toml
from cajole.engine.threads import Hardware
from cajole.simulation.family import Family
from cajole.simulation.released_runs import released_finite_state
from cajole.simulation.simulate import simulator_for

STORED = Path(__file__).parent / "stored"


def named(pattern):
    return pytest.mark.parametrize("path", sorted(STORED.glob(pattern)), ids=lambda path: path.name)


@named("*.nc*")
def test_a_result_opens_whole_and_can_be_shown(path, tmp_path):
    result = cajole.open_result(path)
    stored = xarray.load_dataset(path, engine="h5netcdf")
    for name, variable in stored.variables.items():
        xarray.testing.assert_identical(result.data.variables[name], variable)
    assert all(
        result.attributes[name] == value for name, value in stored.attrs.items() if name not in ("kind", "checksum")
    )
    cajole.write_report(result, tmp_path / "report.html")
    assert result.to_json()["seed"] == 7 and "<figure" in (tmp_path / "report.html").read_text(encoding="utf-8")


def with_first_defaults(scenario, saved):
    """The changelog's upgrade step: state the radii, starts and steps that release 0.1.0 took from the box."""
    players = dict(zip(scenario.game.names, scenario.game.sets, strict=True))
    radius = scenario.radius or {name: 0.05 * actions.inner_radius for name, actions in players.items()}
    scenario = replace(scenario, radius=radius, start={name: actions.centre for name, actions in players.items()})
    if scenario.learner is not None:
        return scenario
    *scales, offset = saved["state_numbers"][:, 0]
    return scenario.with_learner([cajole.Baseline(cajole.Schedule(scale, offset)) for scale in scales])


def assert_alike(found, saved, scenario):
    """A market repeats its numbers. On a menu a seed now gives other draws, so the runs must come from one law."""
    if "action" in saved.variables:
        np.testing.assert_allclose(found["action"], saved["action"], atol=1e-6)
        return
    many = cajole.simulate(scenario, runs=400)
    for name in ("payoffs", "cce_gap"):
        for runs in (found, saved):
            assert np.all(np.abs(runs[name] - many[name].mean(axis=0)) <= 4.5 * many[name].std(axis=0))


@named("*.toml")
def test_a_scenario_gives_the_runs_that_were_saved_with_it(path):
    saved, scenario = cajole.open_result(path.with_suffix(".nc")), cajole.load(path)
    again = cajole.simulate(with_first_defaults(scenario, saved) if scenario.game.continuous else scenario)
    assert_alike(again, saved, path)


@named("*.nc.checkpoint")
def test_a_checkpoint_is_carried_on(path, tmp_path):
    shutil.copy(path, tmp_path)
    scenario, out = STORED / path.name.replace(".nc.checkpoint", ".toml"), tmp_path / path.stem
    assert_alike(cajole.simulate(scenario, out=out), cajole.open_result(STORED / path.stem), scenario)
    out.unlink()
    with pytest.raises(cajole.InputError, match="cannot go on"):
        cajole.simulate(scenario, seed=8, out=Path(shutil.copy(path, tmp_path)).with_suffix(""))


@pytest.mark.parametrize("name", ["finite-1", "auction-1", "mixed-learners-1"])
def test_one_more_round_adds_one_round_to_every_total(name):
    saved = cajole.open_result(STORED / f"{name}.nc")
    longer = cajole.simulate(STORED / f"{name}.toml", rounds=201, resume=saved)
    added = 201 * longer["marginals"] - 200 * saved["marginals"]
    assert added.min() > -1e-9 and added.sum(axis=2) == pytest.approx(1)
    assert 402 * longer["joint"].sum() - 400 * saved["joint"].sum() == pytest.approx(2)
    assert (402 * longer["joint"] - 400 * saved["joint"]).min() > -1e-9
    scenario, most = saved.scenario, saved["spread"].max()
    assert np.abs(201 * longer["regret"][:, -1] - 200 * saved["regret"][:, -1]).max() <= most + 1e-9
    assert np.abs(201 * longer["payoffs"] - 200 * saved["payoffs"]).max() <= 2 * most + 1e-9
    if scenario.game.deterministic:
        payoffs = scenario.table().payoffs.reshape(len(saved["player"]), -1) @ longer["joint"].ravel()
        assert longer["payoffs"].mean(axis=0) == pytest.approx(payoffs)


@pytest.mark.parametrize("log", [False, True], ids=["tuned", "engine"])
def test_hedge_goes_on_from_the_scores_that_it_had(log):
    """In a game of two, a player's scores follow from how often her rival played each action."""
    saved = cajole.open_result(STORED / "finite-1.nc")
    simulator = simulator_for(Family(saved.scenario), Hardware(), log=log, tally=True)
    state, (row, column) = released_finite_state(saved, simulator), saved.scenario.table().payoffs
    scores = state["seats.learner.scores"] if log else state["scores"][:, [0, 1, 3, 4]]
    counts = 200 * saved["marginals"]
    assert np.diff(scores[:, :2]) == pytest.approx(np.diff(counts[:, 1] @ row.T))
    assert np.diff(scores[:, 2:]) == pytest.approx(np.diff(counts[:, 0] @ column))


def test_the_shards_of_an_unfinished_sweep_are_used(tmp_path, monkeypatch):
    shutil.copytree(STORED / "shards-1", tmp_path / "sweep.nc.shards")
    monkeypatch.setattr("cajole.sweeps.run.compute_shard", None)
    found = cajole.sweep(STORED / "continuous-1.toml", {"leaks.0.gain": [0.0, 0.5, 50.0]}, out=tmp_path / "sweep.nc")
    xarray.testing.assert_equal(found.data, cajole.open_result(STORED / "sweep-1.nc").data)


@pytest.mark.parametrize("rule", json.loads((STORED / "finite-agents-1.json").read_text(encoding="utf-8")))
def test_a_finite_agent_keeps_what_it_had_learned(rule):
    """Each sample met the payoffs (0.2, 0 or 0.3, 0.9) for 300 rounds, and has an action waiting for its payoffs."""
    agent = cajole.FiniteAgent.restore(json.loads((STORED / "finite-agents-1.json").read_text(encoding="utf-8"))[rule])
    agent.tell([0.2, 0.0, 0.9])
    played = []
    for _ in range(20):
        played.append(agent.ask())
        agent.tell([0.5, 0.5, 0.5])
    assert played.count(2) >= 17


def test_an_auction_of_the_first_release_is_not_binned_when_opened(tmp_path):
    data = xarray.load_dataset(STORED / "auction-1.nc", engine="h5netcdf")
    document = tomllib.loads(data.attrs["scenario"])
    document["auction"]["values"][2] = {"values": [0.3 - step / 1000 for step in range(150)]}
    data.attrs["scenario"] = as_toml(document)
    data.to_netcdf(tmp_path / "many.nc", engine="h5netcdf")
    assert len(cajole.open_result(tmp_path / "many.nc").scenario.game.contexts[2]) == 150
