"""The latest messages, as checksums, which show on which topics a payload never comes twice."""

import re
from array import array

import numpy as np

REMEMBERED = 1 << 16  # messages
ENTRY_BYTES = 16
_ENOUGH = 8  # different payloads, with no repeat among them
_TIME = re.compile(rb"\d\d:\d\d:\d\d|(?<![\d.])1\d{9}")  # of day, or since 1970
_COUNT = re.compile(rb'"(?:[in]|index|seq\w*|counter|\w*cnt|[uU]ptime\w*)"\s*:\s*\d')


def carries_time(payload: bytes) -> bool:
    return bool(_TIME.search(payload))


class History:
    """For each message, a checksum of its topic and another of its topic and payload."""

    def __init__(self, stored: bytes = b"") -> None:
        self._entries = array("Q", stored)
        self._taken = len(self._entries)
        self._verdicts: dict[int, tuple[int, bool]] = {}  # by topic: its count, and if all differ

    def add(self, source: int, content: int) -> None:
        self._entries.append(source)  # two of these are quicker than `extend`
        self._entries.append(content)
        if self._verdicts:
            self._verdicts.pop(source, None)

    def holds(self, content: int) -> bool:
        return bool((np.frombuffer(self._entries, np.uint64)[1::2] == content).any())

    def never_repeats(self, source: int, payload: bytes) -> bool:
        """As far as can be told. A few prove little, unless they carry a time or a count."""
        if source not in self._verdicts:
            entries = np.frombuffer(self._entries, np.uint64)
            own = np.sort(entries[1::2][entries[::2] == source])
            self._verdicts[source] = len(own), bool(np.diff(own).all())
        count, all_differ = self._verdicts[source]
        return all_differ and (
            count >= _ENOUGH or carries_time(payload) or bool(_COUNT.search(payload))
        )

    def take_new(self) -> bytes:
        """The entries since the last call, to be stored."""
        new = self._entries[self._taken :].tobytes()
        if len(self._entries) > 3 * REMEMBERED:
            del self._entries[: -2 * REMEMBERED]
        self._taken = len(self._entries)
        return new
