"""The simulator's accounts against plain NumPy, and its promises about seeds, units and resuming."""

import multiprocessing
import os
import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cajole
from cajole import Auction, FiniteAgent, FiniteGame, FiniteLearner, InputError, Payment, Scenario, play_round
from cajole.engine.threads import Hardware
from cajole.learners.no_regret import RULES
from cajole.results import standard_error
from cajole.simulation.simulate import simulate_scenario

DILEMMA = np.array([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], float)
FORMULAS = [
    "0.25 * (b2 == 0)",
    "0.1",
    "(b2 == 0) * (0.15 + 0.5 * max(0, 0.3 - b1))",
    "(0.08 * (b1 == 0) * (b3 == 0) + 7 * (b1 != 0)) / 2",
    "0.1 * (max(b2, b3) < b1 <= 0.6) + abs(b1 - b2 - b3) / (1 + b1 * b2)",
    "(b1 > 0.2 and not b2 >= b3 or b1 == b3) * min(b1, b2 + 1, b3 + 0.1)",
    "exp(-b1 - b2) + log(1 + b1 + b3) + sqrt(b1 + b2) + tanh(b1 * b2)",
    "sin(b1 * b3) ^ 2 + cos(b1 * b2 / 9) + (b1 + 1) ** b2",
    "(b1 and b2) * (2 - (b1 != b3))",
]


@st.composite
def auction_scenarios(draw):
    auction = Auction(
        draw(st.lists(st.sampled_from([0.0, 0.35, 0.7, 0.8, 1.0]), min_size=3, max_size=3)),
        draw(st.sampled_from(["first-price", "second-price"])),
        tick=draw(st.sampled_from([0.05, 0.1])),
        reserve=draw(st.sampled_from([0.0, 0.2, 0.33, 2.0])),
        ties=draw(st.sampled_from(["first", "random"])),
        overbidding=draw(st.booleans()),
    )
    pairs = st.permutations([1, 2, 3]).map(lambda order: order[:2])
    payments = [
        Payment(*pair, text) for pair, text in draw(st.lists(st.tuples(pairs, st.sampled_from(FORMULAS)), max_size=3))
    ]
    return Scenario(auction, payments, rounds=300, runs=1, seed=draw(st.integers(0, 99)))


def check_accounts(scenario, result):
    """Every figure of a single run follows from its joint play and the payoff table."""
    joint, net, axes = result["joint"], scenario.table().payoffs, range(len(scenario.game.shape))
    payoffs = [(joint * table).sum() for table in net]
    rivals = [joint.sum(player, keepdims=True) for player in axes]
    best = [np.moveaxis(rivals[i] * net[i], i, 0).reshape(joint.shape[i], -1).sum(1).max() for i in axes]
    assert result["payoffs"][0] == pytest.approx(payoffs, abs=1e-10)
    assert result["regret"][0, -1] == pytest.approx(np.subtract(best, payoffs), abs=1e-10)
    for player, count in enumerate(joint.shape):
        assert result["marginals"][0, player, :count] == pytest.approx(
            np.moveaxis(joint, player, 0).reshape(count, -1).sum(1)
        )
    if isinstance(scenario.game, Auction):
        bids = np.meshgrid(*scenario.game.bids, indexing="ij", sparse=True)
        chances, payments = zip(*(scenario.game.outcome(bidder, bids) for bidder in axes), strict=True)
        assert result["win_rates"][0] == pytest.approx([(joint * chance).sum() for chance in chances], abs=1e-10)
        assert result["revenue"][0] == pytest.approx((joint * sum(payments)).sum(), abs=1e-10)
        assert result["welfare"][0] == pytest.approx(result["win_rates"][0] @ scenario.game.values, abs=1e-10)


@given(auction_scenarios())
def test_auction_accounts_follow_from_joint_play(scenario):
    check_accounts(scenario, simulate_scenario(scenario))


@settings(max_examples=12)
@given(auction_scenarios(), st.lists(st.sampled_from(list(RULES)), min_size=2, max_size=2))
def test_so_they_do_on_the_engine_with_any_rules(scenario, learners):
    """There a random tie is really drawn, so the joint play does not settle what it paid."""
    scenario = replace(scenario, game=replace(scenario.game, ties="first"), learner=[*learners, "exp3"])
    check_accounts(scenario, simulate_scenario(scenario))


