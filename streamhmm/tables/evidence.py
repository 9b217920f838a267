"""The rows of a file by which its keys are judged: the first, and later ones that tell more."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.tables import columns, headings
from streamhmm.tables.contents import Chunk
from streamhmm.tables.keys import COMPARED, Evidence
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
    return Evidence(
        coded,
        np.concatenate(times) if times else None,
        [n for n in range(len(table.sample)) if n not in (*table.dated, *table.dating)],
        lambda column: columns.as_text(table.first.columns[column][:COMPARED]).to_pylist(),
    )


def _may_show_late(table: "Table", key: int) -> bool:
    """Series may come one after another. Unless the column's name says so, only time shows it."""
    if headings.names_series(table.names[key]):
        return True
    return bool(table.time_columns) and len(table.first.columns[key].unique()) == 1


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
