"""First guesses at each step's state. Baum-Welch only climbs the hill that it starts on."""

from collections.abc import Iterator

import numpy as np

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.learning.problem import Problem

_COLUMN_STARTS, _CLUSTER_STARTS, _STRETCH_STARTS = 8, 4, 3
_CLUSTER_SAMPLE = 5000


def first_paths(problem: Problem, states: int, seed: int) -> Iterator[Integers]:
    random = np.random.default_rng(seed)
    points, numeric = _standardised(problem)
    if numeric > 1:
        axis = np.linalg.eigh(points[:, :numeric].T @ points[:, :numeric])[1][:, -1]
        yield _quantiles(points[:, :numeric] @ axis, states)
    for column in np.sort(random.permutation(numeric)[:_COLUMN_STARTS]):
        yield _quantiles(points[:, column], states)
    if (
        numeric == 1
    ):  # where most rows read the same, as on a plug, quantiles of rows all fall there
        values, which = np.unique(points[:, 0], return_inverse=True)
        yield _quantiles(values, states)[which]
    for _ in range(_CLUSTER_STARTS if numeric else 0):
        yield _clusters(points, states, random)
    # States last, so a neighbourhood in time says more of one than a lone symbol does.
    for number in range(_STRETCH_STARTS * (1 if numeric else 3)):
        span = min(len(points), (3, 9, 27)[number % 3])
        sums = np.cumsum(np.pad(points, ((span // 2 + 1, (span - 1) // 2), (0, 0))), axis=0)
        yield _clusters(sums[span:] - sums[:-span], states, random)


def _standardised(problem: Problem) -> tuple[Floats, int]:
    """Numbers in deviations with missing ones at the mean, then symbols as indicator columns."""
    numbers, indicators = [], []
    for group, part in zip(problem.groups, problem.parts, strict=True):
        if group.kind == "categorical":
            counts = np.bincount(part[~np.isnan(part)].astype(np.int64))
            indicators.append(part == np.argsort(-counts, kind="stable")[:64])
            continue
        if group.kind == "student_t":
            part = part.clip(*np.nanquantile(part, [0.025, 0.975], axis=0))
        numbers.append(
            np.nan_to_num((part - np.nanmean(part, axis=0)) / (np.nanstd(part, axis=0) + 1e-300))
        )
    return np.hstack([*numbers, *indicators], dtype=np.float64), sum(
        part.shape[1] for part in numbers
    )


def _quantiles(values: Floats, states: int) -> Integers:
    path = np.empty(len(values), np.int64)
    path[np.argsort(values, kind="stable")] = np.arange(len(values)) * states // len(values)
    return path


def _clusters(points: Floats, states: int, random: np.random.Generator) -> Integers:
    """k-means, from centres drawn far apart."""
    some = points[random.permutation(len(points))[:_CLUSTER_SAMPLE]]
    centres, distances = np.repeat(some[:1], states, axis=0), np.full(len(some), np.inf)
    for k in range(1, states):
        distances = np.minimum(distances, ((some - centres[k - 1]) ** 2).sum(axis=1) + 1e-12)
        centres[k] = some[random.choice(len(some), p=distances / distances.sum())]
    for _ in range(8):
        members = np.eye(states)[_nearest(some, centres)]
        centres = (members.T @ some + 1e-9 * centres) / (members.sum(axis=0)[:, None] + 1e-9)
    return _nearest(points, centres)


def _nearest(points: Floats, centres: Floats) -> Integers:
    return (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)  # type: ignore[no-any-return]
