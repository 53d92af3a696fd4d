from fractions import Fraction as F
from itertools import combinations, product

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import cajole
from cajole import CoarseCorrelated, Correlated, FiniteGame, InputError, SolverError, extreme_nash
from cajole.equilibria.finite import column_generation, correlated, linear
from cajole.equilibria.finite.deviations import FixedDeviations
from cajole.equilibria.finite.interior import interior_optimum
from cajole.payments.finite.counterexamples import DOMINANCE_SOLVABLE, MATCHING_PENNIES, MIXED_COMMITMENT
from cajole.payments.finite.guarantees import dual_bound

DILEMMA = np.array([[[3, 0], [5, 1]], [[3, 5], [0, 1]]])


def tied_games(players, most=3):
    shapes = st.lists(st.integers(1, most), min_size=players, max_size=players)
    return shapes.flatmap(lambda shape: arrays(int, (players, *shape), elements=st.integers(0, 3), fill=st.nothing()))


@pytest.mark.parametrize("kind", [CoarseCorrelated, Correlated])
@pytest.mark.parametrize("shape", [(3, 4), (16, 13), (5, 6, 5), (3, 3, 2, 3, 3)])
def test_any_objective_matches_the_textbook_program(kind, shape):
    generator = np.random.default_rng(0)
    game = FiniteGame(generator.integers(0, 20, (len(shape), *shape)))
    equilibria = kind(game)
    gains = np.array([row for _, row in textbook.gain_rows(game.payoffs, swaps=kind is Correlated)])
    for objective in (game.welfare, game.payoffs[0], generator.normal(size=shape)):
        expected = textbook.equilibrium_range(game.payoffs, objective, swaps=kind is Correlated)
        assert equilibria.range(objective) == pytest.approx(expected, abs=1e-6)
        best = equilibria.maximize(objective)
        assert (gains @ best.distribution.ravel()).max() < 1e-7
        assert (objective.ravel() - best.weights @ gains).max() == pytest.approx(best.value, abs=1e-6)


def test_an_objective_that_makes_regret_worth_its_opening_price():
    payoffs = np.random.default_rng(0).random((2, 20, 20))
    payoffs[0, 0] = payoffs[0, 1] - 1e-3
    plays_dominated = np.outer(np.arange(20) == 0, np.ones(20))
    expected = textbook.equilibrium_range(payoffs, plays_dominated, swaps=True)
    assert Correlated(FiniteGame(payoffs)).range(plays_dominated) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e15])
def test_units_do_not_matter(scale):
    equilibria = CoarseCorrelated(FiniteGame(scale * DILEMMA))
    assert equilibria.welfare_range() == pytest.approx([2 * scale] * 2, abs=0, rel=1e-12)


def test_a_solver_that_fails_gives_an_error_and_never_a_verdict(monkeypatch):
    monkeypatch.setattr(linear, "MOST_ITERATIONS", 0)
    for job in (cajole.solve, cajole.stability):
        with pytest.raises(SolverError):
            job(FiniteGame(np.random.default_rng(0).random((2, 30, 30))))


@pytest.mark.parametrize("shape", [(2, 3), (4, 4), (2, 2, 2)])
def test_a_small_game_is_solved_in_integers_when_the_solver_fails(monkeypatch, shape):
    payoffs = np.random.default_rng(shape).integers(-3, 4, (len(shape), *shape)) / 10
    game = FiniteGame(payoffs)
    monkeypatch.setattr(linear, "MOST_ITERATIONS", 0)
    for kind, swaps in ((CoarseCorrelated, False), (Correlated, True)):
        expected = textbook.equilibrium_range(payoffs, game.welfare, swaps=swaps)
        assert kind(game).welfare_range() == pytest.approx(expected, abs=1e-8)
    assert cajole.upper_bound(game, "Player 1").value == pytest.approx(textbook.upper_bound(payoffs, 0), abs=1e-8)


