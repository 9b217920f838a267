"""The clock that measures silence, in microseconds. It runs only while silence means something.

It stands still while the service is down, disconnected or behind, so that a backlog is decoded and
not thrown away as late. Timers go by `confirmed`, which follows it a round trip later: by then we
have read all that the broker had sent, and know that the line was not dead.
"""

import time

from streamhmm.readings.times import SECOND

PATIENCE = SECOND  # a longer stride, or a longer round trip, means that something was frozen


class SilenceClock:
    """The time for which the service has been listening."""

    def __init__(self, stored: int) -> None:
        self.now = self.confirmed = self._contact = stored
        self._read = time.monotonic_ns() // 1000

    def advance(self, running: bool) -> None:
        read, last = time.monotonic_ns() // 1000, self._read
        self._read = read
        if running:
            self.now += min(read - last, PATIENCE)

    def heard(self) -> None:
        """Something came from the broker."""
        self._contact = self.now

    def reconnected(self) -> None:
        """The old line may have been dead since we last heard from it."""
        self.advance(running=False)
        self.now = self._contact
