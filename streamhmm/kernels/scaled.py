"""Forward and backward passes on plain probabilities, rescaled whenever they grow small.

With no transition near zero, every predicted probability is a fair share of their sum. So a state
that underflows on one observation loses nothing that matters to the next. With zeros that may not
hold, and the forward pass checks it at each step.
"""

from math import inf, log, nan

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
    bits,
    fill,
    greatest,
    larger,
    multiply_add,
    tiles,
    total,
)

SMALLEST_TRANSITION = 1e-100
STATES, START, PADDING, FORWARD, BACKWARD = range(5)
_SMALL_SUM = 1e-50
_SAFE = 1e-180  # this times any transition is still a normal number


def pack_chain(start: Floats, transitions: Floats) -> Integers:
    matrices = {FORWARD: tiled(transitions, 0.0), BACKWARD: tiled(transitions.T, 0.0)}
    rows = {START: padded(logarithm(start), -inf), PADDING: padded(np.zeros(len(start)), inf)}
    return pack({STATES: len(start), **rows, **matrices})


@inline
def _product(numbers: Pointer, matrix: Tiles, k: int, width: int) -> Vector:
    """Tile k of a row times a matrix. Two sums, so that neither waits for its last addition."""
    even, odd = numbers[0] * matrix[k * width], numbers[1] * matrix[k * width + 1]
    for i in range(2, width, 2):
        even = multiply_add(numbers[i], matrix[k * width + i], even)
        odd = multiply_add(numbers[i + 1], matrix[k * width + i + 1], odd)
    return even + odd


@inline
def _multiply(numbers: Pointer, matrix: Tiles, out: Tiles, width: int, t: int) -> None:
    """Odd steps take the tiles in reverse, so they begin with what the cache still holds."""
    count = width // len(out)
    for n in range(count):
        k = count - 1 - n if t & 1 else n
        out[k] = _product(numbers, matrix, k, width)


@inline
def _exponentiate(scores: Tiles, out: Tiles, count: int) -> float:
    """A row, less its largest, which it returns."""
    highest = fill(scores, -inf)
    for k in range(count):
        highest = larger(scores[k], highest)
    top = greatest(highest)
    for k in range(count):
        out[k] = exp(scores[k] - top)
    return float(top)


@inline
def _begin(chain: Pointer, scores: Tiles, alpha: Tiles, count: int) -> tuple[float, int]:
    """A sequence's first α. Returns the logarithm of its scale, and whether any state is tiny."""
    start, tiny = tiles(section(chain, START, np.float64), alpha), 0
    for k in range(count):
        alpha[k] = scores[k] + start[k]
    top = _exponentiate(alpha, alpha, count)
    if top == -inf:  # no state that `start` allows fits, so start from all of them
        _exponentiate(scores, alpha, count)
    for k in range(count):
        tiny |= bits((alpha[k] < _SAFE) & (scores[k] + start[k] > -inf))
    return top, tiny


@specialised
def forward(lanes: int, has_zeros: bool) -> Kernel:
    """α = predicted × likelihood; predicted = α A. Returns the log-likelihood.

    `carry[0]` holds the prediction between calls. `filtered` receives α, normalised: a row a step,
    or, if it has one row, the last. Any `predictions` receive that row times A. A sequence starts
    wherever `begins` is set. If the chain `has_zeros` and an underflow may matter, it returns NaN.
    `spare` has room for the table and one more column.
    """

    def forward(
        packed: Integers,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
        predictions: Floats,
        spare: Floats,
    ) -> float:
        chain, predicted = pointer(packed), tiles(carry, lanes)
        width = table.shape[1] if lanes == MAX_LANES else lanes
        count, stride = width // lanes, width * (len(filtered) > 1)
        matrix = tiles(section(chain, FORWARD, np.float64), lanes)
        padding = tiles(section(chain, PADDING, np.float64), lanes)
        likelihoods, tops = pointer(spare), ahead(pointer(spare), table.size)
        for row in range(len(table)):
            scores = tiles(ahead(pointer(table), row * width), lanes)
            tops[row] = _exponentiate(scores, tiles(ahead(likelihoods, row * width), lanes), count)
        summed = fill(predicted, 0.0)
        for k in range(count):
            summed += predicted[k]
        mass = total(summed) or 1.0
        result = -log(mass)
        for t in range(len(rows)):
            row, numbers = pointer(rows)[t], ahead(pointer(filtered), t * stride)
            alpha, scores = tiles(numbers, lanes), tiles(ahead(pointer(table), row * width), lanes)
            if pointer(begins)[t]:
                top, tiny = _begin(chain, scores, alpha, count)
                result += top + log(mass)
            else:
                result, tiny = result + tops[row], 0
                for k in range(count):
                    alpha[k] = seen = predicted[k] * tiles(likelihoods, lanes)[row * count + k]
                    if has_zeros:
                        tiny |= bits((seen < _SAFE) & (predicted[k] > 0.0) & (scores[k] > -inf))
            summed = alpha[0]
            for k in range(1, count):
                summed += alpha[k]
            mass = total(summed)
            _multiply(numbers, matrix, predicted, width, t)
            if has_zeros and (tiny or mass < _SAFE):
                for k in range(count):
                    if mass < _SAFE or bits(predicted[k] + padding[k] < mass * SMALLEST_TRANSITION):
                        return nan
            if stride or t == len(rows) - 1:
                scale = 1 / mass
                for k in range(count):
                    alpha[k] *= scale
                for k in range(count if len(predictions) else 0):
                    tiles(predictions, lanes)[t * count + k] = predicted[k] * scale
            if mass < _SMALL_SUM:
                for k in range(count):
                    predicted[k] /= mass
                result, mass = result + log(mass), 1.0
        return float(result + log(mass))

    return forward


@specialised
def backward(lanes: int, has_predictions: bool) -> Kernel:
    """Turns α into γ in place, but for the last row, which is γ already.

        ratios[t] = γ[t + 1] / α[t] A, or zero between sequences
        γ[t] = α[t] × A ratios[t]

    If it `has_predictions`, `ratios` comes holding α A. `spare` is one row.
    """

    def backward(
        packed: Integers, filtered: Floats, begins: Flags, ratios: Floats, spare: Floats
    ) -> None:
        chain, smoothed, beta = pointer(packed), tiles(filtered, lanes), tiles(spare, lanes)
        width = filtered.shape[1] if lanes == MAX_LANES else lanes
        count = width // lanes
        matrix = tiles(section(chain, FORWARD, np.float64), lanes)
        reverse = tiles(section(chain, BACKWARD, np.float64), lanes)
        for t in range(len(filtered) - 2, -1, -1):
            numbers = ahead(pointer(ratios), t * width)
            ratio = tiles(numbers, lanes)
            if pointer(begins)[t + 1]:
                for k in range(count):
                    ratio[k] = 0.0
                continue
            if not has_predictions:
                _multiply(ahead(pointer(filtered), t * width), matrix, ratio, width, 0)
            for k in range(count):
                ratio[k] = smoothed[(t + 1) * count + k] * (1.0 / larger(ratio[k], 1e-300))
            _multiply(numbers, reverse, beta, width, t)
            for k in range(count):
                smoothed[t * count + k] *= beta[k]

    return backward
