"""One stream: its decoder, its place in time, and the messages that it publishes.

`clock` is the service's (see `timeline`). Everything that the future depends on is in `dump`.
"""

import zlib
from array import array
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec
from pydantic_core import to_json

from streamhmm.errors import InputError, ObservationError
from streamhmm.inference.commits import Commit
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Floats
from streamhmm.readings import reorder, retries
from streamhmm.readings.grid import Steps
from streamhmm.readings.payloads import Refusal
from streamhmm.readings.reorder import Timeline
from streamhmm.readings.times import SECOND, write_time
from streamhmm.streams.history import History
from streamhmm.streams.output import Output
from streamhmm.streams.plan import Plan, Reading

REFRESH = 5 * SECOND  # the least time between two `current` messages with the same state


class Record(msgspec.Struct, array_like=True, gc=False):
    """A stream's stored form, as MessagePack followed by its CRC-32."""

    arrived: int = 0  # when the last message came
    pending: int = 0
    stepped: int = 0  # the time of the last step
    shown: str | None = None  # the state last sent to `current`, and the clock then
    shown_at: int = 0
    state: str | None = None  # the last committed, the time it began, and its last step's
    since: int = 0
    until: int = 0
    counts: dict[str, tuple[int, bytes]] | None = None  # by input
    snapshot: bytes = b""
    times: bytes = b""  # of each pending step: its time, and the clock when it was made
    timeline: list[Any] | None = None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Record).decode


def read_record(data: bytes) -> Record:
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little") or len(data) <= 4:
        raise InputError("a stream's stored state is damaged")
    return _decode(data[:-4])


