"""Observations from Python: a data frame, a mapping of columns, an array or a list.

Values are taken exactly, as `viterbi` takes them, so that a model accepts what it was fitted on.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from streamhmm.errors import InputError, ObservationError, quote
from streamhmm.inference.sequences import beginnings
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import ABSENT, NEVER
from streamhmm.model.conversion import numbered
from streamhmm.model.observations import (
    Column,
    Feature,
    as_column,
    columns_of,
    is_missing,
    names_in,
)
from streamhmm.tables import (
    cells,
    dates,
    disorder,
    headings,
    labels,
    series,
    time_columns,
    verdicts,
)
from streamhmm.tables.evidence import COMPARED, MOST_READINGS, Evidence
from streamhmm.tables.liveliest import liveliest_rows
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.rehearsal import OpenKey, OpenKeys
from streamhmm.tables.steps import Coded, Rows, by_stream

_ENOUGH_ROWS = 50_000  # to judge a column that changes


class _Keys(NamedTuple):
    streams: list[str]  # the columns that say whose a row is
    open: OpenKeys  # those that still may
    notes: list[str]  # on those that were taken not to


class Frame(Recorded):
    """One frame or array. `wanted` are the features, if the caller or a model names them."""

    is_exact = True

    def __init__(
        self, observations: Any, wanted: Sequence[str], lengths: Sequence[int] | None, name: str
    ) -> None:
        self.name = name
        self.label = None
        self.observations = _as_table(observations, wanted)
        self.is_array = not _is_frame(self.observations)
        self.lengths = lengths
        self._index = getattr(observations, "index", None)
        self._wanted = wanted
        self._labels: Coded = [], np.zeros(0, np.int64)
        # Only a column that is no feature can hold the times or the streams.
        others = [] if self.is_array else [n for n in self._columns if n not in wanted]
        self._unused = {name: why for name in others if (why := self._why_unused(name))}
        others = [name for name in others if name not in self._unused]
        self._samples = {name: _sample(self._columns[name]) for name in others}
        samples = list(self._samples.values())
        dated = time_columns.dated_columns(samples)
        self._dated = [others[n] for n in dated]
        self._time_names = [others[n] for n in time_columns.find(others, samples, dated, set())]
        if _has_dates(self._index):
            self._time_names = []
        self._are_elapsed = False  # known once its times have been read
        self.has_times = _has_dates(self._index) or bool(self._time_names)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def set_labels(self, name: str, column: Coded | None = None) -> None:
        """The labels are given, or else are the column of that name."""
        self._labels = column or labels.coded(self._column(name))
        self.label = name

    def candidates(self) -> list[str]:
        used = {*self._dated, *self._time_names, *self._unused, *self._streams, self.label}
        return [name for name in self._columns if name not in used]

    def left_out(self) -> dict[str, str]:
        other_times = [name for name in self._dated if name not in self._time_names]
        unused = {name: why for name, why in self._unused.items() if name != self.label}
        return dict.fromkeys(other_times, "it holds other times") | unused

    def open_keys(self) -> OpenKeys:
        return self._keys.open

    def spelled(self, name: str) -> str:
        self._column(name)
        return name

    def tally(self, name: str) -> tuple[int, int]:
        column = self._column(name)
        if _is_numeric(column):
            return int(np.count_nonzero(~np.isnan(column))), 0
        is_text = [isinstance(value, str) for value in column if not is_missing(value)]
        return is_text.count(False), is_text.count(True)

    def words(self, name: str) -> Counter[str]:
        words = Counter(str(value) for value in self._column(name) if isinstance(value, str))
        some = list(words)[: time_columns.SAMPLE]
        written = [word for word in some if cells.is_number(word) or dates.is_dated(word)]
        if len(some) > 10 and 2 * len(written) > len(some):
            raise InputError(
                f"feature {quote(name)} holds numbers or times as text, such as"
                f" {quote(written[0])}; convert it, or leave it out with `features`"
            )
        return words

    def labels(self) -> Counter[str]:
        return labels.counted(self._labels)

    def rows(
        self, features: Sequence[Feature], label: Feature | None, timed: bool
    ) -> tuple[list[list[Rows]], list[str]]:
        if timed and not self.has_times:
            raise InputError("a period needs times: give a frame with a time column or index")
        columns = [self._encoded(feature) for feature in features]
        if label:
            columns.append(labels.encoded(self._labels, label))
        values = np.stack(columns, axis=1)
        times = self._times(required=timed)
        keys = [self._column(name) for name in self._streams]
        whose = ["/".join(map(str, row)) for row in zip(*keys, strict=True)] if keys[1:] else None
        streams = labels.coded(whose or keys[0]) if keys else None
        starts = np.flatnonzero(beginnings(len(values), self.lengths)).tolist()
        parts = []
        notes: list[str] = []
        are_dates_off_a_grid = not (timed or self._are_elapsed)
        for start, end in pairwise([*starts, len(values)]):
            order, is_sorted = np.arange(start, end), False
            if times is not None:
                own = times[start:end]
                owners = streams[1][start:end] if streams else np.zeros_like(own)
                judged = disorder.of_the_longest(own, owners)
                is_disordered = are_dates_off_a_grid and (
                    self._are_in_no_order(judged)
                    or disorder.fill_gaps(disorder.going_back(own, owners))
                )
                if is_disordered:
                    notes.append(disorder.note_of_sorting(self.name, "drop the times"))
                is_sorted = timed or is_disordered or any(map(disorder.is_newest_first, judged))
                if is_sorted:
                    order = order[np.argsort(own, kind="stable")]
            rows = by_stream(
                None if times is None else times[order],
                values[order],
                streams and (streams[0], streams[1][order]),
                np.ones(len(order), np.bool_),
                functools.partial(self._place, order),
                is_sorted,
            )
            parts.append(list(rows))
        if are_dates_off_a_grid:
            all_times = (each.batch.times for each in chain(*parts))
            notes += filter(None, (disorder.note_of_going_back(self.name, t) for t in all_times))
        return parts, [*self._keys.notes, *notes[:1]]

    def _are_in_no_order(self, streams: list[Integers]) -> bool:
        if not any(map(disorder.are_in_no_order, streams)):
            return False
        if len(self._time_names) == 1 and not time_columns.says_when(self._time_names[0]):
            raise InputError(
                f"{self.name}: the rows are in no order of {quote(self._time_names[0])};"
                " sort them by it, or drop it"
            )
        return True

    def _place(self, order: Integers, row: int) -> str:
        return f"{self.name}, row {order[row]}"

    @property
    def _streams(self) -> list[str]:
        return self._keys.streams

    @functools.cached_property
    def _keys(self) -> _Keys:
        """Judged as in a file."""
        names = [n for n in self._samples if n not in (*self._dated, *self._time_names, self.label)]
        if own := [name for name in names if cells.loose(name) == cells.STREAM]:
            return _Keys(own[:1], [], [])
        keys = {
            column: labels.coded(self._key_cells(name))
            for column, name in enumerate(names)
            if verdicts.may_tell_series_apart(name, self._samples[name])
        }
        if not keys:
            return _Keys([], [], [])
        shape = series.named_shape(dict(enumerate(names)), has_features=bool(self._wanted))
        remedy = "make each a column with `pivot`, or rename it to `stream`"

        def question(error: series.Undecided) -> InputError:
            if_not = "if it does not, drop it, or name it in `features`"
            return InputError(f"{self.name}: {error}; {remedy}; {if_not}")

        others = [*names, *(name for name in self._wanted if name in self._columns)]
        evidence = Evidence(
            keys,
            self._times(required=False),
            range(len(others)),
            self._cells_in(others, slice(COMPARED)),
            functools.partial(self._values_in, slice(COMPARED)),
            lambda: self._liveliest(others, keys),
        )
        try:
            series.complete(shape, names, evidence, bool(self._wanted))
        except series.Undecided as error:
            raise question(error) from None
        for column in shape.series:
            if column in keys and len(keys[column][0]) > 1:
                undecided = series.Undecided(names[column], sorted(keys[column][0]))
                raise InputError(f"{self.name}: {undecided}; {remedy}")
        open_keys = [OpenKey(e.column, key, question(e)) for key, e in shape.open_keys]
        notes = [f"{question(error)}; {series.AS_ONE}" for error in shape.unsure_keys]
        return _Keys([names[column] for column in shape.streams], open_keys, notes)

    def _why_unused(self, name: str) -> str | None:
        column = self._columns[name]
        if _is_nested(column):
            return "it holds lists or mappings"
        if self.lengths is None or headings.names_series(name) or cells.loose(name) == cells.STREAM:
            return None
        if not verdicts.may_tell_series_apart(name, _sample(column)):
            return None
        ends = np.flatnonzero(beginnings(len(self), self.lengths)[1:])
        changes = np.flatnonzero(np.diff(labels.coded(column)[1]))
        names_them = len(changes) and len(ends) < len(self) / 2 and np.isin(changes, ends).all()
        return "it never changes within a sequence" if names_them else None

    def _values_in(self, rows: slice, features: Sequence[Feature]) -> Floats:
        values = np.stack([self._encoded(feature)[rows] for feature in features], axis=1)
        return np.where(values == ABSENT, np.nan, values)

    def _cells_in(self, names: Sequence[str], rows: slice) -> Callable[[int], list[str]]:
        return lambda column: list(map(_cell, self._columns[names[column]][rows]))

    def _liveliest(self, names: Sequence[str], keys: Iterable[int]) -> list[Evidence]:
        numeric = [n for n, name in enumerate(names) if _is_numeric(self._columns[name])]
        heeded = [n for n in numeric if names[n] in self._wanted] or numeric[:MOST_READINGS]
        readings = [np.asarray(self._columns[names[n]]) for n in heeded]
        found = []
        for _, rows in liveliest_rows([(None, readings)]):
            coded = {key: labels.coded(self._columns[names[key]][rows]) for key in keys}
            values_of = functools.partial(self._values_in, rows)
            found.append(Evidence(coded, None, heeded, self._cells_in(names, rows), values_of))
        return found

    def _key_cells(self, name: str) -> Column:
        """The first, unless series may come one after another, or a large fleet comes again."""
        column, names = self._columns[name], set(self._samples[name])
        if len(column) <= _ENOUGH_ROWS or (len(names) > 1 and not headings.names_series(name)):
            return column[:_ENOUGH_ROWS]
        first = set(column[: time_columns.SAMPLE])
        are_all_new = len(first) == time_columns.SAMPLE and first.isdisjoint(column[len(first) :])
        return column[:_ENOUGH_ROWS] if are_all_new else column

    @functools.cached_property
    def _columns(self) -> dict[str, Column]:
        observations = self.observations
        if not self.is_array:
            # numpy would make an object of each time that has a zone.
            observations = {
                name: _plain(observations[name]) for name in names_in(observations) or ()
            }
        names = [str(name) for name in names_in(observations) or self._names_in_rows()]
        return dict(zip(names, columns_of(observations, names), strict=True))

    def _names_in_rows(self) -> Sequence[Any]:
        first: Any = next((row for row in self.observations if row is not None), None)
        if hasattr(first, "_fields") and not self._wanted:
            return [name for name in first._fields if name != "Index"]  # of `itertuples`
        if not self._wanted and np.size(first) > max(16, len(self.observations)):
            raise InputError(
                f"these are {len(self.observations)} observations of {np.size(first)} values; if"
                " they are sequences, join them and give `lengths`; otherwise name the `features`"
            )
        return self._wanted or numbered("x", np.size(first))

    def _column(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        return columns_of(self._columns, [name])[0]  # which says that there is none

    def _encoded(self, feature: Feature) -> Floats:
        """A missing value is ABSENT, as an empty cell is."""
        values = feature.many(self._column(feature.name)).astype(np.float64, copy=False)
        if (infinite := np.isinf(values)).any():
            raise ObservationError(
                f"observation {infinite.argmax()}: feature {quote(feature.name)} is too large"
            )
        if (outside := feature.domain.excludes(values)).any():
            raise ObservationError(
                f"observation {outside.argmax()}: no state can produce {values[outside][0]:g}"
                f" for feature {quote(feature.name)}; expected {feature.domain.description}"
            )
        return np.where(np.isnan(values), ABSENT, values)

    def _times(self, required: bool) -> Integers | None:
        if not self.has_times:
            return None
        column = self._columns[self._time_names[0]] if self._time_names else _plain(self._index)
        if _has_dates(column) and len(self._time_names) < 2:
            return np.where(np.isnat(column), NEVER, np.asarray(column).view(np.int64))
        with contextlib.suppress(InputError):
            return self._written_times(required)
        if required:
            raise InputError(
                f"{self.name}: the times in {quote(self._time_names[0])} are ambiguous or cannot"
                " be read; convert them, as with pandas.to_datetime"
            )
        return None

    def _written_times(self, required: bool) -> Integers:
        """Times as text or as numbers, read as those in a file are."""
        from streamhmm.tables import arrow
        from streamhmm.tables.clocks import Clock, joined
        from streamhmm.tables.numerals import Numerals

        parts = [self._columns[name] for name in self._time_names]
        if len(parts) == 1 and _is_numeric(parts[0]):
            column = arrow.numbers(np.asarray(parts[0], np.float64))
        else:
            column = joined([arrow.texts([_cell(v).strip() for v in part]) for part in parts])
        sample = _sample(column[: time_columns.SAMPLE].to_pylist())
        heading = " ".join(self._time_names)
        clock = Clock(heading, sample, lambda: [column], Numerals(), None, UTC)
        self._are_elapsed = clock.is_elapsed
        if required and clock.unit_question:
            raise InputError(clock.unit_question)
        return clock.read(column)


def frames_of(
    observations: Any, wanted: Sequence[str], given: Any, lengths: Sequence[int] | None
) -> list[Frame]:
    """`given` are the labels: a column's name, one for each row of all the frames, or None."""
    if isinstance(observations, list | tuple) and observations and _is_table(observations[0]):
        if lengths is not None:
            raise InputError("each frame in a list is a sequence; leave `lengths` out")
        frames = [Frame(each, wanted, None, f"frame {n}") for n, each in enumerate(observations)]
    else:
        frames = [Frame(observations, wanted, lengths, "the observations")]
    if isinstance(given, str):
        for frame in frames:
            frame.set_labels(given)
    elif given is not None:
        words, which = column = labels.coded(given)
        ends = np.cumsum([len(frame) for frame in frames])
        labels.require_one_each(column, ends[-1])
        # A Series that was taken from the frame keeps its column from being a feature.
        name = "" if getattr(given, "name", None) is None else str(given.name)
        is_numbered = frames[0].is_array and name in numbered("x", len(frames[0].candidates()))
        if is_numbered or name in wanted:
            name = ""
        for frame, part in zip(frames, np.split(which, ends[:-1]), strict=True):
            frame.set_labels(name, (words, part))
    return frames


