"""A *key* is a column that may tell series apart. This measures how its cells follow each other."""

import functools
import re
from collections.abc import Collection

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.values import TRUTH
from streamhmm.tables import cells
from streamhmm.tables.evidence import Evidence, number_in
from streamhmm.tables.time_columns import SAMPLE

FEW = 20
OFTEN = 0.3  # of rows
_AS_IF_SHUFFLED = 0.8  # of what shuffled rows would give
# How many times as far readings leap between neighbours as between rows that share a cell.
_CLEARLY, _SHARPLY = 1.5, 4
_BY_CHANCE = 6  # is added for one pair of rows, and less for more
_APART = 3.5  # deviations, as the halves of an even spread are
_FEWEST_CHANGES = 4
_LOOSELY, _CLOSELY = 0.5, 0.85  # correlations
_SWITCH_WORDS = {*TRUTH, "0", "1", "0.0", "1.0", "open", "closed"}
_NAME = re.compile(
    r"(?!msg|message|event|evt)[^\W\d]\D{0,30}\d{0,4}"  # as kitchen or plug-12
    r"|(\w\w:){5}\w\w|(\d+\.){3}\d+",  # an address
    re.IGNORECASE,
)


class Key:
    """One column, within each series that the `known` columns make. Empty cells are passed over."""

    def __init__(self, evidence: Evidence, column: int, known: Collection[int]) -> None:
        size = min(len(evidence.keys[each][1]) for each in (column, *known))
        self.words = evidence.keys[column][0]
        which = evidence.keys[column][1][:size]
        self._evidence = evidence
        is_filled = np.array([w.isdecimal() or not cells.is_blank(w) for w in self.words])[which]
        times = None if evidence.times is None else evidence.times[:size]
        rows = np.flatnonzero(is_filled if times is None else is_filled & (times != NEVER))
        groups = evidence.groups(known, size)
        # From here on, rows are in the order of their series.
        self._rows = rows[np.argsort(groups[rows], kind="stable")]
        self._groups = groups[self._rows]
        self._which = which[self._rows]
        self._times = None if times is None else times[self._rows]
        self._together = np.diff(self._groups) == 0
        self.size = len(rows)
        self.is_sparse = 2 * self.size < size  # as notes are
        self.is_timed = times is not None
        self.changes: Flags = self._from_row_to_row(self._which) != 0
        self.change_rate = float(self.changes.mean()) if len(self.changes) else 0.0

    @functools.cached_property
    def are_numbers(self) -> bool:
        return are_numbers(self.words[:SAMPLE])

    @functools.cached_property
    def are_measured(self) -> bool:
        return are_measured(self.words[:SAMPLE])

    @functools.cached_property
    def look_like_names(self) -> bool:
        return all(_NAME.fullmatch(word.strip() or "none") for word in self.words[:SAMPLE])

    @functools.cached_property
    def recurs(self) -> bool:
        """Its cells come again, as a rule. In a large fleet, that begins late."""
        early_repeats = int(np.count_nonzero(self._rows[self._repeats[1]] < SAMPLE))
        return 10 * early_repeats > min(self.size, SAMPLE) or self.has_two_rounds()

    @functools.cached_property
    def comes_back(self) -> bool:
        """One of its first cells comes again after another, and not in a message sent twice."""
        earlier, later = self._repeats
        returns = (self._rows[earlier] < SAMPLE) & (later - earlier > 1)
        if self._times is not None:
            returns &= self._times[earlier] != self._times[later]
        return bool(returns.any())

    def has_two_rounds(self) -> bool:
        return 2 * len(self._repeats[1]) >= self.size

    def is_one_moment(self) -> bool:
        return self._times is not None and not self._from_row_to_row(self._times).any()

    def runs_one_way(self) -> bool:
        signs = np.sign(self._from_row_to_row(self._numbers))
        return bool(abs(signs.sum()) >= 0.7 * np.count_nonzero(signs))

    def counts(self) -> bool:
        """It goes up by one, though it may wrap round, and messages may be lost or come twice."""
        if len(self.words) < 16 or not self.are_numbers or self.change_rate <= OFTEN:
            return False
        steps = self._from_row_to_row(self._numbers)[self.changes]
        return bool(np.mean((steps >= 1) & (steps <= 5)) > 0.85)

    def interrupts(self) -> bool:
        """It often changes for one row, as where a quiet device speaks among a busy one's."""
        lone_rows = np.count_nonzero(self.changes[:-1] & self.changes[1:])
        return bool(lone_rows >= max(5, OFTEN * self.changes.sum()))

    def comes_in_bursts(self) -> bool:
        """Its runs of one cell are about equally long, or time pauses between them."""
        runs = np.diff(np.flatnonzero(self.changes))
        if len(runs) < 5 or self.changes.all():
            return False
        if runs.std() < 0.25 * runs.mean():
            return True
        if self._times is None:
            return False
        steps = np.abs(self._from_row_to_row(self._times))
        return bool(np.median(steps[self.changes]) > 3 * np.median(steps[~self.changes]))

    def keeps_turns(self) -> bool:
        """Each cell comes again after about as many rows, as from devices that are polled."""
        earlier, later = self._repeats
        waits = later - earlier
        if not self.has_two_rounds() or np.median(waits) <= 1:
            return False
        leeway = 0.4 if len(waits) >= FEW else 0.1  # a few may agree by chance
        return bool(waits.std() < leeway * waits.mean())

    def overlaps(self) -> bool:
        """Time stops or goes back just where the key changes."""
        if self._times is None:
            return False
        signs = np.sign(self._from_row_to_row(self._times))
        steps = signs if signs.sum() >= 0 else -signs
        stalls = steps <= 0
        explained = np.count_nonzero(stalls & self.changes)
        if explained < max(0.4 * self.changes.sum(), 0.9 * stalls.sum()):
            return False
        goes_back = bool((steps[self.changes] < 0).any())
        if explained < 5 and not goes_back:
            return False
        if self.recurs and not self.are_numbers:
            return True
        if self.are_numbers and not self.has_two_rounds():
            return False
        # Readings and messages' ids differ within one second too.
        return (goes_back and self.change_rate <= 0.5) or self._fills_each_moment(steps)

    def sorts_the_readings(self) -> bool:
        """Readings leap about from row to row, but not between rows that have the same cell.

        A cell that decides a reading exactly is only another way to write it.
        """
        if len(self.changes) < FEW // 2 or not self.is_restless:
            return False
        evidence, rows, (earlier, later) = self._evidence, self._rows, self._repeats
        leaps, own_leaps, pairs = self._leaps
        # Distances show it in a few rows. Levels show it through noise, and where few are busy.
        by_distance = leaps > (_CLEARLY + _BY_CHANCE / np.sqrt(pairs)) * own_leaps
        by_distance &= self.has_two_rounds() and not self._is_mostly_one_cell()
        heeded = self._has_the_second_cell()[later] if self._is_mostly_one_cell() else slice(None)
        by_level = evidence.clearly_follow(rows, earlier[heeded], later[heeded])
        for reading in np.flatnonzero((by_distance | by_level) & (own_leaps > 0)).tolist():
            if self.keeps_turns():
                return True
            values = evidence.readings[rows[self._compared], reading]
            do_states_last = _is_steady(values, leaps[reading])
            if by_level[reading]:  # devices that mostly rest are steady too, but not their numbers
                do_states_last = do_states_last and self._has_steady_numbers()
            sharpness = leaps[reading] / own_leaps[reading]
            if not do_states_last and self._is_no_reading(values, sharpness):
                return True
        return False

    def leaves_it_open(self) -> bool:
        """It jumps about, and no reading shows one device by going on steadily all the while.

        Or its rare cells come with leaps of a reading, as a flag's would, or a quiet device's.
        """
        if self.size < FEW or not self.is_restless:
            return False
        evidence, rows, (earlier, later) = self._evidence, self._rows, self._repeats
        leaps, own_leaps, _ = self._leaps
        others = np.flatnonzero(own_leaps > 0)
        if self._is_mostly_one_cell():
            return bool(evidence.clearly_follow(rows, earlier, later)[others].any())
        readings = evidence.readings[rows[self._compared]]
        return len(others) > 0 and not any(_is_steady(readings[:, n], leaps[n]) for n in others)

    @functools.cached_property
    def is_restless(self) -> bool:
        """Its cells come again, and change about as often as they would in shuffled rows."""
        changes, which = self.changes[self._span], self._which[self._span]
        if not self.recurs or changes.sum() < _FEWEST_CHANGES:
            return False
        by_chance = 1 - np.sum((np.bincount(which) / len(which)) ** 2)
        return bool(changes.mean() >= _AS_IF_SHUFFLED * by_chance)

    def keeps_changing(self) -> bool:
        """Often, from its first change on, however lately that was."""
        return bool(self.changes[np.argmax(self.changes) :].mean() > OFTEN)

    def wanders(self) -> bool:
        """Its numbers go up and down by small steps. A few rows may do so by chance."""
        return self.size >= 2 * FEW and self._has_steady_numbers() and not self.runs_one_way()

    def drifts(self) -> bool:
        """Its many numbers go by small steps, as a reading's do."""
        return not self._are_few and not self.keeps_turns() and self._has_steady_numbers()

    def _has_steady_numbers(self) -> bool:
        if not self.are_numbers:
            return False
        steps = np.abs(self._from_row_to_row(self._numbers))[self._span]
        return _is_steady(self._numbers[self._span], float(np.nanmean(steps)))

    def _is_no_reading(self, values: Floats, sharpness: float) -> bool:
        """One reading may sort another's `values` too, as `apparent` sorts `power`.

        `sharpness` is how many times as far they leap between neighbours as within a cell.
        """
        sharply = min(_SHARPLY, len(self.words))  # more so than slices of one range would
        which = self._which[self._compared]
        if self._are_few and (sharpness > sharply or _make_two_levels(which, values)):
            return True
        # The numbers of a few devices may well go loosely with their levels.
        least = _CLOSELY if len(self.words) < FEW else _LOOSELY
        if self.are_numbers and _correlation(self._numbers[self._compared], values) > least:
            return False
        return not _grades(which, values)

    @property
    def _are_few(self) -> bool:
        """Or are words, which no reading has many of."""
        return not self.are_numbers or len(self.words) < FEW // 2

    @functools.cached_property
    def _leaps(self) -> tuple[Floats, Floats, Integers]:
        """By reading: between neighbours; between rows that share a cell; and how many do."""
        rows, (earlier, later) = self._rows, self._repeats
        leaps, _ = self._evidence.leaps(rows[:-1][self._together], rows[1:][self._together])
        return leaps, *self._evidence.leaps(rows[earlier], rows[later])

    @functools.cached_property
    def _span(self) -> slice:
        """From its first change to its last, as while a second device is there.

        But a few changes mean little.
        """
        changes = np.flatnonzero(self.changes)
        return slice(changes[0], changes[-1] + 1) if len(changes) >= FEW // 2 else slice(None)

    @property
    def _compared(self) -> Flags:
        return self._rows < len(self._evidence.readings)

    def _has_the_second_cell(self) -> Flags:
        """By row: the commonest but one. A quiet device's level changes, and a flag's does not."""
        counts = np.bincount(self._which)
        return np.isin(self._which, np.argsort(-counts, kind="stable")[1:2])

    def _fills_each_moment(self, steps: Integers) -> bool:
        """Most of its cells come at each time. Of many, a reading would also have some twice."""
        assert self._times is not None
        earlier, later = self._repeats
        twice = np.count_nonzero(self._times[earlier] == self._times[later])
        rows_a_moment = self.size / (1 + np.count_nonzero(steps > 0))
        if len(self.words) >= FEW and 10 * twice > self.size:
            return False
        return bool(len(self.words) <= 2 * rows_a_moment)

    def _is_mostly_one_cell(self) -> bool:
        return bool(self.changes[self._span].mean() < OFTEN)

    def _from_row_to_row(self, values: Floats | Integers) -> Floats | Integers:
        steps: Floats | Integers = np.diff(values)[self._together]
        return steps

    @functools.cached_property
    def _numbers(self) -> Floats:
        return np.array(list(map(number_in, self.words)))[self._which]

    @functools.cached_property
    def _repeats(self) -> tuple[Integers, Integers]:
        """Within each series."""
        return repeats(self._groups * len(self.words) + self._which)


