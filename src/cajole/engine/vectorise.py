"""Evaluate traced expressions at many points."""

from collections.abc import Callable

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic, lift


def vectorised(inputs: Symbolic, outputs: Symbolic) -> Callable[[np.ndarray], np.ndarray]:
    """The function from points, one a row, to the values of `outputs` at each: shape (points, *outputs.shape)."""
    outputs = lift(outputs)
    function = casadi.Function("vectorised", [inputs.column], [casadi.densify(outputs.column)])

    def evaluate(points: np.ndarray) -> np.ndarray:
        points = np.ascontiguousarray(points, float).reshape(len(points), inputs.size)
        values = np.empty((len(points), *outputs.shape))
        if values.size:
            # Buffers spare the copies to and from CasADi's own matrices, which cost more than the arithmetic.
            buffer, run = function.map(len(points)).buffer()
            if points.size:
                buffer.set_arg(0, points.data)
            buffer.set_res(0, values.data)
            run()
        return values

    return evaluate
