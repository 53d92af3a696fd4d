"""The payoff plane: where unpaid learners can end, and where a payment takes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.games.finite import FiniteGame
from cajole.polygons import convex_hull
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import BLUE, GREEN, GREY, INK, ORANGE, PALE, PINK, RED, short

if TYPE_CHECKING:
    from cajole.equilibria.finite.region import PayoffRegion
    from cajole.payments.finite.guarantees import Guarantee

MOST_PROFILES_DOTTED = 100
# A region narrower than this share of the axes would not show, so it is drawn as a dot.
SMALLEST_REGION = 0.02


def plane(
    game: FiniteGame, region: PayoffRegion | None, policy: Guarantee | None, simulated: Mapping[str, np.ndarray]
) -> Chart:
    """The payer's payoff against that of the others together. `simulated` holds payoffs by run and player."""
    players, payer = len(game.players), game.index(region.player) if region else 0
    onto = np.array([np.arange(players) == payer, np.arange(players) != payer], float)

    def draw(canvas: Canvas) -> None:
        ax, points = canvas.ax, np.tensordot(onto, game.payoffs, 1)
        _regions(canvas, region, points)
        for (case, payoffs), colour, marker in zip(simulated.items(), (GREEN, PINK, ORANGE), "^vD", strict=False):
            band = Band.of_mean(payoffs @ onto.T)
            (x, y), errors = band.middle, np.nan_to_num(band.high - band.middle)
            ax.errorbar(x, y, errors[1], errors[0], color=colour)
            canvas.name(case, *ax.plot(x, y, marker, color=colour, markersize=5.5, zorder=5))
        if policy and policy.target is not None:
            bought: Any = (slice(None), *policy.target)
            before = tuple(points[bought])
            after = tuple(onto @ policy.net_payoffs(game)[bought])
            canvas.name("outcome bought", *ax.plot(*before, "o", color=RED, markerfacecolor="white", markersize=8))
            canvas.name("after paying", *ax.plot(*after, "*", color=RED, markersize=14, zorder=4))
            ax.annotate("", after, before, arrowprops={"arrowstyle": "->", "color": RED, "shrinkA": 5, "shrinkB": 7})
        elif policy:
            canvas.name("what paying guarantees", ax.axvline(policy.value, color=RED, linewidth=1.1, linestyle="--"))
        others = short(game.players[1 - payer]) if players == 2 else "the others together"
        ax.margins(0.08)
        canvas.finish("Where learners can end", f"payoff of {short(game.players[payer])}", f"payoff of {others}")

    caption = "The payoffs that any play can give, in grey."
    if region:
        caption = "Without payments, no-regret learners end among the coarse correlated equilibria (CCE), in blue."
    if policy and policy.target is not None:
        caption += " The payer buys the outcome at the ring, and her payments move the payoffs to the star."
    return Chart("plane", "evidence", caption, draw)


def _regions(canvas: Canvas, region: PayoffRegion | None, points: np.ndarray) -> None:
    ax, profiles = canvas.ax, points.reshape(2, -1).T
    canvas.name("any play", *ax.fill(*convex_hull(profiles).T, facecolor=PALE, edgecolor=GREY, alpha=0.6))
    if len(profiles) <= MOST_PROFILES_DOTTED:
        ax.plot(*profiles.T, ".", color=INK, markersize=4)
    if region is None:
        return
    label = "unpaid CCE" if region.complete else "unpaid CCE, at least"
    if (np.ptp(region.corners, axis=0) <= SMALLEST_REGION * np.ptp(profiles, axis=0)).all():
        canvas.name(label, *ax.plot(*region.corners.mean(axis=0), "o", color=BLUE, markersize=11))
    else:
        canvas.name(label, *ax.fill(*region.corners.T, color=BLUE, alpha=0.5, linewidth=2))
