"""A table's shape, wide or long, and the columns that follow from it."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.kernels.packing import Integers
from streamhmm.tables import headings, series, units, verdicts
from streamhmm.tables.cells import LABEL_NAMES, STREAM, loose
from streamhmm.tables.contents import Chunk
from streamhmm.tables.gathering import gather
from streamhmm.tables.keys import are_numbers
from streamhmm.tables.pivot import Pivot, rows_of
from streamhmm.tables.rehearsal import OpenKey, OpenKeys
from streamhmm.tables.request import NO_COLUMN

if TYPE_CHECKING:
    from streamhmm.tables.table import Table


class Shaped:
    """`contents` gain a column for the streams and one for the series, and `names` the features."""

    def __init__(self, table: "Table") -> None:
        self.contents, self.names = table.contents, list(table.names)
        self.left_out: dict[str, str] = {}
        self.pivot: Pivot | None = None
        self._name, self._asked_for = table.name, table.wanted.features
        with self._blaming_the_file():
            shape = _find_shape(table)
        self._value, self._series = shape.value, shape.series
        self.likely_key: InputError | None = None
        self.possible_keys: dict[int, InputError] = {}
        self.open_keys: OpenKeys = []
        self.notes: dict[str, str] = {}
        self.restless_keys = shape.restless_keys
        ask = functools.partial(self._question, may_be_features=False)
        if not table.options.streams_by:  # which is the answer
            self.likely_key = shape.likely_key and ask(shape.likely_key)
            self.possible_keys = {n: ask(error) for n, error in shape.possible_keys.items()}
            self.notes = {e.column: f"{ask(e)}; {series.AS_ONE}" for e in shape.unsure_keys}
        if NO_COLUMN not in table.options.streams_by:
            self.open_keys = [OpenKey(e.column, key, ask(e)) for key, e in shape.open_keys]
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
            raise self._question(error) from None
        except Pivot.Refused as error:
            raise InputError(f"{self._name}: {error}") from None

    def _question(self, error: series.Undecided, may_be_features: bool = True) -> InputError:
        def streams_by(last: str) -> str:
            return f"--streams-by {quote(','.join([*filter(None, error.streams), last]))}"

        answers = [f"{streams_by(error.column)} if they are separate devices"]
        if may_be_features:
            answers.append(f"--features-by {quote(error.column)} if they are sensors of one")
        answers.append(f"or else {streams_by(NO_COLUMN)}")
        return InputError(f"{self._name}: {error}; say {', '.join(answers)}")

    def place_of(self, column: int, chunk: Chunk) -> tuple[int, Integers]:
        """The column and the rows of the file's `chunk` that hold a feature's cells."""
        if not self.pivot:
            return column, np.arange(chunk.size)
        owner, source = self.pivot.features[self.names[column]]
        return source, rows_of(owner, self.contents.joined(chunk, self._series, "."))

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
        idle = [c for c in extras if _describes_series(table, c) and not wanted.is_name(names[c])]
        labels = {loose(wanted.label)} if wanted.label else LABEL_NAMES
        is_history = loose(names[shape.series[0]]) == "entityid"  # its attributes are an entity's
        shared = [c for c in extras if loose(names[c]) in labels and not is_history]
        own = [column for column in extras if column not in (*idle, *shared)]
        self.pivot = Pivot(
            self.contents, names, series_column, shape.value, own, shared, wanted.names
        )
        self.left_out = {
            names[column]: "its name says that it describes the rows" for column in idle
        }
        self.left_out |= dict.fromkeys(self.pivot.empty, "it has no values")
        self.names = [""] * len(names) + list(self.pivot.features)
        for column in table.time_columns:
            self.names[column] = names[column]


def _describes_series(table: "Table", column: int) -> bool:
    """InfluxDB's `result` does, but another may be the reading."""
    name = table.names[column]
    if loose(name) == "result":
        return not are_numbers(table.sample[column])
    return loose(name) in headings.BOOKKEEPING or headings.names_series(name)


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
    keys = [n for n, name in free.items() if verdicts.may_tell_series_apart(name, table.sample[n])]
    if keys:
        evidence = gather(table, keys, known=[*streams, *shape.series])
        series.complete(shape, names, evidence, bool(wanted.features))
    return shape


def _names_features(table: "Table", column: int) -> bool:
    """Whether the model's features are named by its cells, as after `fit --features-by`."""
    if not table.wanted.features or not verdicts.may_tell_series_apart(
        table.names[column], table.sample[column]
    ):
        return False
    words = {cell.strip() for cell in table.sample[column]}
    return any(
        name in words or name.rpartition(".")[0] in words - {""} for name in table.wanted.features
    )
