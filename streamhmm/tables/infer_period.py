"""How often a recording's features report, and the time grid that suits it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import MAX_GAP_TICKS
from streamhmm.readings.times import SECOND
from streamhmm.tables.steps import Run

_ROUND_PERIODS = [
    0.001,
    0.01,
    0.1,
    0.2,
    0.5,
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    86400,
]


def _intervals(runs: Sequence[Run], feature: int | None) -> Floats:
    """Seconds between one feature's reports, or between any."""
    found = [np.zeros(0)]
    for run in runs:
        if run.times is not None:
            times = run.times if feature is None else run.times[run.values[:, feature] != ABSENT]
            found.append(np.diff(times) / SECOND)
    intervals = np.concatenate(found)
    return np.sort(intervals[(intervals > 0) & (intervals < 1e9)])


def _longest_ordinary(intervals: Floats) -> float:
    """The longest interval that is no outage.

    A device may have several paces, as when it is busy and idle. A pace is ordinary if it comes
    again and again: at least five intervals within a factor of two, and one in ten thousand.
    """
    alike = np.arange(1, len(intervals) + 1) - np.searchsorted(intervals, intervals / 2)
    ordinary = intervals[alike >= max(5, len(intervals) // 10_000)]
    return float(ordinary[-1] if len(ordinary) else intervals[-1] if len(intervals) else 0)


def _rest(runs: Sequence[Run], feature: int) -> float:
    """The longest silence of a device that reports only on change, or 0.

    It falls silent more than once after one value, such as 0 W, which it never sends twice running.
    """
    values, nexts, waits = [np.zeros(0)], [np.zeros(0)], [np.zeros(0)]
    for run in runs:
        if run.times is not None:
            said = run.values[:, feature] != ABSENT
            values.append(run.values[said, feature][:-1])
            nexts.append(run.values[said, feature][1:])
            waits.append(np.diff(run.times[said]) / SECOND)
    value, following, wait = (np.concatenate(parts) for parts in (values, nexts, waits))
    long = wait > _longest_ordinary(np.sort(wait[wait > 0]))
    before, counts = np.unique(value[long & ~np.isnan(value)], return_counts=True)
    resting = np.setdiff1d(before[counts > 1], value[value == following])
    return float(wait[np.isin(value, resting)].max(initial=0))


def timing_for(runs: Sequence[Run], names: Sequence[str], period: float) -> dict[str, Any]:
    """A model's `period`, `gap` and `stale_after`. A value outlives two lost reports."""
    paces = [max(_longest_ordinary(_intervals(runs, n)), _rest(runs, n)) for n in range(len(names))]
    longest = max(_longest_ordinary(_intervals(runs, None)), min(paces))
    gap = min(_tidy(max(10 * period, 6 * longest)), MAX_GAP_TICKS * period * 0.999)
    stale = [_tidy(3 * max(pace, period)) if pace else gap for pace in paces]
    return {"period": period, "gap": gap, "stale_after": dict(zip(names, stale, strict=True))}


def proposed_period(runs: Sequence[Run], features: int) -> float | None:
    """None if rows are evenly spaced and whole, so that each may as well be a step."""
    intervals = _intervals(runs, None)
    if len(intervals) < 10:
        return None
    usual = np.median(intervals)
    ordinary = intervals[intervals <= _longest_ordinary(intervals)]
    uneven = ordinary[np.abs(ordinary / usual - 1) > 0.25].sum() > 0.1 * ordinary.sum()
    if np.mean([(run.values[:, :features] == ABSENT).mean() for run in runs]) > 0.3:
        each = (_intervals(runs, n) for n in range(features))
        usual, uneven = min((np.median(own) for own in each if len(own)), default=usual), True
    return min(_ROUND_PERIODS, key=lambda period: abs(np.log(period / usual))) if uneven else None


def _tidy(seconds: float) -> float:
    return min(float(f"{seconds:.3g}"), 1e9)
