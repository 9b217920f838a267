"""Each line of a log as a form and its parts, so that lines of one form are parsed only once."""

import functools
from collections.abc import Callable

import numpy as np

from streamhmm.tables import named_values
from streamhmm.tables.named_values import HOLE
from streamhmm.tables.printed_lines import PrintedLines

_NO_TIME = " "
_TO_ZEROS = bytes.maketrans(b"123456789", b"000000000")


class Forms:
    """A form's first character is a hole for the line's time, or else a space."""

    def __init__(self, first: PrintedLines) -> None:
        self._first = first
        self._in_holes = functools.lru_cache(1 << 14)(self._with_parts_in_holes)

    def with_parts(self, text: str) -> tuple[list[str], list[str]]:
        """The form of each line, and the parts that were taken out of them all, in order."""
        pieces = _change_each_line(self._in_holes, text.replace(HOLE, "\ufffd")).split(HOLE)
        return HOLE.join(pieces[::2]).split("\n"), pieces[1::2]

    def _with_parts_in_holes(self, line: str) -> str:
        time, rest = self._first.time_and_rest(line)
        if not rest:  # such as boot text, which is then dropped as a time would be
            return f"{HOLE}{line}{HOLE}"
        start = f"{HOLE}{time}{HOLE}" if time else _NO_TIME
        return start + named_values.with_parts_in_holes(rest)


def has_a_time(form: str) -> bool:
    return form.startswith(HOLE)


def without_time(form: str) -> str:
    return form[1:]


def _change_each_line(change: Callable[[str], str], text: str) -> str:
    """`change` is given the lines with 0 for each digit, so it can be cached. It must keep them.

    The digits are then put back in their order.
    """
    data = text.encode()
    zeroed = data.translate(_TO_ZEROS)
    lines = map(change, zeroed.decode().split("\n"))
    changed = np.frombuffer(bytearray("\n".join(lines).encode()), np.uint8)
    were_digits = np.frombuffer(zeroed, np.uint8) == ord("0")
    changed[changed == ord("0")] = np.frombuffer(data, np.uint8)[were_digits]
    return changed.tobytes().decode()
