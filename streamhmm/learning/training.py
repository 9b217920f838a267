"""From a training set to a model that is ready for a live stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Flags, Integers
from streamhmm.learning import labelled, unlabelled
from streamhmm.learning.baum_welch import Estimate, Expectation, expect, rescaled, run_em
from streamhmm.learning.diagnostics import cautions
from streamhmm.learning.training_set import Group, TrainingSet
from streamhmm.model.conversion import numbered
from streamhmm.model.model import MAX_STATES, Model
from streamhmm.model.scoring import Encoded, scorer_of
from streamhmm.readings.values import fold

MAX_ITERATIONS = 500
MAX_DISCOVERED = 256  # each start costs states² a step, and there are a dozen starts
_MANY_SEQUENCES = 30  # with fewer, how they begin says little of how a live stream will


@dataclass(frozen=True)
class FitResult:
    """A fitted model, and how the fit went."""

    model: Model
    log_likelihood: float  # of the observations at the optimum, before smoothing
    iterations: int
    converged: bool  # False if it stopped at `max_iterations`
    shares: list[float]  # of the steps, in each state
    warnings: list[str]
    structures: dict[str, float] = field(default_factory=dict)  # held-out accuracy by covariance


def _unwatched() -> None:
    pass


def from_initial(initial: Model, encoded: Encoded, begins: Flags) -> TrainingSet:
    """A training set with a model's own features and families."""
    scorer = scorer_of(initial)
    groups = [
        Group(type(emission), columns.tolist())
        for emission, columns in zip(initial.emissions, scorer.columns, strict=True)
    ]
    return TrainingSet(scorer.features, groups, encoded, begins)


def train(
    data: TrainingSet,
    states: int | Sequence[str] | None,
    labels: tuple[Integers, list[str]] | None = None,
    initial: Model | None = None,
    max_iterations: int = MAX_ITERATIONS,
    seed: int = 0,
    stepped: Callable[[], None] = _unwatched,
) -> FitResult:
    """`labels` are positions in a list of names, and that list. `stepped` counts iterations."""
    if not len(data.begins) or max_iterations < 1:
        raise InputError("learning needs at least one observation and one iteration")
    names = _state_names(initial.states if initial else states, labels[1] if labels else None)
    path = _as_states(*labels, names) if labels else None
    structures: dict[str, float] = {}
    expected = None
    if initial is not None:
        first = Estimate(
            np.array(initial.start),
            np.array(initial.transitions),
            list(initial.emissions),
            _is_tied(initial),
        )
        estimate, expected = run_em(data, first, max_iterations, stepped, path)
    elif path is not None:
        estimate, structures = labelled.learn(data, path, len(names), max_iterations, stepped)
    elif len(names) > MAX_DISCOVERED:
        raise InputError(
            f"without labels, at most {MAX_DISCOVERED} states can be found, not {len(names)}"
        )
    else:
        estimate = unlabelled.discover(data, len(names), max_iterations, seed, stepped)
    if path is not None:  # EM's log-likelihood included the labels
        estimate = replace(estimate, log_likelihood=estimate.likelihood_of(data))
    expected = expected or expect(data, estimate, path)
    final = smoothed(data, estimate, expected)
    timing = initial.model_dump(include={"period", "gap", "stale_after"}) if initial else {}
    model = Model.build(
        states=names,
        start=final.start.tolist(),
        transitions=final.transitions.tolist(),
        features=data.names,
        emissions=final.emissions,
        **timing,
    )
    return FitResult(
        model=model,
        log_likelihood=estimate.log_likelihood,
        iterations=estimate.iterations,
        converged=estimate.converged,
        shares=(expected.visits / expected.visits.sum()).tolist(),
        warnings=cautions(data, estimate, expected, names, searched=not (labels or initial)),
        structures=structures,
    )


def smoothed(data: TrainingSet, estimate: Estimate, expected: Expectation) -> Estimate:
    """One more observation is spread over each row, so that nothing unseen is impossible."""
    states = len(estimate.start)
    many = expected.firsts.sum() >= _MANY_SEQUENCES
    evidence = data.evidence(expected.weights, states, estimate.tied)
    return replace(
        estimate,
        start=rescaled(expected.firsts if many else expected.visits, estimate.start, 1 / states),
        transitions=rescaled(expected.moves, estimate.transitions, 1 / states),
        emissions=[e.smoothed(seen) for e, seen in zip(estimate.emissions, evidence, strict=True)],
    )


def _is_tied(model: Model) -> bool:
    """A model that was fitted with one full covariance for all its states keeps to one."""
    answers = {emission.is_tied() for emission in model.emissions}
    return True in answers and False not in answers


def _state_names(states: int | Sequence[str] | None, labels: list[str] | None) -> list[str]:
    if labels is not None and not 1 <= len(labels) <= MAX_STATES:
        raise InputError(
            f"there are {len(labels)} different labels; a model has 1 to {MAX_STATES} states"
        )
    if states is not None and not isinstance(states, int | np.integer | str | float):
        if not all(isinstance(name, str) for name in states):
            raise InputError("states is one number, or a list of names")
        return list(states)
    if labels is not None and (states is None or str(states) == str(len(labels))):
        numeric = all(label.removeprefix("-").isdecimal() for label in labels)
        return sorted(labels, key=int) if numeric else sorted(labels)
    if labels is not None:
        raise InputError(f"the labels name {len(labels)} states, not {states}: {listing(labels)}")
    if not isinstance(states, Integral) or not 1 <= int(states) <= MAX_STATES:
        raise InputError(
            f"give labels, an initial model, or states: a number from 1 to {MAX_STATES}, or names"
        )
    return numbered("state_", int(states))


def _as_states(labels: Integers, found: list[str], names: list[str]) -> Integers:
    """Labels are the states' names; or, failing that, their positions."""
    spelled = {fold(name): place for place, name in enumerate(names)}
    if set(found) <= set(names):
        places = [names.index(label) for label in found]
    elif len(spelled) == len(names) and all(fold(label) in spelled for label in found):
        places = [spelled[fold(label)] for label in found]
    elif all(label.isdecimal() and int(label) < len(names) for label in found):
        places = [int(label) for label in found]
    else:
        strange = next(label for label in found if label not in names)
        raise InputError(f"the label {quote(strange)} is none of the states {listing(names)}")
    return np.array([*places, -1])[labels]
