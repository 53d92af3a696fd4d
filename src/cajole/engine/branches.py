"""Work that a round seldom needs, and that a kernel skips unless one of the runs in its vector does.

Skipping changes no number, so results still do not depend on which runs share a vector.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift
from cajole.engine.tape import current_tape

RARE = casadi.OP_FMOD
"""CasADi has no branches, so an operation that we never trace marks a value as needed only under a condition."""


def rarely(condition: Any, value: Any, otherwise: Any) -> Any:
    """`np.where(condition, value, otherwise)` for a condition that seldom holds.

    A compiled round then works out `value` only when it must.

    Args:
        condition: One truth value.
        value: A number or an array.
        otherwise: The same.

    Returns:
        `value` where the condition holds, and else `otherwise`.
    """
    if (tape := current_tape()) and isinstance(condition, Symbolic):
        value = lift(value)
        value = Symbolic(casadi.SX.binary(RARE, value.column, (condition + tape.origin).column), value.shape)
    return np.where(condition, value, otherwise)


def guards_of(
    instructions: Sequence[tuple[Any, ...]], results: set[int], operands: Callable[[Any], Sequence[int]]
) -> dict[int, int]:
    """For each instruction that is needed only under a condition, the position of that condition."""
    needed_under: dict[int, set[int | None]] = defaultdict(set, {position: {None} for position in results})
    guards = {}
    for position, instruction in reversed(list(enumerate(instructions))):
        guard, *others = needed_under.pop(position)
        if others:
            guard = None
        if guard is not None:
            guards[position] = guard
        if instruction[0] == "rarely":
            _, value, condition = instruction
            needed_under[value].add(condition)
            needed_under[condition].add(guard)
        else:
            for operand in operands(instruction):
                needed_under[operand].add(guard)
    return guards


def guarded_last(instructions: Sequence[tuple[Any, ...]], guards: dict[int, int]) -> list[int]:
    """An order of the positions in which guarded instructions stand together, just before their value is used."""
    order: list[int] = []
    waiting: dict[int, list[int]] = defaultdict(list)

    def place(position: int) -> None:
        if instructions[position][0] == "rarely":
            for guarded in waiting.pop(instructions[position][2], ()):
                place(guarded)
        order.append(position)

    for position in range(len(instructions)):
        if position in guards:
            waiting[guards[position]].append(position)
        else:
            place(position)
    return order
