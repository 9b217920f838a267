"""A publisher's own count of its messages, which shows retries and losses.

A count also wraps round, or starts again when its device does. With steady values, that looks just
like a retry, so a message is dropped only where it can be nothing else.
"""

import zlib
from array import array

import msgspec

from streamhmm.readings.times import SECOND

_REMEMBERED = 128  # messages
_IN_FLIGHT = 32  # more than publishers keep unacknowledged, and so could send again
_LONGEST_RETRY = 60 * SECOND
RETRY = -1


class Count(msgspec.Struct, array_like=True, gc=False):
    """One topic's latest numbers and contents, each as a CRC-32."""

    last: int
    highest: int  # since the count last started
    messages: bytes = b""  # of number and content together
    contents: bytes = b""
    hole: tuple[int, int] = (0, 0)  # the numbers either side of the last that were skipped
    hole_at: int = 0  # when the higher of them arrived

    def follow(self, number: int, content: bytes, is_timed: bool, arrival: int) -> int:
        """How many messages were skipped before this one, or RETRY."""
        mark = zlib.crc32(content, number & 0xFFFFFFFF)
        seen = number != self.last + 1 or number <= self.highest
        seen = seen and mark in array("I", self.messages)
        if seen and self._cannot_be_new(number, is_timed):
            return RETRY
        skipped = max(0, number - self.highest - 1)
        if skipped:
            self.hole, self.hole_at = (self.highest, number), arrival
        starts_again = seen or number <= 1 or self.highest - number > _IN_FLIGHT
        self.highest = number if starts_again else max(number, self.highest)
        self.last = number
        self.messages = appended(self.messages, mark, _REMEMBERED)
        self.contents = appended(self.contents, zlib.crc32(content), _REMEMBERED)
        return 0 if seen else skipped

    def overtaken_at(self, number: int, arrival: int) -> int | None:
        """When a later message came, if this one was skipped and has now been sent again."""
        below, above = self.hole
        was_skipped = max(below, _IN_FLIGHT) < number < above <= self.highest
        is_recent = 0 <= arrival - self.hole_at <= _LONGEST_RETRY
        return self.hole_at if was_skipped and is_recent else None

    def pass_over(self, number: int) -> None:
        """A message came, and held no reading."""
        if number == self.highest + 1:
            self.last = self.highest = number

    def _cannot_be_new(self, number: int, is_timed: bool) -> bool:
        """Given that the same number came lately with the same content."""
        if number == self.last:
            return True
        if number > _IN_FLIGHT and 0 <= self.highest - number <= _IN_FLIGHT:
            return True  # a count that wraps or starts again goes back much further
        contents = array("I", self.contents)
        never_repeats = len(set(contents)) == len(contents)
        return never_repeats and (is_timed or len(contents) > 1)


def appended(marks: bytes, mark: int, most: int) -> bytes:
    """The last `most` CRCs, with one more."""
    return marks[4 - 4 * most :] + mark.to_bytes(4, "little")
