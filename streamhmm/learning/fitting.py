"""`fit`: from observations to a model that is ready for a live stream."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.inference.sequences import beginnings
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.learning.choose_families import Kinds, pose
from streamhmm.learning.training import MAX_ITERATIONS, FitResult, from_initial, solve
from streamhmm.model.conversion import numbered
from streamhmm.model.model import Model
from streamhmm.model.observations import (
    Column,
    Feature,
    as_column,
    columns_of,
    is_missing,
    names_in,
)
from streamhmm.model.scoring import scorer_of


def fit(
    observations: Any,
    states: int | Sequence[str] | None = None,
    *,
    labels: Any = None,
    lengths: Sequence[int] | None = None,
    initial: Model | None = None,
    kind: Kinds = None,
    features: Sequence[str] | None = None,
    components: int = 2,
    max_iterations: int = MAX_ITERATIONS,
    seed: int = 0,
) -> FitResult:
    """Learn a model from `labels` (None where unknown), from a number of `states`, or onward from
    `initial`, whose names and zeros stay.

    `states` may be names, which go to the states from the lowest level to the highest. `kind` is a
    family for every numeric column, or a mapping by feature. Cautions are also Python warnings.
    """
    if initial is not None:
        scorer = scorer_of(initial)
        if (
            kind is not None
            or features is not None
            or states not in (None, len(initial.states), initial.states)
        ):
            raise InputError(
                "`initial` settles the states, the features and their kinds; leave those out"
            )
        encoded = scorer.encode(observations)
        problem = from_initial(initial, encoded, beginnings(len(encoded), lengths))
    else:
        columns, x = read_columns(observations, features, getattr(labels, "name", None))
        problem = pose(columns, x, beginnings(len(x), lengths), kind, components)
    known = None if labels is None else read_labels(labels, len(problem.begins))
    result = solve(problem, states, known, initial, max_iterations, seed)
    for text in result.warnings:
        warnings.warn(text, stacklevel=2)
    return result


def read_labels(labels: Any, steps: int) -> tuple[Integers, list[str]]:
    def name(label: Any) -> str:
        whole = isinstance(label, Real) and not isinstance(label, bool) and label % 1 == 0
        return "" if is_missing(label) else str(int(label) if whole else label).strip()

    column = as_column(labels)
    items = np.ravel(column).tolist() if isinstance(column, np.ndarray) else column
    if len(items) != steps:
        raise InputError(f"there are {len(items)} labels for {steps} observations")
    names = {label: name(label) for label in set(items)}
    found = sorted(set(names.values()) - {""})
    places = {text: place for place, text in enumerate(found)}
    return np.array([places.get(names.get(label, ""), -1) for label in items], np.int64), found


def read_columns(
    observations: Any, names: Sequence[str] | None, label: object
) -> tuple[list[Feature], Floats]:
    """The features, with text taken as symbols, and their values. The column `label` is none."""
    found = names_in(observations)
    first: Any = None
    if found is None:
        observations = as_column(observations)
        first = next((row for row in observations if row is not None), None)
        found = list(first.keys()) if hasattr(first, "keys") else None
        if found is None and names is None and np.size(first) > max(16, len(observations)):
            raise InputError(
                f"these are {len(observations)} observations of {np.size(first)} values; if"
                " they are sequences, join them and give `lengths`; otherwise name the `features`"
            )
    if names is None:
        names = (
            [name for name in found if name != label] if found else numbered("x", np.size(first))
        )
    names = [names] if isinstance(names, str) else [str(name) for name in names]
    features, encoded = [], []
    for name, column in zip(names, columns_of(observations, names), strict=True):
        words = _words(column)
        if words and len(words) > 10 and 2 * sum(word[:1].isdigit() for word in words) > len(words):
            raise InputError(
                f"feature {quote(name)} holds numbers or times as text, such as {quote(words[0])};"
                " convert it, or leave it out with `features`"
            )
        features.append(Feature(name, words))
        encoded.append(features[-1].many(column))
    return features, np.stack(encoded, axis=1, dtype=np.float64)


def _words(column: Column) -> list[str] | None:
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        return None
    present = [value for value in column if not is_missing(value)]
    words = [value for value in present if isinstance(value, str)]
    return sorted({str(word) for word in words}) if 2 * len(words) > len(present) else None
