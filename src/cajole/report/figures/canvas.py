"""The few marks that all figures are made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from cajole.auditing.estimate import Estimate
from cajole.auditing.units import number, spoken
from cajole.errors import choose
from cajole.report.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    INCHES,
    INK,
    PALE,
    RED,
    RISING,
    SIGNED,
    literal,
    short,
    tick,
)
from cajole.report.page import Topic
from cajole.results import standard_error

MOST_NAMED = 4
"""Lines that get a colour and a name when there are more lines than colours."""

MOST_GREY = 100
MOST_BARS = 20
MOST_LABELS = 20
MOST_CELLS_WRITTEN = 8
BAND_OPACITY = 0.11
NEGLIGIBLE = 1e-4
"""A bar shorter than this share of the longest is labelled 0."""
LUMINANCE, DARK = (0.3, 0.59, 0.11), 0.53
"""How bright red, green and blue look, and the brightness below which a cell takes white lettering."""

# Measured on a figure of our own, whose plot takes up this share of its width.
PLOT_SHARE = 0.75
TICK_CHARACTERS_ACROSS, LEGEND_CHARACTERS_ACROSS = 42, 69
TITLE_POINTS_ACROSS = 470
"""A title fits if its characters times their size in points come to this."""
SHORT_TICK_LABEL, WIDTH_PER_CHARACTER = 6, 0.014
"""Each character of a name at the side, past so many, takes this share of the plot's width."""


@dataclass(frozen=True, eq=False)
class Band:
    """Values with a range about them, and what that range is."""

    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    meaning: str = ""

    @classmethod
    def of_errors(cls, mean: np.ndarray, error: np.ndarray) -> "Band":
        return cls(mean, mean - 2 * error, mean + 2 * error, "±2 standard errors" if np.nansum(error) else "")

    @classmethod
    def of_estimates(cls, estimates: Sequence[Estimate], unit: float = 1.0) -> "Band":
        """The estimates times `unit`."""
        means, errors = np.array([(each.mean, each.error) for each in estimates]).T
        return cls.of_errors(unit * means, unit * errors)

    @classmethod
    def of_mean(cls, runs: np.ndarray) -> "Band":
        """How well the mean over the first axis is known."""
        return cls.of_errors(runs.mean(axis=0), standard_error(runs))

    @classmethod
    def of_runs(cls, runs: np.ndarray) -> "Band":
        """How far single runs stray from that mean."""
        low, high = np.quantile(runs, [0.1, 0.9], axis=0)
        return cls(runs.mean(axis=0), low, high, "middle 80% of runs" if len(runs) > 1 else "")

    @classmethod
    def exact(cls, values: np.ndarray) -> "Band":
        return cls(values, values, values)

    def __getitem__(self, index: Any) -> "Band":
        return Band(self.middle[index], self.low[index], self.high[index], self.meaning)


