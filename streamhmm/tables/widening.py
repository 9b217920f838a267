"""A long table's rows as wide ones."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Flags, Integers
from streamhmm.tables import arrow, columns, pairing
from streamhmm.tables.contents import Chunk
from streamhmm.tables.ordering import Timed

Origin = tuple[str | None, int]  # a series, or None for all of them; and a column of the table
_MOST_CELLS = 1 << 18  # in a wide chunk
_MOST_WAITING = 250_000  # rows of one time, for those of the next series


def widened(
    chunks: Timed, series: int, stream: int | None, origins: Mapping[int, Origin], name: str
) -> Timed:
    """`origins` are those of the wide columns, by position. `name` is the file's."""
    rest: tuple[Chunk, Integers | None] | None = None  # the rows that the next chunk may add to
    took_turns = np.zeros(0, np.bool_)  # of those
    for chunk, times in chunks:
        if rest is not None:
            chunk = _joined(rest[0], chunk)
            times = None if times is None or rest[1] is None else np.append(rest[1], times)
        long = _Long(chunk, times, series, stream, origins, took_turns)
        yield from long.wide(~long.is_open)
        rows = long.rows[long.is_open]
        if long.waiting > _MOST_WAITING:
            raise InputError(
                f"{name}, {chunk.place(rows.item(0))}: over {_MOST_WAITING:,} rows, of one series"
                " after another, have one time or none; give each row its own time"
            )
        rest = _taken(chunk, rows), None if times is None else times[rows]
        took_turns = long.took_turns[long.is_open]
    if rest and rest[0].size:
        long = _Long(*rest, series, stream, origins, took_turns)
        yield from long.wide(np.ones(len(long.rows), np.bool_))


class _Long:
    """A chunk's `rows` that are wanted, and the wide row that is each one's target."""

    def __init__(
        self,
        chunk: Chunk,
        times: Integers | None,
        series: int,
        stream: int | None,
        origins: Mapping[int, Origin],
        took_turns: Flags,
    ) -> None:
        """`took_turns` is of its first rows, which an earlier chunk left open."""
        self._chunk, self._times, self._stream, self._origins = chunk, times, stream, origins
        names, which = columns.distinct(pc.utf8_trim_whitespace(self._text(series)))
        codes = {name: code for code, name in enumerate(names)}
        sources = {column for _, column in origins.values()}
        self._texts = {column: self._text(column) for column in sources}
        self._filled = {column: _is_filled(text) for column, text in self._texts.items()}
        wanted = [codes[owner] for owner, _ in origins.values() if owner in codes]
        self._owners = np.where(np.isin(which, wanted), which, pairing.NOBODY).astype(np.int64)
        self._is_used = np.zeros(chunk.size, np.bool_)
        for column, is_filled in self._filled.items():
            owners = [owner for owner, source in origins.values() if source == column]
            is_own = np.isin(which, [codes[owner] for owner in owners if owner in codes])
            self._is_used |= is_filled if None in owners else is_filled & is_own
        self._codes = codes
        # A blank row gives nothing, but keeps its series' place among the others.
        self.rows = np.flatnonzero(self._is_used | (self._owners != pairing.NOBODY))
        self._pair(which[self.rows].astype(np.int64), took_turns)

    def _text(self, column: int) -> Any:
        return columns.as_text(self._chunk.columns[column])

    def _pair(self, series: Integers, took_turns: Flags) -> None:
        """The series of one time take turns, or else come in blocks, which wait for its end."""
        zeros = np.zeros(self._chunk.size, np.int64)
        times = (zeros if self._times is None else self._times)[self.rows]
        streams = zeros if self._stream is None else columns.distinct(self._text(self._stream))[1]
        streams = streams[self.rows].astype(np.int64)
        targets, self.is_open = pairing.in_turn(times, streams, self._owners[self.rows])
        self.took_turns = np.pad(took_turns, (0, len(self.rows) - len(took_turns)))
        self.waiting = 0  # rows
        if len({owner for owner, _ in self._origins.values()} - {None}) > 1:
            blocks = pairing.Blocks(times, streams, series, self.took_turns)
            if (are_paired := blocks.are_paired()).any():
                targets = np.where(are_paired, blocks.targets(), targets)
            self.took_turns = blocks.take_turns()
            may_wait = ~self.took_turns & (times == times[-1:])
            self.waiting = int(np.count_nonzero(may_wait & ~self.is_open))
            self.is_open |= may_wait
        self.targets = self.rows[targets]

    def wide(self, chosen: Flags) -> Iterator[tuple[Chunk, Integers | None]]:
        """The wide rows that some of `rows` make."""
        chosen = chosen & self._is_used[self.rows]
        order = np.argsort(self.targets[chosen], kind="stable")
        rows, targets = self.rows[chosen][order], self.targets[chosen][order]
        firsts, positions = np.unique(targets, return_inverse=True)
        blank = arrow.texts([""])
        texts = {column: pa.concat_arrays([text, blank]) for column, text in self._texts.items()}
        size = max(100, _MOST_CELLS // max(1, len(self._origins)))
        for start in range(0, len(firsts), size):
            span = slice(*np.searchsorted(positions, [start, start + size]))
            own_rows, own_positions = rows[span], positions[span] - start
            own_firsts, owners = firsts[start : start + size], self._owners[own_rows]
            cells = {}
            for position, (owner, column) in self._origins.items():
                gives = self._filled[column][own_rows]
                if owner is not None:
                    gives &= owner in self._codes and owners == self._codes[owner]
                picks = np.full(len(own_firsts), self._chunk.size)  # the blank
                picks[own_positions[gives]] = own_rows[gives]
                cells[position] = texts[column].take(arrow.numbers(picks))
            if self._stream is not None:
                cells[self._stream] = self._text(self._stream).take(arrow.numbers(own_firsts))
            place = functools.partial(_place_among, self._chunk.place, own_firsts)
            times = None if self._times is None else self._times[own_firsts]
            yield Chunk(cells, len(own_firsts), place), times


def _is_filled(text: Any) -> Flags:
    return arrow.to_numpy(pc.binary_length(text), np.int32) > 0


def _place_among(place: Callable[[int], str], rows: Integers, row: int) -> str:
    return place(rows.item(row))


def _taken(chunk: Chunk, rows: Integers) -> Chunk:
    cells = {position: text.take(arrow.numbers(rows)) for position, text in chunk.columns.items()}
    places = [chunk.place(row) for row in rows.tolist()]
    return Chunk(cells, len(rows), places.__getitem__)


def _joined(first: Chunk, second: Chunk) -> Chunk:
    def place(row: int) -> str:
        return first.place(row) if row < first.size else second.place(row - first.size)

    cells = {
        position: pa.concat_arrays([columns.as_text(c.columns[position]) for c in (first, second)])
        for position in first.columns
    }
    return Chunk(cells, first.size + second.size, place)
