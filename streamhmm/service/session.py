"""The service's loop, for as long as one pair of connections lasts.

Each turn takes every message that is waiting, steps its stream, and writes one transaction with the
streams, the outbox and the marks of the messages seen. Only then does it acknowledge the inputs and
publish. There are two connections because one that is not being read gets no answers either.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamhmm.mqtt.connection import Link
from streamhmm.readings.payloads import Refusal
from streamhmm.readings.times import SECOND
from streamhmm.service.outbox import Outbox
from streamhmm.service.silence import PATIENCE
from streamhmm.streams import discovery
from streamhmm.streams.output import Message

if TYPE_CHECKING:
    from streamhmm.service.service import Service

MAX_OUTBOX = 5000  # beyond this many unpublished messages, input waits
_HEARTBEAT = 0.25
_IDLE, _SWEEP = 600 * SECOND, 60


@dataclass
class _RoundTrip:
    ping: int
    sent: float
    clock: int
    position: int


class Session:
    def __init__(self, service: "Service", reader: Link, writer: Link) -> None:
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
        subscribing = asyncio.create_task(service.subscribe(self._reader))
        subscribing.add_done_callback(lambda _: wake.set())
        farewell = False
        try:
            while not (farewell and self.outbox.depth == 0 and self._trip is None):
                wake.clear()
                self._reader.check()
                self._writer.check()
                if subscribing.done() and not service.online and not farewell:
                    subscribing.result()
                    service.online = True
                    self.outbox.send_now(service.status(b"online"))
                if service.stopping and not farewell and self.outbox.depth == 0:
                    farewell, service.online = True, False
                    self.outbox.send_now(service.status(b"offline"))
                timer = loop.call_later(self._turn(), wake.set)
                await asyncio.sleep(0)  # sockets get their turn even if there is more to do
                await wake.wait()
                timer.cancel()
            self._save()
        finally:
            service.online = False
            subscribing.cancel()

    def _turn(self) -> float:
        """Returns how long the next may wait if nothing happens."""
        service, reader, clock, now = self._service, self._reader, self._clock, time.monotonic()
        hung = self._trip is not None and now - self._trip.sent > PATIENCE / SECOND
        clock.advance(running=service.online and not (hung or reader.full or self._blocked))
        ids = self._consume()
        self._finish_trip()
        while not self._blocked and not service.stopping and self._fleet.wake_next(clock.confirmed):
            if len(self._fleet.changed) > MAX_OUTBOX:
                reader.wake.set()
                break
        self._out.messages += service.introductions()
        if not self._blocked and not service.stopping:
            self._out.messages += self._announce()
        service.problems.drain(self._out, time.time_ns() // 1000)
        tidying = (self._unsaved or self.outbox.untidy) and now - self._written >= _HEARTBEAT
        if ids or self._fleet.changed or self._out.messages or tidying:
            self._save()
        self.outbox.pump()
        reader.acknowledge(ids)
        self._sweep(now)
        if reader.inbox and not self._blocked and not service.stopping:
            reader.wake.set()
        return self._start_trip(now)

    @property
    def _blocked(self) -> bool:
        return self.outbox.depth + len(self._out.messages) >= MAX_OUTBOX

    def _consume(self) -> list[int]:
        """Step the streams of the waiting messages. Returns the ids to acknowledge."""
        service, inbox, messages = self._service, self._reader.inbox, self._out.messages
        if not inbox or service.stopping:
            return []
        self._clock.heard()
        arrival, clock = time.time_ns() // 1_000_000 * 1000, self._clock.now
        feed, is_new, room = (
            self._fleet.feed,
            service.deliveries.is_new,
            MAX_OUTBOX - self.outbox.depth,
        )
        birth = discovery.BIRTH_TOPIC.encode() if service.config.home_assistant else None
        ids, taken = [], 0
        for topic, payload, packet_id, dup, retained in inbox:
            if len(messages) >= room:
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
                service.warn_of_qos_0()
            feed(topic.decode(errors="replace"), payload, retained, arrival, clock)
        service.received += taken
        self._reader.take(taken)
        return ids

    def _announce(self) -> list[Message]:
        page = next(self._announcements, None)
        if page is not None:
            self._reader.wake.set()
        return page or []

    def _save(self) -> None:
        service, store = self._service, self._service.store
        store.put_streams(self._fleet.changed.values())
        self.outbox.write(self._out.messages)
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
            self._service.stopping or now - self._tripped >= _HEARTBEAT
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
        elif self._service.stopping and self._reader.full:
            self._trip = None  # its answer is behind messages that will not be read

    def _refused(self, topic: str, why: str) -> bool:
        if topic == self._service.problems.topic:
            self._service.say_once(f"The broker refuses our reports on {topic}: {why}")
            return False
        cause = (
            f"the broker refused a publish: {why}; states are kept, and sent again on reconnection"
        )
        self._out.report("", topic, Refusal("publish", cause))
        return True
