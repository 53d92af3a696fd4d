"""Amounts as sums of products of small tables, so that no table of all profiles is needed.

A table is indexed by some entries of the round's situation, its *axes*. For one player, a product is a number that the
situation sets times a row over her own ticks. Products that her tick cannot change teach her nothing, and are left out.
"""

import ast
import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from cajole.simulation.hedge.description import Amount, Description, UnsuitedError
from cajole.simulation.hedge.expressions import SMALL_TABLE, Expressions, Part, Product

# 16 MB. Two bidders with 1,001 bids each fit.
LARGE_TABLE = 1 << 21
# Entries times the length of their formulas, over all large tables: about a tenth of a second.
WORK_ON_LARGE_TABLES = 1 << 26

AXIS = np.dtype([("entry", "u4"), ("stride", "u4")])
# A table's axes end with one of stride 0.
FACTOR = np.dtype([("start", "u4"), ("first_axis", "u4")])
# A coefficient times factors. In a player's term, the factor at `stop_factor` is her row, which is zero outside the
# ticks from `first_tick` to `stop_tick`.
TERM = np.dtype(
    [
        ("coefficient", "f8"),
        *[(name, "u4") for name in ("first_factor", "stop_factor", "first_tick", "stop_tick")],
        ("reads_wins", "?"),
    ],
    align=True,
)


class Terms(NamedTuple):
    """All terms, their factors, the axes of those, and the entries of their tables, end to end."""

    terms: np.ndarray
    factors: np.ndarray
    axes: np.ndarray
    tables: np.ndarray


class Tabulator:
    """Collects terms. Each method appends some, and a range of terms is told by `count` before and after."""

    def __init__(self, game: Description) -> None:
        self.expressions = Expressions(game)
        self._products = {amount: self.expressions.products(amount.expression) for amount in game.amounts}
        self._terms: list[tuple[float, int, int, int, int, bool]] = []
        self._factors: list[tuple[int, int]] = []
        self._axes: list[tuple[int, int]] = []
        self._tables: list[np.ndarray] = []
        self._entries, self._work_left = 0, WORK_ON_LARGE_TABLES

    @property
    def count(self) -> int:
        """How many terms there are so far."""
        return len(self._terms)

    def arrays(self) -> Terms:
        """The terms, for the kernels."""
        tables = np.concatenate([np.zeros(0), *self._tables], axis=None)
        return Terms(np.array(self._terms, TERM), np.array(self._factors, FACTOR), np.array(self._axes, AXIS), tables)

    def add_total(self, amount: Amount) -> None:
        """Append terms whose sum is the amount."""
        is_small = self.expressions.size(self.expressions.reads(amount.expression)) <= SMALL_TABLE
        for coefficient, parts in [Product(1.0, (amount.expression,))] if is_small else self._products[amount]:
            self._terms.append((coefficient, *self._add_numbers(parts), 0, 0, False))

    def add_rows(self, amount: Amount, player: int) -> tuple[np.ndarray, set[int]]:
        """Append the terms by which an amount sets apart the ticks of its payer or payee.

        Returns:
            What it adds to each of her types and ticks whatever happens, and the entries that the terms read.
        """
        expressions, own_type = self.expressions, self.expressions.entry("type", player)
        fixed, read = np.zeros((expressions.sizes[own_type], expressions.sizes[player])), set()
        for coefficient, parts in self._products[amount]:
            signed = coefficient if player == amount.payee else -coefficient
            reads = expressions.reads(*parts)
            reads_wins = any(entry >= expressions.entry("win", 0) for entry in reads)
            if coefficient == 0 or not (player in reads or reads_wins):
                continue
            if reads <= {player, own_type}:
                fixed += signed * expressions.table(_product(parts), [own_type, player])
                continue
            numbers = self._add_numbers([part for part in parts if player not in expressions.reads(part)])
            row = _product([part for part in parts if player in expressions.reads(part)])
            axes = sorted(expressions.reads(row) - {player})
            rows = self._table(row, [*axes, player])
            # Between losing and winning the number changes, so the rows of such a term cannot be shifted.
            rows, first_tick, stop_tick = _nonzero_span(rows) if reads_wins else _shifted_to_shortest_span(rows)
            self._add_factor(rows, axes)
            self._terms.append((signed, *numbers, first_tick, stop_tick, reads_wins))
            read |= reads
        return fixed, read

    def _add_numbers(self, parts: Sequence[Part]) -> tuple[int, int]:
        first = len(self._factors)
        for part in parts:
            axes = sorted(self.expressions.reads(part))
            self._add_factor(self._table(part, axes), axes)
        return first, len(self._factors)

    def _add_factor(self, table: np.ndarray, axes: Sequence[int]) -> None:
        self._factors.append((self._entries, len(self._axes)))
        self._axes += [(entry, math.prod(table.shape[rank + 1 :])) for rank, entry in enumerate(axes)]
        self._axes.append((0, 0))
        self._tables.append(table)
        self._entries += table.size

    def _table(self, part: Part, axes: Sequence[int]) -> np.ndarray:
        size = self.expressions.size(axes)
        if not isinstance(part, np.ndarray) and len(axes) > 1 and size > SMALL_TABLE:
            self._work_left -= size * self.expressions.length(part)
            if size > LARGE_TABLE or self._work_left < 0:
                raise UnsuitedError("a part of an amount reads too much to be tabulated")
        return self.expressions.table(part, axes)


def _product(parts: Sequence[Part]) -> Part:
    """An array is never split, so it only ever comes alone."""
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), parts) if parts else ast.Constant(1.0)  # type: ignore[arg-type]


def _nonzero_span(rows: np.ndarray) -> tuple[np.ndarray, int, int]:
    used = np.flatnonzero(rows.reshape(-1, rows.shape[-1]).any(axis=0))
    return (rows, used[0], used[-1] + 1) if used.size else (rows, 0, 0)


def _shifted_to_shortest_span(rows: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Only differences between a player's ticks matter, so each row may lose its first or its last entry."""
    choices = _nonzero_span(rows - rows[..., :1]), _nonzero_span(rows - rows[..., -1:])
    return min(choices, key=lambda choice: choice[2] - choice[1])
