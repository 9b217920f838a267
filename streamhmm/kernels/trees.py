"""Boosted decision trees, walked from plain arrays.

All the trees' splits are rows of `splits`, with `thresholds` beside them. A child from 0 up is a
later split, and one below 0 is the leaf at position -1 - child of `leaves`.
"""

from math import exp, inf, isnan, log

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Flags, Floats, Integers, Singles

INPUT, BELOW, ABOVE, MISSING = range(4)  # a row of `splits`
ROOT, STATE = range(2)  # a row of `trees`


@kernel
def vote(
    trees: Integers,
    splits: Integers,
    thresholds: Singles,
    leaves: Floats,
    inputs: Singles,
    margins: Floats,
) -> None:
    """margins[step, state] += the leaf that the step reaches in each of the state's trees."""
    for n in range(len(trees)):
        for t in range(len(inputs)):
            node = trees[n, ROOT]
            while node >= 0:
                value = inputs[t, splits[node, INPUT]]
                node = splits[node, BELOW + (not value < thresholds[node]) + isnan(value)]
            margins[t, trees[n, STATE]] += leaves[-1 - node]


@kernel
def weigh(weight: float, offsets: Floats, silent: Flags, table: Floats) -> None:
    """Turns margins into weight × (log softmax + offsets) in place. A silent step gets zeros."""
    states = len(offsets)
    for t in range(len(table)):
        top, total = -inf, 0.0
        for j in range(states):
            top = max(top, table[t, j])
        for j in range(states):
            total += exp(table[t, j] - top)
        whole = top + log(total)
        for j in range(states):
            table[t, j] = 0.0 if silent[t] else weight * (table[t, j] - whole + offsets[j])
        for j in range(states, table.shape[1]):
            table[t, j] = -inf
