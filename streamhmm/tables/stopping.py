"""Ctrl-C or SIGTERM ends a pipe's input, so that every row that was read still gets its state."""

import contextlib
import logging
import signal
from collections.abc import Iterator

from streamhmm.errors import InputError

_log = logging.getLogger("streamhmm")


class Stopped(Exception):
    """No more is to be read."""


class _Signals:
    def __init__(self) -> None:
        self._received: int | None = None
        self._is_waiting = False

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
            if self._is_waiting:
                raise Stopped

        for number, handler in usual.items():
            if handler != signal.SIG_IGN:
                signal.signal(number, receive)
        try:
            yield
        except InputError as error:
            if not self._received:
                raise
            _log.error("error: %s", error)
        finally:
            restore()
            received, self._received = self._received, None
            if received:
                signal.raise_signal(received)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Round a wait for input, which a signal ends with `Stopped`."""
        try:
            self._is_waiting = True
            if self._received:
                raise Stopped
            yield
        finally:
            self._is_waiting = False


SIGNALS = _Signals()
