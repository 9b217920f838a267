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
    """A pipe's parts. A bad line ends them, so that rows that wait are not lost."""

    def __init__(self, pipe: Table, model: Model) -> None:
        self._pipe = pipe
        self._chunks = read_chunks(pipe, scorer_of(model).features, model.period is not None)
        self.error: InputError | None = None

    def __iter__(self) -> Iterator[Part]:
        try:
            for number, rows in enumerate(self._chunks):
                text = "".join(self._pipe.unchecked)
                self._pipe.unchecked.clear()
                yield Part(number, text, text.count("\n"), rows)
        except InputError as error:
            self.error = error


class Window:
    """A pipe's first lines and its latest. At first that is all, so that a large fleet shows."""

    def __init__(self) -> None:
        self.first: list[Part] = []
        self._latest: list[Part] = []
        self.lines = 0  # that have come
        self.is_whole = True

    @property
    def is_early(self) -> bool:
        """A few lines may mislead, or leave something open."""
        return self.lines < SAMPLE

    @property
    def parts(self) -> list[Part]:
        return self.first + self._latest

    def add(self, part: Part, is_waiting: bool) -> None:
        """While rows wait, more are kept, so that the cause does not pass out of sight."""
        (self.first if self.is_early else self._latest).append(part)
        if self.lines >= COMPARED:
            self._latest = _last_of(self._latest, COMPARED if is_waiting else SAMPLE)
            self.is_whole = False
        self.lines += part.lines


def _last_of(parts: list[Part], least_lines: int) -> list[Part]:
    lines = 0
    for count, part in enumerate(reversed(parts), 1):
        if (lines := lines + part.lines) >= least_lines:
            return parts[-count:]
    return parts
