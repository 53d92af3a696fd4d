"""Bandits and Q-learning: each against a textbook loop, and the published figures in small."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import cajole
from cajole import UCB, Auction, EpsilonGreedy, Feedback, FiniteGame, Menu, QLearning, Scenario, Seat, Thompson, Turn
from cajole.engine.random import Stream
from cajole.engine.threads import Hardware
from cajole.simulation.simulate import simulate_scenario

MARKET = replace(cajole.load("logit-pricing"), leaks=(), grid=15)
PAYOFFS = np.random.default_rng(1).normal(size=(2, 4, 3))
BOTS = ["epsilon-greedy", "ucb", "thompson", "q-learning", "least-squares"]


def logged(scenario, **changes):
    """The moves and the payoffs seen, by run, round and player."""
    runs = simulate_scenario(replace(scenario, record=1, **changes), Hardware(1), log=True)
    return runs["move"].astype(int), runs["observed"]


def statistics(moves, payoffs, size):
    """Each action's count and mean payoff."""
    counts = np.bincount(moves, minlength=size)
    return counts, np.bincount(moves, payoffs, size) / np.maximum(counts, 1)


def test_ucb_plays_the_highest_bound_of_all_that_she_has_seen():
    moves, seen = logged(Scenario(FiniteGame(PAYOFFS), learner=UCB(0.7), noise=0.3), rounds=150, runs=2)
    for round in range(5, 151):
        counts, means = statistics(moves[1, : round - 1, 0], seen[1, : round - 1, 0], 4)
        assert moves[1, round - 1, 0] == np.argmax(means + 0.7 * np.sqrt(2 * np.log(round) / counts))


def test_epsilon_greedy_leaves_her_best_mean_as_often_as_she_should():
    moves, seen = logged(Scenario(FiniteGame(PAYOFFS), learner=EpsilonGreedy(0.2), noise=0.3), rounds=2000, runs=1)
    best = [statistics(moves[0, :done, 0], seen[0, :done, 0], 4)[1].argmax() for done in range(4, 2000)]
    assert stats.binomtest(int((moves[0, 4:, 0] != best).sum()), len(best), 0.2 * 3 / 4).pvalue > 1e-4


def test_thompson_plays_an_action_as_often_as_she_believes_it_best():
    moves, _ = logged(Scenario(FiniteGame([[0.0, 0.5]]), learner=Thompson(0.8)), rounds=3, runs=4000)
    chance = stats.norm.cdf(0.5 / (0.8 * np.sqrt(2)))
    assert stats.binomtest(int(moves[:, 2, 0].sum()), 4000, chance).pvalue > 1e-4


@pytest.mark.parametrize("learner", BOTS[:3])
def test_each_bandit_opens_with_a_random_order_of_her_own(learner):
    moves, _ = logged(Scenario(FiniteGame(np.ones((2, 3, 3))), learner=learner), rounds=3, runs=1800)
    orders = list(permutations(range(3)))
    first, second = ([orders.index(tuple(run)) for run in moves[..., player]] for player in range(2))
    assert stats.chisquare(np.bincount(6 * np.array(first) + second, minlength=36)).pvalue > 1e-4


def test_explore_only_counts_a_round_only_if_her_last_draw_explored_and_was_played():
    learner, seat = EpsilonGreedy(0.5, explore_only=True), Seat(Menu([0, 1, 2]))
    turn, state = Turn(9.0, seat, Stream([1, 2, 3, 4])), learner.begin(seat)
    for move in range(3):
        state = learner.learn({**state, "trial": move}, Feedback(move, float(move == 2)), turn)
    greedy_counted = 0
    for _ in range(600):
        redrawn, move = learner.act(learner.act(state, turn)[0], turn)
        counted = learner.learn(redrawn, Feedback(int(move), 5.0), turn)["means"][:].max() > 1
        assert counted or move == 2
        greedy_counted += counted and move == 2
        assert learner.learn(redrawn, Feedback((int(move) + 1) % 3, 5.0), turn)["means"][:].max() == 1
    assert stats.binomtest(int(greedy_counted), 600, 0.5 / 3).pvalue > 1e-4


@pytest.mark.parametrize("memory", [0, 1, 2])
def test_q_learning_is_the_textbook_rule_and_knows_when_it_converged(memory):
    learner = QLearning(alpha=0.4, beta=0.01, delta=0.6, memory=memory, patience=150)
    scenario = Scenario(FiniteGame(PAYOFFS), learner=learner, rounds=2500, runs=1)
    (moves,), (seen,) = logged(scenario)
    starts = [PAYOFFS[0].mean(axis=1) / 0.4, PAYOFFS[1].mean(axis=0) / 0.4]
    tables, history, changes = [{}, {}], [(0, 0)] * 2, [0]

    def row(player, past):
        return tables[player].setdefault(tuple(past[len(past) - memory :]), starts[player].copy())

    for round, (profile, payoffs) in enumerate(zip(map(tuple, moves), seen, strict=True), 1):
        for player, move in enumerate(profile):
            values, future = row(player, history), row(player, [*history, profile]).max()
            greedy = values.argmax()
            assert move == greedy or round < 1500
            values[move] += 0.4 * (payoffs[player] + 0.6 * future - values[move])
            if values.argmax() != greedy:
                changes.append(round)
        history.append(profile)

    runs = cajole.simulate(scenario)
    assert runs["converged_at"][0] == changes[np.argmax(np.diff([*changes, 2501]) > 150)] + 1
    length = runs["cycle_length"][0]
    assert sorted(map(tuple, runs["cycle"][0].tolist())) == sorted(history[-length:])
    np.testing.assert_allclose(runs["cycle_objective"][0], seen[-length:].mean(axis=0))
    assert runs.to_json()["convergence"]["cycle"]["lengths"] == {str(length): 1.0}


