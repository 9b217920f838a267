"""The one way from readings to steps, for live streams, recordings, files and data frames."""

from collections.abc import Iterator
from math import nan

import msgspec
import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import ABSENT, FOR_EVER, LAST_READING, NEVER
from streamhmm.readings.batch import Batch
from streamhmm.readings.device_clock import Dated
from streamhmm.readings.grid import Grid, Steps
from streamhmm.readings.outcomes import Outcomes
from streamhmm.readings.publisher import Publisher
from streamhmm.readings.reading import Moment, Reading, is_same
from streamhmm.readings.timeline import Lull, Position, Step, Timeline


class Stored(msgspec.Struct, array_like=True, gc=False):
    """What a stepper keeps of a live stream."""

    publishers: dict[str, Publisher] | None = None
    grid_clock: list[int] | None = None
    grid_held: list[list[float]] | None = None
    position: Position | None = None


class OutOfOrder(Exception):
    """A row is older than the one before it. `time` is its own."""

    def __init__(self, time: int) -> None:
        self.time = time


class Stepper:
    """Turns one stream's readings into steps: on the grid that `rules` gives, or one for each.

    A file's rows come to `take_rows`, already in order. Live readings come to `take`, which drops
    retries and dates the rest; `next_step` then gives the steps that are complete.
    """

    __slots__ = ("_allowance", "_begun", "_grid", "_step", "_timeline", "_width", "publishers")

    def __init__(self, rules: Integers | None, features: int = 0, allowance: int = 0) -> None:
        self._grid = None if rules is None else Grid(rules)
        self._timeline = None if self._grid is None else Timeline(self._grid, allowance)
        self._width = features
        self._allowance = allowance
        self._step: Step | None = None  # off a grid, the last reading's
        self._begun = False
        self.publishers: dict[str, Publisher] | None = None  # by topic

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

    def take(self, reading: Reading, now: Moment, out: Outcomes) -> int | None:
        """The time that a live reading is given, or None if it is no reading after all."""
        if not reading.values:
            if (count := self._publisher(reading.topic).count) and reading.count is not None:
                count.pass_over(reading.count)
            return None
        timeline = self._timeline
        if timeline:
            self._listen(timeline, now)
        if reading.delivery.retained:
            out.outcomes["retained"] += 1
            return self._take_retained(timeline, reading, now) if timeline else None
        if reading.count is not None:
            publisher = self._publisher(reading.topic)
            if publisher.is_retry(reading, reading.count, now.time, out):
                out.outcomes["retry"] += 1
                return None
        if timeline:
            return self._offer(timeline, reading, now, out)
        time, guessed = now.time, False
        if reading.time is not None or reading.count is not None:
            dated = self._publisher(reading.topic).date(reading, now, self._allowance, 0, out)
            time, guessed = dated.time, dated.guessed
        if reading.time is None:
            guessed = guessed or now.doubtful or now.earliest < now.latest
        out.outcomes["estimated" if guessed else "on_time"] += 1
        if self._width:
            values = [nan] * self._width
            for position, value in reading.values:
                values[position] = value
            self._step = time, values, False, guessed
        return time

    def pass_time(self, now: Moment) -> None:
        """Let silence complete the steps that it can."""
        if self._timeline:
            self._listen(self._timeline, now)
            self._timeline.pass_time(now)

    def close(self) -> None:
        """Complete the steps that live readings have reached, and end the sequence."""
        if self._timeline:
            self._timeline.end(FOR_EVER)

    def next_step(self) -> Step | None:
        if self._timeline:
            return self._timeline.next_step()
        step, self._step = self._step, None
        return step

    def next_lull(self) -> Lull | None:
        """If the next steps are many, and no reading comes among them."""
        return self._timeline.next_lull() if self._timeline else None

    def is_guess(self, time: int, values: list[float]) -> bool:
        """Of a step in the last lull."""
        return self._timeline is not None and self._timeline.is_guess(time, values)

    @property
    def has_step(self) -> bool:
        return self._timeline.has_step if self._timeline else self._step is not None

    @property
    def has_ended(self) -> bool:
        """Whether the grid's sequence is over."""
        return self._timeline is not None and not self._timeline.running

    def due(self) -> int | None:
        """The clock at which silence completes the next step."""
        return self._timeline.due() if self._timeline else None

    def dump(self) -> Stored | None:
        if self._timeline is None:
            return Stored(self.publishers) if self.publishers else None
        grid = self._timeline.grid
        return Stored(self.publishers, grid.clock.tolist(), grid.held.tolist(), self._timeline.at)

    def load(self, stored: Stored) -> None:
        self.publishers = stored.publishers
        if self._timeline and stored.position:
            self._timeline.grid.clock[:] = stored.grid_clock
            self._timeline.grid.held[:] = stored.grid_held
            self._timeline.at = stored.position

    def _publisher(self, topic: str) -> Publisher:
        publishers = self.publishers = self.publishers or {}
        if topic not in publishers:
            # Each topic has its own, but not without bound: a wildcard may match any number.
            if len(publishers) > 2 * self._width + 8:
                del publishers[next(iter(publishers))]
            publishers[topic] = Publisher()
        return publishers[topic]

    def _listen(self, timeline: Timeline, now: Moment) -> None:
        if timeline.has_missed_time(now):
            publishers = (self.publishers or {}).values()
            timeline.listen(now, not all(publisher.queued for publisher in publishers))

    def _offer(self, timeline: Timeline, reading: Reading, now: Moment, out: Outcomes) -> int:
        publisher = self._publisher(reading.topic)
        publisher.note_delivery(reading, now)
        last = publisher.last
        dated = publisher.date(reading, now, self._allowance, timeline.grid.period, out)
        if dated.corrects is not None and last:
            earlier = Dated(dated.corrects, guessed=True, rewound=True)
            timeline.offer(earlier, last, now, None)
        if publisher.unproven and (dated.proves_after is not None or not dated.unproven):
            after = FOR_EVER if dated.proves_after is None else dated.proves_after
            timeline.prove(publisher.unproven, after, dated.time)
            publisher.unproven = None
        if dated.unproven:
            publisher.unproven = (publisher.unproven or set()) | dict(reading.values).keys()
        in_time = timeline.offer(dated, reading.values, now, reading.delivery.replay_speed)
        guessed = dated.guessed or dated.unchecked or (now.waited and reading.time is None)
        out.outcomes["estimated" if guessed else "on_time" if in_time else "late"] += 1
        return dated.time

    def _take_retained(self, timeline: Timeline, reading: Reading, now: Moment) -> int | None:
        """A retained copy is a reading only if it tells of a change that we missed."""
        publisher = self._publisher(reading.topic)
        held = {feature: timeline.latest_value(feature) for feature, _ in reading.values}
        for feature, value in reading.values:
            if held[feature] is None:
                timeline.grid.hold(feature, value, min(reading.time or now.time, now.time))
        same = all(is_same(held[feature], value) for feature, value in reading.values)
        if publisher.retained_is_news(reading, now) and not same:
            dated = publisher.date_retained(reading, now)
            timeline.offer(dated, reading.values, now, None)
            return dated.time
        if same:
            publisher.note_retained(reading)
            timeline.set_doubt(list(held), now.time, NEVER)
        return None
