"""Knows a backlog by its pace, because aedes lets a pong overtake one and gives no other sign."""

from streamhmm.readings.times import SECOND
from streamhmm.streams.listening import Listening

_FEWEST = 20  # messages in a span
_PAUSE_SHARE = 0.05  # of the time that the rush has lasted
# In seconds:
_SPAN = 0.5
_SHORTEST_OUTAGE = 10.0


class Rush:
    """Messages that come at over twice their usual pace, from the start of a connection.

    A backlog is sent sooner than it built up. So a rush that outlasts the outage is live input.
    """

    def __init__(self, listening: Listening, is_possible: bool, now: float) -> None:
        outage = (listening.time - (listening.deaf_since or listening.time)) / SECOND
        self._ends = now + max(_SHORTEST_OUTAGE, outage) if is_possible else now
        self._fewest = max(_FEWEST, 2 * listening.pace * _SPAN)
        self._counted = 0
        self._began = self._counted_from = now
        self._seen_at = now - 2 * _SPAN

    def count(self, messages: int, now: float) -> None:
        if now - self._counted_from > _SPAN:
            self._counted_from, self._counted = now, 0
        self._counted += messages
        if self._counted >= self._fewest:
            self._seen_at = now

    def goes_on(self, now: float) -> bool:
        """A broker that works through a long backlog may stall for longer."""
        longest_pause = 2 * _SPAN + _PAUSE_SHARE * max(0, self._seen_at - self._began)
        return now < self._ends and now - self._seen_at < longest_pause
