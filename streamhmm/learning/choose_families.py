"""Which family each of a caller's columns gets, and which columns share an emission."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from streamhmm.errors import InputError, ObservationError, listing, quote
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.learning.glitches import HANDFUL, glitches_in
from streamhmm.learning.training_set import Group, TrainingSet
from streamhmm.model.families import BY_KIND
from streamhmm.model.observations import Feature
from streamhmm.tables.survey import is_switch

KINDS = tuple(kind for kind, family in BY_KIND.items() if family.learnable)
Kinds = str | Mapping[str, str] | None
_FEW_VALUES = 8


def choose_families(
    features: Sequence[Feature],
    x: Floats,
    begins: Flags,
    kinds: Kinds,
    components: int,
    labels: Integers | None = None,
) -> TrainingSet:
    """A training set in which the numeric columns of each family share one emission.

    The features keep their order, and the emissions are in the order of their first columns.
    With labels, whether to use Student's t is left to held-out data.
    """
    for name, count in Counter(feature.name for feature in features).items():
        if count > 1:
            raise InputError(f"feature {quote(name)} appears {count} times; give each its own name")
    asked = _kinds_by_name(features, kinds)
    if components < 1:
        raise InputError("a mixture needs at least one component")
    features = list(features)
    encoded = np.array(x, np.float64, order="C")
    groups: list[Group] = []
    for column, feature in enumerate(features):
        kind = _choose_kind(feature, x[:, column], asked.get(feature.name))
        is_free = kind == "gaussian" and not asked.get(feature.name)
        if is_free and labels is None and _needs_heavy_tails(x[:, column]):
            kind = "student_t"
        family = BY_KIND[kind]
        if family.symbolic and feature.symbols is None:
            features[column], encoded[:, column] = _as_symbols(feature.name, x[:, column])
        alike = next((n for n, group in enumerate(groups) if group.family is family), None)
        if alike is None or family.symbolic:
            groups.append(Group(family, [column], is_free))
        else:
            group = groups[alike]
            groups[alike] = Group(family, [*group.columns, column], group.is_free and is_free)
    return TrainingSet(features, groups, encoded, begins, components).without_glitches(labels)


def with_heavy_tails(data: TrainingSet) -> TrainingSet | None:
    """The same with Student's t wherever the choice is free. None if it is nowhere."""
    if not any(group.is_free for group in data.groups):
        return None
    heavy = BY_KIND["student_t"]
    return replace(data, groups=[Group(heavy, g.columns) if g.is_free else g for g in data.groups])


def _needs_heavy_tails(column: Floats) -> bool:
    """Whether glitches keep coming. But among a few values, t would give each state just one."""
    wild = glitches_in(column, None)
    if wild.sum() <= HANDFUL:
        return False
    counts = np.unique(column[~wild & ~np.isnan(column)], return_counts=True)[1]
    return bool(np.sort(counts)[-_FEW_VALUES:].sum() < 0.99 * counts.sum())


def _kinds_by_name(features: Sequence[Feature], kinds: Kinds) -> Mapping[str, str | None]:
    """A single kind applies to every numeric feature."""
    names = [feature.name for feature in features]
    numeric = [feature.name for feature in features if not feature.symbols]
    asked = kinds if isinstance(kinds, Mapping) else dict.fromkeys(numeric, kinds)
    for name, kind in asked.items():
        if name not in names or kind not in (*KINDS, None):
            raise InputError(
                f"cannot fit {quote(name)} as {quote(kind)};"
                f" the features are {listing(names)}, and the kinds {listing(KINDS)}"
            )
    return asked


def _choose_kind(feature: Feature, values: Floats, asked: str | None) -> str:
    """The kind that was asked for, if the values allow it, or else the one that they suggest."""
    name = quote(feature.name)
    seen = values[~np.isnan(values)]
    if not len(seen):
        raise InputError(f"feature {name} has no values; leave it out")
    if feature.symbols is not None:
        if asked not in ("categorical", None):
            raise InputError(f"feature {name} holds text, so it cannot be {asked}")
        return "categorical"
    low, high = seen.min(), seen.max()
    whole = seen == np.round(seen)
    if max(-low, high) > 1e100:
        raise ObservationError(
            f"feature {name} holds {max(low, high, key=abs):g}, which is too large to learn from"
        )
    if asked == "poisson" and (low < 0 or not whole.all()):
        raise ObservationError(
            f"feature {name} holds {seen[~whole | (seen < 0)][0]:g}; poisson needs counts"
        )
    if asked == "categorical" and not whole.all():
        raise ObservationError(
            f"feature {name} holds {seen[~whole][0]:g}; a symbol is a whole number or text"
        )
    if asked:
        return asked
    if is_switch(seen):
        return "categorical"
    return "gaussian"


def _as_symbols(name: str, values: Floats) -> tuple[Feature, Floats]:
    """A feature whose symbols are the whole numbers in a column, and their positions."""
    missing = np.isnan(values)
    symbols = np.unique(values[~missing])
    positions = np.where(missing, np.nan, np.searchsorted(symbols, values))
    return Feature(name, [int(symbol) for symbol in symbols]), positions
