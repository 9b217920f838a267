"""A stream's stored form: MessagePack, followed by its CRC-32."""

import zlib
from typing import Any

import msgspec

from streamhmm.errors import InputError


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
    counts: dict[str, tuple[int, bytes]] | None = None  # publishers' own counts, by topic
    snapshot: bytes = b""
    times: bytes = b""  # of each pending step: its time, and the clock when it was made
    timeline: list[Any] | None = None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Record).decode


def write_record(record: Record) -> bytes:
    data = _encode(record)
    return data + zlib.crc32(data).to_bytes(4, "little")


def read_record(data: bytes) -> Record:
    if len(data) <= 4 or zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        raise InputError("a stream's stored state is damaged")
    return _decode(data[:-4])