class Stream:
    __slots__ = (
        "_opening",
        "_timeline",
        "_times",
        "decoder",
        "history",
        "key",
        "plan",
        "record",
        "topic",
    )

    def __init__(self, plan: Plan, key: str, stored: bytes | None = None) -> None:
        self.plan, self.key, self.topic = plan, key, plan.output(key)
        self._opening = to_json({"decoder": plan.name, "stream": key}).decode()[:-1]
        self.history: History | None = None
        self.record = record = Record() if stored is None else read_record(stored)
        self._times = array("q", record.times)
        self._timeline = self._new_timeline()
        if stored is None:
            self.decoder = Decoder(plan.model, plan.config.max_lag, track=True)
        else:
            self.decoder = Decoder.restore(plan.model, record.snapshot)
        if self._timeline and record.timeline:
            self._timeline.load(record.timeline)
        record.snapshot, record.times, record.timeline = b"", b"", None

    def dump(self) -> bytes:
        record, times = self.record, self._times
        record.snapshot, record.times = self.decoder.snapshot(), times.tobytes()
        record.pending, record.timeline = (
            len(times) // 2,
            self._timeline.dump() if self._timeline else None,
        )
        data = _encode(record)
        record.snapshot, record.times, record.timeline = b"", b"", None
        return data + zlib.crc32(data).to_bytes(4, "little")

    def accept(
        self, reading: Reading, retained: bool, arrival: int, clock: int, out: Output
    ) -> None:
        line, time = self._timeline, reading.time
        if retained:
            out.outcomes["retained"] += 1
            if line:
                line.seed(arrival if time is None else time, reading.values)
            return
        if reading.count is not None and self._is_retry(reading, reading.count, out):
            return
        self.record.arrived = arrival
        if line:
            self._place(
                line, line.time_of(arrival, clock) if time is None else time, reading, clock, out
            )
            return
        out.outcomes[reorder.ON_TIME] += 1
        if self.history:
            found = dict(reading.values)
            values = [found.get(n, float("nan")) for n in range(len(self.plan.scorer.names))]
            self.history.step(arrival if time is None else time, values)
        self._step(reading.row, arrival if time is None else time, clock, out)

    def due(self) -> int | None:
        """The clock at which `wake` next has something to do."""
        tick = self._timeline.due() if self._timeline else None
        if self.plan.max_delay is None or not self._times:
            return tick
        expiry = self._times[1] + self.plan.max_delay
        return expiry if tick is None else min(tick, expiry)

    def wake(self, clock: int, out: Output) -> None:
        """Close the ticks that silence has closed, and commit what has waited `max_delay`."""
        if self._timeline:
            self._take(self._timeline.advance(clock), clock, out)
            if not self._timeline.running and self.record.shown is not None:
                self._end(clock, out)
        if self.plan.max_delay is not None:
            overdue = sum(made + self.plan.max_delay <= clock for made in self._times[1::2])
            through = self.decoder.steps - self.decoder.pending + overdue - 1
            self._publish(self.decoder.expire(through), out)

    def close(self, clock: int, out: Output) -> None:
        """Commit everything, and end the sequence."""
        if self._timeline:
            self._take(self._timeline.finish(), clock, out)
            self._timeline = self._new_timeline()
        if self.record.shown is not None:
            self._end(clock, out)

    def moved_to(self, plan: Plan, clock: int, out: Output) -> Self:
        """Close this stream, and give one that carries its index on under another plan."""
        self.close(clock, out)
        heir = type(self)(plan, self.key)
        heir.record = self.record
        if self.decoder.steps:
            heir.decoder.resume_at(self.decoder.steps)
        return heir

    def _new_timeline(self) -> Timeline | None:
        return None if self.plan.rules is None else Timeline(self.plan.rules, self.plan.allowance)

    def _is_retry(self, reading: Reading, number: int, out: Output) -> bool:
        counts = self.record.counts = self.record.counts or {}
        # Topics count separately, but not without bound: a wildcard may match any number of them.
        if reading.topic not in counts and len(counts) > 2 * len(self.plan.scorer.names) + 8:
            del counts[next(iter(counts))]
        content = _encode((reading.values, reading.time))
        skipped, counts[reading.topic] = retries.follow(counts.get(reading.topic), number, content)
        if skipped == retries.RETRY:
            out.outcomes["retry"] += 1
        elif skipped:
            cause = f"skips {skipped} messages, lost before they got here; this one was taken"
            out.report(self.plan.name, reading.topic, Refusal("gap", cause, reading.count_path))
        return skipped == retries.RETRY

    def _place(self, line: Timeline, time: int, reading: Reading, clock: int, out: Output) -> None:
        outcome = line.offer(time, reading.values, self.record.arrived, clock)
        out.outcomes[outcome] += 1
        if outcome == reorder.SET_BACK:
            self.close(clock, out)
            line = self._timeline or line
            line.offer(time, reading.values, self.record.arrived, clock)
        self._take(line.advance(0), clock, out)

    def _take(self, ticks: Iterable[Steps], clock: int, out: Output) -> None:
        scorer = self.plan.scorer
        for times, steps, begins in ticks:
            for time, values, begin in zip(
                times.tolist(), steps.tolist(), begins.tolist(), strict=True
            ):
                if begin and self.decoder.current is not None:
                    self._publish(self.decoder.reset(), out)
                try:
                    row = scorer.encoded_row(values)
                except ObservationError:
                    cause = "the held values fit no state together, so this tick has none"
                    out.report(self.plan.name, self.topic, Refusal("value", cause))
                    row = scorer.encoded_row([float("nan")] * len(values))
                if self.history:
                    self.history.step(time, values)
                self._step(row, time, clock, out)

    def _step(self, row: Floats, time: int, clock: int, out: Output) -> None:
        record, decoder = self.record, self.decoder
        record.stepped = time
        self._times.extend((time, clock))
        if commits := decoder.push_row(row):
            self._publish(commits, out)
        if decoder.current != record.shown or clock - record.shown_at >= REFRESH:
            self._show(clock, out)

    def _end(self, clock: int, out: Output) -> None:
        self._publish(self.decoder.reset(), out)
        self._show(clock, out)

    def _show(self, clock: int, out: Output) -> None:
        record, decoder = self.record, self.decoder
        record.shown, record.shown_at = decoder.current, clock
        text = f'{self._opening},"state":{self.plan.quoted[record.shown]}'
        text += f',"index":{decoder.steps - 1},"time":"{write_time(record.stepped)}"'
        if (surprise := decoder.surprise) is not None and (
            shares := decoder.probabilities
        ) is not None:
            text += self.plan.beliefs % (
                *shares.tolist(),
                min(surprise, 1e300),
            )  # JSON has no infinity
        out.messages.append(
            (f"{self.topic}/current", f'{text},"epoch":"{out.epoch}"}}'.encode(), True)
        )

    def _publish(self, commits: Sequence[Commit], out: Output) -> None:
        record, plan, times = self.record, self.plan, self._times
        lag = len(times) // 2
        for n, commit in enumerate(commits):
            time, state, lag = times[2 * n], commit.state, lag - 1
            out.reasons[commit.reason] += 1
            out.lags[lag.bit_length()] += 1
            out.total_lag += lag
            if self.history:
                self.history.commit(commit)
            changed = state != record.state or commit.restart
            if changed or not plan.only_changes:
                extra = ',"restart":true' if commit.restart else ""
                if plan.only_changes and record.state is not None:
                    lasted = (
                        max(0, (record.until if commit.restart else time) - record.since) / SECOND
                    )
                    extra += (
                        f',"previous":{to_json(record.state).decode()},"previous_duration":{lasted}'
                    )
                text = (
                    f'{self._opening},"index":{commit.index},"state":{plan.quoted[state]},'
                    f'"reason":"{commit.reason}","lag":{lag},"time":"{write_time(time)}"{extra},'
                    f'"epoch":"{out.epoch}"}}'
                )
                out.messages.append((self.topic, text.encode(), False))
            if changed:
                record.state, record.since = state, time
            record.until = time
        del times[: 2 * len(commits)]
