"""The Viterbi recursion for a RESTLESS chain: first a run's maxima alone, and then its ψ.

A maximum costs a third as much without its position. Whole rows of ψ are worked out only back to
where the paths meet. Before that, every state's entry holds the one path's state.
"""

from math import inf

import numpy as np

from streamhmm.kernels.compiling import inline
from streamhmm.kernels.memory import DELTA, PREDICTED, STATES, STEPS
from streamhmm.kernels.packing import MAX_LANES, Pointer, ahead, recast, section
from streamhmm.kernels.recursion import COLUMNS, WEIGHTS, WIDTH, observe, ring_row, through_matrix
from streamhmm.kernels.vectors import Tiles, Vector, bits, fill, greatest, larger, lowest_bit, tiles

RUN = 256  # steps, at most
_HALF = MAX_LANES // 2


def history_size(width: int) -> int:
    return (RUN + 2) * width


@inline
def deferred(
    chain: Pointer,
    memory: Pointer,
    psi: Pointer,
    table: Pointer,
    rows: Pointer,
    begin: int,
    end: int,
    history: Pointer,
) -> int:
    """Takes up to RUN steps. `history` has a row for each δ, and two more."""
    width = chain[WIDTH]
    t = begin
    while t < min(end, begin + RUN):
        delta = ahead(history, (t - begin) * width)
        scores = tiles(ahead(table, rows[t] * width), MAX_LANES)
        best = observe(memory, scores, tiles(delta, MAX_LANES), width // MAX_LANES)
        if best < 0:
            break
        _predict(chain, memory, delta)
        ring_row(memory, psi, memory[STEPS])[memory[STATES]] = best
        memory[STEPS] += 1
        t += 1
    _point_back(chain, memory, psi, history, t - begin)
    return t


@inline
def _maxima(weights: Tiles, delta: Pointer, states: int) -> Vector:
    """For the first lanes of one tile: as many as `weights` has."""
    stride = MAX_LANES // len(weights)
    even = odd = fill(weights, -inf)
    for i in range(0, states, 2):
        even = larger(delta[i] + weights[i * stride], even)
        odd = larger(delta[i + 1] + weights[(i + 1) * stride], odd)
    return larger(even, odd)


@inline
def _predict(chain: Pointer, memory: Pointer, delta: Pointer) -> None:
    """Odd steps take the tiles in reverse, so they begin with what the cache still holds."""
    width, states = chain[WIDTH], memory[STATES]
    for n in range(0, width, MAX_LANES):
        first = width - MAX_LANES - n if memory[STEPS] & 1 else n
        weights = ahead(section(chain, WEIGHTS, np.float64), first * width)
        out = ahead(section(memory, PREDICTED, np.float64), first)
        if states - first > _HALF:
            tiles(out, MAX_LANES)[0] = _maxima(tiles(weights, MAX_LANES), delta, states)
        else:
            tiles(out, _HALF)[0] = _maxima(tiles(weights, _HALF), delta, states)


@inline
def _point_back(
    chain: Pointer, memory: Pointer, psi: Pointer, history: Pointer, steps: int
) -> None:
    width, states = chain[WIDTH], memory[STATES]
    # A row of ψ may spill over into the next, so each is made apart.
    made = recast(ahead(history, RUN * width), psi)
    ancestors = recast(ahead(history, (RUN + 1) * width), psi)  # of the newest row's entries
    for j in range(states + 1):
        ancestors[j] = j
    unwanted = section(memory, DELTA, np.float64)
    met = -1  # the state at which the paths have met
    for n in range(steps - 1, -1, -1):
        delta, row = ahead(history, n * width), ring_row(memory, psi, memory[STEPS] - steps + n)
        if met >= 0:
            met = _source_of(chain, delta, met)
            for j in range(states):
                row[j] = met
            continue
        through_matrix(chain, memory, delta, unwanted, made, row[states])
        for j in range(states):
            row[j] = made[j]
        met = row[ancestors[states]]
        for j in range(states + 1):
            ancestors[j] = ancestor = row[ancestors[j]]
            met = met if ancestor == met else -1


@inline
def _source_of(chain: Pointer, numbers: Pointer, target: int) -> int:
    """The lowest state that leads best to a reachable one."""
    width = chain[WIDTH]
    column = tiles(ahead(section(chain, COLUMNS, np.float64), target * width), MAX_LANES)
    delta, highest = tiles(numbers, MAX_LANES), fill(column, -inf)
    for k in range(width // MAX_LANES):
        highest = larger(delta[k] + column[k], highest)
    top, source = greatest(highest), 0
    for k in range(width // MAX_LANES - 1, -1, -1):
        found = bits(delta[k] + column[k] == top)
        source = k * MAX_LANES + lowest_bit(found) if found else source
    return source
