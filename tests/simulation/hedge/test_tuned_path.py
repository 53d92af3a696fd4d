"""The tuned path against Hedge and a sale that are written out in plain NumPy."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from cajole.engine.random import stream_starts
from cajole.games.formula import Formula, evaluate
from cajole.simulation.hedge import expressions, sampling
from cajole.simulation.hedge.description import (
    Amount,
    Description,
    JointTypes,
    OutOfBoundsError,
    Player,
    Sale,
    Step,
    UnsuitedError,
    Variable,
)
from cajole.simulation.hedge.runner import HedgeRunner

FORMULAS = [
    "0.25 * (b2 == 0)",
    "0.1",
    "(b2 == 0) * (0.15 + 0.5 * max(0, 0.3 - b1))",
    "(0.08 * (b1 == 0) * (b3 == 0) + 7 * (b1 != 0)) / 2",
    "0.1 * (max(b2, b3) < b1 <= 0.6) + abs(b1 - b2 - b3) / (1 + b1 * b2)",
    "(b1 > 0.2 and not b2 >= b3 or b1 == b3) * min(b1, b2 + 1, b3 + 0.1)",
    "0.3 * v1 * (b2 <= 0.1) + max(0, v2 - b2) * v3",
    "0.5 * w1 * (v1 - b1)",
    "(not w2) * max(0, w1 * v1 - b2) + 0.2 * (0 < w3 < 1)",
    "abs(v1 - b1)",
]


def auction(values, ticks=11, formulas=(), overbidding=False, **rules):
    """Bids from 0 to 1. `values` has a list for each bidder, and `formulas` has (payer, payee, text)."""
    bids, variables, players = np.linspace(0, 1, ticks), {}, []
    for index, own in enumerate(values):
        stops = [ticks if overbidding else np.searchsorted(bids, value + 1e-9) for value in own]
        chances = np.arange(1, len(own) + 1) / sum(range(len(own) + 1))
        players.append(Player(ticks, own, chances, [(0, stop) for stop in stops]))
        variables[f"b{index + 1}"] = Variable("tick", index, bids)
        variables[f"v{index + 1}"] = Variable("type", index, np.array(own))
        variables[f"w{index + 1}"] = Variable("win", index)
    amounts = [Amount(Formula(text).tree, payer, payee) for payer, payee, text in formulas]
    sale = Sale(np.maximum(bids, bids[min(rules.get("lowest_winning", 0), ticks - 1)]), **rules)
    return Description(players, sale, amounts, variables, resolution=1e-9)


def outcome(game, ticks, types):
    """Net payoffs, shares of the win, the revenue and the amounts. `ticks` and `types` have a row for each player."""
    ticks, types = np.broadcast_arrays(np.array(np.broadcast_arrays(*ticks)), np.array(np.broadcast_arrays(*types)))
    payoffs, wins, revenue = np.zeros(ticks.shape), np.zeros(ticks.shape), np.zeros(ticks.shape[1:])
    if game.sale:
        best = (ticks == ticks.max(axis=0)) & (ticks >= game.sale.lowest_winning)
        wins = best / np.maximum(best.sum(axis=0), 1) if game.sale.split_ties else 1.0 * best * (best.cumsum(0) == 1)
        ranked = np.sort(np.concatenate([0 * ticks[:1], ticks]), axis=0)
        price = game.sale.prices[ranked[-2 if game.sale.second_price else -1]]
        values = np.array([np.array(player.values)[own] for player, own in zip(game.players, types, strict=True)])
        payoffs, revenue = wins * (values - price), wins.sum(axis=0) * price
    read = {
        name: wins[player] if kind == "win" else values[(ticks if kind == "tick" else types)[player]]
        for name, (kind, player, values) in game.variables.items()
    }
    amounts = np.zeros((len(game.amounts), *revenue.shape))
    for index, amount in enumerate(game.amounts):
        if isinstance(amount.expression, np.ndarray):
            amounts[index] = np.broadcast_to(amount.expression, game.shape)[tuple(ticks)]
        else:
            amounts[index] = evaluate(amount.expression, read, game.resolution)
        for player, sign in ((amount.payer, -1), (amount.payee, 1)):
            if player is not None:
                payoffs[player] += sign * amounts[index]
    return payoffs, wins, revenue, amounts


def counterfactuals(game, player, ticks, types):
    """What each of her ticks would have paid in each run, shape (runs, ticks)."""
    tried = [np.arange(game.shape[player]) if other == player else own[:, None] for other, own in enumerate(ticks)]
    return outcome(game, tried, [own[:, None] for own in types])[0][player]


def play(runner, runs, marks, seed=0):
    """The named state after the last of `marks`, and the records."""
    state = runner.start(runs, seed)
    return runner.named(state), runner.advance(state, 0, marks)


def round_by_round(runner, runs, rounds):
    """The ticks and types of each round, by player and run, with the state and the records after it."""
    state, learners = runner.start(range(runs), 0), runner.layout.learners
    for done in range(rounds):
        before = state.played.copy()
        records = runner.advance(state, done, [done + 1])
        cells = np.nonzero(state.played - before)[1].reshape(runs, -1).T
        present = learners[np.searchsorted(learners["stop_cell"], cells)]
        ticks = cells - present["first_cell"] + present["first_tick"]
        yield ticks, present["type"].astype(int), runner.named(state), records


def blank_scores(game, runs):
    """For each player, scores by run, type and tick that are -inf where the tick is not open."""
    scores = []
    for player in game.players:
        ticks, (first, stop) = np.arange(player.ticks), player.ranges.T[..., None]
        scores.append(np.tile(np.where((first <= ticks) & (ticks < stop), 0.0, -np.inf), (runs, 1, 1)))
    return scores


@st.composite
def games(draw):
    values = st.lists(st.sampled_from([0.0, 0.35, 0.7, 0.8, 1.0]), min_size=1, max_size=3, unique=True)
    pairs = st.permutations([0, 1, 2, None]).map(lambda order: order[:2])
    game = auction(
        draw(st.lists(values, min_size=3, max_size=3)),
        draw(st.sampled_from([3, 11])),
        [(*pair, text) for pair, text in draw(st.lists(st.tuples(pairs, st.sampled_from(FORMULAS)), max_size=3))],
        overbidding=draw(st.booleans()),
        lowest_winning=draw(st.sampled_from([0, 2, 20])),
        second_price=draw(st.booleans()),
        split_ties=draw(st.booleans()),
    )
    if draw(st.booleans()):
        narrowed = [[(stop // 2, stop) for _, stop in player.ranges] for player in game.players]
        game = replace(game, players=[replace(p, open_ticks=n) for p, n in zip(game.players, narrowed, strict=True)])
    return game


def check_accounts(game, rounds=55, step=1.0):
    runner = HedgeRunner(game, [Step(step)] * len(game.players))
    scores, sums = blank_scores(game, 1), [0, 0, 0, 0]
    for ticks, types, state, records in round_by_round(runner, 1, rounds):
        sums = [total + added[..., 0] for total, added in zip(sums, outcome(game, ticks, types), strict=True)]
        for player, own in enumerate(scores):
            own[0, types[player]] += counterfactuals(game, player, ticks, types)
        for name, total in zip(("payoffs", "wins", "revenue", "amounts"), sums, strict=True):
            np.testing.assert_allclose(records[name][0, 0], total, atol=1e-10)
        regrets = np.array([own[0].max(axis=1).sum() for own in scores]) - sums[0]
        np.testing.assert_allclose(records["regret"][0, 0], regrets, atol=1e-10)
        check_ceilings(runner, state, [row[np.isfinite(row)] for own in scores for row in own[0]])


def check_ceilings(runner, state, true_scores):
    """Rejection sampling is exact if scores are right up to a constant, and no true weight exceeds its frozen one."""
    for index, (learner, true) in enumerate(zip(runner.layout.learners, true_scores, strict=True)):
        cells, own = (
            slice(learner["first_cell"], learner["stop_cell"]),
            {n: state[n][0, index] for n in sampling.LEARNER_STATE},
        )
        wins = state["pending"][0, cells].cumsum()
        scores = state["scores"][0, cells] + own["rounds_since_freeze"] * runner.layout.fixed[cells]
        scores += runner.layout.slope[cells] * wins
        assert np.ptp(scores - true) < 1e-9 and scores.max() <= own["ceiling"] + 1e-9
        if own["rounds_by_end_of_block"]:
            drawn = own["candidate_cell"] - learner["first_cell"]
            behind = (own["ceiling"] - scores[drawn]) / own["inverse_step"][-1]
            assert np.all(behind >= own["candidate_lag"] / sampling.LAGS_PER_UNIT - 1e-6)
            np.testing.assert_allclose(own["candidate_wins"], wins[drawn], atol=1e-4)


@given(games(), st.booleans())
def test_every_sum_and_score_follows_from_the_rounds_played(game, splits_everything):
    with pytest.MonkeyPatch.context() as patch:
        if splits_everything:
            patch.setattr("cajole.simulation.hedge.terms.SMALL_TABLE", 0)
        check_accounts(game, rounds=20)


@pytest.mark.parametrize("second_price", [False, True])
@pytest.mark.parametrize("values", [[[1.0]], [[1.0], [0.5]]])
def test_so_do_those_of_one_bidder_and_of_two(values, second_price):
    formulas = [(0, 1, "0.25 * (b2 == 0)")] if len(values) > 1 else []
    check_accounts(auction(values, 101, formulas, second_price=second_price, lowest_winning=10), rounds=110)


def table_game(shape):
    generator = np.random.default_rng(0)
    amounts = [Amount(generator.normal(size=shape), payee=player) for player in range(len(shape))]
    amounts += [Amount(generator.random((shape[0], *[1] * (len(shape) - 1))), 0, 1), Amount(generator.random(shape))]
    return Description([Player(count) for count in shape], amounts=amounts)


def test_so_do_those_of_a_table():
    check_accounts(table_game((2, 9, 3)))


def spread_by_brute_force(game, player, own_type):
    sizes = [*game.shape, *(other.types for other in game.players)]
    indices = list(np.indices(sizes, sparse=True))
    indices[len(game.players) + player] = np.full([1] * len(sizes), own_type)
    payoffs = outcome(game, indices[: len(game.players)], indices[len(game.players) :])[0][player]
    for index, other in enumerate(game.players):
        first, stop = other.ranges[own_type] if index == player else (other.ranges[:, 0].min(), other.ticks)
        payoffs = payoffs.take(range(first, stop), axis=index)
    return np.ptp(payoffs, axis=player).max()


@given(games())
def test_the_spread_of_each_type_is_that_of_the_whole_table(game):
    found = HedgeRunner(game, [Step()] * 3).spreads
    exact = [
        spread_by_brute_force(game, index, own)
        for index, player in enumerate(game.players)
        for own in range(player.types)
    ]
    assert found == pytest.approx(exact, abs=1e-12)


def test_among_many_types_those_that_are_not_searched_get_their_spread_too():
    values = np.linspace(1, 0.05, 20).tolist()
    game = auction([values, [0.8]], 21, [(0, 1, "0.3 * v1 * (b2 == 0.2) * (1.5 - b1)")], split_ties=True)
    found, exact = (
        HedgeRunner(game, [Step()] * 2).spreads[:20],
        [spread_by_brute_force(game, 0, own) for own in range(20)],
    )
    assert np.all(found <= np.add(exact, 1e-12)) and np.all(found >= 0.9 * np.array(exact))


RICH = auction(
    [[0.6, 1.0], [0.7]], 11, [(0, 1, "0.3 * v1 * (b2 == 0) * (1.5 - b1)"), (1, 0, "0.2 * w2")], split_ties=True
)
LAWS = {
    "the paper's auction": (auction([[1.0], [0.5]], 101, [(0, 1, "0.25 * (b2 == 0)")], True), [Step(), Step()]),
    "many bids": (auction([[1.0], [0.9]], 300, second_price=True), [Step(20), Step(1, horizon=100)]),
    "types, ties and wins": (RICH, [Step(2), Step(0.5)]),
    "a table": (table_game((40, 3)), [Step(3), Step(1, horizon=500)]),
}


@pytest.mark.parametrize(("game", "steps"), LAWS.values(), ids=LAWS)
def test_each_draw_follows_the_softmax_of_its_own_round(game, steps):
    runs, generator, ranks, surprises = 150, np.random.default_rng(0), [], []
    runner, every = HedgeRunner(game, steps), np.arange(runs)
    scores, last = blank_scores(game, runs), [np.zeros((runs, player.types, player.ticks)) for player in game.players]
    rounds = [np.zeros((runs, player.types)) for player in game.players]
    for ticks, types, _, _ in round_by_round(runner, runs, 110):
        for index, (player, (factor, horizon)) in enumerate(zip(game.players, steps, strict=True)):
            own, tick = (every, types[index]), ticks[index]
            rounds[index][own] += 1
            counts, spreads = (
                np.diff(player.ranges)[:, 0],
                runner.spreads[runner.layout.players[index]["first_learner"] :],
            )
            step = (
                factor * np.sqrt(8 * np.log(counts[own[1]]) / np.maximum(rounds[index][own], horizon)) / spreads[own[1]]
            )
            chances = special.softmax(step[:, None] * scores[index][own], axis=1)
            # Uniform on (0, 1), and independent of the past, exactly when the tick was drawn by these chances.
            below = (chances * (np.arange(player.ticks) < tick[:, None])).sum(axis=1)
            ranks += list(below + generator.random(runs) * chances[every, tick])
            # Stale weights would lag behind the last round, so their draws would be short of its payoffs.
            centred = last[index][own] - (chances * last[index][own]).sum(axis=1, keepdims=True)
            surprises.append((centred[every, tick].sum(), (chances * centred**2).sum()))
            last[index][own] = counterfactuals(game, index, ticks, types)
            scores[index][own] += last[index][own]
    assert stats.kstest(ranks, "uniform").pvalue > 1e-4
    total, variance = np.sum(surprises, axis=0)
    assert abs(total) < 4 * np.sqrt(variance)


def test_types_are_drawn_by_their_chances_alone_or_from_a_joint_table():
    def types_of(game):
        return np.hstack([types for _, types, _, _ in round_by_round(HedgeRunner(game, [Step()] * 2), 300, 10)])

    def check(types, chances):
        counts = np.zeros(chances.shape)
        np.add.at(counts, tuple(types), 1)
        assert not counts[chances == 0].any()
        assert stats.chisquare(counts[chances > 0], 3000 * chances[chances > 0]).pvalue > 1e-4

    game = auction([[0.2, 0.5, 1.0], [0.4, 0.9]])
    check(types_of(game), np.outer(*(player.chances for player in game.players)))
    table = JointTypes(np.array([[0, 0], [1, 0], [2, 0], [2, 1]]), np.array([0.1, 0.0, 0.3, 0.6]))
    check(types_of(replace(game, joint_types=table)), np.array([[0.1, 0], [0, 0], [0.3, 0.6]]))


def test_procurement_is_the_mirror_image():
    """The cheaper of two sellers earns the gap between their costs, to within a tick."""
    offers = np.linspace(1, 0, 51)
    sellers = [Player(51, [-cost], [1.0], [(0, np.count_nonzero(offers >= cost - 1e-9))]) for cost in (0.2, 0.6)]
    runner = HedgeRunner(Description(sellers, Sale(-offers)), [Step()] * 2)
    _, records = play(runner, range(4), [90_000, 100_000])
    bill, profit = -np.diff(records["revenue"]) / 10_000, np.diff(records["payoffs"][..., 0]) / 10_000
    assert bill == pytest.approx(0.6, abs=0.02) and profit == pytest.approx(0.4, abs=0.02)


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        assert np.array_equal(first[name], second[name]), name


def test_a_run_depends_on_neither_threads_nor_other_runs_nor_stops(monkeypatch):
    runner = HedgeRunner(RICH, [Step(), Step(4)])
    whole, records = play(runner, range(9), [100, 1000])
    assert len(np.unique(records["revenue"][:, -1])) == 9 and whole["joint"].sum() == 9000

    monkeypatch.setattr("cajole.simulation.hedge.runner.SLICE", 50_000)
    runner = HedgeRunner(RICH, [Step(), Step(4)], workers=3)
    resumed = runner.from_named(play(runner, range(9), [1, 7, 77])[0])
    later = runner.advance(resumed, 77, [100, 1000])
    assert_same(whole, runner.named(resumed))
    assert_same(records, later)
    _, some = play(runner, range(4, 6), [100, 1000])
    assert_same(some, {name: values[4:6] for name, values in records.items()})


def test_learners_and_types_get_the_same_random_numbers_under_any_payments():
    def end_of(game):
        runner = HedgeRunner(game, [Step()] * 2)
        return play(runner, range(3), [2000])[0]

    paid, unpaid = end_of(RICH), end_of(replace(RICH, amounts=[]))
    assert not np.array_equal(paid["played"], unpaid["played"])
    assert np.array_equal(paid["type_streams"], unpaid["type_streams"])
    assert np.array_equal(*(state["candidate_word"][..., : sampling.BLOCK] for state in (paid, unpaid)))


def test_the_streams_are_numpys():
    runner = HedgeRunner(auction([[1.0]]), [Step()])
    state, _ = play(runner, range(1), [3 * sampling.BLOCK], seed=5)
    generator = np.random.SFC64(0)
    generator.state = {**generator.state, "state": {"state": stream_starts(5, range(1, 2))[:, 0]}}
    assert state["candidate_word"][0, 0, 0] == generator.random_raw(3)[-1]


@pytest.mark.parametrize("step", [1e-6, 1e6, 1e12])
@pytest.mark.parametrize("unit", [1e-90, 1.0, 1e90])
def test_extreme_steps_and_units_neither_overflow_nor_stall(step, unit):
    def payoffs(unit):
        game = Description([Player(21, [unit]), Player(21, [unit / 2])], Sale(np.linspace(0, unit, 21), 0, True))
        runner = HedgeRunner(game, [Step(step)] * 2)
        return play(runner, range(20), [300])[1]["payoffs"][:, 0, 0] / unit

    scaled, plain = payoffs(unit), payoffs(1.0)
    assert abs(scaled.mean() - plain.mean()) <= 4 * np.hypot(stats.sem(scaled), stats.sem(plain))


@pytest.mark.parametrize(
    "damage",
    [
        {"candidate_cell": 10**6},
        {"candidate_cell": 0},
        {"next_candidate": 49},
        {"next_spare": 65},
        {"highest_pending": 10**6},
        {"scores": np.nan},
        {"inverse_step": 0},
    ],
)
def test_a_damaged_state_is_refused(damage):
    runner = HedgeRunner(RICH, [Step()] * 2)
    state, _ = play(runner, range(2), [10])
    with pytest.raises(ValueError, match=r"out of range|other numbers"):
        runner.from_named(state | {name: np.full_like(state[name], value) for name, value in damage.items()})
    with pytest.raises(ValueError, match="reshape"):
        HedgeRunner(auction([[1.0], [0.5]]), [Step()] * 2).from_named(state)


@pytest.mark.parametrize("text", ["1 - 2 * (b1 == 0.5) * (b2 == 0.1)", "1 - 2 * (b1 == 0.5)"])
def test_a_round_that_breaks_the_bounds_of_an_amount_is_named(text):
    game = auction([[1.0], [1.0]])
    runner = HedgeRunner(replace(game, amounts=[Amount(Formula(text).tree, bounds=(0, 9))]), [Step(1e-6)] * 2)
    with pytest.raises(OutOfBoundsError) as raised:
        play(runner, range(1), [5000])
    assert raised.value.amount == 0 and raised.value.ticks[0] == 5


@pytest.mark.parametrize("text", ["max(0, b1 - max(b2, b3))", "b2 / b1"])
def test_what_cannot_be_tabulated_is_left_to_the_general_path(text):
    with pytest.raises(UnsuitedError):
        HedgeRunner(auction([[1.0]] * 3, 1001, [(0, 1, text)]), [Step()] * 3)


def test_a_long_sum_is_split_into_small_tables():
    text = " + ".join(
        f"{1 + index % 7} * (b1 == {index % 25 / 200}) * (b2 == {index // 25 / 200})" for index in range(300)
    )
    game = auction([[1.0], [1.0]], 201, [(0, 1, f"9 - ({text})")])
    assert len(expressions.Expressions(game).products(game.amounts[0].expression)) == 301
    check_accounts(game, rounds=3)


SCRIPT = """
from cajole.simulation.hedge import compiler
def triple(x):
    return 3 * x
print(compiler.call(triple, 14), sum(compiler._kernels[triple].stats.cache_hits.values()))
"""


def test_kernels_are_reused_and_a_damaged_or_unwritable_cache_costs_only_time(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT, encoding="utf-8")

    def answer(cache):
        environment = {**os.environ, "CAJOLE_CACHE": str(cache)}
        return subprocess.run([sys.executable, script], env=environment, capture_output=True, check=True).stdout.split()

    assert answer(tmp_path / "cache") == [b"42", b"0"] and answer(tmp_path / "cache") == [b"42", b"1"]
    [written] = (tmp_path / "cache" / "kernels").iterdir()
    written.write_bytes(written.read_bytes()[:-100])
    assert answer(tmp_path / "cache") == answer(script / "not a folder") == [b"42", b"0"]
    assert not list(tmp_path.rglob("*.nbi"))
