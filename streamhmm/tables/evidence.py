"""The rows by which a table's keys are judged, and how their readings compare."""

import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.model.observations import Feature
from streamhmm.tables import levels
from streamhmm.tables.steps import Coded

COMPARED = 3000  # rows whose readings are compared
MOST_READINGS = 50  # columns
_NUMBER = re.compile(r"\s*-?\d{1,30}([.,]\d+)?")


@dataclass(frozen=True)
class Evidence:
    """Some of a table's rows, from its first on. A key may cover only the earlier ones."""

    keys: Mapping[int, Coded]
    times: Integers | None
    columns: Sequence[int]  # that may hold readings
    first_cells: Callable[[int], Sequence[str]]  # of such a column, up to COMPARED
    encode: Callable[[Sequence[Feature]], Floats]  # [row, feature] of those rows, or NaN
    find_later: Callable[[], Sequence["Evidence"]] = list
    caution: float = 0.0  # further log odds to ask for, where rows are judged again and again

    @functools.cached_property
    def later(self) -> Sequence["Evidence"]:
        """Of the rows after those compared, the stretches where the readings are liveliest."""
        return self.find_later()

    @functools.cached_property
    def readings(self) -> Floats:
        """[row, reading]"""
        columns = self.columns[:MOST_READINGS]
        numbers = np.array([list(map(number_in, self.first_cells(c))) for c in columns])
        return levels.without_glitches(numbers.T.copy())

    @functools.cached_property
    def splits(self) -> levels.Splits:
        return levels.Splits.of(self.readings)

    @functools.cached_property
    def values_of(self) -> Callable[[tuple[Feature, ...]], Floats]:
        """What `encode` gives, kept for the next key."""
        return functools.cache(self.encode)

    def readings_beside(self, column: int) -> Floats:
        """[row, reading], of the other columns."""
        return self.readings[:, np.array(self.columns[:MOST_READINGS]) != column]

    def groups(self, columns: Collection[int], size: int) -> Integers:
        """A number for each row, which rows share if they agree in these columns."""
        groups = np.zeros(size, np.int64)
        for column in columns:
            words, which = self.keys[column]
            groups = np.unique(groups * len(words) + which[:size], return_inverse=True)[1]
        return groups


def number_in(cell: str) -> float:
    if cell.isdecimal():
        return float(cell[:30])
    found = _NUMBER.match(cell)
    return float(found[0].replace(",", ".")) if found else np.nan
