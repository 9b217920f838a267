"""A publisher's own count of its messages, which shows retries, gaps and restarts."""

import zlib

REMEMBERED = 128  # messages, as four bytes each
_IN_FLIGHT = 32  # more than publishers keep unacknowledged, and so could send again

Count = tuple[int, bytes]  # the last number, and a mark for each recent message
RETRY = -1


def follow(known: Count | None, number: int, content: bytes) -> tuple[int, Count]:
    """How many messages were skipped before this one, or RETRY; and what to remember.

    A number is a retry if the same content came under it lately. Otherwise a small step back is a
    message out of order, and a long one, or one to the start, is a device counting afresh.
    """
    mark = zlib.crc32(content, number & 0xFFFFFFFF).to_bytes(4, "little")
    if known is None or (number <= 1 and known[0] > _IN_FLIGHT):
        return 0, (number, mark)
    last, marks = known
    if number <= last:
        if mark in (marks[n : n + 4] for n in range(0, len(marks), 4)):
            return RETRY, known
        if number <= 1 or last - number > _IN_FLIGHT:
            return 0, (number, mark)
    return max(0, number - last - 1), (max(last, number), marks[4 - 4 * REMEMBERED :] + mark)
