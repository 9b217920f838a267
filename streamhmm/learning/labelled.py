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
_FOLDS, _NOISE = 5, 0.002


def simplest_good(accuracies: dict[str, float]) -> str:
    best = max(accuracies.values(), default=0)
    return next((name for name, share in accuracies.items() if share >= best - _NOISE), "diagonal")


def learn(
    problem: TrainingSet,
    labels: Integers,
    states: int,
    max_iterations: int,
    stepped: Callable[[], None],
) -> tuple[Estimate, dict[str, float]]:
    """The estimate, and the held-out accuracy of each covariance structure that was tried."""
    accuracies = _cross_validate(problem, labels, states, stepped)
    structure = simplest_good(accuracies)
    first = counted(problem, labels, states, *STRUCTURES[structure])
    estimate = run_em(problem, first, max_iterations, stepped, labels)[0]
    if (labels < 0).any():
        # Unlabelled steps help if the family fits them. If not, they pull states off their labels.
        cautious = run_em(problem, first, max_iterations, stepped, labels, emissions=False)[0]
        if _hits(problem, cautious, labels, labels >= 0) > _hits(
            problem, estimate, labels, labels >= 0
        ):
            estimate = cautious
    return estimate, accuracies


def _hits(problem: TrainingSet, estimate: Estimate, labels: Integers, judged: Flags) -> int:
    states = len(estimate.start)
    engine = Engine(np.full(states, 1 / states), estimate.transitions, estimate.scorer())
    return int(
        np.count_nonzero(
            (path_through(engine, problem.encoded, problem.begins)[0] == labels) & judged
        )
    )


def _cross_validate(
    problem: TrainingSet, labels: Integers, states: int, stepped: Callable[[], None]
) -> dict[str, float]:
    """Each state's steps are cut into blocks, since a state may occur on one day only."""
    sizes = np.bincount(labels[labels >= 0], minlength=states)
    if all(group.kind != "gaussian" for group in problem.groups) or sizes.max() < _FOLDS:
        return {}
    folds = np.full(len(labels), -1)
    for state in np.flatnonzero(sizes >= _FOLDS):
        folds[labels == state] = np.arange(sizes[state]) * _FOLDS // sizes[state]
    several = any(group.kind == "gaussian" and len(group.features) > 1 for group in problem.groups)
    tried = [name for name in STRUCTURES if several or name != "full"]

    def hits(case: tuple[str, int]) -> int:
        known = np.where(folds == case[1], -1, labels)
        estimate = counted(problem, known, states, *STRUCTURES[case[0]])
        evidence = problem.evidence(one_hot(known, states), states, estimate.tied)
        smoothed = [e.smoothed(seen) for e, seen in zip(estimate.emissions, evidence, strict=True)]
        stepped()
        return _hits(problem, replace(estimate, emissions=smoothed), labels, folds == case[1])

    counts = in_parallel(hits, [(name, fold) for name in tried for fold in range(_FOLDS)])
    shares = np.reshape(counts, (-1, _FOLDS)).sum(axis=1) / np.count_nonzero(folds >= 0)
    return dict(zip(tried, shares.tolist(), strict=True))
