"""Side payments. A policy is a list of them, and turns a game into another game."""

import ast
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cajole.checks import as_array, settle
from cajole.errors import InputError, at, unknown
from cajole.games.auction import MOST_MONEY, Auction
from cajole.games.finite import FiniteGame
from cajole.games.formula import Formula, evaluate

MOST_PROFILES_CHECKED = 1 << 16
PROFILES_SAMPLED = 1 << 12

Game = FiniteGame | Auction
Profiles = Sequence[int | np.ndarray]
"""Each player's action indices, as numbers or as arrays that broadcast together."""


@dataclass(frozen=True, eq=False)
class Payment:
    """In each round `payer` pays `payee` an `amount` that depends on what was played.

    Players are named, or numbered from 1. The amount is a number, an array of the game's shape (an axis may have
    length 1), or a formula: of the bids b1, b2, ... and fixed values v1, v2, ... in an auction, and of the 0-based
    action indices a1, a2, ... in a finite game.
    """

    payer: int | str
    payee: int | str
    amount: Any

    def __post_init__(self) -> None:
        if isinstance(self.amount, Formula):
            settle(self, amount=self.amount.text)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Payment)
            and (self.payer, self.payee) == (other.payer, other.payee)
            and np.array_equal(self.amount, other.amount)
        )

    def __hash__(self) -> int:
        return hash((self.payer, self.payee))


class Transfer:
    """A payment checked against its game: `payer` and `payee` are indices from 0, and the amount is ready to use."""

    def __init__(self, payment: Payment, game: Game, parameters: Mapping[str, float]) -> None:
        self.game = game
        self.payer, self.payee = player_index(game, payment.payer), player_index(game, payment.payee)
        if self.payer == self.payee:
            raise InputError(f"{game.players[self.payer]} is both payer and payee. Name another player.")
        letter = "b" if isinstance(game, Auction) else "a"
        self.variables = {f"{letter}{player + 1}": player for player in range(len(game.shape))}
        self.constants = {**_fixed_values(game), **parameters}
        if clashes := self.variables.keys() & parameters.keys():
            raise InputError(f"the parameter {min(clashes)} has the name of a player's action. Rename it.")
        self.resolution = game.resolution if isinstance(game, Auction) else 0.0
        self._surveyed: dict[ast.expr, tuple[list[int], int]] = {}
        self.amount: ast.expr | np.ndarray
        if isinstance(payment.amount, str):
            self.amount = self._checked_tree(Formula(payment.amount))
        else:
            self.amount = _checked_array(payment.amount, game.shape)
        self.checked_amounts(_profiles_to_check(game.shape, self.players))

    @cached_property
    def players(self) -> list[int]:
        """Whose actions the amount depends on."""
        return self.players_in(self.amount)

    def players_in(self, part: ast.expr | np.ndarray) -> list[int]:
        """Whose actions a part of the amount depends on."""
        if isinstance(part, np.ndarray):
            return [player for player, length in enumerate(part.shape) if length > 1]
        return self._survey(part)[0]

    def length_of(self, part: ast.expr | np.ndarray) -> int:
        """How many numbers, names and operations a part of the amount has."""
        return 1 if isinstance(part, np.ndarray) else self._survey(part)[1]

    def _survey(self, part: ast.expr) -> tuple[list[int], int]:
        """Remembered for each node, since splitting a long formula asks about all of its parts."""
        known = self._surveyed
        unseen = [] if part in known else [(part, _children(part))]
        for _, children in unseen:
            unseen.extend((child, _children(child)) for child in children if child not in known)
        for node, children in reversed(unseen):
            read = {self.variables[node.id]} if isinstance(node, ast.Name) and node.id in self.variables else set()
            length = 1
            for child in children:
                read.update(known[child][0])
                length += known[child][1]
            known[node] = sorted(read), length
        return known[part]

    def amounts(self, profiles: Profiles, part: ast.expr | np.ndarray | None = None) -> np.ndarray:
        """The amount, or a part of its formula, at `profiles`."""
        part = self.amount if part is None else part
        if isinstance(part, np.ndarray):
            return part[tuple(action if n > 1 else 0 for action, n in zip(profiles, part.shape, strict=False))]
        names = list(self.variables)
        played = {names[i]: self.action_values(i)[profiles[i]] for i in self.players_in(part)}
        return np.asarray(evaluate(part, {**self.constants, **played}, self.resolution), float)

    def action_values(self, player: int) -> np.ndarray:
        """What a formula reads for each action of `player`."""
        return self.game.bids[player] if isinstance(self.game, Auction) else np.arange(self.game.shape[player]) * 1.0

    def checked_amounts(self, profiles: Profiles) -> np.ndarray:
        """The amounts at `profiles`, refused if any is negative or undefined."""
        amounts, *actions = np.broadcast_arrays(self.amounts(profiles), *(profiles[i] for i in self.players))
        rounding = max(self.resolution, 1e-14 * min(amounts.max(), MOST_MONEY))
        wrong = ~((amounts >= -rounding) & (amounts <= MOST_MONEY))
        if wrong.any():
            names, first = list(self.variables), wrong.argmax()
            where = ", ".join(
                f"{names[player]} = {self.action_values(player)[played.flat[first]]:g}"
                for player, played in zip(self.players, actions, strict=True)
            )
            raise InputError(
                f"the amount is {amounts.flat[first]:g}{' at ' + where if where else ''}, and must be a number from 0 "
                f"to {MOST_MONEY:g}. Money that flows back is a payment of its own; max(0, ...) cuts off the rest."
            )
        return amounts

    def _checked_tree(self, formula: Formula) -> ast.expr:
        for name in sorted(formula.names - self.variables.keys() - self.constants.keys()):
            raise unknown("name", name, [*self.variables, *self.constants])
        for node in ast.walk(formula.tree):
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                for test, left, right in zip(node.ops, sides, sides[1:], strict=False):
                    if isinstance(test, ast.Eq | ast.NotEq):
                        self._check_named_action(left, right)
                        self._check_named_action(right, left)
        return formula.tree

    def _check_named_action(self, variable: ast.expr, named: ast.expr) -> None:
        """A policy that waits for a bid that nobody can make would silently never pay."""
        if isinstance(variable, ast.Name) and variable.id in self.variables and not self.players_in(named):
            wanted = float(evaluate(named, self.constants, self.resolution))
            available = self.action_values(self.variables[variable.id])
            nearest = available[np.abs(available - wanted).argmin()]
            if not abs(nearest - wanted) <= self.resolution:
                raise InputError(
                    f"{variable.id} is never {wanted:g}: it runs from 0 to {available[-1]:g} in steps of "
                    f"{self.game.tick if isinstance(self.game, Auction) else 1:g}. The nearest is {nearest:g}."
                )


