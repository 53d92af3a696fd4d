"""Finite games: a table of payoffs for each player."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.errors import InputError, unknown
from cajole.games.exact import MOST_MAGNITUDE, fractions, whole

MOST_PLAYERS = 30
MOST_PAYOFFS = 20_000_000
VAST = 1e4


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FiniteGame:
    """A game in strategic form: `payoffs[i][s]` is what player `i` gets when the profile `s` is played.

    Payoffs may be floats, integers, `Fraction`s or text such as `"1/3"`. Solvers work on `payoffs`, in float64;
    certificates and export use the values as `written`. Empty and repeated names get a number to tell them apart.

    >>> FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], actions=[["cooperate", "defect"]] * 2).shape
    (2, 2)
    """

    payoffs: np.ndarray
    players: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    title: str
    written: np.ndarray

    def __init__(
        self,
        payoffs: Any,
        players: Sequence[str] | None = None,
        actions: Sequence[Sequence[Any]] | None = None,
        title: str = "",
    ) -> None:
        floats, written = _numbers(payoffs)
        shape = floats.shape[1:]
        players = [""] * len(shape) if players is None else players
        actions = [[""] * count for count in shape] if actions is None else actions
        if len(players) != len(shape):
            raise InputError(f"the payoffs are for {len(shape)} players, but {len(players)} are named.")
        if (counts := tuple(map(len, actions))) != shape:
            raise InputError(f"the payoffs have shape {shape}, but the action labels have shape {counts}.")
        floats.flags.writeable = written.flags.writeable = False
        vars(self).update(
            payoffs=floats,
            players=_distinct(players, "Player "),
            actions=tuple(_distinct(labels, "") for labels in actions),
            title=title,
            written=written,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """How many actions each player has."""
        return self.payoffs.shape[1:]

    @property
    def welfare(self) -> np.ndarray:
        """The sum of the payoffs at each profile."""
        return self.payoffs.sum(axis=0)

    @cached_property
    def ranges(self) -> np.ndarray:
        """For each player, her highest payoff less her lowest."""
        return np.ptp(self.payoffs.reshape(len(self.shape), -1), axis=1)

    @cached_property
    def ordinary_ranges(self) -> np.ndarray:
        """`ranges`, but without a few vast payoffs, such as -1e9 for a forbidden profile."""
        return np.array([_ordinary_range(table) for table in self.payoffs])

    @cached_property
    def exact(self) -> np.ndarray:
        """The payoffs as `Fraction`s."""
        return fractions(self.written)

    @cached_property
    def whole(self) -> tuple[np.ndarray, int]:
        """The exact payoffs as numerators over one denominator."""
        return whole(self.written)

    @cached_property
    def comparable(self) -> np.ndarray:
        """Payoffs that compare exactly as the written ones do: floats, unless those could hide a difference."""
        faithful = self.written is self.payoffs or len(set(self.written.flat)) == len(np.unique(self.payoffs))
        return self.payoffs if faithful else self.whole[0]

    def index(self, player: int | str) -> int:
        """The position of a player who is given by her name, or by her position from 0."""
        if isinstance(player, str):
            if player not in self.players:
                raise unknown("player", player, self.players)
            return self.players.index(player)
        if not 0 <= player < len(self.players):
            raise InputError(f"there is no player {player}: give a name, or an index from 0 to {len(self.shape) - 1}.")
        return int(player)

    def profile(self, actions: Sequence[int | str]) -> tuple[int, ...]:
        """The indices of one action for each player, each given by its label or by its position from 0."""
        if len(actions) != len(self.shape):
            raise InputError(f"a profile has one action for each of the {len(self.shape)} players, got {len(actions)}.")
        for action, player, labels in zip(actions, self.players, self.actions, strict=True):
            if action not in (labels if isinstance(action, str) else range(len(labels))):
                raise unknown(f"action of {player}", action, labels)
        pairs = zip(actions, self.actions, strict=True)
        return tuple(labels.index(action) if isinstance(action, str) else int(action) for action, labels in pairs)

    def label(self, profile: Iterable[int]) -> str:
        """A profile in words, such as `(defect, cooperate)`."""
        return f"({', '.join(labels[action] for labels, action in zip(self.actions, profile, strict=True))})"

    def distribution(self, play: Any) -> np.ndarray:
        """Probabilities of the game's shape, from such an array or from a profile."""
        if not isinstance(play, np.ndarray) and all(isinstance(action, int | np.integer | str) for action in play):
            certain = np.zeros(self.shape)
            certain[self.profile(play)] = 1
            return certain
        play = np.asarray(play, dtype=float)
        if play.shape != self.shape or not (play.min() >= -1e-9 and abs(play.sum() - 1) < 1e-6):
            raise InputError(f"expected a profile, or probabilities of shape {self.shape} that sum to 1.")
        return play

    def expected(self, play: Any) -> np.ndarray:
        """Each player's mean payoff under a profile or a distribution over profiles."""
        return self.payoffs.reshape(len(self.shape), -1) @ self.distribution(play).ravel()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, FiniteGame)
            and (self.title, self.players, self.actions) == (other.title, other.players, other.actions)
            and np.array_equal(self.payoffs, other.payoffs)
            and np.array_equal(self.whole[0] * other.whole[1], other.whole[0] * self.whole[1])
        )

    def __hash__(self) -> int:
        return hash((self.title, self.players, self.actions))

    def __repr__(self) -> str:
        return f"<FiniteGame {self.title!r}: {' x '.join(map(str, self.shape))}>"


