"""One stream's time grid, for files and live streams alike. `kernels/resample.py` has the rules."""

from collections.abc import Iterator

import numpy as np

from streamhmm.kernels import resample
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER, TIMES
from streamhmm.model.model import MAX_GAP_TICKS, Model
from streamhmm.readings.times import SECOND

Steps = tuple[Integers, Floats, Flags]  # times, values, and where a sequence begins
_CELLS = 1 << 18


def rules_for(period: float, gap: float | None, stale_after: list[float | None]) -> Integers:
    """By default the gap is an hour, or ten periods if that is more, and values last as long."""
    gap = gap or min(max(3600, 10 * period), MAX_GAP_TICKS * period)
    limits = [gap if limit is None else limit for limit in stale_after]
    return np.array([round(seconds * SECOND) for seconds in (period, gap, *limits)], np.int64)


def rules_of(model: Model) -> Integers | None:
    if model.period is None:
        return None
    return rules_for(
        model.period, model.gap, [(model.stale_after or {}).get(f) for f in model.features]
    )


class Grid:
    """The values that a stream holds, and its next tick."""

    __slots__ = ("clock", "held", "rules")

    def __init__(self, rules: Integers) -> None:
        self.rules = rules
        self.held = np.full(len(rules) - resample.LIMITS, np.nan)
        self.clock = np.full(TIMES + len(self.held), NEVER)
        self.clock[resample.RUNNING] = 0

    def advance(
        self, times: Integers, readings: Floats, until: int, room: int = 0
    ) -> Iterator[Steps]:
        """Take readings in time order, and close the ticks before `until`, `room` at a time."""
        room = room or max(1, _CELLS // len(self.held))
        made = room
        while made == room:
            steps = (
                np.empty(room, np.int64),
                np.empty((room, len(self.held))),
                np.empty(room, np.bool_),
            )
            taken, made = resample.tick(
                self.rules, self.clock, self.held, times, readings, until, *steps
            )
            times, readings = times[taken:], readings[taken:]
            if made:
                yield steps[0][:made], steps[1][:made], steps[2][:made]

    def finish(self) -> Iterator[Steps]:
        """Close the tick that the last reading falls in, as at the end of a file."""
        until = self.clock.item(resample.LAST_READING) + self.rules.item(resample.PERIOD)
        return self.advance(np.zeros(0, np.int64), np.zeros((0, len(self.held))), until, 2)
