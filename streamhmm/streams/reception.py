"""Messages on their way to the fleet, through outages.

While the service listens, a message is fed as it comes. After an outage, nobody knows when the
backlog's messages came, only in what order. Those whose times matter wait on a shelf until the
broker has sent the last, and are then spread over the outage. Retained copies and timers wait for
them.
"""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

from streamhmm.readings.reading import Envelope, Moment
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.listening import PATIENCE, Listening


class Shelf(Protocol):
    """Batches of messages that are stored in the same transaction as the streams."""

    def shelve(self, messages: list[Envelope]) -> None: ...

    def shelved(self) -> Iterator[list[Envelope]]:
        """Every batch, oldest first."""

    def keep_of_oldest(self, rest: list[Envelope]) -> None:
        """The oldest batch has been fed, but for these."""


class Reception:
    """Call `receive` while it `is_open`, `caught_up` when the broker has no more, and `work`."""

    def __init__(self, fleet: Fleet, listening: Listening, shelf: Shelf) -> None:
        self._fleet = fleet
        self._listening = listening
        self._shelf = shelf
        self._gathered: list[Envelope] = []
        self._retained: deque[Envelope] = deque()
        self._outage: Moment | None = None  # while its backlog is being fed
        self._has_more = False
        self.count_shelved()

    def count_shelved(self) -> None:
        """For a fleet that is new, or has new plans."""
        for batch in self._shelf.shelved():
            self._fleet.spreader.count(batch, self._listening.time)

    @property
    def is_gathering(self) -> bool:
        return self._listening.deaf_since is not None and self._outage is None

    @property
    def is_open(self) -> bool:
        out = self._fleet.out
        return not (self._outage or self._fleet.behind or len(out.events) >= out.room)

    def receive(self, message: Envelope, now: Moment) -> None:
        if message.delivery.retained:
            self._retained.append(message)
            return
        waited = now.earliest < now.latest
        self._listening.backlog += waited
        if waited and self._fleet.router.is_spread(message.topic):
            self._gathered.append(message)
        else:
            self._fleet.feed(message, now)

    def shelve(self) -> None:
        """Before what was received is acknowledged."""
        if self._gathered:
            self._shelf.shelve(self._gathered)
            self._fleet.spreader.count(self._gathered, self._listening.time)
            self._gathered = []

    def caught_up(self, has_more: bool = False) -> None:
        """The backlog is all here; or, with `has_more`, as much as is worth waiting for."""
        self.shelve()
        self._outage = self._listening.now()
        self._has_more = has_more

    def work(self) -> bool:
        """Do a little of what is waiting, if the output has room. Returns whether it did any."""
        fleet, listening = self._fleet, self._listening
        if len(fleet.out.events) >= fleet.out.room:
            return False
        if fleet.behind:
            fleet.carry_on(listening.now())
        elif self._outage:
            self._feed_backlog(self._outage)
        elif listening.deaf_since is not None:
            return False
        elif self._retained:
            fleet.feed(self._retained.popleft(), listening.now())
        else:
            return fleet.wake_next(listening.now(listening.confirmed))
        return True

    def _feed_backlog(self, outage: Moment) -> None:
        fleet = self._fleet
        batch = next(self._shelf.shelved(), None)
        if batch is None:
            self._finish(outage)
            return
        fed = 0
        for message in batch:
            if fleet.behind or len(fleet.out.events) >= fleet.out.room:
                break
            fleet.feed(message, outage, spreads=True)
            fed += 1
        self._shelf.keep_of_oldest(batch[fed:])

    def _finish(self, outage: Moment) -> None:
        """If feeding the backlog took long, what came meanwhile is the next one."""
        self._outage = None
        self._fleet.spreader.clear()
        if self._has_more or self._listening.time - outage.latest > PATIENCE:
            self._listening.deaf_since = outage.latest - 1  # or what comes at once seems live
            self._listening.has_listened = True
            return
        self._listening.resume()
