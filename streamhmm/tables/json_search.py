"""Finds the tables in a JSON value, in any of the forms that programs give them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from streamhmm.readings.payloads import leaves
from streamhmm.tables import dates, json_series
from streamhmm.tables.json_tables import FEW, JsonTable, KeyPath, is_a_time

_MOST_SEARCHED = 100  # items, for tables of their own
_PUSH_KEY = re.compile(r"-[\w-]{18,19}")  # which says nothing, where another may name a device
_NAMES = "columns", "fields", "labels", "header", "headers"
_ROWS = "values", "data", "rows"


def tables_in(value: Any, path: KeyPath) -> Iterator[JsonTable]:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        yield from list(tables_in(value[0], path)) or [JsonTable(value, path)]
    elif isinstance(value, list):
        yield from _tables_in_list(value, path)
    elif isinstance(value, dict) and _has_row_keys(value):
        yield _keyed_table(value, path)
    elif isinstance(value, dict) and not _is_plain(list(value.values())):
        times = [".".join([*path, key]) for key, item in value.items() if is_a_time(item)]
        for table in _tables_in_object(value, path):
            yield replace(table, times_beside=table.times_beside or times)


def records_in(value: Any, path: KeyPath) -> Iterator[JsonTable]:
    """Timed records under their ids, as Firebase keeps them. They count if there is no list."""
    if not isinstance(value, dict):
        return
    records = list(value.values())
    is_flat = are_objects(records) and not any(map(_holds_records, records))
    if is_flat and json_series.have_own_times(records):
        named = [{"id": key} | record for key, record in value.items()]
        yield JsonTable(records if all(map(_PUSH_KEY.fullmatch, value)) else named, path)
    else:
        for key, item in value.items():
            yield from records_in(item, (*path, key))


def _holds_records(value: dict[str, Any]) -> bool:
    return bool(value) and are_objects(list(value.values()))


def _tables_in_object(value: dict[str, Any], path: KeyPath) -> Iterator[JsonTable]:
    rest = dict(value)
    for find in (_named_rows, _keyed_columns, _listed_columns):
        for table in list(find(rest, path)):
            yield table
            rest = {key: item for key, item in rest.items() if key not in table.columns}
    for key, item in rest.items():
        yield from tables_in(item, (*path, key))


def _tables_in_list(items: list[Any], path: KeyPath) -> Iterator[JsonTable]:
    """Its items are rows, or else series or batches that each hold some, however deep."""
    own_tables = (list(tables_in(item, path)) for item in items)
    searched = list(islice(own_tables, _MOST_SEARCHED)) if are_objects(items) else []
    if not json_series.each_hold_rows(items, searched):
        yield JsonTable(_listed_rows(items), path)
        return
    yield JsonTable(items, path, holds_tables=True)
    by_item = [*searched, *own_tables]
    found = list(chain.from_iterable(by_item))
    if json_series.are_pages(items, by_item):
        yield json_series.as_one_table([table for table in found if table.is_timed])
        yield from (table for table in found if not table.is_timed)
    elif labels := json_series.labels_of(items, by_item):
        for label, tables in zip(labels, by_item, strict=True):
            yield from (replace(t, path=(*path, label, *t.path[len(path) :])) for t in tables)
    else:
        yield JsonTable([row for table in found for row in table.rows], path, is_in_batches=True)


def _listed_rows(value: list[Any]) -> list[Any]:
    if all(isinstance(item, list) and are_objects(item) for item in value):
        # As Home Assistant's history, in which only a list's first row may name its entity.
        return [_entity_of(item[0]) | row for item in value for row in item]
    return list(map(list, zip(*value, strict=True))) if _are_columns(value) else value


def _listed_columns(value: dict[str, Any], path: KeyPath) -> Iterator[JsonTable]:
    """Lists of one length, side by side."""
    by_length: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, item in value.items():
        if isinstance(item, list) and _is_plain(item):
            by_length[len(item)][key] = item
    for columns in by_length.values():
        rows = zip(*columns.values(), strict=True)
        yield JsonTable([dict(zip(columns, row, strict=True)) for row in rows], path, list(columns))


def _are_columns(lists: list[Any]) -> bool:
    """A few long lists, of which the first holds times, as from Grafana."""
    if not lists or not all(isinstance(item, list) and _is_plain(item) for item in lists):
        return False
    lengths = set(map(len, lists))
    is_wide = len(lengths) == 1 and lengths.pop() > max(len(lists), FEW)
    return is_wide and all(map(is_a_time, lists[0][:FEW]))


def _keyed_table(value: dict[str, Any], path: KeyPath) -> JsonTable:
    """An object whose keys are times or row numbers. A program may have sorted those as text."""
    keys = list(value)
    if all(map(str.isdecimal, keys)) and keys == sorted(keys):
        keys.sort(key=len)
    has_own_time = any(is_a_time(cell) for _, cell in leaves(value[keys[0]]))
    are_dates = not has_own_time and all(map(dates.is_compact, keys))
    spelled = list(map(dates.expanded, keys)) if are_dates else keys
    rows = list(map(_with_key, spelled, (value[key] for key in keys)))
    return JsonTable(rows, path, may_be_a_lookup=not is_a_time(spelled[0]))


def _keyed_columns(value: dict[str, Any], path: KeyPath) -> Iterator[JsonTable]:
    """Such an object for each column, as pandas writes."""
    columns = {
        name: item
        for name, item in value.items()
        if isinstance(item, dict) and _has_row_keys(item) and _is_plain(list(item.values()))
    }
    keys = dict.fromkeys(chain.from_iterable(columns.values()))
    by_row = {key: {name: column.get(key) for name, column in columns.items()} for key in keys}
    if by_row:
        yield replace(_keyed_table(by_row, path), columns=list(columns))


def _has_row_keys(value: dict[str, Any]) -> bool:
    first = list(islice(value, FEW + 1))
    return len(first) > FEW and all(_is_a_row(key, value[key], len(value)) for key in first)


def _is_a_row(key: str, item: Any, count: int) -> bool:
    """A long list under a number is that sensor's column."""
    if isinstance(item, list):
        return is_a_time(key) and _is_plain(item) and len(item) < count
    if isinstance(item, dict) and any(map(_may_be_a_table, item.values())):
        return False
    return key.isdecimal() or is_a_time(key)


