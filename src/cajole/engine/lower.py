"""Lowering: a traced round becomes LLVM IR that advances a vector of runs through many rounds.

The same IR serves the CPU, where a lane is a run, and the GPU, where a thread is one. Everything that outlives a piece
of the round lives in a slot of a frame. A short round is one piece, inlined, and LLVM keeps its frame in registers. A
long one is cut into pieces that compile apart, since compile time grows faster than the length of straight-line code.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from cajole.engine import elementary
from cajole.engine.access import LOADS, Load, Memory, paired_loads
from cajole.engine.driver import UNROLL_METADATA, Driver
from cajole.engine.lanes import Lanes, Writer
from cajole.engine.operations import operate
from cajole.engine.program import LEAVES, Program, operands
from cajole.engine.random import STREAM_WORDS

LONGEST_INLINED = 400
"""The most instructions in a round that is compiled as one function."""
TABLE_ALLOWANCE = 3
"""A round with tables is inlined at this many times that length. Offsets make it look longer than it is, and it gains
more, since pieces cannot share the addresses that they work out."""
PIECE = 250
"""The instructions in each piece of a longer round."""
PIECES_PER_MODULE = 16

ARGUMENTS = (
    "ptr %memory, ptr %streams, ptr %numbers, ptr %tables, ptr %constants, ptr %records, ptr %marks, "
    "i64 %done, i64 %until, i64 %stride"
)
"""The first four are the arrays of a `Batch`. After each round in `marks`, which ends in a 0, what is observed and the
sums go to the next rows of `records`, which has a column for each run."""

PIECE_ARGUMENTS = "ptr %frame, i64 %round, ptr %own_tables, ptr %constants"

ATTRIBUTES = 'nounwind "frame-pointer"="all"'
"""Without a frame pointer LLVM cannot align the stack, and each spilled vector then straddles two cache lines."""


def is_short(program: Program) -> bool:
    return len(program.instructions) <= LONGEST_INLINED * (TABLE_ALLOWANCE if program.table_size else 1)


@dataclass(frozen=True, eq=False)
class Lowering:
    """The IR of `program`, for vectors of `width` runs."""

    program: Program
    width: int
    precision: str

    @property
    def inlined(self) -> bool:
        return is_short(self.program)

    @property
    def identity(self) -> tuple[Any, ...]:
        """All that decides the IR. It is many times quicker to write down."""
        program = self.program
        results = program.state, program.observed, program.summed
        sizes = program.numbers, program.draws, program.table_size
        return program.instructions, program.guards, results, sizes, self.width, self.precision, self.inlined, PIECE

    @property
    def frame_bytes(self) -> int:
        return 8 * self.width * (self._starts["shared"] + len(self._shared))

    def modules(self, entry: str) -> Iterator[str]:
        """Modules to link. The last defines `@advance(ARGUMENTS, i64 %lane, ptr %frame)` and the caller's `entry`."""
        declarations: set[str] = set()
        functions: list[str] = []
        called: set[str] = set()
        pieces = self._pieces
        for number, positions in enumerate(pieces):
            functions.append(self._piece(number, positions, Writer(self.width, self.precision, declarations)))
            if len(functions) == PIECES_PER_MODULE:
                yield "\n".join([*sorted(declarations), *functions])
                called |= declarations
                declarations, functions = set(), []
        defined = [f"@piece{number}(" for number in range(len(pieces) - len(functions), len(pieces))]
        declarations |= {f"declare void @piece{number}({PIECE_ARGUMENTS})" for number in range(len(pieces))}
        for name, function in elementary.FUNCTIONS.items():
            if any(f"@cajole_{name}(" in line for line in called | declarations):
                functions.append(self._elementary(name, function, Writer(self.width, self.precision, declarations)))
                defined.append(f"@cajole_{name}(")
        functions.append(self._advance(Writer(self.width, self.precision, declarations)))
        foreign = [line for line in sorted(declarations) if not any(name in line for name in defined)]
        yield "\n".join([*foreign, *functions, entry, UNROLL_METADATA])

    @cached_property
    def _pieces(self) -> list[range]:
        """Stretches of instructions that have one guard, or none."""
        pieces = []
        for _, stretch in groupby(range(len(self.program.instructions)), self.program.guards.get):
            positions = list(stretch)
            start, end = positions[0], positions[-1] + 1
            step = len(positions) if self.inlined else PIECE
            pieces += [range(first, min(first + step, end)) for first in range(start, end, step)]
        return pieces

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """The parts of the frame, in order."""
        program = self.program
        return {
            "stream": STREAM_WORDS,
            "state": len(program.state),
            "summed": len(program.summed),
            "observed": len(program.observed),
            "number": program.numbers,
            "word": (program.draws + 1) // 2,
            "shared": 0,
        }

    @cached_property
    def _starts(self) -> dict[str, int]:
        sizes = list(self._sizes.values())
        return {part: sum(sizes[:rank]) for rank, part in enumerate(self._sizes)}

    @cached_property
    def _results(self) -> dict[int, list[tuple[str, int, int]]]:
        """After each instruction, the slots to fill (a part and an index) and with which value.

        The state is overwritten in place, so each entry waits for the last reader of its old value.
        """
        program, results = self.program, defaultdict(list)
        last_reads = {
            program.instructions[read]: position
            for position, instruction in enumerate(program.instructions)
            for read in operands(instruction)
        }
        for part, positions in (("state", program.state), ("observed", program.observed), ("summed", program.summed)):
            for index, position in enumerate(positions):
                due = max(position, last_reads.get((part, index), 0))
                while due in program.guards:
                    due += 1
                results[due].append((part, index, position))
        return dict(results)

    @cached_property
    def _shared(self) -> dict[int, int]:
        """A slot for each value that a later piece reads."""
        instructions = self.program.instructions
        read_later = {
            read
            for piece in self._pieces
            for position in piece
            for read in (*operands(instructions[position]), *(result[2] for result in self._results.get(position, ())))
            if read < piece.start and instructions[read][0] not in LEAVES
        }
        return {position: slot for slot, position in enumerate(sorted(read_later))}

    @cached_property
    def _paired_loads(self) -> dict[Load, int]:
        return paired_loads(self.program)

    @property
    def _linkage(self) -> tuple[str, str]:
        return ("internal", "alwaysinline nounwind") if self.inlined else ("", f"noinline {ATTRIBUTES}")

    def _slot(self, writer: Writer, part: str, index: int | str) -> str:
        kind = f"[{8 * self.width} x i8]"
        start = writer.emit("ptr", f"getelementptr {kind}, ptr %frame, i64 {self._starts[part]}").name
        return writer.emit("ptr", f"getelementptr {kind}, ptr {start}, i64 {index}").name

    def _piece(self, number: int, positions: range, writer: Writer) -> str:
        instructions, values = self.program.instructions, dict[int, Lanes]()

        def value(position: int) -> Lanes:
            if position not in values:
                name, payload = instructions[position][:2]
                if name not in LEAVES:
                    name, payload = "shared", self._shared[position]
                values[position] = self._leaf(writer, name, payload)
            return values[position]

        memory = Memory(writer, self.program, self._paired_loads, value)
        if positions.start in self.program.guards:
            self._return_unless(writer, value(self.program.guards[positions.start]), positions)
        for position in positions:
            name, *reads = instructions[position]
            if name in LOADS:
                values[position] = memory.load(name, *reads)
            elif name == "store":
                memory.store(*reads)
            elif name == "log" and instructions[reads[0]][0] in ("uniform", "round"):
                values[position] = writer.call("cajole_ordinary_log", value(reads[0]))
            elif name not in LEAVES:
                values[position] = operate(writer, name, [value(read) for read in reads])
            if position in self._shared:
                writer.store(values[position].as_real(), self._slot(writer, "shared", self._shared[position]))
            for part, index, source in self._results.get(position, ()):
                result, address = value(source).as_real(), self._slot(writer, part, index)
                # Sums are float64 at any precision, since a float32 one stops growing after some millions of rounds.
                if part == "summed":
                    result = writer.load("double", address) + result.cast("fpext", "double")
                writer.store(result, address)
        return self._define(f"void @piece{number}({PIECE_ARGUMENTS.replace('ptr', 'ptr noalias')})", writer, "ret void")

    def _return_unless(self, writer: Writer, condition: Lanes, positions: range) -> None:
        """Leave the piece at once if `condition` holds in no lane."""
        writer.lines.append(f"br i1 {writer.seldom(condition.as_truth().in_any_lane())}, label %needed, label %skipped")
        writer.lines.append("skipped:")
        # Nothing uses what the piece leaves behind. Saying so spares carrying that from round to round.
        if self.inlined:
            for position in self._shared.keys() & positions:
                writer.store(Lanes(writer, "poison", writer.real), self._slot(writer, "shared", self._shared[position]))
        writer.lines.append("ret void\nneeded:")

    def _leaf(self, writer: Writer, name: str, payload: Any) -> Lanes:
        if name == "constant":
            return writer.constant(payload)
        if name == "origin":
            # Adding minus zero changes no number, so LLVM drops the sum.
            return writer.constant(-0.0)
        if name == "uniform":
            return _uniform(writer.load("i64", self._slot(writer, "word", payload // 2)), low_half=payload % 2)
        if name != "round":
            return writer.load(writer.real, self._slot(writer, name, payload))
        round = writer.emit(writer.real, f"sitofp i64 %round to {writer.real}")
        if self.width == 1:
            return round
        kind = writer.type(writer.real)
        first = writer.emit(writer.real, f"insertelement {kind} poison, {writer.real} {round.name}, i32 0")
        return writer.emit(writer.real, f"shufflevector {first}, {kind} poison, {writer.type('i32')} zeroinitializer")

    def _elementary(self, name: str, function: Callable[[Lanes], Lanes], writer: Writer) -> str:
        argument = Lanes(writer, "%x", writer.real)
        if name == "exp" and not self.inlined:
            # Most weights of a softmax over many actions are 0, and have the exponent minus infinity in every lane.
            writer.lines.append(f"br i1 {argument.differs(-math.inf).in_any_lane()}, label %needed, label %skipped")
            writer.lines.append(f"skipped:\nret {writer.constant(0.0)}\nneeded:")
        return self._define(
            f"{writer.type(writer.real)} @cajole_{name}({argument})", writer, f"ret {function(argument)}"
        )

    def _define(self, signature: str, writer: Writer, last: str) -> str:
        linkage, attributes = self._linkage
        return "\n".join([f"define {linkage} {signature} {attributes} {{", *writer.lines, last, "}"])

    def _advance(self, writer: Writer) -> str:
        driver = Driver(writer, self._sizes, partial(self._slot, writer), self.program.table_size, self.inlined)
        driver.write([f"call void @piece{number}({PIECE_ARGUMENTS})" for number in range(len(self._pieces))])
        head = f"define internal void @advance({ARGUMENTS}, i64 %lane, ptr noalias %frame) alwaysinline nounwind {{"
        return "\n".join([head, *writer.lines, "ret void", "}"])


def _uniform(word: Lanes, *, low_half: bool) -> Lanes:
    """Half a word as the mantissa of a number in [1, 2), moved to the middle of its step in (0, 1)."""
    writer, places = word.writer, word.writer.limits.nmant
    kept = min(32, places)
    shift = places - (32 if low_half else 64)
    aligned = word << shift if shift > 0 else word >> -shift
    mantissa = aligned.cast("trunc", writer.bits) & ((2**kept - 1) << (places - kept))
    return (mantissa | writer.constant(1.0).bit_pattern()).from_bit_pattern() - (1 - 2.0 ** -(kept + 1))
