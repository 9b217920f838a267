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
from streamhmm.tables.batches import Batch, from_rows

Row = tuple[int, str, list[str]]  # time, place in the file, cells
Timed = Iterator[tuple[Batch, Integers | None]]


def require_times(batch: Batch, times: Integers, name: str) -> None:
    if times.min() == NEVER:
        raise InputError(
            f"{name}, {batch.place(int(times.argmin()))}: has no time; fill it in or remove the row"
        )


def by_time(batches: Timed, wanted: Sequence[int], name: str) -> Iterator[Row]:
    """Rows with the same time keep their order."""
    try:
        with contextlib.closing(sqlite3.connect("")) as spill:
            spill.execute("CREATE TABLE rows (time, place, cells)")
            for batch, times in batches:
                assert times is not None
                require_times(batch, times, name)
                cells = zip(*(map(str, batch.columns[c].to_pylist()) for c in wanted), strict=True)
                places = map(batch.place, range(batch.size))
                rows = zip(times.tolist(), places, map(msgspec.msgpack.encode, cells), strict=True)
                spill.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
            for time, place, packed in spill.execute("SELECT * FROM rows ORDER BY time, rowid"):
                yield time, place, msgspec.msgpack.decode(packed)
    except sqlite3.Error as error:
        raise InputError(
            f"{name}: cannot sort it by time in the temporary folder: {error}"
        ) from None


def batched(rows: Iterable[Row], wanted: Sequence[int]) -> Timed:
    remaining = iter(rows)
    while some := list(islice(remaining, max(100, 100_000 // len(wanted)))):
        times, places, cells = zip(*some, strict=True)
        yield from_rows(cells, wanted, places), np.array(times)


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

    return batched(wide(), [*stream, *entities.values()])
