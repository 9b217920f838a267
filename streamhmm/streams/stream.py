"""One stream: readings go through its stepper and its decoder, and come out as events.

`clock` is the service's (see `readings/reorder.py`).
"""

from array import array
from collections.abc import Iterable, Sequence
from typing import Self

from streamhmm.inference.commits import Commit
from streamhmm.inference.decoder import Decoder
from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.reading import Reading
from streamhmm.readings.stepper import Step
from streamhmm.readings.times import SECOND
from streamhmm.streams.events import Announced, Committed, Current, Output
from streamhmm.streams.history import History
from streamhmm.streams.plan import Plan
from streamhmm.streams.record import Record, read_record, write_record

REFRESH = 5 * SECOND  # the least time between two `current` messages with the same state


class Stream:
    """One device's or room's decoder. The service and Flink both make, move and store it so."""

    __slots__ = ("_stepper", "_times", "address", "decoder", "history", "key", "plan", "record")

    def __init__(self, plan: Plan, key: str, record: Record, decoder: Decoder) -> None:
        self.plan = plan
        self.key = key
        self.address = plan.address(key)
        self.record = record
        self.decoder = decoder
        self.history: History | None = None
        self._stepper = plan.stepper()
        self._stepper.counts = record.counts
        self._times = array("q")  # for each pending step: its time, and the clock when it was made

    @classmethod
    def new(cls, plan: Plan, key: str, out: Output) -> Self:
        stream = cls(plan, key, Record(), Decoder(plan.model, plan.config.max_lag, track=True))
        out.events.append(Announced(stream.address))
        return stream

    @classmethod
    def load(cls, plan: Plan, key: str, stored: bytes) -> Self:
        """`plan` is the one that it was dumped under."""
        record = read_record(stored)
        stream = cls(plan, key, record, Decoder.restore(plan.model, record.snapshot))
        stream._stepper.load(record.timeline)
        stream._times.frombytes(record.times)
        stream._drop_stored_parts()
        return stream

    def dump(self) -> bytes:
        record = self.record
        record.pending = len(self._times) // 2
        record.counts = self._stepper.counts
        record.snapshot = self.decoder.snapshot()
        record.times = self._times.tobytes()
        record.timeline = self._stepper.dump()
        data = write_record(record)
        self._drop_stored_parts()
        return data

    def moved_to(self, plan: Plan, clock: int, out: Output) -> Self:
        """Close this stream, and give one that carries its index on under another plan."""
        self.close(clock, out)
        self.record.counts = self._stepper.counts
        decoder = Decoder(plan.model, plan.config.max_lag, track=True)
        if self.decoder.steps:
            decoder.resume_at(self.decoder.steps)
        heir = type(self)(plan, self.key, self.record, decoder)
        if plan.can_name(self.key):
            out.events.append(Announced(heir.address))
        return heir

    def accept(
        self, reading: Reading, retained: bool, arrival: int, clock: int, out: Output
    ) -> None:
        if retained:
            out.outcomes["retained"] += 1
            self._stepper.take_retained(reading, arrival)
        elif self._stepper.take(reading, arrival, clock, out) is not None:
            self.record.arrived = arrival
            self._decode(self._stepper.steps(), reading.topic, clock, out)

    def due(self) -> int | None:
        """The clock at which `wake` next has something to do."""
        tick = self._stepper.due()
        if self.plan.max_delay is None or not self._times:
            return tick
        expiry = self._times[1] + self.plan.max_delay
        return expiry if tick is None else min(tick, expiry)

    def wake(self, clock: int, out: Output) -> None:
        """Close the ticks that silence has closed, and commit what has waited `max_delay`."""
        self._decode(self._stepper.steps(clock), self.address.topic, clock, out)
        if self._stepper.has_ended:
            self._end_sequence(clock, out)
        if self.plan.max_delay is not None:
            overdue = sum(made + self.plan.max_delay <= clock for made in self._times[1::2])
            oldest = self.decoder.steps - self.decoder.pending
            self._commit(self.decoder.expire(oldest + overdue - 1), out)

    def close(self, clock: int, out: Output) -> None:
        """Commit everything, and end the sequence."""
        self._decode(self._stepper.close(), self.address.topic, clock, out)
        self._end_sequence(clock, out)

    def _drop_stored_parts(self) -> None:
        """These live in the decoder and the stepper, and a second copy would only take memory."""
        self.record.snapshot = self.record.times = b""
        self.record.timeline = None

    def _decode(self, steps: Iterable[Step], topic: str, clock: int, out: Output) -> None:
        record, decoder = self.record, self.decoder
        for time, values, begins in steps:
            try:
                row = self.plan.score(values)
            except Refusal as refusal:
                out.report(self.plan.name, topic, refusal)
                if self.plan.rules is None:
                    continue
                row = self.plan.no_evidence()  # time has passed all the same
            if begins and decoder.current is not None:
                self._commit(decoder.reset(), out)
            if self.history:
                self.history.step(time, values)
            record.stepped = time
            self._times.extend((time, clock))
            if commits := decoder.push_row(row):
                self._commit(commits, out)
            if decoder.current != record.shown or clock - record.shown_at >= REFRESH:
                self._show(clock, out)

    def _end_sequence(self, clock: int, out: Output) -> None:
        if self.record.shown is not None:
            self._commit(self.decoder.reset(), out)
            self._show(clock, out)

    def _show(self, clock: int, out: Output) -> None:
        record, decoder = self.record, self.decoder
        record.shown = decoder.current
        record.shown_at = clock
        probabilities = decoder.probabilities
        shares = None if probabilities is None else probabilities.tolist()
        index = decoder.steps - 1
        out.events.append(
            Current(self.address, index, record.shown, record.stepped, shares, decoder.surprise)
        )

    def _commit(self, commits: Sequence[Commit], out: Output) -> None:
        record = self.record
        lag = len(self._times) // 2
        for number, commit in enumerate(commits):
            time = self._times[2 * number]
            lag -= 1
            out.count_commit(commit.reason, lag)
            if self.history:
                self.history.commit(commit)
            changed = commit.state != record.state or commit.restart
            if changed or not self.plan.only_changes:
                out.events.append(self._committed(commit, time, lag))
            if changed:
                record.state = commit.state
                record.since = time
            record.until = time
        del self._times[: 2 * len(commits)]

    def _committed(self, commit: Commit, time: int, lag: int) -> Committed:
        previous, lasted = None, 0
        if self.plan.only_changes:
            previous = self.record.state
            ended = self.record.until if commit.restart else time
            lasted = max(0, ended - self.record.since)
        return Committed(
            self.address,
            commit.index,
            commit.state,
            commit.reason,
            lag,
            time,
            commit.restart,
            previous,
            lasted,
        )
