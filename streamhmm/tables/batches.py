"""What every format of file is read into: batches of columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

STREAM = "stream"  # the column that says whose a row is
NO_VALUE = "unavailable"  # a sensor said that it has none, whereas an empty cell says nothing


@dataclass(frozen=True)
class Batch:
    columns: dict[int, Any]  # Arrow arrays of text, or of numbers, by position in the file
    size: int
    place: Callable[[int], str]  # where a row stands in the file, for an error


@dataclass(frozen=True)
class Contents:
    names: list[str] | None
    width: int
    read: Callable[[Sequence[int]], Iterator[Batch]]  # for a pipe, it goes on from where it was


def from_rows(rows: Sequence[Sequence[str]], wanted: Sequence[int], places: Sequence[str]) -> Batch:
    """`rows` have a cell for each of `wanted`."""
    columns = {c: pa.array([row[n] for row in rows], pa.string()) for n, c in enumerate(wanted)}
    return Batch(columns, len(rows), places.__getitem__)


def as_cell(value: object) -> str:
    return (
        NO_VALUE if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
