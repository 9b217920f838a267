"""One of the tables that a JSON value holds."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from streamhmm.readings.payloads import leaves
from streamhmm.tables import dates
from streamhmm.tables.cells import is_quantity, loose
from streamhmm.tables.headings import names_series
from streamhmm.tables.time_columns import names_times

FEW = 8  # items, which may as well be the parts of one reading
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
    is_in_batches: bool = False  # its rows come from many items, and cannot be put in order
    holds_tables: bool = False  # each row has rows of its own, which are read as a rule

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

    @property
    def time_places(self) -> Sequence[str | int]:
        """The keys or the positions at which its rows have times."""
        first = self.rows[0] if self.rows else None
        if isinstance(first, list):
            return [n for n, cell in enumerate(first[:2]) if is_a_time(cell)]
        return sorted(self.time_keys)

    @property
    def is_timed(self) -> bool:
        return bool(self.time_places)

    def times_at(self, place: str | int) -> list[str]:
        """Those of its first and last rows."""
        ends = (dict(leaves(row)).get(str(place)) for row in (self.rows[0], self.rows[-1]))
        return [str(time) for time in ends if is_a_time(time)]

    def width(self) -> int:
        return len(self.rows[0]) if isinstance(self.rows[0], list) else 1

    def holds_any(self, features: Sequence[str]) -> bool:
        """A nested one goes by its path."""
        tops = (top for name in features for top in (name, name.partition(".")[0]))
        return not set(map(loose, tops)).isdisjoint(map(loose, self.keys))

    def own_readings(self) -> list[str]:
        """The paths of numbers that differ from row to row, outside any list."""
        rows = list(map(tags_of, self.rows[:_LOOKED_AT]))
        numeric = (k for k, v in rows[0].items() if k in self.reading_keys and type(v) is not str)
        varied = (key for key in numeric if len({row.get(key) for row in rows}) > 1)
        return [".".join([*self.path, key]) for key in varied]

    def has_cells_for(self, features: Sequence[str]) -> bool:
        return not set(map(loose, features)).isdisjoint(loose(key) for key, _ in self._some_cells)

    def is_like(self, other: "JsonTable", features: Sequence[str]) -> bool:
        """Whether they may be of two devices: they are timed alike, and share a reading."""
        is_long = len(self.rows) > FEW
        if not (self.keys or other.keys):
            return self.width() == other.width() and (is_long or self.is_timed)
        if self.keys == other.keys:
            return True
        if (self.time_keys or other.time_keys) and self.time_keys.isdisjoint(other.time_keys):
            return False
        share_numbers = not self.reading_keys.isdisjoint(other.reading_keys)
        return is_long and (share_numbers or self.holds_any(features))


def _names_rows(key: str) -> bool:
    return names_series(key) or loose(key) in ("index", "idx", "seq")


def is_a_time(value: Any) -> bool:
    text = "" if isinstance(value, dict | list) else str(value)
    counts_from_1970 = bool(re.fullmatch(r"\d{10,19}(\.\d+)?", text))
    return counts_from_1970 or (isinstance(value, str) and dates.time_parts(text)[0])


def tags_of(item: dict[str, Any]) -> dict[str, Any]:
    """Its values that are in no list, by their paths."""
    return dict(leaves(_without_lists(item)))


def _without_lists(item: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in item.items() if not isinstance(value, list)}
    return {k: _without_lists(v) if isinstance(v, dict) else v for k, v in kept.items()}
