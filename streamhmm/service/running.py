"""Running the service: the page, and one session with the broker after another."""

import asyncio
import contextlib

from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.reconnecting import keep_connected
from streamhmm.service.service import Service
from streamhmm.service.session import Session

_DRAIN_SECONDS = 10.0


async def run(service: Service) -> None:
    """Until it is stopped. What cannot be published in time stays in the outbox."""
    async with contextlib.AsyncExitStack() as stack:
        if service.config.web:
            from streamhmm.web.server import serving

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
    broker = service.config.broker
    name = service.store.get("client_id")
    will = service.status(b"offline")

    async def session() -> None:
        nonlocal broker
        async with connect(broker, f"{name}w", wake=service.wake, will=will) as writer:
            agreed = broker.model_copy(update={"protocol": "5" if writer.is_5 else "3.1.1"})
            if writer.is_5:  # only version 5 reports a refused publish, so never slip back from it
                broker = agreed
            async with connect(agreed, name, wake=service.wake, persistent=True) as reader:
                await Session(service, reader, writer).run()

    await keep_connected(session, broker, lambda: service.has_subscribed)
