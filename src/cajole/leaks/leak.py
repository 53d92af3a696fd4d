"""Leaks: what a deceiver sees of a victim's exploration, and how strongly she plays it back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.checks import as_array, as_number, settle
from cajole.engine.random import TRUNCATION, Random
from cajole.engine.symbolic import is_symbolic
from cajole.errors import InputError, unknown
from cajole.games.game import State
from cajole.leaks.gains import GainRule

SOURCES = ("dither", "played")


@dataclass(frozen=True, eq=False)
class Leak:
    """The `deceiver` adds `her radius * gain * signal` to her action, where the signal (the paper's Theta) is

        (matrix + distortion * U) @ dither + echo * (matrix @ last dither) + bias + noise * Z

    in a round that she intercepts, with `probability`, and zero in the others. The entries of U are uniform on [-1, 1],
    and those of Z standard normal, cut off at 3. `matrix` is her dimension by the victim's, the identity by default.

    `gain` (c) is a number, a square matrix of her dimension, or a rule that adapts it. With `source="played"` she sees
    the victim's played offset, over the victim's radius, in place of the dither. Leaks from one victim that are
    `shared` are intercepted in the same rounds.

    To model another channel, override `init` and `step`, and `bound` and `mean` where they no longer hold.
    """

    deceiver: str
    victim: str
    gain: Any
    probability: Any = 1.0
    matrix: Any = None
    distortion: Any = 0.0
    noise: Any = 0.0
    bias: Any = 0.0
    echo: Any = 0.0
    source: str = "dither"
    shared: bool = False

    def __post_init__(self) -> None:
        if self.deceiver == self.victim:
            raise InputError(f"{self.deceiver} is both deceiver and victim. Name two different players.")
        if not isinstance(self.shared, bool | np.bool_):
            raise InputError(f"shared must be true or false, got {self.shared!r:.60}.")
        if self.source not in SOURCES:
            raise unknown("source", self.source, SOURCES)
        settle(
            self,
            gain=self.gain if isinstance(self.gain, GainRule) else as_array(self.gain, "gain")[()],
            probability=as_number(self.probability, "probability", 0, 1),
            matrix=None if self.matrix is None else as_array(self.matrix, "matrix"),
            distortion=as_number(self.distortion, "distortion", 0),
            noise=as_number(self.noise, "noise", 0),
            bias=as_array(self.bias, "bias")[()],
            echo=as_number(self.echo, "echo"),
        )

    @property
    def label(self) -> str:
        return f"{self.deceiver} on {self.victim}"

    def init(self, shape: tuple[int, int]) -> State:
        """The first state. `shape` is the deceiver's dimension and the victim's."""
        return {"last": np.zeros(shape[0])} if is_present(self.echo) else {}

    def step(self, state: State, dither: Any, shape: tuple[int, int], random: Random) -> tuple[State, Any]:
        """The signal, should this round be intercepted."""
        clean = self.transform(shape) @ dither
        signal = clean + self.bias
        if is_present(self.distortion):
            signal = signal + self.distortion * ((2 * random.uniform(*shape) - 1) @ dither)
        if is_present(self.noise):
            signal = signal + self.noise * random.truncated_normal(shape[0])
        if is_present(self.echo):
            return {"last": clean}, signal + self.echo * state["last"]
        return state, signal

    def transform(self, shape: tuple[int, int]) -> Any:
        """`matrix`, or its default."""
        return np.eye(*shape) if self.matrix is None else self.matrix

    def mean(self, shape: tuple[int, int]) -> Any:
        """The mean of the map from this round's dither to the signal, missed rounds included (Gamma)."""
        return self.probability * self.transform(shape)

    def matrix_bound(self, shape: tuple[int, int]) -> Any:
        """The greatest operator norm of that map (Lambda bar)."""
        return operator_norm(self.transform(shape)) + self.distortion * math.sqrt(math.prod(shape))

    def bound(self, shape: tuple[int, int], length: Any = 1.0) -> Any:
        """The greatest length of the signal, for dithers of at most `length` (Lambda bar plus w bar)."""
        echo = abs(self.echo) * operator_norm(self.transform(shape))
        noise = np.linalg.norm(self.bias * np.ones(shape[0])) + TRUNCATION * self.noise * math.sqrt(shape[0])
        return (self.matrix_bound(shape) + echo) * length + noise

    def check(self, deceiver: Any, victim: Any) -> None:
        """Raise an `InputError` if it does not suit these two action sets."""
        if deceiver.finite or victim.finite:
            raise InputError("a gain couples two dithers, and one of these players picks from a list.")
        rows, shape = deceiver.dimension, (deceiver.dimension, victim.dimension)
        if self.matrix is not None and self.matrix.shape != shape:
            raise InputError(f"matrix must be {rows} by {shape[1]} (deceiver by victim), got {self.matrix.shape}.")
        if not isinstance(self.gain, GainRule) and self.gain.shape not in ((), (rows, rows)):
            raise InputError(f"gain must be a number or a {rows} by {rows} matrix, got shape {self.gain.shape}.")
        as_array(self.bias, "bias", (rows,))


def settled_leaks(leaks: Sequence[Leak], paths: np.ndarray) -> list[Leak]:
    """`leaks` with each gain that adapts fixed where it ended. `paths` has those gains by run, record and leak."""
    ended = iter(paths[:, -1].mean(axis=0))
    return [replace(leak, gain=next(ended)) if isinstance(leak.gain, GainRule) else leak for leak in leaks]


def amplify(gain: Any, signal: Any) -> Any:
    """A scalar or matrix gain applied to a vector or a matrix."""
    return gain @ signal if np.ndim(gain) else gain * signal


def operator_norm(value: Any) -> Any:
    """The size of a number, or the most that a matrix stretches a vector. For symbols, a bound, exact at rank 1."""
    if np.ndim(value) == 0:
        return abs(value)
    return np.linalg.norm(value.ravel()) if 1 in value.shape or is_symbolic(value) else np.linalg.norm(value, 2)


def is_present(value: Any) -> bool:
    """Whether a term may be other than zero. An absent one draws no random numbers."""
    return is_symbolic(value) or bool(np.any(value))
