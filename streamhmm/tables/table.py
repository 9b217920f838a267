"""A file of readings: what its columns are for, and its rows in order with their times."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.conversion import numbered
from streamhmm.model.observations import Feature
from streamhmm.readings.values import NUMBER, Unreadable, fold
from streamhmm.tables import arrow, autumn_hour, cells, columns, ordering, time_columns
from streamhmm.tables.cells import STREAM, loose
from streamhmm.tables.contents import Chunk
from streamhmm.tables.formats import open_contents
from streamhmm.tables.steps import is_newest_first
from streamhmm.tables.text import PIPE
from streamhmm.tables.time_columns import SAMPLE

_LONG_NAMES = {"entityid", "entity", "sensor", "feature", "variable", "field"}, {"state", "value"}


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of a file, where the file alone leaves it open."""

    time: str | None = None
    dates: cells.Order | None = None
    decimal: str | None = None
    zone: tzinfo = UTC


class Table:
    """A file or a pipe whose layout is known.

    `features` and `others` are the columns that the caller will ask for, if it knows. With `hold`,
    the cells are read once and kept; otherwise each pass reads the file again, in bounded memory.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        features: Sequence[Feature] = (),
        others: Sequence[str] = (),
        hold: bool = False,
    ) -> None:
        self.name = "standard input" if path == PIPE else str(path)
        self.is_pipe = not path.is_file()
        self._zone = options.zone
        wanted = [feature.name for feature in features]
        known = {loose(name) for name in [*wanted, *others, *filter(None, [options.time])]}
        symbols = {fold(symbol) for feature in features for symbol in feature.symbols or ()}
        contents = open_contents(
            path,
            self.name,
            wanted,
            lambda cell: loose(cell) in known,
            lambda cell: fold(cell) in symbols,
        )
        self._contents = contents.held() if hold else contents
        self.is_messages = contents.is_messages
        first = next(self._contents.read(range(contents.width)), None)
        if first is None:
            raise InputError(f"{self.name}: has no rows")
        self.sample = [
            [str(c) for c in first.columns[n][:SAMPLE].to_pylist()] for n in range(contents.width)
        ]
        self.names = contents.names or [""] * contents.width
        self.dated = time_columns.dated_columns(self.sample)
        if contents.names is None:
            self._name_columns(wanted)
        if options.time:
            self.time_columns = [self.column(name) for name in options.time.split(",")[:2]]
        else:
            self.time_columns = time_columns.find(self.names, self.sample, self.dated, known)
        self.decimal = options.decimal or cells.decimal_mark(self._marked_cells(first), self.name)
        if self.time_columns:
            self._date_order = options.dates or self._find_date_order()
        streams = [n for n, name in enumerate(self.names) if loose(name) == STREAM]
        self.stream_column = streams[0] if streams and STREAM not in known else None
        self._long = self._long_columns(known)
        if self._long:
            entities = self._everything(self._long[0])
            self._first_entity = len(self.names)
            self.names = [*self.names, *dict.fromkeys(cell.strip() for cell in entities)]
            self.names[self._long[0]] = self.names[self._long[1]] = ""

    @property
    def is_long(self) -> bool:
        return self._long is not None

    def column(self, name: str) -> int:
        """By exact name, or else in any case and spacing."""
        for same in (lambda c: c == name, lambda c: loose(c) == loose(name)):
            matches = [n for n, candidate in enumerate(self.names) if candidate and same(candidate)]
            if len(matches) > 1:
                raise InputError(
                    f"{self.name}: {len(matches)} columns are named {quote(name)};"
                    f" rename all but one"
                )
            if matches:
                return matches[0]
        remedy = "; add a header" if self._contents.names is None else ""
        raise InputError(
            f"{self.name}: no column {quote(name)};"
            f" found {listing(filter(None, self.names))}{remedy}"
        )

    def candidates(self) -> list[int]:
        """The columns that may hold readings."""
        used = {*self.dated, *self.time_columns, self.stream_column}
        first = self._first_entity if self._long else 0
        return [n for n, name in enumerate(self.names) if name and n >= first and n not in used]

    def chunks(
        self, wanted: Sequence[int], by_time: bool = False
    ) -> Iterator[tuple[Chunk, Integers | None]]:
        """Rows and times, in the file's order unless it is long, newest first, or `by_time`."""
        stream = [] if self.stream_column is None else [self.stream_column]
        if self._long:
            read = [*stream, *self._long]
            rows = ordering.by_time(self._to_sort(read), read, self.name)
            entities = {self.names[c]: c for c in wanted if c >= self._first_entity}
            return ordering.pivoted(rows, stream, entities)
        read = list(dict.fromkeys([*stream, *wanted]))
        if self.time_columns and not self.is_pipe and self._out_of_order(by_time):
            return ordering.chunked(ordering.by_time(self._to_sort(read), read, self.name), read)
        return self._timed(read)

    def cells_of(self, column: int) -> Iterator[Any]:
        """One column, a chunk at a time, in the file's order."""
        if not self._long or column < self._first_entity:
            yield from (chunk.columns[column] for chunk in self._contents.read([column]))
            return
        for chunk in self._contents.read(self._long):
            entities, values = (chunk.columns[n] for n in self._long)
            found, which = columns.distinct(entities)
            own = np.array([entity.strip() == self.names[column] for entity in found])
            yield values.take(arrow.numbers(np.flatnonzero(own[which])))

    def places(self, chunk: Chunk) -> Callable[[int], str]:
        place = chunk.place
        return lambda row: f"{self.name}, {place(row)}"

    @contextlib.contextmanager
    def blaming(self, chunk: Chunk, column: int) -> Iterator[None]:
        try:
            yield
        except columns.BadCell as bad:
            where = f"{self.name}, {chunk.place(bad.row)}, column {quote(self.names[column])}"
            hint = "; see --decimal" if cells.is_number(bad.cell) and "," in bad.cell else ""
            raise InputError(f"{where}: {quote(bad.cell)} {bad.why}{hint}") from None

    def _timed(self, wanted: Sequence[int]) -> Iterator[tuple[Chunk, Integers | None]]:
        if not self.time_columns:
            yield from ((chunk, None) for chunk in self._contents.read(wanted))
            return
        read_time = self._time_reader(self._zone)
        passes = autumn_hour.Passes(self._zone) if self._zone != UTC and self._is_local() else None
        owners = [self.stream_column, self._long[0] if self._long else None]
        keys = [column for column in owners if column is not None and passes]
        for chunk in self._contents.read(list(dict.fromkeys([*wanted, *self.time_columns, *keys]))):
            parts = [chunk.columns[column] for column in self.time_columns]
            if len(parts) > 1:
                parts = [pc.binary_join_element_wise(*parts, arrow.text(" "))]
            with self.blaming(chunk, self.time_columns[0]):
                times = columns.as_times(parts[0], read_time, self._zone)
            if passes:
                series = zip(*(chunk.columns[key].to_pylist() for key in keys), strict=True)
                times = passes.settle(times, list(series) or [None] * chunk.size)
            yield chunk, times

    def _find_date_order(self) -> cells.Order:
        column = self.time_columns[0]
        everything = None if self.is_pipe else self._everything(column)
        return time_columns.date_order(self.name, self.sample[column], everything)

    def _time_reader(self, zone: tzinfo) -> Callable[[str], int]:
        column = self.time_columns[0]
        decimal = None if column in self.dated else self.decimal
        return time_columns.reader(self.names[column], decimal, self._date_order, zone)

    def _is_local(self) -> bool:
        """Whether its times name no zone, so that the one in which they are read matters."""
        here, elsewhere = map(self._time_reader, (UTC, timezone(timedelta(hours=1))))
        for parts in zip(*(self.sample[column] for column in self.time_columns), strict=True):
            with contextlib.suppress(Unreadable):
                return here(" ".join(parts)) != elsewhere(" ".join(parts))
        return False

    def _to_sort(self, wanted: Sequence[int]) -> Iterator[tuple[Chunk, Integers | None]]:
        """Rows that are about to be sorted. That would mix the two passes of an autumn hour."""
        may_be_local = self._zone == UTC and self._is_local()
        for chunk, times in self._timed(wanted):
            assert times is not None
            if may_be_local and (row := autumn_hour.looks_repeated(times)) is not None:
                raise InputError(
                    f"{self.name}, {chunk.place(row)}: the time goes back as a local clock does"
                    " in autumn; give its zone with --timezone"
                )
            yield chunk, times

    def _out_of_order(self, at_all: bool) -> bool:
        """Whether any time goes back, or else whether the first rows run newest first."""
        last = np.zeros(0, np.int64)
        for _, times in self._timed([]):
            assert times is not None
            if not at_all:
                return is_newest_first(times)
            known = np.concatenate([last, times[times != NEVER]])
            if (np.diff(known) < 0).any():
                return True
            last = known[-1:]
        return False

    def _name_columns(self, wanted: list[str]) -> None:
        """Without a header, columns are the model's features in order, if there are as many."""
        free = [n for n, sample in enumerate(self.sample) if n not in self.dated and any(sample)]
        for n in free[:1] if len(free) > max(1, len(wanted)) else ():
            stamps = [float(cell) for cell in self.sample[n] if NUMBER.fullmatch(cell)]
            if (
                len(stamps) == len(self.sample[n])
                and stamps[0] > 1e9
                and all(a <= b for a, b in pairwise(stamps))
            ):
                self.names[free.pop(0)] = "time"
        default = numbered("x", len(free))
        names = wanted if len(wanted) == len(free) and set(wanted) != set(default) else default
        for column, name in zip(free, names, strict=True):
            self.names[column] = name

    def _everything(self, column: int) -> Iterator[str]:
        """A column's different cells, chunk by chunk."""
        for chunk in self._contents.read([column]):
            yield from columns.distinct(chunk.columns[column])[0]

    def _marked_cells(self, first: Chunk) -> Iterator[str]:
        """The sample, and a file's later cells with commas, as its first rows may be whole."""
        for n, column in first.columns.items():
            if n in self.dated:
                continue
            yield from self.sample[n]
            if not self.is_pipe and column.type == pa.string():
                commas = column.filter(pc.match_substring(column, ","))
                yield from commas.unique()[:SAMPLE].to_pylist()

    def _long_columns(self, known: set[str]) -> tuple[int, int] | None:
        """The entity's and the value's, in a file with one row for each reading of each sensor."""
        names = [loose(name) for name in self.names]
        entity, value = (
            next((n for n, c in enumerate(names) if c in kind), None) for kind in _LONG_NAMES
        )
        if entity is None or value is None or not self.time_columns or names[value] in known:
            return None
        explained = {entity, value, *self.time_columns, self.stream_column} - {None}
        if names[entity] != "entityid" and len(names) > len(explained):
            return None
        if self.is_pipe:
            raise InputError(
                f"{self.name}: a row for each sensor has to be sorted; give it as a file"
            )
        return entity, value
