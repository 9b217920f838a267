"""One stream's time grid, for files and live streams alike. `kernels/resample.py` has the rules."""

from collections.abc import Iterator, Mapping

import numpy as np

from streamhmm.kernels import resample
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import FOR_EVER, LATEST, NEVER, NEXT_TICK, RUNNING, SHOWN, TIMES
from streamhmm.model.model import MAX_GAP_TICKS, Model
from streamhmm.model.scoring import scorer_of
from streamhmm.readings.times import SECOND

Steps = tuple[Integers, Floats, Flags]  # times, values, and where a sequence begins
_CELLS = 1 << 18
_NO_TIMES, _NO_ROWS = np.zeros(0, np.int64), np.zeros((0, 0))


def rules_for(
    period: float, gap: float | None, stale_after: Mapping[str, float], symbolic: Mapping[str, bool]
) -> Integers:
    """`symbolic` says of each feature, in order, whether its values are symbols.

    By default the gap is an hour, or ten periods if that is more. A number is held for as long as
    the gap, and a symbol until it is replaced.
    """
    gap = gap or min(max(3600, 10 * period), MAX_GAP_TICKS * period)
    rules = [round(period * SECOND), round(gap * SECOND)]
    for name, is_symbol in symbolic.items():
        if is_symbol and name not in stale_after:
            rules += [FOR_EVER, True]
        else:
            rules += [round(stale_after.get(name, gap) * SECOND), is_symbol]
    return np.array(rules, np.int64)


def with_label(rules: Integers) -> Integers:
    """The rules for one more column, whose latest value is held for ever."""
    return np.append(rules, [FOR_EVER, False])


def rules_of(model: Model) -> Integers | None:
    if model.period is None:
        return None
    symbolic = {feature.name: feature.symbols is not None for feature in scorer_of(model).features}
    return rules_for(model.period, model.gap, model.stale_after or {}, symbolic)


class Grid:
    """The values that a stream holds, and its next tick."""

    __slots__ = ("clock", "features", "gap", "held", "period", "rules")

    def __init__(self, rules: Integers) -> None:
        self.rules = rules
        self.period: int = rules.item(resample.PERIOD)
        self.gap: int = rules.item(resample.GAP)
        self.features = (len(rules) - resample.FEATURE_RULES) // 2
        self.held = np.full((3, self.features), np.nan)
        self.clock = np.full(TIMES + self.features, NEVER)
        self.clock[RUNNING] = 0

    @property
    def next_tick(self) -> int | None:
        """None between sequences."""
        return self.clock.item(NEXT_TICK) if self.clock.item(RUNNING) else None

    def tick_of(self, time: int) -> int:
        return time + -time % self.period

    def held_since(self, feature: int) -> int:
        return self.clock.item(TIMES + feature)  # type: ignore[no-any-return]

    def hold(self, feature: int, value: float, time: int) -> None:
        """Hold a value that is no reading: it starts no sequence, and is no pulse."""
        self.held[[LATEST, SHOWN], feature] = value
        self.clock[TIMES + feature] = time

    def stop(self, time: int) -> None:
        """End the sequence. The next may begin at `time`, so no held value stays newer."""
        self.clock[RUNNING] = 0
        np.minimum(self.clock[TIMES:], time, out=self.clock[TIMES:])

    def advance(
        self, times: Integers, readings: Floats, until: int, room: int = 0
    ) -> Iterator[Steps]:
        """Take readings in time order, and close the ticks before `until`, `room` at a time."""
        room = room or max(1, _CELLS // self.features)
        made = room
        while made == room:
            steps = (
                np.empty(room, np.int64),
                np.empty((room, self.features)),
                np.empty(room, np.bool_),
            )
            taken, made = resample.tick(
                self.rules, self.clock, self.held, times, readings, until, *steps
            )
            times, readings = times[taken:], readings[taken:]
            if made:
                yield steps[0][:made], steps[1][:made], steps[2][:made]

    def close_tick(
        self, times: list[int], rows: list[list[float]], tick: int
    ) -> tuple[list[float], bool] | None:
        """`advance` past one tick. If it is a step: its values, and whether a sequence begins."""
        given = (
            (np.array(times, np.int64), np.array(rows, np.float64))
            if times
            else (_NO_TIMES, _NO_ROWS)
        )
        step_time, values = np.empty(1, np.int64), np.empty((1, self.features))
        begins = np.empty(1, np.bool_)
        _, made = resample.tick(
            self.rules, self.clock, self.held, *given, tick + 1, step_time, values, begins
        )
        return (values.tolist()[0], begins.item()) if made else None

    def hold_until(self, until: int) -> tuple[Integers, Floats]:
        """The times and values of a running sequence's ticks before then, with no new reading."""
        room = (until - self.clock.item(NEXT_TICK)) // self.period + 2
        for times, values, _ in self.advance(_NO_TIMES, _NO_ROWS, until, room):
            return times, values
        return _NO_TIMES, _NO_ROWS

    def finish(self) -> Iterator[Steps]:
        """Close the tick that the last reading falls in, as at the end of a file."""
        until = self.clock.item(resample.LAST_READING) + self.period
        return self.advance(_NO_TIMES, _NO_ROWS, until, 2)
