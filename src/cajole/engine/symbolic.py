"""Arrays of symbols that behave like NumPy's, so that ordinary NumPy code leaves a CasADi expression behind.

CasADi has an array interface of its own, but it lacks much that costs are written with (`np.array([a, b])`,
`np.delete`, `np.einsum`, `np.sort`, `&`), and turns `float(symbol)` into NaN. Here CasADi does the arithmetic, a whole
array at a time, and NumPy itself does everything else, on an array of scalar symbols.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import casadi
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cajole.engine.ufuncs import ELEMENTWISE


class Untraceable(TypeError):
    """The code needs an actual number, or an operation that cannot be compiled."""


@dataclass(eq=False, slots=True)
class _View:
    """What ties a row or a slice to the array that it was taken from, so that a change to either shows in both.

    Attributes:
        base: That array.
        seen: Its column when the view last read it.
        read: Takes the part from it again.
        write: Puts new values for the part into it.
        layout: A NumPy array with the part's strides, which decide whether reshaping it copies.
        index: Its traced index, if it is such a row.
    """

    base: "Symbolic"
    seen: Any
    read: Callable[[], "Symbolic"]
    write: Callable[["Symbolic"], None]
    layout: np.ndarray
    index: "Symbolic | None" = None


class Symbolic(NDArrayOperatorsMixin):
    """An array of expressions. A truth value is 0 or 1.

    As in NumPy, `+=` changes an array in place, and rows, slices and reshaped arrays are views. An input of a trace is
    the exception: it must stay a set of plain symbols, so `+=` and its parts give copies.
    """

    __slots__ = ("_column", "_is_input", "_view", "shape")

    def __init__(self, column: Any, shape: tuple[int, ...], *, is_input: bool = False) -> None:
        self._column, self.shape, self._is_input = column, shape, is_input
        self._view: _View | None = None

    @property
    def column(self) -> Any:
        """The expressions, in row-major order."""
        if (view := self._view) and view.base.column is not view.seen:
            self._column, view.seen = view.read().column, view.base.column
        return self._column

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "Symbolic":
        return self._moved(np.transpose)

    def reshape(self, *shape: Any) -> "Symbolic":
        final = np.empty(self.shape, bool).reshape(*shape).shape
        return self._moved(lambda array: array.reshape(final), lambda: type(self)(self.column, final))

    def ravel(self) -> "Symbolic":
        return self._moved(np.ndarray.ravel, self.flatten)

    def flatten(self) -> "Symbolic":
        return type(self)(self.column, (self.size,))

    def copy(self) -> "Symbolic":
        return type(self)(self.column, self.shape)

    def __deepcopy__(self, memo: object) -> "Symbolic":
        return self.copy()

    def astype(self, dtype: Any) -> "Symbolic":
        if np.dtype(dtype) != float:
            raise Untraceable("it converts a value to another type")
        return Symbolic(self.column, self.shape)

    def scalars(self) -> np.ndarray:
        """A NumPy array of objects: one scalar symbol for each entry."""
        entries = (type(self)(entry, ()) for entry in self.column.elements())
        return np.fromiter(entries, object, self.size).reshape(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a scalar")
        return self.shape[0]

    def __iter__(self) -> Iterator["Symbolic"]:
        return iter(self.scalars()) if self.ndim == 1 else (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> "Symbolic":
        if self.ndim == 1 and type(key) is int:
            position = range(self.size)[key]
            return type(self)(self.column.get_nz(False, casadi.Slice(position, position + 1)), ())
        if self.ndim == 1 and type(key) is slice and (span := range(self.size)[key]).step == 1 and span:
            return self._moved(lambda array: array[key], partial(self._stretch, span))
        if _is_index(key):
            first, *others = key if type(key) is tuple else [key]
            row = self._traced_row(first) if is_symbolic(first) else self[first]
            return row[tuple(others)] if others else row
        return self._moved(lambda array: array[_concrete(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        if _is_index(key):
            # `array[index] += x` ends by storing a row that is already there, which would cost the round a second pass.
            if isinstance(value, Symbolic) and (view := value._view) and view.base is self and view.index is key:
                return
            self._assign(lift(np.where(self._is_at(key), value, self)))
            return
        entries = self.scalars()
        entries[_concrete(key)] = lift(value).scalars()[()]
        self._assign(lift(entries))

    def __bool__(self) -> bool:
        raise Untraceable("it branches on a value (with if, and, or, min or max); np.where and np.maximum compile")

    def __float__(self) -> float:
        raise Untraceable("it needs a plain number (as math.exp and dtype=float do); NumPy's functions compile")

    def __index__(self) -> int:
        raise Untraceable("it indexes a list or a plain array by a value; cajole.lookup compiles")

    def __repr__(self) -> str:
        return f"Symbolic(shape={self.shape})"

    def __getattr__(self, name: str) -> Any:
        # Besides methods such as x.sum(), NumPy calls entry.exp() and the like on arrays of objects.
        if name in _METHODS:
            return partial(getattr(np, name), self)
        raise AttributeError(name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Symbolic":
        if method == "outer":
            first, second = map(lift, inputs)
            return ufunc(first.reshape(first.shape + (1,) * second.ndim), second)
        if method == "reduce" and options.keys() <= {"axis", "keepdims", "dtype"}:
            return _reduce(ufunc, inputs[0], options.get("axis", 0), keepdims=options.get("keepdims", False))
        if method == "__call__" and options.keys() <= {"out"}:
            if ufunc is np.matmul:
                return _written(_matmul(*inputs), inputs, **options)
            if ufunc.__name__ in ELEMENTWISE:
                truths = _gives_truths(ufunc, inputs)
                name = "logical_or" if truths and ufunc is np.add else ufunc.__name__
                result = _elementwise(ELEMENTWISE[name], *inputs)
                return _written(Truths(result.column, result.shape) if truths else result, inputs, **options)
        raise Untraceable(f"it calls {ufunc.__name__}, which cannot be compiled")

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*arguments, **options)
        if function in _GIVING_VIEWS and arguments and arguments[0] is self:
            return self._moved(lambda array: function(array, *arguments[1:], **options))
        result = function(*_as_objects(arguments), **{name: _as_objects(item) for name, item in options.items()})
        if result is None or options.get("out") is not None:
            raise Untraceable(f"it changes an array with {function.__name__}; an assignment to its entries compiles")
        if isinstance(result, list | tuple):
            return [lift(item) if is_symbolic(item) else item for item in result]
        return lift(result) if is_symbolic(result) else result

    def _is_at(self, key: Any) -> Any:
        """True in the row or entry at a traced `key`. Reading or writing through it takes a step for every entry."""
        indices = key if type(key) is tuple else [key]
        matches = []
        for index, positions in zip(indices, np.indices(self.shape, sparse=True), strict=False):
            matches.append(positions == (index if is_symbolic(index) else range(positions.size)[index]))
        return reduce(np.logical_and, matches)

    def _stretch(self, span: range) -> "Symbolic":
        return type(self)(self.column.get_nz(False, casadi.Slice(span.start, span.stop)), (len(span),))

    def _traced_row(self, index: "Symbolic") -> "Symbolic":
        def read() -> Symbolic:
            return _reduce(np.add, np.where(self._is_at(index), self, 0.0), 0)

        row = self._part(lambda array: array[0], read, partial(self.__setitem__, index))
        if row._view:
            row._view.index = index
        return row

    def _moved(self, move: Callable[[np.ndarray], Any], read: Callable[[], "Symbolic"] | None = None) -> "Symbolic":
        """What `move` makes of a NumPy array, be that a view or a copy. `read` is any quicker way to its entries."""

        def write(values: Symbolic) -> None:
            entries = self.scalars().ravel()
            entries[move(np.arange(self.size).reshape(self.shape))] = values.scalars()
            self._assign(lift(entries))

        return self._part(move, read or partial(self._rearranged, move), write)

    def _part(
        self, move: Callable[[np.ndarray], Any], read: Callable[[], "Symbolic"], write: Callable[["Symbolic"], None]
    ) -> "Symbolic":
        """The result of `read`, which is a view if `move` gives one in NumPy."""
        part = read()
        if part.shape and self.shape and not self._is_input:
            whole = self._view.layout if self._view else np.empty(self.shape, bool)
            if np.may_share_memory(layout := move(whole), whole):
                part._view = _View(self, self.column, read, write, layout)
        return part

    def _assign(self, values: "Symbolic") -> None:
        """Replace all the entries, here and in any array of which this is a view."""
        self._column = values.column
        if view := self._view:
            view.write(Symbolic(values.column, self.shape))
            view.seen = view.base.column

    def _rearranged(self, move: Callable[[np.ndarray], Any]) -> "Symbolic":
        """Move the entries as `move` moves those of a NumPy array."""
        positions = np.asarray(move(np.arange(self.size).reshape(self.shape)))
        return type(self)(casadi.vec(self.column.nz[positions.ravel().tolist()]), positions.shape)


class Truths(Symbolic):
    """What NumPy would hold as booleans, whose sum is their `or`."""

    __slots__ = ()


def symbols(name: str, *shape: int) -> Symbolic:
    """An array of new, independent symbols."""
    return Symbolic(casadi.SX.sym(name, math.prod(shape)), shape, is_input=True)


def is_symbolic(value: Any) -> bool:
    """Whether there is a symbol anywhere in `value`."""
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(map(is_symbolic, value.flat))
    return any(map(is_symbolic, value)) if isinstance(value, list | tuple) else isinstance(value, Symbolic)


def lift(value: Any) -> Symbolic:
    """Numbers, symbols and nested lists of them as one symbolic array."""
    if isinstance(value, Symbolic):
        return value
    if isinstance(value, float | int):
        return Symbolic(casadi.SX(float(value)), ())
    if not is_symbolic(value):
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise Untraceable(f"it holds {value!r:.40}, which is not a number")
        if array.size == 1:
            return Symbolic(casadi.SX(float(array.item())), array.shape)
        return Symbolic(casadi.SX(casadi.DM(array.astype(float).reshape(-1, 1))), array.shape)
    if isinstance(value, np.ndarray):
        return lift(list(value.flat)).reshape(value.shape)
    parts = [lift(part) for part in value]
    if len({part.shape for part in parts}) > 1:
        raise ValueError("the rows of an array have different shapes")
    return Symbolic(casadi.vcat([part.column for part in parts]), (len(parts), *parts[0].shape))


def stack(values: Any) -> Any:
    """`np.array(values)`, which is symbolic if any of the values is."""
    return lift(values).astype(float) if is_symbolic(values) else np.array(values, dtype=float)


def reciprocal(divisor: Any) -> Any:
    """1 / `divisor`, which is positive. A trace would turn each product with a bare quotient into a slow division."""
    return np.abs(1 / divisor)


def cancelling_floor(value: Any) -> Any:
    """`np.floor(value)`, for a shift that cancels out of the result, so that theory takes it for no kink and no jump.

    A trace tells it by the operation `OP_CEIL`, which nothing else uses.
    """
    return _elementwise(lambda x: -casadi.ceil(-x), value) if is_symbolic(value) else np.floor(value)


def _written(result: Symbolic, inputs: Sequence[Any], out: tuple[Any] | None = None) -> Symbolic:
    """The `result` of a ufunc, put into any array `out`, as `+=` asks."""
    if out is None:
        return result
    (target,) = out
    if isinstance(target, Symbolic) and target.shape and not target._is_input:
        if result.shape != target.shape:
            result = result._rearranged(partial(np.broadcast_to, shape=target.shape))
        target._assign(result)
        return target
    # A number never changes in place, and a plain array cannot hold symbols. There `+=` binds the name to the result.
    if target is not inputs[0]:
        raise Untraceable("it writes to a plain array with out=; an assignment compiles")
    return result


def _gives_truths(ufunc: np.ufunc, inputs: Any) -> bool:
    if ufunc is np.add or ufunc is np.multiply:
        return _is_truth(inputs[0]) and _is_truth(inputs[1])
    return ufunc.__name__.startswith(("less", "greater", "equal", "not_equal", "logical", "bitwise", "invert"))


def _is_truth(value: Any) -> bool:
    if isinstance(value, Symbolic):
        return isinstance(value, Truths)
    return hasattr(value, "dtype") and value.dtype == np.bool_


def _is_index(key: Any) -> bool:
    """Whether it is a whole number for each of some leading axes, at least one of them traced."""
    indices = key if type(key) is tuple else [key]
    traced = [type(index) is Symbolic and not index.shape for index in indices]
    return any(traced) and all(
        is_traced or type(index) is int for is_traced, index in zip(traced, indices, strict=True)
    )


def _concrete(key: Any) -> Any:
    if is_symbolic(key):
        raise Untraceable("it indexes an array by a mask or by several entries at once; np.where compiles")
    return key


def _as_objects(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_as_objects, value))
    return value.scalars() if isinstance(value, Symbolic) else value


def _elementwise(operation: Callable[..., Any], *inputs: Any) -> Symbolic:
    arrays = [lift(value) for value in inputs]
    shapes = {array.shape for array in arrays} - {()}
    if len(shapes) <= 1:
        return Symbolic(operation(*[array.column for array in arrays]), shapes.pop() if shapes else ())
    shape = np.broadcast_shapes(*shapes)
    spread = partial(np.broadcast_to, shape=shape)
    columns = [(array if array.shape in ((), shape) else array._rearranged(spread)).column for array in arrays]
    return Symbolic(operation(*columns), shape)


def _reduce(ufunc: np.ufunc, values: Any, axis: Any = None, *, keepdims: bool = False) -> Symbolic:
    array = lift(values)
    axes = np.lib.array_utils.normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
    kept = tuple(
        1 if index in axes else size for index, size in enumerate(array.shape) if keepdims or index not in axes
    )
    if array.size == 0:
        return lift(np.full(kept, ufunc.identity))
    if len(axes) < array.ndim:
        array = array._rearranged(lambda positions: np.moveaxis(positions, axes, range(len(axes))))
    # CasADi is column-major, so each term of the reduction is a column here.
    terms, combine = array.column.reshape((math.prod(kept), -1)), ELEMENTWISE[ufunc.__name__]
    # Pairwise, which rounds less than a chain and leaves the processor more to do at once.
    while (count := terms.size2()) > 1:
        paired = count // 2 * 2
        terms = casadi.horzcat(combine(terms[:, 0:paired:2], terms[:, 1:paired:2]), terms[:, paired:])
    return Symbolic(terms, kept)


def _cumsum(values: Symbolic, axis: int | None = None) -> Symbolic:
    if axis is not None and values.ndim > 1:
        return lift(np.cumsum(values.scalars(), axis))
    return Symbolic(casadi.cumsum(values.column, 0), (values.size,))


def _argmax(values: Symbolic) -> Symbolic:
    """The first position of the largest entry, found by a knockout of neighbours.

    Each winner's place is counted from the start of the stretch that it has won, so that few constants are needed.
    """
    best: Any = values.ravel()
    places: Any = lift(np.zeros(values.size))
    stretch = 1
    while len(best) > 1:
        paired = len(best) // 2 * 2
        left, right = slice(0, paired, 2), slice(1, paired, 2)
        later = best[right] > best[left]
        places = np.concatenate([np.where(later, places[right] + stretch, places[left]), places[paired:]])
        best = np.concatenate([np.maximum(best[left], best[right]), best[paired:]])
        stretch *= 2
    return places[0]


def _concatenate(arrays: Any, axis: int | None = 0) -> Symbolic:
    parts = [lift(array) for array in arrays]
    starts = np.cumsum([0] + [part.size for part in parts])
    positions = [start + np.arange(part.size).reshape(part.shape) for start, part in zip(starts, parts, strict=False)]
    joined = Symbolic(casadi.vcat([part.column for part in parts]), (starts[-1],))
    order = np.concatenate(positions, axis)
    return joined.reshape(order.shape) if axis == 0 else joined[order]


def _matmul(first: Any, second: Any) -> Symbolic:
    left, right = lift(first), lift(second)
    shape = np.matmul(np.zeros(left.shape), np.zeros(right.shape)).shape
    if left.ndim > 2 or right.ndim > 2:
        return lift(left.scalars() @ right.scalars())
    # CasADi is column-major, so each operand arrives transposed.
    inner = right.shape[0]
    product = casadi.mtimes(right.column.reshape((-1, inner)), left.column.reshape((inner, -1)))
    return Symbolic(casadi.vec(casadi.densify(product)), shape)


def _dot(first: Any, second: Any) -> Symbolic:
    left, right = lift(first), lift(second)
    if 0 < left.ndim <= 2 and 0 < right.ndim <= 2:
        return _matmul(left, right)
    return lift(np.dot(*_as_objects([left, right])))


def _mean(values: Symbolic, axis: Any = None, *, keepdims: bool = False) -> Symbolic:
    total = _reduce(np.add, values, axis, keepdims=keepdims)
    return total / (values.size // total.size)


def _clip(values: Any, low: Any = None, high: Any = None) -> Symbolic:
    values = values if low is None else np.maximum(values, low)
    return values if high is None else np.minimum(values, high)


def _norm(values: Symbolic, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Symbolic:
    if ord is not None and values.ndim > 1 and axis is None:
        raise Untraceable("it takes the norm of a matrix")
    if ord == np.inf:
        return _reduce(np.maximum, abs(values), axis, keepdims=keepdims)
    power = 2 if ord is None else ord
    return _reduce(np.add, (values if power == 2 else abs(values)) ** power, axis, keepdims=keepdims) ** (1 / power)


def _sort(values: Symbolic) -> Symbolic:
    """Odd-even transposition: a fixed sequence of comparisons that sorts any input."""
    rows: list[Any] = list(values.T)
    for sweep in range(len(rows)):
        for index in range(sweep % 2, len(rows) - 1, 2):
            pair = rows[index : index + 2]
            rows[index : index + 2] = np.minimum(*pair), np.maximum(*pair)
    return lift(rows).T


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: partial(_reduce, np.add),
    np.prod: partial(_reduce, np.multiply),
    np.max: partial(_reduce, np.maximum),
    np.min: partial(_reduce, np.minimum),
    np.amax: partial(_reduce, np.maximum),
    np.amin: partial(_reduce, np.minimum),
    np.all: partial(_reduce, np.logical_and),
    np.any: partial(_reduce, np.logical_or),
    np.argmax: _argmax,
    np.argmin: lambda values: _argmax(-values),
    np.cumsum: _cumsum,
    np.mean: _mean,
    np.where: partial(_elementwise, casadi.if_else),
    np.clip: _clip,
    np.dot: _dot,
    np.concatenate: _concatenate,
    np.sort: _sort,
    np.linalg.norm: _norm,
    np.shape: lambda values: values.shape,
    np.ndim: lambda values: values.ndim,
    np.size: lambda values: values.size,
    np.ravel: Symbolic.ravel,
    np.reshape: Symbolic.reshape,
    np.zeros_like: lambda values: lift(np.zeros(values.shape)),
    np.ones_like: lambda values: lift(np.ones(values.shape)),
}
_GIVING_VIEWS = {np.transpose, np.squeeze, np.swapaxes, np.moveaxis, np.expand_dims, np.flip}
_METHODS = {
    *ELEMENTWISE, "sum", "prod", "max", "min", "all", "any", "mean", "var", "std", "clip", "dot", "cumsum", "cumprod",
    "squeeze", "transpose", "argmax", "argmin",
}  # fmt: skip
