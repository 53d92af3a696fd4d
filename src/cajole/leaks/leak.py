"""Leaks: what a deceiver sees of a victim's exploration, and how strongly she plays it back."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from cajole.checks import as_array, as_flag, as_number, settle
from cajole.engine.random import TRUNCATION, Random
from cajole.engine.symbolic import is_symbolic
from cajole.errors import InputError, unknown
from cajole.games.game import State
from cajole.leaks.gains import GainRule

SOURCES = ("dither", "played", "previous")
DITHER_KEYS = ("gain", "matrix", "distortion", "noise", "bias", "echo")
MENU_KEYS = ("reply", "otherwise", "trials_only")


@dataclass(frozen=True, eq=False)
class Leak:
    """The `deceiver` sees what the `victim` is about to try, and answers it within the round.

    Between players who dither, she adds `her radius * gain * signal` to her action. The signal (the paper's Theta) is

        (matrix + distortion * U) @ dither + echo * (matrix @ last dither) + bias + noise * Z

    in a round that she intercepts, and zero in the others. The entries of U are uniform on [-1, 1], and those of Z
    standard normal, cut off at 3. To model another channel, override `init` and `step`, and `bound` and `mean` where
    they no longer hold.

    Between players who pick from menus, she plays her `reply` to the action that she sees. An action is given by its
    label, its value, or its position from 0. One that is closed to her, as a bid above her value is, gives way to the
    nearest open one. Of her replies to several leaks, she plays the farthest on her menu from her usual action.

    Attributes:
        deceiver: Her name.
        victim: The name of the player whose exploration leaks.
        gain: The paper's c: a number, a square matrix of her dimension, or a rule that adapts it.
        probability: Of intercepting a round.
        matrix: Her dimension by the victim's, the identity by default.
        distortion: As in the formula, like `noise`, `bias` and `echo`.
        source: She sees the victim's draft ("dither"), or what the victim "played". In place of a dither that is the
            played offset over the victim's radius. On menus, "previous" is what was played a round ago: no leak at all.
        shared: Leaks from one victim that are shared are intercepted in the same rounds.
        reply: A list with her action for each of the victim's, or a dictionary for some of them. If it is left out, an
            audit finds the best.
        otherwise: Her action when she does not reply. By default her learner chooses it.
        trials_only: Whether she replies only to drafts that the victim's learner means as trials.
    """

    deceiver: str
    victim: str
    gain: Any = None
    probability: Any = 1.0
    matrix: Any = None
    distortion: Any = 0.0
    noise: Any = 0.0
    bias: Any = 0.0
    echo: Any = 0.0
    source: str = "dither"
    shared: bool = False
    _: KW_ONLY
    reply: Any = None
    otherwise: Any = None
    trials_only: bool = False

    def __post_init__(self) -> None:
        if self.deceiver == self.victim:
            raise InputError(f"{self.deceiver} is both deceiver and victim. Name two different players.")
        if self.source not in SOURCES:
            raise unknown("source", self.source, SOURCES)
        settle(
            self,
            shared=as_flag(self.shared, "shared"),
            trials_only=self.trials_only if is_symbolic(self.trials_only) else as_flag(self.trials_only, "trials_only"),
            gain=self.gain if isinstance(self.gain, GainRule | None) else as_array(self.gain, "gain")[()],
            probability=as_number(self.probability, "probability", 0, 1),
            matrix=None if self.matrix is None else as_array(self.matrix, "matrix"),
            distortion=as_number(self.distortion, "distortion", 0),
            noise=as_number(self.noise, "noise", 0),
            bias=as_array(self.bias, "bias")[()],
            echo=as_number(self.echo, "echo"),
        )

    @property
    def label(self) -> str:
        """Who deceives whom, in words."""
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
        if deceiver.finite != victim.finite:
            listed, free = (self.deceiver, self.victim) if deceiver.finite else (self.victim, self.deceiver)
            raise InputError(f"{listed} picks from a list and {free} dithers. Give both a `grid`, or neither.")
        if victim.finite:
            self._check_on_menus()
        else:
            self._check_on_dithers(deceiver, victim)

    def _check_on_menus(self) -> None:
        if stated := [key for key in DITHER_KEYS if not np.array_equal(getattr(self, key), getattr(Leak, key))]:
            raise InputError(
                f"`{stated[0]}` couples two dithers, and these players pick from lists. Give a `reply` in its place, "
                "or none for an audit to find the best."
            )
        if self.reply is None and self.otherwise is not None:
            raise InputError("`otherwise` goes with a `reply`. Give both, or neither for an audit to find the best.")
        if self.source != "dither" and is_present(self.trials_only):
            raise InputError("only a draft shows whether it is a test. Leave out `source` or `trials_only`.")

    def _check_on_dithers(self, deceiver: Any, victim: Any) -> None:
        if stated := [key for key in MENU_KEYS if getattr(self, key) is not getattr(Leak, key)]:
            raise InputError(f"`{stated[0]}` is for players who pick from lists. Give them a `grid`, or give a `gain`.")
        if self.source == "previous":
            raise InputError('the source "previous" is for players who pick from lists. Use the defence "delay".')
        if self.gain is None:
            raise InputError("the key 'gain' is missing. Add it.")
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
