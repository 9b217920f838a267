"""When a device's readings were really taken, whatever its clock says.

A clock is believed until it says what cannot be. From then on, an offset carries its readings on
at the pace of their arrival, with their own intervals, until it tells the right time again.
"""

from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from streamhmm.kernels.resample import NEVER
from streamhmm.readings.batches import JITTER, NEAR, Batches
from streamhmm.readings.reading import Moment
from streamhmm.readings.times import SECOND

FAR = 60 * SECOND  # more than delay or disorder on the way explains
FIRST_REAL_TIME = 978_307_200 * SECOND  # 2001. Clocks that were never set start before it

_LONGEST_STRIDE = 15 * 60 * SECOND  # between readings that arrive together
_WIDEST_ZONE_ERROR = 26 * 3600 * SECOND
_REPEATS_IN_A_BACKLOG = 5  # some devices send each reading several times
_APART = 5 * SECOND  # between two sightings of one lag
_SIGHTINGS = 3

UNSET = "says a time before 2001"
AHEAD = "is ahead"
PUT_BACK = "was put back"
STUCK = "stands still"
BEHIND = "is behind"


class Dated(msgspec.Struct, gc=False):
    """The time that a reading is given."""

    time: int
    guessed: bool = False
    in_order: bool = True  # false if a later reading has overtaken it
    fault: str | None = None  # what this reading has shown to be wrong with the clock
    rewound: bool = False  # true if earlier readings were given times that are still to come
    jumped: bool = False  # true if the time since the reading before it did not really pass
    repeated: bool = False  # true if it is an old reading, sent again
    # The true time of the reading before it, which was only held up and was dated too late.
    corrects: int | None = None
    # True in a slow sensor's backlog. A clock that stood or was put back would have sent the same.
    unchecked: bool = False
    # True if the clock had already stopped at the reading before it, which was so dated too early.
    postpones: bool = False
    unproven: bool = False  # true while its clock is under suspicion
    # If so, what its device's last value held for from this time on is unproven too.
    doubts_from: int | None = None
    proves_after: int | None = None  # it has shown the unproven readings since then to be right
    holds: bool = False  # true if the rest of its batch may yet show that its time was wrong


class Likeness(Enum):
    """How a reading compares with those that came lately under the same stamp."""

    NONE = auto()
    SAME = auto()
    CONTRARY = auto()  # it gives a feature another value


class _Lag(msgspec.Struct, array_like=True, gc=False):
    """A run of readings that all came long after their times.

    A backlog gains on its arrival. A clock that is behind keeps coming back to the same lag.
    """

    lowest: int
    highest: int
    sighted_at: int
    sightings: int = 1
    leeway: int = 0  # how much more the first lag may have been, if it came in an outage

    def note(self, lag: int, arrival: int) -> None:
        if self.leeway and self.lowest <= lag <= self.lowest + self.leeway:
            self.lowest = lag
        self.leeway = 0
        self.highest = max(self.highest, lag)
        if lag < self.lowest - JITTER:
            self.lowest = lag
            self.sighted_at = arrival
            self.sightings = 1
        elif lag <= self.lowest + JITTER and arrival - self.sighted_at >= _APART:
            self.sighted_at = arrival
            self.sightings += 1


