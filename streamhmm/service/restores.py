"""Notices a restored backup, which would otherwise give used indexes to other states.

The database counts its progress, and that count is retained at the broker ahead of the states that
it covers. So the broker's count is the higher only if the database has gone back.
"""

import asyncio
import contextlib
import logging

from streamhmm.mqtt.link import Link, Refused
from streamhmm.state.store import Store

# Seconds to wait for the retained count, which some brokers send a while after they say that the
# subscription is made: if one was ever published, and if none was.
_PATIENCE, _SHORT_PATIENCE = 2.0, 0.1
_log = logging.getLogger("streamhmm")


async def published_progress(link: Link, topic: str, store: Store) -> int | None:
    """None if the broker has no count, or does not let us read it."""
    with contextlib.suppress(Refused):
        await link.listen([topic])
        with contextlib.suppress(TimeoutError):
            patience = _PATIENCE if store.latest.progress else _SHORT_PATIENCE
            await asyncio.wait_for(link.until(lambda: link.inbox), patience)
        await link.forget([topic])
    counts = [int(p) for _, p, *_ in link.inbox if p.isdigit() and len(p) < 19]
    link.finish_inbox()
    return max(counts, default=None)


def check_epoch(store: Store, published: int | None) -> None:
    """Begins a new one if the database is a backup, or a copy that the broker cannot vouch for."""
    latest, is_copy = store.latest, store.was_copied()
    if published is not None and published > latest.progress:
        _log.warning("The state folder is older than what was published; it gets a new epoch")
        store.begin_epoch()
    elif is_copy and published != latest.progress:
        _log.warning("The state folder is a copy, and may be a backup; it gets a new epoch")
        store.begin_epoch()
    latest.progress = max(latest.progress, published or 0) + 1
    store.save()
