"""What every format of file is read into: chunks of rows, as columns of cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from streamhmm.tables import arrow


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file, not yet read as values."""

    columns: dict[int, Any]  # Arrow arrays of text, or of numbers, by position in the file
    size: int
    place: Callable[[int], str]  # where a row stands in the file, for an error


@dataclass(frozen=True)
class Contents:
    """A file's columns, and a way to read some of them."""

    names: list[str] | None
    width: int
    read: Callable[[Sequence[int]], Iterator[Chunk]]  # for a pipe, it goes on from where it was
    is_messages: bool = False  # if so, a row that names no feature is no step, as live

    def held(self) -> Self:
        """The same contents, read once and kept in memory."""
        chunks = list(self.read(range(self.width)))
        return replace(self, read=lambda wanted: iter(chunks))


def from_rows(rows: Sequence[Sequence[str]], wanted: Sequence[int], places: Sequence[str]) -> Chunk:
    """`rows` have a cell for each of `wanted`."""
    columns = {c: arrow.texts([row[n] for row in rows]) for n, c in enumerate(wanted)}
    return Chunk(columns, len(rows), places.__getitem__)


def counted_from(unit: str, first: int) -> Callable[[int], str]:
    return lambda row: f"{unit} {first + row}"
