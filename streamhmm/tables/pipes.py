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


def checked_rows(pipe: Table, features: Sequence[Feature], timed: bool) -> Iterator[Rows]:
    """No row is given out before the lines up to it have passed."""
    first: list[_Part] = []
    latest: list[_Part] = []
    held: list[Rows] = []
    novelty = Novelty()
    first_lines = 0
    check_at = -math.inf  # even if nothing is new
    doubts: list[InputError] = []  # of each check since the last that passed
    for rows in read_chunks(pipe, features, timed):
        text = "".join(pipe.unchecked)
        pipe.unchecked.clear()
        part = _Part(text, text.count("\n"), rows)
        held += rows
        is_early = first_lines < SAMPLE
        if is_early:
            first.append(part)
            first_lines += part.lines
        else:
            latest = _last_of([*latest, part])
        is_new = novelty.is_in(text, rows)
        # As a file, one line is a list of values.
        if first_lines > 1 and (is_early or is_new or time.monotonic() >= check_at):
            try:
                file = _checked_file(pipe, features, first + latest)
            except InputError as error:
                if first_lines >= SAMPLE:  # a few lines may mislead, but not so many
                    raise
                if len(doubts) == 1:  # the pipe has not just ended on it
                    _log.warning("%s; waiting for more lines to settle it", error)
                doubts.append(error.with_traceback(None))
                continue
            if len(doubts) > 1:
                _log.warning("%s: later lines have settled that; going on", pipe.name)
            doubts = []
            if first_lines >= SAMPLE:
                novelty.learn_from(file, pipe)
            check_at = time.monotonic() + _BETWEEN_CHECKS
        yield from held
        held = []
    if doubts:
        raise doubts[-1]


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
