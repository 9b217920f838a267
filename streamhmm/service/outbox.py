"""Committed messages on their way from the database to the broker, over one connection.

A batch leaves the database once the broker has answered all of it. A state that the broker refuses
is parked for the next connection, so that it is neither lost nor in the way of other topics.
"""

from collections.abc import Callable

from streamhmm.mqtt.link import Link
from streamhmm.mqtt.sending import Sender
from streamhmm.service.store import Store
from streamhmm.streams.messages import Message

_BATCH = 1000
_UNSTORED = 0


def post(store: Store, messages: list[Message]) -> None:
    """Add messages to the database's open transaction."""
    for at in range(0, len(messages), _BATCH):
        store.post(messages[at : at + _BATCH])


class Outbox:
    """Sends the stored messages in order. `depth` is how many the broker has yet to answer."""

    def __init__(self, store: Store, link: Link, refused: Callable[[str, str], bool]) -> None:
        """`refused` is told the topic and the cause, and says whether to keep the message."""
        self._store, self._refused, self._sender = store, refused, Sender(link, self._answered)
        store.unpark()
        self.depth = store.count_posted()
        self._cursor = 0
        self._unanswered: dict[int, int] = {}
        self._done: list[int] = []
        self._parked: list[Message] = []

    @property
    def untidy(self) -> bool:
        return bool(self._done)

    def write(self, messages: list[Message]) -> None:
        """Within a transaction: add new messages, and remove those that have arrived."""
        post(self._store, messages)
        self.depth += len(messages)
        if self._parked:
            self._store.post(self._parked, parked=True)
        self._store.delivered(self._done)
        self._done, self._parked = [], []

    def pump(self) -> None:
        """Outside a transaction: send on what has been committed."""
        while self._sender.hungry and self.depth > len(self._sender):
            if (batch := self._store.posted(self._cursor)) is None:
                break
            self._cursor, messages = batch
            self._unanswered[self._cursor] = len(messages)
            self._sender.send(self._cursor, messages)

    def send_now(self, message: Message) -> None:
        """A message that only means something on this connection."""
        self.depth += 1
        self._sender.send(_UNSTORED, [message])

    def _answered(self, batch: int, message: Message, why: str | None) -> None:
        self.depth -= 1
        # A retained message sent late would overwrite a newer one.
        if why and self._refused(message[0], why) and not message[2]:
            self._parked.append(message)
        if batch != _UNSTORED:
            self._unanswered[batch] -= 1
            if not self._unanswered[batch]:
                del self._unanswered[batch]
                self._done.append(batch)
