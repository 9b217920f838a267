"""exp and log on vectors, to a few units in the last place. Numba has only the scalar ones."""

from math import factorial, inf

from streamhmm.kernels.compiling import inline
from streamhmm.kernels.vectors import (
    Vector,
    fill,
    larger,
    merge_bits,
    multiply_add,
    round_down,
    shift_bits,
    where,
)

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # their sum is ln 2
LN2 = _LN2_HIGH + _LN2_LOW
_WHOLE = 2.0**52  # added to a number, leaves its whole part in the low bits
_BIAS = 1023.0
_EXP_SERIES = tuple(1 / factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))


@inline
def _near_one(x: Vector, k: Vector) -> Vector:
    """e^r, where r = x - k ln 2 is at most ln 2 / 2 in size. Otherwise some number near 1."""
    r = larger(multiply_add(k, -_LN2_LOW, multiply_add(k, -_LN2_HIGH, x)), -0.5)
    r = where(r < 0.5, r, 0.5)
    series = fill(x, 0.0)
    for coefficient in _EXP_SERIES:
        series = multiply_add(series, r, coefficient)
    return series


@inline
def power_of_two(k: Vector) -> Vector:
    """2^k for whole k up to 1023. Zero below -1022, and for NaN."""
    return shift_bits(larger(k, -_BIAS) + (_WHOLE + _BIAS), 52)


@inline
def exp_in_parts(x: Vector) -> tuple[Vector, Vector]:
    """A whole k and an m near 1, with e^x = 2^k m. It never underflows: k is -inf only if x is."""
    k = round_down(multiply_add(x, 1 / LN2, 0.5))
    return k, _near_one(x, k)


@inline
def exp(x: Vector) -> Vector:
    """e^x for x ≤ 709. Zero below -700, and for NaN."""
    k, m = exp_in_parts(x)
    return where(x > -700.0, m * power_of_two(k), 0.0)


@inline
def in_parts(x: Vector) -> tuple[Vector, Vector]:
    """A whole k and an m in [1, 2), with x = 2^k m. For zero they are -1023 and 1."""
    k = merge_bits(shift_bits(x, -52), _WHOLE) - (_WHOLE + _BIAS)
    return k, merge_bits(shift_bits(shift_bits(x, 12), -12), 1.0)


@inline
def log(x: Vector) -> Vector:
    """ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)) with x = 2^k m, for x ≥ 1e-300."""
    k, m = in_parts(x)
    high = m > 2.0**0.5
    k, m = where(high, k + 1.0, k), where(high, m * 0.5, m)
    s = (m - 1.0) / (m + 1.0)
    series = fill(x, 0.0)
    for coefficient in _ATANH_SERIES:
        series = multiply_add(series, s * s, coefficient)
    return where(x < inf, multiply_add(k, _LN2_HIGH, multiply_add(k, _LN2_LOW, s * series)), x)
