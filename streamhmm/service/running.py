"""Running the service: the page, and one session with the broker after another."""

import asyncio
import contextlib

from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.link import Link, Lost, Refused
from streamhmm.mqtt.probing import fatal_topics
from streamhmm.mqtt.reconnecting import keep_connected
from streamhmm.service.restores import check_epoch, published_progress
from streamhmm.service.service import Service
from streamhmm.service.session import Session
from streamhmm.service.subscribing import take_subscribed
from streamhmm.state.outbox_rows import UNCHECKED
from streamhmm.streams.messages import Message

_DRAIN_SECONDS = 10.0
_EVICTIONS = 3  # in a row


async def run(service: Service) -> None:
    """Until it is stopped. What cannot be published in time stays in the outbox."""
    async with contextlib.AsyncExitStack() as stack:
        if service.config.web:
            from streamhmm.web.live import serving

            service.page_url = await stack.enter_async_context(serving(service, service.config.web))
        work = asyncio.create_task(_hold_sessions(service))
        work.add_done_callback(lambda _: service.stop())
        try:
            await service.stopping.wait()
            await asyncio.wait([work], timeout=_DRAIN_SECONDS if service.outbox else 0)
        finally:
            work.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await work


async def _hold_sessions(service: Service) -> None:
    while not service.stopping.is_set():
        await _Connector(service).hold_sessions()


class _Connector:
    """Opens the two connections for each session, and learns from how the last one ended."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._broker = service.config.broker
        self._reader_id = self._broker.client_id or service.store.get("client_id")
        self._writer_id = f"{self._reader_id}w"
        self._has_asked = self._has_checked = False  # for the published progress, and the epoch
        self._evictions = 0
        self._unanswered: set[str] = set()  # the topics in flight when the last session ended
        self._suspects: dict[str, Message] = {}  # those that were twice in a row

    async def hold_sessions(self) -> None:
        """Until the service stops, or needs other connections for a new setup."""
        await keep_connected(self._session, self._broker, lambda: self._service.has_subscribed)

    async def _session(self) -> None:
        service = self._service
        if service.next_setup:
            service.reload(lambda messages: service.store.outbox.post(messages, UNCHECKED))
            service.save(has_progressed=True)
            return
        will = service.status(b"offline")
        if self._suspects:
            suspects = self._suspects.values()
            service.barred.update(await fatal_topics(self._broker, self._writer_id, suspects, will))
            self._suspects = {}
        async with connect(self._broker, self._writer_id, wake=service.wake, will=will) as writer:
            agreed = self._broker.model_copy(update={"protocol": "5" if writer.is_5 else "3.1.1"})
            if writer.is_5:  # only version 5 reports a refused publish, so never slip back from it
                self._broker = agreed
            if not self._has_checked:
                await self._check_epoch(writer)
            subscribed = take_subscribed(service)
            async with connect(
                agreed, self._reader_id, wake=service.wake, persistent=True
            ) as reader:
                await self._require_both(reader, writer)
                session = Session(service, reader, writer, subscribed)
                try:
                    await session.run()
                except Lost:
                    self._note_unanswered(session.outbox.sender.unanswered)
                    raise

    async def _check_epoch(self, writer: Link) -> None:
        service, published = self._service, None
        if not self._has_asked:  # some brokers refuse a subscription by hanging up
            self._has_asked = True
            published = await published_progress(writer, service.progress_topic, service.store)
        check_epoch(service.store, published)
        service.epoch = service.store.get("epoch")
        self._has_checked = True

    async def _require_both(self, reader: Link, writer: Link) -> None:
        try:
            await writer.round_trip()
        except Lost:
            await reader.round_trip()
            self._evictions += 1
            if self._evictions < _EVICTIONS:
                raise
            raise Refused(
                f"{self._broker.address} closes the first of our two connections whenever the"
                " second opens. It must let them have different client ids: in mosquitto, turn"
                " `use_username_as_clientid` off"
            ) from None
        self._evictions = 0

    def _note_unanswered(self, messages: list[Message]) -> None:
        oldest = {message[0]: message for message in reversed(messages)}
        oldest.pop(self._service.config.status_topic, None)
        self._suspects = {topic: oldest[topic] for topic in oldest.keys() & self._unanswered}
        self._unanswered = set(oldest)
