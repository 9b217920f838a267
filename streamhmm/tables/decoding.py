"""A table through decoders, in memory that does not grow with its length."""

import logging
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.commits import Commits
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Integers
from streamhmm.model.model import Model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.grid import rules_of
from streamhmm.readings.stepper import OutOfOrder, Stepper
from streamhmm.readings.times import write_time
from streamhmm.tables.pipes import checked_rows
from streamhmm.tables.rehearsal import require_one_device
from streamhmm.tables.rows import read_rows
from streamhmm.tables.steps import Rows, blank_impossible
from streamhmm.tables.table import Table

_WORTH_A_HANDOVER = 20_000  # values
_log = logging.getLogger("streamhmm")
Decoded = tuple[str | None, Commits, Integers | None]  # a stream, its commits, and their times


def decode_table(model: Model, table: Table, max_lag: int) -> Iterator[Decoded]:
    """Each stream's commits as they become final."""
    scorer = scorer_of(model)
    rules = rules_of(model)
    steppers = defaultdict[str | None, Stepper](lambda: Stepper(rules))
    decoders = defaultdict[str | None, Decoder](lambda: Decoder(model, max_lag))
    pending = defaultdict[str | None, Integers](lambda: np.zeros(0, np.int64))  # steps' times
    reported = False

    def push(steps: Batch) -> Decoded:
        nonlocal reported
        decoder = decoders[steps.stream]
        try:
            commits = decoder.push_encoded(steps.values, steps.begins)
        except Impossible:
            if rules is None:
                raise
            report = blank_impossible(scorer, steps)
            if not reported:
                _log.warning("warning: %s: %s", table.name, report)
                reported = True
            commits = decoder.push_encoded(steps.values, steps.begins)
        if steps.times is None:
            return steps.stream, commits, None
        times = np.concatenate([pending[steps.stream], steps.times])
        pending[steps.stream] = times[len(commits) :].copy()
        return steps.stream, commits, times[: len(commits)]

    parts: Iterator[Rows]
    if table.is_pipe:
        parts = checked_rows(table, model)
    else:
        require_one_device(table.open_keys, model)
        unread = read_rows(table, scorer.features, timed=rules is not None)
        parts = _with_notes(table, _read_ahead(unread))
    has_values = False
    for rows in parts:
        has_values = has_values or bool(np.isfinite(rows.batch.values).any())
        try:
            yield from map(push, steppers[rows.batch.stream].take_rows(rows.batch))
        except Impossible as error:
            raise rows.refusal(error) from None
        except OutOfOrder as error:
            raise InputError(
                f"{table.name}: the time goes back to {write_time(error.time)};"
                " sort the rows, or give them as a file"
            ) from None
    if steppers and not has_values:
        raise InputError(f"{table.name}: the features have no values")
    for stream, stepper in steppers.items():
        yield from map(push, stepper.finish(stream))
    for stream, decoder in decoders.items():
        yield stream, decoder.flush_many(), pending[stream] if table.time_columns else None


def _with_notes(table: Table, parts: Iterator[Rows]) -> Iterator[Rows]:
    """Each is logged once, before the rows that it is about."""
    logged = 0
    for rows in parts:
        for note in list(table.notes.values())[logged:]:
            _log.warning("warning: %s", note)
            logged += 1
        yield rows


def _read_ahead(parts: Generator[Rows, None, None]) -> Iterator[Rows]:
    """Another thread reads the next while the caller decodes these. Arrow lets go of the GIL."""

    def some() -> list[Rows]:
        """A file of many streams has many small parts."""
        found, size = [], 0
        for rows in parts:
            found.append(rows)
            if (size := size + rows.batch.values.size) >= _WORTH_A_HANDOVER:
                break
        return found

    with ThreadPoolExecutor(1) as thread:
        try:
            coming = thread.submit(some)
            while found := coming.result():
                coming = thread.submit(some)
                yield from found
        finally:
            thread.submit(parts.close)
