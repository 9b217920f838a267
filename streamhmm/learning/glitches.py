"""Readings so far from all the rest that they are a sensor's fault, and no state's."""

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers

HANDFUL = 5
_FEWEST_READINGS = 40  # with fewer, nothing is far from "the rest"
_FAR = 3  # times the range of the rest
_NO_READING = [-99.9, -999, -999.9, -9999, -99999]  # 9999 may mean "out of range", which is a state
_SHORT = 2  # readings in a row. A longer run of wild ones is a state, however rare


def glitches_in(column: Floats, labels: Integers | None) -> Flags:
    """A handful of readings that are far out, or any number of very far ones in short runs.

    A logger's code for no reading is one too, however long it lasts.
    """
    found = np.zeros(len(column), np.bool_)
    steps = np.flatnonzero(~np.isnan(column))
    if len(steps) < _FEWEST_READINGS:
        return found
    values = column[steps]
    wild = _beyond(values, max(HANDFUL, len(values) // 50), spreads=10)
    edges = np.flatnonzero(np.diff(wild, prepend=False, append=False))
    lengths = edges[1::2] - edges[::2]
    lone = np.flatnonzero(wild)[np.repeat(lengths <= _SHORT, lengths)]
    found[steps[_beyond(values, HANDFUL, spreads=_FAR)]] = True
    if 2 * len(lone) > lengths.sum():
        found[steps[lone]] = True
    found[steps[_are_codes(values)]] = True
    if labels is not None:  # unless they are just what a label means
        for state in np.unique(labels[found & (labels >= 0)]):
            own = labels == state
            if found[own].mean() >= 0.5:
                found[own] = False
    return found


def _are_codes(values: Floats) -> Flags:
    """Such as -999, where it is far below all the other values."""
    are_codes = np.isin(values, _NO_READING)
    if are_codes.all() or not are_codes.any():
        return np.zeros(len(values), np.bool_)
    low, high = values[~are_codes].min(), values[~are_codes].max()
    reach = _FAR * (high - low) or np.inf
    found: Flags = are_codes & (values < low - reach)
    return found


def _beyond(values: Floats, trimmed: int, spreads: float) -> Flags:
    """Those further out than that many times the range of all but the `trimmed` at each end."""
    low, high = np.partition(values, [trimmed, -1 - trimmed])[[trimmed, -1 - trimmed]]
    reach = spreads * (high - low) or np.inf
    return (values < low - reach) | (values > high + reach)  # type: ignore[no-any-return]
