"""Expectation-maximisation for a hidden Markov model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.passes import Passes
from streamhmm.inference.sequences import in_parallel, shares
from streamhmm.kernels.packing import Floats, Integers, padded
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.families.categorical import Categorical
from streamhmm.model.families.emission import Emission, ratio
from streamhmm.model.scoring import Encoded, Scorer

TOLERANCE = 1e-7  # the gain in log-likelihood a step below which it has converged
ABSENT_BELOW = 0.5  # expected steps
_LEAST = 1e-30  # keeps what is allowed possible, and the passes off logarithms


@dataclass(frozen=True)
class Estimate:
    start: Floats
    transitions: Floats
    emissions: list[Emission]
    tied: bool = False
    log_likelihood: float = -inf
    iterations: int = 0
    converged: bool = False

    def scorer(self) -> Scorer:
        return Scorer(self.emissions, len(self.start))

    def likelihood_of(self, problem: TrainingSet) -> float:
        return Passes(self.start, self.transitions).filter(
            self.scorer(), problem.encoded, problem.begins.copy()
        )


@dataclass(frozen=True)
class Expectation:
    log_likelihood: float
    weights: Floats  # [step, padded state]
    moves: Floats  # [state, next state]
    firsts: Floats  # how many sequences begin in each state
    visits: Floats  # how many steps are in each


def expect(
    problem: TrainingSet,
    estimate: Estimate,
    labels: Integers | None = None,
    spent: Expectation | None = None,
) -> Expectation:
    """A label is one more observation, which only its own state can produce.

    `spent` gives up its table of weights, which is quicker to write over than to allocate.
    """
    states, emissions = len(estimate.start), estimate.emissions
    encoded: Encoded = problem.encoded
    if labels is not None:
        certain = Categorical.model_construct(
            features=["label"], symbols=list(range(states)), probabilities=np.eye(states).tolist()
        )
        emissions = [*emissions, certain]
        encoded = np.column_stack([problem.x, np.where(labels < 0, np.nan, labels)])
    passes, scorer = Passes(estimate.start, estimate.transitions), Scorer(emissions, states)
    weights = spent.weights if spent else passes.rows(len(encoded))

    def part(share: slice) -> tuple[float, Floats]:
        begins = problem.begins[share].copy()
        total = passes.filter(scorer, encoded[share], begins, weights[share], share.start)
        return total, passes.smooth_and_count(weights[share], begins)

    totals, moves = zip(*in_parallel(part, shares(problem.begins, states)), strict=True)
    if sum(totals) == -inf:
        raise InputError("the observations need a start or a transition that the model forbids")
    flows = sum(moves[1:], moves[0])
    firsts = weights[np.flatnonzero(problem.begins), :states].sum(axis=0)
    visits = flows.sum(axis=0) + firsts
    # A state that the data lacks would be drawn, by slivers of weight, onto one that it has.
    if (absent := np.flatnonzero(visits < ABSENT_BELOW)).size:
        weights[:, absent] = flows[absent] = 0
    return Expectation(sum(totals), weights, flows, firsts, visits)


def maximise(
    problem: TrainingSet, estimate: Estimate, expected: Expectation, emissions: bool
) -> Estimate:
    states = len(estimate.start)
    evidence = problem.evidence(expected.weights, states, estimate.tied)
    return replace(
        estimate,
        start=rescaled(expected.firsts, estimate.start),
        transitions=rescaled(expected.moves, estimate.transitions),
        emissions=[
            e.updated(seen) if emissions else e
            for e, seen in zip(estimate.emissions, evidence, strict=True)
        ],
        iterations=estimate.iterations + 1,
    )


def rescaled(counts: Floats, old: Floats, extra: float = 0.0) -> Floats:
    """Counts, each with `extra`, as probabilities with exactly the zeros of `old`.

    A row with no counts stays as it was.
    """
    counts = (counts + extra * counts.any(axis=-1, keepdims=True)) * (old > 0)
    shares = ratio(counts, counts.sum(axis=-1, keepdims=True), old)
    return np.asarray(np.maximum(shares, _LEAST * (old > 0)))


def run_em(
    problem: TrainingSet,
    estimate: Estimate,
    max_iterations: int,
    stepped: Callable[[], None],
    labels: Integers | None = None,
    emissions: bool = True,
) -> tuple[Estimate, Expectation]:
    """Until it converges or `iterations` reaches the limit. Gives the last expectation too."""
    before, expected = -inf, None
    while True:
        expected = expect(problem, estimate, labels, expected)
        converged = abs(expected.log_likelihood - before) < TOLERANCE * len(problem.begins)
        estimate = replace(estimate, log_likelihood=expected.log_likelihood, converged=converged)
        if converged or estimate.iterations >= max_iterations:
            return estimate, expected
        estimate, before = maximise(problem, estimate, expected, emissions), expected.log_likelihood
        stepped()
        if estimate.iterations == max_iterations:
            return replace(estimate, log_likelihood=estimate.likelihood_of(problem)), expected


def counted(
    problem: TrainingSet, path: Integers, states: int, full: bool = False, tied: bool = False
) -> Estimate:
    """An estimate from a state for each step, or -1 for none. Nothing in it is impossible."""
    pairs = (path[:-1] >= 0) & (path[1:] >= 0) & ~problem.begins[1:]
    moves = np.bincount(path[:-1][pairs] * states + path[1:][pairs], minlength=states**2) + 1.0
    moves = moves.reshape(states, states)
    emissions = problem.emissions(one_hot(path, states), states, full, tied)
    return Estimate(
        np.full(states, 1 / states), moves / moves.sum(axis=1, keepdims=True), emissions, tied
    )


def one_hot(path: Integers, states: int) -> Floats:
    return padded(np.eye(states + 1)[:, :states]).take(path, axis=0)
