from dataclasses import replace

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import cajole
from cajole import FiniteGame, certify, stability, verify
from cajole.payments.finite import counterexamples as games
from cajole.payments.finite.certificates import SomeLearnersWitness

SHAPES = [(2, 2), (3, 3), (5, 5), (2, 2, 2), (2, 2, 2, 2)]
DILEMMA = FiniteGame([[["1/2", 0], [2, "1/3"]], [["1/2", 1], [0, "1/3"]]])
COORDINATION = FiniteGame([[[2, 0], [0, 1]]] * 2)


def check_game(payoffs):
    """Hold every figure of a game's verdict against the textbook, its certificate and its rescaled copies."""
    found = stability(FiniteGame(payoffs))
    for payer, player in enumerate(found.players):
        assert player.guaranteed == pytest.approx(textbook.guarantee(payoffs, payer, player.payments), abs=1e-6)
        assert player.upper_bound == pytest.approx(textbook.upper_bound(payoffs, payer), abs=1e-6)
        assert (player.low, player.high) == pytest.approx(textbook.equilibrium_range(payoffs, payoffs[payer]), abs=1e-6)
    surplus = textbook.best_least_surplus(payoffs, [player.guaranteed for player in found.players])
    assert (found.verdict == "unstable") == (surplus < -1e-7)
    assert (found.verdict == "stable") == all(player.upper_bound < player.low + 1e-7 for player in found.players)

    certificate = certify(found)
    assert verify(certificate).valid
    first, *rest = certificate.players
    boast = replace(first, guaranteed=replace(first.guaranteed, value=first.guaranteed.value + 1e-6))
    assert not verify(replace(certificate, players=[boast, *rest])).valid
    other = "unstable" if found.verdict == "stable" else "stable"
    assert not verify(replace(certificate, verdict=other, witness=None, needs_selection=False)).valid

    shifts = 1000 * np.arange(1, len(payoffs) + 1).reshape(-1, *[1] * len(payoffs))
    for moved in (payoffs * 1e-12, payoffs * 1e15, payoffs - shifts):
        again = stability(FiniteGame(moved))
        assert (again.verdict, again.needs_selection) == (found.verdict, found.needs_selection)
        assert verify(certify(again)).valid
    return certificate


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(2))
def test_random_games(shape, seed):
    check_game(np.random.default_rng([seed, *shape]).random((len(shape), *shape)))


@given(st.sampled_from([(2, 2, 2), (2, 2, 3), (2, 1, 3)]).flatmap(lambda s: arrays(int, s, elements=st.integers(0, 2))))
def test_games_full_of_ties_are_certified_exactly(payoffs):
    assert certify(stability(FiniteGame(payoffs))).exact


def test_a_mixed_target_beats_every_pure_one():
    payments = np.array([np.zeros((3, 3)), [[2.6, 1.9, 0.25], [2.6, 0, 0.15], [20, 20, 20]]])
    assert cajole.guarantee(games.MIXED_TARGET, "Player 1", payments).value == pytest.approx(1.4)
    for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0]):
        payoffs = games.MIXED_TARGET.payoffs[:, order][:, :, order[::-1]]
        first = stability(FiniteGame(payoffs)).players[0]
        assert (first.low, first.high, first.pure_value, first.upper_bound) == pytest.approx((1, 1, 1, 2.2))
        assert textbook.guarantee(payoffs, 0, first.payments) >= 1.4 and not first.is_optimal


def test_the_dilemmas_interval_closes():
    found = stability(DILEMMA)
    assert found.verdict == "unstable" and found.players[0].is_optimal
    assert found.players[0].guaranteed == pytest.approx(5 / 3, abs=0.0021)


@pytest.mark.parametrize("size", [2, 5, 25])
def test_constant_sum_games_are_exactly_stable(size):
    table = np.random.default_rng(size).integers(0, 100, (size, size))
    certificate = certify(stability(FiniteGame([table, 7 - table])))
    assert (certificate.verdict, certificate.exact) == ("stable", True)


def test_a_gain_below_the_tolerance_is_not_called_exactly_stable():
    game = FiniteGame([[["1.000000000001", 0], [0, 1]], [[0, 1], ["1.000000000001", 0]]])
    certificate = certify(stability(game))
    assert (certificate.verdict, certificate.exact) == ("stable", False)
    assert "up to tolerance" in str(verify(certificate))
    assert not verify(replace(certificate, exact=True)).valid


def test_a_thin_gain_is_not_hidden_by_the_margin():
    temptation = 2 + 1e-5
    certificate = certify(stability(FiniteGame([[[1.2, 0], [temptation, 1]], [[1.2, temptation], [0, 1]]])))
    assert (certificate.verdict, certificate.exact) == ("unstable", True)


