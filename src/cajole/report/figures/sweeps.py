"""Sweeps as lines and heat maps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.auditing.units import SPOKEN_DIGITS
from cajole.errors import InputError, choose
from cajole.report.figures.canvas import Band, Canvas, Chart
from cajole.report.figures.style import COLOURS, literal, short
from cajole.report.wording import swept_value

if TYPE_CHECKING:
    from cajole.files.sweep import Sweep

MOST_FEATURED = 6

# Each simulated figure, and what it is called if its entries do not say.
_FIGURES = {
    "harm": "what others lose",
    "attacker_gain": "what attackers gain",
    "revenue": "revenue",
    "bill": "bill",
    "payoffs": "payoff",
    "objective": "",
    "quantity": "",
    "action": "action",
    "win_rates": "share of wins",
    "welfare": "welfare",
    "regret": "regret",
}
_THEORIES = {
    "nash_{}": ("Nash equilibrium", ":"),
    "deceptive_{}": ("deceptive equilibrium", "--"),
    "predicted_{}": ("theory", "--"),
    "attacked_{}": ("under the worst attack", "--"),
}


def sweep(result: Sweep) -> Iterator[Chart]:
    """With one path, a line for each player. With two, a figure for each. Further paths are held in the middle."""
    varied = [path for path in result.paths if len(result[path]) > 1] or [result.paths[0]]
    varied.sort(key=lambda path: (result[path].dtype.kind == "U", -len(result[path])))
    places = {path: len(result[path]) // 2 for path in result.paths if path not in varied[:2]}
    grid = Grid(result, varied[:2], places)
    caption = "Means over the runs." + (f" At {grid.setting}." if places else "")
    if (result["status"] != "ok").any():
        caption += " Gaps and grey cells are points without an answer."

    charts = [
        Chart(name, "outcome", caption, draw, featured)
        for figure in _FIGURES
        if figure in result.variables and np.isfinite(grid.values(figure)).any()
        for name, draw, featured in grid.drawings(figure)
    ]
    for place, chart in enumerate(sorted(charts, key=lambda chart: not chart.featured)):
        yield replace(chart, featured=chart.featured and place < MOST_FEATURED)


def held(result: Any, at: Mapping[str, Any]) -> Sweep:
    """The part of a sweep where some paths have these values."""
    if result.kind != "sweep":
        raise InputError("`at` is for sweeps. Leave it out.")
    variables = dict(result.variables)
    for path, value in at.items():
        values = choose("path", path, {each: result[each] for each in result.paths})
        numbers = values.dtype.kind in "iuf" and not isinstance(value, str)
        matches = np.flatnonzero(np.isclose(values, value, rtol=1e-6, atol=0) if numbers else values == value)
        if not len(matches):
            raise InputError(f"{path} never was {value!r}. Choose from: {short(', '.join(map(str, values)), 200)}.")
        for name, (dims, array) in variables.items():
            if path in dims:
                variables[name] = dims, array.take(matches[:1], dims.index(path))
    return replace(result, variables=variables)


@dataclass(frozen=True, eq=False)
class Grid:
    """A sweep along one or two `paths`, with each other path at one of its `places`."""

    result: Sweep
    paths: list[str]
    places: Mapping[str, int]

    @property
    def setting(self) -> str:
        return ", ".join(
            f"{path} = {swept_value(self.result[path][place], SPOKEN_DIGITS)}" for path, place in self.places.items()
        )

    def values(self, name: str) -> np.ndarray:
        """An axis for each of the paths, and one for the entries."""
        result = self.result
        array = result[name].reshape(*result["status"].shape, -1 if result[name].size else 0)
        array = np.moveaxis(array, [result.paths.index(path) for path in self.places], range(len(self.places)))
        array = array[tuple(self.places.values())]
        return array if sorted(self.paths, key=result.paths.index) == self.paths else array.swapaxes(0, 1)

    def entries(self, figure: str) -> list[str]:
        dims = self.result.variables[figure][0][len(self.result.paths) :]
        return self.result[dims[0]].tolist() if dims else [""]

    def drawings(self, figure: str) -> Iterator[tuple[str, Callable[[Canvas], None], bool]]:
        """The name of each way to draw a figure, the drawing, and whether it is one of the main ways."""
        entries, flat = self.entries(figure), len(self.paths) == 1
        # Quantities have units of their own, so they share no axis.
        together = flat and figure != "quantity" and entries != [""]
        if together:
            yield figure, partial(self.lines, figure, slice(None)), True
        for place, entry in enumerate(entries):
            alone = (
                partial(self.lines, figure, slice(place, place + 1)) if flat else partial(self.surface, figure, place)
            )
            yield f"{figure}.{entry}" if entry else figure, alone, place < 2 and not together

    def lines(self, figure: str, entries: slice, canvas: Canvas) -> None:
        names = [entry or "simulated" for entry in self.entries(figure)[entries]]
        self._draw(canvas, figure, np.s_[:, entries], names)
        if figure in ("harm", "attacker_gain"):
            canvas.ax.set_ylim(bottom=0)
        self._finish(canvas, self._called(figure, entries), self._called(figure, entries))

    def surface(self, figure: str, entry: int, canvas: Canvas) -> None:
        (across, up), called = self.paths, self._called(figure, slice(entry, entry + 1))
        if len(self.result[up]) <= len(COLOURS):
            leaf = "" if self.result[up].dtype.kind == "U" else f"{up.rpartition('.')[2]} = "
            self._draw(
                canvas,
                figure,
                np.s_[..., entry],
                [leaf + swept_value(value, SPOKEN_DIGITS) for value in self.result[up]],
            )
            self._finish(canvas, called, called)
        else:
            values, rows, columns = self.values(figure)[..., entry].T, self.result[up], self.result[across]
            canvas.heat_map(values, rows.tolist(), columns.tolist(), short(called, 40), from_zero=False)
            canvas.ax.invert_yaxis()
            self._finish(canvas, called, up)

    def _draw(self, canvas: Canvas, figure: str, part: Any, names: list[str]) -> None:
        axis = self.result[self.paths[0]]
        named = axis.dtype.kind not in "iuf"
        order = np.arange(len(axis)) if named else np.argsort(axis)
        x = order if named else axis[order]
        band = Band.of_errors(self.values(figure)[part], self.values(f"{figure}_error")[part])[order]
        spans = np.fmax.reduce(band.middle) - np.fmin.reduce(band.middle)
        look = {"marker": "o", "markersize": 3.5} if len(x) <= 30 else {}
        colours = canvas.lines(x, band, names, spans, **look)
        for label, dash, theory in self._theories(figure):
            # A value between two gaps makes no line.
            known = np.isfinite(theory[part][order]).any(axis=1)
            marker = "" if (known[1:] & known[:-1]).any() else "x"
            for column, colour in colours.items():
                canvas.ax.plot(x, theory[part][order, column], color=colour, lw=1.1, linestyle=dash, marker=marker)
            canvas.key(label, linestyle=dash, marker=marker)
        if named:
            canvas.ax.set_xticks(x, [literal(short(value)) for value in axis])
            canvas.fit_column_names()
        elif x[0] > 0 and x[-1] >= 100 * x[0] and np.median(x) < x[-1] / 5:
            canvas.logarithmic("x")

    def _theories(self, figure: str) -> Iterator[tuple[str, str, np.ndarray]]:
        """The label, the dash and the values of each theory that has something of its own to say."""
        before = np.array(np.nan)
        for pattern, (label, dash) in _THEORIES.items():
            if (name := pattern.format(figure)) in self.result.variables:
                values = self.values(name)
                if np.isfinite(values).any() and not np.allclose(values, before, atol=0, equal_nan=True):
                    yield label, dash, values
                before = values

    def _called(self, figure: str, entries: slice) -> str:
        names = self.entries(figure)[entries]
        if figure == "quantity":
            return short(names[0], 30)
        word = _FIGURES[figure]
        if figure == "objective":
            word = " or ".join(dict.fromkeys(np.where(self.result["sign"][entries] > 0, "cost", "payoff")))
        joint = {"action": " ", "harm": " by ", "attacker_gain": " by "}.get(figure, " of ")
        return f"{word}{joint}{short(names[0])}" if len(names) == 1 and names[0] else word

    def _finish(self, canvas: Canvas, called: str, y: str) -> None:
        where = f"at {short(self.setting, 30)}" if self.places else "over the sweep"
        canvas.finish(f"{called[0].upper()}{called[1:]} {where}", self.paths[0], y)
