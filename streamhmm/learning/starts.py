"""First guesses at each step's state. Baum-Welch finds only the optimum nearest its start."""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.learning.training_set import TrainingSet

_COLUMN_STARTS = 8
_CLUSTER_SAMPLE = 5000
_OFTEN_MISSING = 0.4


def first_paths(data: TrainingSet, states: int, seed: int) -> list[Callable[[], Integers]]:
    """Each is worked out when it is called, on any thread, and depends only on the seed."""
    random = np.random.default_rng(seed)
    points, numeric = _standardised(data)
    columns = np.sort(random.permutation(numeric)[:_COLUMN_STARTS])
    starts = [partial(_quantiles, points[:, column], states) for column in columns]
    if numeric:
        overall = _main_axis if numeric > 1 else _distinct
        starts.append(partial(overall, points[:, :numeric], states))
    # States persist, so a sum over neighbouring steps separates them better than one reading.
    spans = [27, 9, 3, 1, 1, 1, 1] if numeric else [3, 9, 27] * 3
    seeded = zip(spans, random.spawn(len(spans)), strict=True)
    # The slowest first, so that threads end together.
    return [*(partial(_clusters, points, states, span, own) for span, own in seeded), *starts]


def _main_axis(points: Floats, states: int) -> Integers:
    return _quantiles(points @ np.linalg.eigh(points.T @ points)[1][:, -1], states)


def _distinct(points: Floats, states: int) -> Integers:
    """Quantiles of the distinct values, for data where most rows have one value, such as 0 W."""
    values, which = np.unique(points[:, 0], return_inverse=True)
    return _quantiles(values, states)[which]


def _standardised(data: TrainingSet) -> tuple[Floats, int]:
    """Numbers in deviations with missing ones at the mean, then symbols as indicator columns."""
    numbers, indicators = [], []
    for group, part in zip(data.groups, data.parts, strict=True):
        if group.family.symbolic:
            counts = np.bincount(part[~np.isnan(part)].astype(np.int64))
            indicators.append(part == np.argsort(-counts, kind="stable")[:64])
            continue
        if group.family.heavy_tailed:
            part = part.clip(*np.nanquantile(part, [0.025, 0.975], axis=0))
        columns = part.T.copy()  # numpy reduces along rows of a narrow table slowly
        for column in columns:
            missing = np.isnan(column)
            if missing.mean() > _OFTEN_MISSING:
                column[:] = _held(column)
                missing = np.isnan(column)
            column -= column.mean(where=~missing) if missing.any() else column.mean()
            column[missing] = 0
            column /= np.sqrt(np.einsum("t,t", column, column) / len(column)) + 1e-300
        numbers.append(columns.T)
    numeric = sum(part.shape[1] for part in numbers)
    return np.hstack([*numbers, *indicators], dtype=np.float64), numeric


def _held(values: Floats) -> Floats:
    """Where sensors report by turns, the mean in each gap would suggest states that alternate."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    return values[latest]


def _quantiles(values: Floats, states: int) -> Integers:
    path = np.empty(len(values), np.int64)
    path[np.argsort(values, kind="stable")] = np.arange(len(values)) * states // len(values)
    return path


def _clusters(points: Floats, states: int, span: int, random: np.random.Generator) -> Integers:
    """k-means on sums over `span` steps, from centres drawn far apart."""
    if span > 1:
        sums = np.cumsum(np.pad(points, ((span // 2 + 1, span // 2), (0, 0))), axis=0)
        points = sums[span:] - sums[:-span]
    some = points[random.choice(len(points), min(len(points), _CLUSTER_SAMPLE), replace=False)]
    centres, distances = np.repeat(some[:1], states, axis=0), np.full(len(some), np.inf)
    for k in range(1, states):
        distances = np.minimum(distances, ((some - centres[k - 1]) ** 2).sum(axis=1) + 1e-12)
        centres[k] = some[random.choice(len(some), p=distances / distances.sum())]
    for _ in range(8):
        members = np.eye(states)[_nearest(some, centres)]
        centres = (members.T @ some + 1e-9 * centres) / (members.sum(axis=0)[:, None] + 1e-9)
    return _nearest(points, centres)


def _nearest(points: Floats, centres: Floats) -> Integers:
    return (np.einsum("td,sd->ts", points, centres) - (centres**2).sum(axis=1) / 2).argmax(axis=1)  # type: ignore[no-any-return]
