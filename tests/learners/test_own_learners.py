"""The mistakes that a user makes in her first learner or game get short errors."""

import numpy as np
import pytest

import cajole
from cajole import Menu, Scenario, Table
from cajole.simulation.names import RESERVED, STATE, TOTAL


class Mine(cajole.Learner):
    def begin(self, seat):
        return {"means": Table(0.0, seat.size), "total": 0.0}

    def act(self, state, turn):
        return state, turn.any()

    def learn(self, state, feedback, turn):
        return state


class MyGame(cajole.Game):
    names = ("north", "south")
    sets = (Menu([1.5, 2.5, 3.5]),) * 2

    def step(self, state, values, prices):
        return state, prices * (6 - prices.sum()), {}


def changed(base, **members):
    return type(base.__name__, (base,), members)()


def acting(move):
    return changed(Mine, act=lambda self, state, turn: (state, move(state, turn)))


def learning(following):
    return changed(Mine, learn=lambda self, state, feedback, turn: following(state))


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Mine, r"Give a learner made from it: Mine\(\)"),
        (type("Half", (cajole.Learner,), {"begin": Mine.begin}), "Half lacks act and learn"),
        (changed(Mine, scales="spread"), "must be a tuple"),
        (changed(Mine, scales=("highets",)), "Did you mean 'highest'"),
        (changed(Mine, feedback="fulll"), "Did you mean 'full'"),
        (changed(Mine, begin=lambda self, seat: {"top": seat.scale["highest"]}), r'scales = \("highest",\)'),
        (changed(Mine, begin=lambda self, seat: {"means": Table([1, 2], 3)}), "do not fill a Table"),
        (changed(Mine, act=lambda self, state, turn: turn.any()), "Mine.act must return the state and then the move"),
        (changed(Mine, act=lambda self, state, turn: (turn.any(), state)), "the state and then the move"),
        (acting(lambda state, turn: turn.actions.at(turn.any())[0]), r"gave \d\.5 as its move.*not its value"),
        (acting(lambda state, turn: turn.any() - 3), "from 0 to 2"),
        (acting(lambda state, turn: state["means"][:]), r"an array of shape \(3,\)"),
        (acting(lambda state, turn: turn.best(state["means"] + 1)), r"table\[:\]"),
        (acting(lambda state, turn: turn.best(np.ones(2))), "each of her 3 actions"),
        (learning(lambda state: None), "Mine.learn must return the state"),
        (learning(lambda state: {**state, "extra": 1.0}), "keys that it began with"),
        (learning(lambda state: {**state, "total": np.ones(2)}), r"'total' began with shape \(\)"),
        (learning(lambda state: {**state, "means": state["means"][:]}), "'means' began as a Table"),
        (learning(lambda state: {**state, "means": Table(state["means"][:])}), "made a new Table"),
    ],
)
def test_a_mistake_in_a_learner_is_named(learner, message):
    with pytest.raises(cajole.InputError, match=message):
        cajole.simulate(MyGame(), learner=learner, rounds=5, runs=1)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (MyGame, r"Give a game made from it: MyGame\(\)"),
        (changed(MyGame, names="ab"), "MyGame: `names` must"),
        (changed(MyGame, names=("a", "a")), "a name of her own"),
        (changed(MyGame, sets=([1, 2], [1, 2])), "a Menu or a Box for each of the 2"),
        (changed(MyGame, sets=MyGame.sets[:1]), "a Menu or a Box for each of the 2"),
        (changed(MyGame, step=lambda self, state, values, prices: (state, prices)), "three things"),
        (changed(MyGame, step=lambda self, state, values, prices: (state, prices.sum(), {})), "must give 2 payoffs"),
    ],
)
def test_a_mistake_in_a_game_is_named(game, message):
    with pytest.raises(cajole.InputError, match=message):
        Scenario(game)


@pytest.mark.parametrize("name", ["objective", "sign", "regret", "total_sales"])
def test_a_quantity_cannot_replace_an_array_of_the_result(name):
    game = changed(MyGame, step=lambda self, state, values, prices: (state, prices, {name: 100 * prices}))
    with pytest.raises(cajole.InputError, match=f"own_{name}"):
        cajole.simulate(game, rounds=5, runs=1)


def test_every_array_of_a_result_has_a_reserved_name():
    runs = cajole.simulate(MyGame(), learner="q-learning", rounds=5, runs=1)
    own = [name for name in runs.variables if not name.startswith((STATE, TOTAL))]
    assert set(own) <= RESERVED


def test_a_game_on_a_grid_has_a_page_and_figures():
    game = changed(MyGame, sets=(cajole.Box(1, 4),) * 2)
    runs = cajole.simulate(Scenario(game, [cajole.Payment(1, 2, "0.1 * south")], grid=3), rounds=5, runs=2)
    assert "2.5 (" in str(runs)
    assert cajole.plot(runs, "payments") and cajole.plot(runs, "actions")


def test_a_learner_with_plain_arrays_and_branches_plays_as_its_compiled_twin():
    class Compiled(cajole.Learner):
        def begin(self, seat):
            return {"best": np.zeros(seat.size)}

        def act(self, state, turn):
            explores, trial = turn.explore(0.3)
            return state, np.where(explores, trial, turn.best(state["best"]))

        def learn(self, state, feedback, turn):
            state["best"][feedback.move] = feedback.payoff
            return state

    class Branching(Compiled):
        def act(self, state, turn):
            explores, trial = turn.explore(0.3)
            return state, trial if explores else turn.best(state["best"])

    quick, slow = (cajole.simulate(MyGame(), learner=kind(), rounds=60, runs=2) for kind in (Compiled, Branching))
    assert quick.slow_path is None and "branches on a value" in slow.slow_path
    np.testing.assert_allclose(quick["payoffs"], slow["payoffs"])


def test_a_change_in_place_that_begins_late_is_compiled():
    class Late(cajole.Learner):
        def begin(self, seat):
            return {"q": np.array([[1.0, 0, 0]])}

        def act(self, state, turn):
            return state, np.argmax(state["q"][0])

        def learn(self, state, feedback, turn):
            q = state["q"]
            q += (turn.round == 20) * np.array([0, 0, 0.6])
            q[0][2] += (turn.round == 30) * 0.6
            return state

    runs = cajole.simulate(MyGame(), learner=Late(), rounds=40, runs=1)
    assert runs.slow_path is None
    assert runs.final_actions == pytest.approx((30 * 1.5 + 10 * 3.5) / 40)
