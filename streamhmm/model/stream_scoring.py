"""Scoring that remembers a stream's past: a classifier's windows, and the last observation."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from streamhmm.kernels import trees
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.classifier import Classifier
from streamhmm.model.forest import Forest, Windows
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Encoded, Scorer, Tables, scorer_of

_CHUNK_INPUTS = 1 << 15  # they stay in the processor's cache while each tree goes over them
_NO_BEGINNING = np.zeros(1, np.bool_)


class Judge:
    """A model's classifier, ready to give evidence. All its streams share it."""

    def __init__(self, classifier: Classifier, states: Sequence[str], scorer: Scorer) -> None:
        self.windows = Windows(classifier.signals, classifier.windows, scorer.features)
        self.forest = Forest(classifier.trees, states)
        self._weight = classifier.weight
        self._offsets = np.array(classifier.offsets)

    def table(self, memory: Floats, x: Floats, begins: Flags) -> Floats:
        inputs, silent = self.windows.summarise(memory, x, begins)
        table = self.forest.margins(inputs)
        trees.weigh(self._weight, self._offsets, silent, table)
        return table


@per_model
def judge_of(model: Model) -> Judge | None:
    return Judge(model.classifier, model.states, scorer_of(model)) if model.classifier else None


class StreamScorer:
    """Gives one stream's evidence: the classifier's, if there is one, or else the emissions'.

    Either way, it is the emissions that refuse an observation.
    """

    __slots__ = ("_judge", "_scorer", "last", "memory")

    def __init__(self, scorer: Scorer, judge: Judge | None) -> None:
        self._scorer = scorer
        self._judge = judge
        self.memory = judge.windows.new_memory() if judge else np.zeros(0)
        self.last: Sequence[float] | None = None  # the values of the last observation

    def restart(self) -> None:
        self.memory.fill(0.0)

    def row(self, observation: Any) -> Floats:
        return self.encoded_row(self._scorer.encode_one(observation))

    def encoded_row(self, values: Sequence[float]) -> Floats:
        row = self._scorer.encoded_row(values)
        self.last = values
        if self._judge:
            x = np.array([values], np.float64)
            row = self._judge.table(self.memory, x, _NO_BEGINNING)[0]
        return row

    def tables(self, encoded: Encoded, offset: int = 0, begins: Flags | None = None) -> Tables:
        """As `Scorer.tables`. If it refuses a step, its memory is as it was."""
        if not len(encoded):
            return
        x = np.asarray(encoded, np.float64).reshape(len(encoded), -1)
        if self._judge is None:
            yield from self._scorer.tables(encoded, offset)
        else:
            assert begins is not None
            self._scorer.require_possible(encoded, offset)
            size = max(256, _CHUNK_INPUTS // self._judge.windows.inputs)
            for first in range(0, len(x), size):
                span = slice(first, first + size)
                table = self._judge.table(self.memory, x[span], begins[span])
                yield first, table, np.arange(len(table))
        self.last = x[-1].tolist()

    def surprise(self, predicted: Floats) -> float:
        """The last observation's negative log-likelihood, given each state's chance before it."""
        assert self.last is not None
        with np.errstate(divide="ignore", invalid="ignore"):
            joint = np.log(predicted) + self._scorer.exact_row(self.last)
            surprise = -float(np.logaddexp.reduce(joint))
        return surprise if surprise == surprise else inf
