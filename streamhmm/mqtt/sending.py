"""Publishing at QoS 1 with as many messages in flight as the broker allows."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from streamhmm.errors import quote
from streamhmm.mqtt.link import Link, Refused
from streamhmm.streams.messages import Message

_Tag = TypeVar("_Tag")
_HEADER = 10  # bytes of a packet besides its topic and payload, at most


class Sender(Generic[_Tag]):
    """Calls `answered` with each message's tag, the message, and why it was refused, if it was."""

    def __init__(self, link: Link, answered: Callable[[_Tag, Message, str | None], None]) -> None:
        self._link, self._answered = link, answered
        self._queue: deque[tuple[_Tag, Message]] = deque()
        self._flying: dict[int, tuple[_Tag, Message]] = {}
        self._last_id = 0
        link.on_answers = self._collect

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

    def _collect(self) -> None:
        for number, why in self._link.answers:
            if entry := self._flying.pop(number, None):
                self._answered(*entry, why)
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
        while True:
            link.wake.clear()
            link.check()
            if refusals:
                raise Refused(f"the broker refused a publish to {refusals[0]}")
            if ready():
                return
            await link.wake.wait()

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
