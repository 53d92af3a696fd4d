"""Parts of a formula that read too many bids for a table become programs, which a kernel runs on lanes."""

import ast
import math
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from cajole.errors import InputError
from cajole.games.payment import Transfer
from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.lanes import (
    LANES,
    Lanes,
    filled,
    floats,
    integers,
    larger,
    load,
    shifted,
    smaller,
    store,
    where,
)
from cajole.learners.no_regret.kernels.ledger import width_for
from cajole.learners.no_regret.kernels.records import Heap, arena_at, factor_at, operation_at

MOST_OPERATIONS = 100_000

CONSTANT, ACTION, ADD, SUBTRACT, MULTIPLY, DIVIDE, MIN, MAX, ABS, EQUAL, UNEQUAL, LESS, AT_MOST, AND, OR = range(15)
POWER, EXP, LOG, SQRT, SIN, COS, TANH = range(15, 22)

_CALLS = {
    "min": MIN,
    "max": MAX,
    "abs": ABS,
    "exp": EXP,
    "log": LOG,
    "sqrt": SQRT,
    "sin": SIN,
    "cos": COS,
    "tanh": TANH,
}
_CODES: dict[type, int] = {ast.Add: ADD, ast.Sub: SUBTRACT, ast.Mult: MULTIPLY, ast.Div: DIVIDE, ast.Pow: POWER}
_CODES |= {ast.UAdd: ADD, ast.USub: SUBTRACT, ast.Not: EQUAL, ast.And: AND, ast.Or: OR}
_CODES |= {ast.Eq: EQUAL, ast.NotEq: UNEQUAL, ast.Lt: LESS, ast.Gt: LESS, ast.LtE: AT_MOST, ast.GtE: AT_MOST}


def assemble(tree: ast.expr, transfer: Transfer, own: int | None, heap: Heap) -> list[dict[str, Any]]:
    """The operations that leave `tree` at the bottom of the stack: a row over the actions of `own`, or one number."""
    operations: list[dict[str, Any]] = []
    masks: list[int] = []
    width = LANES if own is None else width_for(transfer.game.shape[own])
    # A long sum is a deep tree, so it is walked with a list and not by recursion.
    pending: list[Any] = [tree]
    operation: dict[str, Any]
    while pending:
        match item := pending.pop():
            case ast.Name(id=name) if name in transfer.variables:
                player = transfer.variables[name]
                values = heap.keep(np.concatenate([transfer.action_values(player), np.zeros(LANES)]))
                operation = {"code": ACTION, "player": player, "values": values, "left_mask": -(player == own)}
            case ast.Name(id=name):
                operation = {"code": CONSTANT, "constant": transfer.constants[name]}
            case ast.Constant(value=value):
                operation = {"code": CONSTANT, "constant": value}
            case (code, arity, resolution):
                right = masks.pop() if arity == 2 else 0
                operation = {"code": code, "left_mask": masks.pop(), "right_mask": right, "constant": resolution}
            case _:
                pending.extend(reversed(_postfix(item, transfer, own)))
                continue
        mask = operation.get("left_mask", 0) | operation.get("right_mask", 0)
        operations.append({**operation, "slot": len(masks), "length": width if mask else LANES})
        masks.append(mask)
        if len(operations) > MOST_OPERATIONS:
            raise InputError(
                f"a payment's formula takes over {MOST_OPERATIONS:,} steps. Nest fewer chained comparisons."
            )
    return operations


def _postfix(node: Any, transfer: Transfer, own: int | None) -> list[Any]:
    """A node as its operands and `(code, arity, resolution)` entries, in the order in which they are worked."""

    def fold(code: int, operands: list[list[Any]]) -> list[Any]:
        return reduce(lambda done, operand: [*done, *operand, (code, 2, 0.0)], operands)

    match node:
        case ast.BinOp():
            return fold(_CODES[type(node.op)], [[node.left], [node.right]])
        case ast.UnaryOp():
            return fold(_CODES[type(node.op)], [[ast.Constant(0.0)], [node.operand]])
        case ast.BoolOp():
            return fold(_CODES[type(node.op)], [[value] for value in node.values])
        case ast.Compare():
            tests = [
                [
                    *(pair[::-1] if isinstance(test, ast.Gt | ast.GtE) else pair),
                    (_CODES[type(test)], 2, transfer.resolution),
                ]
                for test, pair in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
            ]
            return fold(AND, tests)
        case ast.Call(args=[only]):
            return [only, (_CALLS[node.func.id], 1, 0.0)]  # type: ignore[attr-defined]
    # Rivals' bids go first, while they are single numbers.
    operands = sorted(node.args, key=lambda operand: own in transfer.players_in(operand))
    return fold(_CALLS[node.func.id], [[operand] for operand in operands])


@inline
def _combine(code: int, left: Lanes, right: Lanes, resolution: float) -> Lanes:
    if code <= SUBTRACT:
        return left + right if code == ADD else left - right
    if code <= DIVIDE:
        return left * right if code == MULTIPLY else left / right
    if code <= MAX:
        # Adding the other operand's NaN, if it has one, keeps an undefined amount undefined.
        return (smaller(left, right) if code == MIN else larger(left, right)) + where(left <= left, 0.0, left)
    if code == ABS:
        return larger(left, 0.0 - left)
    gap = left - right
    if code <= UNEQUAL:
        return where(larger(gap, 0.0 - gap) <= resolution, code == EQUAL, code != EQUAL)
    if code <= AT_MOST:
        return where(gap < -resolution if code == LESS else gap <= resolution, 1.0, 0.0)
    truths = where(larger(left, 0.0 - left) <= 0.0, 0.0, 1.0) + where(larger(right, 0.0 - right) <= 0.0, 0.0, 1.0)
    return where(truths < (2.0 if code == AND else 1.0), 0.0, 1.0)


@inline
def _function(code: int, left: float, right: float) -> float:
    if code <= EXP:
        return math.pow(left, right) if code == POWER else math.exp(left)
    if code <= SQRT:
        return math.log(left) if code == LOG else math.sqrt(left)
    return math.sin(left) if code == SIN else math.cos(left) if code == COS else math.tanh(left)


def interpret(arena_address: int, factor_address: int) -> int:
    """Run a factor's program on the current profile."""
    arena, factor = arena_at(arena_address, 0), factor_at(factor_address, 0)
    for index in range(factor.operation_count):
        operation = operation_at(factor.operations, index)
        code, length = operation.code, operation.length
        left_mask, right_mask = operation.left_mask, operation.right_mask
        left = shifted(floats(arena.stack), operation.slot * arena.width)
        right = shifted(left, arena.width)
        if code == CONSTANT:
            store(left, 0, operation.constant)
        elif code == ACTION and left_mask == 0:
            store(left, 0, filled(floats(operation.values)[integers(arena.profile)[operation.player]]))
        elif code == ACTION:
            for start in range(0, length, LANES):
                store(left, start, load(floats(operation.values), start))
        # The result replaces the left operand, so its first entries, which may stand for all, are written last.
        elif code < POWER:
            for start in range(length - LANES, -1, -LANES):
                operands = load(left, start & left_mask), load(right, start & right_mask)
                store(left, start, _combine(code, operands[0], operands[1], operation.constant))
        elif left_mask | right_mask:
            for action in range(length - 1, -1, -1):
                left[action] = _function(code, left[action & left_mask], right[action & right_mask])
        else:
            store(left, 0, _function(code, left[0], right[0]))
    return 0
