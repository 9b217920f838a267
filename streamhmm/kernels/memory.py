"""The packed buffer that holds one decoder's state.

Step t owns row t mod CAPACITY of the rings PSI and FRONT. A row has N + 1 entries. In PSI, entry j
is the state at t on the best path into state j at t + 1, and entry N is the best state at t, where
the stream would end. A state that nothing reaches points at the best state too, so the entries of
a row are exactly the candidates at t.
"""

import functools

import numpy as np

from streamhmm.kernels.packing import Integers, width_for

# Numbers. SCORE is a float64: the log-probability of the best path.
SCORE, STEPS, OLDEST, RESTART, BEST, MAX_LAG, STATES, CAPACITY, PIVOT = range(9)
KEPT = 6  # this many go into snapshots, in this order
# Sections. PREDICTED is δ carried through the transitions, before the next observation.
PREDICTED, DELTA, LIVE, CODES, BACK, SPARE, PSI, FRONT = range(9, 17)
SLOTS = 17

# A commit is one int32: the state, the reason's number, and whether a sequence restarts.
STATE_MASK, REASON_SHIFT, RESTARTS = 0xFFFF, 16, 1 << 18
CONVERGED, LAG, FLUSH = (number << REASON_SHIFT for number in range(3))
NO_LAG = 1 << 60
_SMALL = 8192  # bytes


def entry_size(states: int) -> int:
    return 1 if states < 256 else 2  # BACK also holds the entry number N


def allocate(states: int, capacity: int) -> Integers:
    """Memory for fewer than `capacity` pending steps, a power of two.

    One row stays free, because a vector of backpointers may spill over into the next row.
    """
    front, words = _layout(states, capacity)
    if len(front) == words:
        return front.copy()
    memory = np.zeros(words, np.int64)
    memory[: len(front)] = front
    return memory


@functools.cache
def _layout(states: int, capacity: int) -> tuple[Integers, int]:
    width, row = width_for(states), (states + 1) * entry_size(states)
    header = np.zeros(SLOTS, np.int64)
    header[[BEST, MAX_LAG, STATES, CAPACITY, PIVOT]] = -1, NO_LAG, states, capacity, -1
    sizes = {PREDICTED: 8 * width, DELTA: 8 * width, LIVE: 4 * width, CODES: 4 * capacity}
    sizes |= {BACK: row, SPARE: row, PSI: row * (capacity + 1), FRONT: row * capacity}
    end = 8 * SLOTS
    for slot, size in sizes.items():
        header[slot] = end
        end += size + -size % 8
    unreachable = np.full(width, -np.inf).view(np.int64)  # PREDICTED, whose spare lanes stay so
    front = np.concatenate([header, unreachable])
    if end <= _SMALL:  # one copy is quicker than two steps
        front = np.append(front, np.zeros(end // 8 - len(front), np.int64))
    return front, end // 8
