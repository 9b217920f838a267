"""How long acknowledgements may be held back, so that one write to disk covers many messages.

A broker stops sending once its window of unacknowledged messages is full, and does not say how wide
that is. A full window looks like silence, so it is found out with care. Up to a number that common
brokers allow, messages are simply held. One more is held only for a moment, until a further one
shows that the window is wider.
"""

from math import inf

from streamhmm.mqtt.link import WINDOW

_USUAL_WINDOW = 10  # RabbitMQ's, the narrowest that is known
# In seconds:
LONGEST_HOLD = 5.0
_TRIAL = 0.5
_BETWEEN_TRIALS = 30.0
_AT_ONCE = 0.25


class Holding:
    """The ids of one connection's messages that are counted, and not yet saved."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._since = inf  # when the oldest message came
        self._last = -inf  # and the newest
        self._window = _USUAL_WINDOW
        self._next_trial = -inf
        self._after_silence = -inf, 0  # when some were last released after a silence, and how many

    def add(self, ids: list[int], now: float) -> None:
        """Messages have come. Those at QoS 0 have no ids."""
        released_at, count = self._after_silence
        if ids and now - released_at < _AT_ONCE:  # they may have been waiting for that
            self._window = count
            self._after_silence = -inf, 0
        self._ids += ids
        self._window = max(self._window, len(self._ids))
        self._since = min(self._since, now)
        if ids:
            self._last = now

    @property
    def is_holding(self) -> bool:
        return self._since < inf

    @property
    def deadline(self) -> float:
        """When they must be saved and acknowledged."""
        deadline = self._since + LONGEST_HOLD
        if len(self._ids) < self._window:
            return deadline
        may_try = len(self._ids) < WINDOW and self._last >= self._next_trial
        return min(deadline, self._last + _TRIAL) if may_try else self._last

    def release(self, now: float) -> list[int]:
        ids, self._ids = self._ids, []
        self._since = inf
        if ids and now - self._last >= _TRIAL:
            self._after_silence = now, len(ids)
            if len(ids) >= self._window:
                self._next_trial = now + _BETWEEN_TRIALS
        return ids
