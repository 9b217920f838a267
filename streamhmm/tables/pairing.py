"""Which rows of a long table make one wide row. A wide row is numbered by a long one in it.

A *moment* is the rows of one time and stream. A series may have several in it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels.packing import Flags, Integers

NOBODY = -1


def in_turn(times: Integers, streams: Integers, owners: Integers) -> tuple[Integers, Flags]:
    """Each row's wide one, which ends when a series comes again; and whether it may yet grow."""
    targets = []
    held: dict[int, tuple[int, set[int]]] = {}  # by stream: a wide row, and the series in it
    last_time = None
    keys = zip(times.tolist(), streams.tolist(), owners.tolist(), strict=True)
    for row, (time, stream, owner) in enumerate(keys):
        if time != last_time:
            held, last_time = {}, time
        target, seen = held.get(stream, (None, None))
        if seen is None or owner in seen:
            target, seen = held[stream] = row, set()
        if owner != NOBODY:
            seen.add(owner)
        targets.append(target)
    found = np.array(targets, np.int64)
    return found, np.isin(found, [target for target, _ in held.values()])


class Blocks:
    """In an export of one series after another, each has one *block* of rows in a moment.

    `took_turns` marks rows whose moment has shown otherwise, in an earlier chunk.
    """

    def __init__(
        self, times: Integers, streams: Integers, series: Integers, took_turns: Flags
    ) -> None:
        self._order = order = np.lexsort((streams, times))
        self._moment = np.cumsum(_begins(times[order]) | _begins(streams[order])) - 1
        begins_block = _begins(self._moment) | _begins(series[order])
        self._block = np.cumsum(begins_block) - 1
        # These are by block.
        self._starts = np.flatnonzero(begins_block)
        self._lengths = np.bincount(self._block)
        self._moments = self._moment[self._starts]
        # And these by moment.
        self._have_turns = self._come_again(series[order][self._starts])
        self._have_turns[self._moment[took_turns[order]]] = True

    def take_turns(self) -> Flags:
        """By row: whether a series in its moment comes again after another."""
        return self._by_row(self._have_turns[self._moment])

    def are_paired(self) -> Flags:
        """By row: whether none does, and two of them have several rows."""
        long_blocks = np.bincount(self._moments, self._lengths > 1)
        return self._by_row((~self._have_turns & (long_blocks > 1))[self._moment])

    def targets(self) -> Integers:
        """By row, if each block is spread evenly over the rows of its moment's longest."""
        by_length = np.lexsort((-self._lengths, self._moments))
        longest = by_length[_begins(self._moments[by_length])][self._moment]
        places = np.arange(len(self._order)) - self._starts[self._block]
        steps = places * self._lengths[longest] // self._lengths[self._block]
        return self._by_row(self._order[self._starts[longest] + steps])

    def _come_again(self, series: Integers) -> Flags:
        by_series = np.lexsort((series, self._moments))
        moments = self._moments[by_series]
        is_again = ~(_begins(moments) | _begins(series[by_series]))
        return np.bincount(moments, is_again) > 0

    def _by_row(self, ordered: NDArray[Any]) -> NDArray[Any]:
        values = np.empty_like(ordered)
        values[self._order] = ordered
        return values


def _begins(values: Integers) -> Flags:
    """Whether each differs from the one before."""
    begins = np.ones(len(values), np.bool_)
    begins[1:] = values[1:] != values[:-1]
    return begins
