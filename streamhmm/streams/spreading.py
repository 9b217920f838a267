"""Guesses when a backlog's readings came: evenly over the outage, stream by stream."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from streamhmm.readings.outcomes import Outcomes
from streamhmm.readings.publisher import Publisher
from streamhmm.readings.reading import Envelope, Moment, Reading
from streamhmm.readings.routing import Router
from streamhmm.streams.events import Output
from streamhmm.streams.plan import Name, Plan
from streamhmm.streams.stream import Stream


class Spreader:
    """It has to `count` all of a backlog before it can `feed` any of it."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._router = Router([plan.intake() for plan in plans])
        self._to_come = Counter[Name]()
        self._publishers = defaultdict[tuple[Name, str], Publisher](Publisher)
        self._starts: dict[Name, int] = {}  # where the host's clock may have lost time

    def count(self, backlog: list[Envelope], arrival: int) -> None:
        ignored = Outcomes()  # they are reported when they are fed
        names = {topic: self._router.only_stream(topic) for topic in {m.topic for m in backlog}}
        self._to_come.update([name for message in backlog if (name := names[message.topic])])
        self._to_come.update(
            (reading.decoder, reading.key)
            for message in backlog
            if names[message.topic] is None
            for reading in self._router.read(message, arrival, ignored)
            if reading.values and (reading.count is None or self._is_new(reading, ignored))
        )

    def pass_over(self, topic: str) -> None:
        """A message held no reading, though it may have been counted unread."""
        if (name := self._router.only_stream(topic)) and self._to_come[name]:
            self._to_come[name] -= 1

    def feed(self, name: Name, stream: Stream, reading: Reading, now: Moment, out: Output) -> None:
        """The readings still to come cut what is left of the outage into even parts."""
        record, earliest, latest = stream.record, now.earliest, now.latest
        to_come = self._to_come[name] or 1
        if now.may_be_longer:
            if reading.time is None and name not in self._starts:
                at_its_pace = (to_come + 1) * record.interval
                fits = at_its_pace <= 2 * (latest - earliest)
                record.arrived = self._starts[name] = earliest if fits else latest - at_its_pace
            earliest = self._starts.get(name, earliest)
        previous = record.arrived if record.arrived > earliest else earliest
        if previous > latest:
            previous = latest
        time = previous + (latest - previous) // (to_come + 1)
        if stream.accept(reading, msgspec.structs.replace(now, time=time, earliest=earliest), out):
            self._to_come[name] = to_come - 1

    def clear(self) -> None:
        self._to_come.clear()
        self._publishers.clear()
        self._starts.clear()

    def _is_new(self, reading: Reading, out: Outcomes) -> bool:
        publisher = self._publishers[(reading.decoder, reading.key), reading.topic]
        return not publisher.is_retry(reading, reading.count or 0, arrival=0, out=out)
