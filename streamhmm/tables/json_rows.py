"""Where a JSON value keeps its rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from streamhmm.errors import InputError, listing
from streamhmm.tables import dates

FEW = 8  # items, which may as well be the parts of one reading
_SERIES = "series"  # the column for the keys of like tables
_Path = tuple[str, ...]


class _Table(NamedTuple):
    rows: list[Any]
    path: _Path
    columns: Sequence[str] = ()  # its keys there, if it has one for each column
    may_be_a_lookup: bool = False  # such as a calibration, whose keys are numbers too

    def names(self) -> list[str]:
        paths = [(*self.path, column) for column in self.columns] or [self.path]
        return list(map(".".join, paths))

    def form(self) -> tuple[str, ...] | int:
        """The keys of a row, or else its width."""
        first = self.rows[0]
        if isinstance(first, dict):
            return tuple(first)
        return len(first) if isinstance(first, list) else 1


def rows_in(document: Any, name: str) -> tuple[list[Any], list[str]]:
    """Those of its longest table and of any like it; and the names of its other lists."""
    tables = [table for table in _tables_in(document, ()) if table.rows]
    if not tables:
        whole = document if isinstance(document, list) else [document]
        return whole, []
    best = max(tables, key=lambda t: (len(t.rows) > FEW and not t.may_be_a_lookup, len(t.rows)))
    has_keys = isinstance(best.rows[0], dict)
    form = best.form()
    alike = [t for t in tables if t.form() == form and (has_keys or len(t.rows) > FEW)]
    read = {id(table) for table in [best, *alike]}
    others = [each for t in tables if id(t) not in read and t.rows[1:] for each in t.names()]
    if len(alike) < 2:
        return best.rows, others
    owners = _own_parts([table.path for table in alike])
    if not all(_are_objects(table.rows) for table in alike):
        raise InputError(f"{name}: has several series ({listing(owners, 3)}); export it as CSV")
    pairs = zip(owners, alike, strict=True)
    return [{_SERIES: owner} | row for owner, table in pairs for row in table.rows], others


def _own_parts(paths: list[_Path]) -> list[str]:
    shared = set(paths[0]).intersection(*paths)
    return [".".join(part for part in path if part not in shared) for path in paths]


def _tables_in(value: Any, path: _Path) -> Iterator[_Table]:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        yield from list(_tables_in(value[0], path)) or [_Table(value, path)]
    elif isinstance(value, list):
        yield _Table(_listed_rows(value), path)
    elif isinstance(value, dict) and _has_row_keys(value):
        yield _keyed_table(value, path)
    elif isinstance(value, dict):
        rest = dict(value)
        for find in (_named_rows, _keyed_columns, _listed_columns):
            for table in list(find(rest, path)):
                yield table
                rest = {key: item for key, item in rest.items() if key not in table.columns}
        for key, item in rest.items():
            yield from _tables_in(item, (*path, key))


def _listed_rows(value: list[Any]) -> list[Any]:
    if all(isinstance(item, list) and _are_objects(item) for item in value):
        # As Home Assistant's history, in which only a list's first row may name its entity.
        return [_entity_of(item[0]) | row for item in value for row in item]
    return list(map(list, zip(*value, strict=True))) if _are_columns(value) else value


def _listed_columns(value: dict[str, Any], path: _Path) -> Iterator[_Table]:
    """Lists of one length, side by side."""
    by_length: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, item in value.items():
        if isinstance(item, list) and _is_plain(item):
            by_length[len(item)][key] = item
    for columns in by_length.values():
        rows = zip(*columns.values(), strict=True)
        yield _Table([dict(zip(columns, row, strict=True)) for row in rows], path, list(columns))


def _are_columns(lists: list[Any]) -> bool:
    """A few long lists, of which the first holds times, as from Grafana."""
    if not lists or not all(isinstance(item, list) and _is_plain(item) for item in lists):
        return False
    lengths = set(map(len, lists))
    is_wide = len(lengths) == 1 and lengths.pop() > max(len(lists), FEW)
    return is_wide and all(map(_is_a_time, lists[0][:FEW]))


def _keyed_table(value: dict[str, Any], path: _Path) -> _Table:
    """An object whose keys are times or row numbers. A program may have sorted those as text."""
    keys = list(value)
    if all(map(str.isdecimal, keys)) and keys == sorted(keys):
        keys.sort(key=len)
    rows = [_with_key(key, value[key]) for key in keys]
    return _Table(rows, path, may_be_a_lookup=not _is_a_time(keys[0]))


def _keyed_columns(value: dict[str, Any], path: _Path) -> Iterator[_Table]:
    """Such an object for each column, as pandas writes."""
    columns = {
        name: item
        for name, item in value.items()
        if isinstance(item, dict) and _has_row_keys(item) and _is_plain(list(item.values()))
    }
    keys = dict.fromkeys(chain.from_iterable(columns.values()))
    by_row = {key: {name: column.get(key) for name, column in columns.items()} for key in keys}
    if by_row:
        yield _keyed_table(by_row, path)._replace(columns=list(columns))


def _has_row_keys(value: dict[str, Any]) -> bool:
    first = list(islice(value, FEW + 1))
    return len(first) > FEW and all(_is_a_row(key, value[key], len(value)) for key in first)


def _is_a_row(key: str, item: Any, count: int) -> bool:
    """A long list under a number is that sensor's column."""
    if isinstance(item, list):
        return _is_a_time(key) and _is_plain(item) and len(item) < count
    if isinstance(item, dict) and any(map(_may_be_a_table, item.values())):
        return False
    return key.isdecimal() or _is_a_time(key)


def _may_be_a_table(value: Any) -> bool:
    return isinstance(value, list) and (len(value) > FEW or not _is_plain(value))


def _with_key(key: Any, row: Any) -> Any:
    """A row's number says nothing, but a time does."""
    if isinstance(key, list):  # from an index with several levels
        return {
            "time" if _is_a_time(part) else f"level_{n}": part for n, part in enumerate(key)
        } | row
    if not _is_a_time(key):
        return row
    if isinstance(row, dict):
        return {"time": key} | row
    return [key, *row] if isinstance(row, list) else [key, row]


def _named_rows(value: dict[str, Any], path: _Path) -> Iterator[_Table]:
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
    yield _Table(records, path, used)


def _is_a_time(value: Any) -> bool:
    text = str(value)
    counts_from_1970 = bool(re.fullmatch(r"\d{10,19}(\.\d+)?", text))
    return counts_from_1970 or dates.time_parts(text)[0]


def _entity_of(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key == "entity_id"}


def holds_rows(value: Any) -> bool:
    return isinstance(value, list) and len(value) > FEW and not _is_plain(value)


def _are_objects(rows: list[Any]) -> bool:
    return all(isinstance(row, dict) for row in rows)


def _is_plain(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)
