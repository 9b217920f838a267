"""A file's rows as tracks to label, and the labelled copy of it."""

import contextlib
import csv
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.grid import rules_of
from streamhmm.readings.times import SECOND
from streamhmm.tables import arrow, survey
from streamhmm.tables.cells import STREAM, loose, unguarded
from streamhmm.tables.dataset import Streams, as_dataset, read_streams
from streamhmm.tables.files import File
from streamhmm.tables.labels import positions
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.states import csv_line, spelled_times
from streamhmm.web import labelled
from streamhmm.web.labelled import Stretch
from streamhmm.web.track import Stays, Track, as_rows, runs_in, usual_gap


@dataclass
class Part:
    """One stream of the file. Where rows have no times to go by, a row counts as a second."""

    rows: Batch
    track: Track
    stretches: list[Stretch]
    from_decoded: bool = False  # whether rows with no label take their decoded states


class Labelling:
    """The copy has the file's times, streams and readings, and a last column of labels."""

    def __init__(
        self, path: Path, options: ReadOptions, model: Model | None, label: str | None, copy: Path
    ) -> None:
        self.name, self.copy = path.name, copy
        known = scorer_of(model).features if model else []
        file = File(path, options, known, label)
        if not label:
            file.guess_label([feature.name for feature in known])
        self._is_elapsed = file.is_elapsed
        self.features = _features_of(file, known)
        is_on_grid = model is not None and model.period is not None
        streams = read_streams([file], self.features, timed=is_on_grid)
        self.warnings = streams.warnings
        self._has_times = file.has_times
        batches = streams.batches
        are_in_order = all(map(_has_times_in_order, batches))
        is_dated = are_in_order and (is_on_grid or all(map(_tells_rows_apart, batches)))
        self.axis = "rows" if not is_dated else "seconds" if file.is_elapsed else "dates"
        self.parts = {
            rows.stream or "": self._part(rows, is_dated, streams.label, model) for rows in batches
        }
        if copy.exists() and copy.stat().st_size:
            self._take_up_copy()

    def save(self) -> None:
        """The copy is whole at every moment."""
        draft = self.copy.with_name(f".{self.copy.name}.draft")
        with draft.open("wb") as file:
            file.write(self._header)
            for name, part in self.parts.items():
                labels = labelled.labels_for(part.track, part.stretches, part.from_decoded)
                file.write(labelled.as_lines([self._readings[name], labels]))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.copy)

    def _part(
        self, rows: Batch, is_dated: bool, label: Feature | None, model: Model | None
    ) -> Part:
        ranks = np.arange(len(rows))
        times = ranks * SECOND
        if is_dated and rows.times is not None:  # rows of one time are a microsecond apart
            times = np.maximum.accumulate(rows.times - ranks) + ranks
        values = rows.values[:, : len(self.features)]
        states = list(model.states) if model else []
        track = Track(times, values, self.features, states, usual_gap(times))
        if model:
            track.stays = _decoded(model, replace(rows, times=times))
        stretches = _stretches(times, rows.values[:, -1], label) if label else []
        return Part(rows, track, stretches)

    @functools.cached_property
    def _header(self) -> bytes:
        has = {"time": self._has_times, STREAM: list(self.parts) != [""]}
        names = [*(name for name in has if has[name]), *(f.name for f in self.features)]
        return csv_line([*names, labelled.label_column(self.features)]).encode()

    @functools.cached_property
    def _readings(self) -> dict[str, Any]:
        """Each stream's lines, up to their labels."""
        lines = {}
        for name, part in self.parts.items():
            cells = labelled.value_cells(self.features, part.track.values)
            if list(self.parts) != [""]:
                cells.insert(0, arrow.text(labelled.cell_of(name)))
            if self._has_times and part.rows.times is not None:
                cells.insert(0, spelled_times(part.rows.times, self._is_elapsed))
            lines[name] = labelled.joined(cells)
        return lines

    def _take_up_copy(self) -> None:
        """Its labels, if it is a copy of this very file. Nothing else is overwritten."""
        with self.copy.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            found = csv.reader(file)
            with contextlib.suppress(csv.Error):
                if self._take_labels(found):
                    return
        raise InputError(
            f"{self.copy}: exists and is no labelled copy of {self.name}, so it is kept;"
            " name another file"
        )

    def _take_labels(self, found: Iterator[list[str]]) -> bool:
        if next(found, None) != next(csv.reader([self._header.decode()])):
            return False
        for name, part in self.parts.items():
            words = []
            for own in csv.reader(self._readings[name].to_pylist()):
                *cells, word = next(found, None) or [""]
                if cells != (own or [""]):
                    return False
                words.append(unguarded(word))
            names = sorted(set(words) - {""})
            codes = {word: n for n, word in enumerate(names)} | {"": np.nan}
            column = np.array([codes[word] for word in words], np.float64)
            part.stretches = _stretches(part.track.times, column, Feature("label", names))
        return next(found, None) is None


def _features_of(file: File, known: Sequence[Feature]) -> list[Feature]:
    """The model's come first."""
    try:
        found, _ = survey.choose_features([file])
    except InputError:
        if not known:
            raise
        found = []
    taken = {loose(feature.name) for feature in known}
    return [*known, *(feature for feature in found if loose(feature.name) not in taken)]


def _has_times_in_order(rows: Batch) -> bool:
    if rows.times is None or (rows.times == NEVER).any():
        return False
    return bool((np.diff(rows.times) >= 0).all())


def _tells_rows_apart(rows: Batch) -> bool:
    """Whether most rows have a time of their own, as they lack where there are only dates."""
    assert rows.times is not None
    return 10 * len(np.unique(rows.times)) > len(rows)


def _decoded(model: Model, rows: Batch) -> Stays:
    scorer = scorer_of(model)
    own = replace(rows, values=rows.values[:, : len(scorer.features)])
    steps = as_dataset(Streams([own], None, []), rules_of(model), scorer)
    assert steps.times is not None
    decoder = Decoder(model, max_lag=None)
    commits = decoder.push_encoded(steps.values, steps.begins), decoder.flush_many()
    path = np.concatenate([part.states for part in commits]).astype(np.int64)
    period = round((model.period or 0) * SECOND)
    # A tick stands for the readings since the one before it.
    times = steps.times - max(0, period - 1)
    return runs_in(times, path, steps.begins, period or 1)


def _stretches(times: Integers, column: np.ndarray, label: Feature) -> list[Stretch]:
    runs = runs_in(times, positions(column), np.zeros(len(times), np.bool_), 1000)
    names = label.symbols or []
    return [(start, end, str(names[n])) for start, end, n in as_rows(runs) if n >= 0]
