"""The Viterbi recursion, in several shapes that do the same arithmetic.

    δ[j] = predicted[j] + log-likelihood[j], less its maximum
    predicted[j], ψ[j] = max and argmax over i of δ[i] + log A[i, j]

Ties go to the lowest state. Step t reads row rows[t] of `table`. Each function takes steps from
`begin` up to `end` and returns where it stopped: early, if no reachable state fits.
"""

from math import inf
from typing import Any

import numpy as np

from streamhmm.kernels.compiling import inline
from streamhmm.kernels.lists import packed_tightly
from streamhmm.kernels.memory import BEST, CAPACITY, DELTA, LIVE, PREDICTED, SCORE, STATES, STEPS
from streamhmm.kernels.packing import (
    MAX_LANES,
    Floats,
    Integers,
    Pointer,
    ahead,
    as_float,
    logarithm,
    pack,
    padded,
    section,
    tiled,
    width_for,
)
from streamhmm.kernels.vectors import (
    Tiles,
    Vector,
    bits,
    fill,
    gather,
    greatest,
    larger,
    lowest_bit,
    positions,
    store_integers,
    tiles,
    where,
)

# Slots of a packed chain. Its shape says which of the sections after WEIGHTS it has.
WIDTH, START, WEIGHTS, DIAGONAL, BOUNDS, BOUNDED, COLUMNS, SOURCES, DEPTHS = range(9)
NARROW, LISTS, MATRIX, RESTLESS = range(4)  # shapes. The last is a matrix whose states soon change
_ROUNDING = 1e-9  # far above the error in a sum of two logarithms of probabilities
_MOST_RESTLESS = 512  # states


def pack_chain(start: Floats, transitions: Floats) -> tuple[Integers, int]:
    """The chain, and its shape."""
    states, width = len(start), width_for(len(start))
    slots: dict[int, Any] = {WIDTH: width, START: padded(logarithm(start), -inf)}
    if width >= MAX_LANES and np.count_nonzero(transitions) <= states * max(5, states / 8):
        lists = packed_tightly(transitions)
        if lists.depths.mean() <= max(5, states / 8):
            slots |= {WEIGHTS: logarithm(lists.entries), SOURCES: lists.rows, DEPTHS: lists.depths}
            return pack(slots), LISTS
    weights = logarithm(transitions)
    slots[WEIGHTS] = tiled(weights, -inf)
    if states <= MAX_LANES:
        return pack(slots), NARROW
    slots[DIAGONAL] = padded(weights.diagonal(), -inf)
    slots[BOUNDS] = np.broadcast_to(inf, (states, width))
    slots[BOUNDED] = np.zeros(states, np.int64)
    if states > _MOST_RESTLESS or transitions.diagonal().mean() > 0.5:
        return pack(slots), MATRIX
    return pack(slots | {COLUMNS: padded(weights.T, -inf)}), RESTLESS


@inline
def _relax(score: Vector, source: Vector, offer: Vector, origin: Vector) -> tuple[Vector, Vector]:
    return larger(offer, score), where(offer > score, origin, source)


@inline
def ring_row(memory: Pointer, ring: Pointer, step: int) -> Pointer:
    return ahead(ring, (step & (memory[CAPACITY] - 1)) * (memory[STATES] + 1))


@inline
def narrow(
    chain: Pointer,
    memory: Pointer,
    psi: Pointer,
    table: Tiles,
    rows: Pointer,
    begin: int,
    end: int,
) -> int:
    """Up to MAX_LANES states: δ is one vector, and stays in registers."""
    weights = tiles(section(chain, WEIGHTS, np.float64), table)
    carried = tiles(section(memory, PREDICTED, np.float64), table)
    score = as_float(memory, SCORE)
    predicted, running, best = carried[0], score[0], memory[BEST]
    states, mask, offset = memory[STATES], memory[CAPACITY] - 1, memory[STEPS] - begin
    t = begin
    while t < end:
        delta = predicted + table[rows[t]]
        # Each step depends on the last, so its cost is its longest chain of dependent operations.
        # Comparing in pairs halves that chain. With few lanes, broadcasting beats a reduction.
        top = fill(delta, greatest(delta))
        if len(delta) == 4:
            top = larger(
                larger(fill(delta, delta[0]), delta[1]), larger(fill(delta, delta[2]), delta[3])
            )
        if top[0] == -inf:
            break
        best = lowest_bit(bits(delta == top))
        running += top[0]
        if len(delta) > 4:
            delta, top = delta - top, fill(delta, 0.0)
        source = fill(delta, best)
        for i in range(0, len(delta), 2):
            even, odd = (delta[i] - top) + weights[i], (delta[i + 1] - top) + weights[i + 1]
            offer, origin = _relax(even, fill(delta, i), odd, fill(delta, i + 1))
            if i:
                predicted, source = _relax(predicted, source, offer, origin)
            else:
                predicted, source = offer, where(offer > -inf, origin, source)
        row = ahead(psi, ((offset + t) & mask) * (states + 1))
        store_integers(row, source)
        row[states] = best
        t += 1
    carried[0], score[0], memory[BEST], memory[STEPS] = predicted, running, best, offset + t
    return t


