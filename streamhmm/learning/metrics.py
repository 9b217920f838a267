"""How a decoded path compares with the true one, in which -1 is a step with no label."""

from dataclasses import dataclass, field

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers


def confusion(truth: Integers, path: Integers, rows: int, columns: int) -> Integers:
    known = truth >= 0
    cells = np.bincount(truth[known] * columns + path[known], minlength=rows * columns)
    return cells.reshape(rows, columns)


def macro_f1(table: Integers) -> float:
    """The mean F1 of the states that occur in the truth. `table` is a square confusion."""
    true, found = table.sum(axis=1), table.sum(axis=0)
    return float((2 * table.diagonal()[true > 0] / (true + found)[true > 0]).mean())


def flips(path: Integers, begins: Flags, counted: Flags | None = None) -> int:
    """Changes of state within sequences, from one `counted` step to the next."""
    if counted is not None:
        path = path[counted]
        begins = np.diff(np.cumsum(begins)[counted], prepend=0) > 0
    return int(np.count_nonzero((path[1:] != path[:-1]) & ~begins[1:]))


def calibration_error(probabilities: Floats, truth: Integers, bins: int = 10) -> float:
    """How far the likeliest state's probability is from how often it is right, in equal bins."""
    known = probabilities[truth >= 0]
    confidence = known.max(axis=1)
    surplus = confidence - (known.argmax(axis=1) == truth[truth >= 0])
    which = np.minimum((confidence * bins).astype(np.int64), bins - 1)
    return float(np.abs(np.bincount(which, surplus)).sum() / len(known))


def stays(path: Integers, begins: Flags) -> tuple[Integers, Integers]:
    """Where each run of one state starts, and where it ends."""
    starts = np.flatnonzero(begins | (np.diff(path, prepend=-2) != 0))
    return starts, np.append(starts[1:], len(path))


@dataclass
class Entries:
    """The times that one state was entered."""

    true: int = 0
    missed: int = 0
    false: int = 0
    delays: list[int] = field(default_factory=list)  # in steps, until each was committed


def entries(
    truth: Integers, path: Integers, begins: Flags, committed_at: Integers, states: int
) -> list[Entries]:
    """For each state. Only labelled steps count, and a sequence's first state is no entry.

    A true entry is found by the first decoded stay in that state to overlap it, unless that was
    committed sooner by over a tenth of the true stay before. Every other decoded entry is false.
    """
    steps = np.flatnonzero(truth >= 0)
    begins = np.diff(np.cumsum(begins)[steps], prepend=0) > 0
    truth, path = truth[steps], path[steps]
    starts, ends = stays(path, begins)
    is_false = ~begins[starts]
    is_taken = np.zeros(len(starts), np.bool_)
    found = [Entries() for _ in range(states)]
    before = 0
    for start, end in zip(*stays(truth, begins), strict=True):
        overlapping = range(np.searchsorted(ends, start, "right"), np.searchsorted(starts, end))
        stay = next((n for n in overlapping if path[starts[n]] == truth[start]), None)
        if not begins[start]:
            own = found[truth[start]]
            own.true += 1
            delay = 0 if stay is None else int(committed_at[steps[starts[stay]]] - steps[start])
            if stay is None or is_taken[stay] or delay < -before / 10:
                own.missed += 1
                stay = None
            else:
                own.delays.append(delay)
        if stay is not None:
            is_false[stay], is_taken[stay] = False, True
        before = end - start
    for state in path[starts[is_false]].tolist():
        found[state].false += 1
    return found
