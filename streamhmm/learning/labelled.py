"""Learns states that labels name. A step without a label is -1."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamhmm.inference.offline import path_through
from streamhmm.inference.sequences import in_parallel
from streamhmm.inference.trellis import Engine
from streamhmm.kernels.packing import Flags, Integers
from streamhmm.learning.baum_welch import Estimate, counted, one_hot, run_em
from streamhmm.learning.training_set import TrainingSet

# Simplest first: whether it is full, and whether it is tied.
STRUCTURES = {"diagonal": (False, False), "tied": (True, True), "full": (True, False)}
_FOLDS = 5
_NOISE = 0.002  # a smaller gain in accuracy does not justify a larger structure


def simplest_good(accuracies: dict[str, float]) -> str:
    best = max(accuracies.values(), default=0)
    return next((name for name, share in accuracies.items() if share >= best - _NOISE), "diagonal")


def learn(
    data: TrainingSet,
    labels: Integers,
    states: int,
    max_iterations: int,
    stepped: Callable[[], None],
) -> tuple[Estimate, dict[str, float]]:
    """The estimate, and the held-out accuracy of each covariance structure that was tried."""
    accuracies = _cross_validate(data, labels, states, stepped)
    structure = simplest_good(accuracies)
    first = counted(data, labels, states, *STRUCTURES[structure])
    estimate = run_em(data, first, max_iterations, stepped, labels)[0]
    known = labels >= 0
    if not known.all():
        # Unlabelled steps can pull a state's emission away from its labels. So also fit with the
        # emissions of the labelled steps alone, and keep whichever decodes more labels correctly.
        cautious = run_em(data, first, max_iterations, stepped, labels, keep_emissions=True)[0]
        if _hits(data, cautious, labels, known) > _hits(data, estimate, labels, known):
            estimate = cautious
    return estimate, accuracies


def _hits(data: TrainingSet, estimate: Estimate, labels: Integers, judged: Flags) -> int:
    """How many of the judged steps are decoded as their label."""
    states = len(estimate.start)
    engine = Engine(np.full(states, 1 / states), estimate.transitions, estimate.scorer(data))
    path, _ = path_through(engine, data.encoded, data.begins)
    return int(np.count_nonzero((path == labels) & judged))


def _cross_validate(
    data: TrainingSet, labels: Integers, states: int, stepped: Callable[[], None]
) -> dict[str, float]:
    """Each state's steps are cut into blocks, since a state may occur on one day only."""
    sizes = np.bincount(labels[labels >= 0], minlength=states)
    widths = [len(group.columns) for group in data.groups if group.family.has_covariance]
    if not widths or sizes.max() < _FOLDS:
        return {}
    folds = np.full(len(labels), -1)
    for state in np.flatnonzero(sizes >= _FOLDS):
        folds[labels == state] = np.arange(sizes[state]) * _FOLDS // sizes[state]
    tried = [name for name in STRUCTURES if max(widths) > 1 or name != "full"]

    def hits(case: tuple[str, int]) -> int:
        structure, fold = case
        held_out = folds == fold
        known = np.where(held_out, -1, labels)
        estimate = counted(data, known, states, *STRUCTURES[structure])
        evidence = data.evidence(one_hot(known, states), states, estimate.tied)
        smoothed = [e.smoothed(seen) for e, seen in zip(estimate.emissions, evidence, strict=True)]
        stepped()
        return _hits(data, replace(estimate, emissions=smoothed), labels, held_out)

    counts = in_parallel(hits, [(name, fold) for name in tried for fold in range(_FOLDS)])
    shares = np.reshape(counts, (-1, _FOLDS)).sum(axis=1) / np.count_nonzero(folds >= 0)
    return dict(zip(tried, shares.tolist(), strict=True))
