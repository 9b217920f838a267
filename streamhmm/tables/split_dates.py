"""A date whose year, month and day each have a column, as have its hour, minute and second."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.tables.cells import loose

_DATE_NAMES = ["y+|yr|year", "mo|mon|mnth|month", "dd?|dy|day"]
_CLOCK_PARTS = [  # its names, its largest value, and its seconds
    ("hh?|hr|hour", 24, 3600),
    ("mm?|mi|mn|min|minute", 59, 60),
    ("ss?|sec|second", 59, 1),
]
_WHOLE = re.compile(r"\s*\d{1,4}(\.0)?\s*", re.ASCII)
_FIRST_YEAR = 1900
_DAY = 86400


def find(
    names: Sequence[str], samples: Sequence[Sequence[str]], free: Sequence[int], clock: int | None
) -> list[int]:
    """The year's, the month's and the day's, and then the hour's and so on, or else the `clock`.

    In any language, they are neighbours under which time runs one way. `clock` has times of day.
    """
    numbers = {
        column: np.array([int(float(cell)) for cell in samples[column]])
        for column in free
        if samples[column] and all(map(_WHOLE.fullmatch, samples[column]))
    }
    for columns, is_named in _candidates(names, numbers):
        times = _midnights(*(numbers[column] for column in columns))
        if times is None or not (is_named or _runs_one_way(times)):
            continue
        rest = [clock] if clock is not None else _clock(names, numbers, max(columns) + 1, times)
        day_changes = np.ptp(numbers[columns[2]]) > 0
        if is_named or day_changes or (rest and columns == sorted(columns)):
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
    names: Sequence[str], numbers: dict[int, Integers], first: int, times: Integers
) -> list[int]:
    """The columns from the `first` on that make the times finer."""
    found = []
    for column, (spelling, most, seconds) in enumerate(_CLOCK_PARTS, first):
        if column not in numbers or numbers[column].max() > most:
            break
        finer = times + seconds * numbers[column]
        is_named = bool(re.fullmatch(spelling, loose(names[column])))
        if len(np.unique(finer)) == len(np.unique(times)):
            fits = is_named and np.ptp(numbers[column]) == 0
        else:
            fits = _runs_one_way(finer) and (is_named or _goes_round(times, finer))
        if not fits:
            break
        found.append(column)
        times = finer
    return found


def _runs_one_way(times: Integers) -> bool:
    signs = np.sign(np.diff(times))
    return bool(abs(signs.sum()) >= 0.8 * np.count_nonzero(signs))


def _goes_round(times: Integers, finer: Integers) -> bool:
    """Minutes lead on into the next hour. The numbers of three devices would leave a gap."""
    steps, turns = np.abs(np.diff(finer)), np.diff(times) != 0
    within = steps[~turns & (steps > 0)]
    if not len(within):
        return False
    return not turns.any() or bool(np.median(steps[turns]) <= 3 * np.median(within))
