"""Which figures a result has, and the calls that draw them."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cajole.errors import InputError, choose
from cajole.report.figures.canvas import Canvas, Chart
from cajole.report.figures.style import Sheet, styled
from cajole.results import Result

# The module that has a generator of charts named after the kind.
_MODULES = {
    "runs": "runs",
    "deception_solution": "deception",
    "detection": "detection",
    "policy_trial": "payments",
    "audit": "audit",
    "finite_solution": "finite",
    "sweep": "sweeps",
    "reproduction": "papers",
}


def plot(
    result: Result,
    name: str | None = None,
    *,
    ax: Axes | None = None,
    only: str | Sequence[str] = (),
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """Draw one of the `figure_names` of a result, by default the first, on `ax` or in a new figure.

    `only` names the players or coordinates to show. `at` holds paths of a sweep at one of their values.
    """
    if at:
        result = importlib.import_module("cajole.report.figures.sweeps").held(result, at)
    charts = {chart.name: chart for chart in charts_of(result)}
    if not charts:
        raise InputError(f"this {type(result).__name__} has no figure. Print it instead.")
    chart = choose("figure", name or next(iter(charts)), charts)
    only = [only] if isinstance(only, str) else list(only)
    if ax is None:
        return drawn(chart, only)
    with styled():
        chart.draw(Canvas(ax, only))
    return ax.figure.figure


def plot_all(result: Result) -> dict[str, Figure]:
    """The figures that a report of the result shows, by name."""
    return {chart.name: drawn(chart) for chart in charts_of(result) if chart.featured}


def figure_names(result: Result) -> list[str]:
    """Every figure that `plot` can draw of the result."""
    return [chart.name for chart in charts_of(result)]


def charts_of(result: Result) -> list[Chart]:
    if not isinstance(result, Result):
        raise InputError(f"expected a result, such as that of cajole.audit, got {type(result).__name__}.")
    if result.kind not in _MODULES:
        return []
    return [*getattr(importlib.import_module(f"cajole.report.figures.{_MODULES[result.kind]}"), result.kind)(result)]


def drawn(chart: Chart, only: Sequence[str] = ()) -> Sheet:
    with styled():
        sheet = Sheet()
        chart.draw(Canvas(sheet.axes[0], only))
    return sheet
