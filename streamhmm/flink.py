"""The decoders of a service config as an operator of an Apache Flink job.

Each stream's messages go through the same `Stream` as in the service. One topic's keep their order,
as in MQTT. Those of several topics wait for the watermark, and are taken in order of time. Records'
times are also the clock that measures silence, so the output depends on the records alone.
"""

import os
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from pyflink.common import Duration, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import DataStream, FlatMapFunction, KeyedProcessFunction, TimerService
from pyflink.datastream.state import ValueStateDescriptor

from streamhmm.errors import InputError, quote
from streamhmm.readings.outcomes import Outcomes
from streamhmm.readings.reading import Envelope, Reading, moment_at
from streamhmm.readings.routing import Router
from streamhmm.readings.times import SECOND
from streamhmm.streams.config import Config
from streamhmm.streams.events import Announced, Output, Withdrawn
from streamhmm.streams.messages import Encoder, Message, outdated, withdrawal
from streamhmm.streams.plan import Plan, plans_for
from streamhmm.streams.stream import Stream

_BYTES = Types.PICKLED_BYTE_ARRAY()  # the only type for bytes that works in thread mode too
MESSAGE = Types.TUPLE([Types.STRING(), Types.STRING(), Types.BOOLEAN()])
_ROUTED = Types.TUPLE([Types.STRING(), _BYTES, Types.LONG()])
_NO_STREAM = ""  # the key of a report, which only passes through
_STATE = "stream"
_VERSION = 2
_MOST_RECENT = 100_000  # streams in each slot's memory
_HOUR = 3_600_000  # each stream is looked at this often, to see whether its config has changed
_END_OF_TIME = 1 << 52  # in milliseconds; the last watermark of a bounded input is later still

_Text = tuple[str, str, bool]
_Descriptions = list[tuple[str, str]]
_Timed = tuple[int, Reading]  # with its record's time, in milliseconds


class _Kept(msgspec.Struct, array_like=True):
    """A stream's keyed state. It is one value, because each access to state is costly."""

    version: int
    mark: int  # of the config and model that `record` and `waiting` were made with
    epoch: str
    clock: int = 0
    timer: int | None = None
    record: bytes | None = None
    waiting: list[bytes] = []  # for the watermark: readings, or in version 1 whole messages
    announced_under: str | None = None  # the status topic in its discovery ids


_pack, _unpack = msgspec.msgpack.encode, msgspec.msgpack.decode
_read_kept = msgspec.msgpack.Decoder(_Kept).decode
_read_timed = msgspec.msgpack.Decoder(_Timed).decode


def decode(
    messages: DataStream,
    config: str | os.PathLike[str],
    lateness: float | None = 1.0,
    previous: str | os.PathLike[str] | None = None,
) -> DataStream:
    """From (topic, payload, milliseconds since 1970) to (topic, JSON text, retained).

    Records may be `lateness` seconds out of order; None keeps the stream's own watermarks.
    `previous` is the config that a savepoint was made with, if a model or a decoder has changed.
    """
    loaded = Config.load(Path(config))
    plans = [plan.described for plan in plans_for(loaded)]
    old = [plan.described for plan in plans_for(Config.load(Path(previous)))] if previous else []
    encoder = Encoder(loaded, has_status=False)
    source = messages._j_data_stream.getTransformation()
    if lateness is not None:
        delay = Duration.of_millis(round(lateness * 1000))
        strategy = WatermarkStrategy.for_bounded_out_of_orderness(delay)
        strategy = strategy.with_idleness(Duration.of_minutes(1))
        messages = messages.assign_timestamps_and_watermarks(
            strategy.with_timestamp_assigner(_ThirdField())
        )
    routed = messages.flat_map(_Route(plans, encoder), _ROUTED)
    keyed = routed.key_by(lambda record: record[0], Types.STRING())
    # A change of parallelism deals records round and so reorders them. PyFlink adds operators of
    # its own at the job's parallelism, so walk back and give each the source's.
    stage = keyed._j_data_stream.getTransformation()
    while (stage := stage.getInputs().get(0)).getId() != source.getId():
        stage.setParallelism(source.getParallelism())
    step = _Step(plans, old, encoder, epoch=os.urandom(4).hex())
    return keyed.process(step, MESSAGE).uid("streamhmm").name("streamhmm")


class _ThirdField(TimestampAssigner):
    """A record's time is its third field."""

    def extract_timestamp(self, value: Any, record_timestamp: int) -> int:
        return int(value[2])


class _Route(FlatMapFunction):
    """Turns each message into readings, keyed by stream, and reports what it refuses."""

    def __init__(self, plans: _Descriptions, encoder: Encoder) -> None:
        self._plans = plans
        self._encoder = encoder

    def open(self, runtime_context: Any) -> None:
        self._router = Router([Plan.from_description(*plan).intake() for plan in self._plans])
        self._out = Output()

    def flat_map(self, value: Any) -> Iterator[tuple[str, bytes, int]]:
        topic = value[0] or ""
        payload = value[1].encode() if isinstance(value[1], str) else bytes(value[1] or b"")
        time = value[2]
        for reading in self._router.read(Envelope(topic, payload), time * 1000, self._out):
            yield f"{reading.decoder}\n{reading.key}", _pack((time, reading)), time
        if self._out.problems:
            for report in self._encoder.drain(self._out, "", time * 1000):
                yield _NO_STREAM, _pack(report), time


