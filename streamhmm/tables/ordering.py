"""Rows sorted by time on disk: each chunk is sorted and cut into pieces, which are then merged."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.values import DASHES
from streamhmm.tables import arrow, columns
from streamhmm.tables.contents import Chunk
from streamhmm.tables.spool import Spool
from streamhmm.tables.steps import no_time

Timed = Iterator[tuple[Chunk, Integers | None]]
_PIECE = 2048  # rows. In a shuffled file, one piece of every chunk is in memory at once
_FEWEST_MERGED = 16  # pieces
_CHUNK_BITS = 32


class _Rows(NamedTuple):
    """Rows on their way. Each one's number says from which chunk it came, and where in it."""

    times: Integers
    numbers: Integers
    cells: list[Any]  # a column of text for each that is wanted

    def take(self, rows: Integers) -> "_Rows":
        picked = arrow.numbers(rows)
        return _Rows(self.times[rows], self.numbers[rows], [c.take(picked) for c in self.cells])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        times, numbers, cells = zip(*parts, strict=True)
        whole = [pa.concat_arrays(column) for column in zip(*cells, strict=True)]
        return cls(np.concatenate(times), np.concatenate(numbers), whole)


def by_time(chunks: Timed, wanted: Sequence[int], name: str) -> Timed:
    """Rows with the same time keep their order. An empty row needs no time, and is left out."""
    spool = Spool(name)
    places = []  # for each chunk, the key under which its `place` is spooled
    pieces = []  # each one's first time and number, and its key
    for number, (chunk, times) in enumerate(chunks):
        assert times is not None
        for row in np.flatnonzero(times == NEVER).tolist():
            if any(chunk.columns[c][row].as_py() not in ("", "-", *DASHES) for c in wanted):
                raise no_time(f"{name}, {chunk.place(row)}")
        places.append(spool.put(chunk.place))
        cells = [columns.as_text(chunk.columns[c]) for c in wanted]
        rows = _Rows(times, (number << _CHUNK_BITS) + np.arange(chunk.size), cells)
        order = np.argsort(times, kind="stable")[np.count_nonzero(times == NEVER) :]
        for first in range(0, len(order), _PIECE):
            piece = rows.take(order[first : first + _PIECE])
            pieces.append((piece.times.item(0), piece.numbers.item(0), spool.put(piece)))

    place_in = functools.lru_cache(maxsize=1)(lambda chunk: spool.get(places[chunk]))

    def place(numbers: Integers, row: int) -> str:
        chunk, position = divmod(numbers.item(row), 1 << _CHUNK_BITS)
        return str(place_in(chunk)(position))

    for rows in _merged(sorted(pieces), spool):
        cells_by_column = dict(zip(wanted, rows.cells, strict=True))
        yield (
            Chunk(cells_by_column, len(rows.times), functools.partial(place, rows.numbers)),
            rows.times,
        )


def _merged(pieces: list[tuple[int, int, int]], spool: Spool) -> Iterator[_Rows]:
    """A row is ready once every piece that is still on disk begins after it."""
    waiting: list[_Rows] = []
    start = 0
    while start < len(pieces):
        end = start + max(_FEWEST_MERGED, sum(len(rows.times) for rows in waiting) // _PIECE)
        rows = _Rows.joined(waiting + [spool.get(key) for _, _, key in pieces[start:end]])
        order = np.lexsort((rows.numbers, rows.times))
        ready = len(order)
        if end < len(pieces):
            time, number, _ = pieces[end]
            is_before = (rows.times < time) | ((rows.times == time) & (rows.numbers < number))
            ready = int(is_before.sum())
        yield rows.take(order[:ready])
        waiting, start = [rows.take(order[ready:])], end