class Canvas:
    """An axis, and the legend that grows as it is drawn on. Every text given to it is plain text.

    `only` names the lines or bars that the user wants, in place of those that the figure would choose.
    """

    def __init__(self, ax: Axes, only: Sequence[str] = ()) -> None:
        self.ax, self.only = ax, only
        self._legend: list[tuple[str, Artist]] = []
        self._keys: dict[str, Artist] = {}

    def chosen(self, names: Sequence[str], interest: np.ndarray, most: int) -> list[int]:
        """The positions of the names that were asked for, or else of the `most` interesting, in order."""
        if self.only:
            positions = {str(name): position for position, name in enumerate(names)}
            return [choose("name", name, positions) for name in self.only]
        return sorted(np.argsort(-np.nan_to_num(interest), kind="stable")[:most].tolist())

    def name(self, label: str, mark: Artist) -> None:
        """Add an entry to the legend."""
        self._legend.append((label, mark))

    def key(self, label: str, **look: Any) -> None:
        """Say once, after the names, what a kind of line or marker means."""
        self._keys[label] = Line2D([], [], **{"color": INK, "linewidth": 1.1, **look})

    def line(self, x: np.ndarray, band: Band, colour: str, label: str = "", **look: Any) -> None:
        (drawn,) = self.ax.plot(x, band.middle, **{"color": colour, "linewidth": 1.6, **_lone(x), **look})
        if label:
            self.name(label, drawn)
        if band.meaning:
            step: Any = "post" if "drawstyle" in look else None
            self.ax.fill_between(x, band.low, band.high, step=step, color=colour, alpha=BAND_OPACITY, linewidth=0)
            self._keys[band.meaning] = Patch(color=GREY, alpha=2.5 * BAND_OPACITY, linewidth=0)

    def lines(
        self, x: np.ndarray, band: Band, names: Sequence[str], interest: np.ndarray, **look: Any
    ) -> dict[int, str]:
        """A line for each column. Of many, a few are named and the rest are grey. Returns the colours given."""
        named = self.chosen(names, interest, len(names) if len(names) <= len(COLOURS) else MOST_NAMED)
        colours = {column: COLOURS[place % len(COLOURS)] for place, column in enumerate(named)}
        for column, colour in colours.items():
            self.line(x, band[:, column], colour, short(names[column], 24), **look)
        others = np.setdiff1d(np.arange(len(names)), named)
        if len(others) and not self.only:
            drawn = others[:: math.ceil(len(others) / MOST_GREY)]
            paths = [np.column_stack([x, band.middle[:, column]]) for column in drawn]
            self.ax.add_collection(LineCollection(paths, colors=GREY, linewidths=0.6, alpha=0.45, zorder=1))
            share = f"{len(drawn)} of " if len(drawn) < len(others) else ""
            self.name(f"{share}{len(others):,} others", Line2D([], [], color=GREY, linewidth=0.6))
            self.ax.autoscale_view()
        return colours

    def levels(self, values: np.ndarray, colours: Mapping[int, str], label: str, linestyle: str) -> None:
        """A horizontal line at the value of each coloured column, where it has one."""
        for column, colour in colours.items():
            if np.isfinite(values[column]):
                self.ax.axhline(values[column], color=colour, linewidth=1.1, linestyle=linestyle)
                self.key(label, linestyle=linestyle)

    def shade(self, x: np.ndarray, where: np.ndarray, label: str, **look: Any) -> None:
        """Mark the stretches of x, up to halfway to their neighbours, `where` something holds."""
        if where.any():
            edges = np.repeat(np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]]), 2)[1:-1]
            look = {"facecolor": PALE, "edgecolor": GREY, "alpha": 0.55, "linewidth": 0, "zorder": 0, **look}
            across = self.ax.get_xaxis_transform()
            self._keys[label] = self.ax.fill_between(edges, 0, 1, np.repeat(where, 2), transform=across, **look)

    def bars(self, names: Sequence[str], cases: Mapping[str, Band], interest: np.ndarray, reference: str = "") -> str:
        """A row for each name, with a bar for each case. That of the `reference` case is grey.

        Returns:
            A remark for the title if rows were left out.
        """
        rows = self.chosen(names, interest, MOST_BARS // len(cases))
        height, colours = min(0.8 / len(cases), 0.5), cycle(COLOURS)
        negligible = NEGLIGIBLE * max(np.abs(np.nan_to_num(band.middle)).max() for band in cases.values())
        for place, (case, whole) in enumerate(cases.items()):
            band, y = whole[rows], np.arange(len(rows)) + (place - (len(cases) - 1) / 2) * height
            if len(cases) > 1:
                colour: Any = GREY if case == reference else next(colours)
            else:
                colour = np.where(band.middle < 0, RED, BLUE)
            bars = self.ax.barh(y, np.nan_to_num(band.middle), 0.9 * height, color=colour)
            if len(cases) > 1:
                self.name(short(case, 24), bars[0])
            if band.meaning:
                self.ax.hlines(y, band.low, band.high, color=INK, linewidth=1.1)
                self.key(band.meaning)
            for row in np.flatnonzero(np.isfinite(band.middle)):
                # Words stand right of zero, clear of the names.
                right = np.nanmax([0, band.middle[row], band.high[row]])
                self.ax.annotate(_bar_label(band[row], negligible), (right, y[row]), (3, 0), **_BESIDE)
        self.ax.axvline(0, color=INK, linewidth=0.8)
        self.ax.margins(x=0.03)
        left, right = self.ax.get_xlim()
        longest = max((len(words.get_text()) for words in self.ax.texts), default=0)
        self.ax.set_xlim(left, right + 0.025 * longest * (right - left))
        self.ax.set_yticks(range(len(rows)), [literal(short(names[row])) for row in rows])
        self.ax.set_ylim(len(rows) - 0.4, -0.6)
        return f" ({len(rows)} of {len(names):,})" if len(rows) < len(names) else ""

    def heat_map(
        self, values: np.ndarray, rows: Sequence[Any], columns: Sequence[Any], label: str, *, from_zero: bool = True
    ) -> None:
        """A cell for each value, grey where there is none. Rows and columns have names or numbers."""
        finite = values[np.isfinite(values)]
        if from_zero or not finite.size or not np.ptp(finite):
            finite = np.append(finite, [0] if finite.any() else [0, 1])
        low, high = finite.min(), finite.max()
        signed = low < 0 <= high
        scale = CenteredNorm(0, max(-low, high)) if signed else Normalize(low, high)
        colours = SIGNED if signed else RISING
        image = self.ax.imshow(values, colours, scale, aspect="auto", interpolation="none")
        bar = self.ax.figure.colorbar(image, ax=self.ax, label=literal(label), aspect=28)
        bar.ax.set_frame_on(False)
        bar.ax.tick_params(labelsize=8, length=0)
        self.ax.set_yticks(*_cell_ticks(rows))
        self.ax.set_xticks(*_cell_ticks(columns))
        self.fit_column_names()
        if max(values.shape) <= MOST_CELLS_WRITTEN:
            for row, column in np.argwhere(np.isfinite(values)):
                dark = np.dot(colours(scale(values[row, column]))[:3], LUMINANCE) < DARK
                words, size = spoken(values[row, column]), min(9, 42 / values.shape[1])
                self.ax.text(column, row, words, ha="center", va="center", size=size, color="w" if dark else INK)

    def fit_column_names(self) -> None:
        """Turn the labels of the x axis if they would run into each other."""
        labels = self.ax.get_xticklabels()
        if len(labels) * (1 + max(len(label.get_text()) for label in labels)) > TICK_CHARACTERS_ACROSS:
            for label in labels:
                label.set(rotation=90 if len(labels) > 10 else 40, ha="right", va="center", rotation_mode="anchor")

    def logarithmic(self, axes: str) -> None:
        """Give "x", "y" or "xy" a logarithmic scale, with plain numbers on it."""
        for name in axes:
            self.ax.set(**{f"{name}scale": "log"})
            axis = getattr(self.ax, f"{name}axis")
            low, high = axis.get_view_interval()
            axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5), numticks=9))
            axis.set_major_formatter(FuncFormatter(tick))
            axis.set_minor_locator(NullLocator())

    def finish(self, title: str, x: str, y: str) -> None:
        """Label the axes. The legend goes between the title and the plot, where it can hide nothing."""
        ax, entries = self.ax, [*self._legend, *self._keys.items()]
        ax.set(xlabel=literal(short(x, 56)), ylabel=literal(short(y, 40)), axisbelow=True)
        ax.spines[:].set(color=GREY, visible=not ax.images)
        ax.spines[["top", "right"]].set_visible(False)
        crowded = len(ax.get_yticks()) > 12
        ax.tick_params(color=GREY, labelsize=7 if crowded else 8.5, length=0 if ax.images else 3)
        for axis in (ax.xaxis, ax.yaxis):
            if isinstance(locator := axis.get_major_locator(), MaxNLocator):
                locator.set_params(nbins=6)
            if isinstance(locator, MaxNLocator | LogLocator):
                axis.grid(True, color=PALE, linewidth=0.6)
        room = self._room()
        rows = self._add_legend(entries, room) if entries else 0
        size = np.clip(TITLE_POINTS_ACROSS * room / len(title), 7, 10.5)
        ax.set_title(literal(title), loc="left", weight="bold", size=size, pad=9 + 12.2 * rows)

    def _room(self) -> float:
        """The width for the title and the legend, as a share of that in our own figure with no names at its side."""
        ax = self.ax
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        longest = max((len(label.get_text()) for label in ax.get_yticklabels()), default=0)
        taken = WIDTH_PER_CHARACTER * np.clip(longest - SHORT_TICK_LABEL, 0, 30)
        return inches / (PLOT_SHARE * INCHES[0]) * (1 - taken)

    def _add_legend(self, entries: Sequence[tuple[str, Artist]], room: float) -> int:
        """Use as few rows as fit the width, and return how many."""
        labels, marks = zip(*entries, strict=True)
        for columns in range(min(len(labels), 5), 0, -1):
            if (
                sum(max(part) + 6 for part in np.array_split([*map(len, labels)], columns))
                <= LEGEND_CHARACTERS_ACROSS * room
            ):
                break
        legend = self.ax.legend(marks, [""] * len(marks), ncols=columns, **_LEGEND)
        # Set afterwards, since Matplotlib may drop a label that begins with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(literal(label))
        return math.ceil(len(labels) / columns)


