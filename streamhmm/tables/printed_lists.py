"""Several numbers after one name, as in `RGB: 132,16,165`: `RGB`, `RGB.1` and `RGB.2`.

That is judged for each name from all its first values, since `1,234` may also be one number.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from streamhmm.tables import cells, dates, named_values
from streamhmm.tables.request import Wanted

_BEFORE_A_NUMBER = r"(?=[+-]?\.?[\d\0]|(?i:nan)\b)"
_SPACE, _COMMA = re.compile(f" {_BEFORE_A_NUMBER}"), re.compile(f",{_BEFORE_A_NUMBER}")
_THREE_DIGITS_EACH = re.compile(r"[1-9]\d\d(,[1-9]\d\d){2,}")


def names_of_lists(records: Iterable[dict[str, str]], wanted: Wanted) -> set[str]:
    by_name = defaultdict[str, list[str]](list)
    for record in records:
        for name, value in record.items():
            by_name[name].append(value)
    return {name for name in by_name if wanted.is_name(f"{name}.1") or _are_lists(by_name[name])}


def taken_apart(record: dict[str, str], names: Collection[str]) -> dict[str, str]:
    apart: dict[str, str] = {}
    for name, value in record.items():
        for item in _items(value) if name in names else [value]:
            named_values.add(apart, name, item)
    return apart


def _items(value: str) -> list[str]:
    """Between spaces, a comma marks decimals."""
    return (_SPACE if _SPACE.search(value) else _COMMA).split(value)


def _are_lists(values: Sequence[str]) -> bool:
    """A line or two may be garbled."""
    if all(map(_THREE_DIGITS_EACH.fullmatch, values)):
        return True
    return 5 * sum(map(_is_a_list, values)) > len(values)


def _is_a_list(value: str) -> bool:
    first, *others = _items(value)
    if not others or cells.is_quantity(value) or dates.is_dated(value):
        return False
    return cells.is_quantity(first) or cells.is_blank(first)
