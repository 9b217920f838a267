"""The state folder: one SQLite database, and the one module that speaks to it."""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from streamhmm.errors import InputError
from streamhmm.readings.reading import Envelope
from streamhmm.streams import listening
from streamhmm.streams.fleet import Name
from streamhmm.streams.messages import Message
from streamhmm.streams.record import read_record
from streamhmm.streams.stream import Stream

VERSION = 2
_APPLICATION = int.from_bytes(b"SHMM")
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
-- What each decoder's stored streams were made with. `retired` once it has left the config.
CREATE TABLE decoders (name TEXT PRIMARY KEY, config TEXT, model TEXT, retired INTEGER);
CREATE TABLE streams (
    decoder TEXT, key TEXT, due INTEGER, state TEXT, record BLOB, UNIQUE (decoder, key)
);
-- Batches of messages as MessagePack. `parked` ones were refused, and wait for a new connection.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    size INTEGER, parked INTEGER, checksum INTEGER, messages BLOB
);
"""
_SINCE_VERSION_1 = """
-- Batches of a backlog's messages as MessagePack: acknowledged, and not yet fed to their streams.
CREATE TABLE backlog (id INTEGER PRIMARY KEY AUTOINCREMENT, checksum INTEGER, messages BLOB);
"""
_read_envelopes = msgspec.msgpack.Decoder(list[Envelope]).decode
_read_messages = msgspec.msgpack.Decoder(list[Message]).decode


@contextlib.contextmanager
def opened(folder: Path) -> Iterator["Store"]:
    """Locks the folder. Any failure of the database, then or later, becomes an InputError."""
    path = folder / "state.db"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(folder / "lock", timeout=1)) as lock:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            if path.exists():
                _inspect(path)
            with contextlib.closing(sqlite3.connect(path)) as database:
                yield Store(database, path)
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if kind == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"{folder} is in use by another process; give each its own state_dir"
            ) from None
        damaged = kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        remedy = (
            "it is damaged: restore a backup, or move the folder away to start afresh"
            if damaged
            else "check the disk's free space and the folder's permissions"
        )
        raise InputError(f"{path}: {error}; {remedy}") from None


def _read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


def _inspect(path: Path) -> None:
    """Look before anything is written."""
    with _read_only(path) as database:
        application, version, pages, verdict = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count", "quick_check(1)")
        )
    if application != _APPLICATION and pages > 1:
        raise InputError(f"{path} is not streamhmm's database; choose another state_dir")
    if version > VERSION:
        raise InputError(
            f"{path} has format {version}, but this release reads {VERSION}; upgrade streamhmm"
        )
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


class Store:
    """The open database. Writes gather in one transaction until `commit`."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self.path, self._database, self._run = path, database, database.execute
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        database.executescript("PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000")
        version = self._run("PRAGMA user_version").fetchone()[0]
        marks = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {VERSION};"
        if version == 0:
            database.executescript(f"BEGIN; {_SCHEMA} {_SINCE_VERSION_1} {marks}")
            self.put(client_id=f"streamhmm{os.urandom(6).hex()}", epoch=os.urandom(4).hex())
            self.put(clock=0, deliveries=b"", filters="")
        elif version == 1:
            database.executescript(f"BEGIN; {_SINCE_VERSION_1} {marks}")
            self.put(listened_until=self._last_arrival())
        self.commit()

    def _last_arrival(self) -> int | None:
        """Format 1 did not store when the service stopped listening. It was not before this."""
        records = self._run("SELECT record FROM streams")
        return max((read_record(record).arrived for (record,) in records), default=0) or None

    def commit(self) -> None:
        self._database.commit()

    def get(self, name: str) -> Any:
        return self._run("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()[0]

    def listened(self) -> listening.Stored:
        settings = dict(self._run("SELECT name, value FROM settings"))
        return msgspec.convert(settings, listening.Stored)

    def put(self, **settings: object) -> None:
        self._database.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())

    def decoders(self) -> list[tuple[str, str, str, bool]]:
        return self._run("SELECT name, config, model, retired FROM decoders").fetchall()

    def put_decoder(self, name: str, config: str, model: str, retired: bool) -> None:
        self._run("REPLACE INTO decoders VALUES (?, ?, ?, ?)", (name, config, model, retired))

    def fetch(self, name: Name) -> bytes | None:
        row = self._run("SELECT record FROM streams WHERE decoder = ? AND key = ?", name).fetchone()
        return row[0] if row else None

    def put_streams(self, streams: Iterable[Stream]) -> None:
        rows = [(s.plan.name, s.key, s.due(), s.record.shown, s.dump()) for s in streams]
        self._database.executemany(
            "INSERT INTO streams VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (decoder, key) DO UPDATE"
            " SET due = excluded.due, state = excluded.state, record = excluded.record",
            rows,
        )

    def pages(self, decoder: str) -> Iterator[list[tuple[str, bytes]]]:
        """A decoder's streams, a few at a time. They may be rewritten between pages."""
        query = (
            "SELECT key, record FROM streams WHERE decoder = ? AND key > ? ORDER BY key LIMIT 500"
        )
        after = ""
        while page := self._run(query, (decoder, after)).fetchall():
            yield page
            after = page[-1][0]

    def count_streams(self) -> int:
        query = "SELECT count(*) FROM streams JOIN decoders ON name = decoder WHERE NOT retired"
        return self._run(query).fetchone()[0]  # type: ignore[no-any-return]

    def timers(self) -> Iterable[tuple[str, str, int]]:
        return self._run("SELECT decoder, key, due FROM streams WHERE due IS NOT NULL")

    def search(self, text: str, skip: int, count: int) -> tuple[int, list[tuple[str, str, bytes]]]:
        """How many streams match, and some of them. Any thread may call it."""
        matching = """FROM streams CROSS JOIN decoders ON name = decoder WHERE NOT retired
            AND instr(lower(decoder || ' ' || key || ' ' || coalesce(state, '')), lower(?))"""
        with _read_only(self.path) as database:
            (total,) = database.execute(f"SELECT count(*) {matching}", (text,)).fetchone()
            query = f"SELECT decoder, key, record {matching} ORDER BY decoder, key LIMIT ? OFFSET ?"
            return total, database.execute(query, (text, count, skip)).fetchall()

    def post(self, messages: list[Message], parked: bool = False) -> None:
        data = msgspec.msgpack.encode(messages)
        row = (len(messages), parked, zlib.crc32(data), data)
        self._run("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?)", row)

    def posted(self, after: int) -> tuple[int, list[Message]] | None:
        """The next batch in the outbox, and its id."""
        query = "SELECT id, checksum, messages FROM outbox WHERE id > ? AND NOT parked ORDER BY id"
        row = self._run(f"{query} LIMIT 1", (after,)).fetchone()
        if row and zlib.crc32(row[2]) != row[1]:
            raise sqlite3.DatabaseError("a batch in the outbox fails its checksum")
        return (row[0], _read_messages(row[2])) if row else None

    def unpark(self) -> None:
        self._run("UPDATE outbox SET parked = 0 WHERE parked")
        self.commit()

    def count_posted(self) -> int:
        return int(self._run("SELECT total(size) FROM outbox").fetchone()[0])

    def delivered(self, batches: list[int]) -> None:
        self._database.executemany("DELETE FROM outbox WHERE id = ?", [(n,) for n in batches])

    def shelve(self, messages: list[Envelope]) -> None:
        data = msgspec.msgpack.encode(messages)
        self._run("INSERT INTO backlog VALUES (NULL, ?, ?)", (zlib.crc32(data), data))

    def shelved(self) -> Iterator[list[Envelope]]:
        query = "SELECT id, checksum, messages FROM backlog WHERE id > ? ORDER BY id LIMIT 1"
        after = 0
        while row := self._run(query, (after,)).fetchone():
            after, checksum, data = row
            if zlib.crc32(data) != checksum:
                raise sqlite3.DatabaseError("a batch of the backlog fails its checksum")
            yield _read_envelopes(data)

    def keep_of_oldest(self, rest: list[Envelope]) -> None:
        oldest = "id = (SELECT min(id) FROM backlog)"
        if rest:
            data = msgspec.msgpack.encode(rest)
            change = f"UPDATE backlog SET checksum = ?, messages = ? WHERE {oldest}"
            self._run(change, (zlib.crc32(data), data))
        else:
            self._run(f"DELETE FROM backlog WHERE {oldest}")
