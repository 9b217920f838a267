"""The service's own sense of time: what time it is, and for how much of it the service listened.

`clock` runs only while the service is connected and keeping up, so silence is measured by it. All
other time goes into `unheard`, and the two add up to the host's time. Timers go by `confirmed`,
which follows the clock a round trip later: by then we have read all that the broker had sent, and
know that the line was not dead.
"""

import math

import msgspec

from streamhmm.readings.batches import NEAR
from streamhmm.readings.device_clock import FAR
from streamhmm.readings.reading import Moment
from streamhmm.readings.times import SECOND

PATIENCE = SECOND  # to be frozen or behind for longer is an outage
_AGREEMENT = SECOND // 4
_LONGEST_DOUBT = 30 * SECOND
_PACE_SECONDS = 60  # over which the usual pace is taken
_USUAL_QUEUE_LIMIT = 1000  # messages. Past its limit a broker drops the newest, and tells nobody


class Stored(msgspec.Struct):
    """Where a service left off."""

    clock: int = 0
    losses: int = 0
    listened_until: int | None = None  # None if it has never listened
    booted_at: int | None = None  # the host, by its own clock
    backlog: int = 0
    pace: float = 0.0


class Listening:
    """It is told the host's wall clock, and a steady one that counts through a suspension."""

    def __init__(self, stored: Stored, wall: int, steady: int) -> None:
        self.clock = self.confirmed = stored.clock
        self.has_listened = stored.listened_until is not None
        # When the outage began, while there is one.
        self.deaf_since: int | None = min(wall - 1, stored.listened_until or wall)
        self.backlog = stored.backlog  # how many messages have come that waited through the outage
        self.pace = stored.pace  # how many messages a second have lately come, while it listened
        self._lost_time = _may_have_lost_time(stored, booted_at=wall - steady)
        self._unheard = wall - stored.clock
        self._losses = stored.losses
        self._broke_at = self._contact = stored.clock
        self._steady = steady
        self._behind_for = 0
        self._trusted_since = steady  # the wall clock, as we have it
        self._disputed_since: int | None = None

    @property
    def time(self) -> int:
        return self.clock + self._unheard

    def advance(self, wall: int, steady: int, keeping_up: bool) -> None:
        elapsed = steady - self._steady
        self._steady = steady
        self._behind_for = 0 if keeping_up else self._behind_for + elapsed
        if max(elapsed, self._behind_for) > PATIENCE:
            self.interrupt()
        if self.deaf_since is None:
            self.clock += elapsed
            self.pace *= math.exp(-elapsed / SECOND / _PACE_SECONDS)
        else:
            self._unheard += elapsed
        self._follow(wall)

    def heard(self) -> None:
        """Something came from the broker."""
        self._contact = self.clock

    def count(self, messages: int) -> None:
        if self.deaf_since is None:
            self.pace += messages / _PACE_SECONDS

    def interrupt(self) -> None:
        """An outage has begun, and may have as soon as we last heard from the broker."""
        if self.deaf_since is None:
            self.deaf_since = self._contact + self._unheard
            self._unheard += self.clock - self._contact
            self.clock = self._broke_at = self._contact

    def may_have_lost_messages(self) -> None:
        self._losses += 1

    @property
    def may_have_overflowed(self) -> bool:
        return self.backlog >= _USUAL_QUEUE_LIMIT

    def resume(self) -> None:
        if self.may_have_overflowed:
            self.may_have_lost_messages()
        self.backlog = 0
        self.deaf_since = None
        self.has_listened = True
        self._lost_time = False
        self._behind_for = 0

    def now(self, clock: int | None = None) -> Moment:
        """The moment at that clock, by default the present. In an outage, it spans the outage."""
        clock = self.clock if clock is None else clock
        time = clock + self._unheard
        earliest = time
        if self.deaf_since is not None and self.has_listened:
            earliest = min(time, self.deaf_since)
        doubtful = self._disputed_since is not None
        return Moment(
            time,
            clock,
            earliest,
            time,
            self._unheard,
            self._broke_at,
            self._losses,
            doubtful,
            self._lost_time,
        )

    def stored(self) -> Stored:
        if not self.has_listened:
            return Stored(self.clock, self._losses)
        booted_at = self.time - self._steady
        if self.deaf_since is not None:
            until = self.deaf_since
            return Stored(self.clock, self._losses, until, booted_at, self.backlog, self.pace)
        until = self._contact + self._unheard
        return Stored(self._contact, self._losses, until, booted_at, pace=self.pace)

    def _follow(self, wall: int) -> None:
        """A jump of the wall clock is believed once it has lasted as long as the old time did."""
        if abs(wall - self.time) <= _AGREEMENT:
            self._disputed_since = None
            return
        if self._disputed_since is None:
            self._disputed_since = self._steady
        standing = min(self._disputed_since - self._trusted_since, _LONGEST_DOUBT)
        if self._steady - self._disputed_since >= standing:
            jump = wall - self.time
            self._unheard += jump
            self._broke_at = self.clock
            self.confirmed = self._contact = self.clock
            if self.deaf_since is not None:
                self.deaf_since += jump
            self._trusted_since = self._disputed_since
            self._disputed_since = None


def _may_have_lost_time(stored: Stored, booted_at: int) -> bool:
    """A host with no battery boots at about the time at which it stopped, or an earlier one."""
    if stored.listened_until is None or stored.booted_at is None:
        return False
    has_booted = abs(booted_at - stored.booted_at) > NEAR
    return has_booted and booted_at < stored.listened_until + FAR
