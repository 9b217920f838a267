"""A weighted sum of Gaussians in each state, for a state with several looks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels import densities
from streamhmm.kernels.packing import Floats, Integers, lanes_for, logarithm, padded
from streamhmm.model import checks
from streamhmm.model.families.emission import Emission, Evidence, LogDensity, Structure, ratio
from streamhmm.model.families.gaussian import SQUARABLE, Gaussian
from streamhmm.model.observations import Domain, Feature

_TABLES = ("means", "variances", "covariances")


class Mixture(Emission):
    """A sum of Gaussians, whose tables have a row a state and in it an entry a component."""

    kind: Literal["mixture"] = "mixture"
    weights: list[list[float]]
    means: list[list[list[float]]]
    variances: list[list[list[float]]] | None = None
    covariances: list[list[list[list[float]]]] | None = None

    per_state = ("weights", *_TABLES)
    continuous = True

    def checked(self, states: Sequence[str]) -> Self:
        axis = (max(1, len(self.weights[0])) if self.weights else 1, "component")
        weights = checks.distributions("weights", self.weights, states, axis)
        for name, rows in self._tables().items():
            inner = [self.feature_axis] * (2 if name == "covariances" else 1)
            checks.table(name, rows, states, axis, *inner)
        for component in self.components():
            component.checked(states)
        return self.replaced(weights=weights)

    def _tables(self) -> dict[str, Any]:
        return {name: rows for name in _TABLES if (rows := getattr(self, name)) is not None}

    def components(self) -> list[Gaussian]:
        tables = self._tables().items()
        return [
            Gaussian.model_validate(
                {"features": self.features} | {k: [row[c] for row in rows] for k, rows in tables}
            )
            for c in range(len(self.weights[0]))
        ]

    def _joined(self, components: list[Gaussian], weights: Any) -> Self:
        stacked = {k: np.stack([getattr(c, k) for c in components], axis=1) for k in self._tables()}
        return self.replaced(weights=weights, **stacked)

    def _parts(self, columns: Integers) -> Callable[[Floats], Floats]:
        """A function from observations to [component, step, state] joint log-likelihoods."""
        log_densities = [component.log_density(columns) for component in self.components()]
        priors = padded(logarithm(self.weights).T, -inf)[:, None]

        def parts(x: Floats) -> Floats:
            joint = np.repeat(priors, len(x), axis=1)
            for log_density, part in zip(log_densities, joint, strict=True):
                log_density(x, part)
            return joint

        return parts

    def domain(self) -> Domain:
        return SQUARABLE

    def log_density(self, columns: Integers) -> LogDensity:
        parts, mix = self._parts(columns), densities.mixed(lanes_for(len(self.weights)))
        return lambda x, table: mix(parts(x), table)

    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        bounds = np.cumsum(self.weights, axis=1)[path, :-1]
        chosen = (random.random((len(path), 1)) >= bounds).sum(axis=1)
        values = np.empty((len(path), len(self.features)))
        for c, component in enumerate(self.components()):
            values[chosen == c] = component.sample(path[chosen == c], random)
        return values

    def levels(self) -> Floats:
        return np.einsum("sc,scd->sd", self.weights, self.means)  # type: ignore[no-any-return]

    @classmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        """Each state's Gaussian, split along its widest direction."""
        components = structure.components
        whole = Gaussian.initial(features, evidence, Structure(full=True))
        deviations = np.sqrt(whole.spreads())
        correlations = np.array(whole.covariances) / deviations[:, None] / deviations[:, :, None]
        widest = np.linalg.eigh(correlations)[1][:, :, -1] * deviations
        means = whole.levels()[:, None] + np.linspace(-1, 1, components)[:, None] * widest[:, None]
        return cls(
            features=whole.features,
            weights=[[1 / components] * components] * evidence.states,
            means=means.tolist(),
            variances=np.repeat(whole.spreads()[:, None] / 2, components, axis=1).tolist(),
        )

    def updated(self, evidence: Evidence) -> Self:
        shares = self._parts(np.arange(len(self.features)))(evidence.x)
        densities.apportion(lanes_for(evidence.states))(shares, evidence.weights)
        components = [
            component.updated(replace(evidence, weights=share))
            for component, share in zip(self.components(), shares, strict=True)
        ]
        mass = np.einsum("cts->sc", shares)[: evidence.states]
        return self._joined(components, ratio(mass, mass.sum(axis=1, keepdims=True), self.weights))

    def smoothed(self, evidence: Evidence) -> Self:
        return self._joined([c.smoothed(evidence) for c in self.components()], self.weights)
