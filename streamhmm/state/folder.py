"""Opening the state folder: its lock, and a look at the database."""

import contextlib
import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from streamhmm.errors import InputError
from streamhmm.state import schema
from streamhmm.state.damage import is_damage
from streamhmm.state.store import Store, read_only
from streamhmm.state.tally import Tally

# Whole pages are written, so small ones spare the disk. An older database keeps its own size.
_SETTINGS = """PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000; PRAGMA secure_delete = FAST"""
_log = logging.getLogger("streamhmm")


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """Locks the folder. Any failure of the database, then or later, becomes an InputError."""
    path = folder / "state.db"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(folder / "lock", timeout=1)) as lock:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            log = folder / "state.db-wal"
            had_log = log.exists() and log.stat().st_size > 0
            if path.exists():
                _inspect(path)
            with (
                contextlib.closing(sqlite3.connect(path)) as database,
                contextlib.closing(Tally(folder / "saves")) as tally,
            ):
                database.executescript(_SETTINGS)
                schema.prepare(database)
                store = Store(database, path, tally)
                _notice_lost_saves(store, tally.saves, had_log)
                yield store
                store.close()
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"{folder} is in use by another process; give each its own state_dir"
            ) from None
        remedy = "it is damaged: restore a backup, or move the folder away to start afresh"
        if not is_damage(error):
            remedy = "check the disk's free space and the folder's permissions"
        raise InputError(f"{path}: {error}; {remedy}") from None


def _inspect(path: Path) -> None:
    """Look before anything is written."""
    with read_only(path) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        try:
            application, version, pages, verdict = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "page_count", "quick_check(1)")
            )
        except UnicodeError:  # SQLite's message quotes the damage
            raise sqlite3.DatabaseError("malformed database schema") from None
    if application != schema.APPLICATION and pages > 1:
        raise InputError(f"{path} is not streamhmm's database; choose another state_dir")
    if version > schema.VERSION:
        raise InputError(
            f"{path} has format {version}, but this release reads {schema.VERSION};"
            " upgrade streamhmm"
        )
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


def _notice_lost_saves(store: Store, made: int, had_log: bool) -> None:
    """SQLite silently drops its log from the first damaged page on."""
    if store.latest.saves >= made:
        return
    loss = f"{store.path} lacks its last {made - store.latest.saves:,} saves"
    store.begin_epoch()
    store.save()
    if had_log:
        raise InputError(
            f"{loss}, so its log is damaged; start again to go on without them, under a new epoch"
        )
    _log.warning("%s, as an older copy would; going on under a new epoch", loss)
