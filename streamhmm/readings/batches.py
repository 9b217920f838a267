"""Finds a clock that was put back, where a device's readings come in batches.

Most readings of a batch are late anyway, but its last is fresh. So a batch that opens late raises
a suspicion, as does a gap, or a step back that may be only disorder. A fresh reading clears it, and
batches that keep ending late confirm it. Meanwhile readings are *unproven*: their ticks wait for
the verdict while they can, or are marked.
"""

import msgspec

from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import SECOND

JITTER = 2 * SECOND
NEAR = 10 * SECOND  # clocks this close agree
_STEADY = 3  # strides alike
# A delay has lasted after so many batches, and so many strides that a queue would have gained.
_LASTING_BATCHES, _LASTING_STRIDES = 4, 5


class Suspicion(msgspec.Struct, array_like=True, gc=False):
    """That a clock was put back."""

    step: int  # by this much at least
    usual_delay: int  # with which batches ended before
    may_be_pause: bool  # if so, the device may pause before its later batches end, too
    usual_opening: int | None  # the delay with which the batch before it opened
    # No fresh reading vouches for what came before a fault, or a gap that may have put it right.
    provable_after: int = NEVER
    level: int | None = None  # the delay with which batches have been ending, and since when
    level_since: int = 0
    level_batches: int = 0
    has_hole: bool = False  # whether a batch had a gap inside it
    step_back: int = 0  # how far the last reading that was behind the newest was so

    def fits(self, delay: int) -> bool:
        """Whether a reading is as late as such a clock would make it."""
        return delay >= self.usual_delay + self.step


