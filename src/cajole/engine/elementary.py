"""Exponentials, logarithms and angles on lanes. LLVM brings no vector library for them, and a GPU has no libm.

Each reduces its argument to a short interval, without a branch, and sums a series there. They are good to a few units
in the last place, and give NaN and infinities where NumPy does.
"""

import math
from collections.abc import Callable, Sequence

from cajole.engine.lanes import Lanes
from cajole.engine.random import COSINE, SINE

# Constants in parts. The leading ones end in zeros, so that their products with a whole number are exact.
_LOG_TWO = {64: (0.6931471803691238, 1.9082149292705877e-10), 32: (0.693359375, -2.1219444005469057e-4)}
_HALF_PI = {
    64: (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21),
    32: (1.5703125, 4.837512969970703e-4, 7.549789954891882e-8),
}


def exp(x: Lanes) -> Lanes:
    excess, low, high = _exponential(x)
    return (excess + 1.0) * low * high


def expm1(x: Lanes) -> Lanes:
    excess, low, high = _exponential(x)
    scale = low * high
    return x.writer.select(
        x > 1.0, (excess + 1.0) * low * high - 1.0, x.writer.multiply_add(excess, scale, scale - 1.0)
    )


def log(x: Lanes) -> Lanes:
    writer, limits = x.writer, x.writer.limits
    tiny, lift = x < float(limits.smallest_normal), limits.nmant + 1
    value = ordinary_log(writer.select(tiny, x * 2.0**lift, x), writer.select(tiny, float(lift), 0.0))
    unusual = writer.select(x.equals(0.0), -math.inf, writer.select(x < 0.0, math.nan, x))
    return writer.select((x > 0.0) & (x < math.inf), value, unusual)


def ordinary_log(x: Lanes, halvings: Lanes | float = 0.0) -> Lanes:
    """The logarithm of `x / 2 ** halvings`, for an `x` that is positive, finite and not subnormal."""
    writer, limits, pattern = x.writer, x.writer.limits, x.bit_pattern()
    # Adding this carries into the exponent just where the mantissa passes the root of 2.
    carry = int((2 - math.sqrt(2)) * 2**limits.nmant)
    exponent = (pattern + carry) >> limits.nmant
    mantissa = (pattern - ((exponent - (limits.maxexp - 1)) << limits.nmant)).from_bit_pattern()
    whole = (exponent | writer.constant(2.0**limits.nmant).bit_pattern()).from_bit_pattern()
    power = whole - (2.0**limits.nmant + limits.maxexp - 1) - halvings
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = ratio * _series([2 / (2 * term + 1) for term in range(10)], ratio * ratio)
    for part in reversed(_LOG_TWO[limits.bits]):
        value = writer.multiply_add(power, part, value)
    return value


def log1p(x: Lanes) -> Lanes:
    # The ratio undoes the rounding of 1 + x.
    rounded = x + 1.0
    return x.writer.select(rounded.equals(1.0) | x.equals(math.inf), x, log(rounded) * (x / (rounded - 1.0)))


def sin(x: Lanes) -> Lanes:
    return _wave(x, 0)


def cos(x: Lanes) -> Lanes:
    return _wave(x, 1)


def tanh(x: Lanes) -> Lanes:
    excess = expm1(abs(x) * -2.0)
    return x.writer.call("llvm.copysign", excess / (excess + 2.0), x)


def atan(x: Lanes) -> Lanes:
    writer, large = x.writer, abs(x) > 1.0
    slope = writer.select(large, 1.0 / abs(x), abs(x))
    for _ in range(2):  # Each pass halves the angle.
        slope = slope / (writer.call("llvm.sqrt", writer.multiply_add(slope, slope, 1.0)) + 1.0)
    angle = slope * _series([4 * (-1) ** term / (2 * term + 1) for term in range(12)], slope * slope)
    return writer.call("llvm.copysign", writer.select(large, math.pi / 2 - angle, angle), x)


def power(base: Lanes, exponent: Lanes) -> Lanes:
    """`base ** exponent`, with products and a root where the exponent is a known multiple of a half."""
    writer, known = base.writer, exponent.known
    if known is not None and abs(known) <= 64 and 2 * known % 1 == 0:
        value = writer.call("llvm.sqrt", base) if known % 1 else writer.constant(1.0)
        for bit in reversed(f"{int(abs(known)):b}"):
            if bit == "1":
                value = value * base
            base = base * base
        return 1.0 / value if known < 0 else value
    if known is not None and known % 1:
        return writer.call("cajole_exp", writer.call("cajole_log", base) * exponent)
    size = writer.call("cajole_exp", writer.call("cajole_log", abs(base)) * exponent)
    whole, even = (writer.call("llvm.floor", part).equals(part) for part in (exponent, exponent * 0.5))
    signed = writer.select(base < 0.0, writer.select(even, size, writer.select(whole, -size, math.nan)), size)
    return writer.select(exponent.equals(0.0), 1.0, signed)


FUNCTIONS: dict[str, Callable[[Lanes], Lanes]] = {
    function.__name__: function for function in (exp, expm1, log, ordinary_log, log1p, sin, cos, tanh, atan)
}


def _series(coefficients: Sequence[float], x: Lanes) -> Lanes:
    """Estrin's rule: terms are joined in pairs, so that the chain of dependent steps is short."""
    terms = [x.writer.constant(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [terms[start : start + 2] for start in range(0, len(terms), 2)]
        terms = [x.writer.multiply_add(pair[1], x, pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
        x = x * x
    return terms[0]


def _remainder(x: Lanes, parts: Sequence[float]) -> tuple[Lanes, Lanes]:
    """`x` less the nearest multiple of a constant, and that multiple as an integer."""
    writer = x.writer
    # Adding this pushes the fraction out of the mantissa, and leaves the whole number in its last bits.
    magic = writer.constant(1.5 * 2.0**writer.limits.nmant)
    shifted = writer.multiply_add(x, 1 / sum(parts), magic)
    multiple = shifted - magic
    for part in parts:
        x = writer.multiply_add(multiple, -part, x)
    return x, shifted.bit_pattern() - magic.bit_pattern()


def _exponential(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Three numbers with exp(x) = (1 + first) * second * third. Two powers of two reach overflow and underflow."""
    writer, limits = x.writer, x.writer.limits
    farthest = 0.8 * limits.maxexp + 10
    x = writer.select(x > farthest, farthest, writer.select(x < -farthest, -farthest, x))
    rest, multiple = _remainder(x, _LOG_TWO[limits.bits])
    excess = writer.multiply_add(rest * rest, _series([1 / math.factorial(term) for term in range(2, 14)], rest), rest)
    biased = multiple + 2 * (limits.maxexp - 1)
    half = biased >> 1
    return excess, (half << limits.nmant).from_bit_pattern(), ((biased - half) << limits.nmant).from_bit_pattern()


def _wave(x: Lanes, quarter_turns: int) -> Lanes:
    writer, bits = x.writer, x.writer.limits.bits
    rest, quadrant = _remainder(x, _HALF_PI[bits])
    # Beyond about 1e15 the phase is lost to rounding; the value still stays within [-1, 1].
    rest = writer.select(abs(rest) > 1.0, x - x, rest)
    quadrant, square = quadrant + quarter_turns, rest * rest
    value = writer.select(quadrant.cast("trunc", "i1"), _series(COSINE, square), rest * _series(SINE, square))
    return (value.bit_pattern() ^ ((quadrant >> 1) << (bits - 1))).from_bit_pattern()
