"""A pipe's lines as they come, and those that are kept to be read again."""

from collections.abc import Iterator
from typing import NamedTuple

from streamhmm.errors import InputError
from streamhmm.model.model import Model
from streamhmm.model.scoring import scorer_of
from streamhmm.tables.evidence import COMPARED
from streamhmm.tables.rows import read_chunks
from streamhmm.tables.steps import Rows
from streamhmm.tables.table import Table
from streamhmm.tables.time_columns import SAMPLE


class Part(NamedTuple):
    """Some lines, and the rows that the pipe made of them."""

    number: int  # among the pipe's parts
    text: str
    lines: int
    rows: list[Rows]


class Parts:
    """A pipe's parts. A bad line or Ctrl-C ends them, so that rows that wait are not lost."""

    def __init__(self, pipe: Table, model: Model) -> None:
        self._pipe = pipe
        self._chunks = read_chunks(pipe, scorer_of(model).features, model.period is not None)
        self.interruption: BaseException | None = None

    def __iter__(self) -> Iterator[Part]:
        try:
            for number, rows in enumerate(self._chunks):
                text = "".join(self._pipe.unchecked)
                self._pipe.unchecked.clear()
                yield Part(number, text, text.count("\n"), rows)
        except (InputError, KeyboardInterrupt) as error:
            self.interruption = error


class Window:
    """A pipe's first lines and its latest."""

    def __init__(self) -> None:
        self.first: list[Part] = []
        self._latest: list[Part] = []
        self.first_lines = 0

    @property
    def is_early(self) -> bool:
        """A few lines may mislead, or leave something open."""
        return self.first_lines < SAMPLE

    @property
    def parts(self) -> list[Part]:
        return self.first + self._latest

    def add(self, part: Part) -> None:
        if self.is_early:
            self.first.append(part)
            self.first_lines += part.lines
        else:
            self._latest = _last_of([*self._latest, part])


class Opening:
    """As many lines as a file's readings are compared in. A large fleet shows only in all of them.

    They are given once, when they are complete.
    """

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._lines = 0

    def add(self, part: Part) -> list[Part]:
        if self._lines >= COMPARED:
            return []
        self._parts.append(part)
        self._lines += part.lines
        return self.end() if self._lines >= COMPARED else []

    def end(self) -> list[Part]:
        parts, self._parts = self._parts, []
        return parts if len(parts) > 1 and self._lines > SAMPLE else []


def _last_of(parts: list[Part]) -> list[Part]:
    lines = 0
    for count, part in enumerate(reversed(parts), 1):
        if (lines := lines + part.lines) >= SAMPLE:
            return parts[-count:]
    return parts