class DeviceClock(msgspec.Struct, array_like=True, gc=False):
    """The clock of one topic's device. A *stamp* is what it says, and a *time* what we believe."""

    stamp: int = NEVER  # the highest so far, with the time that it was given and its arrival
    time: int = NEVER
    arrival: int = NEVER
    delay: int = 0  # from that time to its arrival, leaving out any wait through an outage
    offset: int = 0
    is_rough: bool = False  # whether the offset rests on an arrival that was only a guess
    strays: int = 0  # how many readings in a row have not passed that stamp, and since when
    strays_since: int = 0
    lag: _Lag | None = None
    known_lag: int = 0  # how late its readings have been while its clock was right
    on_trial: int = 0  # the part of the offset that rests on one late reading
    delay_before: int = 0  # of the reading before the last
    was_punctual: bool = False  # whether a reading has ever come at once
    in_doubt: bool = False
    is_unchecked: bool = False  # whether its last silence, or this backlog, could hide a fault
    batches: Batches = msgspec.field(default_factory=Batches)

    def date(
        self, stamp: int, now: Moment, allowance: int, period: int, likeness: Likeness
    ) -> Dated:
        """`period` is 0 off a grid, where a time only labels its state."""
        if period and stamp > self.stamp != NEVER:
            was_silent = stamp - self.stamp > max(NEAR, 2 * period)
            self.is_unchecked = was_silent or (self.is_unchecked and now.waited)
        judge = self._end_trial if self.on_trial and stamp > self.stamp else self._date
        suspicion = None if self.offset else self.batches.suspicion
        newest = self.time
        dated = judge(stamp, now, allowance, likeness)
        if self.batches.suspicion:
            dated.unproven = True
            dated.doubts_from = self._doubts_from(dated, newest, now)
        dated.holds = dated.unproven or 0 <= now.time - self.batches.gap_at <= JITTER
        if suspicion and suspicion is not self.batches.suspicion:
            dated.proves_after = dated.time if dated.guessed else suspicion.provable_after
        # Only a reading whose arrival is known can clear a clock that is in doubt.
        if now.waited:
            self.in_doubt |= self.offset != 0
            self.is_unchecked |= dated.unchecked
            dated.guessed |= self.in_doubt
            dated.unchecked = self.is_unchecked and now.earliest - dated.time < _WIDEST_ZONE_ERROR
        else:
            self.in_doubt = dated.guessed
        return dated

    def _doubts_from(self, unproven: Dated, newest: int, now: Moment) -> int | None:
        """The earliest that a reading may have replaced the newest, if not when it says."""
        batches = self.batches
        if not unproven.in_order:  # its clock may have been put back
            return newest if batches.is_steady else None
        earliest = max(newest + 1, now.earliest - batches.longest_delay)
        may_have_jumped_ahead = unproven.time - earliest > NEAR + batches.stride
        return earliest if may_have_jumped_ahead else None

    def _end_trial(self, stamp: int, now: Moment, allowance: int, likeness: Likeness) -> Dated:
        """The reading after a late one tells whether that was held up, or its clock put back."""
        shift, self.on_trial = self.on_trial, 0
        if now.time - self.arrival < min(NEAR, (stamp - self.stamp) // 2):
            self.offset -= shift
            earlier = self.time = self.time - shift
            self.batches.opening_delay = self.arrival - earlier
            self.lag = _Lag(shift, shift, now.time)
            return replace(self._date(stamp, now, allowance, likeness), corrects=earlier)
        dated = self._date(stamp, now, allowance, likeness)
        return replace(dated, fault=PUT_BACK) if self.offset and not dated.fault else dated

    def expected(self, now: Moment) -> int:
        """The time that the pace of arrival gives."""
        return self._not_before_last(now.time - max(0, self.delay), now)

    def _not_before_last(self, time: int, now: Moment) -> int:
        """A backlog's readings must not pile up on the last. They share the outage's rest."""
        if time > self.time or not (now.waited and max(self.arrival, self.time) < now.latest):
            return max(time, self.time)
        share = max(0, now.time - self.arrival) / (now.latest - self.arrival)
        return self.time + round(share * (now.latest - self.time))

    def _date(self, stamp: int, now: Moment, allowance: int, likeness: Likeness) -> Dated:
        if now.time < self.arrival - NEAR:  # it was the host's clock that was wrong
            self.stamp = self.time = self.arrival = NEVER
            self.offset = self.delay = self.delay_before = self.on_trial = 0
            self.batches = Batches()
        if self.offset and self._may_be_mended_unseen(stamp, now):
            self._keep(stamp, self._not_before_last(now.time, now), now)
            return Dated(self.time, guessed=True)
        if self.offset and self._is_mended(stamp, now):
            self.offset = 0
            self.stamp = NEVER
            if not now.waited:  # it may only be less wrong than it seemed
                self.batches.suspect(NEAR + self.batches.stride, now.time, may_be_pause=True)
        if stamp <= self.stamp:
            return self._stray(stamp, now, allowance, likeness)
        self.strays = 0
        time = stamp + self.offset
        if step := self._hidden_step(stamp, now):
            return self._undo_step(stamp, step, now)
        if time < FIRST_REAL_TIME:
            return self._reset(stamp, self._not_before_last(now.time, now), now, UNSET)
        if time < self.time - NEAR:
            return self._reset(stamp, self.expected(now), now, PUT_BACK)
        if time > now.latest + NEAR and not self._is_in_burst(time, now):
            if self.time > now.latest + FAR:
                return replace(self._reset(stamp, now.time, now, AHEAD), rewound=True)
            if time > self.expected(now) + NEAR or time > now.latest + FAR:
                return self._reset(stamp, self._not_before_last(now.time, now), now, AHEAD)
        if self.is_rough and self.offset and not now.waited:
            self.is_rough = False
            if time < now.time - NEAR:
                return self._reset(stamp, now.time, now, fault=None)
        if self._is_first_late(time, now, FAR + allowance):
            expected = self.expected(now)
            dated = self._reset(stamp, expected, now, fault=None)
            self.on_trial = expected - time
            return dated
        jumped = self._was_put_right(time, now)
        ordinary = min(FAR, NEAR + self.known_lag) if self.was_punctual else FAR
        in_doubt = self._note_lag(time, now, ordinary + allowance)
        if self.lag and self.lag.sightings >= (_SIGHTINGS if ordinary == FAR else 2):
            return self._reset(stamp, now.time, now, BEHIND)
        self.was_punctual |= not now.waited and now.time - time <= JITTER
        self._keep(stamp, max(time, self.time), now)
        # A batch of a clock that is ahead opens with times that could be true. Only its end tells.
        is_ahead, was_ahead = time > now.latest + NEAR, self.batches.last_lead > NEAR
        guessed = in_doubt or self.time != stamp or is_ahead or was_ahead
        fault = AHEAD if is_ahead and was_ahead and not self.offset else None
        return Dated(self.time, guessed, fault=fault, jumped=jumped)

    def _may_be_mended_unseen(self, stamp: int, now: Moment) -> bool:
        """In a slow sensor's backlog, a stamp may fit the outage with the offset and without."""
        is_slow = now.waited and now.time - self.arrival > NEAR and stamp > self.stamp
        return is_slow and now.earliest <= stamp <= now.latest

    def _is_mended(self, stamp: int, now: Moment) -> bool:
        time = stamp + self.offset
        if abs(stamp - now.time) <= min(NEAR, abs(time - now.time) + SECOND):
            return True
        is_seamless = abs(stamp - self.time) <= max(NEAR, min(FAR, abs(self.offset) // 4))
        if now.waited and is_seamless and 2 * abs(stamp - now.time) < abs(time - now.time):
            return True
        # A batch may run ahead of its arrival, but only by its own short intervals.
        lead = NEAR if time - self.time > NEAR else FAR
        has_jumped = not self.time - NEAR <= time <= now.latest + lead
        return has_jumped and self.time - FAR <= stamp <= now.latest + NEAR

    def _is_in_burst(self, time: int, now: Moment) -> bool:
        """Readings that come together keep their intervals, even if that runs ahead."""
        together = now.waited or now.time - self.arrival < SECOND
        return together and time - self.time <= _LONGEST_STRIDE

    def _is_first_late(self, time: int, now: Moment, ordinary: int) -> bool:
        """Whether a device that has never been very late now seems so."""
        is_new = self.stamp != NEVER and not self.lag and self.known_lag <= FAR
        return is_new and not now.waited and self.expected(now) - time > ordinary

    def _was_put_right(self, time: int, now: Moment) -> bool:
        """Whether readings that were always equally late, and so no backlog, are now punctual."""
        if not self.lag or self.known_lag > FAR or self.lag.highest - self.lag.lowest > JITTER:
            return False
        if self.lag.lowest <= self.batches.span:  # as any reading of a batch may be
            return False
        return not now.waited and now.time - time <= NEAR <= now.time - self.arrival

    def _stray(self, stamp: int, now: Moment, allowance: int, likeness: Likeness) -> Dated:
        """A repeat, or one that was just overtaken. Otherwise the clock is stuck or put back."""
        step_back = self.stamp - stamp
        repeated = likeness is Likeness.SAME and step_back > 0
        if not self.strays:
            self.strays_since = now.time if repeated else self.arrival
        self.strays += 1
        patience = max(JITTER, allowance) if step_back else JITTER
        goes_on = has_lasted = now.time - self.strays_since > patience
        if step_back:  # a reading that was overtaken comes soon after the one that overtook it
            is_apart = now.earliest - self.arrival > NEAR
            is_slow = self.batches.stride > FAR and step_back > NEAR
            may_be_true = repeated or not (is_apart or is_slow)
        else:  # readings do not keep coming through an outage under a time from before it
            may_be_true = stamp + self.offset + self.delay_before >= now.earliest - NEAR
        if now.waited and may_be_true and self.strays < _REPEATS_IN_A_BACKLOG:
            goes_on = False
        disputed = likeness is Likeness.CONTRARY and now.waited and has_lasted
        # A whole second can hold two values, but no instant can.
        if disputed and stamp % SECOND and now.time - self.arrival > NEAR:
            goes_on = True
        if step_back > patience and self._is_in_batch(now, step_back):
            self.batches.suspect(step_back, now.time, may_be_pause=False)
        if (step := self.batches.follow_stray(step_back, self.strays)) and not repeated:
            return self._undo_step(stamp, step, now)
        if not goes_on and (repeated or step_back <= FAR + allowance):
            time = stamp + self.offset if step_back else self.time
            guessed = time != stamp
            return Dated(time, guessed, not step_back, repeated=repeated, unchecked=disputed)
        if step_back:
            return self._reset(stamp, self.expected(now), now, PUT_BACK)
        # It may have stopped before its last reading, which then only seemed late.
        self.offset -= self.on_trial
        self.on_trial = 0
        if self.delay <= FAR + allowance:
            self.delay = min(self.delay, self.delay_before)
        self._keep(stamp, self.expected(now), now)
        is_plain = self.strays > 1 and self.time - (stamp + self.offset) > NEAR
        fault, postpones = STUCK if is_plain else None, disputed and self.strays == 1
        return Dated(self.time, True, fault=fault, unchecked=disputed, postpones=postpones)

    def _is_in_batch(self, now: Moment, step_back: int) -> bool:
        """Whether a step back comes with the readings before it, so arrival tells nothing."""
        is_together = now.waited or not self.batches.is_over(now.time)
        is_old = now.latest - self.time > (self.batches.closing_delay or 0) + JITTER
        is_odd = step_back > NEAR and self.batches.is_steady
        return is_together and (is_old or is_odd) and _is_live(self.time, now)

    def _hidden_step(self, stamp: int, now: Moment) -> int:
        """How far a reading in order shows its clock to have been put back earlier, or 0."""
        batches = self.batches
        is_gap = batches.is_gap(stamp - self.stamp)
        time, step = stamp + self.offset, NEAR + batches.stride
        is_break = is_gap or batches.opens_late(now.time, now.earliest - time, step)
        if stamp - self.stamp > step:
            batches.note_gap(self.time, now.time, now.time - time)
        elif batches.is_over(now.time) and not now.waited:
            batches.note_join(now.time - self.arrival, stamp - self.stamp)
        if not now.waited:
            batches.clear_if_usual(now.time, now.time - time)
        # A pause as long as the step leaves no gap. Only the batch's end shows it.
        is_unvouched = not now.waited and batches.is_late_start(now.time, now.time - time, step)
        if (is_break or is_unvouched) and batches.is_steady and _is_live(time, now):
            listening_since = now.time - (now.clock - now.broke_at)
            spans_outage = now.waited or self.arrival < listening_since
            batches.suspect(step, now.time, may_be_pause=not spans_outage)
        if batches.suspicion is None:
            return 0
        if is_gap:
            batches.gap_at = now.time
            batches.suspicion.has_hole |= not batches.is_over(now.time)
        batches.clear_if_fresh(now.latest - time)
        # A device that has paused may well end its batches late.
        return batches.follow_batch() if batches.is_over(now.time) and not is_break else 0

    def _undo_step(self, stamp: int, step: int, now: Moment) -> Dated:
        time = min(stamp + self.offset + step, now.latest)
        return self._reset(stamp, max(time, self.time), now, PUT_BACK)

    def _note_lag(self, time: int, now: Moment, ordinary: int) -> bool:
        """Whether the reading is so late that its clock may be behind."""
        lag = now.earliest - time
        if lag <= ordinary and now.waited:  # it may have come at any time in the outage
            return False
        if lag <= ordinary:
            if self.lag:
                self.known_lag = min(self.lag.highest, _WIDEST_ZONE_ERROR)
            self.lag = None
            return False
        if self.lag is None:
            self.lag = _Lag(lag, lag, now.latest, leeway=now.latest - now.earliest)
        elif not now.waited:
            self.lag.note(lag, now.time)
        could_be_its_zone = ordinary + self.known_lag < lag < _WIDEST_ZONE_ERROR
        return could_be_its_zone or self.lag.sightings > 1

    def _reset(self, stamp: int, time: int, now: Moment, fault: str | None) -> Dated:
        self.offset = time - stamp
        self.is_rough = now.waited
        self.strays = self.on_trial = 0
        self.lag = None
        if fault and self.batches.suspicion:
            self.batches.suspicion.provable_after = time
        self._keep(stamp, time, now)
        return Dated(time, guessed=True, fault=fault if abs(self.offset) > NEAR else None)

    def _keep(self, stamp: int, time: int, now: Moment) -> None:
        stride = 0 if self.stamp == NEVER else max(0, stamp - self.stamp)
        self.batches.note(stride, now.time, None if now.waited else now.time - time)
        self.stamp = stamp
        self.time = time
        self.arrival = now.time
        self.delay_before = self.delay
        self.delay = 0 if now.waited and time >= now.earliest - FAR else now.time - time


def _is_live(time: int, now: Moment) -> bool:
    """And no old recording, whose readings are never fresh."""
    return now.earliest - time <= _LONGEST_STRIDE
