"""Learning a classifier from labels, and judging it on steps that it did not learn from."""

from collections.abc import Callable
from itertools import product

import numpy as np

from streamhmm.inference.passes import passes_of
from streamhmm.inference.sequences import in_parallel
from streamhmm.inference.trellis import Trellis, engine_of
from streamhmm.kernels import trees as kernels
from streamhmm.kernels.memory import FLUSH, STATE_MASK
from streamhmm.kernels.packing import Flags, Floats, Integers, width_for
from streamhmm.learning import boosting
from streamhmm.learning.examples import draw_examples, draw_varied, in_chunks, signals_for
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.classifier import Classifier, Signal, Tree
from streamhmm.model.forest import Forest, Windows
from streamhmm.model.model import Model

WINDOWS = [4, 16, 64, 256]
# Trees see overlapping windows, so their votes are not independent evidence, and they have learned
# how common each state is, which the transitions say again. These two take that out, in part.
_WEIGHTS = (1.0, 0.5, 0.25, 0.1)
_SHARE_POWERS = (0.0, 0.5, 1.0)

Merit = Callable[[Floats], float]  # of held-out evidence; more is better


class Learner:
    """Grows trees on one training set. A `gated` signal is for a machine's cycles."""

    def __init__(
        self,
        model: Model,
        data: TrainingSet,
        labels: Integers,
        seed: int,
        stepped: Callable[[], None],
        gated: Signal | None = None,
    ) -> None:
        self._states = model.states
        self._data = data
        self._seed = seed
        self._stepped = stepped
        self._signals = signals_for(data.features, data.x) + ([gated] if gated else [])
        self._windows = Windows(self._signals, WINDOWS, data.features)
        random = np.random.default_rng(seed)
        draw = draw_varied if gated else draw_examples
        self._examples = draw(self._windows, data.as_given, data.begins, labels, random)
        self._labels = labels[self._examples.steps]
        counts = np.bincount(self._labels, minlength=len(model.states)) + 1
        self._log_shares = np.log(counts / counts.sum())

    def tune(self, folds: Integers, merit: Merit) -> tuple[float, list[float], Floats]:
        """The weight and offsets that do best on held-out steps, and their evidence there."""
        margins, silent = self._held_out_margins(folds)
        best = None
        for weight, power in product(_WEIGHTS, _SHARE_POWERS):
            offsets = -power * self._log_shares
            evidence = margins.copy()
            kernels.weigh(weight, offsets, silent, evidence)
            found = merit(evidence)
            if best is None or found > best[0]:
                best = found, weight, offsets.round(5).tolist(), evidence
        assert best is not None
        return best[1:]

    def untuned(self) -> Classifier:
        """For when there is too little to hold any out."""
        return self.classifier(0.5, (-0.5 * self._log_shares).round(5).tolist())

    def classifier(self, weight: float, offsets: list[float]) -> Classifier:
        trees = self._grow(np.ones(len(self._labels), np.bool_))
        return Classifier(
            windows=WINDOWS, weight=weight, offsets=offsets, signals=self._signals, trees=trees
        )

    def _grow(self, rows: Flags) -> list[Tree]:
        inputs, labels = self._examples.inputs[rows], self._labels[rows]
        return boosting.grow(inputs, labels, self._states, self._seed, self._stepped)

    def _held_out_margins(self, folds: Integers) -> tuple[Floats, Flags]:
        """A step in no fold, such as one with no label, goes with the held-out step before it."""
        data = self._data
        held_out = np.flatnonzero(folds >= 0)
        before = np.searchsorted(held_out, np.arange(len(folds)), "right") - 1
        judged_by = folds[held_out[np.maximum(before, 0)]]
        numbers = np.unique(judged_by).tolist()
        grown = in_parallel(self._grow, [folds[self._examples.steps] != n for n in numbers])
        forests = {n: Forest(trees, self._states) for n, trees in zip(numbers, grown, strict=True)}
        margins = np.empty((len(folds), width_for(len(self._states))))
        silent = np.empty(len(folds), np.bool_)
        for span, inputs, silent[span] in in_chunks(self._windows, data.as_given, data.begins):
            for fold, forest in forests.items():
                own = judged_by[span] == fold
                margins[span][own] = forest.margins(inputs[own])
        return margins, silent


def decoded(model: Model, evidence: Floats, begins: Flags, max_lag: int | None = None) -> Integers:
    """The states that a table of evidence gives."""
    trellis = Trellis(engine_of(model), max_lag)
    path = np.empty(len(evidence), np.int32)
    written = trellis.steps(evidence, np.arange(len(evidence)), begins, path)
    path[written:] = trellis.force(len(path), FLUSH)
    return (path & STATE_MASK).astype(np.int64)


def probabilities_from(model: Model, evidence: Floats, begins: Flags) -> Floats:
    """Each step's, given the evidence up to it."""
    passes = passes_of(model)
    rows, steps = passes.rows(len(evidence)), np.arange(len(evidence))
    passes.advance(passes.carry(), evidence, steps, begins.copy(), rows)
    return passes.probabilities(rows)
