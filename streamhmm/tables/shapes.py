"""A table's shape, wide or long, and the columns that follow from it."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from streamhmm.errors import InputError, quote
from streamhmm.kernels.packing import Integers
from streamhmm.tables import columns, series, units
from streamhmm.tables.cells import LABEL_NAMES, STREAM, loose
from streamhmm.tables.pivot import Pivot
from streamhmm.tables.request import NO_COLUMN
from streamhmm.tables.steps import Coded

if TYPE_CHECKING:
    from streamhmm.tables.table import Table

_MOST_CHUNKS = 8  # that are kept as evidence
_MOST_NAMES = 1000  # in a column that is still watched for new ones


class Shaped:
    """`contents` gain a column for the streams and one for the series, and `names` the features."""

    def __init__(self, table: "Table") -> None:
        self.contents, self.names = table.contents, list(table.names)
        self.left_out: dict[str, str] = {}
        self.pivot: Pivot | None = None
        self._name, self._asked_for = table.name, table.wanted.features
        with self._blaming_the_file():
            shape = _find_shape(table)
        self._value = shape.value
        self.keys = [*shape.streams, *shape.series]
        taken = {*self.keys, *table.dated, *table.dating}
        self._units = units.Units(table, taken)
        self.stream_column = self._add_joined(shape.streams, "/")
        series_column = self._add_joined(shape.series, ".")
        # Rows that share these columns have an order of their own.
        self.owners = [c for c in (self.stream_column, series_column) if c is not None]
        if series_column is None:
            return
        if table.is_pipe:
            raise InputError(
                f"{table.name}: a row for each sensor has to be sorted; give it as a file"
            )
        with self._blaming_the_file():
            self._widen(table, shape, series_column)

    def require_one_spelling(self, features: Sequence[str]) -> None:
        if self.pivot:
            with self._blaming_the_file():
                self.pivot.require_one_spelling(features, self._asked_for)

    @contextlib.contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except series.Undecided as error:
            column = quote(error.column)
            raise InputError(
                f"{self._name}: {error}; say --streams-by {column} if they are separate devices,"
                f" --features-by {column} if they are sensors of one, or --streams-by {NO_COLUMN}"
                " if it is a reading itself"
            ) from None
        except Pivot.Refused as error:
            raise InputError(f"{self._name}: {error}") from None

    def units_of(self, column: int) -> set[str]:
        """Those that a column of units gives its numbers: each series', or the nearest column's."""
        if not self.pivot:
            return self._units.beside(column)
        owner, source = self.pivot.features[self.names[column]]
        return self._units_by_series.get(owner or "", set()) if source == self._value else set()

    @functools.cached_property
    def _units_by_series(self) -> dict[str, set[str]]:
        return self._units.by_series(self.owners[-1])

    def _add_joined(self, parts: list[int], separator: str) -> int | None:
        if not parts:
            return None
        self.contents = self.contents.with_joined(parts, separator)
        self.names.append("")
        return len(self.names) - 1

    def _widen(self, table: "Table", shape: series.Shape, series_column: int) -> None:
        names, wanted = self.names, table.wanted
        used = {*self.keys, shape.value, *table.dated, *table.dating}
        extras = [column for column, name in enumerate(names) if name and column not in used]
        idle = [c for c in extras if _describes_series(names[c]) and not wanted.is_name(names[c])]
        labels = {loose(wanted.label)} if wanted.label else LABEL_NAMES
        is_history = loose(names[shape.series[0]]) == "entityid"  # its attributes are an entity's
        shared = [c for c in extras if loose(names[c]) in labels and not is_history]
        own = [column for column in extras if column not in (*idle, *shared)]
        self.pivot = Pivot(
            self.contents, names, series_column, shape.value, own, shared, wanted.names
        )
        self.left_out = {names[column]: "it describes the series" for column in idle}
        self.left_out |= dict.fromkeys(self.pivot.empty, "it has no values")
        self.names = [""] * len(names) + list(self.pivot.features)
        for column in table.time_columns:
            self.names[column] = names[column]


def _describes_series(name: str) -> bool:
    return loose(name) in series.BOOKKEEPING or series.is_named_so(name)


def _find_shape(table: "Table") -> series.Shape:
    options, names, wanted = table.options, table.names, table.wanted
    taken = {*table.dated, *table.dating}
    free = {n: name for n, name in enumerate(names) if n not in taken and not wanted.is_name(name)}
    own_streams = [n for n, name in free.items() if loose(name) == STREAM][:1]
    streams = [table.contents.stream] if table.contents.stream is not None else own_streams
    if options.streams_by:
        named = [table.column(name) for name in options.streams_by if name != NO_COLUMN]
        is_log = table.contents.stream is not None  # whose topics tell streams apart in any case
        streams = list(dict.fromkeys([*streams, *named])) if is_log else named
    free = {n: name for n, name in free.items() if n not in streams}
    has_features = bool(wanted.features) and set(map(loose, wanted.features)) <= set(
        map(loose, names)
    )
    shape = series.named_shape(free, has_features)
    shape.streams = streams
    if not has_features and not shape.series:
        shape.series = [n for n in free if _names_features(table, n)][:1]
    if options.features_by and table.contents.stream is None:
        shape.series = [table.column(name) for name in options.features_by]
    is_recording = own_streams and table.contents.stream is None and shape.value is None
    if is_recording or NO_COLUMN in options.streams_by:
        return shape
    keys = [n for n, name in free.items() if series.may_tell_series_apart(name, _first(table, n))]
    if keys:
        evidence = _evidence(table, list(dict.fromkeys([*streams, *shape.series, *keys])))
        series.complete(shape, names, *evidence)
    return shape


def _first(table: "Table", column: int) -> Sequence[str]:
    """A column's first cells. The names of a large fleet take longer to come again."""
    sample = table.sample[column]
    if series.may_name_a_fleet(table.names[column], sample):
        return columns.as_text(table.first.columns[column]).to_pylist()  # type: ignore[no-any-return]
    return sample


def _names_features(table: "Table", column: int) -> bool:
    """Whether the model's features are named by its cells, as after `fit --features-by`."""
    if not table.wanted.features or not series.may_tell_series_apart(
        table.names[column], table.sample[column]
    ):
        return False
    words = {cell.strip() for cell in table.sample[column]}
    return any(
        name in words or name.rpartition(".")[0] in words - {""} for name in table.wanted.features
    )


def _evidence(table: "Table", keys: Sequence[int]) -> tuple[dict[int, Coded], Integers | None]:
    """The first rows, and later ones with new names, since series may come one after another."""
    chunks = [table.first]
    seen = {key: set(table.first.columns[key].unique().to_pylist()) for key in keys}
    is_open = any(len(seen[key]) == 1 or series.is_named_so(table.names[key]) for key in keys)
    if is_open and not table.is_pipe:
        for chunk in table.contents.read(list(dict.fromkeys([*keys, *table.dating]))):
            watched = [key for key in keys if len(seen[key]) < _MOST_NAMES]
            new = {key: set(chunk.columns[key].unique().to_pylist()) - seen[key] for key in watched}
            if any(new.values()):
                chunks.append(chunk)
                seen |= {key: seen[key] | names for key, names in new.items()}
            if len(chunks) == _MOST_CHUNKS:
                break
    joined = {key: [chunk.columns[key].cast(pa.string()) for chunk in chunks] for key in keys}
    coded = {key: columns.distinct(pa.concat_arrays(parts)) for key, parts in joined.items()}
    times = [part for chunk in chunks if (part := table.times_in(chunk)) is not None]
    return dict(coded), np.concatenate(times) if times else None
