"""A pipe has to be judged from its first lines. This stops one whose later lines say otherwise.

Its first lines and its latest are read together as a file, which must give the same rows.
"""

import contextlib
import logging
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.model.observations import Feature
from streamhmm.readings.times import SECOND
from streamhmm.tables.cells import loose
from streamhmm.tables.novelty import Novelty
from streamhmm.tables.request import NO_COLUMN
from streamhmm.tables.rows import read_chunks, read_rows
from streamhmm.tables.steps import Rows, is_newest_first
from streamhmm.tables.table import Table
from streamhmm.tables.time_columns import SAMPLE

_BETWEEN_CHECKS = 1.0  # seconds, while no line brings anything new
_AUTUMN_HOUR = 3600 * SECOND  # which pass a time is in depends on lines that were left out
_log = logging.getLogger("streamhmm")


class _Part(NamedTuple):
    """Some lines, and the rows that the pipe made of them."""

    text: str
    lines: int
    rows: list[Rows]


class _Series(NamedTuple):
    times: Integers | None
    values: Floats


class _Window:
    """A pipe's first lines and its latest."""

    def __init__(self) -> None:
        self._first: list[_Part] = []
        self._latest: list[_Part] = []
        self.first_lines = 0

    @property
    def is_early(self) -> bool:
        """A few lines may mislead, or leave something open."""
        return self.first_lines < SAMPLE

    @property
    def parts(self) -> list[_Part]:
        return self._first + self._latest

    def add(self, part: _Part) -> None:
        if self.is_early:
            self._first.append(part)
            self.first_lines += part.lines
        else:
            self._latest = _last_of([*self._latest, part])


class _Wait:
    """Rows that are held back, and why."""

    def __init__(self, name: str) -> None:
        self.rows: list[Rows] = []
        self.fault: InputError | None = None  # if the lines so far would be refused as a file
        self._name = name
        self._doubts = 0

    def go_on(self, doubt: InputError, is_fault: bool) -> None:
        self.fault = doubt.with_traceback(None) if is_fault else None
        self._doubts += 1
        if self._doubts == 2:  # one line more is not worth a word, nor a pipe that has just ended
            _log.warning("%s; waiting for more lines to settle it", doubt)

    def end(self) -> list[Rows]:
        if self._doubts >= 2:
            _log.warning("%s: later lines have settled that; going on", self._name)
        rows = self.rows
        self.rows, self.fault, self._doubts = [], None, 0
        return rows


def checked_rows(pipe: Table, features: Sequence[Feature], timed: bool) -> Iterator[Rows]:
    """No row is given out before the lines up to it have passed."""
    window, wait, novelty = _Window(), _Wait(pipe.name), Novelty()
    check_at = -math.inf  # even if nothing is new
    for rows in read_chunks(pipe, features, timed):
        text = "".join(pipe.unchecked)
        pipe.unchecked.clear()
        is_due = novelty.is_in(text, rows) or window.is_early or time.monotonic() >= check_at
        window.add(_Part(text, text.count("\n"), rows))
        wait.rows += rows
        if is_due and window.first_lines > 1:  # as a file, one line is a list of values
            try:
                file = _checked_file(pipe, features, window.parts)
            except InputError as error:
                if not window.is_early:
                    raise
                wait.go_on(error, is_fault=True)
                continue
            if not window.is_early:
                novelty.learn_from(file, pipe)
            elif file.unsettled:
                wait.go_on(file.unsettled, is_fault=False)
                continue
            check_at = time.monotonic() + _BETWEEN_CHECKS
        yield from wait.end()
    if wait.fault:
        raise wait.fault
    yield from wait.end()


def _last_of(parts: list[_Part]) -> list[_Part]:
    lines = 0
    for count, part in enumerate(reversed(parts), 1):
        if (lines := lines + part.lines) >= SAMPLE:
            return parts[-count:]
    return parts


def _checked_file(pipe: Table, features: Sequence[Feature], parts: list[_Part]) -> Table:
    with tempfile.TemporaryDirectory() as folder, _no_warnings():
        path = Path(folder, "lines")
        path.write_text("".join(part.text for part in parts), encoding="utf-8")
        file = Table(path, pipe.options, features, hold=True, name=pipe.name)
        names = set(map(loose, file.names))
        found = [n for n, feature in enumerate(features) if loose(feature.name) in names]
        wanted = _by_stream(list(read_rows(file, [features[n] for n in found], timed=False)))
    given = _by_stream([rows for part in parts for rows in part.rows])
    given = {name: _Series(times, values[:, found]) for name, (times, values) in given.items()}
    if cause := _difference(pipe, file, given, wanted):
        raise InputError(f"{pipe.name}: {cause}")
    return file


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    """The pipe has given them, with the right line numbers."""
    _log.disabled = True
    try:
        yield
    finally:
        _log.disabled = False


def _by_stream(parts: list[Rows]) -> dict[str | None, _Series]:
    batches = defaultdict(list)
    for rows in parts:
        batches[rows.batch.stream].append(rows.batch)
    return {
        name: _Series(
            None if own[0].times is None else np.concatenate([batch.times for batch in own]),
            np.concatenate([batch.values for batch in own]),
        )
        for name, own in batches.items()
    }


def _difference(
    pipe: Table, file: Table, given: dict[str | None, _Series], wanted: dict[str | None, _Series]
) -> str | None:
    """With its remedy. States that only lack their times, or their one stream's name, are right."""
    if file.is_long:
        return "a row for each sensor has to be sorted; give it as a file"
    if pipe.stream_column is None and len(wanted) == 1:
        wanted = dict.fromkeys(given, *wanted.values())
    if given.keys() != wanted.keys() and file.keys != pipe.keys:
        return (
            f"later lines show several devices ({listing(map(str, wanted), 3)}); say --streams-by"
            f" {quote(','.join(file.keys))}, or --streams-by {NO_COLUMN} if they are one"
        )
    if pipe.time_names and file.time_names and file.time_names != pipe.time_names:
        option = quote(",".join(file.time_names[:2]))
        return f"later lines show that its times are in another column; say --time {option}"
    for name in given.keys() | wanted.keys():
        if cause := _difference_in(given.get(name), wanted.get(name)):
            return cause
    return None


def _difference_in(given: _Series | None, wanted: _Series | None) -> str | None:
    if given is None or wanted is None or len(given.values) != len(wanted.values):
        return (
            "later lines name a feature that the first were taken to hold;"
            " pipe only the topics and fields that the model reads, or give it as a file"
        )
    if given.times is not None and wanted.times is not None:
        if is_newest_first(given.times) and not is_newest_first(wanted.times):
            return "its newest row comes first; give it as a file"
        if (np.abs(given.times - wanted.times) > _AUTUMN_HOUR).any():
            return "later lines show that its times were misread; say --dates, or give it as a file"
    if not np.array_equal(given.values, wanted.values, equal_nan=True):
        return "later lines show that its values were misread; say --decimal, or give it as a file"
    return None
