"""Files that an earlier release wrote. They are never regenerated: a new format adds samples beside them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray

import cajole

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


@named("*.toml")
def test_a_scenario_gives_the_runs_that_were_saved_with_it(path):
    saved, scenario = cajole.open_result(path.with_suffix(".nc")), cajole.load(path)
    again = cajole.simulate(with_first_defaults(scenario, saved) if scenario.game.continuous else scenario)
    name = "action" if "action" in saved.variables else "payoffs"
    np.testing.assert_allclose(again[name], saved[name], atol=1e-6)


@named("*.nc.checkpoint")
def test_a_checkpoint_is_carried_on(path, tmp_path):
    shutil.copy(path, tmp_path)
    scenario, out = STORED / path.name.replace(".nc.checkpoint", ".toml"), tmp_path / path.stem
    resumed, saved = cajole.simulate(scenario, out=out), cajole.open_result(STORED / path.stem)
    name = "action" if "action" in saved.variables else "payoffs"
    np.testing.assert_allclose(resumed[name], saved[name], atol=1e-6)
    out.unlink()
    with pytest.raises(cajole.InputError, match="cannot go on"):
        cajole.simulate(scenario, seed=8, out=Path(shutil.copy(path, tmp_path)).with_suffix(""))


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
