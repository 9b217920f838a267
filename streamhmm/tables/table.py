"""A file of readings: what its columns are for, and its rows in order with their times."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.conversion import numbered
from streamhmm.model.observations import Feature
from streamhmm.readings.values import NUMBER, fold
from streamhmm.tables import cells, columns, ordering
from streamhmm.tables.batches import STREAM, Batch
from streamhmm.tables.formats import open_contents
from streamhmm.tables.layout import SAMPLE
from streamhmm.tables.text import PIPE

_TIME_NAMES = [
    "time",
    "timestamp",
    "datetime",
    "lastchanged",
    "date",
    "ts",
    "epoch",
    "unixtime",
    "t",
]
_LONG_NAMES = {"entityid", "entity", "sensor", "feature", "variable", "field"}, {"state", "value"}


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of a file, where the file alone leaves it open."""

    time: str | None = None
    dates: cells.Order | None = None
    decimal: str | None = None
    zone: tzinfo = UTC


def loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


class Table:
    """`features` and `others` are the columns that the caller will ask for, if it knows."""

    def __init__(
        self,
        path: Path,
        spelling: ReadOptions,
        features: Sequence[Feature] = (),
        others: Sequence[str] = (),
    ) -> None:
        self.name = "standard input" if path == PIPE else str(path)
        self.is_pipe, self._spelling = not path.is_file(), spelling
        wanted = [feature.name for feature in features]
        known = {loose(name) for name in [*wanted, *others, *filter(None, [spelling.time])]}
        symbols = {fold(symbol) for feature in features for symbol in feature.symbols or ()}
        self._contents = contents = open_contents(
            path,
            self.name,
            wanted,
            lambda cell: loose(cell) in known,
            lambda cell: fold(cell) in symbols,
        )
        first = next(contents.read(range(contents.width)), None)
        if first is None:
            raise InputError(f"{self.name}: has no rows")
        self.sample = [
            [str(c) for c in first.columns[n][:SAMPLE].to_pylist()] for n in range(contents.width)
        ]
        self.names = contents.names or [""] * contents.width
        self.dated = {n: parts for n in range(contents.width) if any(parts := self._time_parts(n))}
        if contents.names is None:
            self._name_columns(wanted)
        self.time_columns = self._find_time(known - {loose(spelling.time or "")})
        self.decimal = spelling.decimal or cells.decimal_mark(self._marked_cells(first), self.name)
        self._order = spelling.dates or self._date_order()
        self.stream_column = next(
            (n for n, c in enumerate(self.names) if loose(c) == STREAM not in known), None
        )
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

    def batches(
        self, wanted: Sequence[int], by_time: bool = False
    ) -> Iterator[tuple[Batch, Integers | None]]:
        """Rows and times, in the file's order unless it is long, newest first, or `by_time`."""
        stream = [] if self.stream_column is None else [self.stream_column]
        if self._long:
            read = [*stream, *self._long]
            rows = ordering.by_time(self._timed(read), read, self.name)
            entities = {self.names[c]: c for c in wanted if c >= self._first_entity}
            return ordering.pivoted(rows, stream, entities)
        read = list(dict.fromkeys([*stream, *wanted]))
        if self.time_columns and not self.is_pipe and self._out_of_order(by_time):
            return ordering.batched(ordering.by_time(self._timed(read), read, self.name), read)
        return self._timed(read)

    @contextlib.contextmanager
    def blaming(self, batch: Batch, column: int) -> Iterator[None]:
        try:
            yield
        except columns.BadCell as bad:
            where = f"{self.name}, {batch.place(bad.row)}, column {quote(self.names[column])}"
            hint = "; see --decimal" if cells.is_number(bad.cell) and "," in bad.cell else ""
            raise InputError(f"{where}: {quote(bad.cell)} {bad.why}{hint}") from None

    def _timed(self, wanted: Sequence[int]) -> Iterator[tuple[Batch, Integers | None]]:
        for batch in self._contents.read(list(dict.fromkeys([*wanted, *self.time_columns]))):
            if not self.time_columns:
                yield batch, None
                continue
            parts = [batch.columns[column] for column in self.time_columns]
            joined = pc.binary_join_element_wise(*parts, " ") if len(parts) > 1 else parts[0]
            with self.blaming(batch, self.time_columns[0]):
                times = columns.as_times(joined, self._read_time, self._spelling.zone)
            yield batch, times

    def _read_time(self, cell: str) -> int:
        text = (
            cells.plain_number(cell, self.decimal)
            if self.time_columns[0] not in self.dated
            else cell
        )
        if NUMBER.fullmatch(text) and loose(self.names[self.time_columns[0]]) in (
            "date",
            "datetime",
        ):
            if len(text) == 8 and text.isdecimal():
                text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
            elif float(text) < 1e6:
                return cells.read_serial(float(text), self._spelling.zone)
        return cells.read_moment(text, self._order, self._spelling.zone)

    def _out_of_order(self, at_all: bool) -> bool:
        last = np.zeros(0, np.int64)
        for _, times in self._timed([]):
            assert times is not None
            known: Integers = np.concatenate([last, times[times != NEVER]])
            steps = known[1:] - known[:-1]
            if not at_all:
                return bool((steps < 0).any() and not (steps > 0).any())
            if (steps < 0).any():
                return True
            last = times[-1:]
        return False

    def _time_parts(self, column: int) -> tuple[bool, bool]:
        seen = [
            cells.time_parts(cell) for cell in self.sample[column][:30] if not cells.is_blank(cell)
        ]
        day, clock = (2 * sum(parts[n] for parts in seen) > len(seen) for n in (0, 1))
        return day, clock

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

    def _find_time(self, features: set[str]) -> list[int]:
        """One column, or a date's and a time of day's."""

        def rank(column: int) -> int:
            name = loose(self.names[column])
            return _TIME_NAMES.index(name) if name in _TIME_NAMES else len(_TIME_NAMES)

        if self._spelling.time:
            return [self.column(name) for name in self._spelling.time.split(",")[:2]]
        whole, days, clocks = (
            sorted((n for n, parts in self.dated.items() if parts == kind), key=rank)
            for kind in ((True, True), (True, False), (False, True))
        )
        if whole or days:
            return whole[:1] or days[:1] + clocks[:1]
        counted = [
            n
            for n, name in enumerate(self.names)
            if loose(name) in set(_TIME_NAMES) - features and self._rises(n, name in ("t", "T"))
        ]
        return sorted(counted, key=rank)[:1]

    def _rises(self, column: int, always: bool) -> bool:
        """Whether its numbers could be times. A column "T" is more often a temperature."""
        found = [
            cells.plain_number(cell, ",") if "," in cell else cell
            for cell in self.sample[column]
            if cell
        ]
        if (
            not all(NUMBER.fullmatch(cell.lower()) and float(cell) >= 0 for cell in found)
            or not found
        ):
            return False
        return not always or (
            len(found) > 9 and all(float(a) < float(b) for a, b in pairwise(found))
        )

    def _everything(self, column: int) -> Iterator[str]:
        """A column's different cells, batch by batch. Of a pipe, only the first are known."""
        if self.is_pipe:
            yield from self.sample[column]
        for batch in () if self.is_pipe else self._contents.read([column]):
            yield from columns.distinct(batch.columns[column])[0]

    def _marked_cells(self, first: Batch) -> Iterator[str]:
        """The sample, and a file's later cells with commas, as its first rows may be whole."""
        for n, column in first.columns.items():
            if n in self.dated:
                continue
            yield from self.sample[n]
            if not self.is_pipe and column.type == pa.string():
                commas = column.filter(pc.match_substring(column, ","))
                yield from commas.unique()[:SAMPLE].to_pylist()

    def _date_order(self) -> cells.Order:
        """Some date with a part over 12 has to show it."""
        doubt = None
        for column in self.time_columns[:1]:
            if all(a == b for a, b in map(cells.readings_of_day, self.sample[column])) and not any(
                re.match(r"\s*\d\d?[/-]\d", cell) for cell in self.sample[column]
            ):
                break
            for cell in self._everything(column):
                day_first, month_first = cells.readings_of_day(cell)
                if bool(day_first) != bool(month_first):
                    return "dmy" if day_first else "mdy"
                doubt = doubt or (cell if day_first != month_first else None)
            doubt = doubt or (self.sample[column][0] if self.is_pipe else None)
        if doubt:
            raise InputError(
                f"{self.name}: the date in {quote(doubt)} is ambiguous; say --dates dmy if the day"
                " comes first, or --dates mdy"
            )
        return "dmy"

    def _long_columns(self, known: set[str]) -> tuple[int, int] | None:
        """The entity's and the value's, in a file with one row for each reading of each sensor."""
        names = [loose(name) for name in self.names]
        entity, value = (
            next((n for n, c in enumerate(names) if c in kind), None) for kind in _LONG_NAMES
        )
        if entity is None or value is None or not self.time_columns or names[value] in known:
            return None
        if names[entity] != "entityid" and len(names) > 2 + len(self.time_columns) + (
            self.stream_column is not None
        ):
            return None
        if self.is_pipe:
            raise InputError(
                f"{self.name}: a row for each sensor has to be sorted; give it as a file"
            )
        return entity, value
