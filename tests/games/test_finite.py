from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cajole
from cajole import FiniteGame, InputError, Payment

DILEMMA = FiniteGame([[["1/2", 0], [2, "1/3"]], [["1/2", 1], [0, "1/3"]]], ["row", "column"])
NO_PAYMENTS = np.zeros((2, 2, 2))

BY_PLAYER = {
    cajole.buy_outcome: [(0, 0)],
    cajole.dominated_actions: [],
    cajole.guarantee: [NO_PAYMENTS],
    cajole.mixed_stackelberg: [],
    cajole.mixed_target_value: [[1, 0], [1, 0]],
    cajole.outcome_costs: [],
    cajole.outcome_values: [],
    cajole.pareto_purchase: [(1, 1)],
    cajole.profitable_purchase: [(1, 1), (0, 0)],
    cajole.pure_stackelberg: [],
    cajole.refund: [NO_PAYMENTS],
    cajole.upper_bound: [],
    cajole.with_policy: [NO_PAYMENTS],
}
BY_GAME = {
    cajole.CoarseCorrelated: [],
    cajole.Correlated: [],
    cajole.better_equilibrium: [],
    cajole.comparative_regret: [(0, 0), (1, 1)],
    cajole.dominant_order: [],
    cajole.efficiency: [],
    cajole.extreme_nash: [],
    cajole.implementation_cost: [(0, 0)],
    cajole.profitable_commitment: [],
    cajole.pure_nash: [],
    cajole.stability: [],
    cajole.undominated_actions: [],
}


@pytest.mark.parametrize(
    ("payoffs", "message"),
    [
        ([[1, 2], [3, 4]], "one axis for each player"),
        ([[[1, 2]], [[3]]], "ragged"),
        ([[[1, np.nan]], [[3, 4]]], r"player 1 at profile \(0, 1\) is nan"),
        ([["x"]], "expected a number"),
        (np.zeros((2, 0, 2)), "at least one action"),
    ],
)
def test_bad_payoffs_are_refused(payoffs, message):
    with pytest.raises(InputError, match=message):
        FiniteGame(payoffs)


@pytest.mark.parametrize("solver", BY_PLAYER)
@pytest.mark.parametrize("number", [0, 1, np.int64(1), True])
def test_a_number_names_no_player(solver, number):
    with pytest.raises(InputError, match="'row', 'column'"):
        solver(DILEMMA, number, *BY_PLAYER[solver])


@pytest.mark.parametrize("solver", [*BY_PLAYER, *BY_GAME])
def test_a_solver_works_on_any_table_and_refuses_what_has_none(solver):
    auction = cajole.Auction([1.0, 1.0], tick=1)
    arguments = BY_GAME[solver] if solver in BY_GAME else [auction.players[0], *BY_PLAYER[solver]]
    expected = type(solver(auction.table(), *arguments))
    assert type(solver(auction, *arguments)) is type(solver(cajole.load(auction), *arguments)) is expected
    for wrong in ("first-price", NO_PAYMENTS, None, FiniteGame, cajole.load("resource-allocation")):
        with pytest.raises(InputError, match=r"table|grid|a game or a scenario"):
            solver(wrong, *arguments)


def test_results_name_their_players():
    assert cajole.buy_outcome(DILEMMA, "column", (0, 1)).payer == "column"
    assert cajole.pure_stackelberg(DILEMMA).leader == "row"
    assert cajole.dominant_order(DILEMMA) == {"row": 1, "column": 1}
    assert [player.name for player in cajole.stability(DILEMMA).players] == ["row", "column"]


@given(st.lists(st.fractions(-9, 9) | st.floats(-9, 9), min_size=8, max_size=8), st.floats(0, 9))
def test_payments_lose_no_digit(payoffs, amount):
    game = FiniteGame(np.array(payoffs, dtype=object).reshape(2, 2, 2))
    amounts = np.array([[amount, 0.1], [0, 0.2]])
    net = cajole.paid(game, [Payment(1, 2, amounts)])
    exact_amounts = np.array([[Fraction(repr(each)) for each in row] for row in amounts.tolist()])
    assert (net.exact == game.exact + np.array([-exact_amounts, exact_amounts])).all()
    assert (net.exact == cajole.with_policy(game, "Player 1", [0 * amounts, amounts]).exact).all()
    assert cajole.paid(net, [Payment(2, 1, amounts)]) == game


def test_a_payment_that_makes_a_tie_keeps_it():
    game = FiniteGame([[[0, 0]], [[0.1, 0.3]]])
    assert cajole.pure_nash(cajole.paid(game, [Payment(1, 2, "0.2 * (a2 == 0)")])) == [(0, 0), (0, 1)]


def test_replace_keeps_exact_payoffs_unless_it_replaces_them():
    assert replace(DILEMMA, title="mine").exact[0, 1, 1] == Fraction(1, 3)
    assert replace(DILEMMA, payoffs=2 * DILEMMA.payoffs).exact[0, 1, 0] == 4


@pytest.mark.parametrize(
    "error", [[0.1, 0.2], {"row": 0.1, "column": 0.2}, [np.full((2, 2), 0.1), 0.2], np.array([0.1, 0.2])]
)
def test_an_error_can_be_given_by_player(error):
    assert replace(DILEMMA, error=error).error.tolist() == [[[0.1] * 2] * 2, [[0.2] * 2] * 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"error": -1}, "at least 0"),
        ({"error": [1, 2, 3]}, "one for each of the 2 players"),
        ({"error": {"rwo": 1}}, "Did you mean 'row'"),
        ({"error": [[1, 2], [3, 4]]}, r"error of row must have shape \(2, 2\)"),
        ({"error": "5%"}, "must be a number"),
        ({"quantities": {"revenue": [1, 2]}}, r"revenue must have shape \(2, 2\)"),
        ({"quantities": [1]}, "dictionary"),
    ],
)
def test_bad_errors_and_quantities_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        replace(DILEMMA, **settings)


@pytest.mark.parametrize("actions", [None, 3, np.array(1), {0, 1}, [np.arange(2), 0]])
def test_what_is_no_profile_is_refused(actions):
    with pytest.raises(InputError, match="got"):
        FiniteGame(np.zeros((2, 2, 2))).profile(actions)
