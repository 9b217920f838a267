"""Checks a database before it is used. A damaged stream is set aside; other damage is refused."""

import contextlib
import sqlite3
from typing import Any

from streamhmm.checksums import unsealed
from streamhmm.errors import InputError
from streamhmm.state.long_records import joined
from streamhmm.state.schema import TABLES, checked, creation
from streamhmm.state.stream_rows import Row, write_rows
from streamhmm.streams.plan import Name
from streamhmm.streams.record import read_record

_OWN = "decoder = ? AND key = ?"
# SQLite checks neither that a column's type is the declared one, nor that text is UTF-8.
_STREAMS = """SELECT rowid, CAST(decoder AS BLOB), CAST(key AS BLOB), CAST(due AS BLOB),
    CAST(state AS BLOB), CAST(checksum AS INTEGER), CAST(record AS BLOB),
    typeof(decoder) || typeof(key) || typeof(record) = 'texttextblob'
    AND typeof(due) IN ('integer', 'null') AND typeof(state) IN ('text', 'null')
    FROM streams NOT INDEXED"""
_NO_DAMAGE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
)


def is_damage(error: Exception) -> bool:
    """Whether the fault is in a database, and not in its surroundings."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _NO_DAMAGE


def require_whole(database: sqlite3.Connection) -> None:
    """Everything but the streams."""
    run = database.execute
    found = dict(run("SELECT name, sql FROM sqlite_schema WHERE type = 'table'"))
    for table in TABLES:
        if found.get(table) != creation(table):
            raise sqlite3.DatabaseError(f"the table {table} is not as it was made")
        if table in ("streams", "blocks", "recent", "set_aside"):
            continue
        rows = run(f"SELECT * FROM {table} NOT INDEXED")
        columns = [column[0] for column in rows.description]
        end = columns.index("checksum") + 1 if "checksum" in columns else 0
        fails = end and any(checked(*row[: end - 1]) != row[:end] for row in rows)
        if fails or not _agrees_with_its_index(database, table):
            raise sqlite3.DatabaseError(f"a row in the table {table} fails its check")


def set_aside_damaged_streams(database: sqlite3.Connection, newer: list[Row]) -> list[Name]:
    """Moves their rows to `set_aside`, and mends the indexes. `newer` rows replace the table's."""
    run = database.execute
    if not _agrees_with_its_index(database, "blocks"):
        _rebuild(database, "blocks", [])
    rows = {rowid: _name_in_index(database, rowid) for rowid in _damaged_rows(database)}
    replaced = {row[:2] for row in newer}
    lost = {rowid: name for rowid, name in rows.items() if name not in replaced}
    for rowid, name in lost.items():
        run(
            "INSERT INTO set_aside SELECT ?, ?, record FROM streams WHERE rowid = ?", (*name, rowid)
        )
    if rows or not _agrees_with_its_index(database, "streams"):
        _rebuild(database, "streams", list(rows))
    write_rows(database, newer)
    broken = [
        name for name, record in _long_records(database) if not _joins(database, name, record)
    ]
    for name in broken:
        run(f"INSERT INTO set_aside SELECT decoder, key, record FROM streams WHERE {_OWN}", name)
        run(f"DELETE FROM streams WHERE {_OWN}", name)
    run("DELETE FROM blocks WHERE (decoder, key) NOT IN (SELECT decoder, key FROM streams)")
    return [*lost.values(), *broken]


def _damaged_rows(database: sqlite3.Connection) -> list[int]:
    return [rowid for rowid, *columns in database.execute(_STREAMS) if not _is_whole(*columns)]


def _long_records(database: sqlite3.Connection) -> list[tuple[Name, bytes]]:
    if not database.execute("SELECT count(*) FROM blocks").fetchone()[0]:
        return []
    rows = database.execute("SELECT decoder, key, record FROM streams")
    return [((decoder, key), record) for decoder, key, record in rows if read_record(record).cut]


def _joins(database: sqlite3.Connection, name: Name, record: bytes) -> bool:
    try:
        joined(database, name, record)
    except InputError:
        return False
    return True


def _is_whole(*row: Any) -> bool:
    decoder, key, due, state, checksum, record, has_its_types = row
    with contextlib.suppress(UnicodeError):
        if has_its_types and unsealed(record):
            columns = decoder.decode(), key.decode(), due and int(due), state and state.decode()
            return bool(checked(*columns)[-1] == checksum)
    return False


def _name_in_index(database: sqlite3.Connection, rowid: int) -> Name:
    """The index has a second copy of each name, for when the row's own is damaged."""
    query = """SELECT CAST(decoder AS BLOB), CAST(key AS BLOB) FROM streams
        INDEXED BY sqlite_autoindex_streams_1 WHERE +rowid = ? ORDER BY decoder, key"""
    decoder, key = database.execute(query, (rowid,)).fetchone() or (b"?", b"?")
    return (decoder or b"?").decode(errors="replace"), (key or b"?").decode(errors="replace")


def _agrees_with_its_index(database: sqlite3.Connection, table: str) -> bool:
    return bool(database.execute(f"PRAGMA integrity_check({table})").fetchall() == [("ok",)])


def _rebuild(database: sqlite3.Connection, table: str, left_out: list[int]) -> None:
    run = database.execute
    run(f"ALTER TABLE {table} RENAME TO damaged")
    run(creation(table))
    kept = f"rowid NOT IN ({', '.join(map(str, left_out))})"
    run(f"INSERT OR IGNORE INTO {table} SELECT * FROM damaged NOT INDEXED WHERE {kept}")
    run("DROP TABLE damaged")
