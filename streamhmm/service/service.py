"""What the service keeps from one connection to the next."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterator

import msgspec

from streamhmm.errors import quote
from streamhmm.mqtt.credentials import settings_for
from streamhmm.mqtt.deliveries import Deliveries, Stored
from streamhmm.mqtt.repeats import ENTRY_BYTES, REMEMBERED, History
from streamhmm.readings.outcomes import Refusal
from streamhmm.service.migration import Migration
from streamhmm.service.outbox import Outbox
from streamhmm.state.archive import Archive
from streamhmm.state.folder import opened
from streamhmm.state.outbox_rows import UNCHECKED
from streamhmm.state.searches import Found, Search
from streamhmm.state.store import Store
from streamhmm.streams.config import Config
from streamhmm.streams.events import Announced, Output
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.listening import Listening
from streamhmm.streams.messages import Encoder, Message
from streamhmm.streams.plan import Name, Plan, plans_for
from streamhmm.streams.reception import Reception
from streamhmm.streams.record import read_record

_log = logging.getLogger("streamhmm")


def host_clocks() -> tuple[int, int]:
    """The wall clock and a steady one, as microseconds in whole milliseconds."""
    # Linux's monotonic clock stands still while the machine sleeps, and its boot clock does not.
    steady = time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    return time.time_ns() // 1_000_000 * 1000, steady // 1_000_000 * 1000


@contextlib.contextmanager
def prepared(config: Config) -> Iterator["Service"]:
    """A service with its models loaded, its state folder locked and its kernels compiled."""
    plans = plans_for(config)
    settings_for(config.broker)
    with opened(config.state_dir) as store:
        for plan in plans:
            plan.warm_up()
        service = Service(config, plans, store)
        try:
            yield service
        finally:
            if service.archive:
                service.archive.close()
        if service.archive and not store.has_writes:
            service.archive.drop_recent()
            store.commit()


class Service:
    """The streams, their database, and the service's status. `running.run` sets it to work."""

    def __init__(self, config: Config, plans: list[Plan], store: Store) -> None:
        self.config = config
        self.store = store
        self.epoch = store.get("epoch")
        self._encoder = Encoder(config)
        self.reporter = self._encoder.reporter
        self.out = Output()
        self._report_set_aside()
        path = store.path.with_name("history.db")
        self.archive = Archive(path, config.web.history, store.recent) if config.web else None
        self._trails = self.archive.trails if self.archive else None
        self.fleet = Fleet([], self.out, store.streams.fetch, 0, self._trails)
        self._adopt(config, plans, lambda messages: store.outbox.post(messages, UNCHECKED))
        store.save()
        self.next_setup: tuple[Config, list[Plan]] | None = None  # what a reload has brought
        self.listening = Listening(store.latest.listened, *host_clocks())
        self.reception = Reception(self.fleet, self.listening, store)
        marks, history = Stored(*store.latest.deliveries), History(store.history())
        self.deliveries = Deliveries(marks, store.get("owed", b""), history, store.settled)
        self.barred: set[str] = set()  # the topics that the broker cannot be given
        self.outbox: Outbox | None = None  # while there is a connection
        self.online = False
        self.has_subscribed = False
        self.received = 0
        self.page_url: str | None = None
        self.wake = asyncio.Event()
        self.stopping = asyncio.Event()
        self._said: set[str] = set()

    @property
    def outbox_depth(self) -> int:
        rows = self.store.outbox
        return self.outbox.depth + rows.refused if self.outbox else rows.count()

    @property
    def is_stalled(self) -> bool:
        return self.outbox is not None and self.outbox.sender.is_stalled

    def stop(self) -> None:
        self.stopping.set()
        self.wake.set()

    def search(self, wanted: Search) -> Found:
        return self.store.search(wanted)

    def fetch(self, name: Name) -> bytes | None:
        return self.store.streams.fetch(name)

    @property
    def must_reconnect(self) -> bool:
        """For the setup that waits: a connection's will names the prefix."""
        return self.next_setup is not None and self.next_setup[0].prefix != self.config.prefix

    def reload(self, post: Callable[[list[Message]], None]) -> list[Plan]:
        """Adopt the setup that waits, right after a save. Returns the plans that are new."""
        assert self.next_setup is not None
        (config, loaded), self.next_setup = self.next_setup, None
        running = {plan.described: plan for plan in self.fleet.plans.values()}
        plans = [running.get(plan.described, plan) for plan in loaded]
        self._adopt(config, plans, post)
        self.reception.count_shelved()
        _log.info("Reloaded the config and the models")
        return [plan for plan in plans if plan.described not in running]

    def _adopt(
        self, config: Config, plans: list[Plan], post: Callable[[list[Message]], None]
    ) -> None:
        store, fleet = self.store, self.fleet
        self.config = config
        self.progress_topic = config.progress_prefix + store.get("client_id")
        self.out.wants_changes = config.home_assistant
        self._encoder.follow(config)
        if self.archive and config.web:
            self.archive.seconds = config.web.history

        def post_all(more: list[Message]) -> None:
            post(self.take_messages() + more)

        Migration(store, self.out, self._trails, post_all).run(config, plans)
        fleet.follow(plans)
        fleet.room = config.max_streams - store.streams.count()
        fleet.generation = store.get("generation", 0)
        for decoder, key, due in store.streams.timers():
            if decoder in fleet.plans:
                fleet.book((decoder, key), due)

    def take_messages(self) -> list[Message]:
        """What the streams have said since the last call."""
        return self._encoder.drain(self.out, self.epoch, time.time_ns() // 1000)

    def save(self, has_progressed: bool) -> None:
        """The streams, with the marks of the messages that they have counted."""
        store, latest = self.store, self.store.latest
        self.reception.shelve()
        if self.fleet.forgotten:
            store.streams.remove(self.fleet.forgotten)
            store.put(generation=self.fleet.generation)
            self.fleet.forgotten.clear()
        store.streams.put(self.fleet.changed.values())
        store.add_history(self.deliveries.history.take_new(), REMEMBERED * ENTRY_BYTES)
        store.put_deliveries(list(msgspec.structs.astuple(self.deliveries.dump())))
        latest.listened = self.listening.stored()
        latest.progress += has_progressed
        if self.archive:
            self.archive.join_save(latest.saves + 1)
        store.save()
        self.fleet.changed.clear()
        self.fleet.evict()
        if self.archive:
            self.archive.keep_up()

    def status(self, word: bytes) -> Message:
        return self.config.status_topic, word, True

    def announcements(self) -> Iterator[list[Announced]]:
        """For every stream, a page at a time."""
        if not self.config.home_assistant:
            return
        for plan in list(self.fleet.plans.values()):
            for page in self.store.streams.pages(plan.name):
                yield [Announced(plan.address(key)) for key in page if self._is_known(plan, key)]

    def _is_known(self, plan: Plan, key: str) -> bool:
        """A retained copy alone must not bring back a device that was forgotten."""
        if plan.forget_after is None:
            return plan.keeps(key)
        stored = self.fetch((plan.name, key))
        return stored is not None and read_record(stored).arrived > 0

    def say_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            _log.warning(warning)

    def _report_set_aside(self) -> None:
        for decoder, key in self.store.set_aside:
            cause = (
                f"stream {quote(key)} of decoder {quote(decoder)} was damaged in the database, and"
                " is set aside; it starts afresh, under a new epoch"
            )
            self.out.report(decoder, "", Refusal("damage", cause))
        self.store.outbox.post(self.take_messages())
