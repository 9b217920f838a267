"""The service's loop, for as long as one pair of connections lasts.

Each turn takes every message that is waiting, steps its stream, and writes one transaction with the
streams, the outbox and the marks of the messages seen. Only then does it acknowledge the inputs and
publish. There are two connections because one that is not being read gets no answers either.
"""

import asyncio
import functools
import logging
import math
import time

import msgspec

from streamhmm.errors import listing
from streamhmm.mqtt.link import Link
from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.reading import Delivery, Envelope
from streamhmm.readings.times import SECOND
from streamhmm.service.outbox import Outbox
from streamhmm.service.round_trips import RoundTrips
from streamhmm.service.service import Service, host_clocks
from streamhmm.service.subscribing import QOS_0, subscribe
from streamhmm.streams import discovery
from streamhmm.streams.listening import PATIENCE

MAX_OUTBOX = 5000  # beyond this many unpublished messages, input and ticks wait
_IDLE = 600 * SECOND  # a stream that is silent for this long leaves memory
# In seconds:
_HEARTBEAT = 0.25  # the longest wait between two turns
_LONGEST_WORK = 0.1  # in one turn
_LONGEST_BACKLOG_WORK = 0.4  # nothing waits to be acknowledged, and fewer saves are quicker
_SHORTEST_TRIP_INTERVAL = 0.02
_LONGEST_TRIP_INTERVAL = 1.0
_LONGEST_GATHERING = 30.0
_HOUSEKEEPING = 60.0

_RETAINED_COPY = Delivery(retained=True)
_log = logging.getLogger("streamhmm")


