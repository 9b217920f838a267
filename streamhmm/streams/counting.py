"""A publisher's own count of its messages, which shows retries, gaps and restarts."""

import zlib

REMEMBERED = 128  # messages, as four bytes each
_IN_FLIGHT = 32  # more than publishers keep unacknowledged, and so could send again

Count = tuple[int, bytes]  # the last number, and a mark for each recent message
RETRY = -1


def follow(known: Count | None, number: int, content: bytes) -> tuple[int, Count]:
    """How many messages were skipped before this one, or RETRY; and what to remember.

    A number that goes back is a retry if the same content came under it lately, and otherwise
    means that the device has started its count again.
    """
    mark = zlib.crc32(content, number & 0xFFFFFFFF).to_bytes(4, "little")
    if known is None:
        return 0, (number, mark)
    last, marks = known
    restarted = number <= 1 and last > _IN_FLIGHT
    if (
        number <= last
        and not restarted
        and mark in (marks[n : n + 4] for n in range(0, len(marks), 4))
    ):
        return RETRY, known
    return max(0, number - last - 1), (
        number,
        (b"" if restarted else marks[4 - 4 * REMEMBERED :]) + mark,
    )
