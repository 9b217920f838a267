"""The rows that trees learn from: a classifier's inputs at chosen steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers, Singles
from streamhmm.learning.cycles import IDLE
from streamhmm.model.classifier import Signal
from streamhmm.model.forest import Windows
from streamhmm.model.observations import Feature

MOST_ROWS = 25_000
_MOST_CELLS = 20_000_000
_MOST_SYMBOLS = 16  # of one feature that each get a signal
_CHUNK_CELLS = 1 << 20
_NEAR = 32  # steps from a change of state, which are rare and matter most
_NEAR_WEIGHT = 8
_RESTARTED = 0.2  # the share of rows that see their stream as if it had only just begun
_RESTART_EVERY = 128
_BLINDED = 0.1  # the share of rows that lack one feature
_COPIES = 3
_STRETCH = 100  # steps of a copy that run at one pace
_PACE = 0.15  # how far its pace may differ, and its level
_SCALE = 0.08


@dataclass(frozen=True)
class Examples:
    """Inputs, and the step that each row is of."""

    steps: Integers
    inputs: Singles


def signals_for(features: Sequence[Feature], x: Floats) -> list[Signal]:
    """One for each number, and for each of the commonest symbols. Of two, one says it all."""
    signals = []
    for feature, column in zip(features, x.T, strict=True):
        if feature.symbols is None:
            signals.append(Signal(feature=feature.name))
            continue
        counts = np.bincount(column[~np.isnan(column)].astype(np.int64), minlength=1)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_SYMBOLS]
        for position in commonest[-1:] if len(feature.symbols) <= 2 else sorted(commonest):
            signals.append(Signal(feature=feature.name, symbol=feature.symbols[position]))
    return signals


def in_chunks(windows: Windows, x: Floats, begins: Flags) -> Iterator[tuple[slice, Singles, Flags]]:
    """The inputs of every step, and whether it has no value, in bounded memory."""
    memory = windows.new_memory()
    size = max(16, _CHUNK_CELLS // windows.inputs)
    for first in range(0, len(x), size):
        span = slice(first, first + size)
        yield span, *windows.summarise(memory, x[span], begins[span])


def draw_examples(
    windows: Windows,
    x: Floats,
    begins: Flags,
    labels: Integers,
    random: np.random.Generator,
    most: int = MOST_ROWS,
) -> Examples:
    """Live, a stream may begin in the middle of a state or lose a sensor. So some rows do too."""
    usable = np.where(np.isnan(x).all(axis=1), -1, labels)
    steps = _chosen_steps(usable, min(most, _MOST_CELLS // windows.inputs), random)
    restarted = steps[random.random(len(steps)) < _RESTARTED]
    restarts = begins | (random.random(len(x)) < 1 / _RESTART_EVERY)
    inputs = [_inputs_at(windows, x, begins, steps), _inputs_at(windows, x, restarts, restarted)]
    drawn = [steps, restarted]
    if x.shape[1] > 1:
        blinded = steps[random.random(len(steps)) < _BLINDED]
        rows = _inputs_at(windows, x, begins, blinded)
        lost = random.integers(x.shape[1], size=len(rows))
        rows[lost[:, None] == windows.columns] = np.nan
        inputs.append(rows)
        drawn.append(blinded)
    return Examples(np.concatenate(drawn), np.concatenate(inputs))


def draw_varied(
    windows: Windows, x: Floats, begins: Flags, labels: Integers, random: np.random.Generator
) -> Examples:
    """From the steps, and from copies that run faster or slower and a little higher or lower.

    A machine's cycles differ so, and a few of them would otherwise be learned by heart.
    """
    most = MOST_ROWS // (1 + _COPIES)
    drawn = [draw_examples(windows, x, begins, labels, random, most)]
    for _ in range(_COPIES):
        paces = random.uniform(1 - _PACE, 1 + _PACE, 2 * len(x) // _STRETCH + 1)
        steps = np.append(0, np.cumsum(np.repeat(paces, _STRETCH))).astype(np.int64)
        steps = steps[steps < len(x)]
        scales = random.uniform(1 - _SCALE, 1 + _SCALE, len(paces))
        copy = x[steps]
        copy[:, 0] *= np.repeat(scales, 3 * _STRETCH)[: len(steps)]
        starts = np.diff(np.cumsum(begins)[steps], prepend=0) > 0
        found = draw_examples(windows, copy, starts, labels[steps], random, most)
        drawn.append(Examples(steps[found.steps], found.inputs))
    steps, inputs = np.concatenate([e.steps for e in drawn]), np.vstack([e.inputs for e in drawn])
    # A stream that begins in a pause cannot tell it from standby, and must not call that a start.
    # The gated signal is the last, and has no inputs until there has been activity.
    can_tell = (labels[steps] == IDLE) | ~np.isnan(inputs[:, -1])
    return Examples(steps[can_tell], inputs[can_tell])


def _chosen_steps(labels: Integers, most: int, random: np.random.Generator) -> Integers:
    """Up to `most` labelled steps. Only the commoner states are thinned."""
    changes = np.flatnonzero(np.diff(labels)) + 1
    edges = np.zeros(len(labels) + 1)
    np.add.at(edges, np.maximum(changes - _NEAR, 0), 1)
    np.add.at(edges, np.minimum(changes + _NEAR, len(labels)), -1)
    weights = np.where(np.cumsum(edges)[:-1] > 0, _NEAR_WEIGHT, 1)
    priorities = random.exponential(size=len(labels)) / weights
    sizes = np.bincount(labels[labels >= 0])
    chosen = []
    for rank, state in enumerate(np.argsort(sizes, kind="stable")):
        own = np.flatnonzero(labels == state)
        count = min(len(own), most // (len(sizes) - rank))
        chosen.append(own[np.argsort(priorities[own])[:count]])
        most -= count
    return np.sort(np.concatenate(chosen))


def _inputs_at(windows: Windows, x: Floats, begins: Flags, steps: Integers) -> Singles:
    parts = []
    for span, inputs, _ in in_chunks(windows, x, begins):
        first, last = np.searchsorted(steps, [span.start, span.stop])
        parts.append(inputs[steps[first:last] - span.start])
    return np.concatenate(parts)
