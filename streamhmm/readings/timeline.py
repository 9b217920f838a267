"""A live stream's readings on their way to the grid, and the silences between them.

- A tick closes when a later reading, or silence, has passed it by long enough for stragglers.
- Silence counts only while the service listens. The ticks of an outage are filled and marked, or,
  if it outlasts the gap, the sequence ends where it began.
- A tick is also marked while it holds a value whose time, or whose truth, is a guess.
"""

from bisect import insort
from math import isnan
from operator import itemgetter

import msgspec

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import ABSENT, FOR_EVER, LATEST, NEVER
from streamhmm.readings.batches import NEAR
from streamhmm.readings.device_clock import BEHIND, FAR, STUCK, Dated
from streamhmm.readings.grid import Grid
from streamhmm.readings.reading import Moment, Values
from streamhmm.readings.times import SECOND

# A step's time, a value for each feature, whether a sequence begins, and whether it is a guess.
Step = tuple[int, list[float], bool, bool]
# A time, values, the last tick at which they are a guess, and whether that may yet be lifted.
# A value that is ABSENT is no reading: it only says that of the value that is held.
Entry = tuple[int, Values, int, bool]
# Steps with no reading among them: their times and values.
Lull = tuple[Integers, Floats]

_SHORTEST_LULL, _LONGEST_LULL = 16, 1000  # ticks
_LONGEST_DOUBTFUL_WAIT = 15 * FAR
_MOST_HELD = 1000  # readings of a backlog, whose ticks wait for a verdict on their clock
_UNTIL_PROVED = FOR_EVER - 1  # as the end of a doubt
_time_of = itemgetter(0)  # an entry


class Peak(msgspec.Struct, array_like=True, gc=False):
    """The longest of the recent delays.

    It lasts for some readings, some batches of them, and a few times its length.
    """

    newer: int = 0
    older: int = 0
    since: int = 0
    readings: int = 0
    arrivals: int = 0  # readings within a second of each other count as one
    last_arrival: int = 0

    def note(self, delay: int, clock: int) -> None:
        self.readings += 1
        if clock - self.last_arrival >= SECOND:
            self.arrivals += 1
            self.last_arrival = clock
        has_seen_enough = self.readings > 16 and self.arrivals > 3
        if has_seen_enough and clock - self.since > 3 * max(self.newer, self.older):
            self.older, self.newer = self.newer, 0
            self.since, self.readings, self.arrivals = clock, 0, 0
        self.newer = max(self.newer, delay)

    def wait(self, least: int, most: int) -> int:
        peak = max(self.newer, self.older)
        return least if peak <= least else max(least, min(2 * peak, most))


class Position(msgspec.Struct, array_like=True, gc=False):
    """All that a timeline stores, besides its grid."""

    guessed_until: list[int]  # by feature: the last tick at which its held value is a guess
    newest: int = NEVER  # the time of the newest reading
    closed: int = NEVER  # ticks before this take no more readings
    present: int = NEVER  # the stream's time when the service's clock was `heard`
    heard: int = 0
    pace: float = 1.0  # how fast silence moves it on, which is less for a slow replay
    lag: int = 0  # how far the stream's time is behind the host's
    unheard: int = 0  # as in the last moment at which it was up to date
    losses: int = 0
    outage_from: int | None = None  # while it has an outage to get over
    has_backlog: bool = False
    unknown: list[tuple[int, int]] = []  # spans of open ticks that nothing vouches for
    waiting: list[Entry] = []
    ready: list[Step] = []  # the last ticks of a sequence that was ended early
    disorder: Peak = msgspec.field(default_factory=Peak)  # of readings, behind the newest
    lateness: Peak = msgspec.field(default_factory=Peak)  # of readings, behind the present
    provable: int = NEVER  # the time of the newest entry whose guess may yet be lifted


