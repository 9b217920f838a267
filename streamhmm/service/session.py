"""The service's loop, for as long as one pair of connections lasts.

Each turn takes every message that is waiting, steps its stream, and writes one transaction with the
streams, the outbox and the marks of the messages seen. Only then does it acknowledge the inputs and
publish. There are two connections because one that is not being read gets no answers either.
"""

import asyncio
import logging
import time
from dataclasses import dataclass

from streamhmm.errors import listing
from streamhmm.mqtt.link import Link
from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.times import SECOND
from streamhmm.readings.topics import cover
from streamhmm.service.outbox import Outbox
from streamhmm.service.service import Service
from streamhmm.service.silence import PATIENCE
from streamhmm.streams import discovery

MAX_OUTBOX = 5000  # beyond this many unpublished messages, input waits
_HEARTBEAT = 0.25
_IDLE, _SWEEP = 600 * SECOND, 60
_QOS_0 = "Some input comes at QoS 0: it is decoded, but an outage or a crash loses it"
_log = logging.getLogger("streamhmm")


@dataclass
class _RoundTrip:
    """A ping on its way, and how things stood when it left."""

    ping: int
    sent: float
    clock: int
    position: int


class Session:
    """Feeds the service from one connection, and publishes for it on another."""

    def __init__(self, service: Service, reader: Link, writer: Link) -> None:
        self._service, self._reader, self._writer = service, reader, writer
        self._fleet, self._out, self._clock = service.fleet, service.fleet.out, service.clock
        self.outbox = Outbox(service.store, writer, self._refused)
        self._trip: _RoundTrip | None = None
        self._tripped = self._swept = self._written = time.monotonic()
        self._announcements = service.announcements()
        self._unsaved = False

    async def run(self) -> None:
        """Returns once the service is asked to stop and has published what it holds."""
        service, loop, wake = self._service, asyncio.get_running_loop(), self._reader.wake
        service.deliveries.reconnected(self._reader.session_present)
        self._clock.reconnected()
        # A kept session's backlog may come before the answer to a subscription.
        subscribing = asyncio.create_task(self._subscribe())
        subscribing.add_done_callback(lambda _: wake.set())
        farewell = False
        service.outbox = self.outbox
        try:
            while not (farewell and self.outbox.depth == 0 and self._trip is None):
                wake.clear()
                self._reader.check()
                self._writer.check()
                if subscribing.done() and not service.online and not farewell:
                    subscribing.result()
                    service.online = True
                    self.outbox.send_now(service.status(b"online"))
                if service.stopping.is_set() and not farewell and self.outbox.depth == 0:
                    farewell, service.online = True, False
                    self.outbox.send_now(service.status(b"offline"))
                timer = loop.call_later(self._turn(), wake.set)
                await asyncio.sleep(0)  # sockets get their turn even if there is more to do
                await wake.wait()
                timer.cancel()
            self._save()
        finally:
            service.online = False
            service.outbox = None
            subscribing.cancel()

    async def _subscribe(self) -> None:
        service, link = self._service, self._reader
        wanted = [s.pattern.filter for plan in self._fleet.plans.values() for s in plan.sources]
        if service.config.home_assistant:
            wanted.append(discovery.BIRTH_TOPIC)
        filters = cover(wanted)
        before = [topic for topic in service.store.get("filters").split("\n") if topic]
        if before and not link.session_present:
            _log.warning("The broker has lost our session, and any messages that it held for us")
        await link.forget([topic for topic in before if topic not in filters])
        service.store.put(filters="\n".join(filters))
        service.store.commit()
        if not await link.listen(filters):
            service.say_once(_QOS_0)
        service.has_subscribed = True
        address = service.config.broker.address
        version = "5" if link.is_5 else "3.1.1"
        _log.info("Decoding %s from %s, over MQTT %s", listing(filters), address, version)

    def _turn(self) -> float:
        """Returns how long the next may wait if nothing happens."""
        service, reader, clock, now = self._service, self._reader, self._clock, time.monotonic()
        hung = self._trip is not None and now - self._trip.sent > PATIENCE / SECOND
        clock.advance(running=service.online and not (hung or reader.full or self._blocked))
        ids = self._consume()
        self._finish_trip()
        while (
            not self._blocked
            and not service.stopping.is_set()
            and self._fleet.wake_next(clock.confirmed)
        ):
            if len(self._fleet.changed) > MAX_OUTBOX:
                reader.wake.set()
                break
        if not self._blocked and not service.stopping.is_set():
            self._announce()
        tidying = (self._unsaved or self.outbox.untidy) and now - self._written >= _HEARTBEAT
        if ids or self._fleet.changed or self._out.events or self._out.problems or tidying:
            self._save()
        self.outbox.pump()
        reader.acknowledge(ids)
        self._sweep(now)
        if reader.inbox and not self._blocked and not service.stopping.is_set():
            reader.wake.set()
        return self._start_trip(now)

    @property
    def _blocked(self) -> bool:
        return self.outbox.depth + len(self._out.events) >= MAX_OUTBOX

    def _consume(self) -> list[int]:
        """Step the streams of the waiting messages. Returns the ids to acknowledge."""
        service, inbox, events = self._service, self._reader.inbox, self._out.events
        if not inbox or service.stopping.is_set():
            return []
        self._clock.heard()
        arrival, clock = time.time_ns() // 1_000_000 * 1000, self._clock.now
        feed, is_new = self._fleet.feed, service.deliveries.is_new
        room = MAX_OUTBOX - self.outbox.depth
        birth = discovery.BIRTH_TOPIC.encode() if service.config.home_assistant else None
        ids, taken = [], 0
        for topic, payload, packet_id, dup, retained in inbox:
            if len(events) >= room:
                break
            taken += 1
            if packet_id:
                ids.append(packet_id)
                if not is_new(topic, payload, packet_id, dup):
                    self._out.outcomes["redelivered"] += 1
                    continue
            if topic == birth:
                if payload == b"online" and not retained:
                    self._announcements = service.announcements()
                continue
            if not packet_id and not retained:
                service.say_once(_QOS_0)
            feed(topic.decode(errors="replace"), payload, retained, arrival, clock)
        service.received += taken
        self._reader.take(taken)
        return ids

    def _announce(self) -> None:
        page = next(self._announcements, None)
        if page is not None:
            self._out.events += page
            self._reader.wake.set()

    def _save(self) -> None:
        service, store = self._service, self._service.store
        store.put_streams(self._fleet.changed.values())
        self.outbox.write(service.take_messages())
        store.put(clock=self._clock.now, deliveries=service.deliveries.dump())
        store.commit()
        self._fleet.changed.clear()
        self._fleet.evict()
        self._unsaved, self._written = False, time.monotonic()

    def _sweep(self, now: float) -> None:
        if now - self._swept >= _SWEEP:
            self._swept = now
            self._fleet.evict(idle_since=time.time_ns() // 1000 - _IDLE)

    def _start_trip(self, now: float) -> float:
        """A round trip settles acknowledgements and lets timers fire. Returns when one is due."""
        deliveries, due, wait = self._service.deliveries, self._fleet.due(), _HEARTBEAT
        if self._trip is not None:
            return wait
        if due is not None and due > self._clock.confirmed and self._service.online:
            wait = min(wait, max((due - self._clock.now) / SECOND, self._tripped + 0.02 - now))
        overdue = deliveries.unsettled and (
            self._service.stopping.is_set() or now - self._tripped >= _HEARTBEAT
        )
        if wait > 0 and not (overdue and not self._reader.full):
            return wait
        self._reader.ping()
        self._trip = _RoundTrip(self._reader.pings, now, self._clock.now, deliveries.position)
        self._tripped = now
        return _HEARTBEAT

    def _finish_trip(self) -> None:
        trip = self._trip
        if trip and self._reader.pongs >= trip.ping:
            self._trip, self._unsaved = None, self._unsaved or self._service.deliveries.unsettled
            self._service.deliveries.settle(trip.position)
            self._clock.heard()
            if not self._reader.inbox:
                self._clock.confirmed = trip.clock
        elif self._service.stopping.is_set() and self._reader.full:
            self._trip = None  # its answer is behind messages that will not be read

    def _refused(self, topic: str, why: str) -> bool:
        if topic == self._service.config.errors_topic:
            self._service.say_once(f"The broker refuses our reports on {topic}: {why}")
            return False
        cause = (
            f"the broker refused a publish: {why}; states are kept, and sent again on reconnection"
        )
        self._out.report("", topic, Refusal("publish", cause))
        return True
