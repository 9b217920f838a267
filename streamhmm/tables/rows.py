"""A table's cells as the values of features."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.kernels.packing import Floats
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.observations import Feature
from streamhmm.readings.values import TRUTH
from streamhmm.tables import cells, columns
from streamhmm.tables.disorder import note_of_going_back
from streamhmm.tables.steps import Rows, by_stream
from streamhmm.tables.table import ORDER, Table


@dataclass
class Strays:
    """The cells of a numeric column that hold text, such as "ERR"."""

    example: str
    count: int = 0


def read_rows(
    table: Table, features: Sequence[Feature], timed: bool, strays: dict[str, Strays] | None = None
) -> Generator[Rows, None, None]:
    """An empty cell is ABSENT. Given `strays`, it counts such rows there and omits them."""
    for rows in read_chunks(table, features, timed, strays):
        yield from rows


def read_chunks(
    table: Table, features: Sequence[Feature], timed: bool, strays: dict[str, Strays] | None = None
) -> Iterator[list[Rows]]:
    """The same rows, with those of each chunk together."""
    if timed and not table.time_columns:
        remedy = "name its column with --time, or its columns, as in --time YEAR,MONTH,DAY,HOUR"
        if set(table.dated.values()) == {(False, True)}:
            remedy = "its times of day have no date"
        raise InputError(f"{table.name}: a period needs each row's time; {remedy}")
    if timed and table.unit_question:
        raise InputError(f"{table.name}: {table.unit_question}")
    wanted = [table.column(feature.name) for feature in features]
    converters = [
        columns.converter(feature, table.numerals(column), strays is not None)
        for feature, column in zip(features, wanted, strict=True)
    ]
    for chunk, times in table.chunks(wanted, by_time=timed):
        if not chunk.size:
            yield []
            continue
        values = np.empty((chunk.size, len(wanted)))
        kept = np.ones(chunk.size, np.bool_)
        for n, column in enumerate(wanted):
            with table.blaming(chunk, column):
                values[:, n] = converters[n](chunk.columns[column])
            if features[n].unit or features[n].symbols is None:
                require_unit(table, column, features[n].unit)
            if features[n].symbols is None:
                _note_switch_words(table, column, values[:, n])
            if strays is not None and (stray := values[:, n] == columns.STRAY).any():
                row = int(stray.argmax())
                example = f"{quote(chunk.columns[column][row].as_py())} on {chunk.place(row)}"
                strays.setdefault(table.names[column], Strays(example)).count += int(stray.sum())
                kept &= ~stray
        if table.contents.is_messages:
            kept &= (values != ABSENT).any(axis=1)
        streams = None
        if table.stream_column is not None:
            names, which = columns.distinct(chunk.columns[table.stream_column])
            streams = [cells.unguarded(name) for name in names], which
        found = list(by_stream(times, values, streams, kept, table.places(chunk), timed))
        for rows in found if timed and table.has_only_days else ():
            _require_a_row_a_day(table, rows)
        if not (timed or table.is_elapsed or ORDER in table.notes):
            _note_going_back(table, found)
        yield found


def _note_going_back(table: Table, streams: list[Rows]) -> None:
    for rows in streams:
        if note := note_of_going_back(table.name, rows.batch.times):
            table.notes.setdefault(ORDER, note)


def require_unit(table: Table, column: int, wanted: str) -> None:
    """One throughout, and the model's if it names one."""
    unit = table.unit(column)
    if unit and wanted and cells.loose_unit(unit) != cells.loose_unit(wanted):
        raise InputError(
            f"{table.name}, column {quote(table.names[column])}: is in {quote(unit)}, and the model"
            f' in {quote(wanted)}; convert it, or if they are the same, edit the model\'s "units"'
        )


def _note_switch_words(table: Table, column: int, values: Floats) -> None:
    """Among measurements, "off" is 0. That suits a power, but not a thermostat's setting."""
    words = table.numerals(column).switch_words
    if words and not np.isin(values[np.isfinite(values)], (0, 1)).all():
        where = f"{table.name}, column {quote(table.names[column])}"
        for word in sorted(words):
            note = f"{where}: read {quote(word)} as {TRUTH[word]}"
            table.notes[note] = note


def _require_a_row_a_day(table: Table, rows: Rows) -> None:
    """On a grid, all but the last of each day's would be lost."""
    assert rows.batch.times is not None
    if 2 * np.count_nonzero(np.diff(rows.batch.times) == 0) >= len(rows.batch):
        raise InputError(
            f"{table.name}: rows share a date and have no time of day, which a period needs;"
            " name its column, as in --time DATE,TIME or YEAR,MONTH,DAY,HOUR"
        )
