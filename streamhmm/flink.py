"""The decoders of a service config as an operator of an Apache Flink job.

Each stream's messages go through the same `Stream` as in the service. One topic's keep their order,
as in MQTT. Those of several topics wait for the watermark, and are taken in order of time. Records'
times are also the clock that measures silence, so the output depends on the records alone.
"""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from pyflink.common import Duration, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import DataStream, FlatMapFunction, KeyedProcessFunction
from pyflink.datastream.state import ValueStateDescriptor

from streamhmm.errors import InputError, quote
from streamhmm.readings.routing import Router
from streamhmm.streams.config import Config
from streamhmm.streams.output import Message, Output
from streamhmm.streams.plan import Plan, plans_for
from streamhmm.streams.problems import Reporter
from streamhmm.streams.stream import Stream

_BYTES = Types.PICKLED_BYTE_ARRAY()  # the only type for bytes that works in thread mode too
MESSAGE = Types.TUPLE([Types.STRING(), Types.STRING(), Types.BOOLEAN()])
_ROUTED = Types.TUPLE([Types.STRING(), _BYTES, Types.LONG()])
_NO_STREAM = ""  # the key of a report, which only passes through
_VERSION = 1
_END_OF_TIME = 1 << 52  # in milliseconds; the last watermark of a bounded input is later still

_Text = tuple[str, str, bool]
_Descriptions = list[tuple[str, str]]


class _Kept(msgspec.Struct, array_like=True):
    """A stream's keyed state. It is one value, because each access to state is costly."""

    version: int
    mark: int  # of the config and model that `record` was made with
    epoch: str
    clock: int = 0
    timer: int | None = None
    record: bytes | None = None
    waiting: list[bytes] = []


_pack, _unpack = msgspec.msgpack.encode, msgspec.msgpack.decode
_read_kept = msgspec.msgpack.Decoder(_Kept).decode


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
    source = messages._j_data_stream.getTransformation()
    if lateness is not None:
        delay = Duration.of_millis(round(lateness * 1000))
        strategy = WatermarkStrategy.for_bounded_out_of_orderness(delay)
        strategy = strategy.with_idleness(Duration.of_minutes(1))
        messages = messages.assign_timestamps_and_watermarks(
            strategy.with_timestamp_assigner(_ThirdField())
        )
    routed = messages.flat_map(_Route(plans, loaded.errors_topic), _ROUTED)
    keyed = routed.key_by(lambda record: record[0], Types.STRING())
    # A change of parallelism deals records round and so reorders them. PyFlink adds operators of
    # its own at the job's parallelism, so walk back and give each the source's.
    stage = keyed._j_data_stream.getTransformation()
    while (stage := stage.getInputs().get(0)).getId() != source.getId():
        stage.setParallelism(source.getParallelism())
    status = loaded.status_topic if loaded.home_assistant else None
    step = _Step(plans, old, loaded.errors_topic, status, epoch=os.urandom(4).hex())
    return keyed.process(step, MESSAGE).uid("streamhmm").name("streamhmm")


class _ThirdField(TimestampAssigner):
    def extract_timestamp(self, value: Any, record_timestamp: int) -> int:
        return int(value[2])


class _Route(FlatMapFunction):
    """Keys each message by the streams that it has a reading for, and reports what it refuses."""

    def __init__(self, plans: _Descriptions, errors_topic: str) -> None:
        self._plans, self._problems = plans, Reporter(errors_topic)

    def open(self, runtime_context: Any) -> None:
        self._router = Router([Plan.from_description(*plan) for plan in self._plans])
        self._out = Output("")

    def flat_map(self, value: Any) -> Iterator[tuple[str, bytes, int]]:
        topic, payload, time, out = value[0] or "", value[1] or b"", value[2], self._out
        payload = payload.encode() if isinstance(payload, str) else bytes(payload)
        readings = self._router.read(topic, payload, time * 1000, out)
        for key in dict.fromkeys(f"{plan.name}\n{reading.key}" for plan, reading in readings):
            yield key, _pack((time, topic, payload)), time
        self._problems.drain(out, time * 1000)
        while out.messages:
            yield _NO_STREAM, _pack(out.messages.pop(0)), time


