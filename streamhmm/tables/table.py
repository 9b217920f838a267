"""A file of readings: what its columns are for, and its rows in order with their times."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.conversion import numbered
from streamhmm.model.observations import Feature
from streamhmm.tables import (
    cells,
    columns,
    dates,
    disorder,
    lists,
    ordering,
    shapes,
    summer_time,
    time_columns,
)
from streamhmm.tables.cells import loose
from streamhmm.tables.clocks import AmbiguousTimes, Clock, joined
from streamhmm.tables.contents import Chunk, named
from streamhmm.tables.formats import open_contents
from streamhmm.tables.numerals import Marks, Numerals, Surroundings
from streamhmm.tables.ordering import Timed
from streamhmm.tables.request import NO_COLUMN, ReadOptions, Wanted
from streamhmm.tables.text import PIPE
from streamhmm.tables.time_columns import SAMPLE

ORDER = "the order of the rows"  # the key of a note on that


class Table:
    """A file or a pipe whose layout, times and shape are known.

    `features` and `label` are the columns that the caller will ask for, if it knows. With `hold`,
    the cells are read once and kept; otherwise each pass reads the file again, in bounded memory.
    `caution` is that of its `Evidence`. `name` is that of a pipe, if the file holds lines from one.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        features: Sequence[Feature] = (),
        label: str | None = None,
        hold: bool = False,
        name: str | None = None,
        caution: float = 0.0,
    ) -> None:
        self.caution = caution
        self.name = name or ("standard input" if path == PIPE else str(path))
        self.unchecked: list[str] = []  # a pipe's text as it is read, for pipes.py to take away
        self.options, self.wanted = options, Wanted(features, label, options, is_excerpt=bool(name))
        contents = open_contents(path, self.name, self.wanted, self.unchecked.append)
        self.is_pipe = contents.is_pipe
        if not self.is_pipe:  # one JSON value is read whole, even from a pipe
            self.unchecked.clear()
        self.contents = contents.held() if hold else contents
        first = next(self.contents.read(range(contents.width)), None)
        if first is None:
            raise InputError(f"{self.name}: has no rows")
        self.first = first
        self.sample = [
            [str(c) for c in first.columns[n][:SAMPLE].to_pylist()] for n in range(contents.width)
        ]
        self.dated = time_columns.dated_columns(self.sample)
        self.names = list(contents.names or self._positional_names())
        self._numerals: dict[int, Numerals] = {}
        self._unit_row = contents.units
        self._wanted_units = {loose(feature.name): feature.unit for feature in features}
        self._own_names = self.names  # any columns after these are made from them
        if contents.is_messages and not features:
            self._require_a_reading_in_each_message()
        self._find_times()
        self._shape = shapes.Shaped(self)
        self.time_names = [self.names[column] for column in self.time_columns]
        self.keys = [self.names[column] for column in self._shape.keys]  # they tell series apart
        # What to ask of a column that more rows could show to be a key.
        self.likely_key, self.possible_keys = self._shape.likely_key, self._shape.possible_keys
        self.restless_keys, self.open_keys = self._shape.restless_keys, self._shape.open_keys
        self.notes = self._shape.notes  # on columns taken not to be keys; reading rows adds more
        self.contents, self.names = self._shape.contents, self._told_apart(self._shape.names)
        self.stream_column = self._shape.stream_column
        self.place_of = self._shape.place_of
        self._units_of = functools.cache(self._shape.units_of)

    @property
    def is_long(self) -> bool:
        return self._shape.pivot is not None

    @property
    def is_elapsed(self) -> bool:
        return self._clock is not None and self._clock.is_elapsed

    @property
    def unit_question(self) -> str | None:
        """What to ask before a period is laid over its times."""
        return self._clock.unit_question if self._clock else None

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
        remedy = "; add a header" if self.contents.names is None else ""
        if whole := [other for other in self.names if other.startswith(f"{name},")]:
            remedy = f"; a name with a comma needs quotes of its own, as in '{quote(whole[0])}'"
        raise InputError(
            f"{self.name}: no column {quote(name)};"
            f" found {listing(filter(None, self.names))}{remedy}"
        )

    def candidates(self) -> list[int]:
        """The columns that may hold readings."""
        used = {*self.dated, *self.dating, self.stream_column, *self._shape.keys}
        used.update(*self._lists_of_series.values())
        return [n for n, name in enumerate(self.names) if name and n not in used]

    def left_out(self) -> dict[str, str]:
        """The columns that are no candidates, and give neither times nor streams. With why."""
        reasons = self.contents.left_out | self._shape.left_out
        for column, name in enumerate(self._own_names):
            if column in self.dated and column not in self.time_columns:
                kind = "other times" if self.dated[column][0] else "times of day with no date"
                reasons[name or f"column {column + 1}"] = f"it holds {kind}"
            elif not name and column not in self.time_columns and any(self.sample[column]):
                reasons[f"column {column + 1}"] = "it has no name"
            elif column == self._zone_column:
                reasons[name] = "it gives the zone of the times"
        for path in self._lists_of_series:
            reasons[path] = "it holds a long list in each row, and a row needs one value"
        return reasons

    def numerals(self, column: int) -> Numerals:
        if column not in self._numerals:
            around = Surroundings(
                functools.partial(self.cells_of, column),
                lambda: [marks for other, marks in self._marks.items() if other != column],
                self.options.decimal,
                self.contents.may_group_with_points,
                f"{self.name}, column {quote(self.names[column])}",
                self.wanted_unit(column),
            )
            self._numerals[column] = Numerals(around)
        return self._numerals[column]

    def wanted_unit(self, column: int) -> str:
        """That of the caller's feature, if it names one."""
        return self._wanted_units.get(loose(self.names[column]), "")

    def unit(self, column: int) -> str:
        """From its cells, once they are studied; a row under the header; or a column of units."""
        if unit := self.numerals(column).unit:
            return unit
        if column < len(self._unit_row):
            return "" if cells.is_blank(unit := self._unit_row[column]) else unit.strip()
        found = self._units_of(column)
        if len({cells.loose_unit(unit) for unit in found}) > 1:
            remedy = "give them one unit"
            if self.keys and not self.is_long:
                remedy += f", or say --features-by {quote(self.keys[-1])} if they differ in kind"
            raise InputError(
                f"{self.name}, column {quote(self.names[column])}: its numbers are in"
                f" {listing(sorted(found), 3)}; {remedy}"
            )
        return min(found, default="")

    def chunks(self, wanted: Sequence[int], by_time: bool = False) -> Timed:
        """Rows and times, in the file's order unless it is long, out of order, or `by_time`."""
        stream = [] if self.stream_column is None else [self.stream_column]
        if pivot := self._shape.pivot:
            features = {column: self.names[column] for column in wanted}
            self._shape.require_one_spelling(list(features.values()))
            read = [*stream, *pivot.needed(list(features.values()))]
            long = self._timed(read)
            if self.time_columns:
                long = ordering.by_time(self._to_sort(read), read, self.name)
            return pivot.widened(long, self.stream_column, features, self.name)
        read = list(dict.fromkeys([*stream, *wanted]))
        needs_sorting = self._ever_goes_back if by_time else self._is_out_of_order
        if self.time_columns and not self.is_pipe and needs_sorting():
            return ordering.by_time(self._to_sort(read), read, self.name)
        return self._timed(read)

    def cells_of(self, column: int) -> Iterator[Any]:
        """One column in parts, in the file's order. Of a pipe, only the first part."""
        if column >= len(self._own_names) and self._shape.pivot:
            return self._shape.pivot.cells_of(self.names[column])
        chunks = [self.first] if self.is_pipe else self.contents.read([column])
        return (chunk.columns[column] for chunk in chunks)

    def places(self, chunk: Chunk) -> Callable[[int], str]:
        return named(self.name, chunk.place)

    @contextlib.contextmanager
    def blaming(self, chunk: Chunk, column: int) -> Iterator[None]:
        try:
            yield
        except columns.BadCell as bad:
            where = f"{self.name}, {chunk.place(bad.row)}, column {quote(self.names[column])}"
            hint = "; see --decimal" if cells.is_number(bad.cell) and "," in bad.cell else ""
            raise InputError(f"{where}: {quote(bad.cell)} {bad.why}{hint}") from None

    def times_in(self, chunk: Chunk) -> Integers | None:
        """A local time that comes twice is read as the first."""
        if self._clock is None:
            return None
        with self.blaming(chunk, self.time_columns[0]):
            if self._zone_column is None:
                return self._clock.read(self._time_cells(chunk))
            zones = chunk.columns[self._zone_column]
            return self._clock.read_in_zones(self._time_cells(chunk), zones)

    def _told_apart(self, names: Sequence[str]) -> list[str]:
        """Columns of one name are numbered, unless that name is asked for or means labels."""
        counts, seen = Counter(names), Counter[str]()
        reserved = {"", *self.wanted.names, *cells.LABEL_NAMES}
        found = []
        for name in names:
            seen[name] += 1
            is_shared = counts[name] > 1 and loose(name) not in reserved
            found.append(f"{name} ({seen[name]})" if is_shared else name)
        return found

    def _time_cells(self, chunk: Chunk) -> Any:
        return joined([chunk.columns[column] for column in self.time_columns])

    def _all_time_cells(self) -> Iterator[Any]:
        chunks = [self.first] if self.is_pipe else self.contents.read(self.time_columns)
        return (columns.as_text(self._time_cells(chunk)) for chunk in chunks if chunk.size)

    def _require_a_reading_in_each_message(self) -> None:
        if path := lists.of_times(self.names, self.sample, self.dated):
            raise InputError(
                f"{self.name}: has a list of readings in each item, under {quote(path)}; write one"
                " reading a line, or name the features"
            )

    def _find_times(self) -> None:
        options, units = self.options, self.contents.units
        headings = [f"{name} {units[n]}" if units else name for n, name in enumerate(self.names)]
        if options.time == NO_COLUMN and NO_COLUMN not in self.names:
            self.time_columns = []
        elif options.time:
            given = [options.time] if options.time in self.names else options.time.split(",")
            self.time_columns = [self.column(name) for name in given]
        else:
            self.time_columns = time_columns.find(
                [heading.strip() for heading in headings],
                self.sample,
                self.dated,
                self.wanted.names,
            )
        self._clock = None
        self.has_only_days = False
        self._zone_column: int | None = None
        self.dating = list(self.time_columns)  # all that `times_in` needs
        if not self.time_columns:
            return
        column = self.time_columns[0]
        sample = [str(cell) for cell in self._time_cells(self.first)[:SAMPLE].to_pylist()]
        self.has_only_days = time_columns.dated_columns([sample]).get(0) == (True, False)
        if self.has_only_days and not options.time:
            self._require_no_unread_clock()
        heading = " ".join(headings[n] for n in self.time_columns)
        stated = None
        if found := time_columns.zone_column(self.names, self.sample):
            self._zone_column, stated = found
            self.dating.append(self._zone_column)
        stated = stated or dates.zone_above(self.contents.preamble)
        whole, zone = self._all_time_cells, options.zone or UTC
        try:
            self._clock = Clock(
                heading, sample, whole, self.numerals(column), options.dates, zone, stated
            )
        except AmbiguousTimes as error:
            raise InputError(f"{self.name}: {error}") from None
        # It may be the zone of the export, or of the site, and not that of the rows.
        offset = re.search(r"(Etc/)?(UTC|GMT) ?[+−-][\d:.]*[1-9][\d:.]*", self.contents.preamble)
        if offset and self._clock.is_local and self._clock.zone == UTC and not options.zone:
            raise InputError(
                f"{self.name}: its titles say {offset[0]}, which may not be the zone of its rows;"
                " give theirs with --timezone"
            )

    def _require_no_unread_clock(self) -> None:
        """Each row would be put at midnight."""
        if (column := time_columns.unread_clock(self.names, self.sample, self.dated)) is not None:
            raise InputError(
                f"{self.name}, column {quote(self.names[column])}: {quote(self.sample[column][0])}"
                " is no time of day; write it as 14:30:00, or give --time none"
            )

    def _timed(self, wanted: Sequence[int]) -> Timed:
        passes = None
        if self._clock and self._clock.is_local and self._clock.zone != UTC:
            passes = summer_time.Passes(self._clock.zone)
        owners = self._shape.owners if passes else []
        for chunk in self.contents.read(list(dict.fromkeys([*wanted, *self.dating, *owners]))):
            times = self.times_in(chunk) if chunk.size else None
            if passes and times is not None:
                series = zip(*(chunk.columns[key].to_pylist() for key in owners), strict=True)
                times = passes.settle(times, list(series) or [None] * chunk.size)
            yield chunk, times

    def _to_sort(self, wanted: Sequence[int]) -> Timed:
        """Rows that are about to be sorted. That would mix the two passes of an autumn hour."""
        may_be_local = self._clock and self._clock.is_local and self._clock.zone == UTC
        for chunk, times in self._timed(wanted):
            assert times is not None
            if may_be_local and (row := summer_time.repeated_either_way(times)) is not None:
                raise InputError(
                    f"{self.name}, {chunk.place(row)}: the time goes back as a local clock does"
                    " in autumn; give its zone with --timezone"
                )
            yield chunk, times

    def _ever_goes_back(self) -> bool:
        last = np.zeros(0, np.int64)
        for _, times in self._timed([]):
            assert times is not None
            known = np.concatenate([last, times[times != NEVER]])
            if (np.diff(known) < 0).any():
                return True
            last = known[-1:]
        return False

    def _require_a_plain_clock(self) -> None:
        name, *others = self.time_names
        if not (self.options.time or others or time_columns.says_when(name)):
            raise InputError(
                f"{self.name}: its rows are in no order of {quote(name)}; say --time {quote(name)}"
                " to sort them by it, or --time none"
            )

    def _is_out_of_order(self) -> bool:
        """Newest first, or in some other order, which gets a note."""
        parts = self._times_and_streams()
        first = list(islice(parts, 1))
        judged = disorder.of_the_longest(*first[0]) if first else []
        if not self.is_elapsed and any(map(disorder.are_in_no_order, judged)):
            self._require_a_plain_clock()
        elif any(map(disorder.is_newest_first, judged)):
            return True
        elif self.is_elapsed or not any(map(disorder.have_gaps, judged)):
            return False
        else:
            judged = disorder.going_back(*disorder.earliest(chain(first, _until_bad(parts))))
            # A pipe stops if its excerpt is sorted, and a few late rows are no cause for that.
            may_sort = not self.wanted.is_excerpt or any(map(disorder.are_many_late, judged))
            if not (may_sort and disorder.fill_gaps(judged)):
                return False
        self.notes[ORDER] = disorder.note_of_sorting(self.name, "say --time none")
        return True

    def _times_and_streams(self) -> Iterator[tuple[Integers, Integers]]:
        """For each chunk. A stream has the same number in all."""
        numbers: dict[str, int] = {}
        wanted = [] if self.stream_column is None else [self.stream_column]
        for chunk, times in self._timed(wanted):
            if times is not None and wanted:
                names, whose = columns.distinct(chunk.columns[wanted[0]])
                yield times, np.array([numbers.setdefault(n, len(numbers)) for n in names])[whose]
            elif times is not None:
                yield times, np.zeros_like(times)

    @functools.cached_property
    def _lists_of_series(self) -> dict[str, list[int]]:
        if not (self.contents.is_messages and self._own_names):
            return {}
        rows = sum(map(len, self.cells_of(0)))
        return lists.of_series(self._own_names, self.sample, rows)

    @functools.cached_property
    def _marks(self) -> dict[int, Marks]:
        found = {n: Marks() for n in range(min(len(self._own_names), 100)) if n not in self.dated}
        for column, marks in found.items():
            marks.add(self.first.columns[column])
        return found

    def _positional_names(self) -> list[str]:
        """Without a header, columns are the model's features in order, if there are as many."""
        wanted, found = self.wanted.features, [""] * len(self.sample)
        free = [n for n, sample in enumerate(self.sample) if n not in self.dated and any(sample)]
        for n in free[:1] if len(free) > max(1, len(wanted)) else ():
            if time_columns.are_unnamed_times(self.sample[n]):
                found[free.pop(0)] = "time"
        default = numbered("x", len(free))
        names = wanted if len(wanted) == len(free) and set(wanted) != set(default) else default
        for column, name in zip(free, names, strict=True):
            found[column] = name
        return found


def _until_bad(parts: Iterator[tuple[Integers, Integers]]) -> Iterator[tuple[Integers, Integers]]:
    """The error comes again when the rows are read, after the states of those before it."""
    with contextlib.suppress(InputError):
        yield from parts