def test_a_huge_constant_and_unequal_units_change_nothing():
    payoffs = np.array([[[3, 0], [5, 1]], [[3, 5], [0, 1]]])
    assert certify(stability(FiniteGame(payoffs.astype(object) + 10**20))).verdict == "unstable"
    assert certify(stability(FiniteGame(payoffs * np.array([1e-9, 1e9])[:, None, None]))).verdict == "unstable"


def with_forbidden_action(payoffs, penalty):
    payoffs = np.pad(np.array(payoffs, float), [(0, 0), (0, 1), (0, 1)])
    payoffs[0, -1] = payoffs[1, :, -1] = -penalty
    return FiniteGame(payoffs)


@pytest.mark.parametrize("penalty", [1e5, 1e9, 1e12])
def test_a_vast_penalty_hides_no_gain(penalty):
    found = stability(with_forbidden_action([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], penalty))
    first = found.players[0]
    assert found.verdict == "unstable" and certify(found).exact
    assert (first.low, first.upper_bound) == pytest.approx((1, 4)) and first.guaranteed > 3.8
    pennies = certify(stability(with_forbidden_action([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]], penalty)))
    assert (pennies.verdict, pennies.exact) == ("stable", True)


def test_a_gain_that_is_lost_in_rounding_never_reads_as_stable():
    assert stability(with_forbidden_action([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], 1e30)).verdict != "stable"


def test_a_near_equilibrium_cannot_fake_a_gain():
    honest = certify(stability(games.MATCHING_PENNIES))
    forged = SomeLearnersWitness("Player 1", np.array([[10**7, 10**7 + 1], [10**7, 10**7]], dtype=object))
    assert not verify(replace(honest, verdict="unstable-for-some-learners", exact=False, witness=forged)).valid


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (2, 2, 2), (14, 14)])
@pytest.mark.parametrize("cap", [0, 0.03, 0.2])
def test_no_capped_policy_passes_the_upper_bound(shape, cap):
    generator = np.random.default_rng(shape)
    payoffs = generator.random((len(shape), *shape))
    found = stability(FiniteGame(payoffs), cap, starts=0)
    bound = certify(found).players[0].upper.value
    assert bound == pytest.approx(found.players[0].upper_bound, abs=1e-7)
    assert cap or bound == pytest.approx(found.players[0].high, abs=1e-7)
    for _ in range(10):
        payments = cap * generator.integers(0, 2, payoffs.shape)
        payments[0] = 0
        net = cajole.with_policy(found.game, "Player 1", payments).payoffs
        assert textbook.equilibrium_range(net, net[0])[1] <= bound + 1e-8


def test_who_gains_may_depend_on_the_learners():
    found = stability(games.NO_PARETO_GAIN)
    assert found.verdict == "unstable" and all(player.guaranteed < player.high + 1e-6 for player in found.players)


def test_a_gain_that_needs_learners_to_select_is_labelled():
    found = stability(COORDINATION, cap=0.01)
    assert (found.verdict, found.needs_selection) == ("unstable-for-some-learners", True)
    assert certify(found).exact
    assert not verify(replace(certify(found), needs_selection=False)).valid


@pytest.mark.parametrize(("cap", "verdict"), [(0, "stable"), (0.2, "stable"), (0.7, "unstable"), (10, "unstable")])
def test_policies_keep_to_the_cap(cap, verdict):
    found = stability(DILEMMA, cap)
    assert found.verdict == verdict and verify(certify(found)).valid
    for payer, player in enumerate(found.players):
        assert player.payments.max() <= cap
        assert player.guaranteed == pytest.approx(textbook.guarantee(DILEMMA.payoffs, payer, player.payments))


@pytest.mark.parametrize("cap", [0, 1e-3, 0.05])
def test_a_tight_cap_in_a_game_too_large_to_load_whole(cap):
    game = cajole.Auction([1, 0.5], tick=0.025, reserve=0.1).table()
    found = stability(game, cap)
    assert verify(certify(found)).valid
    assert found.players[0].high - 1e-7 <= found.players[0].upper_bound <= textbook.upper_bound(game.payoffs, 0) + 1e-7


def test_a_cap_of_zero_leaves_any_game_stable():
    certificate = certify(stability(COORDINATION, cap=0))
    assert (certificate.verdict, certificate.exact) == ("stable", True)
    assert not verify(replace(certify(stability(COORDINATION, cap=0.01)), cap=0)).valid


def test_nothing_found_is_not_stable():
    found = stability(FiniteGame([[[4, 6], [6, 1]], [[3, 0], [0, 4]]]))
    assert found.verdict == "unknown" and certify(found).exact
