"""Games for the tests of the theory, and a slow solver that shares nothing with cajole's."""

from dataclasses import replace

import numpy as np

import cajole
from cajole import Ball, Box, Budget, ContinuousGame, Leak, Player, Scenario

NASH = np.array([2 / 3, 2, 8 / 3, 1])
DECEPTIVE = np.array([0.4781256902, 1.4380933792, 2.7568732055, 1.2609572141])
PAPER = cajole.load("resource-allocation")


def paper_with(gain=0.8, **changes):
    return replace(PAPER, leaks=[replace(PAPER.leaks[0], gain=gain)], **changes)


def game_of(*players):
    """Players a, b, c, ... from pairs of a set and a cost."""
    return ContinuousGame([Player("abcdefgh"[i], actions, cost=cost) for i, (actions, cost) in enumerate(players)])


def quadratic_game(matrices, vectors, sets):
    def cost(matrix, vector):
        return lambda x: x @ (np.array(matrix) @ x) / 2 + np.array(vector) @ x

    return game_of(*zip(sets, map(cost, matrices, vectors), strict=True))


def random_scenario(seed, *, boxes=False, curved=0.1, pull=1.0):
    """A monotone game of 2 to 6 players with mixed dimensions, sets, radii and leaks; and its field, by hand."""
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 4, random.integers(2, 7))
    owners, size = np.repeat(np.arange(len(sizes)), sizes), sizes.sum()
    kinds = [
        lambda n: Box(-random.uniform(1, 2, n), random.uniform(1, 2, n)),
        lambda n: Ball(np.zeros(n), 1.5),
        lambda n: Budget(int(n), 4),
    ]
    sets = [kinds[0 if boxes else random.integers(3)](n) for n in sizes]
    matrices, vectors = [], pull * random.normal(size=(len(sizes), size))
    for player in range(len(sizes)):
        rough = random.normal(size=(size, size)) * 0.35 / size**0.5
        matrices.append(rough + rough.T + np.diag((owners == player) * random.uniform(2.5, 4, size)))

    def cost(player):
        own = owners == player
        return lambda x: x @ (matrices[player] @ x) / 2 + vectors[player] @ x + curved * (x[own] ** 4).sum()

    game = game_of(*[(actions, cost(player)) for player, actions in enumerate(sets)])
    pairs = {tuple(random.choice(len(sizes), 2, replace=False)) for _ in range(3)}
    leaks = [
        Leak(
            game.names[d], game.names[v], random.uniform(-0.5, 0.5), probability=random.uniform(0.5, 1),
            matrix=random.normal(size=(sizes[d], sizes[v])) / 2, noise=0.05, bias=random.uniform(0, 0.1),
        )
        for d, v in sorted(pairs)
    ]  # fmt: skip
    radii = {name: random.uniform(0.05, 0.1) for name in game.names}

    def field(x, deceived=True):
        gradients = np.array(matrices) @ x + vectors + 4 * curved * x**3 * (owners == np.arange(len(sizes))[:, None])
        values = gradients[owners, np.arange(size)]
        for leak in leaks if deceived else []:
            d, v = game.index(leak.deceiver), game.index(leak.victim)
            coupling = leak.gain * leak.probability * radii[leak.deceiver] / radii[leak.victim] * leak.matrix
            values[owners == v] += coupling.T @ gradients[v, owners == d]
        return values

    return Scenario(game, leaks, radius=radii), field


def extragradient(field, game, step=0.08, rounds=500):
    x = np.concatenate([actions.centre for actions in game.sets])
    for _ in range(rounds):
        x = game.project(x - step * field(game.project(x - step * field(x))))
    return x


def rescaled_duopoly(costs=(1, 1), actions=(1, 1), constant=0.0, **settings):
    """A nonlinear Cournot duopoly with each cost and action in other units."""

    def cost(player):
        def value(x):
            q = x / np.array(actions)
            return costs[player] * (q[player] * (1 + player + q.sum() - 10) + 0.02 * q[player] ** 3 + constant)

        return value

    game = game_of(*[(Box(0, 6 * actions[player]), cost(player)) for player in range(2)])
    return Scenario(game, [Leak("b", "a", 0.5)], **settings)
