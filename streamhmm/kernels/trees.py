"""Boosted decision trees, walked from plain arrays.

All the trees' splits are rows of `splits`, with `thresholds` beside them. A child from 0 up is a
later split, and one below 0 is the leaf at position -1 - child of `leaves`.
"""

from math import exp, inf, isnan, log

import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels.compiling import inline, kernel
from streamhmm.kernels.packing import Flags, Floats, Pointer, Singles, ahead, pointer, recast

Narrow = NDArray[np.int32]
INPUT, BELOW, ABOVE, MISSING = range(4)  # a row of `splits`
ROOT, STATE, SPLITS = range(3)  # a row of `trees`. The last is how many it has

_BLOCK = 256  # steps that are swept together
_WORTH_A_SWEEP = 32  # steps
_MOST_SWEPT = 64  # splits in the average tree


def spare_size(trees: int, inputs: Singles) -> int:
    columns = 1 + int(inputs.shape[1]) if len(inputs) >= _WORTH_A_SWEEP else 0
    return 2 * trees + columns * _BLOCK


@inline
def _walk(trees: Narrow, splits: Narrow, thresholds: Singles, row: Pointer, nodes: Pointer) -> None:
    """One step down all the trees at once, a level at a time, so that no walk waits for another."""
    going, count = ahead(nodes, len(trees)), 0
    for n in range(len(trees)):
        nodes[n], going[count] = trees[n, ROOT], n
        count += nodes[n] >= 0
    while count:
        kept = 0
        for place in range(count):
            n = going[place]
            split = ahead(pointer(splits), 4 * nodes[n])
            value, threshold = row[split[INPUT]], pointer(thresholds)[nodes[n]]
            nodes[n] = child = split[BELOW + (not value < threshold) + isnan(value)]
            going[kept] = n
            kept += child >= 0
        count = kept


@inline
def _moved(node: int, here: int, child: int) -> int:
    """Without a branch, which the compiler would turn into a slow masked store."""
    return node ^ (-np.int32(node == here) & (here ^ child))  # type: ignore[return-value]


@inline
def _sweep(
    tree: Narrow, splits: Narrow, thresholds: Singles, columns: Pointer, nodes: Pointer, steps: int
) -> None:
    """Many steps down one tree: each split in turn moves those that are at it, on vectors."""
    for t in range(steps):
        nodes[t] = tree[ROOT]
    for split in range(tree[ROOT], tree[ROOT] + tree[SPLITS]):
        values, threshold = ahead(columns, splits[split, INPUT] * _BLOCK), thresholds[split]
        below, above, missing = splits[split, BELOW], splits[split, ABOVE], splits[split, MISSING]
        here = np.int32(split)
        # NaN fails any comparison, so one comparison does for the usual splits.
        if missing == above:
            for t in range(steps):
                nodes[t] = _moved(nodes[t], here, below if values[t] < threshold else above)
        elif missing == below:
            for t in range(steps):
                nodes[t] = _moved(nodes[t], here, above if values[t] >= threshold else below)
        else:
            for t in range(steps):
                child = below if values[t] < threshold else above
                nodes[t] = _moved(nodes[t], here, missing if isnan(values[t]) else child)


@kernel
def vote(
    trees: Narrow,
    splits: Narrow,
    thresholds: Singles,
    leaves: Floats,
    inputs: Singles,
    margins: Floats,
    spare: Narrow,
) -> None:
    """margins[step, state] += the leaf that the step reaches in each of the state's trees."""
    nodes, width, votes = pointer(spare), margins.shape[1], pointer(leaves)
    if len(inputs) < _WORTH_A_SWEEP or len(splits) > _MOST_SWEPT * len(trees):
        for t in range(len(inputs)):
            _walk(trees, splits, thresholds, ahead(pointer(inputs), t * inputs.shape[1]), nodes)
            for n in range(len(trees)):
                pointer(margins)[t * width + trees[n, STATE]] += votes[-1 - nodes[n]]
        return
    columns = recast(ahead(nodes, _BLOCK), pointer(inputs))
    for first in range(0, len(inputs), _BLOCK):
        steps = min(_BLOCK, len(inputs) - first)
        for t in range(steps):
            for number in range(inputs.shape[1]):
                columns[number * _BLOCK + t] = inputs[first + t, number]
        for n in range(len(trees)):
            _sweep(trees[n], splits, thresholds, columns, nodes, steps)
            own = ahead(pointer(margins), first * width + trees[n, STATE])
            for t in range(steps):
                own[t * width] += votes[-1 - nodes[t]]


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
