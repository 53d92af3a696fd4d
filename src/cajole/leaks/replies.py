"""Reply tables: what a deceiver on a menu plays for each action that she sees of her victim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cajole.checks import as_array, require
from cajole.engine.symbolic import is_symbolic
from cajole.errors import InputError, at, listing, unknown
from cajole.games.game import Game, State
from cajole.leaks.leak import Leak
from cajole.learners.learner import Feedback, Learner, Seat, Turn

NO_REPLY = -1.0
"""In place of a position: she saw nothing, or ignores what she saw."""
TYPING_ERROR = 0.25
"""A number stands for the nearest action if it is at most this share of the way to the next, so 1.78 is 1.7764."""


class ReplyTable(NamedTuple):
    """A reply table by positions on the menus, from 0. In a search they are symbols.

    Attributes:
        replies: The deceiver's action for each of the victim's, or `NO_REPLY`.
        otherwise: Her action in all other rounds. None if her learner chooses it.
    """

    replies: Any
    otherwise: Any = None


@dataclass(frozen=True, eq=False)
class Holding(Learner):
    """Stands in for the learner of a deceiver who plays the action at the position `move` unless she replies."""

    move: Any

    by_value = False

    def begin(self, seat: Seat) -> State:
        return {}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        return state, turn.nearest(self.move)

    def is_trial(self, state: State, move: Any, turn: Turn) -> Any:
        return False

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return state


def checked_leaks(leaks: Sequence[Leak], game: Game) -> tuple[dict[int, ReplyTable], dict[int, Any]]:
    """Check `leaks` against the game as it is played.

    Returns:
        By number, the table of each leak that states a reply; and by position, the move of each deceiver who holds one.
    """
    tables, held_moves = dict[int, ReplyTable](), dict[int, Any]()
    for number, leak in enumerate(leaks):
        with at(f"leaks.{number}"):
            deceiver, victim = game.index(leak.deceiver), game.index(leak.victim)
            leak.check(game.sets[deceiver], game.sets[victim])
            if leak.reply is None:
                continue
            tables[number] = read_replies(leak.reply, leak.otherwise, game, deceiver, victim)
            if (move := tables[number].otherwise) is not None:
                require(
                    held_moves.setdefault(deceiver, move) == move,
                    lambda: "an earlier leak gives this deceiver another `otherwise`. Give her one.",
                )
    return tables, held_moves


def read_replies(reply: Any, otherwise: Any, game: Game, deceiver: int, victim: int) -> ReplyTable:
    """The table that a leak's `reply` and `otherwise` state, between the players at these positions.

    Raises:
        InputError: If an action is not on its menu, or whole numbers could be actions as well as positions.
    """
    if isinstance(reply, ReplyTable):
        return reply
    size, victim_name = game.shape[victim], game.names[victim]
    with at("reply"):
        if isinstance(reply, Mapping):
            seen, answers = _positions(list(reply), game, victim), list(reply.values())
            if len(set(seen)) < len(seen):
                raise InputError(f"two keys name one action of {victim_name}. Give each action one reply.")
        elif isinstance(reply, list | tuple | np.ndarray) and np.iterable(reply) and len(reply) == size:
            seen, answers = list(range(size)), list(reply)
        else:
            raise InputError(
                f"expected an action of {game.names[deceiver]} for each of the {size:,} actions of {victim_name}, "
                f"got {reply!r:.60}."
            )
        replies = np.full(size, NO_REPLY)
        replies[seen] = _positions(answers, game, deceiver)
    if otherwise is None:
        return ReplyTable(replies)
    with at("otherwise"):
        # Whole numbers are read alike in both keys.
        together = [*answers, otherwise] if _is_whole(otherwise) and all(map(_is_whole, answers)) else [otherwise]
        return ReplyTable(replies, _positions(together, game, deceiver)[-1])


def written_action(game: Game, player: int, position: int) -> Any:
    """An action as a file states it: by its label in a payoff table, and otherwise by its value."""
    if game.is_table:
        return game.action_label(player, position)
    return game.sets[player].values[position].tolist()


def _positions(actions: Sequence[Any], game: Game, player: int) -> list[int]:
    if is_symbolic([action for action in actions if not isinstance(action, str)]):
        raise TypeError("the variants of a kernel give their replies as a ReplyTable")
    if actions and all(map(_is_whole, actions)):
        return _of_whole_numbers(actions, game, player)
    labels = {game.action_label(player, each): each for each in reversed(range(game.shape[player]))}
    return [_position(action, labels, game, player) for action in actions]


def _is_whole(action: Any) -> bool:
    return isinstance(action, int | np.integer) and not isinstance(action, bool)


def _of_whole_numbers(actions: Sequence[int], game: Game, player: int) -> list[int]:
    """They are positions or the actions themselves, whichever fits."""
    menu, name, numbers = game.sets[player], game.names[player], as_array(actions, "an action")
    readings = [list(map(int, actions))] if ((numbers >= 0) & (numbers < menu.size)).all() else []
    if menu.dimension == 1:
        nearest = np.array([np.abs(menu.points[:, 0] - number).argmin() for number in numbers])
        if np.allclose(menu.points[nearest, 0], numbers, rtol=0, atol=game.resolution):
            readings.append(nearest.tolist())
    if not readings:
        raise InputError(
            f"{listing(list(map(str, sorted(set(actions)))), 'and', 6)} must all be actions of {name} "
            f"({_span(game, player)}) or all be their positions (0 to {menu.size - 1})."
        )
    if readings[0] != readings[-1]:
        raise InputError(
            f"these whole numbers could be actions of {name} or their positions. "
            f"Give the actions with a decimal point, as in {float(numbers.max())}."
        )
    return readings[0]


def _position(action: Any, labels: Mapping[str, int], game: Game, player: int) -> int:
    if isinstance(action, str):
        if action in labels:
            return labels[action]
        if game.is_table:
            raise unknown(f"action of {game.names[player]}", action, labels)
        try:
            action = float(action)  # The keys of a table in a file are text.
        except ValueError:
            raise unknown(f"action of {game.names[player]}", action, labels) from None
    menu = game.sets[player]
    ranges = np.where(menu.upper > menu.lower, menu.upper - menu.lower, 1.0)
    distances = np.linalg.norm((menu.points - as_array(action, "an action", (menu.dimension,))) / ranges, axis=1)
    nearest = int(distances.argmin())
    gaps = np.linalg.norm((menu.points - menu.points[nearest]) / ranges, axis=1)
    if distances[nearest] > TYPING_ERROR * gaps[gaps > 0].min(initial=1.0):
        raise InputError(
            f"{action!r:.40} is no action of {game.names[player]} ({_span(game, player)}). "
            f"The nearest is {game.action_label(player, nearest)}."
        )
    return nearest


def _span(game: Game, player: int) -> str:
    return f"{game.action_label(player, 0)} to {game.action_label(player, game.shape[player] - 1)}"
