"""Finds a clock that was put back, where a device's readings come in batches.

Most readings of a batch are late anyway, but its last is fresh. A step back in the middle of one
may be only disorder. Among steady readings, a gap or a batch that opens late may hide a step back.
Each raises a suspicion. A fresh reading clears it, and batches that keep ending late confirm it.
Meanwhile readings are *unproven*: their ticks wait for the verdict while they can, or are marked.
"""

import msgspec

from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import SECOND

JITTER = 2 * SECOND
_STEADY = 3  # strides alike


class Suspicion(msgspec.Struct, array_like=True, gc=False):
    """That a clock was put back."""

    step: int  # by this much at least
    usual_delay: int  # with which batches ended before
    is_pause: bool  # true for a gap that the device left. It may pause before its batches end, too


class Batches(msgspec.Struct, array_like=True, gc=False):
    """The rhythm of one device's readings. A *stride* is the time from one to the next."""

    stride: int = 0
    alike: int = 0  # how many strides in a row were about that long
    began: int = NEVER  # when this batch's first reading arrived
    delay: int | None = None  # of the last reading, if its arrival is known
    closing_delay: int | None = None  # of the last reading before this batch
    suspicion: Suspicion | None = None
    usual_delay: int | None = None  # the same, but for batches that ended in a pause
    opening_delay: int | None = None  # of this batch's first reading

    def is_over(self, arrival: int) -> bool:
        return arrival - self.began > JITTER

    def note(self, stride: int, arrival: int, delay: int | None) -> None:
        """A reading has come in order."""
        if self.is_over(arrival):
            self.began = arrival
            self.opening_delay = delay
            if self.delay is not None:
                self.closing_delay = self.delay
                self.usual_delay = self._least_delay() if self.is_gap(stride) else self.delay
        self.alike = self.alike + 1 if self._is_stride(stride) else 0
        self.stride = stride
        self.delay = delay

    def suspect(self, step: int, arrival: int, is_pause: bool) -> None:
        """With no batch to compare with, there is nothing to tell by."""
        usual_delay = self._least_delay() if self.is_over(arrival) else self.usual_delay
        if self.suspicion is None and usual_delay is not None:
            self.suspicion = Suspicion(step, usual_delay, is_pause)
        elif self.suspicion and self.suspicion.is_pause:
            self.suspicion = Suspicion(step, self.suspicion.usual_delay, is_pause)

    def is_gap(self, stride: int) -> bool:
        return stride > 2 * self.stride + JITTER

    def opens_late(self, arrival: int, delay: int, by: int) -> bool:
        before = self.opening_delay
        return before is not None and self.is_over(arrival) and delay > before + by

    @property
    def is_steady(self) -> bool:
        return self.alike >= _STEADY

    def clear_if_fresh(self, delay: int) -> None:
        if self.suspicion and delay < self.suspicion.usual_delay + self.suspicion.step:
            self.suspicion = None

    def lasting_step(self) -> int:
        """As a batch begins: the step back, if the last two have ended equally late. Or else 0."""
        suspicion = self.suspicion
        if suspicion is None or self.delay is None or self.closing_delay is None:
            return 0
        is_same = abs(self.delay - self.closing_delay) <= self.stride + JITTER
        is_late = self.closing_delay >= suspicion.usual_delay + suspicion.step
        is_telling = self.is_steady or not suspicion.is_pause
        return self.delay - suspicion.usual_delay if is_same and is_late and is_telling else 0

    def follow_stray(self, step_back: int, strays: int) -> int:
        """A reading is behind the newest, as `strays` in a row have been.

        Returns how far the clock was put back, if they have kept the usual pace. Or else 0.
        """
        if self.suspicion is None:
            self.alike = 0
            return 0
        # The first of them was the suspicion's step behind, and each since is a stride less so.
        before = self.suspicion.step - (strays - 2) * self.stride
        if not self._is_stride(before - step_back):
            self.alike = 0
        return self.suspicion.step + self.stride if self.alike and strays > _STEADY else 0

    def _least_delay(self) -> int | None:
        return min((d for d in (self.usual_delay, self.delay) if d is not None), default=None)

    def _is_stride(self, stride: int) -> bool:
        return 4 * abs(stride - self.stride) <= self.stride
