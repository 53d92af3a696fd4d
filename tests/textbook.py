"""Equilibrium programs as a textbook writes them, one loop to a sum. They share no code with cajole."""

from itertools import product

import numpy as np
from scipy.optimize import linprog


def gain_rows(payoffs, players=None, swaps=False):
    """Pairs of a player and, for one of her deviations, its gain at each profile."""
    shape = payoffs.shape[1:]
    for player in range(len(shape)) if players is None else players:
        for advised, action in product(range(shape[player]) if swaps else [None], range(shape[player])):
            row = []
            for profile in product(*map(range, shape)):
                changed = (*profile[:player], action, *profile[player + 1 :])
                applies = advised in (None, profile[player])
                row.append(payoffs[player][changed] - payoffs[player][profile] if applies else 0)
            yield player, row


def solved(costs, rows, limits, profiles, bounds=(0, None)):
    total = [[1] * profiles + [0] * (len(costs) - profiles)]
    answer = linprog(costs, A_ub=rows, b_ub=limits, A_eq=total, b_eq=[1], bounds=bounds)
    assert answer.status == 0
    return answer.fun


def equilibrium_range(payoffs, objective, swaps=False):
    rows = [row for _, row in gain_rows(payoffs, swaps=swaps)]
    return tuple(sign * solved(sign * objective.ravel(), rows, np.zeros(len(rows)), objective.size) for sign in (1, -1))


def guarantee(payoffs, payer, payments):
    net = np.array(payoffs, dtype=float)
    for payee, amounts in enumerate(payments):
        net[payee] += amounts
        net[payer] -= amounts
    return equilibrium_range(net, net[payer])[0]


def upper_bound(payoffs, payer):
    count = len(payoffs)
    others = [player for player in range(count) if player != payer]
    rows = [[*row, *-np.eye(count)[player]] for player, row in gain_rows(payoffs, others)]
    return -solved([*-payoffs[payer].ravel(), *[1] * count], rows, np.zeros(len(rows)), payoffs[0].size)


def best_least_surplus(payoffs, guarantees):
    """The most, over coarse correlated equilibria, of the least that a player gets beyond her guarantee."""
    rows = [[*row, 0] for _, row in gain_rows(payoffs)]
    limits = [0] * len(rows) + [-value for value in guarantees]
    rows += [[*-table.ravel(), 1] for table in payoffs]
    size = payoffs[0].size
    return -solved([0] * size + [-1], rows, limits, size, [(0, None)] * size + [(None, None)])
