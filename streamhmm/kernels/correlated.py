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
    summed = fill(a, 0.0)
    for n in range(size):
        summed = multiply_add(a[first_a + n], b[first_b + n], summed)
    return summed


@inline
def _whiten(triangle: Tiles, work: Tiles, size: int) -> Vector:
    """Writes z after the deviations in `work`, and returns |z|².

    Narrow vectors take four rows of W at once, so that no sum waits for its last addition.
    """
    d = at = 0
    while len(work) < MAX_LANES and d + 4 <= size:
        r0, r1, r2, r3 = at, at + d + 1, at + 2 * d + 3, at + 3 * d + 6
        z0 = z1 = z2 = z3 = fill(work, 0.0)
        for e in range(d + 1):
            z0 = multiply_add(triangle[r0 + e], work[e], z0)
            z1 = multiply_add(triangle[r1 + e], work[e], z1)
            z2 = multiply_add(triangle[r2 + e], work[e], z2)
            z3 = multiply_add(triangle[r3 + e], work[e], z3)
        work[size + d] = z0
        work[size + d + 1] = z1 + _dot(triangle, r1 + d + 1, work, d + 1, 1)
        work[size + d + 2] = z2 + _dot(triangle, r2 + d + 1, work, d + 1, 2)
        work[size + d + 3] = z3 + _dot(triangle, r3 + d + 1, work, d + 1, 3)
        d, at = d + 4, r3 + d + 4
    for row in range(d, size):
        work[size + row] = _dot(triangle, at, work, 0, row + 1)
        at += row + 1
    return _dot(work, size, work, size, size)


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
            first = ahead(pointer(parameters), k * parameters.shape[1] * lanes)
            own, triangle = tiles(first, lanes), tiles(ahead(first, (1 + size) * lanes), lanes)
            for t in range(len(x)):
                values, missing = ahead(pointer(x), t * x.shape[1]), 0
                for d in range(size):
                    value = values[picked[d]]
                    work[d] = fill(out, 0.0) if isnan(value) else value - own[1 + d]
                    missing += isnan(value)
                if missing > MOST_MISSING or missing == size:
                    has_left_any |= missing < size
                    continue
                score = own[0] - _whiten(triangle, work, size)
                if missing:
                    score, free = own[0], 2 * size
                    for e in range(size):
                        if isnan(values[picked[e]]):
                            for d in range(size):
                                entry = triangle[d * (d + 1) // 2 + min(d, e)]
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
