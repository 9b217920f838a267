"""A broker inside this process, for the demo. It keeps nothing, and speaks only MQTT 3.1.1."""

import asyncio
import contextlib
import errno
import logging
import socket
from collections.abc import AsyncIterator
from typing import Any

from streamhmm.errors import InputError


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _unless_a_client_left(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """amqtt lets an error escape when it closes a connection that the client has closed first."""
    if getattr(context.get("exception"), "errno", None) != errno.ENOTCONN:
        loop.default_exception_handler(context)


@contextlib.asynccontextmanager
async def embedded_broker(port: int | None = None) -> AsyncIterator[str]:
    """Gives its URL, on loopback."""
    try:
        from amqtt.broker import Broker
    except ImportError:
        raise InputError(
            'the demo needs its broker: in the checkout, run pip install ".[demo]"'
        ) from None
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    address = f"127.0.0.1:{port or free_port()}"
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker(
        {"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": plugins}
    )
    asyncio.get_running_loop().set_exception_handler(_unless_a_client_left)
    await broker.start()
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()
