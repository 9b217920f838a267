"""Several numbers after one name, as in `RGB: 132,16,165`: `RGB`, `RGB.1` and `RGB.2`.

That is judged for each name from all its first values, since `1,234.5` may also be one number.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import mode

from streamhmm.tables import cells, dates, named_values
from streamhmm.tables.request import Wanted

_SPACES = rf"\s+ (?={named_values.STARTS_A_NUMBER})"
_ANY_GAP = re.compile(rf"\s* [,;|] \s* | {_SPACES}", re.VERBOSE)
_GAP_BESIDE_DECIMAL_COMMAS = re.compile(rf"\s* (?: [;|] | ,\s ) \s* | {_SPACES}", re.VERBOSE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+\D*")
_WHOLE_NUMBERS = re.compile(r"\d+ \d+|\d+([ ,]\d+){2,}\D*")  # likelier a list than thousands
_LEADING_ZERO = re.compile(r"[ ,]0\d")
_MOST_GARBLED = 0.2  # of a name's values


class Lists:
    """`records` are a log's first."""

    def __init__(self, records: Sequence[dict[str, str]], wanted: Wanted) -> None:
        self._wanted = wanted
        self._first_values = defaultdict[str, list[str]](list)
        for record in records:
            for name, value in record.items():
                self._first_values[name].append(value)
        self._layouts: dict[str, tuple[re.Pattern[str], int] | None] = {}  # the gap, and the count

    def is_garbled(self, record: dict[str, str]) -> bool:
        """Whether a name has more numbers than it usually has, or fewer."""
        return any(self._is_odd(name, value, record) for name, value in record.items())

    def taken_apart(self, record: dict[str, str], form: dict[str, str]) -> dict[str, str]:
        """The record's form, with a name for each item of a list."""
        apart: dict[str, str] = {}
        for name, value in form.items():
            layout = self._layout(name, record.get(name, ""))
            for place, item in enumerate(layout[0].split(value) if layout else [value]):
                named_values.add(apart, f"{name}.{place}" if place else name, item)
        return apart

    def _is_odd(self, name: str, value: str, record: dict[str, str]) -> bool:
        repeated, _, place = name.rpartition(".")
        if repeated in record and place.isdecimal() and not named_values.is_a_note(name):
            seen, seen_once = self._first_values[name], self._first_values[repeated]
            if len(seen) < _MOST_GARBLED * len(seen_once):
                return True
        if layout := self._layout(name, value):
            gap, count = layout
            return len(gap.split(value)) != count
        return not named_values.is_a_note(name) and _is_several(value)

    def _layout(self, name: str, example: str) -> tuple[re.Pattern[str], int] | None:
        """None if the name has one value."""
        if name not in self._layouts:
            values = self._first_values[name] or [example]
            is_a_list = self._wanted.is_name(f"{name}.1") or _are_lists(values)
            has_items = is_a_list and not named_values.is_a_note(name)
            self._layouts[name] = _layout_of(values) if has_items else None
        return self._layouts[name]


def _layout_of(values: Sequence[str]) -> tuple[re.Pattern[str], int]:
    items = [item for value in values for item in _GAP_BESIDE_DECIMAL_COMMAS.split(value)]
    has_decimal_commas = len(items) > len(values) and all(map(_DECIMAL_COMMA.fullmatch, items))
    gap = _GAP_BESIDE_DECIMAL_COMMAS if has_decimal_commas else _ANY_GAP
    return gap, mode(len(gap.split(value)) for value in values)


def _are_lists(values: Sequence[str]) -> bool:
    if sum(map(_is_several, values)) > _MOST_GARBLED * len(values):
        return True
    are_whole = 2 * sum(bool(_WHOLE_NUMBERS.fullmatch(value)) for value in values) > len(values)
    return are_whole and not any(map(_LEADING_ZERO.search, values))


def _is_several(value: str) -> bool:
    """Whether it is numbers that cannot be read as one."""
    if len(_ANY_GAP.split(value)) == 1:
        return False
    return not (cells.is_quantity(value) or dates.is_dated(value))
