"""The fields of messages. Those that hold nothing which is wanted have no say in the table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError
from streamhmm.tables import arrow
from streamhmm.tables.cells import loose
from streamhmm.tables.contents import MAX_COLUMNS, Chunk, Contents, picked_from
from streamhmm.tables.request import Wanted


def names_in(name: str, records: Iterable[Iterable[str]]) -> list[str]:
    names = list({key: None for record in records for key in record})
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{name}: has over {MAX_COLUMNS:,} different fields; keep fewer")
    return names


class Fields:
    """Gathers the names of fields, in the order in which they first come."""

    def __init__(self, name: str, wanted: Wanted, is_pipe: bool) -> None:
        self._name, self._is_pipe, self._asked_for = name, is_pipe, wanted.features
        self._features = set(map(loose, wanted.features))
        self._wanted = self._features | ({loose(wanted.label)} if wanted.label else set())
        self._all: list[str] = []
        self._of_wanted: list[str] = []
        self._has_others = False

    def add(self, records: Iterable[Iterable[str]]) -> None:
        forms = list(dict.fromkeys(map(tuple, records)))
        own = [keys for keys in forms if not self._wanted.isdisjoint(map(loose, keys))]
        self._has_others |= len(own) < len(forms)
        self._all = names_in(self._name, [self._all, *forms])
        self._of_wanted = names_in(self._name, [self._of_wanted, *own])

    @property
    def has_feature(self) -> bool:
        return not self._features.isdisjoint(map(loose, self._all))

    @property
    def names(self) -> list[str]:
        """A pipe that has shown one feature may show the others on any later line."""
        if not self.has_feature:
            return list(self._all)
        seen = set(map(loose, self._of_wanted))
        to_come = [name for name in self._asked_for if self._is_pipe and loose(name) not in seen]
        return self._of_wanted + to_come

    def without_others(self, contents: Contents) -> Contents:
        """Only the rows that hold something wanted. A pipe's chunk may be left with none."""
        if not (self.has_feature and (self._has_others or self._is_pipe)):
            return contents
        own = [n for n, name in enumerate(contents.names or ()) if loose(name) in self._wanted]

        def read(wanted: Sequence[int]) -> Iterator[Chunk]:
            has_begun = False
            for whole in contents.read(list(dict.fromkeys([*wanted, *own]))):
                chunk = _rows_with(own, whole)
                has_begun |= chunk.size > 0
                if chunk.size or (has_begun and self._is_pipe):
                    yield chunk

        return replace(contents, read=read)


def _rows_with(own: Sequence[int], chunk: Chunk) -> Chunk:
    parts = [chunk.columns[column] for column in own]
    if any(part.type != pa.string() for part in parts):  # numbers have no empty cells
        return chunk
    rows = np.flatnonzero(sum(arrow.to_numpy(pc.binary_length(part), np.int64) for part in parts))
    if len(rows) == chunk.size:
        return chunk
    columns = {column: part.take(arrow.numbers(rows)) for column, part in chunk.columns.items()}
    return Chunk(columns, len(rows), picked_from(chunk.place, rows.tolist()))
