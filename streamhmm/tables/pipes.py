"""A pipe has to be judged from its first lines. This stops one whose later lines say otherwise.

Its first lines and its latest are read together as a file, which must give the same rows.
"""

import contextlib
import logging
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND
from streamhmm.tables.cells import loose
from streamhmm.tables.disorder import is_newest_first
from streamhmm.tables.evidence import COMPARED
from streamhmm.tables.novelty import Novelty
from streamhmm.tables.pipe_lines import Part, Parts, Window
from streamhmm.tables.rehearsal import suspicions
from streamhmm.tables.request import NO_COLUMN
from streamhmm.tables.rows import read_chunks
from streamhmm.tables.steps import Rows
from streamhmm.tables.suspects import Suspects
from streamhmm.tables.table import Table
from streamhmm.tables.waiting import Doubt, Wait

_BETWEEN_CHECKS = 1.0  # seconds, while no line brings anything new
_MOST_CAUTION = 50  # log odds
_NOT_SHOWN = "no line has shown that; taking them as one device"
_AUTUMN_HOUR = 3600 * SECOND  # which pass a time is in depends on lines that were left out
_ALL_ROWS, _LAST_ROW = slice(None), slice(-1, None)
_log = logging.getLogger("streamhmm")
_Streams = dict[str | None, Batch]


def checked_rows(pipe: Table, model: Model) -> Iterator[Rows]:
    """No row is given out before the lines up to it have passed."""
    parts, wait, checks = Parts(pipe, model), Wait(pipe.name), _Checks(pipe, model)
    for part in parts:
        doubt = checks.after(part)
        if doubt and not wait.is_given_up:
            wait.hold(part, doubt)
            continue
        if doubt and doubt.is_fault:
            raise doubt.question
        checks.require_no_more_keys_in(wait)
        yield from wait.end(_NOT_SHOWN if doubt else "later lines have settled that; going on")
        yield from part.rows
    doubt = checks.at_the_end()
    if doubt and doubt.is_fault:
        raise parts.error or doubt.question
    checks.require_no_more_keys_in(wait)
    yield from wait.end(_NOT_SHOWN)
    if parts.error:
        raise parts.error


class _Checks:
    """Each gives what is in doubt, or raises a fault that more lines cannot mend."""

    def __init__(self, pipe: Table, model: Model) -> None:
        self._pipe, self._model = pipe, model
        self._features = scorer_of(model).features
        self._window, self._novelty, self._suspects = Window(), Novelty(), Suspects(model)
        self._doubt: Doubt | None = None
        self._noted: set[str] = set()
        self._checked_lines = 0
        self._check_at = -math.inf  # even if nothing is new

    def after(self, part: Part) -> Doubt | None:
        window = self._window
        is_due = self._novelty.is_in(part.text, part.rows) or time.monotonic() >= self._check_at
        is_due = is_due or window.is_early or self._suspects.are_watched(window.lines)
        window.add(part, is_waiting=self._doubt is not None)
        if is_due:
            self._check()
        return self._doubt

    def at_the_end(self) -> Doubt | None:
        if self._checked_lines < self._window.lines:
            self._check()
        return self._doubt

    def require_no_more_keys_in(self, wait: Wait) -> None:
        """If the wait was long, since a device may have come again in any of its lines."""
        if wait.is_empty or self._window.is_whole:
            return
        pipe, first = self._pipe, self._window.first
        later = (part for part in wait.parts() if part.number >= len(first))
        with _as_file(chain(first, later)) as path:
            file = Table(path, pipe.options, self._features, name=pipe.name, caution=_MOST_CAUTION)
        if not set(file.keys) <= set(pipe.keys):
            raise InputError(f"{file.name}: later lines show several devices; {_remedy(file)}")

    def _check(self) -> None:
        if self._window.lines > 1:  # as a file, one line is a list of values
            self._doubt = self._find_doubt()
        self._checked_lines = self._window.lines
        self._check_at = time.monotonic() + _BETWEEN_CHECKS

    def _find_doubt(self) -> Doubt | None:
        window = self._window
        before = window.lines - window.parts[-1].lines
        # The more often a pipe has been judged, the more it takes to rule out chance.
        caution = _MOST_CAUTION * min(before / COMPARED, 1)
        given = _by_stream(rows for part in window.parts for rows in part.rows)
        try:
            file, chunks = _checked_file(self._pipe, self._features, window.parts, given, caution)
        except InputError as error:
            if not window.is_early:
                raise
            return Doubt(error.with_traceback(None), is_fault=True)
        if not window.is_early:
            self._novelty.learn_from(file, self._pipe)
        if doubt := self._rehearse(file):
            return doubt
        question = file.likely_key or self._suspects.question(
            file, chunks, [*given.values()], before
        )
        if question:
            return Doubt(question)
        for column, note in file.notes.items():
            if column not in self._noted:
                self._noted.add(column)
                _log.warning("warning: %s", note)
        return None

    def _rehearse(self, file: Table) -> Doubt | None:
        """A weak suspicion may still pass with more lines. A strong one stops the pipe."""
        window = self._window
        found = suspicions(file.open_keys, self._model)
        strength, question = max(found, key=lambda each: each.strength, default=(0.0, None))
        if question is None or strength <= file.caution:
            return None
        if window.lines >= COMPARED or (strength > _MOST_CAUTION and not window.is_early):
            raise question
        return Doubt(question, is_fault=True)


