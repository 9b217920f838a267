"""The open database. Writes gather in one transaction until `save` or `commit`."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from streamhmm.readings.reading import Envelope
from streamhmm.state import damage, stream_rows
from streamhmm.state.outbox_rows import OutboxRows
from streamhmm.state.recent import Recent
from streamhmm.state.schema import checked, padded, put_settings, unpadded
from streamhmm.state.searches import Found, Search
from streamhmm.state.tally import Tally
from streamhmm.streams import listening

_PADDING = 256  # SQLite rewrites a row in place, with no other page, only if its size is the same
_HISTORY_IN_LATEST = 512  # bytes
_read_envelopes = msgspec.msgpack.Decoder(list[Envelope]).decode


class Latest(msgspec.Struct):
    """What changes with every save."""

    saves: int = 0
    progress: int = 0  # rises with each save that has messages to publish
    listened: listening.Stored = msgspec.field(default_factory=listening.Stored)
    deliveries: list[Any] = []  # of `mqtt.deliveries`, as is the history
    history: bytes = b""  # its newest entries, until they are worth a row
    busy: bytes = b""  # the rows that `StreamRows` has kept from the table


def read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


class Store:
    """`settled` is how many of the stored marks of deliveries were, when the service stopped."""

    def __init__(self, database: sqlite3.Connection, path: Path, tally: Tally) -> None:
        self.path = path
        self._database, self._run, self._tally = database, database.execute, tally
        damage.require_whole(database)
        self.latest = self._read_latest()
        self.settled: int = tally.settled if tally.saves == self.latest.saves else 0
        self._padded_size = 0
        self._run("BEGIN")
        busy = stream_rows.unpacked(self.latest.busy)
        self.set_aside = damage.set_aside_damaged_streams(database, busy)
        if self.set_aside:
            self.put(generation=self.get("generation", 0) + 1)
        self.streams = stream_rows.StreamRows(database)
        self.outbox = OutboxRows(database)
        self.recent = Recent(database)

    @property
    def has_writes(self) -> bool:
        return self._database.in_transaction

    def save(self) -> None:
        """Commit, with the streams that were put and with `latest`."""
        latest = self.latest
        latest.saves += 1
        latest.busy = self.streams.pack()
        data = msgspec.msgpack.encode(latest)
        if not len(data) <= self._padded_size <= 2 * len(data) + _PADDING:
            self._padded_size = len(data) + _PADDING - len(data) % _PADDING
        self._run("UPDATE latest SET content = ?", (padded(data, self._padded_size),))
        self._database.commit()
        self._tally.write(latest.saves, self.settled)

    def put_deliveries(self, stored: list[Any]) -> None:
        self.latest.deliveries = stored
        self.settled = 0

    def note_settled(self, count: int) -> None:
        if count:
            self.settled += count
            self._tally.write(self.latest.saves, self.settled)

    def was_copied(self) -> bool:
        """Since the last call. No copy of a file can keep its time of change."""
        lock = self.path.with_name("lock")
        changed = lock.stat().st_ctime_ns
        is_copy = bool(self.get("lock_changed", changed) != changed)
        os.utime(lock)
        self.put(lock_changed=lock.stat().st_ctime_ns)
        return is_copy

    def commit(self) -> None:
        """For what has nothing to do with the streams."""
        self._database.commit()

    def close(self) -> None:
        """Leaves each stream in its own row, where damage can reach no other."""
        if not self.has_writes:
            self.streams.settle()
            self.save()

    def get(self, name: str, default: Any = None) -> Any:
        row = self._run("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return msgspec.msgpack.decode(row[0]) if row else default

    def put(self, **settings: object) -> None:
        put_settings(self._database, settings)

    def begin_epoch(self) -> None:
        old, new = self.get("epoch"), os.urandom(4).hex()
        self.put(epoch=new)
        self.outbox.move_unchecked(old, new)

    def decoders(self) -> list[tuple[str, tuple[str, str], bool]]:
        """Each name, its config and model, and whether it has left the config."""
        rows = self._run("SELECT name, config, model, retired FROM decoders")
        return [(name, (config, model), retired) for name, config, model, retired in rows]

    def put_decoder(self, name: str, config: str, model: str, retired: bool) -> None:
        row = checked(name, config, model, int(retired))
        self._run("REPLACE INTO decoders VALUES (?, ?, ?, ?, ?)", row)

    def search(self, wanted: Search) -> Found:
        with read_only(self.path) as database:
            database.execute("PRAGMA temp_store = MEMORY")
            return self.streams.search(database, wanted)

    def history(self) -> bytes:
        rows = self._run("SELECT entries FROM history ORDER BY id")
        return b"".join(entries for (entries,) in rows) + self.latest.history

    def add_history(self, entries: bytes, kept: int) -> None:
        """At least the last `kept` bytes stay. A row's id is where it ends among all there were."""
        self.latest.history += entries
        if len(self.latest.history) > _HISTORY_IN_LATEST:
            entries, self.latest.history = self.latest.history, b""
            (end,) = self._run("SELECT coalesce(max(id), 0) FROM history").fetchone()
            self._run(
                "INSERT INTO history VALUES (?, ?, ?)", (*checked(entries), end + len(entries))
            )
            self._run("DELETE FROM history WHERE id < ?", (end - kept,))

    def shelve(self, messages: list[Envelope]) -> None:
        row = checked(msgspec.msgpack.encode(messages))
        self._run("INSERT INTO backlog VALUES (?, ?, NULL)", row)

    def shelved(self) -> Iterator[list[Envelope]]:
        query = "SELECT id, messages FROM backlog WHERE id > ? ORDER BY id LIMIT 1"
        after = -1
        while row := self._run(query, (after,)).fetchone():
            after, data = row
            yield _read_envelopes(data)

    def keep_of_oldest(self, rest: list[Envelope]) -> None:
        oldest = "id = (SELECT min(id) FROM backlog)"
        if rest:
            change = f"UPDATE backlog SET messages = ?, checksum = ? WHERE {oldest}"
            self._run(change, checked(msgspec.msgpack.encode(rest)))
        else:
            self._run(f"DELETE FROM backlog WHERE {oldest}")

    def _read_latest(self) -> Latest:
        rows = self._run("SELECT CAST(content AS BLOB) FROM latest").fetchall()
        content = unpadded(rows[0][0] or b"") if len(rows) == 1 else None
        if content is None:
            raise sqlite3.DatabaseError("the row in the table latest fails its check")
        return msgspec.msgpack.decode(content, type=Latest)
