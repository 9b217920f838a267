"""The service's loop, for as long as one pair of connections lasts.

Each turn takes every message that is waiting, and steps its stream. One transaction holds the
streams, the outbox and the marks of the messages seen. Only after it are the inputs acknowledged
and the states published. There are two connections, because one that is not being read gets no
answers either.
"""

import asyncio
import functools
import logging
import math
import time

from streamhmm.errors import listing
from streamhmm.mqtt.link import Link, Lost
from streamhmm.readings.reading import Delivery, Envelope
from streamhmm.readings.times import SECOND
from streamhmm.service.outbox import MAX_OUTBOX, Outbox
from streamhmm.service.round_trips import RoundTrips
from streamhmm.service.rush import Rush
from streamhmm.service.saving import Saver
from streamhmm.service.service import Service, host_clocks
from streamhmm.service.subscribing import QOS_0, Subscription
from streamhmm.streams import discovery
from streamhmm.streams.listening import PATIENCE
from streamhmm.streams.plan import Plan

_IDLE = 600 * SECOND  # a stream that is silent for this long leaves memory
# In seconds:
_HEARTBEAT = 0.25  # the longest wait between two turns
_LONGEST_WORK = 0.1  # in one turn
_LONGEST_BACKLOG_WORK = 0.4  # nothing waits to be acknowledged, and fewer saves are quicker
_SHORTEST_TRIP_INTERVAL = 0.02
_LONGEST_TRIP_INTERVAL = 1.0
_LONGEST_GATHERING = 30.0
_BETWEEN_SWEEPS = 60.0
_LATEST_REDELIVERY = 600.0  # after connecting. NATS takes 30 by default

_RETAINED_COPY = Delivery(retained=True)
_log = logging.getLogger("streamhmm")


