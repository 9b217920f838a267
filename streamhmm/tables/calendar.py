"""Columns that only repeat the calendar. A model would take weekdays or years for its states."""

import re
from collections.abc import Sequence

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.observations import Feature
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND
from streamhmm.tables.cells import loose

_NAMES = re.compile(
    "(year|yr|season|quarter|month|mnth|week|weekday|day|hour|minute|second)"
    "(name|number|of(the)?(day|week|month|year))?"
    "|(is)?weekend|dow|doy"
)
_HOUR = 3600 * SECOND
_DAY = 24 * _HOUR
_ZONES = range(-12, 14)  # hours ahead of the times, as they were read
_UNLIKELY = 0.01
_MOST_STREAMS, _MOST_ROWS = 3, 100_000  # that are looked at


def calendar_columns(
    features: Sequence[Feature], streams: Sequence[Batch], among: list[int]
) -> list[int]:
    """By their names, or in any language by their values in the longest streams."""
    longest = sorted(streams, key=len, reverse=True)[:_MOST_STREAMS]
    longest = [rows for rows in longest if 2 * len(rows) >= len(longest[0])]
    named = [n for n in among if _is_named_so(features[n].name, longest[0].values[:, n])]
    rest = [n for n in among if n not in named]
    following = [
        n for n in rest if all(_follows(features[n], r.values[:, n], r.times) for r in longest)
    ]
    # A timer's readings may be all that there is.
    return named if following == rest else sorted(named + following)


def _is_named_so(name: str, values: Floats) -> bool:
    return bool(_NAMES.fullmatch(loose(name))) and not (values[np.isfinite(values)] % 1).any()


def _follows(feature: Feature, values: Floats, times: Integers | None) -> bool:
    if times is None:
        return False
    rows = np.flatnonzero(np.isfinite(values) & (times != NEVER))
    if len(rows) < 2:
        return False
    values, times = values[rows], times[rows]
    if _follows_the_clock(values[:_MOST_ROWS], times[:_MOST_ROWS]):
        return True
    changes = np.flatnonzero(np.diff(values))
    dates = _dates_that_it_keeps_to(changes, times)
    if dates is None:
        return False
    # A reading that is taken once a day also keeps to them.
    after = values[changes + 1]
    counts = feature.symbols is not None or bool(
        np.all((after == values[changes] + 1) | (after == 0) | (after == 1))
    )
    misses_none = len(changes) + 1 >= 0.9 * dates  # its zone may have one less
    return (counts and misses_none) or _repeats_weekly(values, times)


def _repeats_weekly(values: Floats, times: Integers) -> bool:
    """But for the hour that summer time shifts."""
    later = np.searchsorted(times, times + 7 * _DAY)
    known = later < len(times)
    if np.ptp(times) < 13 * _DAY or not known.any():
        return False
    return bool(np.mean(values[later[known]] == values[known]) > 0.98)


def _follows_the_clock(values: Floats, times: Integers) -> bool:
    """Day after day, each time of day has the same value, which is one of many."""
    _, first, which = np.unique(times % _DAY, return_index=True, return_inverse=True)
    if len(times) < 3 * len(first) or np.ptp(times) < 2 * _DAY:
        return False
    return np.array_equal(values, values[first][which]) and len(np.unique(values)) >= 8


def _dates_that_it_keeps_to(changes: Integers, times: Integers) -> int | None:
    """How many days, months or years begin, if it changes only then, and not by chance."""
    if not 0 < len(changes) <= np.ptp(times) // _DAY + 1:
        return None
    before, after = times[changes], times[changes + 1]
    for unit in "YMD":
        beginnings = int(np.ptp(_counted(np.array([times.min(), times.max()]), unit)))
        share = min(1, max(1, beginnings) / (len(times) - 1))  # of rows
        if share ** len(changes) < _UNLIKELY and _begins(before, after, unit, 0).all():
            return beginnings
        # Trying every zone, in summer and in winter, gives chance more tries.
        by_chance = len(_ZONES) * min(1, 2 * share) ** len(changes)
        for hours in _ZONES if len(changes) > 1 and by_chance < _UNLIKELY else ():
            in_winter = _begins(before, after, unit, hours)
            if (in_winter | _begins(before, after, unit, hours + 1)).all():
                return beginnings
    return None


def _begins(before: Integers, after: Integers, unit: str, hours: int) -> Flags:
    found: Flags = _counted(before + hours * _HOUR, unit) != _counted(after + hours * _HOUR, unit)
    return found


def _counted(times: Integers, unit: str) -> Integers:
    """Years, months or days since 1970."""
    return times.astype("M8[us]").astype(f"M8[{unit}]").astype(np.int64)
