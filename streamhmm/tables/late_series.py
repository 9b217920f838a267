"""A pipe is judged from its first lines. This stops one whose later lines mix several series."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streamhmm.kernels.packing import Integers
from streamhmm.tables import columns, series
from streamhmm.tables.contents import Chunk
from streamhmm.tables.time_columns import SAMPLE


class LateSeries:
    """Judges each chunk together with the rows just before it, as a file's would be."""

    def __init__(self, names: Sequence[str], shape: series.Shape) -> None:
        self._names, self._shape = names, shape
        self.columns = [*shape.streams, *shape.watched] if shape.watched else []
        self._cells: dict[int, list[Any]] = {column: [] for column in self.columns}
        self._times = np.zeros(0, np.int64)

    def check(self, chunk: Chunk, times: Integers | None) -> None:
        """Raises `Undecided`. It is too late to split what has been decoded as one series."""
        cells = {
            column: pa.concat_arrays([*before, chunk.columns[column].cast(pa.string())])
            for column, before in self._cells.items()
        }
        self._cells = {column: [text[-SAMPLE:]] for column, text in cells.items()}
        if times is not None:
            times = np.append(self._times, times)
            self._times = times[-SAMPLE:]
        keys = [column for column in self._shape.watched if self._is_key(column, cells[column])]
        if keys:
            self._judge({c: cells[c] for c in (*self._shape.streams, *keys)}, times)

    def _is_key(self, column: int, text: Any) -> bool:
        return len(text.unique()) > 1 and series.may_tell_series_apart(
            self._names[column], text[-SAMPLE:].to_pylist()
        )

    def _judge(self, cells: Mapping[int, Any], times: Integers | None) -> None:
        coded = {column: columns.distinct(text) for column, text in cells.items()}
        shape = series.Shape(streams=list(self._shape.streams))
        series.complete(shape, self._names, coded, times)
        for column in shape.streams[len(self._shape.streams) :]:
            raise series.Undecided(self._names[column], coded[column][0])