class _RecentStreams:
    """The streams that were dumped last. One whose record comes back need not be made again."""

    def __init__(self) -> None:
        self._streams = OrderedDict[tuple[Plan, str], tuple[bytes, Stream]]()

    def load(self, plan: Plan, key: str, record: bytes) -> Stream:
        dumped, stream = self._streams.pop((plan, key), (None, None))
        return stream if stream and dumped == record else Stream.load(plan, key, record)

    def dump(self, stream: Stream) -> bytes:
        record = stream.dump()
        self._streams[stream.plan, stream.key] = record, stream
        if len(self._streams) > _MOST_RECENT:
            self._streams.popitem(last=False)
        return record


class _Step(KeyedProcessFunction):
    """Loads a stream, gives it its readings and its timers, and stores it again."""

    def __init__(
        self, plans: _Descriptions, old: _Descriptions, encoder: Encoder, epoch: str
    ) -> None:
        self._current = plans
        self._old = old
        self._encoder = encoder
        self._epoch = epoch

    def open(self, runtime_context: Any) -> None:
        described = [*self._old, *self._current]
        self._plans = {_mark(plan): Plan.from_description(*plan) for plan in described}
        self._marks = {self._plans[mark].name: mark for mark in map(_mark, self._current)}
        self._state = runtime_context.get_state(ValueStateDescriptor(_STATE, _BYTES))
        self._out = Output()
        self._out.wants_changes = self._encoder.announces
        self._recent = _RecentStreams()
        self._ahead: list[Message] = []  # of what `_out` holds: an old config's last messages
        for timers in _each_key(runtime_context) if self._old else ():
            self._look_soon_if_idle(timers)

    def _look_soon_if_idle(self, timers: TimerService) -> None:
        """Version 1 gave an idle stream no timer, so it could never be excluded or forgotten."""
        kept = _read_kept(self._state.value())
        if kept.version == 1 and kept.timer is None and kept.mark in self._plans:
            kept.timer = kept.clock // 1000
            timers.register_event_time_timer(kept.timer)
            self._state.update(_pack(kept))

    def process_element(self, value: Any, ctx: Any) -> Iterator[_Text]:
        if value[0] == _NO_STREAM:
            yield from _as_text([_unpack(value[1])])
            return
        name, _, key = value[0].partition("\n")
        kept = self._load(name, key)
        if kept.record is None and not kept.waiting and _read_timed(value[1])[1].is_offline:
            return
        kept.waiting.append(value[1])
        due = value[2]
        if self._plans[kept.mark].has_one_topic:
            due = self._advance(key, kept, due)
        yield from self._save(kept, due, ctx)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[_Text]:
        name, _, key = ctx.get_current_key().partition("\n")
        stored = self._state.value()
        # If it is not the stream's timer, an earlier one has done its work.
        if stored is None or (kept := _read_kept(stored)).timer != timestamp:
            return
        if name not in self._marks and kept.mark not in self._plans:
            return  # its decoder has left the config, and `previous` too
        self._bring_up_to_date(name, key, kept)
        kept.timer = due = None
        if name in self._marks and self._plans[kept.mark].keeps(key):
            now = min(max(timestamp, ctx.timer_service().current_watermark()), _END_OF_TIME)
            due = self._advance(key, kept, now)
        yield from self._save(kept, due, ctx)

    def _advance(self, key: str, kept: _Kept, now: int) -> int | None:
        """Bring the stream up to `now`. Returns when it next has something to do."""
        stream = self._feed(key, kept, now)
        kept.record = self._recent.dump(stream) if stream else None
        times = [_read_timed(packed)[0] for packed in kept.waiting[:1]]
        if stream and now < _END_OF_TIME:
            times.append(now + _HOUR)
            if (due := stream.timer()) is not None:
                times.append(-(-due // 1000))
        return min(times, default=None)

    def _feed(self, key: str, kept: _Kept, now: int) -> Stream | None:
        """Take the waiting readings up to `now`, in order of time, and leave the rest in order."""
        plan, later = self._plans[kept.mark], []
        stream = None if kept.record is None else self._recent.load(plan, key, kept.record)
        for time, reading in sorted(map(_read_timed, kept.waiting), key=lambda timed: timed[0]):
            if time > now:
                later.append(_pack((time, reading)))
                continue
            stream = self._catch_up(stream, kept, time) or self._new(plan, key, kept.clock)
            stream.accept(reading, moment_at(time * 1000, kept.clock), self._out)
        kept.waiting = later
        return self._catch_up(stream, kept, now)

    def _new(self, plan: Plan, key: str, clock: int) -> Stream:
        """Nothing is kept of a forgotten stream, so the time sets it apart from an earlier one."""
        generation = 0 if plan.forget_after is None else clock // SECOND
        stream = Stream.new(plan, key, self._out, generation)
        stream.record.heard = clock
        return stream

    def _catch_up(self, stream: Stream | None, kept: _Kept, now: int) -> Stream | None:
        """None if it has been silent for `forget_after`. The end of the input is no silence."""
        clock = max(kept.clock, now * 1000)
        if now < _END_OF_TIME:
            kept.clock = clock
        if stream is None:
            return None
        while (due := stream.due()) is not None and due <= clock:
            stream.wake(moment_at(due), self._out)
        expiry = stream.expiry()
        if expiry is None or expiry > kept.clock:
            return stream
        stream.close(expiry, self._out)
        self._out.events.append(Withdrawn(stream.address))
        return None

    def _load(self, name: str, key: str) -> _Kept:
        stored = self._state.value()
        if stored is None:
            under = self._encoder.announced_under
            return _Kept(_VERSION, self._marks[name], self._epoch, announced_under=under)
        kept = _read_kept(stored)
        self._bring_up_to_date(name, key, kept)
        return kept

    def _bring_up_to_date(self, name: str, key: str, kept: _Kept) -> None:
        """Into today's format, and under today's config."""
        if kept.version > _VERSION:
            raise InputError(
                f"the savepoint has format {kept.version}, not {_VERSION}; upgrade streamhmm"
            )
        if kept.mark not in self._plans:
            raise InputError(
                f"decoder {quote(name)} has changed since the savepoint;"
                f" give its old config as `previous`"
            )
        old, under = self._plans[kept.mark], self._encoder.announced_under
        if kept.version == 1:
            _read_waiting_messages(kept, old, key)
            kept.announced_under = under
        if kept.mark != self._marks.get(name):
            self._move(name, key, kept)
        if kept.announced_under != under and kept.record is not None:
            gone = Withdrawn(old.address(key), current=False)
            self._ahead += withdrawal(gone, kept.announced_under)
            if name in self._marks and self._plans[kept.mark].keeps(key):
                self._out.events.append(Announced(self._plans[kept.mark].address(key)))
        kept.announced_under = under

    def _move(self, name: str, key: str, kept: _Kept) -> None:
        """What is waiting was read under the old plan, so that one takes it."""
        new = self._plans[self._marks[name]] if name in self._marks else None
        waiting = [_read_timed(packed)[0] for packed in kept.waiting]
        stream = self._feed(key, kept, max(waiting, default=0))
        kept.mark = self._marks.get(name, kept.mark)
        kept.record = None
        if stream is None:
            return
        if stream.ends_under(new):
            stream.close(kept.clock, self._out)
        self._ahead += self._drain(kept) + outdated(stream.address, new, kept.announced_under)
        kept.record = (stream.moved_to(new, kept.clock, self._out) if new else stream).dump()

    def _drain(self, kept: _Kept) -> list[Message]:
        return self._encoder.drain(self._out, kept.epoch, kept.clock)

    def _save(self, kept: _Kept, due: int | None, ctx: Any) -> list[_Text]:
        """Returns what the stream has said."""
        if due is not None and (kept.timer is None or due < kept.timer):
            kept.timer = due
            ctx.timer_service().register_event_time_timer(due)
        if kept.record is None and not kept.waiting:
            self._state.clear()
        else:
            self._state.update(_pack(kept))
        messages, self._ahead = self._ahead + self._drain(kept), []
        return _as_text(messages)


def _each_key(runtime_context: Any) -> Iterator[TimerService]:
    """Makes each restored key the current one in turn, and gives its timers.

    PyFlink has no call for this. In thread mode, the Java backend is within reach.
    """
    if not hasattr(runtime_context, "get_keyed_state_backend"):
        return
    from pyflink.fn_execution.embedded.state_impl import JVoidNamespace_INSTANCE

    wrapper = runtime_context.get_keyed_state_backend()
    backend = wrapper._keyed_state_backend
    keys = backend.getKeys(_STATE, JVoidNamespace_INSTANCE)
    listed = keys.toArray()
    keys.close()
    for key in listed:
        backend.setCurrentKey(key)
        yield wrapper._function_context.timer_service()


def _read_waiting_messages(kept: _Kept, plan: Plan, key: str) -> None:
    """From version 1 of the state to version 2."""
    router = Router([plan.intake()])
    kept.version = _VERSION
    kept.waiting = [
        _pack((time, reading))
        for time, topic, payload in map(_unpack, kept.waiting)
        for reading in router.read(Envelope(topic, payload), time * 1000, Outcomes())
        if reading.key == key
    ]


def _as_text(messages: list[Message]) -> list[_Text]:
    return [(topic, payload.decode(), retained) for topic, payload, retained in messages]


def _mark(described: tuple[str, str]) -> int:
    return zlib.crc32("".join(described).encode())
