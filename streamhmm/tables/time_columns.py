"""Which columns hold the rows' times, and how to read them. A sample is a column's first cells."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from itertools import pairwise

from streamhmm.errors import InputError, quote
from streamhmm.readings.values import NUMBER
from streamhmm.tables import cells

SAMPLE = 300
_NAMES = ["time", "timestamp", "datetime", "lastchanged", "date", "ts", "epoch", "unixtime", "t"]
Dated = dict[int, tuple[bool, bool]]  # by column: whether it has days, and times of day


def dated_columns(samples: Sequence[Sequence[str]]) -> Dated:
    dated = {}
    for column, sample in enumerate(samples):
        seen = [cells.time_parts(cell) for cell in sample[:30] if not cells.is_blank(cell)]
        has_days = 2 * sum(day for day, _ in seen) > len(seen)
        has_clocks = 2 * sum(clock for _, clock in seen) > len(seen)
        if has_days or has_clocks:
            dated[column] = has_days, has_clocks
    return dated


def find(
    names: Sequence[str], samples: Sequence[Sequence[str]], dated: Dated, features: set[str]
) -> list[int]:
    """One column, or a date's and a time of day's. `features` are loose names."""

    def rank(column: int) -> int:
        name = cells.loose(names[column])
        return _NAMES.index(name) if name in _NAMES else len(_NAMES)

    def best(has_days: bool, has_clocks: bool) -> list[int]:
        return sorted((n for n in dated if dated[n] == (has_days, has_clocks)), key=rank)[:1]

    if whole := best(True, True):
        return whole
    if days := best(True, False):
        return days + best(False, True)
    counted = [
        n
        for n, name in enumerate(names)
        if cells.loose(name) in set(_NAMES) - features and _could_count_time(name, samples[n])
    ]
    return sorted(counted, key=rank)[:1]


def _could_count_time(name: str, sample: Sequence[str]) -> bool:
    found = [cells.plain_number(cell, ",") if "," in cell else cell for cell in sample if cell]
    if not found or not all(NUMBER.fullmatch(cell.lower()) and float(cell) >= 0 for cell in found):
        return False
    if name in ("t", "T"):  # more often a temperature
        return len(found) > 9 and all(float(a) < float(b) for a, b in pairwise(found))
    return True


def date_order(name: str, sample: Sequence[str], column: Iterable[str] | None) -> cells.Order:
    """Some date with a part over 12 has to show it. `column` is None for a pipe."""
    agree = all(a == b for a, b in map(cells.readings_of_day, sample))
    if agree and not any(re.match(r"\s*\d\d?[/-]\d", cell) for cell in sample):
        return "dmy"
    doubt = None
    for cell in sample if column is None else column:
        day_first, month_first = cells.readings_of_day(cell)
        if bool(day_first) != bool(month_first):
            return "dmy" if day_first else "mdy"
        if not doubt and day_first != month_first:
            doubt = cell
    if doubt or column is None:
        raise InputError(
            f"{name}: the date in {quote(doubt or sample[0])} is ambiguous; say --dates dmy if the"
            " day comes first, or --dates mdy"
        )
    return "dmy"


def reader(
    name: str, decimal: str | None, order: cells.Order, zone: tzinfo
) -> Callable[[str], int]:
    """Reads one cell of the column `name`. `decimal` is None if the column holds no numbers."""
    counts_days = cells.loose(name) in ("date", "datetime")

    def read(cell: str) -> int:
        text = cells.plain_number(cell, decimal) if decimal else cell
        if counts_days and NUMBER.fullmatch(text):
            if day := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:\.0)?", text):
                text = "-".join(day.groups())
            elif float(text) < 1e6:
                return cells.read_serial(float(text), zone)
        return cells.read_moment(text, order, zone)

    return read
