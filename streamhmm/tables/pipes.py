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
from streamhmm.tables.continuity import seem_unrelated
from streamhmm.tables.novelty import Novelty
from streamhmm.tables.pipe_lines import Opening, Part, Parts, Window
from streamhmm.tables.request import NO_COLUMN
from streamhmm.tables.rows import read_rows
from streamhmm.tables.steps import Rows, is_newest_first
from streamhmm.tables.table import Table
from streamhmm.tables.time_columns import SAMPLE
from streamhmm.tables.waiting import Doubt, Wait

_BETWEEN_CHECKS = 1.0  # seconds, while no line brings anything new
_LEAPS_SHOW_BY = 50  # lines. Later leaps are one device's, as from a drum that turns and rests
_AUTUMN_HOUR = 3600 * SECOND  # which pass a time is in depends on lines that were left out
_log = logging.getLogger("streamhmm")
_Streams = dict[str | None, Batch]


def checked_rows(pipe: Table, model: Model) -> Iterator[Rows]:
    """No row is given out before the lines up to it have passed."""
    features = scorer_of(model).features
    window, wait, novelty = Window(), Wait(pipe.name), Novelty()
    parts, opening = Parts(pipe, model), Opening()
    doubt, is_due = None, True
    check_at = -math.inf  # even if nothing is new
    for part in parts:
        is_new = novelty.is_in(part.text, part.rows)
        is_due = is_new or window.is_early or time.monotonic() >= check_at
        heeds_leaps = doubt is not None or window.first_lines < _LEAPS_SHOW_BY
        window.add(part)
        _require_no_more_keys(pipe, features, opening.add(part))
        if is_due and window.first_lines > 1:  # as a file, one line is a list of values
            doubt = _check(pipe, model, window, novelty, heeds_leaps)
            check_at = time.monotonic() + _BETWEEN_CHECKS
        if doubt:
            wait.hold(part, doubt)
            continue
        _require_no_more_keys(pipe, features, _all_lines_of(wait, window))
        yield from wait.end("later lines have settled that; going on")
        yield from part.rows
    if not is_due:
        doubt = _check(pipe, model, window, novelty, heeds_leaps=False)
    if doubt and doubt.is_fault:
        raise parts.interruption or doubt.question
    _require_no_more_keys(pipe, features, opening.end())
    _require_no_more_keys(pipe, features, _all_lines_of(wait, window))
    yield from wait.end("no line has shown that; taking them as one device")
    if parts.interruption:
        raise parts.interruption


def _check(
    pipe: Table, model: Model, window: Window, novelty: Novelty, heeds_leaps: bool
) -> Doubt | None:
    """Raises a fault that more lines cannot mend."""
    given = _by_stream(rows for part in window.parts for rows in part.rows)
    try:
        file = _checked_file(pipe, scorer_of(model).features, window.parts, given)
    except InputError as error:
        if not window.is_early:
            raise
        return Doubt(error.with_traceback(None), is_fault=True)
    if not window.is_early:
        novelty.learn_from(file, pipe)
    if file.likely_key:
        return Doubt(file.likely_key)
    latest = (rows.last(SAMPLE) for rows in given.values())
    if file.possible_key and heeds_leaps and seem_unrelated(model, latest):
        return Doubt(file.possible_key)
    return None


def _checked_file(
    pipe: Table, features: Sequence[Feature], parts: list[Part], given: _Streams
) -> Table:
    """`given` are the rows that the pipe made of these parts."""
    with _as_file(parts) as path:
        file = Table(path, pipe.options, features, hold=True, name=pipe.name)
        names = set(map(loose, file.names))
        found = [n for n, feature in enumerate(features) if loose(feature.name) in names]
        wanted = _by_stream(read_rows(file, [features[n] for n in found], timed=False))
    given = {name: replace(rows, values=rows.values[:, found]) for name, rows in given.items()}
    if cause := _difference(pipe, file, given, wanted):
        raise InputError(f"{pipe.name}: {cause}")
    return file


def _all_lines_of(wait: Wait, window: Window) -> Iterator[Part]:
    """If the wait was long, since a device may have come again in any of them."""
    if not (wait.is_empty or window.is_early):
        yield from window.first
        yield from (part for part in wait.parts() if part.number >= len(window.first))


def _require_no_more_keys(pipe: Table, features: Sequence[Feature], parts: Iterable[Part]) -> None:
    rest = iter(parts)
    if (first := next(rest, None)) is None:
        return
    with _as_file(chain([first], rest)) as path:
        file = Table(path, pipe.options, features, name=pipe.name)
    if not set(file.keys) <= set(pipe.keys):
        raise InputError(f"{pipe.name}: later lines show several devices; {_remedy(file)}")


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
    for name in given.keys() | wanted.keys():
        if cause := _difference_in(given.get(name), wanted.get(name)):
            return cause
    return None


def _remedy(file: Table) -> str:
    keys = quote(",".join(file.keys))
    return f"say --streams-by {keys}, or --streams-by {NO_COLUMN} if they are one"


def _difference_in(given: Batch | None, wanted: Batch | None) -> str | None:
    if given is None or wanted is None or len(given) != len(wanted):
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
