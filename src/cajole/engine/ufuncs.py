"""NumPy's elementwise functions, by name, as operations on CasADi's columns."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import casadi


def _logaddexp(x: casadi.SX, y: casadi.SX) -> casadi.SX:
    top = casadi.fmax(x, y)
    return top + casadi.log(casadi.exp(x - top) + casadi.exp(y - top))


# CasADi's code for each NumPy ufunc. Building by code is several times quicker than through its overloaded functions.
_BINARY = {
    "add": "ADD", "subtract": "SUB", "multiply": "MUL", "divide": "DIV", "power": "POW", "float_power": "POW",
    "minimum": "FMIN", "maximum": "FMAX", "fmin": "FMIN", "fmax": "FMAX",
    "less": "LT", "less_equal": "LE", "equal": "EQ", "not_equal": "NE",
    "logical_and": "AND", "logical_or": "OR", "bitwise_and": "AND", "bitwise_or": "OR",
}  # fmt: skip
_UNARY = {
    "negative": "NEG", "square": "SQ", "sqrt": "SQRT", "reciprocal": "INV", "absolute": "FABS", "fabs": "FABS",
    "exp": "EXP", "expm1": "EXPM1", "log": "LOG", "log1p": "LOG1P", "sin": "SIN", "cos": "COS", "tanh": "TANH",
    "arctan": "ATAN", "floor": "FLOOR", "sign": "SIGN", "logical_not": "NOT", "invert": "NOT",
}  # fmt: skip
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: partial(casadi.SX.binary, getattr(casadi, f"OP_{code}")) for name, code in _BINARY.items()},
    **{name: partial(casadi.SX.unary, getattr(casadi, f"OP_{code}")) for name, code in _UNARY.items()},
    "greater": lambda x, y: y < x,
    "greater_equal": lambda x, y: y <= x,
    "ceil": lambda x: -casadi.floor(-x),
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "exp2": lambda x: casadi.exp(x * math.log(2)),
    "log2": lambda x: casadi.log(x) / math.log(2),
    "log10": lambda x: casadi.log(x) / math.log(10),
    "tan": lambda x: casadi.sin(x) / casadi.cos(x),
    "sinh": lambda x: (casadi.expm1(x) - casadi.expm1(-x)) / 2,
    "cosh": lambda x: (casadi.exp(x) + casadi.exp(-x)) / 2,
    "hypot": lambda x, y: casadi.sqrt(x * x + y * y),
    "logaddexp": _logaddexp,
    "floor_divide": lambda x, y: casadi.floor(x / y),
    "remainder": lambda x, y: x - y * casadi.floor(x / y),
}
