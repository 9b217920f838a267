"""A column of cells as an array. Arrow casts a clean one; otherwise each distinct cell is read."""

import contextlib
from collections.abc import Callable
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.ticking import ABSENT, NEVER
from streamhmm.model.observations import Feature
from streamhmm.streams.values import Unreadable, reader_for
from streamhmm.tables import cells


class BadCell(Exception):
    def __init__(self, row: int, cell: str, why: str) -> None:
        self.row, self.cell, self.why = row, cell, why


def distinct(column: Any) -> tuple[list[str], NDArray[np.int32]]:
    """The different cells, and which of them each row has."""
    coded = column.dictionary_encode()
    return [str(cell) for cell in coded.dictionary.to_pylist()], coded.indices.to_numpy()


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
            numbers: Floats = column.cast(pa.float64()).to_numpy()
            return None if (np.abs(numbers) > 1e300).any() else numbers
    return None


def converter(feature: Feature, decimal: str) -> Callable[[Any], Floats]:
    """Encodes a column. An empty cell is ABSENT."""
    read_value = reader_for(feature)

    def read(cell: str) -> float:
        if cell in feature.positions:
            return float(feature.positions[cell])
        return (
            read_value(cells.plain_number(cells.unguarded(cell), decimal))
            if cell.strip()
            else ABSENT
        )

    def convert(column: Any) -> Floats:
        numbers = as_numbers(column, decimal) if feature.symbols is None else None
        return read_each(column, read) if numbers is None else numbers

    return convert


def as_times(column: Any, read: Callable[[str], int], zone: tzinfo) -> Integers:
    """Microseconds, and NEVER for an empty cell."""
    if column.type == pa.string():
        for kind in [pa.timestamp("us")] * (zone == UTC) + [pa.timestamp("us", "UTC")]:
            with contextlib.suppress(pa.ArrowInvalid):
                column[:1].cast(kind)  # fails sooner than the whole would
                return column.cast(kind).cast(pa.int64()).to_numpy()  # type: ignore[no-any-return]
    return read_each(column, lambda cell: NEVER if cells.is_blank(cell) else read(cell))