@pytest.mark.parametrize("shape", [(30, 25), (9, 8, 7), (4, 5, 3, 4)])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_the_interior_point_method_agrees_with_the_textbook(monkeypatch, shape, levels):
    payoffs = np.random.default_rng(shape).integers(0, levels, (len(shape), *shape)) / levels
    game, answers = FiniteGame(payoffs), []
    monkeypatch.setattr(column_generation, "ENTRIES_OF_A_SMALL_PROGRAM", 0)
    monkeypatch.setattr(column_generation, "interior_work", lambda shape: -1)
    monkeypatch.setattr(
        column_generation, "interior_optimum", lambda *a: answers.append(interior_optimum(*a)) or answers[-1]
    )
    worst = CoarseCorrelated(game).minimize(game.welfare)
    assert answers and all(answers)
    assert worst.value == pytest.approx(textbook.equilibrium_range(payoffs, game.welfare)[0], abs=1e-7)
    assert dual_bound(FixedDeviations(payoffs), game.welfare, worst.weights) == pytest.approx(worst.value, abs=1e-7)
    assert cajole.upper_bound(game, "Player 2").value == pytest.approx(textbook.upper_bound(payoffs, 1), abs=1e-7)


@pytest.mark.parametrize("size", [4, 14])
def test_a_vast_penalty_changes_no_range(size):
    payoffs = np.random.default_rng(1).integers(0, 20, (2, size, size)).astype(float)
    expected = textbook.equilibrium_range(payoffs[:, :-1, :-1], payoffs[0, :-1, :-1])
    payoffs[0, -1] = payoffs[1, :, -1] = -1e9
    assert CoarseCorrelated(FiniteGame(payoffs)).range(payoffs[0]) == pytest.approx(expected, abs=1e-5)


def test_a_vast_penalty_in_a_large_game_is_refused_and_a_mild_one_solved():
    payoffs = np.random.default_rng(1).integers(0, 20, (2, 30, 30)).astype(float)
    payoffs[0, -1] = -1e9
    assert "Make them milder" in cajole.solve(FiniteGame(payoffs)).lacking[0]
    payoffs[0, -1] = -1e6
    expected = textbook.equilibrium_range(payoffs[:, :-1], payoffs[0, :-1])
    assert CoarseCorrelated(FiniteGame(payoffs)).range(payoffs[0]) == pytest.approx(expected, abs=1e-3)


def test_a_solve_that_is_cut_into_short_calls_gives_the_same_answer(monkeypatch):
    game = FiniteGame(np.random.default_rng(0).random((2, 60, 60)))
    whole = CoarseCorrelated(game).payoff_ranges()
    monkeypatch.setattr(linear, "WORK_PER_CALL", 0)
    assert CoarseCorrelated(game).payoff_ranges() == pytest.approx(whole)


def test_a_game_too_large_is_solved_in_part(monkeypatch):
    monkeypatch.setattr(correlated, "MOST_PROFILES", 3)
    solution = cajole.solve(FiniteGame(DILEMMA))
    summary = solution.to_json()
    assert (summary["pure_nash"], summary["cce"], summary["verdict"]) == ([[1, 1]], None, None)
    assert "4 profiles" in str(solution)


def test_a_degenerate_zero_sum_game_has_a_segment_of_equilibria():
    payoffs = np.array([[3, 0, 1], [0, 3, 1]])
    nash = extreme_nash(FiniteGame([payoffs, -payoffs]))
    assert nash.subsets == [([(F(2, 3), F(1, 3)), (F(1, 3), F(2, 3))], [(0, 0, 1)])]
    assert nash.complete and nash.payoffs == [(1, -1)] * 2


def test_a_continuum_is_not_shown_as_points():
    game = FiniteGame([[[4, 1], [4, 3]], [[3, 0], [1, 2]]])
    assert extreme_nash(game).subsets == [([(0, 1)], [(0, 1)]), ([(1, 0), (F(1, 4), F(3, 4))], [(1, 0)])]
    assert "continua" in str(cajole.solve(game))


