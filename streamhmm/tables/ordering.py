"""Rows sorted by time on disk, so that memory stays bounded; and long rows made wide."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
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


def chunked(rows: Iterable[Row], wanted: Sequence[int]) -> Timed:
    remaining = iter(rows)
    while some := list(islice(remaining, max(100, 100_000 // len(wanted)))):
        chunk = from_rows([cells for _, _, cells in some], wanted, [place for _, place, _ in some])
        yield chunk, np.array([time for time, _, _ in some])


def pivoted(rows: Iterable[Row], stream: list[int], entities: Mapping[str, int]) -> Timed:
    """From cells [stream,] entity, value to a column an entity. One time makes one row."""
    slots = {name: len(stream) + n for n, name in enumerate(entities)}

    def wide() -> Iterator[Row]:
        held: Row | None = None
        for time, place, (*key, entity, value) in rows:
            if (slot := slots.get(entity.strip())) is None:
                continue
            if held is None or held[0] != time or held[2][: len(key)] != key or held[2][slot]:
                if held:
                    yield held
                held = time, place, [*key, *[""] * len(slots)]
            held[2][slot] = value
        if held:
            yield held

    return chunked(wide(), [*stream, *entities.values()])
