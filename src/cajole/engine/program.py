"""Tracing: one round of a loop, run once on symbols, becomes a list of scalar instructions."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import casadi
import numpy as np

from cajole.engine.random import Random, SymbolicRandom
from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.engine.tree import flatten, unflatten
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError

MOST_INSTRUCTIONS = 2_000_000

SOURCES = ("state", "number", "uniform", "round")
LEAVES = ("constant", *SOURCES)
_NAMES = {getattr(casadi, name): name[3:].lower() for name in dir(casadi) if name.startswith("OP_")}

Instruction = tuple[Any, ...]
"""A name and its operands, which are the positions of earlier instructions. A leaf has an index or a value instead."""

Arrays = Mapping[str, Any]


class Loop(Protocol):
    """A pure round in NumPy style."""

    def init(self) -> Any:
        """The first state: nested dictionaries and lists of arrays."""

    def step(self, state: Any, round: Any, random: Random) -> tuple[Any, Arrays, Arrays]:
        """The next state, what to observe should this round be recorded, and what to add up over all rounds."""


@dataclass(frozen=True, eq=False)
class Program:
    """A traced round. `state`, `observed` and `summed` are the positions of the instructions that give them."""

    instructions: list[Instruction]
    state: list[int]
    observed: list[int]
    summed: list[int]
    numbers: int
    draws: int
    layout: tuple[Arrays, Arrays]
    """Arrays shaped as what is observed and summed."""
    start: Callable[[np.ndarray], np.ndarray]
    """The first state for each row of numbers."""


def trace(loop: Loop, numbers: Symbolic) -> Program:
    """Trace one round of `loop`, which may hold the symbols in `numbers`: they become inputs of the kernel."""
    first = loop.init()
    start = lift(flatten(first, first))
    state, round, random = symbols("state", start.size), symbols("round"), SymbolicRandom()
    following, observed, summed = loop.step(unflatten(state, first), round, random)
    drawn = lift(flatten(random.drawn, random.drawn))
    results = [flatten(following, first), flatten(observed, observed), flatten(summed, summed)]
    function = casadi.Function(
        "round",
        [source.column for source in (state, numbers, drawn, round)],
        [casadi.densify(lift(result).column) for result in results],
        {"cse": True},
    )
    if (size := function.n_instructions()) > MOST_INSTRUCTIONS:
        raise InputError(f"a round takes {size:,} operations, and the limit is {MOST_INSTRUCTIONS:,}.")
    instructions, (state_at, observed_at, summed_at) = _fuse(*_read(function))
    layout = (_blank(observed), _blank(summed))
    return Program(
        instructions, state_at, observed_at, summed_at, numbers.size, drawn.size, layout, vectorised(numbers, start)
    )


def operands(instruction: Instruction) -> tuple[int, ...]:
    return () if instruction[0] in LEAVES else instruction[1:]


def _blank(arrays: Arrays) -> Arrays:
    return {name: np.zeros(np.shape(array)) for name, array in arrays.items()}


def _read(function: Any) -> tuple[list[Instruction], list[list[int]]]:
    """CasADi's instructions reuse registers; ours each give one value once."""
    instructions: list[Instruction] = []
    results = [[0] * function.nnz_out(index) for index in range(function.n_out())]
    held: dict[int, int] = {}
    for index in range(function.n_instructions()):
        name = _NAMES[function.instruction_id(index)]
        reads, writes = function.instruction_input(index), function.instruction_output(index)
        if name == "output":
            position = held[reads[0]]
            # A leaf is read where it is used, and by then a result may have overwritten it.
            if instructions[position][0] in LEAVES:
                instructions.append(("copy", position))
                position = len(instructions) - 1
            results[writes[0]][writes[1]] = position
            continue
        if name == "const":
            instructions.append(("constant", function.instruction_constant(index)))
        elif name == "input":
            instructions.append((SOURCES[reads[0]], reads[1]))
        else:
            instructions.append((name, *(held[register] for register in reads)))
        held[writes[0]] = len(instructions) - 1
    return instructions, results


def _fuse(instructions: list[Instruction], results: list[list[int]]) -> tuple[list[Instruction], list[list[int]]]:
    """Join products with sums, and the two halves of a choice.

    This is done here and not left to LLVM, so that a run rounds alike whatever the width of the vector it is part of.
    """
    uses = Counter(operand for instruction in instructions for operand in operands(instruction))
    uses.update(position for result in results for position in result)
    fused = list(instructions)
    for position, (name, *reads) in enumerate(instructions):
        if name not in ("add", "sub"):
            continue
        left, right = (instructions[read] for read in reads)
        if name == "add" and left[0] == right[0] == "if_else_zero" and instructions[right[1]] == ("not", left[1]):
            fused[position] = ("select", left[1], left[2], right[2])
            continue
        for side, product in ((1, right), (0, left)):
            if product[0] in ("mul", "sq") and uses[reads[side]] == 1:
                kind = "multiply_add" if name == "add" else ("multiply_subtract", "subtract_product")[side]
                fused[position] = (kind, product[1], product[-1], reads[1 - side])
                break
    return _prune(fused, results)


def _prune(instructions: list[Instruction], results: list[list[int]]) -> tuple[list[Instruction], list[list[int]]]:
    needed = {position for result in results for position in result}
    for position in reversed(range(len(instructions))):
        if position in needed:
            needed.update(operands(instructions[position]))
    moved = {position: rank for rank, position in enumerate(sorted(needed))}
    kept = [instructions[position] for position in moved]
    kept = [item if item[0] in LEAVES else (item[0], *(moved[read] for read in item[1:])) for item in kept]
    return kept, [[moved[position] for position in result] for result in results]