class Session:
    """Feeds the service from one connection, and publishes for it on another."""

    def __init__(self, service: Service, reader: Link, writer: Link, subscribed: list[str]) -> None:
        self._service = service
        self._reader = reader
        self._writer = writer
        self._fleet = service.fleet
        self._out = service.out
        self._listening = service.listening
        self._reception = service.reception
        self.outbox = Outbox(service.store.outbox, writer, service.barred, service.out)
        self._saver = Saver(service, reader, self.outbox)
        is_kept = reader.session_present and not reader.is_5
        self._subscribe(subscribed if is_kept else [], list(service.fleet.plans.values()))
        self._trips = RoundTrips(reader)
        self._announcements = service.announcements()
        self._began = self._swept = time.monotonic()
        self._rush = Rush(service.listening, is_kept, self._began)
        self._gathering_since: float | None = None
        self._said_online = self._stopping = False

    async def run(self) -> None:
        """Returns once the service is asked to stop and has published what it holds."""
        service = self._service
        service.deliveries.reconnected(self._reader.session_present)
        service.store.put(owed=service.deliveries.owed)
        # If the connection broke, the broker may have been out of the devices' reach too.
        if service.has_subscribed or not self._reader.session_present:
            self._listening.may_have_lost_messages()
        self._subscription.mention_the_session()
        service.outbox = self.outbox
        try:
            await self._take_turns()
            self._saver.save()
        except Lost:
            self.outbox.write([])
            service.save(has_progressed=False)
            raise
        finally:
            service.online = False
            service.outbox = None
            self.outbox.sender.close()
            self._listening.interrupt()
            self._subscribing.cancel()

    def _subscribe(self, made: list[str], fresh: list[Plan]) -> None:
        """Turns go on meanwhile, since a kept session's backlog may come before the answer."""
        self._subscription = Subscription(self._service, self._reader, self._writer, made)
        self._subscribing = asyncio.create_task(self._subscription.make(fresh))
        self._subscribing.add_done_callback(lambda _: self._service.wake.set())
        self._is_subscribed = False

    def _reload(self) -> None:
        """Streams whose decoders are as they were notice nothing."""
        self._saver.save()
        fresh = self._service.reload(self.outbox.write)
        self._saver.save(has_posted=True)
        self._subscribe(self._subscription.filters, fresh)
        self._announcements = self._service.announcements()

    async def _take_turns(self) -> None:
        service, wake = self._service, self._service.wake
        loop = asyncio.get_running_loop()
        farewell = False
        while not (farewell and self.outbox.depth == 0 and self._trips.current is None):
            wake.clear()
            self._reader.check()
            self._writer.check()
            if self._subscribing.done():
                self._subscribing.result()
                self._is_subscribed = True
            self._stopping |= service.stopping.is_set() or service.must_reconnect
            may_reload = self._is_subscribed and self._reception.is_open and not self._stopping
            if service.next_setup and may_reload:
                self._reload()
            if self._stopping and not farewell and self.outbox.depth == 0:
                farewell = True
                service.online = False
                self.outbox.send_unstored([service.status(b"offline")])
            timer = loop.call_later(self._turn(), wake.set)
            await asyncio.sleep(0)  # sockets get their turn even if there is more to do
            await wake.wait()
            timer.cancel()

    @property
    def _has_room(self) -> bool:
        return len(self._out.events) < self._out.room

    def _turn(self) -> float:
        """Returns how long the next may wait if nothing happens."""
        now, trip = time.monotonic(), self._trips.current
        self._out.room = MAX_OUTBOX - self.outbox.depth
        hung = trip is not None and now - trip.sent > PATIENCE / SECOND
        keeping_up = self._reception.is_open and not (hung or self._reader.full)
        self._listening.advance(*host_clocks(), keeping_up)
        self._consume(now)
        self._take_retained_copies()
        self._finish_trip(now)
        self._subscription.note_when_made()
        if not self._stopping:
            self._work(now)
            self._announce()
        self._sweep(now)
        self._saver.end_turn(self._stopping)
        if self._reader.inbox and self._reception.is_open and not self._stopping:
            self._service.wake.set()
        return min(self._start_trip(now), self._saver.holding.deadline - now)

    def _consume(self, began: float) -> None:
        service, reception, inbox = self._service, self._reception, self._reader.inbox
        if not inbox or self._stopping or not reception.is_open:
            return
        self._listening.heard()
        now = self._listening.now()
        is_new, is_5 = service.deliveries.is_new, self._reader.is_5
        birth = discovery.BIRTH_TOPIC if service.config.home_assistant else None
        own_prefix = service.config.progress_prefix
        subscription = self._subscription
        ids, taken = [], 0
        for name, payload, packet_id, dup, retain, speed in inbox:
            if not reception.is_open:
                break
            taken += 1
            topic = name.decode(errors="replace")
            is_copy = (dup or retain) and subscription.takes_as_copy(topic, packet_id, dup, retain)
            if packet_id:
                ids.append(packet_id)
                if not is_new(name, payload, packet_id, dup, is_copy):
                    self._out.outcomes["redelivered"] += 1
                    continue
            if is_copy or topic.startswith(own_prefix):
                continue
            if topic == birth:
                if payload == b"online":
                    self._announcements = service.announcements()
                continue
            if not packet_id:
                service.say_once(QOS_0)
            delivery = _delivery(packet_id != 0, retain if is_5 else None, speed)
            reception.receive(Envelope(topic, payload, delivery), now)
        service.received += taken
        self._trips.count(len(ids))
        self._rush.count(len(ids), began)
        self._listening.count(len(ids))
        self._saver.holding.add(ids, began)
        self._reader.take(taken)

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

    def _work(self, began: float) -> None:
        is_late = self._listening.deaf_since is not None
        deadline = began + (_LONGEST_BACKLOG_WORK if is_late else _LONGEST_WORK)
        most_changed = math.inf if is_late else MAX_OUTBOX
        while self._reception.work():
            if time.monotonic() > deadline or len(self._fleet.changed) > most_changed:
                self._service.wake.set()
                break

    def _announce(self) -> None:
        if self._has_room and (page := next(self._announcements, None)) is not None:
            self._out.events += page
            self._service.wake.set()

    def _sweep(self, now: float) -> None:
        if now - self._swept < _BETWEEN_SWEEPS:
            return
        self._swept = now
        self._fleet.evict(idle_since=self._listening.time - _IDLE)
        if now - self._began > _LATEST_REDELIVERY and self._service.deliveries.owed:
            self._service.deliveries.stop_waiting()
            self._service.store.put(owed=b"")

    def _start_trip(self, now: float) -> float:
        """Start a round trip if one is due. Returns how long the next turn may wait."""
        if self._trips.current is not None:
            return _HEARTBEAT
        wait = self._until_trip(now - self._trips.last_sent)
        if wait > 0:
            return min(wait, _HEARTBEAT)
        may_end_backlog = self._is_subscribed and not self._is_in_rush(now)
        self._trips.start(
            self._listening.clock, self._service.deliveries.acknowledged, may_end_backlog
        )
        return _HEARTBEAT

    def _is_in_rush(self, now: float) -> bool:
        return self._listening.deaf_since is not None and self._rush.goes_on(now)

    def _until_trip(self, since_last: float) -> float:
        """A trip finds a backlog's end, settles acknowledgements, and lets timers fire."""
        listening, deliveries = self._listening, self._service.deliveries
        unsettled = deliveries.unsettled_before(deliveries.acknowledged)
        if self._stopping:
            return 0 if unsettled and not self._reader.full else _HEARTBEAT
        if self._subscription.awaits_backlog or self._is_in_rush(time.monotonic()):
            return _SHORTEST_TRIP_INTERVAL - since_last
        if self._reception.is_gathering and self._is_subscribed and not self._reader.inbox:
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
        has_waited = trip.may_end_backlog if trip else self._reader.full
        has_waited |= self._is_in_rush(now) and now - self._began > 1
        if has_waited and self._is_subscribed and not (self._said_online or self._stopping):
            self._say_online()
        if trip is None:
            if self._stopping and self._reader.full:
                self._trips.current = None  # its answer is behind messages that will not be read
            return
        self._service.store.note_settled(self._service.deliveries.settle(trip.position))
        if self._trips.found_no_backlog(trip) and not self._reader.inbox:
            self._subscription.caught_up(trip.sent)
        if self._stopping or self._reader.inbox:
            return
        self._listening.heard()
        self._listening.confirmed = min(trip.clock, self._listening.clock)
        # A trip that was under way when the outage began says nothing of its backlog.
        if self._gathering_since is not None and trip.sent >= self._gathering_since:
            is_calm = trip.may_end_backlog and not self._is_in_rush(now)
            if is_calm and self._trips.found_no_backlog(trip):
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
        self.outbox.send_unstored([service.status(b"online")])
        filters, address = listing(self._subscription.filters), service.config.broker.address
        version = "5" if self._reader.is_5 else "3.1.1"
        _log.info("Decoding %s from %s, over MQTT %s", filters, address, version)


@functools.lru_cache(maxsize=32)
def _delivery(queued: bool, retains: bool | None, speed: float | None) -> Delivery:
    return Delivery(queued, retained=False, retains=retains, replay_speed=speed)
