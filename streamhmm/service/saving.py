"""When to write to disk. A state is durable before it is published, and a message before it is
acknowledged. All else waits, because each write wears the card that a small host runs from."""

import time

from streamhmm.mqtt.holding import Holding
from streamhmm.mqtt.link import Link
from streamhmm.service.outbox import MAX_OUTBOX, Outbox
from streamhmm.service.service import Service

_MOST_SORTED = 500  # events. A service with more at once is short of time, not of disk
# In seconds:
_LONGEST_UNTIDY = 0.25  # until then, a crash publishes again what the broker has taken
_LONGEST_UNSAVED = 60.0  # a crash should find how long the service had listened


class Saver:
    """Ends each turn of a session."""

    def __init__(self, service: Service, reader: Link, outbox: Outbox) -> None:
        self._service, self._reader, self._outbox = service, reader, outbox
        self.holding = Holding()
        self._saved = self._tidied = time.monotonic()
        self._send_progress()

    def end_turn(self, is_stopping: bool) -> None:
        service, out, now = self._service, self._service.out, time.monotonic()
        if self._is_time_to_save(now, is_stopping):
            self.save()
        elif out.events or out.problems:
            self._outbox.send_unstored(service.take_messages())
        if self._outbox.untidy and now - self._tidied >= _LONGEST_UNTIDY:
            self._outbox.write([])
            service.store.commit()
            self._tidied = now
        self._outbox.pump()
        out.room = MAX_OUTBOX - self._outbox.depth

    def save(self, has_posted: bool = False) -> None:
        service = self._service
        self._send_refreshes()
        messages = service.take_messages()
        self._outbox.write(messages)
        has_progressed = has_posted or bool(messages)
        service.save(has_progressed)
        if has_progressed:
            self._send_progress()
        self._outbox.pump()
        self._saved = self._tidied = time.monotonic()
        self._reader.acknowledge(self.holding.release(self._saved))
        service.deliveries.acknowledged = service.deliveries.position

    def _send_refreshes(self) -> None:
        """On a grid every stream has one at the tick of another's news. They need no write."""
        out = self._service.out
        if self._outbox.has_unsent or out.problems or len(out.events) > _MOST_SORTED:
            return
        news = out.take_news()
        if out.events:
            self._outbox.send_unstored(self._service.take_messages())
        out.events = news

    def _is_time_to_save(self, now: float, is_stopping: bool) -> bool:
        service, out = self._service, self._service.out
        if out.has_news or service.store.has_writes or len(service.fleet.changed) > MAX_OUTBOX:
            return True
        if out.events and self._outbox.has_unsent:  # a refresh must not overtake older messages
            return True
        # A backlog ends sooner, and a stop, if the broker is not kept waiting.
        is_urgent = service.listening.deaf_since is not None or is_stopping
        if is_urgent and self.holding.is_holding:
            return True
        return now >= min(self.holding.deadline, self._saved + _LONGEST_UNSAVED)

    def _send_progress(self) -> None:
        """Ahead of the states that it covers: see `restores.py`."""
        topic, count = self._service.progress_topic, self._service.store.latest.progress
        if topic not in self._outbox.refused_topics:
            self._outbox.send_unstored([(topic, b"%d" % count, True)])
