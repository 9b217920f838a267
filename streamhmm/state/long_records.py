"""Keeps a stream's pending steps apart from its record, in blocks, if there are many.

A pending step never changes, so each block is written once, and a save stays small at any lag.
"""

import sqlite3
from collections.abc import Iterable

from streamhmm.checksums import sealed, unsealed
from streamhmm.errors import InputError
from streamhmm.inference import snapshots
from streamhmm.streams.plan import Name
from streamhmm.streams.record import Cut, read_record, write_record

_LONG = 8192  # bytes of a record
_BLOCK = 2000  # bytes, or one step if that is more
_FIELDS = "snapshot", "times", "guesses"
_OWN = "decoder = ? AND key = ?"


class LongRecords:
    """Block `n` of a stream holds its steps from index `n` × the steps in a block."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._run = database, database.execute
        query = "SELECT decoder, key, min(number), max(number) FROM blocks GROUP BY decoder, key"
        self._stored = {(d, key): range(low, high + 1) for d, key, low, high in self._run(query)}

    def shorten(self, name: Name, data: bytes) -> bytes:
        """Stores the record's new blocks, and deletes those that it no longer has."""
        if len(data) < _LONG and name not in self._stored:
            return data
        record = read_record(data)
        oldest, offset, row_bytes = snapshots.pending_in(record.snapshot)
        layout = (offset, row_bytes), (0, 16), (0, 1)  # in each field: the first step, and its size
        steps = max(1, _BLOCK // sum(size for _, size in layout))
        numbers = range(-(-oldest // steps), (oldest + record.pending) // steps)
        stored = self._stored.pop(name, range(0))
        outside = f"DELETE FROM blocks WHERE {_OWN} AND number"
        self._run(f"{outside} < ?", (*name, numbers.start))
        self._run(f"{outside} >= ?", (*name, numbers.stop))
        if not numbers:
            return data
        self._stored[name] = numbers
        before = numbers.start * steps - oldest
        places = [(start + before * size, steps * size) for start, size in layout]
        fields = [getattr(record, field) for field in _FIELDS]
        for count, number in enumerate(numbers):
            if number not in stored:
                parts = zip(fields, places, strict=True)
                block = b"".join(f[at + count * n : at + (count + 1) * n] for f, (at, n) in parts)
                self._run("INSERT INTO blocks VALUES (?, ?, ?, ?)", (*name, number, sealed(block)))
        for field, whole, (at, size) in zip(_FIELDS, fields, places, strict=True):
            setattr(record, field, whole[:at] + whole[at + len(numbers) * size :])
        record.cut = Cut(numbers.start, numbers.stop, places)
        return write_record(record)

    def remove(self, names: Iterable[Name]) -> None:
        for name in names:
            if self._stored.pop(name, None):
                self._run(f"DELETE FROM blocks WHERE {_OWN}", name)

    def restore(self, name: Name, data: bytes) -> bytes:
        """The record as it was before `shorten`."""
        return joined(self._database, name, data) if name in self._stored else data


def joined(database: sqlite3.Connection, name: Name, data: bytes) -> bytes:
    """Raises InputError if the record or one of its blocks is damaged."""
    record = read_record(data)
    if record.cut is None:
        return data
    query = f"SELECT number, CAST(steps AS BLOB) FROM blocks WHERE {_OWN} ORDER BY number"
    rows = database.execute(query, name).fetchall()
    blocks = [block for _, stored in rows if (block := unsealed(stored or b""))]
    numbers = list(range(record.cut.first, record.cut.end))
    if [number for number, _ in rows] != numbers or len(blocks) < len(rows):
        raise InputError("a stream's pending steps are damaged")
    start = 0
    for field, (at, size) in zip(_FIELDS, record.cut.places, strict=True):
        rest = getattr(record, field)
        middle = b"".join(block[start : start + size] for block in blocks)
        setattr(record, field, rest[:at] + middle + rest[at:])
        start += size
    record.cut = None
    return write_record(record)
