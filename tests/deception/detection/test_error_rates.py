"""False alarms, coverage and power over many simulated logs."""

from dataclasses import replace

import numpy as np
import pytest
from sample_logs import allowance, duopoly, logs, paper_scenario, watch_decoys, watch_suspects

import cajole

HONEST = {
    "cold": (lambda: paper_scenario(0, warm=False), watch_suspects),
    "warm": (lambda: paper_scenario(0, warm=True), watch_suspects),
    "cold decoys": (lambda: paper_scenario(0, warm=False, refresh=0.2), watch_decoys),
    "warm decoys": (lambda: paper_scenario(0, warm=True, refresh=0.2), watch_decoys),
    "duopoly": (lambda: duopoly(0), watch_suspects),
    "four suspects": (lambda: replace(cajole.load("cournot-five-firm"), leaks=()), watch_suspects),
}


def coverage(results, truth):
    ends = np.array([np.concatenate([result.interval(found) for found in result.findings]) for result in results])
    return np.mean((ends[..., 0] <= truth) & (truth <= ends[..., 1]))


def rung_by(results, round):
    return np.mean([(result.first_alarm_round or np.inf) <= round for result in results])


@pytest.mark.parametrize("count", [60, pytest.param(334, marks=pytest.mark.slow)])
def test_honest_logs_rarely_ring_although_every_round_is_checked(count):
    everything = []
    for make, watch in HONEST.values():
        scenario = make()
        results = [watch(scenario, log) for log in logs(scenario, count, 1000)]
        assert rung_by(results, 1000) <= 0.05 + allowance(0.05, count)
        everything += results
    rejected = np.mean(
        [any(found["fixed_horizon"]["rejects"] for found in r.summary()["findings"]) for r in everything]
    )
    covered = np.mean([coverage([result], 0) for result in everything])
    assert rung_by(everything, 1000) <= 0.05
    assert rejected == pytest.approx(0.05, abs=allowance(0.05, len(everything)))
    assert covered == pytest.approx(0.95, abs=allowance(0.05, len(everything)))
    assert sum(not result.guaranteed for result in everything) <= 2


# The power of the test that takes only the direction of each response, computed independently.
@pytest.mark.parametrize(
    ("gain", "warm", "refresh", "power"),
    [
        (0.8, True, None, {50: 0.54, 100: 0.96, 200: 0.99}),
        (0.8, False, None, {200: 0.08, 500: 0.70, 1000: 0.99}),
        pytest.param(0.2, True, None, {500: 0.16, 1000: 0.31, 2000: 0.70}, marks=pytest.mark.slow),
        pytest.param(0.8, True, 0.05, {1000: 0.26, 2000: 0.61}, marks=pytest.mark.slow),
        (0.8, True, 0.2, {200: 0.17, 500: 0.62, 1000: 0.93}),
        pytest.param(0.8, False, 0.2, {1000: 0.18, 2000: 0.73}, marks=pytest.mark.slow),
    ],
)
def test_power(gain, warm, refresh, power):
    scenario, watch = paper_scenario(gain, warm=warm, refresh=refresh), watch_decoys if refresh else watch_suspects
    results = [watch(scenario, log) for log in logs(scenario, 200, max(power))]
    for round, least in power.items():
        assert rung_by(results, round) >= least - allowance(least, 200)
    if not refresh:
        assert coverage(results, 0.75 * gain * np.eye(2)) == pytest.approx(0.95, abs=allowance(0.05, 400))


def test_decoys_estimate_the_pull():
    scenario = paper_scenario(0.8, warm=True, refresh=0.2)
    pulls = np.array([watch_decoys(scenario, log).pull for log in logs(scenario, 100, 2000)])
    assert pulls.mean(axis=0) == pytest.approx([0.304, 0.914], abs=0.01 + 4 * pulls.std() / 10)


def test_a_coupling_smaller_than_the_suspects_own_dither_is_seen_in_one_dimension():
    results = [watch_suspects(duopoly(0.25), log) for log in logs(duopoly(0.25), 100, 1000)]
    assert rung_by(results, 1000) >= 0.95


@pytest.mark.parametrize(
    "name", [*(pytest.param(name, marks=pytest.mark.slow) for name in ("cold", "warm")), "duopoly"]
)
def test_the_smallest_coupling_would_indeed_have_been_shown(name):
    scenario = HONEST[name][0]()

    def rings(log, share):
        played = log["played"].copy()
        smallest = watch_suspects(scenario, log).findings[0].smallest
        played[:, 0] += share * smallest * scenario.radii[0][0] * log["dither"][:, 0]
        return watch_suspects(scenario, {**log, "played": played}).alarm

    honest = list(logs(scenario, 150, 1500))
    assert np.mean([rings(log, 1) for log in honest]) >= 0.9 - allowance(0.9, 150)
    assert np.mean([rings(log, 0.4) for log in honest]) <= 0.5


def test_under_refresh_the_decoys_show_the_attempt_and_the_played_dithers_that_it_fails():
    scenario = paper_scenario(0.8, warm=True, refresh=1.0)
    defended = list(logs(scenario, 200, 200))
    assert rung_by([watch_suspects(scenario, log) for log in defended], 200) <= 0.05 + allowance(0.05, 200)
    assert rung_by([watch_suspects(scenario, {**log, "dither": log["decoy"]}) for log in defended], 200) >= 0.98
