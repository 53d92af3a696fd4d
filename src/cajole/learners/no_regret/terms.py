"""Payoffs and payments as sums of products of small tables, so that no table of all profiles is needed.

For one player a product is a number that her rivals set times a row over her own actions. Products that do not read
her action cannot change what she learns and are left out; those that read nothing else are summed once.
"""

import ast
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cajole.games.payment import Transfer, profiles_of
from cajole.learners.no_regret.kernels.lanes import LANES
from cajole.learners.no_regret.kernels.programs import assemble
from cajole.learners.no_regret.kernels.records import AXIS, FACTOR, OPERATION, Heap

SMALL_TABLE = 1 << 14
LARGE_TABLE = 1 << 21
# Cells times the length of their formulas, which bounds both the time and the memory that large tables take.
WORK_ON_LARGE_TABLES = 1 << 26
MOST_PRODUCTS = 16
MOST_SPLITTING_DEPTH = 200

Record = dict[str, Any]
Part = ast.expr | np.ndarray


class Product(NamedTuple):
    coefficient: float
    parts: tuple[Part, ...]


def products(transfer: Transfer, part: Part, depth: int = 0) -> list[Product]:
    """`part` as a sum of products, multiplied out as far as that keeps the sum short."""
    if not transfer.players_in(part):
        return [Product(float(transfer.amounts([0] * len(transfer.game.shape), part)), ())]

    def of(operand: ast.expr, sign: int = 1) -> list[Product]:
        return [Product(sign * coefficient, parts) for coefficient, parts in products(transfer, operand, depth + 1)]

    match part if depth < MOST_SPLITTING_DEPTH and len(transfer.players_in(part)) > 1 else None:
        case ast.BinOp(op=ast.Add() | ast.Sub()) as whole:
            return [product for sign, summand in _summands(transfer, whole) for product in of(summand, sign)]
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            factors = [left, right]
        case ast.BinOp(left=left, op=ast.Div(), right=right) if not isinstance(left, ast.Constant):
            factors = [left, ast.BinOp(ast.Constant(1.0), ast.Div(), right)]
        case ast.BoolOp(op=ast.And(), values=values):
            factors = [ast.BoolOp(ast.Or(), [value, ast.Constant(0.0)]) for value in values]
        case _:
            return [Product(1.0, (part,))]
    result = [Product(1.0, ())]
    for factor in factors:
        split = of(factor)
        split = split if len(result) * len(split) <= MOST_PRODUCTS else [Product(1.0, (factor,))]
        result = [Product(a.coefficient * b.coefficient, a.parts + b.parts) for a in result for b in split]
    return result


def _summands(transfer: Transfer, rest: ast.expr) -> list[tuple[int, ast.expr]]:
    """The signed terms of a sum. A long one is a deep tree, so it is walked in a loop."""
    summands = []
    while isinstance(rest, ast.BinOp) and isinstance(rest.op, ast.Add | ast.Sub) and len(transfer.players_in(rest)) > 1:
        summands.append((-1 if isinstance(rest.op, ast.Sub) else 1, rest.right))
        rest = rest.left
    return [(1, rest), *reversed(summands)]


