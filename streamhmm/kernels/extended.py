"""Forward and backward passes for chains with zeros, where an underflow would be permanent.

Each probability is 2^exponent × mantissa, with a float of its own for the whole exponent, so none
ever underflows. A sum lines its terms up on their largest exponent, which takes no logarithm and
no exponential. Only the transitions that are not zero are visited.

Where one float must do, a probability is *folded*: exponent + mantissa - 1.
"""

import math
from math import inf
from typing import Any

import numpy as np

from streamhmm.kernels.compiling import Kernel, inline, specialised
from streamhmm.kernels.elementary import LN2, exp_in_parts, in_parts, power_of_two
from streamhmm.kernels.lists import Lists, by_diagonals, packed_tightly
from streamhmm.kernels.packing import (
    MAX_LANES,
    Flags,
    Floats,
    Integers,
    Pointer,
    ahead,
    pack,
    padded,
    pointer,
    section,
)
from streamhmm.kernels.vectors import (
    Tiles,
    Vector,
    fill,
    gather,
    greatest,
    larger,
    multiply_add,
    round_down,
    tiles,
    total,
    where,
)

# A chain has the lists into each state, and then those out of it. START is two rows, as in `carry`.
STATES, START, INTO, OUT_OF = 0, 1, 2, 7
BY_DIAGONALS, OTHERS, EXPONENTS, MANTISSAS, DEPTHS = range(5)
CARRY_ROWS = 2  # the prediction's exponents and mantissas
_LEAST = 1e-280  # a smaller γ is zero, since subnormal numbers are slow
_MARGIN = MAX_LANES  # round a row that is read by diagonals


def lists_of(matrix: Floats) -> tuple[Lists, bool]:
    """The quicker form, and whether it is by diagonals."""
    tight = packed_tightly(matrix)
    if len(matrix) > MAX_LANES // 2:
        diagonal = by_diagonals(matrix)
        if len(diagonal.rows) <= 2 * len(tight.rows):
            return diagonal, True
    return tight, False


def split(probabilities: Floats) -> Floats:
    """Their exponents, and their mantissas."""
    halves, exponents = np.frexp(probabilities)
    is_zero = probabilities == 0
    return np.stack([np.where(is_zero, -inf, exponents - 1), np.where(is_zero, 1, 2 * halves)])


def unfolded(folded: Floats) -> Floats:
    """Rows of probabilities, each scaled so that its largest is near 1."""
    finite = np.maximum(folded, -1e300)
    exponents = np.floor(finite)
    return (finite - exponents + 1) * np.exp2(exponents - exponents.max(axis=-1, keepdims=True))  # type: ignore[no-any-return]


def pack_chain(start: Floats, into: tuple[Lists, bool], out_of: tuple[Lists, bool]) -> Integers:
    slots: dict[int, Any] = {STATES: len(start), START: split(padded(start))}
    for at, (lists, is_by_diagonals) in ((INTO, into), (OUT_OF, out_of)):
        parts = int(is_by_diagonals), lists.rows, *split(lists.entries), lists.depths
        slots.update(enumerate(parts, at))
    return pack(slots)


def spare_size(width: int, into: Lists) -> int:
    return 4 * (width + 2 * _MARGIN) + int(into.depths.max() * into.rows.shape[1])


@inline
def _spare_row(spare: Pointer, width: int, number: int) -> Pointer:
    """Four rows with margins of zeros, and then room for a tile's slots."""
    return ahead(spare, number * (width + 2 * _MARGIN) + _MARGIN * (number < 4))


@inline
def _others(chain: Pointer, side: int, slot: int, numbers: Pointer, like: Tiles) -> Vector:
    """The numbers of the states that a slot lists."""
    listed = ahead(section(chain, side + OTHERS, np.int32), slot * len(like))
    if len(like) == MAX_LANES and chain[side + BY_DIAGONALS]:
        return tiles(ahead(numbers, listed[0]), like)[0]
    return gather(like, numbers, listed)[0]


