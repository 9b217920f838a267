"""One stream's readings and stays over some time, and the part of them that fits a screen."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.observations import Feature

MOST_FEATURES = 24  # that are drawn
_MOST_STAYS = 2000  # beyond this many, the state is sampled at each pixel
_LISTED = 200
_MILLISECOND = 1000


@dataclass
class Stays:
    """In order of time. Each lasts from its start up to its end."""

    starts: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    ends: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    states: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    def overlapping(self, start: int, end: int) -> "Stays":
        kept = (self.ends >= start) & (self.starts <= end)
        return Stays(self.starts[kept], self.ends[kept], self.states[kept])

    def states_at(self, times: Integers) -> Integers:
        """-1 where there is none."""
        if not len(self.starts):
            return np.full(len(times), -1)
        found = np.searchsorted(self.starts, times, side="right") - 1
        return np.where((found >= 0) & (times < self.ends[found]), self.states[found], -1)


def stays_from(
    starts: Integers, lasts: Integers, states: Integers, restarts: Flags, step: int
) -> Stays:
    """A stay lasts until the next of its sequence, or else for one `step` after its last."""
    ends = lasts + step
    if len(starts):
        ends[:-1] = np.where(restarts[1:], np.minimum(ends[:-1], starts[1:]), starts[1:])
    return Stays(starts, ends, states)


def runs_in(times: Integers, states: Integers, restarts: Flags, step: int) -> Stays:
    """From a state for each step."""
    firsts = np.flatnonzero(restarts | (np.diff(states, prepend=-2) != 0))
    lasts = np.append(firsts[1:], len(times))[: len(firsts)] - 1
    return stays_from(times[firsts], times[lasts], states[firsts], restarts[firsts], step)


@dataclass
class Track:
    """Times are microseconds, in order. A value is a number, a symbol's position, NaN or ABSENT."""

    times: Integers
    values: Floats
    features: list[Feature]
    states: list[str]
    gap: float  # a longer time with no step is one
    stays: Stays = field(default_factory=Stays)
    provisional: Stays = field(default_factory=Stays)
    estimated: Stays = field(default_factory=Stays)


def usual_gap(times: Integers) -> float:
    """For steps that are on no grid."""
    intervals = np.diff(times[:100_000])
    return 20 * float(np.quantile(intervals, 0.9)) if len(intervals) > 10 else np.inf


def view(track: Track, start: int, end: int, width: int) -> dict[str, Any]:
    """As JSON, with times in milliseconds. No list is much longer than the `width` in pixels."""
    first = max(0, int(np.searchsorted(track.times, start)) - 1)
    last = int(np.searchsorted(track.times, end, side="right")) + 1
    times, values = track.times[first:last], track.values[first:last]
    pixels = np.linspace(start, end, width + 1).astype(np.int64)
    before = np.flatnonzero(np.diff(times) > max(track.gap, 2 * (end - start) / width))
    stays = track.stays.overlapping(start, end)
    drawn = track.features[:MOST_FEATURES]
    return {
        "states": track.states,
        "features": [_curve(f, times, values[:, n], pixels) for n, f in enumerate(drawn)],
        "undrawn": len(track.features) - len(drawn),
        "steps": int(np.count_nonzero((times >= start) & (times <= end))),
        "gaps": (np.column_stack([times[before], times[before + 1]]) / _MILLISECOND).tolist(),
        "stays": _bands(stays, pixels),
        "provisional": _bands(track.provisional.overlapping(start, end), pixels),
        "estimated": _bands(track.estimated.overlapping(start, end), pixels),
        "listed": as_rows(stays, slice(-_LISTED, None)),
        "stayCount": len(stays.starts),
    }


def as_rows(stays: Stays, part: slice = slice(None)) -> list[tuple[float, float, int]]:
    starts, ends = (times[part] / _MILLISECOND for times in (stays.starts, stays.ends))
    return list(zip(starts.tolist(), ends.tolist(), stays.states[part].tolist(), strict=True))


def _bands(stays: Stays, pixels: Integers) -> list[tuple[float, float, int]]:
    if len(stays.starts) > _MOST_STAYS:
        sampled = stays.states_at(pixels)
        stays = runs_in(pixels, sampled, np.zeros(len(pixels), np.bool_), 0)
    return [row for row in as_rows(stays) if row[2] >= 0]


def _curve(feature: Feature, times: Integers, values: Floats, pixels: Integers) -> dict[str, Any]:
    """Each value, or where there are too many, the lowest and the highest under each pixel."""
    if (absent := values == ABSENT).any():
        times, values = times[~absent], values[~absent]
    lows = highs = values
    if len(times) > 2 * len(pixels):
        firsts = np.unique(np.searchsorted(times, pixels))
        firsts = np.union1d([0], firsts[firsts < len(times)])
        lows, highs = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        times = times[firsts]
    return {
        "name": feature.name,
        "symbols": feature.symbols,
        "times": (times / _MILLISECOND).tolist(),
        "lows": lows.tolist(),
        "highs": highs.tolist(),
    }
