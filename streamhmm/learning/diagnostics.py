"""What a user should be told about a fit."""

import numpy as np

from streamhmm.errors import listing, quote
from streamhmm.kernels.packing import Floats
from streamhmm.learning.baum_welch import ABSENT_BELOW, Estimate, Expectation
from streamhmm.learning.training_set import TrainingSet

_HEAD = 1000  # steps that usually settle a check, sparing a pass over the rest


def cautions(
    data: TrainingSet, estimate: Estimate, expected: Expectation, names: list[str], searched: bool
) -> list[str]:
    """Warnings about the data and the fit. `searched` means without labels or an initial model."""
    said = [
        f"feature {quote(name)} never changes, so it says nothing about the state"
        for name, column in zip(data.names, data.x.T, strict=True)
        if not (_varies(column[:_HEAD]) or _varies(column))
    ]
    if searched and _distinct_rows(data.x[:_HEAD]) < len(names):
        found = _distinct_rows(data.x)
        if found < len(names):
            said.append(
                f"{len(names)} states are more than the {found} different observations;"
                " ask for fewer"
            )
    absent = expected.visits < ABSENT_BELOW
    exits = expected.moves.sum(axis=1) - expected.moves.diagonal()
    may_leave = np.count_nonzero(estimate.transitions, axis=1) > 1
    never_left = ~absent & may_leave & (exits < 0.5)
    for chosen, text in ((absent, "never occurs"), (never_left, "is never left")):
        if chosen.any():
            which = listing(np.array(names, object)[chosen], 5)
            said.append(f"state {which} {text} in the data, so not all of it could be learned")
    if len(names) == 1 and not searched:
        said.append(
            f"{quote(names[0])} is the only state; a blank label means unknown, not another"
        )
    if not estimate.converged:
        said.append(
            f"stopped at the limit of {estimate.iterations} iterations, while still improving"
        )
    return said


def _varies(column: Floats) -> bool:
    return bool(np.fmax.reduce(column) > np.fmin.reduce(column))


def _distinct_rows(x: Floats) -> int:
    return len(np.unique(np.nan_to_num(x), axis=0))
