"""From a training set to a model that is ready for a live stream."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Flags, Integers
from streamhmm.learning import correcting, labelled, unlabelled
from streamhmm.learning.baum_welch import Estimate, Expectation, expect, rescaled, run_em
from streamhmm.learning.classifying import Learner
from streamhmm.learning.contest import hold_contest
from streamhmm.learning.diagnostics import cautions
from streamhmm.learning.durations import measure_stays
from streamhmm.learning.folds import folds_for
from streamhmm.learning.training_set import Group, TrainingSet
from streamhmm.model.classifier import Classifier
from streamhmm.model.conversion import numbered
from streamhmm.model.model import MAX_STATES, Model
from streamhmm.model.scoring import Encoded, scorer_of
from streamhmm.model.stays import Stays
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
    structures: dict[str, float] = field(default_factory=dict)  # held-out accuracy by form
    held_out: dict[str, float] = field(default_factory=dict)  # macro-F1 of emissions and classifier


@dataclass(frozen=True)
class Effort:
    """How to go about a fit."""

    max_iterations: int = MAX_ITERATIONS
    seed: int = 0
    classifier: bool | None = None  # None keeps one where it wins
    stepped: Callable[[], None] = lambda: None  # is told of each round of work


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
    names: list[str],
    labels: Integers | None,
    timing: Mapping[str, Any],
    effort: Effort,
    folds: Integers | None = None,
) -> FitResult:
    """A new model. `labels` are positions in `names`, and -1 for none."""
    if labels is None:
        if len(names) > MAX_DISCOVERED:
            raise InputError(
                f"without labels, at most {MAX_DISCOVERED} states can be found, not {len(names)}"
            )
        limit, seed, stepped = effort.max_iterations, effort.seed, effort.stepped
        estimate = unlabelled.discover(data, len(names), limit, seed, stepped)
        return _result(data, estimate, expect(data, estimate), names, None, timing)
    folds = folds_for(labels, data.begins) if folds is None else folds
    learned = labelled.learn(data, labels, folds, len(names), effort.max_iterations, effort.stepped)
    expected = expect(learned.data, learned.estimate, labels)
    result = _result(learned.data, learned.estimate, expected, names, labels, timing)
    contest = hold_contest(
        result.model, learned, labels, folds, effort.classifier, effort.seed, effort.stepped
    )
    if not contest.beats_a_constant:
        commonest = quote(names[np.bincount(labels[labels >= 0]).argmax()])
        result.warnings.append(
            f"on held-out steps, the model is no better than always answering {commonest}"
        )
    scores = {"emissions": contest.emissions, "classifier": contest.trees}
    return replace(
        result,
        model=with_classifier(result.model, contest.classifier),
        structures=learned.accuracies,
        held_out={name: score for name, score in scores.items() if score is not None},
    )


def train_onward(
    data: TrainingSet, initial: Model, labels: Integers | None, effort: Effort
) -> FitResult:
    data = correcting.remembering(data, initial, labels, effort.seed)
    classifier = _onward_classifier(data, initial, labels, effort)
    if classifier and (labels is None or (labels < 0).any()):
        # The emissions alone would misread the steps that the classifier is there for.
        labels = correcting.decoded_by(with_classifier(initial, classifier), data)
    start, transitions = np.array(initial.start), np.array(initial.transitions)
    first = Estimate(start, transitions, list(initial.emissions), _is_tied(initial))
    estimate, expected = run_em(data, first, effort.max_iterations, effort.stepped, labels)
    timing = initial.model_dump(include={"period", "gap", "stale_after"})
    result = _result(data, estimate, expected, initial.states, labels, timing, initial)
    return replace(result, model=with_classifier(result.model, classifier))


def _onward_classifier(
    data: TrainingSet, initial: Model, labels: Integers | None, effort: Effort
) -> Classifier | None:
    if effort.classifier is False:
        return None
    if labels is None:
        return initial.classifier
    if initial.classifier:
        return correcting.corrected(initial, data, labels, effort.seed, effort.stepped)
    if effort.classifier and len(initial.states) > 1:
        filled = correcting.filled_in(initial, data, labels, effort.seed)
        return Learner(initial, *filled, effort.seed, effort.stepped).untuned()
    return None


def with_classifier(model: Model, classifier: Classifier | None) -> Model:
    return model if classifier is None else Model.build(**dict(model) | {"classifier": classifier})


def _result(
    data: TrainingSet,
    estimate: Estimate,
    expected: Expectation,
    names: list[str],
    labels: Integers | None,
    timing: Mapping[str, Any],
    initial: Model | None = None,
) -> FitResult:
    final = smoothed(data, estimate, expected)
    stays: Stays | None = initial.stays if initial else None
    # Refining a first guess is kept quick, and leaves its stays as they are.
    if initial is None or data.remembered:
        path = expected.weights[:, : len(names)].argmax(axis=1)
        stays = measure_stays(path, data.begins, names, timing.get("period") or 1, stays or {})
    model = Model.build(
        states=names,
        start=final.start.tolist(),
        transitions=final.transitions.tolist(),
        stays=stays,
        learned_from=expected.visits.round(1).tolist(),
        features=data.names,
        emissions=final.emissions,
        **timing,
    )
    # With labels, EM's log-likelihood is that of the labels too.
    total = estimate.log_likelihood if labels is None else estimate.likelihood_of(data)
    return FitResult(
        model=model,
        log_likelihood=total,
        iterations=estimate.iterations,
        converged=estimate.converged,
        shares=(expected.visits / expected.visits.sum()).tolist(),
        warnings=cautions(data, estimate, expected, names, labels is None and initial is None),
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


def state_names(states: int | Sequence[str] | None, labels: list[str] | None) -> list[str]:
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


def as_states(labels: Integers, found: list[str], names: list[str]) -> Integers:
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
