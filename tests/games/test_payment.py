import numpy as np
import pytest

from cajole import Auction, FiniteGame, Game, InputError, Menu, Payment, Scenario, draw_values, paid, play_round

GAME = FiniteGame(np.arange(12.0).reshape(2, 2, 3), ["row", "column"])
AUCTION = Auction([1, 0.55], tick=0.1)


@pytest.mark.parametrize("amount", ["bonus * (a2 == 1)", [[0, 2, 0]], [[0, 2, 0], [0, 2, 0]]])
def test_a_payment_moves_money_and_makes_none(amount):
    net = paid(GAME, [Payment("row", 2, amount)], {"bonus": 2})
    assert (net.payoffs - GAME.payoffs).tolist() == [[[0, -2, 0]] * 2, [[0, 2, 0]] * 2]


@pytest.mark.parametrize("scale", [1, 1e-12, 1e15])
def test_sums_of_bids_compare_as_ticks_in_any_unit(scale):
    auction = Auction([scale, scale], tick=0.1 * scale)
    (transfer,) = Scenario(auction, [Payment(1, 2, f"b1 + b2 == {0.3 * scale}")]).transfers
    first, second = np.indices(auction.shape)
    assert np.array_equal(transfer.amounts([first, second]), first + second == 3)


def test_rounding_just_below_zero_is_not_a_negative_amount():
    game = FiniteGame(np.zeros((2, 4, 1)))
    assert paid(game, [Payment(1, 2, "0.3 - 0.1 * a1")]).payoffs[1].ravel() == pytest.approx([0.3, 0.2, 0.1, 0])


def test_a_round_is_a_slice_of_the_paid_table():
    scenario = Scenario(AUCTION, [Payment(1, 2, "(b2 == 0) * (v1 - b1) / 4")])
    played, net = play_round(scenario, [3, 0]), scenario.table().payoffs
    assert played.payoffs == pytest.approx([0.525, 0.175])
    assert played.counterfactuals[0] == pytest.approx(net[0, :, 0])
    assert played.counterfactuals[1] == pytest.approx(net[1, 3])
    with pytest.raises(InputError, match="bidder 2 must be between 0 and 5"):
        play_round(scenario, [3, 6])


def test_a_round_with_random_values_needs_them():
    scenario = Scenario(Auction([{0.2: 0.5, 1.0: 0.5}, 0.5], tick=0.1))
    values = draw_values(scenario.game, np.random.default_rng(0))
    assert play_round(scenario, [2, 1], values).payoffs == pytest.approx([values[0] - 0.2, 0])
    with pytest.raises(InputError, match="draw_values"):
        play_round(scenario, [2, 1])


@pytest.mark.parametrize(
    ("game", "payment", "message"),
    [
        (GAME, Payment(1, "row", 1), "both payer and payee"),
        (GAME, Payment(0, 1, 1), "numbered from 1 to 2"),
        (GAME, Payment("row", "colum", 1), "Did you mean 'column'"),
        (GAME, Payment(1, 2, -1), "the amount is -1"),
        (GAME, Payment(1, 2, np.nan), "finite"),
        (GAME, Payment(1, 2, [1, 2, 3]), r"shape \(3,\), and the game \(2, 3\)"),
        (GAME, Payment(1, 2, "a2 == 3"), "a2 is never 3"),
        (GAME, Payment(1, 2, "b1"), "unknown name 'b1'"),
        (AUCTION, Payment(1, 2, "0.3 - b1"), "is -0.1 at b1 = 0.4"),
        (AUCTION, Payment(1, 2, "1 / b2"), "is inf at b2 = 0"),
        (AUCTION, Payment(1, 2, "9**9**9**9"), "is inf"),
        (AUCTION, Payment(1, 2, "b2 == v2"), "b2 is never 0.55"),
        (AUCTION, Payment(1, 2, "b3"), "unknown name 'b3'"),
        (Auction([1] * 4, tick=0.001), Payment(1, 2, "b1 + b2 + b3 - b4"), "the amount is -"),
    ],
)
def test_refusals(game, payment, message):
    with pytest.raises(InputError, match=f"^payment 1: .*{message}"):
        Scenario(game, [payment])


def test_a_formula_pays_the_decimals_that_its_author_meant():
    net = paid(FiniteGame(np.zeros((2, 4, 1))), [Payment(1, 2, "0.1 * a1 + (a1 == 0) / 3")])
    assert net.payoffs[1, :, 0].tolist() == [1 / 3, 0.1, 0.2, 0.3]


def test_an_amount_reads_each_coordinate_of_a_menu():
    class Bundles(Game):
        names = ("north", "south")
        sets = (Menu([[1, 2], [2, 1], [3, 3]]), Menu([1, 2]))

        def step(self, state, values, actions):
            return state, actions[1:], {}

    (transfer,) = Scenario(Bundles(), [Payment(1, 2, "north_2 * south")]).transfers
    assert transfer.amounts(np.indices((3, 2), sparse=True)).tolist() == [[2, 4], [1, 2], [3, 6]]
