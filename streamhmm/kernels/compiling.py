"""How kernels are compiled and cached. Never with fastmath: -inf has meaning."""

import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

Kernel = Callable[..., Any]

# Numba's cache ignores edits to a callee in another file, so kernel names hold this checksum.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))
_njit: Any = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
_log = logging.getLogger("streamhmm")


class _Cache(FunctionCache):
    """Numba's disk cache, loading a kernel without first setting up the compiler.

    Numba's `load_overload` refreshes the target context, which starts its allocator and imports
    all that it can compile, scipy.linalg included. Our kernels allocate nothing, and the context
    links C's maths functions when it is made. On a miss, the compiler does its own refresh.
    """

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
            _say_once("Compiling kernels for this machine. It takes a few seconds, once.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
