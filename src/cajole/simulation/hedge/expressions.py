"""Evaluates the amounts of a game, and splits them into sums of products.

A round's *situation* is a vector of indices: each player's tick, then each player's type, then each player's *win
level* (0 if she loses, and otherwise the number of bidders who share the win). An amount reads some of its entries.
"""

import ast
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cajole.games.formula import evaluate
from cajole.simulation.hedge.description import Description, UnsuitedError

KINDS = ("tick", "type", "win")

# A table of this many entries is made in about the time that it takes to split a formula, and fits the second cache.
SMALL_TABLE = 1 << 14
# Multiplying out stops at this many products, since each costs a few nanoseconds in every round.
MOST_PRODUCTS = 16
# Multiplying out may double a formula's length and add this much, which is quick to tabulate whatever the formula.
SPARE_LENGTH = 500
# Well within Python's limit on recursion.
MOST_SPLITTING_DEPTH = 200

Part = ast.expr | np.ndarray


class Product(NamedTuple):
    """A coefficient times parts of an amount."""

    coefficient: float
    parts: tuple[Part, ...]


class Expressions:
    """Evaluates and splits the amounts of a game."""

    def __init__(self, game: Description) -> None:
        self.players, self.resolution = len(game.players), game.resolution
        win_levels = self.players + 1 if game.sale and game.sale.split_ties else 2
        self.sizes = [*game.shape, *(player.types for player in game.players), *[win_levels] * self.players]
        shares = np.append(0, 1 / np.arange(1, win_levels))
        self._constants, self._variables = dict(game.constants), {}
        for name, (kind, player, values) in game.variables.items():
            entry, values = self.entry(kind, player), shares if values is None else values
            if self.sizes[entry] == 1:
                self._constants[name] = float(values[0])
            else:
                self._variables[name] = entry, values
        self._surveyed: dict[ast.expr, tuple[frozenset[int], int]] = {}

    def entry(self, kind: str, player: int) -> int:
        """Where the situation holds a player's tick, type or win level."""
        return KINDS.index(kind) * self.players + player

    def reads(self, *parts: Part) -> set[int]:
        """The entries of the situation that any of `parts` depends on."""
        return {entry for part in parts for entry in self._survey(part)[0]}

    def length(self, *parts: Part) -> int:
        """How many numbers, names and operations `parts` have."""
        return sum(self._survey(part)[1] for part in parts)

    def size(self, axes: Sequence[int] | set[int]) -> int:
        """How many entries a table over `axes` has."""
        return math.prod(self.sizes[axis] for axis in axes)

    def table(self, part: Part, axes: Sequence[int]) -> np.ndarray:
        """A part at every index of `axes`, which include all that it reads."""
        shape = [self.sizes[axis] for axis in axes]
        indices = dict(zip(axes, np.indices(shape, sparse=True), strict=True))
        if isinstance(part, np.ndarray):
            table = part[tuple(indices[player] if length > 1 else 0 for player, length in enumerate(part.shape))]
        else:
            read = {
                name: values[indices[entry]] for name, (entry, values) in self._variables.items() if entry in indices
            }
            table = evaluate(part, self._constants | read, self.resolution)
        if not np.isfinite(table).all():
            raise UnsuitedError("a part of an amount is undefined somewhere")
        return np.broadcast_to(np.asarray(table, float), shape)

    def products(self, whole: Part) -> list[Product]:
        """`whole` as a sum of products, unless one small table does for many, or a long formula would swell."""
        split = self._multiplied_out(whole, 0)
        many = len(split) >= MOST_PRODUCTS and self.size(self.reads(whole)) <= SMALL_TABLE
        swollen = sum(self.length(*parts) for _, parts in split) > 2 * self.length(whole) + SPARE_LENGTH
        return [Product(1.0, (whole,))] if many or swollen else split

    def _multiplied_out(self, part: Part, depth: int) -> list[Product]:
        def of(operand: ast.expr, sign: int = 1) -> list[Product]:
            return [Product(sign * weight, parts) for weight, parts in self._multiplied_out(operand, depth + 1)]

        if not self.reads(part):
            return [Product(float(self.table(part, [])), ())]
        if len(self.reads(part)) == 1 or depth >= MOST_SPLITTING_DEPTH:
            return [Product(1.0, (part,))]
        match part:
            case ast.BinOp(op=ast.Add() | ast.Sub()) as whole:
                return [product for sign, summand in self._summands(whole) for product in of(summand, sign)]
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                factors = [left, right]
            case ast.BinOp(left=left, op=ast.Div(), right=right) if not isinstance(left, ast.Constant):
                factors = [left, ast.BinOp(ast.Constant(1.0), ast.Div(), right)]
            case ast.BoolOp(op=ast.And(), values=values):
                # `value or 0` is 1 where the value holds and 0 where not.
                factors = [ast.BoolOp(ast.Or(), [value, ast.Constant(0.0)]) for value in values]
            case _:
                return [Product(1.0, (part,))]
        result = [Product(1.0, ())]
        for factor in factors:
            split = of(factor)
            if len(result) * len(split) > MOST_PRODUCTS:
                split = [Product(1.0, (factor,))]
            result = [Product(a.coefficient * b.coefficient, a.parts + b.parts) for a in result for b in split]
        return result

    def _summands(self, rest: ast.expr) -> list[tuple[int, ast.expr]]:
        """The signed terms of a sum. A long one is a deep tree, so it is walked in a loop."""
        summands = []
        while isinstance(rest, ast.BinOp) and isinstance(rest.op, ast.Add | ast.Sub) and len(self.reads(rest)) > 1:
            summands.append((-1 if isinstance(rest.op, ast.Sub) else 1, rest.right))
            rest = rest.left
        return [(1, rest), *reversed(summands)]

    def _survey(self, part: Part) -> tuple[frozenset[int], int]:
        """What a part reads, and its length. Kept for each node, since splitting asks about all of them."""
        if isinstance(part, np.ndarray):
            return frozenset(player for player, length in enumerate(part.shape) if length > 1), 1
        known = self._surveyed
        unseen = [] if part in known else [(part, _operands(part))]
        # The list grows as it is walked, so that each node comes before its operands, and nothing recurses.
        for _, operands in unseen:
            unseen.extend((operand, _operands(operand)) for operand in operands if operand not in known)
        for node, operands in reversed(unseen):
            read = [self._variables[node.id][0]] if isinstance(node, ast.Name) and node.id in self._variables else []
            surveys = [known[operand] for operand in operands]
            known[node] = frozenset(read).union(*(reads for reads, _ in surveys)), 1 + sum(n for _, n in surveys)
        return known[part]


def _operands(node: ast.expr) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
