"""Brings stored streams into line with a changed model or config, losing nothing."""

import logging

from streamhmm.errors import quote
from streamhmm.service.outbox import post
from streamhmm.service.store import Store
from streamhmm.streams.output import Output
from streamhmm.streams.plan import Plan
from streamhmm.streams.stream import Stream

_log = logging.getLogger("streamhmm")


def migrate(store: Store, plans: list[Plan], out: Output) -> None:
    """In one transaction: pending states are flushed under their old names, and indexes go on."""
    wanted, clock = {plan.name: plan for plan in plans}, store.get("clock")
    for name, config, model, retired in store.decoders():
        plan = wanted.pop(name, None)
        if (plan is None) if retired else (plan is not None and plan.described == (config, model)):
            continue
        old = Plan.from_description(config, model)
        if plan is None or plan.described != old.described:
            _log.info("Decoder %s has changed or gone: flushing its pending states", quote(name))
            for page in store.pages(name):
                streams = (Stream(old, key, record) for key, record in page)
                store.put_streams(stream.moved_to(plan or old, clock, out) for stream in streams)
                post(store, out.messages)
        store.put_decoder(name, *(plan or old).described, retired=plan is None)
    for plan in wanted.values():
        store.put_decoder(plan.name, *plan.described, retired=False)
    store.commit()
