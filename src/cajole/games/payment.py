"""Side payments. A policy is a list of them, and turns a game into another game."""

import ast
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from cajole.checks import MOST_MAGNITUDE, as_array, check_known, settle
from cajole.engine.symbolic import is_symbolic
from cajole.engine.tables import lookup
from cajole.errors import InputError, at, listing
from cajole.games.auction.samples import keenest_values, moves_rich_in_ends
from cajole.games.formula import Formula, evaluate
from cajole.games.game import Game, State

MOST_PROFILES_CHECKED = 1 << 16
PROFILES_SAMPLED = 1 << 12
"""Where there are more profiles than can be checked, or values are random, an amount is checked at so many."""
ROUNDING = 1e-14
"""An amount may fall below 0 by this share of the largest, as 0.3 - 3 * 0.1 does."""

Profiles = Sequence[int | np.ndarray]
"""Each player's action indices, as numbers or as arrays that broadcast together."""


@dataclass(frozen=True, eq=False)
class Payment:
    """In each round `payer` pays `payee` an `amount` that depends on what was played.

    Attributes:
        payer: Her name or, as in a scenario file, her number from 1.
        payee: The same.
        amount: A number, an array of the game's shape (an axis may have length 1), or a formula. That reads a market's
            coordinates; a table's action indices a1, a2, ...; or an auction's bids b1, b2, ..., its values or costs
            v1, v2, ..., and w1, w2, ..., which are 1 for a bidder who wins anything and otherwise 0.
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
    """A payment checked against its game, whose amount is ready to use.

    Attributes:
        payer: Her position, from 0.
        payee: The same.
        amount: The tree of a formula, or an array.
        variables: The name of each coordinate, with the position of its player.
        rounding: How far below 0 an amount may be, and yet count as 0.
        drawn: The random values that the amount reads, each with the position of its bidder.
        reads_winners: Whether it reads who won.
    """

    def __init__(self, payment: Payment, game: Game, parameters: Mapping[str, float]) -> None:
        self.game = game
        self.payer, self.payee = player_index(game, payment.payer), player_index(game, payment.payee)
        if self.payer == self.payee:
            raise InputError(f"{game.names[self.payer]} is both payer and payee. Name another player.")
        self.variables = dict(zip(game.formula_names, game.owners.tolist(), strict=True))
        self.parameters, self.constants = parameters, {**game.parameters, **parameters}
        if clashes := self.variables.keys() & parameters.keys():
            raise InputError(f"the parameter {min(clashes)} has the name of a player's action. Rename it.")
        self.resolution = self.rounding = game.resolution
        # Only where each picks one number from a list can amounts be checked, or given, by profile.
        self._indexed = game.finite and game.dimension == len(game.names)
        formula = Formula(payment.amount) if isinstance(payment.amount, str) else None
        self._names = formula.names - self.constants.keys() if formula else set()
        bidders = range(len(game.names)) if game.auction else ()
        self.drawn = {f"v{bidder + 1}": bidder for bidder in bidders if f"v{bidder + 1}" in self._names}
        self.reads_winners = any(f"w{bidder + 1}" in self._names for bidder in bidders)
        self.amount: ast.expr | np.ndarray
        if formula:
            self.amount = self._checked_tree(formula)
        elif self._indexed or not np.ndim(payment.amount):
            self.amount = _checked_array(payment.amount, game.shape)
        else:
            raise InputError(
                "an array of amounts needs a game in which each picks one number from a list. Use a formula."
            )
        if not is_symbolic([self.amount, *self.constants.values()]):
            self._check_sample()

    def amount_in(self, values: State, actions: Sequence[Any], state: State | None = None) -> Any:
        """The amount in a round. The arguments are those of `Game.variables`; luck that is None counts as expected."""
        return sum(chance * self.amount_at(variables) for chance, variables in self._draws(values, actions, state))

    def amount_at(self, variables: Mapping[str, Any]) -> Any:
        """The amount, from what `Game.variables` gives."""
        if isinstance(self.amount, ast.expr):
            return evaluate(self.amount, {**self.constants, **self._read(variables)}, self.resolution)
        axes = zip(self.game.sets, self.game.formula_names, self.amount.shape, strict=False)
        return lookup(self.amount, tuple(menu.index_of(variables[name]) if n > 1 else 0 for menu, name, n in axes))

    def checked_in(self, values: State, actions: Sequence[Any], state: State | None = None) -> Any:
        """`amount_in` for plain arrays that broadcast, refused if it can be negative or undefined there."""
        draws = self._draws(values, actions, state)
        return sum(chance * self._checked_at(variables, chance > 0) for chance, variables in draws)

    def _draws(self, values: State, actions: Sequence[Any], state: State | None) -> list[tuple[Any, dict[str, Any]]]:
        """The variables for each way in which a tie may fall, with its chance."""
        auction = self.game.auction
        if not (auction and self.reads_winners and values["luck"] is None):
            return [(1.0, self.game.variables(values, actions, state))]
        return [
            (chance, self.game.variables({**values, "luck": luck}, actions, state))
            for luck, chance in auction.tie_draws(actions, state)
        ]

    def _read(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        return {name: variables[name]() if callable(variables[name]) else variables[name] for name in self._names}

    def _checked_at(self, variables: Mapping[str, Any], possible: Any) -> np.ndarray:
        read = {name: variables[name] for name, player in self.variables.items() if player in self.players}
        read |= dict(sorted(self._read(variables).items()))
        amounts = np.where(possible, self.amount_at({**variables, **read}), 0.0)
        amounts, *columns = np.broadcast_arrays(amounts, *read.values())
        rounding = max(self.resolution, ROUNDING * min(amounts.max(), MOST_MAGNITUDE))
        wrong = ~((amounts >= -rounding) & (amounts <= MOST_MAGNITUDE))
        if wrong.any():
            first = wrong.argmax()
            where = listing([f"{name} = {column.flat[first]:g}" for name, column in zip(read, columns, strict=True)])
            raise InputError(
                f"the amount is {amounts.flat[first]:g}{' at ' + where if where else ''}, and must be a number from 0 "
                f"to {MOST_MAGNITUDE:g}. Money that flows back is a payment of its own; max(0, ...) cuts off the rest."
            )
        return amounts

    def _check_sample(self) -> None:
        """A market's learners may never go where a formula turns negative, so there only the rounds played count."""
        auction = self.game.auction
        if not self._indexed or (auction and self.reads_winners and is_symbolic(auction.limit)):
            return
        if auction and (self.drawn or self.reads_winners):
            amounts = self.checked_in(*auction.rounds_to_check)
        else:
            amounts = self.checked_amounts(_profiles_to_check(self.game.shape, self.players))
        self.rounding = max(self.resolution, ROUNDING * amounts.max())

    @cached_property
    def players(self) -> list[int]:
        """Whose actions the amount depends on."""
        if isinstance(self.amount, np.ndarray):
            return [player for player, length in enumerate(self.amount.shape) if length > 1]
        return sorted({owner for name, owner in self.variables.items() if self.reads_winners or name in self._names})

    def amounts(self, profiles: Profiles) -> np.ndarray:
        """The amounts at `profiles`. A random value stands where all bids are open, and a tie counts as expected."""
        return np.asarray(self.amount_in(*self._round_at(profiles)), float)

    def action_values(self, player: int) -> np.ndarray:
        """What a formula reads for each action of `player`."""
        return self.game.sets[player].points[:, 0]

    def checked_amounts(self, profiles: Profiles) -> np.ndarray:
        """The amounts at `profiles`, refused if any is negative or undefined."""
        return self.checked_in(*self._round_at(profiles))

    def _round_at(self, profiles: Profiles) -> tuple[State, list[Any]]:
        menus = zip(self.game.sets, profiles, strict=True)
        actions = [coordinate[played] for menu, played in menus for coordinate in menu.points.T]
        values = keenest_values(self.game.auction) if self.game.auction else self.game.sample_values()
        return values, actions

    def _checked_tree(self, formula: Formula) -> ast.expr:
        first_actions = [actions.lower for actions in self.game.sets]
        known = [*self.game.variables(self.game.sample_values(), list(np.concatenate(first_actions))), *self.parameters]
        check_known("name", sorted(formula.names), known)
        if not self._indexed or is_symbolic(list(self.constants.values())):
            return formula.tree
        for node in ast.walk(formula.tree):
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                for test, (left, right) in zip(node.ops, pairwise(sides), strict=True):
                    if isinstance(test, ast.Eq | ast.NotEq):
                        self._check_named_action(left, right)
                        self._check_named_action(right, left)
        return formula.tree

    def _check_named_action(self, variable: ast.expr, named: ast.expr) -> None:
        """A policy that waits for a bid that nobody can make would silently never pay."""
        if not (isinstance(variable, ast.Name) and variable.id in self.variables):
            return
        if not any(isinstance(node, ast.Name) and node.id in self._names for node in ast.walk(named)):
            wanted = float(evaluate(named, self.constants, self.resolution))
            available = self.action_values(self.variables[variable.id])
            nearest = available[np.abs(available - wanted).argmin()]
            if not abs(nearest - wanted) <= self.resolution:
                raise InputError(
                    f"{variable.id} is never {wanted:g}: it takes {len(available):,} value(s) from {available.min():g} "
                    f"to {available.max():g}. The nearest is {nearest:.12g}."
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


def player_index(game: Game, player: int | str) -> int:
    """The index from 0 of a player who is named, or numbered from 1."""
    if isinstance(player, str):
        return game.index(player)
    if isinstance(player, bool) or player not in range(1, len(game.names) + 1):
        raise InputError(f"there is no player {player}. Players are numbered from 1 to {len(game.names)}.")
    return int(player) - 1


def profiles_of(shape: Sequence[int], players: Sequence[int]) -> list[int | np.ndarray]:
    """Every profile of `players`, one axis each in the order given, with the others at action 0."""
    axes = dict(zip(players, np.indices([shape[player] for player in players], sparse=True), strict=True))
    return [axes.get(player, 0) for player in range(len(shape))]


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
    counts = np.array([[shape[player]] for player in players])
    sampled = moves_rich_in_ends(np.random.default_rng(0), np.repeat(counts, PROFILES_SAMPLED, axis=1))
    moves = dict(zip(players, sampled, strict=True))
    return [moves.get(player, 0) for player in range(len(shape))]
