"""Convex polygons in the plane."""

from collections.abc import Callable

import numpy as np

MOST_CORNERS = 80
# A corner that stands out by less than this share of the range of the points could not be seen.
RESOLUTION = 1e-6


def convex_hull(points: np.ndarray) -> np.ndarray:
    """The corners of the hull of points in the plane. Qhull would refuse those of a constant-sum game, on one line."""
    scaled, origin, units = in_unit_square(points)
    corners, _ = outline(lambda direction: scaled[(scaled @ direction).argmax()], MOST_CORNERS)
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


def in_unit_square(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points moved and scaled into the unit square, with the origin and the units that undo it."""
    origin, spans = points.min(axis=0), np.ptp(points, axis=0)
    units = np.where(spans > 0, spans, 1)
    return (points - origin) / units, origin, units
