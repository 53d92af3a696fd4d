"""Verdicts on tables that come with an error, or in which only some players may pay."""

from dataclasses import replace

import numpy as np
import pytest
import textbook

import cajole
from cajole import FiniteGame, InputError, certify, stability, verify
from cajole.equilibria.finite.deviations import RobustDeviations

DILEMMA = FiniteGame([[["1/2", 0], [2, "1/3"]], [["1/2", 1], [0, "1/3"]]], ["row", "column"])
COORDINATION = FiniteGame([[[2, 0], [0, 1]]] * 2)
HARMONY = FiniteGame([[[3, 2], [1, 0]], [[3, 1], [2, 0]]])


def test_a_robust_gain_is_the_least_over_the_tables_within_the_error():
    generator = np.random.default_rng(0)
    payoffs, error = generator.random((2, 3, 2, 3, 2))
    moves = np.array([row for _, row in textbook.gain_rows(np.tile(np.arange(12).reshape(2, 3, 2), (3, 1, 1, 1)))])
    matrix = np.zeros((7, 12))
    for row, (player, gains) in enumerate(textbook.gain_rows(payoffs)):
        for profile in np.flatnonzero(moves[row]):
            matrix[row, profile] = gains[profile] - error[player].flat[[profile, profile + moves[row, profile]]].sum()
    deviations, play, weights = RobustDeviations(payoffs, error), generator.random(12), generator.random(7)
    assert deviations.block(np.arange(7), np.arange(12)) == pytest.approx(matrix)
    assert deviations.regrets(play.reshape(2, 3, 2)) == pytest.approx(matrix @ play)
    assert deviations.weighted(weights).ravel() == pytest.approx(weights @ matrix)


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (2, 2, 2)])
@pytest.mark.parametrize("seed", range(4))
def test_bounds_and_verdict_survive_every_table_within_the_error(shape, seed):
    generator = np.random.default_rng([seed, *shape])
    payoffs = generator.random((len(shape), *shape))
    error = generator.random(payoffs.shape) * [0.005, 0.03][seed % 2]
    found = stability(FiniteGame(payoffs, error=error), cap=[None, 0.3][seed // 2], starts=2)
    assert verify(certify(found)).valid
    for _ in range(3):
        table = payoffs + error * generator.choice([-1, 1], payoffs.shape)
        lows = []
        for payer, player in enumerate(found.players):
            low, high = textbook.equilibrium_range(table, table[payer])
            assert player.low - 1e-7 <= low <= high <= player.high + 1e-7
            assert player.guaranteed <= textbook.guarantee(table, payer, player.payments) + 1e-7
            assert found.cap or textbook.upper_bound(table, payer) <= player.upper_bound + 1e-7
            lows.append(low)
        guarantees = [player.guaranteed for player in found.players]
        if found.verdict == "unstable":
            assert textbook.best_least_surplus(table, guarantees) < 0
        if found.verdict == "unstable-for-some-learners" and not found.needs_selection:
            assert (np.array(guarantees) > lows).any()


@pytest.mark.parametrize("seed", range(8))
def test_a_tiny_error_changes_no_gain_that_a_policy_guarantees(seed):
    game = FiniteGame(np.random.default_rng(seed).random((2, 4, 4)))
    exact, estimated = stability(game, starts=0), stability(replace(game, error=1e-6), starts=0)
    assert estimated.verdict == exact.verdict or exact.verdict == "stable"
    assert certify(estimated).exact


@pytest.mark.parametrize(("error", "verdict"), [(0.12, "unstable"), (0.13, "unknown"), (5, "unknown")])
def test_a_gain_within_the_error_is_no_threat(error, verdict):
    """Buying (defect, cooperate) gains 0.5, less two errors for the bribe and two for her own payoffs."""
    game = FiniteGame([[[1.2, 0], [2.5, 1]], [[1.2, 2.5], [0, 1]]], error=error)
    found = stability(game, starts=0)
    assert found.verdict == verdict and certify(found).exact


def test_a_gain_for_some_learners_needs_an_equilibrium_of_every_table():
    assert certify(stability(replace(COORDINATION, error=0.1))).verdict == "unstable-for-some-learners"
    assert stability(replace(COORDINATION, error=0.1), cap=0.01).needs_selection
    assert stability(replace(COORDINATION, error=0.6)).verdict == "unknown"


def test_an_estimated_table_is_stable_only_if_the_error_changes_no_incentive():
    certificate = certify(stability(replace(HARMONY, error=0.1)))
    assert (certificate.verdict, certificate.exact) == ("stable", True)
    assert stability(replace(HARMONY, error=2)).verdict == "unknown"


def test_only_the_payers_can_make_a_game_unstable():
    game = FiniteGame([[[1.2, 0], [3, 1]], [[1.2, 1.5], [0, 1]]], ["row", "column"])
    assert stability(game, payers=["row"]).verdict == "unstable"
    found = stability(game, payers=["column"])
    row = found.players[0]
    assert (found.verdict, row.guaranteed, row.upper_bound, row.payments.any()) == ("stable", 1, 1, False)
    assert certify(found).exact
    assert stability(game, payers=[]).verdict == "stable"
    with pytest.raises(InputError, match="list of names"):
        stability(game, payers="row")


def test_a_certificate_cannot_be_stretched_to_other_payers_or_a_larger_error():
    game = FiniteGame([[[1.2, 0], [3, 1]], [[1.2, 1.5], [0, 1]]], ["row", "column"])
    assert not verify(replace(certify(stability(game, payers=["column"])), payers=game.players)).valid
    assert not verify(replace(certify(stability(game)), payers=("column",))).valid
    assert not verify(replace(certify(stability(game)), game=replace(game, error=0.3))).valid
    selecting = certify(stability(COORDINATION, cap=0.01, payers=["Player 1"]))
    assert not verify(replace(selecting, witness=replace(selecting.witness, player="Player 2"))).valid


def test_the_file_keeps_the_error_and_the_payers(tmp_path):
    game = replace(DILEMMA, error=[0.01, 0.02])
    cajole.write_certificate(certify(stability(game, payers=["row"])), tmp_path / "proof.json")
    verification = verify(cajole.read_certificate(tmp_path / "proof.json"))
    assert verification.exact and (verification.certificate.game, verification.certificate.payers) == (game, ("row",))
    assert "within the error" in str(verification)
