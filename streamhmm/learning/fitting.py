"""`fit`: from observations to a model that is ready for a live stream."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.kernels.packing import Integers
from streamhmm.learning import cycles
from streamhmm.learning.choose_families import Kinds, choose_families
from streamhmm.learning.comparing import Candidate, compare, simplest_good
from streamhmm.learning.cycle_ends import Comparison, learn_ends
from streamhmm.learning.cycles import Cycles
from streamhmm.learning.folds import FOLDS
from streamhmm.learning.glitches import glitches_in
from streamhmm.learning.training import (
    MAX_ITERATIONS,
    Effort,
    FitResult,
    as_states,
    from_initial,
    state_names,
    train,
    train_onward,
    with_classifier,
)
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import scorer_of
from streamhmm.tables.cells import loose, plural
from streamhmm.tables.dataset import load_for
from streamhmm.tables.frames import frames_of
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.rehearsal import require_fit_to_one_device
from streamhmm.tables.training import Span, Training, as_seconds, load_activity, load_training

States = int | range | Sequence[str] | None
_ENOUGH_CYCLES = 4


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a caller asks of `fit`, apart from the readings and their labels."""

    states: States
    initial: Model | None
    kind: Kinds
    features: Sequence[str]
    period: Span | None
    gap: Span | None
    components: int
    max_iterations: int
    seed: int
    classifier: bool | None
    cycles: bool
    above: float | None
    pause: Span | None

    def __post_init__(self) -> None:
        if self.max_iterations < 1:
            raise InputError("learning needs at least one iteration")
        if not self.cycles and (self.above, self.pause) != (None, None):
            raise InputError("a level and a pause belong to cycles; ask for those too")
        if self.cycles and (self.states or self.initial):
            raise InputError("cycles have their own states, and take no initial model")
        if not 0 <= (as_seconds(self.pause) or 0) <= 1e8:
            raise InputError(f"a pause of {self.pause} is out of range; use 0s to 1000d")
        if self.initial is None:
            return
        scorer_of(self.initial)  # which refuses anything but a model
        agrees = self.states in (None, len(self.initial.states), self.initial.states)
        if not agrees or self.features or (self.kind, self.period, self.gap) != (None, None, None):
            raise InputError(
                "an initial model settles the states, features, period and kinds; leave those out"
            )

    def kind_of(self, feature: Feature) -> str | None:
        kinds = _respelled(self.kind, [feature])
        return kinds.get(feature.name) if isinstance(kinds, Mapping) else kinds

    def wanted(self) -> list[Feature]:
        """The columns that it will need, as far as they are known before reading."""
        if self.initial:
            return scorer_of(self.initial).features
        return [Feature(name, None) for name in self.features]


@dataclass(frozen=True)
class Outcome:
    """A fit's result, and how it was reached."""

    result: FitResult
    training: Training
    candidates: Sequence[Candidate] = ()  # the numbers of states that were compared
    cycles: Cycles | None = None
    comparison: Comparison | None = None


def fit(
    observations: Any,
    states: States = None,
    *,
    labels: Any = None,
    lengths: Sequence[int] | None = None,
    initial: Model | None = None,
    kind: Kinds = None,
    features: Sequence[str] | None = None,
    period: Span | None = None,
    gap: Span | None = None,
    components: int = 2,
    max_iterations: int = MAX_ITERATIONS,
    seed: int = 0,
    classifier: bool | None = None,
    cycles: bool = False,
    above: float | None = None,
    pause: Span | None = None,
) -> FitResult:
    """Learn a model from `labels`, `cycles` or a number of `states`, or onward from `initial`.

    `labels` is a column's name, or one for each observation. `states` may be a range to compare, or
    names, which go to the states from the lowest level to the highest. `kind` is a family for every
    numeric column, or a mapping by feature. With labels, a `classifier` is kept where it wins,
    unless True or False settles it. The result's warnings are also Python warnings.
    """
    if isinstance(features, str):
        features = [features]
    request = Request(
        states=states,
        initial=initial,
        kind=kind,
        features=[] if features is None else [str(name) for name in features],
        period=period,
        gap=gap,
        components=components,
        max_iterations=max_iterations,
        seed=seed,
        classifier=classifier,
        cycles=cycles,
        above=above,
        pause=pause,
    )
    names = [feature.name for feature in request.wanted()]
    outcome = learn(frames_of(observations, names, labels, lengths), request)
    training = outcome.training
    said = [f"left out {quote(name)}: {why}" for name, why in training.left_out.items()]
    if training.proposal:
        said.append(f"the rows are unevenly spaced; try period={training.proposal:g}")
    said += outcome.result.warnings
    for text in said:
        warnings.warn(text, stacklevel=2)
    return replace(outcome.result, warnings=said)


