"""Learners in finite games and auctions, per core, against a Numba loop and against the peers that are installed."""

import importlib.util
import math
import time
import tracemalloc

import numba
import numpy as np
from harness import Row, seconds

import cajole
from cajole import Auction, FiniteGame, Payment, Scenario

ROUNDS = 100_000
PEER_ROUNDS = 5_000
UNIT = "ns/round"
OTHER_LEARNERS = ["expected-hedge", "optimistic-hedge", "linear-weights", "exp3", "regret-matching-plus", "swap-regret"]


def first_price(bids=101, learner="hedge", amount="0.25 * (b2 == 0)"):
    auction = Auction([1.0, 0.5], tick=1 / (bids - 1), overbidding=True)
    return Scenario(auction, [Payment(1, 2, amount)], learner)


def theorem_1(bidders, bids):
    auction = Auction(np.linspace(1, 0.3, bidders), "second-price", 1 / (bids - 1), overbidding=True)
    amount = f"(0.05 * (b1 == 1) * (b{{}} == 0) + {2 * bidders + 1} * (b1 != 1)) / {bidders - 1}"
    return Scenario(auction, [Payment(1, rival, amount.format(rival)) for rival in range(2, bidders + 1)])


def per_round(job, rounds, repeats=3, clock=time.process_time):
    return 1e9 * seconds(job, repeats, clock) / rounds


def simulated(scenario, runs=8, rounds=ROUNDS, threads=1, repeats=3, clock=time.process_time):
    cajole.simulate(scenario, rounds=1, runs=1)
    return per_round(
        lambda: cajole.simulate(scenario, rounds=rounds, runs=runs, threads=threads), runs * rounds, repeats, clock
    )


@numba.njit(fastmath=True)
def softmax_sample(gains, rate, sums):
    best, running = gains.max(), 0.0
    for action, gain in enumerate(gains):
        running += math.exp(rate * (gain - best))
        sums[action] = running
    return np.searchsorted(sums, running * np.random.rand())  # noqa: NPY002


@numba.njit(fastmath=True)
def plain_hedge(first_rows, second_rows, rounds):
    """Anytime Hedge with one exponential for each action in each round. Rows are indexed by the rival's action."""
    count = len(first_rows)
    first_gains, second_gains, sums, earned = np.zeros(count), np.zeros(count), np.zeros(count), 0.0
    for round in range(rounds):
        rate = math.sqrt(8 * math.log(count) / (round + 1))
        first, second = softmax_sample(first_gains, rate, sums), softmax_sample(second_gains, rate, sums)
        first_row, second_row = first_rows[second], second_rows[first]
        for action in range(count):
            first_gains[action] += first_row[action]
            second_gains[action] += second_row[action]
        earned += first_row[first]
    return earned / rounds


def numba_loop(scenario):
    first, second = scenario.table().payoffs
    rows = first.T.copy(), second.copy()
    plain_hedge(*rows, 1)
    return per_round(lambda: plain_hedge(*rows, ROUNDS), ROUNDS, repeats=2)


def noregret_hedge(first, second):
    from noregret.regret_minimizers import MultiplicativeWeightsUpdate

    step, generator = math.sqrt(8 * math.log(len(first)) / PEER_ROUNDS), np.random.default_rng(0)

    def job():
        players = [MultiplicativeWeightsUpdate(len(first), step, is_time_symmetric=True) for _ in range(2)]
        for draws in generator.random((PEER_ROUNDS, 2)):
            a, b = (player.next_strategy().cumsum().searchsorted(u) for player, u in zip(players, draws, strict=True))
            players[0].observe_utility(first[:, b])
            players[1].observe_utility(second[a])

    return job


def open_spiel_matching(first, second):
    from open_spiel.python.algorithms.regret_matching import regret_matching

    return lambda: regret_matching([first, second], iterations=PEER_ROUNDS)


def quantecon_play(first, second, perturbed=False):
    from quantecon import game_theory
    from scipy import stats

    game = game_theory.NormalFormGame(np.stack([first, second], axis=-1))
    model = (
        game_theory.StochasticFictitiousPlay(game, stats.expon(scale=0.01))
        if perturbed
        else game_theory.FictitiousPlay(game)
    )
    return lambda: model.play(num_reps=PEER_ROUNDS)


PEERS = [
    ("hedge", "noregret", "noregret, sampled, fixed step", noregret_hedge),
    ("regret-matching", "open_spiel", "OpenSpiel, expected feedback", open_spiel_matching),
    ("fictitious-play", "quantecon", "QuantEcon", quantecon_play),
    ("perturbed-leader", "quantecon", "QuantEcon, constant noise", lambda *tables: quantecon_play(*tables, True)),
]


def hedge_rows():
    for bids, target in ((101, 40), (1001, 100)):
        scenario = first_price(bids)
        ours = simulated(scenario, runs=64, repeats=5)
        yield Row(f"Hedge, first price, {bids:,} bids", ours, UNIT, "Numba loop", numba_loop(scenario), target)
    one, two = (simulated(first_price(), 256, threads=threads, clock=time.perf_counter) for threads in (1, 2))
    yield Row("Hedge, 101 bids, two cores", two, UNIT, "one core", one, 1.8)
    yield Row("Hedge, 101 bids, one run of 10 million rounds", simulated(first_price(), 1, 10**7), UNIT)
    sloped = first_price(amount="(b2 == 0) * (0.15 + 0.5 * max(0, 0.3 - b1))")
    yield Row(
        "Hedge, 101 bids, a payment that reads both bids", simulated(sloped), UNIT, "Numba loop", numba_loop(sloped)
    )
    table = Scenario(FiniteGame(np.random.default_rng(0).random((2, 100, 100))))
    yield Row("Hedge, a random 100 x 100 table", simulated(table), UNIT, "Numba loop", numba_loop(table))
    for bidders, bids in ((3, 101), (10, 101), (10, 1001)):
        yield Row(
            f"Hedge, Theorem 1's policy, {bidders} bidders, {bids:,} bids", simulated(theorem_1(bidders, bids)), UNIT
        )
    tracemalloc.start()
    cajole.simulate(theorem_1(10, 1001))
    yield Row("Hedge, 10 bidders, 1,001 bids: peak of arrays", tracemalloc.get_traced_memory()[1] / 1e6, "MB")
    tracemalloc.stop()


def set_up_rows():
    """What an audit pays for each of its hundreds of policies, before the first round."""
    sloped = first_price(amount="(b2 == 0) * (0.15 + 0.5 * max(0, 0.3 - b1))")
    value = cajole.RandomValue(np.arange(1.0, 301.0))
    drawn = Scenario(Auction([value] * 3, tick=5, bins=300), [Payment(1, 2, "(b2 <= 40) * 0.2 * max(0, v1 - b1)")])
    for name, scenario in {"101 bids": sloped, "3 bidders with 300 values each": drawn}.items():
        yield Row(f"Hedge, {name}: one run of one round", 1e-6 * simulated(scenario, 1, 1, repeats=9), "ms")


def rows():
    yield from hedge_rows()
    yield from set_up_rows()
    tables = first_price().table().payoffs
    for learner, package, name, prepare in PEERS:
        theirs = per_round(prepare(*tables), PEER_ROUNDS) if importlib.util.find_spec(package) else None
        yield Row(f"{learner}, 101 bids", simulated(first_price(learner=learner)), UNIT, name, theirs, 100)
    for learner in OTHER_LEARNERS:
        yield Row(f"{learner}, 101 bids", simulated(first_price(learner=learner), runs=4), UNIT)
