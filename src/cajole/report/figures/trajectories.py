"""Learners' actions over the rounds, beside the points that theory gives them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, thinned
from cajole.report.figures.style import BLUE, INK

if TYPE_CHECKING:
    from cajole.predictions import RestPoint
    from cajole.simulation.runs import Runs

ROUNDING = 1e-14
"""A squared distance below this share of the largest would stretch a logarithmic axis over thirty decades."""


def trajectories(runs: Runs, nash: np.ndarray, deceptive: np.ndarray, canvas: Canvas) -> None:
    """The actions of `runs`, against those of the two equilibria."""
    marks = thinned(runs["round"])
    band = Band.of_runs(runs["action"][:, marks])
    draw_trajectories(canvas, runs["round"][marks], band, runs["coordinate"].tolist(), nash, deceptive)
    canvas.finish("Where the learners go", "round", "action")


def error(runs: Runs, rest: RestPoint | None, canvas: Canvas) -> None:
    """How far `runs` are from their `rest` point or, without one, from each other."""
    marks = thinned(runs["round"])
    rounds, actions, law = runs["round"][marks], runs["action"][:, marks], None
    if rest:
        target, point = "the rest point", rest.actions
        law = None if rest.mean_square is None else rest.mean_square / rounds
    elif runs.runs > 1:
        target, point = "their mean", actions.mean(axis=0)
    else:
        target, point = "the last action", actions[0, -1]
    draw_error(canvas, rounds, Band.of_mean(((actions - point) ** 2).sum(axis=-1)), law)
    canvas.finish(f"Distance of the runs from {target}", "round", "mean squared distance")


def draw_trajectories(
    canvas: Canvas, rounds: np.ndarray, band: Band, names: Sequence[str], nash: np.ndarray, deceptive: np.ndarray
) -> None:
    """Lines against both equilibria. Of many, those are named that deception moves most, or else that moved most."""
    shift = np.nan_to_num(deceptive - nash)
    colours = canvas.lines(rounds, band, names, np.abs(shift if shift.any() else band.middle[-1] - band.middle[0]))
    canvas.levels(nash, colours, "Nash equilibrium", ":")
    canvas.levels(deceptive, colours, "deceptive equilibrium", "--")
    # At first, runs scatter over all that is allowed. The view is of where their means go.
    shown = slice(None) if not canvas.only else list(colours)
    seen = np.vstack([band.middle, band.low[-1:], band.high[-1:], nash, deceptive])[:, shown]
    if margin := 0.1 * (np.nanmax(seen) - np.nanmin(seen)):
        canvas.ax.set_ylim(np.nanmin(seen) - margin, np.nanmax(seen) + margin)
    canvas.logarithmic("x")


def draw_error(canvas: Canvas, rounds: np.ndarray, squares: Band, law: np.ndarray | None) -> None:
    top = squares.middle.max()
    seen = squares.middle >= ROUNDING * top
    floored = replace(squares, low=np.maximum(squares.low, squares.middle / 10))
    canvas.line(rounds[seen], floored[seen], BLUE, "simulated")
    if law is not None and (near := (law > ROUNDING * top) & (law < 3 * top)).any():
        canvas.line(rounds[near], Band.exact(law[near]), INK, "law for many rounds", linestyle="--", linewidth=1.1)
    canvas.logarithmic("xy" if top > 0 else "x")
