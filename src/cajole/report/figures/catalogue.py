"""Which figures a result has, and the calls that draw them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cajole.errors import InputError, choose
from cajole.report.figures.audit import audit
from cajole.report.figures.canvas import Canvas, Chart
from cajole.report.figures.detection import detection
from cajole.report.figures.finite import finite_solution
from cajole.report.figures.market_solution import market_solution
from cajole.report.figures.papers import reproduction
from cajole.report.figures.payments import policy_trial
from cajole.report.figures.simulation import simulation
from cajole.report.figures.style import Sheet, styled
from cajole.report.figures.sweeps import held, sweep
from cajole.results import Result

_CHARTS_BY_KIND: dict[str, Callable[[Any], Iterator[Chart]]] = {
    "audit": audit,
    "runs": simulation,
    "deception_solution": market_solution,
    "finite_solution": finite_solution,
    "sweep": sweep,
    "detection": detection,
    "policy_trial": policy_trial,
    "reproduction": reproduction,
}


def plot(
    result: Result,
    name: str | None = None,
    *,
    ax: Axes | None = None,
    only: str | Sequence[str] = (),
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """Draw one figure of a result.

    Args:
        result: What `audit`, `solve`, `simulate`, `sweep` or `detect` returned.
        name: One of its `figure_names`, by default the first.
        ax: The Matplotlib axis to draw on. By default a new figure is made, which pyplot does not know of.
        only: The names of the players or coordinates to show.
        at: For a sweep, a value at which to hold each of some paths.

    Returns:
        The Matplotlib figure.

    Raises:
        InputError: If the result has no such figure, player or value.
    """
    if at and isinstance(result, Result):
        result = held(result, at)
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
    """Draw the figures that a report shows.

    Args:
        result: As for `plot`.

    Returns:
        The Matplotlib figures by name.
    """
    return {chart.name: drawn(chart) for chart in charts_of(result) if chart.featured}


def figure_names(result: Result) -> list[str]:
    """List the figures that `plot` can draw.

    Args:
        result: As for `plot`.

    Returns:
        Their names.
    """
    return [chart.name for chart in charts_of(result)]


def charts_of(result: Result) -> list[Chart]:
    if not isinstance(result, Result):
        raise InputError(f"expected a result, such as that of cajole.audit, got {type(result).__name__}.")
    charts = _CHARTS_BY_KIND.get(result.kind)
    return list(charts(result)) if charts else []


def drawn(chart: Chart, only: Sequence[str] = ()) -> Sheet:
    with styled():
        sheet = Sheet()
        chart.draw(Canvas(sheet.axes[0], only))
    return sheet
