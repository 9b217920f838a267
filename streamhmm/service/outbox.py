"""Committed messages on their way from the database to the broker, over one connection.

A batch leaves the database once the broker has answered all of it, and all before it. A state that
the broker refuses is parked for the next connection, so that it is not in the way of other topics.
"""

from collections import deque
from dataclasses import dataclass, field

from streamhmm.mqtt.link import Link
from streamhmm.mqtt.sending import Sender
from streamhmm.readings.outcomes import Outcomes, Refusal
from streamhmm.state.outbox_rows import MAX_REFUSED, OutboxRows
from streamhmm.streams.messages import Message

MAX_OUTBOX = 5000  # beyond this many unpublished messages, input and ticks wait


@dataclass
class _Batch:
    """A stored batch that has been handed to the sender."""

    id: int
    unanswered: int
    refused: list[Message] = field(default_factory=list)


class Outbox:
    """Sends the stored messages in order. `depth` is how many the broker has yet to answer.

    Nothing is sent to the `barred` topics. Each refused topic is reported once.
    """

    def __init__(self, rows: OutboxRows, link: Link, barred: set[str], out: Outcomes) -> None:
        self._rows, self._barred, self._out = rows, barred, out
        self.sender: Sender[_Batch | None] = Sender(link, self._answered)
        rows.release()
        self.depth = rows.count()
        self.refused_topics: set[str] = set()
        self._cursor: int | None = None
        self._batches: deque[_Batch] = deque()

    @property
    def untidy(self) -> bool:
        return bool(self._batches) and not self._batches[0].unanswered

    @property
    def has_unsent(self) -> bool:
        return self.depth > len(self.sender)

    def write(self, messages: list[Message]) -> None:
        """Within a transaction: add new messages, and remove those that have arrived."""
        self._rows.post(messages)
        self.depth += len(messages)
        done = []
        while self.untidy:
            done.append(self._batches.popleft())
        self._rows.remove([batch.id for batch in done])
        refused = [message for batch in done for message in batch.refused]
        if dropped := self._rows.park(refused):
            cause = f"over {MAX_REFUSED:,} refused states were waiting; {dropped:,} are dropped"
            self._out.report("", refused[0][0], Refusal("dropped", cause))

    def pump(self) -> None:
        """Outside a transaction: send on what has been committed."""
        while self.sender.hungry and self.has_unsent:
            if (stored := self._rows.next_batch(self._cursor)) is None:
                break
            self._cursor, messages = stored
            self._batches.append(batch := _Batch(self._cursor, len(messages)))
            self._send(batch, messages)

    def send_unstored(self, messages: list[Message]) -> None:
        """Messages that a crash or a lost connection may take."""
        self.depth += len(messages)
        self._send(None, messages)

    def _send(self, batch: _Batch | None, messages: list[Message]) -> None:
        if self._barred:
            for message in messages:
                if message[0] in self._barred:
                    self._answered(batch, message, "it hangs up on this topic, or never answers")
            messages = [message for message in messages if message[0] not in self._barred]
        self.sender.send(batch, messages)

    def _answered(self, batch: _Batch | None, message: Message, why: str | None) -> None:
        self.depth -= 1
        if batch:
            batch.unanswered -= 1
        if why is None:
            return
        topic, _, is_retained = message
        # A retained message sent late would overwrite a newer one.
        kept = ""
        if batch and not is_retained:
            batch.refused.append(message)
            kept = "; its states are kept, and tried again later"
        if topic not in self.refused_topics:
            self.refused_topics.add(topic)
            cause = f"the broker refused a publish: {why}{kept}"
            self._out.report("", topic, Refusal("publish", cause))
