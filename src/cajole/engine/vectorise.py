"""Evaluate traced expressions at many points."""

from collections.abc import Callable
from functools import cache
from typing import Any

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift, stack, symbols

BLOCK_ENTRIES = 4096


class UnboundSymbols(RuntimeError):
    """An expression cannot be evaluated, since it holds symbols that were given no values."""


def vectorised(inputs: Symbolic, outputs: Symbolic) -> Callable[[np.ndarray], np.ndarray]:
    """The function from points, one a row, to the values of `outputs` at each: shape (points, *outputs.shape)."""
    outputs = lift(outputs)
    function = casadi.Function("vectorised", [inputs.column], [casadi.densify(outputs.column)], {"allow_free": True})
    if function.has_free():
        raise UnboundSymbols("the outputs hold symbols that are not among the inputs")
    # Mapping a function costs more than running it, so small maps are kept and run again and again.
    mapped, block = cache(function.map), max(1, BLOCK_ENTRIES // (1 + inputs.size + outputs.size))

    def evaluate(points: np.ndarray) -> np.ndarray:
        points = np.ascontiguousarray(points, float).reshape(len(points), inputs.size)
        values = np.empty((len(points), *outputs.shape))
        if values.size:
            power_of_two = 2 ** (len(points).bit_length() - 1)
            size = min(block, power_of_two)
            # Buffers spare the copies to and from CasADi's own matrices, which cost more than the arithmetic.
            buffer, run = mapped(size).buffer()
            for first in [*range(0, len(points) - size, size), len(points) - size]:
                if points.size:
                    buffer.set_arg(0, points[first : first + size].data)
                buffer.set_res(0, values[first : first + size].data)
                run()
        return values

    return evaluate


def over(function: Callable[[Any, Any], Any], options: np.ndarray, inputs: Any) -> Any:
    """The vector of `function(option, inputs)`, a number, for each row of `options`.

    `inputs` is a vector. If it holds symbols the function is traced once, and CasADi copies that trace for each option.
    """
    if not isinstance(inputs, Symbolic):
        return stack([function(option, inputs) for option in options])
    option, given = symbols("option", *options.shape[1:]), symbols("given", inputs.size)
    result = lift(function(option, given))
    traced = casadi.Function("over", [option.column, given.column], [result.column], {"allow_free": True})
    columns = casadi.SX(casadi.DM(options.reshape(len(options), -1).T))
    return Symbolic(casadi.densify(casadi.vec(traced.map(len(options))(columns, inputs.column))), (len(options),))
