"""Tells a broker's redelivery of a message that was already counted from a new message.

A message is marked by its packet id and content, in the transaction that counts it. A written
acknowledgement is not yet a processed one, so the mark stays *unsettled* until a round trip has
followed it. Two rules find a redelivery, and a message that neither finds is kept:

- By its id. A broker that counts ids up, as mosquitto does, sends what it thinks unacknowledged
  first, in order, with DUP set. So the first message that is no such repeat ends all doubt.
- By its content, once a connection's ids are out of step, if its topic's payloads never repeat.
"""

from array import array
from binascii import crc_hqx
from zlib import crc32

import msgspec

from streamhmm.mqtt.repeats import History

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

    def __init__(self, stored: Stored, owed: bytes = b"", history: History | None = None) -> None:
        self.history = history or History()
        self.position = 0  # how many marks there have been
        self._recent = array("Q", stored.unsettled)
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
        self._is_first = True
        self._in_step = session_present or not self._owed  # ActiveMQ denies a session that it has
        self._gone_on.clear()
        if not session_present:
            self._next_id = 0
            self._reuses_ids = False

    def is_new(self, topic: bytes, payload: bytes, packet_id: int, dup: bool) -> bool:
        source = crc32(topic)
        content = crc_hqx(payload, 0) << 32 | crc32(payload, source)
        mark = content << 16 | packet_id
        self._recent.append(mark)
        self.position += 1
        if self._inherited:
            if dup and not self._reuses_ids and self._inherited.pop(mark & _FORMAT_1, 0):
                return False
            self._inherited.clear()
        if packet_id != self._next_id or self._is_first:
            self._note_id(packet_id)
        self._next_id = packet_id % _IDS + 1
        if not self._in_step:
            if self._was_counted(source, content, dup):
                if self.history.never_repeats(source, payload):
                    return False
                if dup:  # it is kept, but shows nothing about its topic
                    return True
            if self._owed:
                self._gone_on.add(source)
        self.history.add(source, content)
        return True

    def unsettled_before(self, position: int) -> bool:
        return len(self._recent) > self.position - position

    def settle(self, position: int) -> None:
        """The broker has processed the acknowledgements of all the marks up to that position."""
        del self._recent[: max(0, len(self._recent) - (self.position - position))]

    @property
    def owed(self) -> bytes:
        return array("Q", self._owed).tobytes()

    def stop_waiting(self) -> None:
        """The connection is so old that whatever the broker had to send again has come."""
        self._owed.clear()
        self._gone_on.clear()

    def dump(self) -> Stored:
        del self._recent[:-_KEPT]
        marks = array("Q", self._inherited.values()) + self._recent
        return Stored(marks[-_KEPT:].tobytes(), self._next_id, self._reuses_ids)

    def _note_id(self, packet_id: int) -> None:
        """For a connection's first new message, and any that does not follow the one before."""
        if packet_id == self._next_id:
            self._reuses_ids &= packet_id == 1  # the count has outlived a connection
        elif self._next_id:
            self._reuses_ids |= (self._next_id - packet_id) % _IDS < _KEPT
        follows = packet_id == (self._next_id or 1)
        self._in_step &= follows and not self._reuses_ids
        self._is_first = False

    def _was_counted(self, source: int, content: int, dup: bool) -> bool:
        if dup:
            return content in self._owed or self.history.holds(content)
        return content in self._owed and source not in self._gone_on  # aedes sets no DUP