def test_runs_that_are_too_short_have_not_converged():
    summary = cajole.simulate(MARKET, learner=["q-learning", "ucb"], rounds=1000, runs=2).to_json()
    assert summary["convergence"] == {"share": 0.0, "round": None, "cycle": None}


@pytest.mark.parametrize("firms", [6, 400])
def test_a_table_too_large_for_memory_is_refused_with_its_size(firms):
    market = cajole.logit(differentiation=0.25, quality=2, cost=[1] * firms)
    with pytest.raises(cajole.InputError, match=r"memory of 2, her values have \d\.\d\de\+\d+ entries.* GiB"):
        Scenario(market, grid=15, learner={"name": "q-learning", "memory": 2})


@pytest.mark.parametrize("learner", BOTS)
@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_play_does_not_depend_on_units_or_on_a_shift(learner, noise):
    learner = QLearning(beta=0.01) if learner == "q-learning" else learner
    plain, other = (
        logged(Scenario(FiniteGame(unit * PAYOFFS + shift), learner=learner, noise=unit * noise), rounds=300, runs=2)[0]
        for unit, shift in [(1.0, 0.0), (1e-5, -3e-3)]
    )
    np.testing.assert_array_equal(plain, other)


@pytest.mark.parametrize("stated", [UCB(0.05), Thompson(0.05)], ids=["ucb", "thompson"])
def test_under_the_usual_noise_the_default_is_that_noise(stated):
    by_default, as_stated = (
        logged(MARKET, learner=each, noise=0.05, rounds=200, runs=2) for each in (stated.name, stated)
    )
    np.testing.assert_array_equal(by_default, as_stated)


@pytest.mark.parametrize("learner", BOTS)
def test_nobody_bids_above_her_value(learner):
    auction = Auction([{0.3: 0.5, 1.0: 0.5}, {0.2: 0.5, 0.9: 0.5}], tick=0.1)
    _, seen = logged(Scenario(auction, learner=learner), rounds=400, runs=4)
    assert seen.min() > -1e-12 and seen.max() > 0


@pytest.mark.parametrize(
    ("learner", "rounds", "noise", "published"),
    [
        ("epsilon-greedy", 200_000, 0.05, 0.239),
        (EpsilonGreedy(explore_only=True), 200_000, 0.05, 0.232),
        ("ucb", 100_000, 0.05, 0.286),
        ("thompson", 50_000, 0.05, 0.229),
        ("q-learning", 2_200_000, 0.0, 0.322),
    ],
    ids=["epsilon-greedy", "explore-only", "ucb", "thompson", "q-learning"],
)
def test_honest_bots_earn_what_an_independent_program_found(learner, rounds, noise, published):
    """Its figures are means over the last tenth of the rounds, with a standard error of at most 0.008."""
    runs = cajole.simulate(replace(MARKET, noise=noise), learner=learner, rounds=rounds, runs=16, record=rounds // 10)
    profit = cajole.Estimate.of(runs["objective"][:, -1].mean(axis=1))
    assert abs(profit.mean - published) < 3 * np.hypot(profit.error, 0.004)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "epsilon-greedy", "epsilon": 5}, "epsilon must be between 0 and 1"),
        ({"name": "epsilon-greedy", "explore_only": "yes"}, "explore_only must be true or false"),
        ({"name": "q-learning", "delta": 1}, "delta must be below 1"),
        ({"name": "q-learning", "memory": 3}, "memory must be between 0 and 2"),
        ({"name": "thompson", "sigmas": 1}, "Did you mean 'sigma'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(cajole.InputError, match=message):
        MARKET.with_learner(settings)


@pytest.mark.parametrize(
    "learner",
    [*BOTS[:3], QLearning(beta=0.005, delta=0.5, memory=0), cajole.LeastSquares(cost=1)],
    ids=BOTS,
)
def test_a_live_agent_finds_the_best_price(learner):
    agent = cajole.Agent(Menu([2.0, 3.0, 4.0, 5.0, 6.0]), learner, scale={"lowest": 0, "highest": 9}, seed=1)
    prices = []
    for _ in range(800):
        prices.append(agent.ask()[0])
        agent.tell(-(prices[-1] - 1) * (7 - prices[-1]))
    assert stats.mode(prices[-200:]).mode == 4


def test_a_sweep_over_learners_lasts_as_long_as_the_slowest_needs():
    scenario = replace(MARKET, grid=2, learner="thompson", runs=1)
    swept = cajole.sweep(scenario, {"learner": ["thompson", "epsilon-greedy"]}).data["objective"]
    alone = cajole.simulate(scenario, learner="epsilon-greedy")
    assert alone.rounds == 200_000 and swept[1].values == pytest.approx(alone.realised_objectives[0])


def test_a_huge_menu_is_refused_before_it_is_traced():
    with pytest.raises(cajole.InputError, match="100,000 actions in all"):
        cajole.simulate(replace(MARKET, grid=50_000, learner="thompson"))
