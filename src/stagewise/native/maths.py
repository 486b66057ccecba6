"""exp and log from basic arithmetic: they vectorise, and give the same bits on every processor."""

from stagewise.native.jit import inlined
from stagewise.native.machine import bits_float, float_bits

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@inlined
def exp(x: float) -> float:
    """e to the x, within 1e-14 of its size. Beyond ±708 it stays at the value there."""
    x = -708.0 if x < -708.0 else x
    x = 708.0 if x > 708.0 else x
    shifted = x * 1.4426950408889634 + _ROUNDER
    twos = shifted - _ROUNDER
    r = (x - twos * _LN2_HIGH) - twos * _LN2_LOW
    # Taylor's series, grouped into short chains that the processor can overlap.
    r2 = r * r
    r4 = r2 * r2
    low = (1.0 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    power: float = bits_float((float_bits(shifted) + 1023) << 52)
    return (low + r4 * (middle + r4 * high)) * power


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, finite number."""
    exponent = (float_bits(x) - _SQRT_HALF_BITS) >> 52
    mantissa: float = bits_float(float_bits(x) - (exponent << 52))
    twos: float = bits_float(_ROUNDER_BITS + exponent) - _ROUNDER
    # log m = 2 atanh s, and |s| < 0.172.
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    s4 = s2 * s2
    low = (2.0 + s2 * (2 / 3)) + s4 * (2 / 5 + s2 * (2 / 7))
    high = (2 / 9 + s2 * (2 / 11)) + s4 * (2 / 13 + s2 * (2 / 15) + s4 * (2 / 17))
    return twos * 0.6931471805599453 + s * (low + s4 * s4 * high)
