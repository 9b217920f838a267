"""The tables, their checksums, and how an older format becomes this one."""

import os
import sqlite3
import zlib
from typing import Any

import msgspec

from streamhmm.checksums import sealed, unsealed
from streamhmm.streams.record import read_record

VERSION = 2
APPLICATION = int.from_bytes(b"SHMM")

# Each table's columns. In one with a `checksum`, that covers the columns before it.
TABLES = {
    "settings": "name TEXT PRIMARY KEY, value BLOB, checksum INTEGER",
    # One row, which each save overwrites: see `store.Latest`.
    "latest": "content BLOB",
    # What each decoder's stored streams were made with. `retired` once it has left the config.
    "decoders": "name TEXT PRIMARY KEY, config TEXT, model TEXT, retired INTEGER, checksum INTEGER",
    # A record ends in a checksum of its own, as `content` and `steps` do.
    "streams": "decoder TEXT, key TEXT, due INTEGER, state TEXT, checksum INTEGER, record BLOB,"
    " UNIQUE (decoder, key)",
    "blocks": "decoder TEXT, key TEXT, number INTEGER, steps BLOB, UNIQUE (decoder, key, number)",
    # Batches, as MessagePack: of messages to publish, and of a backlog that is acknowledged but
    # not yet fed to its streams. `parked` is one of the numbers in `outbox_rows.py`.
    "outbox": "size INTEGER, messages BLOB, checksum INTEGER, parked INTEGER,"
    " id INTEGER PRIMARY KEY",
    "backlog": "messages BLOB, checksum INTEGER, id INTEGER PRIMARY KEY",
    "history": "entries BLOB, checksum INTEGER, id INTEGER PRIMARY KEY",
    "recent": "content BLOB, id INTEGER PRIMARY KEY",  # see `recent.py`
    "set_aside": "decoder, key, record",
}
_SETTINGS_1 = {"client_id": str, "epoch": str, "filters": str, "clock": int, "deliveries": bytes}
_pack = msgspec.msgpack.Encoder().encode


def checked(*values: Any) -> tuple[Any, ...]:
    """The values, and their checksum."""
    return *values, zlib.crc32(_pack(values))


def padded(data: bytes, size: int) -> bytes:
    return sealed(len(data).to_bytes(4) + data.ljust(size, b"\0"))


def unpadded(stored: bytes) -> bytes | None:
    """None if it is damaged."""
    content = unsealed(stored)
    return content and content[4 : 4 + int.from_bytes(content[:4])]


def creation(table: str) -> str:
    return f"CREATE TABLE {table} ({TABLES[table]})"


def put_settings(database: sqlite3.Connection, settings: dict[str, Any]) -> None:
    rows = [checked(name, _pack(value)) for name, value in settings.items()]
    database.executemany("REPLACE INTO settings VALUES (?, ?, ?)", rows)


def prepare(database: sqlite3.Connection) -> None:
    """Make a new database's tables, or an older one's anew, in one transaction."""
    run = database.execute
    version = run("PRAGMA user_version").fetchone()[0]
    if version == VERSION:
        return
    run("BEGIN")
    old_tables = ["settings", "decoders", "streams", "outbox"] if version == 1 else []
    if old_tables and run("PRAGMA integrity_check").fetchall() != [("ok",)]:
        raise sqlite3.DatabaseError("a table does not agree with its index")
    for table in old_tables:
        run(f"ALTER TABLE {table} RENAME TO old_{table}")
    for table in TABLES:
        run(creation(table))
    client_id = f"streamhmm{os.urandom(6).hex()}"
    put_settings(database, {"client_id": client_id, "epoch": os.urandom(4).hex()})
    latest = _copy_format_1(database) if version == 1 else {}
    run("INSERT INTO latest VALUES (?)", (padded(_pack(latest), 0),))
    for table in old_tables:
        run(f"DROP TABLE old_{table}")
    run(f"PRAGMA application_id = {APPLICATION}")
    run(f"PRAGMA user_version = {VERSION}")
    database.commit()


def _copy_format_1(database: sqlite3.Connection) -> dict[str, Any]:
    """Returns what belongs in `latest`."""
    run, run_many = database.execute, database.executemany
    old = dict(run("SELECT name, value FROM old_settings"))
    if any(type(old.get(name)) is not kind for name, kind in _SETTINGS_1.items()):
        raise sqlite3.DatabaseError("a setting is missing")
    put_settings(database, {name: old[name] for name in ("client_id", "epoch", "filters")})
    put_settings(database, {"subscribed": [None, old["filters"].split("\n")]})
    decoders = run("SELECT name, config, model, retired FROM old_decoders")
    run_many("INSERT INTO decoders VALUES (?, ?, ?, ?, ?)", (checked(*row) for row in decoders))
    streams = run("SELECT decoder, key, due, state, record FROM old_streams")
    rows = ((*checked(*columns), record) for *columns, record in streams)
    run_many("INSERT INTO streams VALUES (?, ?, ?, ?, ?, ?)", rows)
    for size, checksum, data in run("SELECT size, checksum, messages FROM old_outbox ORDER BY id"):
        if type(data) is not bytes or zlib.crc32(data) != checksum:
            raise sqlite3.DatabaseError("a batch in the outbox fails its checksum")
        run("INSERT INTO outbox VALUES (?, ?, ?, 0, NULL)", checked(size, data))
    # Format 1 did not store when the service stopped listening. It was not before the last arrival.
    records = (record for (record,) in run("SELECT CAST(record AS BLOB) FROM streams"))
    arrivals = (read_record(record).arrived for record in records if unsealed(record))
    listened = {"clock": old["clock"], "listened_until": max(arrivals, default=0) or None}
    return {"listened": listened, "deliveries": [old["deliveries"]]}