class Session:
    """Feeds the service from one connection, and publishes for it on another."""

    def __init__(self, service: Service, reader: Link, writer: Link) -> None:
        self._service = service
        self._reader = reader
        self._writer = writer
        self._fleet = service.fleet
        self._out = service.out
        self._listening = service.listening
        self._reception = service.reception
        self._outbox = Outbox(service.store, writer, self._refused)
        self._trips = RoundTrips(reader)
        self._announcements = service.announcements()
        self._filters: list[str] | None = None  # once subscribed
        self._swept = self._written = time.monotonic()
        self._gathering_since: float | None = None
        self._unsaved = False
        self._said_online = False

    async def run(self) -> None:
        """Returns once the service is asked to stop and has published what it holds."""
        service, wake = self._service, self._service.wake
        loop = asyncio.get_running_loop()
        service.deliveries.reconnected(self._reader.session_present)
        # If the connection broke, the broker may have been out of the devices' reach too.
        if service.has_subscribed or not self._reader.session_present:
            self._listening.may_have_lost_messages()
        # A kept session's backlog may come before the answer to a subscription.
        subscribing = asyncio.create_task(subscribe(service, self._reader, self._writer))
        subscribing.add_done_callback(lambda _: wake.set())
        service.outbox = self._outbox
        farewell = False
        try:
            while not (farewell and self._outbox.depth == 0 and self._trips.current is None):
                wake.clear()
                self._reader.check()
                self._writer.check()
                if subscribing.done():
                    self._filters = subscribing.result()
                if self._stopping and not farewell and self._outbox.depth == 0:
                    farewell = True
                    service.online = False
                    self._outbox.send_now(service.status(b"offline"))
                timer = loop.call_later(self._turn(), wake.set)
                await asyncio.sleep(0)  # sockets get their turn even if there is more to do
                await wake.wait()
                timer.cancel()
            self._save()
        finally:
            service.online = False
            service.outbox = None
            self._listening.interrupt()
            subscribing.cancel()

    @property
    def _stopping(self) -> bool:
        return self._service.stopping.is_set()

    @property
    def _has_room(self) -> bool:
        return len(self._out.events) < self._out.room

    def _turn(self) -> float:
        """Returns how long the next may wait if nothing happens."""
        now, trip = time.monotonic(), self._trips.current
        self._out.room = MAX_OUTBOX - self._outbox.depth
        hung = trip is not None and now - trip.sent > PATIENCE / SECOND
        keeping_up = self._reception.is_open and not (hung or self._reader.full)
        self._listening.advance(*host_clocks(), keeping_up)
        ids = self._consume()
        self._take_retained_copies()
        self._finish_trip(now)
        worked = not self._stopping and self._work(now)
        if self._has_room and not self._stopping:
            self._announce()
        said = self._out.events or self._out.problems
        if ids or worked or said or self._fleet.changed or self._is_time_to_save(now):
            self._save()
        self._outbox.pump()
        self._reader.acknowledge(ids)
        self._sweep(now)
        if self._reader.inbox and self._reception.is_open and not self._stopping:
            self._service.wake.set()
        return self._start_trip(now)

    def _consume(self) -> list[int]:
        """Take the waiting messages. Returns the ids to acknowledge."""
        service, reception, inbox = self._service, self._reception, self._reader.inbox
        if not inbox or self._stopping:
            return []
        self._listening.heard()
        now = self._listening.now()
        is_new, is_5 = service.deliveries.is_new, self._reader.is_5
        birth = discovery.BIRTH_TOPIC.encode() if service.config.home_assistant else None
        ids, taken = [], 0
        for topic, payload, packet_id, dup, retain, speed in inbox:
            if not reception.is_open:
                break
            taken += 1
            if packet_id:
                ids.append(packet_id)
                if not is_new(topic, payload, packet_id, dup):
                    self._out.outcomes["redelivered"] += 1
                    continue
            delivery = _delivery(packet_id != 0, retain, is_5, speed)
            if topic == birth:
                if payload == b"online" and not delivery.retained:
                    self._announcements = service.announcements()
                continue
            if not packet_id and not delivery.retained:
                service.say_once(QOS_0)
            reception.receive(Envelope(topic.decode(errors="replace"), payload, delivery), now)
        service.received += taken
        self._trips.count(len(ids))
        self._reader.take(taken)
        return ids

    def _take_retained_copies(self) -> None:
        """Live messages come on this connection too for a moment, but the other has them all."""
        if not self._writer.inbox:
            return
        for topic, payload, _, _, retain, _ in self._writer.inbox:
            if retain:
                self._service.received += 1
                copy = Envelope(topic.decode(errors="replace"), payload, _RETAINED_COPY)
                self._reception.receive(copy, self._listening.now())
        self._writer.finish_inbox()

    def _work(self, began: float) -> bool:
        """Returns whether there is a part of a backlog to save."""
        was_open = self._reception.is_open
        is_late = self._listening.deaf_since is not None
        deadline = began + (_LONGEST_BACKLOG_WORK if is_late else _LONGEST_WORK)
        most_changed = math.inf if is_late else MAX_OUTBOX
        while self._reception.work():
            if time.monotonic() > deadline or len(self._fleet.changed) > most_changed:
                self._service.wake.set()
                break
        return not was_open and self._has_room

    def _announce(self) -> None:
        page = next(self._announcements, None)
        if page is not None:
            self._out.events += page
            self._service.wake.set()

    def _is_time_to_save(self, now: float) -> bool:
        """Even when nothing happens, a crash should find how long the service had listened."""
        untidy = self._unsaved or self._outbox.untidy
        return now - self._written >= (_HEARTBEAT if untidy else _HOUSEKEEPING)

    def _save(self) -> None:
        service, store = self._service, self._service.store
        self._reception.shelve()
        store.put_streams(self._fleet.changed.values())
        self._outbox.write(service.take_messages())
        listened = msgspec.structs.asdict(self._listening.stored())
        store.put(**listened, deliveries=service.deliveries.dump())
        store.commit()
        self._fleet.changed.clear()
        self._fleet.evict()
        self._out.room = MAX_OUTBOX - self._outbox.depth
        self._unsaved = False
        self._written = time.monotonic()

    def _sweep(self, now: float) -> None:
        if now - self._swept >= _HOUSEKEEPING:
            self._swept = now
            self._fleet.evict(idle_since=self._listening.time - _IDLE)

    def _start_trip(self, now: float) -> float:
        """Start a round trip if one is due. Returns how long the next turn may wait."""
        if self._trips.current is not None:
            return _HEARTBEAT
        wait = self._until_trip(now - self._trips.last_sent)
        if wait > 0:
            return min(wait, _HEARTBEAT)
        position = self._service.deliveries.position
        self._trips.start(self._listening.clock, position, self._filters is not None)
        return _HEARTBEAT

    def _until_trip(self, since_last: float) -> float:
        """A trip finds a backlog's end, settles acknowledgements, and lets timers fire."""
        listening, unsettled = self._listening, self._service.deliveries.unsettled
        if self._stopping:
            return 0 if unsettled and not self._reader.full else _HEARTBEAT
        if self._reception.is_gathering and self._filters is not None and not self._reader.inbox:
            return 0
        wait = (_HEARTBEAT if unsettled else _LONGEST_TRIP_INTERVAL) - since_last
        due = self._fleet.due()
        if due is not None and due > listening.confirmed and listening.deaf_since is None:
            until_due = (due - listening.clock) / SECOND
            return min(wait, max(until_due, _SHORTEST_TRIP_INTERVAL - since_last))
        return _HEARTBEAT if self._reader.full else wait

    def _finish_trip(self, now: float) -> None:
        if not self._reception.is_gathering:
            self._gathering_since = None
        elif self._gathering_since is None:
            self._gathering_since = now
        trip = self._trips.finished()
        # It is online once any backlog has come, or is so long that there is no waiting for it.
        has_waited = trip.after_subscribing if trip else self._reader.full
        if has_waited and self._filters and not (self._said_online or self._stopping):
            self._say_online()
        if trip is None:
            if self._stopping and self._reader.full:
                self._trips.current = None  # its answer is behind messages that will not be read
            return
        self._unsaved = self._unsaved or self._service.deliveries.unsettled
        self._service.deliveries.settle(trip.position)
        if self._stopping or self._reader.inbox:
            return
        self._listening.heard()
        self._listening.confirmed = min(trip.clock, self._listening.clock)
        # A trip that was under way when the outage began says nothing of its backlog.
        if self._gathering_since is not None and trip.sent >= self._gathering_since:
            if self._trips.found_no_backlog(trip):
                if self._listening.may_have_overflowed:
                    self._service.say_once(
                        "A backlog was long enough to fill a broker's default queue, which drops"
                        " the rest. If you have not, raise its limit: `max_queued_messages` in"
                        " mosquitto"
                    )
                self._reception.caught_up()
            elif now - self._gathering_since > _LONGEST_GATHERING:
                self._reception.caught_up(has_more=True)

    def _say_online(self) -> None:
        service = self._service
        self._said_online = service.online = True
        self._outbox.send_now(service.status(b"online"))
        filters, address = listing(self._filters or ()), service.config.broker.address
        version = "5" if self._reader.is_5 else "3.1.1"
        _log.info("Decoding %s from %s, over MQTT %s", filters, address, version)

    def _refused(self, topic: str, why: str) -> bool:
        if topic == self._service.config.errors_topic:
            self._service.say_once(f"The broker refuses our reports on {topic}: {why}")
            return False
        cause = (
            f"the broker refused a publish: {why}; states are kept, and sent again on reconnection"
        )
        self._out.report("", topic, Refusal("publish", cause))
        return True


@functools.lru_cache(maxsize=32)
def _delivery(queued: bool, retain: bool, is_5: bool, speed: float | None) -> Delivery:
    """What a packet's flags mean, given how `subscribe` asks for them."""
    if is_5:
        return Delivery(queued, retained=False, retains=retain, replay_speed=speed)
    return Delivery(queued, retained=retain, retains=None)
