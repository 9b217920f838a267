"""How kernels are compiled and cached. Never with fastmath: -inf has meaning."""

import contextlib
import functools
import io
import logging
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

from streamhmm.checksums import sealed, unsealed

Kernel = Callable[..., Any]

# Numba's cache ignores edits to a callee in another file, so kernel names hold this checksum.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))
_njit: Any = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
_log = logging.getLogger("streamhmm")


class _CheckedFiles(IndexDataCacheFile):
    """A kernel's cache files, each ending in its CRC-32. A damaged one counts as absent.

    Numba does not sync them, so a power cut can leave anything there, and it runs what it finds.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None  # the index may be newer than the file

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None

    @contextlib.contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(sealed(content.getvalue()))


def _is_whole(path: str) -> bool:
    try:
        return unsealed(Path(path).read_bytes()) is not None
    except FileNotFoundError:
        return False


class _Cache(FunctionCache):
    """Numba's disk cache, loading a kernel without first setting up the compiler.

    Numba's `load_overload` refreshes the target context, which starts its allocator and imports
    all that it can compile, scipy.linalg included. Our kernels allocate nothing, and the context
    links C's maths functions when it is made. On a miss, the compiler does its own refresh.
    """

    def __init__(self, function: Kernel) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def inline(function: Kernel) -> Kernel:
    """A part of a kernel, which only other compiled code can call."""
    compiled: Kernel = _njit(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)
    return compiled


def kernel(function: Kernel, *variant: object, nogil: bool = True) -> Kernel:
    """An entry point, compiled on first use and cached on disk. It allocates nothing."""
    function.__qualname__ = "_".join(map(str, (function.__name__, *variant, f"{_SOURCES:x}")))
    compiled: Kernel = _njit(nogil=nogil, _nrt=False)(function)
    try:
        compiled._cache = _Cache(function)  # type: ignore[attr-defined]
    except RuntimeError:
        _say_once("No folder is writable for compiled kernels: set NUMBA_CACHE_DIR to start faster")
    return compiled


def specialised(make: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """A family of kernels, in each of which the arguments of `make` are constants."""

    @functools.cache
    def variant(*constants: object) -> Kernel:
        return kernel(make(*constants), make.__name__, *constants)

    return variant


@functools.cache
def _say_once(text: str) -> None:
    _log.info(text)


class _Announcer(event.Listener):
    """Tells the user why the first run pauses."""

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith(__package__):
            _say_once("Compiling kernels for this machine. Each kind of work needs it once.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
