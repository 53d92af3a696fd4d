"""Eight float64 numbers as one Numba value, and plain pointers to load them from.

Rows here are a few vectors long, where LLVM's own vectoriser spends longer on checks and remainders than on the work,
and takes seconds to compile. LLVM splits these vectors to fit whatever processor it finds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_DOUBLE, _WORD, _INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
FLOATS, WORDS, _BITS = (ir.VectorType(element, LANES) for element in (_DOUBLE, _WORD, ir.IntType(1)))


class _VectorType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, {"Lanes": FLOATS, "Words": WORDS, "Mask": _BITS}[kind.name])


Lanes: Any = _VectorType("Lanes")
Words: Any = _VectorType("Words")
Mask: Any = _VectorType("Mask")
Pointer: Any = types.CPointer(types.float64)
Integers: Any = types.CPointer(types.int64)


def primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for kernels. A number given for lanes fills all of them."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            triples = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], parameters, strict=True)
            return emit(builder, *(_convert(context, builder, *triple) for triple in triples))

        return intrinsic(lambda context, *given: (result(types.StarArgTuple.from_types(given)), generate))

    return decorate


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if wanted is Lanes and given != Lanes:
        return splat(builder, context.cast(builder, value, given, types.float64))
    return context.cast(builder, value, given, wanted)


def splat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, _INDEX(0))
    return _shuffle(builder, single, single, [0] * LANES)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, LANES)(order))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (4, 2, 1):
        lanes = combine(lanes, _shuffle(builder, lanes, lanes, [lane ^ distance for lane in range(LANES)]))
    return builder.extract_element(lanes, _INDEX(0))


def _operator(functions: list[Any], result: Any, emit: Callable[..., Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, *pair, Lanes) for pair in pairs))

    for function in functions:
        type_callable(function)(lambda context: lambda left, right: result if Lanes in (left, right) else None)
        for kinds in [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]:
            lower_builtin(function, *kinds)(generate)


FUSED = ("contract",)
_operator([operator.add, operator.iadd], Lanes, lambda builder, x, y: builder.fadd(x, y, flags=FUSED))
_operator([operator.sub], Lanes, lambda builder, x, y: builder.fsub(x, y, flags=FUSED))
_operator([operator.mul, operator.imul], Lanes, lambda builder, x, y: builder.fmul(x, y, flags=FUSED))
_operator([operator.truediv], Lanes, lambda builder, x, y: builder.fdiv(x, y))
_operator([operator.lt], Mask, lambda builder, x, y: builder.fcmp_ordered("<", x, y))
_operator([operator.le], Mask, lambda builder, x, y: builder.fcmp_ordered("<=", x, y))

filled = primitive(Lanes, Lanes)(lambda builder, lanes: lanes)
where = primitive(Lanes, Mask, Lanes, Lanes)(lambda builder, mask, x, y: builder.select(mask, x, y))
larger = primitive(Lanes, Lanes, Lanes)(_larger)
smaller = primitive(Lanes, Lanes, Lanes)(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
largest = primitive(types.float64, Lanes)(lambda builder, x: _fold(builder, x, lambda a, b: _larger(builder, a, b)))
summed = primitive(types.float64, Lanes)(lambda builder, lanes: _fold(builder, lanes, builder.fadd))
last = primitive(types.float64, Lanes)(lambda builder, lanes: builder.extract_element(lanes, _INDEX(LANES - 1)))


@primitive(Lanes, Lanes)
def indices(builder: Any, start: Any) -> Any:
    """start, start + 1, ..."""
    return builder.fadd(start, FLOATS([float(lane) for lane in range(LANES)]))


@primitive(Mask, types.int64)
def first_lanes(builder: Any, count: Any) -> Any:
    """True in the lanes below `count`, which may be any integer."""
    return builder.icmp_signed("<", WORDS(list(range(LANES))), splat(builder, count))


@primitive(types.int64, Mask)
def count(builder: Any, mask: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _WORD))


@primitive(Lanes, Lanes)
def root(builder: Any, lanes: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64"), [lanes])


@primitive(Lanes, Lanes)
def running_sums(builder: Any, lanes: Any) -> Any:
    for distance in (1, 2, 4):
        # A shift that fills with zeros would become an instruction that stalls on AMD processors.
        turned = _shuffle(builder, lanes, lanes, [(lane - distance) % LANES for lane in range(LANES)])
        reached = _BITS([int(lane >= distance) for lane in range(LANES)])
        lanes = builder.select(reached, builder.fadd(lanes, turned), lanes)
    return lanes


@primitive(Lanes, Pointer, types.int64)
def load(builder: Any, pointer: Any, start: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [start]), FLOATS.as_pointer()), align=8)


@primitive(types.none, Pointer, types.int64, Lanes)
def store(builder: Any, pointer: Any, start: Any, lanes: Any) -> Any:
    builder.store(lanes, builder.bitcast(builder.gep(pointer, [start]), FLOATS.as_pointer()), align=8)
    return cgutils.voidptr_t(None)


floats = primitive(Pointer, types.int64)(lambda builder, address: builder.inttoptr(address, _DOUBLE.as_pointer()))
integers = primitive(Integers, types.int64)(lambda builder, address: builder.inttoptr(address, _WORD.as_pointer()))
shifted = primitive(Pointer, Pointer, types.int64)(lambda builder, pointer, count: builder.gep(pointer, [count]))


@primitive(types.int64, types.int64)
def opaque(builder: Any, value: Any) -> Any:
    """`value`, hidden from the optimiser, which would turn a loop of one or two look-ups into slow gathers."""
    return builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [value], side_effect=False)


@primitive(types.int64, types.int64, types.int64, types.int64)
def call(builder: Any, address: Any, first: Any, second: Any) -> Any:
    """Call a separately compiled function of two integers by its address."""
    return builder.call(builder.inttoptr(address, ir.FunctionType(_WORD, [_WORD] * 2).as_pointer()), [first, second])


def record_type(integers: str, floats: str = "") -> np.dtype:
    """A record of 64-bit fields. Addresses are integers."""
    fields = dict.fromkeys(integers.split(), "i8") | dict.fromkeys(floats.split(), "f8")
    return np.dtype(list(fields.items()), align=True)


def copier(record: np.dtype) -> Any:
    """The kernel function that copies the record at an address. The optimiser knows that no store changes a copy."""
    stored = ir.ArrayType(ir.IntType(8), record.itemsize)

    def emit(builder: Any, address: Any) -> Any:
        words = ir.ArrayType(_WORD, record.itemsize // 8)
        copy = cgutils.alloca_once_value(builder, builder.load(builder.inttoptr(address, words.as_pointer())))
        return builder.bitcast(copy, stored.as_pointer())

    return primitive(numba.from_dtype(record), types.int64)(emit)


def reader(record: np.dtype) -> Any:
    """The kernel function `(address, index)` that gives a record of an array of them, to read and write in place."""
    stored = ir.ArrayType(ir.IntType(8), record.itemsize).as_pointer()
    return primitive(numba.from_dtype(record), types.int64, types.int64)(
        lambda builder, address, index: builder.gep(builder.inttoptr(address, stored), [index])
    )