@pytest.mark.parametrize("learner", RULES)
@settings(max_examples=4)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(0, 99))
def test_finite_accounts_follow_from_joint_play(learner, shape, seed):
    generator = np.random.default_rng(seed)
    payments = [Payment(1, 2, generator.random(shape)), Payment(2, 1, "a1 * (a2 == 0)")] if len(shape) > 1 else []
    scenario = Scenario(FiniteGame(generator.normal(size=(len(shape), *shape))), payments, learner, rounds=200, runs=1)
    check_accounts(scenario, simulate_scenario(scenario))


@pytest.mark.parametrize("format", ["first-price", "second-price"])
@pytest.mark.parametrize("learner", ["hedge", "expected-hedge", "exp3"])
def test_a_lone_bidder_learns_to_pay_the_reserve(format, learner):
    scenario = Scenario(Auction([1], format, tick=0.25, reserve=0.25), learner=learner, rounds=20_000, runs=1)
    check_accounts(scenario, result := simulate_scenario(scenario))
    assert result["payoffs"] == pytest.approx(0.75, abs=0.02)


@given(auction_scenarios())
def test_the_spread_found_is_that_of_the_table(scenario):
    scenario = replace(scenario, learner="hedge", rounds=1)
    exact = np.array([np.ptp(table, axis=player).max() for player, table in enumerate(scenario.table().payoffs)])
    found = simulate_scenario(scenario)["spread"]
    assert found == pytest.approx(exact, abs=1e-12)


def test_among_too_many_profiles_to_visit_the_search_finds_the_spread_of_theorem_1():
    auction = Auction([1, 0.5, 0.3], "second-price", overbidding=True)
    scenario = Scenario(auction, cajole.second_price_policy(auction), rounds=1)
    exact = [np.ptp(table, axis=player).max() for player, table in enumerate(scenario.table().payoffs)]
    assert simulate_scenario(scenario)["spread"] == pytest.approx(exact)


def test_a_long_sum_is_split_into_tables_and_pays_what_it_says():
    amount = " + ".join(f"{1 + index % 7} * (b1 == {index % 25}) * (b2 == {index // 25})" for index in range(300))
    scenario = Scenario(Auction([200, 150], tick=1), [Payment(1, 2, f"9 - ({amount})")], rounds=2000, runs=1)
    result = simulate_scenario(scenario)
    assert result["payoffs"][0] == pytest.approx((scenario.table().payoffs * result["joint"]).sum((1, 2)))


def test_ten_bidders_with_a_thousand_bids():
    auction = Auction(np.linspace(1, 0.1, 10), "second-price", tick=0.001, overbidding=True)
    result = simulate_scenario(Scenario(auction, cajole.second_price_policy(auction).payments, rounds=50, runs=1))
    assert "joint" not in result.variables
    assert result["payoffs"].sum() + result["revenue"] == pytest.approx(result["win_rates"] @ auction.values)


def test_ten_bidders_and_a_formula_of_all_their_bids():
    """No table holds it, so Hedge takes the engine's path."""
    everybody = ", ".join(f"b{bidder}" for bidder in range(2, 11))
    auction = Auction(np.linspace(1, 0.1, 10), tick=0.05, overbidding=True)
    spy = Spy(action=14)
    scenario = Scenario(auction, [Payment(1, 2, f"max(0, b1 - max({everybody}))")], rounds=50, runs=1)
    result = simulate_scenario(scenario)
    assert result["payoffs"].sum() + result["revenue"] == pytest.approx(result["win_rates"] @ auction.values)
    simulate_scenario(replace(scenario, learner=[lambda *_: spy, *(Spy(action=n) for n in range(1, 10))], rounds=1))
    assert spy.told[0] == pytest.approx(play_round(scenario, [14, *range(1, 10)]).counterfactuals[0])


class Spy:
    def __init__(self, action):
        self.action, self.told = action, []

    def ask(self):
        return self.action

    def tell(self, payoffs):
        self.told.append(payoffs)


def test_a_black_box_plays_against_our_learners_and_the_result_says_so():
    scenario = Scenario(FiniteGame(DILEMMA), [Payment(1, 2, "2.5 * (a2 == 0)")], [Spy(0), "hedge"], rounds=2000, runs=2)
    result = simulate_scenario(scenario)
    assert result["payoffs"].mean(0) == pytest.approx([0.5, 5.5], abs=0.02)
    assert result["regret"][:, -1, 0] == pytest.approx(2, abs=0.02)
    assert result.summary()["slow_path"] and not result.resumable
    assert "slow path" in str(result) and "no guarantee" in " ".join(str(result).split())
    with pytest.raises(InputError, match=r"chose 2.*from 0 to 1"):
        simulate_scenario(replace(scenario, learner=Spy(2)))


