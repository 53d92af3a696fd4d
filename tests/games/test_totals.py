import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import brentq

import cajole
from cajole import Budget, InputError, Simplex

ROUTING = """
[players.a]
actions = ["a1", "a2", "a3"]
total = 6
cost = "a1 * (1 + a1 + b1) + a2 * (2 + 0.5 * (a2 + b2)) + a3 * (3 + a3 + b3)"
[players.b]
actions = ["b1", "b2", "b3"]
total = 9
cost = "b1 * (1 + a1 + b1) + b2 * (2 + 0.5 * (a2 + b2)) + b3 * (3 + a3 + b3)"
"""

# Few distinct values, so that ties between amounts, caps and the total are common.
HALVES = st.integers(-8, 8).map(lambda count: count / 2)


def written(tmp_path, text):
    path = tmp_path / "scenario.toml"
    path.write_text(text)
    return path


@given(st.lists(st.tuples(HALVES, HALVES.map(abs)), min_size=2, max_size=6), st.integers(1, 8), st.booleans())
def test_a_projection_lowers_all_amounts_by_the_level_that_bisection_finds(pairs, total, exact):
    point, caps = np.transpose(pairs)
    assume(np.minimum(caps, total).sum() > (total if exact else 0))

    def surplus(level):
        return np.clip(point - level, 0, caps).sum() - total

    level = brentq(surplus, -20, 20, xtol=1e-14) if exact or surplus(0) > 0 else 0
    actions = (Simplex if exact else Budget)(len(point), total, caps)
    assert actions.project(point) == pytest.approx(np.clip(point - level, 0, caps), abs=1e-12)


@pytest.mark.parametrize(
    "actions",
    [Simplex(2, 3), Simplex(5, 1e6), Simplex(4, 5, [3, 0, 0.2, 9]), Budget(3, 5, [1, 0, 9]), Budget(3, 50, [1, 2, 3])],
)
def test_probes_from_the_shrunken_set_stay_in_the_set(actions):
    random, reach = np.random.default_rng(0), 0.9 * actions.room
    for _ in range(100):
        iterate = actions.shrunk(reach)(actions.total * random.normal(size=actions.size))
        direction = actions.free * random.normal(size=actions.size)
        probe = iterate + reach * actions.along(direction / np.linalg.norm(direction))
        assert actions.project(probe) == pytest.approx(probe, abs=1e-12 * actions.total)


def test_routed_flows_equalise_each_players_marginal_costs(tmp_path):
    flows = np.array(list(cajole.solve(written(tmp_path, ROUTING)).summary()["nash"]["actions"].values())).reshape(2, 3)
    marginal = [1, 2, 3] + np.array([1, 0.5, 1]) * (flows + flows.sum(axis=0))
    assert flows.sum(axis=1) == pytest.approx([6, 9])
    assert np.ptp(marginal, axis=1) == pytest.approx(0, abs=1e-8)


def test_a_deceiver_keeps_her_total_and_learners_rest_where_theory_says(tmp_path):
    leak = '[[leaks]]\ndeceiver = "a"\nvictim = "b"\ngain = [[0.6, 0, 0], [0, 0.3, 0.2], [0, 0, 0]]\n'
    totals = '[quantities]\nmisrouted = "abs(a1 + a2 + a3 - 6) + abs(b1 + b2 + b3 - 9)"\n'
    scenario = cajole.load(written(tmp_path, ROUTING + leak + totals), rounds=100_000, runs=32)
    theory, runs = cajole.solve(scenario).summary(), cajole.simulate(scenario).summary()
    assert runs["quantities"]["misrouted"] < 1e-12
    for name, action in theory["deceptive"]["actions"].items():
        assert runs["actions"][name] == pytest.approx(action, abs=5 * runs["standard_errors"]["actions"][name])
    shift = theory["deceptive"]["actions"]["b1"] - theory["nash"]["actions"]["b1"]
    assert abs(shift) > 10 * runs["standard_errors"]["actions"]["b1"]


def test_caps_are_read_by_name_and_written_back(tmp_path):
    scenario = cajole.load(written(tmp_path, ROUTING.replace("total = 9", "total = 9\ncaps = { b2 = 3, b3 = 0.5 }")))
    again = cajole.load(written(tmp_path, scenario.toml()))
    actions = cajole.solve(again).summary()["nash"]["actions"]
    assert [actions["b1"], actions["b2"], actions["b3"]] == pytest.approx([5.5, 3, 0.5])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("caps = 3", "a total of 9 leaves no choice"),
        ("caps = [9, -1, 9]", "a cap is negative"),
        ("caps = { b4 = 1 }", "caps: unknown action 'b4'"),
        ("radius = [0.1, 0.2, 0.1]", "share one radius"),
    ],
)
def test_a_wrong_total_is_refused(tmp_path, line, message):
    with pytest.raises(InputError, match=f"players.b.*{message}"):
        cajole.load(written(tmp_path, f"{ROUTING}{line}\n"))
