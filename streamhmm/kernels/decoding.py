"""Entry points of the incremental decoder: the recursion, then the commits that follow from it.

Every row of `table` must fit some state. `variant` gives the constants to specialise on.
"""

import functools
from math import inf, log

import numpy as np
from numba import types

from streamhmm.kernels.compiling import Kernel, inline, kernel, specialised
from streamhmm.kernels.convergence import settle, trace
from streamhmm.kernels.deferring import deferred
from streamhmm.kernels.memory import (
    BEST,
    CAPACITY,
    CODES,
    FLUSH,
    LAG,
    MAX_LAG,
    OLDEST,
    PREDICTED,
    PSI,
    RESTART,
    SCORE,
    STATES,
    STEPS,
    entry_size,
)
from streamhmm.kernels.packing import (
    Flags,
    Floats,
    Integers,
    Pointer,
    ahead,
    as_float,
    lanes_for,
    pointer,
    section,
)
from streamhmm.kernels.recursion import NARROW, RESTLESS, START, narrow, wide
from streamhmm.kernels.vectors import tiles

FULL = 1 << 30
_WORTH_DEFERRING = 16  # steps
_FIRST_ROW = np.zeros(1, np.int64)


def variant(states: int, shape: int) -> tuple[int, int, str]:
    return lanes_for(states), shape, f"uint{8 * entry_size(states)}"


@inline
def _end_sequence(memory: Pointer, psi: Pointer, out: Pointer) -> None:
    settle(memory, psi, out, 0, memory[STEPS], FLUSH)
    memory[RESTART], memory[BEST] = 1, -1


@inline
def _trace_best(memory: Pointer, psi: Pointer, out: Pointer) -> None:
    if memory[STEPS] > memory[OLDEST]:
        trace(memory, psi, out, memory[OLDEST], memory[STEPS] - 1, memory[BEST])
    memory[OLDEST] = memory[STEPS]


@inline
def _start_anywhere(memory: Pointer) -> None:
    predicted = section(memory, PREDICTED, np.float64)
    for j in range(memory[STATES]):
        predicted[j] = -log(memory[STATES])
    as_float(memory, SCORE)[0] = -inf


@inline
def _next_set(flags: Pointer, at: int, end: int) -> int:
    """The first set flag from `at` on. Blocks have no early exit, so that they are vectorised."""
    while at + 64 <= end:
        found = np.uint8(0)
        for n in range(64):
            found = np.uint8(found | flags[at + n])
        if found:
            break
        at += 64
    while at < end and not flags[at]:
        at += 1
    return at


@functools.cache
def step(lanes: int, shape: int, entry: str) -> Kernel:
    """One step. Returns a lone commit, or -1 less the number left in CODES, or FULL for no step.

    This is the bare compiled function, which checks no types: the check would double its time.
    """
    dtype = np.dtype(entry).type

    def step(packed_chain: Integers, packed_memory: Integers, row: Floats) -> int:
        chain, memory, only = pointer(packed_chain), pointer(packed_memory), pointer(_FIRST_ROW)
        first = memory[OLDEST]
        if memory[STEPS] - first >= memory[CAPACITY] - 1:
            return FULL
        psi, out = section(memory, PSI, dtype), ahead(section(memory, CODES, np.int32), -first)
        while True:
            if shape == NARROW:
                taken = narrow(chain, memory, psi, tiles(row, lanes), only, 0, 1)
            else:
                taken = wide(shape, chain, memory, psi, pointer(row), only, 0, 1)
            if taken:
                break
            _end_sequence(memory, psi, out)
            _start_anywhere(memory)
        settle(memory, psi, out, 1, memory[STEPS] - 1 - memory[MAX_LAG], LAG)
        count = memory[OLDEST] - first
        return out[first] if count == 1 else -1 - count  # type: ignore[no-any-return]

    compiled = kernel(step, lanes, shape, entry, nogil=False)
    signature = (types.int64[::1], types.int64[::1], types.float64[::1])
    return compiled.compile(signature)  # type: ignore[attr-defined,no-any-return]


@specialised
def steps(lanes: int, shape: int, entry: str, is_live: bool) -> Kernel:
    """Many steps, with a new sequence wherever `begins` is set. Commits go to `codes`.

    Nothing can be forced until `max_lag` steps are pending, so the recursion runs that far before
    the paths are traced. Returns the number of steps taken: fewer than given, if the ring is full.

    Unless it `is_live`, only a sequence's end traces a path, and a code is just a state. The ring
    must then hold all the steps, and `codes` have a place for each: the last ends the sequence.
    """
    dtype = np.dtype(entry).type

    def steps(
        packed_chain: Integers,
        packed_memory: Integers,
        table: Floats,
        rows: Integers,
        begins: Flags,
        codes: Integers,
        history: Floats,
    ) -> int:
        chain, memory = pointer(packed_chain), pointer(packed_memory)
        psi, out = section(memory, PSI, dtype), ahead(pointer(codes), -memory[OLDEST] * is_live)
        limit = min(memory[CAPACITY] - 1, memory[MAX_LAG] + 1)
        flags, scores, order = pointer(begins), pointer(table), pointer(rows)
        t = next_begin = 0
        while t < len(rows) and memory[STEPS] - memory[OLDEST] < limit:
            if flags[t]:
                if is_live:
                    _end_sequence(memory, psi, out)
                else:
                    _trace_best(memory, psi, out)
                for j in range(memory[STATES]):
                    section(memory, PREDICTED, np.float64)[j] = section(chain, START, np.float64)[j]
            end = min(len(rows), t + limit - (memory[STEPS] - memory[OLDEST]))
            if next_begin <= t:
                next_begin = _next_set(flags, t + 1, len(rows))
            end = min(end, next_begin)
            while True:
                if shape == NARROW:
                    reached = narrow(chain, memory, psi, tiles(table, lanes), order, t, end)
                elif shape == RESTLESS and end - t >= _WORTH_DEFERRING:
                    reached = deferred(chain, memory, psi, scores, order, t, end, pointer(history))
                else:
                    reached = wide(shape, chain, memory, psi, scores, order, t, end)
                if reached > t:
                    break
                if is_live:
                    _end_sequence(memory, psi, out)
                else:
                    _trace_best(memory, psi, out)
                _start_anywhere(memory)
            if is_live:
                settle(memory, psi, out, reached - t, memory[STEPS] - 1 - memory[MAX_LAG], LAG)
            t = reached
        if not is_live and memory[STEPS] == len(codes):
            _trace_best(memory, psi, out)
        return t

    return steps


@specialised
def force(entry: str) -> Kernel:
    """Commit the best path up to step `through`, into CODES."""
    dtype = np.dtype(entry).type

    def force(packed_memory: Integers, through: int, reason: int) -> None:
        memory = pointer(packed_memory)
        out = ahead(section(memory, CODES, np.int32), -memory[OLDEST])
        settle(memory, section(memory, PSI, dtype), out, 0, through, reason)

    return force
