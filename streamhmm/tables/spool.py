"""Things that are put aside on disk while a file is read, so that memory stays bounded."""

import pickle
import tempfile
import weakref
from typing import Any

from streamhmm.errors import InputError

_IN_MEMORY = 1 << 23  # bytes


class Spool:
    """`name` is the file's, for an error. Nothing but this object can read or write its file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.size = 0  # bytes
        weakref.finalize(self, self._file.close)

    def put(self, thing: object) -> int:
        """Returns the key by which to `get` it."""
        key = self.size
        try:
            self._file.seek(key)
            pickle.dump(thing, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise InputError(f"{self._name}: needs room in the temporary folder: {error}") from None
        self.size = self._file.tell()
        return key

    def get(self, key: int) -> Any:
        self._file.seek(key)
        return pickle.load(self._file)
