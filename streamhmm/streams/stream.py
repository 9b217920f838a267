"""One stream: readings go through its stepper and its decoder, and come out as events."""

import contextlib
from array import array
from collections.abc import Sequence
from math import isnan, nan
from typing import Self

import numpy as np

from streamhmm.inference.commits import Commit, Commits
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Floats
from streamhmm.model.model import fingerprint
from streamhmm.model.scoring import Impossible
from streamhmm.readings.reading import Moment, Reading, moment_at
from streamhmm.readings.timeline import Lull, Step
from streamhmm.readings.times import SECOND
from streamhmm.streams.events import Announced, Changed, Committed, Current, Output
from streamhmm.streams.plan import Plan, refusal_for
from streamhmm.streams.record import Record, read_record, write_record
from streamhmm.streams.trail import Trail

REFRESH = 5 * SECOND  # the least time between two `current` messages with the same state
_LONGEST_INTERVAL = 300 * SECOND  # at which steady sensors commonly report
_STEPS_AT_ONCE = 1000  # so that one stream's long silence does not hold up the others
_LATEST_END = 253_402_214_400 * SECOND  # a time after the year 9999 cannot be written


class Stream:
    """One device's or room's decoder. The service and Flink both make, move and store it so."""

    __slots__ = (
        "_guesses",
        "_stepper",
        "_times",
        "address",
        "decoder",
        "key",
        "plan",
        "record",
        "trail",
    )

    def __init__(self, plan: Plan, key: str, record: Record, decoder: Decoder) -> None:
        self.plan = plan
        self.key = key
        self.address = plan.address(key, record.generation)
        self.record = record
        self.decoder = decoder
        self.trail: Trail | None = None
        self._stepper = plan.stepper()
        self._times = array("q")  # for each pending step: its time, and the clock when it was made
        self._guesses = bytearray()  # for each pending step: whether it is estimated

    @classmethod
    def new(cls, plan: Plan, key: str, out: Output, generation: int = 0) -> Self:
        decoder = Decoder(plan.model, plan.config.max_lag, track=True)
        stream = cls(plan, key, Record(generation=generation, is_blind=True), decoder)
        if plan.forget_after is None:  # if not, this may be the retained copy of a forgotten one
            out.events.append(Announced(stream.address))
        return stream

    @classmethod
    def load(cls, plan: Plan, key: str, stored: bytes) -> Self:
        """`plan` is the one that it was dumped under."""
        record = read_record(stored)
        stream = cls(plan, key, record, Decoder.restore(plan.model, record.snapshot))
        if record.stepper:
            stream._stepper.load(record.stepper)
        stream._times.frombytes(record.times)
        stream._guesses += record.guesses
        stream._drop_stored_parts()
        return stream

    def dump(self) -> bytes:
        record = self.record
        record.pending = len(self._guesses)
        record.snapshot = self.decoder.snapshot()
        record.times = self._times.tobytes()
        record.guesses = bytes(self._guesses)
        record.stepper = self._stepper.dump()
        data = write_record(record)
        self._drop_stored_parts()
        return data

    def ends_under(self, plan: Plan | None) -> bool:
        """Whether it must be closed. A model that was only fitted again takes over as it stands."""
        return plan is None or not plan.keeps(self.key) or plan.outline != self.plan.outline

    def moved_to(self, plan: Plan, clock: int, out: Output) -> "Stream":
        """This stream under another plan. Its index goes on, and so may its sequence."""
        if not self.ends_under(plan) and fingerprint(plan.model) == fingerprint(self.plan.model):
            self._commit(self.decoder.set_max_lag(plan.config.max_lag), out)
            heir = Stream.load(plan, self.key, self.dump())
        else:
            decoder = Decoder(plan.model, plan.config.max_lag, track=True)
            heir = Stream(plan, self.key, self.record, decoder)
            if self.ends_under(plan):
                self.close(clock, out)
            else:
                self._commit(self.decoder.flush(), out)
                decoder.take_windows_of(self.decoder)
                if stored := self._stepper.dump():
                    heir._stepper.load(stored)
            if self.decoder.steps:
                decoder.resume_at(self.decoder.steps)
        if plan.keeps(self.key):
            if heir.address.topic != self.address.topic and heir.record.shown is not None:
                heir._show(clock, out, estimated=False)
            out.events.append(Announced(heir.address))
        return heir

    def accept(self, reading: Reading, now: Moment, out: Output) -> bool:
        """Returns whether it was a new reading."""
        if reading.is_offline:
            self._stepper.close()
            self.carry_on(now, out)
            if self.plan.rules is None:
                self._end_sequence(now.clock, out)
            return False
        is_new = self._stepper.take(reading, now, out) is not None
        record = self.record
        if is_new and not reading.delivery.retained:
            if self.plan.rules is not None and record.arrived and not now.waited:
                interval = min(max(0, now.time - record.arrived), _LONGEST_INTERVAL)
                record.interval += (interval - record.interval) // (8 if record.interval else 1)
            if self.plan.forget_after is not None and not record.arrived:
                out.events.append(Announced(self.address))
            record.arrived = now.time
            record.heard = now.clock
        self._decode(reading.topic, now, out)
        return is_new

    @property
    def is_behind(self) -> bool:
        """Whether it has steps for which the output had no room. `carry_on` takes them."""
        return self._stepper.has_step

    def carry_on(self, now: Moment, out: Output) -> None:
        self._decode(self.address.topic, now, out)

    def due(self) -> int | None:
        """The clock at which `wake` next has something to do."""
        tick = self._stepper.due()
        if self.plan.max_delay is None or not self._times:
            return tick
        expiry = self._times[1] + self.plan.max_delay
        return expiry if tick is None else min(tick, expiry)

    def expiry(self) -> int | None:
        """The clock at which it has been silent for `forget_after`."""
        if self.plan.forget_after is None or self.record.heard is None:
            return None
        return self.record.heard + self.plan.forget_after

    def timer(self) -> int | None:
        """The sooner of `due` and `expiry`."""
        if self.plan.forget_after is None:
            return self.due()
        return min((at for at in (self.due(), self.expiry()) if at is not None), default=None)

    def provisional(self) -> list[tuple[int, str]]:
        """The time and the best state of each pending step."""
        states = (commit.state for commit in self.decoder.provisional())
        return [] if self.record.is_blind else list(zip(self._times[::2], states, strict=True))

    def wake(self, now: Moment, out: Output) -> None:
        """Close the ticks that silence has closed, and commit what has waited `max_delay`."""
        self._stepper.pass_time(now)
        self._decode(self.address.topic, now, out)
        if self.plan.max_delay is not None:
            overdue = sum(made + self.plan.max_delay <= now.clock for made in self._times[1::2])
            oldest = self.decoder.steps - self.decoder.pending
            estimated = self._guesses[-1:] == b"\1"
            if self._commit(self.decoder.expire(oldest + overdue - 1), out):
                self._show(now.clock, out, estimated)

    def close(self, clock: int, out: Output) -> None:
        """Commit everything, and end the sequence. `out` must have room."""
        self._stepper.close()
        while self.is_behind:
            self.carry_on(moment_at(clock), out)
        self._end_sequence(clock, out)

    def _drop_stored_parts(self) -> None:
        """These live in the decoder and the stepper, and a second copy would only take memory."""
        self.record.snapshot = self.record.times = self.record.guesses = b""
        self.record.stepper = None

    def _decode(self, topic: str, now: Moment, out: Output) -> None:
        if self.plan.rules is None:
            if step := self._stepper.next_step():
                self._take_step(step, topic, now, out)
            return
        for _ in range(_STEPS_AT_ONCE):
            if len(out.events) >= out.room:
                return
            step = self._stepper.next_step()
            if step is None:
                break
            self._take_step(step, topic, now, out)
            if self.plan.only_changes and (lull := self._stepper.next_lull()):
                self._take_lull(lull, topic, now, out)
                if self.is_behind:
                    return
        if self._stepper.has_ended:
            self._end_sequence(now.clock, out)

    def _take_step(self, step: Step, topic: str, now: Moment, out: Output) -> None:
        record, decoder = self.record, self.decoder
        time, values, begins, guessed = step
        if begins and decoder.current is not None:
            self._commit(decoder.reset(), out)
            record.is_settled = False
        try:
            commits = decoder.push_values(values)
        except Impossible as error:
            out.report(self.plan.name, topic, refusal_for(error), self.key)
            if self.plan.rules is None:
                return
            commits = decoder.push_values([nan] * len(values))  # time has passed all the same
        if self.trail:
            self.trail.step(time, values)
        sees_at_last = record.is_blind and not all(map(isnan, values))
        if sees_at_last:
            record.is_blind = False
        if now.doubtful and self.plan.rules is not None:
            guessed = True
        record.stepped = time
        self._times.append(time)
        self._times.append(now.clock)
        self._guesses.append(guessed)
        has_settled = self._commit(commits, out) if commits else False
        if has_settled or sees_at_last or begins or record.shown is None:
            self._show(now.clock, out, guessed)
        elif decoder.current != record.shown:  # on a grid, a later tick will say it again
            self._show(now.clock, out, guessed, is_refresh=self.plan.rules is not None)
        elif now.clock - record.shown_at >= REFRESH:
            self._show(now.clock, out, guessed, is_refresh=True)

    def _take_lull(self, lull: Lull, topic: str, now: Moment, out: Output) -> None:
        """All at once if it would publish nothing, and otherwise step by step."""
        times, values = lull
        guessed = self._stepper.is_guess(times.item(0), values[0].tolist()) or now.doubtful
        is_alike = self.record.was_guess == guessed and (not guessed) not in self._guesses
        # A value that goes stale may end a guess.
        is_alike &= bool((np.isnan(values[0]) == np.isnan(values[-1])).all())
        commits = self._push_if_uneventful(values) if is_alike else None
        if commits is None:
            for time, row in zip(times.tolist(), values.tolist(), strict=True):
                step = time, row, False, self._stepper.is_guess(time, row)
                self._take_step(step, topic, now, out)
            return
        if self.trail:
            self.trail.steps_of(times, values)
        self.record.stepped = times.item(-1)
        self._times.frombytes(np.column_stack([times, np.full_like(times, now.clock)]).tobytes())
        self._guesses += bytes([guessed]) * len(times)
        passed = len(commits) - 1
        del self._times[: 2 * passed], self._guesses[:passed]
        out.count_commit(commits[-1].reason, self.decoder.pending, passed)
        self._commit(commits[-1:], out)

    def _push_if_uneventful(self, values: Floats) -> Commits | None:
        """None, with the decoder as it was, unless they commit only the state that is shown."""
        record = self.record
        if record.settled is None or record.settled != record.shown:
            return None
        before = self.decoder.snapshot()
        with contextlib.suppress(Impossible):
            commits = self.decoder.push_encoded(values)
            is_same = (commits.states == self.plan.positions[record.settled]) & ~commits.restarts
            if len(commits) and is_same.all() and self.decoder.current == record.shown:
                return commits
        self.decoder = Decoder.restore(self.plan.model, before)
        return None

    def _end_sequence(self, clock: int, out: Output) -> None:
        if self.record.shown is not None:
            self._commit(self.decoder.reset(), out)
            self.record.is_settled = False
            self._show(clock, out, estimated=False)

    def _show(self, clock: int, out: Output, estimated: bool, is_refresh: bool = False) -> None:
        record, decoder = self.record, self.decoder
        record.shown = decoder.current
        record.shown_at = clock
        probabilities = None if record.is_blind else decoder.probabilities
        current = Current(
            self.address,
            decoder.steps - 1,
            None if record.is_blind else record.shown,
            record.stepped,
            None if probabilities is None else probabilities.tolist(),
            decoder.surprise,
            estimated,
            record.settled,
            record.since,
            self.expected_end(),
            is_refresh,
        )
        out.events.append(current)

    def expected_end(self) -> int | None:
        record, decoder = self.record, self.decoder
        if record.settled is None or record.since_index is None:
            return None
        steps = decoder.steps - record.since_index
        length = self.plan.likely_length(record.state, steps)
        if length is None:
            return None
        if period := self.plan.model.period:
            pace = period * SECOND
        else:  # times are only labels here, and may stand still or go back
            pace = (record.stepped - record.since) / max(1, steps - 1)
        end = record.since + round(length * pace)
        return end if record.since < end < _LATEST_END else None

    def _commit(self, commits: Sequence[Commit], out: Output) -> bool:
        """Returns whether the settled state has changed."""
        record = self.record
        has_changed = False
        lag = len(self._guesses)
        for number, commit in enumerate(commits):
            time = self._times[2 * number]
            lag -= 1
            out.count_commit(commit.reason, lag)
            changed = commit.state != record.state or commit.restart
            guessed = bool(self._guesses[number])
            if not self.plan.only_changes:
                out.events.append(self._committed(commit, time, lag, guessed))
            if changed and (self.plan.only_changes or out.wants_changes):
                self._say_change(commit, time, lag, guessed, out)
            record.was_guess = guessed
            if changed:
                record.is_settled = True
                record.state = commit.state
                record.since = time
                record.since_index = commit.index
                has_changed = True
            record.until = time
            if self.trail and not record.is_blind:
                state = self.plan.positions[commit.state]
                self.trail.stay(record.since, time, state, guessed, commit.restart)
        del self._times[: 2 * len(commits)]
        del self._guesses[: len(commits)]
        return has_changed

    def _say_change(self, commit: Commit, time: int, lag: int, guessed: bool, out: Output) -> None:
        record = self.record
        ended = record.until if commit.restart else time
        # After a guess, the change may have come earlier.
        is_unsure = guessed or (record.was_guess and not commit.restart)
        lasted = max(0, ended - record.since)
        change = self._committed(commit, time, lag, is_unsure, record.state, lasted)
        if self.plan.only_changes:
            out.events.append(change)
        if out.wants_changes and record.state not in (None, commit.state):
            out.events.append(Changed(change))

    def _committed(
        self,
        commit: Commit,
        time: int,
        lag: int,
        guessed: bool,
        previous: str | None = None,
        lasted: int = 0,
    ) -> Committed:
        return Committed(
            self.address,
            commit.index,
            commit.state,
            commit.reason,
            lag,
            time,
            commit.restart,
            guessed,
            previous,
            lasted,
        )
