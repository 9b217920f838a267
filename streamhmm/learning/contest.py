"""Whether a classifier gives better states than the emissions do, on held-out steps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.learning import metrics
from streamhmm.learning.classifying import Learner, decoded, probabilities_from
from streamhmm.learning.labelled import Learned
from streamhmm.model.classifier import Classifier
from streamhmm.model.model import Model

_MARGIN = 0.01  # of macro-F1, by which a classifier has to win
_FLIP_COST = 0.05  # of macro-F1, for as many extra flips as there are true ones
_OVERCONFIDENCE_COST = 0.25  # of macro-F1, for each unit of calibration error
# Beyond these, a classifier is tried only if it is asked for.
_FEWEST_STEPS = 200
_MOST_STATES = 32
_MOST_FEATURES = 128


@dataclass(frozen=True)
class Contest:
    """Macro-F1 on held-out steps, and the classifier if it is to be kept."""

    emissions: float | None = None
    trees: float | None = None
    classifier: Classifier | None = None
    beats_a_constant: bool = True


def hold_contest(
    model: Model,
    learned: Learned,
    labels: Integers,
    folds: Integers,
    wanted: bool | None,
    seed: int,
    stepped: Callable[[], None],
) -> Contest:
    """`wanted` settles it, unless it is None."""
    data, states = learned.data, len(model.states)
    if learned.held_out_path is None or states < 2:
        untuned = wanted and states > 1 and Learner(model, data, labels, seed, stepped).untuned()
        return Contest(classifier=untuned or None)
    truth = np.where(folds >= 0, labels, -1)
    judged = truth >= 0
    true_flips = metrics.flips(truth, data.begins, judged)

    def f1_of(path: Integers) -> float:
        return metrics.macro_f1(metrics.confusion(truth, path, states, states))

    def merit(evidence: Floats) -> float:
        path = decoded(model, evidence, data.begins)
        extra = metrics.flips(path, data.begins, judged) - true_flips
        flicker = max(0, extra) / max(10, true_flips)
        error = metrics.calibration_error(probabilities_from(model, evidence, data.begins), truth)
        return f1_of(path) - _FLIP_COST * flicker - _OVERCONFIDENCE_COST * error

    def beats_a_constant(path: Integers) -> bool:
        misses = judged.sum() - np.bincount(truth[judged]).max()
        return bool((path != truth)[judged].sum() < 0.95 * misses)

    plain = f1_of(learned.held_out_path)
    is_small = states <= _MOST_STATES and len(data.features) <= _MOST_FEATURES
    could_win = plain < 1 - _MARGIN and judged.sum() >= _FEWEST_STEPS and is_small
    if not (could_win if wanted is None else wanted):
        return Contest(plain, beats_a_constant=beats_a_constant(learned.held_out_path))
    learner = Learner(model, data, labels, seed, stepped)
    weight, offsets, evidence = learner.tune(folds, merit)
    path = decoded(model, evidence, data.begins)
    if wanted or f1_of(path) > plain + _MARGIN:
        classifier = learner.classifier(weight, offsets)
        return Contest(plain, f1_of(path), classifier, beats_a_constant(path))
    return Contest(plain, f1_of(path), None, beats_a_constant(learned.held_out_path))
