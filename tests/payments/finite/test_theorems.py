from itertools import product

import numpy as np
import pytest
import textbook
from scipy.optimize import linprog

import cajole
from cajole import FiniteGame, InputError, buy_outcome, outcome_values
from cajole.payments.finite import counterexamples as games
from cajole.payments.finite.exact_table import net_payoffs

SHAPES = [(2, 2), (3, 3), (2, 2, 2), (3, 3, 3), (2, 2, 2, 2), (1, 3)]


def cases(count, shapes=SHAPES):
    """Random games, each with a payer, a target and one of its equilibria."""
    generator = np.random.default_rng(0)
    for shape in shapes * count:
        game = FiniteGame(generator.normal(3, 10, (len(shape), *shape)))
        play = cajole.CoarseCorrelated(game).maximize(generator.normal(size=shape)).distribution
        yield game, int(generator.integers(len(shape))), tuple(generator.integers(shape).tolist()), play


def after(game, policy):
    return net_payoffs(game.payoffs, game.index(policy.payer), policy.payments)


@pytest.mark.parametrize("dominant", [False, True])
def test_lemma_4_buys_any_outcome_within_its_cap(dominant):
    for game, payer, target, _ in cases(8):
        count, margin = len(game.shape), 0.1
        policy = buy_outcome(game, game.players[payer], target, margin, dominant=dominant)
        net, value = after(game, policy), outcome_values(game, game.players[payer])[target]
        assert textbook.equilibrium_range(net, game.distribution(target))[0] == pytest.approx(1)
        assert value - (count - 1) * margin - 1e-9 <= policy.value <= value + 1e-9
        assert policy.value == pytest.approx(textbook.guarantee(game.payoffs, payer, policy.payments))
        assert policy.payments.max() <= (2 * count - 1 if dominant else count) * (game.ranges.max() + margin) / (
            count - 1
        )
        assert net.sum(axis=0) == pytest.approx(game.welfare)
        for player in range(count) if dominant else [payer]:
            assert len(cajole.dominated_actions(FiniteGame(net), game.players[player])) >= min(
                1, game.shape[player] - 1
            )
            assert (net[player].argmax(axis=player) == target[player]).all()


def test_the_cost_is_the_implementation_cost_less_the_payers_own_regret():
    for game, payer, target, _ in cases(3):
        own = cajole.comparative_regret(game, target, target)[payer]
        assert cajole.outcome_costs(game, game.players[payer])[target] == pytest.approx(
            cajole.implementation_cost(game, target) - own
        )


def test_the_papers_flat_penalty_does_not_hold_the_payers_own_agent():
    game, target = games.FLAT_PENALTY, (0, 0, 0)
    payments = buy_outcome(game, "Player 1", target, 0.01).payments
    assert payments[:, 0, 0, 0].sum() == pytest.approx(2.02)
    payments[1:, 1] = (game.payoffs[0].max() + 1) / 2
    assert target not in cajole.pure_nash(cajole.with_policy(game, "Player 1", payments))


def test_comparative_regret_takes_the_best_reply_outside_the_mean_and_may_be_negative():
    uniform = np.full((2, 2), 0.25)
    assert cajole.comparative_regret(games.MATCHING_PENNIES, (0, 0), uniform).tolist() == [-0.5, 0.5]


def test_lemma_5_holds_in_both_directions():
    found = 0
    for game, payer, target, play in cases(30):
        regrets = np.delete(cajole.comparative_regret(game, play, target), payer)
        policy = cajole.profitable_purchase(game, game.players[payer], play, target)
        assert bool(policy) == (game.welfare[target] - game.expected(play).sum() > regrets.sum() + 1e-5)
        if policy:
            found += 1
            assert textbook.guarantee(game.payoffs, payer, policy.payments) > game.expected(play)[payer]
            assert not cajole.profitable_purchase(
                game, game.players[payer], play, target, cap=policy.payments.max() - 1e-6
            )
    assert found > 10


def test_theorem_3_needs_a_top_up():
    game, play = games.NO_PARETO_GAIN, (1, 1)
    assert after(game, cajole.profitable_purchase(game, "Player 1", play, (0, 0)))[:, 0, 0].tolist() == [3, 1]
    assert cajole.profitable_purchase(game, "Player 2", play, (0, 0)) is None
    assert after(game, cajole.pareto_purchase(game, "Player 1", play))[:, 0, 0] == pytest.approx([2, 2], abs=0.01)


def test_with_three_players_no_top_up_may_be_affordable():
    game, play = games.NO_TOP_UP, (1, 1, 1)
    assert [bool(cajole.profitable_purchase(game, game.players[payer], play, (0, 0, 0))) for payer in range(3)] == [
        True,
        True,
        False,
    ]
    assert not any(cajole.pareto_purchase(game, game.players[payer], play) for payer in range(3))


