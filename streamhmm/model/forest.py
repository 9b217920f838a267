"""A classifier as the arrays that its kernels take."""

from collections.abc import Sequence

import numpy as np

from streamhmm.kernels import trees as kernels
from streamhmm.kernels.packing import Flags, Floats, Singles, width_for
from streamhmm.kernels.windows import SIGNAL_SLOTS, WINDOW_SLOTS, summarise
from streamhmm.model.classifier import Signal, Tree, inputs_a_signal
from streamhmm.model.observations import Feature


class Windows:
    """Turns encoded steps into a classifier's inputs. Each stream has a `memory` of its own."""

    def __init__(
        self, signals: Sequence[Signal], windows: Sequence[int], features: Sequence[Feature]
    ) -> None:
        columns = {feature.name: column for column, feature in enumerate(features)}
        rows = []
        for signal in signals:
            column = columns[signal.feature]
            rows.append((column, features[column].positions.get(signal.symbol, -1)))
        self._signals = np.array(rows, np.int64)
        gates = [(-np.inf if s.above is None else s.above, s.pause or 0) for s in signals]
        self._gates = np.array(gates, np.float64)
        self._windows = np.array(windows, np.float64)
        self.inputs = len(signals) * inputs_a_signal(windows)
        self.columns = np.repeat(self._signals[:, 0], inputs_a_signal(windows))  # of each input

    def new_memory(self) -> Floats:
        return np.zeros((len(self._signals), SIGNAL_SLOTS + WINDOW_SLOTS * len(self._windows)))

    def summarise(self, memory: Floats, x: Floats, begins: Flags) -> tuple[Singles, Flags]:
        """[step, input], and which steps have no value at all."""
        inputs = np.empty((len(x), self.inputs), np.float32)
        silent = np.empty(len(x), np.bool_)
        summarise(self._signals, self._gates, self._windows, memory, x, begins, inputs, silent)
        return inputs, silent


class Forest:
    """Trees that vote for states."""

    def __init__(self, trees: Sequence[Tree], states: Sequence[str]) -> None:
        self._width = width_for(len(states))
        positions = {state: position for position, state in enumerate(states)}
        roots = []
        splits: list[tuple[int, ...]] = []
        leaves: list[float] = []
        for tree in trees:
            first = len(splits)
            for number, *children in zip(
                tree.inputs, tree.below, tree.above, tree.missing, strict=True
            ):
                splits.append(
                    (number, *(c + first if c >= 0 else c - len(leaves) for c in children))
                )
            root = first if tree.inputs else -1 - len(leaves)
            roots.append((root, positions[tree.state], len(tree.inputs)))
            leaves += tree.leaves
        self._arrays = (
            np.array(roots, np.int32),
            np.array(splits, np.int32).reshape(-1, 4),
            np.array([value for tree in trees for value in tree.thresholds], np.float32),
            np.array(leaves),
        )

    def margins(self, inputs: Singles) -> Floats:
        """[step, padded state]: the sum of each state's votes."""
        margins = np.zeros((len(inputs), self._width))
        spare = np.empty(kernels.spare_size(len(self._arrays[0]), inputs), np.int32)
        kernels.vote(*self._arrays, np.ascontiguousarray(inputs), margins, spare)
        return margins
