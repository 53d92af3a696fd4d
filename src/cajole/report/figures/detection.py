"""A detector's evidence over the rounds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import INK, tick

if TYPE_CHECKING:
    from cajole.deception.detection.result import Detection


def detection(result: Detection) -> Iterator[Chart]:
    if any(len(found.rounds) for found in result.findings):
        caption = (
            "How much likelier the records are if the dither is followed than if it is not, as a natural logarithm. "
            "The alarm rings when the evidence first reaches the dashed line."
        )
        yield Chart("evidence", "evidence", caption, partial(_evidence, result))


def _evidence(result: Detection, canvas: Canvas) -> None:
    findings, threshold = result.findings, result.threshold
    rounds = np.unique(np.concatenate([found.rounds for found in findings]))
    evidence = np.transpose([np.interp(rounds, found.rounds, found.log_evidence) for found in findings])
    colours = canvas.lines(rounds, Band.exact(evidence), [found.name for found in findings], evidence.max(axis=0))
    canvas.ax.axhline(threshold, color=INK, linewidth=1.1, linestyle="--")
    canvas.key(f"alarm at a level of {result.alpha:g}", linestyle="--")
    for column, colour in colours.items():
        if first := findings[column].first_alarm_round:
            canvas.ax.plot(first, threshold, "o", color=colour, markeredgecolor=INK, markersize=8)
            canvas.key("first alarm", marker="o", linestyle="")
    if np.nanmax(evidence) > 10 * threshold:
        # Evidence grows without bound, and would flatten the moment that matters.
        canvas.ax.set_yscale("symlog", linthresh=10, linscale=2)
        ticks = [-10, -5, 0, 5, *10.0 ** np.arange(1, np.log10(np.nanmax(evidence)) + 1)]
        canvas.ax.set_yticks(ticks, map(tick, ticks))
        canvas.ax.set_ylim(min(np.nanmin(evidence), 0) * 1.1 - 0.5, 1.5 * np.nanmax(evidence))
    canvas.logarithmic("x")
    canvas.finish("Evidence that the dither is followed", "round", "log evidence")
