"""The payoffs that equilibria can give, in the plane of one player against all the others together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.correlated import RobustCoarseCorrelated, needs_integers
from cajole.errors import SolverError
from cajole.games.finite import FiniteGame
from cajole.polygons import convex_hull, in_unit_square, outline

# Each side of the region takes a linear program, whose time grows with the profiles. A game too large for a dozen
# programs, or one that must be solved in integers, gets the hull of the equilibria that are known already.
PROFILES_TIMES_PROGRAMS = 5000
FEWEST_PROGRAMS, MOST_PROGRAMS = 12, 80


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
    scaled, origin, units = in_unit_square(points)
    equilibria = RobustCoarseCorrelated(game, game.error)

    def furthest_equilibrium(direction: np.ndarray) -> np.ndarray:
        return equilibria.maximize((scaled @ direction).reshape(game.shape)).distribution.ravel() @ scaled

    corners, complete = outline(furthest_equilibrium, programs)
    return origin + units * corners, complete
