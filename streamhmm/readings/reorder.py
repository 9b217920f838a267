"""A live stream's readings on their way to the grid: out of order, repeated, late, or not coming.

There are two clocks. *Time* is the stream's own, from its payloads or their arrival. The *clock*
is the service's, and runs only while it is connected and caught up. Silence moves time on from the
newest reading at the clock's pace. A tick closes when time has passed it by the allowance.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamhmm.kernels.resample import ABSENT, GAP, NEVER, NEXT_TICK, PERIOD, RUNNING, TIMES
from streamhmm.readings.grid import Grid, Steps
from streamhmm.readings.reading import Values

ON_TIME, REPEATED, LATE, BACKWARD = "on_time", "repeated", "late", "backward"
SET_BACK = "set_back"  # the device's clock has been put back: start again with a new timeline
AHEAD = "ahead"  # one leap into the future: its value is taken, and its time is not
_PATIENCE = 3  # strays in a row that show that a clock has really been changed
_JITTER = 5_000_000


class Timeline:
    """Holds live readings until their tick closes, and then gives them to the grid in order."""

    __slots__ = (
        "_allowance",
        "_closed",
        "_grid",
        "_heard",
        "_lead",
        "_newest",
        "_strays",
        "_waiting",
    )

    def __init__(self, grid: Grid, allowance: int) -> None:
        self._grid, self._allowance = grid, allowance
        self._newest = self._closed = NEVER  # ticks before `_closed` take no more readings
        self._heard = self._lead = 0  # the clock at the newest time, and its lead on its arrival
        self._strays = 0  # readings in a row that leapt ahead, or, if negative, back
        self._waiting: dict[tuple[int, int], tuple[int, float]] = {}  # by tick and feature

    @property
    def running(self) -> bool:
        return bool(self._waiting or self._grid.clock.item(RUNNING))

    def seed(self, time: int, values: Values) -> None:
        """Hold values for features that have never had one. It starts no sequence."""
        for feature, value in values:
            if self._grid.clock[TIMES + feature] == NEVER:
                self._grid.held[feature], self._grid.clock[TIMES + feature] = value, time

    def time_of(self, arrival: int, clock: int) -> int:
        """An arrival's time. If the wall clock has slipped back, the stream's runs on."""
        if arrival >= self._newest and arrival >= self._closed:
            return arrival
        return max(self._closed, self._newest + max(0, clock - self._heard))

    def offer(self, time: int, values: Values, arrival: int, clock: int) -> tuple[str, int]:
        """Take a reading. Returns what became of it, and the time that it was given."""
        rules, running, outcome = self._grid.rules, self.running, ON_TIME
        slack = rules.item(PERIOD) + self._allowance + _JITTER
        # While the newest time is itself in the future, a smaller step back may be a correction.
        reach = slack if self._newest > arrival + slack else rules.item(GAP)
        if time < self._newest - reach if running else time <= self._newest:
            self._strays = min(self._strays, 0) - 1
            return SET_BACK if -self._strays >= _PATIENCE else BACKWARD, time
        leaps = (
            running
            and time > max(arrival, self._newest) + slack
            and time > arrival + self._lead + slack
        )
        self._strays = max(self._strays, 0) + 1 if leaps else 0
        if 0 < self._strays < _PATIENCE:
            time, outcome = max(self._newest, arrival + self._lead), AHEAD
        if not running:
            self._closed = NEVER
        if time > self._newest:
            self._newest, self._heard, self._lead = time, clock, time - arrival
        tick = time + -time % rules.item(PERIOD)
        if tick < self._closed:
            # Too late for its own tick, but later ones should still have the latest value.
            held_since = self._grid.clock[TIMES:]
            values, outcome = [(f, v) for f, v in values if time >= held_since[f]], LATE
            tick = NEVER
        for feature, value in values:
            earlier = self._waiting.get((tick, feature), (NEVER,))[0]
            if time == earlier and outcome == ON_TIME:
                outcome = REPEATED
            if time >= earlier:
                self._waiting[tick, feature] = time, value
        return outcome if values else BACKWARD, time

    def due(self) -> int | None:
        """The clock at which silence closes the next tick."""
        if self._grid.clock.item(RUNNING):
            tick = self._grid.clock.item(NEXT_TICK)
        elif self._waiting:
            tick = min(self._waiting)[0]
        else:
            return None
        return self._heard + tick + self._allowance + 1 - self._newest  # type: ignore[no-any-return]

    def advance(self, clock: int) -> Iterator[Steps]:
        """The ticks that have closed by now."""
        until = self._newest + max(0, clock - self._heard) - self._allowance
        due = self.due()
        self._closed = max(self._closed, until)
        return (
            self._release(until) if due is not None and due <= max(clock, self._heard) else iter(())
        )

    def finish(self) -> Iterator[Steps]:
        """Every tick that a reading has reached, with no wait for more."""
        return self._release(self._newest + self._grid.rules.item(PERIOD))

    def _release(self, until: int) -> Iterator[Steps]:
        ready = sorted(
            (self._waiting.pop(at), at[1]) for at in list(self._waiting) if at[0] < until
        )
        times = np.array([time for (time, _), _ in ready], np.int64)
        readings = np.full((len(ready), len(self._grid.held)), ABSENT)
        for row, ((_, value), feature) in enumerate(ready):
            readings[row, feature] = value
        return self._grid.advance(times, readings, until, room=16)

    def dump(self) -> list[Any]:
        waiting = [(*at, *reading) for at, reading in self._waiting.items()]
        numbers = [self._newest, self._closed, self._heard, self._lead, self._strays]
        return [self._grid.clock.tolist(), self._grid.held.tolist(), waiting, *numbers]

    def load(self, dumped: list[Any]) -> None:
        self._grid.clock[:], self._grid.held[:], waiting, *numbers = dumped
        self._waiting = {(tick, feature): (time, value) for tick, feature, time, value in waiting}
        self._newest, self._closed, self._heard, self._lead, self._strays = numbers
