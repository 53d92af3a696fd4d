"""The payoffs that equilibria can give, in the plane of one player against all the others together."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.correlated import RobustCoarseCorrelated, needs_integers
from cajole.errors import SolverError
from cajole.games.finite import FiniteGame

# Each side of the region takes a linear program, whose time grows with the profiles. A game too large for a dozen
# programs, or one that must be solved in integers, gets the hull of the equilibria that are known already.
PROFILES_TIMES_PROGRAMS = 5000
FEWEST_PROGRAMS, MOST_PROGRAMS = 12, 80
# A corner that stands out by less than this share of the range of the payoffs could not be seen.
RESOLUTION = 1e-6


@dataclass(frozen=True, eq=False)
class PayoffRegion:
    """A convex polygon of the payoffs of coarse correlated equilibria, in any table within the game's error.

    Attributes:
        player: The name of the player on the first axis.
        corners: A row for each corner, anticlockwise: her payoff, and the sum of the others'.
        complete: False if the polygon is only part of the region.
    """

    player: str
    corners: np.ndarray
    complete: bool


def payoff_region(game: FiniteGame, player: str, known: Sequence[np.ndarray]) -> PayoffRegion:
    """The region of a game, given the distributions of some of its equilibria."""
    own = game.payoffs[game.index(player)]
    points = np.column_stack([own.ravel(), (game.welfare - own).ravel()])
    programs = min(PROFILES_TIMES_PROGRAMS // len(points), MOST_PROGRAMS)
    if programs >= FEWEST_PROGRAMS and not needs_integers(game):
        # No answer rests on the region, so a program that fails only makes it a smaller one.
        with suppress(SolverError):
            return PayoffRegion(player, *_traced(game, points, programs))
    return PayoffRegion(player, convex_hull(np.array([play.ravel() @ points for play in known])), False)


def _traced(game: FiniteGame, points: np.ndarray, programs: int) -> tuple[np.ndarray, bool]:
    scaled, origin, units = _in_unit_square(points)
    equilibria = RobustCoarseCorrelated(game, game.error)

    def furthest_equilibrium(direction: np.ndarray) -> np.ndarray:
        return equilibria.maximize((scaled @ direction).reshape(game.shape)).distribution.ravel() @ scaled

    corners, complete = outline(furthest_equilibrium, programs)
    return origin + units * corners, complete


def convex_hull(points: np.ndarray) -> np.ndarray:
    """The corners of the hull of points in the plane. Qhull would refuse those of a constant-sum game, on one line."""
    scaled, origin, units = _in_unit_square(points)
    corners, _ = outline(lambda direction: scaled[(scaled @ direction).argmax()], MOST_PROGRAMS)
    return origin + units * corners


def outline(furthest: Callable[[np.ndarray], np.ndarray], most_calls: int) -> tuple[np.ndarray, bool]:
    """The corners of a convex polygon in the unit square, anticlockwise, from its `furthest` point in a direction.

    Also whether they are all of its corners: after `most_calls`, those found so far are returned.
    """
    corners = [furthest(np.array(direction)) for direction in ((1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0))]
    is_true_side = [False] * len(corners)
    for _ in range(most_calls - len(corners)):
        sides = np.roll(corners, -1, axis=0) - corners
        lengths = np.where(is_true_side, 0, np.linalg.norm(sides, axis=1))
        longest = int(lengths.argmax())
        if lengths[longest] < RESOLUTION:
            return np.array(corners), True
        outward = np.array([sides[longest, 1], -sides[longest, 0]]) / lengths[longest]
        found = furthest(outward)
        if found @ outward > corners[longest] @ outward + RESOLUTION:
            corners.insert(longest + 1, found)
            is_true_side.insert(longest + 1, False)
        else:
            is_true_side[longest] = True
    return np.array(corners), False


def _in_unit_square(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points moved and scaled into the unit square, with the origin and the units that undo it."""
    origin, spans = points.min(axis=0), np.ptp(points, axis=0)
    units = np.where(spans > 0, spans, 1)
    return (points - origin) / units, origin, units
