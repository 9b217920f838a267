"""A date whose year, month and day each have a column, as have its hour, minute and second."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.tables.cells import loose

_DATE_NAMES = ["y+|yr|year", "mo|mon|mnth|month", "dd?|dy|day"]
_CLOCK_NAMES = ["hh?|hr|hours?", "mi|mn|min|minutes?", "ss|sec|seconds?"]
_LARGEST = [24, 59, 59]
_SECONDS = [3600, 60, 1]
_FEWEST_ROWS = 10
_WHOLE = re.compile(r"\s*\d{1,4}(\.0)?\s*", re.ASCII)
_FIRST_YEAR = 1900
_DAY = 86400


def find(
    names: Sequence[str], samples: Sequence[Sequence[str]], free: Sequence[int], clock: int | None
) -> list[int]:
    """The year's, the month's and the day's, and then the hour's and so on, or else the `clock`.

    They count only if they give each row a time of its own, since a part may have been missed.
    `clock` has times of day.
    """
    numbers = {
        column: np.array([int(float(cell)) for cell in samples[column]])
        for column in free
        if len(samples[column]) >= _FEWEST_ROWS and all(map(_WHOLE.fullmatch, samples[column]))
    }
    for columns, is_named in _candidates(names, numbers):
        days = _midnights(*(numbers[column] for column in columns))
        if days is None or not (is_named or _runs_one_way(days)):
            continue
        if not (is_named or columns == sorted(columns) or np.ptp(numbers[columns[2]])):
            continue  # the day could as well be the month
        rest, times = _clock(names, numbers, columns, days)
        if clock is not None and not rest:
            rest = [clock]
            times = days + np.unique(samples[clock], return_inverse=True)[1]
        if _are_distinct(times):
            return columns + rest
    return []


def _candidates(
    names: Sequence[str], numbers: dict[int, Integers]
) -> Iterator[tuple[list[int], bool]]:
    """Columns for a year, a month and a day, and whether their names say so."""
    named = [[c for c in numbers if re.fullmatch(part, loose(names[c]))] for part in _DATE_NAMES]
    if all(named):
        yield [found[0] for found in named], True
    for year in numbers:
        for month, day in (year + 1, year + 2), (year - 1, year - 2), (year - 2, year - 1):
            if month in numbers and day in numbers:
                yield [year, month, day], False


def _midnights(years: Integers, months: Integers, days: Integers) -> Integers | None:
    """In seconds, if all are dates."""
    if years.min() < _FIRST_YEAR or years.max() > date.today().year + 1:
        return None
    try:
        return np.array([_DAY * day.toordinal() for day in map(date, years, months, days)])
    except ValueError:
        return None


def _clock(
    names: Sequence[str], numbers: dict[int, Integers], date_columns: list[int], times: Integers
) -> tuple[list[int], Integers]:
    """The hour's column and so on, and the times with them.

    One whose name does not say so must come next, and be needed to tell the rows apart.
    """
    found: list[int] = []
    for spelling, largest, seconds in zip(_CLOCK_NAMES, _LARGEST, _SECONDS, strict=True):
        if found and names[found[0]] == "hh" and seconds == 60:
            spelling += "|mm"  # which could otherwise be rain
        named = [
            c for c in numbers if c not in date_columns and re.fullmatch(spelling, loose(names[c]))
        ]
        column = named[0] if named else max([*date_columns, *found]) + 1
        if column not in numbers or numbers[column].max() > largest:
            break
        finer = times + seconds * numbers[column]
        if named and not _may_be_a_minimum(column, names):
            fits = _runs_one_way(finer)
        else:
            is_constant = np.ptp(numbers[column]) == 0
            fits = not _are_distinct(times) and (is_constant or _goes_round(times, finer))
        if not fits:
            break
        found.append(column)
        times = finer
    return found, times


def _may_be_a_minimum(column: int, names: Sequence[str]) -> bool:
    return loose(names[column]) == "min" and "max" in map(loose, names)


def _are_distinct(times: Integers) -> bool:
    """Nearly all, since a row may have been written twice."""
    return len(np.unique(times)) >= 0.9 * len(times)


def _runs_one_way(times: Integers) -> bool:
    signs = np.sign(np.diff(times))
    return bool(abs(signs.sum()) >= 0.8 * np.count_nonzero(signs))


def _goes_round(times: Integers, finer: Integers) -> bool:
    """Minutes lead on into the next hour. The numbers of three devices would leave a gap."""
    steps, turns = np.abs(np.diff(finer)), np.diff(times) != 0
    within = steps[~turns & (steps > 0)]
    if not len(within) or not _runs_one_way(finer):
        return False
    return not turns.any() or bool(np.median(steps[turns]) <= 3 * np.median(within))
