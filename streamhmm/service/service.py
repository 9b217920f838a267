"""The service: what outlives a connection, and connecting again for as long as it runs."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator

from streamhmm.errors import listing
from streamhmm.mqtt.connection import Link, connect
from streamhmm.mqtt.credentials import settings_for
from streamhmm.mqtt.deliveries import Deliveries
from streamhmm.mqtt.reconnecting import keep_connected
from streamhmm.readings.topics import cover
from streamhmm.service import store as stores
from streamhmm.service.migration import migrate
from streamhmm.service.session import Session
from streamhmm.service.silence import SilenceClock
from streamhmm.streams import discovery
from streamhmm.streams.config import Config
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.output import Message, Output
from streamhmm.streams.plan import Plan, plans_for
from streamhmm.streams.problems import Reporter

_DRAIN = 10.0
_log = logging.getLogger("streamhmm")


@contextlib.contextmanager
def prepared(config: Config) -> Iterator["Service"]:
    """A service with its models loaded, its state folder locked and its kernels compiled."""
    plans = plans_for(config)
    settings_for(config.broker)
    with stores.opened(config.state_dir) as store:
        for plan in plans:
            plan.warm_up()
        yield Service(config, plans, store)


class Service:
    def __init__(self, config: Config, plans: list[Plan], store: stores.Store) -> None:
        self.config, self.store = config, store
        out = Output(store.get("epoch"))
        migrate(store, plans, out)
        room = config.max_streams - store.count_streams()
        self.fleet = Fleet(plans, out, store.fetch, room, with_history=config.web is not None)
        for decoder, key, due in store.timers():
            self.fleet.book((decoder, key), due)
        self.clock = SilenceClock(store.get("clock"))
        self.deliveries = Deliveries(store.get("deliveries"))
        self.problems = Reporter(config.errors_topic)
        self.session: Session | None = None
        self.online = self.stopping = False
        self.received = 0
        self.page_url: str | None = None
        self._wake, self._stopped = asyncio.Event(), asyncio.Event()
        self._said: set[str] = set()
        self._broker, self._subscribed = config.broker, False

    @property
    def outbox_depth(self) -> int:
        return self.session.outbox.depth if self.session else self.store.count_posted()

    def stop(self) -> None:
        self.stopping = True
        self._stopped.set()
        self._wake.set()

    async def run(self) -> None:
        """Until `stop`. What cannot be published in time stays in the outbox for the next start."""
        async with contextlib.AsyncExitStack() as stack:
            if self.config.web:
                from streamhmm.web.server import serving

                await stack.enter_async_context(serving(self, self.config.web))
            work = asyncio.create_task(
                keep_connected(self._connect, self.config.broker, lambda: self._subscribed)
            )
            work.add_done_callback(lambda _: self._stopped.set())
            try:
                await self._stopped.wait()
                await asyncio.wait([work], timeout=_DRAIN if self.session else 0)
            finally:
                work.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await work

    async def _connect(self) -> None:
        name, wake, will = self.store.get("client_id"), self._wake, self.status(b"offline")
        async with connect(self._broker, f"{name}w", wake=wake, will=will) as writer:
            agreed = self._broker.model_copy(update={"protocol": "5" if writer.is_5 else "3.1.1"})
            if writer.is_5:  # only version 5 reports a refused publish, so never slip back from it
                self._broker = agreed
            async with connect(agreed, name, wake=wake, persistent=True) as reader:
                try:
                    self.session = Session(self, reader, writer)
                    await self.session.run()
                finally:
                    self.session = None

    async def subscribe(self, link: Link) -> None:
        wanted = [
            source.pattern.filter for plan in self.fleet.plans.values() for source in plan.sources
        ]
        filters = cover(wanted + [discovery.BIRTH_TOPIC] * self.config.home_assistant)
        before = self.store.get("filters").split("\n") if self.store.get("filters") else []
        if before and not link.session_present:
            _log.warning("The broker has lost our session, and any messages that it held for us")
        await link.forget([topic for topic in before if topic not in filters])
        self.store.put(filters="\n".join(filters))
        self.store.commit()
        if not await link.listen(filters):
            self.warn_of_qos_0()
        self._subscribed = True
        where = self.config.broker.address, "5" if link.is_5 else "3.1.1"
        _log.info("Decoding %s from %s, over MQTT %s", listing(filters), *where)

    def status(self, word: bytes) -> Message:
        return self.config.status_topic, word, True

    def introductions(self) -> list[Message]:
        """Discovery for the streams that are new since the last call."""
        born, self.fleet.born = self.fleet.born, []
        return [
            s.plan.announcement(s.key, self.config.status_topic)
            for s in born
            if self.config.home_assistant
        ]

    def announcements(self) -> Iterator[list[Message]]:
        """Discovery for every stream, a page at a time."""
        for plan in self.fleet.plans.values() if self.config.home_assistant else ():
            for page in self.store.pages(plan.name):
                yield [
                    plan.announcement(key, self.config.status_topic)
                    for key, _ in page
                    if plan.can_name(key)
                ]

    def warn_of_qos_0(self) -> None:
        self.say_once("Some input comes at QoS 0: it is decoded, but an outage or a crash loses it")

    def say_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            _log.warning(warning)
