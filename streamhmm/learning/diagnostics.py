"""What a user should be told about a fit."""

import numpy as np

from streamhmm.errors import listing, quote
from streamhmm.learning.baum_welch import (
    ABSENT_BELOW,
    Estimate,
    Expectation,
)
from streamhmm.learning.training_set import TrainingSet
from streamhmm.model.observations import Feature


def cautions(
    problem: TrainingSet,
    estimate: Estimate,
    expected: Expectation,
    names: list[str],
    searched: bool,
) -> list[str]:
    said, x, visits = [], problem.x, expected.visits
    features: list[Feature] = [feature for group in problem.groups for feature in group.features]
    for feature, column in zip(features, x.T, strict=True):
        if not any(np.fmax.reduce(part) > np.fmin.reduce(part) for part in (column[:1000], column)):
            said.append(
                f"feature {quote(feature.name)} never changes, so it says nothing about the state"
            )
    if searched and all(
        (found := len(np.unique(np.nan_to_num(part), axis=0))) < len(names)
        for part in (x[:1000], x)
    ):
        said.append(
            f"{len(names)} states are more than the {found} different observations; ask for fewer"
        )
    leaving = expected.moves.sum(axis=1) - expected.moves.diagonal()
    kept = (
        (visits >= ABSENT_BELOW)
        & (leaving < 0.5)
        & (np.count_nonzero(estimate.transitions, axis=1) > 1)
    )
    for chosen, text in ((visits < ABSENT_BELOW, "never occurs"), (kept, "is never left")):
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
