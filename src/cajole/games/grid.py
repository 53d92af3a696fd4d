"""A continuous game on a grid, which opens it to learners that pick from a menu."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_count
from cajole.engine.symbolic import stack
from cajole.errors import InputError, at
from cajole.games.game import Game, Transform
from cajole.games.menu import Menu

MOST_POINTS = 100_001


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

    @cached_property
    def resolution(self) -> float:
        """A typed price such as 1.3 meets the grid's own only up to rounding."""
        menus = [actions for actions in self.sets if actions.finite]
        gaps = [np.diff(np.unique(column)) for menu in menus for column in menu.points.T]
        return 1e-9 * min((float(gap.min()) for gap in gaps if gap.size), default=0.0)


def _menu(actions: Any, grid: Any) -> Menu:
    if actions.finite:
        raise InputError("her actions are finite already. Leave out the grid.")
    if np.ndim(grid):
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
    return Menu(points[:, 0] if actions.dimension == 1 else points)


def _inside(actions: Any, points: np.ndarray) -> np.ndarray:
    nearest = stack([actions.project(point) for point in points])
    return np.isclose(nearest, points, rtol=1e-9, atol=1e-9 * np.ptp(points, axis=0)).all(axis=1)
