"""What holds for games of every kind."""

import numpy as np
import pytest

import cajole
from cajole import Auction, Box, ContinuousGame, FiniteGame, InputError, Payment, Player, Scenario
from cajole.games.opening import opening_round

DUOPOLY = cajole.cournot(intercept=12, cost=0, capacity=10, names=["a", "b"])


def test_the_first_round_of_a_game_with_a_state_sees_all_players_though_one_is_called_x():
    class Counting(cajole.Game):
        names, sets = ("x", "y"), (Box(0, 10), Box(0, 10))

        def init(self):
            return {"rounds": 0.0}

        def step(self, state, values, profile):
            return {"rounds": state["rounds"] + 1}, profile * (12 - profile.sum()), {}

    assert opening_round(Counting()).objectives(np.array([1.0, 2.0])).tolist() == [9, 18]


def test_a_scenario_stands_for_its_market_net_of_payments():
    scenario = Scenario(DUOPOLY, payments=[Payment("a", "b", "3 * (10 - b)")])
    assert cajole.nash_equilibria(scenario).first.actions == pytest.approx([5, 2])
    assert cajole.joint_optimum(scenario).actions.sum() == pytest.approx(6)


@pytest.mark.parametrize("solver", [cajole.nash_equilibria, cajole.joint_optimum])
@pytest.mark.parametrize("wrong", ["logit-pricing", Auction([1, 2]), cajole.load("river-basin")], ids=type)
def test_a_solver_for_markets_refuses_anything_else(solver, wrong):
    with pytest.raises(InputError, match=r"cajole\.(load|solve)"):
        solver(wrong)


def test_an_auction_or_a_scenario_can_be_paid_and_exported_as_its_table(tmp_path):
    auction, payments = Auction([1, 0.5], tick=0.25), [Payment(1, 2, "0.1 * (b2 == 0)")]
    scenario = Scenario(auction, payments)
    cajole.write_nfg(scenario, tmp_path / "paid.nfg")
    moved = cajole.paid(auction, payments).payoffs - auction.table().payoffs
    assert moved[:, 0] == pytest.approx(np.array([[-0.1, 0, 0], [0.1, 0, 0]]))
    assert (cajole.read_nfg(tmp_path / "paid.nfg").exact == cajole.paid(auction, payments).exact).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ContinuousGame(Player("a", Box(0, 1), "a")), "the players must be a list"),
        (lambda: ContinuousGame(["a"]), "must be a Player"),
        (lambda: FiniteGame(np.zeros((2, 2, 2)), actions=[2, 2]), "actions must be a list"),
        (lambda: Auction([1, 2], names=2), "names must be a list"),
        (lambda: cajole.paid(DUOPOLY, [Payment(1, 2, 1)]), "Give each player a `grid`"),
        (lambda: cajole.write_log(None, "never written.csv"), "expected a game or a scenario"),
        (lambda: Scenario(DUOPOLY, grid=[1, [2, 3]]), "rows of different lengths"),
        (lambda: Scenario(ContinuousGame([Player("a", cajole.Ball([0, 0], 1), "a_1")]), grid=2), "none lies in"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ContinuousGame([Player("a", Box(0, 1), cost="a")], [1.0]), "parameters must be a dictionary"),
        (lambda: cajole.Priced(DUOPOLY, ["a + b <= 3"]), "expected a Constraint"),
        (lambda: cajole.paid(FiniteGame(np.zeros((2, 2, 2))), [Payment(1, 2, "k")], {"k": "1"}), "parameter k"),
        (lambda: cajole.efficiency(FiniteGame([[1, 2]]), ["ce"]), "unknown equilibrium concept"),
        (lambda: cajole.simulate(DUOPOLY, threads="2"), "threads must be"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
