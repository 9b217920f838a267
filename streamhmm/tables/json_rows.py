"""Where a JSON value keeps its rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from streamhmm.tables import dates

SERIES = "series"  # the column for the keys of lists that stand side by side
FEW = 8  # items, which may as well be the parts of one reading


def rows_in(value: Any) -> list[Any]:
    """The longest list in it. Lists of one length, side by side in an object, are its columns."""
    if isinstance(value, list):
        if value and all(isinstance(item, list) for item in value) and _holds_objects(value):
            # As Home Assistant's history, in which only a list's first row may name its entity.
            return [_entity_of(item[0]) | row for item in value for row in item]
        if len(value) == 1 and isinstance(value[0], dict):
            return rows_in(value[0])
        return list(map(list, zip(*value, strict=True))) if _are_columns(value) else value
    if not isinstance(value, dict):
        return []
    if rows := _keyed_rows(value) or _named_rows(value):
        return rows
    lists = {key: item for key, item in value.items() if isinstance(item, list)}
    are_rows = len(lists) > 1 and all(lists.values()) and _holds_objects(list(lists.values()))
    if are_rows and len({tuple(item[0]) for item in lists.values()}) == 1:
        return [{SERIES: key} | row for key, item in lists.items() for row in item]
    length = max(map(len, lists.values()), default=0)
    plain = {k: item for k, item in lists.items() if len(item) == length and _is_plain(item)}
    as_columns = [dict(zip(plain, row, strict=True)) for row in zip(*plain.values(), strict=True)]
    return max([as_columns, *map(rows_in, value.values())], key=len) or [value]


def _are_columns(lists: list[Any]) -> bool:
    """A few long lists, of which the first holds times, as from Grafana."""
    if not lists or not all(isinstance(item, list) and _is_plain(item) for item in lists):
        return False
    lengths = set(map(len, lists))
    is_wide = len(lengths) == 1 and lengths.pop() > max(len(lists), FEW)
    return is_wide and all(map(_is_a_time, lists[0][:FEW]))


def _keyed_rows(value: dict[str, Any]) -> list[Any]:
    """An object whose keys are times or row numbers; or, as pandas writes, one for each column."""
    items = list(value.values())
    if items and all(isinstance(item, dict) and _has_row_keys(item) for item in items):
        keys = dict.fromkeys(chain.from_iterable(items))
        by_row = {key: {name: column.get(key) for name, column in value.items()} for key in keys}
        # Unless it only wraps the rows.
        value = by_row if all(_is_plain(list(item.values())) for item in items) else value
    if not _has_row_keys(value):
        return []
    return [_with_key(key, row) for key, row in value.items()]


def _has_row_keys(value: dict[str, Any]) -> bool:
    first = list(islice(value, FEW + 1))
    return len(first) > FEW and all(_is_a_row(key, value[key], len(value)) for key in first)


def _is_a_row(key: str, item: Any, count: int) -> bool:
    """A long list under a number is that sensor's column."""
    if isinstance(item, list):
        return _is_a_time(key) and _is_plain(item) and len(item) < count
    return key.isdecimal() or _is_a_time(key)


def _with_key(key: Any, row: Any) -> Any:
    """A row's number says nothing, but a time does."""
    if not _is_a_time(key):
        return row
    if isinstance(row, dict):
        return {"time": key} | row
    return [key, *row] if isinstance(row, list) else [key, row]


def _named_rows(value: dict[str, Any]) -> list[Any]:
    """Lists of values beside a list of their names, as from InfluxDB 1 and pandas."""
    names, rows = value.get("columns"), value.get("values", value.get("data"))
    if not (isinstance(names, list) and isinstance(rows, list) and _is_plain(names)):
        return []
    if len(set(names)) < len(names):
        return []
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return []
    records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
    keys = value.get("index")
    if isinstance(keys, list) and len(keys) == len(records):
        return list(map(_with_key, keys, records))
    return records


def _is_a_time(value: Any) -> bool:
    text = str(value)
    counts_from_1970 = bool(re.fullmatch(r"\d{10,19}(\.\d+)?", text))
    return counts_from_1970 or dates.time_parts(text)[0]


def other_lists(value: dict[str, Any], rows: list[Any], path: str = "") -> Iterator[str]:
    """The paths of those that may hold readings, and did not give the `rows`."""
    if _has_row_keys(value) or _named_rows(value):
        return
    for key, item in value.items():
        if isinstance(item, dict):
            yield from other_lists(item, rows, f"{path}{key}.")
        elif isinstance(item, list) and item is not rows:
            is_another_column = _is_plain(item) and len(item) not in (0, 1, len(rows))
            if is_another_column or (holds_rows(item) and not _are_columns(item)):
                yield path + key


def _entity_of(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key == "entity_id"}


def holds_rows(value: Any) -> bool:
    return isinstance(value, list) and len(value) > FEW and not _is_plain(value)


def _holds_objects(lists: list[list[Any]]) -> bool:
    return all(isinstance(row, dict) for item in lists for row in item)


def _is_plain(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)
