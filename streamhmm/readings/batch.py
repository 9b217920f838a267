"""Many rows or steps of one stream, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive rows of one stream on their way into a stepper, or the steps that come out.

    A value is a number, a symbol's position, or NaN for none. In rows it may also be ABSENT.
    """

    times: Integers | None  # microseconds since 1970
    values: Floats  # [row, feature]
    begins: Flags  # true where a new sequence begins; never needed on a stream's first step
    stream: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def last(self, count: int) -> Self:
        times = None if self.times is None else self.times[-count:]
        return replace(self, times=times, values=self.values[-count:], begins=self.begins[-count:])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The parts end to end. It has times only if every part has."""
        times = [part.times for part in parts if part.times is not None]
        return cls(
            np.concatenate(times) if len(times) == len(parts) else None,
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.begins for part in parts]),
            parts[0].stream,
        )
