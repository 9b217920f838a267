"""Whether one column tells series apart: by its heading, and by how its cells follow each other.

Streams are made only where the heading names devices. Evidence of any other kind is a question.
"""

import re
from collections.abc import Sequence

import numpy as np

from streamhmm.tables import cells, headings, roll_call
from streamhmm.tables.cells import LABEL_NAMES, loose
from streamhmm.tables.devices import sorts_the_readings
from streamhmm.tables.keys import FEW, OFTEN, Key, are_measured, are_numbers, is_a_switch
from streamhmm.tables.time_columns import SAMPLE


def may_tell_series_apart(name: str, sample: Sequence[str]) -> bool:
    """By its heading, or by its first cells: words, whole numbers, or a few such as depths."""
    if not name or loose(name) in LABEL_NAMES:
        return False
    words = set(sample)
    if headings.names_series(name) or not are_measured(words):
        return True
    return 5 * len(words) <= len(sample) and not headings.names_a_reading(name)


def names_measures(name: str, key: Key) -> bool:
    """Of a column that is headed so, beside a column of values."""
    return bool(key.changes.any()) and key.recurs and not _may_be_reading(name, key.words)


def may_name_measures(name: str, key: Key) -> bool:
    """Of a column of devices there. Sensors of one kind have names that begin alike."""
    if loose(name) != "sensorid" or not key.look_like_names:
        return False
    firsts = (re.match(r"[^\W\d_]{3,}", word.strip().lower()) for word in key.words)
    return len({first[0] for first in firsts if first}) > 1


def is_headed_like_devices(name: str, words: Sequence[str]) -> bool:
    """Unless its cells are units, or say that the device is on or off."""
    if loose(name) not in headings.DEVICES:
        return False
    if loose(name) in headings.UNITS and all(map(_is_unit_or_blank, words)):
        return False
    return not is_a_switch(words) or are_numbers(words)


def has_two_meanings(name: str, words: Sequence[str]) -> bool:
    """Of such a heading. An `id` may number messages, and a `meter` or `model` give a reading."""
    if loose(name) in headings.MAY_NUMBER_MESSAGES or _may_be_reading(name, words):
        return True
    return not loose(name).endswith(("device", "id")) and are_measured(words[:SAMPLE])


def names_devices(name: str, key: Key) -> bool:
    """Of a heading with two meanings: whether the rows rule the other out."""
    if not key.changes.any():
        return True
    if not key.recurs:
        return False
    if key.overlaps():
        return True
    if key.counts():
        return False
    return loose(name) in headings.MAY_NUMBER_MESSAGES or key.keeps_turns()


def is_in_doubt(name: str, key: Key) -> bool:
    """Of a column that changes, and is not known to tell series apart."""
    if loose(name) == headings.SERIES:
        return True
    is_named = headings.names_series(name)
    if is_a_switch(key.words):  # but two channels may be numbered 0 and 1
        return key.are_numbers and (_alternate(key) if is_named else _are_two_devices(name, key))
    if is_headed_like_devices(name, key.words) and not _is_surely_a_reading(name, key):
        return _may_be_devices(key)
    if key.are_measured:  # but rooms may be numbered 1.01 and 1.02, and probes go by their depths
        if is_named:
            return key.overlaps() or key.keeps_turns()
        return key.starts_again() or (key.overlaps() and key.keeps_turns())
    if not key.recurs and not key.comes_back:
        return _may_be_one_round(key, is_named)
    if is_named and not _may_be_reading(name, key.words):
        return _alternate(key)
    if headings.names_something_else(name):
        return _shows_series_all_the_same(key)
    return _alternate(key) if headings.hints_at_series(name) else _shows_series(key)


def is_a_roll_call(name: str, key: Key, may_be_a_feature: bool) -> bool:
    """Its cells are enough to ask about, however alike the devices' readings may be."""
    is_one = _may_name_devices(name, key) and roll_call.is_one(key)
    return is_one and not (may_be_a_feature and _suits_a_feature(key))


def is_worth_naming(name: str, key: Key, may_be_a_feature: bool) -> bool:
    """Nothing shows it to name devices, but nothing rules that out."""
    may_be = _may_name_devices(name, key) and roll_call.has_cells_like_names(key)
    return may_be and not (may_be_a_feature and _suits_a_feature(key))