def repeats(cells: Integers) -> tuple[Integers, Integers]:
    """Each row whose cell comes again, and the row where it next does."""
    order = np.argsort(cells, kind="stable")
    is_repeat = np.diff(cells[order]) == 0
    return order[:-1][is_repeat], order[1:][is_repeat]


def are_numbers(words: Collection[str]) -> bool:
    """Most of them, perhaps with units."""
    others = [word for word in words if not word.isdecimal()]
    filled = len(words) - sum(map(cells.is_blank, others))
    numbers = len(words) - len(others) + sum(map(cells.is_quantity, others))
    return 2 * numbers > filled


def are_measured(words: Collection[str]) -> bool:
    """Numbers, some with a fraction, a sign or a unit."""
    others = (word for word in words if not word.strip().removesuffix(".0").isdecimal())
    return any(map(cells.is_quantity, others)) and are_numbers(words)


def is_a_switch(words: Collection[str]) -> bool:
    return all(word.strip().casefold() in _SWITCH_WORDS or cells.is_blank(word) for word in words)


def _is_steady(values: Floats, leap: float) -> bool:
    """Whether a mean `leap` from row to row is small for their spread."""
    spread = np.nanmean(np.abs(values - np.nanmean(values)))
    return bool(leap <= _AS_IF_SHUFFLED * spread)


def _correlation(first: Floats, second: Floats) -> float:
    """Without its sign."""
    known = ~np.isnan(first + second)
    if np.count_nonzero(known) < 3:
        return 1.0
    with np.errstate(invalid="ignore", divide="ignore"):  # one of them may never change
        return float(abs(np.corrcoef(first[known], second[known])[0, 1]))


def _make_two_levels(which: Integers, values: Floats) -> bool:
    """Whether some cells' values lie further from the others' than two parts of one range do."""
    known = ~np.isnan(values)
    which, values = which[known], values[known]
    means = (np.bincount(which, values) / np.maximum(np.bincount(which), 1))[which]
    is_high = means > (means.min() + means.max()) / 2
    if is_high.all() or not is_high.any():
        return False
    low, high = values[~is_high].mean(), values[is_high].mean()
    return bool(high - low > _APART * np.std(values - np.where(is_high, high, low)))


def _grades(which: Integers, values: Floats) -> bool:
    """Whether each cell has a range of values to itself, but for ties at its ends."""
    known = ~np.isnan(values)
    in_order = which[known][np.lexsort((which[known], values[known]))]
    return bool(np.count_nonzero(np.diff(in_order)) < 3 * len(np.unique(in_order)))
