"""What the page and the metrics need to know of the service."""

from typing import Protocol

from streamhmm.streams.config import Config
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.problems import Reporter


class Watched(Protocol):
    """A running service, as the page and the metrics read it."""

    config: Config
    fleet: Fleet
    reporter: Reporter
    online: bool
    received: int

    @property
    def outbox_depth(self) -> int: ...

    @property
    def is_stalled(self) -> bool:
        """Whether the broker has stopped answering publishes."""

    def search(self, text: str, skip: int, count: int) -> tuple[int, list[tuple[str, str, bytes]]]:
        """How many streams match, and some as decoder, name and record. Any thread may call it."""