def as_payments(given: Any) -> tuple[Payment, ...]:
    """One payment or several, as a tuple."""
    payments = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for payment in payments:
        if not isinstance(payment, Payment):
            raise InputError(f"expected a Payment(payer, payee, amount), got {payment!r:.60}.")
    return payments


def transfers(game: Game, payments: Iterable[Payment], parameters: Mapping[str, float] | None = None) -> list[Transfer]:
    """`payments`, checked against `game`."""
    checked = []
    for number, payment in enumerate(as_payments(payments), 1):
        with at(f"payment {number}"):
            checked.append(Transfer(payment, game, parameters or {}))
    return checked


def paid(game: FiniteGame, payments: Iterable[Payment], parameters: Mapping[str, float] | None = None) -> FiniteGame:
    """The game whose payoffs are net of `payments`."""
    return net_table(game, transfers(game, payments, parameters))


def net_table(table: FiniteGame, checked: Sequence[Transfer]) -> FiniteGame:
    """`table` net of transfers that were checked against it, or against the auction that it tabulates."""
    if not checked:
        return table
    profiles, amounts = np.indices(table.shape, sparse=True), []
    for number, transfer in enumerate(checked, 1):
        with at(f"payment {number}"):
            amounts.append((transfer.payer, transfer.payee, transfer.checked_amounts(profiles)))
    return table.net_of(amounts)


def player_index(game: Game, player: int | str) -> int:
    """The index from 0 of a player who is named, or numbered from 1."""
    if isinstance(player, str):
        if player not in game.players:
            raise unknown("player", player, game.players)
        return game.players.index(player)
    if isinstance(player, bool) or player not in range(1, len(game.players) + 1):
        raise InputError(f"there is no player {player}. Players are numbered from 1 to {len(game.players)}.")
    return int(player) - 1


def profiles_of(shape: Sequence[int], players: Sequence[int]) -> list[int | np.ndarray]:
    """Every profile of `players`, one axis each in the order given, with the others at action 0."""
    axes = dict(zip(players, np.indices([shape[player] for player in players], sparse=True), strict=True))
    return [axes.get(player, 0) for player in range(len(shape))]


def _children(node: ast.expr) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _fixed_values(game: Game) -> dict[str, float]:
    values = game.values if isinstance(game, Auction) else ()
    return {f"v{number}": value for number, value in enumerate(values, 1) if isinstance(value, float)}


def _checked_array(amount: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = as_array(amount, "the amount")
    fits = array.ndim == len(shape) and all(n in (1, wanted) for n, wanted in zip(array.shape, shape, strict=True))
    if array.ndim and not fits:
        raise InputError(
            f"the amount has shape {array.shape}, and the game {shape}. "
            "Give it one axis for each player, of length 1 where her action does not matter."
        )
    return array


def _profiles_to_check(shape: tuple[int, ...], players: list[int]) -> Profiles:
    """All profiles if they are few, or else a sample rich in extreme ones. Simulation checks each one that it meets."""
    if math.prod(shape[player] for player in players) <= MOST_PROFILES_CHECKED:
        return profiles_of(shape, players)
    draws = dict(
        zip(players, np.random.default_rng(0).uniform(-0.5, 1.5, (len(players), PROFILES_SAMPLED)), strict=True)
    )
    return [np.clip(draws.get(player, 0) * count, 0, count - 1).astype(int) for player, count in enumerate(shape)]
