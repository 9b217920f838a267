"""What a stream knows of whoever publishes on one of its topics."""

import zlib
from array import array

import msgspec

from streamhmm.errors import quote
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.device_clock import FIRST_REAL_TIME, Dated, DeviceClock, Likeness
from streamhmm.readings.outcomes import Outcomes, Refusal
from streamhmm.readings.reading import Moment, Reading, Values, is_same
from streamhmm.readings.retries import RETRY, Count, appended
from streamhmm.readings.times import SECOND

_SAME_FAULT = 86400 * SECOND  # a clock has to be right for this long to be reported again
_pack = msgspec.msgpack.Encoder().encode
_REMEMBERED = 16  # readings with times


class Publisher(msgspec.Struct, array_like=True, gc=False):
    """Its count, its clock, and its retained message."""

    count: Count | None = None
    clock: DeviceClock | None = None
    faulty_at: int = NEVER  # when its clock was last wrong
    heard_at: int = NEVER  # the service's clock at its last message
    queued: bool = True  # whether its messages outlive an outage
    retained: int | None = None  # a CRC of the broker's retained copy, as far as we know it
    knows_retained: bool = True
    recent: bytes = b""  # a CRC of each of its last readings with a time
    last: Values | None = None  # those of the last reading with a time that came in order
    unproven: set[int] | None = None  # the features that it has sent while under suspicion

    def is_retry(self, reading: Reading, number: int, arrival: int, out: Outcomes) -> bool:
        self.count = self.count or Count(number - 1, number - 1)
        # A clock that was never set tells the same times after each restart.
        time = reading.time if reading.time and reading.time >= FIRST_REAL_TIME else None
        content = msgspec.msgpack.encode((reading.values, time))
        skipped = self.count.follow(number, content, time is not None, arrival)
        if skipped > 0:
            cause = f"skips {skipped} messages, lost before they got here; this one was taken"
            out.report(
                reading.decoder,
                reading.topic,
                Refusal("gap", cause, reading.count_path),
                reading.key,
            )
        return skipped == RETRY

    def date(
        self, reading: Reading, now: Moment, allowance: int, period: int, out: Outcomes
    ) -> Dated:
        """The time to give a reading. A fault in its clock is reported once."""
        if reading.time is None:
            return self._date_by_arrival(reading, now)
        if reading.delivery.replay_speed:
            return Dated(reading.time)
        self.clock = self.clock or DeviceClock()
        mark = _mark(reading)
        likeness = self._likeness(reading, mark)
        dated = self.clock.date(reading.time, now, allowance, period, likeness)
        if dated.in_order:
            self.last = reading.values
        self.recent = appended(self.recent, mark, _REMEMBERED)
        if dated.fault and now.clock - self.faulty_at > _SAME_FAULT:
            cause = (
                f"comes from a clock that {dated.fault}, so the times of stream"
                f" {quote(reading.key)} are estimated from arrival; set the device's clock, or"
                " the decoder's `timezone`"
            )
            out.report(
                reading.decoder,
                reading.topic,
                Refusal("clock", cause, reading.time_path),
                reading.key,
            )
        if dated.fault or (dated.guessed and self.faulty_at != NEVER):
            self.faulty_at = now.clock
        return dated

    def _date_by_arrival(self, reading: Reading, now: Moment) -> Dated:
        if self.count is None or reading.count is None:
            return Dated(now.time)
        if (overtaken_at := self.count.overtaken_at(reading.count, now.time)) is None:
            return Dated(now.time)
        return Dated(overtaken_at - 1, guessed=True, in_order=False)

    def _likeness(self, reading: Reading, mark: int) -> Likeness:
        if not (self.clock and reading.time is not None and reading.time <= self.clock.stamp):
            return Likeness.NONE
        if reading.time == self.clock.stamp:
            last = dict(self.last or ())
            if not all(is_same(last.get(feature), value) for feature, value in reading.values):
                return Likeness.CONTRARY
        return Likeness.SAME if mark in array("I", self.recent) else Likeness.NONE

    def date_retained(self, reading: Reading, now: Moment) -> Dated:
        """It counts from now. Its own time would make the stream seem as late as the outage."""
        time = self.clock.expected(now) if self.clock else now.time
        return Dated(time, guessed=not self.knows_retained and reading.time is None)

    def note_delivery(self, reading: Reading, now: Moment) -> None:
        self.heard_at = now.clock
        self.queued = reading.delivery.queued
        self.knows_retained = reading.delivery.retains is not None
        if reading.delivery.retains is not False:
            self.retained = _mark(reading)

    def retained_is_news(self, reading: Reading, now: Moment) -> bool:
        """Whether the broker's retained copy was published while we were not listening."""
        if self.heard_at >= now.broke_at:  # we have heard from it since
            return False
        if reading.time is not None and self.clock and reading.time <= self.clock.stamp:
            return False
        known, self.retained = self.retained, _mark(reading)
        return known != self.retained

    def note_retained(self, reading: Reading) -> None:
        self.retained = _mark(reading)


def _mark(reading: Reading) -> int:
    return zlib.crc32(_pack((reading.values, reading.time)))
