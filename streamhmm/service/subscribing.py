"""Subscribing to the decoders' inputs, and fetching the retained copies that grids may need."""

import logging

from streamhmm.mqtt.link import Link
from streamhmm.readings.topics import cover
from streamhmm.service.service import Service
from streamhmm.streams import discovery

QOS_0 = "Some input comes at QoS 0: it is decoded, but an outage or a crash loses it"
_log = logging.getLogger("streamhmm")


async def subscribe(service: Service, reader: Link, writer: Link) -> list[str]:
    """Returns the filters.

    Whether a retained copy is news depends on which live messages were retained. MQTT 5 tells that
    by the flag that otherwise marks the copies, so there the copies come on the other connection.
    """
    plans = service.fleet.plans.values()
    wanted = [source.pattern.filter for plan in plans for source in plan.sources]
    if service.config.home_assistant:
        wanted.append(discovery.BIRTH_TOPIC)
    filters = cover(wanted)
    before = [topic for topic in service.store.get("filters").split("\n") if topic]
    if before and not reader.session_present:
        _log.warning("The broker has lost our session, and any messages that it held for us")
    await reader.forget([topic for topic in before if topic not in filters])
    service.store.put(filters="\n".join(filters))
    service.store.commit()
    if not await reader.listen(filters, live_only=reader.is_5):
        service.say_once(QOS_0)
    if reader.is_5:
        held = cover(s.pattern.filter for p in plans if p.rules is not None for s in p.sources)
        await writer.listen(held)
        await writer.forget(held)
    service.has_subscribed = True
    return filters
