"""exp and log on vectors, to a few units in the last place. Numba has only the scalar ones."""

from math import factorial, inf

from streamhmm.kernels.compiling import inline
from streamhmm.kernels.vectors import (
    Vector,
    fill,
    larger,
    merge_bits,
    multiply_add,
    shift_bits,
    where,
)

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # their sum is ln 2
_WHOLE = 2.0**52  # added to a number, leaves its whole part in the low bits
_BIAS = 1023.0
_EXP_SERIES = tuple(1 / factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))


@inline
def exp(x: Vector) -> Vector:
    """e^x = 2^k e^r with |r| ≤ ln 2 / 2, for x ≤ 709. Zero below -700, and for NaN."""
    safe = larger(x, -700.0)
    biased = multiply_add(safe, 1 / (_LN2_HIGH + _LN2_LOW), _WHOLE + _BIAS)
    k = biased - (_WHOLE + _BIAS)
    r = multiply_add(k, -_LN2_LOW, multiply_add(k, -_LN2_HIGH, safe))
    series = fill(x, 0.0)
    for coefficient in _EXP_SERIES:
        series = multiply_add(series, r, coefficient)
    return where(x > -700.0, series * shift_bits(biased, 52), 0.0)


@inline
def log(x: Vector) -> Vector:
    """ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)) with x = 2^k m, for x ≥ 1e-300."""
    k = merge_bits(shift_bits(x, -52), _WHOLE) - (_WHOLE + _BIAS)
    m = merge_bits(shift_bits(shift_bits(x, 12), -12), 1.0)
    high = m > 2.0**0.5
    k, m = where(high, k + 1.0, k), where(high, m * 0.5, m)
    s = (m - 1.0) / (m + 1.0)
    series = fill(x, 0.0)
    for coefficient in _ATANH_SERIES:
        series = multiply_add(series, s * s, coefficient)
    return where(x < inf, multiply_add(k, _LN2_HIGH, multiply_add(k, _LN2_LOW, s * series)), x)
