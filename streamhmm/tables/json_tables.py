"""The tables that a JSON value holds, in any of the forms that programs give them."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from streamhmm.readings.payloads import leaves
from streamhmm.tables import dates
from streamhmm.tables.cells import is_quantity, loose
from streamhmm.tables.headings import names_series
from streamhmm.tables.time_columns import names_times

FEW = 8  # items, which may as well be the parts of one reading
_MOST_SEARCHED = 100  # items, for tables of their own
_LOOKED_AT = 20  # rows, for what their keys hold
KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class JsonTable:
    """Rows, and where they stand."""

    rows: list[Any]
    path: KeyPath
    columns: Sequence[str] = ()  # its keys there, if it has one for each column
    may_be_a_lookup: bool = False  # such as a calibration, whose keys are numbers too
    times_beside: Sequence[str] = ()  # the paths of single times, such as a start
    is_in_batches: bool = False  # its rows come from many items, with nothing to name each

    def names(self) -> list[str]:
        paths = [(*self.path, column) for column in self.columns] or [self.path]
        return list(map(".".join, paths))

    @functools.cached_property
    def keys(self) -> set[str]:
        """Those of any row."""
        return set(chain.from_iterable(row for row in self.rows if isinstance(row, dict)))

    @functools.cached_property
    def _some_cells(self) -> list[tuple[str, Any]]:
        some = (row for row in self.rows[:_LOOKED_AT] if isinstance(row, dict))
        return [pair for row in some for pair in leaves(row)]

    @functools.cached_property
    def time_keys(self) -> set[str]:
        return {key for key, value in self._some_cells if is_a_time(value) or names_times(key)}

    @functools.cached_property
    def reading_keys(self) -> set[str]:
        numeric = {key for key, value in self._some_cells if is_quantity(str(value))}
        return {key for key in numeric - self.time_keys if not _names_rows(key)}

    def width(self) -> int:
        return len(self.rows[0]) if isinstance(self.rows[0], list) else 1

    def holds_any(self, features: Sequence[str]) -> bool:
        """A nested one goes by its path."""
        tops = (top for name in features for top in (name, name.partition(".")[0]))
        return not set(map(loose, tops)).isdisjoint(map(loose, self.keys))

    def is_like(self, other: "JsonTable", features: Sequence[str]) -> bool:
        """Whether they may be of two devices: they are timed alike, and share a reading."""
        is_long = len(self.rows) > FEW
        if not (self.keys or other.keys):
            is_timed = isinstance(self.rows[0], list) and any(map(is_a_time, self.rows[0][:2]))
            return self.width() == other.width() and (is_long or is_timed)
        if self.keys == other.keys:
            return True
        if (self.time_keys or other.time_keys) and self.time_keys.isdisjoint(other.time_keys):
            return False
        share_numbers = not self.reading_keys.isdisjoint(other.reading_keys)
        return is_long and (share_numbers or self.holds_any(features))


def _names_rows(key: str) -> bool:
    return names_series(key) or loose(key) in ("index", "idx", "seq")


def tables_in(value: Any, path: KeyPath) -> Iterator[JsonTable]:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        yield from list(tables_in(value[0], path)) or [JsonTable(value, path)]
    elif isinstance(value, list):
        yield from _tables_in_list(value, path)
    elif isinstance(value, dict) and _has_row_keys(value):
        yield _keyed_table(value, path)
    elif isinstance(value, dict):
        times = [".".join([*path, key]) for key, item in value.items() if is_a_time(item)]
        for table in _tables_in_object(value, path):
            yield replace(table, times_beside=table.times_beside or times)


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
    if not _each_hold_rows(items, searched):
        yield JsonTable(_listed_rows(items), path)
    elif labels := _labels_of(items):
        for label, tables in zip(labels, chain(searched, own_tables), strict=True):
            yield from (replace(t, path=(*path, label, *t.path[len(path) :])) for t in tables)
    else:
        rows = [row for tables in chain(searched, own_tables) for t in tables for row in t.rows]
        yield JsonTable(rows, path, is_in_batches=True)


def _each_hold_rows(items: list[Any], own_tables: list[list[JsonTable]]) -> bool:
    """Short batches show by their uneven lengths."""
    short_lengths = set()
    for item, tables in zip(items, own_tables, strict=False):
        is_timed = bool(tables) and any(map(is_a_time, item.values()))
        for table in (table for table in tables if table.rows):
            is_a_vector = table.may_be_a_lookup or (table.columns and not table.time_keys)
            if is_a_vector and (is_timed or len(table.rows) <= len(items)):
                continue  # such as a spectrum, which is part of one reading
            if len(table.rows) > FEW:
                return True
            if is_timed and isinstance(table.rows[0], list):
                short_lengths.add(len(table.rows))
    return len(short_lengths) > 2


def _tags(item: dict[str, Any]) -> dict[str, Any]:
    """All but its lists."""
    kept = {key: value for key, value in item.items() if not isinstance(value, list)}
    return {key: _tags(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _labels_of(items: list[Any]) -> list[str]:
    """The fewest of their names that tell them apart. Empty if none do, as for pages."""
    tags = [dict(leaves(_tags(item))) for item in items]
    labels: list[tuple[str, ...]] = [()] * len(items)
    for key in (key for key in tags[0] if "timezone" not in loose(key)):  # it would go unheeded
        values = [str(own.get(key, "")) for own in tags]
        are_words = not any(is_quantity(value) or is_a_time(value) for value in values)
        longer = [(*label, value) for label, value in zip(labels, values, strict=True)]
        tells_more = len(set(longer)) > len(set(labels))
        if tells_more and (are_words or names_series(key.rpartition(".")[2])):
            labels = longer
    return list(map("/".join, labels)) if len(set(labels)) == len(items) else []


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
    rows = [_with_key(key, value[key]) for key in keys]
    return JsonTable(rows, path, may_be_a_lookup=not is_a_time(keys[0]))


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
    where = "values" if "values" in value else "data"
    names, rows = value.get("columns"), value.get(where)
    if not (isinstance(names, list) and isinstance(rows, list) and _is_plain(names)):
        return
    is_even = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    if not is_even or len(set(names)) < len(names):
        return
    records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
    used = ["columns", where]
    for key, items in value.items():
        if key not in used and isinstance(items, list) and len(items) == len(records):
            used.append(key)
            if key == "index":
                records = list(map(_with_key, items, records))
            else:
                records = [{key: item} | row for item, row in zip(items, records, strict=True)]
    yield JsonTable(records, path, used)


def is_a_time(value: Any) -> bool:
    text = "" if isinstance(value, dict | list) else str(value)
    counts_from_1970 = bool(re.fullmatch(r"\d{10,19}(\.\d+)?", text))
    return counts_from_1970 or dates.time_parts(text)[0]


def _entity_of(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key == "entity_id"}


def are_objects(rows: list[Any]) -> bool:
    return all(isinstance(row, dict) for row in rows)


def _is_plain(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)
