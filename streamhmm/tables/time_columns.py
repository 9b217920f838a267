"""Which columns hold the rows' times. A sample is a column's first cells."""

import re
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.readings.values import NUMBER
from streamhmm.tables import cells, dates, headers, split_dates

SAMPLE = 300
Dated = dict[int, tuple[bool, bool]]  # by column: whether it has days, and times of day

_NAMES = ["tst", "time", "timestamp", "datetime", "lastchanged", "lastupdated", "date", "ts"]
_NAMES += ["timestamps", "epoch", "unixtime", "unixtimestamp"]
_NAMES += ["elapsed", "elapsedtime", "timeelapsed", "t", ""]
_LAST_WORDS = {"ts", "time", "timestamp"}
_VAGUE_LAST_WORDS = {"epoch", "at", "clock", "start", "lu"}  # lu is Home Assistant's last_updated
_CLOCK_NAME = re.compile(r"(time|uhrzeit|zeit|tijd|hora|heure)( ?[(\[].*)?")
_ZONE_NAMES = {"tz", "timezone", "utcoffset"}
BARE_CLOCKS = [  # times of day without colons, beside a date
    (r"^([01]?\d|2[0-5])$", r"\1:00"),  # some meters count 25 hours in autumn
    (r"^([012]\d)\.?([0-5]\d)( UTC)?$", r"\1:\2\3"),
    (r"^([012]?\d)\.([0-5]\d)\.([0-5]\d)$", r"\1:\2:\3"),
    (r"^([012]\d)([0-5]\d)([0-5]\d)$", r"\1:\2:\3"),
]
_UNITS = {  # in microseconds
    r"ns|nanos(econds)?": 1e-3,
    r"[uµμ]s|micros(econds)?": 1,
    r"ms(ecs?)?|millis(econds)?": 1e3,
    r"s(ecs?|econds?)?": 1e6,
    r"min(s|utes?)?": 60e6,
    r"h(rs?|ours?)?": 3600e6,
}


def dated_columns(samples: Sequence[Sequence[str]]) -> Dated:
    dated = {}
    for column, sample in enumerate(samples):
        filled = [cell for cell in sample if not cells.is_blank(cell)][:30]
        seen = list(map(dates.time_parts, filled))
        has_days = 2 * sum(day for day, _ in seen) > len(seen)
        has_clocks = 2 * sum(clock for _, clock in seen) > len(seen) or _run_as_clocks(sample)
        if has_days or has_clocks:
            dated[column] = has_days, has_clocks
    return dated


def _run_as_clocks(sample: Sequence[str]) -> bool:
    """Only that tells times such as `16:4:2` from names."""
    if not all(map(dates.ANY_CLOCK.fullmatch, sample)):
        return False
    clocks = [tuple(map(int, cell.split(":"))) for cell in sample[:30]]
    return len(set(clocks)) > 3 and clocks == sorted(clocks)


def find(
    names: Sequence[str], samples: Sequence[Sequence[str]], dated: Dated, features: set[str]
) -> list[int]:
    """One column; a date's and a time of day's, and any of AM and PM; or those of a split date.

    `features` are loose.
    """

    def rank(column: int) -> tuple[bool, int]:
        """A column of one time, such as that of the export, comes last."""
        stem, _ = without_unit(names[column])
        return len(set(samples[column])) == 1, _NAMES.index(stem) if stem in _NAMES else len(_NAMES)

    def blanks(column: int) -> int:
        return sum(map(cells.is_blank, samples[column]))

    def best(has_days: bool, has_clocks: bool) -> list[int]:
        return sorted((n for n in dated if dated[n] == (has_days, has_clocks)), key=rank)[:1]

    free = [n for n, name in enumerate(names) if cells.loose(name) not in features]
    halves = [n for n in free if {cell.strip().lower() for cell in samples[n]} <= {"am", "pm"}][:1]
    counted = sorted((n for n in free if _counts_time(names[n], samples[n])), key=rank)
    if whole := best(True, True):
        is_patchy = counted and blanks(whole[0]) > blanks(counted[0]) + 1
        is_outranked = (
            counted and names_times(names[counted[0]]) and not names_times(names[whole[0]])
        )
        is_coarse = is_outranked and _is_far_finer(samples[counted[0]], samples[whole[0]])
        return counted[:1] if is_patchy or is_coarse else whole + halves
    if not (days := best(True, False)):
        clock = next(iter(best(False, True)), None)
        split = [] if halves else split_dates.find(names, samples, free, clock)
        if split and set(counted) <= set(split):
            return split
        return counted[:1] or [n for n in free if _is_vaguely_named(names[n], samples[n])][:1]
    clocks = best(False, True) or [n for n in free if _is_bare_clock(names[n], samples[n])][:1]
    if clocks:
        return days + clocks + halves
    is_finer = counted and len(set(samples[counted[0]])) > len(set(samples[days[0]]))
    return counted[:1] if is_finer else days


def _is_far_finer(counts: Sequence[str], dated: Sequence[str]) -> bool:
    """As the times of rows are, beside those of their periods."""
    return all(map(is_recent, counts)) and len(set(counts)) > 2 * len(set(dated))


