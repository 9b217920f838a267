"""Rows sorted by time on disk, so that memory stays bounded."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec
import numpy as np

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.tables.contents import Chunk, from_rows
from streamhmm.tables.steps import no_time

Row = tuple[int, str, list[str]]  # time, place in the file, cells
Timed = Iterator[tuple[Chunk, Integers | None]]


def by_time(chunks: Timed, wanted: Sequence[int], name: str) -> Iterator[Row]:
    """Rows with the same time keep their order. An empty row needs no time, and is left out."""
    try:
        with contextlib.closing(sqlite3.connect("")) as spill:
            spill.execute("CREATE TABLE rows (time, place, cells)")
            for chunk, times in chunks:
                assert times is not None
                for row in np.flatnonzero(times == NEVER).tolist():
                    if any(chunk.columns[c][row].as_py() != "" for c in wanted):
                        raise no_time(f"{name}, {chunk.place(row)}")
                cells = zip(*(map(str, chunk.columns[c].to_pylist()) for c in wanted), strict=True)
                places = map(chunk.place, range(chunk.size))
                rows = zip(times.tolist(), places, map(msgspec.msgpack.encode, cells), strict=True)
                spill.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
            ordered = "SELECT * FROM rows WHERE time > ? ORDER BY time, rowid"
            for time, place, packed in spill.execute(ordered, [NEVER]):
                yield time, place, msgspec.msgpack.decode(packed)
    except sqlite3.Error as error:
        raise InputError(
            f"{name}: cannot sort it by time in the temporary folder: {error}"
        ) from None


def as_they_come(chunks: Timed, wanted: Sequence[int]) -> Iterator[Row]:
    """For rows without times."""
    for chunk, _ in chunks:
        cells = zip(*(map(str, chunk.columns[c].to_pylist()) for c in wanted), strict=True)
        yield from ((NEVER, chunk.place(n), list(row)) for n, row in enumerate(cells))


def chunked(rows: Iterable[Row], wanted: Sequence[int]) -> Timed:
    remaining = iter(rows)
    while some := list(islice(remaining, max(100, 100_000 // len(wanted)))):
        chunk = from_rows([cells for _, _, cells in some], wanted, [place for _, place, _ in some])
        yield chunk, None if some[0][0] == NEVER else np.array([time for time, _, _ in some])
