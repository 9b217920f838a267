"""The hour that local time goes through twice, and the one that it skips.

In a file, the order of the rows says which pass a time is in.
"""

from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NONE = timedelta()
_QUARTER = 900 * SECOND  # clocks change only on a quarter of an hour
_HOUR = 3600 * SECOND
_DISORDER = 60 * SECOND  # a row that is less out of order is in the same pass


class Passes:
    """Takes a file's chunks in turn. Their times were all read as of the first pass."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._stride: int | None = None  # from one time to the next; negative if newest first
        self._last: dict[Hashable, int] = {}  # by series: its last time in a repeated hour

    def settle(self, times: Integers, series: Sequence[Hashable]) -> Integers:
        """`series` says whose each row is, since each series has an order of its own."""
        known = times[times != NEVER]
        strides = np.diff(known)
        if self._stride is None and strides.any():
            self._stride = int(np.median(strides[strides != 0]))
        quarters = np.unique(known // _QUARTER).tolist()
        shifts = {quarter: shift for quarter in quarters if (shift := self._repeat(quarter))}
        settled = times.copy()
        for row in np.flatnonzero(np.isin(times // _QUARTER, list(shifts))).tolist():
            first = int(times[row])
            second = first + shifts[first // _QUARTER]
            chosen = self._choose(first, second, self._last.get(series[row]))
            settled[row] = self._last[series[row]] = chosen
        return settled

    def _repeat(self, quarter: int) -> int:
        """How much later the same local time comes again, or 0."""
        local = (_EPOCH + timedelta(microseconds=quarter * _QUARTER)).astimezone(self._zone)
        again = local.replace(fold=1).astimezone(UTC) - local.astimezone(UTC)
        return again // timedelta(microseconds=1)

    def _choose(self, first: int, second: int, last: int | None) -> int:
        stride = self._stride or 0
        sooner, later = (first, second) if stride >= 0 else (second, first)  # in the file
        if last is None:
            return sooner
        if sooner == last:  # a repeat, unless there is only one row in each pass
            return later if abs(stride) >= second - first else sooner
        step_back = last - sooner if stride >= 0 else sooner - last
        return later if step_back > _DISORDER else sooner


def rows_after_a_leap(times: Integers, zone: tzinfo) -> Integers:
    """Those in the hour after clocks were put forward. A time that they skipped falls there too."""

    def offset(microseconds: int) -> timedelta:
        return (_EPOCH + timedelta(microseconds=microseconds)).astimezone(zone).utcoffset() or _NONE

    starts = (np.unique(times[times != NEVER] // _QUARTER) * _QUARTER).tolist()
    after = [start // _QUARTER for start in starts if offset(start) > offset(start - _HOUR)]
    return np.flatnonzero(np.isin(times // _QUARTER, after))


def repeated_either_way(times: Integers) -> int | None:
    """Also where the newest row comes first."""
    if (row := _looks_repeated(times[::-1])) is not None:
        return len(times) - row
    return _looks_repeated(times)


def _looks_repeated(times: Integers) -> int | None:
    """The row at which times that were read as UTC go back as only a local clock does.

    That is by most of an hour, within one hour of a Sunday night in spring or autumn.
    """
    back = np.flatnonzero(np.diff(times) < 0)
    if len(back) > 1 + len(times) // 100:
        return None  # the rows are in no order
    for row in back.tolist():
        before, after = int(times[row]), int(times[row + 1])
        if after == NEVER or before // _HOUR != after // _HOUR or before - after <= _HOUR // 2:
            continue
        moment = _EPOCH + timedelta(microseconds=after)
        if moment.isoweekday() == 7 and moment.hour < 4 and moment.month in (3, 4, 9, 10, 11):
            return int(row) + 1
    return None
