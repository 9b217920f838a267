"""A *key* is a column that may tell series apart. This measures how its cells follow each other."""

import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.values import TRUTH
from streamhmm.tables import cells
from streamhmm.tables.steps import Coded
from streamhmm.tables.time_columns import SAMPLE

FEW = 20
OFTEN = 0.3  # of rows
COMPARED = 3000  # rows whose readings are compared
_AS_IF_SHUFFLED = 0.8  # of what shuffled rows would give
# How many times as far readings leap between neighbours as between rows that share a cell.
_CLEARLY, _SHARPLY = 1.5, 4
_BY_CHANCE = 6  # is added for one pair of rows, and less for more
_MOST_READINGS = 50  # columns
_SWITCH_WORDS = {*TRUTH, "0", "1", "0.0", "1.0", "open", "closed"}
_NAME = re.compile(
    r"(?!msg|message|event|evt)[^\W\d]\D{0,30}\d{0,4}"  # as kitchen or plug-12
    r"|(\w\w:){5}\w\w|(\d+\.){3}\d+",  # an address
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\s*-?\d{1,30}([.,]\d+)?")


@dataclass(frozen=True)
class Leaps:
    """How far each reading differs within some pairs of rows."""

    pairs: Integers  # that have it
    mean: Floats
    mean_square: Floats
    mean_square_but_one: Floats  # without the leap to the furthest row, and back


@dataclass(frozen=True)
class Evidence:
    """Some of a table's rows, from its first on. A key may cover only the earlier ones."""

    keys: Mapping[int, Coded]
    times: Integers | None
    columns: Sequence[int]  # that may hold readings
    first_cells: Callable[[int], Sequence[str]]  # of such a column, up to COMPARED

    @functools.cached_property
    def readings(self) -> Floats:
        """[row, reading]"""
        columns = self.columns[:_MOST_READINGS]
        return np.array([list(map(_number_in, self.first_cells(c))) for c in columns]).T.copy()

    def leaps(self, rows: Integers, others: Integers) -> Leaps:
        kept = np.maximum(rows, others) < len(self.readings)
        sizes = np.abs(self.readings[rows[kept]] - self.readings[others[kept]])
        unknown = np.isnan(sizes)
        sizes[unknown] = 0
        pairs = np.maximum(len(sizes) - unknown.sum(axis=0), 1)
        squares = np.einsum("ij,ij->j", sizes, sizes)
        but_a_glitch = np.maximum(squares - 2 * sizes.max(axis=0, initial=0) ** 2, 0)
        return Leaps(pairs, sizes.sum(axis=0) / pairs, squares / pairs, but_a_glitch / pairs)

    def groups(self, columns: Collection[int], size: int) -> Integers:
        """A number for each row, which rows share if they agree in these columns."""
        groups = np.zeros(size, np.int64)
        for column in columns:
            words, which = self.keys[column]
            groups = np.unique(groups * len(words) + which[:size], return_inverse=True)[1]
        return groups


def _number_in(cell: str) -> float:
    if cell.isdecimal():
        return float(cell[:30])
    found = _NUMBER.match(cell)
    return float(found[0].replace(",", ".")) if found else np.nan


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
        if len(self.changes) < FEW // 2 or not self.has_two_rounds() or self._lasts():
            return False
        rows, (earlier, later) = self._rows, self._repeats
        leaps = self._evidence.leaps(rows[:-1][self._together], rows[1:][self._together])
        own = self._evidence.leaps(rows[earlier], rows[later])
        least = _CLEARLY + _BY_CHANCE / np.sqrt(own.pairs)
        are_sorted = leaps.mean > least * own.mean
        # Squares bring out one busy device among many.
        are_sorted |= leaps.mean_square_but_one > least**2 * own.mean_square
        return any(
            self.keeps_turns() or self._is_no_reading(n, leaps.mean[n], own.mean[n])
            for n in np.flatnonzero(are_sorted & (own.mean > 0)).tolist()
        )

    def _is_no_reading(self, other: int, leap: float, own_leap: float) -> bool:
        """One reading may sort an `other` too, as `apparent` sorts `power`, or a grade a level."""
        compared = self._rows < len(self._evidence.readings)
        values = self._evidence.readings[self._rows[compared], other]
        spread = np.nanmean(np.abs(values - np.nanmean(values)))
        if leap <= _AS_IF_SHUFFLED * spread:  # so the device's states last
            return False
        has_many_numbers = self.are_numbers and len(self.words) >= FEW // 2
        sharply = min(_SHARPLY, len(self.words))  # more so than slices of one range would
        if leap > sharply * own_leap and not has_many_numbers:
            return True
        if self.are_numbers and _go_together(self._numbers[compared], values):
            return False
        return not _grades(self._which[compared], values)

    def _fills_each_moment(self, steps: Integers) -> bool:
        """Most of its cells come at each time. Of many, a reading would also have some twice."""
        assert self._times is not None
        earlier, later = self._repeats
        twice = np.count_nonzero(self._times[earlier] == self._times[later])
        rows_a_moment = self.size / (1 + np.count_nonzero(steps > 0))
        if len(self.words) >= FEW and 10 * twice > self.size:
            return False
        return bool(len(self.words) <= 2 * rows_a_moment)

    def _lasts(self) -> bool:
        """It changes less often than it would in shuffled rows, from its first change on."""
        changes = np.flatnonzero(self.changes)
        start = changes[0] if len(changes) >= FEW // 2 else 0
        shares = np.bincount(self._which[start:]) / (self.size - start)
        by_chance = 1 - np.sum(shares**2)
        return bool(self.changes[start:].mean() < max(OFTEN, _AS_IF_SHUFFLED * by_chance))

    def _from_row_to_row(self, values: Floats | Integers) -> Floats | Integers:
        steps: Floats | Integers = np.diff(values)[self._together]
        return steps

    @functools.cached_property
    def _numbers(self) -> Floats:
        return np.array(list(map(_number_in, self.words)))[self._which]

    @functools.cached_property
    def _repeats(self) -> tuple[Integers, Integers]:
        """Each row whose cell comes again in its series, and the row where it next does."""
        codes = self._groups * len(self.words) + self._which
        order = np.argsort(codes, kind="stable")
        is_repeat = np.diff(codes[order]) == 0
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


def _go_together(first: Floats, second: Floats) -> bool:
    known = ~np.isnan(first + second)
    if np.count_nonzero(known) < 3:
        return True
    with np.errstate(invalid="ignore", divide="ignore"):  # one of them may never change
        return bool(abs(np.corrcoef(first[known], second[known])[0, 1]) > 0.5)


def _grades(which: Integers, values: Floats) -> bool:
    """Whether each cell has a range of values to itself, but for ties at its ends."""
    known = ~np.isnan(values)
    in_order = which[known][np.lexsort((which[known], values[known]))]
    return bool(np.count_nonzero(np.diff(in_order)) < 3 * len(np.unique(in_order)))