@inline
def observe(memory: Pointer, scores: Tiles, delta: Tiles, count: int) -> int:
    """Writes δ, and returns the best state, or -1 if no reachable state fits."""
    predicted = tiles(section(memory, PREDICTED, np.float64), MAX_LANES)
    highest = fill(scores, -inf)
    for k in range(count):
        delta[k] = predicted[k] + scores[k]
        highest = larger(delta[k], highest)
    top = greatest(highest)
    if top == -inf:
        return -1
    best = count * MAX_LANES
    for k in range(count):
        found = bits(delta[k] == top)
        best = min(best, k * MAX_LANES + lowest_bit(found)) if found else best
        delta[k] -= top
    memory[BEST] = best
    as_float(memory, SCORE)[0] += top
    return best


@inline
def wide(
    shape: int,
    chain: Pointer,
    memory: Pointer,
    psi: Pointer,
    table: Pointer,
    rows: Pointer,
    begin: int,
    end: int,
) -> int:
    """A tile of targets at a time."""
    width = chain[WIDTH]
    delta, predicted = section(memory, DELTA, np.float64), section(memory, PREDICTED, np.float64)
    for t in range(begin, end):
        scores = tiles(ahead(table, rows[t] * width), MAX_LANES)
        best = observe(memory, scores, tiles(delta, MAX_LANES), width // MAX_LANES)
        if best < 0:
            return t
        row = ring_row(memory, psi, memory[STEPS])
        if shape == LISTS:
            _through_lists(chain, memory, row, best)
        else:
            through_matrix(chain, memory, delta, predicted, row, best)
        row[memory[STATES]] = best
        memory[STEPS] += 1
    return end


@inline
def _through_lists(chain: Pointer, memory: Pointer, row: Pointer, best: int) -> None:
    weights = tiles(section(chain, WEIGHTS, np.float64), MAX_LANES)
    sources, depths = section(chain, SOURCES, np.int32), section(chain, DEPTHS, np.int64)
    predicted = tiles(section(memory, PREDICTED, np.float64), MAX_LANES)
    delta = section(memory, DELTA, np.float64)
    at = 0
    for k in range(chain[WIDTH] // MAX_LANES):
        score, source = fill(weights, -inf), fill(weights, best)
        for _ in range(depths[k]):
            reached, origin = gather(weights, delta, ahead(sources, at * MAX_LANES))
            score, source = _relax(score, source, reached + weights[at], origin)
            at += 1
        predicted[k] = score
        store_integers(ahead(row, k * MAX_LANES), source)


@inline
def _find_live(chain: Pointer, memory: Pointer, delta: Tiles, best: int) -> int:
    """Lists the sources, but for those that the best strictly beats at every other target."""
    live, bounds = section(memory, LIVE, np.int32), _bounds(chain, memory[STATES], best)
    alive = 0
    for k in range(chain[WIDTH] // MAX_LANES):
        found = bits(delta[k] + bounds[k] >= -_ROUNDING)
        while found:
            live[alive] = k * MAX_LANES + lowest_bit(found)
            alive += 1
            found &= found - 1
    return alive


@inline
def through_matrix(
    chain: Pointer, memory: Pointer, numbers: Pointer, out: Pointer, row: Pointer, best: int
) -> None:
    """From δ in `numbers` to the prediction in `out`, and a row of ψ."""
    width, live = chain[WIDTH], section(memory, LIVE, np.int32)
    weights = tiles(section(chain, WEIGHTS, np.float64), MAX_LANES)
    diagonal = tiles(section(chain, DIAGONAL, np.float64), MAX_LANES)
    delta, predicted = tiles(numbers, MAX_LANES), tiles(out, MAX_LANES)
    alive = _find_live(chain, memory, delta, best)
    for k in range(width // MAX_LANES):
        score, source = fill(weights, -inf), fill(weights, best)
        for n in range(alive):
            i = live[n]
            offer = numbers[i] + weights[k * width + i]
            score, source = _relax(score, source, offer, fill(weights, i))
        own, stay = positions(weights) + k * MAX_LANES, delta[k] + diagonal[k]
        source = where((stay == score) & (own < source) & (stay > -inf), own, source)
        predicted[k], source = _relax(score, source, stay, own)
        store_integers(ahead(row, k * MAX_LANES), source)


@inline
def _bounds(chain: Pointer, states: int, best: int) -> Tiles:
    """For each source i, the maximum over j ≠ i of log A[i, j] - log A[best, j].

    Worked out when a state is first the best, since all of them cost N³. Threads may race here:
    an entry is either infinite, which skips nothing, or final.
    """
    width = chain[WIDTH]
    bounds = ahead(section(chain, BOUNDS, np.float64), best * width)
    known = section(chain, BOUNDED, np.int64)
    if not known[best]:
        weights = tiles(section(chain, WEIGHTS, np.float64), MAX_LANES)
        for i in range(states):
            most = fill(weights, -inf)
            for k in range(width // MAX_LANES):
                gain = weights[k * width + i] - weights[k * width + best]
                most = larger(where(positions(weights) == i - k * MAX_LANES, -inf, gain), most)
            bounds[i] = 0.0 if i == best else greatest(most)
        known[best] = 1
    return tiles(bounds, MAX_LANES)
