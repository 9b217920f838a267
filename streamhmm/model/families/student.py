"""Student's t for each feature: its heavy tails keep a glitch from changing the state."""

from collections.abc import Sequence
from functools import partial
from math import inf, lgamma, log, log1p, pi
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from streamhmm.kernels import densities
from streamhmm.kernels.packing import Floats, Integers, lanes_for, padded
from streamhmm.model import checks
from streamhmm.model.families.emission import Emission, Evidence, LogDensity, Structure, ratio
from streamhmm.model.families.gaussian import widening
from streamhmm.model.observations import Feature

# Far out, t still favours the broadest state by its scale to the power of `degrees`, which would
# let one wild reading flip the state. So no density falls below the broadest state's at this
# many scales from its mean.
GLITCH_SCALES = 20
_LEAST_SHARE = 0.1  # of a state's plain variance, which its squared scale does not fall below


class StudentT(Emission):
    """An independent t distribution for each feature in each state."""

    kind: Literal["student_t"] = "student_t"
    means: list[list[float]]
    scales: list[list[float]]
    # Not learned: clean training data would teach it that glitches never happen.
    degrees: float = Field(default=3.0, ge=0.1, le=1000)

    per_state = ("means", "scales")
    continuous = True
    heavy_tailed = True

    def checked(self, states: Sequence[str]) -> Self:
        checks.table("means", self.means, states, self.feature_axis)
        scales = checks.table("scales", self.scales, states, self.feature_axis)
        checks.require_spread("scales", scales, states)
        return self

    def log_density(self, columns: Integers) -> LogDensity:
        return self._floored_at(GLITCH_SCALES, columns)

    def exact_log_density(self, columns: Integers) -> LogDensity:
        return self._floored_at(inf, columns)

    def _floored_at(self, glitch_scales: float, columns: Integers) -> LogDensity:
        nu, scales = self.degrees, np.array(self.scales).T
        power = (nu + 1) / 2
        offsets = lgamma(power) - lgamma(nu / 2) - log(nu * pi) / 2 - np.log(scales)
        least = offsets.min(axis=1, keepdims=True) - power * log1p(glitch_scales**2 / nu)
        planes = [padded(offsets, -inf), padded(self.levels().T), padded(nu**-0.5 / scales, 1.0)]
        planes += [padded(np.full_like(scales, power), 1.0), padded(offsets - least)]
        return partial(
            densities.gaussian_or_t(lanes_for(len(self.means)), True), columns, np.stack(planes, 1)
        )

    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        noise = random.standard_t(self.degrees, (len(path), len(self.features)))
        return self.levels()[path] + np.array(self.scales)[path] * noise  # type: ignore[no-any-return]

    def levels(self) -> Floats:
        return np.array(self.means)

    @classmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        """From medians, which glitches cannot move."""
        names = [feature.name for feature in features]
        means, scales = np.zeros((2, evidence.states, len(features)))
        for state, d in np.ndindex(means.shape):
            seen = ~np.isnan(evidence.x[:, d])
            own = seen & (evidence.weights[:, state] >= 0.5)
            values = evidence.x[own if own.any() else seen, d]
            means[state, d] = np.median(values)
            scales[state, d] = 1.3 * np.median(np.abs(values - means[state, d]))
        scales = np.maximum(scales, np.sqrt(evidence.floors))
        return cls(features=names, means=means.tolist(), scales=scales.tolist())

    def updated(self, evidence: Evidence) -> Self:
        """A reading counts for (ν + 1) / (ν + z²): the further out, the less."""
        nu = self.degrees
        centres = self.levels()
        old = np.array(self.scales) ** 2
        trusted, means, scatter = evidence.moments(centres, 1 / (nu * old))
        variances = ratio(trusted * scatter * (nu + 1) / nu, evidence.moments(centres)[0], old)
        return self.replaced(means=means, scales=np.sqrt(np.maximum(variances, evidence.floors)))

    def smoothed(self, evidence: Evidence) -> Self:
        """Where most readings are one value, t shrinks onto it and takes the rest for glitches."""
        ordinary = evidence.moments(self.levels())[2]
        variances = np.maximum(np.array(self.scales) ** 2, _LEAST_SHARE * ordinary)
        extra = widening(self.levels(), variances, evidence)
        return self.replaced(scales=np.sqrt(variances + extra))
