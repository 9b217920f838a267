"""Publishing at QoS 1 with as many messages in flight as the broker allows."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from streamhmm.errors import quote
from streamhmm.mqtt.link import Link, Lost, Refused
from streamhmm.streams.messages import Message

_Tag = TypeVar("_Tag")
_HEADER = 10  # bytes of a packet besides its topic and payload, at most
PATIENCE = 5  # seconds
_TRIES = 3
_log = logging.getLogger("streamhmm")


class Sender(Generic[_Tag]):
    """Calls `answered` with each message's tag, the message, and why it was refused, if it was.

    If the oldest message gets no answer, all in flight go again. In the end the link fails.
    """

    def __init__(self, link: Link, answered: Callable[[_Tag, Message, str | None], None]) -> None:
        self._link, self._answered = link, answered
        self._queue: deque[tuple[_Tag, Message]] = deque()
        self._flying: dict[int, tuple[_Tag, Message]] = {}
        self._retained: dict[str, Message] = {}  # by topic: the newest, until it is answered
        self._last_id = 0
        self._oldest: tuple[_Tag, Message] | None = None
        self._waited = 0  # seconds, for the oldest. A timer counts them, so a suspension adds none
        self._timer: asyncio.TimerHandle | None = None
        link.on_answers = self._collect

    @property
    def is_stalled(self) -> bool:
        return self._waited >= PATIENCE

    @property
    def unanswered(self) -> list[Message]:
        return [message for _, message in self._flying.values()]

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def __len__(self) -> int:
        return len(self._queue) + len(self._flying)

    @property
    def hungry(self) -> bool:
        return len(self._queue) < self._link.window

    def send(self, tag: _Tag, messages: Iterable[Message]) -> None:
        room = self._link.largest_packet - _HEADER
        for message in messages:
            # Sending it would get us disconnected, and again after each reconnection.
            if len(message[0].encode()) + len(message[1]) > room:
                self._answered(tag, message, "it is larger than the broker's packet size")
                self._link.wake.set()
            else:
                self._queue.append((tag, message))
                if message[2]:
                    self._retained[message[0]] = message
        self._launch()

    def _launch(self) -> None:
        numbered = []
        for _ in range(min(len(self._queue), self._link.window - len(self._flying))):
            self._last_id = self._last_id % 0xFFFF + 1
            while self._last_id in self._flying:
                self._last_id = self._last_id % 0xFFFF + 1
            self._flying[self._last_id] = entry = self._queue.popleft()
            numbered.append((self._last_id, entry[1]))
        self._link.send(numbered)
        if self._flying and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(1, self._watch)

    def _watch(self) -> None:
        self._timer = None
        oldest = next(iter(self._flying.values()), None)
        self._waited = self._waited + 1 if oldest is self._oldest and oldest else 0
        self._oldest = oldest
        if oldest and self.is_stalled and self._waited % PATIENCE == 0:
            cause = f"a publish to {quote(oldest[1][0])} has had no answer for {self._waited} s"
            if self._waited >= _TRIES * PATIENCE:
                self._link.fail(Lost(cause))
                return
            _log.warning("Sending again: %s", cause)
            self._send_again()
        self._launch()

    def _send_again(self) -> None:
        entries = list(self._flying.values())
        self._flying.clear()
        for entry in reversed(entries):
            tag, message = entry
            if message[2] and self._retained.get(message[0]) is not message:
                self._answered(tag, message, None)  # it would overwrite a newer one
            else:
                self._queue.appendleft(entry)
        self._link.wake.set()

    def _collect(self) -> None:
        for number, why in self._link.answers:
            if entry := self._flying.pop(number, None):
                tag, message = entry
                if message[2] and self._retained.get(message[0]) is message:
                    del self._retained[message[0]]
                if entry is self._oldest:
                    self._waited = 0
                self._answered(tag, message, why)
        self._link.answers.clear()
        self._launch()
        if self.hungry:
            self._link.wake.set()


async def publish(link: Link, messages: Iterable[tuple[float, Message]]) -> int:
    """Send each message that many seconds from now, or as soon as may be. Returns how many."""
    refusals: list[str] = []
    sender: Sender[None] = Sender(
        link, lambda _, sent, why: refusals.append(f"{quote(sent[0])}: {why}") if why else None
    )

    async def until(ready: Callable[[], bool]) -> None:
        await link.until(lambda: refusals or ready())
        if refusals:
            raise Refused(f"the broker refused a publish to {refusals[0]}")

    began, count = time.monotonic(), 0
    group: list[Message] = []
    for due, message in messages:
        if len(group) >= link.window or began + due > time.monotonic():
            sender.send(None, group)
            group = []
            await asyncio.sleep(began + due - time.monotonic())
            await until(lambda: sender.hungry)
        group.append(message)
        count += 1
    sender.send(None, group)
    await until(lambda: not len(sender))
    return count
