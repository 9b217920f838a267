"""The stored messages that the broker has yet to take, in batches."""

import sqlite3

import msgspec

from streamhmm.state.schema import checked
from streamhmm.streams.messages import Message, under_epoch

READY = 0
REFUSED = 1  # they wait for the next connection
UNCHECKED = 2  # made before the broker was asked whether their epoch is still good
MAX_REFUSED = 100_000
_BATCH = 1000
_read_messages = msgspec.msgpack.Decoder(list[Message]).decode


class OutboxRows:
    """A batch's id is higher than that of any before it, for as long as the process lasts."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._run = database, database.execute
        self.last_id: int = self._run("SELECT coalesce(max(id), 0) FROM outbox").fetchone()[0]
        self.refused = 0  # how many messages have been, since the last `release`

    def post(self, messages: list[Message], parked: int = READY) -> None:
        for at in range(0, len(messages), _BATCH):
            self.last_id += 1
            row = *_columns(messages[at : at + _BATCH]), parked, self.last_id
            self._run("INSERT INTO outbox VALUES (?, ?, ?, ?, ?)", row)

    def park(self, refused: list[Message]) -> int:
        """Returns how many of the oldest had to go, to make room."""
        self.post(refused, REFUSED)
        self.refused += len(refused)
        before = self.refused
        while self.refused > MAX_REFUSED:
            query = "SELECT id, size FROM outbox WHERE parked = ? ORDER BY id LIMIT 1"
            batch, size = self._run(query, (REFUSED,)).fetchone()
            self.remove([batch])
            self.refused -= size
        return before - self.refused

    def next_batch(self, after: int | None) -> tuple[int, list[Message]] | None:
        query = "SELECT id, messages FROM outbox WHERE id > ? AND NOT parked ORDER BY id LIMIT 1"
        row = self._run(query, (float("-inf") if after is None else after,)).fetchone()
        return (row[0], _read_messages(row[1])) if row else None

    def release(self) -> None:
        self._run("UPDATE outbox SET parked = ? WHERE parked IS NOT ?", (READY, READY))
        self.refused = 0

    def move_unchecked(self, old_epoch: str, new_epoch: str) -> None:
        query = "SELECT id, messages FROM outbox WHERE parked = ?"
        for batch, data in self._run(query, (UNCHECKED,)).fetchall():
            moved = [under_epoch(message, old_epoch, new_epoch) for message in _read_messages(data)]
            change = "UPDATE outbox SET size = ?, messages = ?, checksum = ? WHERE id = ?"
            self._run(change, (*_columns(moved), batch))

    def count(self) -> int:
        return int(self._run("SELECT total(size) FROM outbox").fetchone()[0])

    def remove(self, batches: list[int]) -> None:
        self._database.executemany("DELETE FROM outbox WHERE id = ?", [(n,) for n in batches])


def _columns(messages: list[Message]) -> tuple[object, ...]:
    return checked(len(messages), msgspec.msgpack.encode(messages))
