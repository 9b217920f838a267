"""Counts of events, each feature with its own rate."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels import densities
from streamhmm.kernels.packing import Floats, Integers, lanes_for, logarithm, padded
from streamhmm.model import checks
from streamhmm.model.families.emission import Emission, Evidence, LogDensity, Structure
from streamhmm.model.observations import Domain, Feature


class Poisson(Emission):
    """A mean count for each feature in each state."""

    kind: Literal["poisson"] = "poisson"
    rates: list[list[float]]

    per_state = ("rates",)

    def checked(self, states: Sequence[str]) -> Self:
        rates = checks.table("rates", self.rates, states, self.feature_axis)
        checks.require("rates", rates, states, (rates >= 0) & (rates < 1e15), "use 0 to 1e15")
        return self

    def domain(self) -> Domain:
        return Domain("a whole number from 0 up", 0, 2.0**53 - 1, whole=True)

    def log_density(self, columns: Integers) -> LogDensity:
        rates = self.levels().T
        planes = np.stack([padded(-rates, -inf), padded(logarithm(rates))], axis=1)
        return partial(densities.counts(lanes_for(len(self.rates))), columns, planes)

    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        return random.poisson(self.levels()[path])

    def levels(self) -> Floats:
        return np.array(self.rates)

    @classmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        names = [feature.name for feature in features]
        overall = [np.clip(np.nanmean(evidence.x, axis=0), 1e-6, 1e14).tolist()] * evidence.states
        return cls(features=names, rates=overall).updated(evidence).smoothed(evidence)

    def updated(self, evidence: Evidence) -> Self:
        old = self.levels()
        return self.replaced(rates=np.maximum(evidence.moments(old)[1], 1e-300) * (old > 0))

    def smoothed(self, evidence: Evidence) -> Self:
        """A state that never saw an event is given half of one."""
        old = self.levels()
        mass = evidence.moments(old)[0]
        least = 0.5 * (mass > 0) / np.maximum(mass, 1.0)
        return self.replaced(rates=np.maximum(old, least) * (old > 0))
