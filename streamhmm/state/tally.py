"""A small file beside the database, for what is worth knowing after a crash but worth no sync."""

import os
import struct
from pathlib import Path

from streamhmm.checksums import sealed, unsealed

_COUNTS = struct.Struct(">QQ")
_SIZE = len(sealed(bytes(_COUNTS.size)))


class Tally:
    """How many saves the database has made, and how many of the last one's marks have settled.

    A power cut can only leave it behind.
    """

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        stored = (unsealed(os.read(self._file, _SIZE)) or b"").ljust(_COUNTS.size, b"\0")
        self.saves, self.settled = _COUNTS.unpack(stored)

    def write(self, saves: int, settled: int = 0) -> None:
        self.saves, self.settled = saves, settled
        os.lseek(self._file, 0, os.SEEK_SET)
        os.write(self._file, sealed(_COUNTS.pack(saves, settled)))

    def close(self) -> None:
        os.close(self._file)
