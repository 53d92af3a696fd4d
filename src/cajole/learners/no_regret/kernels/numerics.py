"""Arithmetic on lanes and on whole vectors, and counter-based random numbers."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from cajole.learners.no_regret.kernels.compiler import inline
from cajole.learners.no_regret.kernels.lanes import (
    FLOATS,
    FUSED,
    LANES,
    WORDS,
    Lanes,
    Pointer,
    Words,
    filled,
    indices,
    larger,
    largest,
    load,
    primitive,
    smaller,
    splat,
    where,
)

# Vectors are padded to whole lanes with actions that pay this, so that no rule ever picks one.
NEVER = -1e200

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to an integer, and leaves that integer plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13))
_ATANH_SERIES = tuple(1 / power for power in range(1, 20, 2))
# Odd constants that keep the counters of rounds, and of draws within a round, far apart.
_ROUND_STRIDE, _DRAW_STRIDE = 0x1E3779B97F4A7C15, 0x51B54A32D192ED03


def _polynomial(coefficients: tuple[float, ...]) -> Any:
    """Estrin's scheme, whose chain of dependent steps is a third as long as Horner's."""

    def emit(builder: Any, x: Any) -> Any:
        terms = [x.type([coefficient] * LANES) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            paired = [builder.fadd(low, builder.fmul(high, x, flags=FUSED), flags=FUSED) for low, high in pairs]
            terms, x = paired + terms[2 * len(paired) :], builder.fmul(x, x)
        return terms[0]

    return primitive(Lanes, Lanes)(emit)


_exp_series, _atanh_series = _polynomial(_EXP_SERIES), _polynomial(_ATANH_SERIES)


@primitive(Lanes, Lanes)
def _power_of_two(builder: Any, biased: Any) -> Any:
    """The number whose exponent is the low bits of `biased`."""
    return builder.bitcast(builder.shl(builder.bitcast(biased, WORDS), WORDS([52] * LANES)), FLOATS)


@primitive(Lanes, Lanes)
def _exponent_bits(builder: Any, x: Any) -> Any:
    """2^52 plus the biased exponent of x."""
    exponent = builder.lshr(builder.bitcast(x, WORDS), WORDS([52] * LANES))
    return builder.bitcast(builder.or_(exponent, WORDS([(1023 + 52) << 52] * LANES)), FLOATS)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x to within a few units in the last place, for x from -700 to 700."""
    biased = x * (1 / math.log(2.0)) + _ROUNDER
    twos = biased - _ROUNDER
    return _exp_series(x - twos * _LOG_2_HIGH - twos * _LOG_2_LOW) * _power_of_two(biased)


@inline
def log(x: Lanes) -> Lanes:
    """ln x to within a few units in the last place, for positive normal x."""
    biased = _exponent_bits(x * math.sqrt(2.0))
    power, twos = _power_of_two(biased), biased - (2.0**52 + 1023)
    ratio = (x - power) / (x + power)
    return twos * math.log(2.0) + 2.0 * ratio * _atanh_series(ratio * ratio)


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
    return builder.add(key, builder.mul(round, key.type(_ROUND_STRIDE)))


@primitive(types.float64, types.int64, types.int64)
def uniform(builder: Any, ticket: Any, draw: Any) -> Any:
    """Draw number `draw` of a ticket, uniform on [0, 1)."""
    word = _scramble(builder, builder.add(ticket, builder.mul(draw, draw.type(_DRAW_STRIDE))))
    whole = builder.sitofp(builder.lshr(word, word.type(11)), ir.DoubleType())
    return builder.fmul(whole, whole.type(2.0**-53))


def _counters(stride: int) -> Any:
    def emit(builder: Any, ticket: Any, first: Any) -> Any:
        start = splat(builder, builder.add(ticket, builder.mul(first, first.type(stride))))
        return builder.add(start, WORDS([stride * lane % 2**64 for lane in range(LANES)]))

    return primitive(Words, types.int64, types.int64)(emit)


# Given a ticket and n: the counters of its draws from n on, or of draw 0 in each round from n rounds later on.
draws_of, rounds_from = _counters(_DRAW_STRIDE), _counters(_ROUND_STRIDE)


@primitive(Lanes, Words)
def uniforms(builder: Any, counters: Any) -> Any:
    """A draw for each counter, uniform on (0, 1)."""
    # The bits of a number in [1, 2): processors without AVX-512 cannot convert lanes of 64-bit integers.
    bits = builder.or_(builder.lshr(_scramble(builder, counters), WORDS([12] * LANES)), WORDS([1023 << 52] * LANES))
    return builder.fsub(builder.bitcast(bits, FLOATS), FLOATS([1 - 2.0**-53] * LANES))


@inline
def _branch(key: int, part: int) -> int:
    return scrambled(ticket_for(ticket_for(key, part), 2))


@inline
def stream_key(seed: int, run: int, player: int, value: int) -> int:
    """A learner's key depends on nothing else, so that two policies are compared on the same random numbers."""
    return _branch(_branch(_branch(_branch(0, seed), run), player), value)
