"""Writes LLVM IR for arithmetic on vectors whose lanes are runs.

The IR is written as text, which is ten times quicker than building llvmlite's objects for it.
"""

import struct
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np

_OPCODES = {"add": ("fadd", "add"), "sub": ("fsub", "sub"), "mul": ("fmul", "mul"), "div": ("fdiv", "udiv")}
_MANGLED = {"double": "f64", "float": "f32"}


class Writer:
    """The body of one function. `real` is the type of its numbers, and `bits` the integer of the same size."""

    def __init__(self, width: int, precision: str, declarations: set[str]) -> None:
        self.width = width
        self.limits = np.finfo(precision)
        self.real = "double" if self.limits.bits == 64 else "float"
        self.bits = f"i{self.limits.bits}"
        self.lines: list[str] = []
        self.declarations = declarations

    def type(self, element: str) -> str:
        return element if self.width == 1 else f"<{self.width} x {element}>"

    def emit(self, element: str, operation: str) -> "Lanes":
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {operation}")
        return Lanes(self, name, element)

    def constant(self, value: Any, element: str | None = None) -> "Lanes":
        """`value` in every lane; lanes stay as they are."""
        if isinstance(value, Lanes):
            return value
        element = element or self.real
        if element in _MANGLED:
            with np.errstate(over="ignore"):
                text = "0x" + struct.pack(">d", value if element == "double" else np.float32(value)).hex()
        else:
            text = str(int(value))
        return Lanes(self, text if self.width == 1 else f"splat ({element} {text})", element, value)

    def call(self, function: str, *arguments: Any) -> "Lanes":
        """Call a function of real numbers. One that starts with `llvm.` is an intrinsic."""
        kind = self.type(self.real)
        if function.startswith("llvm."):
            vector = f"v{self.width}" if self.width > 1 else ""
            function += f".{vector}{_MANGLED[self.real]}"
        self.declarations.add(f"declare {kind} @{function}({', '.join([kind] * len(arguments))}) memory(none)")
        listed = ", ".join(str(self.constant(argument)) for argument in arguments)
        return self.emit(self.real, f"call {kind} @{function}({listed})")

    def multiply_add(self, first: Any, second: Any, addend: Any) -> "Lanes":
        return self.call("llvm.fmuladd", first, second, addend)

    def select(self, mask: "Lanes", chosen: Any, otherwise: Any) -> "Lanes":
        element = next((item.element for item in (chosen, otherwise) if isinstance(item, Lanes)), self.real)
        return self.emit(
            element, f"select {mask}, {self.constant(chosen, element)}, {self.constant(otherwise, element)}"
        )

    def seldom(self, truth: str) -> str:
        """A single `truth`, with the hint that it is mostly false."""
        self.declarations.add("declare i1 @llvm.expect.i1(i1, i1)")
        return self.emit("i1", f"call i1 @llvm.expect.i1(i1 {truth}, i1 false)").name

    def load(self, element: str, address: str) -> "Lanes":
        return self.emit(element, f"load {self.type(element)}, ptr {address}, align 8")

    def store(self, value: "Lanes", address: str) -> None:
        self.lines.append(f"store {value}, ptr {address}, align 8")


@dataclass(frozen=True, eq=False)
class Lanes:
    """A value in each lane: reals, unsigned integers, or truths (`i1`). `known` is the value of a constant."""

    writer: Writer
    name: str
    element: str
    known: Any = None

    def __str__(self) -> str:
        return f"{self.writer.type(self.element)} {self.name}"

    def _binary(self, opcode: str, other: Any, result: str | None = None) -> "Lanes":
        if opcode in _OPCODES:
            on_reals, on_integers = _OPCODES[opcode]
            opcode = on_reals if self.element in _MANGLED else on_integers
        return self.writer.emit(
            result or self.element, f"{opcode} {self}, {self.writer.constant(other, self.element).name}"
        )

    def _reflected(self, opcode: str, other: Any) -> "Lanes":
        return self.writer.constant(other, self.element)._binary(opcode, self)

    __add__ = __radd__ = partialmethod(_binary, "add")
    __mul__ = __rmul__ = partialmethod(_binary, "mul")
    __sub__ = partialmethod(_binary, "sub")
    __rsub__ = partialmethod(_reflected, "sub")
    __truediv__ = partialmethod(_binary, "div")
    __rtruediv__ = partialmethod(_reflected, "div")
    __and__ = partialmethod(_binary, "and")
    __or__ = partialmethod(_binary, "or")
    __xor__ = partialmethod(_binary, "xor")
    __lshift__ = partialmethod(_binary, "shl")
    __rshift__ = partialmethod(_binary, "lshr")
    __lt__ = partialmethod(_binary, "fcmp olt", result="i1")
    __le__ = partialmethod(_binary, "fcmp ole", result="i1")
    __gt__ = partialmethod(_binary, "fcmp ogt", result="i1")
    equals = partialmethod(_binary, "fcmp oeq", result="i1")
    differs = partialmethod(_binary, "fcmp une", result="i1")

    def __neg__(self) -> "Lanes":
        return self.writer.emit(self.element, f"fneg {self}")

    def __abs__(self) -> "Lanes":
        return self.writer.call("llvm.fabs", self)

    def cast(self, opcode: str, element: str) -> "Lanes":
        if element == self.element:
            return self
        return self.writer.emit(element, f"{opcode} {self} to {self.writer.type(element)}")

    def as_real(self) -> "Lanes":
        """A truth as 0 or 1."""
        return self.writer.select(self, 1.0, 0.0) if self.element == "i1" else self

    def as_truth(self) -> "Lanes":
        return self if self.element == "i1" else self.differs(0.0)

    def lane(self, number: int) -> str:
        """The value in one lane."""
        if self.writer.width == 1:
            return self.name
        return self.writer.emit(self.element, f"extractelement {self}, i32 {number}").name

    def in_any_lane(self) -> str:
        """Whether this truth holds in some lane."""
        width = self.writer.width
        bits = self.writer.emit("", f"bitcast {self} to i{width}").name
        return self.writer.emit("", f"icmp ne i{width} {bits}, 0").name

    def as_indices(self, limit: int) -> list[str]:
        """Each lane's whole number as an integer below `limit`. Any other number, NaN too, gives one in that range."""
        writer, count = self.writer, 2 * self.writer.width
        kind, minimum = f"<{count} x i32>", f"@llvm.umin.v{count}i32"
        # Adding this leaves the whole number in the lower half of the bits. One minimum caps it and clears the rest.
        halves = writer.emit("", f"bitcast {self.cast('fpext', 'double') + 2.0**52} to {kind}").name
        caps = ", ".join([f"i32 {limit - 1}, i32 0"] * writer.width)
        writer.declarations.add(f"declare {kind} {minimum}({kind}, {kind})")
        capped = writer.emit("", f"call {kind} {minimum}({kind} {halves}, {kind} <{caps}>)").name
        indices = writer.emit("i64", f"bitcast {kind} {capped} to {writer.type('i64')}")
        return [indices.lane(lane) for lane in range(writer.width)]

    def bit_pattern(self) -> "Lanes":
        return self.cast("bitcast", self.writer.bits)

    def from_bit_pattern(self) -> "Lanes":
        return self.cast("bitcast", self.writer.real)
