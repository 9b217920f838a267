"""Finds a clock that was put back, where a device's readings come in batches.

Most readings of a batch are late anyway, but its last is fresh. A step back in the middle of one
may be only disorder, and a hole among steady readings may hide a step back. Either raises a
suspicion. A fresh reading clears it, and batches that keep ending late confirm it.
"""

import msgspec

from streamhmm.readings.times import SECOND

JITTER = 2 * SECOND
_STEADY = 3  # strides alike


class Batches(msgspec.Struct, array_like=True, gc=False):
    """The rhythm of one device's readings."""

    stride: int = 0  # between the two highest stamps
    alike: int = 0  # how many strides in a row were about that long
    delay: int | None = None  # of the last reading, if its arrival is known
    closing_delay: int = 0  # of the last reading before this batch
    suspected: int = 0  # the least by which the clock was put back, if it was
    usual_delay: int = 0  # the closing delay before that

    def note(self, stride: int, delay: int | None, begins_batch: bool) -> None:
        """A reading has come in order."""
        self.alike = self.alike + 1 if self._is_stride(stride) else 0
        self.stride = stride
        if begins_batch and self.delay is not None:
            self.closing_delay = self.delay
        self.delay = delay

    def suspect(self, step: int) -> None:
        if not self.suspected:
            self.suspected = step
            self.usual_delay = self.closing_delay

    def is_hole(self, stride: int) -> bool:
        return self.alike >= _STEADY and stride > 2 * self.stride + JITTER

    def clear_if_fresh(self, delay: int) -> None:
        if delay < self.usual_delay + self.suspected:
            self.suspected = 0

    def lasting_step(self) -> int:
        """As a batch begins: the step back, if the last two have ended equally late. Or else 0."""
        if not self.suspected or self.delay is None:
            return 0
        is_same = abs(self.delay - self.closing_delay) <= self.stride + JITTER
        is_late = self.closing_delay >= self.usual_delay + self.suspected
        return self.delay - self.usual_delay if is_same and is_late else 0

    def paced_step(self, step_back: int, strays: int) -> int:
        """The step back, if several readings have gone on from it at the usual pace. Or else 0."""
        step = self.suspected + self.stride
        last_stride = step - step_back - (strays - 1) * self.stride
        if not (self.suspected and self._is_stride(last_stride)):
            self.alike = 0
        return step if self.alike and strays > _STEADY else 0

    def _is_stride(self, stride: int) -> bool:
        return 4 * abs(stride - self.stride) <= self.stride
