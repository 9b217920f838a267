"""Tells a broker's redelivery of a message that was already counted from a new message.

A message is marked by its packet id and content, in the transaction that counts it. A written
acknowledgement is not yet a processed one, so the mark stays *unsettled* until a round trip has
followed it. Two rules find a redelivery, and a message that neither finds is kept:

- By its id. A broker that counts ids up, as mosquitto does, sends what it thinks unacknowledged
  first, in order, with DUP set. So the first message that is no such repeat ends all doubt.
- By its content, once a connection's ids are out of step, if its topic's payloads never repeat.
  Only an unsettled message can come again, so only those are compared, unless it carries a time.
"""

from array import array
from binascii import crc_hqx
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamhmm.mqtt.repeats import History, carries_time

_IDS = 0xFFFF
_KEPT = 1 << 15  # half of all ids, so that counting them up cannot come round to a kept one
_FORMAT_1 = (1 << 48) - 1  # the part of a mark that the first release stored


class Stored(msgspec.Struct, array_like=True):
    """What is saved with each transaction."""

    unsettled: bytes = b""
    next_id: int = 0  # 0 if unknown
    reuses_ids: bool = False


class Deliveries:
    """The marks of messages whose acknowledgements the broker may not have processed."""

    def __init__(
        self, stored: Stored, owed: bytes = b"", history: History | None = None, settled: int = 0
    ) -> None:
        """`settled` is how many of the stored marks were, after they were stored."""
        self.history = history or History()
        self.position = 0  # how many marks there have been
        self.acknowledged = 0  # a position. The messages after it wait to be saved
        self._recent = array("Q", stored.unsettled)[settled:]
        self._inherited: dict[int, int] = {}  # the marks that this connection may begin with
        # The contents that were unsettled when a connection ended. Some brokers send them late.
        self._owed = dict.fromkeys(array("Q", owed))
        self._next_id = stored.next_id
        self._reuses_ids = stored.reuses_ids
        self._is_first = self._in_step = True
        self._gone_on: set[int] = set()  # the topics that have had a new message since

    def reconnected(self, session_present: bool) -> None:
        marks = array("Q", self.dump().unsettled)
        self._inherited = {mark & _FORMAT_1: mark for mark in marks if session_present}
        self._owed = dict.fromkeys([*self._owed, *(mark >> 16 for mark in marks)][-_KEPT:])
        del self._recent[:]
        self.acknowledged = self.position
        self._is_first = True
        self._in_step = session_present or not self._owed  # ActiveMQ denies a session that it has
        self._gone_on.clear()
        if not session_present:
            self._next_id = 0
            self._reuses_ids = False

    def is_new(
        self, topic: bytes, payload: bytes, packet_id: int, dup: bool, is_copy: bool = False
    ) -> bool:
        """A retained copy takes up an id, but shows nothing about its topic."""
        source = crc32(topic)
        content = crc_hqx(payload, 0) << 32 | crc32(payload, source)
        mark = content << 16 | packet_id
        is_again = (dup or bool(self._inherited)) and self._is_known_by_id(mark, dup)
        if not is_again:
            if packet_id != self._next_id or self._is_first:
                self._note_id(packet_id)
            self._next_id = packet_id % _IDS + 1
            if self._in_step and not is_copy:
                self.history.add(source, content)
            elif not is_copy:
                is_again = self._is_known_by_content(source, content, payload, dup)
        self._recent.append(mark)
        self.position += 1
        return not is_again

    def unsettled_before(self, position: int) -> bool:
        return len(self._recent) > self.position - position

    def settle(self, position: int) -> int:
        """The broker has processed the acknowledgements up to there. Returns how many are new."""
        count = max(0, len(self._recent) - (self.position - position))
        del self._recent[:count]
        return count

    @property
    def owed(self) -> bytes:
        return array("Q", self._owed).tobytes()

    def stop_waiting(self) -> None:
        """The connection is so old that whatever the broker had to send again has come."""
        self._owed.clear()
        self._gone_on.clear()

    def dump(self) -> Stored:
        del self._recent[:-_KEPT]
        marks = self._recent + array("Q", self._inherited.values())  # the first settle first
        return Stored(marks[-_KEPT:].tobytes(), self._next_id, self._reuses_ids)

    def _note_id(self, packet_id: int) -> None:
        """For a connection's first new message, and any that does not follow the one before."""
        if packet_id == self._next_id:
            self._reuses_ids &= packet_id == 1  # the count has outlived a connection
        elif self._next_id and packet_id == 1:
            self._reuses_ids = True
        follows = packet_id == (self._next_id or 1)
        self._in_step &= follows and not self._reuses_ids
        self._is_first = False

    def _is_known_by_id(self, mark: int, dup: bool) -> bool:
        has_begun_anew = self._reuses_ids and mark & _IDS == 1
        if dup and not has_begun_anew and self._inherited.pop(mark & _FORMAT_1, 0):
            return True
        self._inherited.clear()
        # An id is not free until it is acknowledged, and NATS may tire of waiting for that.
        held = min(len(self._recent), self.position - self.acknowledged)
        return dup and bool((self._last_marks(held) == mark).any())

    def _is_known_by_content(self, source: int, content: int, payload: bytes, dup: bool) -> bool:
        may_be = content in self._owed and (dup or source not in self._gone_on)  # aedes sets no DUP
        if dup and not may_be:
            may_be = bool((self._last_marks(len(self._recent)) >> 16 == content).any())
            may_be = may_be or (carries_time(payload) and self.history.holds(content))
        if may_be and self.history.never_repeats(source, payload):
            self._owed.pop(content, None)
            return True
        if not (may_be and dup):  # such a one is kept, but may be no repeat of the device's
            self.history.add(source, content)
        if self._owed:
            self._gone_on.add(source)
        return False

    def _last_marks(self, count: int) -> NDArray[np.uint64]:
        return np.frombuffer(self._recent, np.uint64)[len(self._recent) - count :].copy()
