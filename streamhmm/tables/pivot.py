"""A table with a row for each reading of each series, as one with a column for each."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamhmm.errors import InputError, listing
from streamhmm.kernels.packing import Integers
from streamhmm.tables import arrow, columns, widening
from streamhmm.tables.cells import base_unit, is_number, is_unit, loose
from streamhmm.tables.contents import MAX_COLUMNS, Chunk, Contents
from streamhmm.tables.ordering import Timed
from streamhmm.tables.widening import Origin

_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f]")
_SPACING = re.compile(r"(?<!\d)[\s_-]+(?=\w)|[\s_-]+(?=[^\W\d])")


class Pivot:
    """A series' `value` is the feature of its name. Its `extras` are features too.

    An extra column that several series fill is a feature for each, unless it is `shared`, as labels
    are. `known` are the loose names that the caller will ask for.
    """

    class Refused(InputError):
        """The series cannot be made into columns."""

    def __init__(
        self,
        contents: Contents,
        names: Sequence[str],
        series: int,
        value: int | None,
        extras: Sequence[int],
        shared: Sequence[int],
        known: set[str],
    ) -> None:
        self._contents, self._series, self._value = contents, series, value
        filled = self._series_by_column([*([] if value is None else [value]), *extras])
        self.features: dict[str, Origin] = {names[column]: (None, column) for column in shared}
        for column, owners in filled.items():
            for owner in owners:
                name = owner if column == value else f"{owner}.{names[column]}"
                if column != value and len(owners) == 1 and loose(name) not in known:
                    name = names[column]
                self.features[name] = owner, column
        self.empty = [names[column] for column, owners in filled.items() if not owners]

    def cells_of(self, name: str) -> Iterator[Any]:
        return self._cells(*self.features[name])

    def _cells(self, owner: str | None, column: int) -> Iterator[Any]:
        for chunk in self._contents.read([self._series, column]):
            rows = rows_of(owner, chunk.columns[self._series])
            yield chunk.columns[column].take(arrow.numbers(rows))

    def require_one_spelling(self, wanted: Sequence[str], asked_for: Sequence[str]) -> None:
        """Two spellings may be one series, which would lose rows, unless both are `asked_for`."""
        spellings = defaultdict[str, list[str]](list)
        for name in self.features:
            spellings[_unspelled(name)].append(name)
        for name in wanted:
            alike = spellings[_unspelled(name)]
            if len(alike) > 1 and not set(alike) <= set(asked_for):
                raise self.Refused(
                    f"has the series {listing(alike, 3)}; if they are one, give it one"
                    " spelling and one unit, or else rename them"
                )

    def needed(self, wanted: Sequence[str]) -> list[int]:
        """The columns that `widened` takes, after any stream's."""
        return [self._series, *dict.fromkeys(self.features[name][1] for name in wanted)]

    def widened(
        self, chunks: Timed, stream: int | None, wanted: Mapping[int, str], file: str
    ) -> Timed:
        """`wanted` gives each feature by the position that it is to have among the columns."""
        origins = {position: self.features[name] for position, name in wanted.items()}
        return widening.widened(chunks, self._series, stream, origins, file)

    def _series_by_column(self, wanted: list[int]) -> dict[int, dict[str, None]]:
        filled: dict[int, dict[str, None]] = {column: {} for column in wanted}
        for chunk in self._contents.read([self._series, *wanted]):
            series = chunk.columns[self._series]
            for column, owners in filled.items():
                words, which = columns.distinct(chunk.columns[column])
                rows = np.flatnonzero(np.array([bool(word.strip()) for word in words])[which])
                found = series.take(arrow.numbers(rows)).unique().to_pylist()
                if column == self._value and not all(owner.strip() for owner in found):
                    self._require_names(chunk, rows)
                owners |= dict.fromkeys(owner.strip() for owner in found if owner.strip())
            if sum(map(len, filled.values())) > MAX_COLUMNS:
                raise self.Refused(f"has over {MAX_COLUMNS:,} series; export fewer")
        return filled

    def _require_names(self, chunk: Chunk, rows: Integers) -> None:
        """As where cells were merged, and only the first row of each block has one."""
        assert self._value is not None
        names, values = (chunk.columns[c].to_pylist() for c in (self._series, self._value))
        for row in rows.tolist():
            if not names[row].strip() and is_number(str(values[row])):
                raise self.Refused(
                    f"{chunk.place(row)} has a value, but no series' name; fill it in"
                )


def rows_of(owner: str | None, series: Any) -> Integers:
    """Those in which the column `series` names it. All rows have what no series owns."""
    found, which = columns.distinct(series)
    is_own = np.array([owner in (None, each.strip()) for each in found])
    return np.flatnonzero(is_own[which])


def _unspelled(name: str) -> str:
    """Without case, spacing, or the prefix of a unit at its end. t_1_11 and t_11_1 still differ."""
    stem, _, unit = name.rpartition(".")
    if stem and is_unit(unit):
        name = f"{stem}.{base_unit(unit)}"
    plain = _TERMINAL_CODES.sub("", unicodedata.normalize("NFKC", name)).casefold().strip(" .")
    return _SPACING.sub("", plain)
