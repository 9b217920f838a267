"""From a caller's columns to a learning problem: which family each column gets."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from streamhmm.errors import InputError, ObservationError, listing, quote
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.learning.problem import SAMPLE, Group, Problem
from streamhmm.model.conversion import numbered
from streamhmm.model.observations import (
    Column,
    Feature,
    as_column,
    columns_of,
    is_missing,
    names_in,
)

KINDS = ("gaussian", "categorical", "poisson", "student_t", "mixture")
Kinds = str | Mapping[str, str] | None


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


def pose(
    features: Sequence[Feature],
    x: Floats,
    begins: Flags,
    kinds: Kinds,
    components: int,
    gather: bool = False,
) -> Problem:
    """Neighbouring columns of one family share an emission. `gather` makes them all neighbours."""
    names = [feature.name for feature in features]
    asked = (
        dict(kinds)
        if isinstance(kinds, Mapping)
        else {f.name: kinds for f in features if not f.symbols}
    )
    for name, kind in asked.items():
        if name not in names or kind not in (*KINDS, None):
            raise InputError(
                f"cannot fit {quote(name)} as {quote(kind)};"
                f" the features are {listing(names)}, and the kinds {listing(KINDS)}"
            )
    if components < 1:
        raise InputError("a mixture needs at least one component")
    columns = [
        _typed(feature, x[:, n], asked.get(feature.name)) for n, feature in enumerate(features)
    ]
    if gather:
        columns.sort(key=lambda column: (column[0] == "categorical", column[0]))
    groups = []
    for kind, alike in groupby(columns, key=lambda column: column[0]):
        members = [feature for _, feature, _ in alike]
        groups += (
            [Group(kind, [f]) for f in members] if kind == "categorical" else [Group(kind, members)]
        )
    return Problem(groups, np.stack([values for *_, values in columns], axis=1), begins, components)


def _typed(feature: Feature, values: Floats, kind: str | None) -> tuple[str, Feature, Floats]:
    name, seen = quote(feature.name), values[~np.isnan(values)]
    if not len(seen):
        raise InputError(f"feature {name} has no values; leave it out")
    if feature.symbols is not None:
        if kind not in ("categorical", None):
            raise InputError(f"feature {name} holds text, so it cannot be {kind}")
        return "categorical", feature, values
    low, high, whole = seen.min(), seen.max(), seen == np.round(seen)
    if max(-low, high) > 1e100:
        raise ObservationError(
            f"feature {name} holds {max(low, high, key=abs):g}, which is too large to learn from"
        )
    # Two neighbouring whole numbers are a switch. Two others, like 0 and 60 W, are measurements.
    if kind is None and high - low == 1 and low in (0, 1) and whole.all():
        kind = "categorical"
    kind = kind or ("student_t" if _has_glitches(seen) else "gaussian")
    if kind == "poisson" and (low < 0 or not whole.all()):
        raise ObservationError(
            f"feature {name} holds {seen[~whole | (seen < 0)][0]:g}; poisson needs counts"
        )
    if kind != "categorical":
        return kind, feature, values
    if not whole.all():
        raise ObservationError(
            f"feature {name} holds {seen[~whole][0]:g}; a symbol is a whole number or text"
        )
    symbols = np.unique(seen)
    positions = np.where(np.isnan(values), np.nan, np.searchsorted(symbols, values))
    return kind, Feature(feature.name, [int(symbol) for symbol in symbols]), positions


def _has_glitches(values: Floats) -> bool:
    """Lone readings far outside the rest. A Gaussian would spend a state on them."""
    low, high = np.quantile(values[:: 1 + len(values) // SAMPLE], [0.02, 0.98])
    wild = np.flatnonzero(np.abs(values - (low + high) / 2) > 10 * (high - low))
    return bool(high > low and len(wild) and 2 * np.count_nonzero(np.diff(wild) == 1) < len(wild))
