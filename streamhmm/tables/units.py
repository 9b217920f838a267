"""Columns that hold the unit of another column's numbers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.tables import arrow, columns, headings
from streamhmm.tables.cells import base_unit, is_blank, is_number, is_unit, loose

if TYPE_CHECKING:
    from streamhmm.tables.table import Table

# These show a column of units under any name. Others, such as A or m, could be codes or symbols.
_UNMISTAKABLE = re.compile(
    r"[mkMG]?(Wh?|VAh?|varh?|V|Hz|bar)|[hkM]Pa|[mk]Ah?|[kM]J|°[CF]|%|pp[mb]|lx|dBm?|(?i:watts?)"
)
_NAMED = re.compile("units?(?P<after>.+)|(?P<before>.+?)units?")  # after the column that it is for


def _is_named_so(name: str) -> bool:
    return loose(name) in headings.UNITS or _NAMED.fullmatch(loose(name)) is not None


def _unit_columns(table: "Table") -> list[int]:
    """Those that may be, by their names or their first cells."""
    return [
        column
        for column, name in enumerate(table.names)
        if loose(name) in headings.UNITS
        or (_shows_units(name, table.sample[column]) and not table.wanted.is_name(name))
    ]


def _shows_units(name: str, sample: Sequence[str]) -> bool:
    words = {cell.strip() for cell in sample if not is_blank(cell)}
    is_plain = _is_named_so(name) or any(map(_UNMISTAKABLE.fullmatch, words))
    return is_plain and bool(words) and all(map(is_unit, words))


class Units:
    """What such columns say, in the whole file. `taken` columns hold no readings."""

    def __init__(self, table: "Table", taken: set[int]) -> None:
        self._table = table
        self._own = own = [column for column in _unit_columns(table) if column not in taken]
        numeric = (n for n, sample in enumerate(table.sample) if any(map(is_number, sample[:20])))
        self._readings = [n for n in numeric if n not in taken and n not in own] if own else []

    def beside(self, column: int) -> set[str]:
        """In a wide table."""
        for units in self._own:
            if column == self._owner_of(units):
                found = self._words_beside(column, units)
                if all(map(is_unit, found)) and self._are_units(units, found):
                    return found
        return set()

    def by_series(self, series_column: int) -> dict[str, set[str]]:
        """In a long table."""
        if not self._own:
            return {}
        units = max(self._own, key=lambda column: _is_named_so(self._table.names[column]))
        found = defaultdict[str, set[str]](set)
        for chunk in self._table.contents.read([series_column, units]):
            owners, whose = columns.distinct(chunk.columns[series_column])
            words, which = columns.distinct(chunk.columns[units])
            for pair in np.unique(whose.astype(np.int64) * len(words) + which).tolist():
                owner, word = divmod(pair, len(words))
                if not is_blank(words[word]):
                    found[owners[owner].strip()].add(words[word].strip())
        return found if all(self._are_units(units, own) for own in found.values()) else {}

    def _words_beside(self, column: int, units: int) -> set[str]:
        """On the rows where that column is filled. Others may be another sensor's."""
        table, found = self._table, set()
        for chunk in [table.first] if table.is_pipe else table.contents.read([column, units]):
            is_filled = pc.not_equal(chunk.columns[column].cast(pa.string()), arrow.text(""))
            found |= set(chunk.columns[units].filter(is_filled).unique().to_pylist())
        return {word for cell in found if not is_blank(word := str(cell).strip())}

    def _owner_of(self, units: int) -> int | None:
        """The column that its name says, or else the nearest with numbers."""
        names = self._table.names
        named = _NAMED.fullmatch(loose(names[units]))
        for column in self._readings:
            if named and loose(names[column]) in named.groups():
                return column
        return min(self._readings, key=lambda other: abs(other - units), default=None)

    def _are_units(self, column: int, words: set[str]) -> bool:
        """Under another name, they must measure one thing, as W and kW do. W and S are winds."""
        bases = set(map(base_unit, words))
        return _is_named_so(self._table.names[column]) or len(bases) == 1
