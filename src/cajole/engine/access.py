"""Loads and stores at traced addresses, where each lane has an address of its own.

They are written lane by lane, since the gathers of most processors are no quicker, and AVX2 has no scatter. Neighbours
in a row move in pairs, which two shuffles then sort into vectors. That halves the work of reading a row.
"""

from collections.abc import Callable, Sequence

from cajole.engine.lanes import Lanes, Writer
from cajole.engine.program import Program

LOADS = ("load", "load_constant")

Load = tuple[str, int, int]
"""Its name, the position of the instruction that gives its address, and its offset."""


def paired_loads(program: Program) -> dict[Load, int]:
    """For each load that moves together with a neighbour, the offset of the first of the two."""
    instructions, pairs = program.instructions, dict[Load, int]()
    loads = {(name, reads[0], int(instructions[reads[1]][1])) for name, *reads in instructions if name in LOADS}
    for name, address, offset in sorted(loads):
        if (name, address, offset) not in pairs and (name, address, offset + 1) in loads:
            pairs[name, address, offset] = pairs[name, address, offset + 1] = offset
    return pairs


class Memory:
    """The accesses of one function, to a run's `%own_tables` and to the `%constants` that all runs share.

    Args:
        writer: That of the function.
        program: The program that it is part of.
        pairs: What `paired_loads` gives for that.
        value: The value of the instruction at a position.
    """

    def __init__(self, writer: Writer, program: Program, pairs: dict[Load, int], value: Callable[[int], Lanes]) -> None:
        self._writer, self._program, self._value = writer, program, value
        self._pairs = pairs if writer.width > 1 else {}
        self._pointers: dict[tuple[str, int], list[str]] = {}
        self._loaded: dict[Load, Lanes] = {}

    def load(self, name: str, address: int, offset: int) -> Lanes:
        """The value of the instruction with this name, whose operands are at these positions."""
        load = name, address, int(self._value(offset).known)
        if load not in self._loaded:
            pointers = self._pointers_at(address, shared=name == "load_constant")
            if (first := self._pairs.get(load)) is None:
                self._loaded[load] = self._single(pointers, load[2])
            else:
                self._loaded[name, address, first], self._loaded[name, address, first + 1] = self._pair(pointers, first)
        return self._loaded[load].cast("fptrunc", self._writer.real)

    def store(self, address: int, offset: int, *sources: int) -> None:
        """Store one value or a pair of neighbours. The arguments are the positions of the instruction's operands."""
        writer, first = self._writer, int(self._value(offset).known)
        values = [self._value(source).as_real().cast("fpext", "double") for source in sources]
        for lane, pointer in enumerate(self._pointers_at(address, shared=False)):
            if len(values) == 2 and writer.width > 1:
                pair = _shuffled(writer, values[0].name, values[1].name, writer.width, [lane, writer.width + lane])
                writer.lines.append(f"store <2 x double> {pair}, ptr {self._past(pointer, first)}, align 8")
            else:
                for place, value in enumerate(values, first):
                    writer.lines.append(f"store double {value.lane(lane)}, ptr {self._past(pointer, place)}, align 8")

    def _pointers_at(self, address: int, *, shared: bool) -> list[str]:
        """Each lane's pointer for the instruction `below` at that position."""
        array, stride = ("%constants", 0) if shared else ("%own_tables", self._program.table_size)
        if (array, address) not in self._pointers:
            limit = int(self._value(self._program.instructions[address][2]).known)
            indices = self._value(address).as_indices(limit)
            self._pointers[array, address] = [
                self._past(self._past(array, lane * stride), index) for lane, index in enumerate(indices)
            ]
        return self._pointers[array, address]

    def _past(self, pointer: str, offset: int | str) -> str:
        return self._writer.emit("ptr", f"getelementptr double, ptr {pointer}, i64 {offset}").name

    def _single(self, pointers: Sequence[str], offset: int) -> Lanes:
        writer = self._writer
        entries = [writer.emit("double", f"load double, ptr {self._past(each, offset)}, align 8") for each in pointers]
        if writer.width == 1:
            return entries[0]
        vector = Lanes(writer, "poison", "double")
        for lane, entry in enumerate(entries):
            vector = writer.emit("double", f"insertelement {vector}, double {entry.name}, i32 {lane}")
        return vector

    def _pair(self, pointers: Sequence[str], offset: int) -> list[Lanes]:
        writer, width = self._writer, self._writer.width
        pairs = [
            writer.emit("", f"load <2 x double>, ptr {self._past(each, offset)}, align 8").name for each in pointers
        ]
        of_even_lanes, of_odd_lanes = _joined(writer, pairs[0::2]), _joined(writer, pairs[1::2])
        orders = ([half + lane + entry for lane in range(0, width, 2) for half in (0, width)] for entry in (0, 1))
        return [
            Lanes(writer, _shuffled(writer, of_even_lanes, of_odd_lanes, width, order), "double") for order in orders
        ]


def _joined(writer: Writer, pairs: Sequence[str]) -> str:
    """Vectors of two doubles, end to end."""
    if len(pairs) == 1:
        return pairs[0]
    half = len(pairs) // 2
    first, second = _joined(writer, pairs[:half]), _joined(writer, pairs[half:])
    return _shuffled(writer, first, second, len(pairs), range(2 * len(pairs)))


def _shuffled(writer: Writer, first: str, second: str, length: int, order: Sequence[int]) -> str:
    """The entries at `order` in two vectors of `length` doubles, laid end to end."""
    kind, mask = f"<{length} x double>", ", ".join(f"i32 {place}" for place in order)
    return writer.emit("", f"shufflevector {kind} {first}, {kind} {second}, <{len(order)} x i32> <{mask}>").name