class Batches(msgspec.Struct, array_like=True, gc=False):
    """The rhythm of one device's readings. A *stride* is the time from one to the next."""

    stride: int = 0
    alike: int = 0  # goes up with each stride of about that length, and down with each other
    began: int = NEVER  # when this batch's first reading arrived
    delay: int | None = None  # of the last reading, if its arrival is known
    closing_delay: int | None = None  # of the last reading before this batch
    suspicion: Suspicion | None = None
    usual_delay: int | None = None  # the same, but for batches that ended in a pause
    opening_delay: int | None = None  # of this batch's first reading
    gap_at: int = NEVER  # when the last suspicious gap arrived
    span: int = 0  # from a whole batch's first reading to its last
    unjoined: int = 0  # batches in a row that opened after a gap
    # True after a gap in which its clock may have jumped ahead, which makes readings look fresh.
    is_adrift: bool = False

    def is_over(self, arrival: int) -> bool:
        return arrival - self.began > JITTER

    def note(self, stride: int, arrival: int, delay: int | None) -> None:
        """A reading has come in order."""
        if self.is_over(arrival):
            self.began = arrival
            self.opening_delay = delay
            if self.delay is not None:
                self.closing_delay = self.delay
                ended_late = self.suspicion is not None and self.suspicion.fits(self.delay)
                is_unusual = self.is_gap(stride) or ended_late
                self.usual_delay = self._least_delay() if is_unusual else self.delay
        self.delay = delay
        if self._is_stride(stride):
            self.alike, self.stride = min(self.alike + 1, 2 * _STEADY), stride
        elif self.is_steady:  # a lost reading or a pause leaves the rhythm as it was
            self.alike -= 1
        else:
            self.alike, self.stride = 0, stride

    def suspect(self, step: int, arrival: int, may_be_pause: bool) -> None:
        """With no batch to compare with, there is nothing to tell by."""
        usual_delay = self._least_delay() if self.is_over(arrival) else self.usual_delay
        if self.suspicion is None and usual_delay is not None:
            self.suspicion = Suspicion(step, max(0, usual_delay), may_be_pause, self.opening_delay)
        elif self.suspicion and self.suspicion.may_be_pause:
            self.suspicion.step, self.suspicion.may_be_pause = step, may_be_pause

    def note_gap(self, after: int, arrival: int, delay: int) -> None:
        """It may be a clock put right, unless it follows a whole batch that opened as usual."""
        self.unjoined += self.is_over(arrival)
        if self.unjoined > _LASTING_BATCHES:  # such gaps are its habit now
            self.span = 0
        room = self.span + (self.usual_delay or 0) - delay  # to have jumped by
        self.is_adrift = self.span > NEAR and room > NEAR + self.stride
        if not (suspicion := self.suspicion):
            return
        follows_whole_batch = self.is_over(arrival) and not suspicion.has_hole
        if not (follows_whole_batch and self._opens_as_usual(self.opening_delay, suspicion)):
            suspicion.provable_after = after

    def note_join(self, wait: int, stride: int) -> None:
        """A batch goes on where the last one ended, so that one's last delay was its clock's."""
        self.span, self.unjoined, self.is_adrift = wait - stride, 0, False
        if self.delay is not None:
            self.clear_if_fresh(self.delay)

    def is_gap(self, stride: int) -> bool:
        return stride > 2 * self.stride + JITTER

    def is_late_start(self, arrival: int, delay: int, by: int) -> bool:
        """Whether a batch opens, and its reading is later than those that batches end with."""
        usual = self._least_delay()
        is_new = self.suspicion is None and self.is_over(arrival)
        return is_new and usual is not None and delay >= max(0, usual) + by

    def opens_late(self, arrival: int, delay: int, by: int) -> bool:
        before = self.opening_delay
        return before is not None and self.is_over(arrival) and delay > before + by

    @property
    def is_steady(self) -> bool:
        return self.alike >= _STEADY

    @property
    def longest_delay(self) -> int:
        """A reading that was any older would have come with the batch before."""
        return self.span + self.stride + max(0, self.usual_delay or 0)

    @property
    def last_lead(self) -> int:
        """How far the batch before this one ended ahead of its arrival."""
        return -(self.closing_delay or 0)

    def clear_if_fresh(self, delay: int) -> None:
        if self.suspicion and not (self.is_adrift or self.suspicion.fits(delay)):
            self.suspicion = None

    def clear_if_usual(self, arrival: int, delay: int) -> None:
        """The next batch opens as they always did, so the last only ended in a pause."""
        suspicion = self.suspicion
        if not suspicion or suspicion.step_back or not self.is_over(arrival):
            return
        if self._opens_as_usual(delay, suspicion):
            self.opening_delay = suspicion.usual_opening  # for the next one to go by
            self.suspicion = None

    def follow_batch(self) -> int:
        """A batch has ended. Returns the step back, if they keep ending equally late. Or else 0."""
        suspicion = self.suspicion
        if suspicion is None or self.delay is None:
            return 0
        leeway = self.stride + JITTER
        if suspicion.level is None or abs(self.delay - suspicion.level) > leeway:
            suspicion.level, suspicion.level_since = self.delay, self.began
            suspicion.level_batches = 0
        suspicion.level_batches += 1
        has_lasted = (
            suspicion.level_batches >= _LASTING_BATCHES
            and self.began - suspicion.level_since >= _LASTING_STRIDES * leeway
        )
        is_telling = self.is_steady or not suspicion.may_be_pause
        is_put_back = has_lasted and is_telling and suspicion.fits(suspicion.level)
        return self.delay - suspicion.usual_delay if is_put_back else 0

    def follow_stray(self, step_back: int, strays: int) -> int:
        """A reading is behind the newest, as `strays` in a row have been.

        Returns how far the clock was put back, if they have kept the usual pace. Or else 0.
        """
        if self.suspicion is None:
            self.alike = max(0, self.alike - 1)
            return 0
        stride = self.suspicion.step_back - step_back
        self.suspicion.step_back = step_back
        if strays > 1 and not self._is_stride(stride):
            was_lost = stride > self.stride and self.is_steady
            self.alike = self.alike - 1 if was_lost else 0
        return self.suspicion.step + self.stride if self.alike and strays > _STEADY else 0

    def _opens_as_usual(self, delay: int | None, suspicion: Suspicion) -> bool:
        if delay is None or suspicion.usual_opening is None:
            return False
        return abs(delay - suspicion.usual_opening) < min(self.stride + JITTER, suspicion.step)

    def _least_delay(self) -> int | None:
        return min((d for d in (self.usual_delay, self.delay) if d is not None), default=None)

    def _is_stride(self, stride: int) -> bool:
        return 4 * abs(stride - self.stride) <= self.stride
