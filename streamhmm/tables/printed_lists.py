"""Several numbers after one name, as in `RGB: 132,16,165`: `RGB.0`, `RGB.1` and `RGB.2`.

That is judged for each name from all its first values, since `1,234.5` may also be one number.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from streamhmm.errors import InputError, quote
from streamhmm.tables import cells, dates, named_values
from streamhmm.tables.request import Wanted

_SPACES = rf"\s+ (?={named_values.STARTS_A_NUMBER})"
_ANY_GAP = re.compile(rf"\s* [,;|] \s* | {_SPACES}", re.VERBOSE)
_GAP_BESIDE_DECIMAL_COMMAS = re.compile(rf"\s* (?: [;|] | ,\s ) \s* | {_SPACES}", re.VERBOSE)
_NO_POINT = re.compile(r"[+-]?\d+(,\d+)?\D*")
_WHOLE_NUMBERS = re.compile(r"\d+ \d+|\d+([ ,]\d+){2,}\D*")  # or one, in thousands
_LEADING_ZERO = re.compile(r"[ ,]0\d")
_FEW_THOUSANDS = 3
_MOST_GARBLED = 0.2  # of a name's values


class _Layout(NamedTuple):
    gap: re.Pattern[str]
    items: int


class Lists:
    """`records` are the first of the log `file`."""

    def __init__(self, file: str, records: Sequence[dict[str, str]], wanted: Wanted) -> None:
        self._file, self._wanted = file, wanted
        self._first_values = defaultdict[str, list[str]](list)
        for record in records:
            for name, value in record.items():
                self._first_values[name].append(value)
        self._layouts: dict[str, _Layout | None] = {}

    def is_garbled(self, record: dict[str, str]) -> bool:
        """Whether a name has more numbers than it usually has, or fewer."""
        return any(self._is_odd(name, value, record) for name, value in record.items())

    def taken_apart(self, record: dict[str, str], form: dict[str, str]) -> dict[str, str]:
        """The record's form, with a name for each item of a list."""
        apart: dict[str, str] = {}
        for name, value in form.items():
            layout = self._layout(name, record.get(name, ""))
            if not layout:
                named_values.add(apart, name, value)
                continue
            for place, item in enumerate(layout.gap.split(value)):
                named_values.add(apart, f"{name}.{place}", item)
        return apart

    def _is_odd(self, name: str, value: str, record: dict[str, str]) -> bool:
        repeated, _, place = name.rpartition(".")
        if repeated in record and place.isdecimal() and not named_values.is_a_note(name):
            seen, seen_once = self._first_values[name], self._first_values[repeated]
            if len(seen) < _MOST_GARBLED * len(seen_once):
                return True
        if layout := self._layout(name, value):
            return len(layout.gap.split(value)) != layout.items
        return not named_values.is_a_note(name) and _is_several(value)

    def _layout(self, name: str, example: str) -> _Layout | None:
        """None if the name has one value."""
        if name not in self._layouts:
            values = self._first_values[name] or [example]
            layout = _layout_of(values)
            has_items = layout.items > 1 and not named_values.is_a_note(name)
            self._layouts[name] = layout if has_items and self._are_lists(name, values) else None
        return self._layouts[name]

    def _are_lists(self, name: str, values: Sequence[str]) -> bool:
        """A number that ran through many thousands would soon have a group such as 034."""
        wanted = self._wanted
        if wanted.is_a_list(name) or sum(map(_is_several, values)) > _MOST_GARBLED * len(values):
            return True
        doubtful = [value for value in values if _WHOLE_NUMBERS.fullmatch(value)]
        if 2 * len(doubtful) <= len(values) or any(map(_LEADING_ZERO.search, values)):
            return False
        if len({_ANY_GAP.split(value)[0] for value in doubtful}) > _FEW_THOUSANDS:
            return True
        if wanted.features or wanted.options.decimal:
            return False
        raise InputError(
            f"{self._file}: {quote(doubtful[0])} after {quote(name)} may be one number or several;"
            f" say --decimal . for one, or name the features, as in {name}.0,{name}.1"
        )


def _layout_of(values: Sequence[str]) -> _Layout:
    gap = _GAP_BESIDE_DECIMAL_COMMAS if _have_decimal_commas(values) else _ANY_GAP
    return _Layout(gap, mode(len(gap.split(value)) for value in values))


def _have_decimal_commas(values: Sequence[str]) -> bool:
    """As in `19,3 C 48 %` and `1,5, 2,5`, but not in `301, 978,1551`."""
    items = [item for value in values for item in _GAP_BESIDE_DECIMAL_COMMAS.split(value)]
    if len(items) == len(values) or not all(map(_NO_POINT.fullmatch, items)):
        return False
    return all("," in item for item in items) or not any(", " in value for value in values)


def _is_several(value: str) -> bool:
    """Whether it is numbers that cannot be read as one."""
    if len(_ANY_GAP.split(value)) == 1:
        return False
    return not (cells.is_quantity(value) or dates.is_dated(value))
