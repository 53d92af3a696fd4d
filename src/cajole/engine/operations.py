"""The arithmetic of a program's instructions, on lanes."""

import operator
from collections.abc import Callable

from cajole.engine import elementary
from cajole.engine.lanes import Lanes, Writer


def _extreme(first: Lanes, second: Lanes, beats: Callable[[Lanes, Lanes], Lanes]) -> Lanes:
    # A NaN in the second operand survives, as in the processor's own instruction. So a constant goes first.
    if second.known is not None:
        first, second = second, first
    return first.writer.select(beats(first, second), first, second)


_ON_REALS: dict[str, Callable[..., Lanes]] = {
    "copy": lambda x: x,
    "below": lambda index, limit: index,
    "rarely": lambda x, condition: x,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "fabs": operator.abs,
    "lt": operator.lt,
    "le": operator.le,
    "eq": lambda x, y: x.equals(y),
    "ne": lambda x, y: x.differs(y),
    "pow": elementary.power,
    "constpow": elementary.power,
    "sq": lambda x: x * x,
    "twice": lambda x: x + x,
    "inv": lambda x: 1.0 / x,
    "fmin": lambda x, y: _extreme(x, y, operator.lt),
    "fmax": lambda x, y: _extreme(x, y, operator.gt),
    "sign": lambda x: x.writer.select(x > 0.0, 1.0, x.writer.select(x < 0.0, -1.0, x)),
    "multiply_add": lambda x, y, z: x.writer.multiply_add(x, y, z),
    "multiply_subtract": lambda x, y, z: x.writer.multiply_add(x, y, -z),
    "subtract_product": lambda x, y, z: x.writer.multiply_add(-x, y, z),
}
_ON_TRUTHS: dict[str, Callable[..., Lanes]] = {"and": operator.and_, "or": operator.or_, "not": lambda x: x ^ True}


def operate(writer: Writer, name: str, inputs: list[Lanes]) -> Lanes:
    """The value of the instruction with that name."""
    if name in _ON_TRUTHS:
        return _ON_TRUTHS[name](*(value.as_truth() for value in inputs))
    if name in ("select", "if_else_zero"):
        chosen = inputs[1].as_real()
        otherwise = inputs[2].as_real() if name == "select" else 0.0
        return writer.select(inputs[0].as_truth(), chosen, otherwise)
    reals = [value.as_real() for value in inputs]
    if name in _ON_REALS:
        return _ON_REALS[name](*reals)
    return writer.call(f"cajole_{name}" if name in elementary.FUNCTIONS else f"llvm.{name}", *reals)
