"""Subscribing to the decoders' inputs, and fetching the retained copies that grids may need.

The copies come on the connection that publishes, because on the other, RETAIN has to mean that a
message was published as retained. MQTT 5 can ask for that. Under 3.1.1 every subscription brings
copies, and aedes sets RETAIN on a backlog, which must not be taken for them. So none is made twice,
and a new one waits until the backlog has come.
"""

import asyncio
import logging
import math
import time

from streamhmm.mqtt.connection import SESSION_SECONDS
from streamhmm.mqtt.link import Link
from streamhmm.readings.topics import Filters, cover
from streamhmm.service.service import Service
from streamhmm.streams import discovery
from streamhmm.streams.plan import Plan

QOS_0 = (
    "Some input comes at QoS 0: it is decoded, but an outage or a crash loses it. Publish at QoS 1,"
    " or set `upgrade_outgoing_qos true` in mosquitto"
)
_LULL = 0.5  # seconds with no RETAIN that end such a backlog: aedes lets a pong overtake it
_log = logging.getLogger("streamhmm")


def take_subscribed(service: Service) -> list[str]:
    """The filters that the broker's session has, if it still has the session.

    They are forgotten before each connection. It may make an empty session and then be lost.
    """
    session, filters = service.store.get("subscribed", [None, []])
    if filters:
        service.store.put(subscribed=[None, []])
        service.store.commit()
    # What was stored of another session, or in a backup, says nothing of this one.
    return filters if session in (None, _session_of(service)) else []


def _session_of(service: Service) -> str:
    return f"{service.config.broker.address} {service.config.broker.client_id} {service.epoch}"


class Subscription:
    """The filters for one config. The broker's session has those that are `made` already."""

    def __init__(self, service: Service, reader: Link, writer: Link, made: list[str]) -> None:
        self._service, self._reader, self._writer = service, reader, writer
        wanted = [topic for decoder in service.config.decoders for topic in decoder.subscribed]
        if service.config.home_assistant:
            wanted.append(discovery.BIRTH_TOPIC)
        self.filters = cover(wanted)
        self._note([topic for topic in self.filters if topic in made])
        self._new = [topic for topic in self.filters if topic not in made]
        self._with_copies = Filters[bool]()
        for topic in () if reader.is_5 else self._new:
            self._with_copies.owners_of(topic).append(True)
        self._may_ask = asyncio.Event()
        if reader.is_5 or not self._new or not (reader.session_present or made):
            self._may_ask.set()
        self._retained_at = time.monotonic()
        self._marks_repeats = False  # whether the broker has set DUP, as aedes never does
        self._last_copy = 0  # its position among the marks of deliveries
        self._is_caught_up = self._is_noted = False
        self._made_at = math.inf

    def mention_the_session(self) -> None:
        service, reader = self._service, self._reader
        if service.store.get("filters") and not reader.session_present:
            _log.warning("The broker has lost our session, and any messages that it held for us")
        if reader.session_seconds not in (None, SESSION_SECONDS):
            service.say_once(
                f"The broker keeps our session for only {reader.session_seconds:,} s, so a longer"
                " outage loses its messages. Raise its limit on session expiry"
            )

    async def make(self, fresh: list[Plan]) -> None:
        """The `fresh` plans may have missed retained messages."""
        service, reader, writer = self._service, self._reader, self._writer
        await self._may_ask.wait()
        before = [topic for topic in service.store.get("filters", "").split("\n") if topic]
        service.store.put(filters="\n".join({*before, *self.filters}))
        service.store.commit()
        # Together, so that nothing is missed while a wider filter takes another's place.
        unwanted = list(set(before) - set(self.filters))
        _, is_queued = await asyncio.gather(
            reader.forget(unwanted), reader.listen(self._new, live_only=reader.is_5)
        )
        self._made_at = time.monotonic()
        service.store.put(filters="\n".join(self.filters))
        service.store.commit()
        if not is_queued:
            service.say_once(QOS_0)
        held = cover(topic for plan in fresh for topic in plan.held_topics)
        await writer.listen(held)
        await writer.forget(held)
        service.has_subscribed = True

    @property
    def awaits_backlog(self) -> bool:
        return not self._may_ask.is_set()

    def takes_as_copy(self, topic: str, packet_id: int, dup: bool, retain: bool) -> bool:
        """Of a message with DUP or RETAIN on the reading connection, before it is marked.

        Before we subscribe, a copy can only be left over from a subscription that a crash cut
        short. Those come behind a message with DUP. With none, it is kept as a reading.
        """
        self._marks_repeats |= dup
        self._retained_at = time.monotonic()
        may_be_copy = retain and (self._marks_repeats or not self.awaits_backlog)
        is_copy = may_be_copy and any(self._with_copies.overlapping(topic))
        if is_copy and packet_id:
            self._last_copy = self._service.deliveries.position + 1
        return is_copy

    def caught_up(self, asked_at: float) -> None:
        """The broker had no more to send at that time."""
        if asked_at - self._retained_at > _LULL:
            self._may_ask.set()
        self._is_caught_up |= asked_at >= self._made_at

    def note_when_made(self) -> None:
        """It counts as made once none of its copies can come again, in a later session."""
        if self._is_noted or not self._is_caught_up:
            return
        if not self._service.deliveries.unsettled_before(self._last_copy):
            self._is_noted = True
            self._note(self.filters)

    def _note(self, made: list[str]) -> None:
        self._service.store.put(subscribed=[_session_of(self._service), made])
