"""Reply tables as leaks on menus: how they are read, and what is played round by round."""

from dataclasses import replace

import numpy as np
import pytest

import cajole
from cajole import Auction, FiniteGame, InputError, Leak, Scenario
from cajole.leaks.defences import Delay, Refresh
from cajole.simulation.simulate import simulate_scenario

ROUNDS = 2000
TABLE = FiniteGame(
    np.random.default_rng(1).normal(size=(2, 3, 4)), ["victim", "deceiver"], [["a", "b", "c"], ["w", "x", "y", "z"]]
)
REPLIES = np.array([2, 0, 3])


def logged(scenario):
    """By round and player: the position that was drafted, and the one that was played."""
    runs = simulate_scenario(replace(scenario, rounds=ROUNDS, runs=1, record=1), log=True)
    return runs["dither"][0].astype(int), runs["move"][0].astype(int)


def on_table(defence=None, learner=None, **keys):
    leak = Leak("deceiver", "victim", **{"reply": REPLIES.tolist(), "otherwise": 1, **keys})
    learner = learner or {"name": "epsilon-greedy", "epsilon": 0.5}
    return Scenario(TABLE, [leak], learner=learner, defence={"victim": defence})


def on_grid(grid, **keys):
    game = cajole.logit(differentiation=0.25, quality=[2, 2], cost=[1, 1], lowest=0, highest=30)
    return Scenario(game, [Leak("firm2", "firm1", **keys)], grid=grid)


def near(share, chance):
    return abs(share - chance) < 4 * np.sqrt(chance * (1 - chance) / ROUNDS)


def test_she_replies_in_the_rounds_that_she_intercepts():
    _, played = logged(on_table(probability=0.3))
    replied = played[:, 1] == REPLIES[played[:, 0]]
    assert near(replied.mean(), 0.3) and (played[~replied, 1] == 1).all()


def test_without_otherwise_her_own_learner_plays_the_other_rounds():
    drafts, played = logged(on_table(reply={"b": "z"}, otherwise=None))
    np.testing.assert_array_equal(played[:, 1], np.where(played[:, 0] == 1, 3, drafts[:, 1]))


@pytest.mark.parametrize(
    ("defence", "source", "lag"), [(None, "previous", 1), (Delay(3), "dither", 3), (Delay(2), "previous", 2)]
)
def test_a_late_leak_is_answered_late(defence, source, lag):
    _, played = logged(on_table(defence, source=source))
    np.testing.assert_array_equal(played[:, 1], [*[1] * lag, *REPLIES[played[:-lag, 0]]])


@pytest.mark.parametrize("probability", [0.4, 1])
def test_a_refreshed_draft_is_a_decoy_unless_the_play_itself_leaks(probability):
    at_random = {"name": "epsilon-greedy", "epsilon": 1}
    drafts, played = logged(on_table(Refresh(probability), at_random))
    np.testing.assert_array_equal(played[:, 1], REPLIES[drafts[:, 0]])
    assert near((drafts[:, 0] != played[:, 0]).mean(), probability * 2 / 3)
    _, played = logged(on_table(Refresh(probability), at_random, source="played"))
    np.testing.assert_array_equal(played[:, 1], REPLIES[played[:, 0]])


def test_ucb_has_nothing_to_redraw():
    drafts, played = logged(on_table("refresh", "ucb"))
    np.testing.assert_array_equal(drafts[:, 0], played[:, 0])


def test_she_can_answer_trials_alone():
    _, played = logged(on_table(learner={"name": "epsilon-greedy", "explore_only": True}, trials_only=True))
    replied = played[:, 1] != 1
    assert near(replied.mean(), 0.05) and (played[replied, 1] == REPLIES[played[replied, 0]]).all()
    with pytest.raises(InputError, match="does not say which of its actions are tests"):
        logged(on_table(learner="hedge", trials_only=True))


