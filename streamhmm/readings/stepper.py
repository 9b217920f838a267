"""The one way from readings to steps, for live streams, recordings, files and data frames."""

from collections.abc import Iterable, Iterator
from math import nan
from typing import Any

import msgspec
import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import ABSENT, LAST_READING
from streamhmm.readings import reorder, retries
from streamhmm.readings.batch import Batch
from streamhmm.readings.grid import Grid, Steps
from streamhmm.readings.outcomes import Outcomes, Refusal
from streamhmm.readings.reading import Reading
from streamhmm.readings.reorder import Timeline

Step = tuple[int, list[float], bool]  # its time, a value a feature, and whether a sequence begins


class OutOfOrder(Exception):
    """A row is older than the one before it. `time` is its own."""

    def __init__(self, time: int) -> None:
        self.time = time


class Stepper:
    """Turns one stream's readings into steps: on the grid that `rules` gives, or one for each.

    A file's rows come to `take_rows`, already in order. Live readings come to `take`, which drops
    retries and puts the rest in order; `steps` then gives the steps that are complete.
    """

    __slots__ = ("_allowance", "_begun", "_grid", "_ready", "_timeline", "_width", "counts")

    def __init__(self, rules: Integers | None, features: int = 0, allowance: int = 0) -> None:
        self._grid = None if rules is None else Grid(rules)
        self._timeline = None if self._grid is None else Timeline(self._grid, allowance)
        self._width = features
        self._allowance = allowance
        self._ready: list[Step] = []
        self._begun = False
        self.counts: dict[str, retries.Count] | None = None  # by topic

    def take_rows(self, rows: Batch) -> Iterator[Batch]:
        """The steps that these rows complete. On a grid, they need times, in rising order.

        Without a grid each row is a step, so a step's place in its batch is its row's.
        """
        absent = rows.values == ABSENT
        if self._grid is None:
            values = np.where(absent, np.nan, rows.values) if absent.any() else rows.values
            yield Batch(rows.times, np.ascontiguousarray(values), rows.begins, rows.stream)
            return
        assert rows.times is not None
        said = ~absent.all(axis=1)
        times = rows.times[said]
        back = np.diff(times, prepend=self._grid.clock[LAST_READING]) < 0
        if back.any():
            raise OutOfOrder(int(times[back.argmax()]))
        if len(times):
            for steps in self._grid.advance(times, rows.values[said], int(times[-1])):
                yield self._batch(steps, rows.stream)

    def finish(self, stream: str | None = None) -> Iterator[Batch]:
        """The steps that are still open at the end of the rows."""
        for steps in self._grid.finish() if self._grid else ():
            yield self._batch(steps, stream)

    def _batch(self, steps: Steps, stream: str | None) -> Batch:
        times, values, begins = steps
        begins[0] &= self._begun
        self._begun = True
        return Batch(times, values, begins, stream)

    def take(self, reading: Reading, arrival: int, clock: int, out: Outcomes) -> int | None:
        """The time that a live reading is given, or None if it is dropped."""
        if reading.count is not None and self._is_retry(reading, reading.count, out):
            out.outcomes["retry"] += 1
            return None
        if self._timeline is not None:
            return self._place(self._timeline, reading, arrival, clock, out)
        time = arrival if reading.time is None else reading.time
        if self._width:
            values = [nan] * self._width
            for position, value in reading.values:
                values[position] = value
            self._ready.append((time, values, False))
        out.outcomes[reorder.ON_TIME] += 1
        return time

    def take_retained(self, reading: Reading, arrival: int) -> None:
        """A retained message is no step, but on a grid it may give a value to hold."""
        if self._timeline:
            self._timeline.seed(arrival if reading.time is None else reading.time, reading.values)

    def steps(self, clock: int = 0) -> list[Step]:
        """The steps that readings have completed, and those that silence has by that clock."""
        if self._timeline:
            self._keep(self._timeline.advance(clock))
        ready, self._ready = self._ready, []
        return ready

    def close(self) -> list[Step]:
        """The steps that live readings have reached. The next reading begins a new sequence."""
        self._start_again()
        return self.steps()

    @property
    def has_ended(self) -> bool:
        """Whether silence has ended the sequence."""
        return self._timeline is not None and not self._timeline.running

    def due(self) -> int | None:
        """The clock at which silence completes the next step."""
        return self._timeline.due() if self._timeline else None

    def dump(self) -> list[Any] | None:
        return self._timeline.dump() if self._timeline else None

    def load(self, dumped: list[Any] | None) -> None:
        if self._timeline and dumped:
            self._timeline.load(dumped)

    def _place(
        self, timeline: Timeline, reading: Reading, arrival: int, clock: int, out: Outcomes
    ) -> int | None:
        time = timeline.time_of(arrival, clock) if reading.time is None else reading.time
        outcome, time = timeline.offer(time, reading.values, arrival, clock)
        out.outcomes[outcome] += 1
        if outcome == reorder.SET_BACK:
            self._start_again()
            assert self._timeline is not None
            self._timeline.offer(time, reading.values, arrival, clock)
        return None if outcome == reorder.BACKWARD else time

    def _start_again(self) -> None:
        if self._timeline and self._grid:
            self._keep(self._timeline.finish())
            self._grid = Grid(self._grid.rules)
            self._timeline = Timeline(self._grid, self._allowance)

    def _keep(self, ticks: Iterable[Steps]) -> None:
        for times, values, begins in ticks:
            self._ready += zip(times.tolist(), values.tolist(), begins.tolist(), strict=True)

    def _is_retry(self, reading: Reading, number: int, out: Outcomes) -> bool:
        counts = self.counts = self.counts or {}
        # Topics count separately, but not without bound: a wildcard may match any number of them.
        if reading.topic not in counts and len(counts) > 2 * self._width + 8:
            del counts[next(iter(counts))]
        content = msgspec.msgpack.encode((reading.values, reading.time))
        skipped, counts[reading.topic] = retries.follow(counts.get(reading.topic), number, content)
        if skipped > 0:
            cause = f"skips {skipped} messages, lost before they got here; this one was taken"
            out.report(reading.decoder, reading.topic, Refusal("gap", cause, reading.count_path))
        return skipped == retries.RETRY
