"""Tracing: one round of a loop, run once on symbols, becomes a list of scalar instructions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple, Protocol

import casadi
import numpy as np

from cajole.engine.branches import RARE, guarded_last, guards_of
from cajole.engine.cache import cached_value
from cajole.engine.random import Random, SymbolicRandom
from cajole.engine.symbolic import Symbolic, lift, symbols
from cajole.engine.tables import BELOW, LOAD, LOAD_CONSTANT, Table, TracedTable, Write
from cajole.engine.tape import Callback, taping
from cajole.engine.tree import flatten, map_leaves, tables_of, unflatten
from cajole.engine.vectorise import vectorised
from cajole.errors import InputError

MOST_INSTRUCTIONS = 2_000_000
FEWEST_CACHED = 1_000
"""So many instructions take ten milliseconds to read or to lower, which is more than a file takes to write."""

SOURCES = ("state", "number", "uniform", "round", "origin")
LEAVES = ("constant", *SOURCES)
QUESTIONS = "questions"
"""Under this name a program also observes what it asks of each callback."""

_NAMES = {getattr(casadi, name): name[3:].lower() for name in dir(casadi) if name.startswith("OP_")}
_NAMES |= {LOAD: "load", LOAD_CONSTANT: "load_constant", BELOW: "below", RARE: "rarely"}
_FUSED_DIFFERENCES = ("multiply_subtract", "subtract_product")
"""For a product on the left of a minus sign, and for one on its right."""

Instruction = tuple[Any, ...]
"""A name and its operands, which are the positions of earlier instructions. A leaf has an index or a value instead."""

Arrays = Mapping[str, Any]


class Loop(Protocol):
    """A pure round in NumPy style."""

    def init(self) -> Any:
        """The first state: nested dictionaries and lists of arrays and tables."""

    def step(self, state: Any, round: Any, random: Random) -> tuple[Any, Arrays, Arrays]:
        """The next state, what to observe should this round be recorded, and what to add up over all rounds."""


class Layout(NamedTuple):
    """Trees shaped as a loop's state, as what it observes, and as what it sums."""

    state: Any
    observed: Arrays
    summed: Arrays

    @staticmethod
    def of(state: Any, observed: Arrays, summed: Arrays) -> "Layout":
        return Layout(state, *map_leaves(lambda array: np.zeros(np.shape(array)), [observed, summed]))

    @property
    def recorded(self) -> list[Arrays]:
        """The rows of a record."""
        return [self.observed, self.summed]


@dataclass(frozen=True, eq=False)
class Program:
    """A traced round. `state`, `observed` and `summed` are the positions of the instructions that give them.

    Each run has `table_size` entries in tables of its own, and all runs share the `constants`. `guards` has, for an
    instruction that is seldom needed, the position of the condition under which it is.
    """

    instructions: list[Instruction]
    guards: Mapping[int, int]
    state: list[int]
    observed: list[int]
    summed: list[int]
    numbers: int
    draws: int
    table_size: int
    constants: np.ndarray
    callbacks: Sequence[Callback]
    layout: Layout
    start: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    """The first state and the first tables for each row of numbers."""


def trace(loop: Loop, numbers: Symbolic) -> Program:
    """Trace one round of `loop`, which may hold the symbols in `numbers`: they become inputs of the kernel."""
    first = loop.init()
    start, tables = lift(flatten(first, first)), tables_of(first, first)
    addresses = np.cumsum([0, *(table.size for table in tables)]).tolist()
    state, round, random = symbols("state", start.size), symbols("round"), SymbolicRandom()
    with taping() as tape:
        traced = [
            TracedTable(range(*ends), tape.origin, table.shape)
            for ends, table in zip(pairwise(addresses), tables, strict=True)
        ]
        following, observed, summed = loop.step(unflatten(state, first, traced), round, random)
    if tape.callbacks:
        observed = {**observed, QUESTIONS: [callback.question for callback in tape.callbacks]}
    changed = tables_of(following, first)
    if not all(isinstance(table, TracedTable) for table in changed):
        raise InputError("a round made a new Table. Make it once, with the first state, and change it with set().")
    writes = [write for before, after in zip(traced, changed, strict=True) for write in before.set((), after).writes]
    inputs = _joined([numbers, *(callback.answer for callback in tape.callbacks)])
    drawn = _joined(random.drawn)
    written = _joined([(write.address, write.values) for write in writes])
    results = [flatten(following, first), flatten(observed, observed), flatten(summed, summed), written]
    sources = [source.column for source in (state, inputs, drawn, round, tape.origin)]
    columns = [casadi.densify(lift(result).column) for result in results]
    instructions, (state_at, observed_at, summed_at, written_at), guards = _instructions_of(sources, columns)
    _append_stores(instructions, writes, written_at)
    return Program(
        instructions=instructions,
        guards=guards,
        state=state_at,
        observed=observed_at,
        summed=summed_at,
        numbers=inputs.size,
        draws=drawn.size,
        table_size=addresses[-1],
        constants=np.concatenate([np.zeros(0), *(array.ravel() for array in tape.constants)]),
        callbacks=tape.callbacks,
        layout=Layout.of(first, observed, summed),
        start=_starter(numbers, start, tables),
    )


