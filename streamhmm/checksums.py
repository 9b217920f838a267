"""Stored bytes that end in their CRC-32, so that damage to them shows."""

import zlib


def sealed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "little")


def unsealed(stored: bytes) -> bytes | None:
    """None if it is damaged."""
    data = stored[:-4]
    return data if data and zlib.crc32(data) == int.from_bytes(stored[-4:], "little") else None