def test_a_list_says_whether_it_is_complete():
    game = FiniteGame([[[5, 1], [4, 4], [0, 6]], [[4, 1], [1, 5], [3, 2]]])
    nash = extreme_nash(game)
    assert nash.complete and len(nash.equilibria) == 3
    assert ((F(4, 7), F(3, 7), 0), (F(3, 4), F(1, 4))) in nash.equilibria
    assert not extreme_nash(game, time_limit=-1).complete


def test_a_game_too_large_to_finish_still_gives_true_equilibria():
    game = FiniteGame(np.random.default_rng(3).integers(0, 50, (2, 24, 24)))
    nash = extreme_nash(game, time_limit=0.4)
    assert not nash.complete and nash.equilibria
    for (row, column), payoffs in zip(nash.equilibria, nash.payoffs, strict=True):
        assert ((game.exact[0] @ column).max(), (row @ game.exact[1]).max()) == payoffs


def test_a_game_that_is_not_square():
    solution = cajole.solve(FiniteGame([[[4, 0, 2], [1, 3, 2]], [[0, 3, -1], [2, 1, 0]]]))
    assert solution.nash.equilibria == [((F(1, 4), F(3, 4)), (F(1, 2), F(1, 2), 0))]
    assert solution.cce.welfare == pytest.approx((3.5, 3.5))


@pytest.mark.parametrize("shape", [(1,), (1, 1), (2, 2), (1, 1, 1)])
def test_games_of_zeros(shape):
    solution = cajole.solve(FiniteGame(np.zeros((len(shape), *shape))))
    summary = solution.to_json()
    assert summary["pure_nash"] == [list(profile) for profile in np.ndindex(shape)]
    assert (summary["cce"]["welfare"], summary["verdict"]) == ([0, 0], "stable")
    assert "Neither price is defined" in str(solution)


def vertices(table):
    """Each extreme mixture of rows, by trying every set of tight constraints, with the columns best against it."""
    rows, columns = table.shape
    constraints = np.vstack([-np.eye(rows, rows + 1), np.c_[table.T, -np.ones(columns)]])
    for tight in combinations(constraints, rows):
        system = np.vstack([*tight, [1] * rows + [0]])
        if abs(np.linalg.det(system)) > 1e-9:
            point = np.linalg.solve(system, np.eye(rows + 1)[-1])
            if (slack := constraints @ point).max() < 1e-9:
                yield tuple(F(x).limit_denominator(10_000) for x in point[:-1]), slack[rows:] > -1e-9


@given(tied_games(2, most=4))
def test_extreme_equilibria_match_brute_force(payoffs):
    expected = {
        (row, column)
        for (row, best_columns), (column, best_rows) in product(vertices(payoffs[1]), list(vertices(payoffs[0].T)))
        if best_rows[np.array(row) > 0].all() and best_columns[np.array(column) > 0].all()
    }
    nash = extreme_nash(FiniteGame(payoffs))
    assert set(nash.equilibria) == expected == {pair for subset in nash.subsets for pair in product(*subset)}


@given(tied_games(2, most=4), st.integers(0, 1))
def test_commitments_match_brute_force(payoffs, leader):
    own, other = payoffs if leader == 0 else payoffs[::-1].transpose(0, 2, 1)
    values = {mixture: (np.array(mixture, float) @ own)[replies].max() for mixture, replies in vertices(other)}
    game = FiniteGame(payoffs)
    assert cajole.mixed_stackelberg(game, game.players[leader]).value == pytest.approx(max(values.values()))
    assert cajole.pure_stackelberg(game, game.players[leader]).value == max(
        values[each] for each in values if 1 in each
    )


def test_mixing_helps_a_leader():
    mixed = cajole.mixed_stackelberg(MIXED_COMMITMENT, "Player 1")
    assert (*mixed.strategy, mixed.reply, mixed.value) == pytest.approx((0.5, 0.5, 1, 3.5))