def operands(instruction: Instruction) -> tuple[int, ...]:
    return () if instruction[0] in LEAVES else instruction[1:]


def _joined(tree: Any) -> Symbolic:
    return lift(flatten(tree, tree))


def _starter(
    numbers: Symbolic, state: Symbolic, tables: Sequence[Table]
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    first_state, first_entries = vectorised(numbers, state), [vectorised(numbers, table.values) for table in tables]

    def start(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        filled = [np.zeros((len(rows), 0))]
        for entries, table in zip(first_entries, tables, strict=True):
            filled.append(np.array([np.broadcast_to(row, table.shape).ravel() for row in entries(rows)]))
        return first_state(rows), np.hstack(filled)

    return start


def _append_stores(instructions: list[Instruction], writes: Sequence[Write], positions: list[int]) -> None:
    """End the round with its writes, in order. `positions` holds each one's address and then its values."""
    remaining = iter(positions)
    for write in writes:
        address = next(remaining)
        for offset in range(0, write.values.size, 2):
            neighbours = islice(remaining, min(2, write.values.size - offset))
            instructions.append(("constant", float(write.extent.start + offset)))
            instructions.append(("store", address, len(instructions) - 1, *neighbours))


def _instructions_of(
    sources: list[Any], results: list[Any]
) -> tuple[list[Instruction], list[list[int]], dict[int, int]]:
    """The instructions, the positions of the results, and the guards. A long round's are kept between processes."""

    def read() -> tuple[list[Instruction], list[list[int]], dict[int, int]]:
        function = casadi.Function("round", sources, results, {"cse": True})
        if (size := function.n_instructions()) > MOST_INSTRUCTIONS:
            raise InputError(f"a round takes {size:,} operations, and the limit is {MOST_INSTRUCTIONS:,}.")
        return _branched(*_fuse(*_read(function)))

    as_traced = casadi.Function("round", sources, results)
    if not FEWEST_CACHED <= as_traced.n_instructions() <= MOST_INSTRUCTIONS:
        return read()
    return cached_value(casadi.__version__ + as_traced.serialize(), read)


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
                kind = "multiply_add" if name == "add" else _FUSED_DIFFERENCES[side]
                fused[position] = (kind, product[1], product[-1], reads[1 - side])
                break
    return _prune(fused, results)


def _prune(instructions: list[Instruction], results: list[list[int]]) -> tuple[list[Instruction], list[list[int]]]:
    needed = {position for result in results for position in result}
    for position in reversed(range(len(instructions))):
        if position in needed:
            needed.update(operands(instructions[position]))
    return _in_order(instructions, results, sorted(needed))


def _branched(
    instructions: list[Instruction], results: list[list[int]]
) -> tuple[list[Instruction], list[list[int]], dict[int, int]]:
    """The instructions with those that are seldom needed brought together, and the guards of those."""
    if not any(instruction[0] == "rarely" for instruction in instructions):
        return instructions, results, {}
    guards = guards_of(instructions, {position for result in results for position in result}, operands)
    order = guarded_last(instructions, guards)
    moved = {position: rank for rank, position in enumerate(order)}
    return *_in_order(instructions, results, order), {moved[position]: moved[guards[position]] for position in guards}


def _in_order(
    instructions: list[Instruction], results: list[list[int]], order: Sequence[int]
) -> tuple[list[Instruction], list[list[int]]]:
    """The instructions at the positions in `order`, renumbered."""
    moved = {position: rank for rank, position in enumerate(order)}
    kept = [instructions[position] for position in order]
    kept = [item if item[0] in LEAVES else (item[0], *(moved[read] for read in item[1:])) for item in kept]
    return kept, [[moved[position] for position in result] for result in results]
