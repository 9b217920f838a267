"""Labelled stretches of time, and the CSV that `fit --labels` reads."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.documents import require_name
from streamhmm.model.observations import Feature
from streamhmm.tables import arrow
from streamhmm.tables.cells import NULL, is_word, loose
from streamhmm.tables.states import csv_line
from streamhmm.web.track import Stays, Track

_Milliseconds = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]
Stretch = tuple[_Milliseconds, _Milliseconds, str]  # from, up to, and the state


def require_states(stretches: Sequence[Stretch]) -> None:
    for state in {state for _, _, state in stretches}:
        try:
            require_name(state)
        except ValueError as error:
            raise InputError(str(error)) from None
        if not is_word(state):
            raise InputError(f'"{state}" would be read as no label; use another name')


def label_column(features: Sequence[Feature]) -> str:
    return "true_state" if "label" in (loose(feature.name) for feature in features) else "label"


def labels_for(track: Track, stretches: Sequence[Stretch], from_decoded: bool) -> Any:
    """Each step's cell. With `from_decoded`, a step that has no label takes its decoded state."""
    names = list(dict.fromkeys([*track.states, *(state for _, _, state in stretches)]))
    ordered = sorted(stretches)
    starts, ends = (np.round([s[n] * 1000 for s in ordered]).astype(np.int64) for n in (0, 1))
    states = np.array([names.index(state) for _, _, state in ordered], np.int64)
    found = Stays(starts, ends, states).states_at(track.times)
    if from_decoded:
        found = np.where(found < 0, track.stays.states_at(track.times), found)
    return _words(names, found, "")


def value_cells(features: Sequence[Feature], values: Floats) -> list[Any]:
    columns = []
    for feature, column in zip(features, values.T, strict=True):
        if feature.symbols is None:
            cells = arrow.numbers(column).cast(pa.string())
        else:
            cells = _words(feature.symbols, np.where(np.isfinite(column), column, -1), "")
        blanks = _words([NULL], np.where(column == ABSENT, -1, 0), "")
        has_value = arrow.numbers(np.isfinite(column).view(np.uint8)).cast(pa.bool_())
        columns.append(pc.if_else(has_value, cells, blanks))
    return columns


def cell_of(word: object) -> str:
    return csv_line([str(word), ""])[:-2]


def joined(columns: Sequence[Any]) -> Any:
    return pc.binary_join_element_wise(*columns, arrow.text(","))


def as_lines(columns: Sequence[Any]) -> bytes:
    lines = pc.binary_join_element_wise(joined(columns), arrow.text(""), arrow.text("\n"))
    offsets, text = lines.buffers()[1:]
    return bytes(text[: np.frombuffer(offsets, np.int32)[len(lines)]]) if len(lines) else b""


def _words(words: Sequence[object], which: Integers | Floats, otherwise: str) -> Any:
    """-1 picks `otherwise`."""
    cells = arrow.texts([*map(cell_of, words), otherwise])
    return cells.take(arrow.numbers(which.astype(np.int64) % len(cells)))