@inline
def _predict(chain: Pointer, spare: Pointer, width: int, exponent: Tiles, mantissa: Tiles) -> None:
    """α A, from α in the first two spare rows. The mantissas come out at 1 or more."""
    exponents, mantissas = _spare_row(spare, width, 0), _spare_row(spare, width, 1)
    offers = tiles(_spare_row(spare, width, 4), exponent)
    move_exponents = tiles(section(chain, INTO + EXPONENTS, np.float64), exponent)
    move_mantissas = tiles(section(chain, INTO + MANTISSAS, np.float64), exponent)
    first = 0
    for k in range(width // len(exponent)):
        depth = section(chain, INTO + DEPTHS, np.int64)[k]
        highest, summed = fill(exponent, -inf), fill(exponent, 0.0)
        for n in range(depth):
            offer = _others(chain, INTO, first + n, exponents, exponent) + move_exponents[first + n]
            offers[n], highest = offer, larger(offer, highest)
        for n in range(depth):
            term = _others(chain, INTO, first + n, mantissas, exponent) * move_mantissas[first + n]
            summed = multiply_add(term, power_of_two(offers[n] - highest), summed)
        exponent[k], mantissa[k] = highest, larger(summed, 1.0)
        first += depth


@inline
def _total(exponent: Tiles, mantissa: Tiles, count: int) -> tuple[float, float]:
    """The exponent and the mantissa of a row's sum. For a row of zeros, those of 1."""
    highest, summed = fill(exponent, -inf), fill(exponent, 0.0)
    for k in range(count):
        highest = larger(exponent[k], highest)
    top = greatest(highest)
    for k in range(count):
        summed = multiply_add(mantissa[k], power_of_two(exponent[k] - top), summed)
    return (top, total(summed)) if top > -inf else (0.0, 1.0)


@inline
def _log_total(exponent: Tiles, mantissa: Tiles, count: int) -> float:
    top, summed = _total(exponent, mantissa, count)
    return float(top * LN2 + math.log(summed))


@specialised
def forward(lanes: int) -> Kernel:
    """α = predicted × likelihood; predicted = α A. Returns the log-likelihood.

    `filtered` receives α, folded and not normalised: a row a step, or, if it has one row, the last.
    Where no reachable state fits, it starts from all of them, and sets `begins`.
    """

    def forward(
        packed: Integers,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
        spare: Floats,
    ) -> float:
        chain, scores, out = pointer(packed), tiles(table, lanes), tiles(filtered, lanes)
        width = table.shape[1] if lanes == MAX_LANES else lanes
        count, stride = width // lanes, width // lanes * (len(filtered) > 1)
        start = tiles(section(chain, START, np.float64), lanes)
        exponent, mantissa = tiles(carry, lanes), tiles(ahead(pointer(carry), width), lanes)
        seen_exponent = tiles(_spare_row(pointer(spare), width, 0), lanes)
        seen_mantissa = tiles(_spare_row(pointer(spare), width, 1), lanes)
        parts = tiles(ahead(pointer(spare), len(spare) - 2 * table.size), lanes)
        for at in range(table.size // lanes):
            parts[2 * at], parts[2 * at + 1] = exp_in_parts(scores[at])
        result, shift = -_log_total(exponent, mantissa, count), 0.0
        for t in range(len(rows)):
            at = pointer(rows)[t] * count
            if pointer(begins)[t]:
                result += _log_total(exponent, mantissa, count)
                for k in range(count):
                    exponent[k], mantissa[k] = start[k], start[count + k]
            for _ in range(2):
                highest = fill(scores, -inf)
                for k in range(count):
                    more, seen_mantissa[k] = in_parts(mantissa[k] * parts[2 * (at + k) + 1])
                    seen_exponent[k] = seen = exponent[k] + parts[2 * (at + k)] + more
                    highest = larger(seen, highest)
                top = greatest(highest)
                if top > -inf:
                    break
                result, begins[t] = -inf, True
                for j in range(chain[STATES]):
                    carry[0, j], carry[1, j] = 0.0, 1.0
            shift += top
            for k in range(count):  # first, or a huge exponent would swallow a transition's
                seen_exponent[k] -= top
                out[t * stride + k] = seen_exponent[k] + (seen_mantissa[k] - 1.0)
            _predict(chain, pointer(spare), width, exponent, mantissa)
        return float(result + shift * LN2 + _log_total(exponent, mantissa, count))

    return forward


@specialised
def backward(lanes: int) -> Kernel:
    """Turns folded α into γ in place: γ[t, i] = Σ_j α[t, i] A[i, j] γ[t + 1, j] / (α[t] A)[j].

    Adds each term to `moves`, which is laid out as the lists out of each state, unless it is empty.
    """

    def backward(
        packed: Integers, filtered: Floats, begins: Flags, moves: Floats, spare: Floats
    ) -> None:
        chain, smoothed, flows = pointer(packed), tiles(filtered, lanes), tiles(moves, lanes)
        width = filtered.shape[1] if lanes == MAX_LANES else lanes
        count, room = width // lanes, pointer(spare)
        exponent = tiles(_spare_row(room, width, 0), lanes)
        mantissa = tiles(_spare_row(room, width, 1), lanes)
        levels, ratios = _spare_row(room, width, 2), _spare_row(room, width, 3)
        level, ratio = tiles(levels, lanes), tiles(ratios, lanes)
        move_exponents = tiles(section(chain, OUT_OF + EXPONENTS, np.float64), lanes)
        move_mantissas = tiles(section(chain, OUT_OF + MANTISSAS, np.float64), lanes)
        for t in range(len(filtered) - 1, -1, -1):
            for k in range(count):
                folded = smoothed[t * count + k]
                exponent[k] = whole = round_down(folded)
                mantissa[k] = larger(folded - whole + 1.0, 1.0)
            if t == len(filtered) - 1 or pointer(begins)[t + 1]:
                top, summed = _total(exponent, mantissa, count)
                for k in range(count):
                    share = mantissa[k] * power_of_two(exponent[k] - top)
                    smoothed[t * count + k] = share / summed
                continue
            _predict(chain, room, width, level, ratio)
            for k in range(count):
                ratio[k] = smoothed[(t + 1) * count + k] * (1.0 / ratio[k])
            slot = 0
            for k in range(count):
                gamma = fill(flows, 0.0)
                for _ in range(section(chain, OUT_OF + DEPTHS, np.int64)[k]):
                    offer = exponent[k] + move_exponents[slot]
                    scale = power_of_two(offer - _others(chain, OUT_OF, slot, levels, flows))
                    share = scale * mantissa[k] * move_mantissas[slot]
                    flow = share * _others(chain, OUT_OF, slot, ratios, flows)
                    gamma += flow
                    if moves.size:
                        flows[slot] += flow
                    slot += 1
                smoothed[t * count + k] = where(gamma > _LEAST, gamma, 0.0)

    return backward
