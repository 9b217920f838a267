"""The streams' history, in a database of its own. One thread reads and writes it.

Nothing waits for that thread, and nothing that goes wrong in it reaches the decoders. A stream's
steps are written in blocks, minutes apart. Until then they are kept as `recent.py` says.
"""

import functools
import logging
import sqlite3
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from streamhmm.state.damage import is_damage
from streamhmm.state.recent import Part, Recent, parts_in
from streamhmm.streams.plan import Name, Plan
from streamhmm.streams.trail import FIRST, LAST, PIECE, SINCE, Trail, Trails

MAX_BYTES = 1 << 30
SECONDS_BETWEEN_WRITES = 120.0
_MOST_UNWRITTEN = 1 << 20  # numbers
_MOST_WAITING = 8  # writes
_VERSION = 1
_PAGE = 1024
_SCHEMA = f"""PRAGMA page_size = {_PAGE}; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 8000000; PRAGMA wal_autocheckpoint = 4000;
    PRAGMA secure_delete = FAST;
    CREATE TABLE IF NOT EXISTS layouts (id INTEGER PRIMARY KEY, layout BLOB UNIQUE);
    CREATE TABLE IF NOT EXISTS blocks (id INTEGER PRIMARY KEY, written REAL, decoder TEXT, key TEXT,
        first INTEGER, last INTEGER, layout INTEGER, content BLOB);
    CREATE TABLE IF NOT EXISTS covered (id INTEGER PRIMARY KEY, save INTEGER);
    CREATE INDEX IF NOT EXISTS by_stream ON blocks (decoder, key, last, first);
    PRAGMA user_version = {_VERSION}"""
_OWN = "FROM blocks WHERE decoder = ? AND key = ?"
_Job = Callable[[sqlite3.Connection, int], bool]
_Result = TypeVar("_Result")
_log = logging.getLogger("streamhmm")


class Layout(msgspec.Struct, frozen=True):
    """What the numbers in a block mean."""

    features: tuple[tuple[str, tuple[str | int, ...] | None], ...]  # each name, and any symbols
    states: tuple[str, ...]

    @classmethod
    def of(cls, plan: Plan) -> "Layout":
        features = plan.scorer.features
        named = tuple((f.name, tuple(f.symbols) if f.symbols else None) for f in features)
        return cls(named, tuple(plan.model.states))


class Block(NamedTuple):
    """Part of one stream's trail."""

    layout: Layout
    steps: bytes
    pieces: bytes

    def times(self) -> tuple[int, int]:
        """The first and the last."""
        steps = np.frombuffer(self.steps)[:: 1 + len(self.layout.features)].tolist()
        pieces = np.frombuffer(self.pieces).tolist()
        every = [*steps, *pieces[FIRST::PIECE], *pieces[LAST::PIECE]]
        return int(min(every)), int(max(every))


