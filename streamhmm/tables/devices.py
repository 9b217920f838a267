"""Whether readings are likelier from a device for each of a key's cells than from one device."""

import math
from statistics import NormalDist

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.tables.keys import FEW, Key

# Chances that a level is kept.
_ONE_DEVICE_STAYS = (0.0, 0.3, 0.6, 0.8, 0.9, 0.97, 0.99, 0.999)
_FLEET_STAYS = (0.9, 0.99, 0.999)  # high, so that a loose tie to a reading does not count
_LEAST_ODDS = 100  # for one key and one reading
_SEVERAL = 8  # rows
_FEW_CELLS, _SOME_CELLS = 5, 10
_BEYOND_CHANCE = 4  # standard errors of a correlation
_ABOUT_AS_MUCH = 0.6
_BETWEEN_SLICES = 4  # deviations. Equal slices of an even spread have 3.5
_BETWEEN_LEVELS = 2.5  # deviations
_LOOSELY, _CLOSELY = 0.7, 0.85  # correlations


def sorts_the_readings(key: Key) -> bool:
    """Some reading keeps its level among the rows that share a cell."""
    if not key.is_restless or key.wanders():
        return False
    evidence = key.evidence
    do_show_devices = _is_likelier_as_a_fleet(key)
    compared = key.rows < len(evidence.readings)
    rows, which, numbers = key.rows[compared], key.which[compared], key.numbers[compared]
    for reading in set(evidence.splits.readings[do_show_devices].tolist()):
        if evidence.columns[reading] == key.column:
            continue
        values = evidence.readings[rows, reading]
        known = ~np.isnan(values)
        if key.has_steady_numbers and _do_last(values[known]):
            continue  # as the hour of the day is, beside what keeps a schedule
        if _follows_the_same_states(key, numbers[known], values[known]):
            continue
        if not _is_another_reading(key, which[known], numbers[known], values[known]):
            return True
    return False


def follows_a_reading(key: Key, places: Integers, readings: Floats) -> bool:
    """Whether its cells at `places` seem to be made from one of the `readings` [place, reading]."""
    for values in readings.T:
        known = ~np.isnan(values)
        which, numbers = key.which[places][known], key.numbers[places][known]
        cells = len(np.unique(which))
        if len(which) < 2 * FEW or cells < 2:  # a few rows may by chance
            continue
        if cells == 2 and not key.comes_in_bursts() and _is_a_threshold(which, values[known]):
            return True
        if _is_another_reading(key, which, numbers, values[known]):
            return True
    return False


def _is_a_threshold(which: Integers, values: Floats) -> bool:
    """Of two cells: their values overlap far less than two levels with such spreads would."""
    first, second = values[which == which[0]], values[which != which[0]]
    low, high = sorted([first, second], key=np.mean)
    spread = math.hypot(low.std(), high.std())
    if not spread:
        return False
    # The chance that a low value reaches a high one.
    expected = NormalDist(sigma=spread).cdf(low.mean() - high.mean())
    found = 1 - np.searchsorted(np.sort(low), high).mean() / len(low)
    leeway = 0.5 / min(len(low), len(high))
    return bool(2 * (found + leeway) < expected)


def _is_likelier_as_a_fleet(key: Key) -> Flags:
    """By split: its levels last better from a cell's row to its next than from row to row."""
    evidence, splits = key.evidence, key.evidence.splits
    other_readings = max(len(np.unique(splits.readings)) - 1, 1)  # than the key itself
    least = np.log(_LEAST_ODDS * len(evidence.keys) * other_readings) + evidence.caution
    as_a_fleet = splits.log_gains(key.links(by_cell=True), _FLEET_STAYS)
    may_be: Flags = _best_stretch(as_a_fleet) > least
    as_a_fleet = as_a_fleet[:, :, may_be]
    as_one = splits.only(may_be).log_gains(key.links(by_cell=False), _ONE_DEVICE_STAYS)
    throughout = as_a_fleet.sum(axis=1).max(axis=0) - as_one.sum(axis=1).max(axis=0)
    # Devices that mostly change state together may part only for a while.
    for_a_while = _best_stretch(as_a_fleet - as_one.max(axis=0)) - np.log(key.size)
    may_be[may_be] = np.maximum(throughout, for_a_while) > least
    return may_be


def _best_stretch(log_gains: Floats) -> Floats:
    """By split, from [stay, block, split]: the greatest sum of neighbouring blocks."""
    sums = np.cumsum(log_gains, axis=1)
    lowest = np.minimum.accumulate(np.minimum(sums, 0), axis=1)
    best: Floats = (sums - lowest).max(axis=(0, 1))
    return best


def _is_another_reading(key: Key, which: Integers, numbers: Floats, values: Floats) -> bool:
    """One reading may sort another's `values` too, as `apparent` sorts `power`."""
    if key.keeps_turns() or len(key.words) == 2:
        return False
    if not key.are_numbers or len(key.words) < _SOME_CELLS:
        if _grades(which, values):
            return _widest_gap(which, values) <= _BETWEEN_SLICES
        if not key.are_numbers or _widest_gap(which, values) > _BETWEEN_LEVELS:
            return False
    # The numbers of a few devices may well go loosely with their levels.
    least = _CLOSELY if len(key.words) < 2 * _SOME_CELLS else _LOOSELY
    return _correlation(numbers, values) > least


def _follows_the_same_states(key: Key, numbers: Floats, values: Floats) -> bool:
    """A noisy count says about as much of the rows round it as of its own. A device's does not."""
    if not key.are_numbers or len(key.words) < _FEW_CELLS or key.keeps_turns():
        return False
    own = _correlation(numbers, values)
    if not own * math.sqrt(len(values)) > _BEYOND_CHANCE:
        return False
    before, after = _correlation(numbers[1:], values[:-1]), _correlation(numbers[:-1], values[1:])
    return before + after > _ABOUT_AS_MUCH * 2 * own


def _do_last(values: Floats) -> bool:
    """Whether they change far more over several rows than over one."""
    over_one = np.sum(np.diff(values) ** 2)
    over_several = np.sum((values[_SEVERAL:] - values[:-_SEVERAL]) ** 2)
    return bool(over_several > _SEVERAL / 2 * over_one)


def _widest_gap(which: Integers, values: Floats) -> float:
    """Between the means of cells that are next in order, in deviations within a cell."""
    which = np.unique(which, return_inverse=True)[1]
    means = np.bincount(which, values) / np.bincount(which)
    gap, deviation = np.diff(np.sort(means)).max(initial=0), np.std(values - means[which])
    return float(gap / deviation) if deviation else np.inf


def _correlation(first: Floats, second: Floats) -> float:
    """Without its sign."""
    known = ~np.isnan(first)
    if np.count_nonzero(known) < 3:
        return 1.0
    with np.errstate(invalid="ignore", divide="ignore"):  # one of them may never change
        return float(abs(np.corrcoef(first[known], second[known])[0, 1]))


def _grades(which: Integers, values: Floats) -> bool:
    """Whether each cell has a range of values to itself, but for ties at its ends."""
    order = np.lexsort((which, values))
    in_order = which[order]
    is_shared = (np.diff(values[order]) == 0) & (np.diff(in_order) != 0)
    if np.isin(values, values[order][1:][is_shared]).mean() > 0.5:  # as 0 is, by idle devices
        return False
    most_changes = min(3 * len(np.unique(which)), len(which) / 2)
    return bool(np.count_nonzero(np.diff(in_order)) < most_changes)
