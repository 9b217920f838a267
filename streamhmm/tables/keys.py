"""A *key* is a column that may tell series apart. This measures how its cells follow each other."""

import functools
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.values import TRUTH
from streamhmm.tables import cells, disorder
from streamhmm.tables.evidence import Evidence, number_in
from streamhmm.tables.time_columns import SAMPLE

FEW = 20
OFTEN = 0.3  # of rows
_AS_IF_SHUFFLED = 0.75  # of the changes that shuffled rows would give
_SMALL_STEP = 0.8  # of the spread. Shuffled rows give 1 to 1.5
_FEWEST_CHANGES = 4
_LONGEST_TURN = 60  # rows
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
        size = size if evidence.times is None else min(size, len(evidence.times))
        self.words = evidence.keys[column][0]
        which = evidence.keys[column][1][:size]
        self.evidence, self.column, self._known = evidence, column, known
        is_filled = np.array([w.isdecimal() or not cells.is_blank(w) for w in self.words])[which]
        times = None if evidence.times is None else evidence.times[:size]
        rows = np.flatnonzero(is_filled if times is None else is_filled & (times != NEVER))
        groups = evidence.groups(known, size)
        if times is not None and disorder.are_in_no_order(times[rows]):  # so they will be sorted
            rows = rows[np.argsort(times[rows], kind="stable")]
        # From here on, rows are in the order of their series.
        self.rows = rows[np.argsort(groups[rows], kind="stable")]
        self.groups = groups[self.rows]
        self.which = which[self.rows]
        self._times = None if times is None else times[self.rows]
        self._together = np.diff(self.groups) == 0
        self.size = len(rows)
        self.is_sparse = 2 * self.size < size  # as notes are
        self.is_timed = times is not None
        self.changes: Flags = self._from_row_to_row(self.which) != 0
        self.change_rate = float(self.changes.mean()) if len(self.changes) else 0.0

    @functools.cached_property
    def devices(self) -> Integers:
        """A number for each row, which rows share if they agree in their series and their cell."""
        return self.groups * len(self.words) + self.which

    @functools.cached_property
    def later(self) -> list["Key"]:
        """The same column in the later stretches where the readings are liveliest."""
        return [Key(rows, self.column, self._known) for rows in self.evidence.later]

    @functools.cached_property
    def usual_interval(self) -> float:
        """Between one time and the next, or 0 if it has none."""
        if self._times is None:
            return 0.0
        steps = np.diff(self._times[self._by_time])[self._together]
        return float(np.median(steps[steps > 0])) if steps.any() else 0.0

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
        early_repeats = int(np.count_nonzero(self.rows[self._repeats[1]] < SAMPLE))
        return 10 * early_repeats > min(self.size, SAMPLE) or self.has_two_rounds()

    @functools.cached_property
    def comes_back(self) -> bool:
        """One of its first cells comes again after another, and not in a message sent twice."""
        earlier, later = self._repeats
        returns = (self.rows[earlier] < SAMPLE) & (later - earlier > 1)
        if self._times is not None:
            returns &= self._times[earlier] != self._times[later]
        return bool(returns.any())

    def has_two_rounds(self) -> bool:
        return 2 * len(self._repeats[1]) >= self.size

    def is_one_moment(self) -> bool:
        return self._times is not None and not self._from_row_to_row(self._times).any()

    def runs_one_way(self) -> bool:
        """In the order of the rows, or in that of their times."""
        for numbers in self.numbers, self.numbers[self._by_time]:
            signs = np.sign(self._from_row_to_row(numbers))
            if abs(signs.sum()) >= 0.7 * np.count_nonzero(signs):
                return True
        return False

    def counts(self) -> bool:
        """It goes up by one, though it may wrap round, and messages may be lost or come twice."""
        if len(self.words) < 16 or not self.are_numbers or self.change_rate <= OFTEN:
            return False
        steps = self._from_row_to_row(self.numbers)[self.changes]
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

    def has_short_runs(self) -> bool:
        """Many of its cells hold for only some rows."""
        runs = np.diff(np.flatnonzero(self.changes))
        return len(runs) > 0 and bool(np.quantile(runs, 0.25) <= _LONGEST_TURN)

    def keeps_turns(self) -> bool:
        """Each cell comes again after about as many rows, as from devices that are polled."""
        earlier, later = self._repeats
        waits = later - earlier
        if not self.has_two_rounds() or np.median(waits) <= 1:
            return False
        leeway = 0.4 if len(waits) >= FEW else 0.1  # a few may agree by chance
        return bool(waits.std() < leeway * waits.mean())

    def starts_again(self) -> bool:
        """Time seldom stops or goes back. But where the key changes, it goes over the same span.

        A clock that is put back repeats only a little of it.
        """
        if self._times is None or not self.changes.any():
            return False
        steps = self._time_steps
        if not (steps[self.changes] < 0).all() or np.mean(steps <= 0) > 0.1:
            return False
        runs = np.split(self._times[1:][self._together], np.flatnonzero(self.changes))
        shares = (
            np.mean((after >= before.min()) & (after <= before.max()))
            for before, after in pairwise(runs)
            if len(before)
        )
        return any(share > 0.5 for share in shares)

    @functools.cached_property
    def _time_steps(self) -> Integers:
        """From row to row: 1 the way that time mostly runs, 0 or -1."""
        assert self._times is not None
        signs = np.sign(self._from_row_to_row(self._times)).astype(np.int64)
        return signs if signs.sum() >= 0 else -signs

    def overlaps_in(self, counts: int) -> bool:
        """With another key's numbers, such as years, in place of times."""
        words, which = self.evidence.keys[counts]
        numbers = np.array(list(map(number_in, words)))[which]
        times = np.where(np.abs(numbers) < 1e15, numbers, NEVER).astype(np.int64)
        return Key(replace(self.evidence, times=times), self.column, self._known).overlaps()

    def overlaps(self) -> bool:
        """Time stops or goes back just where the key changes."""
        if self._times is None:
            return False
        if self.starts_again():
            return True
        steps = self._time_steps
        stalls = steps <= 0
        explained = np.count_nonzero(stalls & self.changes)
        if explained < max(0.4 * self.changes.sum(), 0.9 * stalls.sum()):
            return False
        goes_back = bool((steps[self.changes] < 0).any())
        comes_in_pairs = explained > 1 and explained * 2 == self.size and not self.are_numbers
        if explained < _FEWEST_CHANGES and not (goes_back or comes_in_pairs):
            return False
        if self.recurs and not self.are_numbers:
            return True
        if self.are_numbers and not self.has_two_rounds():
            return False
        # Readings and messages' ids differ within one second too.
        return (goes_back and self.change_rate <= 0.5) or self._fills_each_moment(steps)

    @functools.cached_property
    def is_restless(self) -> bool:
        """It jumps about, and its cells come back."""
        earlier, later = self._repeats
        do_cells_come_back = self.recurs and bool((later - earlier > 1).any())
        return do_cells_come_back and self.changes.sum() >= _FEWEST_CHANGES and self.jumps_about()

    def jumps_about(self) -> bool:
        """In the order of time, it changes about as often as it would in shuffled rows."""
        which = self.which[self._by_time]
        changes = self._from_row_to_row(which) != 0
        span = _span_of(changes)
        by_chance = 1 - np.sum((np.bincount(which[span]) / len(which[span])) ** 2)
        return bool(changes[span].mean() > _AS_IF_SHUFFLED * by_chance)

    def is_mostly_one_cell(self) -> bool:
        return bool(np.bincount(self.which[self._span]).max() > 0.9 * len(self.which[self._span]))

    def keeps_changing(self) -> bool:
        """Often, from its first change on, however lately that was."""
        return bool(self.changes[np.argmax(self.changes) :].mean() > OFTEN)

    def wanders(self) -> bool:
        """Its numbers go up and down by small steps, as a reading's do."""
        return self.has_steady_numbers and not self.runs_one_way()

    def wanders_by_turns(self) -> bool:
        """The same, though the rows in which it stays as it was are not counted."""
        return self.wanders() and self._are_small(self._steps[self._steps != 0])

    @functools.cached_property
    def has_steady_numbers(self) -> bool:
        """Their steps from row to row are small for their spread. A few cells' may be by chance."""
        return self.are_numbers and len(self.words) >= 5 and self._are_small(self._steps)

    @functools.cached_property
    def _steps(self) -> Floats:
        return np.abs(self._from_row_to_row(self.numbers)[self._span], dtype=np.float64)

    def _are_small(self, steps: Floats) -> bool:
        if np.isnan(steps).all():
            return False
        numbers = self.numbers[self._span]
        spread = np.nanmean(np.abs(numbers - np.nanmean(numbers)))
        return bool(np.nanmean(steps) <= _SMALL_STEP * spread)

    def links(self, by_cell: bool) -> Integers:
        """The rows that are compared, by time, each with the one before it in its series or cell.

        A first row has -1 beside it.
        """
        order = self.places_by_time(len(self.evidence.readings))
        owners = self.devices if by_cell else self.groups
        earlier, later = repeats(owners[order])
        rows, before = self.rows[order], np.full(len(order), -1)
        before[later] = rows[earlier]
        return np.column_stack([rows, before])

    def places_by_time(self, size: int) -> Integers:
        """Where it has those of the evidence's first `size` rows, by series and then by time."""
        return self._by_time[self.rows[self._by_time] < size]

    @functools.cached_property
    def _by_time(self) -> Integers:
        """The order of its rows by series, and within each by time."""
        if self._times is None or (self._from_row_to_row(self._times) >= 0).all():
            return np.arange(self.size)
        return np.lexsort((self._times, self.groups))

    @functools.cached_property
    def _span(self) -> slice:
        return _span_of(self.changes)

    def _fills_each_moment(self, steps: Integers) -> bool:
        """Most of its cells come at each time. Of many, a reading would also have some twice."""
        assert self._times is not None
        earlier, later = self._repeats
        twice = np.count_nonzero(self._times[earlier] == self._times[later])
        rows_a_moment = self.size / (1 + np.count_nonzero(steps > 0))
        if len(self.words) >= FEW and 10 * twice > self.size:
            return False
        return bool(len(self.words) <= 2 * rows_a_moment)

    def _from_row_to_row(self, values: Floats | Integers) -> Floats | Integers:
        steps: Floats | Integers = np.diff(values)[self._together]
        return steps

    @functools.cached_property
    def numbers(self) -> Floats:
        return np.array(list(map(number_in, self.words)))[self.which]

    @functools.cached_property
    def _repeats(self) -> tuple[Integers, Integers]:
        """Within each series."""
        return repeats(self.devices)


def repeats(cells: Integers) -> tuple[Integers, Integers]:
    """Each row whose cell comes again, and the row where it next does."""
    order = np.argsort(cells, kind="stable")
    is_repeat = np.diff(cells[order]) == 0
    return order[:-1][is_repeat], order[1:][is_repeat]


def _span_of(changes: Flags) -> slice:
    """From the first change to the last, as while a second device is there. A few mean little."""
    places = np.flatnonzero(changes)
    return slice(places[0], places[-1] + 1) if len(places) >= FEW // 2 else slice(None)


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
