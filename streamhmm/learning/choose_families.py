"""From a caller's columns to a learning problem: which family each column gets."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from streamhmm.errors import InputError, ObservationError, listing, quote
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.learning.training_set import SAMPLE, Group, TrainingSet
from streamhmm.model.observations import (
    Feature,
)

KINDS = ("gaussian", "categorical", "poisson", "student_t", "mixture")
Kinds = str | Mapping[str, str] | None


def pose(
    features: Sequence[Feature],
    x: Floats,
    begins: Flags,
    kinds: Kinds,
    components: int,
    gather: bool = False,
) -> TrainingSet:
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
    return TrainingSet(
        groups, np.stack([values for *_, values in columns], axis=1), begins, components
    )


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
