"""Every stream of every decoder: which are in memory, which have changed, and when each is due."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.reading import Envelope, Moment
from streamhmm.readings.routing import Router
from streamhmm.streams.events import Output, Withdrawn
from streamhmm.streams.plan import Name, Plan
from streamhmm.streams.spreading import Spreader
from streamhmm.streams.stream import Stream
from streamhmm.streams.trail import Trail, Trails

MAX_RESIDENT = 150_000


class Fleet:
    """Routes messages to streams, making or loading them as needed, and keeps their timers."""

    def __init__(
        self,
        plans: Sequence[Plan],
        out: Output,
        fetch: Callable[[Name], bytes | None],
        room: int,
        trails: Trails | None = None,
    ) -> None:
        """`fetch` gives a stream as it was last dumped. `room` is how many more there may be."""
        self.out = out
        self.room = room
        self.generation = 0  # of the streams that it makes from now on
        self._fetch = fetch
        self._trails = trails
        self.resident: dict[Name, Stream] = {}
        self.changed: dict[Name, Stream] = {}
        self.behind: dict[Name, Stream] = {}  # these must carry on before any is fed again
        self._dues: list[int] = []  # a heap. On a grid, many timers share each
        self._timers: dict[int, list[Name]] = {}
        self._booked: dict[Name, int] = {}  # each stream's one timer that counts
        self.forgotten: set[Name] = set()  # and still stored
        self.follow(plans)

    def follow(self, plans: Sequence[Plan]) -> None:
        """Streams under any other plan leave memory, so they must have been saved."""
        self.plans = {plan.name: plan for plan in plans}
        self.router = Router([plan.intake() for plan in plans])
        self.spreader = Spreader(plans)
        for name, stream in list(self.resident.items()):
            if stream.plan is not self.plans.get(name[0]):
                del self.resident[name]
                self.behind.pop(name, None)  # its timer will carry it on
        self._booked = {name: due for name, due in self._booked.items() if name[0] in self.plans}

    def feed(self, message: Envelope, now: Moment, spreads: bool = False) -> None:
        """It `spreads` a message that the spreader has counted."""
        readings = self.router.read(message, now.time, self.out)
        if spreads and not readings:
            self.spreader.pass_over(message.topic)
        for reading in readings:
            name = reading.decoder, reading.key
            stream = self.resident.get(name) or self._load(name)
            if stream is None and reading.values:
                stream = self._make(name, message.topic, now.clock)
            if stream is None:
                continue
            if spreads:
                self.spreader.feed(name, stream, reading, now, self.out)
            else:
                stream.accept(reading, now, self.out)
            self.changed[name] = stream
            if stream.plan.has_timers:
                self._look_after(name, stream)

    def carry_on(self, now: Moment) -> None:
        """Let one stream that is behind take more of its steps."""
        name, stream = self.behind.popitem()
        stream.carry_on(now, self.out)
        self.changed[name] = stream
        self._look_after(name, stream)

    def _look_after(self, name: Name, stream: Stream) -> None:
        if stream.is_behind:
            self.behind[name] = stream
        self.book(name, stream.timer())

    def book(self, name: Name, due: int | None) -> None:
        """A timer that turns out early is booked again when it fires, so only earlier ones move."""
        if due is not None and due < self._booked.get(name, due + 1):
            self._booked[name] = due
            if due not in self._timers:
                self._timers[due] = []
                heapq.heappush(self._dues, due)
            self._timers[due].append(name)

    def due(self) -> int | None:
        return self._dues[0] if self._dues else None

    def wake_next(self, now: Moment) -> bool:
        """Wake one stream that is due, if there is one."""
        if not self._dues or (due := self._dues[0]) > now.clock:
            return False
        name = self._timers[due].pop()
        if not self._timers[due]:
            del self._timers[heapq.heappop(self._dues)]
        if self._booked.get(name) == due:
            del self._booked[name]
            if stream := self.resident.get(name) or self._load(name):
                expiry = stream.expiry()
                if expiry is not None and expiry <= now.clock:
                    self._forget(name, stream, now.clock)
                    return True
                if (stream.due() or due) <= now.clock:
                    stream.wake(now, self.out)
                    self.changed[name] = stream
                self._look_after(name, stream)
        return True

    def _forget(self, name: Name, stream: Stream, clock: int) -> None:
        stream.close(clock, self.out)
        self.out.events.append(Withdrawn(stream.address))
        del self.resident[name]
        self.changed.pop(name, None)
        self.forgotten.add(name)
        self.room += 1
        self.generation = max(self.generation, stream.record.generation + 1)

    def evict(self, idle_since: int | None = None) -> None:
        """Drop saved streams from memory: the idle, or else any over the limit."""
        names: Iterable[Name] = islice(self.resident, max(0, len(self.resident) - MAX_RESIDENT))
        if idle_since is not None:
            idle = ((n, s) for n, s in self.resident.items() if s.record.arrived < idle_since)
            names = (name for name, stream in idle if stream.due() is None)
        for name in list(names):
            if name not in self.behind and name not in self.changed:
                del self.resident[name]

    def _load(self, name: Name) -> Stream | None:
        stored = None if name in self.forgotten else self._fetch(name)
        if stored is None:
            return None
        decoder, key = name
        return self._admit(name, Stream.load(self.plans[decoder], key, stored))

    def _make(self, name: Name, topic: str, clock: int) -> Stream | None:
        decoder, key = name
        if self.room <= 0:
            cause = "would be a new stream, and `max_streams` is reached"
            self.out.report(decoder, topic, Refusal("streams", cause), key)
            return None
        self.room -= 1
        stream = Stream.new(self.plans[decoder], key, self.out, self.generation)
        stream.record.heard = clock
        return self._admit(name, stream)

    def _admit(self, name: Name, stream: Stream) -> Stream:
        if self._trails:
            stream.trail = Trail(self._trails, stream.plan, stream.key)
        self.resident[name] = stream
        return stream
