"""The figures of a solved market: what its leaks change, and what other strengths would."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import BLUE, INK, RED, short
from cajole.report.wording import objective_word

if TYPE_CHECKING:
    from cajole.deception.theory.solution import DeceptionSolution

MOST_COORDINATES_FOR_CURVE = 40
"""In a larger game the curve takes seconds, and is drawn only when asked for by name."""
WIDEST_VIEW, WORST_LOSS_SHOWN = 6, 2
"""The curve ends at so many times the best strength, or where she loses so many times the most that she can gain."""


def market_solution(solution: DeceptionSolution) -> Iterator[Chart]:
    if solution.benefits is not None:
        yield Chart("money", "outcome", "What the stated leaks change for each player.", partial(_money, solution))
    if solution.leaks and solution.traced:
        caption = (
            "The strength is how many times the deceiver echoes the test that she sees. "
            "In shaded stretches, nothing guarantees that learners reach the equilibrium drawn."
        )
        featured = solution.theory.game.dimension <= MOST_COORDINATES_FOR_CURVE
        yield Chart("gain-curve", "steering", caption, partial(_strength_curve, solution), featured)


def _money(solution: DeceptionSolution, canvas: Canvas) -> None:
    assert solution.benefits is not None
    part = canvas.bars(solution.theory.game.names, {"": Band.exact(solution.benefits)}, np.abs(solution.benefits))
    canvas.finish(f"Who gains and who loses{part}", "better off than in honest play, per round", "")


def _strength_curve(solution: DeceptionSolution, canvas: Canvas) -> None:
    curve, game, stated = solution.curve, solution.theory.game, solution.gains[0]
    assert curve is not None
    deceiver, victim, honest = game.index(curve.deceiver), game.index(curve.victim), np.abs(curve.gains).argmin()
    changes = np.where(curve.stable[:, None], curve.objectives - curve.objectives[honest], np.nan)
    realised = np.where(curve.stable, curve.realised[:, deceiver] - curve.realised[honest, deceiver], np.nan)
    near = _worth_showing(curve.gains, -game.signs[deceiver] * np.array([changes[:, deceiver], realised]))
    strengths = curve.gains[near]
    canvas.line(strengths, Band.exact(changes[near, deceiver]), RED, f"{short(curve.deceiver)} (deceiver)")
    canvas.line(strengths, Band.exact(realised[near]), RED, "as she realises it", linestyle="--", linewidth=1.1)
    canvas.line(strengths, Band.exact(changes[near, victim]), BLUE, f"{short(curve.victim)} (victim)")
    canvas.shade(strengths, ~curve.guaranteed[near] & curve.stable[near], "no guarantee")
    canvas.shade(strengths, ~curve.stable[near], "no stable equilibrium found", hatch="///")
    canvas.ax.axhline(0, color=INK, linewidth=0.8)
    if not np.ndim(stated) and strengths[0] <= stated <= strengths[-1]:
        canvas.name("stated strength", canvas.ax.axvline(stated, color=INK, linewidth=1.1, linestyle=":"))
    word = objective_word(game.signs[[deceiver, victim]])
    canvas.ax.margins(x=0)
    canvas.finish(f"{word.capitalize()} against the strength of the echo", "strength", f"change in {word} per round")


def _worth_showing(strengths: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Which strengths to show: those about the best one, up to where losses would dwarf what there is to win."""
    best = np.fmax.reduce(gains, axis=None)
    if not best > 0:
        return np.ones(len(strengths), bool)
    reach = WIDEST_VIEW * np.abs(strengths[np.nan_to_num(gains[-1]).argmax()]) or np.inf
    honest, near = np.abs(strengths).argmin(), np.abs(strengths) <= reach
    ruinous = np.flatnonzero((gains < -WORST_LOSS_SHOWN * best).any(axis=0))
    near[: ruinous[ruinous < honest].max(initial=0)] = False
    near[ruinous[ruinous > honest].min(initial=len(strengths)) + 1 :] = False
    return near
