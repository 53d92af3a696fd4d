"""The payoff plane: where unpaid learners can end, and where a payment takes them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.games.finite import FiniteGame
from cajole.payments.finite.guarantees import Guarantee, net_payoffs
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, PINK, RED, short

MOST_PROFILES = 40_000
PROFILES_TIMES_PROGRAMS = 200_000
"""Each side of the region takes a linear program, so a larger game gets fewer."""
FEWEST_PROGRAMS, MOST_PROGRAMS = 12, 80


def plane(game: FiniteGame, policy: Guarantee | None, simulated: Mapping[str, np.ndarray]) -> Iterator[Chart]:
    """The payer's payoff against that of the others together. `simulated` holds payoffs by run and player."""
    players, payer = len(game.players), policy.payer if policy else 0
    if players < 2 or game.payoffs[0].size > MOST_PROFILES:
        return
    onto = np.array([np.arange(players) == payer, np.arange(players) != payer], float)

    def draw(canvas: Canvas) -> None:
        ax, points = canvas.ax, np.tensordot(onto, game.payoffs, 1)
        _regions(canvas, game, points)
        for (case, payoffs), colour, marker in zip(simulated.items(), (GREEN, PINK, ORANGE), "^vD", strict=False):
            band = Band.of_mean(payoffs @ onto.T)
            (x, y), errors = band.middle, np.nan_to_num(band.high - band.middle)
            ax.errorbar(x, y, errors[1], errors[0], color=colour)
            canvas.name(case, *ax.plot(x, y, marker, color=colour, markersize=5.5, zorder=5))
        if policy and policy.target is not None:
            bought: Any = (slice(None), *policy.target)
            before = tuple(points[bought])
            after = tuple(onto @ net_payoffs(game.payoffs[bought], payer, policy.payments[bought]))
            canvas.name("outcome bought", *ax.plot(*before, "o", color=RED, markerfacecolor="white", markersize=8))
            canvas.name("after paying", *ax.plot(*after, "*", color=RED, markersize=14, zorder=4))
            ax.annotate("", after, before, arrowprops={"arrowstyle": "->", "color": RED, "shrinkA": 5, "shrinkB": 7})
        elif policy:
            canvas.name("what paying guarantees", ax.axvline(policy.value, color=RED, linewidth=1.1, linestyle="--"))
        others = short(game.players[1 - payer]) if players == 2 else "the others together"
        ax.margins(0.08)
        canvas.finish("Where learners can end", f"payoff of {short(game.players[payer])}", f"payoff of {others}")

    caption = "Without payments, no-regret learners end among the coarse correlated equilibria (CCE), in blue."
    if policy and policy.target is not None:
        caption += " The payer buys the outcome at the ring, and her payments move the payoffs to the star."
    yield Chart("plane", "evidence", caption, draw)


def outline(furthest: Callable[[np.ndarray], np.ndarray], most_calls: int) -> tuple[np.ndarray, bool]:
    """The corners of a convex polygon in the unit square, anticlockwise, from its `furthest` point in a direction.

    Also whether they are all of its corners: after `most_calls`, those found so far are returned.
    """
    corners = [furthest(np.array(direction)) for direction in ((1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0))]
    settled = [False] * 4
    for _ in range(most_calls - 4):
        sides = np.roll(corners, -1, axis=0) - corners
        lengths = np.where(settled, 0, np.linalg.norm(sides, axis=1))
        if lengths[side := int(lengths.argmax())] < 1e-6:
            return np.array(corners), True
        outward = np.array([sides[side, 1], -sides[side, 0]]) / lengths[side]
        if (found := furthest(outward)) @ outward > corners[side] @ outward + 1e-6:
            corners.insert(side + 1, found)
            settled.insert(side + 1, False)
        else:
            settled[side] = True
    return np.array(corners), False


def _regions(canvas: Canvas, game: FiniteGame, points: np.ndarray) -> None:
    flat = points.reshape(2, -1).T
    low, unit = flat.min(axis=0), np.where(np.ptp(flat, axis=0) > 0, np.ptp(flat, axis=0), 1)
    scaled, equilibria = (flat - low) / unit, CoarseCorrelated(game)

    def best_equilibrium(direction: np.ndarray) -> np.ndarray:
        return equilibria.maximize((scaled @ direction).reshape(game.shape)).distribution.ravel() @ scaled

    hull, _ = outline(lambda direction: scaled[(scaled @ direction).argmax()], 10 * MOST_PROGRAMS)
    canvas.name("any play", *canvas.ax.fill(*(low + unit * hull).T, facecolor=PALE, edgecolor=GREY, alpha=0.6))
    if len(flat) <= 100:
        canvas.ax.plot(*flat.T, ".", color=INK, markersize=4)
    programs = np.clip(PROFILES_TIMES_PROGRAMS // len(flat), FEWEST_PROGRAMS, MOST_PROGRAMS)
    corners, whole = outline(best_equilibrium, programs)
    label = "unpaid CCE" if whole else "unpaid CCE, at least"
    if np.ptp(corners, axis=0).max() < 0.02:
        canvas.name(label, *canvas.ax.plot(*(low + unit * corners.mean(axis=0)), "o", color=BLUE, markersize=11))
    else:
        canvas.name(label, *canvas.ax.fill(*(low + unit * corners).T, color=BLUE, alpha=0.5, linewidth=2))
