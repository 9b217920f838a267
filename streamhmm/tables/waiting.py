"""A pipe's rows that are held back while something about them is in doubt."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from streamhmm.errors import InputError
from streamhmm.tables.pipe_lines import Part
from streamhmm.tables.spool import Spool
from streamhmm.tables.steps import Rows

_MOST_HELD = 1 << 30  # bytes on disk
_log = logging.getLogger("streamhmm")


class Doubt(NamedTuple):
    """Why rows cannot be given out yet."""

    question: InputError
    is_fault: bool = False  # if the lines so far would be refused as a file


class Wait:
    """The parts that came since a doubt began. They are on disk, since it may last to the end."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._spool = Spool(name)
        self._keys: list[int] = []
        self._has_warned = False
        self.is_given_up = False  # for good, since more lines are unlikely to tell more

    @property
    def is_empty(self) -> bool:
        return not self._keys

    def hold(self, part: Part, doubt: Doubt) -> None:
        self._keys.append(self._spool.put(part))
        self.is_given_up = self._spool.size > _MOST_HELD
        # One line more is not worth a word. Nor is a fault in a pipe that may just have ended.
        is_brief = len(self._keys) == 1 and (doubt.is_fault or part.lines == 1)
        if not (is_brief or self._has_warned):
            self._has_warned = True
            _log.warning("%s; waiting until more lines settle it, or they end", doubt.question)

    def parts(self) -> Iterator[Part]:
        return map(self._spool.get, self._keys)

    def end(self, why: str) -> Iterator[Rows]:
        if self.is_empty:
            return
        if self._has_warned:
            _log.warning("%s: %s", self._name, why)
        for part in self.parts():
            yield from part.rows
        self._spool, self._keys, self._has_warned = Spool(self._name), [], False