def test_each_kind_of_dominance():
    table = np.array([[6, 0], [0, 6], [2, 2], [3, 3], [6, -1], [4, 2]])
    game = FiniteGame([table, 0 * table])
    assert cajole.dominated_actions(game, "Player 1") == [2]
    assert cajole.dominated_actions(game, "Player 1", weakly=True) == [2, 4]
    alone = FiniteGame(game.payoffs[:, [0, 1, 2, 4]])
    assert cajole.dominated_actions(alone, "Player 1") == []
    assert cajole.dominated_actions(alone, "Player 1", mixed=True) == [2]
    assert cajole.dominated_actions(alone, "Player 1", mixed=True, weakly=True) == [2, 3]
    assert cajole.undominated_actions(alone, mixed=True) == [[0, 1, 3], [0, 1]]


@pytest.mark.parametrize(
    ("table", "weakly", "dominated"),
    [
        ([[6, 0], [0, 6], [2, 2], [1, 1], [3, 3], [-1e9, 7]], False, [2, 3]),
        ([[6, 0], [0, 6], [3, 3], [3, 2.9], [-1e9, 7]], True, [3]),
        ([[0, 1e10], [1, 0]], True, []),
    ],
)
def test_an_outlier_neither_hides_nor_invents_dominance_by_a_mixture(table, weakly, dominated):
    game = FiniteGame([table, np.zeros(np.shape(table))])
    assert cajole.dominated_actions(game, "Player 1", mixed=True, weakly=weakly) == dominated


def test_proposition_1_fails_for_a_game_solvable_by_dominance():
    assert cajole.undominated_actions(DOMINANCE_SOLVABLE) == [[1], [1]]
    assert all(np.dot(row, [1, 0, 2, 0, 1, 5]) <= 0 for _, row in textbook.gain_rows(DOMINANCE_SOLVABLE.payoffs))
    assert cajole.dominant_order(DOMINANCE_SOLVABLE) is None


@given(tied_games(3, most=2) | tied_games(2))
def test_dominant_actions_in_order_leave_one_equilibrium(payoffs):
    game = FiniteGame(payoffs)
    if order := cajole.dominant_order(game):
        there = game.distribution([order[name] for name in game.players])
        assert textbook.equilibrium_range(game.payoffs, there)[0] == pytest.approx(1)


def test_prices_of_anarchy_and_stability():
    chicken = FiniteGame([[[6, 2], [7, 0]], [[6, 7], [2, 0]]])
    assert cajole.efficiency(chicken, "pure").anarchy == 12 / 9
    assert cajole.efficiency(chicken, "nash").stability == pytest.approx(12 / (28 / 3))
    assert cajole.efficiency(chicken, "ce").stability == pytest.approx(12 / 10.5)
    assert "no such equilibrium" in cajole.efficiency(MATCHING_PENNIES, "pure").note
    poor = cajole.efficiency(FiniteGame(DILEMMA - 1))
    assert poor.anarchy is None and "positive" in poor.note
    with pytest.raises(InputError, match="Did you mean 'nash'"):
        cajole.efficiency(chicken, "nahs")


def test_an_auction_is_solved_with_and_without_its_payment():
    summary = cajole.solve("first-price").to_json()
    assert summary["cce"]["payoffs"][0] == pytest.approx([0.440162, 0.629929], abs=1e-6)
    assert summary["unpaid_cce"]["payoffs"][0] == pytest.approx([0.5, 0.569292], abs=1e-6)
    assert summary["bounds"][0]["upper_bound"] == pytest.approx(0.687138, abs=1e-6)


def test_an_auction_without_a_table_says_what_it_lacks():
    solution = cajole.solve(cajole.Auction([1.0] * 9 + [0.5], tick=0.001))
    assert solution.to_json()["cce"] is None and "Not computed" in str(solution)
