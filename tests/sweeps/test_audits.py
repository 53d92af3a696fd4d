import numpy as np
import pytest
import xarray

import cajole
from cajole.sweeps import run

DILEMMA = cajole.Scenario(cajole.FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]]), rounds=2000, runs=4)
CAPS = {"cap": [0, 3, -1]}


@pytest.fixture(scope="module")
def swept():
    return cajole.sweep(DILEMMA, CAPS, audit=True)


def test_each_point_is_the_audit_of_its_scenario(swept):
    alone = cajole.audit(cajole.Scenario(DILEMMA.game, rounds=2000, runs=4, cap=3))
    point = swept.data.sel(cap=3, threat="payments")
    assert point.verdict == alone.verdict == "unstable"
    assert point.attacker_gain == alone.worst_attack().gain > 0
    gains = [gain.mean for gain in alone.worst_attack().gains.values()]
    assert (point.attacked_objective - point.objective).values == pytest.approx(gains)
    assert alone.findings["payments"].best_remedy().action in str(swept)
    assert "attacker_gain" in cajole.figure_names(swept)


def test_the_risk_is_zero_only_under_a_safe_verdict(swept):
    payments = swept.data.sel(threat="payments")
    assert payments.verdict.values.tolist() == ["stable", "unstable", ""]
    assert payments.attacker_gain.sel(cap=0) == 0
    assert swept["status"][2] == "infeasible" and np.isnan(payments.attacker_gain.sel(cap=-1))


def test_a_verdict_about_other_learners_is_not_shown_as_theirs():
    aligned = cajole.FiniteGame([[[2, 1], [1, 0]], [[2, 1], [1, 0]]])
    swept = cajole.sweep(aligned, {"cap": [1]}, audit=True, threat="payments", learner="ucb", rounds=200, runs=4)
    assert swept["verdict"].item() == "stable" != swept["headline"].item()
    assert swept["headline"].item() in " ".join(str(swept).split())


def test_it_goes_on_after_a_crash_and_is_not_taken_for_a_plain_sweep(swept, tmp_path, monkeypatch):
    out, done, compute = tmp_path / "risk.nc", [], run.compute_shard

    def crashing_once(plan, points, hardware):
        done.append(points.start)
        if done == [0, 1]:
            raise KeyboardInterrupt
        return compute(plan, points, hardware)

    monkeypatch.setattr(run, "compute_shard", crashing_once)
    with pytest.raises(KeyboardInterrupt):
        cajole.sweep(DILEMMA, CAPS, audit=True, out=out)
    with pytest.raises(cajole.InputError, match="different sweep"):
        cajole.sweep(DILEMMA, CAPS, out=out)
    cajole.sweep(DILEMMA, CAPS, audit=True, out=out)
    assert done == [0, 1, 1, 2]
    xarray.testing.assert_equal(cajole.open_result(out).data, swept.data)


def test_a_threat_needs_an_audit():
    with pytest.raises(cajole.InputError, match="--audit"):
        cajole.sweep(DILEMMA, CAPS, threat="payments")
