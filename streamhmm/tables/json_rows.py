"""Which of a JSON value's tables are read, and how several become one."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamhmm.errors import InputError, listing, quote
from streamhmm.readings.payloads import leaves
from streamhmm.tables import dates
from streamhmm.tables.cells import is_unit, loose
from streamhmm.tables.headings import SERIES, UNITS
from streamhmm.tables.json_search import are_objects, records_in, tables_in
from streamhmm.tables.json_series import have_own_times
from streamhmm.tables.json_tables import FEW, JsonTable, KeyPath, is_a_time
from streamhmm.tables.time_columns import SAMPLE, count_steps, run_from_1970

_log = logging.getLogger("streamhmm")


class JsonRows(NamedTuple):
    rows: list[Any]
    left_out: dict[str, str]  # why, by path
    units: dict[str | int, str]  # by the rows' keys or positions


def rows_in(document: Any, name: str, features: Sequence[str]) -> JsonRows:
    """Those of its best table and of any like it."""
    found = [table for table in tables_in(document, ()) if table.rows]
    tables = _outer_or_inner(found, features) or _records(document)
    if not tables:
        return JsonRows(document if isinstance(document, list) else [document], {}, {})

    def merit(table: JsonTable) -> tuple[bool, bool, int]:
        is_long = len(table.rows) > FEW and not table.may_be_a_lookup
        return is_long, table.holds_any(features), len(table.rows)

    best = max(tables, key=merit)
    read = [table for table in tables if table is best or table.is_like(best, features)]
    if any(table.is_in_batches for table in read):
        raise InputError(
            f"{name}: has a list of readings in each item; export it as CSV, or name the features"
            " if the items are the rows"
        )
    if not features:
        _require_one_level(found, best, name)
    taken = set(map(id, read))
    others = [table for table in tables if id(table) not in taken and len(table.rows) > 1]
    if lost := [".".join(table.path) for table in others if table.holds_any(features)]:
        own = listing([".".join(best.path)])
        _log.warning("%s: reading the list %s, and not %s", name, own, listing(lost))
    names = (each for table in others for each in table.names())
    left_out = dict.fromkeys(names, "it is another list, apart from the rows")
    if not best.holds_tables:
        beside = (key for table in found if table.holds_tables for key in table.own_readings())
        beside = (key for key in beside if key not in best.reading_keys)
        left_out |= dict.fromkeys(beside, "it stands beside a list of rows, and not in each")
    units = _units_beside(best, document) if len(read) == 1 else {}
    return JsonRows(_joined(read, name), left_out | _lone_times(best), units)


def _units_beside(table: JsonTable, document: Any) -> dict[str | int, str]:
    """In the objects that hold it: a `unit` for its one reading, or `units` for each.

    Beside a number, such as a price or an interval, a `unit` may be that number's.
    """
    if not UNITS.isdisjoint(map(loose, table.keys)):  # the rows have their own
        return {}
    # Rows with no keys have their cells by position, and any time first.
    readings = table.reading_keys if table.keys else range(table.is_timed, table.width())
    found: dict[str | int, Any] = {}
    holder = document
    for step in (*table.path, ""):  # arrays side by side have the unit among them
        if not isinstance(holder, dict):
            break
        has_own_number = any(type(value) in (int, float) for value in holder.values())
        for key, value in holder.items():
            if isinstance(value, dict) and loose(key) in ("units", loose(f"{step} units")):
                found |= value
            elif isinstance(value, list) and loose(key) == "units":
                if table.columns and len(value) == len(table.rows[0]):
                    found |= dict(zip(table.rows[0], value, strict=True))
            elif loose(key) in UNITS and len(readings) == 1 and not has_own_number:
                found |= dict.fromkeys(readings, value)
        holder = holder.get(step)
    return {key: unit for key, unit in found.items() if isinstance(unit, str) and is_unit(unit)}


def _outer_or_inner(tables: list[JsonTable], features: Sequence[str]) -> list[JsonTable]:
    """Days that each hold their hours are the rows only if they alone have the features."""
    inner = [table for table in tables if not table.holds_tables]
    outer = [table for table in tables if _may_be_rows(table) and table.has_cells_for(features)]
    return inner if not outer or any(table.has_cells_for(features) for table in inner) else outer


def _may_be_rows(outer: JsonTable) -> bool:
    return outer.holds_tables and len(outer.rows) > FEW and have_own_times(outer.rows)


def _require_one_level(tables: list[JsonTable], inner: JsonTable, name: str) -> None:
    """An item that shares a reading with its own rows sums them up. Another may be the message."""
    for outer in filter(_may_be_rows, tables):
        holds_it = inner.path[: len(outer.path)] == outer.path
        if holds_it and outer.own_readings() and outer.reading_keys.isdisjoint(inner.reading_keys):
            raise InputError(
                f"{name}: each item has readings, such as {listing(outer.own_readings(), 3)}, and"
                f" a list of others under {quote(inner.path[-1])}; choose with --features"
            )


def _records(document: Any) -> list[JsonTable]:
    """A few may as well be the parts of one reading."""
    tables = list(records_in(document, ()))
    return tables if any(len(table.rows) > FEW for table in tables) else []


def _joined(tables: list[JsonTable], name: str) -> list[Any]:
    if len(tables) == 1:
        return _time_first(tables[0].rows)
    owners = _own_parts([table.path for table in tables])
    parts = [list(map(_named_if_a_pair, _time_first(table.rows))) for table in tables]
    if not all(map(are_objects, parts)):
        raise InputError(f"{name}: has several series ({listing(owners, 3)}); export it as CSV")
    pairs = zip(owners, parts, strict=True)
    return [{SERIES: owner} | row for owner, rows in pairs for row in rows]


def _time_first(rows: list[Any]) -> list[Any]:
    """Graphite has the value first, and that may be as large as a time."""
    if not all(isinstance(row, list) and len(row) == 2 for row in rows):
        return rows
    first, second = ([str(row[n]) for row in rows[:SAMPLE]] for n in (0, 1))
    if run_from_1970(first, ties=True):
        is_turned = run_from_1970(second, ties=False) and count_steps(second) < count_steps(first)
    else:
        is_turned = run_from_1970(second, ties=False) and not dates.is_dated(first[0])
    return [row[::-1] for row in rows] if is_turned else rows


def _named_if_a_pair(row: Any) -> Any:
    """A time and a value, as from Prometheus."""
    if not (isinstance(row, list) and len(row) == 2):
        return row
    time, value = row if is_a_time(row[0]) else row[::-1]
    return {"time": time, "value": value} if is_a_time(time) else row


def _lone_times(table: JsonTable) -> dict[str, str]:
    """Those beside rows that have none. A step's unit would be a guess."""
    if any(is_a_time(value) for _, value in leaves([table.rows[0]])):
        return {}
    return dict.fromkeys(table.times_beside, "it is one time, and each row needs its own")


def _own_parts(paths: list[KeyPath]) -> list[str]:
    shared = set(paths[0]).intersection(*paths)
    owners = [".".join(part for part in path if part not in shared) for path in paths]
    are_distinct = all(owners) and len(set(owners)) == len(set(paths))
    return owners if are_distinct else list(map(".".join, paths))