def _as_table(observations: Any, wanted: Sequence[str]) -> Any:
    """A frame, or rows that go by position. Records become columns, as in a data frame."""
    if _is_frame(observations):
        return observations
    rows = as_column(observations)
    given = (row for row in rows if not is_missing(row))
    if not hasattr(next(given, None), "keys") or not all(hasattr(row, "keys") for row in given):
        return rows
    records = [dict(row) if hasattr(row, "keys") else {} for row in rows]
    names = dict.fromkeys(chain.from_iterable(records))
    columns = {name: [record.get(name) for record in records] for name in names}
    # Where the features are known, a record must have each.
    return columns | dict(zip(wanted, columns_of(rows, wanted), strict=True)) if wanted else columns


def _is_frame(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def _is_table(item: Any) -> bool:
    """Whether an item of a list is a frame of its own, and not one observation."""
    if isinstance(item, Mapping):
        return bool(item) and all(np.ndim(value) for value in item.values())
    return _is_frame(item)


def _has_dates(column: Any) -> bool:
    return getattr(getattr(column, "dtype", None), "kind", "") == "M"


def _is_nested(column: Column) -> bool:
    if isinstance(column, np.ndarray) and column.dtype != object:
        return False
    kinds = set(map(type, column))
    if np.ndarray in kinds and any(map(np.ndim, column)):
        return True
    return any(issubclass(kind, Mapping | list | set) for kind in kinds)


def _is_numeric(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "fiub"


def _plain(column: Any) -> Any:
    return np.asarray(column, "M8[us]") if _has_dates(column) else column


def _cell(value: object) -> str:
    return "" if is_missing(value) or str(value) == "NaT" else str(value)


def _sample(column: Column) -> list[str]:
    return [_cell(value) for value in column[: time_columns.SAMPLE]]