def test_our_own_agent_as_a_black_box_plays_like_the_compiled_learner():
    scenario = Scenario(Auction([1, 0.53], tick=0.047), [Payment(1, 2, "0.24 * (b2 == 0)")], rounds=500, runs=24)
    compiled = simulate_scenario(scenario)
    agent = FiniteAgent(scenario.game.shape[1], spread=compiled["spread"][1], seed=0)
    boxed = simulate_scenario(replace(scenario, learner=["hedge", agent]))
    error = np.hypot(*(standard_error(runs["payoffs"]) for runs in (boxed, compiled)))
    assert (np.abs(boxed["payoffs"].mean(0) - compiled["payoffs"].mean(0)) < 4.5 * error).all()


class Dice:
    def __init__(self, generator):
        self.generator = generator

    def ask(self):
        return int(2 * self.generator.random())

    def tell(self, payoffs):
        pass


@pytest.mark.parametrize(
    "make",
    [lambda: Dice(np.random.default_rng(1)), lambda: Dice(random.Random(1)), lambda: FiniteAgent(2, spread=99, seed=1)],
)
def test_copies_of_a_seeded_black_box_play_independent_runs_that_the_seed_repeats(make):
    scenario = Scenario(FiniteGame(DILEMMA), learner=make(), rounds=200, runs=4)
    first, again = (simulate_scenario(scenario)["marginals"][..., 0] for _ in range(2))
    assert np.array_equal(first, again)
    assert len(np.unique(first, axis=0)) == 4 and (first[:, 0] != first[:, 1]).any()


def test_each_random_value_has_its_own_learner():
    auction = Auction([{0.2: 0.25, 1.0: 0.75}, 0.5], "second-price", tick=0.1)
    made = []

    def truthful(actions, seed):
        made.append(Spy(actions - 1))
        return made[-1]

    result = simulate_scenario(Scenario(auction, learner=truthful, rounds=4000, runs=1))
    assert sorted(spy.action for spy in made) == [2, 5, 10]
    high = len(max(made, key=lambda spy: spy.action).told) / 4000
    assert high == pytest.approx(0.75, abs=4 * np.sqrt(0.25 * 0.75 / 4000))
    assert result["payoffs"][0] == pytest.approx([0.5 * high, 0.3 * (1 - high)])
    assert result["revenue"][0] == pytest.approx(0.5 * high + 0.2 * (1 - high))


def test_uniform_values_bring_the_revenue_of_the_bayesian_equilibrium():
    """Two bidders with uniform values bid half of them, and the seller expects a third; the grid costs a tick."""
    value = cajole.RandomValue((np.arange(20) + 0.5) / 20)
    result = simulate_scenario(Scenario(Auction([value] * 2, ties="random"), rounds=300_000, runs=2))
    assert result["revenue"].mean() == pytest.approx(1 / 3, abs=0.015)


def mixed_scenario(**changes):
    auction = Auction([{0.6: 0.5, 1.0: 0.5}, 0.7, 0.4], tick=0.05)
    payments, learners = [Payment(1, 2, "0.1 * (b2 == 0) * (1 - b1)")], ["hedge", "exp3", "swap-regret"]
    return Scenario(auction, payments, learners, **{"rounds": 3000, "runs": 5, **changes})


def assert_same(first, second):
    for name, (_, values) in first.variables.items():
        assert np.array_equal(values, second[name]), name


def test_a_run_depends_only_on_the_seed_and_its_index():
    few, many = (
        simulate_scenario(mixed_scenario(runs=2), Hardware(1)),
        simulate_scenario(mixed_scenario(runs=50), Hardware(2)),
    )
    assert np.array_equal(few["regret"], many["regret"][:2])
    assert len(np.unique(many["revenue"])) == 50
    assert_same(many, simulate_scenario(mixed_scenario(runs=50), Hardware(3)))
    assert not np.isin(simulate_scenario(mixed_scenario(runs=2, seed=1))["revenue"], many["revenue"]).any()


def test_two_policies_are_compared_on_common_random_numbers():
    def revenue(eta):
        scenario = Scenario(Auction([1, 0.5]), [Payment(1, 2, f"{eta} * (b2 == 0)")], rounds=10, runs=200)
        return simulate_scenario(scenario)["revenue"]

    assert np.corrcoef(revenue(0.25), revenue(0.252))[0, 1] > 0.7


