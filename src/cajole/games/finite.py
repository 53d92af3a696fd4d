"""Finite games: a table of payoffs for each player."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cajole.checks import as_array, as_list
from cajole.engine.tables import lookup
from cajole.errors import InputError, TooLargeError, unknown
from cajole.games.exact import fractions, over_common_denominator, quotients, spelled
from cajole.games.game import Game, State
from cajole.games.menu import Menu
from cajole.games.payoff_arrays import (
    as_tables,
    floats_and_written,
    range_without_outliers,
    read_error,
    read_quantities,
)

MOST_PLAYERS = 30
MOST_PAYOFFS = 20_000_000
# Probabilities that a user or a solver has rounded may miss a total of 1 by this much.
TOTAL_TOLERANCE = 1e-6

Profile = Sequence[int | str]
"""One action for each player, each given by its label or by its position from 0."""
Play = Profile | ArrayLike
"""A profile, or a distribution over profiles: an array of the game's shape."""


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FiniteGame(Game):
    """A game in strategic form: `payoffs[i][s]` is what player `i` gets when the profile `s` is played.

    Args:
        payoffs: Shape (players, *actions of each player). Floats, integers, `Fraction`s or text such as `"1/3"`.
        players: Their names. Empty and repeated names get a number to tell them apart.
        actions: For each player, the labels of her actions.
        title: The name of the game.
        quantities: Other things that depend on the profile, such as consumer surplus. Each has the game's `shape`.
        error: For an estimated table, how far a true payoff may lie from the one given. One number for all, one for
            each player (a list, or a dictionary by name), or an array of the shape of `payoffs`.
        notes: What a page should say of how the game was read, such as the columns that were ignored.
        written: Lets `dataclasses.replace` carry exact payoffs over. It counts only if it rounds to `payoffs`.

    Attributes:
        payoffs: The payoffs in float64, for solvers and simulation.
        written: The payoffs with all their digits, for certificates and export.
        error: An array of the shape of `payoffs`, or None if the table is exact.

    Examples:
        >>> FiniteGame([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], actions=[["cooperate", "defect"]] * 2).shape
        (2, 2)
    """

    payoffs: np.ndarray
    players: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    title: str
    quantities: Mapping[str, np.ndarray]
    error: np.ndarray | None
    notes: Sequence[str]
    written: np.ndarray

    burn_in = 0.0
    is_table = True

    def __init__(
        self,
        payoffs: ArrayLike,
        players: Sequence[str] | None = None,
        actions: Sequence[Sequence[Any]] | None = None,
        title: str = "",
        *,
        quantities: Mapping[str, ArrayLike] | None = None,
        error: ArrayLike | Mapping[str, ArrayLike] | None = None,
        notes: Sequence[str] = (),
        written: np.ndarray | None = None,
    ) -> None:
        tables = as_tables(payoffs)
        shape = tables.shape[1:]
        check_shape(shape)
        floats, exact = floats_and_written(tables)
        if exact is floats and written is not None and written.dtype == object:
            rounded, digits = floats_and_written(written)
            if np.array_equal(rounded, floats):
                exact = digits
        players = [""] * len(shape) if players is None else as_list(players, "the players")
        if actions is None:
            actions = [[""] * count for count in shape]
        actions = [as_list(labels, "each player's actions") for labels in as_list(actions, "the actions")]
        if len(players) != len(shape):
            raise InputError(f"the payoffs are for {len(shape)} players, but {len(players)} are named.")
        if (counts := tuple(map(len, actions))) != shape:
            raise InputError(f"the payoffs have shape {shape}, but the action labels have shape {counts}.")
        floats.flags.writeable = exact.flags.writeable = False
        names = distinct_names(players, "Player ")
        vars(self).update(
            payoffs=floats,
            players=names,
            actions=tuple(distinct_names(labels, "") for labels in actions),
            title=title,
            notes=tuple(notes),
            quantities=read_quantities(quantities, shape),
            error=None if error is None else read_error(error, names, shape),
            written=exact,
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.players

    @cached_property
    def sets(self) -> tuple[Menu, ...]:
        return tuple(Menu(np.arange(len(labels))) for labels in self.actions)

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        return tuple(f"a{number}" for number in range(1, len(self.players) + 1))

    def step(self, state: State, values: State, profile: Any) -> tuple[State, Any, Mapping[str, Any]]:
        payoffs = [lookup(self.payoffs, (player, *profile)) for player in range(len(self.players))]
        return state, payoffs, {name: lookup(table, tuple(profile)) for name, table in self.quantities.items()}

    def counterfactuals(self, state: State, values: State, profile: Any, player: int) -> Any:
        actions = list(profile)
        actions[player] = np.arange(self.shape[player])
        return lookup(self.payoffs, (player, *actions))

    def document(self) -> dict[str, Any]:
        table: dict[str, Any] = {"title": self.title} if self.title else {}
        table["players"] = list(self.players)
        table["actions"] = [list(labels) for labels in self.actions]
        table["payoffs"] = (self.payoffs if self.written is self.payoffs else spelled(self.written)).tolist()
        if self.quantities:
            table["quantities"] = {name: values.tolist() for name, values in self.quantities.items()}
        if self.error is not None:
            table["error"] = self.error.tolist()
        return {"game": table}

    @property
    def welfare(self) -> np.ndarray:
        """The sum of the payoffs at each profile."""
        return self.payoffs.sum(axis=0)

    @cached_property
    def lowest_payoffs(self) -> np.ndarray:
        """The payoffs less their error."""
        return self.payoffs if self.error is None else self.payoffs - self.error

    @cached_property
    def highest_payoffs(self) -> np.ndarray:
        """The payoffs plus their error."""
        return self.payoffs if self.error is None else self.payoffs + self.error

    @cached_property
    def ranges(self) -> np.ndarray:
        """For each player, her highest payoff less her lowest."""
        return np.ptp(self.payoffs.reshape(len(self.shape), -1), axis=1)

    @cached_property
    def ordinary_ranges(self) -> np.ndarray:
        """`ranges` without outliers, such as -1e9 for a forbidden profile."""
        return np.array([range_without_outliers(table) for table in self.payoffs])

    @cached_property
    def exact(self) -> np.ndarray:
        """The payoffs as `Fraction`s."""
        return fractions(self.written)

    @cached_property
    def integer_payoffs(self) -> tuple[np.ndarray, int]:
        """The exact payoffs as numerators, and the denominator that they share."""
        return over_common_denominator(self.written)

    @cached_property
    def comparable(self) -> np.ndarray:
        """Payoffs that compare exactly as the written ones do: floats, unless those could hide a difference."""
        if self.written is self.payoffs or len(set(self.written.flat)) == len(np.unique(self.payoffs)):
            return self.payoffs
        return self.integer_payoffs[0]

    def table(self) -> "FiniteGame":
        """The game as a payoff table, which it already is."""
        return self

    def profile(self, actions: Profile) -> tuple[int, ...]:
        """The positions of one action for each player, each given by its label or by its position from 0."""
        if not (isinstance(actions, Sequence) or np.ndim(actions) == 1):
            example = tuple(labels[0] for labels in self.actions)
            raise InputError(f"a profile lists an action for each player, as in {example}, got {actions!r:.40}.")
        if len(actions) != len(self.shape):
            raise InputError(f"a profile has one action for each of the {len(self.shape)} players, got {len(actions)}.")
        positions = []
        for action, player, labels in zip(actions, self.players, self.actions, strict=True):
            if np.ndim(action):
                raise InputError(f"an action of {player} is a label or a position, got {action!r:.40}.")
            if action in labels:
                positions.append(labels.index(str(action)))
            elif action in range(len(labels)):
                positions.append(int(action))
            else:
                raise unknown(f"action of {player}", action, labels)
        return tuple(positions)

    def best_profile(self, values: np.ndarray) -> tuple[int, ...]:
        """The first profile at which `values`, an array of the game's shape, is highest."""
        return tuple(map(int, np.unravel_index(values.argmax(), self.shape)))

    def action_label(self, player: int, action: int) -> str:
        return self.actions[player][action]

    def label(self, profile: Iterable[int]) -> str:
        """A profile in words, such as `(defect, cooperate)`."""
        return f"({', '.join(labels[action] for labels, action in zip(self.actions, profile, strict=True))})"

    def distribution(self, play: Play) -> np.ndarray:
        """The probability of each profile, as an array of the game's shape, from such an array or from a profile."""
        if isinstance(play, list | tuple) and all(isinstance(action, int | np.integer | str) for action in play):
            certain = np.zeros(self.shape)
            certain[self.profile(play)] = 1
            return certain
        chances = as_array(play, "a distribution over profiles")
        if chances.shape != self.shape or chances.min() < -TOTAL_TOLERANCE or abs(chances.sum() - 1) >= TOTAL_TOLERANCE:
            raise InputError(f"expected a profile, or probabilities of shape {self.shape} that sum to 1.")
        return chances

    def expected(self, play: Play) -> np.ndarray:
        """Each player's mean payoff under a profile or a distribution over profiles."""
        return self.payoffs.reshape(len(self.shape), -1) @ self.distribution(play).ravel()

    def net_of(self, transfers: Iterable[tuple[int, int, np.ndarray]]) -> "FiniteGame":
        """The game after side payments, with no digit lost. `cajole.paid` and `cajole.with_policy` call it.

        Args:
            transfers: For each payment, the positions of its payer and its payee, and its amounts as an array that
                broadcasts to the game's shape.
        """
        net, denominator = self.integer_payoffs
        for payer, payee, amounts in transfers:
            numerators, own_denominator = over_common_denominator(np.atleast_1d(amounts))
            common = math.lcm(denominator, own_denominator)
            net = net * (common // denominator)
            net[payer] -= numerators * (common // own_denominator)
            net[payee] += numerators * (common // own_denominator)
            denominator = common
        payoffs = quotients(net, denominator)
        return replace(self, payoffs=payoffs, written=payoffs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FiniteGame):
            return False
        if (self.title, self.players, self.actions) != (other.title, other.players, other.actions):
            return False
        if self.quantities.keys() != other.quantities.keys():
            return False
        pairs: list[tuple[Any, Any]] = [(self.payoffs, other.payoffs), (self.error, other.error)]
        pairs += [(values, other.quantities[name]) for name, values in self.quantities.items()]
        if not all(np.array_equal(*pair) for pair in pairs):
            return False
        (own, own_denominator), (theirs, their_denominator) = self.integer_payoffs, other.integer_payoffs
        return np.array_equal(own * their_denominator, theirs * own_denominator)

    def __hash__(self) -> int:
        return hash((self.title, self.players, self.actions))

    def __repr__(self) -> str:
        return f"<FiniteGame {self.title!r}: {' x '.join(map(str, self.shape))}>"


class HasTable(Protocol):
    """A game or a scenario. The solvers for finite games work on its payoff table."""

    def table(self) -> FiniteGame: ...


def as_table(given: HasTable) -> FiniteGame:
    """The payoff table of a game, or that of a scenario net of its payments."""
    if isinstance(given, type) or not callable(getattr(given, "table", None)):
        raise InputError(
            f"expected a game or a scenario with a payoff table, got {type(given).__name__}. "
            "cajole.load() reads a file or an example, and cajole.FiniteGame() takes an array."
        )
    return given.table()


def check_shape(shape: Sequence[int]) -> None:
    """Refuse a table that is empty or too large, before anything is built."""
    if not 1 <= len(shape) <= MOST_PLAYERS:
        raise InputError(f"a payoff table has 1 to {MOST_PLAYERS} players, got {len(shape):,}.")
    if min(shape) < 1:
        raise InputError("each player needs at least one action.")
    if len(shape) * math.prod(shape) > MOST_PAYOFFS:
        raise TooLargeError(
            f"a table of {' x '.join(map(str, shape))} profiles has more than the limit of {MOST_PAYOFFS:,} payoffs. "
            "Use fewer actions or players."
        )


def check_two_players(game: FiniteGame, subject: str) -> None:
    """Refuse a game that has more or fewer players than the two that `subject` needs."""
    if len(game.shape) != 2:
        raise InputError(f"{subject} needs two players, and this game has {len(game.shape)}.")


def distinct_names(names: Iterable[Any], prefix: str) -> tuple[str, ...]:
    """The names, with its number from 1 added to each that is repeated, and after `prefix` for an empty one."""
    taken: dict[str, None] = {}
    for number, given in enumerate(names, 1):
        name = str(given) or f"{prefix}{number}"
        while name in taken:
            name += f" ({number})"
        taken[name] = None
    return tuple(taken)
