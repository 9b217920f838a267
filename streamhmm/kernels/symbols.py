"""Symbols that are numbers, and their positions."""

from functools import partial
from math import isnan, nan

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Floats, Integers


@partial(kernel, nogil=False)
def are_positions(values: Integers, count: int) -> bool:
    outside = 0
    for t in range(len(values)):
        outside |= values[t] | (count - 1 - values[t])
    return outside >= 0


@kernel
def look_up(values: Floats, lowest: int, known: Floats, out: Floats) -> bool:
    """out = known[values - lowest], and NaN for NaN. False if any is not known, or is NaN there."""
    for t in range(len(values)):
        place = values[t] - lowest
        is_listed = 0 <= place < len(known) and int(place) + lowest == values[t]
        out[t] = known[int(place)] if is_listed else nan
        if isnan(out[t]) != isnan(values[t]):
            return False
    return True


@kernel
def as_rows(positions: Floats, missing: int, out: Integers) -> None:
    for t in range(len(positions)):
        out[t] = missing if isnan(positions[t]) else int(positions[t])
