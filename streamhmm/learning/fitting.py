"""`fit`: from observations to a model that is ready for a live stream."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.learning.choose_families import Kinds, choose_families
from streamhmm.learning.comparing import Candidate, compare, simplest_good
from streamhmm.learning.training import MAX_ITERATIONS, FitResult, from_initial, train
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import scorer_of
from streamhmm.tables.cells import loose
from streamhmm.tables.dataset import load_for
from streamhmm.tables.frames import frames_of
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.training import Span, Training, load_training

States = int | range | Sequence[str] | None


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

    def __post_init__(self) -> None:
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
    candidates: list[Candidate]  # the numbers of states that were compared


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
) -> FitResult:
    """Learn a model from `labels`, from a number of `states`, or onward from `initial`.

    `labels` is a column's name, or one for each observation. `states` may be a range to compare, or
    names, which go to the states from the lowest level to the highest. `kind` is a family for every
    numeric column, or a mapping by feature. The result's warnings are also Python warnings.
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
    if request.initial:
        training = Training(request.wanted(), load_for(request.initial, inputs))
        data = training.data
        training_set = from_initial(request.initial, data.values, data.begins)
    else:
        training = load_training(
            inputs, request.features, request.period, request.gap, request.kind_of
        )
        data = training.data
        values = np.asarray(data.values, np.float64)
        kinds = _respelled(request.kind, training.features)
        training_set = choose_families(
            training.features, values, data.begins, kinds, request.components
        )
    states = request.states
    candidates = []
    if isinstance(states, range):
        if data.labels:
            raise InputError("the labels settle the number of states; leave the range out")
        candidates = compare(training_set, states, request.max_iterations, request.seed, stepped)
        states = simplest_good(candidates)
    result = train(
        training_set,
        states,
        data.labels,
        request.initial,
        request.max_iterations,
        request.seed,
        stepped,
    )
    model = Model.build(**dict(result.model) | training.timing) if training.timing else result.model
    result = replace(result, model=model, warnings=data.warnings + result.warnings)
    return Outcome(result, training, candidates)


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
