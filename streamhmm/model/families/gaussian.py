"""Normal distributions, with a variance a feature or a full covariance."""

import functools
from collections.abc import Iterator, Sequence
from math import inf, log, pi
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamhmm.errors import quote
from streamhmm.kernels import correlated, densities, moments
from streamhmm.kernels.packing import (
    Flags,
    Floats,
    Integers,
    aligned,
    aligned_copy,
    lanes_for,
    padded,
    width_for,
)
from streamhmm.model import checks
from streamhmm.model.families.emission import Emission, Evidence, LogDensity, Structure, ratio
from streamhmm.model.observations import Domain, Feature

# Beyond this, the square of a reading's distance from the mean would overflow.
SQUARABLE = Domain("a number under 1e140 in size", -1e140, 1e140)
_MANY_FEATURES = 40  # BLAS multiplies more of them faster than our kernel


class Gaussian(Emission):
    """A normal distribution over its features in each state."""

    kind: Literal["gaussian"] = "gaussian"
    means: list[list[float]]
    variances: list[list[float]] | None = None
    covariances: list[list[list[float]]] | None = None

    per_state = ("means", "variances", "covariances")
    continuous = True
    has_covariance = True

    def checked(self, states: Sequence[str]) -> Self:
        axis = self.feature_axis
        checks.table("means", self.means, states, axis)
        if self.variances is not None and self.covariances is None:
            variances = checks.table("variances", self.variances, states, axis)
            checks.require_spread("variances", variances, states)
        elif self.covariances is not None and self.variances is None:
            matrices = checks.table("covariances", self.covariances, states, axis, axis)
            checks.require_spread("covariances", matrices.diagonal(0, 1, 2), states)
            for state, matrix in zip(states, matrices, strict=True):
                _require_covariance(f"covariances row {quote(state)}", matrix)
        else:
            raise ValueError('give exactly one of "variances" and "covariances"')
        return self

    def domain(self) -> Domain:
        return SQUARABLE

    def log_density(self, columns: Integers) -> LogDensity:
        means = np.array(self.means)
        if self.variances is None:
            return _correlated(columns, means, np.array(self.covariances))
        variances = np.array(self.variances).T
        offsets = padded(-0.5 * np.log(2 * pi * variances), -inf)
        planes = np.stack([offsets, padded(means.T), padded((2 * variances) ** -0.5, 1.0)], axis=1)
        return functools.partial(
            densities.gaussian_or_t(lanes_for(len(means)), False), columns, planes
        )

    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        noise = random.standard_normal((len(path), len(self.features)))
        if self.variances is not None:
            noise *= np.sqrt(self.variances)[path]
        for state, matrix in enumerate(self.covariances or ()):
            noise[path == state] = noise[path == state] @ np.linalg.cholesky(matrix).T
        return np.array(self.means)[path] + noise  # type: ignore[no-any-return]

    def levels(self) -> Floats:
        return np.array(self.means)

    def is_tied(self) -> bool | None:
        if self.covariances is None:
            return None
        return all(matrix == self.covariances[0] for matrix in self.covariances)

    def collapsed(self, floors: Floats) -> Flags:
        return _on_floor(self.spreads(), floors)

    def spreads(self) -> Floats:
        """[state, feature] variances, whichever way they are stored."""
        if self.variances is None:
            return np.array(self.covariances).diagonal(0, 1, 2)
        return np.array(self.variances)

    @classmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        names = [feature.name for feature in features]
        # A sample is enough: the update replaces these values in every state that has steps.
        some = evidence.x[:: 1 + len(evidence.x) // 2000]
        some = evidence.x if np.isnan(some).all(axis=0).any() else some
        overall = np.tile(np.nanmean(some, axis=0), (evidence.states, 1))
        spread = np.tile(np.nanvar(some, axis=0) + evidence.floors, (evidence.states, 1))
        blank = cls(features=names, means=overall.tolist(), variances=spread.tolist())
        fitted = blank.updated(evidence)
        if not structure.full:
            return fitted
        matrices = fitted.spreads()[:, :, None] * np.eye(len(features))
        return fitted.replaced(variances=None, covariances=matrices).updated(evidence)

    def updated(self, evidence: Evidence) -> Self:
        if self.variances is None:
            return self._with_covariances(evidence)
        mass, means, variances = evidence.moments(np.array(self.means))
        if evidence.tied:
            variances = ratio((mass * variances).sum(axis=0), mass.sum(axis=0), self.variances)
        else:
            variances = ratio(mass * variances, mass, self.variances)
        return self.replaced(means=means, variances=np.maximum(variances, evidence.floors))

    def _with_covariances(self, evidence: Evidence) -> Self:
        """Missing values count as their distribution given the rest of the row."""
        states, size = evidence.states, len(self.features)
        centres, old = np.array(self.means), np.array(self.covariances)
        mass = np.zeros((states, 1))
        first = np.zeros((states, size))
        second = np.zeros_like(old)
        for seen, rows in _patterns(evidence.x):
            x = np.ascontiguousarray(evidence.x[rows][:, seen])
            weights = evidence.weights[rows]
            observed = Evidence(x, weights, states, evidence.floors)
            weight, means, _ = observed.moments(centres[:, seen])
            scatter = _scatter(x, weights, centres[:, seen])
            regression = np.linalg.solve(old[:, seen][:, :, seen], old[:, seen]).mT
            mass += weight[:, :1]
            first += (regression @ (weight * (means - centres[:, seen]))[:, :, None])[:, :, 0]
            second += regression @ scatter @ regression.mT
            if not seen.all():
                second += weight[:, :1, None] * (old - regression @ old[:, seen])
        shift = ratio(first, mass, 0.0)
        second -= first[:, :, None] * shift[:, None, :]
        if evidence.tied:
            matrices = ratio(second.sum(axis=0), mass.sum(), old)
        else:
            matrices = ratio(second, mass[:, :, None], old)
        return self.replaced(means=centres + shift, covariances=_floored(matrices, evidence.floors))

    def smoothed(self, evidence: Evidence) -> Self:
        extra = widening(self.levels(), self.spreads(), evidence)
        if self.variances is not None:
            return self.replaced(variances=self.spreads() + extra)
        diagonal = extra[:, :, None] * np.eye(len(self.features))
        return self.replaced(covariances=np.array(self.covariances) + diagonal)


def _scatter(x: Floats, weights: Floats, centres: Floats) -> Floats:
    """[state, feature, feature]: the weighted products of deviations."""
    states, size = centres.shape
    if size > _MANY_FEATURES:
        scaled = ((x - centre) * np.sqrt(weights[:, [n]]) for n, centre in enumerate(centres))
        return np.stack([deviations.T @ deviations for deviations in scaled])
    sums = np.zeros((size, size, weights.shape[1]))
    moments.products(lanes_for(states))(x, weights, padded(centres.T), sums)
    lower = sums.transpose(2, 0, 1)[:states]
    return lower + np.tril(lower, -1).mT


def _on_floor(variances: Floats, floors: Floats) -> Flags:
    return variances <= floors * 1.001


def widening(means: Floats, variances: Floats, evidence: Evidence) -> Floats:
    """Variance to add where a state only ever showed one value, such as 0 W.

    Its deviation becomes a twentieth of the way to the nearest other state, so that a reading just
    off that value does not go to a distant state only because that one is broad.
    """
    nearest = np.zeros_like(means)
    floors = evidence.floors
    for state, feature in np.argwhere(_on_floor(variances, floors)):
        if not _is_one_value(evidence.x[:, feature], evidence.weights[:, state]):
            continue
        distances = np.abs(means[:, feature] - means[state, feature])
        others = distances[distances**2 > floors[feature]]
        nearest[state, feature] = others.min() if len(others) else 0.0
    return np.maximum((nearest / 20) ** 2 - variances, 0.0)


def _is_one_value(values: Floats, weights: Floats) -> bool:
    """Whether nine in ten of a state's readings are the same. If not, it is only quiet."""
    own = values[(weights >= 0.5) & ~np.isnan(values)]
    return not len(own) or bool((own == np.median(own)).mean() >= 0.9)


def _floored(matrices: Floats, floors: Floats) -> Floats:
    """The nearest covariances with at least the floor's variance in every direction."""
    units = np.sqrt(np.outer(floors, floors))
    if checks.is_positive_definite(matrices / units - np.eye(len(floors))):  # which is far quicker
        return (matrices + matrices.mT) / 2
    values, vectors = np.linalg.eigh(matrices / units)
    lifted = matrices + (vectors * np.maximum(1 - values, 0)[:, None, :]) @ vectors.mT * units
    return (lifted + lifted.mT) / 2  # type: ignore[no-any-return]


def _require_covariance(place: str, matrix: Floats) -> None:
    deviations = np.sqrt(matrix.diagonal())
    correlations = matrix / deviations / deviations[:, None]
    if not np.allclose(correlations, correlations.T, rtol=0, atol=1e-6):
        raise ValueError(f"{place} is not symmetric; entry [i][j] must equal entry [j][i]")
    if not checks.is_positive_definite(matrix):
        raise ValueError(f"{place} is not positive definite; raise its diagonal or shrink the rest")


def _patterns(x: Floats) -> Iterator[tuple[Flags, Any]]:
    """Each set of features that some rows have, and those rows."""
    missing = np.isnan(x)
    if len(x) == 1 or not missing.any():
        groups: list[Any] = [(~missing[0], slice(None))] if len(x) else []
    else:
        order = np.lexsort(np.packbits(missing, axis=1).T)
        changes = np.flatnonzero((missing[order[1:]] != missing[order[:-1]]).any(axis=1))
        groups = [(~missing[rows[0]], rows) for rows in np.split(order, changes + 1)]
    return (group for group in groups if group[0].any())


def _correlated(columns: Integers, means: Floats, covariances: Floats) -> LogDensity:
    """Rows with missing values are scored by the marginal of what they have."""
    lanes = lanes_for(len(means))
    kernel, spare_size = correlated.whitened(lanes), correlated.spare_size(len(columns), lanes)
    roots = np.linalg.cholesky(covariances)

    @functools.lru_cache(maxsize=max(2, (8 << 20) // covariances.size))
    def marginal(pattern: bytes) -> tuple[Integers, Floats]:
        seen = np.frombuffer(pattern, np.bool_)
        factors = roots
        if not seen.all():  # unlike a second Cholesky, this cannot fail on a nearly singular matrix
            factors = np.linalg.qr(roots[:, seen].mT).R.mT
            factors = factors * np.sign(factors.diagonal(0, 1, 2))[:, None, :]
        size = factors.shape[1]
        offsets = -np.log(factors.diagonal(0, 1, 2)).sum(axis=1) - size * log(2 * pi) / 2
        whitening = np.linalg.inv(factors)[:, *np.tril_indices(size)] * 0.5**0.5
        rows = [padded(offsets[None], -inf), padded(means[:, seen].T), padded(whitening.T)]
        by_tile = np.concatenate(rows).reshape(-1, width_for(len(means)) // lanes, lanes)
        return columns[seen], aligned_copy(by_tile.transpose(1, 0, 2))

    complete = marginal(b"\1" * len(columns))

    def log_density(x: Floats, table: Floats) -> None:
        spare = aligned(spare_size) if len(x) > 1 else np.empty(spare_size)
        if not kernel(*complete, x, table, spare):
            return
        left = np.flatnonzero(np.isnan(x[:, columns]).sum(axis=1) > correlated.MOST_MISSING)
        for seen, rows in _patterns(x[left][:, columns]):
            part = table[left[rows]]
            kernel(*marginal(seen.tobytes()), x[left[rows]], part, spare)
            table[left[rows]] = part

    return log_density
