"""Brings stored streams into line with a changed model or config, losing nothing."""

import logging
import sqlite3
from collections.abc import Callable, Iterator

from streamhmm.errors import quote
from streamhmm.state.store import Store
from streamhmm.streams.config import Config
from streamhmm.streams.events import Output, Withdrawn
from streamhmm.streams.messages import Message, outdated, withdrawal
from streamhmm.streams.plan import Plan
from streamhmm.streams.stream import Stream
from streamhmm.streams.trail import Trail, Trails

_log = logging.getLogger("streamhmm")


class Migration:
    """`run` it within one transaction. `post` stores what `out` holds, and then its argument."""

    def __init__(
        self,
        store: Store,
        out: Output,
        trails: Trails | None,
        post: Callable[[list[Message]], None],
    ) -> None:
        self._store, self._out, self._trails, self._post = store, out, trails, post

    def run(self, config: Config, plans: list[Plan]) -> None:
        store, wanted = self._store, {plan.name: plan for plan in plans}
        # Where the service said that it was online, and under which of those it announced streams.
        names = [config.prefix, config.status_topic if config.home_assistant else None]
        old_prefix, announced = store.get("names", names)
        moves = []
        for name, described, retired in store.decoders():
            plan = wanted.get(name)
            is_same = plan is not None and plan.described == described
            old = plan if plan and is_same else _stored_plan(*described)
            # An older release may have spelled it otherwise.
            has_changed = not retired if plan is None else old.described != plan.described
            if has_changed:
                _log.info(
                    "Decoder %s has changed or gone: bringing its streams into line", quote(name)
                )
                self._end_what_goes(old, plan, announced)
                moves.append((old, plan))
            if not retired and plan and announced not in (None, names[1]):
                self._withdraw_announcements(old, announced)
            if plan is None:
                store.put_decoder(name, *described, retired=True)
        # Only now, since one stream's old topic may be another's new one.
        for old, plan in moves:
            if plan:
                self._move(old, plan)
        if old_prefix != config.prefix:
            own = config.model_copy(update={"prefix": old_prefix})
            topics = own.status_topic, own.progress_prefix + store.get("client_id")
            self._post([(topic, b"", True) for topic in topics])
        store.put(names=names)
        for plan in plans:
            store.put_decoder(plan.name, *plan.described, retired=False)

    def _end_what_goes(self, old: Plan, new: Plan | None, announced: str | None) -> None:
        """A removed decoder keeps its rows, so that its indexes go on if it comes back."""
        store, clock = self._store, self._store.latest.listened.clock
        for streams in self._pages(old):
            ending = [stream for stream in streams if stream.ends_under(new)]
            for stream in ending:
                stream.close(clock, self._out)
            gone = [stream for stream in streams if not (new and new.keeps(stream.key))]
            store.streams.put(ending)
            if new and gone:
                store.streams.remove({(old.name, stream.key) for stream in gone})
                used = max(stream.record.generation for stream in gone)
                store.put(generation=max(store.get("generation", 0), used + 1))
            stale = (m for s in streams for m in outdated(s.address, new, announced))
            self._post(list(stale))

    def _withdraw_announcements(self, old: Plan, announced: str) -> None:
        for page in self._store.streams.pages(old.name):
            events = (Withdrawn(old.address(key), current=False) for key in page)
            self._post([message for event in events for message in withdrawal(event, announced)])

    def _move(self, old: Plan, new: Plan) -> None:
        listened = self._store.latest.listened
        for streams in self._pages(old):
            for record in (stream.record for stream in streams):
                if record.heard is None:  # as the first release left it
                    silence = (listened.listened_until or record.arrived) - record.arrived
                    record.heard = listened.clock - silence
            self._store.streams.put([s.moved_to(new, listened.clock, self._out) for s in streams])
            self._post([])

    def _pages(self, plan: Plan) -> Iterator[list[Stream]]:
        rows = self._store.streams
        for page in rows.pages(plan.name):
            streams = [Stream.load(plan, key, rows.fetch((plan.name, key)) or b"") for key in page]
            for stream in streams:
                stream.trail = Trail(self._trails, plan, stream.key) if self._trails else None
            yield streams


def _stored_plan(config: str, model: str) -> Plan:
    try:
        return Plan.from_description(config, model)
    except ValueError:  # format 1 had no checksum for these
        raise sqlite3.DatabaseError("a stored decoder cannot be read") from None
