from dataclasses import replace

import h5py
import numpy as np
import pytest

import cajole
from cajole.simulation.simulate import simulate_scenario


@pytest.mark.parametrize("example", ["resource-allocation", "first-price"])
def test_a_changed_bit_in_any_array_is_refused_as_damage(example, tmp_path):
    path = tmp_path / "runs.nc"
    cajole.simulate(example, rounds=50, runs=2).save(path)
    with h5py.File(path) as file:
        offsets = [item.id.get_offset() for item in file.values() if item.dtype.kind in "fiu" and item.id.get_offset()]
    whole = path.read_bytes()
    for offset in offsets[::5]:
        damaged = bytearray(whole)
        damaged[offset + 6] ^= 0x10
        path.write_bytes(damaged)
        with pytest.raises(cajole.InputError, match=r"runs\.nc: this file is damaged.*Restore"):
            cajole.simulate(example, rounds=60, runs=2, resume=path)
    assert len(offsets) > 8


@pytest.mark.parametrize("stale", ["other", "junk"])
def test_overwriting_clears_a_stale_checkpoint(stale, tmp_path):
    out, checkpoint = tmp_path / "runs.nc", tmp_path / "runs.nc.checkpoint"
    scenario = cajole.load("resource-allocation", rounds=50, runs=2)
    if stale == "other":
        simulate_scenario(replace(scenario, seed=9), until=20).save(checkpoint)
    else:
        checkpoint.write_text("not a checkpoint")
    with pytest.raises(cajole.InputError, match="--overwrite"):
        cajole.simulate(scenario, out=out)
    found = cajole.simulate(scenario, out=out, overwrite=True)
    np.testing.assert_array_equal(found["action"], cajole.simulate(scenario)["action"])
    assert not checkpoint.exists()


def test_a_nul_in_a_title_or_a_name_is_saved(tmp_path):
    game = cajole.cournot(intercept=10, cost=1, capacity=5, names=["a\0b", "c"])
    cajole.simulate(cajole.Scenario(game, title="one\0two", rounds=10, runs=2), out=tmp_path / "runs.nc")
    opened = cajole.open_result(tmp_path / "runs.nc")
    assert opened.attributes["title"] == "one two" and opened.scenario.title == "one\0two"
