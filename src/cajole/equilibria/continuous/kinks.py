"""Gradients that jump, as those of abs, min and max do, made continuous so that an equilibrium can sit on the kink.

Each jump comes from a comparison, and each comparison becomes a ramp. Away from the ramps nothing changes; on one, the
gradient runs through all the slopes between the kink's two sides.
"""

from collections.abc import Callable

import casadi
import numpy as np

from cajole.engine.symbolic import Symbolic

COMPARISONS = (casadi.OP_LT, casadi.OP_LE, casadi.OP_SIGN)


def has_jumps(gradient: casadi.SX) -> bool:
    """Whether `gradient` holds a comparison."""
    if gradient.is_smooth():
        return False
    function = _function(gradient)
    return any(function.instruction_id(place) in COMPARISONS for place in range(function.n_instructions()))


def ramped(gradient: casadi.SX, width: Symbolic, spreads: Callable[[Symbolic], np.ndarray]) -> casadi.SX:
    """`gradient` with ramps. Each spans the share `width` of the range of what it compares, which `spreads` gives."""
    nodes = [node for node in _function(gradient).instructions_sx().elements() if not node.is_leaf()]
    steps = [node for node in nodes if node.op() in COMPARISONS]
    margins = casadi.vertcat(*(step.dep(1) - step.dep(0) if step.n_dep() == 2 else step.dep(0) for step in steps))
    ranges = dict(zip(map(_key, steps), spreads(Symbolic(margins, (len(steps),))).tolist(), strict=True))
    rebuilt: dict[int, casadi.SX] = {}
    for node in nodes:
        parts = [node.dep(place) for place in range(node.n_dep())]
        extent = ranges.get(_key(node), 0.0)
        if extent > 0 or any(_key(part) in rebuilt for part in parts):
            parts = [rebuilt.get(_key(part), part) for part in parts]
            rebuilt[_key(node)] = _ramp(parts, extent * width.column) if extent > 0 else _blend(node.op(), parts)
    return casadi.vertcat(*(rebuilt.get(_key(entry), entry) for entry in gradient.elements()))


def _function(gradient: casadi.SX) -> casadi.Function:
    return casadi.Function("gradient", casadi.symvar(gradient), [gradient])


def _key(node: casadi.SX) -> int:
    return node.element_hash()


def _ramp(parts: list[casadi.SX], span: casadi.SX) -> casadi.SX:
    """From -1 to 1 for the sign of one part, and from 0 to 1 for the first of two being the lesser."""
    margin = parts[0] if len(parts) == 1 else parts[1] - parts[0]
    sign = casadi.fmin(casadi.fmax(2 * margin / span, -1), 1)
    return sign if len(parts) == 1 else (1 + sign) / 2


def _blend(operation: int, parts: list[casadi.SX]) -> casadi.SX:
    """An operation whose conditions may now lie between false and true."""
    if operation == casadi.OP_NOT:
        return 1 - parts[0]
    if operation == casadi.OP_IF_ELSE_ZERO:
        # A branch need have no value beyond its own side of the kink.
        return parts[0] * casadi.if_else(casadi.logic_and(parts[0], parts[1] == parts[1]), parts[1], 0)
    operation = {casadi.OP_AND: casadi.OP_FMIN, casadi.OP_OR: casadi.OP_FMAX}.get(operation, operation)
    return casadi.SX.unary(operation, *parts) if len(parts) == 1 else casadi.SX.binary(operation, *parts)
