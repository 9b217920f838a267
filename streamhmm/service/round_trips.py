"""Pings to the broker. It answers in order, so a pong shows that it has read all that we sent
before the ping, and that we have read all that it had sent by then."""

import time
from dataclasses import dataclass

from streamhmm.mqtt.link import Link

# aedes lets a pong overtake a backlog, so there it is known only by its pace.
_BURST, _BURST_SECONDS = 20, 0.1  # that many messages in that time
_LONGEST_BURST = 10.0  # seconds from connecting. Live messages may come as fast, and never stop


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
        self._connected = self._counted_from = self._burst_at = self.last_sent
        self._counted = 0

    def start(self, clock: int, position: int, may_end_backlog: bool) -> None:
        self._link.ping()
        self.last_sent = time.monotonic()
        self.current = RoundTrip(self._link.pings, self.last_sent, clock, position, may_end_backlog)

    def count(self, messages: int, now: float) -> None:
        if now - self._counted_from > _BURST_SECONDS:
            self._counted_from, self._counted = now, 0
        self._counted += messages
        if self._counted >= _BURST:
            self._burst_at = now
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

    def may_overtake_backlog(self, now: float) -> bool:
        could_be_aedes = self._link.session_present and not self._link.is_5
        is_burst = now - self._burst_at < 2 * _BURST_SECONDS
        return could_be_aedes and is_burst and now - self._connected < _LONGEST_BURST
