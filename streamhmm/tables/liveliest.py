"""Devices that all rest look like one. This finds the later rows that could tell them apart."""

import heapq
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.tables.evidence import COMPARED

_Block = TypeVar("_Block")
_FEWEST_LEAPS = 10  # so that glitches, or one device's changes of state, do not count
_MOST_STRETCHES = 4
_PART = 200  # rows. In a whole stretch, noise would hide a device that is busy for a short while
_TINY, _HUGE = 1e-30, 1e30


def liveliest_rows(blocks: Iterable[tuple[_Block, Sequence[Floats]]]) -> list[tuple[_Block, slice]]:
    """For the readings whose leaps grow most after the first stretch, the stretch where they do.

    Each block of rows comes with its readings.
    """
    first_leaps: list[float] = []
    best: dict[int, tuple[float, _Block, slice]] = {}  # by reading
    for block, readings in blocks:
        for start in range(0, len(readings[0]) if readings else 0, COMPARED):
            rows = slice(start, start + COMPARED)
            leaps = [_liveliness(values[rows]) for values in readings]
            if not first_leaps:
                first_leaps = leaps
                continue
            for reading, leap in enumerate(leaps):
                growth = leap / (first_leaps[reading] + _TINY)
                if growth > (best[reading][0] if reading in best else 0):
                    best[reading] = growth, block, rows
            best = dict(heapq.nlargest(_MOST_STRETCHES, best.items(), lambda item: item[1][0]))
    return [(block, rows) for _, block, rows in best.values()]


def _liveliness(values: Floats) -> float:
    """The squares of the leaps from row to row, in the part where they add up to most."""
    if len(values) <= _FEWEST_LEAPS:
        return 0.0
    leaps = np.abs(np.diff(np.clip(values.astype(np.float64, copy=False), -_HUGE, _HUGE)))
    leaps[np.isnan(leaps)] = 0
    furthest = np.partition(leaps, -_FEWEST_LEAPS)[-_FEWEST_LEAPS]
    squares = np.minimum(leaps, furthest) ** 2
    return float(np.add.reduceat(squares, np.arange(0, len(squares), _PART)).max())