@dataclass(frozen=True)
class Chart:
    """A figure that a result has. Nothing is computed for it until it is drawn.

    Reports show the `featured` ones, each in the `section` of its topic with that key, or else in the first.
    """

    name: str
    topic: Topic
    caption: str
    draw: Callable[[Canvas], None]
    featured: bool = True
    section: str = ""


_BESIDE: dict[str, Any] = {"textcoords": "offset points", "va": "center_baseline", "size": 7.5}
_LEGEND: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1.01),
    "frameon": False,
    "fontsize": 8,
    "borderpad": 0,
    "borderaxespad": 0.2,
    "labelspacing": 0.45,
    "columnspacing": 1.2,
    "handlelength": 1.7,
    "handletextpad": 0.5,
}


def _bar_label(bar: Band, negligible: float) -> str:
    """Its value with the digits that its band allows. A range that begins at the value is written out."""
    low, value, high = (float(end) if abs(end) > negligible else 0.0 for end in (bar.low, bar.middle, bar.high))
    if bar.low == bar.middle:
        return " to ".join(dict.fromkeys(map(spoken, (value, high))))
    return spoken(value, (high - low) / 4)


def _cell_ticks(labels: Sequence[Any]) -> tuple[Any, list[str]]:
    """Where to label a heat map's side, and how. Evenly spaced numbers are labelled as on any other axis."""
    if isinstance(labels[0], str):
        places = range(0, len(labels), math.ceil(len(labels) / MOST_LABELS))
        return places, [literal(short(labels[place], 14)) for place in places]
    steps = np.diff(labels)
    if len(steps) > 6 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0):
        values = [each for each in MaxNLocator(6).tick_values(labels[0], labels[-1]) if labels[0] <= each <= labels[-1]]
        return np.interp(values, labels, range(len(labels))), [number(value) for value in values]
    places = range(0, len(labels), math.ceil(len(labels) / 7))
    return places, [number(labels[place], 3) for place in places]


def _lone(x: np.ndarray) -> dict[str, str]:
    """A line through one point cannot be seen."""
    return {"marker": "o"} if len(x) == 1 else {}


def thinned(rounds: np.ndarray, most: int = 200) -> np.ndarray:
    """The positions of recorded rounds that are evenly spread on a logarithmic axis, the last among them."""
    if len(rounds) <= most:
        return np.arange(len(rounds))
    return np.unique(np.searchsorted(rounds, np.geomspace(rounds[0], rounds[-1], most)).clip(0, len(rounds) - 1))
