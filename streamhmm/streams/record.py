"""A stream's stored form: MessagePack, followed by its CRC-32."""

from math import nan
from typing import Any, NamedTuple

import msgspec

from streamhmm.checksums import sealed, unsealed
from streamhmm.errors import InputError
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.publisher import Publisher
from streamhmm.readings.retries import Count
from streamhmm.readings.stepper import Stored
from streamhmm.readings.timeline import Position


class Cut(NamedTuple):
    """Blocks of pending steps that are stored apart from their record."""

    first: int  # a block's number
    end: int
    places: list[
        tuple[int, int]
    ]  # in `snapshot`, `times` and `guesses`: where, and a block's bytes


class Record(msgspec.Struct, array_like=True, gc=False):
    """All that a stream's future depends on. Fields are stored by position: add only at the end."""

    arrived: int = 0  # when the last message came
    pending: int = 0  # how many steps are not yet committed
    stepped: int = 0  # the time of the last step
    shown: str | None = None  # the state last sent to `current`
    shown_at: int = 0
    state: str | None = None  # the last committed state
    since: int = 0  # the time of its first step
    until: int = 0  # the time of its latest step
    counts_1: dict[str, tuple[int, bytes]] | None = None  # only in records of format 1
    snapshot: bytes = b""
    times: bytes = b""  # of each pending step: its time, and the clock when it was made
    timeline_1: list[Any] | None = None  # only in records of format 1
    guesses: bytes = b""  # of each pending step: whether it is estimated
    stepper: Stored | None = None
    interval: int = 0  # on a grid: a running mean of the time between messages
    was_guess: bool = False  # whether the last committed step was estimated
    since_index: int | None = None  # of the first step in the last committed state
    generation: int = 0  # part of its epoch. It rises once a stream that it may replace is lost
    cut: Cut | None = None  # only in the state database
    heard: int | None = None  # the clock when the last message came
    is_blind: bool = False  # whether no step has had a value yet
    is_settled: bool = True  # whether `state` is of the sequence that is going on

    @property
    def settled(self) -> str | None:
        """The state that people are shown."""
        return self.state if self.is_settled and self.shown and not self.is_blind else None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Record).decode


def write_record(record: Record) -> bytes:
    return sealed(_encode(record))


def read_record(stored: bytes) -> Record:
    if (data := unsealed(stored)) is None:
        raise InputError("a stream's stored state is damaged")
    record = _decode(data)
    if record.counts_1 or record.timeline_1:
        record.stepper = _stepper_of_format_1(record)
        record.counts_1 = record.timeline_1 = None
    if record.cut is None:  # format 1 has no guesses
        record.guesses = record.guesses.ljust(record.pending, b"\0")
    return record


def _stepper_of_format_1(record: Record) -> Stored:
    counts = (record.counts_1 or {}).items()
    publishers = {topic: Publisher(Count(last, last, marks)) for topic, (last, marks) in counts}
    if not record.timeline_1:
        return Stored(publishers)
    grid_clock, held, waiting, newest, closed, heard, lead, _ = record.timeline_1
    entries = [(time, [(feature, value)], NEVER, False) for _, feature, time, value in waiting]
    position = Position(
        guessed_until=[NEVER] * len(held),
        newest=newest,
        closed=closed,
        present=newest,
        heard=heard,
        lag=-lead,
        waiting=sorted(entries, key=lambda entry: entry[0]),
    )
    return Stored(publishers, grid_clock, [held, [nan] * len(held), held], position)
