"""The least variance that a state may have, so that none collapses onto one value."""

import numpy as np

from streamhmm.kernels.packing import Floats

SAMPLE = 10_000  # values that show a column's scale


def variance_floors(x: Floats) -> Floats:
    """For each column, the larger of a millionth of its variance and its resolution squared."""
    samples = x[:: 1 + len(x) // SAMPLE].T.copy()
    samples.sort()
    return np.array([_floor(sample, column) for sample, column in zip(samples, x.T, strict=True)])


def _floor(sample: Floats, column: Floats) -> float:
    values = sample[: sample.searchsorted(np.nan)]
    if len(values) == 0 or values[0] == values[-1]:
        values = np.sort(column[~np.isnan(column)])
    if len(values) == 0 or values[0] == values[-1]:
        return 1.0
    resolution = _resolution(values)
    tail = len(values) // 40  # glitches must not raise the floor
    clipped = values - values[len(values) // 2]
    clipped[:tail], clipped[-1 - tail :] = clipped[tail], clipped[-1 - tail]
    variance = clipped @ clipped / len(values) - (clipped.sum() / len(values)) ** 2
    return float(max(1e-6 * variance, resolution**2, 1e-200))


def _resolution(values: Floats) -> float:
    """The usual gap between neighbours among sorted values, of which at least two differ."""
    steps = values[1:] - values[:-1]
    rises = np.flatnonzero(steps)
    gaps = steps[rises]
    if len(gaps) < 8:  # these are distances between states, not the sensor's resolution
        return float(gaps.min() / 4)
    ordered = np.sort(gaps)
    crowded = ordered[: len(gaps) // 2]
    if len(gaps) < len(steps):
        # A wide state's readings are sparse. The sensor's steps show where readings crowd.
        repeats = np.diff(rises, prepend=-1, append=len(steps)) > 1
        widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        crowded = np.sort(widths[repeats]) if repeats.sum() >= 3 else crowded
    median = (crowded[len(crowded) // 2] + crowded[(len(crowded) - 1) // 2]) / 2
    return float(min(ordered[len(gaps) // 2], median))
