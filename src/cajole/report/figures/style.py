"""The one look of every figure, which is in force only while cajole draws."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import rcParams, rcParamsDefault
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from cajole.report.page import printable

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
COLOURS = BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, PALE = "#1d2733", "#77828f", "#dfe4ea"
RISING = LinearSegmentedColormap.from_list("rising", ["#f7fafc", SKY, BLUE, "#082c4c"]).with_extremes(bad=PALE)
SIGNED = LinearSegmentedColormap.from_list("signed", [RED, "#fbfbfb", BLUE]).with_extremes(bad=PALE)

INCHES = (5.0, 3.8)
"""Small, so that the lettering can still be read on a phone."""

LONGEST_NAME = 18

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.labelcolor": INK,
    "figure.dpi": 130,
    "svg.fonttype": "none",
    "svg.hashsalt": "cajole",
}
_FONTS: tuple[Any, ...] = ("font.family", "font.sans-serif", "font.serif")

_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib's settings are global, so one thread draws at a time, and the user's are put back afterwards."""
    with _lock:
        # A font of the user's choice stays, since her names may need its letters.
        fonts = {key: rcParams[key] for key in _FONTS if rcParams[key] != rcParamsDefault[key]}
        with matplotlib.style.context(["default", _SETTINGS, fonts]):
            yield


class Sheet(Figure):
    """A figure that pyplot does not know of, so that it needs no backend and no closing. Notebooks still show it."""

    def __init__(self, panels: int = 1) -> None:
        super().__init__((INCHES[0] * panels, INCHES[1]), layout="constrained")
        for panel in self.subfigures(1, panels, squeeze=False).flat if panels > 1 else [self]:
            panel.subplots()

    def encoded(self, kind: str) -> bytes:
        """The figure as a file of this kind, with no date in it."""
        file = io.BytesIO()
        with styled():
            self.savefig(file, format=kind, metadata={"Date": None, "Creator": None} if kind == "svg" else None)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png")


def literal(words: str) -> str:
    """`words` on one line, where Matplotlib takes no dollar sign for the start of a formula."""
    return " ".join(printable(words).split()).replace("$", r"\$")


def short(name: object, longest: int = LONGEST_NAME) -> str:
    """A name cut in the middle, since names that begin alike often differ at the end."""
    words, half = str(name), (longest - 1) // 2
    return words if len(words) <= longest else f"{words[: longest - 1 - half]}…{words[-half:]}"


def tick(value: float, position: int | None = None) -> str:
    """A number in few characters: 0.01, 300, 20k, 1M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
