"""Readings as a low and a high level, and how well those last from one row to another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.kernels.lasting import BLOCK, multiply_gains
from streamhmm.kernels.packing import Flags, Floats, Integers

_SLICES = 8
_MOST_GLITCHES = 2  # at each end of a range
_ROWS_A_GLITCH = 30
_LEAST_VARIANCE = 1e-6  # of the squared distance between the levels


@dataclass(frozen=True)
class Splits:
    """Each reading is split in two at several places, since it is not known where states part."""

    highs: Floats  # [row, split]: the chance that the row, by itself, is at the high level
    shares: Floats  # [split]: the same for any row
    readings: Integers  # [split]: which one it splits

    @classmethod
    def of(cls, readings: Floats) -> "Splits":
        """`readings` are [row, reading]."""
        found = [_split(values) for values in readings.T]
        owners = np.repeat(np.arange(len(found)), [len(shares) for _, shares in found])
        highs = np.hstack([np.zeros((len(readings), 0)), *(highs for highs, _ in found)])
        return cls(highs, np.hstack([[], *(shares for _, shares in found)]), owners)

    def only(self, kept: Flags) -> "Splits":
        return Splits(self.highs[:, kept], self.shares[kept], self.readings[kept])

    def log_gains(self, links: Integers, stays: Sequence[float]) -> Floats:
        """[stay, block of links, split]: the log odds that rows keep the levels that they follow.

        That is against levels drawn anew in each row. `stays` are chances of keeping one.
        `links` pair each row, in order, with the one that it follows, or with -1.
        """
        highs = np.ascontiguousarray(self.highs)
        beliefs = np.empty_like(highs)
        gains = np.ones((len(stays), len(links) // BLOCK + 1, len(self.shares)))
        for stay, own_gains in zip(stays, gains, strict=True):
            multiply_gains(highs, self.shares, links, stay, beliefs, own_gains)
        return np.log(gains)


def without_glitches(readings: Floats) -> Floats:
    """[row, reading], with each one's furthest few values drawn in to the next."""
    ordered = np.sort(readings, axis=0)  # with NaN last
    last = np.maximum(np.count_nonzero(~np.isnan(readings), axis=0) - 1, 0)
    glitches = np.minimum(_MOST_GLITCHES, last // _ROWS_A_GLITCH)
    each = np.arange(readings.shape[1])
    return np.clip(readings, ordered[glitches, each], ordered[last - glitches, each])


def _split(values: Floats) -> tuple[Floats, Floats]:
    """One reading's highs and shares, from cuts between equal slices of its range.

    The values on each side of a cut are taken as Gaussian, with one variance.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        return np.zeros((len(values), 0)), np.zeros(0)
    least, extent = ordered[0], ordered[-1] - ordered[0]
    values, ordered = (values - least) / extent, (ordered - least) / extent
    low_rows = np.unique(np.searchsorted(ordered, np.arange(1, _SLICES) / _SLICES))
    shares = 1 - low_rows / len(ordered)
    sums = np.cumsum(ordered)
    lows = sums[low_rows - 1] / low_rows
    gaps = (sums[-1] - sums[low_rows - 1]) / (len(ordered) - low_rows) - lows
    variances = ordered.var() - shares * (1 - shares) * gaps**2
    variances = np.maximum(variances, _LEAST_VARIANCE * gaps**2)
    evidence = np.nan_to_num((values[:, None] - lows - gaps / 2) * gaps / variances)
    log_odds = evidence + np.log(shares / (1 - shares))
    return (1 + np.tanh(log_odds / 2)) / 2, shares