def test_of_several_replies_she_plays_the_farthest_that_is_open():
    auction = Auction([1, 1, {0.4: 0.5, 1: 0.5}], tick=0.2, names=["a", "b", "c"])
    leaks = [Leak("c", name, reply=list(range(6)), otherwise=0) for name in "ab"]
    _, played = logged(Scenario(auction, leaks, learner={"name": "epsilon-greedy", "epsilon": 1}))
    highest = played[:, :2].max(axis=1)
    assert ((played[:, 2] == highest) | (played[:, 2] == np.minimum(highest, 2))).all()
    assert near((played[:, 2] < highest).mean(), 0.5 * (1 - 0.5**2))


@pytest.mark.parametrize(
    ("grid", "reply", "otherwise", "positions"),
    [
        ([1.4277, 1.6989, 1.9702], [0, 0, 2], 1, [0, 0, 2, 1]),
        ([1.4277, 1.6989, 1.9702], [1.43, 1.43, 1.97], 1.7, [0, 0, 2, 1]),
        ([1.4277, 1.6989, 1.9702], {"1.97": 1.7}, 0, [-1, -1, 1, 0]),
        ([10, 20, 30], [10, 10, 30], 20, [0, 0, 2, 1]),
        ([1, 2, 3], [1.0, 1.0, 2.0], 2.0, [0, 0, 1, 1]),
        ([1, 2, 3], [0, 0, 2], 1, [0, 0, 2, 1]),
    ],
)
def test_actions_are_values_or_positions(grid, reply, otherwise, positions):
    scenario = on_grid(grid, reply=reply, otherwise=otherwise)
    assert [*scenario.replies[0].replies, scenario.held_moves[1]] == positions


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reply": [1, 1, 2]}, "could be actions of firm2 or their positions.*2.0"),
        ({"reply": [0, 0, 3]}, "must all be actions of firm2 .1 to 3. or all be their positions"),
        ({"reply": [1.0, 1.0]}, "for each of the 3 actions of firm1"),
        ({"reply": "match"}, "for each of the 3 actions of firm1"),
        ({"reply": [1.0, 1.5, 2.0]}, "1.5 is no action of firm2"),
        ({"reply": [1.0, True, 2.0]}, "must be a number"),
        ({"reply": {"low": 1.0}}, "unknown action of firm1 'low'"),
        ({"reply": {"1": 1.0, "1.01": 2.0}}, "two keys name one action"),
        ({"gain": 0.5}, "Give a `reply` in its place"),
        ({"otherwise": 1.0}, "goes with a `reply`"),
        ({"reply": [1.0] * 3, "trials_only": True, "source": "played"}, "only a draft"),
    ],
)
def test_a_bad_reply_is_refused_by_cause(keys, message):
    with pytest.raises(InputError, match=f"leaks.0: .*{message}"):
        on_grid([1, 2, 3], **keys)


def test_a_leak_must_suit_its_players():
    with pytest.raises(InputError, match="`reply` is for players who pick from lists"):
        on_grid(None, reply=[0, 1])
    with pytest.raises(InputError, match="firm1 picks from a list and firm2 dithers"):
        on_grid({"firm1": 3}, reply=[0, 1, 2])
    with pytest.raises(InputError, match="has no `reply` to play"):
        cajole.simulate(on_grid(3), rounds=10)
    with pytest.raises(InputError, match="changes a dither"):
        on_table("mask")


def test_a_file_states_a_reply_and_a_sweep_varies_it(tmp_path):
    scenario = replace(on_table("refresh", reply={"a": "y", "c": "z"}, otherwise="x"), rounds=500, runs=2)
    (tmp_path / "table.toml").write_text(scenario.toml())
    assert cajole.simulate(tmp_path / "table.toml").to_json() == cajole.simulate(scenario).to_json()

    swept = cajole.sweep(scenario, {"leaks.0.probability": [0.25, 0.5], "leaks.0.otherwise": [0.0, 1.0]})
    alone = cajole.simulate(replace(scenario, leaks=[replace(scenario.leaks[0], probability=0.5)]))
    np.testing.assert_allclose(swept["payoffs"][1, 1], alone["payoffs"].mean(axis=0))
