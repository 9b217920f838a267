"""Ctrl-C or SIGTERM ends a pipe's input, so that every row that was read still gets its state."""

import contextlib
import signal
from collections.abc import Callable, Iterator


class Stopped(Exception):
    """No more is to be read."""


class _Signals:
    def __init__(self) -> None:
        self._received: int | None = None
        self._is_reading = False

    @contextlib.contextmanager
    def put_off(self) -> Iterator[None]:
        """The first takes its usual effect only at the end. A second does at once."""
        usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

        def restore() -> None:
            for number, handler in usual.items():
                signal.signal(number, handler)

        def receive(number: int, _frame: object) -> None:
            self._received = number
            restore()
            if self._is_reading:
                raise Stopped

        for number, handler in usual.items():
            if handler != signal.SIG_IGN:
                signal.signal(number, receive)
        try:
            yield
        finally:
            restore()
            received, self._received = self._received, None
            if received:
                signal.raise_signal(received)

    def unless_stopped(self, read: Callable[[int], bytes], size: int) -> bytes:
        """Waits for some bytes, or raises `Stopped`."""
        try:
            self._is_reading = True
            if self._received:
                raise Stopped
            return read(size)
        finally:
            self._is_reading = False


SIGNALS = _Signals()
