"""Which pending steps are final, in amortised O(N) a step whatever the lag.

Rows of ψ are maps between steps, and maps compose. The pending steps are a queue of two stacks
split at PIVOT. FRONT's row for a step up to the pivot maps an entry of the pivot's row to its
ancestor at that step; BACK maps an entry of the newest row to an entry of the pivot's. A step is
final when every entry of the newest row has the same ancestor there.

`out[t]` receives the commit of step t.
"""

from streamhmm.kernels.compiling import inline
from streamhmm.kernels.memory import (
    BACK,
    CAPACITY,
    CONVERGED,
    FRONT,
    OLDEST,
    PIVOT,
    RESTART,
    RESTARTS,
    SPARE,
    STATES,
    STEPS,
)
from streamhmm.kernels.packing import Pointer, ahead, section, word
from streamhmm.kernels.recursion import ring_row


@inline
def settle(
    memory: Pointer, psi: Pointer, out: Pointer, fresh: int, through: int, reason: int
) -> None:
    """After `fresh` new steps, commit what is final, then force the rest up to `through`."""
    states, steps, first = memory[STATES], memory[STEPS], memory[OLDEST]
    front = section(memory, FRONT, psi)
    if fresh > memory[PIVOT] - first:
        memory[PIVOT] = -1  # turning the queue costs no more than composing the new steps would
    else:
        for step in range(steps - fresh, steps):
            _compose(memory, ring_row(memory, psi, step))
    back = section(memory, BACK, psi)
    oldest = first
    while oldest < steps:
        if oldest > memory[PIVOT]:
            oldest = _turn(memory, psi, out, oldest)
            continue
        ancestors = ring_row(memory, front, oldest)
        state, j = ancestors[back[states]], 0
        while j < states and ancestors[back[j]] == state:
            j += 1
        if j < states and oldest > through:
            break
        out[oldest] = state | (reason if j < states else CONVERGED)
        oldest += 1
    memory[OLDEST] = oldest
    if memory[RESTART] and oldest > first:
        out[first] |= RESTARTS
        memory[RESTART] = 0


@inline
def _compose(memory: Pointer, row: Pointer) -> None:
    back, spare = section(memory, BACK, row), section(memory, SPARE, row)
    for j in range(memory[STATES] + 1):
        spare[j] = back[row[j]]
    memory[BACK], memory[SPARE] = memory[SPARE], memory[BACK]


@inline
def _turn(memory: Pointer, psi: Pointer, out: Pointer, oldest: int) -> int:
    """Move the pivot to the newest step, and trace back until the paths meet.

    Returns the oldest step that is still pending.
    """
    entries = memory[STATES] + 1
    front, later = section(memory, FRONT, psi), section(memory, BACK, psi)
    for j in range(entries):
        later[j] = j
    memory[PIVOT] = step = memory[STEPS] - 1
    while step >= oldest:
        row, ancestors = ring_row(memory, psi, step), ring_row(memory, front, step)
        state, differ = row[later[0]], 0
        for j in range(entries):
            ancestors[j] = ancestor = row[later[j]]
            differ |= ancestor ^ state
        if not differ:
            trace(memory, psi, out, oldest, step, state)
            return int(step) + 1
        later = ancestors
        step -= 1
    return oldest


@inline
def trace(memory: Pointer, psi: Pointer, out: Pointer, oldest: int, step: int, state: int) -> None:
    """Commit the one path that leads to `state` at `step`."""
    entries, mask = memory[STATES] + 1, memory[CAPACITY] - 1
    out[step], shift = state, 8 * state
    if entries <= 9:  # a row fits one word, and a chain of shifts is faster than one of loads
        for earlier in range(step - 1, oldest - 1, -1):
            shift = (word(ahead(psi, (earlier & mask) * entries)) << 3) >> shift & 0x38
            out[earlier] = shift >> 3
    else:
        for earlier in range(step - 1, oldest - 1, -1):
            out[earlier] = state = ahead(psi, (earlier & mask) * entries)[state]
