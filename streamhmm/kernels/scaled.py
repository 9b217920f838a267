"""Forward and backward passes on probabilities, for chains with no transition near zero.

Every predicted probability is then at least the smallest transition, so a state that underflows
on one observation loses nothing that matters to the next.
"""

from math import inf, log

import numpy as np

from streamhmm.kernels.compiling import Kernel, inline, specialised
from streamhmm.kernels.elementary import exp
from streamhmm.kernels.packing import (
    MAX_LANES,
    Flags,
    Floats,
    Integers,
    Pointer,
    ahead,
    logarithm,
    pack,
    padded,
    pointer,
    section,
    tiled,
)
from streamhmm.kernels.vectors import (
    Tiles,
    Vector,
    fill,
    greatest,
    larger,
    multiply_add,
    tiles,
    total,
)

SMALLEST_TRANSITION = 1e-100
STATES, START, FORWARD, BACKWARD = range(4)


def pack_chain(start: Floats, transitions: Floats) -> Integers:
    matrices = {FORWARD: tiled(transitions, 0.0), BACKWARD: tiled(transitions.T, 0.0)}
    return pack({STATES: len(start), START: padded(logarithm(start), -inf), **matrices})


@inline
def _product(numbers: Pointer, matrix: Tiles, k: int, width: int) -> Vector:
    """Tile k of a row times a matrix. Two sums, so that neither waits for its last addition."""
    even, odd = numbers[0] * matrix[k * width], numbers[1] * matrix[k * width + 1]
    for i in range(2, width, 2):
        even = multiply_add(numbers[i], matrix[k * width + i], even)
        odd = multiply_add(numbers[i + 1], matrix[k * width + i + 1], odd)
    return even + odd


@specialised
def forward(lanes: int) -> Kernel:
    """α = predicted × likelihood, normalised; predicted = α A. Returns the log-likelihood.

    `carry[0]` holds the prediction between calls. `filtered` receives α: a row a step, or, if it
    has one row, the last. A sequence starts wherever `begins` is set.
    """

    def forward(
        packed: Integers,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
    ) -> float:
        chain, scores, predicted = pointer(packed), tiles(table, lanes), tiles(carry, lanes)
        width = table.shape[1] if lanes == MAX_LANES else lanes
        count, stride = width // lanes, width * (len(filtered) > 1)
        start = tiles(section(chain, START, np.float64), lanes)
        matrix = tiles(section(chain, FORWARD, np.float64), lanes)
        result, product = 0.0, 1.0
        for t in range(len(rows)):
            at, fresh = pointer(rows)[t] * count, pointer(begins)[t] != 0
            numbers = ahead(pointer(filtered), t * stride)
            alpha = tiles(numbers, lanes)
            while True:
                highest = fill(scores, -inf)
                for k in range(count):
                    alpha[k] = scores[at + k] + start[k] if fresh else scores[at + k]
                    highest = larger(alpha[k], highest)
                top = greatest(highest)
                if top > -inf or not fresh:
                    break
                # No state that `start` allows fits, so start from all of them.
                result, fresh = -inf, False
                for j in range(width):
                    carry[0, j] = j < chain[STATES]
            mass = fill(scores, 0.0)
            for k in range(count):
                alpha[k] = exp(alpha[k] - top) * (fill(scores, 1.0) if fresh else predicted[k])
                mass += alpha[k]
            scale = 1 / total(mass)
            for k in range(count):
                predicted[k] = _product(numbers, matrix, k, width) * scale
            for k in range(count):
                alpha[k] *= scale
            result += top
            product *= scale
            if not 1e-100 < product < 1e100:
                result, product = result - log(product), 1.0
        return result - log(product)

    return forward


@specialised
def backward(lanes: int) -> Kernel:
    """Turns α into γ in place: γ[t] = α[t] × A (γ[t + 1] / α[t] A).

    Adds the expected number of each transition to `moves`, tiled like A, unless it is empty.
    """

    def backward(
        packed: Integers, filtered: Floats, begins: Flags, moves: Floats, spare: Floats
    ) -> None:
        chain, smoothed, flows = pointer(packed), tiles(filtered, lanes), tiles(moves, lanes)
        width = filtered.shape[1] if lanes == MAX_LANES else lanes
        count, ratio = width // lanes, tiles(spare, lanes)
        matrix = tiles(section(chain, FORWARD, np.float64), lanes)
        reverse = tiles(section(chain, BACKWARD, np.float64), lanes)
        for t in range(len(filtered) - 2, -1, -1):
            if pointer(begins)[t + 1]:
                continue
            alpha = ahead(pointer(filtered), t * width)
            for k in range(count):
                inverse = 1.0 / larger(_product(alpha, matrix, k, width), 1e-300)
                ratio[k] = share = smoothed[(t + 1) * count + k] * inverse
                if moves.size:
                    for i in range(width):
                        at = k * width + i
                        flows[at] = multiply_add(alpha[i], share, flows[at])
            for k in range(count):
                smoothed[t * count + k] *= _product(pointer(spare), reverse, k, width)
        for at in range(moves.size // lanes):
            flows[at] *= matrix[at]

    return backward