def learn(
    inputs: Sequence[Recorded], request: Request, stepped: Callable[[], None] = lambda: None
) -> Outcome:
    """The whole of `fit`, for files and frames alike. `stepped` counts iterations."""
    effort = Effort(request.max_iterations, request.seed, request.classifier, stepped)
    has_labels = inputs[0].label is not None
    if request.classifier and not (has_labels or request.cycles):
        raise InputError("a classifier learns from labels; give some, or ask for cycles")
    if has_labels and request.cycles:
        raise InputError("the labels settle the states; give labels or ask for cycles, not both")
    if has_labels and isinstance(request.states, range):
        raise InputError("the labels settle the states; leave the range out")
    if request.initial:
        outcome = _learn_onward(inputs, request.initial, effort)
    elif request.cycles:
        outcome = _learn_cycles(inputs, request, effort)
    else:
        outcome = _learn_anew(inputs, request, effort)
    if not request.initial:  # with which they were judged beforehand
        for each in inputs:
            require_fit_to_one_device(each.open_keys(), outcome.result.model)
    said = outcome.training.data.warnings + outcome.result.warnings
    model = _with_units(outcome.result.model, outcome.training.features, inputs)
    return replace(outcome, result=replace(outcome.result, model=model, warnings=said))


def _with_units(model: Model, features: Sequence[Feature], inputs: Sequence[Recorded]) -> Model:
    """So that a file in another unit can be refused."""
    units = {
        feature.name: feature.unit or max(each.unit(feature.name) for each in inputs)
        for feature in features
        if feature.symbols is None
    }
    named = {name: unit for name, unit in units.items() if unit}
    return model.model_copy(update={"units": named}) if named else model


def _learn_anew(inputs: Sequence[Recorded], request: Request, effort: Effort) -> Outcome:
    training = load_training(inputs, request.features, request.period, request.gap, request.kind_of)
    data, states = training.data, request.states
    training_set = _training_set(training, request, data.labels[0] if data.labels else None)
    candidates: Sequence[Candidate] = ()
    if isinstance(states, range):
        candidates = compare(
            training_set, states, effort.max_iterations, effort.seed, effort.stepped
        )
        states = simplest_good(candidates)
    names = state_names(states, data.labels[1] if data.labels else None)
    labels = as_states(*data.labels, names) if data.labels else None
    result = train(training_set, names, labels, training.timing, effort)
    return Outcome(result, training, candidates)


def _learn_onward(inputs: Sequence[Recorded], initial: Model, effort: Effort) -> Outcome:
    data = load_for(initial, inputs)
    if not len(data.begins):
        raise InputError("learning needs at least one observation")
    labels = as_states(*data.labels, initial.states) if data.labels else None
    result = train_onward(from_initial(initial, data.values, data.begins), initial, labels, effort)
    return Outcome(result, Training(scorer_of(initial).features, data))


def _learn_cycles(inputs: Sequence[Recorded], request: Request, effort: Effort) -> Outcome:
    training = load_activity(inputs, request.features, request.period, request.gap, request.kind_of)
    request = _with_numeric(training.features[0], request)
    begins, period = training.data.begins, training.timing["period"]
    values = np.asarray(training.data.values[:, 0], np.float64)
    readings = np.where(glitches_in(values, None), np.nan, values)
    found = cycles.find_cycles(readings, begins, period, request.above, as_seconds(request.pause))
    labels = cycles.labels_for(found, readings, begins)
    if not (labels == cycles.IDLE).any():
        raise InputError(
            f"the readings never stay at or below {found.level:g} for longer than a pause;"
            " record some idle time too, or give a higher level or a shorter pause"
        )
    folds = cycles.folds_by_cycle(found, labels, FOLDS)
    data = _training_set(training, request, labels)
    plain = replace(effort, classifier=False)
    result = train(data, cycles.STATES, labels, training.timing, plain, np.full(len(labels), -1))
    if effort.classifier is False:
        return Outcome(result, training, cycles=found)
    classifier, comparison = learn_ends(
        result.model, data, found, labels, folds, effort.seed, effort.stepped
    )
    if len(found.starts) < _ENOUGH_CYCLES:
        result.warnings.append(
            f"{plural(len(found.starts), 'cycle')} may not show every pause that the machine makes;"
            " record each programme that you use, if you can twice"
        )
    result = replace(result, model=with_classifier(result.model, classifier))
    return Outcome(result, training, cycles=found, comparison=comparison)


def _with_numeric(activity: Feature, request: Request) -> Request:
    """Activity is compared with a level, so it stays a number even if it is only ever 0 or 1."""
    kind = request.kind_of(activity)
    if kind == "categorical":
        raise InputError(f"cycles are found in numbers, so {quote(activity.name)} cannot be {kind}")
    if kind:
        return request
    others = request.kind if isinstance(request.kind, Mapping) else {}
    return replace(request, kind={**others, activity.name: "gaussian"})


def _training_set(training: Training, request: Request, labels: Integers | None) -> TrainingSet:
    data = training.data
    kinds = _respelled(request.kind, training.features)
    values = np.asarray(data.values, np.float64)
    return choose_families(
        training.features, values, data.begins, kinds, request.components, labels
    )


def _respelled(kinds: Kinds, features: Sequence[Feature]) -> Kinds:
    """A feature may be named in any case and spacing, as a column may."""
    if not isinstance(kinds, Mapping):
        return kinds
    spelled = {loose(feature.name): feature.name for feature in features}
    exact = {feature.name for feature in features}
    return {
        name if name in exact else spelled.get(loose(str(name)), name): kind
        for name, kind in kinds.items()
    }
