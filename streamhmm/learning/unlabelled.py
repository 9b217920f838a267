"""Finds states without labels: a short run of EM from many starts, then a full run of the best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamhmm.inference.sequences import in_parallel
from streamhmm.kernels.packing import Integers
from streamhmm.learning.baum_welch import Estimate, counted, run_em
from streamhmm.learning.starts import first_paths
from streamhmm.learning.training_set import TrainingSet

_TRIAL_ITERATIONS = 20
_FINALISTS = 4
_TRIAL_STEPS = 200_000  # of longer data, the starts see only this many steps
_STRETCHES = 200  # taken in this many evenly spaced stretches


def discover(
    data: TrainingSet, states: int, max_iterations: int, seed: int, stepped: Callable[[], None]
) -> Estimate:
    steps = len(data.begins)
    kept = np.arange(steps) % max(1, steps // _STRETCHES) < _TRIAL_STEPS // _STRETCHES
    trial = data.within(kept) if not kept.all() and data.can_spare(kept) else data
    paths = first_paths(trial, states, seed)

    def best(tied: bool) -> Estimate:
        def attempt(path: Callable[[], Integers]) -> Estimate:
            first = counted(trial, path(), states, tied=tied)
            return run_em(trial, first, min(_TRIAL_ITERATIONS, max_iterations), stepped)[0]

        def finish(estimate: Estimate) -> Estimate:
            if estimate.converged:
                return estimate
            return run_em(trial, estimate, max_iterations, stepped)[0]

        ranked = sorted(in_parallel(attempt, paths), key=lambda estimate: -estimate.log_likelihood)
        finalists = in_parallel(finish, ranked[:_FINALISTS])
        return max(finalists, key=lambda estimate: estimate.log_likelihood)

    estimate = best(tied=False)
    if _has_partly_collapsed_state(data, estimate):
        estimate = best(tied=True)
    if trial is not data:
        whole = replace(estimate, start=np.full(states, 1 / states), iterations=0)
        estimate = run_em(data, whole, max_iterations, stepped)[0]
    return _in_order(estimate)


def _has_partly_collapsed_state(data: TrainingSet, estimate: Estimate) -> bool:
    """Whether a state's variance is on the floor in some features but not all.

    Such a state ("the light reads exactly 0") wins by that one coincidence, whatever the other
    features say. With one spread for all states, it cannot.
    """
    for emission, floors, part in zip(estimate.emissions, data.floors, data.parts, strict=True):
        collapsed = emission.collapsed(floors)
        if collapsed.any():
            varies = np.nanvar(part, axis=0) > floors
            collapsed = collapsed[:, varies]
            if (collapsed.any(axis=1) & ~collapsed.all(axis=1)).any():
                return True
    return False


def _in_order(estimate: Estimate) -> Estimate:
    """States from the lowest level of the first numeric feature to the highest."""
    numbers_first = sorted(estimate.emissions, key=lambda emission: emission.symbolic)
    order = np.lexsort(np.hstack([emission.levels() for emission in numbers_first]).T[::-1])
    emissions = [emission.reordered(order.tolist()) for emission in estimate.emissions]
    transitions = estimate.transitions[np.ix_(order, order)]
    return replace(
        estimate, start=estimate.start[order], transitions=transitions, emissions=emissions
    )
