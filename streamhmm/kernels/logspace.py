"""Forward and backward passes for chains with zeros, where an underflow would be permanent.

A state's probability is mass × exp(level). The level follows the best path into the state and the
mass, at least 1, counts the others, so no step waits for a logarithm or an exponential of the step
before. The kernels take the same arguments as those in `scaled`.
"""

import math
from math import inf

import numpy as np

from streamhmm.kernels.compiling import Kernel, inline, specialised
from streamhmm.kernels.elementary import exp, log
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

# SOURCES lists, for each tile of targets, the states that reach it; LENGTHS says how many.
STATES, START, WEIGHTS, SOURCES, LENGTHS = range(5)
# Rows of `carry`: the prediction, and then room for the same after an observation.
CARRY_ROWS = 4
LEVEL, MASS, SEEN_LEVEL, SEEN_MASS = range(CARRY_ROWS)


def pack_chain(start: Floats, transitions: Floats) -> Integers:
    weights = tiled(logarithm(transitions), -inf)
    reaches = (weights > -inf).any(axis=2)
    lists = {SOURCES: np.argsort(~reaches, kind="stable"), LENGTHS: reaches.sum(axis=1)}
    return pack(
        {STATES: len(start), START: padded(logarithm(start), -inf), WEIGHTS: weights, **lists}
    )


@inline
def _best_entry(chain: Pointer, weights: Tiles, levels: Pointer, k: int, width: int) -> Vector:
    sources, best = section(chain, SOURCES, np.int64), fill(weights, -inf)
    for n in range(section(chain, LENGTHS, np.int64)[k]):
        i = sources[k * width + n]
        best = larger(levels[i] + weights[k * width + i], best)
    return best


@inline
def _log_total(level: Tiles, mass: Tiles, count: int) -> float:
    highest, summed = fill(level, -inf), fill(level, 0.0)
    for k in range(count):
        highest = larger(level[k], highest)
    top = greatest(highest)
    for k in range(count):
        summed += larger(mass[k], 1.0) * exp(level[k] - top)
    return top + math.log(total(summed)) if top > -inf else 0.0


@specialised
def forward(lanes: int) -> Kernel:
    """`filtered` receives ln α, not normalised. Where no reachable state fits, sets `begins`."""

    def forward(
        packed: Integers,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
    ) -> float:
        chain, scores, out = pointer(packed), tiles(table, lanes), tiles(filtered, lanes)
        width = table.shape[1] if lanes == MAX_LANES else lanes
        count, every = width // lanes, len(filtered) > 1
        weights = tiles(section(chain, WEIGHTS, np.float64), lanes)
        sources, lengths = section(chain, SOURCES, np.int64), section(chain, LENGTHS, np.int64)
        levels = ahead(pointer(carry), SEEN_LEVEL * width)
        masses = ahead(pointer(carry), SEEN_MASS * width)
        level = tiles(ahead(pointer(carry), LEVEL * width), lanes)
        mass = tiles(ahead(pointer(carry), MASS * width), lanes)
        seen_level, seen_mass = tiles(levels, lanes), tiles(masses, lanes)
        result = -_log_total(level, mass, count)
        for t in range(len(rows)):
            if pointer(begins)[t]:
                result += _log_total(level, mass, count)
                for k in range(count):
                    level[k], mass[k] = tiles(section(chain, START, np.float64), lanes)[k], 1.0
            for _ in range(2):
                highest = fill(scores, -inf)
                for k in range(count):
                    seen_level[k] = level[k] + scores[pointer(rows)[t] * count + k]
                    highest = larger(seen_level[k], highest)
                top = greatest(highest)
                if top > -inf:
                    break
                result, begins[t] = -inf, True
                for j in range(chain[STATES]):
                    carry[LEVEL, j], carry[MASS, j] = 0.0, 1.0
            result += top
            for k in range(count):
                seen_level[k], seen_mass[k] = seen_level[k] - top, larger(mass[k], 1.0)
                if every or t == len(rows) - 1:
                    out[t * count * every + k] = seen_level[k] + log(seen_mass[k])
            for k in range(count):
                best, summed = _best_entry(chain, weights, levels, k, width), fill(scores, 0.0)
                for n in range(lengths[k]):
                    i = sources[k * width + n]
                    share = exp(levels[i] + weights[k * width + i] - best)
                    summed = multiply_add(masses[i], share, summed)
                if greatest(summed) > 1e50:
                    best, summed = best + log(larger(summed, 1.0)), fill(scores, 1.0)
                level[k], mass[k] = best, summed
        result += _log_total(level, mass, count)
        return float(result)

    return forward


@specialised
def backward(lanes: int) -> Kernel:
    """Turns ln α into γ in place: γ[t, i] = Σ_j γ[t + 1, j] P(i at t | j at t + 1, the past).

    `spare` has room for a row and then a tile for each source.
    """

    def backward(
        packed: Integers, filtered: Floats, begins: Flags, moves: Floats, spare: Floats
    ) -> None:
        chain, smoothed, flows = pointer(packed), tiles(filtered, lanes), tiles(moves, lanes)
        width = filtered.shape[1] if lanes == MAX_LANES else lanes
        count, levels = width // lanes, pointer(spare)
        weights = tiles(section(chain, WEIGHTS, np.float64), lanes)
        sources, lengths = section(chain, SOURCES, np.int64), section(chain, LENGTHS, np.int64)
        level, shares = tiles(levels, lanes), tiles(ahead(levels, width), lanes)
        for t in range(len(filtered) - 1, -1, -1):
            for k in range(count):
                level[k], smoothed[t * count + k] = smoothed[t * count + k], 0.0
            if t == len(filtered) - 1 or pointer(begins)[t + 1]:
                for k in range(count):
                    shares[k] = 1.0
                whole = _log_total(level, shares, count)
                for k in range(count):
                    smoothed[t * count + k] = exp(level[k] - whole)
                continue
            gamma = ahead(pointer(filtered), t * width)
            for k in range(count):
                best, summed = _best_entry(chain, weights, levels, k, width), fill(level, 0.0)
                for n in range(lengths[k]):
                    i = sources[k * width + n]
                    shares[n] = exp(levels[i] + weights[k * width + i] - best)
                    summed += shares[n]
                ratio = smoothed[(t + 1) * count + k] * (1.0 / larger(summed, 1.0))
                for n in range(lengths[k]):
                    i, flow = sources[k * width + n], shares[n] * ratio
                    gamma[i] += total(flow)
                    if moves.size:
                        flows[k * width + i] += flow

    return backward