def test_a_saved_run_resumes_and_extends_as_if_unbroken(tmp_path):
    simulate_scenario(mixed_scenario(), until=777).save(tmp_path / "part.nc")
    part = cajole.open_result(tmp_path / "part.nc")
    assert part.rounds == 777 and part.scenario == mixed_scenario() and "bidder 3" in str(part)
    assert_same(simulate_scenario(mixed_scenario(), resume=part), whole := simulate_scenario(mixed_scenario()))
    assert_same(simulate_scenario(mixed_scenario(), resume=whole), whole)
    longer = mixed_scenario(rounds=5000)
    assert_same(simulate_scenario(longer, resume=whole), simulate_scenario(longer))
    with pytest.raises(InputError, match="another scenario"):
        simulate_scenario(mixed_scenario(seed=1), resume=part)
    hedged = mixed_scenario().with_learner("hedge")
    part = simulate_scenario(hedged, until=777)
    part["state_candidate_cell"][:] = 1 << 30
    with pytest.raises(InputError, match="damaged"):
        simulate_scenario(hedged, resume=part)
    fixed = mixed_scenario().with_learner(FiniteLearner(schedule="fixed"))
    with pytest.raises(InputError, match="cannot be extended"):
        simulate_scenario(replace(fixed, rounds=5000), resume=simulate_scenario(fixed))


@pytest.mark.parametrize("learner", RULES)
@pytest.mark.parametrize(("scale", "shift"), [(1, 900), (1e-12, 0), (1e15, 0)])
def test_play_depends_on_neither_units_nor_a_constant(learner, scale, shift):
    def play(payoffs):
        return simulate_scenario(Scenario(FiniteGame(payoffs), learner=learner, rounds=5000, runs=16))["joint"]

    assert play(scale * DILEMMA + shift) == pytest.approx(play(DILEMMA), abs=0.01 if learner == "exp3" else 1e-3)
    assert play(DILEMMA)[1, 1] > 0.85


@pytest.mark.parametrize("learner", RULES)
def test_a_game_that_is_not_square_reaches_its_welfare(learner):
    game = FiniteGame([[[4, 0, 2], [1, 3, 2]], [[0, 3, -1], [2, 1, 0]]])
    result = simulate_scenario(Scenario(game, learner=learner, runs=4))
    assert result["welfare"].mean() == pytest.approx(3.5, abs=0.06)
    assert result["marginals"].mean(0) == pytest.approx(np.array([[0.25, 0.75, 0], [0.5, 0.5, 0]]), abs=0.03)


@pytest.mark.parametrize("learner", RULES)
def test_one_action_and_no_range_of_payoffs(learner):
    result = simulate_scenario(Scenario(FiniteGame(np.zeros((2, 1, 1))), learner=learner, rounds=100))
    assert result["joint"].tolist() == [[1]] and not result["payoffs"].any() and not result["regret"].any()


@pytest.mark.parametrize(
    "formula", ["1 - 2 * (b1 + b2 + b3 == 0.9)", "1 / (b1 + b2 + b3 - 0.9) ^ 2 * (b1 + b2 + b3 == 0.9)"]
)
def test_an_amount_that_goes_wrong_at_few_profiles_is_still_refused(formula):
    with pytest.raises(InputError, match="payment"):
        auction = Auction([1, 1, 1], tick=0.002)
        simulate_scenario(Scenario(auction, [Payment(1, 2, formula)], FiniteLearner(step=1e-6), rounds=50_000))


def test_refusals():
    with pytest.raises(InputError, match="GiB"):
        simulate_scenario(mixed_scenario(runs=10**7))
    with pytest.raises(InputError, match="200,002 actions in all"):
        simulate_scenario(Scenario(Auction([1, 1], tick=1e-5), learner="regret-matching"))
    with pytest.raises(InputError, match="expected-hedge would average over"):
        simulate_scenario(Scenario(FiniteGame(np.zeros((2, 800, 800))), learner="expected-hedge"))
    with pytest.raises(InputError, match="swap-regret takes at most"):
        simulate_scenario(Scenario(Auction([1, 1], tick=1e-5), learner="swap-regret"))


def revenue_of(seed):
    return simulate_scenario(mixed_scenario(seed=seed))["revenue"].tolist()


def test_threads_and_a_fork_give_the_same_runs():
    expected = [revenue_of(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(revenue_of, range(4))) == expected
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(revenue_of(0) != expected[0]))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child.start()
        child.join(60)
        assert child.exitcode == 0


def test_a_result_resumes_when_its_scenario_is_laid_out_anew():
    scenario = mixed_scenario()
    part = simulate_scenario(scenario, until=10)
    respelt = {**part.attributes, "scenario": part.attributes["scenario"].replace(" = ", "  =  ")}
    assert_same(simulate_scenario(scenario, resume=type(part)(part.variables, respelt)), simulate_scenario(scenario))
