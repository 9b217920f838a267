"""Learns states that labels name. A step without a label is -1."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from streamhmm.inference.offline import path_through
from streamhmm.inference.sequences import in_parallel
from streamhmm.inference.trellis import Engine
from streamhmm.kernels.packing import Integers
from streamhmm.learning.baum_welch import Estimate, counted, one_hot, run_em
from streamhmm.learning.choose_families import with_heavy_tails
from streamhmm.learning.training_set import TrainingSet

_NOISE = 0.002  # a smaller gain in accuracy does not justify a larger structure


@dataclass(frozen=True)
class _Form:
    """One way to shape the emissions."""

    data: TrainingSet
    full: bool = False
    tied: bool = False


@dataclass(frozen=True)
class Learned:
    """Emissions learned from labels, and how their form was chosen."""

    data: TrainingSet  # with the families that were chosen
    estimate: Estimate
    accuracies: dict[str, float]  # on held-out steps, by form
    held_out_path: Integers | None  # each step as it was decoded while it was held out


def simplest_good(accuracies: dict[str, float]) -> str:
    best = max(accuracies.values(), default=0)
    return next((name for name, share in accuracies.items() if share >= best - _NOISE), "diagonal")


def learn(
    data: TrainingSet,
    labels: Integers,
    folds: Integers,
    states: int,
    max_iterations: int,
    stepped: Callable[[], None],
) -> Learned:
    forms = _forms(data)
    held_out = folds >= 0
    paths = {}
    if held_out.any():
        paths = {
            n: _held_out_path(form, labels, folds, states, stepped) for n, form in forms.items()
        }
    accuracies = {name: float((path == labels)[held_out].mean()) for name, path in paths.items()}
    chosen = simplest_good(accuracies)
    form = forms[chosen]
    first = counted(form.data, labels, states, form.full, form.tied)
    estimate = run_em(form.data, first, max_iterations, stepped, labels)[0]
    if (labels < 0).any():
        # Unlabelled steps can pull a state's emission away from its labels. So also fit with the
        # emissions of the labelled steps alone, and keep whichever decodes more labels correctly.
        cautious = run_em(form.data, first, max_iterations, stepped, labels, keep_emissions=True)[0]
        if (_path(data, cautious) == labels).sum() > (_path(data, estimate) == labels).sum():
            estimate = cautious
    return Learned(form.data, estimate, accuracies if len(forms) > 1 else {}, paths.get(chosen))


def _forms(data: TrainingSet) -> dict[str, _Form]:
    """Simplest first."""
    forms = {"diagonal": _Form(data)}
    widths = [len(group.columns) for group in data.groups if group.family.has_covariance]
    if widths:
        forms["tied"] = _Form(data, full=True, tied=True)
    if max(widths, default=0) > 1:
        forms["full"] = _Form(data, full=True)
    if heavy := with_heavy_tails(data):
        forms["student_t"] = _Form(heavy)
    return forms


def _path(data: TrainingSet, estimate: Estimate) -> Integers:
    states = len(estimate.start)
    engine = Engine(np.full(states, 1 / states), estimate.transitions, estimate.scorer(data))
    return path_through(engine, data.as_given, data.begins)[0].astype(np.int64)


def _held_out_path(
    form: _Form, labels: Integers, folds: Integers, states: int, stepped: Callable[[], None]
) -> Integers:
    data = form.data
    path = np.zeros(len(labels), np.int64)

    def decode(fold: int) -> None:
        held_out = folds == fold
        known = np.where(held_out, -1, labels)
        estimate = counted(data, known, states, form.full, form.tied)
        evidence = data.evidence(one_hot(known, states), states, estimate.tied)
        smoothed = [e.smoothed(seen) for e, seen in zip(estimate.emissions, evidence, strict=True)]
        path[held_out] = _path(data, replace(estimate, emissions=smoothed))[held_out]
        stepped()

    in_parallel(decode, np.unique(folds[folds >= 0]).tolist())
    return path