def check_shape(shape: Sequence[int]) -> None:
    """Refuse a table that is empty or too large, before anything is built."""
    if not 1 <= len(shape) <= MOST_PLAYERS:
        raise InputError(f"a payoff table has 1 to {MOST_PLAYERS} players, got {len(shape):,}.")
    if min(shape) < 1:
        raise InputError("each player needs at least one action.")
    if len(shape) * math.prod(shape) > MOST_PAYOFFS:
        raise InputError(
            f"a table of {' x '.join(map(str, shape))} profiles has more than the limit of {MOST_PAYOFFS:,} payoffs. "
            "Use fewer actions or players."
        )


def _numbers(payoffs: Any) -> tuple[np.ndarray, np.ndarray]:
    """The payoffs as floats, and as written: the same array wherever floats lose nothing."""
    try:
        written = np.asarray(payoffs)
    except ValueError:
        raise InputError("the payoff tables are ragged: all players' tables need the same shape.") from None
    if written.ndim < 2 or len(written) != written.ndim - 1:
        raise InputError(
            "expected one table for each player, with one axis for each player (two players with 3 and 4 actions: "
            f"shape (2, 3, 4)), got shape {written.shape}."
        )
    check_shape(written.shape[1:])
    lossless = written.dtype.kind in "fb" or (written.dtype.kind in "iu" and np.abs(written).max() < 10**15)
    if lossless:
        floats = written = written.astype(float, order="C")
    else:
        written = written.astype(object)
        try:
            floats = written.astype(float, order="C")
        except (ValueError, TypeError, OverflowError):
            exact = fractions(written)
            floats = np.where(np.abs(exact) > MOST_MAGNITUDE, np.inf, exact).astype(float, order="C")
    if not (fine := np.abs(floats) <= MOST_MAGNITUDE).all():
        player, *profile = np.argwhere(~fine)[0].tolist()
        raise InputError(
            f"the payoff of player {player + 1} at profile {tuple(profile)} is {floats[player, *profile]}. "
            f"Payoffs must be finite and within ±{MOST_MAGNITUDE:g}."
        )
    return floats, written


def _ordinary_range(table: np.ndarray) -> float:
    """The range of the values, leaving out a minority that lie vastly far from the rest."""
    values = np.unique(table)
    middle, spread = values[len(values) // 2], np.ptp(values)
    distances = np.abs(values - middle)
    apart = distances[distances > 1e-9 * abs(middle)]
    usual = np.quantile(apart, 0.5, method="lower") if len(apart) else spread
    ordinary = np.ptp(values[distances / VAST <= usual])
    return ordinary if ordinary < spread / VAST else spread


def _distinct(names: Iterable[Any], prefix: str) -> tuple[str, ...]:
    taken: dict[str, None] = {}
    for number, given in enumerate(names, 1):
        name = str(given) or f"{prefix}{number}"
        while name in taken:
            name += f" ({number})"
        taken[name] = None
    return tuple(taken)
