"""Finds states that nobody has named: many short climbs, and then the best few to the top."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamhmm.inference.sequences import in_parallel
from streamhmm.kernels.packing import Integers
from streamhmm.learning.baum_welch import Estimate, counted, run_em
from streamhmm.learning.starts import first_paths
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.families.gaussian import Gaussian, on_floor

_TRIAL_ITERATIONS, _FINALISTS = 20, 4
_TRIAL_STEPS, _STRETCHES = 200_000, 200


def discover(
    problem: TrainingSet, states: int, max_iterations: int, seed: int, stepped: Callable[[], None]
) -> Estimate:
    steps = len(problem.begins)
    kept = np.arange(steps) % max(1, steps // _STRETCHES) < _TRIAL_STEPS // _STRETCHES
    trial = problem.within(kept) if not kept.all() and problem.can_spare(kept) else problem
    paths = first_paths(trial, states, seed)

    def best(tied: bool) -> Estimate:
        def attempt(path: Callable[[], Integers]) -> Estimate:
            first = counted(trial, path(), states, tied=tied)
            return run_em(trial, first, min(_TRIAL_ITERATIONS, max_iterations), stepped)[0]

        def finish(estimate: Estimate) -> Estimate:
            return (
                estimate
                if estimate.converged
                else run_em(trial, estimate, max_iterations, stepped)[0]
            )

        ranked = sorted(in_parallel(attempt, paths), key=lambda estimate: -estimate.log_likelihood)
        return max(
            in_parallel(finish, ranked[:_FINALISTS]), key=lambda estimate: estimate.log_likelihood
        )

    estimate = best(tied=False)
    if _hinges_on_a_constant(problem, estimate):
        estimate = best(tied=True)
    if trial is not problem:
        whole = replace(estimate, start=np.full(states, 1 / states), iterations=0)
        estimate = run_em(problem, whole, max_iterations, stepped)[0]
    return _in_order(estimate)


def _hinges_on_a_constant(problem: TrainingSet, estimate: Estimate) -> bool:
    """Whether a state sits on the floor in some features but not all.

    Such a state ("the light reads exactly 0") wins by that one coincidence, whatever the other
    features say. With one spread for all states, it cannot.
    """
    for emission, floors, part in zip(
        estimate.emissions, problem.floors, problem.parts, strict=True
    ):
        if isinstance(emission, Gaussian) and on_floor(emission.spreads(), floors).any():
            varies = np.nanvar(part, axis=0) > floors
            floored = on_floor(emission.spreads(), floors)[:, varies]
            if (floored.any(axis=1) & ~floored.all(axis=1)).any():
                return True
    return False


def _in_order(estimate: Estimate) -> Estimate:
    """States from the lowest level of the first numeric feature to the highest."""
    numbers_first = sorted(estimate.emissions, key=lambda emission: emission.kind == "categorical")
    order = np.lexsort(np.hstack([emission.levels() for emission in numbers_first]).T[::-1])
    emissions = [emission.reordered(order.tolist()) for emission in estimate.emissions]
    transitions = estimate.transitions[np.ix_(order, order)]
    return replace(
        estimate, start=estimate.start[order], transitions=transitions, emissions=emissions
    )
