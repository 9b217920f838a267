"""A column of cells as an array. Arrow casts a clean one; otherwise each distinct cell is read."""

import contextlib
from collections.abc import Callable
from datetime import UTC, tzinfo
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import ABSENT, NEVER
from streamhmm.model.observations import Feature
from streamhmm.readings.times import unit_of
from streamhmm.readings.values import Unreadable, outside_domain, reader_for
from streamhmm.tables import arrow, cells

STRAY = -inf  # stands for text such as "ERR" where a number belongs


class BadCell(InputError):
    """A cell that cannot be read, by its row in the column that was given."""

    def __init__(self, row: int, cell: str, why: str) -> None:
        self.row = row
        self.cell = cell
        self.why = why


def distinct(column: Any) -> tuple[list[str], NDArray[np.int32]]:
    """The different cells, and which of them each row has."""
    coded = column.dictionary_encode()
    found = [str(cell) for cell in coded.dictionary.to_pylist()]
    return found, arrow.to_numpy(coded.indices, np.int32)


def read_each(column: Any, read: Callable[[str], float]) -> NDArray[Any]:
    found, which = distinct(column)
    values = []
    for number, cell in enumerate(found):
        try:
            values.append(read(cell))
        except Unreadable as error:
            raise BadCell(int(np.argmax(which == number)), cell, str(error)) from None
    return np.array(values)[which]


def as_numbers(column: Any, decimal: str) -> Floats | None:
    """The quick way, if every cell is a plain number."""
    if decimal == "." or column.type == pa.float64():
        with contextlib.suppress(pa.ArrowInvalid):
            numbers = arrow.to_numpy(column, np.float64)
            return None if (np.abs(numbers) > 1e300).any() else numbers
    return None


def converter(feature: Feature, decimal: str, lenient: bool) -> Callable[[Any], Floats]:
    """Encodes a column. An empty cell is ABSENT; and if `lenient`, text among numbers is STRAY."""
    read_value = reader_for(feature)
    is_numeric = all(isinstance(symbol, int) for symbol in feature.symbols or ())

    def read(cell: str) -> float:
        if cell in feature.positions:
            return read_value(cell)
        if not cell.strip():
            return ABSENT
        try:
            return read_value(cells.plain_number(cells.unguarded(cell), decimal))
        except Unreadable:
            if lenient and is_numeric and cells.is_stray(cell):
                return STRAY
            raise

    def checked(numbers: Floats, column: Any) -> Floats:
        if (outside := feature.domain.excludes(numbers)).any():
            row = int(outside.argmax())
            raise BadCell(row, str(column[row].as_py()), str(outside_domain(feature)))
        return numbers

    def convert(column: Any) -> Floats:
        if feature.symbols is not None:
            return read_each(column, read)
        if (numbers := as_numbers(column, decimal)) is not None:
            return checked(numbers, column)
        column = column.cast(pa.string())
        plain = pc.match_substring_regex(column, rf"^-?\d{{1,30}}([{decimal}]\d+)?$")
        pointed = pc.replace_substring(pc.if_else(plain, column, arrow.text("nan")), decimal, ".")
        mixed = checked(arrow.to_numpy(pointed, np.float64), column).copy()
        others = np.flatnonzero(np.isnan(mixed))
        try:
            mixed[others] = read_each(column.take(arrow.numbers(others)), read)
        except BadCell as bad:
            raise BadCell(int(others[bad.row]), bad.cell, bad.why) from None
        return mixed

    return convert


def as_times(column: Any, read: Callable[[str], int], zone: tzinfo) -> Integers:
    """Microseconds, and NEVER for an empty cell. `read` knows every spelling, one at a time."""
    with contextlib.suppress(pa.ArrowInvalid, Unreadable):
        column[:1].cast(pa.float64())  # fails sooner than the whole would
        counts = arrow.to_numpy(column, np.float64)
        if counts.min() > 1e8 and (unit := unit_of(counts.min())) == unit_of(counts.max()):
            return np.asarray(np.round(counts * unit), np.int64)
    if column.type == pa.string():
        times = _iso_times(column, zone)
        if times is None and zone == UTC:
            with contextlib.suppress(BadCell):
                times = _iso_times(_with_iso_days(column, read), zone)
        if times is not None:
            return times
    return read_each(column, lambda cell: NEVER if cells.is_blank(cell) else read(cell))


def _iso_times(column: Any, zone: tzinfo) -> Integers | None:
    naive = [pa.timestamp("us")] if zone == UTC else []
    for kind in [*naive, pa.timestamp("us", "UTC")]:
        with contextlib.suppress(pa.ArrowInvalid):
            column[:1].cast(kind)
            return arrow.to_numpy(column.cast(kind), np.int64)
    return None


def _with_iso_days(column: Any, read: Callable[[str], int]) -> Any:
    """A file has few different days, so each is read once and respelt before its time of day."""
    parts = pc.extract_regex(column, r"^(?P<day>\d+[./-]\d+[./-]\d+) (?P<clock>[\d:.]+)$")
    if parts.null_count:
        return column
    midnights = arrow.numbers(read_each(parts.field("day"), read)).cast(pa.timestamp("us"))
    days = midnights.cast(pa.date32()).cast(pa.string())
    return pc.binary_join_element_wise(days, parts.field("clock"), arrow.text(" "))
