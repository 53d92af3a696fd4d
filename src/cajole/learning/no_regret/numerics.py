"""Arithmetic on lanes and on whole vectors, and counter-based random numbers."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from cajole.learning.no_regret.compiler import inline
from cajole.learning.no_regret.lanes import (
    LANES,
    Lanes,
    Pointer,
    filled,
    indices,
    larger,
    largest,
    load,
    low_bits_as_exponent,
    primitive,
    smaller,
    splat,
    where,
)

# Vectors are padded to whole lanes with actions that pay this, so that no rule ever picks one.
NEVER = -1e200

_LEAST_EXPONENT = -700.0
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to an integer, and leaves that integer plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(33, 0, -2))
# Odd constants that keep the counters of rounds, and of draws within a round, far apart.
ROUND_STRIDE, _DRAW_STRIDE = 0x1E3779B97F4A7C15, 0x51B54A32D192ED03


def _polynomial(coefficients: tuple[float, ...]) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        value = x.type([coefficients[0]] * LANES)
        for coefficient in coefficients[1:]:
            product = builder.fmul(value, x, flags=("contract",))
            value = builder.fadd(product, x.type([coefficient] * LANES), flags=("contract",))
        return value

    return primitive(Lanes, Lanes)(emit)


_exp_series, _atanh_series = _polynomial(_EXP_SERIES), _polynomial(_ATANH_SERIES)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x to within a few units in the last place, for x up to 700; zero below -700."""
    bounded = larger(x, _LEAST_EXPONENT)
    biased = bounded * (1 / math.log(2.0)) + _ROUNDER
    twos = biased - _ROUNDER
    rest = bounded - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
    return where(x < _LEAST_EXPONENT, 0.0, _exp_series(rest) * low_bits_as_exponent(biased))


@inline
def log_one_minus(x: Lanes) -> Lanes:
    """ln(1 - x), for x from 0 to 1/2."""
    ratio = x / (x - 2.0)
    return 2.0 * ratio * _atanh_series(ratio * ratio)


@inline
def maximum(vector: Pointer, width: int) -> float:
    top = load(vector, 0)
    for start in range(LANES, width, LANES):
        top = larger(top, load(vector, start))
    return largest(top)


@inline
def first_reaching(vector: Pointer, width: int, level: float) -> int:
    """The first index whose entry is at least `level`, found without a branch to mispredict; 0 if there is none."""
    first = filled(width)
    for start in range(0, width, LANES):
        first = smaller(first, where(level <= load(vector, start), indices(start), width))
    found = int(-largest(0.0 - first))
    return found if found < width else 0


def _scramble(builder: Any, word: Any) -> Any:
    """The SplitMix64 finaliser, on a word or on lanes of words."""

    def constant(value: int) -> Any:
        return word.type([value] * LANES if isinstance(word.type, ir.VectorType) else value)

    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        word = builder.mul(builder.xor(word, builder.lshr(word, constant(shift))), constant(factor))
    return word


scrambled = primitive(types.int64, types.int64)(_scramble)


@primitive(types.int64, types.int64, types.int64)
def ticket_for(builder: Any, key: Any, round: Any) -> Any:
    """What all of a player's random numbers in a round are made from. Unlike Numba's own, this sum may wrap."""
    return builder.add(key, builder.mul(round, key.type(ROUND_STRIDE)))


@primitive(types.float64, types.int64, types.int64)
def uniform(builder: Any, ticket: Any, draw: Any) -> Any:
    """Draw number `draw` of a ticket, uniform on [0, 1)."""
    word = _scramble(builder, builder.add(ticket, builder.mul(draw, draw.type(_DRAW_STRIDE))))
    whole = builder.sitofp(builder.lshr(word, word.type(11)), ir.DoubleType())
    return builder.fmul(whole, whole.type(2.0**-53))


@primitive(Lanes, types.int64, types.int64)
def uniforms(builder: Any, ticket: Any, first_draw: Any) -> Any:
    """A lane for each of the draws from `first_draw` on, uniform on (0, 1)."""
    first = splat(builder, builder.add(ticket, builder.mul(first_draw, first_draw.type(_DRAW_STRIDE))))
    words = _scramble(builder, builder.add(first, first.type([_DRAW_STRIDE * n % 2**64 for n in range(LANES)])))
    # The bits of a number in [1, 2): processors without AVX-512 cannot convert lanes of 64-bit integers.
    bits = builder.or_(builder.lshr(words, words.type([12] * LANES)), words.type([1023 << 52] * LANES))
    lanes = ir.VectorType(ir.DoubleType(), LANES)
    return builder.fsub(builder.bitcast(bits, lanes), lanes([1 - 2.0**-53] * LANES))


@inline
def stream_key(seed: int, run: int, player: int) -> int:
    """A player's key depends on nothing else, so that two policies are compared on the same random numbers."""
    return scrambled(ticket_for(scrambled(ticket_for(scrambled(ticket_for(seed, 1)), run + 1)), player + 1))