def _is_bare_clock(name: str, sample: Sequence[str]) -> bool:
    forms = [form for form, _ in BARE_CLOCKS]
    if cells.loose(name) in ("hour", "hr"):
        forms = forms[:2]
    elif re.search("time|hhmm|zeit|tijd", name.lower()):
        forms = forms[1:]
    elif not re.match(r"(hora|heure|stunde|uur)\b", name.lower()):
        return False
    filled = [cell.strip() for cell in sample if cell.strip()]
    return bool(filled) and any(all(re.match(form, cell) for cell in filled) for form in forms)


def zone_column(
    names: Sequence[str], samples: Sequence[Sequence[str]]
) -> tuple[int, tzinfo] | None:
    """A column that states each row's zone, and the first that it states."""
    for column, name in enumerate(names):
        for cell in samples[column] if cells.loose(name) in _ZONE_NAMES else ():
            if zone := dates.zone_of_cell(cell):
                return column, zone
    return None


def without_unit(name: str) -> tuple[str, float | None]:
    """A loose name less its unit of time or its zone, and the microseconds in that unit."""
    words = cells.words_of(name)
    for word in words:
        for spelling, microseconds in _UNITS.items():
            if re.fullmatch(spelling, word) and (len(words) > 1 or len(word) > 3):
                return "".join(other for other in words if other not in (word, "in")), microseconds
    return "".join(word for word in words if word != "utc") or name or "?", None


def names_times(name: str) -> bool:
    return without_unit(name)[0] in _NAMES


def numbers_in(sample: Sequence[str]) -> Floats | None:
    """If all of its cells are numbers, under one decimal mark."""
    filled = [cell for cell in sample if not cells.is_blank(cell)]
    for mark in ".,":
        plain = [cells.plain_number(cell, mark).lower() for cell in filled]
        if plain and all(map(NUMBER.fullmatch, plain)):
            return np.array(list(map(float, plain)))
    return None


def _counts_time(name: str, sample: Sequence[str]) -> bool:
    """Small numbers must also run one way: a "time" may be a duration, and "T" a temperature."""
    stem, unit = without_unit(name)
    if re.search("date|datum|time", stem) and all(map(dates.is_compact, sample)):
        return len(set(sample)) > 1
    if stem not in _NAMES:
        return ends_like_a_time(name) and run_from_1970(sample, ties=False)
    if stem == "t" and run_from_1970(sample, ties=True):
        return True
    numbers = numbers_in(sample)
    if numbers is None:
        return False
    if stem not in ("t", "") and numbers.min() > 1e8:
        return True
    steps = np.diff(numbers)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if stem in ("t", "") and not (stem and unit):
        return bool(rises == len(steps) > 8)
    return bool(max(rises, falls) > 3 * min(rises, falls) or len(steps) == 0)


def ends_like_a_time(name: str) -> bool:
    """As `params.ts` and `startTimeNanos` do."""
    words = [w for w in cells.words_of(name) if not any(re.fullmatch(unit, w) for unit in _UNITS)]
    return not _LAST_WORDS.isdisjoint(words[-1:])


def says_when(name: str) -> bool:
    """Whether dates under this name are plainly those of the rows, unlike `last_service`."""
    last_word = cells.words_of(name)[-1:]
    is_named = names_times(name) or ends_like_a_time(name) or headers.names_a_time(name)
    return is_named or not last_word or not _VAGUE_LAST_WORDS.isdisjoint(last_word)


def is_recent(count: str) -> bool:
    """A time from 2014 to 2033, in seconds to nanoseconds since 1970."""
    return bool(re.fullmatch(r"1[4-9]\d{8}(\d{3}){0,3}(\.\d+)?", count.strip()))


def run_from_1970(sample: Sequence[str], ties: bool) -> bool:
    """One way, and in each row. Without `ties`, since the time of the last boot stands still."""
    if not all(map(is_recent, sample)):
        return False
    signs = np.sign(np.diff(list(map(float, sample))))
    return bool(abs(signs.sum()) > 0.8 * (np.count_nonzero(signs) if ties else len(signs)))


def count_steps(numbers: Sequence[str]) -> int:
    """The different ones. A clock has fewer than a meter."""
    return len(set(np.diff(list(map(float, numbers)))))


def are_unnamed_times(sample: Sequence[str]) -> bool:
    """With no header: large numbers that never fall, or recent times in mostly even steps."""
    stamps = [float(cell) for cell in sample if NUMBER.fullmatch(cell)]
    if len(stamps) == len(sample) and stamps[0] > 1e9 and stamps == sorted(stamps):
        return True
    return run_from_1970(sample, ties=False) and 4 * count_steps(sample) < len(stamps)


def _is_vaguely_named(name: str, sample: Sequence[str]) -> bool:
    """As `created_at` is, which may be the time of an upload."""
    is_named = not _VAGUE_LAST_WORDS.isdisjoint(cells.words_of(name)[-1:])
    return is_named and run_from_1970(sample, ties=False)


def unread_clock(
    names: Sequence[str], samples: Sequence[Sequence[str]], dated: Dated
) -> int | None:
    """A column that seems to hold times of day, in a form that is not known."""
    for column, sample in enumerate(samples):
        is_named = _CLOCK_NAME.fullmatch(names[column].lower()) and column not in dated
        if is_named and all(re.match(r"\s*\d\d?[:h]\d\d", cell) for cell in sample[:20]):
            return column
    return None
