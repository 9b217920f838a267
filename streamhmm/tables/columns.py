"""A column of cells as an array. Arrow casts a clean one; otherwise each distinct cell is read."""

import contextlib
from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Floats
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.observations import Feature
from streamhmm.readings.values import TRUTH, Unreadable, outside_domain, reader_for
from streamhmm.tables import arrow, cells
from streamhmm.tables.numerals import Numerals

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


def as_text(column: Any) -> Any:
    """Numbers are spelled as `distinct` spells them."""
    if column.type == pa.string():
        return column
    found, which = distinct(column)
    return arrow.texts(found).take(arrow.numbers(which))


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
            column[:1].cast(pa.float64())  # fails sooner than the whole would
            numbers = arrow.to_numpy(column, np.float64)
            return None if (np.abs(numbers) > 1e300).any() else numbers
    return None


def converter(feature: Feature, numerals: Numerals, lenient: bool) -> Callable[[Any], Floats]:
    """Encodes a column. An empty cell is ABSENT; and if `lenient`, text among numbers is STRAY."""
    read_value = reader_for(feature)
    is_numeric = all(isinstance(symbol, int) for symbol in feature.symbols or ())

    def read(cell: str) -> float:
        if cell in feature.positions:
            return read_value(cell)
        if not cell.strip():
            return ABSENT
        if (word := cell.strip().casefold()) in TRUTH:
            numerals.switch_words.add(word)
        if numerals.is_converted and cells.is_number(cell) and cell.strip(" 0.,"):
            raise Unreadable("has no unit, unlike the rest of the column")
        try:
            return read_value(numerals.plain(cell))
        except Unreadable:
            if lenient and is_numeric and cells.is_stray(cell):
                return STRAY
            if numerals.unit and not cells.is_stray(cell):
                raise Unreadable(
                    f"is not in {numerals.unit}, as the rest of the column is"
                ) from None
            raise

    def checked(numbers: Floats, column: Any) -> Floats:
        if (outside := feature.domain.excludes(numbers)).any():
            row = int(outside.argmax())
            raise BadCell(row, str(column[row].as_py()), str(outside_domain(feature)))
        return numbers

    def convert(column: Any) -> Floats:
        if is_numeric:
            numerals.study(column)
        if feature.symbols is not None or numerals.is_converted:
            return read_each(column, read)
        decimal = numerals.decimal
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