def _suits_a_feature(key: Key) -> bool:
    """Any cells do, but for numbers from 1 beside a measurement."""
    if not roll_call.counts_from_1(key):
        return True
    others = key.evidence.readings_beside(key.column).T
    return all(len(np.unique(values)) <= min(FEW, key.size) // 2 for values in others)


def shares_years(name: str, key: Key, years: int) -> bool:
    """In a panel that has a column of `years`, and no other times."""
    return key.column != years and _may_name_devices(name, key) and key.overlaps_in(years)


def may_sort_later_readings(name: str, key: Key) -> bool:
    """Whether it is worth reading on, for rows in which some of its devices would be busy."""
    return _may_become_a_key(name, key) and key.is_restless and not key.wanders()


def is_likely_key(name: str, key: Key) -> bool:
    """By its heading or its cells, its rows so far are like the beginning of a fleet's."""
    if not _may_become_a_key(name, key):
        return False
    if headings.names_series(name) or key.look_like_names:
        return _is_young(key) or not key.recurs
    return (_is_young(key) and headings.hints_at_series(name)) or roll_call.may_be_beginning(key)


def is_possible_key(name: str, key: Key) -> bool:
    """Its heading says nothing, but a pipe's later rows could show it to be one."""
    if not _may_become_a_key(name, key):
        return False
    has_wandered = key.size >= 2 * FEW and key.wanders()  # a few rows may by chance
    return not has_wandered and (key.keeps_changing() or key.jumps_about())


def may_take_turns(name: str, key: Key) -> bool:
    """Whether it is worth decoding its cells as devices, to see if that changes the states."""
    if not _may_name_devices(name, key) or not key.recurs or key.wanders_by_turns():
        return False
    return key.has_short_runs() or key.comes_in_bursts()


def _may_become_a_key(name: str, key: Key) -> bool:
    """With no model, a rare 0 or 1 is a flag."""
    if not _may_name_devices(name, key):
        return False
    return headings.names_series(name) or not (is_a_switch(key.words) and key.is_mostly_one_cell())


def _may_name_devices(name: str, key: Key) -> bool:
    """Neither its heading nor the kind of its cells rules that out."""
    if key.are_measured or key.is_sparse or cells.is_list(key.words[0]):
        return False
    if headings.names_series(name):
        return True
    if headings.names_something_else(name):
        return False
    return key.are_numbers or not is_a_switch(key.words)


def _is_young(key: Key) -> bool:
    return len(key.changes) < FEW and key.change_rate > OFTEN


def _is_unit_or_blank(word: str) -> bool:
    return cells.is_unit(word) or cells.is_blank(word)


def _may_be_reading(name: str, words: Sequence[str]) -> bool:
    return loose(name) in headings.MAY_BE_READINGS and are_numbers(words[:SAMPLE])


def _is_surely_a_reading(name: str, key: Key) -> bool:
    is_varied = _may_be_reading(name, key.words) and len(key.words) >= FEW // 2
    return key.are_measured and (is_varied or not key.recurs)


def _may_be_devices(key: Key) -> bool:
    if key.recurs or key.comes_back or key.is_one_moment():
        return True
    if key.are_numbers and key.runs_one_way():  # a count of messages, or a meter's reading
        return False
    return key.look_like_names or (key.are_numbers and key.size < SAMPLE)


def _may_be_one_round(key: Key, is_named: bool) -> bool:
    """Each device may have come just once."""
    if key.is_one_moment():
        return is_named or key.look_like_names
    return is_named and key.look_like_names


def _alternate(key: Key) -> bool:
    """Evidence enough where the heading suggests series."""
    is_restless = key.change_rate > OFTEN or key.interrupts() or key.comes_in_bursts()
    return key.overlaps() or (key.recurs and key.comes_back and is_restless)


def _are_two_devices(name: str, key: Key) -> bool:
    """Of 0 and 1. If each comes at each time, the heading does not matter."""
    if key.starts_again() or (headings.hints_at_series(name) and key.overlaps()):
        return True
    return (key.overlaps() or _may_become_a_key(name, key)) and sorts_the_readings(key)


def _shows_series(key: Key) -> bool:
    """Where the heading says nothing."""
    if key.overlaps() or sorts_the_readings(key):
        return True
    are_timed_words = key.is_timed and key.recurs and not key.are_numbers
    return are_timed_words and len(key.changes) >= FEW // 2 and key.change_rate > 0.9


def _shows_series_all_the_same(key: Key) -> bool:
    """Where it says otherwise. Many cells at one time then only count within a second or a day."""
    if key.overlaps() and (len(key.words) < FEW // 2 or key.change_rate <= 0.5):
        return True
    return not key.are_numbers and key.keeps_turns() and sorts_the_readings(key)
