"""Tells a broker's redelivery of a message that was already counted from a new message.

A message is marked by its packet id and content, in the transaction that counts it. A written
acknowledgement is not yet a processed one, so the mark stays until a round trip has followed it.
After a reconnection, a broker sends what it thinks unacknowledged first, in order, with DUP set:
so the first message that is not such a repeat ends all doubt about the marks from before.
"""

import zlib
from array import array

# Half of all packet ids, so that a broker that counts them up cannot come round to a kept one.
_KEPT = 1 << 15


class Deliveries:
    """The marks of messages whose acknowledgements the broker may not have processed."""

    def __init__(self, stored: bytes) -> None:
        self._recent = array("Q", stored)
        self._inherited: dict[int, None] = {}
        self.position = 0  # how many marks there have been

    def reconnected(self, session_present: bool) -> None:
        self._inherited = dict.fromkeys(array("Q", self.dump()) if session_present else ())
        del self._recent[:]

    def is_new(self, topic: bytes, payload: bytes, packet_id: int, dup: bool) -> bool:
        mark = zlib.crc32(payload, zlib.crc32(topic)) << 16 | packet_id
        self._recent.append(mark)
        self.position += 1
        if self._inherited:
            if dup and mark in self._inherited:
                del self._inherited[mark]
                return False
            self._inherited.clear()
        return True

    @property
    def unsettled(self) -> bool:
        return bool(self._recent)

    def settle(self, position: int) -> None:
        """The broker has processed the acknowledgements of all the marks up to that position."""
        del self._recent[: max(0, len(self._recent) - (self.position - position))]

    def dump(self) -> bytes:
        del self._recent[:-_KEPT]
        return (array("Q", self._inherited) + self._recent)[-_KEPT:].tobytes()
