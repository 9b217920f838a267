"""What a user should be told about a fit."""

from typing import Any

import numpy as np

from streamhmm.errors import listing, quote
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.learning.baum_welch import ABSENT_BELOW, Estimate, Expectation
from streamhmm.learning.metrics import confusion
from streamhmm.learning.training_set import TrainingSet
from streamhmm.tables.cells import plural

_HEAD = 1000  # steps that usually settle a check, sparing a pass over the rest
_FEW_VALUES = 20
_FEWEST_OF_EACH = 10  # steps for each value, on average. Fewer may tell the state by chance
_FEW_MISSES = 0.25  # the other features can pull the states this far from a column of labels


def cautions(
    data: TrainingSet, estimate: Estimate, expected: Expectation, names: list[str], searched: bool
) -> list[str]:
    """Warnings about the data and the fit. `searched` means without labels or an initial model."""
    said = [
        f"feature {quote(name)} never changes, so it says nothing about the state"
        for name, column, varies in zip(data.names, data.x.T, _varies(data.x[:_HEAD]), strict=True)
        if not (varies or _varies(column))
    ]
    if searched and _distinct_rows(data.x[:_HEAD]) < len(names):
        found = _distinct_rows(data.x)
        if found < len(names):
            said.append(
                f"{len(names)} states are more than the {found} different observations;"
                " ask for fewer"
            )
    for name, count in zip(data.names, data.glitch_counts(), strict=True):
        if count:
            wild = plural(count, "wild reading")
            said.append(f"feature {quote(name)} has {wild}, which it did not learn from")
    if searched:
        said += _deciding_columns(data, expected, len(names))
    absent = expected.visits < ABSENT_BELOW
    exits = expected.moves.sum(axis=1) - expected.moves.diagonal()
    may_leave = np.count_nonzero(estimate.transitions, axis=1) > 1
    never_left = ~absent & may_leave & (exits < 0.5)
    for chosen, text in ((absent, "never occurs"), (never_left, "is never left")):
        if chosen.any():
            which = listing(np.array(names, object)[chosen], 5)
            subject = f"state {which}" if chosen.sum() == 1 else f"each of the states {which}"
            said.append(f"{subject} {text} in the data, so not all of it could be learned")
    if len(names) == 1 and not searched:
        said.append(
            f"{quote(names[0])} is the only state; a blank label means unknown, not another"
        )
    if not estimate.converged:
        said.append(
            f"stopped at the limit of {estimate.iterations} iterations, while still improving"
        )
    return said


def _deciding_columns(data: TrainingSet, expected: Expectation, states: int) -> list[str]:
    """Those with a few values, which alone tell the state: most likely a column of labels."""
    said: list[str] = []
    if states < 2 or len(data.names) < 2:
        return said
    path = None
    for name, column in zip(data.names, data.x.T, strict=True):
        if len(np.unique(column[:_HEAD])) > _FEW_VALUES:
            continue
        path = expected.weights[:, :states].argmax(axis=1) if path is None else path
        seen = ~np.isnan(column)
        values, which = np.unique(column[seen], return_inverse=True)
        if not 2 <= len(values) <= min(_FEW_VALUES, len(which) / _FEWEST_OF_EACH):
            continue
        table = confusion(which, path[seen], len(values), states)
        # With more states than labels, it is the states that tell the column.
        if min(_misses(table), _misses(table.T)) < _FEW_MISSES:
            said.append(
                f"column {quote(name)} alone decides the states, or nearly; if it holds labels,"
                " name it as the labels, or leave it out of the features"
            )
    return said


def _misses(table: Integers) -> float:
    """How often a row's commonest column is wrong, as a share of how often the commonest is."""
    by_constant = table.sum() - table.sum(axis=0).max()
    return float((table.sum() - table.max(axis=1).sum()) / by_constant) if by_constant else 1.0


def _varies(x: Floats) -> Any:
    """For a column, or for each."""
    return np.fmax.reduce(x) > np.fmin.reduce(x)


def _distinct_rows(x: Floats) -> int:
    return len(np.unique(np.nan_to_num(x), axis=0))