class Tabulator:
    """Lays out terms for a game of `shape`, with large tables only while a budget lasts."""

    def __init__(self, shape: Sequence[int], heap: Heap) -> None:
        self.shape, self.heap = shape, heap
        self.budget = WORK_ON_LARGE_TABLES
        self.stack_rows = 0
        self._splits: dict[Transfer, list[Product]] = {}

    def total_of_table(self, table: np.ndarray, slot: int) -> Record:
        """The term that adds a table over all players to the total at `slot`."""
        return self._term(1.0, [self._table(table, range(len(self.shape)))], slot=slot, closes=True)

    def total_of_transfer(self, transfer: Transfer, slot: int) -> list[Record]:
        """The terms that add a transfer's amount to the total at `slot`."""
        whole = self._cells(transfer.players) <= SMALL_TABLE
        split = [Product(1.0, (transfer.amount,))] if whole else self._split(transfer)
        terms = [
            self._term(weight, [self._factor(transfer, part) for part in parts], slot=slot) for weight, parts in split
        ]
        return [*terms[:-1], {**terms[-1], "closes": True}]

    def fee(self, transfer: Transfer, player: int, slot: int) -> Record:
        """The term for a transfer that reads no action but `player`'s: one table over her actions."""
        return self._term(1.0, [self._table(self._tabulate(transfer, transfer.amount, [player]), [player])], slot=slot)

    def rows_of_table(self, table: np.ndarray, player: int, whole: bool) -> Record:
        """The term for a player's payoff table. Unless it is wanted `whole`, rows may be off by a constant."""
        rivals = [rival for rival in range(len(self.shape)) if rival != player]
        row, span = self._rows(np.moveaxis(table, player, -1), rivals, whole)
        return self._term(1.0, [row], rivals, **span)

    def rows_of_transfer(self, transfer: Transfer, player: int, whole: bool) -> tuple[np.ndarray, list[Record]]:
        """What a transfer adds to its payer's or payee's payoffs: a fixed row, and terms that her rivals move."""
        fixed, terms = np.zeros(self.shape[player]), []
        for coefficient, parts in self._split(transfer):
            coefficient *= 1 if player == transfer.payee else -1
            own = [part for part in parts if player in transfer.players_in(part)]
            if not (own or whole) or coefficient == 0:
                continue
            row = reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), own) if own else ast.Constant(1.0)  # type: ignore[arg-type]
            rivals = sorted({rival for part in parts for rival in transfer.players_in(part)} - {player})
            if not rivals:
                fixed += coefficient * transfer.amounts(profiles_of(self.shape, [player]), row)
                continue
            numbers = [self._factor(transfer, part) for part in parts if player not in transfer.players_in(part)]
            axes = [*(rival for rival in transfer.players_in(row) if rival != player), player]
            if self._affords(transfer, row, axes):
                factor, span = self._rows(self._tabulate(transfer, row, axes), axes[:-1], whole)
            else:
                factor, span = self._program(transfer, row, player), {"high": self.shape[player]}
            terms.append(self._term(coefficient, [*numbers, factor], rivals, **span))
        return fixed, terms

    def _split(self, transfer: Transfer) -> list[Product]:
        """The products, unless one small table would do for many, or multiplying out has swollen a long formula."""
        if transfer not in self._splits:
            self._splits[transfer] = products(transfer, transfer.amount)
        split = self._splits[transfer]
        whole = len(split) >= MOST_PRODUCTS and self._cells(transfer.players) <= SMALL_TABLE
        length = sum(transfer.length_of(part) for _, parts in split for part in parts)
        whole |= length > 2 * transfer.length_of(transfer.amount) + 500
        return [Product(1.0, (transfer.amount,))] if whole else split

    def _term(self, coefficient: float, factors: list[Record], rivals: Sequence[int] = (), **fields: int) -> Record:
        return {
            "coefficient": coefficient,
            "factors": self.heap.records(FACTOR, factors),
            "factor_count": len(factors),
            "rivals": self.heap.keep(np.array(rivals, np.int64)),
            "rival_count": len(rivals),
            "rival_list": rivals,
            **fields,
        }

    def _factor(self, transfer: Transfer, part: Part) -> Record:
        axes = transfer.players_in(part)
        if self._affords(transfer, part, axes):
            return self._table(self._tabulate(transfer, part, axes), axes)
        return self._program(transfer, part, None)

    def _cells(self, players: Sequence[int]) -> int:
        return math.prod(self.shape[player] for player in players)

    def _affords(self, transfer: Transfer, part: Part, axes: Sequence[int]) -> bool:
        cells = self._cells(axes)
        if isinstance(part, np.ndarray) or len(axes) <= 1 or cells <= SMALL_TABLE:
            return True
        work = cells * transfer.length_of(part)
        if cells > LARGE_TABLE or work > self.budget:
            return False
        self.budget -= work
        return True

    def _tabulate(self, transfer: Transfer, part: Part, axes: Sequence[int]) -> np.ndarray:
        amounts = transfer.amounts(profiles_of(self.shape, axes), part)
        return np.broadcast_to(amounts, [self.shape[axis] for axis in axes])

    def _table(self, table: np.ndarray, players: Sequence[int]) -> Record:
        strides = [math.prod(table.shape[axis + 1 :]) for axis in range(len(players))]
        axes = [{"player": player, "stride": stride} for player, stride in zip(players, strides, strict=True)]
        # Lanes read past the end of a row, and so past the end of the last one.
        padded = np.append(table, np.zeros(LANES))
        return {"table": self.heap.keep(padded), "axes": self.heap.records(AXIS, axes), "axis_count": len(axes)}

    def _rows(self, table: np.ndarray, rivals: Sequence[int], whole: bool) -> tuple[Record, Record]:
        """Rows less their first or last entry, whichever leaves the shorter span of actions that are not all zero."""
        choices = []
        for rows in [table] if whole else [table - table[..., :1], table - table[..., -1:]]:
            used = np.flatnonzero(rows.reshape(-1, rows.shape[-1]).any(0))
            choices.append((rows, used[0] // LANES * LANES, used[-1] + 1) if used.size else (rows, 0, 0))
        rows, low, high = min(choices, key=lambda choice: (choice[2] - choice[1] + LANES - 1) // LANES)
        return self._table(rows, rivals), {"low": low, "high": high}

    def _program(self, transfer: Transfer, tree: Any, own: int | None) -> Record:
        operations = assemble(tree, transfer, own, self.heap)
        self.stack_rows = max(self.stack_rows, 2 + max(operation["slot"] for operation in operations))
        return {"operations": self.heap.records(OPERATION, operations), "operation_count": len(operations)}
