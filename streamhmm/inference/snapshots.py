"""A decoder as bytes: "SHMM", a version byte, a MessagePack array, and a CRC-32 of all that.

The array holds the model's fingerprint, the trellis's numbers, its prediction (float64), its
pending rows of ψ, and the tracker's state and surprise if there is one. Version 2 adds a
classifier's windows, and what a surprise is worked out from, and changes the tracker's state for a
chain with zeros. Arrays are little-endian.
"""

import msgspec
import numpy as np

from streamhmm.checksums import sealed, unsealed
from streamhmm.errors import InputError, ModelError
from streamhmm.inference.trellis import Engine
from streamhmm.kernels.packing import Floats

_MAGIC, _VERSION = b"SHMM", 2
_OPENING = _MAGIC + bytes([_VERSION])


class Snapshot(msgspec.Struct, array_like=True, gc=False):
    """A decoder's saved state, with its fields in their stored order."""

    fingerprint: bytes
    kept: tuple[int, int, int, int, int, int]
    predicted: bytes
    pending: bytes
    tracked: bytes | None
    surprise: float
    windows: bytes = b""
    last: bytes = b""  # the last observation's values, then the filtered row before it


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Snapshot).decode


def write(*fields: object) -> bytes:
    """Takes the fields of a Snapshot."""
    return sealed(_OPENING + _encode(fields))


def read(data: bytes, fingerprint: bytes, engine: Engine) -> Snapshot:
    if len(data) < len(_OPENING) or data[: len(_MAGIC)] != _MAGIC:
        raise InputError("this is not a decoder's snapshot")
    if not 1 <= (version := data[len(_MAGIC)]) <= _VERSION:
        raise InputError(f"the snapshot has version {version}, not {_VERSION}; upgrade streamhmm")
    if unsealed(data) is None:
        raise damaged()
    try:
        snapshot = _decode(data[len(_OPENING) : -4])
    except msgspec.DecodeError:
        raise damaged() from None
    if snapshot.fingerprint != fingerprint:
        raise ModelError("the snapshot was made with another model; restore it with that one")
    if not _in_range(snapshot, engine):
        raise damaged()
    return snapshot


def pending_in(data: bytes) -> tuple[int, int, int]:
    """The first pending step's index, where its row of ψ starts in the data, and a row's size."""
    snapshot = _decode(data[len(_OPENING) : -4])
    _, steps, oldest, *_ = snapshot.kept
    return oldest, data.index(snapshot.pending), len(snapshot.pending) // max(1, steps - oldest)


def numbers(data: bytes, count: int) -> Floats:
    if len(data) != 8 * count:
        raise damaged()
    return np.frombuffer(data)


def damaged() -> InputError:
    return InputError("the snapshot is damaged")


def _in_range(snapshot: Snapshot, engine: Engine) -> bool:
    """Kernels check no bounds, so every size and index is checked here."""
    score, steps, oldest, restart, best, max_lag = snapshot.kept
    return (
        0 <= oldest <= steps < 1 << 62
        and steps - oldest <= max_lag <= 1 << 60
        and -1 <= best < engine.states
        and restart in (0, 1)
        and -(1 << 63) <= score < 1 << 63
        and len(snapshot.predicted) == 8 * engine.states
        and len(snapshot.pending) == (steps - oldest) * engine.row_bytes
        and bool(np.frombuffer(snapshot.predicted).max() <= 1)
        and bool(np.frombuffer(snapshot.pending, engine.variant[2]).max(initial=0) < engine.states)
    )
