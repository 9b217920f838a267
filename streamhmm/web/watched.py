"""What the page and the metrics need to know of the service."""

from typing import Protocol

from streamhmm.state.archive import Archive
from streamhmm.state.searches import Found, Search
from streamhmm.streams.config import Config
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.listening import Listening
from streamhmm.streams.plan import Name
from streamhmm.streams.problems import Reporter


class Watched(Protocol):
    """A running service, as the page and the metrics read it."""

    config: Config
    fleet: Fleet
    listening: Listening
    archive: Archive | None
    reporter: Reporter
    online: bool
    received: int

    @property
    def outbox_depth(self) -> int: ...

    @property
    def is_stalled(self) -> bool:
        """Whether the broker has stopped answering publishes."""

    def search(self, wanted: Search) -> Found:
        """Any thread may call it."""

    def fetch(self, name: Name) -> bytes | None:
        """A stream's record, as it was last saved."""