class Reader:
    """One stream's blocks, for the archive's thread."""

    def __init__(
        self, database: sqlite3.Connection | None, name: Name, latest: list[Block]
    ) -> None:
        self._run: Callable[..., Any] = database.execute if database else lambda *_: iter(())
        self._name, self._latest = name, latest

    def extent(self) -> tuple[int, int] | None:
        spans = [block.times() for block in self._latest]
        for order in ("ASC", "DESC"):
            spans += self._run(
                f"SELECT first, last {_OWN} ORDER BY last {order} LIMIT 1", self._name
            )
        return (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None

    def between(self, start: int, end: int) -> list[Block]:
        """With the nearest on either side, whose last values and stays reach into the span."""
        before = list(self._stored("AND last < ? ORDER BY last DESC LIMIT 1", start))
        within = list(self._stored("AND last >= ? AND first <= ? ORDER BY last", start, end))
        return [*before, *within, *self._rest_of_stay(end), *self._latest]

    def _rest_of_stay(self, end: int) -> list[Block]:
        """The block after that time, and the one in which the stay of that time ends."""
        ends: list[Block] = []
        for block in self._stored("AND last > ?3 AND first > ?3 ORDER BY last", end):
            ends[1:] = [block]
            if block.pieces and np.frombuffer(block.pieces)[SINCE - PIECE] > end:
                break
        return ends

    def _stored(self, condition: str, *values: int) -> Iterator[Block]:
        """A damaged block is passed over."""
        layouts = _layouts_in(self._run)
        for layout, content in self._run(
            f"SELECT layout, content {_OWN} {condition}", (*self._name, *values)
        ):
            try:
                yield Block(layouts[layout], *msgspec.msgpack.decode(zlib.decompress(content)))
            except (zlib.error, KeyError, TypeError):
                continue


class Archive:
    """Keeps blocks for `seconds` from when they are written, and within MAX_BYTES."""

    def __init__(self, path: Path, seconds: float, recent: Recent) -> None:
        self.path, self.seconds = path, seconds
        self.trails = Trails()
        self._recent = recent
        self._thread = ThreadPoolExecutor(1, "history")
        self._database: sqlite3.Connection | None = None
        self._writes: list[Future[None]] = []
        self._jobs = deque[tuple[_Job, int]]()  # not yet done, each with its last save
        self._done_through = 0  # a save. This and the jobs are the thread's to change
        self._dropped_through = 0
        self._written = time.monotonic()
        self._has_warned = False
        rows = recent.rows()
        self._save = rows[-1][0] if rows else 0
        self._submit(functools.partial(self._recover, rows))

    def join_save(self, save: int) -> None:
        """Put the streams' news in the transaction of the save with that number."""
        self._save = save
        self.drop_recent()
        if self.trails.touched and self.seconds:
            self._recent.add(save, self.trails.touched, _layout_text)
            self.trails.touched.clear()

    def drop_recent(self) -> None:
        """Those of its rows that are in blocks by now."""
        if (save := self._done_through) > self._dropped_through:
            self._recent.drop_through(save)
            self._dropped_through = save

    def keep_up(self) -> None:
        """After each save of the streams."""
        is_late = time.monotonic() - self._written >= SECONDS_BETWEEN_WRITES
        if is_late or self.trails.size > _MOST_UNWRITTEN:
            self.write()

    def write(self) -> None:
        trails = self.trails
        unwritten = [trail for own in trails.unwritten.values() for trail in own]
        layouts = {plan: _layout_text(plan) for plan in {trail.plan for trail in unwritten}}
        taken = [(trail.name, layouts[trail.plan], *trail.take()) for trail in unwritten]
        trails.unwritten.clear()
        trails.touched.clear()
        trails.size = 0
        self._recent.begin_anew()
        self._written = time.monotonic()
        self._writes = [write for write in self._writes if not write.done()]
        if len(self._writes) < _MOST_WAITING:
            self._submit(functools.partial(self._store, taken))
        else:
            self._warn("the disk is too slow")

    def read(self, name: Name, use: Callable[[Reader], _Result]) -> Future[_Result]:
        """`use` runs in the archive's thread, after the writes that wait."""
        latest = list(map(_block_of, self.trails.unwritten.get(name, ())))

        def read() -> _Result:
            result = self._guarded(lambda database: [use(Reader(database, name, latest))])
            return result[0] if result else use(Reader(None, name, latest))

        return self._thread.submit(read)

    def close(self) -> None:
        self.write()
        self._thread.submit(self._disconnect)
        self._thread.shutdown()

    def _guarded(self, work: Callable[..., _Result], *more: object) -> _Result | None:
        """If the database proves damaged, it is moved aside, and the work is done on a new one."""
        for _ in range(2):
            try:
                if self._database is None:
                    self._database = sqlite3.connect(self.path)
                    self._database.executescript(_SCHEMA)
                with self._database:
                    return work(self._database, *more)
            except (sqlite3.Error, msgspec.DecodeError, UnicodeError) as error:
                self._disconnect()
                if is_damage(error):
                    self._move_aside(error)
                else:
                    self._warn(f"{self.path}: {error}")
                    break
        return None

    def _submit(self, job: _Job) -> None:
        self._writes.append(self._thread.submit(self._do_jobs, job, self._save))

    def _do_jobs(self, new: _Job, new_save: int) -> None:
        """One that fails is tried again with the next, until too many wait."""
        self._jobs.append((new, new_save))
        while self._jobs:
            job, save = self._jobs[0]
            if not self._guarded(job, save) and len(self._jobs) <= _MOST_WAITING:
                return
            self._jobs.popleft()
            self._done_through = save

    def _recover(
        self, rows: list[tuple[int, bytes]], database: sqlite3.Connection, save: int
    ) -> bool:
        """Make blocks of the recent rows that have none yet, as after a crash."""
        (covered,) = database.execute("SELECT save FROM covered").fetchone() or (0,)
        parts = parts_in([row for number, row in rows if number > covered])
        return self._store(parts, database, save)

    def _store(self, parts: list[Part], database: sqlite3.Connection, save: int) -> bool:
        """`covered` has one row: the last save whose steps are in blocks."""
        run, now = database.execute, time.time()
        if self.seconds:
            _store_blocks(database, parts)
        run("REPLACE INTO covered VALUES (0, ?)", (save,))
        oldest = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks ORDER BY id LIMIT 20)"
        while run(f"{oldest} AND written < ?", (now - self.seconds,)).rowcount:
            pass
        while _used_bytes(database) > MAX_BYTES and run(oldest).rowcount:
            pass
        return True

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _move_aside(self, error: Exception) -> None:
        aside = self.path.with_suffix(".damaged")
        _log.warning(
            "The history is damaged (%s); it starts afresh, and the old is %s", error, aside
        )
        try:
            self.path.replace(aside)
            for ending in ("-wal", "-shm"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)
        except OSError as failure:
            self._warn(str(failure))

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            _log.warning("Some history cannot be kept: %s. Decoding goes on", cause)
        self._has_warned = True


def _block_of(trail: Trail) -> Block:
    return Block(Layout.of(trail.plan), trail.steps.tobytes(), trail.pieces.tobytes())


def _layout_text(plan: Plan) -> bytes:
    return msgspec.json.encode(Layout.of(plan))


def _store_blocks(database: sqlite3.Connection, parts: list[Part]) -> None:
    texts = {text for _, text, _, _ in parts}
    numbers = {text: _number_of(database, text) for text in texts}
    layouts = {text: msgspec.json.decode(text, type=Layout) for text in texts}
    for name, text, steps, pieces in parts:
        content = zlib.compress(msgspec.msgpack.encode((steps, pieces)), 1)
        times = Block(layouts[text], steps, pieces).times()
        row = time.time(), *name, *times, numbers[text], content
        database.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)


def _layouts_in(run: Callable[..., Any]) -> dict[int, Layout]:
    rows = run("SELECT id, layout FROM layouts")
    return {id: msgspec.json.decode(layout, type=Layout) for id, layout in rows}


def _number_of(database: sqlite3.Connection, layout: bytes) -> int:
    database.execute("INSERT OR IGNORE INTO layouts VALUES (NULL, ?)", (layout,))
    return int(database.execute("SELECT id FROM layouts WHERE layout = ?", (layout,)).fetchone()[0])


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free = (
        database.execute(f"PRAGMA {count}").fetchone()[0]
        for count in ("page_count", "freelist_count")
    )
    return int(pages - free) * _PAGE
