"""A continuous game on a grid, which opens it to learners that pick from a menu."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_count
from cajole.engine.symbolic import stack
from cajole.engine.tables import lookup
from cajole.engine.tape import not_taping
from cajole.engine.tree import unflatten
from cajole.engine.vectorise import UnboundSymbols
from cajole.errors import InputError, at
from cajole.games.finite import FiniteGame
from cajole.games.game import Game, State, Transform
from cajole.games.menu import Menu
from cajole.games.tabulate import Outcomes, outcomes_at_each_profile, tabulate

MOST_POINTS = 100_001
ROUNDING = 1e-9
"""Values that differ by less than this share of a grid's step, or of their own size, are the same."""
MOST_PROFILES_LOOKED_UP = 1 << 14
"""A round looks its outcome up among so many, whose table takes about a megabyte and so stays near the processor."""


class Grid(Transform):
    """`game` with some players confined to a few of their actions.

    Args:
        game: A game over convex sets.
        grids: For each player, a count of even points along each of her coordinates, or a list of her actions, or None
            to leave her set as it is.
    """

    def __init__(self, game: Game, grids: Sequence[Any]) -> None:
        super().__init__(game)
        sets = []
        for name, actions, grid in zip(game.names, game.sets, grids, strict=True):
            with at(f"players.{name}: grid"):
                sets.append(actions if grid is None else _menu(actions, grid))
        self.sets = tuple(sets)

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        if (moves := self._moves_behind(profile)) is None or self._outcomes is None:
            return self.game.step(state, values, profile)
        objectives, quantities = unflatten(lookup(self._outcomes.numbers, tuple(moves)), self._outcomes.like)
        return state, objectives, quantities

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        if (moves := self._moves_behind(profile)) is None or self._outcomes is None:
            return super().counterfactuals(state, values, profile, player)
        return lookup(self._objectives_by_own_move[player], (*moves[:player], *moves[player + 1 :]))

    def table(self) -> FiniteGame:
        return tabulate(self, self._outcomes)

    @property
    def tabulated(self) -> bool:
        return self._outcomes is not None

    def _moves_behind(self, profile: Any) -> list[Any] | None:
        """In a compiled round, the moves that `profile` came from. None anywhere else."""
        if not self.finite:
            return None
        moves = [menu.move_behind(profile[own]) for menu, own in zip(self.sets, self.slices, strict=True)]
        return None if any(move is None for move in moves) else moves

    @cached_property
    def _outcomes(self) -> Outcomes | None:
        """All outcomes, if they are few and fixed. In a sweep over the game's own numbers they are not."""
        if not (self.finite and math.prod(self.shape) <= MOST_PROFILES_LOOKED_UP and self.deterministic):
            return None
        try:
            with not_taping():
                return outcomes_at_each_profile(self)
        except UnboundSymbols:
            return None

    @cached_property
    def _objectives_by_own_move(self) -> list[np.ndarray]:
        """For each player, by her rivals' moves and then her own, so that her counterfactuals lie in a row."""
        assert self._outcomes is not None
        return [np.moveaxis(self._outcomes.numbers[..., player], player, -1).copy() for player in range(len(self.sets))]

    @cached_property
    def resolution(self) -> float:
        """A typed price such as 1.3 meets the grid's own only up to rounding."""
        menus = [actions for actions in self.sets if actions.finite]
        gaps = [np.diff(np.unique(column)) for menu in menus for column in menu.points.T]
        return ROUNDING * min((float(gap.min()) for gap in gaps if gap.size), default=0.0)


def _menu(actions: Any, grid: Any) -> Menu:
    if actions.finite:
        raise InputError("her actions are finite already. Leave out the grid.")
    if np.iterable(grid) and not isinstance(grid, str):
        menu = Menu(grid)
        if menu.dimension != actions.dimension:
            raise InputError(f"each action needs {actions.dimension} number(s), got {menu.dimension}.")
        if not (inside := _inside(actions, menu.points)).all():
            raise InputError(f"{menu.values[np.argmin(inside)]} lies outside her actions. Widen her bounds.")
        return menu
    count = as_count(grid, "the number of points", 2, MOST_POINTS)
    lower, upper = (np.array(list(map(float, ends))) for ends in (actions.lower, actions.upper))
    if not np.isfinite([lower, upper]).all():
        raise InputError("even points need finite bounds. Give those, or list her actions.")
    counts = [count if low < high else 1 for low, high in zip(lower, upper, strict=True)]
    if math.prod(counts) > MOST_POINTS:
        raise InputError(f"that makes {math.prod(counts):,} actions, and the limit is {MOST_POINTS:,}. Use fewer.")
    axes = np.meshgrid(*map(np.linspace, lower, upper, counts), indexing="ij")
    points = np.column_stack([axis.ravel() for axis in axes])
    points = points[_inside(actions, points)]
    if not len(points):
        raise InputError(f"with {count} along each coordinate, none lies in her set. Use more, or list her actions.")
    return Menu(points[:, 0] if actions.dimension == 1 else points)


def _inside(actions: Any, points: np.ndarray) -> np.ndarray:
    nearest = stack([actions.project(point) for point in points])
    return np.isclose(nearest, points, rtol=ROUNDING, atol=ROUNDING * np.ptp(points, axis=0)).all(axis=1)
