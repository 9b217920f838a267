"""Pings to the broker. It answers in order, so a pong shows that it has read all that we sent
before the ping, and that we have read all that it had sent by then."""

import time
from dataclasses import dataclass

from streamhmm.mqtt.link import Link


@dataclass
class RoundTrip:
    """A ping, and how things stood when it left."""

    ping: int
    sent: float
    clock: int
    position: int  # among the marks of deliveries
    may_end_backlog: bool
    messages: int = 0  # at QoS 1, taken since


class RoundTrips:
    """One at a time."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.current: RoundTrip | None = None
        self.last_sent = time.monotonic()
        self._window = 1  # the most unacknowledged messages that the broker has given us at once

    def start(self, clock: int, position: int, may_end_backlog: bool) -> None:
        self._link.ping()
        self.last_sent = time.monotonic()
        self.current = RoundTrip(self._link.pings, self.last_sent, clock, position, may_end_backlog)

    def count(self, messages: int) -> None:
        self._window = max(self._window, messages)
        if self.current:
            self.current.messages += messages

    def finished(self) -> RoundTrip | None:
        """The current one, once it has been answered."""
        trip = self.current
        if trip is None or self._link.pongs < trip.ping:
            return None
        self.current = None
        return trip

    def found_no_backlog(self, trip: RoundTrip) -> bool:
        """While a broker has a backlog, it fills our window again ahead of each pong."""
        return trip.messages < self._window
