"""Finds a clock that was put back, where a device's readings come in batches.

Most readings of a batch are late anyway, but its last is fresh. A step back in the middle of one
may be only disorder, and a gap among steady readings may hide a step back. Either raises a
suspicion. A fresh reading clears it, and batches that keep ending late confirm it.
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
    is_marked: bool  # false for a gap that the device left, which is most likely just a pause


class Batches(msgspec.Struct, array_like=True, gc=False):
    """The rhythm of one device's readings. A *stride* is the time from one to the next."""

    stride: int = 0
    alike: int = 0  # how many strides in a row were about that long
    began: int = NEVER  # when this batch's first reading arrived
    delay: int | None = None  # of the last reading, if its arrival is known
    closing_delay: int | None = None  # of the last reading before this batch
    suspicion: Suspicion | None = None

    @property
    def is_in_doubt(self) -> bool:
        return self.suspicion is not None and self.suspicion.is_marked

    def is_over(self, arrival: int) -> bool:
        return arrival - self.began > JITTER

    def note(self, stride: int, arrival: int, delay: int | None) -> None:
        """A reading has come in order."""
        self.alike = self.alike + 1 if self._is_stride(stride) else 0
        self.stride = stride
        if self.is_over(arrival):
            self.closing_delay = self._last_closing(arrival)
            self.began = arrival
        self.delay = delay

    def suspect(self, step: int, arrival: int, is_marked: bool) -> None:
        """With no batch to compare with, there is nothing to tell by."""
        usual_delay = self._last_closing(arrival)
        if usual_delay is not None and not self.is_in_doubt:
            self.suspicion = Suspicion(step, usual_delay, is_marked)

    def is_gap(self, stride: int) -> bool:
        return stride > 2 * self.stride + JITTER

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
        is_telling = suspicion.is_marked or self.is_steady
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

    def _last_closing(self, arrival: int) -> int | None:
        return (
            self.delay if self.is_over(arrival) and self.delay is not None else self.closing_delay
        )

    def _is_stride(self, stride: int) -> bool:
        return 4 * abs(stride - self.stride) <= self.stride
