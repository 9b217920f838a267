"""Whether a column's cells, by themselves, come as the names of devices would.

A reading holds, drifts, or scatters round a level. Names take turns, or come in no order.
Devices that are alike show in no other way, and yet their rows would overrule each other's.
"""

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.readings.times import SECOND
from streamhmm.tables.devices import follows_a_reading
from streamhmm.tables.keys import OFTEN, Key, is_a_switch, repeats

_MOST_NAMES = 100
_FEWEST_ROWS, _FEWEST_ROWS_IN_TURN = 40, 10
_FEWEST_ROUNDS, _FEWEST_TURNS = 3, 6
_FEW_VALUES = 5
_FLAT = 2.1  # kurtosis. An even spread has 1.8, and noise about 3
_CALENDAR_COUNTS = {7, 12, 24, 60}
_ABOUT_A_DAY = 23 * 3600 * SECOND


def is_one(key: Key) -> bool:
    if not _is_long_enough(key):
        return False
    if _numbers_go_round(key):
        return not _may_be_a_calendar(key)
    return key.is_restless and _come_like_names(key) and not _follows_another_column(key)


def may_be_beginning(key: Key) -> bool:
    return key.has_two_rounds() and not _is_long_enough(key) and _come_like_names(key)


def has_cells_like_names(key: Key) -> bool:
    """In whatever order. A setting has such cells too, and no rows could tell the two apart."""
    if len(key.words) > _MOST_NAMES:
        return False
    if _numbers_go_round(key):
        return not _may_be_a_calendar(key)
    if not key.are_numbers:
        return key.recurs
    is_noise = key.is_restless and not (counts_from_1(key) or _are_equally_common(key.numbers))
    return key.recurs and not is_noise and not key.wanders_by_turns()


def counts_from_1(key: Key) -> bool:
    """As devices are numbered. A count of events would have 0 too, or else seldom 1."""
    values, counts = np.unique(key.numbers[~np.isnan(key.numbers)], return_counts=True)
    return bool(len(values) and values[0] == 1 and 2 * counts[0] > counts.mean())


def _is_long_enough(key: Key) -> bool:
    fewest = _FEWEST_ROWS_IN_TURN if key.keeps_turns() else _FEWEST_ROWS
    return key.size >= max(fewest, _FEWEST_ROUNDS * len(key.words))


def _numbers_go_round(key: Key) -> bool:
    """In one order, with a row or some each. Any two would do so, and words may be phases."""
    if not (key.are_numbers and 2 < len(key.words) <= _MOST_NAMES):
        return False
    is_from_1 = counts_from_1(key)
    if not (is_from_1 or key.has_short_runs()):
        return False
    turns = key.devices[np.diff(key.devices, prepend=-1) != 0]
    earlier, later = repeats(turns)
    in_order = np.count_nonzero(later - earlier == len(key.words))
    is_plain = len(key.words) >= _FEW_VALUES and is_from_1
    return bool(in_order >= max(1 if is_plain else _FEWEST_TURNS, 0.9 * len(later)))


def _may_be_a_calendar(key: Key) -> bool:
    """By how long a round takes, or else by its count."""
    if not key.is_timed:
        return len(key.words) in _CALENDAR_COUNTS
    rows_a_round = len(key.words) / key.change_rate
    return rows_a_round * key.usual_interval >= _ABOUT_A_DAY


def _come_like_names(key: Key) -> bool:
    if len(key.words) > _MOST_NAMES or key.change_rate <= OFTEN or is_a_switch(key.words):
        return False
    if key.keeps_turns():
        return not (key.are_numbers and _may_be_a_calendar(key))
    if not key.are_numbers:
        return True
    return not key.wanders() and (counts_from_1(key) or _are_equally_common(key.numbers))


def _are_equally_common(numbers: Floats) -> bool:
    """Noise thins out towards its ends. If it is faint, it has a few values that are close."""
    values, ranks = np.unique(numbers[~np.isnan(numbers)], return_inverse=True)
    if len(values) < _FEW_VALUES and values[0] > 2 * np.ptp(values):
        return False
    return bool(np.mean((ranks - ranks.mean()) ** 4) < _FLAT * ranks.var() ** 2)


def _follows_another_column(key: Key) -> bool:
    readings = key.evidence.readings_beside(key.column)
    places = key.places_by_time(len(readings))
    return follows_a_reading(key, places, readings[key.rows[places]])
