"""Seeded games of the kinds that users bring, with oracles that share nothing with cajole's solvers.

`ordinary_game(seed)` gives an `Ordinary`. Its `game` and `scenario()` are cajole's. `widened` and `rescaled` give the
same game with a bound moved out or a coordinate in other units. `regrets` and `stationary_points` are the oracles.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.optimize import minimize

import cajole

KINDS = ("cournot", "logit", "contest", "quadratic")


@dataclass(frozen=True, eq=False)
class Ordinary:
    """A game in its own units, in which actions are of about the size `sizes`. `game` counts them in `units`.

    Attributes:
        payoffs: Takes a list with an entry for each coordinate (numbers, arrays or symbols), and gives one for each
            player.
        notable: For each coordinate, the values at which a payoff has a kink or a jump.
        money: About what a player has at stake.
        affine: For a quadratic game, (A, b), where A x + b is the slope of each cost in its owner's coordinates.
    """

    kind: str
    features: tuple[str, ...]
    owners: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    sizes: np.ndarray
    money: float
    payoffs: Callable
    notable: list
    noise: float = 0.0
    units: np.ndarray | float = 1.0
    affine: tuple | None = None

    @cached_property
    def game(self):
        lower, upper, units = (
            self.lower * self.units,
            self.upper * self.units,
            np.broadcast_to(self.units, len(self.owners)),
        )
        players = [
            cajole.Player(f"p{i}", {f"x{j}": (lower[j], upper[j]) for j in np.flatnonzero(self.owners == i)})
            for i in range(self.owners[-1] + 1)
        ]
        return cajole.ContinuousGame(players, payoffs=lambda x: self.payoffs([x[j] / units[j] for j in range(len(x))]))

    def scenario(self, **settings):
        return cajole.Scenario(self.game, noise=self.noise or None, **settings)

    def in_own_units(self, actions):
        return np.asarray(actions) / self.units

    def rescaled(self, coordinate, factor=1000.0):
        """The same game with one coordinate counted in a unit that is `factor` times smaller."""
        return replace(self, units=self.units * np.where(np.arange(len(self.owners)) == coordinate, factor, 1.0))

    def widened(self, coordinate, factor=1000.0):
        """The game with one range `factor` times as wide, at its upper end."""
        upper = self.upper.copy()
        upper[coordinate] += (factor - 1) * (upper - self.lower)[coordinate]
        return replace(self, upper=upper)

    def slack_coordinates(self, equilibria):
        """Those whose upper bound is far from every one of `equilibria` (in own units), and so may be widened."""
        highest = np.max(equilibria, axis=0)
        return np.flatnonzero(self.upper - highest > np.maximum(highest - self.lower, self.sizes))

    def best_reply(self, player, actions):
        """Her best action and its payoff, by a dense grid and a local search from its best points."""
        own, actions = np.flatnonzero(self.owners == player), np.asarray(actions, float)

        def payoff(values):
            profile = list(actions)
            for coordinate, value in zip(own, values, strict=True):
                profile[coordinate] = np.clip(value, self.lower[coordinate], self.upper[coordinate])
            with np.errstate(all="ignore"):
                return np.nan_to_num(self.payoffs(profile)[player], nan=-np.inf, neginf=-np.inf)

        axes = [self._axis(coordinate, actions[coordinate], {1: 1500, 2: 60, 3: 14}[len(own)]) for coordinate in own]
        grid = np.reshape(np.meshgrid(*axes), (len(own), -1))
        starts = grid.T[np.argsort(-payoff(grid))[: 1 if len(own) == 1 else 3]]
        options = {"xatol": 1e-7, "fatol": 1e-10 * self.money, "maxfev": 150 * len(own)}
        ends = [
            self.sizes[own]
            * minimize(
                lambda z: -payoff(z * self.sizes[own]), start / self.sizes[own], method="Nelder-Mead", options=options
            ).x
            for start in starts
        ]
        best = max([*starts, *ends], key=payoff)
        return np.clip(best, self.lower[own], self.upper[own]), float(payoff(best))

    def regrets(self, actions):
        """What each player gains by her best reply, as a share of `money`. NaN where her payoff is undefined."""
        with np.errstate(all="ignore"):
            now = np.array(self.payoffs(list(np.asarray(actions, float))))
        return (np.array([self.best_reply(player, actions)[1] for player in range(len(now))]) - now) / self.money

    def stationary_points(self):
        """For a quadratic game, every equilibrium and whether it is stable, by trying each set of binding bounds."""
        (matrix, offset), found = self.affine, []
        for pattern in product((-1, 0, 1), repeat=len(offset)):
            pattern = np.array(pattern)
            free, point = pattern == 0, np.where(pattern < 0, self.lower, self.upper)
            block = matrix[np.ix_(free, free)]
            point[free] = np.linalg.solve(block, -(offset + matrix[:, ~free] @ point[~free])[free])
            inside = (self.lower <= point).all() and (point <= self.upper).all()
            if inside and ((matrix @ point + offset) * pattern <= 0).all():
                rates = np.linalg.eigvals(block / np.diag(block)[:, None]).real
                found.append((point, bool((rates > 0).all())))
        return found

    def _axis(self, coordinate, current, count):
        low, high, size = self.lower[coordinate], self.upper[coordinate], self.sizes[coordinate]
        notable = np.array([low, *self.notable[coordinate]])
        parts = [
            np.linspace(low, min(high, low + 8 * size), count),
            low + np.geomspace(1e-4 * size, high - low, count // 2),
        ]
        return np.unique(np.clip(np.concatenate([*parts, notable, notable + 1e-9 * size, [current, high]]), low, high))


def ordinary_game(seed, kind=None):
    """A game of 2 to 6 players. Its kind goes round `KINDS` with the seed, unless one is given."""
    random = np.random.default_rng([seed, 11])
    kind, players = kind or KINDS[seed % len(KINDS)], int(random.integers(2, 7))
    several = random.random() < 0.35
    counts = random.integers(1, 4 if players <= 3 else 3, players) if several else np.ones(players, int)
    owners = np.repeat(np.arange(players), counts)
    if kind == "quadratic":
        owners = owners[:7]
    game = {"cournot": _cournot, "logit": _logit, "contest": _contest, "quadratic": _quadratic}[kind](random, owners)
    features = list(game.features)
    if len(owners) > owners[-1] + 1:
        features.append("several coordinates")
    if kind != "quadratic" and random.random() < 0.35:
        features.append("wide")
        game = replace(game, upper=game.lower + (game.upper - game.lower) * 10 ** random.uniform(1, 4))
    if random.random() < 0.3:
        features.append("fixed costs")
        fixed, variable = game.money * 10 ** random.uniform(-1, 3, owners[-1] + 1), game.payoffs
        game = replace(game, payoffs=lambda x: [each - cost for each, cost in zip(variable(x), fixed, strict=True)])
    if random.random() < 0.25:
        features.append("noise")
        game = replace(game, noise=game.money * 10 ** random.uniform(-2, -0.7))
    if random.random() < 0.4:
        features.append("mixed units")
        game = replace(game, units=10 ** random.uniform(-3, 4, len(owners)))
    return replace(game, features=tuple(features))


def _by_player(owners, terms):
    return [sum(terms[j] for j in np.flatnonzero(owners == i)) for i in range(owners[-1] + 1)]


def _cournot(random, owners):
    """Plants with rising or stepped costs, some of them small, and perhaps a fee for running at all."""
    count, intercept, slope = len(owners), random.uniform(40, 200), 10 ** random.uniform(-2, 0)
    size = intercept / slope / (owners[-1] + 2)
    costs, rises = (
        intercept * random.uniform(0.05, 0.35, count),
        slope * random.uniform(0, 1, count) * (random.random() < 0.5),
    )
    kinked, entry = random.random() < 0.4, random.random() < 0.2
    limits, steps = size * random.uniform(0.2, 1, count), intercept * random.uniform(0.02, 0.3, count)
    fees = slope * size**2 * random.uniform(0.02, 0.4, count) / np.bincount(owners)[owners]

    def payoffs(x):
        price = intercept - slope * sum(x)
        terms = [x[j] * (price - costs[j] - rises[j] * x[j]) for j in range(count)]
        if kinked:
            terms = [terms[j] - steps[j] * np.maximum(x[j] - limits[j], 0) for j in range(count)]
        if entry:
            terms = [terms[j] - fees[j] * (x[j] > 0) for j in range(count)]
        return _by_player(owners, terms)

    upper = size * np.where(random.random(count) < 0.2, random.uniform(0.1, 0.6, count), random.uniform(2, 5, count))
    features = ("kinks",) * kinked + ("entry fees",) * entry
    notable = [[limit] for limit in limits]
    return Ordinary(
        "cournot", features, owners, np.zeros(count), upper, np.full(count, size), slope * size**2, payoffs, notable
    )


def _logit(random, owners):
    count, spread, buyers = len(owners), 10 ** random.uniform(-1, 0.7), 10 ** random.uniform(0, 4)
    costs = spread * random.uniform(2, 8) * random.uniform(0.9, 1.1, count)
    qualities = costs + spread * random.uniform(1, 4, count)

    def payoffs(x):
        weights = [np.exp((qualities[j] - x[j]) / spread) for j in range(count)]
        total = 1 + sum(weights)
        return _by_player(owners, [(x[j] - costs[j]) * buyers * weights[j] / total for j in range(count)])

    lower, upper = costs * (random.random() < 0.5), costs + spread * random.uniform(8, 20)
    return Ordinary(
        "logit", (), owners, lower, upper, np.full(count, 2 * spread), buyers * spread / count, payoffs, [[]] * count
    )


def _contest(random, owners):
    """A prize is shared in proportion to effort, which has no value where nobody makes any."""
    count, prize = len(owners), 10 ** random.uniform(0, 3)
    values, skills = prize * random.uniform(0.6, 1, owners[-1] + 1), random.uniform(0.7, 1.3, count)
    floor, rises = (
        prize * 0.02 * (random.random() < 0.4),
        random.uniform(0.5, 2, count) / prize * (count > owners[-1] + 1),
    )

    def payoffs(x):
        efforts = [skills[j] * x[j] for j in range(count)]
        total = floor + sum(efforts)
        return _by_player(
            owners, [values[owners[j]] * efforts[j] / total - x[j] - rises[j] * x[j] ** 2 for j in range(count)]
        )

    size = prize / (2 * count)
    return Ordinary(
        "contest", (), owners, np.zeros(count), np.full(count, prize), np.full(count, size), size, payoffs, [[]] * count
    )


def _quadratic(random, owners):
    """Each payoff is concave in its player's own action. Rivals often matter enough for several equilibria."""
    count, same = len(owners), owners[:, None] == owners
    strength, lean = random.uniform(0.3, 1.6), random.choice([-0.5, 1.0, 1.0])
    cross = strength * (lean * random.uniform(0.5, 1.5, (count, count)) + 0.3 * random.normal(size=(count, count)))
    own = random.uniform(-0.25, 0.25, (count, count))
    matrix = np.where(same, np.eye(count) + (own + own.T) / 2 * ~np.eye(count, dtype=bool), cross)
    weights = 10 ** random.uniform(-1, 1, owners[-1] + 1)[owners]
    matrix, offset = weights[:, None] * matrix, -weights * random.uniform(2, 5, count)
    shares = np.where(same, 0.5, 1.0) * matrix

    def payoffs(x):
        slopes = [offset[j] + sum(shares[j, k] * x[k] for k in range(count)) for j in range(count)]
        return _by_player(owners, [-x[j] * slopes[j] for j in range(count)])

    lower, upper = np.zeros(count), random.uniform(6, 14, count)
    return Ordinary(
        "quadratic", (), owners, lower, upper, np.full(count, 3.0), 5.0, payoffs, [[]] * count, affine=(matrix, offset)
    )
