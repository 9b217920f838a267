"""Learning onward from a model, so that new steps add to what it knows and do not replace it.

The old steps are gone, so steps that are drawn from the model stand in for them.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamhmm.inference.offline import path_through
from streamhmm.inference.sampling import walk_of
from streamhmm.inference.trellis import engine_of
from streamhmm.kernels.packing import Floats, Integers, Singles
from streamhmm.learning import boosting
from streamhmm.learning.baum_welch import one_hot
from streamhmm.learning.examples import draw_examples
from streamhmm.learning.training_set import Remembered, TrainingSet
from streamhmm.model.classifier import Classifier
from streamhmm.model.model import Model
from streamhmm.model.scoring import scorer_of
from streamhmm.model.stream_scoring import Judge, judge_of

_ASSUMED_STEPS = 1000.0  # in each state, behind a model that does not say
_DRAWN_CELLS = 400_000
_MOST_ANCHORS, _ANCHOR_CELLS = 20_000, 5_000_000
_LEAST_REPLACED = 0.2  # the share of an anchor's inputs
_MOST_DRAWN = 5000  # for each state


def remembering(
    data: TrainingSet, initial: Model, labels: Integers | None, seed: int
) -> TrainingSet:
    """A model that does not say what it learned from is only a first guess, and is not remembered.

    But labels that leave out steps or states are a correction to it, and then it is.
    """
    states = len(initial.states)
    if initial.learned_from is not None:
        visits = np.array(initial.learned_from)
    elif labels is not None and ((labels < 0).any() or len(np.unique(labels)) < states):
        visits = np.full(states, _ASSUMED_STEPS)
    else:
        return data
    each = max(50, min(_MOST_DRAWN, _DRAWN_CELLS // (states * max(states, len(data.features)))))
    path = np.repeat(np.arange(states), each)
    weights = one_hot(path, states) * (visits / each)[path, None]
    moves = visits[:, None] * np.array(initial.transitions)
    remembered = Remembered(_drawn(initial, path, seed), weights, moves, visits)
    return replace(data.without_glitches(labels), remembered=remembered)


def filled_in(
    initial: Model, data: TrainingSet, labels: Integers, seed: int
) -> tuple[TrainingSet, Integers]:
    """The steps, and drawn ones after them, labelled by the model wherever the user has not."""
    drawn = _drawn(initial, walk_of(initial, _MOST_DRAWN, np.random.default_rng(seed)), seed)
    begins = np.arange(len(drawn)) == 0
    x = np.vstack([data.as_given, drawn])
    both = TrainingSet(data.features, data.groups, x, np.append(data.begins, begins))
    states = decoded_by(initial, both)
    states[np.flatnonzero(labels >= 0)] = labels[labels >= 0]
    return both, states


def decoded_by(model: Model, data: TrainingSet) -> Integers:
    return path_through(engine_of(model), data.as_given, data.begins)[0].astype(np.int64)


def corrected(
    initial: Model, data: TrainingSet, labels: Integers, seed: int, stepped: Callable[[], None]
) -> Classifier:
    """The model's classifier, with more trees that mend it where the labels disagree."""
    judge = judge_of(initial)
    assert judge and initial.classifier
    random = np.random.default_rng(seed)
    both, states = filled_in(initial, data, labels, seed)
    given = draw_examples(judge.windows, data.as_given, data.begins, labels, random)
    rest = draw_examples(judge.windows, both.x, both.begins, states, random)
    known = np.vstack([given.inputs, rest.inputs])
    wanted = states[np.append(given.steps, rest.steps)]
    is_wrong = _verdicts(judge, known, len(initial.states)) != wanted
    anchors = _anchors(initial.classifier, known, known[is_wrong], random)
    inputs = np.vstack([known, anchors])
    margins = judge.forest.margins(inputs)[:, : len(initial.states)]
    wanted = np.append(wanted, _verdicts(judge, anchors, len(initial.states)))
    trees = boosting.grow(inputs, wanted, initial.states, seed, stepped, margins)
    return initial.classifier.model_copy(update={"trees": [*initial.classifier.trees, *trees]})


def _verdicts(judge: Judge, inputs: Singles, states: int) -> Integers:
    return np.asarray(judge.forest.margins(inputs)[:, :states].argmax(axis=1), np.int64)


def _anchors(
    classifier: Classifier, known: Singles, wrong: Singles, random: np.random.Generator
) -> Singles:
    """Inputs on which the old verdict must stand, so that a correction reaches only its like.

    Drawn steps are too unlike real ones for that. So each of these is a corrected row with some
    inputs replaced: by another row's, or by the trees' thresholds, which lie where real rows did.
    """
    count = min(_MOST_ANCHORS, _ANCHOR_CELLS // known.shape[1]) if len(wrong) else 0
    others = known[random.integers(len(known), size=count)]
    thresholds = defaultdict(list)
    for tree in classifier.trees:
        for column, threshold in zip(tree.inputs, tree.thresholds, strict=True):
            thresholds[column].append(threshold)
    for column, values in thresholds.items():
        rows = random.random(count) < 0.5
        others[rows, column] = random.choice(values, rows.sum()) * random.normal(
            1, 0.05, rows.sum()
        )
    shares = random.uniform(_LEAST_REPLACED, 1, (count, 1))
    is_replaced = random.random(others.shape) < shares
    return np.where(is_replaced, others, wrong[random.integers(max(1, len(wrong)), size=count)])


def _drawn(model: Model, path: Integers, seed: int) -> Floats:
    """Encoded observations for a path. What cannot be drawn is missing."""
    scorer = scorer_of(model)
    random = np.random.default_rng(seed)
    x = np.full((len(path), len(scorer.features)), np.nan)
    for emission, columns in zip(model.emissions, scorer.columns, strict=True):
        if emission.learnable:
            for column, values in zip(columns, emission.sample(path, random).T, strict=True):
                x[:, column] = scorer.features[column].many(values)
    return x
