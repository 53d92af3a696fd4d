"""Pricing bots as a researcher would write them for speed: scalar loops for two firms, compiled by Numba.

`profit[own, rival]` is a firm's profit at a pair of prices. Each loop returns the mean profit of its run, and that of
Q-learning also the last round in which a strategy changed.
"""

# ruff: noqa: NPY002

import math

import numba
import numpy as np

PRICES = 15


@numba.njit(fastmath=True)
def q_learning(profit, seed, rounds):
    return two_q_learners(profit, seed, rounds, PRICES)


@numba.njit(fastmath=True)
def q_learning_of_any_size(profit, seed, rounds):
    """The same loop. It runs quicker when LLVM does not know the number of prices, and so leaves the scan rolled up."""
    return two_q_learners(profit, seed, rounds, len(profit))


@numba.njit(fastmath=True, inline="always")
def two_q_learners(profit, seed, rounds, prices):
    """Each firm keeps her greedy price for every pair of last prices, and scans only the row that she changes."""
    np.random.seed(seed)
    alpha, beta, delta = 0.15, 4e-6, 0.95
    values = np.empty((2, prices * prices, prices))
    for price in range(prices):
        values[:, :, price] = profit[price].mean() / (1 - delta)
    greedy = np.full((2, prices * prices), np.argmax(values[0, 0]))
    played, state, total, last_change = np.zeros(2, np.int64), 0, 0.0, 0
    for round in range(rounds):
        exploration = math.exp(-beta * round)
        for firm in range(2):
            played[firm] = np.random.randint(prices) if np.random.random() < exploration else greedy[firm, state]
        following = played[0] * prices + played[1]
        for firm in range(2):
            price, earned = played[firm], profit[played[firm], played[1 - firm]]
            target = earned + delta * values[firm, following, greedy[firm, following]]
            values[firm, state, price] += alpha * (target - values[firm, state, price])
            best = 0
            for other in range(1, prices):
                if values[firm, state, other] > values[firm, state, best]:
                    best = other
            if best != greedy[firm, state]:
                greedy[firm, state], last_change = best, round
            total += earned
        state = following
    return total / (2 * rounds), last_change


def bandit(pick):
    """The loop of two like bandits who choose by `pick(means, counts, firm, round, setting)` after an opening."""

    @numba.njit(fastmath=True)
    def run(profit, seed, rounds, noise=0.05, setting=0.05):
        np.random.seed(seed)
        prices = len(profit)
        counts, means = np.zeros((2, prices)), np.zeros((2, prices))
        orders = np.stack((np.random.permutation(prices), np.random.permutation(prices)))
        played, total = np.zeros(2, np.int64), 0.0
        for round in range(rounds):
            for firm in range(2):
                played[firm] = orders[firm, round] if round < prices else pick(means, counts, firm, round, setting)
            for firm in range(2):
                price, earned = played[firm], profit[played[firm], played[1 - firm]]
                counts[firm, price] += 1
                seen = earned + noise * np.random.randn()
                means[firm, price] += (seen - means[firm, price]) / counts[firm, price]
                total += earned
        return total / (2 * rounds)

    return run


@bandit
@numba.njit(fastmath=True, inline="always")
def epsilon_greedy(means, counts, firm, round, epsilon):
    if np.random.random() < epsilon:
        return np.random.randint(means.shape[1])
    best, highest = 0, -1e300
    for price in range(means.shape[1]):
        if means[firm, price] > highest:
            best, highest = price, means[firm, price]
    return best


@bandit
@numba.njit(fastmath=True, inline="always")
def ucb(means, counts, firm, round, c):
    best, highest, log_round = 0, -1e300, math.log(round)
    for price in range(means.shape[1]):
        bound = means[firm, price] + c * math.sqrt(2 * log_round / counts[firm, price])
        if bound > highest:
            best, highest = price, bound
    return best


@bandit
@numba.njit(fastmath=True, inline="always")
def thompson(means, counts, firm, round, sigma):
    best, highest = 0, -1e300
    for price in range(means.shape[1]):
        value = means[firm, price] + sigma * np.random.randn() / math.sqrt(counts[firm, price])
        if value > highest:
            best, highest = price, value
    return best
