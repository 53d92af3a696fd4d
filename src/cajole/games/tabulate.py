"""Any game of menus as a payoff table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cajole.engine.random import Stream, stream_starts
from cajole.engine.symbolic import Untraceable, lift, stack, symbols
from cajole.engine.tree import flatten, unflatten
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError
from cajole.games.finite import FiniteGame, check_shape
from cajole.games.game import Game, State, Transform
from cajole.games.payoff_arrays import with_ties_restored

DRAWS = 16
"""Enough to cut the noise of one draw to a quarter, and few enough to trace quickly."""


class Outcomes(NamedTuple):
    """All that a game gives at each profile of its menus.

    Attributes:
        numbers: The objectives and then the quantities, shape (*game.shape, entries).
        like: A list of objectives and a dictionary of quantities, by which `unflatten` reads the entries.
    """

    numbers: np.ndarray
    like: Any


def tabulate(game: Game, outcomes: Outcomes | None = None) -> FiniteGame:
    """The table of a game without state or luck, from its `outcomes` if they are known. A cost is a negative payoff."""
    if not game.finite:
        raise InputError("only a game of finitely many actions has a payoff table. Give each player a `grid`.")
    if not game.deterministic:
        raise InputError("a game with a state or with random values has no payoff table. Simulate or audit it.")
    check_shape(game.shape)
    numbers, like = outcomes or outcomes_at_each_profile(game)
    objectives, quantities = unflatten(np.moveaxis(numbers, -1, 0), like)
    if not (defined := np.isfinite(objectives).all(axis=0).ravel()).all():
        game.check_defined(all_profiles(game)[np.argmin(defined)])
    kept = {name: each for name, each in quantities.items() if each.shape == game.shape and np.isfinite(each).all()}
    payoffs = np.array([-sign * objective for sign, objective in zip(game.signs, objectives, strict=True)])
    labels = [[game.action_label(player, each) for each in range(size)] for player, size in enumerate(game.shape)]
    return FiniteGame(with_ties_restored(payoffs), game.names, labels, quantities=kept)


def outcomes_at_each_profile(game: Game) -> Outcomes:
    """The outcomes of a game of menus that has no state and no luck."""
    like: list[Any] = []

    def outcome(profile: Any) -> Any:
        _, objectives, quantities = game.step({}, {}, profile)
        shapes = {name: np.zeros(stack(quantity).shape) for name, quantity in quantities.items()}
        # Only a step shows which quantities the game has.
        like[:] = np.zeros(stack(objectives).shape), shapes
        return flatten([objectives, quantities], like)

    return Outcomes(at_each(outcome, all_profiles(game)).reshape(*game.shape, -1), like)


def all_profiles(game: Game) -> np.ndarray:
    """Every profile of a game of menus, by row, in the order of its flattened table."""
    indices = np.indices(game.shape).reshape(len(game.shape), -1)
    return np.hstack([menu.points[index] for menu, index in zip(game.sets, indices, strict=True)])


def opening_table(game: Game) -> FiniteGame:
    """A stand-in for the table of a game with a state or luck: its first round, averaged over some draws."""
    return tabulate(_OpeningRound(game))


class _OpeningRound(Transform):
    deterministic = True

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        starts = stream_starts(0, range(DRAWS if self.game.sample_values() else 1)).T
        outcomes = [self.game.step(self.game.init(), self.game.draw(Stream(start)), profile) for start in starts]
        return {}, sum(stack(objectives) for _, objectives, _ in outcomes) / len(outcomes), {}


def at_each(function: Callable[[Any], Any], points: np.ndarray) -> np.ndarray:
    """`function` of each row of `points`: through one trace or, if it cannot be traced, one row at a time."""
    point = symbols("point", points.shape[1])
    try:
        return vectorised(point, lift(function(point)))(points)
    except Untraceable:
        with np.errstate(all="ignore"):
            return np.array([stack(function(row)) for row in points])