def _checked_file(
    pipe: Table, features: Sequence[Feature], parts: list[Part], given: _Streams, caution: float
) -> tuple[Table, list[list[Rows]]]:
    """With its rows. `given` are the rows that the pipe made of these parts."""
    with _as_file(parts) as path:
        file = Table(path, pipe.options, features, hold=True, name=pipe.name, caution=caution)
        names = set(map(loose, file.names))
        found = [n for n, feature in enumerate(features) if loose(feature.name) in names]
        chunks = list(read_chunks(file, [features[n] for n in found], timed=False))
    given = {name: replace(rows, values=rows.values[:, found]) for name, rows in given.items()}
    if cause := _difference(pipe, file, given, _by_stream(chain.from_iterable(chunks))):
        raise InputError(f"{pipe.name}: {cause}")
    return file, chunks


@contextlib.contextmanager
def _as_file(parts: Iterable[Part]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, _no_warnings():
        path = Path(folder, "lines")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(part.text for part in parts)
        yield path


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    """The pipe has given them, with the right line numbers."""
    _log.disabled = True
    try:
        yield
    finally:
        _log.disabled = False


def _by_stream(parts: Iterable[Rows]) -> _Streams:
    batches = defaultdict(list)
    for rows in parts:
        batches[rows.batch.stream].append(rows.batch)
    return {name: Batch.joined(own) for name, own in batches.items()}


def _difference(pipe: Table, file: Table, given: _Streams, wanted: _Streams) -> str | None:
    """With its remedy. States that only lack their times, or their one stream's name, are right."""
    if file.is_long:
        return "a row for each sensor has to be sorted; give it as a file"
    if pipe.stream_column is None and len(wanted) == 1:
        wanted = dict.fromkeys(given, *wanted.values())
    if given.keys() != wanted.keys() and file.keys != pipe.keys:
        some = listing(map(str, wanted), 3)
        return f"later lines show several devices ({some}); {_remedy(file)}"
    if pipe.time_names and file.time_names and file.time_names != pipe.time_names:
        option = quote(",".join(file.time_names))
        return f"later lines show that its times are in another column; say --time {option}"
    # The file lacks the pipe's middle lines, and one of those may hold the time of a later row.
    timed = _LAST_ROW if file.contents.has_times_above else _ALL_ROWS
    for name in given.keys() | wanted.keys():
        if cause := _difference_in(given.get(name), wanted.get(name), timed):
            return cause
    return None


def _remedy(file: Table) -> str:
    keys = quote(",".join(file.keys))
    return f"say --streams-by {keys}, or --streams-by {NO_COLUMN} if they are one"


def _difference_in(given: Batch | None, wanted: Batch | None, timed: slice) -> str | None:
    """`timed` are the rows whose times must agree."""
    if given is None or wanted is None or len(given) != len(wanted):
        return (
            "later lines name a feature that the first were taken to hold;"
            " pipe only the topics and fields that the model reads, or give it as a file"
        )
    if given.times is not None and wanted.times is not None:
        if is_newest_first(given.times) and not is_newest_first(wanted.times):
            return "its newest row comes first; give it as a file"
        if (np.diff(given.times) < 0).any() and (np.diff(wanted.times) >= 0).all():
            return "its rows are in no order of time; give it as a file, or say --time none"
        if (np.abs(given.times - wanted.times)[timed] > _AUTUMN_HOUR).any():
            return "later lines show that its times were misread; say --dates, or give it as a file"
    if not np.array_equal(given.values, wanted.values, equal_nan=True):
        return "later lines show that its values were misread; say --decimal, or give it as a file"
    return None
