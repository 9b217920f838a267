"""Brings stored streams into line with a changed model or config, losing nothing."""

import logging

from streamhmm.errors import quote
from streamhmm.model.model import Model
from streamhmm.service.outbox import post
from streamhmm.service.store import Store
from streamhmm.streams.config import DecoderConfig
from streamhmm.streams.output import Output
from streamhmm.streams.plan import Plan
from streamhmm.streams.stream import Stream

_log = logging.getLogger("streamhmm")


def migrate(store: Store, plans: list[Plan], out: Output) -> None:
    """In one transaction: pending states are flushed under their old names, and indexes go on."""
    wanted, clock = {plan.name: plan for plan in plans}, store.get("clock")
    for name, config, model, retired in store.decoders():
        plan = wanted.pop(name, None)
        if (
            (plan is None)
            if retired
            else (plan is not None and _described(plan) == (config, model))
        ):
            continue
        old = Plan(DecoderConfig.model_validate_json(config), Model.model_validate_json(model))
        if plan is None or _described(plan) != _described(old):
            _log.info("Decoder %s has changed or gone: flushing its pending states", quote(name))
            for page in store.pages(name):
                streams = (Stream(old, key, record) for key, record in page)
                store.put_streams(stream.moved_to(plan or old, clock, out) for stream in streams)
                post(store, out.messages)
        store.put_decoder(name, *_described(plan or old), retired=plan is None)
    for plan in wanted.values():
        store.put_decoder(plan.name, *_described(plan), retired=False)
    store.commit()


def _described(plan: Plan) -> tuple[str, str]:
    config = plan.config.model_dump_json(exclude={"model"}, exclude_defaults=True)
    return config, plan.model.model_dump_json(exclude_none=True)
