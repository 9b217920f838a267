"""Log-likelihoods under a full covariance, in the form of those in `densities`.

With W the inverse of the covariance's root, a row scores offset - |z|², where z = W (x - mean).
Where some values are missing, they may be anything: what counts is the part of z that their columns
of W cannot explain, and the offset loses the logarithm of the volume that those columns span.
"""

from math import inf, isnan, log, pi

from streamhmm.kernels import elementary
from streamhmm.kernels.compiling import Kernel, inline, specialised
from streamhmm.kernels.packing import MAX_LANES, Floats, Integers, ahead, pointer
from streamhmm.kernels.vectors import Tiles, Vector, fill, larger, multiply_add, tiles

MOST_MISSING = 8  # in a row. The work grows with the square of their number
_HALF_LOG_PI = log(pi) / 2


def spare_size(features: int, lanes: int) -> int:
    return (2 + MOST_MISSING) * features * lanes


@inline
def _dot(a: Tiles, first_a: int, b: Tiles, first_b: int, size: int) -> Vector:
    """Narrow vectors keep four sums, so that none waits for its last addition."""
    s0 = s1 = s2 = s3 = fill(a, 0.0)
    unrolled = size - size % 4 if len(a) < MAX_LANES and size >= 8 else 0
    for n in range(0, unrolled, 4):
        s0 = multiply_add(a[first_a + n], b[first_b + n], s0)
        s1 = multiply_add(a[first_a + n + 1], b[first_b + n + 1], s1)
        s2 = multiply_add(a[first_a + n + 2], b[first_b + n + 2], s2)
        s3 = multiply_add(a[first_a + n + 3], b[first_b + n + 3], s3)
    if unrolled:
        s0 = (s0 + s1) + (s2 + s3)
    for n in range(unrolled, size):
        s0 = multiply_add(a[first_a + n], b[first_b + n], s0)
    return s0


@inline
def _remove_part(work: Tiles, vector: int, along: int, size: int) -> None:
    """Makes one of the vectors in `work` orthogonal to another."""
    share = _dot(work, vector, work, along, size) / _dot(work, along, work, along, size)
    for d in range(size):
        work[vector + d] -= share * work[along + d]


@specialised
def whitened(lanes: int) -> Kernel:
    """Adds each row's score, unless it lacks more than MOST_MISSING. Returns whether any does.

    `parameters` has, for each tile of states: the offset, D means, and W's lower triangle by row.
    """

    def whitened(
        columns: Integers, parameters: Floats, x: Floats, table: Floats, spare: Floats
    ) -> bool:
        count, out, size = table.shape[1] // lanes, tiles(table, lanes), len(columns)
        work, picked = tiles(spare, lanes), pointer(columns)  # deviations, z, and columns of W
        has_left_any = False
        for k in range(count):
            own = tiles(ahead(pointer(parameters), k * parameters.shape[1] * lanes), lanes)
            for t in range(len(x)):
                values, missing = ahead(pointer(x), t * x.shape[1]), 0
                for d in range(size):
                    value = values[picked[d]]
                    work[d] = fill(out, 0.0) if isnan(value) else value - own[1 + d]
                    missing += isnan(value)
                if missing > MOST_MISSING or missing == size:
                    has_left_any |= missing < size
                    continue
                score, at = own[0], 1 + size
                for d in range(size):
                    work[size + d] = z = _dot(own, at, work, 0, d + 1)
                    score -= z * z
                    at += d + 1
                if missing:
                    score, free = own[0], 2 * size
                    for e in range(size):
                        if isnan(values[picked[e]]):
                            for d in range(size):
                                entry = own[1 + size + d * (d + 1) // 2 + min(d, e)]
                                work[free + d] = entry if d >= e else fill(out, 0.0)
                            for earlier in range(2 * size, free, size):
                                _remove_part(work, free, earlier, size)
                            _remove_part(work, size, free, size)
                            length = _dot(work, free, work, free, size)
                            score += _HALF_LOG_PI - 0.5 * elementary.log(length)
                            free += size
                    score -= _dot(work, size, work, size, size)
                out[t * count + k] += larger(score, -inf)  # an overflow may have left NaN
        return has_left_any

    return whitened