class Timeline:
    """Holds live readings until their tick closes, and then gives them to the grid in order."""

    __slots__ = ("_allowance", "_longest_wait", "at", "grid")

    def __init__(self, grid: Grid, allowance: int) -> None:
        self.grid = grid
        self.at = Position([NEVER] * grid.features)
        self._allowance = allowance
        self._longest_wait = max(grid.gap, _LONGEST_DOUBTFUL_WAIT)

    @property
    def running(self) -> bool:
        return bool(self.at.ready) or self._next_tick() is not None

    @property
    def has_step(self) -> bool:
        tick = self._next_tick()
        return bool(self.at.ready) or (tick is not None and tick < self.at.closed)

    def due(self) -> int | None:
        """The clock at which silence closes the next tick."""
        at, tick = self.at, self._next_tick()
        if self.has_step:
            return at.heard
        if tick is None:
            return None
        return at.heard + int((tick + self._wait_in_silence() - at.present) / at.pace) + 2

    def offer(self, dated: Dated, values: Values, now: Moment, speed: float | None) -> bool:
        """Take a reading. Returns whether it came in time for its own tick."""
        at, time = self.at, dated.time
        if dated.repeated:
            return False
        if dated.fault in (BEHIND, STUCK) or dated.jumped:  # its delays were really its clock's
            at.disorder, at.lateness = Peak(), Peak()
        if now.waited:
            self._meet_backlog(dated, now)
        if self._next_tick() is None and (time > at.newest or speed or dated.in_order):
            self._begin(time)
        else:
            self._learn_delay(dated, now)
            if self._breaks_off(dated, now, is_replay=bool(speed)):
                # If its clock was behind, the held values did last until now.
                was_behind = (dated.fault or dated.jumped) and time > at.newest
                lasted = self._present(now.clock) if was_behind else NEVER
                self.end(min(time, at.newest), through=lasted)
            elif dated.doubts_from is not None:
                doubt = [(feature, ABSENT) for feature, _ in values]
                self._hold((dated.doubts_from, doubt, _UNTIL_PROVED, True))
        if dated.postpones and time > at.newest + 2 * self.grid.period:
            self._postpone_newest()
        if dated.fault or (dated.guessed and dated.unproven):
            self._mark_unknown(at.newest, time)
        if dated.guessed and time > now.latest + NEAR >= at.newest and self.running:
            at.unknown.append((NEVER, time))  # its batch was ahead all along
        if dated.unchecked:
            self.set_doubt([feature for feature, _ in values], at.newest, now.latest)
        in_time = self.grid.tick_of(time) >= at.closed
        # A reading that is too late in a backlog may belong anywhere in the outage.
        guessed_until = FOR_EVER if dated.guessed or (now.waited and not in_time) else NEVER
        if dated.unchecked or (now.waited and time == now.time):
            guessed_until = max(guessed_until, now.latest)
        # Whatever its clock says, a reading was taken before it arrived.
        is_provable = dated.unproven and in_time and guessed_until == NEVER
        if dated.unproven:
            guessed_until = max(guessed_until, now.latest)
        if not in_time and dated.in_order:
            time = max(time, at.closed - self.grid.period)
        elif not in_time:
            values = [(f, value) for f, value in values if time >= self.grid.held_since(f)]
        if values:
            self._hold((time, values, guessed_until, is_provable))
        if time >= at.newest:
            self._move_to(time, now, speed)
            # The verdict may be on this clock, or on that of another of the stream's devices.
            awaits_verdict = dated.holds or at.provable > at.closed
            if not awaits_verdict or (now.waited and len(at.waiting) > _MOST_HELD):
                at.closed = max(
                    at.closed, time - at.disorder.wait(self._allowance, self._longest_wait)
                )
            if dated.guessed:  # silence must not close ticks that are still to come
                at.present = min(time, now.latest)
        return in_time

    def has_missed_time(self, now: Moment) -> bool:
        """Whether an outage or a jump of the host's clock has come since the last `listen`."""
        return now.unheard != self.at.unheard or self.at.outage_from is not None or now.waited

    def listen(self, now: Moment, loses_messages: bool) -> None:
        """Take note of that."""
        at = self.at
        if at.outage_from is None:
            at.outage_from = self._present(now.broke_at)
            at.has_backlog = False
            if loses_messages:
                self.set_doubt(range(self.grid.features), at.outage_from, FOR_EVER)
        if now.losses != at.losses:
            at.losses = now.losses
            since = max(at.outage_from, at.newest) if at.has_backlog else at.outage_from
            self.set_doubt(range(self.grid.features), since, FOR_EVER)
        if not now.waited:
            self._resume(at.outage_from, now)

    def pass_time(self, now: Moment) -> None:
        """Close the ticks that silence has closed."""
        at = self.at
        at.closed = max(at.closed, self._present(now.clock) - self._wait_in_silence())

    def set_doubt(self, features: range | list[int], time: int, until: int) -> None:
        """From `time` on, those features' held values are a guess up to the tick `until`."""
        if self._next_tick() is None:
            for feature in features:
                self._doubt(feature, until)
        else:
            self._hold((time, [(f, ABSENT) for f in features], until, False))

    def prove(self, features: set[int], after: int, verdict_at: int) -> None:
        """Those features' unproven readings since then were right. Earlier ones stay a guess."""
        limits, waiting = self.at.guessed_until, []
        for feature in features:
            if limits[feature] == _UNTIL_PROVED:
                limits[feature] = NEVER if self.grid.held_since(feature) > after else verdict_at
        for entry in self.at.waiting:
            time, values, until, is_provable = entry
            feature, value = values[0]
            if not (is_provable and feature in features):
                waiting.append(entry)
            elif time <= after:
                waiting.append((time, values, verdict_at if value == ABSENT else until, False))
            elif value != ABSENT:
                waiting.append((time, values, NEVER, False))
        self.at.waiting = waiting
        self.at.provable = max((time for time, *_, provable in waiting if provable), default=NEVER)

    def latest_value(self, feature: int) -> float | None:
        """None if the feature has never had one."""
        for _, values, _, _ in reversed(self.at.waiting):
            if (value := dict(values).get(feature, ABSENT)) != ABSENT:
                return value  # type: ignore[no-any-return]
        if self.grid.held_since(feature) == NEVER:
            return None
        return self.grid.held.item(LATEST, feature)  # type: ignore[no-any-return]

    def next_step(self) -> Step | None:
        return self.at.ready.pop(0) if self.at.ready else self._close_tick()

    def next_lull(self) -> Lull | None:
        """Many closed ticks at once, as far as the next reading or change in what is a guess."""
        at, tick = self.at, self.grid.next_tick
        if tick is None or at.ready or at.closed - tick < _SHORTEST_LULL * self.grid.period:
            return None
        edges = [at.closed, *(edge + 1 for edge in at.guessed_until if edge >= tick)]
        edges += [edge for span in at.unknown for edge in span if edge >= tick]
        edges += [time for time, _, _, _ in at.waiting[:1]]
        until = min(*edges, tick + _LONGEST_LULL * self.grid.period)
        if until - tick < _SHORTEST_LULL * self.grid.period:
            return None
        times, values = self.grid.hold_until(until)
        return (times, values) if len(times) else None

    def end(self, next_start: int, through: int = NEVER) -> None:
        """End the sequence at its newest reading's tick, or at `through` if that is later."""
        at = self.at
        at.closed = max(at.closed, through + 1, self.grid.tick_of(at.newest) + 1)
        while step := self._close_tick():
            at.ready.append(step)
        self._take_readings(len(at.waiting))  # only doubts are left
        self.grid.stop(next_start)
        self._begin(next_start)

    def _hold(self, entry: Entry) -> None:
        time, _, _, is_provable = entry
        insort(self.at.waiting, entry, key=_time_of)
        if is_provable:
            self.at.provable = max(self.at.provable, time)

    def _postpone_newest(self) -> None:
        """By one tick, so that it cannot hide the reading before it."""
        at = self.at
        later = at.newest + self.grid.period
        for position, (time, values, _, _) in enumerate(at.waiting):
            if time == at.newest and values[0][1] != ABSENT:
                at.waiting[position] = later, values, FOR_EVER, False
        at.waiting.sort(key=_time_of)
        at.newest = later

    def _doubt(self, feature: int, until: int) -> None:
        """NEVER confirms the held value. One doubt does not cut another short."""
        limits = self.at.guessed_until
        limits[feature] = NEVER if until == NEVER else max(limits[feature], until)

    def _begin(self, time: int) -> None:
        at = self.at
        at.newest = at.closed = at.provable = NEVER
        at.unknown = []
        self.grid.stop(time)

    def _next_tick(self) -> int | None:
        tick = self.grid.next_tick
        if tick is None and self.at.waiting:
            return self.grid.tick_of(self.at.waiting[0][0])
        return tick

    def _present(self, clock: int) -> int:
        at = self.at
        return at.present + int(max(0, clock - at.heard) * at.pace)

    def _wait_in_silence(self) -> int:
        return self.at.lateness.wait(self._allowance, self._longest_wait)

    def _learn_delay(self, dated: Dated, now: Moment) -> None:
        at = self.at
        delay = self._present(now.clock) - dated.time
        if dated.guessed and not now.waited:  # a batch that runs ahead shows how long batches are
            delay = max(delay, dated.time - now.latest)
        elif dated.unproven and not now.waited:  # its verdict may be a whole batch away
            delay = max(delay, now.latest - dated.time)
        if not (dated.rewound or (dated.guessed and delay > _LONGEST_DOUBTFUL_WAIT)):
            at.disorder.note(at.newest - dated.time, now.clock)
            at.lateness.note(delay, now.clock)

    def _breaks_off(self, dated: Dated, now: Moment, is_replay: bool) -> bool:
        """Whether a reading is too far from the stream's time to be in the same sequence."""
        at, time = self.at, dated.time
        if dated.rewound or (is_replay and time < at.newest - self._allowance):
            if dated.fault or is_replay:
                at.disorder, at.lateness = Peak(), Peak()
            return True
        is_set = dated.fault or dated.jumped
        if is_set and not now.waited and time > self._present(now.clock) + FAR:
            return True
        # What seemed a long silence was readings held up on the way. They are decoded afresh.
        return dated.in_order and at.newest <= time < at.closed - FAR

    def _move_to(self, time: int, now: Moment, speed: float | None) -> None:
        at = self.at
        at.newest = at.present = time
        at.heard = now.clock
        at.pace = min(1.0, speed or 1.0)
        if speed:
            at.lag = FOR_EVER
        elif now.waited and time >= now.earliest - NEAR - self._wait_in_silence():
            at.lag = min(at.lag, now.latest - time)  # it was only the outage that made it late
        else:
            at.lag = now.latest - time

    def _meet_backlog(self, dated: Dated, now: Moment) -> None:
        """A backlog vouches for the silences between its readings, but not before its first."""
        at = self.at
        if at.has_backlog or at.outage_from is None:
            return
        at.has_backlog = True
        # It may start before the outage did, if the host's clock has lost time.
        is_apart = not -NEAR <= dated.time - at.outage_from <= self.grid.gap
        if dated.time == now.time and is_apart:
            self._end_at_outage(dated.time, at.outage_from)
            at.outage_from = dated.time
        elif at.lag <= FAR + self._allowance:
            self._mark_unknown(at.outage_from, dated.time)

    def _resume(self, outage_from: int, now: Moment) -> None:
        """Bring the stream's time up to the host's, once any backlog has been read."""
        at = self.at
        went_back = now.unheard < at.unheard
        at.outage_from = None
        at.unheard = now.unheard
        if self._next_tick() is None or at.lag > FAR + self._allowance:
            return  # an old recording has a time of its own
        last_known = max(outage_from, at.newest)
        present = now.time - max(0, at.lag)
        resumed_at = present - (now.clock - now.broke_at)
        leeway = self.grid.period if went_back else 2 * FAR
        if last_known > now.time + leeway or resumed_at - last_known > self.grid.gap:
            self._end_at_outage(present, outage_from)
        elif present > self._present(now.clock):
            self._mark_unknown(outage_from, resumed_at)
            at.present, at.heard = present, now.clock

    def _end_at_outage(self, next_start: int, outage_from: int) -> None:
        """Its last ticks were still waiting for late readings, which may have been lost."""
        self._mark_unknown(outage_from, outage_from + 1)
        self.end(next_start, through=outage_from)

    def _mark_unknown(self, start: int, end: int) -> None:
        """Mark the ticks between two times, but for one that has a reading of its own."""
        start = max(start - self._wait_in_silence(), self.grid.tick_of(self.at.newest))
        if start < end and self.running:
            self.at.unknown.append((start, end))

    def _close_tick(self) -> Step | None:
        at = self.at
        while (tick := self._next_tick()) is not None and tick < at.closed:
            count = 0
            while count < len(at.waiting) and at.waiting[count][0] <= tick:
                count += 1
            times, rows = self._take_readings(count)
            if step := self.grid.close_tick(times, rows, tick):
                held, begins = step
                return tick, held, begins, self.is_guess(tick, held)
        return None

    def _take_readings(self, count: int) -> tuple[list[int], list[list[float]]]:
        """The times and the rows of the first entries that wait."""
        at, times, rows = self.at, [], []
        for time, values, guessed_until, _ in at.waiting[:count]:
            row = [ABSENT] * self.grid.features
            for feature, value in values:
                row[feature] = value
                if value == ABSENT:
                    self._doubt(feature, guessed_until)
                else:
                    at.guessed_until[feature] = guessed_until
            if values[0][1] != ABSENT:
                times.append(time)
                rows.append(row)
        del at.waiting[:count]
        return times, rows

    def is_guess(self, tick: int, values: list[float]) -> bool:
        at = self.at
        while at.unknown and at.unknown[0][1] <= tick:
            del at.unknown[0]
        if at.unknown and any(start < tick < end for start, end in at.unknown):
            return True
        if max(at.guessed_until) < tick:
            return False
        pairs = zip(values, at.guessed_until, strict=True)
        return any(tick <= until and not isnan(value) for value, until in pairs)
