"""The stored streams.

A row costs a share of a page at each save, and most of it is as in its neighbours. So while only
some streams are busy, their newest rows are saved together, compressed, and reach the table later.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from streamhmm.state.long_records import LongRecords
from streamhmm.state.schema import checked
from streamhmm.state.searches import PAGE_SIZE, Found, Search
from streamhmm.streams.plan import Name
from streamhmm.streams.stream import Stream

Row = tuple[str, str, int | None, str | None, int, bytes]  # as in the table
_FEW, _MANY = 32, 300  # streams
_WORTH_COMPRESSING = 2000  # bytes
_COMPRESSED = b"\x78"  # zlib's first byte, which begins no list in MessagePack
_INSERT = "INSERT INTO streams VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (decoder, key) DO"
_UPDATE = "UPDATE SET (due, state, checksum, record) = (?3, ?4, ?5, ?6)"
_read_rows = msgspec.msgpack.Decoder(list[Row]).decode


def unpacked(packed: bytes) -> list[Row]:
    data = zlib.decompress(packed) if packed.startswith(_COMPRESSED) else packed
    return _read_rows(data) if data else []


def write_rows(database: sqlite3.Connection, rows: Iterable[Row]) -> None:
    database.executemany(f"{_INSERT} {_UPDATE}", rows)


class StreamRows:
    """Every stream has a row in the table, which the busy ones' may have left behind."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._run = database, database.execute
        self._long = LongRecords(database)
        self._busy: dict[Name, Row] = {}

    def fetch(self, name: Name) -> bytes | None:
        query = "SELECT record FROM streams WHERE decoder = ? AND key = ?"
        row = self._busy.get(name) or self._run(query, name).fetchone()
        return self._long.restore(name, row[-1]) if row else None

    def put(self, streams: Iterable[Stream]) -> None:
        rows: dict[Name, Row] = {}
        for stream in streams:
            name = stream.plan.name, stream.key
            record = self._long.shorten(name, stream.dump())
            columns = *name, stream.timer(), stream.record.settled
            rows[name] = *columns, checked(*columns)[-1], record
        newly_busy = [row for name, row in rows.items() if name not in self._busy]
        self._busy = self._busy | rows  # a new one, as another thread may be reading the old
        if rows and len(self._busy) > min(_MANY, max(_FEW, 4 * len(rows))):
            self.settle()
        elif newly_busy:
            self._database.executemany(f"{_INSERT} NOTHING", newly_busy)

    def remove(self, names: Collection[Name]) -> None:
        self._busy = {name: row for name, row in self._busy.items() if name not in names}
        self._database.executemany("DELETE FROM streams WHERE decoder = ? AND key = ?", list(names))
        self._long.remove(names)

    def settle(self) -> None:
        """Bring the table up to date."""
        write_rows(self._database, self._busy.values())
        self._busy = {}

    def pack(self) -> bytes:
        """What the table lacks, for `unpacked`."""
        rows = list(self._busy.values())
        data = msgspec.msgpack.encode(rows)
        return zlib.compress(data) if len(data) > _WORTH_COMPRESSING else data

    def pages(self, decoder: str) -> Iterator[list[str]]:
        """The names of a decoder's streams, a few at a time. Streams may be put between pages."""
        query = "SELECT key FROM streams WHERE decoder = ? AND key > ? ORDER BY key LIMIT 500"
        after = ""
        while page := [key for (key,) in self._run(query, (decoder, after))]:
            yield page
            after = page[-1]

    def count(self) -> int:
        query = "SELECT count(*) FROM streams JOIN decoders ON name = decoder WHERE NOT retired"
        return self._run(query).fetchone()[0]  # type: ignore[no-any-return]

    def timers(self) -> Iterable[tuple[str, str, int]]:
        self.settle()
        return self._run("SELECT decoder, key, due FROM streams WHERE due IS NOT NULL")

    def search(self, database: sqlite3.Connection, wanted: Search) -> Found:
        """Any thread may call it, with a connection of its own."""
        busy = self._busy
        run: Any = database.execute
        database.create_function("fold", 1, str.casefold, deterministic=True)
        run("CREATE TEMP TABLE busy (decoder TEXT, key TEXT, state, PRIMARY KEY (decoder, key))")
        states = [(*name, row[3] or "") for name, row in busy.items()]
        database.executemany("INSERT INTO busy VALUES (?, ?, ?)", states)
        state = "coalesce(busy.state, streams.state, '')"
        matching = f"""FROM streams CROSS JOIN decoders ON name = streams.decoder
            LEFT JOIN busy USING (decoder, key)
            WHERE NOT retired AND :decoder IN ('', decoder) AND :state IN ('', {state}) AND
            (:text = '' OR instr(fold(decoder || ' ' || key), :text) OR fold({state}) = :text)"""
        given = wanted._asdict() | {"text": wanted.text.casefold()}
        (total,) = run(f"SELECT count(*) {matching}", given).fetchone()
        page = wanted.page_among(total)
        query = f"""SELECT decoder, key, record {matching} ORDER BY decoder, key
            LIMIT {PAGE_SIZE} OFFSET {page * PAGE_SIZE}"""
        rows = (busy.get(row[:2], row) for row in run(query, given))
        return Found(total, page, [(row[0], row[1], row[-1]) for row in rows])
