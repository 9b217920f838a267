"""Finds the topics on which a broker hangs up, or never answers, in place of refusing."""

import asyncio
from collections.abc import Iterable

from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.link import Link, Lost
from streamhmm.mqtt.sending import PATIENCE
from streamhmm.streams.config import Broker
from streamhmm.streams.messages import Message


async def fatal_topics(
    broker: Broker, client_id: str, suspects: Iterable[Message], harmless: Message
) -> list[str]:
    """Each message is published alone. It is guilty if it fails twice where `harmless` does not."""
    waiting = list(suspects)[::-1]
    fatal = []
    failed = None
    while waiting:
        try:
            async with connect(broker, client_id) as link:
                await _publish(link, harmless)
                while waiting:
                    await _try(link, waiting[-1])
                    waiting.pop()
        except _Failed:
            if failed is waiting[-1]:
                fatal.append(waiting.pop()[0])
            else:
                failed = waiting[-1]
    return fatal


class _Failed(Exception):
    """A suspect has ended the connection, or got no answer."""


async def _try(link: Link, message: Message) -> None:
    try:
        await _publish(link, message)
    except Lost:
        raise _Failed from None


async def _publish(link: Link, message: Message) -> None:
    link.answers.clear()
    link.send([(1, message)])
    try:
        await asyncio.wait_for(link.until(lambda: link.answers), PATIENCE)
    except TimeoutError:
        raise Lost("a publish has had no answer") from None
