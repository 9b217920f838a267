"""How often a recording's features report, and the time grid that suits it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import MAX_GAP_TICKS
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND

_ROUND_PERIODS = [0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
_ROUND_PERIODS += [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 1440)]


def _intervals(streams: Sequence[Batch], feature: int | None) -> Floats:
    """Seconds between one feature's reports, or between any."""
    found = [np.zeros(0)]
    for rows in streams:
        if rows.times is not None:
            times = rows.times if feature is None else rows.times[rows.values[:, feature] != ABSENT]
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


def _rest(streams: Sequence[Batch], feature: int) -> float:
    """The longest silence of a device that reports only on change, or 0.

    It falls silent more than once after one value, such as 0 W, which it never sends twice running.
    """
    reports = [np.zeros((3, 0))]  # each value, the next, and the wait between them
    for rows in streams:
        if rows.times is not None:
            said = rows.values[:, feature] != ABSENT
            values = rows.values[said, feature]
            reports.append(np.array([values[:-1], values[1:], np.diff(rows.times[said]) / SECOND]))
    value, following, wait = np.concatenate(reports, axis=1)
    long = wait > _longest_ordinary(np.sort(wait[wait > 0]))
    before, counts = np.unique(value[long & ~np.isnan(value)], return_counts=True)
    resting = np.setdiff1d(before[counts > 1], value[value == following])
    return float(wait[np.isin(value, resting)].max(initial=0))


def _reports_only_changes(streams: Sequence[Batch], feature: int) -> bool:
    """Whether it seldom says the same twice running. It may, as after a restart."""
    reports = [rows.values[rows.values[:, feature] != ABSENT, feature] for rows in streams]
    repeats = np.concatenate([values[1:] == values[:-1] for values in reports])
    return bool(5 * np.count_nonzero(repeats) <= len(repeats))


def timing_for(
    streams: Sequence[Batch], symbolic: Mapping[str, bool], period: float, gap: float | None
) -> dict[str, Any]:
    """A model's `period`, `gap` and `stale_after`. A value outlives two lost reports.

    The silence of a sensor that reports only on change is no sign of a fault, so it gets no limit.
    """
    rests = [_rest(streams, n) for n in range(len(symbolic))]
    paces = [max(_longest_ordinary(_intervals(streams, n)), rest) for n, rest in enumerate(rests)]
    longest = max(_longest_ordinary(_intervals(streams, None)), min(paces))
    chosen = gap or min(_tidy(max(10 * period, 6 * longest)), MAX_GAP_TICKS * period * 0.999)
    stale_after = {}
    for n, (name, is_symbol) in enumerate(symbolic.items()):
        limit = _tidy(3 * max(paces[n], period)) if paces[n] and not gap else chosen
        if is_symbol:
            is_limited = not _reports_only_changes(streams, n)
        else:  # a number with no limit of its own is held for the gap
            is_limited = not rests[n] or limit > chosen
        if is_limited:
            stale_after[name] = limit
    return {"period": period, "gap": chosen, "stale_after": stale_after or None}


def proposed_period(streams: Sequence[Batch], features: int) -> float | None:
    """None if rows are evenly spaced and whole, so that each may as well be a step."""
    said = [rows.values[:, :features] != ABSENT for rows in streams]
    read = [
        replace(rows, times=rows.times[own.any(axis=1)])
        for rows, own in zip(streams, said, strict=True)
        if rows.times is not None
    ]
    intervals, every = _intervals(read, None), _intervals(streams, None)
    if len(intervals) < 10:
        return None
    usual = np.median(intervals)
    ordinary = intervals[intervals <= _longest_ordinary(intervals)]
    uneven = ordinary[np.abs(ordinary / usual - 1) > 0.25].sum() > 0.1 * ordinary.sum()
    if len(every) > len(
        intervals
    ):  # a row with no reading, such as a logger's event, is a step too
        uneven |= np.mean(every < 0.75 * usual) > 0.05
    rows_read = np.concatenate([own[own.any(axis=1)] for own in said])
    if 1 - rows_read.mean() > 0.3:
        each = [own for n in range(features) if len(own := _intervals(streams, n))]
        busiest = max(map(len, each), default=0)
        usual = min((np.median(own) for own in each if 5 * len(own) >= busiest), default=usual)
        uneven = True
    return _rounded(usual) if uneven else None


def busy_period(streams: Sequence[Batch]) -> float:
    """About the pace at which a machine reports while it runs, but no less than 10 seconds.

    With shorter steps, a classifier's windows would not reach across a cycle.
    """
    intervals = _intervals(streams, None)
    return _rounded(max(10.0, np.quantile(intervals, 0.25) if len(intervals) else 0))


def _rounded(seconds: float) -> float:
    return min(_ROUND_PERIODS, key=lambda period: abs(np.log(period / seconds)))


def _tidy(seconds: float) -> float:
    return min(float(f"{seconds:.3g}"), 1e9)
