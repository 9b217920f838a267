"""Readings so far from all the rest that they are a sensor's fault, and no state's."""

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers

HANDFUL = 5
_FEWEST_READINGS = 40  # with fewer, nothing is far from "the rest"
_SHORT = 2  # readings in a row. A longer run of wild ones is a state, however rare


def glitches_in(column: Floats, labels: Integers | None) -> Flags:
    """A handful of readings that are far out, or any number of very far ones in short runs."""
    found = np.zeros(len(column), np.bool_)
    steps = np.flatnonzero(~np.isnan(column))
    if len(steps) < _FEWEST_READINGS:
        return found
    values = column[steps]
    wild = _beyond(values, max(HANDFUL, len(values) // 50), spreads=10)
    edges = np.flatnonzero(np.diff(wild, prepend=False, append=False))
    lengths = edges[1::2] - edges[::2]
    lone = np.flatnonzero(wild)[np.repeat(lengths <= _SHORT, lengths)]
    found[steps[_beyond(values, HANDFUL, spreads=3)]] = True
    if 2 * len(lone) > lengths.sum():
        found[steps[lone]] = True
    if labels is not None:  # unless they are just what a label means
        for state in np.unique(labels[found & (labels >= 0)]):
            own = labels == state
            if found[own].mean() >= 0.5:
                found[own] = False
    return found


def _beyond(values: Floats, trimmed: int, spreads: float) -> Flags:
    """Those further out than that many times the range of all but the `trimmed` at each end."""
    low, high = np.partition(values, [trimmed, -1 - trimmed])[[trimmed, -1 - trimmed]]
    reach = spreads * (high - low) or np.inf
    return (values < low - reach) | (values > high + reach)  # type: ignore[no-any-return]
