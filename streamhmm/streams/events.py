"""What streams have to say. `messages.py` turns it into topics and JSON."""

import sys
from collections import defaultdict

import msgspec

from streamhmm.inference.commits import Reason
from streamhmm.readings.outcomes import Outcomes

_LAG_BUCKETS = 18


class Address(msgspec.Struct, frozen=True, gc=False):
    """Which stream an event is about, and the topic that its states go to."""

    decoder: str
    stream: str
    topic: str
    states: list[str]
    generation: int = 0


class Committed(msgspec.Struct, frozen=True, gc=False):
    """A step's final state. Times and durations are microseconds."""

    address: Address
    index: int
    state: str
    reason: Reason
    lag: int
    time: int
    restart: bool
    estimated: bool
    previous: str | None  # the state before a change, where only changes are published
    previous_duration: int


class Current(msgspec.Struct, frozen=True, gc=False):
    """The best state now, which is provisional; or None once the sequence has ended."""

    address: Address
    index: int
    state: str | None
    time: int
    probabilities: list[float] | None
    surprise: float | None
    estimated: bool
    settled: str | None  # the sequence's last committed state, and the time of its first step
    since: int
    expected_end: int | None
    is_refresh: bool = False  # true if nothing is lost with it, so that it need not be stored


class Announced(msgspec.Struct, frozen=True, gc=False):
    """A stream is new, or its states or topic may have changed."""

    address: Address


class Changed(msgspec.Struct, frozen=True, gc=False):
    """A commit that has changed the settled state. It has a `previous`."""

    commit: Committed


class Withdrawn(msgspec.Struct, frozen=True, gc=False):
    """What is retained for a stream must go: its announcement, and usually its `current`."""

    address: Address
    current: bool = True


Event = Committed | Current | Announced | Changed | Withdrawn


class Output(Outcomes):
    """Where streams put their events, which the owner takes away, and count their commits."""

    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []
        self.room = sys.maxsize  # streams take no more steps once there are this many events
        self.reasons: defaultdict[str, int] = defaultdict(int)
        self.lags = [0] * _LAG_BUCKETS  # by the lag's bit length
        self.total_lag = 0
        self.wants_changes = False

    @property
    def has_news(self) -> bool:
        """Whether any event must be stored before it is published."""
        return not all(type(event) is Current and event.is_refresh for event in self.events)

    def take_news(self) -> list[Event]:
        """Leaves only the refreshes that follow no news of their stream."""
        news: list[Event] = []
        refreshes: list[Event] = []
        with_news = set()
        for event in self.events:
            topic = (event.commit if isinstance(event, Changed) else event).address.topic
            if type(event) is Current and event.is_refresh and topic not in with_news:
                refreshes.append(event)
            else:
                news.append(event)
                with_news.add(topic)
        self.events = refreshes
        return news

    def count_commit(self, reason: Reason, lag: int, times: int = 1) -> None:
        self.reasons[reason] += times
        self.lags[lag.bit_length()] += times
        self.total_lag += lag * times
