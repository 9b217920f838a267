"""A classifier's class probabilities, one feature a state, to be smoothed over time.

By Bayes' rule, P(class | input) / P(class) is the input's likelihood up to a factor that all the
states share.
"""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamhmm.errors import ModelError
from streamhmm.kernels import densities
from streamhmm.kernels.packing import Floats, Integers, lanes_for, padded
from streamhmm.model import checks
from streamhmm.model.families.emission import Emission, Evidence, LogDensity, Structure
from streamhmm.model.observations import Domain, Feature


class Scores(Emission):
    """A classifier's probability of each state, divided by that state's prior."""

    kind: Literal["scores"] = "scores"
    priors: list[float] | None = None  # each class's share of the training data; even if absent

    per_state = ("features", "priors")
    learnable = False

    @classmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        return cls(features=[feature.name for feature in features])

    def checked(self, states: Sequence[str]) -> Self:
        checks.table("features", [0] * len(self.features), states)
        if self.priors is None:
            return self
        priors = checks.table("priors", self.priors, states)
        checks.require_spread("priors", priors, states)
        return self.replaced(priors=checks.distribution("priors", priors))

    def domain(self) -> Domain:
        return Domain("a probability from 0 to 1", 0, 1 + densities.LEAST_SCORE)

    def class_priors(self) -> Floats:
        return np.array(self.priors or [1 / len(self.features)] * len(self.features))

    def log_density(self, columns: Integers) -> LogDensity:
        offsets = padded(-np.log(self.class_priors()), -inf)
        return partial(densities.ratios(lanes_for(len(columns))), columns, offsets)

    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        raise ModelError('a "scores" emission cannot be sampled: it has no model of the classifier')

    def updated(self, evidence: Evidence) -> Self:
        return self

    def levels(self) -> Floats:
        return np.eye(len(self.features))
