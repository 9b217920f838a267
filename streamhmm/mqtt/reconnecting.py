"""Trying a broker again, at growing intervals."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable

from streamhmm.mqtt.link import Lost, Refused
from streamhmm.streams.config import Broker

_FIRST_WAIT, _LONGEST_WAIT = 0.1, 10.0
_HEALTHY = 0.25  # a connection that lasts no longer is flapping, and the wait goes on growing
_log = logging.getLogger("streamhmm")


async def keep_connected(
    work: Callable[[], Awaitable[None]], broker: Broker, has_worked: Callable[[], bool]
) -> None:
    """Until `work` returns. A refusal ends it too, unless the same settings have worked before."""
    wait = _FIRST_WAIT
    while True:
        began = time.monotonic()
        try:
            return await work()
        except (Lost, Refused) as error:
            if isinstance(error, Refused) and not has_worked():
                raise
            if time.monotonic() - began > _HEALTHY:
                wait = _FIRST_WAIT
            _log.warning("%s: %s; trying again in %.1f s", broker.address, error, wait)
        await asyncio.sleep(wait * random.uniform(0.8, 1))
        wait = min(2 * wait, _LONGEST_WAIT)
