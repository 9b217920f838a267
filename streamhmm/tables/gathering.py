"""Evidence from a file: its first rows, and later ones that tell more."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Floats
from streamhmm.model.observations import Feature
from streamhmm.tables import arrow, columns, headings
from streamhmm.tables.cells import loose
from streamhmm.tables.contents import Chunk
from streamhmm.tables.evidence import COMPARED, MOST_READINGS, Evidence, number_in
from streamhmm.tables.liveliest import liveliest_rows
from streamhmm.tables.time_columns import SAMPLE

if TYPE_CHECKING:
    from streamhmm.tables.table import Table

_MOST_CHUNKS = 8
_MOST_NAMES = 1000  # in a column that is still watched for new ones


def gather(table: "Table", keys: Sequence[int], known: Sequence[int]) -> Evidence:
    """The `known` columns tell series apart for sure."""
    everything = list(dict.fromkeys([*known, *keys]))
    watched = [key for key in everything if key in known or _may_show_late(table, key)]
    later = [] if table.is_pipe or set(watched).isdisjoint(keys) else _later_chunks(table, watched)
    coded = {}
    for key in everything:
        chunks = [table.first, *later] if key in watched else [table.first]
        coded[key] = columns.distinct(pa.concat_arrays([_texts(chunk, key) for chunk in chunks]))
    times = [part for c in [table.first, *later] if (part := table.times_in(c)) is not None]
    readings = [n for n in range(len(table.sample)) if n not in (*table.dated, *table.dating)]
    return Evidence(
        coded,
        np.concatenate(times) if times else None,
        readings,
        _cells_in(table.first, slice(COMPARED)),
        functools.partial(_values_in, table, table.first, slice(COMPARED)),
        lambda: _liveliest(table, everything, readings),
        table.caution,
    )


def _liveliest(table: "Table", keys: Sequence[int], readings: Sequence[int]) -> list[Evidence]:
    """By the model's features, if the table has them. A pipe is checked as it goes."""
    if table.is_pipe:
        return []
    features = set(map(loose, table.wanted.features))
    heeded = [n for n in readings if loose(table.names[n]) in features] or readings[:MOST_READINGS]
    chunks = table.contents.read(list(dict.fromkeys([*keys, *heeded])))
    found = []
    for chunk, rows in liveliest_rows(
        (c, [_numbers(c.columns[n]) for n in heeded]) for c in chunks
    ):
        coded = {key: columns.distinct(_texts(chunk, key)[rows]) for key in keys}
        values_of = functools.partial(_values_in, table, chunk, rows)
        cells = _cells_in(chunk, rows)
        found.append(Evidence(coded, None, heeded, cells, values_of, caution=table.caution))
    return found


def _cells_in(chunk: Chunk, rows: slice) -> Callable[[int], list[str]]:
    return lambda column: columns.as_text(chunk.columns[column][rows]).to_pylist()


def _values_in(table: "Table", chunk: Chunk, rows: slice, features: Sequence[Feature]) -> Floats:
    """A feature whose column is missing or cannot be read has none. Decoding will say why."""
    part = {column: cells[rows] for column, cells in chunk.columns.items()}
    chunk = replace(chunk, columns=part, size=len(range(chunk.size)[rows]))
    values = np.full((chunk.size, len(features)), np.nan)
    for n, feature in enumerate(features):
        with contextlib.suppress(InputError):
            column = table.column(feature.name)
            source, own = table.place_of(column, chunk)
            if source in chunk.columns and len(own):
                convert = columns.converter(feature, table.numerals(column), lenient=True)
                values[own, n] = convert(chunk.columns[source].take(arrow.numbers(own)))
    return np.where(np.isfinite(values), values, np.nan)


def _numbers(column: Any) -> Floats:
    plain = columns.as_numbers(column, ".")
    return columns.read_each(column, number_in) if plain is None else plain


def _may_show_late(table: "Table", key: int) -> bool:
    """Series may come one after another, or a device may join later."""
    return headings.names_series(table.names[key]) or len(table.first.columns[key].unique()) == 1


def _later_chunks(table: "Table", keys: Sequence[int]) -> list[Chunk]:
    watches = {key: _Watch(_texts(table.first, key)) for key in keys}
    found: list[Chunk] = []
    chunks = table.contents.read(list(dict.fromkeys([*keys, *table.dating])))
    for chunk in islice(chunks, 1, None):
        news = [watch.has_news(_texts(chunk, key)) for key, watch in watches.items()]
        if any(news):
            found.append(chunk)
        if len(found) == _MOST_CHUNKS:
            break
    return found


def _texts(chunk: Chunk, column: int) -> Any:
    return chunk.columns[column].cast(pa.string())


class _Watch:
    """News is a name that was not there before. Where most are new, it is one that comes again."""

    def __init__(self, first: Any) -> None:
        self._first_names = first[:SAMPLE].unique()
        self._seen = set(first.unique().to_pylist())
        self._are_mostly_new = 2 * len(self._seen) > len(first) > 1

    def has_news(self, cells: Any) -> bool:
        if self._are_mostly_new:
            return bool(pc.any(pc.is_in(cells, self._first_names)).as_py())
        if len(self._seen) >= _MOST_NAMES:
            return False
        new = set(cells.unique().to_pylist()) - self._seen
        self._seen |= new
        return bool(new)
