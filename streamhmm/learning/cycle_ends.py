"""Learning to call the end of a cycle live, without waiting out the longest pause."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np

from streamhmm.inference.trellis import engine_of
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.learning import metrics
from streamhmm.learning.classifying import Learner, decoded
from streamhmm.learning.cycles import IDLE, RUNNING, Cycles, by_rule
from streamhmm.learning.evaluation import LIVE_LAG, committed_at
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.classifier import Classifier, Signal
from streamhmm.model.model import Model

_IMPATIENT = 180  # seconds: the wait of the rule that people write first
_SAFE_DELAY = 90  # seconds. Calling an end any sooner is not worth a risk that few cycles hide


@dataclass(frozen=True)
class Ends:
    """How well the ends of cycles were called."""

    missed: int
    false: int
    delay: float | None  # the median, in seconds


@dataclass(frozen=True)
class Comparison:
    """The model on held-out cycles, and the plain rule by how many seconds it waits."""

    model: Ends | None
    rules: dict[float, Ends]


def learn_ends(
    model: Model,
    data: TrainingSet,
    cycles: Cycles,
    labels: Integers,
    folds: Integers,
    seed: int,
    stepped: Callable[[], None],
) -> tuple[Classifier, Comparison]:
    assert model.period is not None
    period, begins = model.period, data.begins
    steps = np.arange(len(begins))

    def live(evidence: Floats) -> Ends:
        path = decoded(model, evidence, begins, LIVE_LAG)
        times = committed_at(engine_of(model), iter([(0, evidence, steps)]), begins)
        return judge_ends(labels, path, begins, times, period)

    def merit(evidence: Floats) -> float:
        ends = live(evidence)
        delay = ends.delay or 0
        return -1e6 * (ends.missed + ends.false) - abs(delay - _SAFE_DELAY)

    rules = {}
    for wait in sorted({round(_IMPATIENT / period), cycles.pause}):
        path = by_rule(data.as_given[:, 0], begins, cycles.level, wait)
        rules[wait * period] = judge_ends(labels, path, begins, steps, period)
    gated = Signal(feature=data.names[0], above=cycles.level, pause=min(cycles.pause, 100_000))
    learner = Learner(model, data, labels, seed, stepped, gated)
    if (folds < 0).all():
        return learner.untuned(), Comparison(None, rules)
    weight, offsets, evidence = learner.tune(folds, merit)
    return learner.classifier(weight, offsets), Comparison(live(evidence), rules)


def judge_ends(
    truth: Integers, path: Integers, begins: Flags, times: Integers, period: float
) -> Ends:
    """`times` are the steps at which each step's state was committed."""
    found = metrics.entries(truth, path, begins, times, 2)
    ends = found[IDLE]
    delay = median(ends.delays) * period if ends.delays else None
    return Ends(max(ends.missed, found[RUNNING].missed), ends.false, delay)
