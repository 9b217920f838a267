"""What every format of file is read into: chunks of rows, as columns of cells."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.tables import arrow

MAX_COLUMNS = 10_000  # that series or the fields of messages may make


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
    is_pipe: bool = False  # if so, nothing but its first chunk can be read twice
    is_messages: bool = False  # if so, a row that names no feature is no step, as live
    is_printed: bool = False  # if so, its names came over a line that may lose bytes
    stream: int | None = None  # the column of a log's topics
    units: Sequence[str] = ()  # by column, where they stand apart from the cells
    preamble: str = ""  # what stands above the rows, which may name their zone
    may_group_with_points: bool = False  # so that 1.234 may be over a thousand
    has_times_above: bool = False  # if so, a row takes its time from an earlier line
    left_out: dict[str, str] = field(default_factory=dict)  # why, by column

    def held(self) -> Self:
        """The same contents, read once and kept in memory."""
        chunks = list(self.read(range(self.width)))
        return replace(self, read=lambda wanted: iter(chunks))

    def with_joined(self, parts: Sequence[int], separator: str) -> Self:
        """With one more column, whose cells are those of `parts` together."""
        added = self.width

        def read(wanted: Sequence[int]) -> Iterator[Chunk]:
            if added not in wanted:
                yield from self.read(wanted)
                return
            others = (column for column in wanted if column != added)
            for chunk in self.read(list(dict.fromkeys([*others, *parts]))):
                joined = self.joined(chunk, parts, separator)
                yield replace(chunk, columns=chunk.columns | {added: joined})

        return replace(self, width=added + 1, read=read)

    def joined(self, chunk: Chunk, parts: Sequence[int], separator: str) -> Any:
        """The cells of these columns together."""
        texts = [chunk.columns[part].cast(pa.string()) for part in parts]
        # In a message, spaces round a name are meant. So they are in what `record` made of one.
        if not (self.is_messages or list(self.names or ())[:2] == ["time", "stream"]):
            texts = list(map(pc.utf8_trim_whitespace, texts))
        joined = pc.binary_join_element_wise(*texts, arrow.text(separator))
        return pc.utf8_trim(joined, separator) if len(parts) > 1 else joined


def from_rows(rows: Sequence[Sequence[str]], wanted: Sequence[int], places: Sequence[str]) -> Chunk:
    """`rows` have a cell for each of `wanted`."""
    columns = {c: arrow.texts([row[n] for row in rows]) for n, c in enumerate(wanted)}
    return Chunk(columns, len(rows), places.__getitem__)


def counted_from(unit: str, first: int) -> Callable[[int], str]:
    return functools.partial(_counted, unit, first)  # unlike a closure, a spool can hold it


def _counted(unit: str, first: int, row: int) -> str:
    return f"{unit} {first + row}"


def picked_from(place: Callable[[int], str], rows: Sequence[int]) -> Callable[[int], str]:
    return functools.partial(_picked, place, rows)


def _picked(place: Callable[[int], str], rows: Sequence[int], row: int) -> str:
    return place(rows[row])


def named(file: str, place: Callable[[int], str]) -> Callable[[int], str]:
    return functools.partial(_named, file, place)


def _named(file: str, place: Callable[[int], str], row: int) -> str:
    return f"{file}, {place(row)}"