def test_top_ups_leave_everyone_better_off_and_two_players_can_always_afford_them():
    found = 0
    for game, payer, _, play in cases(25):
        optimum = [int(action) for action in np.unravel_index(game.welfare.argmax(), game.shape)]
        if policy := cajole.pareto_purchase(game, game.players[payer], play):
            found += 1
            assert (after(game, policy)[:, *optimum] > game.expected(play)).all()
            assert policy.value == pytest.approx(textbook.guarantee(game.payoffs, payer, policy.payments))
        elif len(game.shape) == 2:
            assert cajole.profitable_purchase(game, game.players[payer], play, optimum) is None
    assert found > 10


def test_theorem_4_holds_for_a_pure_equilibrium():
    for game, *_ in cases(15):
        worst = textbook.equilibrium_range(game.payoffs, game.welfare)[0]
        witness = cajole.better_equilibrium(game)
        assert bool(witness) == any(game.welfare[profile] > worst + 1e-5 for profile in cajole.pure_nash(game))
        if witness:
            play, policy = witness
            assert (
                textbook.guarantee(game.payoffs, game.index(policy.payer), policy.payments)
                > game.expected(play)[game.index(policy.payer)]
            )


@pytest.mark.parametrize("outside", [0, 1])
def test_theorem_4_has_no_pure_witness_when_the_best_equilibrium_is_mixed(outside):
    game = games.mixed_best_equilibrium(outside)
    assert cajole.efficiency(game, "nash").best == 3 and (2, 2) in cajole.pure_nash(game)
    assert outcome_values(game, "Player 1").max() == outcome_values(game, "Player 2").max() == outside


def test_a_small_fine_on_the_bad_equilibrium_guarantees_the_mixed_one():
    payments = np.zeros((2, 3, 3))
    payments[1, 2] = 0.1
    assert cajole.guarantee(games.mixed_best_equilibrium(0), "Player 1", payments).value == pytest.approx(1.5)


def test_theorem_5_holds_with_refunds_and_fails_without():
    menu = [np.array(amounts).reshape(2, 2) for amounts in product([0, 12], repeat=4)]
    harmed = 0
    for game, *_ in cases(4, [(2, 2)]):
        unpaid = cajole.CoarseCorrelated(game).payoff_ranges()[1, 0]
        for amounts in menu:
            payments = np.array([0 * amounts, amounts])
            paid = cajole.with_policy(game, "Player 1", payments)
            harmed += cajole.CoarseCorrelated(paid).maximize(paid.payoffs[1]).value < unpaid - 1e-6
            assert (
                cajole.with_policy(paid, "Player 2", cajole.refund(game, "Player 1", payments)).exact == game.exact
            ).all()
    assert harmed


def test_theorem_6_fails_for_matching_pennies():
    game = games.MATCHING_PENNIES
    first, second = (cajole.pure_stackelberg(game, game.players[leader]) for leader in (0, 1))
    assert (first.value, first.follower_value) != (second.follower_value, second.value)
    assert cajole.profitable_commitment(game) is None
    assert cajole.stability(game).verdict == "stable"


def test_theorem_6_holds_when_a_leader_gains_strictly():
    found = 0
    for game, *_ in cases(25, [(2, 2), (2, 3)]):
        highs = [textbook.equilibrium_range(game.payoffs, table)[1] for table in game.payoffs]
        policy = cajole.profitable_commitment(game)
        assert bool(policy) == any(
            cajole.pure_stackelberg(game, game.players[i]).value > highs[i] + 1e-5 for i in (0, 1)
        )
        if policy:
            found += 1
            assert (
                textbook.guarantee(game.payoffs, game.index(policy.payer), policy.payments)
                > highs[game.index(policy.payer)]
            )
            assert cajole.stability(game, starts=0).verdict == "unstable"
    assert found > 3


def test_the_mixed_stackelberg_value_is_out_of_reach():
    assert cajole.upper_bound(games.MIXED_COMMITMENT, "Player 1").value == pytest.approx(3.5)
    assert cajole.mixed_target_value(games.MIXED_COMMITMENT, "Player 1", [0.5, 0.5], [0, 1]) == 3


def test_the_value_of_a_mixed_target_matches_its_linear_program():
    generator = np.random.default_rng(0)
    for game, payer, *_ in cases(10, [(2, 3)]):
        strategies = [generator.dirichlet(np.ones(count)) for count in game.shape]
        play, signs = np.outer(*strategies).ravel(), np.where(np.arange(2) == payer, -1, 1)[:, None, None]

        def regrets(payoffs, play=play):
            return [np.dot(row, play) for _, row in textbook.gain_rows(payoffs)]

        effects = np.transpose([regrets(signs * cell.reshape(2, 3)) for cell in np.eye(6)])
        cost = linprog(play, A_ub=effects, b_ub=np.negative(regrets(game.payoffs))).fun
        expected = game.payoffs[payer].ravel() @ play - cost
        assert cajole.mixed_target_value(game, game.players[payer], *strategies) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("payments", "message"),
    [(np.zeros((2, 2)), "expected shape"), (-np.ones((2, 2, 2)), "not negative"), (np.ones((2, 2, 2)), "herself")],
)
def test_bad_policies_are_refused(payments, message):
    with pytest.raises(InputError, match=message):
        cajole.guarantee(games.MATCHING_PENNIES, "Player 1", payments)
