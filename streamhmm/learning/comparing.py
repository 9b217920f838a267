"""How many states the data supports, by the likelihood of steps that learning did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.errors import InputError
from streamhmm.learning.baum_welch import expect
from streamhmm.learning.training import MAX_DISCOVERED, smoothed
from streamhmm.learning.training_set import TrainingSet
from streamhmm.learning.unlabelled import discover

_BLOCKS = 20


@dataclass(frozen=True)
class Candidate:
    """A number of states, and how well it did."""

    states: int
    held_out: float  # log-likelihood a step
    shortfall: float  # from the best
    error: float  # the standard error of the shortfall


def compare(
    data: TrainingSet,
    counts: Sequence[int],
    max_iterations: int,
    seed: int,
    stepped: Callable[[], None],
) -> list[Candidate]:
    """Every other block of steps is held out, and then the rest."""
    blocks = np.arange(len(data.begins)) * _BLOCKS // len(data.begins)
    if len(blocks) < 2 * _BLOCKS or not all(data.can_spare(blocks % 2 == half) for half in (0, 1)):
        raise InputError(
            f"comparing needs {2 * _BLOCKS} steps or more, with each feature all through them"
        )
    if not counts or not 1 <= counts[0] <= counts[-1] <= MAX_DISCOVERED:
        raise InputError(f"a range of states must rise, from 1 to at most {MAX_DISCOVERED}")
    scores = np.zeros((len(counts), _BLOCKS))
    for half in (0, 1):
        training = data.within(blocks % 2 != half)
        for row, states in enumerate(counts):
            estimate = discover(training, states, max_iterations, seed, stepped)
            expected = expect(training, estimate)
            ready = smoothed(training, estimate, expected)
            for block in range(half, _BLOCKS, 2):
                held = data.within(blocks == block)
                scores[row, block] = ready.likelihood_of(held) / len(held.begins)
    behind = scores[scores.mean(axis=1).argmax()] - scores
    errors = behind.std(axis=1, ddof=1) / np.sqrt(_BLOCKS)
    rows = zip(counts, scores.mean(axis=1), behind.mean(axis=1), errors, strict=True)
    return [Candidate(*row) for row in rows]


def simplest_good(candidates: Sequence[Candidate]) -> int:
    """The fewest states that come within one standard error of the best."""
    return next(c.states for c in candidates if c.shortfall <= c.error)