class _Step(KeyedProcessFunction):
    """Messages wait as they came, so that a savepoint's can be read under a changed model."""

    def __init__(
        self,
        plans: _Descriptions,
        old: _Descriptions,
        errors_topic: str,
        status_topic: str | None,
        epoch: str,
    ) -> None:
        self._current, self._old, self._status_topic, self._epoch = plans, old, status_topic, epoch
        self._problems = Reporter(errors_topic)

    def open(self, runtime_context: Any) -> None:
        self._plans = {
            _mark(plan): Plan.from_description(*plan) for plan in [*self._old, *self._current]
        }
        self._marks = {self._plans[mark].name: mark for mark in map(_mark, self._current)}
        self._routers = {name: Router([self._plans[mark]]) for name, mark in self._marks.items()}
        self._state = runtime_context.get_state(ValueStateDescriptor("stream", _BYTES))

    def process_element(self, value: Any, ctx: Any) -> Iterator[_Text]:
        name, _, key = value[0].partition("\n")
        if value[0] == _NO_STREAM:
            yield from _as_text([_unpack(value[1])])
            return
        kept, time = self._load(name), value[2]
        kept.waiting.append(value[1])
        if self._plans[self._marks[name]].has_one_topic:
            yield from self._advance(name, key, kept, time, ctx)
        else:
            self._save(kept, time, ctx)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[_Text]:
        name, _, key = ctx.get_current_key().partition("\n")
        # An earlier timer may have done this one's work, or the decoder may have left the config.
        if name in self._marks and (kept := self._load(name)).timer == timestamp:
            kept.timer = None
            now = min(max(timestamp, ctx.timer_service().current_watermark()), _END_OF_TIME)
            yield from self._advance(name, key, kept, now, ctx)

    def _advance(self, name: str, key: str, kept: _Kept, now: int, ctx: Any) -> list[_Text]:
        out = Output(kept.epoch)
        stream = self._stream(name, key, kept, out)
        waiting = sorted(map(_unpack, kept.waiting), key=lambda message: message[0])
        later = [message for message in waiting if message[0] > now]
        for time, topic, payload in waiting[: len(waiting) - len(later)]:
            _catch_up(stream, kept, time, out)
            for _, reading in self._routers[name].read(topic, payload, time * 1000, Output("")):
                if reading.key == key:
                    stream.accept(reading, False, time * 1000, kept.clock, out)
        _catch_up(stream, kept, now, out)
        kept.mark, kept.record, kept.waiting = (
            self._marks[name],
            stream.dump(),
            list(map(_pack, later)),
        )
        times = [later[0][0]] if later else []
        times += [] if (due := stream.due()) is None else [-(-due // 1000)]
        self._save(kept, min(times, default=None), ctx)
        self._problems.drain(out, kept.clock)
        return _as_text(out.messages)

    def _stream(self, name: str, key: str, kept: _Kept, out: Output) -> Stream:
        plan = self._plans[self._marks[name]]
        if kept.record is None:
            out.messages += (
                [plan.announcement(key, self._status_topic)] if self._status_topic else []
            )
            return Stream(plan, key)
        if kept.mark not in self._plans:
            raise InputError(
                f"decoder {quote(name)} has changed since the savepoint;"
                f" give its old config as `previous`"
            )
        stream = Stream(self._plans[kept.mark], key, kept.record)
        return stream if stream.plan is plan else stream.moved_to(plan, kept.clock, out)

    def _load(self, name: str) -> _Kept:
        stored = self._state.value()
        kept = (
            _Kept(_VERSION, self._marks[name], self._epoch)
            if stored is None
            else _read_kept(stored)
        )
        if kept.version != _VERSION:
            raise InputError(
                f"the savepoint has format {kept.version}, not {_VERSION}; upgrade streamhmm"
            )
        return kept

    def _save(self, kept: _Kept, due: int | None, ctx: Any) -> None:
        if due is not None and (kept.timer is None or due < kept.timer):
            kept.timer = due
            ctx.timer_service().register_event_time_timer(due)
        self._state.update(_pack(kept))


def _as_text(messages: list[Message]) -> list[_Text]:
    return [(topic, payload.decode(), retained) for topic, payload, retained in messages]


def _mark(described: tuple[str, str]) -> int:
    return zlib.crc32("".join(described).encode())


def _catch_up(stream: Stream, kept: _Kept, now: int, out: Output) -> None:
    kept.clock = max(kept.clock, now * 1000)
    while (due := stream.due()) is not None and due <= kept.clock:
        stream.wake(due, out)
