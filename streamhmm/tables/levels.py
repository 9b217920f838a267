"""Readings by their levels alone, so that neither noise nor a glitch weighs much."""

from typing import NamedTuple

import numpy as np

from streamhmm.kernels.packing import Floats, Integers

_LEVELS = 8
_NO_VALUE = _LEVELS
_MOST_GLITCHES = 2  # at each end of a range
_ROWS_A_GLITCH = 30
_LEAST_TOLD = 0.2  # of the entropy. Two levels 2.2 deviations apart come to this
_SHORT_STAY = 10  # rows, on average


def without_glitches(readings: Floats) -> Floats:
    """[row, reading], with each one's furthest few values drawn in to the next."""
    ordered = np.sort(readings, axis=0)  # with NaN last
    last = np.maximum(np.count_nonzero(~np.isnan(readings), axis=0) - 1, 0)
    glitches = np.minimum(_MOST_GLITCHES, last // _ROWS_A_GLITCH)
    each = np.arange(readings.shape[1])
    return np.clip(readings, ordered[glitches, each], ordered[last - glitches, each])


def levels_of(readings: Floats) -> Integers:
    """[row, reading]: in which of some equal slices of its range each value lies."""
    low, high = np.fmin.reduce(readings), np.fmax.reduce(readings)
    shares = (readings - low) / np.where(high > low, high - low, np.inf)
    levels = np.clip(shares * _LEVELS, 0, _LEVELS - 1)
    return np.where(np.isnan(levels), _NO_VALUE, levels).astype(np.int64)


class Pairs(NamedTuple):
    """How many pairs of rows go from low or high to low or high, by [reading, cut between]."""

    stay_low: Integers
    rise: Integers
    fall: Integers
    stay_high: Integers

    @classmethod
    def of(cls, before: Integers, after: Integers) -> "Pairs":
        """From their levels."""
        size, count = _LEVELS + 1, before.shape[1]
        codes = (np.arange(count) * size + before) * size + after
        pairs = np.bincount(codes.ravel(), minlength=count * size**2).reshape(count, size, size)
        below = pairs[:, :_LEVELS, :_LEVELS].cumsum(axis=1).cumsum(axis=2)
        cuts = np.arange(_LEVELS - 1)
        stay_low = below[:, cuts, cuts]
        rise = below[:, cuts, -1] - stay_low
        fall = below[:, -1, cuts] - stay_low
        return cls(stay_low, rise, fall, below[:, -1, -1:] - stay_low - rise - fall)

    def entropy(self) -> Floats:
        """Of the second rows together."""
        return _entropy(self.stay_low + self.fall, self.rise + self.stay_high)

    def entropy_left(self) -> Floats:
        """Once the first rows are known. A tendency to change sides does not count."""
        left = _entropy(self.stay_low, self.rise) + _entropy(self.fall, self.stay_high)
        tend_to_stay = self.stay_low * self.stay_high > self.rise * self.fall
        return np.where(tend_to_stay, left, self.entropy())

    def changes(self) -> Integers:
        return self.rise + self.fall


def log_odds_of_following(levels: Integers, earlier: Integers, later: Integers) -> Floats:
    """By reading: that the `later` rows follow those `earlier` ones, and not their neighbours.

    It is 0 where the levels do not leap about, or the difference is slight.
    """
    own, neighbours = levels[earlier], levels[later - 1]
    rows = np.where((own == _NO_VALUE) | (neighbours == _NO_VALUE), _NO_VALUE, levels[later])
    in_order = Pairs.of(neighbours, rows)
    unexplained = in_order.entropy_left()
    explained = unexplained - Pairs.of(own, rows).entropy_left()
    # Levels that last change twice as often over two rows as over one.
    leap_about = Pairs.of(levels[later - 2], rows).changes() < 1.5 * in_order.changes()
    leap_about |= _SHORT_STAY * in_order.changes() > len(rows)
    do_count = leap_about & (explained > _LEAST_TOLD * unexplained)
    log_odds: Floats = np.where(do_count, explained, 0.0).max(axis=1)
    return log_odds


def _entropy(low: Integers, high: Integers) -> Floats:
    total = np.maximum(low + high, 1)
    return np.asarray(sum(rows * np.log(total / np.maximum(rows, 1)) for rows in (low, high)))