def _may_be_a_table(value: Any) -> bool:
    return isinstance(value, list) and (len(value) > FEW or not _is_plain(value))


def _with_key(key: Any, row: Any) -> Any:
    """A row's number says nothing, but a time does."""
    if isinstance(key, list):  # from an index with several levels
        return {
            "time" if is_a_time(part) else f"level_{n}": part for n, part in enumerate(key)
        } | row
    if not is_a_time(key):
        return row
    if isinstance(row, dict):
        return {"time": key} | row
    return [key, *row] if isinstance(row, list) else [key, row]


def _named_rows(value: dict[str, Any], path: KeyPath) -> Iterator[JsonTable]:
    """Lists of values beside a list of their names, as from InfluxDB 1 and pandas."""
    header = next((key for key in _NAMES if key in value), "")
    where = next((key for key in _ROWS if key in value), "")
    names, rows = value.get(header), value.get(where)
    if not (isinstance(names, list) and isinstance(rows, list) and _is_plain(names)):
        return
    is_even = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    # A chart has a label for each time, and a few long lists.
    are_names = header != "labels" or len(rows) > len(names)
    if not (is_even and are_names) or len(set(names)) < len(names):
        return
    records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
    used = [header, where]
    for key, items in value.items():
        if key not in used and isinstance(items, list) and len(items) == len(records):
            used.append(key)
            if key == "index":
                records = list(map(_with_key, items, records))
            else:
                records = [{key: item} | row for item, row in zip(items, records, strict=True)]
    yield JsonTable(records, path, used)


def _entity_of(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key == "entity_id"}


def are_objects(rows: list[Any]) -> bool:
    return all(isinstance(row, dict) for row in rows)


def _is_plain(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)
