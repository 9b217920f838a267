"""A table with a row for each reading of each series, as one with a column for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.tables import arrow, columns
from streamhmm.tables.cells import loose
from streamhmm.tables.contents import MAX_COLUMNS, Contents
from streamhmm.tables.ordering import Row

Origin = tuple[str | None, int]  # a series, or None for all of them; and a column of the table


class Pivot:
    """A series' `value` is the feature of its name. Its `extras` are features too.

    An extra column that several series fill is a feature for each, unless it is `shared`, as labels
    are. `known` are the loose names that the caller will ask for.
    """

    class TooWide(InputError):
        """There are more series than a table may have columns."""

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
        self._contents, self._series = contents, series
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
            found, which = columns.distinct(chunk.columns[self._series])
            is_own = np.array([owner in (None, each.strip()) for each in found])
            yield chunk.columns[column].take(arrow.numbers(np.flatnonzero(is_own[which])))

    def needed(self, wanted: Sequence[str]) -> list[int]:
        """The columns that `widened` takes, after any stream's."""
        return [self._series, *dict.fromkeys(self.features[name][1] for name in wanted)]

    def widened(
        self, rows: Iterable[Row], has_stream: bool, wanted: Sequence[str]
    ) -> Iterator[Row]:
        """Rows of one time and stream become one, until a series comes again."""
        start, needed = int(has_stream), self.needed(wanted)
        moves = defaultdict(list)  # by series: from which cell, to which
        for slot, name in enumerate(wanted, start):
            owner, column = self.features[name]
            moves[owner].append((start + needed.index(column, 1), slot))
        for time, group in groupby(rows, itemgetter(0)):
            held: dict[str, Row] = {}
            for _, place, cells in group:
                own = [move for move in moves.get(cells[start].strip(), ()) if cells[move[0]]]
                common = [move for move in moves.get(None, ()) if cells[move[0]]]
                if not (own or common):
                    continue
                stream = cells[0] if has_stream else ""
                if stream in held and any(held[stream][2][slot] for _, slot in own):
                    yield held.pop(stream)
                if stream not in held:
                    held[stream] = time, place, [*cells[:start], *[""] * len(wanted)]
                for source, slot in own + common:
                    held[stream][2][slot] = cells[source]
            yield from held.values()

    def _series_by_column(self, wanted: list[int]) -> dict[int, dict[str, None]]:
        filled: dict[int, dict[str, None]] = {column: {} for column in wanted}
        for chunk in self._contents.read([self._series, *wanted]):
            series = chunk.columns[self._series]
            for column, owners in filled.items():
                words, which = columns.distinct(chunk.columns[column])
                rows = np.flatnonzero(np.array([bool(word.strip()) for word in words])[which])
                found = series.take(arrow.numbers(rows)).unique().to_pylist()
                owners |= dict.fromkeys(owner.strip() for owner in found if owner.strip())
            if sum(map(len, filled.values())) > MAX_COLUMNS:
                raise self.TooWide(f"has over {MAX_COLUMNS:,} series; export fewer")
        return filled
