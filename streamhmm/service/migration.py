"""Brings stored streams into line with a changed model or config, losing nothing."""

import logging
import sqlite3
from collections.abc import Callable

from streamhmm.errors import quote
from streamhmm.state.outbox_rows import UNCHECKED
from streamhmm.state.store import Store
from streamhmm.streams.events import Output
from streamhmm.streams.messages import Message
from streamhmm.streams.plan import Plan
from streamhmm.streams.stream import Stream

_log = logging.getLogger("streamhmm")


def migrate(
    store: Store, plans: list[Plan], out: Output, take_messages: Callable[[], list[Message]]
) -> None:
    """In one transaction. A new model flushes pending states under their old names."""
    wanted = {plan.name: plan for plan in plans}
    clock = store.latest.listened.clock

    def carry(old: Plan, new: Plan | None) -> None:
        _log.info("Decoder %s has changed or gone: bringing its streams into line", quote(old.name))
        for page in store.streams.pages(old.name):
            streams = [Stream.load(old, k, store.streams.fetch((old.name, k)) or b"") for k in page]
            if new is None:
                for stream in streams:
                    stream.close(clock, out)
            else:
                streams = [stream.moved_to(new, clock, out) for stream in streams]
            store.streams.put(streams)
            store.outbox.post(take_messages(), UNCHECKED)

    for name, config, model, retired in store.decoders():
        plan = wanted.get(name)
        if plan is None and not retired:
            carry(_stored_plan(config, model), None)
            store.put_decoder(name, config, model, retired=True)
        elif plan is not None and plan.described != (config, model):
            old = _stored_plan(config, model)
            if old.described != plan.described:  # an older release may have spelled it otherwise
                carry(old, plan)
    for plan in plans:
        store.put_decoder(plan.name, *plan.described, retired=False)
    store.save()


def _stored_plan(config: str, model: str) -> Plan:
    try:
        return Plan.from_description(config, model)
    except ValueError:  # format 1 had no checksum for these
        raise sqlite3.DatabaseError("a stored decoder cannot be read") from None
