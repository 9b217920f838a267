"""Expectation-maximisation for a hidden Markov model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.passes import passes_for
from streamhmm.inference.sequences import in_parallel, shares
from streamhmm.kernels.packing import Floats, Integers, padded
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.families.categorical import Categorical
from streamhmm.model.families.emission import Emission, ratio
from streamhmm.model.scoring import Encoded, Scorer

TOLERANCE = 1e-7  # the gain in log-likelihood a step below which it has converged
ABSENT_BELOW = 0.5  # expected steps
_LEAST = 1e-30  # an allowed probability stays above this, so the faster, scaled passes still apply
_LABEL = "\0label"  # no feature of a model can have this name


@dataclass(frozen=True)
class Estimate:
    """A model's parameters during learning, and how far learning has come."""

    start: Floats
    transitions: Floats
    emissions: list[Emission]
    tied: bool = False
    log_likelihood: float = -inf
    iterations: int = 0
    converged: bool = False

    def scorer(self, data: TrainingSet) -> Scorer:
        return Scorer(self.emissions, len(self.start), data.names)

    def likelihood_of(self, data: TrainingSet) -> float:
        passes = passes_for(self.start, self.transitions)
        return passes.log_likelihood(self.scorer(data), data.encoded, data.begins)


@dataclass(frozen=True)
class Expectation:
    """The result of an E-step: how often each state and transition is expected to occur."""

    log_likelihood: float
    weights: Floats  # [step, padded state]
    moves: Floats  # [state, next state]
    firsts: Floats  # how many sequences begin in each state
    visits: Floats  # how many steps are in each


def expect(
    data: TrainingSet,
    estimate: Estimate,
    labels: Integers | None = None,
    previous: Expectation | None = None,
) -> Expectation:
    """The E-step. A label counts as one more feature, which only its own state can produce.

    The weights of `previous` are overwritten, which is quicker than allocating new ones.
    """
    states = len(estimate.start)
    encoded: Encoded = data.encoded
    if labels is None:
        scorer = estimate.scorer(data)
    else:
        certain = Categorical.model_construct(
            features=[_LABEL], symbols=list(range(states)), probabilities=np.eye(states).tolist()
        )
        scorer = Scorer([*estimate.emissions, certain], states, [*data.names, _LABEL])
        encoded = np.column_stack([data.x, np.where(labels < 0, np.nan, labels)])
    passes = passes_for(estimate.start, estimate.transitions)
    weights = previous.weights if previous else passes.rows(len(encoded))

    def part(share: slice) -> tuple[float, Floats]:
        begins, moves = data.begins[share], np.zeros((states, states))
        total = passes.smooth(scorer, encoded[share], begins, weights[share], share.start, moves)
        return total, moves

    totals, moves = zip(*in_parallel(part, shares(data.begins, states)), strict=True)
    if sum(totals) == -inf:
        raise InputError("the observations need a start or a transition that the model forbids")
    flows = sum(moves[1:], moves[0])
    firsts = weights[np.flatnonzero(data.begins), :states].sum(axis=0)
    visits = flows.sum(axis=0) + firsts
    # Freeze states with almost no expected visits, or EM moves them onto another state's data.
    if (absent := np.flatnonzero(visits < ABSENT_BELOW)).size:
        weights[:, absent] = flows[absent] = 0
    if data.remembered:
        flows = flows + data.remembered.moves
        visits = visits + data.remembered.visits
    return Expectation(sum(totals), weights, flows, firsts, visits)


def maximise(
    data: TrainingSet, estimate: Estimate, expected: Expectation, keep_emissions: bool
) -> Estimate:
    """The M-step."""
    emissions = estimate.emissions
    if not keep_emissions:
        evidence = data.evidence(expected.weights, len(estimate.start), estimate.tied)
        emissions = [e.updated(seen) for e, seen in zip(emissions, evidence, strict=True)]
    return replace(
        estimate,
        start=rescaled(expected.firsts, estimate.start),
        transitions=rescaled(expected.moves, estimate.transitions),
        emissions=emissions,
        iterations=estimate.iterations + 1,
    )


def rescaled(counts: Floats, old: Floats, extra: float = 0.0) -> Floats:
    """Counts, each with `extra`, as probabilities with exactly the zeros of `old`.

    A row with no counts stays as it was.
    """
    counts = (counts + extra * counts.any(axis=-1, keepdims=True)) * (old > 0)
    probabilities = ratio(counts, counts.sum(axis=-1, keepdims=True), old)
    return np.asarray(np.maximum(probabilities, _LEAST * (old > 0)))


def run_em(
    data: TrainingSet,
    estimate: Estimate,
    max_iterations: int,
    stepped: Callable[[], None],
    labels: Integers | None = None,
    keep_emissions: bool = False,
) -> tuple[Estimate, Expectation]:
    """Until it converges or `iterations` reaches the limit. Gives the last expectation too."""
    before, expected = -inf, None
    while True:
        expected = expect(data, estimate, labels, expected)
        converged = abs(expected.log_likelihood - before) < TOLERANCE * len(data.begins)
        estimate = replace(estimate, log_likelihood=expected.log_likelihood, converged=converged)
        if converged or estimate.iterations >= max_iterations:
            return estimate, expected
        before = expected.log_likelihood
        estimate = maximise(data, estimate, expected, keep_emissions)
        stepped()
        if estimate.iterations == max_iterations:
            return replace(estimate, log_likelihood=estimate.likelihood_of(data)), expected


def counted(
    data: TrainingSet, path: Integers, states: int, full: bool = False, tied: bool = False
) -> Estimate:
    """An estimate from a state for each step, or -1 for none. Nothing in it is impossible."""
    pairs = (path[:-1] >= 0) & (path[1:] >= 0) & ~data.begins[1:]
    moves = np.bincount(path[:-1][pairs] * states + path[1:][pairs], minlength=states**2) + 1.0
    moves = moves.reshape(states, states)
    emissions = data.emissions(one_hot(path, states), states, full, tied)
    transitions = moves / moves.sum(axis=1, keepdims=True)
    return Estimate(np.full(states, 1 / states), transitions, emissions, tied)


def one_hot(path: Integers, states: int) -> Floats:
    return padded(np.eye(states + 1)[:, :states]).take(path, axis=0)
