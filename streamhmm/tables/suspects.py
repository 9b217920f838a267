"""Columns that could tell devices apart, though their headings do not say so."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Integers
from streamhmm.model.model import Model
from streamhmm.readings.batch import Batch
from streamhmm.tables import columns
from streamhmm.tables.continuity import Finding, Visits
from streamhmm.tables.evidence import COMPARED
from streamhmm.tables.steps import Rows
from streamhmm.tables.table import Table


class Suspects:
    """Those of a pipe. Each is watched from its first change until it is cleared.

    One whose cells do not come back is watched only for as long as a large fleet's round.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._watched_until: dict[str, int] = {}  # a count of lines
        self._cleared: set[str] = set()

    def are_watched(self, lines: int) -> bool:
        return any(lines < until for until in self._watched_until.values())

    def question(
        self, file: Table, chunks: Sequence[list[Rows]], streams: Sequence[Batch], lines: int
    ) -> InputError | None:
        """What to ask, if the rows may be of several devices.

        `file` is the pipe's lines, `chunks` its rows, and `streams` those again by stream.
        `lines` came before the latest part.
        """
        visits = functools.cache(lambda: [Visits(self._model, s.last(COMPARED)) for s in streams])
        question = None
        for column, own_question in file.possible_keys.items():
            name = file.names[column]
            if name in self._cleared:
                continue
            if column in file.restless_keys or name not in self._watched_until:
                self._watched_until[name] = lines + COMPARED
            if lines >= self._watched_until[name]:
                continue
            by_stream = zip(visits(), _cells_by_stream(file, column, chunks), strict=False)
            findings = {own.finding(cells[-COMPARED:]) for own, cells in by_stream}
            if Finding.ONE_DEVICE in findings:
                self._cleared.add(name)
                del self._watched_until[name]
            elif Finding.MAY_BE_SEVERAL in findings:
                question = question or own_question
        return question


def _cells_by_stream(file: Table, column: int, chunks: Sequence[list[Rows]]) -> list[Integers]:
    """A number for each row's cell."""
    texts = [
        columns.as_text(chunk.columns[column])
        for chunk, _ in islice(file.chunks([column]), len(chunks))
    ]
    _, cells = columns.distinct(pa.concat_arrays(texts))
    found = defaultdict(list)
    start = 0
    for text, chunk in zip(texts, chunks, strict=True):
        for rows in chunk:
            found[rows.batch.stream].append(cells[start + rows.positions])
        start += len(text)
    return [np.concatenate(parts) for parts in found.values()]
